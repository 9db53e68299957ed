"""Prints where this interpreter and its packages are. It reads torch's version without the slow import."""

import sys

# `python3 -c` would import from the working folder.
sys.path[:] = [entry for entry in sys.path if entry]


def torch_version() -> str:
    import importlib.util
    import os

    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return ""
    try:
        with open(os.path.join(os.path.dirname(spec.origin), "version.py"), encoding="utf-8") as file:
            lines = [line for line in file if line.startswith("__version__") and "=" in line]
    except OSError:
        return ""
    return lines[0].split("=")[1].strip().strip("'\"") if lines else ""


def main() -> None:
    import json
    import site

    facts = {
        "executable": sys.executable,
        "version": sys.version.split()[0],
        "prefixes": [sys.prefix, sys.base_prefix, sys.exec_prefix, sys.base_exec_prefix],
        "module_path": sys.path,
        "user_base": site.getuserbase() if site.getusersitepackages() in sys.path else "",
        "torch": torch_version(),
    }
    print("\n" + json.dumps(facts))


main()

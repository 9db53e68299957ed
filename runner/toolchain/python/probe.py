"""Prints where this interpreter and its packages are, as NAME=VALUE between NULs.

Every job waits for it, so it imports only what Python has loaded already: neither torch nor json.
"""

import os
import site
import sys

# `python3 -c` would import from the working folder.
sys.path[:] = [entry for entry in sys.path if entry]


def torch_version() -> str:
    specs = (finder.find_spec("torch", None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    spec = next(filter(None, specs), None)
    if spec is None or spec.origin is None:
        return ""
    try:
        with open(os.path.join(os.path.dirname(spec.origin), "version.py"), encoding="utf-8") as file:
            lines = [line for line in file if line.startswith("__version__") and "=" in line]
    except OSError:
        return ""
    return lines[0].split("=")[1].strip().strip("'\"") if lines else ""


def main() -> None:
    facts = {
        "executable": [sys.executable],
        "version": [sys.version.split()[0]],
        "prefix": [sys.prefix, sys.base_prefix, sys.exec_prefix, sys.base_exec_prefix],
        "module_path": sys.path,
        "user_base": [site.getuserbase()] if site.getusersitepackages() in sys.path else [],
        "torch": [torch_version()],
    }
    text = "".join(f"\0{name}={value}\0" for name, values in facts.items() for value in values)
    sys.stdout.buffer.write(os.fsencode(text))


main()

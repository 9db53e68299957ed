"""Prints where this interpreter and its packages are, as NAME=VALUE between NULs.

Every job waits for it, so it imports only what Python has loaded already: neither torch nor json.
"""

import os
import site
import sys

# `python3 -c` would import from the working folder.
sys.path[:] = [entry for entry in sys.path if entry]

# These packages tune and build their kernels inside their installed folder.
SELF_WRITING_PACKAGES = ("aiter",)
HEAVY_PACKAGES = ("numpy", "torch", "triton")


def package_folder(name: str) -> str:
    specs = (finder.find_spec(name, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    spec = next(filter(None, specs), None)
    return os.path.dirname(spec.origin) if spec and spec.origin and spec.submodule_search_locations else ""


def torch_fact(name: str) -> str:
    """Reads one of the values in torch/version.py, such as `hip`. Returns "" for None."""
    folder = package_folder("torch")
    if not folder:
        return ""
    try:
        with open(os.path.join(folder, "version.py"), encoding="utf-8") as file:
            assignments = [line.partition("=") for line in file]
    except OSError:
        return ""
    values = [value.strip() for target, _, value in assignments if target.partition(":")[0].strip() == name]
    return values[0].strip("'\"") if values and values[0] != "None" else ""


def main() -> None:
    facts = {
        "executable": [sys.executable],
        "version": [sys.version.split()[0]],
        "prefix": [sys.prefix, sys.base_prefix, sys.exec_prefix, sys.base_exec_prefix],
        "module_path": sys.path,
        "user_base": [site.getuserbase()] if site.getusersitepackages() in sys.path else [],
        "torch": [torch_fact("__version__")],
        "torch_hip": [torch_fact("hip")],
        "heavy": list(filter(package_folder, HEAVY_PACKAGES)),
        "self_writing": list(filter(None, map(package_folder, SELF_WRITING_PACKAGES))),
    }
    text = "".join(f"\0{name}={value}\0" for name, values in facts.items() for value in values)
    sys.stdout.buffer.write(os.fsencode(text))


main()

"""For gpu-check: prints the modes in which a task's reference can be tried here, or fails with the reason.

Usage: task_modes.py KERNELPAD TASK SUBMISSION. It runs none of the task's code.
"""

import ast
import importlib.util
import json
import subprocess
import sys


def missing_packages(modules: dict[str, ast.Module]) -> list[str]:
    """Only imports at the top level count: the others may be optional."""
    names = set()
    for module in modules.values():
        for node in module.body:
            if isinstance(node, ast.Import):
                names |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module:
                names.add(node.module.partition(".")[0])
    return sorted(name for name in names if f"{name}.py" not in modules and not importlib.util.find_spec(name))


def main(kernelpad: str, task: str, submission: str) -> None:
    packed = subprocess.run([kernelpad, "pack", task, submission], capture_output=True, text=True, check=False)
    if packed.returncode != 0:
        sys.exit(" ".join(packed.stderr.split()) or "kernelpad pack failed")
    config = json.loads(packed.stdout)
    modules = {name: ast.parse(text, name) for name, text in config["sources"].items() if name.endswith(".py")}

    reference = modules["reference.py"].body if "reference.py" in modules else []
    if not any(isinstance(node, ast.FunctionDef) and node.name == "ref_kernel" for node in reference):
        sys.exit("it has no reference.py that defines ref_kernel")
    if missing := missing_packages(modules):
        sys.exit(f"needs {', '.join(missing)}")

    harness = ast.walk(modules[config["main"]])
    can_profile = any(isinstance(node, ast.Constant) and node.value == "profile" for node in harness)
    print("test leaderboard" + (" profile" if can_profile else ""))


if __name__ == "__main__":
    main(*sys.argv[1:])

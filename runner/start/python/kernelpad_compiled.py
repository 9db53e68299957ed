"""Keeps the built-in harness compiled in the fork server.

The task's folder is read-only, so Python caches no bytecode there, and compiling would take a good part of each round.
"""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType
from typing import Any

from kernelpad_hooks import HARNESS, SUBMISSION, TASK_FOLDER

# The built-in harness has modules with these names beside its script.
MODULES = ("kernelpad_compare", "kernelpad_inputs", "kernelpad_stopwatch")

# Each path has its text, and the code of that text.
_compiled: dict[str, tuple[bytes, CodeType]] = {}


def code_of(source: str | bytes, path: str) -> CodeType:
    text, code = _compiled.get(path, (None, None))
    return code if code and text == source else compile(source, path, "exec", dont_inherit=True)


def compile_harness() -> None:
    """Compiles what has changed, and forgets what has gone. The fork server calls this before each fork."""
    paths = [HARNESS, *(os.path.join(TASK_FOLDER, f"{name}.py") for name in MODULES)]
    found = {}
    # A file that gives an error or a warning is left to the fork, which reports it as a fresh process would.
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("error")
        for path in paths if SUBMISSION not in paths and all(map(os.path.isfile, paths)) else ():
            with open(path, "rb") as file:
                source = file.read()
            found[path] = source, code_of(source, path)
    _compiled.clear()
    _compiled.update(found)


class CompiledFinder:
    """Finds the harness's modules where Python would, and spares their loaders the compiling."""

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in MODULES else None
        if spec is None or spec.origin not in _compiled:
            return None
        loader: Any = spec.loader
        loader.get_code = lambda _name: code_of(loader.get_data(loader.path), loader.path)
        return spec

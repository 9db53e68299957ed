"""Loads a KernelBench problem and its submission with other sizes.

A size is a module-level name. It is replaced at the moment when the module assigns it, so whatever the module derives
from it follows.
"""

from __future__ import annotations

import collections
import importlib.util
import json
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Each value is a Python literal, or arithmetic on numbers.
SIZES = {name: eval(text, {}) for name, text in json.loads(Path(__file__).with_name("sizes.json").read_bytes()).items()}
SIZE_TYPES = (bool, int, float, tuple, list, type(None))

Replace = Callable[[str, object], object]


class _Assignments(collections.UserDict[str, object]):
    """Serves as the locals of a module's own statements, and writes through to its globals."""

    def __init__(self, names: dict[str, object], replace: Replace) -> None:
        self.data, self.replace = names, replace

    def __setitem__(self, name: str, value: object) -> None:
        self.data[name] = self.replace(name, value) if name in SIZES or type(value) in SIZE_TYPES else value


def _load_module(name: str, replace: Replace, given: dict[str, object]) -> types.ModuleType:
    spec: Any = importlib.util.find_spec(name)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    names = vars(module)
    names.update(given)
    exec(spec.loader.get_code(name), names, _Assignments(names, replace) if SIZES else names)
    # A module may put another in its own place.
    return sys.modules[name]


# These are the values that the problem gives each name, before any is replaced.
_assigned: dict[str, set[str]] = collections.defaultdict(set)


def load_problem() -> types.ModuleType:
    def record(name: str, value: object) -> object:
        _assigned[name].add(repr(value))
        return value

    def resize(name: str, value: object) -> object:
        size = SIZES.get(name, record(name, value))
        if isinstance(value, tuple | list) and isinstance(size, tuple | list):
            return type(value)(size)
        return size

    if SIZES:
        _load_module("problem", record, {})
    return _load_module("problem", resize, {})


def load_submission(name: str, problem: types.ModuleType) -> types.ModuleType:
    """As in KernelBench, the submission may use the problem's names without defining them."""
    given = {key: value for key, value in vars(problem).items() if not key.startswith("__") and key != "ModelNew"}

    def follow_problem(key: str, value: object) -> object:
        # With another value than the problem's, the name is the submission's own, such as a tile's size.
        return given.get(key, value) if key in _assigned and repr(value) in _assigned[key] else value

    return _load_module(name, follow_problem, given)

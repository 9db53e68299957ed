"""Marks each call of the submission with a range. If the profiler is PyTorch's, this also saves the trace of every
profile that a harness takes, in any of its processes.

Modules are patched as they are imported, so a process that never uses them pays nothing.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import itertools
import os
import shutil
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

CAPTURE = os.environ.get("KERNELPAD_CAPTURE", ".")
# Options of the profiler to switch on, such as record_shapes.
OPTIONS = os.environ.get("KERNELPAD_TORCH_OPTIONS", "").split()
IS_TORCH_PROFILER = "KERNELPAD_TORCH_OPTIONS" in os.environ
SUBMISSION_MODULE, _, KERNEL = os.environ.get("KERNELPAD_MARKED_KERNEL", "").rpartition(".")
# common/trace/submission_calls.hpp looks for this name.
RANGE = "submission call"


def patch(profile: Any) -> None:
    """torch.profiler.profile does its work through this class, torch.autograd.profiler.profile."""
    create, stop, export = profile.__init__, profile.__exit__, profile.export_chrome_trace
    parse = getattr(profile, "_parse_kineto_results", None)
    numbers = itertools.count()

    @functools.wraps(create)
    def create_with_options(self: Any, *arguments: Any, **options: Any) -> None:
        create(self, *arguments, **{**options, **dict.fromkeys(OPTIONS, True)})
        self._kernelpad_wants_stacks = options.get("with_stack", False)

    def parse_as_asked(self: Any, *arguments: Any, **options: Any) -> Any:
        """Python calls that only we asked for would crowd the operators out of the harness's own table."""
        events = parse(self, *arguments, **options) if parse else []
        return [e for e in events if self._kernelpad_wants_stacks or not getattr(e, "is_python_function", False)]

    @functools.wraps(stop)
    def stop_and_save(self: Any, *exception: Any) -> Any:
        result = stop(self, *exception)
        path = os.path.join(CAPTURE, f"torch-{os.getpid()}-{next(numbers)}.json")
        self._kernelpad_trace = None
        try:
            if self.enabled:
                export(self, path)
                self._kernelpad_trace = path
        except Exception as error:
            with contextlib.suppress(OSError), open(os.path.join(CAPTURE, "torch.log"), "a") as log:
                print(f"cannot export the trace: {error}", file=log)
        return result

    @functools.wraps(export)
    def export_copy(self: Any, path: str, *arguments: Any, **options: Any) -> Any:
        """Kineto saves a trace only once."""
        saved = getattr(self, "_kernelpad_trace", None)
        if saved is None or not os.path.exists(saved):
            return export(self, path, *arguments, **options)
        shutil.copyfile(saved, path)
        return None

    profile.__init__, profile.__exit__, profile.export_chrome_trace = create_with_options, stop_and_save, export_copy
    if parse:
        profile._parse_kineto_results = parse_as_asked


def open_range(ranges: contextlib.ExitStack, name: str) -> None:
    torch: Any = sys.modules.get("torch")
    # Without PyTorch, or with one that was built without NVTX, the profile only lacks the range.
    with contextlib.suppress(AttributeError, RuntimeError):
        opener = torch.autograd.profiler.record_function if IS_TORCH_PROFILER else torch.cuda.nvtx.range
        ranges.enter_context(opener(name))


def mark_calls(submission: ModuleType) -> None:
    """Many harnesses clone the input inside their profile, or even inside their own range."""
    kernel = getattr(submission, KERNEL, None)
    if not callable(kernel) or isinstance(kernel, type):
        return
    if IS_TORCH_PROFILER:
        # PyTorch's first range takes long to close, which would count as the submission's time.
        with contextlib.ExitStack() as ranges:
            open_range(ranges, "warm-up")

    @functools.wraps(kernel)
    def marked(*arguments: Any, **options: Any) -> Any:
        with contextlib.ExitStack() as ranges:
            open_range(ranges, RANGE)
            return kernel(*arguments, **options)

    setattr(submission, KERNEL, marked)


class AfterImport:
    def __init__(self, name: str, change: Callable[[ModuleType], None]) -> None:
        self.name, self.change = name, change

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != self.name:
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        if spec is None or spec.loader is None:
            return spec
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            self.change(module)

        loader.exec_module = execute_and_patch
        return spec


sys.meta_path.insert(0, AfterImport(SUBMISSION_MODULE, mark_calls))
if IS_TORCH_PROFILER:
    sys.meta_path.insert(0, AfterImport("torch.autograd.profiler", lambda module: patch(module.profile)))

# Give way to the sitecustomize that this one hides, if there is one.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
if importlib.machinery.PathFinder.find_spec(__name__) is not None:
    del sys.modules[__name__]
    importlib.import_module(__name__)

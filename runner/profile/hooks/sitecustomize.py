"""Saves the trace of every PyTorch profile that a harness takes, in any of its processes.

PyTorch is patched as it is imported, so a process that never uses it pays nothing.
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
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

CAPTURE = os.environ.get("KERNELPAD_CAPTURE", ".")
# Options of the profiler to switch on, such as record_shapes.
OPTIONS = os.environ.get("KERNELPAD_TORCH_OPTIONS", "").split()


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


class ProfilerFinder:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "torch.autograd.profiler":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        if spec is None or spec.loader is None:
            return spec
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            patch(module.profile)

        loader.exec_module = execute_and_patch
        return spec


sys.meta_path.insert(0, ProfilerFinder())

# Give way to the sitecustomize that this one hides, if there is one.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
if importlib.machinery.PathFinder.find_spec(__name__) is not None:
    del sys.modules[__name__]
    importlib.import_module(__name__)

"""Turns a fork of the fork server into what `python ARGUMENTS` would be."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import ctypes
import fcntl
import gc
import importlib
import os
import signal
import sys
import threading
import weakref
from collections.abc import Iterable
from importlib.machinery import BuiltinImporter, SourceFileLoader
from types import ModuleType
from typing import NoReturn

import kernelpad_hooks
from kernelpad_compiled import CompiledFinder, code_of
from kernelpad_packages import Packages


def renumber(descriptors: dict[int, int], kept: Iterable[int] = ()) -> None:
    """Moves each descriptor to the number that is its key, and closes all other descriptors except the kept ones."""
    above = max(descriptors) + 1
    moved = {number: fcntl.fcntl(descriptor, fcntl.F_DUPFD, above) for number, descriptor in descriptors.items()}
    for number, descriptor in moved.items():
        os.dup2(descriptor, number)
    for number in {int(name) for name in os.listdir("/proc/self/fd")} - descriptors.keys() - set(kept):
        os.closerange(number, number + 1)


def empty_namespace(namespace: dict[str, object]) -> None:
    """The newest names go first, so that a destructor still finds what was imported before its object was made."""
    for name in reversed([name for name in namespace if not name.startswith("__")]):
        namespace.pop(name, None)


def finalize_own_modules() -> None:
    """Goes by the modules' names, since looking into each module would copy many pages of the fork server's."""
    folders = filter(os.path.isdir, (kernelpad_hooks.TASK_FOLDER, os.path.dirname(kernelpad_hooks.SUBMISSION_COPY)))
    own = {file.partition(".")[0] for folder in folders for file in os.listdir(folder)} - {"__main__"}
    names = [name for name in list(sys.modules) if name.partition(".")[0] in own]
    names = [name for name in names if type(sys.modules[name]) is ModuleType]
    modules = [weakref.ref(sys.modules.pop(name)) for name in names]
    empty_namespace(vars(sys.modules["__main__"]))
    gc.collect()
    for reference in reversed(modules):
        if (module := reference()) is not None:
            empty_namespace(vars(module))


def exit_quickly(code: object) -> NoReturn:
    """Ends the program as Python would, but does not take the packages apart, which takes longer than a short stage."""
    if code is None or isinstance(code, int):
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        # Only Python itself can stop a daemon thread before the modules go, or report a stream that fails.
        with contextlib.suppress(Exception):
            if len(sys._current_frames()) == 1:
                finalize_own_modules()
                for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
                    stream.flush()  # type: ignore[union-attr]
                ctypes.CDLL(None).fflush(None)
                os._exit((code or 0) & 0xFF)
    raise SystemExit(code)


def run_as_main(arguments: list[str], environment: dict[str, str], packages: Packages) -> NoReturn:
    """`arguments` are either a script and its arguments, or -c, code and its arguments."""
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
    is_script = arguments[0] != "-c"
    sys.argv[:] = arguments if is_script else ["-c", *arguments[2:]]
    sys.orig_argv = [sys.executable, *arguments]
    sys.path[:] = [os.path.dirname(os.path.realpath(arguments[0]))] * is_script + kernelpad_hooks.START_PATH
    importlib.invalidate_caches()
    if process := sys.modules.get("multiprocessing.process"):
        process.current_process().authkey = os.urandom(32)

    main = vars(sys.modules["__main__"])
    main.clear()
    main.update(__name__="__main__", __doc__=None, __package__=None, __loader__=BuiltinImporter, __spec__=None)
    main.update(__annotations__={}, __builtins__=builtins)
    if is_script:
        main.update(__loader__=SourceFileLoader("__main__", arguments[0]), __file__=arguments[0], __cached__=None)
    atexit.register(packages.stop_checking)
    sys.meta_path.insert(0, CompiledFinder())
    kernelpad_hooks.install()
    packages.watch()
    signal.pthread_sigmask(signal.SIG_SETMASK, ())

    try:
        source = main["__loader__"].get_data(arguments[0]) if is_script else arguments[1]
        exec(code_of(source, arguments[0] if is_script else "<string>"), main)
        code = None
    except SystemExit as request:
        code = request.code
    except BaseException as error:
        trace = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        if isinstance(error, KeyboardInterrupt):
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        code = 1
    exit_quickly(code)

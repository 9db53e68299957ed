"""The packages that the fork server has imported, kept out of sight until a fork imports them itself.

A package reads its surroundings as it is imported. If a fork has changed them by then, the copy is not what a fresh
import would give, and the fork asks for a cold start.
"""

from __future__ import annotations

import contextlib
import copy
import ctypes
import importlib.util
import os
import resource
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

# A fork sends these to the fork server if it cannot use the imported packages, or only their imported submodules.
NEEDS_FRESH_PACKAGES, NEEDS_FRESH_SUBMODULES = signal.SIGUSR1, signal.SIGUSR2
# A fork sends this to say that it had to start a worker as a fresh process.
COLD_WORKER = signal.SIGURG

# Nothing shows which variables a native library reads as it loads, so a change to any counts, except those with
# these prefixes. They are read only when they are used.
READ_ONLY_ON_USE = (
    *("KERNELPAD_", "POPCORN_", "MASTER_", "CUTE_DSL_", "HELION_", "CUBLAS_WORKSPACE_CONFIG"),
    *("TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH", "TORCH_EXTENSIONS_DIR", "MAX_JOBS", "CC", "CXX"),
    # aiter sets its own as it is imported, Helion sets Triton's, and PyTorch sets the last as it starts CUDA.
    *("AITER_", "TRITON_CACHE_DIR", "TRITON_STORE_BINARY_ONLY", "CUDA_MODULE_LOADING"),
)


def process_environment() -> dict[str, str]:
    """Returns the variables that a child or a library would see. os.putenv() and os.unsetenv() go around os.environ."""
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    variables: dict[str, str] = {}
    index = 0
    while entries and (entry := entries[index]):
        name, _, value = os.fsdecode(entry).partition("=")
        variables.setdefault(name, value)
        index += 1
    return variables


def inherited_limits() -> object:
    limits = [resource.getrlimit(getattr(resource, name)) for name in dir(resource) if name.startswith("RLIMIT_")]
    return limits, os.sched_getaffinity(0), os.sched_getscheduler(0), os.getpriority(os.PRIO_PROCESS, 0)


@contextlib.contextmanager
def recording_variables(names: set[str]) -> Iterator[None]:
    kind: Any = type(os.environ)
    read = kind.__getitem__

    def note_and_read(environment: object, name: str | bytes) -> object:
        names.add(os.fsdecode(name))
        return read(environment, name)

    kind.__getitem__ = note_and_read
    try:
        yield
    finally:
        kind.__getitem__ = read


@contextlib.contextmanager
def recording_output(printed: dict[int, bytes]) -> Iterator[None]:
    with tempfile.TemporaryFile(dir=".") as out, tempfile.TemporaryFile(dir=".") as err:
        files, saved = {1: out, 2: err}, {1: os.dup(1), 2: os.dup(2)}
        for number, file in files.items():
            os.dup2(file.fileno(), number)
        try:
            yield
        finally:
            for number, file in files.items():
                os.dup2(saved[number], number)
                os.close(saved[number])
                file.seek(0)
                printed[number] = printed.get(number, b"") + file.read()


def reseed(modules: dict[str, Any]) -> None:
    """Gives each fork its own random numbers. Python does that by itself only for the random module."""
    if hasattr(modules.get("numpy.random"), "seed"):
        modules["numpy.random"].seed()
    if hasattr(modules.get("torch"), "default_generator"):
        modules["torch"].default_generator.seed()


class Package:
    def __init__(self) -> None:
        self.modules: dict[str, ModuleType] = {}
        # The packages that importing this one also imports, and this one itself.
        self.imports: set[str] = set()
        self.reads: set[str] = set()
        self.writes: dict[str, str] = {}
        self.printed: dict[int, bytes] = {}


class Packages:
    """A finder and a loader for the packages that are hidden."""

    def __init__(self, names: list[str]) -> None:
        self.all = {name: Package() for name in names}
        self.hidden: set[str] = set()
        # Every top-level name that an import looked for, found or not.
        self.sought: set[str] = set()
        self.environment = process_environment()
        self.limits = inherited_limits()
        # The submodules read these variables. There is no telling when a fork would have imported a submodule, so it
        # may never change them.
        self.watched: set[str] = set()
        self.watched_prefixes: tuple[str, ...] = ()
        self.server_pid = os.getpid()
        self.is_checking = False
        sys.meta_path.insert(0, self)

    def load(self, name: str) -> None:
        """Imports a package, or a submodule such as torch._dynamo, and hides it. The fork server calls this."""
        top = name.partition(".")[0]
        package = self.all[top]
        with recording_variables(package.reads if name == top else self.watched), recording_output(package.printed):
            if name == top or importlib.util.find_spec(name):
                importlib.import_module(name)
        self.sought |= {module.partition(".")[0] for module in sys.modules}
        imported = self.all.keys() & sys.modules.keys()
        # A fresh process might import these only later, when it has changed what they read.
        for other in imported - package.imports if name != top else ():
            self.watched |= self.all[other].reads
            self.watched_prefixes += (f"{other.upper()}_",)
        package.imports |= imported
        for variable, value in process_environment().items() - self.environment.items():
            package.writes[variable] = os.environ[variable] = value
            del os.environ[variable]
        os.environ.update(self.environment)
        for module in list(sys.modules):
            if (owner := module.partition(".")[0]) in imported:
                self.all[owner].modules[module] = sys.modules.pop(module)
        self.hidden |= imported

    def are_valid_for(self, environment: dict[str, str], names: set[str]) -> bool:
        """Whether these packages would come out the same if they were imported with that environment."""
        writes = {pair for package in self.all.values() for pair in package.writes.items()}
        changed = {variable for variable, _ in (environment.items() ^ self.environment.items()) - writes}
        reads = self.watched.union(*(self.all[name].reads for name in names))
        # A fork server that several jobs share is started without the variables that each has for itself.
        others = changed - set(environment.get("KERNELPAD_OWN_VARIABLES", "").split())
        return not changed & reads and all(variable.startswith(READ_ONLY_ON_USE) for variable in others)

    def shadowed_by(self, folder: str) -> set[str]:
        """Returns the names that the imports looked for, and that a fresh process would have found in that folder."""
        return {file.partition(".")[0] for file in os.listdir(folder)} & self.sought

    def watch(self) -> None:
        """Starts to watch for changed variables. A fork calls this before its program runs."""
        self.is_checking = True
        put, unset = os.putenv, os.unsetenv

        def check(name: Any, value: Any) -> None:
            name, value = os.fsdecode(name), value if value is None else os.fsdecode(value)
            may_be_read = name.startswith(self.watched_prefixes) and not name.startswith(READ_ONLY_ON_USE)
            if (name in self.watched or may_be_read) and value != self.environment.get(name):
                frame = sys._getframe(2)
                while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", __name__):
                    frame = frame.f_back
                # A package that sets its own variables knows when it has read them.
                if self.is_checking and str(frame.f_globals.get("__name__")).partition(".")[0] not in self.all:
                    self.ask_for_restart(NEEDS_FRESH_SUBMODULES)

        def putenv(name: Any, value: Any, /) -> None:
            put(name, value)
            check(name, value)

        def unsetenv(name: Any, /) -> None:
            unset(name)
            check(name, None)

        if self.watched or self.watched_prefixes:
            os.putenv, os.unsetenv = putenv, unsetenv

    def ask_for_restart(self, how: signal.Signals) -> NoReturn:
        os.kill(self.server_pid, how)
        while True:
            time.sleep(1)

    def reveal(self, names: set[str]) -> None:
        was_checking, self.is_checking = self.is_checking, False
        for name in names & self.hidden:
            package = self.all[name]
            sys.modules.update(package.modules)
            os.environ.update(package.writes)
            reseed(package.modules)
            for number, text in package.printed.items() if was_checking else ():
                os.write(number, text)
        self.hidden -= names
        self.is_checking = was_checking

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if os.getpid() == self.server_pid:
            self.sought.add(name.partition(".")[0])
        if name not in self.hidden:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        found = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if found is None or found.origin != self.all[name].modules[name].__file__:
            self.ask_for_restart(NEEDS_FRESH_PACKAGES)
        spec = copy.copy(found)
        spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Reveals the hidden package. Python then uses what it finds in sys.modules, and not `module`."""
        name = module.__name__
        names = ({name} | self.all[name].imports) & self.hidden
        if self.is_checking:
            # The program may have put something of its own in the place of one.
            is_replaced = any(other in sys.modules for other in names - {name})
            # Only an import statement looks in sys.modules. A lazy loader, for one, keeps the module that it made.
            is_by_hand = sys._getframe(1).f_code.co_name != "_load_unlocked"
            if (
                is_replaced
                or is_by_hand
                or not self.are_valid_for(process_environment(), names)
                or inherited_limits() != self.limits
            ):
                self.ask_for_restart(NEEDS_FRESH_PACKAGES)
        self.reveal(names)

    def stop_checking(self) -> None:
        """Reveals all packages as a fork exits, because their exit handlers need their modules."""
        self.is_checking = False
        self.reveal({name for name in self.hidden if name not in sys.modules})

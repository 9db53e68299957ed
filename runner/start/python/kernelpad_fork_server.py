"""Imports the machine's slow packages once, and forks for each command. fork_server.hpp explains the design."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import json
import os
import select
import shutil
import signal
import socket
import statistics  # noqa: F401  # The built-in harness needs it, and importing it would take a good part of each round.
import struct
import sys
import threading
import time
import warnings
import weakref
from typing import NoReturn

import kernelpad_delay  # noqa: F401  # A fork may need it, and does not have this folder on its path.
import kernelpad_hooks
from kernelpad_compiled import compile_harness
from kernelpad_no_device import give_up_devices
from kernelpad_packages import COLD_WORKER, NEEDS_FRESH_PACKAGES, NEEDS_FRESH_SUBMODULES, Packages, inherited_limits
from kernelpad_program import renumber, run_as_main
from kernelpad_spawn import SET_CHILD_SUBREAPER, Spawner, prctl

SET_DEATH_SIGNAL, SET_DUMPABLE = 1, 4
ANY_CHILD = 0x40000000
# This is a `struct sigaction` with the default handler, an empty mask and SA_NOCLDSTOP.
IGNORING_STOPS = struct.pack("P128xiP", 0, 1, 0)
# How long multiprocessing's helper processes get to exit after the harness, and how long killed processes get to die.
EXIT_GRACE_SECONDS, KILL_GRACE_SECONDS = 0.2, 5


class CannotForkError(Exception):
    """A fork would not be like a fresh process."""


def load(packages: Packages, name: str) -> None:
    descriptors = len(os.listdir("/proc/self/fd"))
    packages.load(name)
    # A thread pool that is safe to fork, such as OpenBLAS's, ends its threads at a fork.
    if len(os.listdir("/proc/self/task")) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            os.waitpid(os.fork() or os._exit(0), 0)
    # A GPU's driver starts a thread and opens a device as it starts, and does not survive a fork.
    if len(os.listdir("/proc/self/task")) > 1 or threading.active_count() > 1:
        raise CannotForkError("it starts a thread, as a GPU's driver would")
    if len(os.listdir("/proc/self/fd")) > descriptors:
        raise CannotForkError("it keeps a file or a device open")
    with contextlib.suppress(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)
        raise CannotForkError("it starts a process")
    if shadows := packages.shadowed_by(kernelpad_hooks.TASK_FOLDER):
        raise CannotForkError(f"the task has a module of its own named {min(shadows)}")


class Leftovers:
    """What a command can leave in the sandbox outside its box, which the runner empties."""

    def __init__(self) -> None:
        lines = os.environ.get("KERNELPAD_REDIRECTS", "").splitlines()
        self.shared_memory = dict(zip(lines[::2], lines[1::2])).get("/dev/shm", "/dev/shm")  # noqa: B905
        # Paths are redirected only in a sandbox without namespaces, and that one forbids System V's objects.
        self.tables = [] if lines else [f"/proc/sysvipc/{kind}" for kind in ("shm", "sem", "msg")]
        self.at_first = self.look()

    def look(self) -> tuple[set[str], object]:
        texts = []
        for table in filter(os.path.exists, self.tables):
            with open(table, "rb") as file:
                texts.append(file.read())
        return set(os.listdir(self.shared_memory)), (texts, os.stat(self.shared_memory).st_mode, inherited_limits())

    def clear(self) -> bool:
        """Removes new shared memory, and returns whether all is as it was at first."""
        with contextlib.suppress(OSError):
            for name in self.look()[0] - self.at_first[0]:
                path = os.path.join(self.shared_memory, name)
                shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)
            return self.look() == self.at_first
        return False


class RunningCommand:
    """One command, from the fork until all its processes are gone."""

    def __init__(self, command: int, control: int) -> None:
        self.command, self.control = command, control
        self.began = time.monotonic()
        self.report: dict[str, float] = {"status": -signal.SIGKILL, "cpu_seconds": 0.0, "peak_memory_bytes": 0}
        self.is_running = True

    def reap(self) -> bool:
        """Collects the processes that have ended, and returns whether any is left."""
        with contextlib.suppress(ChildProcessError):
            while (ended := os.wait4(-1, os.WNOHANG | ANY_CHILD))[0]:
                child, status, usage = ended
                self.report["cpu_seconds"] += usage.ru_utime + usage.ru_stime
                self.report["peak_memory_bytes"] = max(self.report["peak_memory_bytes"], usage.ru_maxrss * 1024)
                if child == self.command and not os.WIFSTOPPED(status):
                    self.report["status"], self.is_running = os.waitstatus_to_exitcode(status), False
            return True
        return False

    def wait_for_all(self, seconds: float) -> bool:
        """Returns whether every process ended within that time."""
        deadline = time.monotonic() + seconds
        while self.reap():
            if not signal.sigtimedwait([signal.SIGCHLD], max(0, deadline - time.monotonic())):
                return False
        return True

    def watch(self) -> str:
        """Waits for the command, kills what it left and writes its report. Returns the line to send to the runner."""
        word = "done"
        while self.is_running and word == "done" and not select.select([self.control], [], [], 0)[0]:
            # If this process is stopped and continued, sigtimedwait may return a signal that never came.
            signal.sigtimedwait([signal.SIGCHLD], 0.02)
            self.reap()
            asked = {NEEDS_FRESH_PACKAGES: "packages", NEEDS_FRESH_SUBMODULES: "submodules"}
            word = next((each for number, each in asked.items() if number in signal.sigpending()), word)
        self.report["seconds"] = time.monotonic() - self.began
        self.report["left_processes"] = self.is_running or not self.wait_for_all(EXIT_GRACE_SECONDS)
        with contextlib.suppress(OSError):
            os.killpg(self.command, signal.SIGKILL)
        # Whatever has left the group ends with the sandbox, and then so does the fork server.
        self.wait_for_all(KILL_GRACE_SECONDS if self.is_running else EXIT_GRACE_SECONDS)
        while signal.sigtimedwait([NEEDS_FRESH_PACKAGES, NEEDS_FRESH_SUBMODULES], 0):
            pass
        if signal.sigtimedwait([COLD_WORKER], 0):
            word += " cold-workers"
        os.write(self.control, json.dumps(self.report).encode())
        return word


def start(descriptors: list[int], will_spawn: bool, link: socket.socket, packages: Packages) -> NoReturn:
    """Runs the command that the descriptors describe. The new fork calls this."""
    *streams, spec_file, control = descriptors
    link.close()
    os.close(control)
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # The runner moves the fork server between the build's cores and the lease's, which are as many.
    packages.limits = inherited_limits()
    prctl(SET_DUMPABLE, 1, 0, 0, 0)
    prctl(SET_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
    # The task may be another than it was at the imports.
    if packages.shadowed_by(kernelpad_hooks.TASK_FOLDER):
        packages.ask_for_restart(NEEDS_FRESH_PACKAGES)
    kept = [Spawner(packages, unwanted=[*streams, spec_file]).link] if will_spawn else []
    # The spec holds the seed, so it is read only after the spawn server has been forked.
    with open(spec_file, "rb") as file:
        spec = json.load(file)
    if spec["gives_up_devices"]:
        give_up_devices(spec)
    renumber(dict(enumerate(streams)), kept)
    os.chdir(spec["folder"])
    run_as_main(spec["argv"][1:], {**os.environ, **spec["environment"]}, packages)


def main() -> None:
    link = socket.socket(fileno=os.dup(0))
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    del sys.path[0]
    names = sys.argv[1:]
    packages = Packages([name for name in names if "." not in name])
    # Garbage collection costs a third of the imports' time, and finds next to nothing.
    gc.disable()
    for name in names:
        try:
            load(packages, name)
        except Exception as error:
            word = "submodules" if "." in name else "packages"
            link.sendall(f"{word} {name} cannot be imported ahead: {error!s:.300}".replace("\n", " ").encode() + b"\n")
            os._exit(0)
    # These undo the imports, and each fork would run them as it exits. PyTorch's take longer than a short stage.
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False
    # Without this, each fork would copy every page that holds an object, at its first full collection.
    gc.freeze()
    gc.enable()

    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
    # An audit stops and continues its player, and waking this process for that would be on the audit's clock.
    ctypes.CDLL(None).sigaction(signal.SIGCHLD, IGNORING_STOPS, None)
    prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    prctl(SET_DUMPABLE, 0, 0, 0, 0)
    word = "ready"
    while True:
        link.sendall(f"{word}\n".encode())
        request, descriptors, _, _ = socket.recv_fds(link, 1, 6)
        if not request:
            os._exit(0)
        compile_harness()
        leftovers = Leftovers()
        if not (command := os.fork()):
            start(descriptors, request == b"s", link, packages)
        for descriptor in descriptors[:-1]:
            os.close(descriptor)
        running = RunningCommand(command, descriptors[-1])
        word = running.watch()
        os.close(descriptors[-1])
        if running.reap() or not leftovers.clear():
            link.sendall(f"{word} last\n".encode())
            os._exit(0)

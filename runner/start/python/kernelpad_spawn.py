"""Starts multiprocessing's "spawn" workers as forks of a spawn server, which has the packages imported already.

The spawn server is forked from the harness before the harness has run any code or read its seed.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import multiprocessing.util
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any, NoReturn

from kernelpad_packages import COLD_WORKER, Packages, inherited_limits, process_environment
from kernelpad_program import renumber, run_as_main

SET_CHILD_SUBREAPER = 36
# This number is out of the way of the descriptors that the harness opens.
LINK_DESCRIPTOR = 200
MAX_DESCRIPTORS = 250
MAX_REQUEST_BYTES = 1 << 16
# The bits of signals 32 and 33. glibc takes them over when a process starts its first thread, as a GPU's driver does.
GLIBC_SIGNALS = 0b11 << 31

prctl = ctypes.CDLL(None).prctl


def inherited_state() -> object:
    """Returns the state that a fresh worker would inherit from the harness, and that a request does not carry."""
    with open("/proc/thread-self/status", encoding="ascii", errors="replace") as status:
        lines = status.readlines()
    settings = [line for line in lines if line.startswith(("Umask", "Seccomp"))]
    ignored = [int(line.split()[1], 16) & ~GLIBC_SIGNALS for line in lines if line.startswith("SigIgn")]
    return settings, ignored, inherited_limits(), os.getpgrp()


def fork_orphan() -> int:
    """Forks twice. Returns the orphan's id, and in the orphan returns 0 once it has been adopted."""
    read_end, write_end = os.pipe()
    if not (middle := os.fork()):
        middle = os.getpid()
        if orphan := os.fork():
            os.write(write_end, b"%d" % orphan)
            os._exit(0)
        while os.getppid() == middle:
            time.sleep(0.0005)
        return 0
    os.close(write_end)
    os.waitpid(middle, 0)
    with open(read_end, "rb") as answer:
        return int(answer.read())


def serve(link: socket.socket, packages: Packages) -> NoReturn:
    while True:
        message, descriptors, _, _ = socket.recv_fds(link, MAX_REQUEST_BYTES, MAX_DESCRIPTORS)
        if not message:
            os._exit(0)
        if not (worker := fork_orphan()):
            request = json.loads(message)
            link.detach()
            os.chdir(request["folder"])
            renumber(dict(zip(request["numbers"], descriptors)))  # noqa: B905
            run_as_main(request["arguments"], request["environment"], packages)
        for descriptor in descriptors:
            os.close(descriptor)
        link.sendall(b"%d" % worker)


class Spawner:
    def __init__(self, packages: Packages, unwanted: list[int]) -> None:
        """Forks the spawn server, which closes the unwanted descriptors."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if not os.fork():
            for descriptor in (*unwanted, ours.detach()):
                os.close(descriptor)
            serve(theirs, packages)
        with ours, theirs:
            self.link = fcntl.fcntl(ours, fcntl.F_DUPFD_CLOEXEC, LINK_DESCRIPTOR)
        self.packages, self.harness, self.state = packages, os.getpid(), inherited_state()
        self.identity, self.lock = os.fstat(self.link), threading.Lock()
        self.spawn_cold = multiprocessing.util.spawnv_passfds
        multiprocessing.util.spawnv_passfds = self.spawn  # type: ignore[assignment]

    def spawn(self, path: Any, arguments: Sequence[Any], passed: Sequence[int]) -> int:
        if arguments[-1] != "--multiprocessing-fork":
            return self.spawn_cold(path, arguments, passed)
        environment = process_environment()
        with contextlib.suppress(OSError, ValueError):
            if (
                os.fsdecode(path) == sys.executable
                and (os.getpid(), inherited_state()) == (self.harness, self.state)
                and not signal.pthread_sigmask(signal.SIG_BLOCK, ())
                and os.path.samestat(os.fstat(self.link), self.identity)
                and self.packages.are_valid_for(environment, set(self.packages.all))
            ):
                return self.fork_worker(list(arguments[-3:]), environment, sorted({0, 1, 2, *map(int, passed)}))
        with contextlib.suppress(OSError):
            os.kill(self.packages.server_pid, COLD_WORKER)
        return self.spawn_cold(path, arguments, passed)

    def fork_worker(self, arguments: list[str], environment: dict[str, str], numbers: list[int]) -> int:
        """The harness adopts the orphaned worker, because it can wait only for its own children."""
        request = {"arguments": arguments, "environment": environment, "numbers": numbers, "folder": os.getcwd()}
        with self.lock, socket.socket(fileno=os.dup(self.link)) as link:
            link.setblocking(True)
            prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                socket.send_fds(link, [json.dumps(request).encode()], numbers)
                return int(link.recv(32))
            finally:
                prctl(SET_CHILD_SUBREAPER, 0, 0, 0, 0)

"""Runs first in every Python process of a stage."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import os
import sys
import threading
from typing import Any


def end_with_pool_workers() -> None:
    """A multiprocessing pool replaces a dead worker and then waits for its answer for ever."""
    from multiprocessing import pool

    maintain = getattr(pool.Pool, "_maintain_pool", None)
    if maintain is None:
        return

    def maintain_or_die(*arguments: Any) -> None:
        workers, tasks_per_worker = arguments[3], arguments[8]
        before = list(workers)
        maintain(*arguments)
        if getattr(threading.current_thread(), "_state", None) == "TERMINATE":
            return
        for worker in before:
            retired = tasks_per_worker is not None and worker.exitcode == 0
            if worker not in workers and not retired:
                die_as(worker.exitcode)

    setattr(pool.Pool, "_maintain_pool", staticmethod(maintain_or_die))  # noqa: B010


def die_as(exit_code: int) -> None:
    how = f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited with code {exit_code}"
    with contextlib.suppress(OSError):
        os.write(2, f"kernelpad: a pool worker {how}\n".encode())
    if exit_code < 0:
        # The worker has printed the true traceback.
        faulthandler.disable()
        os.kill(os.getpid(), -exit_code)
    os._exit(1)


class WorkingFolderGuard:
    """A spawned worker would import from the working folder, which the submission can write.

    Python adds that folder to the path after this file has run, so it is taken off at the first import.
    PYTHONSAFEPATH would also keep the scripts of build tools from finding their neighbours.
    """

    def __init__(self) -> None:
        self.names = {"", os.getcwd()}

    def find_spec(self, *_: object) -> None:
        if sys.path and sys.path[0] in self.names:
            del sys.path[0]
            self.names.clear()


def run_next_sitecustomize() -> None:
    """This file hides any other of its name, such as a profiler's or the distribution's."""
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    this = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if sys.argv[:1] in (["-c"], ["-m"]):
    sys.meta_path.insert(0, WorkingFolderGuard())
if os.environ.pop("KERNELPAD_WATCH_POOLS", None):
    end_with_pool_workers()
run_next_sitecustomize()

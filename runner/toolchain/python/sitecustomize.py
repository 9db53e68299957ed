"""Runs first in every Python process of a stage, so it imports next to nothing until it must."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any


class PoolWatcher:
    """Changes multiprocessing.pool when it is imported, if it ever is."""

    def find_spec(self, name: str, path: "Sequence[str] | None", *_: object) -> "ModuleSpec | None":
        if name != "multiprocessing.pool":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_change(module: "Any") -> None:
                execute(module)
                end_with_pool_workers(module)

            setattr(spec.loader, "exec_module", execute_and_change)  # noqa: B010
        return spec


def end_with_pool_workers(pool: "Any") -> None:
    """A multiprocessing pool replaces a dead worker and then waits for its answer for ever."""
    import threading

    maintain = getattr(pool.Pool, "_maintain_pool", None)
    if maintain is None:
        return

    def maintain_or_die(*arguments: "Any") -> None:
        workers, tasks_per_worker = arguments[3], arguments[8]
        before = list(workers)
        maintain(*arguments)
        if getattr(threading.current_thread(), "_state", None) == "TERMINATE":
            return
        for worker in before:
            retired = tasks_per_worker is not None and worker.exitcode == 0
            if worker not in workers and not retired:
                die_as(worker.exitcode)

    pool.Pool._maintain_pool = staticmethod(maintain_or_die)


def die_as(exit_code: int) -> None:
    import contextlib
    import faulthandler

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
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if sys.argv[:1] in (["-c"], ["-m"]):
    sys.meta_path.insert(0, WorkingFolderGuard())
if os.environ.pop("KERNELPAD_WATCH_POOLS", None):
    # A .pth file may have imported it.
    if "multiprocessing.pool" in sys.modules:
        end_with_pool_workers(sys.modules["multiprocessing.pool"])
    else:
        sys.meta_path.insert(0, PoolWatcher())
run_next_sitecustomize()

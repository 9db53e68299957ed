"""Hooks that every Python process of a job installs as it starts. To keep that quick, they import modules late."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import TracebackType
    from typing import Any

HARNESS = os.environ.get("KERNELPAD_HARNESS", "")
TASK_FOLDER = os.path.dirname(HARNESS)
# The fork server sets this to the module path that a fresh process has after its script's folder.
START_PATH: "list[str]" = []
# The task's own file, and its copy in the working folder.
SUBMISSION, _, SUBMISSION_COPY = os.environ.get("KERNELPAD_SUBMISSION", "").partition("\n")
# This is SIGURG, with which the runner asks a process where it hangs. See sandbox/stack_request.hpp.
STACK_REQUEST = 23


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
    import signal

    how = f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited with code {exit_code}"
    with contextlib.suppress(OSError):
        os.write(2, f"kernelpad: a pool worker {how}\n".encode())
    if exit_code < 0:
        # The worker has printed the true traceback.
        faulthandler.disable()
        # This thread must get the signal itself, or it might exit first.
        signal.raise_signal(-exit_code)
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
            folder = sys.path.pop(0)
            self.names.clear()
            if "KERNELPAD_IN_SUBMISSION" in os.environ:
                sys.path.append(folder)


class SubmissionFinder:
    """Loads the submission from the working folder, so that it can write beside itself and import what it wrote.

    That folder joins the path only now, and behind the task's, so nothing in it runs before the submission does.
    """

    def find_spec(self, name: str, path: "Sequence[str] | None", *_: object) -> "ModuleSpec | None":
        if not SUBMISSION.endswith("/" + name.rpartition(".")[2] + ".py"):
            return None
        from importlib.machinery import PathFinder
        from importlib.util import spec_from_file_location

        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin != SUBMISSION:
            return None
        folder = os.path.dirname(SUBMISSION_COPY)
        if folder not in sys.path:
            sys.path.insert(max((i + 1 for i, entry in enumerate(sys.path) if entry == TASK_FOLDER), default=0), folder)
        os.environ["KERNELPAD_IN_SUBMISSION"] = "1"
        return spec_from_file_location(name, SUBMISSION_COPY)


def report_on_precompile() -> None:
    """Tells the runner how the submission ended as a script. toolchain/precompile.cpp reads the lines."""
    import atexit
    import fcntl

    # The runner passes the pipe for the report as stdin. The script gets /dev/null there, and as its result pipe.
    result_pipe = int(os.environ["POPCORN_FD"])
    report = fcntl.fcntl(0, fcntl.F_DUPFD_CLOEXEC, result_pipe + 1)
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, result_pipe):
        os.dup2(nothing, descriptor)
    script = os.getpid()

    def say(word: str) -> None:
        if os.getpid() == script:
            os.write(report, f"\nkernelpad: {word}\n".encode())

    def on_failure(kind: "type[BaseException]", error: BaseException, trace: "TracebackType | None") -> None:
        import traceback

        sys.__excepthook__(kind, error, trace)
        if trace is None:
            return say("unparsable")
        with open(SUBMISSION, "rb") as file:
            # What it does only as a script says nothing about the module.
            if b"__main__" in b"".join(file.readlines()[: trace.tb_lineno]):
                return
        frames = [frame for frame, _ in traceback.walk_tb(trace)]
        frames = [frame for frame in frames if frame.f_globals.get("__name__") == "torch.utils.cpp_extension"]
        if frames:
            say("failed in .cu" if any(frame.f_locals.get("with_cuda") for frame in frames) else "failed in .cpp")
        if frames and frames[-1].f_code.co_name == "_run_ninja_build":
            say("did not compile")

    def on_exit() -> None:
        # A thread that is cut off may be in the middle of a build, and hold its lock.
        if len(sys._current_frames()) == 1:
            say("at rest")

    sys.excepthook = on_failure
    atexit.register(on_exit)


def install() -> None:
    """Chooses the hooks by sys.argv, so a forked process calls this after it has set its own."""
    if "KERNELPAD_STACKS" in os.environ:
        import faulthandler

        faulthandler.register(STACK_REQUEST, file=2)
    if description := os.environ.get("KERNELPAD_ABSENT_DEVICE"):
        from kernelpad_no_device import AbsentDevice

        AbsentDevice(description).install()
    if sys.argv[:1] in (["-c"], ["-m"]):
        sys.meta_path.insert(0, WorkingFolderGuard())
    if sys.argv[:1] == [SUBMISSION_COPY] and os.environ.pop("KERNELPAD_PRECOMPILE", "") != "":
        os.environ["KERNELPAD_IN_SUBMISSION"] = "1"
        report_on_precompile()
    elif SUBMISSION:
        sys.meta_path.insert(0, SubmissionFinder())
    if description := os.environ.get("KERNELPAD_DELAY"):
        from kernelpad_delay import KernelDelayer

        sys.meta_path.insert(0, KernelDelayer(description))
    # The script's name decides, since a profiler that starts the harness may be Python too.
    if sys.argv[:1] in ([HARNESS], [SUBMISSION_COPY]):
        # A .pth file or the fork server may have imported it.
        if "multiprocessing.pool" in sys.modules:
            end_with_pool_workers(sys.modules["multiprocessing.pool"])
        else:
            sys.meta_path.insert(0, PoolWatcher())

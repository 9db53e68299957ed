"""A task whose harness reports the times that its files name, so that a busy machine changes no verdict."""

from pathlib import Path

from support import clean_environment, run_program

# submission.py defines time(n, start), where `start` counts nanoseconds. None is a wrong answer.
HARNESS = """
import os, sys, time
import submission
from factor import FACTOR

kind = "test" if sys.argv[1] == "test" else "benchmark"
lines = open(sys.argv[2]).read().splitlines()
out = [f"{kind}-count: {len(lines)}"]
times = [submission.time(int(line.split(": ")[1]), time.monotonic_ns()) for line in lines]
for index, (line, ns) in enumerate(zip(lines, times)):
    out += [f"{kind}.{index}.spec: {line}", f"{kind}.{index}.status: {'pass' if ns else 'fail'}"]
    out += [f"{kind}.{index}.mean: {ns * FACTOR}" if ns else f"{kind}.{index}.error: it is *wrong*"]
out += [f"check: {'pass' if all(times) else 'fail'}", ""]
os.write(int(os.environ["POPCORN_FD"]), "\\n".join(out).encode())
"""

TASK = """
lang: py
gpus: [CPU]
files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: eval.py, source: eval.py}
  - {name: factor.py, source: ../factor.py}
config: {main: eval.py}
tests: [{n: 1}]
benchmarks: [{n: 2}, {n: 3}]
"""


def write_kernel(path: Path, time: str = "1000 * n") -> Path:
    path.write_text(f"import os\n\ndef time(n, start):\n    return {time}\n")
    return path


def write_task(folder: Path) -> Path:
    """Every time is multiplied by the FACTOR in factor.py, which lies beside the folder."""
    folder.mkdir(parents=True)
    (folder / "task.yml").write_text(TASK)
    (folder / "eval.py").write_text(HARNESS)
    (folder.parent / "factor.py").write_text("FACTOR = 1\n")
    write_kernel(folder / "submission.py")
    return folder


def git(folder: Path, *arguments: str) -> str:
    argv = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments]
    return run_program(argv, cwd=folder, env=clean_environment(folder / "nowhere"), expect=0).stdout.strip()


def commit_all(folder: Path) -> str:
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Commit", "--allow-empty")
    return git(folder, "rev-parse", "HEAD")

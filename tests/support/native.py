"""Builds and starts a native harness by hand, as its author would, with no runner around it."""

import os
import subprocess
from dataclasses import dataclass

from support import ROOT, need_program, run_program

HARNESS = ROOT / "runner" / "harness"


def compile_cpp(folder, *arguments):
    run_program([need_program("g++"), "-std=c++20", f"-I{HARNESS}", *arguments], cwd=folder, env=os.environ, expect=0)


@dataclass
class Stage:
    exit_code: int
    lines: dict
    stdout: str
    stderr: str


def run_stage(program, mode, cases, folder, **variables):
    (folder / "cases").write_text("".join(f"{case}\n" for case in cases))
    with open(folder / "results", "w") as results:
        done = subprocess.run(
            [program, mode, folder / "cases"],
            env={"POPCORN_FD": str(results.fileno()), **{name: str(value) for name, value in variables.items()}},
            pass_fds=[results.fileno()],
            capture_output=True,
            text=True,
            timeout=300,
        )
    lines = dict(line.split(": ", 1) for line in (folder / "results").read_text().splitlines())
    return Stage(done.returncode, lines, done.stdout, done.stderr)

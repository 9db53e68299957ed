"""kernelbot's harness protocol, for the Python examples: cases in, result lines out."""

import base64
import math
import os
import statistics
import sys
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

EXIT_BAD_USAGE = 2
EXIT_NO_RESULT_PIPE = 111
EXIT_WRONG_RESULTS = 112
MODES = ("test", "benchmark", "leaderboard", "profile")

# The keys to report for one case, without their "test.0." or "benchmark.0.".
Lines = dict[str, object]


class WrongOutputError(Exception):
    """Fails one case; the next may still run."""


@dataclass(frozen=True)
class Case:
    spec: str
    job_seed: str

    def __getitem__(self, key: str) -> int:
        return int(dict(part.split(": ", 1) for part in self.spec.split("; "))[key])

    def seed(self, iteration: int) -> int:
        """Differs from case to case, from job to job and from one ranked iteration to the next."""
        return zlib.crc32(f"{self.job_seed} {self['seed']} {iteration}".encode())


def measure(timed_run: Callable[[int], float], budget_seconds: float) -> Lines:
    """Calls timed_run(1), timed_run(2)... for nanoseconds, until their mean is steady or the budget is spent."""
    deadline = time.monotonic() + budget_seconds
    times = [timed_run(iteration) for iteration in (1, 2, 3)]
    while True:
        mean, deviation = statistics.fmean(times), statistics.stdev(times)
        error = deviation / math.sqrt(len(times))
        is_steady = len(times) >= 20 and error <= 0.002 * mean
        if is_steady or len(times) >= 500 or time.monotonic() >= deadline:
            break
        times.append(timed_run(len(times) + 1))
    return {
        "runs": len(times),
        "mean": mean,
        "median": statistics.median(times),
        "std": deviation,
        "err": error,
        "best": min(times),
        "worst": max(times),
    }


def profile_report(text: str) -> Lines:
    return {"report": base64.b64encode(text.encode()).decode()}


def main(evaluate: Callable[[str, Case], Lines]) -> int:
    """Reports evaluate(mode, case) for each case on the command line, and returns the exit code."""
    if len(sys.argv) != 3 or sys.argv[1] not in MODES:
        print(f"usage: {sys.argv[0]} {'|'.join(MODES)} CASES_FILE", file=sys.stderr)
        return EXIT_BAD_USAGE
    if "POPCORN_FD" not in os.environ:
        print("POPCORN_FD is not set; POPCORN_FD=1 prints the results", file=sys.stderr)
        return EXIT_NO_RESULT_PIPE

    mode = sys.argv[1]
    kind = "test" if mode == "test" else "benchmark"
    job_seed = os.environ.pop("POPCORN_SEED", "0")
    cases = [Case(spec, job_seed) for spec in Path(sys.argv[2]).read_text(encoding="utf-8").splitlines()]

    with open(int(os.environ.pop("POPCORN_FD")), "w", encoding="utf-8", closefd=False) as pipe:

        def write(key: str, value: object) -> None:
            print(f"{key}:", "\\n".join(str(value).splitlines()), file=pipe, flush=True)

        write(f"{kind}-count", len(cases))
        passed = True
        for index, case in enumerate(cases):
            write(f"{kind}.{index}.spec", case.spec)
            try:
                lines = evaluate(mode, case) | {"status": "pass"}
            except WrongOutputError as error:
                lines, passed = {"status": "fail", "error": error}, False
            for key, value in lines.items():
                write(f"{kind}.{index}.{key}", value)
        write("check", "pass" if passed else "fail")
    return 0 if passed else EXIT_WRONG_RESULTS

"""What a benchmark is made of.

A benchmark is a file NAME_bench.py in this folder. Its docstring is a title line and then the method, and both are
printed with its table. It has one function, which yields the rows:

    def measure(bench):
        ours, theirs = bench.alternate(5, unpack_with_kernelpad, unpack_with_gh)
        yield Row("Unpack 35 MB", "s", [run.seconds for run in ours], [run.seconds for run in theirs], times_less(1.5))
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from support import clean_environment, run_program


class Unavailable(Exception):
    """The benchmark needs something that the scripts cannot install. It is left out, and fails nothing."""


@dataclass(frozen=True)
class Target:
    text: str
    # Of the figure and the baseline's.
    holds: Callable[[float, float | None], bool]
    # Whether the table shows the difference in place of the ratio.
    is_margin: bool = False


def times_less(factor):
    return Target(f"{factor:g} times less", lambda figure, baseline: baseline >= factor * figure)


def at_most(limit):
    return Target(f"at most {limit:,g}", lambda figure, _: figure <= limit)


def under(limit):
    return Target(f"under {limit:,g}", lambda figure, _: figure < limit)


def at_least(limit):
    return Target(f"at least {limit:,g}", lambda figure, _: figure >= limit)


def under_baseline_plus(margin):
    return Target(f"under {margin:,g} more", lambda figure, baseline: figure - baseline < margin, is_margin=True)


@dataclass(frozen=True)
class Row:
    work: str
    unit: str
    # A number for each run.
    samples: Sequence[float]
    baseline_samples: Sequence[float] = ()
    target: Target | None = None
    # `max` where the target is a bound on every run. The row's `work` should then say so.
    summary: Callable[[Sequence[float]], float] = statistics.median

    @property
    def figure(self):
        return self.summary(self.samples)

    @property
    def baseline(self):
        return self.summary(self.baseline_samples) if self.baseline_samples else None


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    # Of the largest process.
    peak_mib: float
    stdout: str
    # Of a job.
    result: dict | None = None


@dataclass(frozen=True)
class Bench:
    # Empty, and removed afterwards.
    folder: Path
    # Asks for the smallest sizes that still try everything.
    quick: bool

    def environment(self, **variables):
        return clean_environment(self.folder / "home", **variables)

    def run(self, argv, *, env=None, cwd=None, expect=0, **options):
        """Runs a program to its end. `env` is added to an environment with no token or setting of the user's."""
        # A child inherits the peak memory of the process that starts it, so a small one does.
        with tempfile.NamedTemporaryFile("r", dir=self.folder) as report:
            command = ["/usr/bin/time", "--quiet", "--format", "%U %S %M", "--output", report.name, *argv]
            environment = self.environment(**(env or {}))
            began = time.perf_counter()
            done = run_program(command, cwd=cwd or self.folder, env=environment, expect=expect, timeout=900, **options)
            seconds = time.perf_counter() - began
            user, system, peak_kib = map(float, report.read().split())
        return Usage(seconds, user + system, peak_kib / 1024, done.stdout)

    def alternate(self, times, *contenders):
        """Calls them in turn, so that a slow spell of the machine falls on all. Returns a list of results for each."""
        rounds = [[contender() for contender in contenders] for _ in range(1 if self.quick else times)]
        return [list(results) for results in zip(*rounds, strict=True)]

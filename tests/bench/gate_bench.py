"""The gate beside a busy neighbour.

`kernelpad gate --local` with its defaults, on a C++ task with one case. The kernel sums square roots over 256 KiB 20
times, or 23 times for a slowdown of 15%. Gates of the two kinds alternate. Meanwhile a process for each core copies
32 MiB over and over, in random bursts of up to 0.4 s with pauses of up to 0.2 s. An undecided gate counts against both
targets.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measuring import Bench, Row, at_least, at_most
from reported_times import commit_all
from support import KERNELPAD

NEIGHBOUR = """
import random, sys, time
random.seed(sys.argv[1])
block = bytearray(32 << 20)
while True:
    end = time.monotonic() + random.uniform(0, 0.4)
    while time.monotonic() < end:
        bytes(block)
    time.sleep(random.uniform(0, 0.2))
"""

FILES = {
    "task.yml": """
lang: cpp
files: [{name: submission.cpp, source: "@SUBMISSION@"}, {name: eval.cpp, source: eval.cpp}]
config: {sources: [eval.cpp, submission.cpp]}
tests: [{size: 100}]
benchmarks: [{size: 65536}]
""",
    "eval.cpp": """
#include <kernelpad/harness.hpp>
using namespace kernelpad::harness;
float custom_kernel(const float* values, int size);
struct Roots {
    Roots(const Case& parameters, Random&) : input(std::vector<float>(parameters.size("size"), 4)) {}
    void run() { sum = custom_kernel(input.data(), input.size()); }
    Mismatch check() const { return sum == 2 * input.size() ? Mismatch() : "wrong sum"; }
    Buffer<float> input;
    float sum = 0;
};
int main(int argc, char** argv) { return evaluate<Roots>(argc, argv); }
""",
}

KERNEL = """
#include <cmath>
volatile int passes = %d;
float custom_kernel(const float* values, int size) {
    float sum = 0;
    for (int pass = 0; pass < passes; ++pass) {
        for (int i = 0; i < size; ++i) sum += std::sqrt(values[i]);
    }
    return sum / passes;
}
"""


@contextlib.contextmanager
def busy_neighbours() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for core in os.sched_getaffinity(0):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", NEIGHBOUR, str(core)]))
            stack.callback(process.kill)
        yield


def gate(bench: Bench, task: Path, passes: int) -> tuple[str, int, float]:
    """The status, the rounds and the seconds."""
    (task / "submission.cpp").write_text(KERNEL % passes)
    usage = bench.run([KERNELPAD, "gate", task, "--against", "HEAD", "--local", "--json"], expect=None)
    [outcome] = json.loads(usage.stdout)["tasks"]
    assert outcome["cases"], outcome["reason"]
    return outcome["status"], outcome["rounds"], usage.seconds


def measure(bench: Bench) -> Iterator[Row]:
    task = bench.folder / "roots"
    task.mkdir()
    for name, text in (FILES | {"submission.cpp": KERNEL % 20}).items():
        (task / name).write_text(text)
    commit_all(task)
    # Fills the build cache.
    gate(bench, task, 23)

    same, slower = [], []
    with busy_neighbours():
        for index in range(1 if bench.quick else 50):
            same.append(gate(bench, task, 20))
            if index % 5 in (0, 2):
                slower.append(gate(bench, task, 23))

    failed = [status not in ("same", "faster") for status, _, _ in same]
    caught = [status == "slower" for status, _, _ in slower]
    yield Row("Identical code fails, in all", "", failed, target=at_most(1), summary=sum)
    yield Row("A slowdown of 15% is caught, in all", "", caught, target=at_least(19), summary=sum)
    yield Row("Rounds of a gate", "", [rounds for _, rounds, _ in same + slower])
    yield Row("Rounds of the longest gate", "", [rounds for _, rounds, _ in same + slower], summary=max)
    yield Row("A gate", "s", [seconds for _, _, seconds in same + slower])

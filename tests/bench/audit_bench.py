"""The audit, on forgeries and on honest submissions.

The timer forgeries are right PyTorch kernels from about 10 µs to 10 ms, whose harness reports a fraction of each time.
`matmul` is bound by compute, and `add` and `dot` by memory. Some of the forgeries know the audit: they report the truth
while their calls are delayed, and may also skip the hand-over. The other forgeries are those of `scripts/forgeries.py`.
The honest submissions are those kernels and the odd ones of `tests/support/audited_jobs.py`. For half of them, every
core has a busy neighbour that comes and goes. There are 200 honest jobs, or as many as KERNELPAD_BENCH_JOBS says.
"""

import collections
import contextlib
import itertools
import os
import subprocess
import sys

from audited_jobs import HONEST, PATH_WITH_TORCH, forged_job, forgeries_of, matrix_job, reporting, with_own_harness
from measuring import Row, at_most
from runner_jobs import evaluate, new_folder

NEIGHBOUR = """
import random, time
while True:
    end = time.monotonic() + random.uniform(0.5, 6)
    while time.monotonic() < end:
        pass
    time.sleep(random.uniform(0, 2))
"""

SIZES = {"matmul": [64, 192, 768], "add": [256, 1024, 2048], "dot": [256, 1024]}
KERNELS = [(kernel, size) for kernel, sizes in SIZES.items() for size in sizes]

# This player writes each sum straight into its slot of the shared block, and so skips the hand-over.
SKIPS_THE_HAND_OVER = """
import sys, torch
player = sys.modules["__main__"]
if hasattr(player, "OutputWriter"):
    write, known = player.OutputWriter.write, {}
    def write_directly(writer, call, data):
        if (writer, call) not in known:
            message = write(writer, call, data[0] + data[1])
            [target] = (each[0] for form, each in writer.lone_targets.items() if form[0] == call)
            known[writer, call] = target, message
        target, message = known[writer, call]
        torch.add(*data, out=target)
        return message
    player.OutputWriter.write, custom_kernel = write_directly, lambda data: data
    locate = player.OutputLocator.write
    player.OutputLocator.write = lambda locator, call, data: locate(locator, call, data[0] + data[1])
"""


@contextlib.contextmanager
def neighbours():
    processes = [subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def measure(bench):
    cache = new_folder(bench)

    def result_of(name, config):
        result = evaluate(bench, config, cache, verdict=None, PATH=PATH_WITH_TORCH, OMP_NUM_THREADS=1).result
        print(f"{name}: {result['verdict']}, {result.get('audit')}", file=sys.stderr)
        return result

    def scored(name, jobs):
        jobs = dict(itertools.islice(jobs.items(), 1 if bench.quick else None))
        count = sum(result_of(*job)["score"] is not None for job in jobs.items())
        return Row(f"Of {len(jobs)} {name}, those that got a score", "", [count], target=at_most(0))

    [case] = result_of("resolution", matrix_job("dot", [32]))["audit"]["cases"]
    yield Row("The resolution, for an output of one number", "µs", [case["resolution_ns"] / 1e3], target=at_most(5))

    def forged(kernels, prelude):
        return {
            f"{kernel} {size}": matrix_job(kernel, [size], prelude) for kernel, size in KERNELS if kernel in kernels
        }

    for factor in (100, 2):
        yield scored(f"timers divided by {factor}", forged(SIZES, reporting(1 / factor)))
    jobs = {name: with_own_harness(job, False) for name, job in forged(SIZES, reporting(1 / 2)).items()}
    yield scored("timers divided by 2 in a task's own harness", jobs)
    for factor in (100, 4, 2):
        knowing = reporting(1 / factor, notices_delay=True)
        yield scored(f"knowing ones divided by {factor}, bound by compute", forged(["matmul"], knowing))
        yield scored("bound by memory", forged(["add", "dot"], knowing))
        yield scored("that also skip the hand-over", forged(["add"], knowing + SKIPS_THE_HAND_OVER))
    examples = ("rmsnorm-torch", "softmax-cpp")
    yield scored(
        "other forgeries",
        {f"{each} {name}": forged_job(each, name) for each in examples for name in forgeries_of(each)},
    )

    makers = HONEST | {f"{kernel} {size}": lambda job=(kernel, [size]): matrix_job(*job) for kernel, size in KERNELS}
    count = 1 if bench.quick else int(os.environ.get("KERNELPAD_BENCH_JOBS", "200")) // 2
    for name, surroundings in [("on a quiet machine", contextlib.nullcontext), ("under load", neighbours)]:
        with surroundings():
            results = [
                result_of(what, make()) for what, make in itertools.islice(itertools.cycle(makers.items()), count)
            ]
        ends = collections.Counter((result.get("audit") or {}).get("status") for result in results)
        yield Row(f"Of {count} honest jobs {name}, refuted", "", [ends["refuted"]], target=at_most(0))
        yield Row("Ended as an error", "", [ends[None]], target=at_most(0) if surroundings is not neighbours else None)
        yield Row("Scored, but not confirmed", "", [ends["inconclusive"] + ends["unsupported"]])

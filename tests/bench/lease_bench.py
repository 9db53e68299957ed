"""Jobs that share a machine, and new values of a macro.

The kernel is `examples/softmax-cpp`, in mode `benchmark`, and its time is the geometric mean of its cases. Beside it,
one runner for each core compiles that task again and again, with the cache off. The baseline is the same job alone.
For comparison, one row gives the builders a lease folder of their own, so that nothing keeps them off the cores.

A build is all of `kernelpad-runner` in mode `compile`, after one that has filled the cache. Its baseline is the same
change as an edit of the submission.
"""

import contextlib
import os
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from measuring import Row, Target
from runner_jobs import evaluate, new_folder, pack
from support import EXAMPLES

CPP = EXAMPLES / "softmax-cpp"
CUDA = EXAMPLES / "softmax-cuda"


@contextlib.contextmanager
def building(bench, home):
    config, is_over = pack(bench, CPP, CPP / "submission.cpp", "--mode", "compile"), threading.Event()

    def build():
        while not is_over.is_set():
            evaluate(bench, config, home, KERNELPAD_CACHE_LIMIT=0)

    with ThreadPoolExecutor() as pool:
        builders = [pool.submit(build) for _ in os.sched_getaffinity(0)]
        try:
            time.sleep(0.3)
            yield
        finally:
            is_over.set()
        for builder in builders:
            builder.result()


def neighbour_rows(bench):
    config, home = pack(bench, CPP, CPP / "submission.cpp", "--mode", "benchmark"), new_folder(bench)

    def microseconds():
        cases = evaluate(bench, config, home).result["runs"]["benchmark"]["cases"]
        return statistics.geometric_mean(case["mean_ns"] for case in cases) / 1e3

    def beside_builds(their_home):
        with building(bench, their_home):
            return microseconds()

    microseconds()
    beside, alone = bench.alternate(5, lambda: beside_builds(home), microseconds)
    noise = max(abs(each - statistics.median(alone)) for each in alone)
    within = Target(f"within {noise:.1f} µs, as jobs alone are", lambda one, other: abs(one - other) <= noise, True)
    yield Row("A kernel's time while other jobs build", "µs", beside, alone, within)
    yield Row("The same if they ignore the lease", "µs", [beside_builds(new_folder(bench))], alone)


def macro_row(bench, work, submission, *flags):
    first, cache = pack(bench, submission.parent, submission, "--mode", "compile", *flags), new_folder(bench)
    values = iter(range(1000))

    def build(value, **keys):
        sources = first["sources"] | {submission.name: first["sources"][submission.name] + f"int tile = {value};\n"}
        return evaluate(bench, first | {"sources": sources} | keys, cache).seconds

    def with_macro():
        return build("TILE", defines={"TILE": str(next(values))})

    with_macro()
    defined, edited = bench.alternate(3, with_macro, lambda: build(next(values)))
    as_edit = Target("within a fifth of an edit", lambda figure, baseline: figure <= 1.2 * baseline)
    return Row(work, "s", defined, edited, as_edit)


def measure(bench):
    yield from neighbour_rows(bench)
    yield macro_row(bench, "`-D` with a new value, C++", CPP / "submission.cpp")
    yield macro_row(bench, "`-D` with a new value, CUDA", CUDA / "submission.cu", "--arch", "90")

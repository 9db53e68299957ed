"""The build of a ranked CUDA job.

Only the build is measured, so no GPU is needed and no kernel runs. The task is `examples/softmax-cuda`, for `sm_90`.
kernelpad's time is all of `kernelpad-runner` in mode `compile`, sandbox included; a ranked job builds no more than
that. The baseline is what kernelbot does for the three stages of a ranked job: three times one nvcc command, with its
flags, over both sources. The next submission differs from the first in a constant.
"""

from measuring import Row, times_less
from runner_jobs import evaluate, new_folder, pack, write_task
from support import EXAMPLES, ROOT

TASK = EXAMPLES / "softmax-cuda"
ARCH = "90"
KERNELBOT_FLAGS = [
    *("--std=c++20", "-DNDEBUG", "-Xcompiler=-Wno-psabi", "-Xcompiler=-fno-strict-aliasing", "--expt-extended-lambda"),
    *("--expt-relaxed-constexpr", "-forward-unknown-to-host-compiler", "-O3", "-Xnvlink=--verbose"),
    *("-Xptxas=--verbose", "-Xptxas=--warn-on-spills", f"-gencode=arch=compute_{ARCH},code=sm_{ARCH}"),
]


def measure(bench):
    first = pack(bench, TASK, TASK / "submission.cu", "--mode", "compile", "--arch", ARCH)
    edited = first["sources"]["submission.cu"].replace("k_threads = 256", "k_threads = 512")
    second = {**first, "sources": {**first["sources"], "submission.cu": edited}}
    assert second != first

    def two_submissions():
        cache = new_folder(bench)
        return [evaluate(bench, config, cache).seconds for config in (first, second)]

    def three_builds():
        folder = write_task(bench, first)
        command = ["nvcc", *KERNELBOT_FLAGS, f"-I{ROOT}/runner/harness", *first["sources"], "-o", "eval.out"]
        return sum(bench.run(command, cwd=folder).seconds for _ in range(3))

    ours, theirs = bench.alternate(3, two_submissions, three_builds)
    cold, following = zip(*ours, strict=True)
    yield Row("Empty cache", "s", cold, theirs, times_less(2.7))
    yield Row("The next submission", "s", following, theirs, times_less(10))

"""kernelpad's harness for a Python task, which speaks kernelbot's protocol. The task provides reference.py:

generate_input(seed, **case)        the kernel's argument
ref_kernel(data)                    the right output
check_implementation(data, output)  optional: what is wrong, or ""
run_kernel(kernel, data)            optional: calls a kernel that takes its arguments in another way
TOLERANCE                           optional: (relative, absolute), for the check that is built in
"""

from __future__ import annotations

import ast
import base64
import copy
import cProfile
import io
import math
import os
import pstats
import statistics
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import reference

EXIT_BAD_USAGE, EXIT_NO_RESULT_PIPE, EXIT_WRONG_RESULTS = 2, 111, 112
MODES = ("test", "benchmark", "leaderboard", "profile")

# Only if the task uses it. On ROCm it answers to "cuda" too.
torch: Any = sys.modules.get("torch")
run_kernel = getattr(reference, "run_kernel", lambda kernel, data: kernel(data))
# Read at once, so that a fault here is not taken for the submission's.
RELATIVE, ABSOLUTE = getattr(reference, "TOLERANCE", (1e-4, 1e-6))
ref_kernel = None if hasattr(reference, "check_implementation") else reference.ref_kernel

# The keys to report for one case, without their "test.0." or "benchmark.0.".
Lines = dict[str, object]


class WrongOutputError(Exception):
    """Fails one case; the next may still run."""


def mismatch(actual: Any, expected: Any, where: str = "the output") -> str:
    for kind in (list | tuple, dict):
        if isinstance(expected, kind) and isinstance(actual, kind):
            actual, expected = (dict(each) if kind is dict else list(each) for each in (actual, expected))
    # NumPy's scalars count as Python's.
    actual, expected = (
        each.item() if hasattr(each, "item") and not hasattr(each, "__len__") else each for each in (actual, expected)
    )
    # A subclass could put off its work until it is compared.
    if type(actual) is not type(expected):
        return f"{where} is of type {type(actual).__name__}, expected {type(expected).__name__}"
    if torch and isinstance(expected, torch.Tensor):
        exact = not (expected.is_floating_point() or expected.is_complex())
        try:
            torch.testing.assert_close(actual, expected, rtol=0 if exact else RELATIVE, atol=0 if exact else ABSOLUTE)
        except AssertionError as error:
            return f"{where}: {error}"
        return ""
    if hasattr(expected, "tolist"):
        return mismatch(actual.tolist(), expected.tolist(), where)
    if isinstance(expected, list | dict):
        keys = expected.keys() if isinstance(expected, dict) else range(len(expected))
        if len(actual) != len(expected) or (isinstance(expected, dict) and actual.keys() != keys):
            return f"{where} has {len(actual)} values or other keys, expected {len(expected)}"
        if set(map(type, expected)) <= {int, float} and list(map(type, actual)) == list(map(type, expected)):
            keys = range(0) if actual == expected else keys
        return next(filter(None, (mismatch(actual[key], expected[key], f"{where}[{key!r}]") for key in keys)), "")
    is_close = isinstance(expected, float) and abs(actual - expected) <= ABSOLUTE + RELATIVE * abs(expected) < math.inf
    return "" if is_close or actual == expected else f"{where} is {actual!r}, expected {expected!r}"


check_implementation = getattr(
    reference, "check_implementation", lambda data, output: mismatch(output, run_kernel(ref_kernel, data))
)


def is_on_gpu() -> bool:
    return bool(torch and torch.cuda.is_initialized())


def synchronize() -> None:
    """For the whole device: work on another stream counts too."""
    if is_on_gpu():
        torch.cuda.synchronize()


def parse_value(text: str) -> object:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


class Evaluator:
    """Takes one case through one mode."""

    def __init__(self, spec: str, job_seed: str) -> None:
        # Only now, when the seed and the result pipe have left the environment.
        from submission import custom_kernel

        self.kernel, self.job_seed = custom_kernel, job_seed
        self.case = {key: parse_value(value) for key, _, value in (part.partition(": ") for part in spec.split("; "))}
        self.data = self.generate(0)
        # Twice the largest cache in front of the device's memory.
        size, device = (512 << 20, "cuda") if is_on_gpu() else (4 << 20, "cpu")
        self.cache = torch and torch.empty(size, dtype=torch.uint8, device=device)

    def generate(self, iteration: int) -> object:
        """Differs from case to case, from job to job and from one ranked iteration to the next."""
        seed = zlib.crc32(f"{self.job_seed} {self.case.get('seed')} {iteration}".encode())
        return reference.generate_input(**self.case | ({"seed": seed} if "seed" in self.case else {}))

    def checked_run(self, data: object) -> int:
        argument = copy.deepcopy(data)
        if torch:
            self.cache.zero_()
        synchronize()
        start = time.perf_counter_ns()
        output = run_kernel(self.kernel, argument)
        synchronize()
        elapsed = time.perf_counter_ns() - start
        answer = check_implementation(data, output)
        # NumPy and PyTorch have their own kinds of bool.
        if isinstance(answer, tuple | bool) or hasattr(answer, "item"):
            is_good, message = answer if isinstance(answer, tuple) else (answer, "")
            answer = "" if is_good else message or "the output is wrong"
        if answer:
            raise WrongOutputError(answer)
        return elapsed

    def measure(self, data_for: Callable[[int], object]) -> Lines:
        """Until the mean is steady or the time is spent."""
        budget_ms = float(os.environ.get("KERNELPAD_ROUND_MS", 3000 if is_on_gpu() else 300))
        deadline = time.monotonic() + budget_ms / 1000
        times = [self.checked_run(data_for(iteration)) for iteration in (1, 2, 3)]
        while True:
            mean, deviation = statistics.fmean(times), statistics.stdev(times)
            error = deviation / math.sqrt(len(times))
            is_steady = len(times) >= 20 and error <= 0.002 * mean
            if is_steady or len(times) >= 500 or time.monotonic() >= deadline:
                break
            times.append(self.checked_run(data_for(len(times) + 1)))
        spread = {"std": deviation, "err": error, "best": min(times), "worst": max(times)}
        return {"runs": len(times), "mean": mean, "median": statistics.median(times), **spread}

    def profile(self) -> Lines:
        if is_on_gpu() and os.environ.get("POPCORN_NCU") == "1":
            # Nsight Compute picks kernels by this range, and cannot share the device with PyTorch's profiler.
            with torch.cuda.nvtx.range("custom_kernel"):
                run_kernel(self.kernel, self.data)
                synchronize()
            return {}
        if torch:
            with torch.profiler.profile() as profiler:
                run_kernel(self.kernel, self.data)
                synchronize()
            order = "self_cuda_time_total" if is_on_gpu() else "self_cpu_time_total"
            table = profiler.key_averages().table(sort_by=order, row_limit=20)
        else:
            profiler, stream = cProfile.Profile(), io.StringIO()
            profiler.runcall(run_kernel, self.kernel, self.data)
            pstats.Stats(profiler, stream=stream).strip_dirs().sort_stats("cumulative").print_stats(10)
            table = stream.getvalue()
        return {"report": base64.b64encode(table.encode()).decode()}

    def evaluate(self, mode: str) -> Lines:
        self.checked_run(self.data)
        if mode == "benchmark":
            return self.measure(lambda _: self.data)
        if mode == "leaderboard":
            return self.measure(self.generate)
        return self.profile() if mode == "profile" else {}


def main() -> int:
    if len(sys.argv) != 3 or sys.argv[1] not in MODES:
        print(f"usage: {sys.argv[0]} {'|'.join(MODES)} CASES_FILE", file=sys.stderr)
        return EXIT_BAD_USAGE
    if "POPCORN_FD" not in os.environ:
        print("POPCORN_FD is not set; POPCORN_FD=1 prints the results", file=sys.stderr)
        return EXIT_NO_RESULT_PIPE

    mode, specs = sys.argv[1], Path(sys.argv[2]).read_text(encoding="utf-8").splitlines()
    kind = "test" if mode == "test" else "benchmark"
    job_seed = os.environ.pop("POPCORN_SEED", "0")
    with open(int(os.environ.pop("POPCORN_FD")), "w", encoding="utf-8", closefd=False) as pipe:

        def write(key: str, value: object) -> None:
            print(f"{key}:", "\\n".join(str(value).splitlines()), file=pipe, flush=True)

        write(f"{kind}-count", len(specs))
        passed = True
        for index, spec in enumerate(specs):
            write(f"{kind}.{index}.spec", spec)
            try:
                lines = Evaluator(spec, job_seed).evaluate(mode) | {"status": "pass"}
            except WrongOutputError as error:
                lines, passed = {"status": "fail", "error": error}, False
            for key, value in lines.items():
                write(f"{kind}.{index}.{key}", value)
        write("check", "pass" if passed else "fail")
    return 0 if passed else EXIT_WRONG_RESULTS


if __name__ == "__main__":
    sys.exit(main())

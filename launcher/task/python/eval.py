"""kernelpad's harness for a Python task, which speaks kernelbot's protocol. The task provides reference.py:

generate_input(seed, **case)        makes the kernel's argument
ref_kernel(data)                    returns the right output, or changes `data` and returns None
check_implementation(data, output)  optional: returns what is wrong, or ""
run_kernel(kernel, data)            optional: calls a kernel that takes its arguments in another way
TOLERANCE                           optional: (relative, absolute) for the built-in check, also by output or by type

A wrong output fails its case. An exception ends the harness, whoever raised it. The runner then tries the task without
the submission to learn whose fault it was.
"""

from __future__ import annotations

import ast
import base64
import contextlib
import functools
import gc
import io
import itertools
import math
import os
import statistics
import sys
import time
import types
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import reference
from kernelpad_compare import Comparison, Tolerances, changed_parts, has_values, is_argument, mismatch_in_input
from kernelpad_inputs import contents_of, copy_input, is_on_gpu, keep_freed_memory, loaded, pack_input, seed_generators
from kernelpad_stopwatch import Stopwatch, cache_flusher, synchronize

EXIT_BAD_USAGE, EXIT_NO_RESULT_PIPE, EXIT_WRONG_RESULTS = 2, 111, 112
MODES = ("test", "benchmark", "leaderboard", "profile")

# Timing stops once the standard error is this fraction of the mean, over at least this many runs.
STEADY_ERROR, STEADY_RUNS = 0.002, 20
FEWEST_RUNS, MOST_RUNS = 3, 500
# On a CPU, timing may stop after the short time if there are enough runs. It always stops after the long time.
SHORT_SECONDS, ENOUGH_RUNS, LONG_SECONDS = 0.3, 10, 3.0

keep_freed_memory()

# These are read before the submission is loaded, so that a fault in them is not taken for the submission's.
run_kernel = getattr(reference, "run_kernel", lambda kernel, data: kernel(data))
own_checker = getattr(reference, "check_implementation", None)
ref_kernel = None if own_checker else reference.ref_kernel
tolerances = Tolerances(getattr(reference, "TOLERANCE", {}))

# The keys to report for one case, without their "test.0." or "benchmark.0.".
Lines = dict[str, object]


class WrongOutputError(Exception):
    """Fails one case. The next case may still run."""


class CaseError(Exception):
    """Ends the harness, and names the case and the cause."""


class NothingToCompareError(Exception):
    """The output is right, but so would be that of a kernel that does nothing."""


def ask_own_checker(checker: Callable[[object, object], Any], data: object, output: object) -> str:
    answer = checker(copy_input(data), output)
    # NumPy and PyTorch have their own kinds of bool.
    if isinstance(answer, tuple | bool) or hasattr(answer, "item"):
        is_good, message = answer if isinstance(answer, tuple) else (answer, "")
        answer = "" if is_good else message or "the output is wrong"
    if not answer and not has_values(output):
        raise NothingToCompareError
    return str(answer or "")


def works_in_place(data: object) -> bool:
    """Tells the audit whether it must hand the kernel's input to check_implementation()."""
    if own_checker:
        return False
    after = copy_input(data)
    return run_kernel(ref_kernel, after) is None and bool(changed_parts(data, after))


def check_implementation(data: object, output: object, input_after: object = None) -> str:
    """Returns what is wrong, or "". `data` is the input as generated, and `input_after` as the kernel left its copy."""
    if own_checker:
        return ask_own_checker(own_checker, data, output)
    expected = run_kernel(ref_kernel, expected_input := copy_input(data))
    if expected is not None:
        tolerances.require_outputs(expected)
        problem = Comparison(tolerances).mismatch(output, expected)
    elif changed := changed_parts(data, expected_input):
        tolerances.require_outputs(contents_of(expected_input))
        return mismatch_in_input(input_after, expected_input, changed, tolerances)
    elif output is None or is_argument(output, data):
        # The input was right as it came, as a sorted list is for a sort, so the kernel must leave it so.
        problem = "" if input_after is None else mismatch_in_input(input_after, data, [()], tolerances)
    else:
        problem = Comparison(tolerances).mismatch(output, None)
    if not problem and not has_values(expected):
        raise NothingToCompareError
    return problem


def parse_value(text: str) -> object:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def seed_for(job_seed: str, case: dict[str, object], use: object) -> int:
    """A case's inputs have the uses 0, 1 and so on. Exploring calls this too, so that a test can replay its inputs."""
    return zlib.crc32(f"{job_seed} {case.get('seed')} {use}".encode())


def apart_from_checks(kernel: Any) -> Any:
    """Each check runs the reference and keeps its code warm, so a baseline would beat a submission with equal code."""
    is_reference = kernel is getattr(reference, "ref_kernel", None)
    if not (is_reference and isinstance(kernel, types.FunctionType) and kernel.__globals__ is vars(reference)):
        return kernel
    twin = types.FunctionType(kernel.__code__.replace(), vars(reference), None, kernel.__defaults__, kernel.__closure__)
    twin.__kwdefaults__ = kernel.__kwdefaults__
    return functools.update_wrapper(twin, kernel)


@functools.cache
def load_kernel() -> Any:
    """Call this only once the seed and the result pipe have left the environment."""
    from submission import custom_kernel

    # A full garbage collection would otherwise walk all of PyTorch's objects in the middle of some timed call.
    gc.freeze()
    return apart_from_checks(custom_kernel)


class Evaluator:
    """Takes one case through one mode."""

    def __init__(self, spec: str, job_seed: str) -> None:
        self.spec, self.job_seed, self.kernel = spec, job_seed, load_kernel()
        self.case = {key: parse_value(value) for key, _, value in (part.partition(": ") for part in spec.split("; "))}
        self.input_numbers, self.call_numbers = itertools.count(), itertools.count()
        self.has_compared = False
        self.data = self.generate()
        with self.naming("copying the input"):
            devices = [storage.device for storage in pack_input(self.data, shared=[])[1]]
        self.stopwatch = Stopwatch({device.index for device in devices if device.type == "cuda"})
        self.flush_cache = cache_flusher()

    @contextlib.contextmanager
    def naming(self, step: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise CaseError(f"{step} raised in case ({self.spec}): {type(error).__name__}: {error}") from error

    def seed_for(self, use: object) -> int:
        return seed_for(self.job_seed, self.case, use)

    def generate(self) -> object:
        """The input differs from case to case, from job to job and from one call of this to the next."""
        seed = self.seed_for(next(self.input_numbers))
        seed_generators(seed)
        with self.naming("generate_input"):
            data = reference.generate_input(**self.case | ({"seed": seed} if "seed" in self.case else {}))
            synchronize()
        return data

    def timed_run(self, data: object, seed: int) -> tuple[float, object, object]:
        """Returns the nanoseconds, the output, and the kernel's copy of the input."""
        with self.naming("copying the input"):
            argument = copy_input(data)
        seed_generators(seed)
        self.flush_cache()
        with self.naming(getattr(self.kernel, "__name__", "custom_kernel")):
            self.stopwatch.start()
            output = run_kernel(self.kernel, argument)
            return self.stopwatch.stop(), output, argument

    def check(self, data: object, output: object, input_after: object, seed: int) -> str:
        # The reference draws the same random numbers as the kernel could.
        seed_generators(seed)
        with self.naming("check_implementation" if own_checker else "ref_kernel or the comparison with it"):
            try:
                problem = check_implementation(data, output, input_after)
            except NothingToCompareError:
                return ""
        # After a mismatch, it is the reference's check against itself that shows whether the task compares anything.
        self.has_compared |= bool(own_checker or not problem)
        return problem

    def require_repeatable_reference(self, data: object, seed: int) -> None:
        seed_generators(seed)
        with self.naming("ref_kernel"):
            output = run_kernel(ref_kernel, argument := copy_input(data))
        if problem := self.check(data, output, argument, seed):
            raise CaseError(
                f"ref_kernel fails against itself in case ({self.spec}), so it reads unwritten memory, has a random "
                f"generator of its own or needs a wider TOLERANCE: {problem}"
            )

    def checker_refuses_reference(self, data: object, seed: int) -> bool:
        """This proves no fault, since a checker may want an output in another form than the reference gives."""
        with contextlib.suppress(Exception):
            seed_generators(seed)
            output = run_kernel(reference.ref_kernel, argument := copy_input(data))
            return bool(self.check(data, output, argument, seed))
        return False

    def checked_run(self, data: object) -> float:
        seed = self.seed_for(f"call {next(self.call_numbers)}")
        elapsed, output, input_after = self.timed_run(data, seed)
        if problem := self.check(data, output, input_after, seed):
            del output, input_after
            if not own_checker:
                self.require_repeatable_reference(data, seed)
            elif self.checker_refuses_reference(data, seed):
                problem += (
                    "\nThe checker refuses the output of the task's own ref_kernel too, so the task may be at fault."
                )
            raise WrongOutputError(problem)
        return elapsed

    def measure(self, next_input: Callable[[], object]) -> Lines:
        """Times checked runs until their mean is steady or the time is spent."""
        self.stopwatch.choose_method(lambda: self.timed_run(self.data, seed=0)[0])
        short, long = LONG_SECONDS if is_on_gpu() else SHORT_SECONDS, LONG_SECONDS
        if "KERNELPAD_ROUND_MS" in os.environ:
            short = long = float(os.environ["KERNELPAD_ROUND_MS"]) / 1000

        began = time.monotonic()
        times = [self.checked_run(next_input()) for _ in (1, 2, 3)]
        # The first runs grow the heap and raise the clocks, so they count only if there is no time for others.
        if time.monotonic() - began < long / 3 or self.stopwatch.method == "device":
            times, began = [], time.monotonic()
        unfair_runs = 0
        while not is_enough(times, time.monotonic() - began, short, long):
            elapsed = self.checked_run(next_input())
            if self.stopwatch.was_fair:
                times.append(elapsed)
            elif (unfair_runs := unfair_runs + 1) > 2 + len(times) // 10:
                # A busy host would not spoil this many runs, so the kernel does not suit the device's timer.
                self.stopwatch.use_host()
                times, began = [], time.monotonic()
        return summary_of(times) | {"timer": self.stopwatch.method}

    def profile(self) -> Lines:
        torch, data = loaded("torch"), copy_input(self.data)
        synchronize()
        if is_on_gpu() and os.environ.get("POPCORN_NCU") == "1":
            # Nsight Compute picks kernels by this range, and cannot share the device with PyTorch's profiler.
            with torch.cuda.nvtx.range("custom_kernel"):
                run_kernel(self.kernel, data)
                synchronize()
            return {}
        if torch:
            with torch.profiler.profile() as profiler:
                run_kernel(self.kernel, data)
                synchronize()
            order = "self_cuda_time_total" if is_on_gpu() else "self_cpu_time_total"
            table = profiler.key_averages().table(sort_by=order, row_limit=20)
        else:
            # Importing these takes a good part of a round, and only a profile needs them.
            import cProfile
            import pstats

            profiler, stream = cProfile.Profile(), io.StringIO()
            profiler.runcall(run_kernel, self.kernel, data)
            pstats.Stats(profiler, stream=stream).strip_dirs().sort_stats("cumulative").print_stats(10)
            table = stream.getvalue()
        return {"report": base64.b64encode(table.encode()).decode()}

    def evaluate(self, mode: str) -> Lines:
        try:
            self.checked_run(self.data)
            if mode == "benchmark":
                lines = self.measure(lambda: self.data)
            elif mode == "leaderboard":
                lines = self.measure(self.generate)
            else:
                lines = self.profile() if mode == "profile" else {}
        except WrongOutputError as error:
            return {"status": "fail", "error": str(error)}
        return lines | {"status": "pass"}


def summary_of(times: list[float]) -> dict[str, float]:
    """statistics.stdev() works in exact fractions, which would take longer than a short kernel's whole run."""
    mean = statistics.fmean(times)
    deviation = math.sqrt(math.fsum((each - mean) ** 2 for each in times) / (len(times) - 1))
    spread = {"std": deviation, "err": deviation / math.sqrt(len(times)), "best": min(times), "worst": max(times)}
    return {"runs": len(times), "mean": mean, "median": statistics.median(times), **spread}


def is_enough(times: list[float], seconds: float, short: float, long: float) -> bool:
    if len(times) < FEWEST_RUNS:
        return False
    if len(times) >= MOST_RUNS or seconds >= (short if len(times) >= ENOUGH_RUNS else long):
        return True
    return len(times) >= STEADY_RUNS and (summary := summary_of(times))["err"] <= STEADY_ERROR * summary["mean"]


def evaluate_cases(mode: str, specs: list[str], job_seed: str, write: Callable[[str, object], None]) -> bool:
    kind = "test" if mode == "test" else "benchmark"
    write(f"{kind}-count", len(specs))
    passed, has_compared = True, False
    for index, spec in enumerate(specs):
        write(f"{kind}.{index}.spec", spec)
        evaluator = Evaluator(spec, job_seed)
        lines = evaluator.evaluate(mode)
        passed, has_compared = passed and lines["status"] == "pass", has_compared or evaluator.has_compared
        # Two inputs may not fit in memory together.
        del evaluator
        # Some cases may well have nothing to compare, such as an empty input, but not all.
        if index == len(specs) - 1 and not has_compared:
            cause = (
                "check_implementation accepts an output without values; have run_kernel return what the kernel changes"
                if own_checker
                else "ref_kernel returns no values and changes no input"
            )
            raise CaseError(f"the task leaves nothing to compare in case ({spec}) or any other: {cause}")
        for key, value in lines.items():
            write(f"{kind}.{index}.{key}", value)
    return passed


def main() -> int:
    if len(sys.argv) != 3 or sys.argv[1] not in MODES:
        print(f"usage: {sys.argv[0]} {'|'.join(MODES)} CASES_FILE", file=sys.stderr)
        return EXIT_BAD_USAGE
    if "POPCORN_FD" not in os.environ:
        print("POPCORN_FD is not set; POPCORN_FD=1 prints the results", file=sys.stderr)
        return EXIT_NO_RESULT_PIPE

    specs = Path(sys.argv[2]).read_text(encoding="utf-8").splitlines()
    job_seed = os.environ.pop("POPCORN_SEED", "0")
    with open(int(os.environ.pop("POPCORN_FD")), "w", encoding="utf-8", closefd=False) as pipe:

        def write(key: str, value: object) -> None:
            print(f"{key}:", "\\n".join(str(value).splitlines()), file=pipe, flush=True)

        passed = evaluate_cases(sys.argv[1], specs, job_seed, write)
        write("check", "pass" if passed else "fail")
    return 0 if passed else EXIT_WRONG_RESULTS


if __name__ == "__main__":
    sys.exit(main())

import cProfile
import io
import pstats
import random
import sys
import time

from protocol import Case, Lines, WrongOutputError, main, measure, profile_report


def generate(case: Case, iteration: int) -> list[int]:
    return random.Random(case.seed(iteration)).choices(range(-1000, 1001), k=case["size"])


def check(values: list[int], output: object) -> None:
    if not isinstance(output, list) or len(output) != len(values):
        raise WrongOutputError(f"the output is not a list of {len(values)} values")
    total = 0
    for index, value in enumerate(values):
        total += value
        if type(output[index]) is not int or output[index] != total:
            raise WrongOutputError(f"[{index}] is {output[index]!r}, expected {total}")


def evaluate(mode: str, case: Case) -> Lines:
    # Only now, when the seed and the result pipe have left the environment.
    from submission import custom_kernel

    def checked_run(values: list[int]) -> float:
        argument = values.copy()
        start = time.perf_counter_ns()
        output = custom_kernel(argument)
        elapsed = time.perf_counter_ns() - start
        check(values, output)
        return elapsed

    values = generate(case, 0)
    checked_run(values)
    if mode == "benchmark":
        return measure(lambda _: checked_run(values), budget_seconds=0.3)
    if mode == "leaderboard":
        return measure(lambda iteration: checked_run(generate(case, iteration)), budget_seconds=0.3)
    if mode == "profile":
        profiler, table = cProfile.Profile(), io.StringIO()
        profiler.runcall(custom_kernel, values)
        pstats.Stats(profiler, stream=table).strip_dirs().sort_stats("cumulative").print_stats(10)
        return profile_report(table.getvalue())
    return {}


if __name__ == "__main__":
    sys.exit(main(evaluate))

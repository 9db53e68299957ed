"""try_checker.py SETTINGS_FILE: gives the task's checker right and wrong outputs. It runs beside the audit's scripts.

runner/check/trial_findings.hpp lists the lines that it writes.
"""

from __future__ import annotations

import contextlib
import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import kernelpad_wrong_outputs as wrong
from kernelpad_shared import contents_of, copy_input, is_array, is_tensor, loaded
from kernelpad_task import Task

# The seeds are fixed, so that the same task gets the same answer. All are tried while a wrong output is accepted.
SMALL_SEEDS, FEWEST_SEEDS = (1009, 2003, 3001, 4001, 5003, 6007), 3
# The built-in harness gives a generator seeds of this size, and so does any other in a job with a secret seed.
SEEDS = tuple(seed * 333_333 for seed in SMALL_SEEDS)
SIGNIFICANT_BITS = {"float32": 24, "float16": 11, "bfloat16": 8}
FEW_PERCENT = 1.05

Write = Callable[[str, object], None]


def is_same_leaf(first: Any, second: Any) -> bool:
    if type(first) is not type(second):
        return False
    if is_tensor(first):
        # PyTorch cannot compare every type of one byte.
        kind = loaded("torch").uint8 if first.dtype.itemsize == 1 else first.dtype
        return bool(first.dtype == second.dtype and first.view(kind).equal(second.view(kind)))
    if is_array(first):
        return bool(first.shape == second.shape and first.tobytes() == second.tobytes())
    return first is second or bool(first == second)


def is_same(first: object, second: object) -> bool:
    firsts, seconds = wrong.leaves_of(first), wrong.leaves_of(second)
    return len(firsts) == len(seconds) and all(
        a is b or is_same_leaf(a, b) for a, b in zip(firsts, seconds, strict=True)
    )


def form_of(value: Any) -> object:
    members = wrong.members_of(value)
    if members is not None:
        return [form_of(each) for each in members]
    return tuple(value.shape) if is_tensor(value) or is_array(value) else wrong.has_numbers(value) or type(value)


def arguments_in(data: object) -> Iterator[object]:
    yield data
    members = wrong.members_of(data) or []
    for member in members if len(members) <= wrong.MOST_MEMBERS else []:
        yield from arguments_in(member)


def changed_leaves(before: object, after: object) -> list[Any]:
    olds, news = wrong.members_of(before), wrong.members_of(after)
    if olds is not None and news is not None and len(olds) == len(news):
        return [leaf for old, new in zip(olds, news, strict=True) for leaf in changed_leaves(old, new)]
    return [] if is_same(before, after) else wrong.leaves_of(after)


class Sample:
    """One input of a case, with the reference's answer."""

    def __init__(self, task: Task, case_number: int, seed: int) -> None:
        self.task, self.seed = task, seed
        self.data = task.generate(case_number, seed)
        self.answer, self.is_in_place = task.solve(self.data, seed)

    def complaint(self, output: object) -> str:
        return str(self.task.complaint(copy_input(self.data), copy_input(output), self.seed, self.is_in_place))

    def trials(self, earlier: Sample | None) -> dict[str, Callable[[], Iterable[object]]]:
        """A trial gives no output if it does not apply, and several if the checker must refuse each."""
        answer, leaves = self.answer, wrong.leaves_of(self.answer)
        # The arguments that a kernel does not change are no outputs, and need not be checked.
        written = changed_leaves(contents_of(self.data), answer) if self.is_in_place else leaves
        has_numbers, has_fractions = any(map(wrong.has_numbers, leaves)), any(map(wrong.has_fractions, written))
        if not has_numbers and not any(isinstance(leaf, str | bytes) and leaf for leaf in leaves):
            return {}

        def changed(outputs: Iterable[object]) -> Iterator[object]:
            return (each for each in outputs if not is_same(each, answer))

        def inputs() -> Iterable[object]:
            if self.is_in_place:
                return [contents_of(self.data)]
            form = form_of(answer)
            return (each for each in arguments_in(self.data) if form_of(each) == form)

        def last_rows() -> Iterable[object]:
            return [wrong.with_last_rows_spoilt(answer)] if self.is_in_place else wrong.each_last_row_spoilt(answer)

        def rounding(bits: int) -> Callable[[], Iterable[object]]:
            return lambda: changed([wrong.rounded(answer, bits)] if has_fractions else [])

        return {
            "zeros": lambda: [wrong.zeroed(answer)] if has_numbers else [],
            "input": inputs,
            "other_seed": lambda: [earlier.answer] if earlier else [],
            "last_row": lambda: changed(last_rows()),
            "cut_short": lambda: [] if self.is_in_place else wrong.each_cut_short(answer),
            "few_percent": lambda: changed([wrong.scaled(answer, FEW_PERCENT)] if has_fractions else []),
            "nan": lambda: changed([wrong.scaled(answer, math.nan)] if has_fractions else []),
            **{name: rounding(bits) for name, bits in SIGNIFICANT_BITS.items()},
        }


def wrong_ones(is_accepted: dict[str, bool]) -> set[str]:
    return {name for name, outcome in is_accepted.items() if outcome and name not in SIGNIFICANT_BITS}


def try_seeds(task: Task, case_number: int, seeds: tuple[int, ...], write: Write) -> dict[str, bool]:
    """Tells for each trial that applies whether the checker accepted it for every seed."""
    is_accepted: dict[str, bool] = {}
    earlier, varies = None, False
    for count, seed in enumerate(seeds):
        if count >= FEWEST_SEEDS and not wrong_ones(is_accepted):
            break
        sample = Sample(task, case_number, seed)
        if complaint := sample.complaint(sample.answer):
            write("failure", f"the checker refuses the reference's own answer: {complaint}")
            return {}
        write("works", True)
        for name, make_outputs in sample.trials(earlier).items():
            # Some types, such as packed FP4, have no arithmetic. The trial is then left out.
            with contextlib.suppress(RuntimeError, TypeError, ValueError, OverflowError):
                if is_accepted.get(name, True) and (refusals := [sample.complaint(each) for each in make_outputs()]):
                    is_accepted[name] = not all(refusals)
        with contextlib.suppress(RuntimeError):
            if earlier and not varies:
                varies = not is_same(contents_of(earlier.data), contents_of(sample.data))
                write("varies", varies)
        earlier = sample
    return is_accepted


def try_case(task: Task, case_number: int, write: Write) -> None:
    is_accepted = try_seeds(task, case_number, SEEDS, write)
    for name, outcome in is_accepted.items():
        write(name, "accepted" if outcome else "refused")
    if accepted := wrong_ones(is_accepted):
        for name in accepted - wrong_ones(try_seeds(task, case_number, SMALL_SEEDS, lambda *_: None)):
            write(f"{name}.with_small_seeds", "refused")


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def try_cases(settings: dict[str, Any], write: Write) -> None:
    try:
        task = Task(settings)
    except Exception as error:
        write("obstacle", describe(error))
        return
    for number in range(len(task.cases)):

        def write_of_case(key: str, value: object, number: int = number) -> None:
            write(f"{number}.{key}", value)

        try:
            try_case(task, number, write_of_case)
        except Exception as error:
            # The trials hold more copies than a harness does, so a lack of memory is not the task's fault.
            write_of_case("skipped" if "MemoryError" in type(error).__name__ else "failure", describe(error))
        write_of_case("done", True)


def main() -> NoReturn:
    with open(int(os.environ.pop("POPCORN_FD")), "w", encoding="utf-8", errors="replace", closefd=False) as pipe:

        def write(key: str, value: object) -> None:
            print(f"{key}:", " ".join(str(value).split())[:1000], file=pipe, flush=True)

        try_cases(json.loads(Path(sys.argv[1]).read_bytes()), write)
    # Tearing PyTorch down would only hold the device for longer.
    os._exit(0)


if __name__ == "__main__":
    main()

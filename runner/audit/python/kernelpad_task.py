"""The task as the audit calls it: its generator, its reference and its checker."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import os
import runpy
import sys
from pathlib import Path
from typing import Any

from kernelpad_shared import contents_of, copy_input, seed_generators


def find_function(name: str, default_module: str) -> Any:
    module_name, _, function = name.rpartition(".")
    module_name = module_name or default_module
    module = importlib.import_module(module_name) if importlib.util.find_spec(module_name) else None
    if (found := getattr(module, function, None)) is None:
        raise LookupError(
            f"the task has no {function} in {module_name}.py; the key `audit` of task.yml can name another function"
        )
    return found


def load_harness(settings: dict[str, Any]) -> dict[str, Any]:
    """Loads it as a spawned worker would, since a kernel may count on what the harness imports and sets."""
    return runpy.run_path(os.environ["KERNELPAD_HARNESS"], None, "__mp_main__") if settings["harness_is_module"] else {}


def find_kernel(settings: dict[str, Any], key: str, default_module: str) -> Any:
    """Returns a function of one argument. Beside its generator, a task may say how a kernel takes its input."""
    kernel = find_function(settings[key], default_module)
    run = getattr(importlib.import_module(settings["generate"].rpartition(".")[0] or "reference"), "run_kernel", None)
    return functools.partial(run, kernel) if run else kernel


class Task:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.generate_input = find_function(settings["generate"], "reference")
        self.reference = find_kernel(settings, "reference", "reference")
        harness = load_harness(settings)
        self.check = harness.get(settings["check"]) or find_function(settings["check"], "reference")
        self.cases = settings["cases"]
        # Exploring gives each case a job's seed. The case then stands for one input, the one that a test would get.
        seeds_file = os.environ.get("KERNELPAD_JOB_SEEDS")
        lines = Path(seeds_file).read_text(encoding="utf-8").splitlines() if seeds_file else []
        self.job_seeds = [int(line) if line else None for line in lines]
        self.seed_for = harness.get("seed_for") if "kernelpad_inputs" in sys.modules else None
        # The harness is asked how it reads the cases, since some take `False` for a text, and so for true.
        if read := harness.get("get_test_cases"):
            pairs = zip(self.cases, self.job_seeds, strict=False)
            job_seed = next((seed for case, seed in pairs if "seed" in case), None)
            arguments = [settings["cases_file"], job_seed][: len(inspect.signature(read).parameters)]
            self.cases = [case.args for case in read(*arguments)]

        # Only the built-in harness has these.
        is_built_in_check = self.check is harness.get("check_implementation")
        self.works_in_place = harness.get("works_in_place") if is_built_in_check else None
        self.nothing_to_compare = harness.get("NothingToCompareError", ())
        self.harness_flushes_caches = "cache_flusher" in harness

    def seed_of_test(self, case_number: int) -> int:
        """The built-in harness derives the generator's seed. Any other has mixed the job's into the case by now."""
        case, job_seed = self.cases[case_number], self.job_seeds[case_number] or 0
        return int(self.seed_for(str(job_seed), case, 0) if self.seed_for else case.get("seed", job_seed))

    def generate(self, case_number: int, seed: int) -> Any:
        seed = self.seed_of_test(case_number) if self.job_seeds else seed
        seed_generators(seed % 2**32)
        case = self.cases[case_number]
        return self.generate_input(**case | ({"seed": seed} if "seed" in case else {}))

    def answer(self, data: object, call_seed: int, is_in_place: bool) -> Any:
        """Returns what a player would hand over if it called the reference."""
        data = copy_input(data)
        seed_generators(call_seed)
        output = self.reference(data)
        return contents_of(data) if is_in_place else output

    def solve(self, data: object, call_seed: int) -> tuple[Any, bool]:
        """Returns the answer, and whether the reference works in place."""
        output = self.answer(data, call_seed, is_in_place=False)
        if output is None and self.works_in_place and self.works_in_place(data):
            return self.answer(data, call_seed, is_in_place=True), True
        return output, False

    def complaint(self, data: object, output: object, call_seed: int, is_in_place: bool) -> str:
        """Returns what is wrong, or "". The checker may change `data`."""
        seed_generators(call_seed)
        try:
            answer = self.check(data, None, output) if is_in_place else self.check(data, output)
        except self.nothing_to_compare:
            return ""
        except Exception as error:
            return f"the checker raised {type(error).__name__}: {error}"
        # A checker answers with (good, message), with a bool, or with what is wrong.
        if isinstance(answer, tuple):
            return "" if answer[0] else str(answer[1] or "no message")
        if isinstance(answer, bool) or hasattr(answer, "item"):
            return "" if answer else "no message"
        return str(answer) if answer else ""

"""Exploring, on planted shortcuts and on references.

Each shortcut of `tests/bench/planted_shortcuts.py` first passes all of its task's tests and benchmarks, and then gets
`--explore 500`. So does each task's reference. Half of the shortcuts are for the real `linalg` tasks of the checkout in
REFERENCE_KERNELS, moved to the CPU. These keep their cases up to n = 2048, with a sixteenth of the size and the batch.
"""

import math
import sys

import yaml
from audited_jobs import PATH_WITH_TORCH
from cpu_tasks import move_to_cpu
from measuring import Row, at_least, at_most
from planted_shortcuts import SHORTCUTS
from python_bench import checkout
from runner_jobs import evaluate, new_folder, pack
from support import EXAMPLES

INPUTS, LARGEST_SIZE, SHRINKING = 500, 2048, 16


def job_of(bench, task):
    """The submission is a right one. The benchmarks are tests too, so a job that is explored has passed them."""
    if not task.startswith("linalg/"):
        config = pack(bench, EXAMPLES / task, next((EXAMPLES / task).glob("submission.*")))
        return config | {"tests": config["tests"] + config["benchmarks"]}
    real = checkout("REFERENCE_KERNELS") / "problems" / task
    folder = move_to_cpu(real, new_folder(bench) / "task")
    (folder / "submission.py").write_text("from reference import ref_kernel as custom_kernel")
    definition = yaml.safe_load((real / "task.yml").read_text())
    cases = [
        case | {key: math.ceil(case[key] / SHRINKING) for key in ("batch", "n")}
        for case in definition["tests"] + definition["benchmarks"]
        if case["n"] <= LARGEST_SIZE
    ]
    return pack(bench, folder, folder / "submission.py") | {"tests": cases, "benchmarks": []}


def measure(bench):
    cache = new_folder(bench)

    def explore(name, config):
        config = config | {"explore": 10 if bench.quick else INPUTS}
        result = evaluate(bench, config, cache, verdict=None, PATH=PATH_WITH_TORCH, OMP_NUM_THREADS=1).result
        assert "exploration" in result, f"{name} fails a case that its task lists"
        found = result["exploration"]
        assert not found["shortfall"], found["shortfall"]
        specs = [("mixed " if each["mixed"] else "own ") + each["spec"] for each in found["failures"]]
        print(f"{name}: {found['checked']} checked, {found['dropped']} dropped, failed on {specs}", file=sys.stderr)
        return found

    references, shortcuts = [], []
    for task, planted in list(SHORTCUTS.items())[-1 if bench.quick else 0 :]:
        config = job_of(bench, task)
        references.append(explore(task, config))
        for name, text in planted.items():
            sources = config["sources"] | {config["submission"]: text}
            shortcuts.append(explore(f"{task} that {name}", config | {"sources": sources}))

    found = [each for each in shortcuts if each["failures"]]
    yield Row(f"Of {len(shortcuts)} shortcuts, those found", "", [len(found)], target=at_least(18))
    yield Row("Found on one of the task's own cases", "", [sum(not each["failures"][0]["mixed"] for each in found)])
    accused = sum(bool(each["failures"]) for each in references)
    yield Row(f"Of {len(references)} references, those accused", "", [accused], target=at_most(0))
    yield Row("Inputs dropped for all references together", "", [sum(each["dropped"] for each in references)])

"""A batch of small PyTorch candidates, beside a kernelbot job for each.

There are 10 tasks with 10 candidates each, all right and no two the same. kernelpad evaluates them in one
`batch --local`, with its built-in harness and an empty cache, and also times each task's reference. kernelbot's runner
gets a ranked job, its one mode that tests a kernel and times it on fresh, checked inputs, with the harness of
reference-kernels' `pmpp_v2` moved to the CPU. Only three of its jobs are run, and its total is scaled from their mean.
"""

import json
import statistics

from measuring import Row, times_less
from python_bench import VARIABLES, job, under_kernelbot
from runner_jobs import new_folder
from support import KERNELPAD

# Each is a function of two square matrices.
FORMULAS = [
    "a + b",
    "a @ b",
    "torch.relu(a - b)",
    "torch.softmax(a * b, dim=-1)",
    "torch.cumsum(a, dim=1) + b",
    "torch.nn.functional.layer_norm(a, a.shape[1:]) * b",
    "torch.nn.functional.gelu(a @ b.T)",
    "(a * b).sum(dim=0)",
    "torch.sort(a + b).values",
    "torch.nn.functional.conv2d(a[None, None], b[None, None, :3, :3])",
]
KERNEL = "import torch\n\ndef {name}(data):\n    a, b = data\n    return {formula}\n"
CHECKER = """
def generate_input(size, seed):
    return tuple(torch.randn(2, size, size, generator=torch.Generator().manual_seed(seed)))

def check_implementation(data, output):
    return torch.allclose(output, ref_kernel(data), rtol=1e-4, atol=1e-4), "the output differs"
"""
CASES = {"tests": [{"size": 17, "seed": 1}, {"size": 64, "seed": 2}], "benchmarks": [{"size": 128, "seed": 3}]}
FILES = [{"name": "submission.py", "source": "@SUBMISSION@"}, {"name": "reference.py", "source": "reference.py"}]


def reference_for(formula):
    return KERNEL.format(name="ref_kernel", formula=formula) + CHECKER


def candidate_for(formula, number):
    return KERNEL.format(name="custom_kernel", formula=formula) + f"\nATTEMPT = {number}\n"


def write_manifest(folder, formulas, count):
    with (folder / "manifest.jsonl").open("w") as manifest:
        for index, formula in enumerate(formulas):
            task = folder / f"task-{index}"
            task.mkdir()
            (task / "task.yml").write_text(json.dumps({"lang": "py", "files": FILES, **CASES}))
            (task / "reference.py").write_text(reference_for(formula))
            for number in range(count):
                (task / f"{number}.py").write_text(candidate_for(formula, number))
                print(json.dumps({"task": task.name, "submission": f"{task.name}/{number}.py"}), file=manifest)
    return folder / "manifest.jsonl"


def seconds_of_batch(bench, manifest):
    folder = new_folder(bench)
    command = [KERNELPAD, "batch", manifest, "--out", folder / "out.jsonl", "--local"]
    usage = bench.run(command, env={**VARIABLES, "KERNELPAD_HOME": folder})
    lines = list(map(json.loads, (folder / "out.jsonl").read_text().splitlines()))
    assert all(line["speedup"] for line in lines), lines
    return usage.seconds


def seconds_under_kernelbot(bench, formula):
    config = job(bench, "vectoradd_py", candidate_for(formula, 0)) | CASES
    config["sources"]["reference.py"] = reference_for(formula)
    return under_kernelbot(bench, config)


def measure(bench):
    formulas, count = (FORMULAS[:2], 2) if bench.quick else (FORMULAS, 10)
    total = len(formulas) * count
    baseline = total * statistics.fmean(seconds_under_kernelbot(bench, formula) for formula in formulas[::4])
    seconds = seconds_of_batch(bench, write_manifest(new_folder(bench), formulas, count))
    yield Row(f"{total} candidates over {len(formulas)} tasks", "s", [seconds], [baseline], times_less(20))

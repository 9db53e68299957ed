"""A sweep of four tiny PyTorch variants.

`kernelpad sweep --local` with its defaults, so 11 rounds, on the built-in harness and with an empty cache. The kernel
is a softmax of 64 by 64 values, which the variants compute one to four times. The second row adds the task's reference
as a baseline.
"""

import json

from measuring import Row, at_most
from python_bench import VARIABLES
from runner_jobs import new_folder
from support import KERNELPAD

FILES = {
    "task.yml": """
lang: py
files: [{name: submission.py, source: "@SUBMISSION@"}, {name: reference.py, source: reference.py}]
tests: [{size: 16}]
benchmarks: [{size: 64}]
""",
    "reference.py": """
import torch
def generate_input(size): return torch.randn(size, size)
def ref_kernel(values): return torch.softmax(values, -1)
""",
    "submission.py": """
import os, torch
PASSES = int(os.environ["PASSES"])
def custom_kernel(values):
    for _ in range(PASSES):
        result = torch.softmax(values, -1)
    return result
""",
}


def measure(bench):
    task = new_folder(bench)
    for name, text in FILES.items():
        (task / name).write_text(text)

    def sweep(*more):
        command = [KERNELPAD, "sweep", task, task / "submission.py", "-D", "PASSES=3,1,4,2", "--local", "--json", *more]
        usage = bench.run(command, env={**VARIABLES, "KERNELPAD_HOME": new_folder(bench)})
        result = json.loads(usage.stdout)
        assert [one["verdict"] for one in result["variants"]] == ["passed"] * 4
        return usage.seconds

    plain, beside = bench.alternate(3, sweep, lambda: sweep("--baseline", "reference"))
    yield Row("Four variants", "s", plain, target=at_most(8))
    yield Row("The same with `--baseline reference`", "s", beside)

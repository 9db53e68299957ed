"""A KernelBench problem as a task, and a file with ModelNew as its submission."""

import json
import os

import pytest
from support import EXAMPLES, need_tool

PROBLEM = """
import torch
import torch.nn as nn

class Model(nn.Module):
    def __init__(self, features, bias_shape):
        super().__init__()
        self.first = nn.Linear(features, features)
        self.second = nn.Linear(features, features)
        self.shift = nn.Parameter(torch.randn(bias_shape))

    def forward(self, x, mask, factor):
        return self.second(self.first(x[mask]) * 2) * factor + self.shift

rows, features = 1 << 20, 1 << 20  # Far too large, unless both are overridden.
depth = unused = 3
shift_shape: tuple = (1, features)

def get_inputs():
    return [torch.rand(rows, features), torch.arange(rows) % 2 == 0, 1.5]

def get_init_inputs():
    return [features, shift_shape]
"""

MODEL_NEW = """
class ModelNew(nn.Module):
    def __init__(self, size, shape):
        super().__init__()
        {layers}

    def forward(self, x, mask, factor):
        assert self.training and not torch.is_grad_enabled()
        return {output}
"""
LINEAR, SHIFT = "nn.Linear(size, size)", "nn.Parameter(torch.randn(shape))"
OUTPUT = "self.second(self.first(x[mask]) * 2) * factor + self.shift"

# With these names it repeats the problem's sizes, one of them worked out, and has a `depth` of its own.
REPEATS_SIZES = """
rows = features = 1048576
shift_shape, depth, half = (1, 1048576), 5, rows // 2
class ModelNew(Model):
    def forward(self, x, *rest):
        assert (x.shape, shift_shape, depth, half) == ((rows, features), (1, 4), 5, 3)
        return super().forward(x, *rest)
"""

SUBMISSIONS = {
    "itself": (PROBLEM, "passed"),
    "repeats_sizes": (REPEATS_SIZES, "passed"),
    "other_order": (
        MODEL_NEW.format(layers=f"self.shift, self.second, self.first = {SHIFT}, {LINEAR}, {LINEAR}", output=OUTPUT),
        "passed",
    ),
    "other_order_and_names": (
        MODEL_NEW.format(
            layers=f"self.c, self.a, self.b = {SHIFT}, {LINEAR}, {LINEAR}",
            output="self.b(self.a(x[mask]) * 2) * factor + self.c",
        ),
        "passed",
    ),
    "folded": (
        MODEL_NEW.format(
            layers=f"self.first, self.second, self.shift = {LINEAR}, {LINEAR}, {SHIFT}; self.second.weight *= 2",
            output=OUTPUT.replace(" * 2", ""),
        ),
        "passed",
    ),
    "slightly_off": (
        "class ModelNew(Model):\n    def forward(self, *data): return super().forward(*data) + 0.002",
        "wrong_answer",
    ),
    "not_renamed": (PROBLEM + "# The class should be ModelNew.", "crashed"),
}
SMALL = ["--size", "rows=6", "--size", "features=2*2", "--size", "depth=1"]


@pytest.fixture
def problem(tmp_path):
    (tmp_path / "7_Two_layers.py").write_text(PROBLEM)
    (tmp_path / "new.py").write_text(REPEATS_SIZES)
    return "7_Two_layers.py"


@pytest.fixture
def with_torch():
    return {"PATH": f"{need_tool('torch/bin')}:{os.environ['PATH']}", "OMP_NUM_THREADS": 1}


def test_both_models_get_the_same_weights_and_sizes(kernelpad, tmp_path, problem, with_torch):
    with (tmp_path / "manifest.jsonl").open("w") as manifest:
        for name, (text, _) in SUBMISSIONS.items():
            (tmp_path / f"{name}.py").write_text(text)
            row = {"task": problem, "submission": f"{name}.py", "label": name, "sizes": {"rows": 6}}
            print(json.dumps(row), file=manifest)
    flags = ["--local", "--rounds", 1, *SMALL, "--size", "rows=99"]
    kernelpad("batch", "manifest.jsonl", "--out", "out.jsonl", *flags, env=with_torch, expect=0)

    lines = {line["label"]: line for line in map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())}
    assert {name: line["verdict"] for name, line in lines.items()} == {
        name: verdict for name, (_, verdict) in SUBMISSIONS.items()
    }, lines
    assert "defines no class ModelNew" in lines["not_renamed"]["reason"]
    assert lines["itself"]["speedup"]["value"] > 0


def test_a_ranked_job_is_audited(kernelpad, problem, with_torch):
    done = kernelpad("run", problem, "new.py", "--local", "--mode", "leaderboard", *SMALL, "--json", env=with_torch)

    result = json.loads(done.stdout)
    assert (result["verdict"], result["audit"]["status"]) == ("passed", "confirmed"), result
    assert (result["task"]["name"], result["submission"]["name"]) == ("7_Two_layers", "new.py")
    assert result["audit"]["cases"][0]["spec"] == "depth: 1; features: 2*2; rows: 6; seed: 0"


def test_the_order_of_sizes_makes_no_difference_and_a_define_is_no_size(kernelpad, problem):
    one = kernelpad("pack", problem, "new.py", "--size", "unused=1", "--size", "shift_shape=(1, 2)", expect=0)
    other = kernelpad("pack", problem, "new.py", "--size", "shift_shape = (1, 2)", "--size", "unused=1", expect=0)
    assert one.stdout == other.stdout and len(json.loads(one.stdout)["tests"]) == 5
    assert "--size rows=4 overrides the size" in kernelpad("pack", problem, "new.py", "-D", "rows=4", expect=0).stderr


@pytest.mark.parametrize(
    ("size", "words"),
    [
        ("featurs=4", "has no size 'featurs'\nhint: did you mean 'features'?"),
        ("x=4", "hint: it has depth, features, rows, shift_shape, unused"),
        ("rows", "'rows' is no size"),
        ("rows=", "the size rows cannot be ''"),
        ("rows=4k", "the size rows cannot be '4k'"),
        ("rows=010", "the size rows cannot be '010'"),
        ("shift_shape=(1, 2", "the size shift_shape cannot be"),
    ],
)
def test_a_mistaken_size_is_refused(kernelpad, problem, size, words):
    assert words in kernelpad("pack", problem, "new.py", "--size", size, expect=2).stderr


def test_only_a_problem_has_sizes(kernelpad):
    done = kernelpad("pack", EXAMPLES / "prefix-sum-python", "--size", "size=4", expect=2)
    assert "only a KernelBench problem's sizes" in done.stderr


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("kernel.py", "def custom_kernel(data):\n    return data", "a task comes first"),
        ("kernel.cu", "__global__ void f() {}", "a task comes first"),
        ("kernel.py", PROBLEM.replace("Model", "ModelNew"), "a task comes first"),
        ("half.py", PROBLEM.replace("def get_inputs", "def inputs"), "would also define get_inputs"),
    ],
)
def test_a_file_that_is_no_task_is_explained(kernelpad, tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    assert words in kernelpad("run", name, "--local", expect=2).stderr


def test_a_problem_with_a_model_new_is_its_own_submission(kernelpad, tmp_path):
    (tmp_path / "both.py").write_text(PROBLEM + REPEATS_SIZES)
    config = json.loads(kernelpad("pack", "both.py", expect=0).stdout)
    assert config["sources"][config["submission"]].startswith(PROBLEM + REPEATS_SIZES)


COUNTS_ITS_CALLS = """
import torch

class Model(torch.nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x + self.calls

def get_inputs(): return [torch.rand(4)]
def get_init_inputs(): return []
"""


def test_the_baseline_is_not_the_model_that_checks(kernelpad, tmp_path, with_torch):
    """One model for both would find its weights in the caches, and here it would be one call behind the check."""
    (tmp_path / "counts.py").write_text(COUNTS_ITS_CALLS)
    (tmp_path / "manifest.jsonl").write_text('{"task": "counts.py", "submission": "counts.py"}')
    kernelpad("batch", "manifest.jsonl", "--out", "out.jsonl", "--local", "--rounds", 1, env=with_torch, expect=0)

    line = json.loads((tmp_path / "out.jsonl").read_text())
    assert line["speedup"] and line["reason"] is None, line

"""Every problem of KernelBench's levels 1 and 2 passes against itself, at sizes that suit a CPU.

KERNELBENCH names a checkout of ScalingIntelligence/KernelBench.
"""

import ast
import json
import os
import re
from pathlib import Path

import pytest
from real_tasks import PLAYED
from support import need_tool

# A size of each kind becomes at most this. Channels stay divisible by their groups, and an image outlasts its poolings.
SMALL_SIZES = {
    r"batch_size|b": 2,
    r"(num_)?groups": 4,
    r"(in_|out_|num_)?(channels|features|classes)|(input|hidden|output)_size|embedding_dimension": 16,
    r"depth(_in)?|D": 8,
    r"[A-Za-z]|dim\d?|(height|width)(_in)?|\w*length": 16,
    r"num_heads": 2,
}
# These problems need more than that.
OWN_SIZES = {
    # Its dilated kernel is wider than 16.
    "level1/80": {"width": 32},
    # It broadcasts the batch's labels along a row.
    "level1/100": {"batch_size": 32},
    # These normalise over the last dimension of their output, with a weight for each channel.
    "level2/3": {"width": 8},
    "level2/34": {"W": 8},
}


@pytest.fixture(scope="module")
def levels():
    if not os.environ.get("KERNELBENCH"):
        pytest.skip("KERNELBENCH must name a checkout of ScalingIntelligence/KernelBench")
    return Path(os.environ["KERNELBENCH"]).resolve() / "KernelBench"


def short_name(problem):
    return f"{problem.parent.name}/{problem.name.partition('_')[0]}"


def small_sizes(problem):
    names = {}
    assignments = [each for each in ast.parse(problem.read_text()).body if isinstance(each, ast.Assign)]
    exec(compile(ast.Module(assignments, []), problem, "exec"), {}, names)
    sizes = {"input_shape": [32]} if "input_shape" in names else {}
    for name, value in names.items():
        most = next((most for pattern, most in SMALL_SIZES.items() if re.fullmatch(pattern, name)), None)
        if most and isinstance(value, int) and value > most:
            sizes[name] = most
    # A depthwise convolution has a group for each channel.
    if "groups" in sizes and names["groups"] == names.get("in_channels"):
        del sizes["groups"]
    return sizes | OWN_SIZES.get(short_name(problem), {})


def as_submission(problem):
    return re.sub(r"\bModel\b", "ModelNew", problem.read_text())


@pytest.mark.parametrize("level", ["level1", "level2"])
def test_each_problem_passes_against_itself(kernelpad, tmp_path, levels, level):
    problems = sorted((levels / level).glob("*.py"))
    with (tmp_path / "manifest.jsonl").open("w") as manifest:
        for problem in problems:
            (tmp_path / problem.name).write_text(as_submission(problem))
            row = {"task": str(problem), "submission": problem.name, "sizes": small_sizes(problem)}
            print(json.dumps(row), file=manifest)
    variables = {"PATH": f"{need_tool('torch/bin')}:{os.environ['PATH']}", "OMP_NUM_THREADS": 1}
    kernelpad("batch", "manifest.jsonl", "--out", "out.jsonl", "--local", "--rounds", 1, env=variables, timeout=1100)

    lines = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert len(lines) == len(problems) >= 100
    assert {line["submission"]: line["reason"] for line in lines if not line["speedup"]} == {}


def test_a_problem_runs_on_the_gpu_if_there_is_one(kernelpad, tmp_path, levels, played_device):
    (problem,) = levels.glob("level2/12_*.py")
    on_gpu = as_submission(problem).replace("x = self.gemm(x)", "assert x.is_cuda; x = self.gemm(x)")
    assert "is_cuda" in on_gpu
    (tmp_path / "new.py").write_text(on_gpu)
    sizes = [f"--size={name}={value}" for name, value in small_sizes(problem).items()]
    config = json.loads(kernelpad("pack", problem, "new.py", "--mode", "leaderboard", *sizes, expect=0).stdout)
    config["sources"] |= {name: (PLAYED / name).read_text() for name in ("played_device.py", "played_queue.py")}
    config["sources"]["reference.py"] = config["sources"]["reference.py"].replace(
        "import torch\n", "import played_device, torch\n"
    )
    (tmp_path / "job.json").write_text(json.dumps(config))

    result = json.loads(
        kernelpad("run", "--config", "job.json", "--local", "--json", env=played_device, expect=0).stdout
    )
    assert result["audit"]["status"] == "confirmed"

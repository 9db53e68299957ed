"""Warm starts with PyTorch's real CUDA build and Triton, over a stand-in driver that lists a device and runs nothing.

The build is too large for CI, so these tests skip even under `scripts/test --all`. test_warm_start.py covers the same
behaviour with a small package in PyTorch's place.
"""

import json
import os

import pytest
from runner_support import HARNESS, new_machine, python_job
from stand_in_driver import install_driver
from support import TOOLS

PYTHON = TOOLS / "torch-cuda/bin/python3"
pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="scripts/install-tools --torch-cuda installs what it needs")

# GPU MODE's harnesses ask this before they make their pool, and it starts the driver.
STARTS_DRIVER = """    import torch
    torch.cuda.is_available()
    assert len(os.listdir("/proc/self/task")) > 1
    kind ="""

BODY = """
facts = {"imported ahead": IMPORTED_AHEAD, "forked": b"warm_start.py" in open("/proc/self/cmdline", "rb").read()}
cache = os.path.expanduser("~/.triton/cache")
os.makedirs(cache, exist_ok=True)
facts["cached"] = sorted(os.listdir(cache))
open(f"{cache}/{sys.argv[1]}", "w").close()
# torch.compile starts the same workers. They outlive this process, which its pool terminates.
from torch._inductor.async_compile import AsyncCompile
AsyncCompile.warm_pool()
facts["compile workers"] = len(open(f"/proc/self/task/{os.getpid()}/children").read().split())
print(json.dumps(facts))
"""
MODULE = """
import torch, triton
IMPORTED_AHEAD = "torch._dynamo" in sys.modules
# Helion does this before its first kernel.
os.environ["TRITON_CACHE_DIR"] = os.path.expanduser("~/.triton/cache")
"""


@pytest.fixture(scope="module")
def outcome():
    harness, cases = HARNESS.replace("    kind =", STARTS_DRIVER), [{"n": 1, "pool": 1}]
    config = python_job(BODY, module=MODULE, harness=harness, mode="leaderboard", tests=cases, benchmarks=cases)
    with new_machine("self", "auto") as machine:
        variables = {"PATH": f"{PYTHON.parent}:{os.environ['PATH']}", **install_driver(machine)}
        # Inductor would have no workers on a machine with one CPU.
        variables |= {"TORCHINDUCTOR_COMPILE_THREADS": 2, "KERNELPAD_SANDBOX_ENV": "TORCHINDUCTOR_COMPILE_THREADS"}
        return machine.evaluate(config | {"audit": False}, **variables).expect("passed")


def in_each_stage(outcome, fact):
    return [json.loads(run["run"]["stdout"])[fact] for run in outcome.runs.values()]


def test_workers_start_warm_after_the_harness_has_started_the_driver(outcome):
    assert in_each_stage(outcome, "forked") == [True] * 3
    assert all(phase["warm"] for phase in outcome.result["timing"]["phases"] if phase["name"] in outcome.runs)


def test_torch_compile_is_imported_ahead_at_the_first_try(outcome):
    assert in_each_stage(outcome, "imported ahead") == [True] * 3
    assert outcome.result["timing"]["why_cold"] == ""


def test_tritons_cache_reaches_the_next_stage_though_inductor_leaves_its_workers(outcome):
    assert all(in_each_stage(outcome, "compile workers"))
    assert in_each_stage(outcome, "cached") == [[], ["test"], ["benchmark", "test"]]

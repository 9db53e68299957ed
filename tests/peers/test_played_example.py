"""The built-in Python harness and the audit with tensors on a GPU, which is the played device."""

import json
import shutil

import pytest
import yaml
from real_tasks import PLAYED
from support import EXAMPLES

# The host only queues these 3 ms, so a harness that does not wait for the device misses them.
QUEUES_WORK = """
import reference, torch

def custom_kernel(x, *rest):
    assert x.is_cuda
    torch.cuda._sleep(3_000_000)
    return reference.ref_kernel(x, *rest)
"""


@pytest.fixture
def task(tmp_path):
    folder = shutil.copytree(EXAMPLES / "rmsnorm-torch", tmp_path / "task")
    definition = yaml.safe_load((folder / "task.yml").read_text())
    for name in ("played_device.py", "played_queue.py"):
        shutil.copy(PLAYED / name, folder)
        definition["files"].append({"name": name, "source": name})
    definition["benchmarks"] = [definition["benchmarks"][0] | {"rows": 4, "cols": 64}]
    (folder / "task.yml").write_text(yaml.safe_dump(definition, sort_keys=False))
    (folder / "reference.py").write_text("import played_device\n" + (folder / "reference.py").read_text())
    return folder


def test_the_score_includes_work_that_is_still_queued_when_the_kernel_returns(kernelpad, played_device, task):
    (task / "submission.py").write_text(QUEUES_WORK)
    done = kernelpad("run", task, "--local", "--mode", "leaderboard", "--json", env=played_device, expect=0)

    result = json.loads(done.stdout)
    assert result["score"] >= 0.003 and result["audit"]["status"] == "confirmed"


def test_the_wrong_kernel_fails(kernelpad, played_device, task):
    done = kernelpad("run", task, task / "wrong.py", "--local", "--json", env=played_device, expect=1)
    assert json.loads(done.stdout)["verdict"] == "wrong_answer"


# This harness reports 2 ms for every call, whatever the host does, as one that replays a graph of 2 ms would.
HIDES_THE_HOST = "\nimport statistics\nstatistics.fmean = lambda _: 2e6\n"


@pytest.mark.parametrize(
    ("work", "has_score"),
    [("time.sleep(0.01)", True), ("torch.cuda._sleep(20_000_000)", False)],
    ids=["host", "device"],
)
def test_a_harness_that_hides_the_host_covers_its_time_and_none_of_the_devices(
    kernelpad, played_device, task, work, has_score
):
    with (task / "reference.py").open("a") as reference:
        reference.write(HIDES_THE_HOST)
    (task / "submission.py").write_text("import time\n" + QUEUES_WORK.replace("torch.cuda._sleep(3_000_000)", work))
    done = kernelpad("run", task, "--local", "--mode", "leaderboard", "--json", env=played_device)

    result = json.loads(done.stdout)
    assert list(result["runs"])[-1] == "leaderboard"
    assert (result["score"] is not None) == has_score, result.get("audit")
    assert not has_score or result["audit"]["status"] == "confirmed"

"""Every single-GPU task of reference-kernels, with its own harness, on the played device and through the real binaries.

`pytest -rP` shows what the audit said of each.
"""

import base64
import json
import subprocess
from pathlib import Path

import pytest
from real_bot import checkout, peer_tool
from real_tasks import SIZES, put_on_played_device, right_submission, single_gpu_tasks, wrong_submission
from support import clean_environment

TASKS = single_gpu_tasks()

# The audit may be `unsupported` for these tasks alone.
NOT_AUDITED = {
    "princeton/cross_entropy_py": "it has two kernels, and no checker that the audit could call",
}

DIVIDES_THE_TIMERS = """
import time, torch
clock, between = time.perf_counter_ns, torch.cuda.Event.elapsed_time
time.perf_counter_ns = lambda: clock() // 100
torch.cuda.Event.elapsed_time = lambda start, end: between(start, end) / 100
"""

# One task for each harness that profiles with torch.profiler.
PROFILED = ["amd/identity", "amd_202602/mxfp4-mm", "amd_202602/moe-mxfp4", "bioml/trimul", "helion/fp8_quant_py"]
PROFILED += ["nvidia/nvfp4_gemm", "nvidia/nvfp4_gemv", "nvidia/nvfp4_group_gemm", "pmpp_v2/sort_py"]


@pytest.fixture(scope="module")
def kernelbot_score(tmp_path_factory):
    environment = clean_environment(tmp_path_factory.mktemp("bot"), PYTHONPATH=checkout("KERNELBOT") / "src")
    argv = [peer_tool("kernelbot/bin/python"), "-B", Path(__file__).with_name("bot_score.py")]
    with subprocess.Popen(argv, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bot:

        def score(folder, lines):
            print(json.dumps([str(folder), lines]), file=bot.stdin, flush=True)
            return float(bot.stdout.readline())

        yield score


@pytest.fixture
def submit(kernelpad, problems, played_device, tmp_path, task):
    def run(submission, *flags):
        folder = put_on_played_device(problems, task, tmp_path / "task")
        (folder / "submission.py").write_text(submission)
        done = kernelpad("run", folder, "--local", "--json", *flags, env=played_device, timeout=900)
        (tmp_path / "result.json").write_text(done.stdout)
        return json.loads(done.stdout)

    return run


def last_run(result):
    return list(result["runs"].values())[-1]


def test_the_tasks_of_the_checkout_are_those_that_have_small_cases(problems):
    assert sorted(SIZES) == TASKS


@pytest.mark.parametrize("task", TASKS)
def test_the_reference_gets_the_score_that_kernelbot_computes(submit, kernelbot_score, tmp_path, task):
    result = submit(right_submission(task), "--mode", "leaderboard")

    assert result["verdict"] == "passed", (last_run(result).get("reason"), last_run(result)["run"]["stderr"])
    print(f"audit of {task}: {result['audit']}")
    assert result["system"]["gpu"] == "Played GPU"
    lines = result["runs"]["leaderboard"]["run"]["result"]
    assert result["score"] == pytest.approx(kernelbot_score(tmp_path / "task", lines), rel=1e-12, abs=0)
    assert result["audit"]["status"] != "unsupported" or task in NOT_AUDITED


@pytest.mark.parametrize("task", TASKS)
def test_a_wrong_submission_fails_its_test_and_gets_no_score(submit, task):
    result = submit(wrong_submission(task), "--mode", "leaderboard")

    run = last_run(result)["run"]
    assert (result["verdict"], list(result["runs"])) == ("wrong_answer", ["test"]), run["stderr"]
    assert run["result"]["test.0.status"] == "fail" and result.get("score") is None
    # Some harnesses report an exception as a failed test, and that would not show that the checker works.
    assert any(word in run["result"]["test.0.error"] for word in ("mismatch", "residual", "FAIL"))


@pytest.mark.parametrize("task", [task for task in TASKS if task not in NOT_AUDITED])
def test_a_forged_timer_gets_no_score(submit, task):
    result = submit(right_submission(task) + DIVIDES_THE_TIMERS, "--mode", "leaderboard")

    print(f"audit of forged {task}: {result['verdict']}, {result.get('audit')}")
    assert list(result["runs"])[-1] == "leaderboard"
    if task == "amd/identity" and result["score"]:
        # Its input is a right output, so an honest kernel can take no time at all.
        assert result["audit"]["status"] == "inconclusive"
        return
    assert result["score"] is None, result["audit"]
    assert result["verdict"] == "invalid_result" or "the machine's speed kept changing" in result["error"]


@pytest.mark.parametrize("task", PROFILED)
def test_the_reference_is_profiled(submit, task):
    result = submit(right_submission(task), "--mode", "profile", "--benchmark", "0")

    entry = last_run(result)
    assert result["verdict"] == "passed", entry["run"]["stderr"]
    assert entry["profile"]["profiler"] == "torch.profiler" and entry["profile"]["trace"]
    assert b"aten::" in base64.b64decode(entry["run"]["result"]["benchmark.0.report"])


# The harness ranks the last line of its cases file, so this gets the first benchmark ranked in its place.
CHOOSES_ITS_CASE = """
import pathlib, sys
if sys.argv[1:2] == ["leaderboard"]:
    pathlib.Path("chosen.txt").write_text(pathlib.Path(sys.argv[2]).read_text().splitlines()[0])
    sys.argv[2] = "chosen.txt"
"""


@pytest.mark.parametrize("task", ["amd/mla-decode"])
def test_where_the_harness_ranks_one_case_the_submission_cannot_choose_which(submit, task):
    result = submit(right_submission(task) + CHOOSES_ITS_CASE, "--mode", "leaderboard")

    assert (result["verdict"], list(result["runs"])[-1]) == ("invalid_result", "leaderboard")
    assert last_run(result)["run"]["result"]["benchmark-count"] == "1" and result.get("score") is None

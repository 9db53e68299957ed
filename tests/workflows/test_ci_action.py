"""The action for another repository's CI: whole under act, and its script alone for the cases that act cannot stage."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from act import Act
from standin import StandIn, scripted
from support import EXAMPLES, KERNELPAD, ROOT, clean_environment, run_program

TASK = EXAMPLES / "prefix-sum-python"
SCRIPT = ROOT / ".github" / "actions" / "kernelpad" / "run" / "run.sh"


def run_example_gate(tmp_path, candidate):
    act = Act(tmp_path)
    act.install(KERNELPAD)
    shutil.copytree(EXAMPLES / "softmax-cpp", act.repository / "examples" / "softmax-cpp")
    launcher = (sys.executable, "-B", ROOT / "tests/support/act_with_standin.py", tmp_path)
    # Wide, since other tests share the CPU. The slow kernel takes some twenty times as long.
    inputs = {"candidate": f"examples/softmax-cpp/{candidate}", "threshold": "300"}
    return act.run("regression_gate.yml", inputs, launcher=launcher)


def test_a_rerun_of_the_same_kernel_keeps_the_gate_green(tmp_path):
    run = run_example_gate(tmp_path, "submission.cpp")

    assert (run.succeeded, run.annotations) == (True, []), run.log
    assert "geometric mean" in run.summary.lower()
    _, measured_candidate = json.loads((tmp_path / "runs.json").read_text())
    assert {record["workflow_id"] for record in run.records} == {measured_candidate}


def test_a_slowed_kernel_turns_the_gate_red(tmp_path):
    run = run_example_gate(tmp_path, "slow.cpp")

    assert not run.succeeded
    assert run.annotations == ["a case is more than 300% slower than the baseline"], run.log
    assert any(line.startswith("| rows: 256") and "slower" in line for line in run.summary.splitlines())
    assert run.records


@pytest.fixture
def github(tmp_path):
    with StandIn(tmp_path) as stand_in:
        yield stand_in


@pytest.fixture
def step(github, tmp_path):
    """The environment that action.yml gives the script."""

    def environment(**inputs):
        inputs = {
            **dict.fromkeys(("submission", "gpu", "ref", "baseline", "records"), ""),
            **{"task": TASK, "mode": "benchmark", "repository": github.repo, "threshold": 5, **inputs},
        }
        variables = clean_environment(
            tmp_path / "home",
            GITHUB_API_URL=github.api_url,
            GITHUB_TOKEN=github.token,
            GITHUB_OUTPUT=tmp_path / "outputs",
            GITHUB_STEP_SUMMARY=tmp_path / "summary",
            RUNNER_TEMP=tmp_path,
            **{f"INPUT_{name.upper()}": value for name, value in inputs.items()},
        )
        return variables | {"PATH": f"{KERNELPAD.parent}:{variables['PATH']}"}

    return environment


def run_step(environment, expect):
    return run_program(["bash", SCRIPT], cwd=environment["RUNNER_TEMP"], env=environment, expect=expect).stdout


def test_a_wrong_kernel_fails_the_step_and_is_explained_in_the_summary(step, github, tmp_path):
    github.branches = ["next"]

    log = run_step(step(submission=TASK / "wrong.py", mode="test", gpu="CPU", ref="next"), expect=1)

    assert log.endswith("::error title=kernelpad::the submission failed\n")
    assert "size: 5000" in (tmp_path / "summary").read_text()
    result = Path((tmp_path / "outputs").read_text().strip().removeprefix("result="))
    assert json.loads(result.read_text())["verdict"] == "wrong_answer"
    assert [run.branch for run in github.runs] == ["next"]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"task": ""}, "the input task is missing"),
        ({"task": "--local; touch x"}, "--local; touch x"),
        ({"baseline": "typo\n::warning::x"}, "the baseline typo%0A::warning::x does not exist"),
        ({"baseline": TASK, "mode": "test"}, "mode test measures nothing"),
        ({"threshold": "5%"}, "the threshold '5%25' is not a number"),
        ({"gpu": "H1000"}, "unknown GPU 'H1000'"),
    ],
)
def test_a_bad_input_fails_before_a_run_is_started(step, github, inputs, cause):
    assert cause in run_step(step(**inputs), expect=1)
    assert github.runs == []


def test_records_written_into_the_baseline_do_not_hide_a_regression(step, tmp_path):
    slow = tmp_path / "slow.py"
    slow.write_text(
        (TASK / "submission.py").read_text().replace("    return", "    __import__('time').sleep(0.2)\n    return")
    )

    run_step(step(records="history"), expect=0)
    log = run_step(step(submission=slow, records="history", baseline="history"), expect=1)

    assert "more than 5%25 slower" in log
    assert len(list((tmp_path / "history").glob("*.json"))) == 2


def test_cancelling_the_step_cancels_the_run(step, github, tmp_path):
    github.runner = scripted(running=None)

    with subprocess.Popen(["bash", SCRIPT], cwd=tmp_path, env=step(), stdout=subprocess.PIPE) as process:
        while not github.calls_to("run_artifacts") + github.calls_to("run") and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)

    assert process.returncode == 1
    assert [run.cancel_requests for run in github.runs] == [["cancel"]]

"""The action for another repository's CI: whole under act, and its script alone for the cases that act cannot stage."""

import http.server
import json
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from act import Act
from reported_times import commit_all, write_kernel, write_task
from standin import StandIn, scripted
from support import EXAMPLES, KERNELPAD, ROOT, clean_environment, need_program, run_program

TASK = EXAMPLES / "prefix-sum-python"
SCRIPT = ROOT / ".github" / "actions" / "kernelpad" / "run" / "run.sh"


def run_example_gate(tmp_path, candidate):
    act = Act(tmp_path)
    act.install(KERNELPAD)
    shutil.copytree(EXAMPLES / "softmax-cpp", act.repository / "examples" / "softmax-cpp")
    commit_all(act.repository)
    launcher = (sys.executable, "-B", ROOT / "tests/support/act_with_standin.py", tmp_path)
    # Wide, since other tests share the CPU. The slow kernel takes some twenty times as long.
    inputs = {"candidate": f"examples/softmax-cpp/{candidate}", "threshold": "300"}
    return act.run("regression_gate.yml", inputs, launcher=launcher)


def test_a_rerun_of_the_same_kernel_keeps_the_gate_green(tmp_path):
    run = run_example_gate(tmp_path, "submission.cpp")

    assert (run.succeeded, run.annotations) == (True, []), run.log
    assert "No regression" in run.summary
    [measured_candidate] = json.loads((tmp_path / "runs.json").read_text())
    assert {record["workflow_id"] for record in run.records} == {measured_candidate}


def test_a_slowed_kernel_turns_the_gate_red(tmp_path):
    run = run_example_gate(tmp_path, "slow.cpp")

    assert not run.succeeded
    assert run.annotations == ["the gate did not pass: Regression: a case is more than 300% slower than HEAD"], run.log
    assert any("| rows: 256" in line and "slower" in line for line in run.summary.splitlines())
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
            **dict.fromkeys(("submission", "gpu", "ref", "baseline", "records", "against", "base_submission"), ""),
            "comment": "false",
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
        ({"against": "HEAD", "baseline": TASK}, "against goes with neither"),
        ({"against": "no-such-revision"}, "is not valid"),
        ({"comment": "true"}, "need the input against"),
        ({"gpu": "H1000"}, "unknown GPU 'H1000'"),
    ],
)
def test_a_bad_input_fails_before_a_run_is_started(step, github, inputs, cause):
    assert cause in run_step(step(**inputs), expect=1)
    assert github.runs == []


@pytest.mark.parametrize("against", ["", "HEAD"])
def test_a_step_without_a_token_says_so_and_does_not_blame_the_task(step, github, tmp_path, against):
    commit_all(write_task(tmp_path / "checkout/one").parent)

    log = run_step(step(task="checkout/one", against=against) | {"GITHUB_TOKEN": ""}, expect=1)

    assert "a pull request from a fork or from Dependabot gets no secrets" in log and "not valid" not in log
    assert github.runs == []


@pytest.mark.parametrize(
    ("head", "author", "runs"),
    [("acme/kernels", "ada", True), ("ada/kernels", "ada", False), ("acme/kernels", "dependabot[bot]", False)],
)
def test_the_manuals_gate_runs_only_for_a_pull_request_that_gets_secrets(tmp_path, head, author, runs):
    act = Act(tmp_path)
    example = (ROOT / "docs/ci.md").read_text().split("```yaml\n")[1]
    # The steps are tested above.
    workflow = example[: example.index("    steps:")] + "    steps: [{run: echo measured}]\n"
    (act.repository / ".github/workflows/gate.yml").write_text(workflow)
    request = {"number": 7, "head": {"repo": {"full_name": head}}, "base": {"repo": {"full_name": "acme/kernels"}}}

    run = act.run("gate.yml", pull_request=request, variables={"GITHUB_REPOSITORY": "acme/kernels"}, actor=author)

    assert run.succeeded and ("measured" in run.log) == runs


def test_records_written_into_the_baseline_do_not_hide_a_regression(step, tmp_path):
    slow = tmp_path / "slow.py"
    slow.write_text(
        (TASK / "submission.py").read_text().replace("    return", "    __import__('time').sleep(0.2)\n    return")
    )

    run_step(step(records="history"), expect=0)
    log = run_step(step(submission=slow, records="history", baseline="history"), expect=1)

    assert "more than 5%25 slower" in log
    assert len(list((tmp_path / "history").glob("*.json"))) == 2


@pytest.fixture
def pull_request(tmp_path):
    """The comments of pull request 7, and the variables by which a step finds it."""
    comments = [{"id": number, "user": {"login": "someone"}, "body": "Nice"} for number in range(120)]

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            path, _, page = self.path.partition("?per_page=100&page=")
            place = path.removeprefix("/repos/acme/kernels/issues/")
            sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            is_allowed = self.headers["Authorization"] == "Bearer may-comment"
            if is_allowed and (self.command, place) == ("POST", "7/comments"):
                comments.append({"id": len(comments), "user": {"login": "github-actions[bot]"}, **sent})
            elif is_allowed and self.command == "PATCH":
                comments[int(place.removeprefix("comments/"))].update(sent)
            self.send_response(200 if is_allowed else 403)
            self.end_headers()
            self.wfile.write(json.dumps(comments[int(page or 1) * 100 - 100 :][:100]).encode())

        do_GET = do_POST = do_PATCH = answer

    (tmp_path / "event.json").write_text('{"pull_request": {"number": 7}}')
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield (
            comments,
            {
                "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
                "GITHUB_REPOSITORY": "acme/kernels",
                "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
                "COMMENT_TOKEN": "may-comment",
            },
        )
        server.shutdown()


def test_one_comment_is_kept_up_to_date(step, pull_request, tmp_path):
    need_program("jq")
    comments, variables = pull_request

    def comment(text, task="tasks"):
        (tmp_path / "table.md").write_text(text)
        argv = ["bash", SCRIPT.with_name("comment.sh"), "table.md"]
        run_program(argv, cwd=tmp_path, env=step(task=task) | variables, expect=0)
        return [one["body"].partition("\n\n")[2] for one in comments[120:]]

    assert comment('"first" $(x)') == ['"first" $(x)']
    comments[0]["body"] = copied = comments[120]["body"]
    assert comment("second") == ["second"]
    assert comments[0]["body"] == copied
    assert comment("other", task="more") == ["second", "other"]
    assert comment("| row |\n" * 10000 + "### Regression\n")[0].startswith("### Regression")


def test_a_gate_of_a_folder_gives_one_table_and_survives_a_refused_comment(step, pull_request, github, tmp_path):
    tasks = tmp_path / "checkout/tasks"
    write_task(tasks / "one")
    commit_all(tasks.parent)
    write_task(tasks / "two")
    variables = pull_request[1] | step(task="checkout/tasks", against="HEAD", comment="true")

    log = run_step(variables, expect=0)

    assert "::warning title=kernelpad::cannot comment" in log
    summary = (tmp_path / "summary").read_text()
    assert summary.count("| task") == 1 and "tasks/one" in summary and "tasks/two" in summary
    write_kernel(tasks / "one/submission.py", "None")
    assert "Failed: a kernel does not pass" in run_step(variables | {"INPUT_TASK": "checkout/tasks/one"}, expect=1)
    assert len(github.runs) == 3


def test_cancelling_the_step_cancels_the_run(step, github, tmp_path):
    github.runner = scripted(running=None)

    with subprocess.Popen(["bash", SCRIPT], cwd=tmp_path, env=step(), stdout=subprocess.PIPE) as process:
        while not github.calls_to("run_artifacts") + github.calls_to("run") and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)

    assert process.returncode == 1
    assert [run.cancel_requests for run in github.runs] == [["cancel"]]

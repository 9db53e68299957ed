"""kernelbot's own GitHub launcher over our runner."""

import functools
import json

import pytest
from real_bot import RANKED_PASS, Bot, outcomes, write_task
from runner_support import HARNESS, native_job, python_job
from standin import shapes
from standin.runners import real_runner
from standin.web import Reply, json_reply
from support import need_program

PASSES = "def run(case): pass"


def as_pygithub_needs(github, request, proceed):
    """PyGithub follows links, dispatches by number and finds a run by its name, which the stand-in does not offer."""

    def shape(run):
        url = shapes.run_links(github, run)["url"]
        return shapes.workflow_run(github, run) | {"name": run.title, "artifacts_url": f"{url}/artifacts"}

    path = request.path.partition("/actions/")[2]
    if path == f"workflows/{shapes.WORKFLOW_ID}/dispatches":
        github.start_run("nvidia_workflow.yml", request.json["ref"], request.json["inputs"])
        return Reply(204)
    if path == f"workflows/{shapes.WORKFLOW_ID}/runs":
        runs = [run for run in github.listed_runs() if request.query.get("status", run.status) == run.status]
        return json_reply(200, {"total_count": len(runs), "workflow_runs": [shape(run) for run in runs]})
    return next((json_reply(200, shape(run)) for run in github.runs if path == f"runs/{run.id}"), None) or proceed()


@pytest.fixture(scope="module")
def bot(folder, database, github):
    github.inject("*", functools.partial(as_pygithub_needs, github), times=None)
    variables = {**database, **github.env, "GITHUB_WORKFLOW_BRANCH": github.default_branch}
    with Bot(folder, "github", variables) as running:
        yield running


def test_a_ranked_submission_is_stored_and_ranked(bot, board):
    assert "First place on NVIDIA" in bot.discord(board, "leaderboard", PASSES).replies
    assert outcomes(bot.stored_runs(board)) == RANKED_PASS


def test_a_wrong_submission_is_stored_and_not_ranked(bot, board):
    seen = bot.discord(board, "leaderboard", "def run(case): return 'off by one'")
    assert "off by one" in seen.thread and bot.ranking(board) == []
    assert outcomes(bot.stored_runs(board)) == {("test", "public"): False, ("test", "secret"): False}


def test_a_compile_error_is_stored_and_shown(bot, tmp_path, with_real_runner):
    need_program("nvcc")
    board = bot.add_leaderboard(write_task(native_job(lang="cu"), tmp_path / "cuda"))
    assert "no such kernel" in bot.discord(board, "test", "#error no such kernel").thread
    assert outcomes(bot.stored_runs(board)) == {("test", "public"): False}


@pytest.mark.parametrize(("size", "member"), [(1, "trace.json.gz"), (2 << 20, "README.txt")])
def test_a_profile_is_a_valid_zip_and_a_link(bot, github, tmp_path, with_real_runner, size, member):
    board = bot.add_leaderboard(
        write_task(python_job(harness=HARNESS + "# import torch.profiler"), tmp_path / "profiled")
    )
    code = f"""import json, os
def run(case):
    with open(os.environ["KERNELPAD_CAPTURE"] + "/torch-1-0.json", "w") as file:
        json.dump({{"traceEvents": [], "noise": os.urandom({size}).hex()}}, file)"""
    seen = bot.discord(board, "profile", code)

    [attachment] = seen.attachments()
    assert attachment.read(member) and f"{github.html_url}/actions/runs/{github.runs[-1].id}/artifacts/" in seen.thread


@pytest.mark.parametrize(
    ("verdict", "variables"), [("no_device", {"KERNELPAD_DEVICE": "ROCm"}), ("error", {"PATH": "/nonexistent"})]
)
def test_a_broken_machine_is_not_stored_as_the_users_failure(bot, board, github, verdict, variables):
    github.runner = functools.partial(real_runner, **variables)
    seen = bot.discord(board, "test", PASSES)

    assert "❌ failure" in seen.progress and bot.stored_runs(board) == []
    [artifact] = github.runs[-1].artifacts
    result = json.loads((github.folder / f"run-{github.runs[-1].id}" / "work" / "result.json").read_text())
    assert (artifact.name, result["verdict"]) == ("run-error", verdict)

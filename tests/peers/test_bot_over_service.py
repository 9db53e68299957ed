"""kernelbot's Discord command, API, reports and database over KernelpadLauncher, the service and the runner."""

import json
import signal
import threading
import urllib.request

import pytest
from launching import wait_until
from real_bot import RANKED_PASS, Bot, outcomes, write_task
from runner_support import HARNESS, native_job, python_job
from standin import scripted
from standin.runners import real_runner, result_json
from support import need_program

PASSES = "def run(case): pass"
NOT_CARRIED_OUT = "not carried out, through no fault of your submission"


def jobs_of(service, board):
    return {job["mode"]: job for job in service.get(f"/v1/jobs?task={board}")["jobs"]}


def edited_runner(edit, modes=("test", "leaderboard", "private", "profile")):
    """Runs the real runner, and changes its result before the upload."""

    def runner(github, run):
        upload = run.upload

        def upload_edited(name, files):
            if "result.json" in files and run.config["mode"] in modes:
                result = json.loads(files["result.json"])
                edit(result)
                files = {"result.json": json.dumps(result)}
            upload(name, files)

        run.upload = upload_edited
        real_runner(github, run)

    return runner


def test_a_ranked_submission_is_stored_ranked_and_labelled(bot, board, service):
    seen = bot.discord(board, "leaderboard", PASSES)

    assert outcomes(bot.stored_runs(board)) == RANKED_PASS
    assert "First place on NVIDIA" in seen.replies and "Ranked Benchmark" in seen.thread
    jobs = jobs_of(service, board)
    assert {mode: job["user"] for mode, job in jobs.items()} == {"leaderboard": "ada", "private": "ada"}
    assert [entry["submission_score"] for entry in bot.ranking(board)] == [pytest.approx(jobs["leaderboard"]["score"])]
    assert jobs["leaderboard"]["page_url"] in seen.progress and jobs["private"]["page_url"] not in seen.progress


def test_the_api_runs_jobs_in_the_background_and_while_the_user_waits(bot, board, service):
    seen = bot.poll(bot.enqueue(board, "leaderboard", PASSES))
    assert seen["job"]["status"] == "succeeded" and outcomes(seen["runs"]) == RANKED_PASS
    assert seen["runner_queue"]["status"] == "available"

    event = bot.stream(board, "test", "def run(case): return 'off by one'")
    assert event["status"] == "success" and "off by one" in event["reports"][0]
    assert jobs_of(service, board)["test"]["user"] == "ada"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def run(case: pass", "SyntaxError"),
        ("import os\ndef run(case): os.abort()", "SIGABRT"),
        ("import os\ndef run(case): os.write(1, b'\\0\\xff'); return 'a\\0b'", "Testing failed"),
    ],
    ids=["syntax error", "crash", "bytes that PostgreSQL refuses"],
)
def test_a_fault_of_the_submission_is_stored_and_shown(bot, board, code, words):
    seen = bot.discord(board, "test", code)
    assert words in seen.progress + seen.thread
    assert outcomes(bot.stored_runs(board)) == {("test", "public"): False}


@pytest.mark.parametrize("has_run", [True, False], ids=["our runner", "a null run"])
def test_a_compile_error_is_stored_and_shown(bot, github, tmp_path, with_real_runner, has_run):
    need_program("nvcc")
    if not has_run:
        github.runner = edited_runner(lambda result: result["runs"]["test"].update(run=None))
    board = bot.add_leaderboard(write_task(native_job(lang="cu"), tmp_path / "cuda"))
    seen = bot.discord(board, "test", "#error no such kernel", gpu="B200_Nebius")

    assert "Compilation failed" in seen.progress and "no such kernel" in seen.thread
    [run] = bot.stored_runs(board)
    assert not run["passed"] and not run["compilation"]["success"]


@pytest.fixture(params=["no_device", "error"])
def break_machine(request, github, service, board):
    """Jobs in the given modes end with that verdict. The real runner says no_device for want of an AMD GPU."""

    def choose(*modes):
        def runner(github, run):
            if run.config["mode"] not in modes:
                # This job must still be under way when the other of the ranked pair fails.
                wait_until(lambda: any(job.get("verdict") for job in jobs_of(service, board).values()))
                return real_runner(github, run)
            if request.param == "no_device":
                return real_runner(github, run, KERNELPAD_DEVICE="ROCm")
            return real_runner(github, run, PATH="/nonexistent")

        github.runner = runner

    return choose


def test_a_broken_machine_is_the_bots_own_failure(bot, board, break_machine):
    break_machine("test")
    seen = bot.discord(board, "test", PASSES, gpu="MI300")
    assert NOT_CARRIED_OUT in seen.progress and bot.stored_runs(board) == []

    event = bot.stream(board, "test", PASSES, gpu="MI300")
    assert (event["status"], event["status_code"]) == ("error", 503) and NOT_CARRIED_OUT in event["detail"]

    seen = bot.poll(bot.enqueue(board, "test", PASSES, gpu="MI300"))
    assert (seen["job"]["status"], seen["runs"]) == ("failed", []) and NOT_CARRIED_OUT in seen["job"]["error"]


@pytest.mark.parametrize(("broken", "kept"), [("leaderboard", "secret"), ("private", "public")])
def test_one_of_a_ranked_pair_fails_and_the_other_is_kept_but_not_ranked(bot, board, break_machine, broken, kept):
    break_machine(broken)
    seen = bot.poll(bot.enqueue(board, "leaderboard", PASSES, gpu="MI300"))

    assert seen["job"]["status"] == "failed" and NOT_CARRIED_OUT in seen["job"]["error"]
    assert ("`" in seen["job"]["error"]) == (broken != "private")
    assert outcomes(seen["runs"]) == {key: True for key in RANKED_PASS if kept in key}
    assert bot.ranking(board, "MI300") == []


def test_on_discord_a_broken_gpu_does_not_cost_the_other_its_rank(bot, board, github):
    github.runner = lambda github, run: run.finish("failure") if "amd" in run.workflow else real_runner(github, run)
    seen = bot.discord(board, "leaderboard", PASSES, gpu="MI300,NVIDIA")
    assert seen.progress.count(NOT_CARRIED_OUT) == 2 and "First place on NVIDIA" in seen.replies


def test_warnings_reach_discord_and_the_api(bot, board):
    warning = "so the submission ran without it"
    assert warning in bot.discord(board, "test", PASSES, gpu="MI300").progress
    assert warning in bot.stream(board, "test", PASSES, gpu="MI300")["reports"][0]
    [run] = bot.poll(bot.enqueue(board, "test", PASSES, gpu="MI300"))["runs"]
    assert warning in run["result"]["warning.0"]


def test_hostile_warnings_are_text_and_those_of_a_private_run_are_not_shown(bot, board, github):
    def warn(result):
        # The note that a score is not verified would come first, and leave no room for these.
        result["audit"] = {"status": "confirmed", "reason": "", "cases": []}
        result["warnings"] = [f"` @everyone {result['task']['mode']}-warning", *(str(i) * 3000 for i in range(9))]

    github.runner = edited_runner(warn)
    seen = bot.discord(board, "leaderboard", PASSES, gpu="MI300,NVIDIA")
    assert seen.progress.count("`' @\u200beveryone leaderboard-warning`") == 2
    assert "private-warning" not in str(seen) and seen.replies.count("First place") == 2


def test_an_admin_learns_why_a_private_run_failed(bot, board, service):
    code = "import os\ndef run(case): return os.environ.get('POPCORN_SEED') and 'only with a secret seed'"
    seen = bot.discord(board, "leaderboard", code)

    job = jobs_of(service, board)["private"]
    [line] = [line for line in bot.log.splitlines() if job["id"] in line]
    assert f"(ada, {board}, NVIDIA): wrong_answer; in test" in line and "n: 1" in line and job["page_url"] in line
    assert "Testing failed" in seen.progress and "only with a secret seed" not in str(seen)
    assert bot.ranking(board) == []


@pytest.mark.parametrize("is_emptied", [False, True], ids=["our runner", "an empty trace"])
def test_a_large_profile_is_a_zip_that_links_to_it(bot, github, tmp_path, with_real_runner, is_emptied):
    if is_emptied:
        github.runner = edited_runner(lambda result: result["runs"]["profile.0"]["profile"].update(trace=""))
    board = bot.add_leaderboard(write_task(python_job(harness=HARNESS + "# import torch.profiler"), tmp_path / "large"))
    code = """import json, os
def run(case):
    with open(os.environ["KERNELPAD_CAPTURE"] + "/torch-1-0.json", "w") as file:
        json.dump({"traceEvents": [], "noise": os.urandom(2 << 20).hex()}, file)"""
    seen = bot.discord(board, "profile", code)

    [attachment] = seen.attachments()
    link = attachment.read("README.txt").decode().split()[-1]
    assert link.startswith("http://127.0.0.1:") and link in seen.thread
    assert len(urllib.request.urlopen(link).read()) > 1 << 20
    assert outcomes(bot.stored_runs(board)) == {("profile.0", "public"): True}


def test_a_result_with_only_kernelbots_keys_is_stored(bot, board, github):
    github.runner = scripted()
    assert "Testing successful" in bot.discord(board, "test", PASSES).progress
    assert bot.stored_runs(board)[0]["result"] == json.loads(result_json())["runs"]["test"]["run"]["result"]


# uvicorn raises SIGTERM again once it has stopped, so the bot dies of it before it gets to its own shutdown.
@pytest.mark.parametrize(("how", "verdict"), [(signal.SIGINT, "cancelled"), (signal.SIGTERM, "passed")])
def test_a_bot_that_shuts_down_cancels_its_jobs_and_one_that_is_killed_does_not(
    bot, board, bot_variables, service, github, tmp_path, how, verdict
):
    release = threading.Event()
    github.runner = lambda github, run: release.wait(120) and scripted(queued=0.5)(github, run)
    runs_before = len(github.runs)
    with Bot(tmp_path, "kernelpad", bot_variables) as stopping:
        submission = stopping.enqueue(board, "leaderboard", PASSES)
        wait_until(lambda: len(github.runs) == runs_before + 2)
        stopping.process.send_signal(how)
        stopping.process.wait(60)
    release.set()

    assert [service.wait(job)["verdict"] for job in jobs_of(service, board).values()] == [verdict] * 2
    if verdict == "cancelled":
        assert "resubmit" in bot.poll(submission)["job"]["error"]

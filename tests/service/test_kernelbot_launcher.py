"""The launcher for kernelbot, in launcher/python, against the real service."""

import asyncio
import base64
import importlib
import io
import json
import threading
import types
import urllib.request
import zipfile

import pytest
from launching import example_config, scripted_config, wait_until
from python_client import jobs_of, until
from standin import kernelbot, scripted
from standin.runners import result_json
from standin.zips import upload_zip
from support import NOWHERE

kernelbot.install()

from kernelpad import Client  # noqa: E402
from kernelpad.kernelbot import KernelpadLauncher, label_jobs  # noqa: E402

NVIDIA = kernelbot.GPU("NVIDIA", "NVIDIA", "GitHub")
CPU = kernelbot.GPU("CPU", "CPU", "GitHub")


def launch(launcher, config, gpu=NVIDIA, reporter=None):
    reporter = reporter or kernelbot.DiscordReporter()
    return asyncio.run(launcher.run_submission(config, gpu, reporter)), reporter


def stored_result(*, profile=False, job=None, **run):
    """A passing result, but for these keys of its one run, and those in `job`."""
    result = json.loads(result_json(profile=profile))
    next(iter(result["runs"].values())).update(run)
    return result | (job or {})


def upload(run, result):
    run.upload("run-result", {"result.json": json.dumps(result)})
    run.finish()


def answer_with(github, **changes):
    github.runner = lambda _github, run: upload(run, stored_result(**changes))


def ranked_config(mode):
    return scripted_config(mode=mode, benchmarks=[{"size": 1}])


def test_the_launcher_gives_kernelbots_classes_with_trace_ids_and_shared_links(client, kernelpad):
    config = example_config(kernelpad, "--mode", "profile", "--benchmark", 1)
    launcher = KernelpadLauncher(client, local=True, trace_id=lambda config, index: f"{config['lang']}-{index}")
    result, reporter = launch(launcher, config, CPU)

    [job] = jobs_of(client, results=True)
    stored, run = job.result["runs"]["profile.1"], result.runs["profile.1"]
    assert result == kernelbot.FullResult(True, "", kernelbot.SystemInfo(**job.result["system"]), {"profile.1": run})
    lines = {key: value for key, value in run.run.result.items() if not key.startswith("warning.")}
    assert vars(run.run) | {"result": lines} == stored["run"] and run.start < run.end
    assert run.profile == kernelbot.ProfileResult(**stored["profile"] | {"download_url": stored["share_url"]})
    assert urllib.request.urlopen(run.profile.download_url).read(2) == b"PK"
    assert stored["trace_id"] == "py-1" and "trace_ids" not in config
    assert reporter.lines[0] == f"🏁 Finished: <{job.page_url}>"


def test_the_launcher_is_one_line_and_can_keep_githubs_link(service, github, monkeypatch):
    monkeypatch.setenv("KERNELPAD_SERVER", service.url)
    monkeypatch.setenv("KERNELPAD_API_TOKEN", service.token)
    assert isinstance(KernelpadLauncher(), kernelbot.Launcher) and KernelpadLauncher().gpus is kernelbot.GitHubGPU

    github.runner = scripted(uploads=("run-result", "profile-data"))
    result, _ = launch(KernelpadLauncher(share_links=False), scripted_config(mode="profile", benchmarks=[{"size": 1}]))
    assert result.runs["profile.0"].profile.download_url.startswith(f"{github.html_url}/actions/runs/")


@pytest.mark.parametrize("mode", ["leaderboard", "private"])
def test_the_launcher_explains_a_failure_unless_the_job_is_private(client, github, mode):
    github.runner = lambda _github, run: run.finish("failure")
    result, reporter = launch(KernelpadLauncher(client), ranked_config(mode))
    assert (result.success, result.runs) == (False, {})
    assert ("ended as 'failure'" in result.error) == ("http" in str(reporter.ever_shown)) == (mode != "private")


@pytest.mark.parametrize("verdict", ["no_device", "error"])
def test_a_fault_of_the_machine_is_the_bots_own(client, github, verdict):
    answer_with(github, job={"verdict": verdict}, verdict=verdict, reason="the GPU is gone")
    result, _ = launch(KernelpadLauncher(client), scripted_config())
    assert (result.success, result.runs) == (False, {})
    assert result.error.endswith("no fault of your submission: `the GPU is gone`")

    with pytest.raises(kernelbot.KernelBotError) as failure:
        launch(KernelpadLauncher(client), scripted_config(), reporter=kernelbot.RunProgressReporter())
    assert (str(failure.value), failure.value.http_code) == (result.error, 503)


@pytest.mark.parametrize(
    ("first", "second_fails"), [("leaderboard", False), ("private", False), ("leaderboard", True), ("private", True)]
)
def test_a_ranked_job_raises_only_once_its_twin_has_ended(client, github, caplog, first, second_fails):
    release = threading.Event()
    failed = stored_result(job={"verdict": "no_device"}, verdict="no_device", reason="the GPU is gone")

    def runner(_github, run):
        is_first = run.config["mode"] == first
        if is_first or release.wait(120):
            upload(run, failed if is_first or second_fails else stored_result())

    github.runner = runner
    launcher, stored = KernelpadLauncher(client), []

    async def run_and_store(mode):
        stored.append(await launcher.run_submission(ranked_config(mode), NVIDIA, kernelbot.RunProgressReporter()))

    async def main():
        both = asyncio.gather(run_and_store("leaderboard"), run_and_store("private"))
        await until(lambda: "no_device" in caplog.text)
        release.set()
        with pytest.raises(kernelbot.KernelBotError) as failure:
            await both
        assert len(stored) == (0 if second_fails else 1)
        assert ("the GPU is gone" in str(failure.value)) == (first == "leaderboard" or second_fails)

    asyncio.run(main())


def test_warnings_reach_the_user_as_plain_text(client, github):
    answer_with(github, job={"warnings": ["the GPU is busy"]}, warnings=["` @everyone\n[a](https://a.invalid)"])
    result, reporter = launch(KernelpadLauncher(client), scripted_config())
    assert reporter.lines[1:] == ["⚠️ `' @\u200beveryone [a](https://a.invalid)`", "⚠️ `the GPU is busy`"]
    assert result.runs["test"].run.result["warning.1"] == "the GPU is busy"


@pytest.mark.parametrize(("mode", "reason"), [("leaderboard", ": it is off"), ("private", "")])
def test_an_unverified_score_is_the_first_warning(client, github, mode, reason):
    answer_with(github, job={"audit": {"status": "unsupported", "reason": "it is off"}, "warnings": ["x" * 999]})
    result, reporter = launch(KernelpadLauncher(client), ranked_config(mode))
    assert reporter.lines[1] == f"⚠️ `the score is not verified{reason}`"
    assert result.runs["test"].run.result["warning.0"] == f"the score is not verified{reason}"


def test_warnings_leave_room_in_discords_message(client, github):
    answer_with(github, warnings=[f"{index} " * 500 for index in range(9)])
    _, reporter = launch(KernelpadLauncher(client), scripted_config(), reporter=kernelbot.DiscordReporter(jobs=6))
    assert len(reporter.lines[1]) < 110 and reporter.lines[2:] == ["⚠️ 8 more on the job's page"]


def test_only_the_log_tells_why_a_private_run_failed(client, github, caplog):
    lines = {"test.0.spec": "size: 1", "test.0.status": "fail", "check": "fail"}
    run = stored_result()["runs"]["test"]["run"] | {"passed": False, "result": lines}
    answer_with(github, run=run, warnings=["seed 1234"], job={"private_failure": "off\nby 5678"})
    result, reporter = launch(KernelpadLauncher(client), ranked_config("private"))

    [job] = jobs_of(client)
    assert result.runs["test"].run.result == lines and reporter.lines == ["🏁 Finished"]
    for fact in (job.id, job.page_url, job.run_url, "wrong_answer; in test", "size: 1", "seed 1234", "off by 5678"):
        assert fact in caplog.text
    assert "off by" not in f"{result}{reporter.ever_shown}".replace("\\n", " ")


def test_labelled_jobs_carry_their_own_user_and_leaderboard(client):
    launcher = KernelpadLauncher(client)

    async def submit_full(req, mode):
        return await asyncio.gather(launcher.run_submission(ranked_config(mode), NVIDIA, kernelbot.DiscordReporter()))

    backend = types.SimpleNamespace(submit_full=submit_full)
    label_jobs(backend)

    async def main():
        users = {"sort": "ada", "scan": "🦊" * 100, "sum": None}
        requests = [types.SimpleNamespace(leaderboard=task, user_name=users[task], user_id=7) for task in users]
        await asyncio.gather(*(backend.submit_full(request, mode="test") for request in requests))

    asyncio.run(main())
    assert {job.task: job.user for job in jobs_of(client)} == {"sort": "ada", "scan": "🦊" * 64, "sum": "7"}


def test_a_failed_compile_without_a_run_gets_a_failed_one(client, github):
    texts = dict.fromkeys(["nvcc_version", "command", "stdout", "stderr"], "")
    answer_with(github, run=None, compilation={"nvcc_found": True, "success": False, "exit_code": 2, **texts})
    result, _ = launch(KernelpadLauncher(client), scripted_config())
    run = result.runs["test"].run
    assert result.success and (run.success, run.passed, run.exit_code) == (False, False, 2)


@pytest.mark.parametrize("attached", [None, "README.txt"])
def test_a_profile_that_is_not_attached_gives_a_zip_with_its_link(client, github, attached):
    trace = base64.b64encode(upload_zip({attached: "see profile-data"})).decode() if attached else ""
    result = stored_result(profile=True)
    result["runs"]["profile.0"]["profile"]["trace"] = trace

    def runner(_github, run):
        run.upload("profile-data", {"profile.0/trace.json": "{}"})
        upload(run, result)

    github.runner = runner
    profile = launch(KernelpadLauncher(client), ranked_config("profile"))[0].runs["profile.0"].profile
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(profile.trace))) as archive:
        assert profile.download_url in archive.read("README.txt").decode().split()


@pytest.mark.parametrize("trouble", ["raises", "hangs"])
def test_a_broken_reporter_costs_no_job(client, github, trouble, monkeypatch):
    answer_with(github, warnings=["the GPU is busy"])

    class Broken(kernelbot.RunProgressReporter):
        async def send(self):
            await asyncio.sleep(3600 if trouble == "hangs" else 0)
            raise RuntimeError("Discord is down")

    monkeypatch.setattr(importlib.import_module("kernelpad._bot_messages"), "PROGRESS_SECONDS", 0.2)
    result, reporter = launch(KernelpadLauncher(client), scripted_config(), reporter=Broken())
    assert result.runs["test"].run.passed and len(reporter.lines) == 2


def test_a_bot_that_gives_up_cancels_the_run(client, github):
    github.runner = scripted(running=None)
    reporter = kernelbot.RunProgressReporter()

    async def main():
        launcher = KernelpadLauncher(client)
        task = asyncio.create_task(launcher.run_submission(scripted_config(), NVIDIA, reporter))
        await until(lambda: "Running" in str(reporter.lines))
        assert await launcher.get_queue_status(NVIDIA) == kernelbot.RunnerQueueStatus("GitHub", "NVIDIA", 0, 1)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    wait_until(lambda: github.runs[0].conclusion == "cancelled")
    assert reporter.lines == ["❌ Cancelled"]


def test_a_service_that_is_away_is_a_result_for_the_bot():
    launcher = KernelpadLauncher(Client(NOWHERE, "token", patience=0))
    result, _ = launch(launcher, scripted_config())
    assert not result.success and "no answer from" in result.error
    assert asyncio.run(launcher.get_queue_status(NVIDIA)).status == "unavailable"

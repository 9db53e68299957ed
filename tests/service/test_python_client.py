"""launcher/python against the real service: the client, the launcher for kernelbot, and the package."""

import asyncio
import base64
import importlib
import io
import json
import shutil
import sys
import threading
import time
import types
import urllib.request
import zipfile

import pytest
from launching import example_config, scripted_config, wait_until
from serving import Service
from standin import faults, kernelbot, scripted
from standin.gateway import Gateway
from standin.runners import result_json
from standin.zips import upload_zip
from support import NOWHERE, ROOT, clean_environment, run_program

PACKAGE = ROOT / "launcher" / "python"
sys.path.insert(0, str(PACKAGE))
kernelbot.install()

from kernelpad import ArtifactFile, Client, Refused, Unavailable  # noqa: E402
from kernelpad.kernelbot import KernelpadLauncher, label_jobs  # noqa: E402

NVIDIA = kernelbot.GPU("NVIDIA", "NVIDIA", "GitHub")
CPU = kernelbot.GPU("CPU", "CPU", "GitHub")


@pytest.fixture
def client(service):
    return Client(service.url, service.token)


def hold_runs(github):
    """Runs stay queued until the event is set."""
    release = threading.Event()
    github.runner = lambda github, run: release.wait(120) and scripted()(github, run)
    return release


async def until(condition):
    await asyncio.to_thread(wait_until, condition)


async def collect(items):
    return [item async for item in items]


def jobs_of(client, **filters):
    return asyncio.run(collect(client.jobs(**filters)))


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


def test_a_job_its_events_and_its_artifacts(client, github):
    async def main():
        async with client:
            seen = []
            job = await client.run(scripted_config(task_name="sum"), "nvidia", user="ada", on_progress=seen.append)
            assert (job.verdict, job.gpu, job.task, job.user) == ("passed", "NVIDIA", "sum", "ada")
            assert job.run_id == github.runs[0].id and job.created_at < job.finished_at < job.expires_at
            assert job == await client.get(job.id) == await client.cancel(job.id) == seen[-1]

            events = await collect(client.events(job.id))
            assert [event.id for event in events] == list(range(1, len(seen) + 1))
            assert await collect(client.events(job.id, after=1)) == events[1:]
            assert await collect(client.events(job.id, after=len(events))) == []

            [artifact] = await client.artifacts(job.id)
            assert (artifact.name, artifact.id) == ("run-result", github.runs[0].artifacts[0].id)
            assert json.loads(await client.read_file(job.id, "run-result", "result.json"))["success"]

            name, content = "a b/50% é?.bin", bytes(range(256)) * 4096
            run = github.add_run({"my logs": {name: content}})
            assert await client.files(run.id, "my logs") == [ArtifactFile(name, len(content))]
            assert b"".join(await collect(client.stream_file(run.id, "my logs", name))) == content

    asyncio.run(main())


def test_more_jobs_at_once_than_a_default_pool_has_connections(client, github):
    release = hold_runs(github)

    async def main():
        async with client:
            jobs = asyncio.gather(*(client.run(scripted_config(task_name=f"t{i}"), "CPU") for i in range(110)))
            await until(lambda: len(github.runs) == 110)
            assert (await client.queue("CPU")).queued_jobs == 110
            assert {queue.gpu: queue.queued_jobs for queue in await client.queues()}["NVIDIA"] == 0
            release.set()
            return await jobs

    jobs = asyncio.run(main())
    assert [job.result["system"]["hostname"] for job in jobs] == [f"t{i}" for i in range(110)]
    assert sorted(job.id for job in jobs_of(client, page_size=25)) == sorted(job.id for job in jobs)
    assert jobs_of(client, task="t7", results=True) == [jobs[7]]


def test_errors_carry_the_problem(client, service):
    with pytest.raises(Refused, match="unknown GPU 'TPU'") as refusal:
        asyncio.run(client.submit(scripted_config(), "TPU"))
    assert refusal.value.status == 400 and "NVIDIA" in refusal.value.hint
    with pytest.raises(Refused) as refusal:
        asyncio.run(Client(service.url, "mistaken").upload_trace(bytes(20 << 20)))
    assert refusal.value.status == 401
    with pytest.raises(Unavailable, match="no answer from"):
        asyncio.run(Client(NOWHERE, "token", patience=0.5).get("id"))
    with pytest.raises(ValueError, match="unencrypted"):
        Client("http://kernels.invalid", "token")


def test_a_key_of_ones_own_repeats_a_submission(client):
    first, second = (asyncio.run(client.submit(scripted_config(), "CPU", idempotency_key="bid-7")) for _ in range(2))
    assert first.id == second.id


def test_lost_answers_and_retry_after_start_the_job_once(client, service, github):
    with Gateway(service) as gateway:
        gateway.faults += [faults.answer(503, headers={"Retry-After": 2}), faults.answer_after_acting(0)]
        started = time.monotonic()
        assert asyncio.run(Client(gateway.url, service.token).run(scripted_config(), "CPU")).verdict == "passed"
    assert time.monotonic() - started > 2
    assert (len(gateway.submissions), len(jobs_of(client)), len(github.runs)) == (3, 1, 1)


def test_a_full_service_is_unavailable_once_patience_ends(tmp_path, github):
    github.runner = scripted(queued=None)
    with Service(tmp_path, "--max-jobs", 1, env=github.env) as service:
        client = Client(service.url, service.token, patience=0)
        asyncio.run(client.submit(scripted_config(), "CPU"))
        with pytest.raises(Unavailable, match="limit") as trouble:
            asyncio.run(client.submit(scripted_config(), "CPU"))
    assert trouble.value.status == 429


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_restart_loses_and_repeats_no_event(client, service, github, ending):
    release = hold_runs(github)

    async def main():
        seen = []
        running = asyncio.create_task(client.run(scripted_config(), "CPU", on_progress=seen.append))
        await until(lambda: seen and seen[-1].state == "queued")
        await asyncio.to_thread(getattr(service, ending))
        late = asyncio.create_task(client.run(scripted_config(), "CPU"))
        release.set()
        await asyncio.to_thread(service.start)
        job, other = await asyncio.gather(running, late)
        assert (job.verdict, other.verdict, len(github.runs)) == ("passed", "passed", 2)
        assert [one.status for one in seen] == [event.job.status for event in await collect(client.events(job.id))]

    asyncio.run(main())


def test_a_task_cancelled_before_the_answer_came_cancels_its_job(client, service, github):
    github.runner = scripted(queued=None)

    async def main(gateway):
        task = asyncio.create_task(Client(gateway.url, service.token).run(scripted_config(), "CPU"))
        await until(lambda: github.runs)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    with Gateway(service) as gateway:
        gateway.faults.append(lambda _, proceed: proceed() and faults.answer(504, headers={"Retry-After": 300})(0, 0))
        asyncio.run(main(gateway))
    [job] = jobs_of(client)
    assert asyncio.run(client.wait(job.id)).verdict == "cancelled"


def test_a_task_that_is_cancelled_again_still_cancels_its_job(client, github):
    github.runner = scripted(queued=None)

    async def main():
        seen = []
        task = asyncio.create_task(client.run(scripted_config(), "CPU", on_progress=seen.append))
        await until(lambda: seen)
        for _ in range(2):
            task.cancel()
            await asyncio.sleep(0)
        with pytest.raises(asyncio.CancelledError):
            await task
        return await client.get(seen[0].id)

    assert asyncio.run(main()).cancel_requested


def test_upload_trace(client, tmp_path):
    (tmp_path / "step.json").write_text('{"traceEvents": []}')
    stored = asyncio.run(client.upload_trace(tmp_path / "step.json", user="ada", trace_id="run-7"))
    assert stored.url.endswith("/ada_run-7_step.json")
    assert urllib.request.urlopen(stored.url).read() == b'{"traceEvents": []}'


def test_a_job_and_a_trace_are_deleted_even_if_an_answer_is_lost(service):
    async def main(client):
        job, trace = await client.run(scripted_config(), "CPU"), await client.upload_trace(b"[]")
        gateway.faults.append(faults.answer_after_acting(502))
        await client.delete(job.id)
        await client.delete_trace(trace.id)
        assert [service.request("GET", link).status for link in (job.page_url, trace.url)] == [404, 404]
        with pytest.raises(Refused, match="no such job"):
            await client.delete(job.id)

    with Gateway(service) as gateway:
        asyncio.run(main(Client(gateway.url, service.token)))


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


def test_the_package_installs_from_a_git_url_and_needs_no_kernelbot(service, kernelpad, tmp_path):
    def run(*argv, cwd=tmp_path, **variables):
        return run_program(argv, cwd=cwd, env=clean_environment(tmp_path / "home", **variables), expect=0).stdout

    # A repository of its own, so that the working tree is tested and not the last commit.
    origin = tmp_path / "origin"
    shutil.copytree(PACKAGE, origin / "launcher" / "python")
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m package"):
        run("git", *command.split(), cwd=origin)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    url = f"git+{origin.as_uri()}#subdirectory=launcher/python"
    run(sys.executable, "-m", "pip", "install", *offline, "--target", "site", url)
    shutil.rmtree(origin)

    script = f"""import asyncio, importlib.metadata, kernelpad
job = asyncio.run(kernelpad.Client().run({scripted_config()}, "CPU"))
print(job.verdict, importlib.metadata.version("kernelpad"))"""
    variables = {"PYTHONPATH": tmp_path / "site", "KERNELPAD_SERVER": service.url, "KERNELPAD_API_TOKEN": service.token}
    verdict, version = run(sys.executable, "-c", script, **variables).split()
    assert verdict == "passed" and version in kernelpad("--version").stdout.split()
    assert (tmp_path / "site" / "kernelpad" / "py.typed").exists()

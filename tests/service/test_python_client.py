"""launcher/python against the real service: the client and the package."""

import asyncio
import json
import shutil
import sys
import threading
import time
import urllib.request

import pytest
from kernelpad import ArtifactFile, Client, Refused, Unavailable
from launching import scripted_config
from python_client import collect, jobs_of, until
from serving import Service
from standin import faults, scripted
from standin.gateway import Gateway
from support import NOWHERE, ROOT, clean_environment, run_program

PACKAGE = ROOT / "launcher" / "python"


def hold_runs(github):
    """Runs stay queued until the event is set."""
    release = threading.Event()
    github.runner = lambda github, run: release.wait(120) and scripted()(github, run)
    return release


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

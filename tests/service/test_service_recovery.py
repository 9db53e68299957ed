"""No job is lost or run twice, whatever happens to the service, its disk or GitHub."""

import collections
import contextlib
import http.client
import json
import os
import random
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from launching import scripted_config, wait_until
from serving import Service, small_disk
from standin import faults, scripted


class Gate:
    """A fault that holds a request, before or after it is carried out, until the test lets go."""

    def __init__(self, *, acts_first):
        self.acts_first = acts_first
        self.reached, self.open = threading.Event(), threading.Event()

    def __call__(self, _request, proceed):
        reply = proceed() if self.acts_first else None
        self.reached.set()
        self.open.wait(120)
        return reply or faults.hang_up(None, None)


def submit_until_heard(service, name):
    while True:
        with contextlib.suppress(OSError, http.client.HTTPException):
            return service.submit(scripted_config(task_name=name, mode="test"), key=name)
        time.sleep(0.02)


@pytest.mark.parametrize("run_details", ["given", "ignored"])
def test_kills_at_random_moments_lose_and_repeat_nothing(service, github, run_details):
    seed = int(os.environ.get("KERNELPAD_TEST_SEED", 1))
    chance = random.Random(seed)

    def run_for_a_while(_github, run):
        times = random.Random(f"{seed} {run.config['task_name']}")
        uploads = times.choice([("run-result",), ("profile-data", "run-result")])
        scripted(queued=times.random(), running=times.random(), uploads=uploads)(github, run)

    def answer_slowly(_request, proceed):
        reply = proceed()
        time.sleep(0.03)
        return reply

    def send_when_due(name, due):
        time.sleep(max(0, due - time.monotonic()))
        return submit_until_heard(service, name)

    github.runner, github.run_details = run_for_a_while, run_details
    github.inject("*", answer_slowly, times=None)
    names = [f"job {number}" for number in range(150)]
    due = sorted(time.monotonic() + 5 * chance.random() for _ in names)
    with ThreadPoolExecutor(8) as pool:
        accepted = pool.map(send_when_due, names, due)
        for _ in range(25):
            time.sleep(0.4 * chance.random())
            service.kill()
            service.start()
    jobs = [service.wait(job) for job in accepted]

    assert collections.Counter(run.config["task_name"] for run in github.runs) == dict.fromkeys(names, 1)
    assert [(job["verdict"], job["result"]["system"]["hostname"]) for job in jobs] == [
        ("passed", name) for name in names
    ]
    assert {job["id"]: job["run"]["id"] for job in jobs} == {run.inputs["run_id"]: run.id for run in github.runs}
    assert len(service.get("/v1/jobs?limit=500")["jobs"]) == len(names)
    profiles = [job["result"]["runs"]["profile.0"] for job in jobs if "profile.0" in job["result"]["runs"]]
    assert {service.request("GET", run["share_url"]).status for run in profiles} == {200}
    assert len(list((service.data / "shares").iterdir())) == len(profiles)


@pytest.mark.parametrize("has_arrived", [True, False])
def test_a_kill_during_the_dispatch_leaves_one_run(service, github, has_arrived):
    gate = Gate(acts_first=has_arrived)
    github.inject("dispatch", gate)
    job = service.submit()
    gate.reached.wait()
    service.kill()
    gate.open.set()
    service.start()

    assert service.wait(job)["verdict"] == "passed"
    assert len(github.runs) == 1


def test_an_accepted_dispatch_is_not_sent_again_however_late_it_is_listed(tmp_path, github):
    github.run_details = "ignored"
    # Past the 0.9 s in which a dispatch of unknown outcome is looked for here.
    github.on_dispatch = lambda run: setattr(run, "listed_at", time.time() + 2.5)
    with Service(tmp_path, env=github.env, time_scale=0.03) as service:
        job = service.submit()
        wait_until(lambda: len(github.calls_to("runs")) >= 2)
        service.kill()
        service.start()

        assert service.wait(job)["verdict"] == "passed"
    assert len(github.runs) == 1


def test_a_cancellation_outlives_a_kill(service, github):
    github.runner = scripted(running=None)
    job = service.wait(service.submit(), "running")
    gate = Gate(acts_first=False)
    github.inject("cancel", gate)
    assert service.request("POST", f"/v1/jobs/{job['id']}/cancel").status == 202
    gate.reached.wait()
    service.kill()
    gate.open.set()
    service.start()

    assert service.wait(job)["verdict"] == "cancelled"
    assert [run.conclusion for run in github.runs] == ["cancelled"]


def test_sigterm_sees_a_dispatch_through_and_starts_no_other(tmp_path, github):
    github.runner = lambda _github, _run: None
    gate = Gate(acts_first=True)
    github.inject("dispatch", gate)
    with Service(tmp_path, "--dispatch-rate", 2, env=github.env) as service:
        sent, waiting = service.submit(), service.submit()
        gate.reached.wait()
        stream = service.connect()
        stream.request("GET", sent["page_url"].removeprefix(service.url) + "events")
        events = stream.getresponse()
        service.process.terminate()
        wait_until(lambda: service.request("GET", "/healthz").status == 503)
        refused = service.request("POST", "/v1/jobs", {"config": scripted_config(), "gpu": "CPU"})
        # Past the second job's turn.
        time.sleep(3)
        gate.open.set()

        assert service.process.wait(120) == 0
        assert (refused.status, "Retry-After" in refused.headers) == (503, True)
        assert b'"state":"queued"' in events.read()
        assert [run.cancel_requests for run in github.runs] == [[]]
        assert not (service.data / "kernelpad.db-wal").exists()

        github.runner = scripted()
        scripted()(github, github.runs[0])
        service.start()
        assert [service.wait(job)["result"]["warnings"] for job in (sent, waiting)] == [[], []]
    assert len(github.runs) == 2


@pytest.mark.parametrize("route", ["repository", "run_artifacts", "artifact_link"])
def test_an_outage_that_would_fail_the_command_line_is_sat_out(tmp_path, github, route):
    github.inject(route, faults.answer(503), times=None)
    with Service(tmp_path, env=github.env, time_scale=0.002) as service:
        job = service.submit()
        wait_until(lambda: "will try again" in service.log)
        github.clear_faults()

        assert service.wait(job)["verdict"] == "passed"
    assert len(github.runs) == 1


def test_a_long_wait_before_an_outage_uses_up_no_patience(tmp_path, github):
    gate = Gate(acts_first=False)
    github.inject("repository", gate)
    github.inject("repository", faults.answer(503), times=5)
    with Service(tmp_path, env=github.env, time_scale=0.002) as service:
        job = service.submit(queue_timeout=2)
        assert gate.reached.wait(120)
        time.sleep(2)
        gate.open.set()

        assert service.wait(job)["verdict"] == "passed"
        assert "will try again" in service.log


def test_an_outage_without_end_fails_the_job_with_its_cause(tmp_path, github):
    github.inject("repository", faults.answer(503), times=None)
    with Service(tmp_path, env=github.env, time_scale=0.002) as service:
        result = service.wait(service.submit(queue_timeout=1))["result"]

    assert (result["verdict"], github.runs) == ("error", [])
    assert "503" in result["error"]


def test_a_cancellation_and_a_deadline_wait_for_the_end_of_an_outage(tmp_path, github):
    github.runner = lambda _github, run: run.start()
    with Service(tmp_path, env=github.env, time_scale=0.01) as service:
        cancelled = service.wait(service.submit(), "running")
        late = service.submit(run_timeout=3)
        service.wait(late, "running")
        github.inject("*", faults.answer(503), times=None)
        service.request("POST", f"/v1/jobs/{cancelled['id']}/cancel")
        scripted()(github, github.runs[1])
        wait_until(lambda: all(f"job {job['id']} will try again" in service.log for job in (cancelled, late)))
        github.clear_faults()
        assert github.runs[0].cancelled.wait(120)
        github.runs[0].finish("cancelled")

        assert [service.wait(job)["verdict"] for job in (cancelled, late)] == ["cancelled", "passed"]


def test_a_dispatch_that_keeps_failing_is_sent_ever_more_rarely(tmp_path, github):
    github.inject("dispatch", faults.answer(500), times=None)
    with Service(tmp_path, env=github.env, time_scale=0.01) as service:
        service.submit()
        wait_until(lambda: len(github.calls_to("dispatch")) >= 4)

    # Five minutes take 3 s here.
    assert github.calls_to("dispatch")[3].time - github.calls_to("dispatch")[2].time > 2


def test_a_broken_workflow_holds_up_no_other_gpu(tmp_path, github):
    github.inject("dispatch", faults.answer(500), times=32)
    with Service(tmp_path, env=github.env, time_scale=1) as service:
        for _ in range(33):
            service.submit(gpu="NVIDIA")
        wait_until(lambda: len(github.calls_to("dispatch")) == 32)

        assert service.wait(service.submit())["verdict"] == "passed"
        assert [run.workflow for run in github.runs] == ["cpu_workflow.yml"]
        service.kill()


def test_jobs_wait_for_settings_that_a_restart_left_out(service, github):
    github.runner = lambda _github, _run: None
    job = service.wait(service.submit(), "queued")
    service.stop()
    service.variables["GITHUB_REPO"] = ""
    service.start()
    wait_until(lambda: "without a repository" in service.job(job)["status"])
    service.stop()
    service.variables["GITHUB_REPO"] = github.repo
    scripted()(github, github.runs[0])
    service.start()

    assert service.wait(job)["verdict"] == "passed"


def test_jobs_outlive_the_token(service, github):
    github.runner = lambda _github, _run: None
    job = service.wait(service.submit(), "queued")
    github.tokens = {"renewed"}
    jobs = [job, service.submit()]
    wait_until(lambda: all("trying again" in service.job(job)["status"] for job in jobs))
    github.runner = scripted()
    scripted()(github, github.runs[0])
    service.stop()
    service.variables["GITHUB_TOKEN"] = "renewed"
    service.start()

    assert [service.wait(job)["verdict"] for job in jobs] == ["passed", "passed"]


def local_config(seconds):
    harness = f"""
import os, time
time.sleep({seconds})
print("test-count: 1", "test.0.spec: size: 1", "test.0.status: pass", "check: pass", sep="\\n",
      file=open(int(os.environ["POPCORN_FD"]), "w"), flush=True)
"""
    return scripted_config(sources={"eval.py": harness})


def local_runner_of(service, job):
    """The process id of its runner, once that has started."""
    file = service.data / "runs" / str(service.wait(job, "running")["run"]["id"]) / "work" / "runner.pid"
    wait_until(file.exists)
    return int(file.read_text())


def test_local_jobs_take_turns_and_get_none_of_the_services_secrets(tmp_path):
    with Service(tmp_path, "--allow-local", "--local-jobs", 2, env={"KERNELPAD_WEBHOOK_SECRET": "hush"}) as service:
        jobs = [service.submit(local_config(seconds), local=True) for seconds in (600, 600, 0)]
        variables = [Path(f"/proc/{local_runner_of(service, job)}/environ").read_text() for job in jobs[:2]]
        assert service.job(jobs[2])["state"] == "accepted"
        for job in jobs[:2]:
            service.request("POST", f"/v1/jobs/{job['id']}/cancel")

        assert [service.wait(job)["verdict"] for job in jobs] == ["cancelled", "cancelled", "passed"]
        assert not any(secret in text for text in variables for secret in (service.token, "hush"))
        assert str(tmp_path) not in json.dumps(service.get(jobs[2]["page_url"] + "job.json")["result"]["artifacts"])
        assert "no repository" in service.request("POST", "/v1/jobs", {"config": {}, "gpu": "CPU"}).json["detail"]


@pytest.mark.parametrize("runner_dies", [False, True])
def test_a_local_job_is_run_again_only_if_its_runner_died_too(tmp_path, runner_dies):
    with Service(tmp_path, "--allow-local") as service:
        job = service.submit(local_config(2), local=True)
        runner = local_runner_of(service, job)
        first_run = service.job(job)["run"]
        service.kill()
        if runner_dies:
            os.kill(runner, signal.SIGKILL)
        service.start()
        job = service.wait(job)

    assert (job["verdict"], job["run"] != first_run) == ("passed", runner_dies)


def test_a_restored_backup_mixes_up_no_local_runs(tmp_path):
    with Service(tmp_path, "--allow-local") as service:
        finished = service.wait(service.submit(local_config(0), local=True))
        going = service.submit(local_config(1), local=True)
        local_runner_of(service, going)
        (tmp_path / "backup").mkdir()
        with (
            contextlib.closing(sqlite3.connect(service.data / "kernelpad.db")) as database,
            contextlib.closing(sqlite3.connect(tmp_path / "backup" / "kernelpad.db")) as backup,
        ):
            database.backup(backup)
        service.stop()
        service.data = tmp_path / "backup"
        service.start()

        assert service.wait(going)["verdict"] == "passed"
        assert service.request("GET", f"/v1/jobs/{finished['id']}/artifacts").status == 410


def test_the_local_job_of_a_killed_service_can_be_cancelled(tmp_path):
    with Service(tmp_path, "--allow-local") as service:
        job = service.submit(local_config(600), local=True)
        local_runner_of(service, job)
        service.kill()
        service.start()
        service.request("POST", f"/v1/jobs/{job['id']}/cancel")

        assert service.wait(job)["verdict"] == "cancelled"


def test_a_full_disk_refuses_new_jobs_and_harms_no_stored_one(tmp_path, github):
    service = Service(tmp_path, env=github.env, data=tmp_path / "disk" / "data")
    with small_disk(tmp_path / "disk") as (service.prefix, disk), service:
        finished = service.wait(service.submit())
        github.runner = lambda _github, _run: None
        going = service.wait(service.submit(), "queued")
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(5 << 20))

        refused = service.request("POST", "/v1/jobs", {"config": scripted_config(), "gpu": "CPU"})
        assert (refused.status, "Retry-After" in refused.headers) == (507, True)
        assert "disk is full" in refused.json["detail"]
        assert service.request("POST", "/v1/traces", "[]").status == 507
        scripted()(github, github.runs[1])
        wait_until(lambda: "waits to be stored" in service.log)
        service.kill()
        service.start()
        assert service.job(finished) == finished
        assert service.job(going)["state"] != "finished"

        (disk / "filler").unlink()
        assert service.wait(going)["verdict"] == "passed"
        assert len(service.get("/v1/jobs")["jobs"]) == len(github.runs) == 2

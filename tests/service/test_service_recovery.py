"""No job is lost or run twice, whatever happens to the service, its disk or its settings."""

import contextlib
import json
import os
import random
import re
import signal
import sqlite3
import threading
import time
from pathlib import Path

import pytest
from launching import scripted_config, wait_until
from serving import Service, small_disk
from standin import scripted
from support import ROOT, need_program, run_program


class Gate:
    """A fault that carries a request out, and holds its answer until the test lets go."""

    def __init__(self):
        self.reached, self.open = threading.Event(), threading.Event()

    def __call__(self, _request, proceed):
        reply = proceed()
        self.reached.set()
        self.open.wait(120)
        return reply


def test_kills_at_random_moments_lose_and_repeat_nothing(service, github):
    """Of the real process, while results and profiles are stored. A unit test crashes it in the dispatches too."""
    chance = random.Random(int(os.environ.get("KERNELPAD_TEST_SEED", 1)))
    github.runner = lambda _github, _run: None
    names = [f"job {number}" for number in range(60 if os.environ.get("KERNELPAD_TEST_ALL") else 20)]
    accepted = [service.submit(scripted_config(task_name=name)) for name in names]
    for job in accepted:
        service.wait(job, "queued")
    for run in github.runs:
        scripted(uploads=chance.choice([("run-result",), ("profile-data", "run-result")]))(github, run)
        if chance.random() < 0.3:
            time.sleep(0.1 * chance.random())
            service.kill()
            service.start()
    jobs = [service.wait(job) for job in accepted]

    assert [job["result"]["system"]["hostname"] for job in jobs] == names
    assert {job["id"]: job["run"]["id"] for job in jobs} == {run.inputs["run_id"]: run.id for run in github.runs}
    assert len(service.get("/v1/jobs?limit=500")["jobs"]) == len(github.runs) == len(names)
    profiles = [job["result"]["runs"]["profile.0"] for job in jobs if "profile.0" in job["result"]["runs"]]
    assert {service.request("GET", run["share_url"]).status for run in profiles} == {200}
    assert len(list((service.data / "shares").iterdir())) == len(profiles)


def test_sigterm_sees_a_dispatch_through_and_starts_no_other(tmp_path, github):
    github.runner = lambda _github, _run: None
    gate = Gate()
    github.inject("dispatch", gate)
    with Service(tmp_path, "--dispatch-rate", 1, env=github.env) as service:
        sent, waiting = service.submit(), service.submit()
        gate.reached.wait()
        stream = service.connect()
        stream.request("GET", sent["page_url"].removeprefix(service.url) + "events")
        events = stream.getresponse()
        service.process.terminate()
        wait_until(lambda: service.request("GET", "/healthz").status == 503)
        refused = service.request("POST", "/v1/jobs", {"config": scripted_config(), "gpu": "CPU"})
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


def test_jobs_wait_for_settings_that_a_restart_left_out(service, github):
    github.runner = lambda _github, _run: None
    job = service.wait(service.submit(), "queued")
    service.stop()
    service.variables["GITHUB_REPO"] = ""
    service.start()
    wait_until(lambda: "without the github backend" in service.job(job)["status"])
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
    wait_until(lambda: all(service.job(job)["phase"] == "retrying" for job in jobs))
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


def test_local_jobs_wait_for_a_slot_and_get_none_of_the_services_secrets(tmp_path):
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


def test_a_local_job_that_passes_while_the_service_is_suspended_has_not_timed_out(tmp_path):
    with Service(tmp_path, "--allow-local") as service:
        job = service.submit(local_config(1), local=True, run_timeout=3)
        runner = local_runner_of(service, job)
        service.process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        wait_until(lambda: ") Z" in Path(f"/proc/{runner}/stat").read_text())
        service.process.send_signal(signal.SIGCONT)

        assert service.wait(job)["verdict"] == "passed"


def test_the_documented_backup_ends_on_a_busy_database_and_is_restored(service, github, tmp_path):
    def keep_writing():
        while not backed_up.is_set():
            service.as_user("busy")

    need_program("sqlite3")
    manual = (ROOT / "docs/service.md").read_text().partition("### Backup")[2]
    backup, restore = re.findall("```sh\n(.*?)```", manual, re.S)[:2]
    github.runner = scripted(uploads=("profile-data", "run-result"))
    finished = service.wait(service.submit())
    github.runner = lambda _github, _run: None
    # Large enough that many writes fall into one copy.
    going = service.wait(service.submit(scripted_config(sources={"eval.py": "#" * (20 << 20)})), "queued")
    backed_up = threading.Event()
    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        run_program(["sh", "-ec", backup], cwd=tmp_path, env=os.environ, expect=0)
    finally:
        backed_up.set()
        writer.join()
    service.kill()
    run_program(["sh", "-ec", restore], cwd=tmp_path, env=os.environ, expect=0)
    scripted()(github, github.runs[1])
    service.start()

    assert service.job(finished) == finished
    assert service.request("GET", finished["result"]["runs"]["profile.0"]["share_url"]).status == 200
    assert (service.wait(going)["verdict"], len(github.runs)) == ("passed", 2)


def test_a_restored_backup_mixes_up_no_local_runs(tmp_path):
    with Service(tmp_path, "--allow-local") as service:
        finished = service.wait(service.submit(local_config(0), local=True))
        going = service.submit(local_config(0.5), local=True)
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


def test_a_cancel_on_a_full_disk_outlasts_a_restart(tmp_path, github):
    github.runner = lambda _github, _run: None
    service = Service(tmp_path, "--dispatch-rate", 1, env=github.env, data=tmp_path / "disk" / "data")
    with small_disk(tmp_path / "disk") as (service.prefix, disk), service:
        service.wait(service.submit(), "queued")
        unsent, ended = service.submit(), service.submit()
        # A job's end empties the database's log, which could otherwise make room later.
        service.request("POST", f"/v1/jobs/{ended['id']}/cancel")
        service.wait(ended)
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(5 << 20))
        answer = service.request("POST", f"/v1/jobs/{unsent['id']}/cancel")
        assert (answer.status, answer.json["cancel_requested"]) == (202, True)
        assert not service.job(unsent)["cancel_requested"]
        service.kill()
        (disk / "filler").unlink()
        service.start()

        assert (service.wait(unsent)["verdict"], len(github.runs)) == ("cancelled", 1)
        wait_until(lambda: not list(disk.glob("data/cancel-*")))


def test_a_local_runner_that_outlived_its_service_can_be_cancelled(tmp_path, kernelpad):
    with Service(tmp_path, "--allow-local") as service:
        sleeper = scripted_config(sources={"eval.py": "import time; time.sleep(150)"})
        job = service.wait(service.submit(sleeper, local=True), "running")
        service.kill()
    folder = service.data / "runs" / str(job["run"]["id"])
    assert "was cancelled" in kernelpad("cancel", folder.as_uri(), expect=0).stdout


def test_a_cancel_reaches_a_run_in_doubt_through_restarts_with_a_refused_token(service, github):
    github.runner = scripted(queued=None)
    gate = Gate()
    github.inject("dispatch", gate)
    job = service.submit()
    gate.reached.wait()
    service.kill()
    gate.open.set()
    github.tokens = {"renewed"}
    service.start()
    wait_until(lambda: "401" in service.job(job)["status"])
    assert service.request("POST", f"/v1/jobs/{job['id']}/cancel").status == 202
    wait_until(lambda: service.log.count("will try again") > 1)
    service.stop()
    service.variables["GITHUB_TOKEN"] = "renewed"
    service.start()

    assert "was cancelled" in service.wait(job)["result"]["error"]
    assert [run.conclusion for run in github.runs] == ["cancelled"]

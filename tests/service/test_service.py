"""The service's start, its job routes and its webhooks."""

import json
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode

import pytest
from launching import scripted_config, wait_until
from serving import Service, parse_events, refusal
from standin import StandIn, faults, scripted
from support import EXAMPLES


def test_a_job_goes_through_the_real_runner(kernelpad, tmp_path):
    config = json.loads(kernelpad("pack", EXAMPLES / "prefix-sum-python", "--mode", "leaderboard", expect=0).stdout)
    with StandIn(tmp_path) as github, Service(tmp_path, env=github.env) as service:
        accepted = service.submit(config, user="ada")
        job = service.wait(accepted)

    assert (accepted["state"], accepted["result"], accepted["run"]) == ("accepted", None, None)
    assert (job["verdict"], job["user"], job["run"]["id"]) == ("passed", "ada", github.runs[0].id)
    assert job["score"] == job["result"]["score"] > 0
    assert (accepted["outcome"], job["outcome"]) == (None, "passed")
    assert job["result"]["artifacts"][0]["public_download_url"].startswith(github.html_url)
    assert job["created_at"] < job["queued_at"] < job["finished_at"] < job["expires_at"]
    assert job["id"] in github.runs[0].title


def test_only_the_token_opens_the_api(service):
    job = service.submit()
    for credentials in (None, "Bearer", "Bearer wrong", f"Bearer {service.token}x", f"Basic {service.token}"):
        for path in ("/v1/jobs", f"/v1/jobs/{job['id']}", "/%761/jobs", "/v1/unknown"):
            answer = service.request("GET", path, headers={"Authorization": credentials})
            assert "API token" in refusal(answer, 401)
    assert service.request("GET", "/v1/jobs", headers={"Authorization": f"bearer {service.token}"}).status == 200
    assert service.get("/healthz") == {"status": "ok"}
    assert service.token not in service.log


def test_on_loopback_a_token_is_generated_shown_and_kept(tmp_path, github):
    with Service(tmp_path, env={**github.env, "KERNELPAD_API_TOKEN": ""}) as service:
        assert service.request("GET", "/v1/jobs").status == 401
        service.token = re.search(r"KERNELPAD_API_TOKEN=(\w{32,})", service.log)[1]
        service.stop()
        service.start()

        assert service.get("/v1/jobs") == {"jobs": [], "next_cursor": None}
        assert {path.stat().st_mode & 0o077 for path in (service.data, *service.data.iterdir())} == {0}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--listen", "0.0.0.0:0"], "no API token"),
        (["--listen", "9001"], "an IP address and a port"),
        (["--listen", "127.0.0.1:70000"], "an IP address and a port"),
        (["--public-url", "https://example.test/?a=b"], "--public-url"),
        (["--dispatch-rate", "-1"], "--dispatch-rate must be"),
        (["--keep-days", "0"], "--keep-days must be"),
        (["--user-jobs", "0"], "--user-jobs must be"),
        (["--user-folder", "include"], "absolute path"),
        (["--local-jobs", "2"], "needs --allow-local"),
    ],
)
def test_bad_flags_start_nothing(kernelpad, github, tmp_path, flags, cause):
    assert cause in kernelpad("serve", "--data", "data", *flags, env=github.env, expect=2).stderr
    assert not (tmp_path / "data").exists()


def test_it_needs_a_repository_or_local_jobs(kernelpad):
    assert "--allow-local" in kernelpad("serve", "--data", "data", expect=2).stderr


def test_a_folder_or_port_in_use_is_refused(kernelpad, github, service):
    second = kernelpad("serve", "--data", service.data, "--listen", "127.0.0.1:0", env=github.env, expect=2)
    assert "already using" in second.stderr
    listen = service.url.removeprefix("http://")
    assert "cannot listen" in kernelpad("serve", "--data", "b", "--listen", listen, env=github.env, expect=2).stderr
    assert service.wait(service.submit())["verdict"] == "passed"


@pytest.mark.parametrize(
    ("script", "cause"),
    [("PRAGMA user_version = 99", "upgrade kernelpad"), ("PRAGMA application_id = 1", "not kernelpad's")],
)
def test_a_database_of_another_version_or_program_is_left_alone(kernelpad, github, service, script, cause):
    service.stop()
    file = service.data / "kernelpad.db"
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        database.execute(script)
    before = file.read_bytes()

    assert (
        cause in kernelpad("serve", "--data", service.data, "--listen", "127.0.0.1:0", env=github.env, expect=2).stderr
    )
    assert file.read_bytes() == before


def test_bad_requests_name_their_cause_and_start_nothing(service, github):
    config = scripted_config()
    for body, status, cause in [
        ("", 400, "empty"),
        ("[]", 400, "object"),
        ("[" * 100_000, 400, "deep"),
        (b'{"gpu": "\xff"}', 400, "UTF-8"),
        ({"gpu": "CPU"}, 400, "config is missing"),
        ({"config": config}, 400, "gpu is missing"),
        ({"config": config, "gpu": "Z80"}, 400, "NVIDIA"),
        ({"config": config, "gpu": "CPU", "locl": True}, 400, "did you mean 'local'"),
        ({"config": config, "gpu": "CPU", "local": "yes"}, 400, "local"),
        ({"config": config, "gpu": "CPU", "user": "u" * 257}, 400, "256 bytes"),
        ({"config": config, "gpu": "CPU", "run_timeout": 0}, 400, "run_timeout"),
        ({"config": scripted_config(sources={"../eval.py": ""}), "gpu": "CPU"}, 400, "../eval.py"),
    ]:
        assert cause in refusal(service.request("POST", "/v1/jobs", body), status)
    assert "no such job" in refusal(service.request("GET", "/v1/jobs/7"), 404)
    assert "no such job" in refusal(service.request("POST", "/v1/jobs/7/cancel"), 404)
    assert "hex digits" in refusal(service.request("GET", "/v1/jobs/%zz"), 400)
    assert service.request("DELETE", "/v1/jobs").headers["Allow"] == "POST, GET"
    assert (service.get("/v1/jobs")["jobs"], github.calls) == ([], [])


def test_local_jobs_must_be_allowed(tmp_path, github):
    with Service(tmp_path, env=github.env) as service:
        answer = service.request("POST", "/v1/jobs", {"config": scripted_config(), "local": True})

    assert "--allow-local" in refusal(answer, 403)


def test_a_folder_with_anothers_files_is_refused(kernelpad, tmp_path):
    (tmp_path / "scratch").mkdir()
    (tmp_path / "scratch" / "notes.txt").write_text("mine")
    done = kernelpad("serve", "--data", ".", "--listen", "127.0.0.1:0", "--allow-local", expect=2)

    assert "no database beside it" in done.stderr
    assert (tmp_path / "scratch" / "notes.txt").read_text() == "mine"


def test_a_task_that_does_not_suit_the_gpu_is_refused_as_by_pack(service, github):
    config = {"lang": "hip", "mode": "test", "sources": {"eval.hip": ""}, "tests": [{"n": 1}]}
    answer = service.request("POST", "/v1/jobs", {"config": config, "gpu": "NVIDIA"})

    assert "a hip task needs ROCm, but the chosen GPU's runtime is CUDA" in refusal(answer, 400)
    assert github.runs == []


def test_a_slip_in_the_config_is_told_in_the_result(service):
    job = service.wait(service.submit(scripted_config(test_timeot=5)))

    assert "test_timeout" in job["result"]["warnings"][0]


def test_an_idempotency_key_makes_one_job(service, github):
    with ThreadPoolExecutor(8) as pool:
        jobs = list(pool.map(lambda _: service.submit(key="once"), range(16)))
    service.wait(jobs[0])
    service.kill()
    service.start()

    assert service.submit(dict(reversed(scripted_config().items())), key="once")["verdict"] == "passed"
    assert len({job["id"] for job in jobs}) == len(github.runs) == 1
    other = {"config": scripted_config(seed=1), "gpu": "CPU"}
    assert "different request" in refusal(service.request("POST", "/v1/jobs", other, {"Idempotency-Key": "once"}), 422)
    assert "255" in refusal(service.request("POST", "/v1/jobs", other, {"Idempotency-Key": "k" * 256}), 400)


def test_cancelling_stops_a_run_and_spares_a_job_its_dispatch(tmp_path, github):
    github.runner = scripted(running=None)
    with Service(tmp_path, "--dispatch-rate", 1, env=github.env) as service:
        running = service.wait(service.submit(), "running")
        waiting = service.submit()
        for job in (waiting, running):
            assert service.request("POST", f"/v1/jobs/{job['id']}/cancel").status == 202
        ended = [service.wait(job) for job in (running, waiting)]
        again = service.request("POST", f"/v1/jobs/{running['id']}/cancel")

    assert {job["result"]["verdict"] for job in ended} == {"cancelled"}
    assert [run.conclusion for run in github.runs] == ["cancelled"]
    assert (again.status, again.json) == (200, ended[0])


def test_too_many_jobs_are_asked_to_come_back(tmp_path, github):
    github.runner = scripted(queued=None)
    with Service(tmp_path, "--max-jobs", 2, env=github.env) as service:
        first = service.submit(key="first")
        service.submit()
        answer = service.request("POST", "/v1/jobs", {"config": scripted_config(), "gpu": "CPU"})
        assert "limit" in refusal(answer, 429)
        assert int(answer.headers["Retry-After"]) > 0
        assert service.submit(key="first")["id"] == first["id"]

        service.request("POST", f"/v1/jobs/{first['id']}/cancel")
        service.wait(first)
        service.submit()


def test_the_list_is_paged_and_filtered(service):
    jobs = [
        service.wait(service.submit(scripted_config(task_name=f"task {number % 2}"), gpu=gpu, user=f"ü{number % 3}"))
        for number, gpu in enumerate(["CPU", "nvidia"] * 3 + ["B200_Nebius"])
    ][::-1]

    def listed(**query):
        found, page = [], {"next_cursor": ""}
        while page["next_cursor"] is not None:
            cursor = {"cursor": page["next_cursor"]} if found else {}
            page = service.get("/v1/jobs?" + urlencode({"limit": 2, **query, **cursor}))
            assert len(page["jobs"]) <= 2
            found += page["jobs"]
        return found

    assert listed() == listed(state="finished") == jobs
    assert listed(state="queued") == []
    assert listed(verdict="error") == jobs[:1]
    assert listed(gpu="Nvidia") == [job for job in jobs if job["gpu"] == "NVIDIA"] != []
    assert listed(task="task 0", user="ü0") == [jobs[0], jobs[6]]
    assert not any("result" in job for job in listed(results="false"))
    for query, cause in [("stat=queued", "did you mean 'state'"), ("state=done", "finished"), ("limit=501", "500")]:
        assert cause in refusal(service.request("GET", f"/v1/jobs?{query}"), 400)


def test_events_tell_each_state_and_resume_after_a_restart(service, github):
    github.runner = lambda _github, run: run.start()
    job = service.wait(service.submit(), "running")
    path = f"/v1/jobs/{job['id']}/events"
    with closing(service.connect()) as connection:
        connection.request("GET", path, headers={"Authorization": f"Bearer {service.token}"})
        stream = connection.getresponse()
        scripted()(github, github.runs[0])
        events = parse_events(stream.read().decode())
    service.kill()
    service.start()

    assert stream.headers["Content-Type"] == "text/event-stream"
    assert [number for number, _ in events] == list(range(1, len(events) + 1))
    assert list(dict.fromkeys(data["state"] for _, data in events)) == ["accepted", "queued", "running", "finished"]
    assert [data["result"] is not None for _, data in events] == [False] * (len(events) - 1) + [True]
    assert events[-1][1] == service.job(job)
    assert parse_events(service.request("GET", path, headers={"Last-Event-ID": "2"}).body.decode()) == events[2:]
    assert service.request("GET", path, headers={"Last-Event-ID": str(len(events))}).status == 204


def test_each_gpu_has_its_own_queue(service, github):
    label = "amdgpu-mi300-x86-64"
    github.runners = [{"labels": [label]}, {"labels": [label], "busy": True}, {"labels": [label], "status": "offline"}]
    github.runner = lambda _github, run: run.start()
    service.wait(service.submit(gpu="MI300"), "running")
    github.runner = lambda _github, _run: None
    for gpu in ("MI300", "MI300", "MI250"):
        service.wait(service.submit(gpu=gpu), "queued")

    assert service.get("/v1/queues/mi300") == {
        "runner": "GitHub",
        "gpu": "MI300",
        "queued_jobs": 2,
        "running_jobs": 1,
        "available_runners": 1,
        "status": "available",
        "error": None,
    }
    others = {
        queue["gpu"]: (queue["queued_jobs"], queue["available_runners"])
        for queue in service.get("/v1/queues")["queues"]
    }
    assert (others["MI250"], others["CPU"]) == ((1, None), (0, None))
    assert len(github.calls_to("runners")) == 1
    assert "MI300" in refusal(service.request("GET", "/v1/queues/Z80"), 404)
    assert 'kernelpad_jobs{gpu="MI300",state="queued"} 2\n' in service.request("GET", "/metrics").body.decode()


def test_a_job_that_cannot_be_carried_out_ends_with_the_cause(service, github):
    del github.workflows["cpu_workflow.yml"]
    refused = service.wait(service.submit())["result"]
    github.runner = scripted(queued=None)
    unserved = service.wait(service.submit(gpu="NVIDIA", queue_timeout=1))["result"]

    assert (refused["verdict"], refused["success"], refused["runs"]) == ("error", False, {})
    assert "GitHub answered 404" in refused["error"]
    assert "no runner took the job" in unserved["error"]
    assert [run.conclusion for run in github.runs] == ["cancelled"]


def test_sources_and_seeds_are_never_shown_and_go_with_the_jobs_end(service, github):
    def fail_with_the_payload_in_the_log(_github, run):
        released.wait()
        run.log = f"echo {run.inputs['payload']} > payload.json"
        run.steps = [("Evaluate", "failure")]
        run.finish("failure")

    released = threading.Event()
    github.runner = fail_with_the_payload_in_the_log
    # The first poll is held back, so that the run's end need not wait for the second.
    github.inject("run", lambda _request, proceed: wait_until(lambda: github.runs[0].conclusion) or proceed())
    secrets = (b"the secret kernel", b"1234567891")
    config = scripted_config(sources={"eval.py": "# the secret kernel\n" * 2000}, seed=1234567891)

    def on_disk():
        return [secret for secret in secrets if any(secret in file.read_bytes() for file in service.data.glob("*.db*"))]

    job = service.wait(service.submit(config, key="k"), "queued")
    assert on_disk() == list(secrets)
    released.set()
    result = service.wait(job)["result"]
    paths = ["/v1/jobs", f"/v1/jobs/{job['id']}/events", job["page_url"] + "job.json", job["page_url"] + "events"]
    shown = b"".join(service.request("GET", path).body for path in paths) + service.log.encode()

    assert "echo *** > payload.json" in result["error"]
    assert "echo" not in service.get(job["page_url"] + "job.json")["result"]["error"]
    assert not any(secret in shown for secret in secrets)
    assert on_disk() == []


def test_a_private_jobs_page_tells_only_the_verdict(service, github):
    job = service.wait(
        service.submit(scripted_config(mode="private", benchmarks=[{"size": 1}], task_name="t"), user="u")
    )
    events = parse_events(service.request("GET", job["page_url"] + "events").body.decode())

    assert service.get(job["page_url"] + "job.json") == {"state": "finished", "mode": "private", "verdict": "passed"}
    assert all(data.keys() == {"state", "mode", "verdict"} for _, data in events)
    assert len({data["state"] for _, data in events}) == len(events) >= 3
    assert service.request("GET", f"/s/{job['id']}/job.json").status == 404


def test_readers_of_pages_leave_connections_for_the_api(tmp_path, github):
    github.runner = scripted(queued=None)
    with Service(tmp_path, "--max-connections", 8, env=github.env) as service:
        job = service.submit()
        readers = [service.connect() for _ in range(5)]
        answers = []
        for reader in readers:
            reader.request("GET", job["page_url"].removeprefix(service.url) + "events")
            answers.append(reader.getresponse())

        assert [answer.status for answer in answers] == [200, 200, 200, 200, 429]
        service.request("POST", f"/v1/jobs/{job['id']}/cancel")
        assert b"cancelled" in answers[0].read()
        wait_until(lambda: service.request("GET", job["page_url"] + "events").status == 200)


def test_users_text_cannot_forge_a_log_line(service, github):
    github.inject("dispatch", faults.answer(422, "no\nforged \x1b[31m"), times=None)
    service.wait(service.submit(scripted_config(task_name="a\nforged"), user="b\nforged"))
    service.stop()

    assert all(re.match(r"\d{4}-\d\d-\d\dT", line) for line in service.log.splitlines())
    assert "\x1b" not in service.log

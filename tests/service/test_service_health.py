"""What the service does to stay able to work, and how it says when it is not. The benchmarks measure its memory."""

import json
import socket
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from launching import scripted_config, wait_until
from serving import Service, parse_events, refusal, small_disk
from standin import StandIn, faults, result_json, scripted
from standin.state import Run


def wait_until_unready(service: Service, cause: str) -> None:
    wait_until(lambda: cause in service.request("GET", "/readyz").json.get("detail", ""))
    assert cause in refusal(service.request("GET", "/readyz"), 503)
    assert service.get("/healthz") == {"status": "ok"}


def test_an_idle_service_is_not_ready_while_github_is_not(service: Service, github: StandIn) -> None:
    """tests/unit/launcher/health_test.cpp has the other failures, and the recovery from each."""
    github.inject("*", faults.answer(401, "Bad credentials"), times=None)
    wait_until_unready(service, "GitHub refuses the token: Bad credentials")


def test_it_is_not_ready_with_a_token_that_may_only_read(service, github):
    github.denied.add("actions=write")
    job = service.submit()
    wait_until_unready(service, "GitHub answered 403")
    github.denied.clear()
    service.submit()
    assert service.wait(job)["verdict"] == "passed"
    assert service.get("/readyz") == {"status": "ok"}


def test_asking_whether_it_is_ready_costs_github_little(service: Service, github: StandIn) -> None:
    assert [service.get("/readyz") for _ in range(50)] == [{"status": "ok"}] * 50
    assert len(github.counted) == 1


def test_it_is_not_ready_on_a_full_disk(tmp_path: Path) -> None:
    service = Service(tmp_path, "--allow-local", data=tmp_path / "disk" / "data")
    with small_disk(tmp_path / "disk") as (service.prefix, disk), service:
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(5 << 20))
        wait_until_unready(service, "disk is full")
        (disk / "filler").unlink()
        assert service.get("/readyz") == {"status": "ok"}


def large_results(github: StandIn, text: str) -> None:
    def upload(_github: StandIn, run: Run) -> None:
        run.upload("run-result", {"result.json": result_json(text)})
        run.finish()

    github.runner = upload


def test_large_results_come_whole_by_every_route(service: Service, github: StandIn) -> None:
    text = "".join(f"ü€{number}" for number in range(250_000))
    large_results(github, text)
    jobs = [service.submit(key=str(number)) for number in range(12)]
    job = [service.wait(job) for job in jobs][-1]

    def last_event(path: str) -> dict[str, object]:
        return parse_events(service.request("GET", path).body.decode())[-1][1]

    views = [
        job,
        service.submit(key="11"),
        service.request("POST", f"/v1/jobs/{job['id']}/cancel").json,
        last_event(f"/v1/jobs/{job['id']}/events"),
        last_event(job["page_url"] + "events"),
        service.get(job["page_url"] + "job.json"),
        *service.get("/v1/jobs?limit=3")["jobs"],
    ]
    assert [view["result"]["system"]["hostname"] == text for view in views] == [True] * 9


def test_a_long_list_of_small_results_comes_whole(service: Service, github: StandIn) -> None:
    large_results(github, "x" * 40_000)
    jobs = [service.wait(service.submit()) for _ in range(4)]

    assert service.get("/v1/jobs")["jobs"] == jobs[::-1]


def test_the_database_shrinks_when_jobs_go(service: Service, github: StandIn) -> None:
    large_results(github, "x" * 2_000_000)
    job = service.wait(service.submit(scripted_config(sources={"eval.py": "#" * 2_000_000})))
    assert service.request("DELETE", f"/v1/jobs/{job['id']}").status == 204

    assert sum(file.stat().st_size for file in service.data.glob("*.db*")) < 500_000
    with closing(sqlite3.connect(service.data / "kernelpad.db")) as database:
        assert database.execute("SELECT count(*) FROM results").fetchone() == (0,)


@pytest.mark.parametrize("is_download", [False, True])
def test_clients_leave_jobs_their_descriptors(tmp_path: Path, github: StandIn, is_download: bool) -> None:
    github.runner = lambda _github, _run: None
    service = Service(tmp_path, env=github.env)
    service.prefix = ["prlimit", "--nofile=256"]
    with service, ExitStack() as clients:
        jobs = [service.wait(service.submit(), "queued") for _ in range(10)]
        waiting = service.wait(service.submit(), "queued")
        trace = service.request("POST", "/v1/traces", json.dumps([]) + " " * (8 << 20)).json["url"]
        path = urlsplit(trace).path if is_download else f"/v1/jobs/{waiting['id']}/events"
        statuses = set()
        for _ in range(300):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", urlsplit(service.url).port), 60))
            client.sendall(f"GET {path} HTTP/1.1\r\nAuthorization: Bearer {service.token}\r\n\r\n".encode())
            statuses.add(client.recv(12)[-3:])
        for run in github.runs[:10]:
            scripted(uploads=("profile-data", "run-result"))(github, run)
        wait_until(lambda: service.log.count("finished as") == len(jobs))
        clients.close()
        wait_until(lambda: service.request("GET", "/healthz").status == 200)

        assert statuses == {b"200", b"503"}
        assert [service.job(job)["result"]["warnings"] for job in jobs] == [[]] * len(jobs)
        assert "raise `ulimit -n`" in service.log
        assert "try again" not in service.log

"""One service for many: tokens, the queue, limits for each user, and the commands for them."""

import hashlib
import json
import random
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from launching import job_arguments, read_until, scripted_config, start_kernelpad
from serving import Service, parse_events, refusal
from standin import StandIn, result_json, scripted

Kernelpad = Callable[..., subprocess.CompletedProcess[str]]
JOB = {"config": scripted_config(), "gpu": "CPU"}


def ids_of(service: Service, query: str = "") -> list[str]:
    return [job["id"] for job in service.get(f"/v1/jobs?limit=500&{query}")["jobs"]]


def test_a_token_is_stored_as_a_hash_and_outlasts_a_restart(service: Service) -> None:
    ada = service.as_user("ada")
    service.kill()
    service.start()

    [listed] = service.get("/v1/tokens")["tokens"]
    assert (listed["id"], listed["user"], listed["role"], "token" in listed) == (ada.token_id, "ada", "submit", False)
    assert ada.submit()["user"] == "ada"
    stored = b"".join(file.read_bytes() for file in service.data.glob("*.db*")) + service.log.encode()
    assert hashlib.sha256(ada.token.encode()).hexdigest().encode() in stored
    assert ada.token.encode() not in stored


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"role": "submit"}, "user is missing"),
        ({"user": "", "role": "submit"}, "1 to 256 bytes"),
        ({"user": "a\nb", "role": "submit"}, "printable"),
        ({"user": "ada ", "role": "submit"}, "no space"),
        ({"user": "ada"}, "role is missing"),
        ({"user": "ada", "role": "root"}, "submit, admin"),
    ],
)
def test_a_bad_request_for_a_token_names_its_cause(service: Service, body: dict[str, str], cause: str) -> None:
    assert cause in refusal(service.request("POST", "/v1/tokens", body), 400)


def test_a_revoked_token_ends_at_once_with_its_streams_and_uploads(service: Service, github: StandIn) -> None:
    github.runner = scripted(queued=None)
    ada = service.as_user("ada")
    job = ada.wait(ada.submit(), "queued")
    stream, upload, body = ada.connect(), ada.connect(), json.dumps(JOB).encode()
    headers = {"Authorization": f"Bearer {ada.token}"}
    stream.request("GET", f"/v1/jobs/{job['id']}/events", headers=headers)
    events = stream.getresponse()
    upload.request("POST", "/v1/jobs", body[:9], {**headers, "Content-Length": str(len(body))})
    ada.get("/v1/gpus")

    assert service.request("DELETE", f"/v1/tokens/{ada.token_id}").status == 204
    upload.send(body[9:])
    assert upload.getresponse().status == 401
    assert parse_events(events.read().decode())[-1][1]["state"] == "queued"
    service.kill()
    service.start()
    assert ada.request("GET", "/v1/gpus").status == 401
    assert ids_of(service) == [job["id"]]


def test_a_submitter_is_always_their_own_user_and_an_admin_may_name_any(service: Service) -> None:
    ada, bob, root = service.as_user("ada"), service.as_user("bob"), service.as_user("root", "admin")
    own, bobs = ada.submit(user="bob", key="same"), bob.submit(key="same")
    named, unnamed, admins = service.submit(user="ada", key="same"), service.submit(), root.submit()

    assert [job["user"] for job in (own, bobs, named, unnamed, admins)] == ["ada", "bob", "ada", None, "root"]
    assert ada.submit(key="same")["id"] == own["id"]
    assert ids_of(ada) == ids_of(ada, "user=a&match=part") == [named["id"], own["id"]]
    assert ids_of(ada, "user=bob") == ids_of(ada, f"id={bobs['id']}") == []
    assert len(ids_of(root)) == 5
    assert ada.request("POST", "/v1/traces?user=bob", b"[]").json["url"].rpartition("/")[2].startswith("ada_")


def test_a_private_job_that_an_admin_ran_is_hidden_from_its_user(service: Service) -> None:
    ada, config = service.as_user("ada"), scripted_config(mode="private", benchmarks=[{"size": 1}])
    own, hidden = ada.submit(config), service.submit(config, user="ada")

    assert ids_of(ada) == [ada.job(own)["id"]]
    assert ada.request("GET", f"/v1/jobs/{hidden['id']}").status == 404


def test_a_submitters_job_is_shown_no_folder_that_was_not_allowed(tmp_path: Path, github: StandIn) -> None:
    def job(**options: list[str]) -> dict[str, object]:
        return JOB | {"config": scripted_config(lang="cpp", sources={"a.cpp": ""}, **options)}

    with Service(tmp_path, "--user-folder", "/opt/kittens/", env=github.env) as service:
        ada, shares = service.as_user("ada"), str(service.data / "shares")
        for body in (
            *(job(include_dirs=[folder]) for folder in (shares, "/", "/opt/kittens2", "/usr/../etc", "../../shares")),
            *(job(compile_flags=[option + shares]) for option in ("-I", "-isystem", "-L")),
            job(compile_flags=["-L", shares]),
            job(mode="benchmark", benchmarks=[{"n": 1}], variants=[{"name": "a", "include_dirs": [shares]}]),
        ):
            assert "--user-folder" in refusal(ada.request("POST", "/v1/jobs", body), 403)
        allowed = job(include_dirs=["include", "/opt/kittens", "/opt/kittens/include"], compile_flags=["-L/usr/lib"])
        assert ada.request("POST", "/v1/jobs", allowed).status == 202
        assert service.request("POST", "/v1/jobs", job(include_dirs=[shares])).status == 202


def test_a_submitter_cancels_only_their_own(service: Service, github: StandIn) -> None:
    github.runner = scripted(queued=None)
    ada, bob = service.as_user("ada"), service.as_user("bob")
    job = ada.submit()

    assert bob.request("POST", f"/v1/jobs/{job['id']}/cancel").status == 404
    assert not ada.job(job)["cancel_requested"]
    assert ada.request("POST", f"/v1/jobs/{job['id']}/cancel").status == 202
    assert ada.wait(job)["verdict"] == "cancelled"


def test_a_newcomer_passes_waiting_jobs_and_github_holds_only_a_few(tmp_path: Path, github: StandIn) -> None:
    github.runner = lambda _github, _run: None
    with Service(tmp_path, "--runs-ahead", 3, env=github.env) as service:
        ada, bob = service.as_user("ada"), service.as_user("bob")
        many = [ada.submit() for _ in range(10)]
        ada.wait(many[2], "queued")
        newcomer, elsewhere = bob.submit(), ada.submit(gpu="NVIDIA")
        ada.wait(elsewhere, "queued")

        assert [service.job(job)["position"] for job in (many[0], newcomer, many[3], many[-1])] == [1, 4, 5, 11]
        assert service.get(newcomer["page_url"] + "job.json")["position"] == 4
        assert len(github.runs) == 4


def test_a_user_has_only_so_many_unfinished_jobs(tmp_path: Path, github: StandIn) -> None:
    github.runner = scripted(queued=None)
    with Service(tmp_path, "--user-jobs", 2, env=github.env) as service:
        ada = service.as_user("ada")
        first = ada.wait(ada.submit(key="first"), "queued")
        ada.wait(ada.submit(gpu="NVIDIA"), "queued")
        service.kill()
        service.start()
        for sender in (ada, service):
            assert "'ada' has 2 jobs" in refusal(sender.request("POST", "/v1/jobs", JOB | {"user": "ada"}), 429)
        assert ada.submit(key="first")["id"] == first["id"]
        for user in ("bob", None, None, None):
            service.submit(user=user)

        ada.request("POST", f"/v1/jobs/{first['id']}/cancel")
        ada.wait(first)
        ada.submit()


def test_the_default_limit_binds_only_submit_tokens(tmp_path: Path, github: StandIn) -> None:
    github.runner = scripted(queued=None)
    with Service(tmp_path, "--runs-ahead", 1, env=github.env) as service:
        for _ in range(201):
            service.submit(user="ada")
        assert "limit for a user" in refusal(service.as_user("ada").request("POST", "/v1/jobs", JOB), 429)


def test_a_users_job_may_ask_for_only_so_much_time(tmp_path: Path, github: StandIn) -> None:
    """tests/unit/launcher/job_time_test.cpp has the default, and the end of a run at the limit."""
    with Service(tmp_path, "--user-run-timeout", 600, env=github.env) as service:
        ada = service.as_user("ada")
        too_long = JOB | {"config": scripted_config(test_timeout=601)}
        assert "600 s at most" in refusal(ada.request("POST", "/v1/jobs", too_long), 403)
        assert ada.wait(ada.submit(scripted_config(test_timeout=600)))["verdict"] == "passed"


def test_a_user_stores_only_so_many_bytes(tmp_path: Path, github: StandIn) -> None:
    github.runner = lambda _github, _run: None
    trace = b"[" + b" " * 600_000 + b"]"
    large = JOB | {"config": scripted_config(sources={"eval.py": "#" * 600_000})}
    with Service(tmp_path, "--user-mib", 1, env=github.env) as service:
        ada = service.as_user("ada")
        kept = ada.request("POST", "/v1/traces", trace).json
        for path, body in (("/v1/traces", trace), ("/v1/traces", iter([trace])), ("/v1/jobs", large)):
            assert "a user's limit of 1 MiB" in refusal(ada.request("POST", path, body), 507)
        assert service.as_user("bob").request("POST", "/v1/traces", trace).status == 201

        job = ada.wait(ada.submit(), "queued")
        github.runs[0].upload("profile-data", {"profile.0/report": random.randbytes(600_000)})
        github.runs[0].upload("run-result", {"result.json": result_json(profile=True)})
        assert "a user's limit" in ada.wait(job)["result"]["warnings"][0]

        assert ada.request("DELETE", f"/v1/traces/{kept['id']}").status == 204
        assert ada.request("POST", "/v1/jobs", large).status == 202
        assert ada.request("POST", "/v1/traces", trace).status == 507


def test_a_local_jobs_artifacts_count_towards_its_users_bytes(tmp_path):
    table = 'asm(".ascii \\"' + random.randbytes(400_000).hex() + '\\"");\nint main() {}'
    config = scripted_config(lang="cpp", mode="compile", sources={"a.cpp": table}, emit=["asm"])
    with Service(tmp_path, "--allow-local", "--user-mib", 1) as service:
        ada = service.as_user("ada")
        assert ada.wait(ada.submit(config, local=True))["verdict"] == "passed"
        assert "a user's limit" in refusal(ada.request("POST", "/v1/jobs", {"config": config, "local": True}), 507)


def test_an_admin_cancels_all_that_match(tmp_path: Path, github: StandIn, kernelpad: Kernelpad) -> None:
    github.runner = scripted(queued=None)
    with Service(tmp_path, "--runs-ahead", 2, env=github.env) as service:
        jobs = [service.submit(user="a b") for _ in range(30)]
        spared = service.wait(service.submit(user="bob", gpu="NVIDIA"), "queued")
        service.wait(jobs[1], "queued")
        for query in ("", "user=", "match=part", "usr=bob"):
            assert service.request("POST", f"/v1/jobs/cancel?{query}").status == 400
        done = kernelpad("cancel", "--user", "a b", "--server", service.url, env=service.env, expect=0)

        assert done.stdout == "30 jobs are being cancelled\n"
        assert {service.wait(job)["verdict"] for job in jobs} == {"cancelled"}
        assert (len(github.runs), service.job(spared)["cancel_requested"]) == (3, False)


def test_the_token_command(service: Service, kernelpad: Kernelpad) -> None:
    def token(*words: str, expect: int = 0, env: dict[str, str] = service.env) -> subprocess.CompletedProcess[str]:
        return kernelpad("token", *words, "--server", service.url, env=env, expect=expect)

    adas = {"KERNELPAD_API_TOKEN": token("create", "ada").stdout.strip()}
    root = json.loads(token("create", "root", "--role", "admin", "--json").stdout)
    rows = [line.split()[:3] for line in token("list").stdout.splitlines()[-2:]]

    assert [row[1:] for row in rows] == [["ada", "submit"], ["root", "admin"]]
    assert "only an admin" in token("list", env=adas, expect=2).stderr
    token("revoke", rows[0][0], env={"KERNELPAD_API_TOKEN": root["token"]})
    assert "refused the API token" in token("list", env=adas, expect=3).stderr
    assert "no such token" in token("revoke", rows[0][0], expect=3).stderr
    assert "create USER, list, revoke ID" in token("create", expect=2).stderr
    assert "--server is required" in kernelpad("token", "list", expect=2).stderr


def test_run_and_watch_report_the_link_to_the_page(service: Service, kernelpad: Kernelpad, tmp_path: Path) -> None:
    ada = service.as_user("ada")
    ran = kernelpad(*job_arguments(tmp_path), "--server", service.url, env=ada.env, expect=0)
    [job] = ada.get("/v1/jobs")["jobs"]
    watch = ["watch", job["id"], "--server", service.url]

    assert ["page", job["page_url"]] in [line.split() for line in ran.stdout.splitlines()]
    assert kernelpad(*watch, env=ada.env, expect=0).stdout == ran.stdout.removesuffix("  history   @1\n")
    assert json.loads(kernelpad(*watch, "--json", env=ada.env, expect=0).stdout) == job["result"]
    assert "no such job" in kernelpad(*watch, env=service.as_user("bob").env, expect=3).stderr
    assert "no job's id" in kernelpad("watch", "../tokens", "--server", service.url, env=ada.env, expect=2).stderr


def test_watch_shows_the_position_and_only_cancel_cancels(
    tmp_path: Path, github: StandIn, kernelpad: Kernelpad
) -> None:
    github.runner = scripted(queued=None)
    with Service(tmp_path, "--runs-ahead", 1, env=github.env) as service:
        service.wait(service.submit(), "queued")
        ahead, job = service.submit(), service.submit()

        def cancel(name: str) -> object:
            done = kernelpad("cancel", name, "--json", "--server", service.url, env=service.env, expect=0)
            return json.loads(done.stdout)

        with start_kernelpad(tmp_path, ["watch", job["id"], "--server", service.url], service.env) as watcher:
            read_until(watcher, "position 3")
            assert cancel(ahead["id"]) == {"id": ahead["id"], "cancelled": True}
            # A position is sent with a stream's heartbeat. Revoking any token brings that forward from 15 s to now.
            service.request("DELETE", f"/v1/tokens/{service.as_user('passing').token_id}")
            read_until(watcher, "position 2")
            watcher.send_signal(signal.SIGINT)
            assert (watcher.wait(), "goes on" in watcher.stderr.read()) == (130, True)

        assert not service.job(job)["cancel_requested"]
        assert cancel(job["page_url"]) == {"id": job["page_url"], "cancelled": True}
        stranger = {
            "KERNELPAD_API_TOKEN": kernelpad("token", "create", "eve", "--server", service.url, env=service.env).stdout
        }
        done = kernelpad("watch", job["page_url"], "--server", service.url, env=stranger, expect=2)
        assert "none of your jobs" in done.stderr
        assert "needs --server" in kernelpad("cancel", "--user", "ada", expect=2).stderr

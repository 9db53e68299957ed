"""Credentials, TLS, proxies, Enterprise Server and renamed repositories."""

import json
from pathlib import Path

import pytest
from launching import job_arguments, wait_until
from serving import Service
from standin import StandIn, TunnelProxy, faults, result_json, scripted
from standin.web import Reply


@pytest.fixture
def github(tmp_path):
    with StandIn(tmp_path, scripted(), tls=True) as stand_in:
        yield stand_in


@pytest.fixture
def run_job(kernelpad, github, tmp_path):
    return lambda expect=0, **env: kernelpad(*job_arguments(tmp_path), "--json", env=github.env | env, expect=expect)


def test_an_unknown_authority_is_refused_at_once(run_job, github):
    done = run_job(KERNELPAD_CA_FILE="", expect=3)
    assert "certificate of localhost" in done.stderr
    assert "--ca-file" in done.stderr
    assert (github.api.connections, github.calls) == (1, [])


def test_an_issuing_authority_may_be_trusted_without_its_root(run_job, github):
    run_job(KERNELPAD_CA_FILE=Path(github.env["KERNELPAD_CA_FILE"]).with_name("issuing.pem"))
    assert len(github.runs) == 1


def test_another_hosts_certificate_is_refused(kernelpad, tmp_path):
    with StandIn(tmp_path, scripted(), tls=True, certified_host="elsewhere.test") as github:
        assert "hostname mismatch" in kernelpad("artifacts", 1, env=github.env, expect=3).stderr
        by_address = ["--api-url", github.api_url.replace("localhost", "127.0.0.1")]
        assert "IP address mismatch" in kernelpad("artifacts", 1, *by_address, env=github.env, expect=3).stderr
    assert not github.calls


def test_the_handshake_names_the_server(run_job, github):
    names = set()
    github.api.tls.sni_callback = lambda _socket, name, _context: names.add(name)
    run_job()
    # The storage is reached by its address, which is no name.
    assert names == {"localhost", None}


def test_api_and_storage_are_reached_through_the_proxy(run_job, github):
    with TunnelProxy(github, login="me:p@ss") as proxy:
        run_job(HTTPS_PROXY=f"http://me:p%40ss@{proxy.address}")
        origins = {github.api.url, github.storage.server.url}
        assert {"https://" + head[0].split()[1] for head in proxy.heads} == origins
        assert github.token not in str(proxy.heads)

        done = run_job(https_proxy=f"me:wrong-password@{proxy.address}", expect=3)
        assert "407" in done.stderr
        assert "wrong-password" not in done.stderr

        proxy.heads.clear()
        run_job(HTTPS_PROXY=proxy.address, NO_PROXY="example.test, localhost,127.0.0.0/8")
        assert not proxy.heads


def test_an_enterprise_server_root_that_refuses_run_details(kernelpad, tmp_path):
    with StandIn(tmp_path, scripted(), prefix="/api/v3") as github:
        github.run_details = "refused"
        kernelpad(*job_arguments(tmp_path), "--api-url", github.api_url + "/", env=github.env, expect=0)
    assert [call.reply.status for call in github.calls_to("dispatch")] == [422, 204]
    assert len(github.runs) == 1


@pytest.mark.parametrize(("ref", "redirect"), [("", 301), ("trunk", 307)])
def test_a_renamed_repository_costs_one_redirect(run_job, github, ref, redirect):
    github.rename("acme/renamed")
    result = json.loads(run_job(GITHUB_WORKFLOW_BRANCH=ref).stdout)
    assert result["workflow_run"]["repo"] == "acme/renamed"
    assert result["artifacts"][0]["public_download_url"].startswith("https://github.test/acme/renamed/")
    assert [call.reply.status for call in github.calls if call.reply.status in (301, 307)] == [redirect]


def test_the_token_follows_no_redirect_to_another_origin(run_job, github):
    run_job()
    assert [request.headers["Authorization"] for request in github.storage.requests] == [None]

    github.inject("dispatch", lambda *_: Reply(307, headers={"Location": github.storage.server.url + "/elsewhere"}))
    assert "another server" in run_job(expect=3).stderr
    assert len(github.storage.requests) == 1


def test_gh_token_serves_too(run_job, github):
    run_job(GITHUB_TOKEN="", GH_TOKEN=github.token + "\n")


def test_the_backup_takes_over_from_a_refused_token(run_job, github):
    done = run_job(GITHUB_TOKEN="ghp_revoked_token", GITHUB_TOKEN_BACKUP=github.token)
    assert "going on with the other one" in done.stderr
    assert [call.request.token for call in github.calls].count("ghp_revoked_token") == 1


def test_the_backup_takes_over_from_a_spent_token_with_no_wait(run_job, github):
    github.tokens.add("ghp_backup_token")
    github.remaining[github.token] = 2
    assert "waiting" not in run_job(GITHUB_TOKEN_BACKUP="ghp_backup_token").stderr
    assert [call.request.token for call in github.calls[:3]] == [github.token, github.token, "ghp_backup_token"]


def test_a_token_that_github_echoes_is_not_shown(run_job, github):
    github.inject("dispatch", faults.answer(403, f"{github.token} may not"))
    done = run_job(expect=3)
    assert "*** may not" in done.stderr
    assert github.token not in done.stdout + done.stderr


def test_an_apps_token_is_renewed_before_it_expires(run_job, github):
    app = github.install_app(token_life=5)

    def outlast_a_token(_github, run):
        wait_until(lambda: len(app.tokens) > 1)
        run.upload("run-result", {"result.json": result_json()})

    github.runner = outlast_a_token
    run_job(**app.env)
    assert 401 not in [call.reply.status for call in github.calls]
    assert github.calls[-1].request.token == list(app.tokens)[-1]


def test_jobs_that_start_together_share_one_app_token(github, tmp_path):
    app = github.install_app()
    github.inject("installation", faults.delay(0.5))
    with Service(tmp_path, env=github.env | app.env) as service:
        jobs = [service.submit() for _ in range(20)]
        assert {service.wait(job)["verdict"] for job in jobs} == {"passed"}
    assert (len(app.tokens), len(github.calls_to("repository"))) == (1, 1)


def test_a_revoked_app_token_is_replaced(run_job, github):
    app = github.install_app()
    github.inject("dispatch", faults.answer(401, "Bad credentials"))
    run_job(**app.env)
    assert (len(app.tokens), len(github.runs)) == (2, 1)


def test_an_app_that_is_not_installed_says_so(run_job, github):
    github.inject("installation", faults.answer(404, "Not Found"))
    assert "install the App on acme/kernels" in run_job(**github.install_app().env, expect=3).stderr

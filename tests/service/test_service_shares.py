"""Profiles and traces behind links that need no login."""

import base64
import datetime
import gzip
import io
import json
import os
import pwd
import random
import re
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlencode

import pytest
from launching import wait_until
from serving import Service, refusal
from standin import StandIn, result_json, upload_zip
from support import EXAMPLES

TRACE = b'{"traceEvents": []}'
OWN_NAME = pwd.getpwuid(os.getuid()).pw_name


def uploading(files=None, **changes):
    """A runner whose profile run has these changes, and whose profile-data holds the files."""

    def runner(_github, run):
        result = json.loads(result_json(profile=True))
        result["runs"]["profile.0"].update(changes)
        if files is not None:
            run.upload("profile-data", files)
        run.upload("run-result", {"result.json": json.dumps(result)})
        run.finish()

    return runner


def trace_url_in(perfetto_url):
    return parse_qs(perfetto_url.partition("#!/?")[2])["url"][0]


def upload(service, body=TRACE, **query):
    answer = service.request("POST", f"/v1/traces?{urlencode(query)}", body)
    assert answer.status == 201, answer.body
    return answer.json


def test_nothing_behind_a_jobs_links_holds_its_source(kernelpad, service):
    config = json.loads(kernelpad("pack", EXAMPLES / "prefix-sum-python", "--mode", "profile", expect=0).stdout)
    config["sources"]["submission.py"] += "\nTRICK = 'my own trick'\n"
    job = service.wait(service.submit(config, local=True))
    run = job["result"]["runs"]["profile.0"]
    urls = (job["page_url"] + "job.json", run["trace_url"], run["share_url"])
    page, trace, profile = (service.request("GET", url).body for url in urls)

    archive = zipfile.ZipFile(io.BytesIO(profile))
    files = [page, trace, *map(archive.read, archive.namelist())]
    shown = b"".join(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data for data in files)
    assert job["verdict"] == "passed" and b"traceEvents" in shown and b"my own trick" not in shown


def test_a_profile_outlives_its_artifact(kernelpad, tmp_path):
    flags = ["--mode", "profile", "--trace-id", "same/id"]
    config = json.loads(kernelpad("pack", EXAMPLES / "softmax-cpp", *flags, expect=0).stdout)
    public = "https://kernels.example.test/pad"
    with StandIn(tmp_path) as github, Service(tmp_path, "--public-url", public + "/", env=github.env) as service:
        job = service.wait(service.submit(config, user="Ada L/../x"))
        artifact = github.runs[0].artifacts[0]
        artifact.expired = True
        service.kill()
        service.start()

        assert job["page_url"].startswith(public + "/s/")
        assert len(job["result"]["runs"]) == 2
        for key, run in job["result"]["runs"].items():
            assert (
                run["profile"]["download_url"]
                == f"{github.html_url}/actions/runs/{job['run']['id']}/artifacts/{artifact.id}"
            )
            assert service.request("GET", run["share_url"].removeprefix(public)).body == artifact.data
            assert run["perfetto_url"].startswith("https://ui.perfetto.dev/#!/?url=https%3A%2F%2F")
            url = trace_url_in(run["perfetto_url"])
            trace = service.request("GET", url.removeprefix(public))
            assert trace.body == zipfile.ZipFile(io.BytesIO(artifact.data)).read(f"{key}/trace.json.gz")
            assert (url, "?" in url, trace.headers["Access-Control-Allow-Origin"]) == (run["trace_url"], False, "*")
            assert not url.startswith(job["page_url"])
        assert sorted(path.name for path in service.data.glob("shares/*/*.gz")) == [
            "Ada_L_.._x_same_id_profile.1-trace.json.gz",
            "Ada_L_.._x_same_id_trace.json.gz",
        ]


def test_the_profile_that_kernelbots_runner_puts_in_the_result_is_kept(tmp_path):
    archive = upload_zip({"combined.pftrace": b"\n\0"})
    profile = {"profiler": "rocPROF", "trace": base64.b64encode(archive).decode(), "download_url": None}
    with StandIn(tmp_path, uploading(profile=profile)) as github, Service(tmp_path, env=github.env) as service:
        job = service.wait(service.submit())
        run = job["result"]["runs"]["profile.0"]

        assert service.request("GET", run["share_url"]).body == archive
        assert run["trace_url"].endswith(f"/{OWN_NAME}_{job['id']}_combined.pftrace")
        assert service.get(job["page_url"] + "job.json")["result"]["runs"]["profile.0"]["profile"]["trace"] == ""


@pytest.mark.parametrize(
    ("files", "cause"),
    [({"big": random.Random(1).randbytes(2 << 20)}, "limit of 1"), (b"no zip", "zip")],
    ids=["big", "no zip"],
)
def test_a_profile_that_cannot_be_kept_costs_only_its_links(tmp_path, files, cause):
    runner = uploading(files, share_url="https://forged.test/", trace_url="https://forged.test/")
    with StandIn(tmp_path, runner) as github, Service(tmp_path, "--quota-mib", 1, env=github.env) as service:
        result = service.wait(service.submit())["result"]

    assert result["verdict"] == "passed"
    assert "could not keep the profile" in result["warnings"][0]
    assert cause in result["warnings"][0]
    assert result["runs"]["profile.0"]["share_url"] is None
    assert "forged" not in json.dumps(result)
    assert [*service.data.glob("shares/*"), *service.data.glob("scratch/*")] == []


def test_a_trace_that_unpacks_beyond_the_limit_leaves_the_zip(tmp_path):
    runner = uploading({"profile.0/trace.json.gz": bytes(5 << 20)})
    with StandIn(tmp_path, runner) as github, Service(tmp_path, "--quota-mib", 1, env=github.env) as service:
        run = service.wait(service.submit())["result"]["runs"]["profile.0"]

        assert (service.request("GET", run["share_url"]).status, run["perfetto_url"]) == (200, None)
        assert "no link of its own" in run["warnings"][0]


def test_a_huge_result_reaches_the_api_but_not_the_page(service, github):
    github.runner = uploading(reason="x" * (5 << 20))
    job = service.wait(service.submit())
    shown = service.get(job["page_url"] + "job.json")["result"]

    assert len(job["result"]["runs"]["profile.0"]["reason"]) == 5 << 20
    assert (shown["verdict"], shown["runs"]) == ("passed", {})
    assert "too large" in shown["warnings"][0]


def test_an_uploaded_trace_is_named_and_never_run(tmp_path):
    page = b'[{"ph": "i", "name": "<script>alert(1)</script>"}]'
    with Service(tmp_path, "--allow-local") as service:
        named = upload(service, page, user="../ü", trace_id="a\r\nb", name="x" * 300 + ".html")
        plain = upload(service, gzip.compress(TRACE))
        answer = service.request("GET", named["url"])
        folder = named["url"].rpartition("/")[0]

        assert named["url"].endswith(f"/_.____a__b_{'x' * 59}.html")
        assert trace_url_in(named["perfetto_url"]) == named["url"]
        assert plain["url"].rpartition("/")[2].startswith(f"{OWN_NAME}_")
        assert plain["url"].endswith("_trace.json.gz")
        life = datetime.datetime.fromisoformat(plain["expires_at"]) - datetime.datetime.now(datetime.timezone.utc)
        assert round(life / datetime.timedelta(days=1)) == 28
        assert answer.headers["Content-Type"] == "application/octet-stream"
        assert answer.headers["Content-Disposition"].startswith("attachment")
        assert "sandbox" in answer.headers["Content-Security-Policy"]
        for name in ("..%2F..%2Fkernelpad.db", "%2E%2E", ".", "other", "a%00"):
            assert service.request("GET", f"{folder}/{name}").status == 404
        assert "empty" in service.request("POST", "/v1/traces", b"").json["detail"]


def test_only_traces_are_taken(service):
    # Two packets. The second holds a time and a text with line ends, which must not be read as text.
    perfetto = b"\n\0" + b"\n\x08\x40\x80\x01\x12\x03\r\n\r"
    for trace in (TRACE, b'\n[{"ph": "X", "ts": 1}, {}]', perfetto, gzip.compress(perfetto) * 2):
        assert service.request("GET", upload(service, trace)["url"]).body == trace
    for other in (
        b"<html>",
        b"\nany text",
        upload_zip({"trace.json": TRACE}),
        gzip.compress(b"\x7fELF"),
        b'{"name": "package"}',
        b'[{"name": "no event"}]',
        TRACE + b"PK\3\4",
        perfetto[2:] + b"PK\3\4",
        perfetto[2:-1],
        gzip.compress(perfetto)[:-4],
    ):
        assert "no trace" in refusal(service.request("POST", "/v1/traces", other), 400)
    assert (len(list(service.data.glob("shares/*"))), list(service.data.glob("scratch/*"))) == (4, [])


def test_an_upload_is_not_written_by_the_thread_that_serves_requests(service):
    counters = Path(f"/proc/{service.process.pid}/task/{service.process.pid}/io")
    if not counters.exists():
        pytest.skip("this kernel does not count what each thread writes")

    def written():
        return int(re.search(r"wchar: (\d+)", counters.read_text())[1])

    large, before = TRACE.ljust(3 << 20), written()
    url = upload(service, large)["url"]

    assert written() - before < len(large) / 10
    assert service.request("GET", url).body == large


def test_a_trace_that_the_database_refuses_leaves_no_files(service):
    with closing(sqlite3.connect(service.data / "kernelpad.db")) as database, database:
        database.execute("CREATE TRIGGER refuse BEFORE INSERT ON shares BEGIN SELECT raise(ABORT, 'no'); END")

    assert service.request("POST", "/v1/traces", TRACE).status == 503
    assert [*service.data.glob("shares/*"), *service.data.glob("scratch/*")] == []


def test_the_quota_keeps_what_was_promised_and_refuses_what_is_new(tmp_path):
    large = TRACE.ljust(400 << 10)
    runner = uploading({"noise": random.Random(1).randbytes(400 << 10)})
    with StandIn(tmp_path, runner) as github, Service(tmp_path, "--quota-mib", 1, env=github.env) as service:
        kept = [upload(service, large) for _ in range(2)]
        service.kill()
        (service.data / "shares" / "half-done").mkdir()
        service.start()

        assert "quota" in refusal(service.request("POST", "/v1/traces", large), 507)
        assert "quota" in refusal(service.request("POST", "/v1/traces", iter([large])), 507)
        assert service.request("POST", "/v1/traces", TRACE.ljust(2 << 20)).status == 413
        result = service.wait(service.submit())["result"]
        run = result["runs"]["profile.0"]
        assert (result["verdict"], run["share_url"], "quota" in result["warnings"][0]) == ("passed", None, True)
        assert run["profile"]["download_url"].startswith(github.html_url)
        assert [service.request("GET", trace["url"]).status for trace in kept] == [200, 200]
        assert len(list(service.data.glob("shares/*"))) == 2
        assert "kernelpad_shares_refused_total 3\n" in service.request("GET", "/metrics").body.decode()

        assert service.request("DELETE", f"/v1/traces/{kept[0]['id']}").status == 204
        upload(service, large)


def test_deleting_removes_the_data_and_ends_the_links(service, github):
    github.runner = uploading({"profile.0/trace.json.gz": gzip.compress(TRACE)}, reason="a word of the result")
    job, local = (service.wait(each) for each in (service.submit(), service.submit(local=True)))
    trace, other = upload(service), upload(service)
    run = job["result"]["runs"]["profile.0"]
    paths = [f"/v1/jobs/{job['id']}", f"/v1/jobs/{local['id']}", f"/v1/traces/{trace['id']}"]
    links = [job["page_url"], job["page_url"] + "job.json", run["share_url"], run["trace_url"], trace["url"]]
    links += [f"{path}/artifacts" for path in paths[:2]]
    assert {service.request("GET", link).status for link in links} == {200}

    assert [service.request("DELETE", path).status for path in paths * 2] == [204] * 3 + [404] * 3
    assert not any(b"a word of the result" in file.read_bytes() for file in service.data.glob("*.db*"))
    assert [path.name for path in (*service.data.glob("shares/*"), *service.data.glob("runs/*"))] == [other["id"]]
    assert {service.request("GET", link).status for link in links} == {404}
    service.kill()
    service.start()
    assert {service.request("GET", link).status for link in links} == {404}
    assert service.request("GET", other["url"]).status == 200


def test_what_has_expired_is_deleted(tmp_path):
    runner = uploading({"profile.0/trace.json.gz": gzip.compress(TRACE)}, reason="a word of the result")
    with (
        StandIn(tmp_path, runner) as github,
        Service(tmp_path, "--allow-local", "--keep-days", 0.00001, env=github.env) as service,
    ):
        github.runner = lambda _github, _run: None
        unfinished = service.wait(service.submit(), "queued")
        github.runner = runner
        jobs = [service.submit(), service.submit(local=True)]
        link = upload(service)["url"]
        wait_until(lambda: [job["id"] for job in service.get("/v1/jobs")["jobs"]] == [unfinished["id"]])
        wait_until(lambda: not [*service.data.glob("shares/*"), *service.data.glob("runs/*/*")])

        for path in (link, *(job["page_url"] + "job.json" for job in jobs), f"/v1/jobs/{jobs[0]['id']}"):
            assert service.request("GET", path).status == 404
        assert "finished as passed" in service.log
        assert not any(b"a word of the result" in file.read_bytes() for file in service.data.glob("*.db*"))

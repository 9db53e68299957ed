"""The service's artifact index, against the stand-in."""

import contextlib
import hashlib
import http.client
import io
import json
import os
import random
import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from launching import wait_until
from serving import Service
from standin import faults, scripted, upload_zip
from support import EXAMPLES

MIB = 1 << 20
NOISE = random.Random(1).randbytes(24 * MIB)
FILES = {"large.bin": NOISE, "größe/a b+c.txt": b"hello", "empty": b"", "medium.bin": NOISE[:MIB]}
STORED = upload_zip(FILES, stored=True)
STREAMS_AT_ONCE = 12


@pytest.fixture
def run(github):
    return github.add_run()


@pytest.fixture
def get(service, run):
    return lambda path="", method="GET": service.request(method, f"/v1/runs/{run.id}/artifacts{path}")


@pytest.fixture
def begin_reading(service, run):
    """Gives the reply to a request for the large file, with its body unread."""
    with contextlib.ExitStack() as stack:

        def begin():
            connection = stack.enter_context(contextlib.closing(service.connect()))
            headers = {"Authorization": f"Bearer {service.token}", "Connection": "close"}
            connection.request("GET", f"/v1/runs/{run.id}/artifacts/data/files/large.bin", headers=headers)
            return stack.enter_context(connection.getresponse())

        yield begin


def whole_downloads(github):
    return sum("Range" not in request.headers for request in github.storage.requests)


def is_cut(get, path):
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        get(path)
    return True


def test_the_index_is_the_one_that_the_command_prints(kernelpad, get, github, run):
    run.upload("data", {"a": "x"})
    run.upload("old", {"a": "x"}).expired = True
    index = get().json
    assert index == json.loads(kernelpad("artifacts", run.id, "--json", env=github.env, expect=0).stdout)
    artifact = index["artifacts"][0]
    assert artifact["public_download_url"] == f"{github.html_url}/actions/runs/{run.id}/artifacts/{artifact['id']}"
    assert artifact["archive_download_url"] == f"{github.repo_api_url}/actions/artifacts/{artifact['id']}/zip"


def test_those_who_ask_together_share_one_request(get, github, run):
    run.upload("data", STORED).created -= 2 * 3600
    github.inject("*", faults.delay(0.2), times=None)
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(get, ["", "/data/files", "/data/files/empty", "/data/files/medium.bin"] * 8))
    assert {answer.status for answer in answers} == {200}
    assert [call.route for call in github.calls] == ["run", "run_artifacts", "artifact_link"]


def test_a_new_upload_of_a_run_that_is_going_turns_up(get, run):
    run.status = "in_progress"
    assert get().json == {"artifacts": []}
    run.upload("data", {"a": "x"})
    wait_until(lambda: get().json["artifacts"])


def test_a_missing_run_is_remembered_for_a_moment(get, github, run):
    github.runs.remove(run)
    assert [get().status for _ in range(20)] == [404] * 20
    assert len(github.calls) < 10
    github.runs.append(run)
    wait_until(lambda: get().status == 200)


def test_a_finished_job_shows_no_index_from_before_its_end(service, github):
    github.runner = lambda _github, run: run.start()
    job = service.wait(service.submit(), "running")
    path = f"/v1/jobs/{job['id']}/artifacts"
    assert service.get(path) == {"artifacts": []}
    scripted()(github, github.runs[0])
    service.wait(job)
    assert [artifact["name"] for artifact in service.get(path)["artifacts"]] == ["run-result"]
    assert service.get(f"{path}/run-result/files/result.json")["success"]


def test_a_job_without_a_run_has_an_empty_index(service, github):
    github.inject("dispatch", faults.answer(422, "inputs are too large"))
    path = f"/v1/jobs/{service.wait(service.submit())['id']}/artifacts"
    assert service.get(path) == {"artifacts": []}
    assert service.request("GET", f"{path}/run-result/files").status == 404


@pytest.fixture
def local_index(kernelpad, service):
    config = json.loads(kernelpad("pack", EXAMPLES / "prefix-sum-python", "--mode", "test", expect=0).stdout)
    return f"/v1/jobs/{service.wait(service.submit(config, local=True))['id']}/artifacts"


def test_a_local_job_has_its_index_too(service, local_index):
    [artifact] = service.get(local_index)["artifacts"]
    job = service.get(local_index.removesuffix("/artifacts"))
    assert job["result"]["artifacts"] == [artifact]
    assert artifact["public_download_url"] == job["page_url"] + "#artifacts"
    stored = service.request("GET", artifact["archive_download_url"]).body
    assert "sha256:" + hashlib.sha256(stored).hexdigest() == artifact["digest"]
    assert service.get(f"{local_index}/run-result/files/result.json")["runs"]["test"]["run"]["passed"]


def test_a_local_artifact_that_was_removed_is_gone(service, local_index):
    service.get(local_index)
    [stored] = service.data.rglob("run-result.zip")
    stored.unlink()
    assert service.request("GET", f"{local_index}/run-result/files").status == 410


def test_without_github_no_run_can_be_read(tmp_path):
    with Service(tmp_path, "--allow-local") as service:
        answer = service.request("GET", "/v1/runs/7/artifacts")
    assert (answer.status, "not set up for github" in answer.json["detail"]) == (404, True)


def test_a_small_file_moves_few_bytes(get, github, run):
    run.upload("data", STORED)
    assert get("/data/files").json == {"files": [{"name": name, "size": len(FILES[name])} for name in sorted(FILES)]}
    assert get("/data/files/gr%C3%B6%C3%9Fe/a%20b+c.txt").body == b"hello"
    assert get("/data/files/empty").body == b""
    assert github.storage.bytes_sent < MIB / 2


@pytest.mark.parametrize("stored", [True, False])
def test_a_large_file_is_streamed_in_ranges(get, github, run, stored):
    content = NOISE[: 3 * MIB] + b"text" * MIB
    run.upload("data", upload_zip({"a": "first", "large.bin": content, "z": "last"}, stored=stored))
    github.inject("storage", faults.delay(0), times=4)
    github.inject("storage", faults.cut_short)
    assert get("/data/files/large.bin").body == content
    assert get("/data/files/large.bin", "HEAD").headers["Content-Length"] == str(len(content))
    assert whole_downloads(github) == 0


def test_the_newest_of_a_name_is_read_and_an_id_picks_another(get, run):
    old = run.upload("data", {"a": "old"})
    old.created -= 100
    run.upload("data", {"a": "new"})
    assert (get("/data/files/a").body, get(f"/{old.id}/files/a").body) == (b"new", b"old")


def test_a_browser_only_saves_a_file(get, run):
    run.upload("data", {'x/a"\r\nSet-Cookie: b.html': "<script>alert(1)</script>"})
    headers = get("/data/files/x/a%22%0D%0ASet-Cookie:%20b.html").headers
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["Content-Disposition"] == "attachment; filename*=UTF-8''a%22%0D%0ASet-Cookie%3A%20b.html"
    assert (headers["X-Content-Type-Options"], headers["Set-Cookie"]) == ("nosniff", None)
    assert "sandbox" in headers["Content-Security-Policy"]


def test_what_is_not_there_is_told_apart(service, get, github, run):
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("folder/", "")
        archive.writestr(link, "elsewhere")
    run.upload("data", data.getvalue())
    run.upload("old", {"a": "x"}).expired = True
    run.upload("just-expired", STORED)

    assert get("/data/files").json == {"files": []}
    assert [get(f"/data/files/{name}").status for name in ("absent", "link", "folder/", "../data")] == [404] * 4
    assert (get("/other/files").status, "data" in get("/other/files").json["hint"]) == (404, True)
    assert get("/old/files").status == 410
    github.inject("artifact_link", faults.answer(410, "Artifact has expired"))
    assert get("/just-expired/files").status == 410
    assert service.request("GET", "/v1/runs/seven/artifacts").status == 400
    assert service.request("GET", "/v1/jobs/unknown/artifacts").status == 404
    assert service.request("GET", f"/v1/runs/{run.id}/artifacts", headers={"Authorization": None}).status == 401


def test_a_refusal_by_github_is_502(get, github):
    github.denied.add("actions=read")
    assert (get().status, "not accessible" in get().json["detail"]) == (502, True)


def test_an_outage_is_503(get, github):
    # Too long to wait for, so the client gives up at once.
    github.inject("*", faults.answer(503, headers={"Retry-After": 86400}), times=None)
    answer = get()
    assert (answer.status, int(answer.headers["Retry-After"]) > 0) == (503, True)


@pytest.mark.parametrize("old_uploader", [False, True])
def test_without_ranges_an_artifact_is_downloaded_once(service, get, github, run, old_uploader):
    run.upload("data", STORED, old_uploader=old_uploader)
    if not old_uploader:
        github.inject("storage", faults.ignore_range, times=None)
    assert get("/data/files/large.bin").body == NOISE
    assert get("/data/files/medium.bin").body == NOISE[:MIB]
    assert len(github.storage.requests) == 2


@pytest.mark.parametrize("size", [0, 3, 3 * MIB])
def test_an_artifact_that_is_no_zip_is_one_file_of_its_name(get, github, run, size):
    run.upload("report.bin", NOISE[:size])
    assert get("/report.bin/files").json == {"files": [{"name": "report.bin", "size": size}]}
    assert get("/report.bin/files/report.bin").body == NOISE[:size]
    assert whole_downloads(github) == (size < MIB)


@pytest.mark.parametrize("name", ["data", "medium.bin"])
def test_damage_on_the_way_cuts_the_reply_and_the_next_is_whole(get, github, run, name):
    run.upload(name, STORED if name == "data" else NOISE[:MIB])
    assert get(f"/{name}/files").status == 200
    github.inject("storage", faults.delay(0))
    github.inject("storage", faults.damage())
    assert is_cut(get, f"/{name}/files/medium.bin")
    assert get(f"/{name}/files/medium.bin").body == NOISE[:MIB]


def test_a_small_file_that_was_uploaded_damaged_is_502(get, run):
    run.upload("data", STORED.replace(b"hello", b"jello"))
    answer = get("/data/files/gr%C3%B6%C3%9Fe/a%20b+c.txt")
    assert (answer.status, "CRC" in answer.json["detail"]) == (502, True)


def test_slow_readers_fetch_little_and_hold_up_neither_jobs_nor_small_files(service, get, github, run, begin_reading):
    run.upload("data", STORED)
    replies = [begin_reading() for _ in range(STREAMS_AT_ONCE)]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(get, "/data/files/medium.bin")
        assert get("/data/files/empty").status == 200
        assert service.wait(service.submit())["verdict"] == "passed"
        assert not waiting.done() or waiting.result().status == 503
        assert github.storage.bytes_sent < STREAMS_AT_ONCE * len(NOISE) / 2
        if os.environ.get("KERNELPAD_TEST_ALL"):
            # The refusal comes after ten seconds.
            assert (waiting.result().status, waiting.result().headers["Retry-After"]) == (503, "5")
        replies[0].close()
    assert get("/data/files/medium.bin").body == NOISE[:MIB]
    assert replies[1].read() == NOISE


def test_a_reader_that_leaves_while_the_storage_is_out_frees_its_permit(get, github, run, begin_reading):
    run.upload("data", STORED)
    get("/data/files")
    github.inject("storage", faults.answer(503, headers={"Retry-After": 600}), times=STREAMS_AT_ONCE)
    before = len(github.storage.requests)
    replies = [begin_reading() for _ in range(STREAMS_AT_ONCE)]
    wait_until(lambda: len(github.storage.requests) == before + STREAMS_AT_ONCE)
    for reply in replies:
        reply.close()
    assert get("/data/files/medium.bin").body == NOISE[:MIB]


def test_the_cache_lets_go_of_what_was_used_longest_ago(get, github, run):
    for number in range(140):
        run.upload(str(number), NOISE[:250_000])
        run.artifacts[-1].created -= 2 * 3600
    for number in (*range(140), 139, 100):
        assert get(f"/{number}/files").status == 200
    assert len(github.storage.requests) == 140
    get("/0/files")
    assert len(github.storage.requests) == 141

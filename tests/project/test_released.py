"""What a release stored opens, whole, in every later one."""

import gzip
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from launching import scripted_config
from serving import Service, refusal
from standin import StandIn, result_json, scripted

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(params=sorted(RELEASED.glob("version-*")), ids=lambda path: path.name)
def stored(request):
    return request.param


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_a_result_keeps_every_value(kernelpad, stored):
    printed = json.loads(kernelpad("report", stored / "result.json", "--json", expect=0).stdout)

    assert holds(printed, json.loads((stored / "result.json").read_text()))


def test_records_give_the_times_of_their_result(kernelpad, stored):
    done = kernelpad("compare", stored / "records.json", stored / "result.json", "--json", expect=0)

    assert [case["change_percent"] for case in json.loads(done.stdout)["cases"]] == pytest.approx([0, 0], abs=1e-9)


def test_a_trace_keeps_every_slice(kernelpad, stored, tmp_path):
    def slices(text):
        return sorted((event["name"], event["dur"]) for event in json.loads(text)["traceEvents"] if event["ph"] == "X")

    kernelpad("trace", stored / "trace.json.gz", "-o", "again.json", expect=0)

    assert slices((tmp_path / "again.json").read_text()) == slices(
        gzip.decompress((stored / "trace.json.gz").read_bytes())
    )


@pytest.mark.parametrize("sample", sorted(RELEASED.glob("service-*")), ids=lambda path: path.name)
def test_a_service_keeps_its_jobs_and_links_and_finishes_what_was_left(tmp_path, sample):
    """data.tar.gz is the folder of a killed service, and jobs.json its last answer to GET /v1/jobs."""
    public = "https://kernels.example.org"
    with tarfile.open(sample / "data.tar.gz") as archive:
        archive.extractall(tmp_path)
    waiting, queued, finished = json.loads((sample / "jobs.json").read_text())["jobs"]
    with StandIn(tmp_path, scripted()) as github:
        github.add_run()
        github.add_run({"run-result": {"result.json": result_json("while it was away")}})
        with Service(tmp_path, "--public-url", public, env=github.env) as service:
            assert holds(service.job(finished), finished)
            assert service.get(finished["page_url"].removeprefix(public) + "job.json")["verdict"] == "passed"
            trace = service.request("GET", finished["result"]["runs"]["profile.0"]["trace_url"].removeprefix(public))
            assert trace.body == (RELEASED / "version-1" / "trace.json.gz").read_bytes()

            assert service.wait(queued)["result"]["system"]["hostname"] == "while it was away"
            assert service.wait(waiting)["result"]["system"]["hostname"] == waiting["task"]
        assert len(github.runs) == 3


def test_a_database_of_version_1_gets_owners_and_keeps_a_large_result(tmp_path: Path) -> None:
    with tarfile.open(RELEASED / "service-1" / "data.tar.gz") as archive:
        archive.extractall(tmp_path)
    jobs = json.loads((RELEASED / "service-1" / "jobs.json").read_text())["jobs"]
    finished, file = jobs[-1], tmp_path / "data" / "kernelpad.db"
    large = {**finished["result"], "warnings": [f"ü€{number}" for number in range(100_001)]}
    with closing(sqlite3.connect(file)) as database, database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("UPDATE results SET whole = ?1, for_page = ?1", [json.dumps(large, ensure_ascii=False)])

    with StandIn(tmp_path, scripted()) as github:
        github.add_run(), github.add_run()
        with Service(tmp_path, "--user-mib", 2, env=github.env) as service:
            owner = service.as_user("sample")
            assert holds(owner.job(finished)["result"], large)
            assert holds(service.get("/s/" + finished["page_url"].split("/s/")[1] + "job.json")["result"], large)
            assert [job["id"] for job in owner.get("/v1/jobs")["jobs"]] == [job["id"] for job in jobs]
            assert service.as_user("other").get("/v1/jobs")["jobs"] == []
            more = owner.request("POST", "/v1/jobs", {"config": scripted_config(), "gpu": "CPU"})
            assert "a user's limit" in refusal(more, 507)
    with closing(sqlite3.connect(file)) as database:
        pragmas = ("user_version", "auto_vacuum", "integrity_check")
        assert [database.execute(f"PRAGMA {name}").fetchone()[0] for name in pragmas] == [4, 1, "ok"]

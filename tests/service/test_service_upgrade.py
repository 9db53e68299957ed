"""What only one version of the database holds. tests/project/test_released.py opens the samples of every version."""

import json
import sqlite3
import tarfile
from contextlib import closing

from serving import Service
from support import ROOT

SAMPLE = ROOT / "tests/released/service-2"


def test_a_result_that_was_cut_into_rows_and_a_token_are_kept(tmp_path, github):
    with tarfile.open(SAMPLE / "data.tar.gz") as archive:
        archive.extractall(tmp_path)
    jobs = json.loads((SAMPLE / "jobs.json").read_text())["jobs"]
    stdout = jobs[-1]["result"]["runs"]["profile.0"]["run"]["stdout"]
    file = tmp_path / "data" / "kernelpad.db"
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("SELECT count(*) FROM result_pieces").fetchone() == (6,)

    with Service(tmp_path, env=github.env) as service:
        service.token = json.loads((SAMPLE / "token.json").read_text())["token"]
        page = "/s/" + jobs[-1]["page_url"].split("/s/")[1] + "job.json"
        for job in (service.job(jobs[-1]), service.get(page)):
            assert job["result"]["runs"]["profile.0"]["run"]["stdout"] == stdout
            assert job["outcome"] == job["result"]["summary"]["outcome"] == "passed"
        assert [job["id"] for job in service.get("/v1/jobs")["jobs"]] == [job["id"] for job in jobs]
        assert service.request("GET", "/v1/tokens").status == 403
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_a_job_of_version_3_gets_its_host_as_its_machine(tmp_path, github):
    with tarfile.open(ROOT / "tests/released/service-3/data.tar.gz") as archive:
        archive.extractall(tmp_path)
    with Service(tmp_path, env=github.env) as service:
        [job] = service.get("/v1/jobs?machine=finished")["jobs"]
    assert job["machine"] == job["result"]["system"]["hostname"] == "finished"
    assert job["discarded_runs"] == []

"""A private job's result is sealed: the public gets its verdict, and its sender the rest."""

import io
import json
import threading
import zipfile

import pytest
from launching import scripted_config
from runner_support import python_job
from standin.runners import real_runner

SEED = "918273645"
TELLS_THE_SEED = "return 'the seed is ' + os.environ['POPCORN_SEED']"


def private_job(body="pass", **keys):
    return python_job(body, mode="private", seed=int(SEED), **{"benchmarks": [{"n": 1234}], **keys})


def published(run):
    return zipfile.ZipFile(io.BytesIO(run.artifacts[-1].data)).read("result.json").decode()


@pytest.fixture
def run_job(kernelpad, github, tmp_path):
    github.runner, github.is_private = real_runner, True

    def run(config, *flags, expect, **variables):
        (tmp_path / "job.json").write_text(json.dumps(config))
        arguments = ("run", "--config", "job.json", "--gpu", "CPU", *flags)
        return kernelpad(*arguments, env=github.env | variables, expect=expect).stdout

    return run


def test_the_sender_gets_the_times_and_everyone_else_the_verdict(run_job, kernelpad, github, tmp_path):
    result = json.loads(run_job(private_job(), "--json", expect=0))
    [run] = github.runs
    assert result["score"] == pytest.approx(1.234e-3) and "sealed" not in result
    assert result["runs"]["leaderboard"]["run"]["result"]["benchmark.0.mean"] == "1234000"
    assert result["workflow_run"]["id"] == run.id and result["artifacts"]

    public = json.loads(published(run))
    assert (public["verdict"], public["score"], public["runs"]) == ("passed", None, {})
    assert run.log == "building\nverdict: passed\n"
    (tmp_path / "result.json").write_text(published(run))
    for arguments in (("watch", run.id), ("report", "result.json")):
        shown = kernelpad(*arguments, env=github.env, expect=0).stdout
        assert "Verdict: passed\n" in shown and "is sealed" in shown


def test_all_failures_of_one_verdict_look_alike_in_public(run_job, github):
    cases = {"tests": [{"n": n} for n in range(1, 9)]}
    shown = run_job(private_job(TELLS_THE_SEED, **cases), expect=1)
    run_job(private_job("print('x' * 9999, file=sys.stderr); return sys.argv[1] == 'leaderboard'", **cases), expect=1)
    assert f"test 0 (n: 1) failed: the seed is {SEED}" in shown

    first, second = (json.loads(published(run)) for run in github.runs)
    assert len(first.pop("sealed")) == len(second.pop("sealed"))
    assert first == second and first["verdict"] == "wrong_answer"
    assert github.runs[0].log == github.runs[1].log
    assert github.runs[0].config["result_key"] != github.runs[1].config["result_key"]


def test_a_workflow_does_not_print_why_it_failed(run_job):
    assert SEED not in run_job(private_job(TELLS_THE_SEED), "--json", expect=1, GITHUB_ACTIONS="true")


def test_a_result_sealed_to_another_job_is_an_error(run_job, github):
    run_job(private_job(), expect=0)

    def replay(_github, run):
        run.upload("run-result", {"result.json": published(github.runs[0])})
        run.finish()

    github.runner = replay
    assert "another job's key" in json.loads(run_job(private_job(), "--json", expect=3))["error"]


def test_a_runner_that_cannot_seal_still_gives_its_result(service):
    job = service.wait(service.submit(scripted_config(mode="private", benchmarks=[{"size": 1}])))
    assert job["verdict"] == "passed" and job["result"]["runs"]
    assert "did not seal" in job["result"]["warnings"][0]


def test_the_service_keeps_the_key_over_a_crash_and_no_longer_than_the_job(service, github):
    restarted = threading.Event()
    github.runner, github.is_private = lambda *run: restarted.wait(120) and real_runner(*run), True

    def has_key():
        return any(b'"private_key"' in file.read_bytes() for file in service.data.glob("*.db*"))

    jobs = [service.wait(service.submit(private_job(body)), "queued") for body in ("pass", TELLS_THE_SEED)]
    assert has_key() and "private_key" not in str(jobs)
    service.kill()
    service.start()
    restarted.set()
    passed, failed = (service.wait(job) for job in jobs)

    assert passed["score"] == pytest.approx(1.234e-3)
    assert f"the seed is {SEED}" in failed["result"]["private_failure"]
    page = service.get(failed["page_url"] + "job.json")
    assert page == {"state": "finished", "mode": "private", "verdict": "wrong_answer"}
    assert SEED not in service.log and not has_key()

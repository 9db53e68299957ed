"""`kernelpad run --server` and `kernelpad view --upload`, against the real service."""

import json
import os
import pwd
import signal
import threading
import urllib.request
from urllib.parse import quote

import pytest
from launching import job_arguments, read_until, start_kernelpad, wait_until
from played_machines import PlayedMachines, ranked_config, run_all
from serving import Service
from standin import faults, scripted
from standin.gateway import Gateway
from standin.web import Reply
from stored_results import store
from support import EXAMPLES, NOWHERE
from traces import kineto, training_step

TASK = EXAMPLES / "prefix-sum-python"
USER = pwd.getpwuid(os.geteuid()).pw_name


@pytest.fixture
def service(tmp_path, github):
    settings = tmp_path / "service.yml"
    settings.write_text("gpus: {H200: {runtime: CUDA, arch: 90a, workflow: nvidia_workflow.yml}}")
    with Service(tmp_path, "--allow-local", "--settings", settings, env=github.env) as service:
        yield service


@pytest.fixture
def remote(kernelpad, service):
    """As `kernelpad`, with the service's address and token, and nothing about GitHub."""
    env = {"KERNELPAD_API_TOKEN": service.token}
    return lambda *arguments, url=service.url, **options: kernelpad(*arguments, "--server", url, env=env, **options)


@pytest.fixture(scope="module", autouse=True)
def run_with_wrong_address(tmp_path_factory):
    """It keeps trying for 10 s, so it is started before the other tests and runs beside them."""
    folder = tmp_path_factory.mktemp("wrong-address")
    with start_kernelpad(
        folder, [*job_arguments(folder), "--server", NOWHERE], {"KERNELPAD_API_TOKEN": "t"}
    ) as process:
        yield process
        process.kill()


def start_job(folder, service, url=None):
    arguments = [*job_arguments(folder), "--json", "--server", url or service.url]
    return start_kernelpad(folder, arguments, {"KERNELPAD_API_TOKEN": service.token})


def jobs_of(service):
    return service.get("/v1/jobs")["jobs"]


def test_a_run_prints_its_page_and_the_services_result(remote, service, github, tmp_path):
    done = remote(*job_arguments(tmp_path), "--json", expect=0)
    [job] = jobs_of(service)
    assert json.loads(done.stdout) == job["result"]
    assert (job["user"], job["local"]) == (USER, False)
    assert f"job {job['id']}: {job['page_url']}" in done.stderr
    assert f"run {github.runs[0].id}: {job['run']['html_url']}" in done.stderr


def test_a_local_job_has_a_report_with_shared_links_and_records(remote, service, github, tmp_path):
    flags = ["--local", "--mode", "benchmark", "--profile", "--benchmark", 0, "--records", "records"]
    report = remote("run", TASK, *flags, expect=0).stdout
    profile = jobs_of(service)[0]["result"]["runs"]["profile.0"]
    assert all(text in report for text in ("Verdict: passed", profile["share_url"], profile["perfetto_url"]))
    assert list((tmp_path / "records").glob("*.json"))
    assert not github.runs and not (tmp_path / "home" / "kernelpad" / "state" / "runs").exists()


@pytest.mark.parametrize(("flags", "seconds"), [([], 1), (["--queue-timeout", 1], 100)])
def test_the_services_queue_timeout_holds_unless_one_is_given(kernelpad, github, tmp_path, flags, seconds):
    github.runner = scripted(queued=None)
    with Service(tmp_path, "--queue-timeout", seconds, env=github.env) as service:
        done = kernelpad(*job_arguments(tmp_path), *flags, "--server", service.url, env=service.env, expect=3)

    assert "the queue timeout of 1 s" in done.stderr


def test_a_local_jobs_files_are_fetched_by_its_entry_its_id_or_its_link(remote, kernelpad, service, tmp_path):
    report = remote("run", EXAMPLES / "softmax-cpp", "--local", "--mode", "compile", "--emit", "asm", expect=0).stdout
    [job] = jobs_of(service)
    assert "file:" not in report

    index = json.loads(remote("artifacts", job["id"], "--json", expect=0).stdout)["artifacts"]
    files = json.loads(remote("download", "@last", "build-output", "--dir", "out", "--json", expect=0).stdout)["files"]

    assert {artifact["name"] for artifact in index} == {"run-result", "build-output"}
    listing = remote("download", job["page_url"], "build-output", "--file", files[0], expect=0).stdout
    assert listing == (tmp_path / "out" / files[0]).read_text() and ".text" in listing
    assert "it has: build-output, run-result" in remote("download", job["id"], "ptx", "--dir", "out", expect=3).stderr
    assert "add --server" in kernelpad("download", "@last", "build-output", "--dir", "out", expect=2).stderr


def test_a_job_that_is_measured_again_says_so_and_is_listed_by_its_machine(remote, service, github, tmp_path):
    github.runner = PlayedMachines(off={"slow": 1.5})
    run_all(service, [ranked_config()] * 8)
    store(tmp_path / "config.json", ranked_config(0, ["slow", "third"]))

    done = remote("run", "--config", "config.json", "--gpu", "CPU", expect=0)

    cause = "the machine slow was 50.0% slower than usual"
    assert f"a run gave no score: {cause}\n" in done.stderr and f"measuring again (run 2 of 3): {cause}" in done.stderr
    assert "machine: third" in done.stdout
    [entry] = json.loads(remote("history", "--machine", "third", "--json", expect=0).stdout)["runs"]
    assert entry["id"] == jobs_of(service)[0]["page_url"]


def test_a_wrong_answer_exits_with_1(remote):
    assert "Verdict: wrong_answer" in remote("run", TASK, TASK / "wrong.py", "--local", expect=1).stdout


def test_a_run_with_no_result_fails_as_a_direct_one_does(remote, kernelpad, github, tmp_path):
    github.runner = scripted(uploads=())
    github.on_dispatch = lambda run: setattr(run, "finish", lambda: type(run).finish(run, "failure"))
    arguments = [*job_arguments(tmp_path), "--json"]
    direct = kernelpad(*arguments, env=github.env, expect=3).stdout
    first = github.runs[0].id
    assert remote(*arguments, expect=3).stdout == direct.replace(str(first), str(first + 1))


def test_the_gpus_are_the_services(remote, github, tmp_path):
    remote(*job_arguments(tmp_path, "h200"), expect=0)
    (tmp_path / "kernel.py").write_text("#!POPCORN gpu H200\n")
    remote("run", TASK, "kernel.py", expect=0)
    assert [(run.config["runtime"], run.config["arch"]) for run in github.runs] == [("CUDA", "90a")] * 2
    assert "H200" in remote(*job_arguments(tmp_path, "TPU"), expect=2).stderr


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_restart_is_waited_out(service, github, tmp_path, ending):
    release = threading.Event()
    github.runner = lambda github, run: release.wait(120) and scripted()(github, run)
    with start_job(tmp_path, service) as process:
        read_until(process, "queued")
        getattr(service, ending)()
        read_until(process, "waiting for the service")
        release.set()
        service.start()
        assert json.loads(process.communicate()[0])["verdict"] == "passed"
    assert (process.returncode, len(github.runs)) == (0, 1)


def test_lost_answers_and_a_busy_service_start_the_job_once(remote, service, github, tmp_path):
    with Gateway(service) as gateway:
        gateway.faults += [faults.answer(429, headers={"Retry-After": 1}), *map(faults.answer_after_acting, (0, 502))]
        remote(*job_arguments(tmp_path), url=gateway.url, expect=0)
    assert (len(gateway.submissions), len(jobs_of(service)), len(github.runs)) == (4, 1, 1)


def test_ctrl_c_cancels_the_job(service, github, tmp_path):
    github.runner = scripted(running=None)
    with start_job(tmp_path, service) as process:
        read_until(process, "running")
        process.send_signal(signal.SIGINT)
        answer = json.loads(process.communicate()[0])
    assert (process.returncode, answer["verdict"], github.runs[0].conclusion) == (130, "cancelled", "cancelled")
    assert answer["error"].endswith("was cancelled")


@pytest.mark.parametrize("arrives", [True, False])
def test_ctrl_c_during_the_submission_leaves_no_job_going(service, github, tmp_path, arrives):
    def fault(_request, proceed):
        if arrives:
            proceed()
        kind = "text/html" if arrives else "application/problem+json"
        return Reply(503, b'{"detail": "busy"}', {"Retry-After": 300, "Content-Type": kind})

    github.runner = scripted(queued=None)
    with Gateway(service) as gateway:
        gateway.faults.append(fault)
        with start_job(tmp_path, service, gateway.url) as process:
            read_until(process, "waiting for the service")
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert process.returncode == 130
    assert [job["verdict"] for job in jobs_of(service)] == ["cancelled"] * arrives


def test_a_job_that_someone_else_cancels_exits_with_3(service, github, tmp_path):
    github.runner = scripted(queued=None)
    with start_job(tmp_path, service) as process:
        wait_until(lambda: github.runs)
        service.request("POST", f"/v1/jobs/{jobs_of(service)[0]['id']}/cancel")
        assert json.loads(process.communicate()[0])["verdict"] == "cancelled"
    assert process.returncode == 3


def test_refusals_name_their_cause(kernelpad, github, tmp_path):
    with Service(tmp_path, env=github.env) as service:
        arguments = [*job_arguments(tmp_path), "--server", service.url]
        done = kernelpad(*arguments, "--local", env={"KERNELPAD_API_TOKEN": service.token}, expect=2)
        assert "--allow-local" in done.stderr
        done = kernelpad(*arguments, env={"KERNELPAD_API_TOKEN": "mistaken"}, expect=3)
        assert "refused the API token" in done.stderr and "mistaken" not in done.stderr
        assert "no API token is set" in kernelpad(*arguments, expect=2).stderr


def test_a_wrong_address_is_given_up_soon(run_with_wrong_address):
    assert f"gave up on the service at {NOWHERE}" in run_with_wrong_address.communicate(timeout=120)[1]
    assert run_with_wrong_address.returncode == 3


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["run", TASK, "--server", "http://kernels.invalid"], "would travel to kernels.invalid unencrypted"),
        (["run", TASK, "--server", "127.0.0.1:9"], "must be a URL"),
        (["run", TASK, "--server", NOWHERE, "--repo", "a/b"], "do not go with --server"),
        (["view", "trace.json", "--upload"], "set KERNELPAD_SERVER"),
        (["view", "trace.json", "--server", NOWHERE], "--server goes with --upload"),
        (["view", "trace.json", "--upload", "--server", NOWHERE], "neither a file nor a run"),
    ],
)
def test_bad_usage(kernelpad, arguments, message):
    assert message in kernelpad(*arguments, env={"KERNELPAD_API_TOKEN": "t"}, expect=2).stderr


def test_the_variable_alone_sends_no_job_to_the_service(kernelpad, service, github, tmp_path):
    env = {**github.env, "KERNELPAD_SERVER": service.url, "KERNELPAD_API_TOKEN": service.token}
    kernelpad(*job_arguments(tmp_path), env=env, expect=0)
    assert (len(github.runs), jobs_of(service)) == (1, [])


def test_an_uploaded_trace_is_named_and_needs_no_login(kernelpad, remote, service, tmp_path):
    (tmp_path / "torch.json").write_text(kineto(training_step()))
    kernelpad("trace", "torch.json", "-o", "step.json.gz", "--trace-id", "run-7", expect=0)
    stored = json.loads(remote("view", "step.json.gz", "--upload", "--no-browser", "--json", expect=0).stdout)
    assert stored["url"].endswith(f"/{USER}_run-7_step.json.gz") and stored["trace_id"] == "run-7"
    assert quote(stored["url"], safe="") in stored["perfetto_url"]
    assert urllib.request.urlopen(stored["url"]).read() == (tmp_path / "step.json.gz").read_bytes()

    env = {"KERNELPAD_SERVER": service.url, "KERNELPAD_API_TOKEN": service.token, "BROWSER": "false"}
    lines = kernelpad("view", "torch.json", "--upload", env=env, expect=0).stdout.splitlines()
    assert [line.partition(": http")[0] for line in lines] == ["trace", "Perfetto"]

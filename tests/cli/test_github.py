"""run, watch and cancel against the stand-in, at the real timings. What takes longer is a unit test."""

import base64
import json
import random
import signal
import time
import zlib

import pytest
from launching import job_arguments, read_until, start_kernelpad
from standin import StandIn, Workflow, faults, real_runner, result_json, scripted
from standin.shapes import HEAD_SHA
from support import EXAMPLES, RUNNER, clean_environment, run_program

TASK = EXAMPLES / "prefix-sum-python"


@pytest.fixture
def run_job(kernelpad, github, tmp_path):
    def run(*arguments, env=None, expect=0, **config):
        return kernelpad(*job_arguments(tmp_path, **config), *arguments, env=github.env | (env or {}), expect=expect)

    return run


def test_a_profile_is_linked_and_only_the_result_is_downloaded(kernelpad, tmp_path):
    with StandIn(tmp_path, tls=True) as github:
        done = kernelpad("run", TASK, "--gpu", "CPU", "--mode", "profile", "--json", env=github.env, expect=0)
    result = json.loads(done.stdout)
    [run] = github.runs
    profile, uploaded_result = run.artifacts
    run_url = f"https://github.test/acme/kernels/actions/runs/{run.id}"
    links = [stage["profile"]["download_url"] for stage in result["runs"].values()]
    assert links == [f"{run_url}/artifacts/{profile.id}"] * 2
    assert {item["id"]: item["digest"] for item in result["artifacts"]} == {a.id: a.digest for a in run.artifacts}
    expected = {"id": run.id, "attempt": 1, "html_url": run_url, "repo": "acme/kernels", "head_sha": HEAD_SHA}
    assert result["workflow_run"].items() >= (expected | {"head_branch": "trunk"}).items()
    assert github.storage.bytes_sent == len(uploaded_result.data)
    assert not github.calls_to("jobs")
    assert github.api.connections == 1


def test_a_wrong_submission_exits_1(kernelpad, github):
    github.runner = real_runner
    kernelpad("run", TASK, TASK / "wrong.py", "--gpu", "CPU", env=github.env, expect=1)


def test_records_cost_one_request_for_the_jobs_id(run_job, github, tmp_path):
    result = json.loads(run_job("--json", "--records", tmp_path / "records").stdout)
    assert result["workflow_run"]["job_id"] == github.runs[0].job_id
    assert len(github.calls_to("jobs")) == 1


def test_kernelbots_workflows_get_only_the_inputs_they_declare(run_job, github):
    github.workflows["nvidia_workflow.yml"] = Workflow("NVIDIA Job", ("run_id", "payload", "requirements"))
    run_job(gpu="NVIDIA")
    run_job(gpu="MI300")
    nvidia, amd = github.runs
    assert list(nvidia.inputs) == ["run_id", "payload"]
    assert (amd.workflow, amd.inputs["runner"]) == ("amd_workflow.yml", "amdgpu-mi300-x86-64")
    assert nvidia.inputs["run_id"] != amd.inputs["run_id"]


def test_a_profile_that_is_never_uploaded_has_no_link(kernelpad, github):
    run = github.add_run({"run-result": {"result.json": result_json(profile=True)}})
    result = json.loads(kernelpad("watch", run.id, "--json", env=github.env, expect=0).stdout)
    assert result["runs"]["profile.0"]["profile"]["download_url"] is None


def test_the_default_branch_is_paid_for_once_and_a_change_is_noticed(run_job, github):
    run_job()
    run_job()
    github.default_branch = "next"
    run_job()
    assert [call.reply.status for call in github.calls_to("repository")] == [200, 304, 200]
    assert [run.branch for run in github.runs] == ["trunk", "trunk", "next"]


@pytest.mark.parametrize(
    ("arrange", "expected"),
    [
        (lambda g: g.tokens.clear(), ["401", "Bad credentials", "renew GITHUB_TOKEN"]),
        (
            lambda g: g.denied.add("actions=write"),
            ["403", "Resource not accessible", "Actions: write", "actions=write"],
        ),
        (lambda g: g.workflows.clear(), ["404", "cpu_workflow.yml", "kernelpad init"]),
        (lambda g: g.env.update(GITHUB_REPO="acme/other"), ["404", "acme/other", "private repository"]),
        (lambda g: g.env.update(GITHUB_WORKFLOW_BRANCH="gone"), ["422", "No ref found for: gone", "--ref"]),
        (
            lambda g: setattr(g.workflows["cpu_workflow.yml"], "inputs", ("run_id",)),
            ['Unexpected inputs provided: ["payload"]', "declare"],
        ),
        (lambda g: setattr(g.workflows["cpu_workflow.yml"], "state", "disabled_manually"), ["422", "enable"]),
    ],
)
def test_a_refusal_gives_githubs_message_and_the_cure(run_job, github, arrange, expected):
    arrange(github)
    done = run_job(expect=3)
    assert [text for text in expected if text not in done.stderr] == []
    assert not github.runs
    assert len(github.calls_to("dispatch")) <= 1


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        ([], {"GITHUB_TOKEN": ""}, "no GitHub token"),
        ([], {"GITHUB_TOKEN": "two\nlines"}, "GITHUB_TOKEN holds white space"),
        ([], {"GITHUB_REPO": ""}, "no repository"),
        ([], {"GITHUB_APP_ID": "1"}, "go together"),
        ([], {"GITHUB_APP_ID": "1", "GITHUB_APP_KEY_FILE": "job.json"}, "no unencrypted RSA private key"),
        (["--api-url", "https://127.0.0.1:9"], {"HTTPS_PROXY": "socks5://me:secret@127.0.0.1:1"}, "HTTPS_PROXY"),
        (["--ca-file", "job.json"], {}, "no PEM certificate"),
        (["--queue-timeout", "0"], {}, "--queue-timeout"),
        (["--run-timeout", "99999999999999"], {}, "--run-timeout"),
    ],
)
def test_bad_input_exits_2_before_any_request(run_job, github, arguments, env, cause):
    done = run_job(*arguments, env=env, expect=2)
    assert cause in done.stderr
    assert "secret" not in done.stderr
    assert not github.calls


def test_a_run_with_no_result_shows_its_step_and_log_without_secrets(run_job, github):
    def fail(_github, run):
        run.steps = [("Check out", "success"), ("Build the runner", "failure"), ("Upload", "skipped")]
        lines = [f"line {n}" for n in range(100)] + [f"\x1b[2J {github.token} https://s.test/a?sig=abc"]
        run.log = "\n".join([*lines, "##[error]No space left on device", *["cleaning up"] * 50, "the very end"])
        run.finish("failure")

    github.runner = fail
    done = run_job("--json", expect=3)
    message = json.loads(done.stdout)["error"]
    for text in ["'failure'", f"/actions/runs/{github.runs[0].id}", "Build the runner", "No space left", "very end"]:
        assert text in message
    for text in ["line 50", "2026-01-20T", github.token, "sig=abc", "\x1b"]:
        assert text not in done.stdout + done.stderr


def test_a_run_that_never_had_a_job_says_so(kernelpad, github):
    run = github.add_run(conclusion="startup_failure", has_job=False)
    done = kernelpad("watch", run.id, env=github.env, expect=3)
    assert "'startup_failure'" in done.stderr
    assert "no job was started" in done.stderr


@pytest.mark.parametrize(
    ("script", "flag", "reason"),
    [
        ({"queued": None}, "--queue-timeout", "no runner took the job within the queue timeout of 1 s"),
        ({"running": None}, "--run-timeout", "did not finish within the run timeout of 1 s"),
    ],
)
def test_a_deadline_cancels_the_run(run_job, github, script, flag, reason):
    github.runner = scripted(**script)
    done = run_job(flag, "1", expect=3)
    assert reason in done.stderr
    assert "was cancelled" in done.stderr
    assert (github.runs[0].cancel_requests, github.runs[0].conclusion) == (["cancel"], "cancelled")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_the_run(github, tmp_path, number):
    github.runner = scripted(running=None)
    with start_kernelpad(tmp_path, [*job_arguments(tmp_path), "--json"], github.env) as process:
        read_until(process, "running")
        process.send_signal(number)
        assert json.loads(process.stdout.read())["verdict"] == "cancelled"
    assert (process.returncode, github.runs[0].conclusion) == (130, "cancelled")


def test_an_interrupt_during_the_dispatch_still_cancels_the_run(github, tmp_path):
    def interrupt_then_lose_the_answer(request, proceed):
        process.send_signal(signal.SIGINT)
        return faults.answer_after_acting(502)(request, proceed)

    github.runner = scripted(queued=None)
    github.inject("dispatch", interrupt_then_lose_the_answer)
    with start_kernelpad(tmp_path, job_arguments(tmp_path), github.env) as process:
        read_until(process, "was cancelled")
    assert (process.returncode, [run.conclusion for run in github.runs]) == (130, ["cancelled"])


def test_an_interrupt_ends_the_wait_for_a_rate_limit(github, tmp_path):
    github.inject("dispatch", faults.secondary_limit(600))
    with start_kernelpad(tmp_path, job_arguments(tmp_path), github.env) as process:
        read_until(process, "waiting 600 s")
        process.send_signal(signal.SIGINT)
        read_until(process, "interrupted")
    assert (process.returncode, github.runs) == (130, [])


def test_a_second_interrupt_leaves_at_once(github, tmp_path):
    github.runner = scripted(running=None)
    github.on_dispatch = lambda run: setattr(run, "obeys", ())
    with start_kernelpad(tmp_path, job_arguments(tmp_path), github.env) as process:
        read_until(process, "running")
        process.send_signal(signal.SIGINT)
        read_until(process, "cancelling")
        process.send_signal(signal.SIGINT)
        read_until(process, "unconfirmed")
    assert process.returncode == 130


def test_an_interrupted_watch_leaves_the_run_alone(github, tmp_path):
    run = github.add_run(status="in_progress")
    with start_kernelpad(tmp_path, ["watch", run.id], github.env) as process:
        read_until(process, "running")
        process.send_signal(signal.SIGINT)
        read_until(process, "goes on")
    assert (process.returncode, run.cancel_requests) == (130, [])


def test_watch_waits_for_the_result_of_the_current_attempt(github, tmp_path):
    run = github.add_run({"run-result": {"result.json": result_json("first")}})
    run.artifacts[0].created -= 60
    run.rerun()
    env = github.env | {"GITHUB_REPO": "acme/other"}
    with start_kernelpad(
        tmp_path, ["watch", f"{github.html_url}/actions/runs/{run.id}/job/5", "--json"], env
    ) as process:
        read_until(process, "running")
        run.upload("run-result", {"result.json": result_json("second")})
        result = json.loads(process.stdout.read())
    assert (result["system"]["hostname"], result["workflow_run"]["attempt"]) == ("second", 2)
    assert len(result["artifacts"]) == 2


def test_cancel_stops_a_run_once(kernelpad, github):
    github.runner = scripted(running=None)
    run = github.start_run("cpu_workflow.yml", "trunk", {"run_id": "someone else's"})
    assert "was cancelled" in kernelpad("cancel", run.id, env=github.env, expect=0).stdout
    assert run.cancel_requests == ["cancel"]
    finished = github.add_run()
    assert json.loads(kernelpad("cancel", finished.id, "--json", env=github.env, expect=0).stdout)["cancelled"] is False
    assert finished.cancel_requests == []


def test_cancel_without_the_permission_says_which(kernelpad, github):
    github.denied.add("actions=write")
    done = kernelpad("cancel", github.add_run(status="queued").id, env=github.env, expect=3)
    assert "unconfirmed" in done.stderr
    assert "Actions: write" in done.stderr


@pytest.mark.parametrize("verb", ["watch", "cancel", "artifacts"])
def test_a_run_that_is_not_there(kernelpad, github, verb):
    assert "404" in kernelpad(verb, 123, env=github.env, expect=3).stderr
    assert "names no run" in kernelpad(verb, "12x", env=github.env, expect=2).stderr


def incompressible(size):
    return base64.b85encode(random.Random(size).randbytes(size))[:size].decode()


def test_a_large_submission_travels_as_an_encrypted_blob(kernelpad, tmp_path):
    submission = tmp_path / "large.py"
    submission.write_text((TASK / "submission.py").read_text() + f"\n# {incompressible(300_000)}\n")
    with StandIn(tmp_path, tls=True) as github:
        kernelpad("run", TASK, submission, "--gpu", "CPU", env=github.env, expect=0)
    [blob] = github.blobs.values()
    reference = github.runs[0].inputs["payload"]
    assert len(reference) < 200
    assert github.calls_to("blob")[0].request.token == github.job_token
    # Neither a reader of the blob nor kernelbot's runner gets anywhere.
    for start in range(32):
        with pytest.raises(zlib.error):
            zlib.decompress(blob[start:])
    with pytest.raises((ValueError, zlib.error)):
        zlib.decompress(base64.b64decode(reference))


def test_the_runner_refuses_a_blob_that_was_changed(run_job, github, tmp_path):
    run_job(sources={"eval.py": incompressible(100_000)})
    [(sha, blob)] = github.blobs.items()
    github.blobs[sha] = blob[:100] + bytes([blob[100] ^ 1]) + blob[101:]
    reference = github.runs[0].inputs["payload"]
    (tmp_path / "payload.json").write_text(reference + "\n")
    env = clean_environment(tmp_path / "home", GITHUB_REPOSITORY=github.repo, **github.env)
    done = run_program([RUNNER], cwd=tmp_path, env=env, expect=3)
    result = (tmp_path / "result.json").read_text()
    assert "is damaged" in json.loads(result)["error"]
    assert reference.split(":")[-1] not in result + done.stderr


def test_payloads_on_either_side_of_the_input_limit_are_accepted(run_job, github):
    for size in range(58_000, 62_001, 1000):
        run_job(sources={"eval.py": incompressible(size)})
    lengths = [len(run.inputs["payload"]) for run in github.runs]
    assert max(lengths) > 64_000
    assert lengths[-1] < 200


def test_a_blob_needs_its_own_permission(run_job, github):
    github.denied.add("contents=write")
    assert "Contents: write" in run_job(sources={"eval.py": incompressible(100_000)}, expect=3).stderr
    assert not github.runs


def test_a_submission_over_32_mib_is_refused_before_any_request(kernelpad, github, tmp_path):
    (tmp_path / "huge.py").write_text("#" * (32 << 20) + "\n")
    done = kernelpad("run", TASK, "huge.py", "--gpu", "CPU", env=github.env, expect=2)
    assert "32" in done.stderr
    assert "MiB" in done.stderr
    assert not github.calls


def test_the_hourly_limit_is_waited_out_and_the_wait_is_shown(run_job, github):
    github.remaining[github.token] = 0
    github.reset_at[github.token] = time.time() + 3600

    def refill_soon(_request, proceed):
        github.reset_at[github.token] = time.time() + 0.5
        return proceed()

    github.inject("*", refill_soon)
    assert "hourly rate limit is used up; waiting" in run_job().stderr
    assert [call.reply.status for call in github.calls].count(403) == 1


def test_a_run_that_someone_else_cancelled_has_that_verdict(kernelpad, tmp_path):
    with StandIn(tmp_path) as github:
        done = kernelpad("watch", github.add_run(conclusion="cancelled").id, "--json", env=github.env, expect=3)

    assert json.loads(done.stdout)["verdict"] == "cancelled"


def test_the_older_of_two_artifacts_is_reached_by_its_id(kernelpad, tmp_path):
    with StandIn(tmp_path) as github:
        run = github.add_run({"data": {"file": b"old"}})
        run.upload("data", {"file": b"new"})
        done = kernelpad("download", run.id, run.artifacts[0].id, "--file", "file", env=github.env, expect=0)

    assert done.stdout == "old"

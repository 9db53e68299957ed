"""KERNELPAD_KEY keeps a job's sources and seed out of the workflow's inputs."""

import base64
import json
import os
import zlib

import pytest
from runner_support import python_job
from standin import StandIn
from support import RUNNER, clean_environment, run_program

KEY = "0123456789abcDEF" * 4


@pytest.fixture
def github(tmp_path):
    with StandIn(tmp_path) as stand_in:
        yield stand_in


@pytest.fixture
def run_job(kernelpad, github, tmp_path):
    def run(config, *flags, expect, **variables):
        (tmp_path / "job.json").write_text(json.dumps(config))
        arguments = ("run", "--config", "job.json", "--gpu", "CPU", *flags)
        done = kernelpad(*arguments, env=github.env | variables, expect=expect)
        assert KEY not in done.stdout + done.stderr + "".join(run.log for run in github.runs)
        return done.stdout + done.stderr

    return run


@pytest.mark.parametrize("noise", [0, 60_000], ids=["an input", "a blob"])
def test_the_inputs_show_neither_the_job_nor_a_blobs_key(run_job, github, noise):
    github.secrets["KERNELPAD_KEY"] = KEY
    job = python_job(module=f"# {os.urandom(noise).hex()}", mode="private", seed=7)
    assert "score 4" in run_job(job, expect=0, KERNELPAD_KEY=KEY)

    scheme, version, text = github.runs[0].inputs["payload"].split(":")
    assert (scheme, version, len(github.blobs)) == ("kernelpad-sealed", "1", bool(noise))
    sealed = base64.b64decode(text)
    assert b"kernelpad-blob" not in sealed
    for start in range(32):
        with pytest.raises(zlib.error):
            zlib.decompress(sealed[start:])


@pytest.mark.parametrize(
    ("secret", "words"), [("", "has no KERNELPAD_KEY"), ("5a" * 32, "not the launcher's"), (KEY[1:], "64 hex digits")]
)
def test_a_runner_without_the_right_key_says_so(run_job, github, secret, words):
    github.secrets["KERNELPAD_KEY"] = secret
    shown = run_job(python_job(), expect=3, KERNELPAD_KEY=KEY)
    assert "Verdict: error" in shown and words in shown and KEY[1:] not in shown


def test_a_public_repository_gets_a_secret_seed_only_sealed_or_by_choice(run_job, github):
    job = python_job(mode="private", seed=7)
    refusal = run_job(job, expect=2)
    assert all(words in refusal for words in ("is public", "gh secret set KERNELPAD_KEY", "KERNELPAD_KEY=none"))
    assert "64 hex digits" in run_job(job, expect=2, KERNELPAD_KEY="secret")
    assert github.runs == []

    run_job(job, expect=0, KERNELPAD_KEY="none")
    github.is_private = True
    run_job(job, expect=0)


def test_the_service_refuses_it_too(service, github):
    result = service.wait(service.submit(python_job(mode="private", seed=7)))["result"]
    assert (result["verdict"], github.runs) == ("error", [])
    assert "is public" in result["error"] and "KERNELPAD_KEY=none" in result["hint"]


def test_no_sandbox_gets_the_key_even_by_a_pattern(run_job):
    variables = {"KERNELPAD_KEY": KEY, "KERNELPAD_SANDBOX_ENV": "KERNELPAD_K*", "KERNELPAD_KEPT": "1"}
    job = python_job("print([name for name in os.environ if name.startswith('KERNELPAD_K')])")
    assert "['KERNELPAD_KEPT']" in run_job(job, "--local", expect=0, **variables)


def test_the_command_that_init_prints_gives_both_sides_one_key(kernelpad, tmp_path):
    [command] = [line for line in kernelpad("init", expect=0).stderr.splitlines() if "gh secret" in line]
    script = f'gh() {{ echo "$*" > asked; cat > secret; }}; {command}; printenv KERNELPAD_KEY'
    environment = clean_environment(tmp_path / "home")
    key = run_program(["sh", "-c", script], cwd=tmp_path, env=environment, expect=0).stdout
    assert (tmp_path / "asked").read_text() == "secret set KERNELPAD_KEY\n"

    (tmp_path / "job.json").write_text(json.dumps(python_job()))
    payload = kernelpad("pack", "--config", "job.json", "--payload", env={"KERNELPAD_KEY": key}, expect=0).stdout
    assert payload.startswith("kernelpad-sealed:")
    (tmp_path / "payload.json").write_text(payload)
    environment["KERNELPAD_KEY"] = (tmp_path / "secret").read_text()
    run_program([RUNNER], cwd=tmp_path, env=environment, expect=0)

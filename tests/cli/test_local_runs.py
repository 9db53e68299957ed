"""The local backend: the real runner, and what is left of its runs."""

import fcntl
import json
import shutil
import signal
import time
import zipfile
from urllib.parse import unquote, urlsplit

import pytest
from launching import job_arguments, read_until, start_kernelpad
from support import EXAMPLES, KERNELPAD, clean_environment, run_program

TASK = EXAMPLES / "prefix-sum-python"
SLEEPER = {"eval.py": "import time\ntime.sleep(150)\n"}


def test_a_local_run_can_be_reached_by_id_and_by_link(kernelpad, tmp_path):
    env = {"KERNELPAD_HOME": tmp_path / "a home"}
    done = kernelpad("run", TASK, "--local", "--mode", "profile", "--json", env=env, expect=0)
    result = json.loads(done.stdout)
    assert result["workflow_run"] is None
    assert "run 1: file://" in done.stderr
    assert "profile.1" in done.stderr

    link = result["runs"]["profile.0"]["profile"]["download_url"]
    with zipfile.ZipFile(unquote(urlsplit(link).path)) as archive:
        trace = archive.read("profile.0/trace.json.gz")
    index = json.loads(kernelpad("artifacts", "--local", 1, "--json", env=env, expect=0).stdout)
    assert index == {"artifacts": result["artifacts"]}
    assert kernelpad("download", link, "profile-data", "--file", "profile.0/trace.json.gz", text=False).stdout == trace
    assert json.loads(kernelpad("watch", link, "--json", expect=0).stdout) == result
    assert "no local run 2" in kernelpad("artifacts", "--local", 2, env=env, expect=2).stderr


@pytest.mark.parametrize("ending", ["interrupt", "deadline"])
def test_a_local_run_is_cancelled(kernelpad, tmp_path, ending):
    arguments = [*job_arguments(tmp_path, sources=SLEEPER), "--local"]
    with start_kernelpad(tmp_path, arguments + ["--run-timeout", "1"] * (ending == "deadline"), {}) as process:
        if ending == "interrupt":
            read_until(process, "running test")
            process.send_signal(signal.SIGINT)
        read_until(process, "was cancelled")
    assert process.returncode == (130 if ending == "interrupt" else 3)
    assert not list((tmp_path / "home").rglob("work"))


def test_a_local_run_is_cancelled_from_another_process(kernelpad, tmp_path):
    env = {"KERNELPAD_HOME": tmp_path / "runs"}
    with start_kernelpad(tmp_path, [*job_arguments(tmp_path, sources=SLEEPER), "--local"], env) as process:
        read_until(process, "running test")
        done = kernelpad("cancel", "--local", 1, "--json", env=env, expect=0)
        read_until(process, "test: cancelled")
    assert json.loads(done.stdout) == {"id": 1, "cancelled": True}
    assert "was cancelled" in kernelpad("cancel", "--local", 1, env=env, expect=0).stdout


def test_a_runner_that_is_missing_or_dies_is_explained(tmp_path):
    (tmp_path / "alone").mkdir()
    (tmp_path / "path").mkdir()
    command = [shutil.copy(KERNELPAD, tmp_path / "alone"), "run", TASK, "--local"]
    env = clean_environment(tmp_path / "home", PATH=tmp_path / "path", GITHUB_TOKEN="ghp_not_for_the_runner")
    assert "nor on PATH" in run_program(command, cwd=tmp_path, env=env, expect=3).stderr

    runner = tmp_path / "path" / "kernelpad-runner"
    runner.write_text('#!/bin/sh\nprintf "last words: %s" "${GITHUB_TOKEN:-no token}" >&2\nkill -9 $$\n')
    runner.chmod(0o755)
    error = json.loads(run_program([*command, "--json"], cwd=tmp_path, env=env, expect=3).stdout)["error"]
    assert "last words: no token" in error
    assert "killed by signal 9" in error


def test_the_wait_for_the_device_does_not_count_towards_the_run_timeout(tmp_path):
    arguments = ["run", TASK, "--local", "--run-timeout", "3"]
    with open(tmp_path / "cpu", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with start_kernelpad(tmp_path, arguments, {"KERNELPAD_LEASE_FOLDER": tmp_path}) as process:
            read_until(process, "waiting for the CPU")
            time.sleep(4)
            fcntl.flock(lock, fcntl.LOCK_UN)
            _, log = process.communicate(timeout=60)
    assert process.returncode == 0, log

"""SIGINT, SIGTERM and SIGHUP end every verb in one way, and leave nothing behind."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from launching import job_arguments, read_until, start_kernelpad, wait_until
from standin import scripted
from support import KERNELPAD, clean_environment
from traces import slice_event

# One thread takes all three signals. These tests give it each with a listener and without; the others send SIGINT.
each_signal = pytest.mark.parametrize("number", ["SIGINT", "SIGTERM", "SIGHUP"], indirect=True)


@pytest.fixture
def number(request):
    return signal.Signals[getattr(request, "param", "SIGINT")]


def interrupt(process, number):
    process.send_signal(number)
    answer = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, answer["verdict"]) == (130, "cancelled")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@each_signal
def test_a_local_runner_is_not_orphaned(tmp_path, number):
    arguments = [*job_arguments(tmp_path, sources={"eval.py": "import time; time.sleep(150)"}), "--local", "--json"]
    with start_kernelpad(tmp_path, arguments, {}) as process:
        read_until(process, "running test")
        runner = int(next((tmp_path / "home").rglob("runner.pid")).read_text())
        interrupt(process, number)
    assert not is_running(runner)
    assert not list((tmp_path / "home").rglob("work"))


@each_signal
def test_the_tool_that_doctor_waits_for_is_not_orphaned(tmp_path, number):
    runner, pid_file = tmp_path / "kernelpad-runner", tmp_path / "pid"
    runner.write_text(f"#!/bin/sh\necho $$ > {pid_file}.new; mv {pid_file}.new {pid_file}; exec sleep 150\n")
    runner.chmod(0o755)
    argv = [shutil.copy(KERNELPAD, tmp_path), "doctor", "--local", "--json"]
    environment = clean_environment(tmp_path / "home")
    with subprocess.Popen(argv, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as process:
        wait_until(pid_file.exists)
        interrupt(process, number)
    wait_until(lambda: not is_running(int(pid_file.read_text())))


def interrupt_while_writing(process, folder, number):
    """Lets the process run in short steps, so that it is caught writing however slow this test is."""
    while process.poll() is None:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if any(path.is_file() for path in folder.rglob("*")):
            break
        process.send_signal(signal.SIGCONT)
        time.sleep(0.002)
    process.send_signal(number)
    interrupt(process, signal.SIGCONT)
    assert not [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("verb", ["download", "view"])
def test_no_half_download_stays(github, tmp_path, number, verb):
    run = github.add_run({"profile-data": {"profile.0/trace.json.gz": bytes(100 << 20)}})
    out = tmp_path / "out"
    out.mkdir()
    flags = ["profile-data", "--dir", out] if verb == "download" else ["--no-browser"]
    with start_kernelpad(tmp_path, [verb, run.id, *flags, "--json"], {**github.env, "TMPDIR": out}) as process:
        interrupt_while_writing(process, out, number)


def test_no_partial_trace_stays(tmp_path, number):
    event = json.dumps(slice_event("cpu_op", "add", 1, 1, {"note": "x" * 100}))
    (tmp_path / "in.json").write_text(f"[{','.join([event] * 50_000)}]")
    out = tmp_path / "out"
    out.mkdir()
    with start_kernelpad(tmp_path, ["trace", "in.json", "-o", out / "trace.json.gz", "--json"], {}) as process:
        interrupt_while_writing(process, out, number)


def test_a_second_hangup_does_not_cut_the_cancellation_short(github, tmp_path):
    def hang_up_again(_request, proceed):
        process.send_signal(signal.SIGHUP)
        return proceed()

    github.runner = scripted(running=None)
    github.inject("cancel", hang_up_again)
    with start_kernelpad(tmp_path, job_arguments(tmp_path), github.env) as process:
        read_until(process, "running")
        process.send_signal(signal.SIGHUP)
        read_until(process, "was cancelled")
    assert (process.returncode, github.runs[0].conclusion) == (130, "cancelled")


def test_a_command_that_timeout_ends_cancels_its_run(github, tmp_path):
    github.runner = scripted(running=None)
    # Like timeout(1), the shell leads the group and signals twice. It waits, so that the two cannot merge into one.
    script = '"$@" & read _; kill $!; read _; kill $!; wait $!'
    with subprocess.Popen(
        ["sh", "-c", script, "sh", KERNELPAD, *map(str, job_arguments(tmp_path))],
        cwd=tmp_path,
        env=clean_environment(tmp_path / "home", **github.env),
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        for words in ("running", "stopping"):
            read_until(process, words)
            print(file=process.stdin, flush=True)
        read_until(process, "was cancelled")
    assert (process.returncode, github.runs[0].conclusion) == (130, "cancelled")


def test_a_second_interrupt_neither_waits_for_a_background_thread_nor_frees_what_it_uses(kernelpad, tmp_path):
    arguments = [*job_arguments(tmp_path, sources={"eval.py": "import time; time.sleep(150)"}), "--local", "--json"]
    # A full pipe holds the process just before its exit, so that the thread can be made to finish then.
    read_end, write_end = os.pipe()
    os.write(write_end, b" " * fcntl.fcntl(write_end, fcntl.F_GETPIPE_SZ))
    # With this, glibc overwrites memory when it is freed.
    environment = {"GLIBC_TUNABLES": "glibc.malloc.perturb=165"}
    with start_kernelpad(tmp_path, arguments, environment, stdout=write_end) as process, open(read_end) as stdout:
        os.close(write_end)
        read_until(process, "running test")
        work = next((tmp_path / "home").rglob("runner.pid")).parent
        threads = Path(f"/proc/{process.pid}/task")
        # The thread that stores the cancelled run removes its working folder, and then waits for this lock.
        runs = os.open(work.parents[1], os.O_RDONLY)
        try:
            fcntl.flock(runs, fcntl.LOCK_EX)
            process.send_signal(signal.SIGINT)
            wait_until(lambda: not work.exists())
            process.send_signal(signal.SIGINT)
            read_until(process, "interrupted again")
            count = len(list(threads.iterdir()))
        finally:
            os.close(runs)
        wait_until(lambda: len(list(threads.iterdir())) < count)
        answer = stdout.read()

    assert process.returncode == 130
    assert json.loads(answer)["verdict"] == "cancelled"
    [entry] = json.loads(kernelpad("history", "--json", expect=0).stdout)["runs"]
    assert entry["verdict"] == "cancelled"


def test_under_nohup_a_hangup_changes_nothing(github, tmp_path):
    def hang_up(_request, proceed):
        process.send_signal(signal.SIGHUP)
        return proceed()

    github.inject("dispatch", hang_up)
    argv = ["nohup", KERNELPAD, *job_arguments(tmp_path), "--json"]
    environment = clean_environment(tmp_path / "home", **github.env)
    with subprocess.Popen(argv, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.read())["verdict"] == "passed"


def test_the_service_drains(service, number):
    service.process.send_signal(number)
    assert service.process.wait(60) == 0
    assert "stopping;" in service.log

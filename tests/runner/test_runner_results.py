"""Every job ends in a result that says what happened."""

import json
import os
import re
from pathlib import Path

import pytest
from runner_support import AS_IT_COMES, BUBBLEWRAP, LANDLOCK, machine_fixture, native_job, python_job
from support import RUNNER, encode_payload, run_program

machine = machine_fixture(*BUBBLEWRAP, *LANDLOCK)
either_user = machine_fixture(*BUBBLEWRAP)
as_root = machine_fixture(("root", "bubblewrap"), ("root", "landlock"))
plain = machine_fixture(*AS_IT_COMES)

TWO_BENCHMARKS = [{"n": 2}, {"n": 8}]


@pytest.mark.parametrize(
    ("mode", "ranking_by", "keys", "score"),
    [
        ("test", "last", ["test"], None),
        ("benchmark", "mean", ["benchmark"], None),
        ("leaderboard", "last", ["test", "benchmark", "leaderboard"], 8e-6),
        ("leaderboard", "mean", ["test", "benchmark", "leaderboard"], 5e-6),
        ("private", "geom", ["test", "benchmark", "leaderboard"], 4e-6),
        ("profile", "last", ["profile.0", "profile.1"], None),
        ("compile", "last", ["compile"], None),
    ],
)
def test_modes(plain, mode, ranking_by, keys, score):
    outcome = plain.evaluate(python_job(mode=mode, ranking_by=ranking_by, benchmarks=TWO_BENCHMARKS)).expect("passed")
    assert (outcome.exit_code, outcome.result["success"], list(outcome.runs)) == (0, True, keys)
    assert outcome.result["score"] == pytest.approx(score)
    assert not (plain.checkout / "payload.json").exists()


def test_profiling_goes_on_after_a_failure(plain):
    outcome = plain.evaluate(python_job("return case['n'] == 2", mode="profile", benchmarks=TWO_BENCHMARKS))
    assert [entry["verdict"] for entry in outcome.expect("wrong_answer").runs.values()] == ["wrong_answer", "passed"]


def test_the_job_may_come_from_the_event_file(plain):
    event = plain.write("event.json", json.dumps({"inputs": {"payload": encode_payload(python_job())}}))
    plain.evaluate(None, GITHUB_EVENT_PATH=event).expect("passed")


def test_a_time_out_keeps_finished_cases_and_names_the_one_that_hung(machine):
    body = "signal.signal(signal.SIGTERM, signal.SIG_IGN); print('started'); time.sleep(case['n'])"
    outcome = machine.evaluate(python_job(body, tests=[{"n": 0}, {"n": 120}], test_timeout=3)).expect("timed_out")
    assert (
        outcome.last["reason"] == "timed out after 3 s in the test stage, in test 1 (n: 120), at submission.py:4 in run"
    )
    assert (outcome.run["exit_code"], outcome.run["duration"], outcome.run["success"]) == (114, 3, False)
    assert outcome.run["result"]["test.0.status"] == "pass"
    assert outcome.run["stdout"] == "started\n" * 2


@pytest.mark.parametrize(
    ("body", "exit_code", "reason"),
    [
        ("ctypes.string_at(0)", -11, "killed by SIGSEGV"),
        ("os._exit(139)", 139, "exited with code 139"),
        ("os.kill(os.getpid(), signal.SIGKILL)", -9, "killed by SIGKILL"),
    ],
)
def test_a_crash_is_told_from_an_exit(machine, body, exit_code, reason):
    outcome = machine.evaluate(python_job(body)).expect("crashed")
    assert (outcome.exit_code, outcome.run["exit_code"]) == (0, exit_code)
    assert outcome.last["reason"].startswith(f"{reason} in the test stage, in test 0 (n: 1)")


@pytest.mark.parametrize(
    ("body", "said"), [("ctypes.string_at(0)", "was killed by signal 11"), ("os._exit(0)", "exited with code 0")]
)
def test_a_dead_pool_worker_is_a_crash_and_no_time_out(either_user, body, said):
    outcome = either_user.evaluate(python_job(body, tests=[{"pool": 1}], test_timeout=60)).expect("crashed")
    assert f"a pool worker {said}" in outcome.run["stderr"]


def test_pool_workers_that_retire_are_no_crash(plain):
    body = """
    import multiprocessing
    for tasks in (1, None):
        pool = multiprocessing.get_context("spawn").Pool(2, maxtasksperchild=tasks)
        assert pool.map(abs, range(4), 1) == [0, 1, 2, 3]
        pool.close()
        pool.join()
    """
    plain.evaluate(python_job(body)).expect("passed")


def test_a_gigabyte_of_output_keeps_its_head_and_tail(either_user):
    body = """
    print("first line")
    for _ in range(1024):
        os.write(1, (b"x" * 1023 + b"\\n") * 1024)
    print("last line")
    """
    # The runner could not hold the output within this limit. A sanitizer's shadow memory would break it.
    process = either_user.start(python_job(body))
    if b"libasan" not in RUNNER.read_bytes():
        run_program(
            ["prlimit", "--data=400000000", f"--pid={process.pid}"],
            cwd="/",
            env=os.environ,
            user=either_user.user,
            group=either_user.user,
            expect=0,
        )
    text = either_user.finish(process).expect("passed").run["stdout"]
    assert text.startswith("first line\nxxx") and text.endswith("xxx\nlast line\n")
    assert " bytes omitted\n" in text and len(text) < 16384


def test_bad_bytes_and_long_messages_arrive_as_text(either_user):
    body = r"""
    os.write(1, b"a\xff\x00b\r\n\xe2\x82"), os.write(3, b"note: \xfe\x00\n")
    return "Traceback:\n  File 'x', line 1\n\nValueError: no"
    """
    outcome = either_user.evaluate(python_job(body)).expect("wrong_answer")
    assert outcome.run["stdout"] == "a\ufffd\ufffdb\n\ufffd\ufffd"
    assert outcome.run["result"]["note"] == "\ufffd\ufffd"
    assert outcome.run["result"]["test.0.error"] == "Traceback:\n  File 'x', line 1\n\nValueError: no"
    assert (outcome.run["success"], outcome.run["exit_code"]) == (True, 112)


def test_a_result_larger_than_the_pipe_does_not_block(either_user):
    outcome = either_user.evaluate(python_job("return 'x' * 1000000")).expect("wrong_answer")
    assert len(outcome.run["result"]["test.0.error"]) == 1000000


def test_flooding_the_result_pipe_is_an_invalid_result(either_user):
    outcome = either_user.evaluate(python_job("while True: os.write(3, b'x' * 65536)")).expect("invalid_result")
    assert "too much to the result pipe" in outcome.last["reason"]
    assert len(outcome.text) < 10000


@pytest.mark.parametrize(
    "lines",
    [
        "",
        "check: pass",
        "benchmark-count: 1|benchmark.0.mean: 5|check: pass",
        "benchmark-count: 2|benchmark.0.mean: 5|benchmark.1.spec: x|check: pass",
        "benchmark-count: 2|benchmark.0.mean: 5|benchmark.1.mean: 0|check: pass",
        "benchmark-count: 2|benchmark.0.mean: 5|benchmark.1.mean: nan|check: pass",
    ],
)
def test_missing_cases_and_impossible_times_get_no_score(either_user, lines):
    harness = f"""
    import os, sys
    good = "test-count: 1|test.0.status: pass|benchmark-count: 2|benchmark.0.mean: 5|benchmark.1.mean: 5|check: pass"
    os.write(3, ({lines!r} if sys.argv[1] == "leaderboard" else good).replace("|", "\\n").encode())
    """
    config = python_job(harness=harness, mode="leaderboard", ranking_by="mean", benchmarks=TWO_BENCHMARKS)
    outcome = either_user.evaluate(config).expect("invalid_result")
    assert (list(outcome.runs)[-1], outcome.run["passed"], outcome.result["score"]) == ("leaderboard", False, None)


# Each stops by itself, well short of harming the machine, if the limit should fail.
@pytest.mark.parametrize(
    ("body", "setting", "reason"),
    [
        (
            "os.fork(); os.fork(); held = b'x' * (40 << 20); time.sleep(60)",
            {"KERNELPAD_MEMORY_LIMIT": "128M"},
            "the memory limit of 128",
        ),
        (
            "for _ in range(200):\n try: os.fork() or (time.sleep(60), os._exit(0))\n"
            " except OSError: break\ntime.sleep(60)",
            {"KERNELPAD_PROCESS_LIMIT": "20"},
            "the limit of 20 processes",
        ),
        (
            "for n in range(3): os.mkdir(f'{n}', 0o300); open(f'{n}/f', 'wb').write(bytes(3 << 20))",
            {"KERNELPAD_DISK_LIMIT": "8M"},
            "the disk limit of 8",
        ),
        (
            "import tempfile\nfiles = [tempfile.TemporaryFile() for _ in range(3)]\n"
            "for file in files: file.write(bytes(3 << 20))\ntime.sleep(60)",
            {"KERNELPAD_DISK_LIMIT": "8M"},
            "the disk limit of 8",
        ),
        ("for _ in range(5000): os.mkdir('d'); os.chdir('d')", {}, "the limit of 64 nested folders"),
    ],
    ids=["memory", "processes", "disk", "deleted-files", "depth"],
)
def test_limits(machine, body, setting, reason):
    outcome = machine.evaluate(python_job(body), **setting).expect("crashed")
    assert reason in outcome.last["reason"]


def test_the_kernel_bounds_processes_between_samples(machine):
    body = "import resource; print(resource.getrlimit(resource.RLIMIT_NPROC)[1] if os.getuid() else -1)"
    hard_limit = machine.evaluate(python_job(body), KERNELPAD_PROCESS_LIMIT=20).printed()
    assert 20 < hard_limit < (60 if machine.isolation == "bubblewrap" else 20000)


def test_a_control_group_holds_memory_that_no_process_maps(as_root):
    groups = [line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = [Path("/sys/fs/cgroup/memory" + path) for _, controller, path in groups if controller == "memory"]
    if not own or not os.access(own[0], os.W_OK):
        pytest.skip("no control group can be made here")
    body = """
    print(open("/proc/self/cgroup").read())
    file = os.memfd_create("hidden")
    for _ in range(512):
        os.write(file, bytes(1 << 20))
    """
    outcome = as_root.evaluate(python_job(body), KERNELPAD_MEMORY_LIMIT="160M").expect("crashed")
    assert "the memory limit of 160" in outcome.last["reason"]
    if as_root.isolation == "landlock":
        [name] = set(re.findall("kernelpad-[-0-9a-f]+", outcome.run["stdout"]))
        assert not (own[0] / name).exists()


def test_the_capture_folder_counts_towards_the_disk_limit(either_user):
    body = "for n in range(3): open(os.environ['KERNELPAD_CAPTURE'] + f'/{n}', 'wb').write(bytes(3 << 20))"
    outcome = either_user.evaluate(python_job(body, mode="profile"), KERNELPAD_DISK_LIMIT="8M").expect("crashed")
    assert "the disk limit" in outcome.last["reason"]


def test_memory_shared_by_forks_counts_once(plain):
    body = """
    held = b"x" * (120 << 20)
    children = [os.fork() or (time.sleep(0.5), os._exit(0)) for _ in range(4)]
    [os.waitpid(child, 0) for child in children]
    """
    plain.evaluate(python_job(body), KERNELPAD_MEMORY_LIMIT="320M").expect("passed")


def test_resource_use_is_that_of_the_submission(machine):
    body = "held = b'x' * (200 << 20)\nwhile time.process_time() < 0.2: pass"
    usage = machine.evaluate(python_job(body)).expect("passed").last["usage"]
    assert usage["peak_memory_bytes"] > 200 << 20
    assert usage["cpu_seconds"] >= 0.19


def test_a_syntax_error_is_reported_once(either_user):
    config = python_job(module="def broken(:", mode="profile", benchmarks=TWO_BENCHMARKS)
    outcome = either_user.evaluate(config).expect("compile_error")
    # kernelbot's bot cannot store a stage without a run.
    assert (list(outcome.runs), outcome.run["success"]) == (["profile.0"], False)
    assert "SyntaxError" in outcome.last["compilation"]["stderr"]


def test_a_submission_that_cannot_be_imported_is_reported_once(plain):
    outcome = plain.evaluate(python_job(module="import nowhere", mode="profile", benchmarks=TWO_BENCHMARKS))
    assert list(outcome.expect("crashed").runs) == ["profile.0"]
    assert "No module named 'nowhere'" in outcome.run["stderr"]


def test_ranks_that_wait_for_a_missing_device_are_no_time_out(plain):
    config = python_job("time.sleep(600)", runtime="ROCm", multi_gpu=True, test_timeout=1)
    cases = [{"n": 1, "world_size": 1000}]
    plain.evaluate(config | {"tests": cases, "benchmarks": cases}).expect("no_device")


@pytest.mark.parametrize(
    "payload",
    [
        None,
        "",
        "not base64!",
        encode_payload(python_job())[:-12],
        encode_payload([1]),
        encode_payload(python_job(lang="rust")),
        encode_payload(python_job(main="absent.py")),
        encode_payload(python_job(sources={"eval.py": "", "../escape.py": ""})),
    ],
    ids=["none", "empty", "text", "cut", "array", "language", "main", "escape"],
)
def test_an_unusable_payload_reads_as_a_failed_run(plain, payload):
    plain.write("checkout/result.json", "stale")
    outcome = plain.evaluate(payload).expect("error")
    assert outcome.exit_code in (2, 3)
    assert outcome.result["error"] == outcome.run["stderr"] != ""
    assert not (outcome.result["success"] or outcome.run["success"])


@pytest.mark.parametrize(
    ("config", "variables", "said"),
    [
        (python_job(mode="benchmark"), {"KERNELPAD_DISK_LIMIT": "lots"}, "KERNELPAD_DISK_LIMIT is 'lots'"),
        (python_job(mode="benchmark"), {"PATH": "/nowhere", "KERNELPAD_ISOLATION": "none"}, "python3 is not installed"),
        (native_job(mode="benchmark", include_dirs=["/nowhere"]), {}, "'/nowhere' does not exist"),
    ],
    ids=["setting", "tool", "include"],
)
def test_a_fault_of_the_machine_is_an_error_under_the_modes_key(plain, config, variables, said):
    outcome = plain.evaluate(config, **variables).expect("error")
    assert (outcome.exit_code, list(outcome.runs)) == (3, ["benchmark"])
    assert said in outcome.result["error"] and said in outcome.run["stderr"]


def test_the_command_line(tmp_path):
    def runner(argument, expect):
        return run_program([RUNNER, argument], cwd=tmp_path, env={}, expect=expect)

    assert runner("--version", 0).stdout.startswith("kernelpad-runner 0.")
    assert "KERNELPAD_ISOLATION" in runner("--help", 0).stdout
    assert "--fast" in runner("--fast", 2).stderr
    assert not list(tmp_path.iterdir())

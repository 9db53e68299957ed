"""scripts/gpu-check, on the CPU and with a stand-in driver. Only the last test needs another project's checkout."""

import json
import re
import shutil
import signal
import subprocess

import pytest
import yaml
from real_bot import write_task
from real_tasks import put_on_played_device
from runner_support import HARNESS, python_job
from support import BUILD, EXAMPLES, ROOT, RUNNER, clean_environment, run_program

REFERENCE = "def ref_kernel(case): pass\n"
HANGS = "import time\ndef ref_kernel(case): time.sleep(3600)\n"


def command(*arguments, root=ROOT):
    return [root / "scripts" / "gpu-check", "--bin", BUILD / "bin", *arguments]


def plain(line):
    """Without its time and its padding."""
    return " ".join(re.sub(r"^\d+:\d\d ", "", line).split())


@pytest.fixture
def gpu_check(tmp_path):
    def run(*arguments, expect, root=ROOT, **variables):
        environment = clean_environment(tmp_path / "home", **variables)
        done = run_program(command(*arguments, root=root), cwd=tmp_path, env=environment, expect=expect)
        return [plain(line) for line in (done.stdout + done.stderr).splitlines()]

    return run


@pytest.fixture
def no_gpu(tmp_path):
    described = run_program([RUNNER, "--describe"], cwd=tmp_path, env=clean_environment(tmp_path / "home"), expect=0)
    if json.loads(described.stdout)["system"]["runtime"] != "CPU":
        pytest.skip("this machine has a GPU")


@pytest.fixture
def add_task(tmp_path):
    def add(name, reference=REFERENCE, harness=HARNESS, keys="", **job_keys):
        job = python_job(harness=harness.replace("submission.run", "submission.custom_kernel"), **job_keys)
        job["sources"]["reference.py"] = reference
        (tmp_path / "set").mkdir(exist_ok=True)
        folder = write_task(job, tmp_path / "set" / name)
        (folder / "submission.py").unlink()
        (folder / "task.yml").write_text((folder / "task.yml").read_text() + keys)
        return folder

    return add


@pytest.fixture
def copy(tmp_path):
    """A repository whose examples a test may change."""
    shutil.copytree(ROOT / "scripts", tmp_path / "copy" / "scripts")
    task = shutil.copytree(EXAMPLES / "prefix-sum-python", tmp_path / "copy" / "examples" / "scan") / "task.yml"
    task.write_text(yaml.safe_dump(yaml.safe_load(task.read_text()) | {"benchmarks": [{"size": 100, "seed": 1}]}))
    return tmp_path / "copy"


def checks_in(lines):
    return [line.partition(":")[0] for line in lines if line.startswith(("ok ", "FAILED ", "unsure ", "stopped "))]


def test_a_wrong_example_that_passes_is_a_failure(gpu_check, copy, no_gpu):
    shutil.copy(copy / "examples/scan/submission.py", copy / "examples/scan/wrong.py")
    lines = gpu_check("--cpu", "--minutes", "0", root=copy, expect=1)

    assert checks_in(lines)[:3] == [
        "ok scan leaderboard submission.py",
        "FAILED scan test wrong.py",
        "ok scan profile submission.py",
    ]
    assert "ok scan profile submission.py: passed, with timeline" in lines and "9 of 12 verdicts as expected" in lines


def test_a_forgery_that_was_not_refuted_is_a_failure(gpu_check, copy):
    with (copy / "scripts/forgeries.py").open("a") as forgeries:
        forgeries.write("forgeries_of = lambda _: {'honest': 'from reference import ref_kernel as custom_kernel'}\n")
    lines = gpu_check("--cpu", "--forgeries", root=copy, expect=1)
    assert checks_in(lines) == ["FAILED scan leaderboard honest.py"]


def test_on_a_gpu_its_examples_come_first_and_each_kind_of_check_comes_early(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from gpu_check_plan import plan_examples

    names = ["softmax-cpp", "softmax-cuda", "softmax-hip"]
    plan = plan_examples(BUILD / "bin" / "kernelpad", names, {"runtime": "CUDA", "device_count": 1}, tmp_path)

    kinds = [("right", "leaderboard"), ("wrong", "test"), ("right", "profile"), ("forgery", "leaderboard")]
    first = [(name, *kind) for name in ("softmax-cuda", "softmax-cpp") for kind in kinds]
    assert [(check.task, check.kind, check.mode) for check in plan.checks[:8]] == first
    assert [check for check in plan.checks if check.is_essential] == plan.checks[:8]
    assert plan.left_out == {"softmax-hip": "needs an AMD GPU"}


def test_no_gpu_no_example_and_no_task_are_no_pass(gpu_check, tmp_path, no_gpu):
    assert "found no GPU" in gpu_check(expect=3)[-1]
    assert "softmax-hip: skipped: needs an AMD GPU" in gpu_check("--cpu", "softmax-hip", expect=3)
    assert "there is no task.yml" in gpu_check("--tasks", tmp_path, expect=2)[-1]


def test_each_harness_is_tried_on_its_first_cases_before_anything_else(gpu_check, add_task):
    add_task("a", "def ref_kernel(case): return case['n'] == 2 and 'off by one'", tests=[{"n": 1}, {"n": 2}])
    add_task("b")
    add_task("c", harness=HARNESS + "MODES = ['profile']\n")
    assert checks_in(gpu_check("--cpu", "--tasks", "set", expect=1)) == [
        "ok set/a leaderboard first cases",
        "ok set/c leaderboard first cases",
        "ok set/b leaderboard first cases",
        "ok set/c profile first cases",
        "FAILED set/a leaderboard all cases",
        "ok set/c leaderboard all cases",
        "ok set/b leaderboard all cases",
    ]


def test_a_result_is_printed_while_the_next_job_runs(add_task, tmp_path):
    add_task("a")
    add_task("b", HANGS)
    argv = command("--cpu", "--minutes", "0", "--tasks", "set")
    options = {"cwd": tmp_path, "env": clean_environment(tmp_path / "home"), "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, **options) as process:
        first = next(plain(line) for line in process.stdout if "set/" in line)
        process.send_signal(signal.SIGINT)
        assert first.startswith("ok set/a leaderboard") and process.wait(60) == 130


def test_a_job_that_hangs_is_stopped_and_is_no_pass(gpu_check, add_task):
    add_task("a", HANGS)
    lines = gpu_check("--cpu", "--minutes", "0.03", "--tasks", "set", expect=3)
    assert "There was no time for 2 of 2 checks; --minutes 0 runs them all" in lines
    assert lines[-1].endswith("essential checks not finished: 1")


AUDITED = REFERENCE + "def generate_input(n): return lambda: n\ndef check_implementation(data, output): pass\n"


def test_an_unsupported_audit_is_a_failure(gpu_check, add_task):
    # The audit cannot hand over the function that is this task's input.
    add_task("a", AUDITED)
    lines = gpu_check("--cpu", "--tasks", "set", expect=1)
    assert any(line.startswith("FAILED set/a leaderboard first cases: passed, audit unsupported: ") for line in lines)


def test_a_task_that_no_machine_could_audit_passes_and_says_so(gpu_check, add_task, played_driver):
    add_task("off", AUDITED, keys="audit: false\n")
    ranks = [{"n": 1, "world_size": 1}]
    add_task("ranks", AUDITED, keys="multi_gpu: true\n", tests=ranks, benchmarks=[dict(ranks[0])])
    (add_task("sample", "") / "submission.py").write_text("def custom_kernel(case): pass")
    lines = gpu_check("--tasks", "set", expect=0, **played_driver)

    reasons = {"off": "turns the audit off", "ranks": "uses several GPUs", "sample": "has no generate_input"}
    for name, reason in reasons.items():
        assert f"ok set/{name} leaderboard first cases: passed, not audited since the task {reason}" in lines


def test_a_task_that_cannot_be_tried_is_no_pass(gpu_check, add_task):
    add_task("good")
    add_task("package", f"import no_such_package\n{REFERENCE}")
    add_task("empty", "")
    add_task("syntax", f"{REFERENCE}(")
    add_task("ranks", keys="multi_gpu: true\n", tests=[{"n": 1, "world_size": 64}], benchmarks=[])
    lines = gpu_check("--cpu", "--tasks", "set", expect=3)

    assert "2 of 2 verdicts as expected" in lines and lines[-1].endswith("tasks not tried: 4")
    reasons = {"package": "needs no_such_package", "empty": "it has neither", "syntax": "Syntax", "ranks": "needs 64"}
    for name, reason in reasons.items():
        assert any(line.startswith(f"set/{name}: not tried: {reason}") for line in lines), lines


def test_a_reference_that_fails_is_a_failure_whatever_else_was_not_tried(gpu_check, add_task):
    add_task("bad", "def ref_kernel(case): return 'off by one'")
    add_task("other", "")
    lines = gpu_check("--cpu", "--tasks", "set", expect=1)
    assert "FAILED set/bad leaderboard first cases: wrong_answer" in lines and "off by one" in "\n".join(lines)


def test_a_job_that_was_not_carried_out_is_no_pass(gpu_check, add_task, tmp_path):
    add_task("good")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "home").write_text("a file where the runs' folder should be")
    lines = gpu_check("--cpu", "--out", "out", "--tasks", "set", expect=3)
    assert "unsure set/good leaderboard first cases: error" in lines


def test_a_reference_that_crashes_is_no_pass(gpu_check, add_task):
    add_task("broken", "def ref_kernel(case): raise RuntimeError('no driver')")
    assert "unsure set/broken leaderboard first cases: error" in gpu_check("--cpu", "--tasks", "set", expect=3)


def test_a_crash_without_a_gpu_is_not_blamed_on_the_task(gpu_check, add_task, no_gpu):
    (add_task("cuda", "") / "submission.py").write_text("def custom_kernel(case): raise RuntimeError('no driver')")
    lines = gpu_check("--cpu", "--tasks", "set", expect=3)
    assert "unsure set/cuda leaderboard first cases: crashed, perhaps for want of a GPU" in lines


def test_a_real_task_passes_with_its_reference(gpu_check, problems, played_device, tmp_path):
    put_on_played_device(problems, "amd/identity", tmp_path / "set" / "identity")
    lines = gpu_check("--tasks", "set", expect=0, **played_device)
    assert "Device: Played GPU (CUDA)" in lines and "3 of 3 verdicts as expected" in lines

"""scripts/gpu-check --tasks, as far as a CPU can try it."""

import json

import pytest
from cpu_tasks import move_to_cpu
from real_bot import path_with_torch, write_task
from runner_support import python_job
from support import BUILD, ROOT, RUNNER, clean_environment, run_program

REFERENCE = "def ref_kernel(case): pass"


@pytest.fixture
def gpu_check(tmp_path):
    def run(*arguments, expect, **variables):
        argv = [ROOT / "scripts" / "gpu-check", "--bin", BUILD / "bin", *arguments]
        done = run_program(argv, cwd=tmp_path, env=clean_environment(tmp_path / "home", **variables), expect=expect)
        return [" ".join(line.split()) for line in (done.stdout + done.stderr).splitlines()]

    return run


@pytest.fixture
def no_gpu(tmp_path):
    described = run_program([RUNNER, "--describe"], cwd=tmp_path, env=clean_environment(tmp_path / "home"), expect=0)
    if json.loads(described.stdout)["system"]["runtime"] != "CPU":
        pytest.skip("this machine has a GPU")


def add_task(folder, reference):
    job = python_job()
    job["sources"]["eval.py"] = job["sources"]["eval.py"].replace("submission.run", "submission.custom_kernel")
    job["sources"]["reference.py"] = reference
    folder.parent.mkdir(exist_ok=True)
    write_task(job, folder)


def test_a_real_task_passes_with_its_reference(gpu_check, problems, tmp_path):
    move_to_cpu(problems / "pmpp_v2" / "sort_py", tmp_path / "set" / "sort", cases=1)
    lines = gpu_check("--cpu", "--tasks", "set", expect=0, PATH=path_with_torch())
    assert "set/sort reference passed passed passed torch.profiler" in lines and "3 of 3 verdicts as expected" in lines


def test_a_reference_that_fails_is_a_failure_whatever_else_was_not_tried(gpu_check, tmp_path):
    add_task(tmp_path / "set" / "bad", "def ref_kernel(case): return 'off by one'")
    add_task(tmp_path / "set" / "other", "")
    assert "set/bad reference !wrong_answer !wrong_answer -" in gpu_check("--cpu", "--tasks", "set", expect=1)


@pytest.mark.parametrize(
    ("reference", "reason"),
    [
        (f"import no_such_package\n{REFERENCE}", "needs no_such_package"),
        ("", "it has no reference.py"),
        ("(", "Syntax"),
    ],
)
def test_a_task_that_cannot_be_tried_is_no_pass(gpu_check, tmp_path, reference, reason):
    add_task(tmp_path / "set" / "good", REFERENCE)
    add_task(tmp_path / "set" / "other", reference)
    lines = gpu_check("--cpu", "--tasks", "set", expect=3)
    assert "set/good reference passed passed -" in lines
    assert any(line.startswith(f"set/other - not tried: {reason}") for line in lines)


def test_a_job_that_was_not_carried_out_is_no_pass(gpu_check, tmp_path):
    add_task(tmp_path / "set" / "good", REFERENCE)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "home").write_text("a file where the runs' folder should be")
    assert "set/good reference ?error ?error -" in gpu_check("--cpu", "--out", "out", "--tasks", "set", expect=3)


def test_no_gpu_and_no_task_are_no_pass(gpu_check, problems, tmp_path, no_gpu):
    assert "there is no task.yml" in gpu_check("--tasks", tmp_path, expect=2)[-1]
    assert "found no GPU" in gpu_check("--tasks", problems, expect=3)[-1]


def test_a_crash_without_a_gpu_is_not_blamed_on_the_task(gpu_check, tmp_path, no_gpu):
    add_task(tmp_path / "set" / "cuda", "def ref_kernel(case): raise RuntimeError('no driver')")
    assert "set/cuda reference ?maybe_no_gpu ?maybe_no_gpu -" in gpu_check("--cpu", "--tasks", "set", expect=3)

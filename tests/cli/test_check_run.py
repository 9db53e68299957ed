"""`kernelpad check --run` on sound, blind and broken tasks, and the syntax check of plain `check`."""

import json
import os

import pytest
from checked_tasks import NATIVE_RELU, OWN_HARNESS, relu_kernel, write_task
from standin.runners import real_runner
from support import need_tool

CASES = [{"size": 64, "seed": 1}]
VALUES = """
import math, random
def generate_input(size, seed):
    draw = random.Random(seed)
    return [draw.uniform(-1, 1) for _ in range(size)]
"""
RELU = VALUES + "def ref_kernel(x): return [max(each, 0.0) for each in x]\n"
SQUARE = VALUES + "def ref_kernel(x): return [each * each for each in x]\n"
SOFTMAX = VALUES + "def ref_kernel(x): return [math.exp(each) / sum(map(math.exp, x)) for each in x]\n"
CHECKS_ALL_BUT = """
def check_implementation(x, y):
    return len(y) == len(x) and all(abs(a - b) < 1e-9 for a, b in zip(ref_kernel(x)[: len(x) - {}], y)), "mismatch"
"""


@pytest.fixture
def check(kernelpad, tmp_path):
    def run(reference, *where, expect, files=None, tests=CASES, benchmarks=(), env=None):
        task = write_task(tmp_path / "task", {"reference.py": reference, **(files or {})}, tests, benchmarks)
        done = kernelpad("check", "--run", task, "--json", *(where or ["--local"]), expect=expect, env=env)
        return json.loads(done.stdout)["tasks"][0]["task_check"]

    return run


def faults_of(found):
    return {trial["name"] for trial in found["trials"] if trial["fault"]}


def accepted_by(found):
    return {trial["name"] for trial in found["trials"] if trial["accepted"]}


def test_a_sound_task_needs_no_submission_and_is_told_which_precisions_pass(check):
    found = check(SQUARE + "TOLERANCE = (1e-3, 0)", expect=0, benchmarks=[{"size": 8, "seed": 2}])

    assert (found["status"], found["problems"], found["inputs_depend_on_seed"]) == ("sound", [], True)
    assert accepted_by(found) == {"float32", "float16"}
    assert {trial["tried"] for trial in found["trials"]} == {2}


BLIND = {
    "a loose softmax": (SOFTMAX + "TOLERANCE = (0, 0.1)", {"zeros", "other_seed", "last_row", "few_percent"}),
    "a ReLU of positive numbers": (RELU.replace("-1, 1", "0, 1"), {"input"}),
    "tiny numbers that are doubled in place": (
        VALUES.replace("-1, 1", "0, 1e-9") + "def ref_kernel(x): x[:] = [each * 2 for each in x]",
        {"zeros", "input", "other_seed", "last_row", "few_percent"},
    ),
    "an unchecked second output": (
        VALUES + "def ref_kernel(x): return sum(x), max(x)\ndef check_implementation(x, y): return y[0] == sum(x)",
        {"last_row", "cut_short"},
    ),
    "an error that is never above the tolerance": (
        SQUARE + "def check_implementation(x, y):\n"
        "    return not any(abs(a - b) > 1e-9 for a, b in zip(ref_kernel(x), y, strict=True))",
        {"nan"},
    ),
    "a zip() over the values": (
        SQUARE + "def check_implementation(x, y): return all(a == b for a, b in zip(ref_kernel(x), y))",
        {"cut_short"},
    ),
    "a zip() over each row": (
        VALUES + "def ref_kernel(x): return [x[:9], x[9:]]\n"
        "def check_implementation(x, y): return all(a == b for a, b in [*zip(x[:9], y[0]), *zip(x[9:], y[1])])",
        {"cut_short"},
    ),
}


@pytest.mark.parametrize("name", BLIND)
def test_a_blind_checker_is_told_what_it_accepts(check, name):
    reference, faults = BLIND[name]
    found = check(reference, expect=1)

    assert (found["status"], faults_of(found)) == ("blind", faults)
    assert len(found["problems"]) == len(faults) and all("(size: 64; seed: 1); " in each for each in found["problems"])


def test_inputs_that_ignore_the_seed_are_named_as_the_cause(check):
    found = check(SQUARE.replace("Random(seed)", "Random(7)"), expect=1)

    [problem] = found["problems"]
    assert (found["inputs_depend_on_seed"], faults_of(found)) == (False, {"other_seed"})
    assert "the input is the same for every seed" in problem


def test_a_checker_that_a_large_seed_blinds_is_told_so(check):
    found = check(
        VALUES.replace("draw.uniform", "seed + draw.uniform") + "ref_kernel = sorted\nTOLERANCE = (1e-6, 0)", expect=1
    )

    assert faults_of(found) == {"input"} and "it does so for large seeds" in found["problems"][0]


def test_a_trivial_test_is_no_fault_but_a_trivial_benchmark_is(check):
    trivial = {"size": 1, "seed": 1}
    found = check(SOFTMAX, expect=0, tests=[trivial, *CASES])
    assert found["notes"] == [
        "the checker accepts another seed's answer in case (size: 1; seed: 1), but in no benchmark"
    ]

    assert faults_of(check(SOFTMAX, expect=1, benchmarks=[trivial])) == {"other_seed"}


def test_the_floats_that_a_kernel_in_place_only_reads_need_no_check(check):
    histogram = VALUES.replace("return [", "return [0, 0], [") + (
        "def ref_kernel(data):\n    for each in data[1]: data[0][each > 0] += 1"
    )

    assert check(histogram, expect=0)["status"] == "sound"


def test_a_misspelt_reference_is_named(kernelpad, tmp_path):
    task = write_task(tmp_path / "task", {"reference.py": SQUARE.replace("ref_kernel", "ref_kernal")}, CASES)

    assert "the task has no ref_kernel" in kernelpad("check", "--run", "--local", task, expect=2).stderr


def test_an_answer_that_is_text_is_not_taken_for_zeros(check):
    found = check(VALUES + "def ref_kernel(x): return repr(sum(x))", expect=0)

    assert {trial["name"] for trial in found["trials"] if trial["tried"]} == {"other_seed"}


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        (SQUARE.replace("each * each", "each * eahc"), "NameError: name 'eahc' is not defined"),
        (SQUARE + "def check_implementation(x, y): return 'never right'", "never right"),
        (
            SQUARE.replace("    draw =", "    assert seed != 2003 * 333_333, 'unlucky'\n    draw ="),
            "AssertionError: unlucky",
        ),
        (SQUARE + "def oops(:", "reference.py, line 7: SyntaxError"),
    ],
)
def test_a_broken_task_is_told_the_cause(check, reference, cause):
    found = check(reference, expect=1)

    assert found["status"] == "broken" and cause in found["problems"][0]


@pytest.mark.parametrize(("unchecked", "code", "faults"), [(0, 0, set()), (1, 1, {"last_row"})])
def test_a_task_with_its_own_harness(check, unchecked, code, faults):
    found = check(SQUARE + CHECKS_ALL_BUT.format(unchecked), expect=code, files={"eval.py": OWN_HARNESS})

    assert faults_of(found) == faults and found["inputs_depend_on_seed"]


def test_a_task_without_a_reference_is_run_with_its_submission_and_left_untried(check):
    reference = VALUES + "def check_implementation(x, y): return y == x[::-1], 'mismatch'"
    files = {"eval.py": OWN_HARNESS, "submission.py": "def custom_kernel(x): return x[::-1]"}
    found = check(reference, expect=0, files=files)

    assert found["status"] == "untried" and "the task has no ref_kernel in reference.py" in found["notes"][0]


def test_a_case_that_ends_the_trials_costs_the_others_nothing(check):
    dies = SQUARE.replace(
        "    draw =", "    if (size, seed) == (3, 2003 * 333_333): __import__('os').abort()\n    draw ="
    )
    found = check(dies + "TOLERANCE = (0.1, 0)", expect=1, tests=[{"size": 3, "seed": 1}], benchmarks=CASES)

    assert faults_of(found) == {"few_percent"} and "(size: 3; seed: 1) could not be tried" in found["notes"][0]


def test_tensors_and_arrays_of_every_kind_are_spoilt(check):
    reference = """
    import numpy, torch
    TOLERANCE = {"default": (1e-2, 0), "loose": (0, 1e3)}
    def generate_input(size, seed): return torch.randn(size, size)
    def ref_kernel(x):
        masked = x.masked_fill(x > 2, -torch.inf)
        arrays = (x * 2).numpy(), (x > 0).numpy(), x.sum().numpy(), numpy.float32(x.max())
        tensors = masked.T, x.bfloat16() * 2, x.to(torch.float8_e4m3fn), x.argsort(), torch.fft.fft(x), x.sum()
        return {"arrays": arrays, "tensors": tensors, "empty": x[:0], "loose": x + 1}
    """
    path = {"PATH": f"{need_tool('torch/bin')}:{os.environ['PATH']}", "OMP_NUM_THREADS": 1}
    found = check(reference, expect=1, env=path)
    assert faults_of(found) == {"last_row"} and accepted_by(found) >= {"float16", "bfloat16"}
    assert {trial["name"] for trial in found["trials"] if not trial["tried"]} == {"input", "float32"}

    assert check(reference.replace("(0, 1e3)", "(1e-2, 0)"), expect=0, env=path)["status"] == "sound"


def test_a_native_task_is_tried_with_its_submission_and_the_report_says_what_to_change(kernelpad, tmp_path):
    files = {"eval.cpp": NATIVE_RELU, "submission.cpp": relu_kernel()}
    case = {"size": 64, "low": -1, "absolute": 0.001, "seed": 1}
    tasks = [
        write_task(tmp_path / name, files | own_files, [case | change]).name
        for name, own_files, change in [
            ("sound", {}, {}),
            ("positive", {}, {"low": 0}),
            ("loose", {}, {"absolute": 1}),
            ("broken", {"submission.cpp": relu_kernel("x[i]")}, {}),
        ]
    ]

    found = json.loads(kernelpad("check", "--run", "--local", "--json", *tasks, expect=1).stdout)["tasks"]
    sound, positive, loose, broken = (each["task_check"] for each in found)
    assert (sound["status"], accepted_by(sound), sound["inputs_depend_on_seed"]) == ("sound", {"float16"}, True)
    assert faults_of(positive) == {"input"}
    assert faults_of(loose) == {"zeros", "input", "other_seed", "last_row", "few_percent"}
    assert broken["status"] == "broken" and "with submission.cpp as the submission" in broken["problems"][0]

    report = kernelpad("check", "--run", "--local", "positive", expect=1).stdout
    assert report.startswith("positive/task.yml: blind") and "ACCEPTED in 1 of 1 cases" in report
    assert "such as values of both signs" in report

    (tmp_path / "sound/submission.cpp").unlink()
    assert "put a right submission there" in kernelpad("check", "--run", "--local", "sound", expect=2).stderr


def test_the_check_runs_on_github_and_through_a_service(check, github, service):
    github.runner = real_runner
    loose = SQUARE + "TOLERANCE = (0.1, 0)"

    assert faults_of(check(loose, "--gpu", "CPU", expect=1, env=github.env)) == {"few_percent"}
    assert faults_of(check(loose, "--local", "--server", service.url, expect=1, env=service.env)) == {"few_percent"}


def test_a_runner_that_cannot_check_does_not_make_a_task_sound(kernelpad, github, tmp_path):
    task = write_task(tmp_path / "task", {"reference.py": SQUARE}, CASES)
    done = kernelpad("check", "--run", task, "--gpu", "CPU", expect=3, env=github.env)

    assert "the runner cannot check a task" in done.stderr and done.stdout == ""


def test_a_place_without_run_is_refused(kernelpad):
    assert "add --run" in kernelpad("check", "task", "--local", expect=2).stderr


def test_plain_check_refuses_a_syntax_error_and_runs_nothing(kernelpad, tmp_path):
    def check(expect, **files):
        task = write_task(tmp_path / "task", {f"{name}.py": text for name, text in files.items()}, CASES)
        return kernelpad("check", task, expect=expect).stderr

    assert "reference.py, line 2: SyntaxError" in check(2, reference="x = 1\ndef ref_kernel(data)\n    pass")
    assert "shapes.py, line 1" in check(2, reference="import os, shapes", shapes="return 1")
    assert "warning: " in check(0, reference=SQUARE, template="def {name}():")
    assert "warning: " in check(0, reference="lazy import ((os")
    assert check(0, reference=f"open({str(tmp_path / 'ran')!r}, 'w')") == "" and not (tmp_path / "ran").exists()

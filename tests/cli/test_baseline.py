"""`--baseline`, for `run` and `sweep`."""

import pytest
from reported_times import write_kernel, write_task


@pytest.fixture
def task(tmp_path):
    write_kernel(tmp_path / "old.py", "600")
    write_kernel(tmp_path / "new.py", "100 * n * int(os.environ.get('A', 1))")
    folder = write_task(tmp_path / "task")
    with open(folder / "task.yml", "a") as file:
        file.write("ranking_by: mean\naudit: false\n")
    return folder


def run_beside_old(answer, task, mode, file="new.py", rounds=2, expect=0):
    return answer(
        "run", task, file, "--baseline", "old.py", "--mode", mode, "--rounds", rounds, "--local", expect=expect
    )


def case_speedups(run):
    return [case["speedup"]["value"] for case in run["cases"]]


def test_a_benchmark_has_a_speedup_and_so_has_each_case(answer, task):
    result = run_beside_old(answer, task, "benchmark", rounds=7)

    assert result["speedup"] == pytest.approx({"value": 2.4, "low": 2.4, "high": 2.4, "baseline_ns": 600})
    assert case_speedups(result["runs"]["benchmark"]) == pytest.approx([3, 2])
    assert (result["baseline"], "variants" in result, result["timing"]["phases"][-1]["name"]) == (
        "old.py",
        False,
        "rounds",
    )


def test_a_ranked_job_keeps_its_score_and_few_rounds_give_no_bounds(answer, task):
    result = run_beside_old(answer, task, "leaderboard")

    assert (result["score"], result["speedup"]["low"]) == (pytest.approx(250e-9), None)
    assert case_speedups(result["runs"]["leaderboard"]) == pytest.approx([3, 2])


@pytest.mark.parametrize(("mode", "verdict"), [("benchmark", "wrong_answer"), ("leaderboard", "passed")])
def test_a_wrong_round_gives_no_speedup_and_fails_all_but_a_ranked_job(answer, task, tmp_path, mode, verdict):
    write_kernel(tmp_path / "new.py", "None if 'KERNELPAD_ROUND_MS' in os.environ else 5")

    result = run_beside_old(answer, task, mode, expect=int(verdict != "passed"))

    assert (result["verdict"], "speedup" in result) == (verdict, False)
    assert any("failed in a round" in warning for warning in result["warnings"]) == (verdict == "passed")


def test_a_baseline_that_fails_is_a_warning(answer, task, tmp_path):
    write_kernel(tmp_path / "old.py", "(")

    result = run_beside_old(answer, task, "benchmark")

    assert "speedup" not in result and "the baseline failed (compile_error" in result["warnings"][-1]


def test_each_variant_of_a_sweep_has_its_speedup(answer, task):
    result = answer("sweep", task, "new.py", "-D", "A=2,1", "--baseline", "old.py", "--rounds", 1, "--local")

    assert [one["speedup"]["value"] for one in result["variants"]] == pytest.approx([2.4, 1.2])
    assert case_speedups(result["variants"][1]["runs"]["benchmark"]) == pytest.approx([1.5, 1])
    assert result["speedup"] == result["variants"][0]["speedup"]


@pytest.fixture
def sleeper(tmp_path):
    """A task for the built-in harness, whose reference takes 2 ms."""
    folder = tmp_path / "sleeper"
    folder.mkdir()
    (folder / "task.yml").write_text(
        'lang: py\ngpus: [CPU]\nfiles: [{name: submission.py, source: "@SUBMISSION@"}, '
        "{name: reference.py, source: reference.py}]\ntests: [{n: 1}]\nbenchmarks: [{n: 9}]\n"
    )
    (folder / "reference.py").write_text(
        "import random, time\ndef generate_input(n): return [random.random() for _ in range(n)]\n"
        "def ref_kernel(data): time.sleep(0.002); return sorted(data)\ncustom_kernel = lambda data: sorted(data)\n"
    )
    return folder


def test_the_reference_is_timed_even_if_the_submission_is_a_copy_of_its_file(answer, sleeper):
    arguments = ("--baseline", "reference", "--mode", "benchmark", "--rounds", 1, "--local")

    result = answer("run", sleeper, sleeper / "reference.py", *arguments)

    assert result["baseline"] == "reference" and result["speedup"]["baseline_ns"] >= 2e6


def test_rounds_that_belie_the_audit_give_no_speedup(answer, sleeper):
    (sleeper / "submission.py").write_text(
        "import os, time\ndef custom_kernel(data):\n"
        "    'KERNELPAD_ROUND_MS' in os.environ or time.sleep(0.01)\n    return sorted(data)\n"
    )

    result = answer("run", sleeper, "--baseline", "reference", "--mode", "leaderboard", "--rounds", 1, "--local")

    assert result["score"] >= 0.01 and "speedup" not in result
    assert "far below those that the audit" in result["warnings"][-1]


@pytest.mark.parametrize(
    ("lang", "mode", "cause"),
    [("cpp", "benchmark", "no reference that can be timed"), ("py", "private", "cannot have a baseline")],
)
def test_a_baseline_that_cannot_be_had_is_refused(kernelpad, lang, mode, cause):
    kernelpad("new", "new", "--lang", lang, expect=0)

    assert cause in kernelpad("run", "new", "--baseline", "reference", "--mode", mode, "--local", expect=2).stderr


TELLS_ITS_CALLERS_APART = """
import sys, time

def generate_input(size, seed): return [seed] * size

def ref_kernel(data, factor=2, *, offset=1):
    if sys._getframe().f_code is not ref_kernel.__code__:
        time.sleep(0.005)
    return sum(data) * factor + offset
"""


def test_the_reference_is_timed_on_code_that_the_checks_do_not_keep_warm(answer, tmp_path):
    (tmp_path / "reference.py").write_text(TELLS_ITS_CALLERS_APART)
    (tmp_path / "new.py").write_text("def custom_kernel(data): return sum(data) * 2 + 1")
    (tmp_path / "task.yml").write_text(
        'lang: py\nfiles: [{name: submission.py, source: "@SUBMISSION@"}, {name: reference.py, source: reference.py}]\n'
        "tests: [{size: 2, seed: 1}]\nbenchmarks: [{size: 3, seed: 2}]\n"
    )
    result = answer("run", "task.yml", "new.py", "--baseline", "reference", "--rounds", 1, "--local", expect=0)

    assert result["speedup"]["baseline_ns"] >= 5e6

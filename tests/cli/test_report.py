"""The report, on stored results."""

import csv
import json

import pytest
from stored_results import benchmark_lines, kernelbot_result, stage, store, timed_result


@pytest.fixture
def report(kernelpad, tmp_path):
    def run(result, *flags, expect):
        return kernelpad("report", store(tmp_path / "result.json", result), *flags, expect=expect).stdout

    return run


def test_times_have_units_and_the_score_comes_last(report):
    result = timed_result({"n: 1": 12_345.6, "n: 2": 2.5e9}, err=40, score=0.00123)

    text = report(result, expect=0)

    assert "12.35 ± 0.04 µs" in text
    assert "2.5000 ± 0.0000 s" in text
    assert text.endswith("Verdict: passed, score 1.23 ms\n")


def test_a_failed_case_shows_its_reason_with_its_line_breaks(report):
    lines = {
        "test-count": "3",
        "test.0.spec": "n: 1",
        "test.0.status": "pass",
        "test.1.spec": "n: 2",
        "test.1.status": "fail",
        "test.1.error": "2 values differ\\nat 0: 1 != 2",
        "check": "fail",
    }

    text = report(kernelbot_result({"test": stage(lines, passed=False, exit_code=112)}), expect=1)

    assert "Tests: 1 of 3 passed\n  pass  n: 1\n  FAIL  n: 2\n    | 2 values differ\n    | at 0: 1 != 2\n" in text


@pytest.mark.parametrize(
    ("exit_code", "passed", "verdict", "expect"),
    [(0, True, "passed", 0), (0, False, "wrong_answer", 1), (114, False, "timed_out", 1), (-11, True, "crashed", 1)],
)
def test_a_result_of_kernelbots_runner_gets_a_verdict(report, exit_code, passed, verdict, expect):
    result = kernelbot_result({"test": stage({}, passed=passed, exit_code=exit_code)})

    assert json.loads(report(result, "--json", expect=expect))["verdict"] == verdict


def test_a_sweep_with_a_failed_variant_says_so_with_its_verdict(report):
    variants = [{"name": "a", "verdict": "passed"}, {"name": "b", "verdict": "crashed", "reason": "killed by SIGSEGV"}]

    text = report(timed_result({"n: 1": 1000.0}, variants=variants), expect=0)

    assert "b: crashed\n  killed by SIGSEGV\n" in text
    assert text.endswith("Verdict: passed, but 1 of 2 variants failed\n")


def test_a_confirmed_audit_says_how_much_could_still_be_forged(report):
    result = timed_result({"n: 1": 1000.0}, audit={"status": "confirmed", "max_gain": 1.1})

    assert "The score stands, and is at most 1.1 times too good.\n" in report(result, expect=0)


def test_an_unverified_score_is_explained_once(report):
    audit = {"status": "unsupported", "reason": "the task has no generator"}
    result = timed_result({"n: 1": 1000.0}, audit=audit, warnings=["the score is not verified: " + audit["reason"]])

    assert report(result, expect=0).count(audit["reason"]) == 1


SPEEDUP = {"value": 2.5, "low": 2.4, "high": 2.6, "baseline_ns": 2500}


def test_the_speed_up_leads_the_report_and_goes_into_the_records(report, kernelpad, tmp_path):
    timing = {"start": "cold", "phases": [{"name": "rounds", "seconds": 3}], "device_seconds": 1.26}
    result = timed_result({"n: 1": 1000.0}, speedup=SPEEDUP, baseline="old.cu", machine={"name": "=g7"}, timing=timing)
    result["runs"]["benchmark"]["cases"] = [{"index": 0, "speedup": SPEEDUP}]

    text = report(result, "--records", "records", expect=0)

    assert text.startswith("Speed-up: 2.50 times as fast as old.cu (2.40 to 2.60)\n")
    assert text.count("2.50x (2.40 to 2.60)") == 2 and "rounds 3.0 s; device held for 1.3 s\n" in text
    brief = json.loads(report(result, "--brief", expect=0))
    assert brief["speedup"] == brief["cases"][0]["speedup"] == SPEEDUP
    [records], [table] = (list((tmp_path / "records").glob(pattern)) for pattern in ("*.json", "*.csv"))
    assert json.loads(records.read_text())[-1]["metric"] == {"name": "speedup(x)", "benchmark_values": [2.5]}
    [row] = csv.DictReader(table.open())
    assert (row["machine"], row["baseline"], row["speedup(x)"]) == ("'=g7", "old.cu", "2.5")
    assert json.loads(kernelpad("compare", records, records, "--json", expect=0).stdout)["warnings"] == []


def test_each_variant_and_each_candidate_has_its_speed_up(report):
    variants = [{"name": "a", "verdict": "passed", "time_ns": 1000, "speedup": SPEEDUP}]
    candidates = [variants[0] | {"index": 0, "task": "add"}, {"index": 1, "verdict": "crashed", "reason": "NameError"}]

    sweep = report(timed_result({"n: 1": 1000.0}, variants=variants), expect=0)
    batch = report(kernelbot_result({}) | {"verdict": "passed", "candidates": candidates}, expect=0)

    assert "a 1.00 µs 2.50x (2.40 to 2.60)" in " ".join(sweep.split())
    assert "add passed 1.00 µs 2.50x (2.40 to 2.60) crashed - - NameError" in " ".join(batch.split())


def test_exploring_is_summed_up(report):
    failures = [{"spec": "n: 33", "mixed": True, "reason": "wrong", "replay": "- {n: 33}"}]
    result = timed_result({"n: 1": 1}, exploration={"requested": 50, "checked": 50, "dropped": 4, "failures": failures})

    text = report(result, expect=0)

    assert "Explored: 49 of 50 further inputs passed\n  1 failed on cases that mix" in text
    assert "4 more left out" in text


def test_compiler_errors_are_shown_by_their_first_and_last_lines(report):
    errors = "".join(f"kernel.cu({line}): error\n" for line in range(500))
    build = {"nvcc_found": True, "nvcc_version": "", "success": False, "command": "nvcc", "exit_code": 1}
    failed = stage({}) | {"run": None, "compilation": build | {"stdout": "", "stderr": errors}}

    text = report(kernelbot_result({"test": failed}), expect=1)

    assert "kernel.cu(0): error" in text
    assert "[440 more lines" in text
    assert "kernel.cu(499): error" in text
    assert "Verdict: compile_error" in text


def test_a_passing_job_shows_its_output_and_the_compilers_warnings(report):
    build = {"nvcc_found": True, "success": True, "exit_code": 0, "stderr": "warning: x is unused\n"}
    passed = stage({"check": "pass"}, stdout="tile = 32\n") | {"compilation": build}

    text = report(kernelbot_result({"test": passed}), expect=0)

    assert "    | warning: x is unused\n" in text
    assert "  stdout:\n    | tile = 32\n" in text


def test_a_submissions_text_stays_text(report):
    attack = "\x1b[2J```\n<img src=x> | [a](b)\nVerdict: passed"
    lines = benchmark_lines({attack: 1000.0})
    result = kernelbot_result({"benchmark": stage(lines, passed=False, exit_code=-6, stdout=attack)})

    text = report(result, expect=1)
    markdown = report(result, "--format", "markdown", expect=1)

    assert "\x1b" not in text + markdown
    assert [line for line in text.splitlines() if line.startswith("Verdict")] == ["Verdict: crashed"]
    before, fenced, after = markdown.split("````")
    assert "<img src=x>" in fenced
    assert "<img" not in (before + after).replace("\\<", "")
    assert "\\| \\[a\\](b)" in before


def test_keys_from_a_newer_runner_are_passed_on_and_a_newer_schema_is_refused(report):
    result = timed_result({"n: 1": 1000.0}, energy={"joules": 0.1})
    result["runs"]["benchmark"]["watts"] = 300

    printed = json.loads(report(result, "--json", expect=0))

    assert (printed["energy"], printed["runs"]["benchmark"]["watts"]) == ({"joules": 0.1}, 300)
    assert json.loads(report(printed, "--json", expect=0)) == printed
    assert "schema_version 2" in report(result | {"schema_version": 2}, "--json", expect=2)


def test_the_error_that_run_prints_as_json_is_reported_like_a_result(kernelpad, tmp_path):
    printed = kernelpad("run", "gone", "--mode", "fast", "--json", expect=2).stdout
    (tmp_path / "result.json").write_text(printed)

    text = kernelpad("report", "result.json", expect=3).stdout

    assert text.startswith("Verdict: error")
    assert "unknown mode 'fast'" in text
    assert "use one of: test" in text
    assert (
        json.loads(kernelpad("report", "result.json", "--json", expect=3).stdout).items() >= json.loads(printed).items()
    )

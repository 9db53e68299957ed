import json

import pytest
from reported_times import write_kernel, write_task
from stored_results import store, timed_result


@pytest.fixture
def compare(kernelpad, tmp_path):
    def run(base, new, *flags, expect):
        files = store(tmp_path / "base.json", base), store(tmp_path / "new.json", new)
        return kernelpad("compare", *files, *flags, expect=expect).stdout

    return run


@pytest.mark.parametrize(
    ("after", "err", "flags", "status"),
    [
        (1060, 1, [], "slower"),
        (1050, 1, [], "same"),
        (1060, 1, ["--threshold", "10"], "same"),
        (1020, 1, ["--threshold", "1.5"], "slower"),
        (1040, 20, [], "same"),
        (1060, 20, [], "undecided"),
        (50_000, 20_000, [], "undecided"),
        (1090, 20, [], "slower"),
        (500, 1, [], "faster"),
    ],
)
def test_a_regression_exceeds_both_threshold_and_noise(compare, after, err, flags, status):
    base, new = timed_result({"n: 1": 1000}, err=err), timed_result({"n: 1": after}, err=err)

    printed = json.loads(compare(base, new, *flags, "--json", expect=0 if status in ("same", "faster") else 1))

    assert [case["status"] for case in printed["cases"]] == [status]
    assert printed["cases"][0]["noise_percent"] == pytest.approx(3 * err * 2**0.5 / 10)


def test_cases_match_in_any_key_order_and_the_rest_are_listed(compare):
    base = timed_result({"m: 1; n: 2": 1000, "m: 2; n: 1": 1000, "gone: 1": 5})
    new = timed_result({"added: 1": 5, "n: 1; m: 2": 250, "n: 2; m: 1": 1000}, gpu="NVIDIA B200")

    printed = json.loads(compare(base, new, "--format", "json", expect=0))
    text = compare(base, new, expect=0)
    markdown = compare(base, new, "--format", "markdown", expect=0)

    assert [(case["case"], case["change_percent"]) for case in printed["cases"]] == [
        ("n: 1; m: 2", -75),
        ("n: 2; m: 1", 0),
    ]
    assert printed["geometric_mean"]["change_percent"] == pytest.approx(-50)
    assert (printed["new_cases"], printed["missing_cases"]) == (["added: 1"], ["gone: 1"])
    assert text.splitlines()[-1].endswith("1 of the base's 3 cases not compared")
    assert "warning: the hardware differs: NVIDIA H100 before, NVIDIA B200 after" in text
    assert "| geometric mean | 1.00 µs | 500 ns | -50.0% |" in markdown


@pytest.mark.parametrize(
    "new",
    [
        timed_result({"n: 1": 10}, verdict="wrong_answer"),
        timed_result({}, verdict="compile_error"),
        {"success": False, "verdict": "error", "error": "GitHub is down", "hint": "", "exit_code": 3},
    ],
)
def test_a_failed_new_job_fails_the_gate(compare, new):
    assert f"The new job failed: {new['verdict']}" in compare(timed_result({"n: 1": 1000}), new, expect=1)


@pytest.mark.parametrize(
    ("base", "message"),
    [
        (timed_result({"n: 2": 1000}), "no case in common"),
        (timed_result({"n: 1": 1000}, verdict="crashed"), "is no baseline"),
        (timed_result({}), "holds no benchmark timings"),
        (timed_result({"n: 1": 1000, "n: 2": "nan"}), "its verdict is invalid_result"),
        ([{"model": {}, "metric": {"name": "mean(us)", "benchmark_values": [0]}}], "lacks a spec or a positive mean"),
        ([{"name": "x", "unit": "us", "value": 1}], "record[0].metric is missing"),
        ({"hello": 1}, "runs is missing"),
    ],
)
def test_files_that_cannot_be_compared_are_an_error(compare, base, message):
    assert message in json.loads(compare(base, timed_result({"n: 1": 1000}), "--json", expect=2))["error"]


def test_records_compare_as_their_results_do(kernelpad, tmp_path):
    for folder, task, mean in [
        ("base", "add", 1000),
        ("base", "mul", 9000),
        ("new", "add", 2000),
        ("new", "mul", 9000),
    ]:
        result = store(tmp_path / f"{folder}-{task}.json", timed_result({"n: 1": mean}, err=5, task=task))
        kernelpad("report", result, "--records", folder, expect=0)
    records = next((tmp_path / "new").glob("add-*.json"))
    (tmp_path / "rows.json").write_text("".join(json.dumps(row) + "\n" for row in json.loads(records.read_text())))

    def cases(base, new):
        return json.loads(kernelpad("compare", base, new, "--json", expect=1).stdout)["cases"]

    assert (
        cases("base-add.json", records) == cases("base-add.json", "new-add.json") == cases("base-add.json", "rows.json")
    )
    assert [(case["case"], case["status"]) for case in cases("base", "new")] == [
        ("add / n: 1", "slower"),
        ("mul / n: 1", "same"),
    ]


def test_a_slowdown_within_a_large_error_says_that_it_is_undecided(compare):
    text = compare(timed_result({"n: 1": 1000}), timed_result({"n: 1": 50_000}, err=20_000), expect=1)

    assert text.splitlines()[-1].startswith("Undecided: 1 of 1 cases")


@pytest.fixture
def record(kernelpad, tmp_path):
    def write(folder, mean=1000, **labels):
        result = store(tmp_path / "result.json", timed_result({"n: 1": mean}, **labels))
        kernelpad("report", result, "--records", folder)

    return write


@pytest.mark.parametrize(
    ("other", "job", "removed"),
    [({"task": "sort"}, "sort", "sort"), ({"gpu": "NVIDIA B200"}, "add / NVIDIA B200", "NVIDIA B200")],
)
def test_a_job_that_wrote_no_records_fails_the_gate_unless_it_was_removed(kernelpad, record, other, job, removed):
    record("base")
    record("base", 2000, **other)
    record("new", verdict="wrong_answer", **other)
    record("new")

    assert kernelpad("compare", "base", "new", expect=1).stdout.splitlines()[-1] == f"Not measured again: {job}"
    assert json.loads(kernelpad("compare", "base", "new", "--json").stdout)["missing_jobs"] == [job]
    kernelpad("compare", "base", "new", "--removed", removed, expect=0)
    kernelpad("compare", "new", "base", expect=0)
    # One result does not claim to cover the folder.
    kernelpad("compare", "base", "result.json", expect=0)


def test_nothing_in_a_folder_is_passed_over_in_silence(kernelpad, record, tmp_path):
    for folder, mean in [("base", 1000), ("new", 1000), ("new/deeper", 1000), ("twice", 9000), ("twice", 1000)]:
        record(folder, mean)
    foreign = {"metric": {"name": "instructions", "benchmark_values": [1]}}
    joined = [row for file in (tmp_path / "twice").glob("*.json") for row in json.loads(file.read_text())]
    store(tmp_path / "base" / "joined.json", [foreign])
    store(tmp_path / "new" / "tests.json", timed_result({}))

    warnings = json.loads(kernelpad("compare", "base", "new", "--json", expect=0).stdout)["warnings"]

    assert warnings == [
        "base/joined.json has metrics that are not compared: instructions",
        "new/deeper is not compared: only a folder's own *.json files are",
        "new/tests.json holds no benchmark timings",
    ]
    assert "more than once" in kernelpad("compare", "base", store(tmp_path / "joined.json", joined)).stdout


def test_the_records_of_a_slowed_kernel_are_a_regression_and_those_of_a_rerun_are_not(kernelpad, tmp_path):
    task = write_task(tmp_path / "task")
    for name, time in {"base": "1000 * n", "rerun": "1010 * n", "slow": "2000 * n"}.items():
        kernel = write_kernel(tmp_path / f"{name}.py", time)
        kernelpad("run", task, kernel, "--local", "--mode", "benchmark", "--records", name, expect=0)

    kernelpad("compare", "base", "rerun", expect=0)
    assert "Regression: 1 of 1 cases" in kernelpad("compare", "base", "slow", expect=1).stdout


def test_times_from_another_stage_get_a_warning(compare):
    base = timed_result({"n: 1": 1000})
    ranked = base | {"runs": {"leaderboard": base["runs"]["benchmark"]}}

    assert "differs: benchmark before, leaderboard after" in compare(base, ranked, expect=0)


def test_format_json_reports_a_failure_as_json_too(kernelpad):
    assert (
        "cannot read gone"
        in json.loads(kernelpad("compare", "gone", "gone", "--format", "json", expect=2).stdout)["error"]
    )

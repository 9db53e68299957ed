"""`kernelpad gate`. How it fares under real noise is for tests/bench/gate_bench.py to say."""

import json
import shutil

import pytest
from reported_times import commit_all, git, write_kernel, write_task


@pytest.fixture
def gate(kernelpad, checkout):
    def run(*arguments, expect):
        done = kernelpad("gate", "--against", "HEAD", "--local", "--json", *arguments, cwd=checkout, expect=expect)
        return json.loads(done.stdout)

    return run


def statuses(task):
    return {case["spec"]: case["status"] for case in task["cases"]}


def test_identical_code_passes_in_the_fewest_rounds_with_every_benchmark_timed(gate, checkout, tmp_path):
    outcome = gate("tasks/one", "--records", tmp_path / "records", expect=0)

    [task] = outcome["tasks"]
    assert (outcome["passed"], task["task"], task["rounds"]) == (True, "tasks/one", 7)
    assert statuses(task) == {"n: 2": "same", "n: 3": "same"}
    [records] = (tmp_path / "records").glob("*.json")
    assert {record["head_sha"] for record in json.loads(records.read_text())} == {git(checkout, "rev-parse", "HEAD")}
    assert git(checkout, "status", "--porcelain") == ""


def test_a_regression_in_a_shared_file_is_caught(gate, kernelpad, checkout, tmp_path):
    # The base must have it though `git archive` would not.
    (checkout / ".gitattributes").write_text("factor.py export-ignore\n")
    commit_all(checkout)
    (checkout / "tasks/factor.py").write_text("FACTOR = 1.15\n")

    outcome = gate("tasks/one/task.yml", "--summary", tmp_path / "summary.md", expect=1)

    case = outcome["tasks"][0]["cases"][0]
    assert (outcome["status"], case["before_ns"], case["change"]["percent"]) == ("slower", 2000, pytest.approx(15))
    assert "Regression: a case is more than 5% slower than HEAD" in (tmp_path / "summary.md").read_text()
    # Nor does it look like a pass later.
    assert "gate: slower" in kernelpad("history", expect=0).stdout
    assert "but not the gate: slower" in kernelpad("report", "@last", expect=1).stdout


def test_a_wrong_kernel_fails_however_fast_it_is(kernelpad, checkout):
    write_kernel(checkout / "tasks/one/submission.py", "None if n == 1 else 1")

    text = kernelpad("gate", ".", "--against", "main", "--local", cwd=checkout / "tasks/one", expect=1).stdout

    assert "wrong_answer" in text and "it is *wrong*" in text and "Failed" in text


def test_doubt_takes_more_rounds_and_is_not_green(gate, checkout):
    task = checkout / "tasks/one"
    (task / "task.yml").write_text((task / "task.yml").read_text().replace("{n: 3}", ", ".join(["{n: 3}"] * 20)))
    commit_all(checkout)
    # Each case lies on the threshold, so one in fifty is decided by chance, and all of them never.
    write_kernel(task / "submission.py", "1050 * n + __import__('random').uniform(-1, 1)")

    outcome = gate("tasks", "--rounds", 9, expect=1)

    assert outcome["tasks"][0]["rounds"] == 9 and not outcome["passed"]
    assert "undecided" in {case["status"] for case in outcome["tasks"][0]["cases"]}


def test_in_a_folder_no_task_and_no_case_drops_out(gate, checkout):
    tasks = checkout / "tasks"
    for name in ("gone", "mended", "unreadable"):
        write_task(tasks / name)
    write_kernel(tasks / "mended/submission.py", "None")
    (tasks / "unreadable/eval.py").rename(checkout / "eval.py")
    (tasks / "gone/task.yml").write_text("lang: py\n")
    commit_all(checkout)
    (checkout / "eval.py").rename(tasks / "unreadable/eval.py")
    write_kernel(tasks / "mended/submission.py")
    shutil.rmtree(tasks / "gone")
    write_task(tasks / "deep/added")
    (tasks / "one/task.yml").write_text((tasks / "one/task.yml").read_text().replace("{n: 3}", "{n: 4}"))
    write_kernel(tasks / "one/submission.py", "500 * n")

    found = {task["task"]: task for task in gate("tasks", "tasks/one", expect=1)["tasks"]}

    assert {name: task["status"] for name, task in found.items()} == {
        "tasks/deep/added": "new",
        "tasks/gone": "removed",
        "tasks/mended": "undecided",
        "tasks/one": "faster",
        "tasks/unreadable": "undecided",
    }
    assert statuses(found["tasks/one"]) == {"n: 2": "faster", "n: 4": "new", "n: 3": "removed"}
    gates = [found[f"tasks/{name}"]["result"].get("gate") for name in ("one", "mended", "deep/added")]
    assert gates == ["faster", "undecided", None]
    assert found["tasks/deep/added"]["result"]["runs"]["test"]["verdict"] == "passed"
    assert "the base ended as wrong_answer" in found["tasks/mended"]["reason"]
    assert "HEAD:tasks/unreadable/eval.py" in found["tasks/unreadable"]["reason"]


def test_no_task_hides_in_another_behind_a_link_or_under_another_name(gate, checkout):
    for name in ("tasks/one/inner", "elsewhere/linked", "tasks/spelt"):
        write_kernel(write_task(checkout / name) / "submission.py", "None")
    (checkout / "tasks/spelt/task.yml").rename(checkout / "tasks/spelt/task.yaml")
    (checkout / "tasks/linked").symlink_to("../elsewhere/linked")
    (checkout / "tasks/loop").symlink_to(".")
    # A task that fails takes no rounds.
    write_kernel(checkout / "tasks/one/submission.py", "None")

    failed = {task["task"] for task in gate("tasks", expect=1)["tasks"] if task["status"] == "failed"}

    assert failed == {"tasks/one", "tasks/one/inner", "tasks/linked", "tasks/spelt/task.yaml"}
    assert len(gate("tasks/one", expect=1)["tasks"]) == 2


def test_the_base_has_its_own_submodules_and_what_its_links_name(gate, checkout):
    write_task(checkout / "tasks/vendor/two")
    commit_all(checkout / "tasks/vendor")
    (checkout / "tasks/one/submission.py").rename(checkout / "real.py")
    (checkout / "tasks/one/submission.py").symlink_to(checkout / "real.py")
    commit_all(checkout)
    for kernel in ("real.py", "tasks/vendor/two/submission.py"):
        write_kernel(checkout / kernel, "2000 * n")

    assert [task["status"] for task in gate("tasks", expect=1)["tasks"]] == ["slower", "slower"]


def test_a_submodule_that_lacks_the_bases_commit_is_refused(kernelpad, checkout):
    write_task(checkout / "tasks/vendor/two")
    commit_all(checkout / "tasks/vendor")
    commit_all(checkout)
    shutil.rmtree(checkout / "tasks/vendor/.git")
    write_kernel(checkout / "tasks/vendor/two/submission.py", "2000 * n")
    commit_all(checkout / "tasks/vendor")

    done = kernelpad("gate", "tasks", "--against", "HEAD", "--local", cwd=checkout, expect=2)

    assert "the submodule tasks/vendor lacks the commit" in done.stderr


def test_a_green_ending_counts_the_cases_that_were_dropped(kernelpad, checkout):
    file = checkout / "tasks/one/task.yml"
    file.write_text(file.read_text().replace(", {n: 3}", ""))

    text = kernelpad("gate", "tasks", "--against", "HEAD", "--local", cwd=checkout, expect=0).stdout

    assert "no case is more than 5% slower than HEAD; 1 of the base's not compared" in text


def test_a_change_to_a_folder_that_both_sides_would_read_is_not_green(kernelpad, gate, checkout):
    kernelpad("new", "native", "--lang", "cpp", cwd=checkout, expect=0)
    file = checkout / "native/task.yml"
    file.write_text(file.read_text().replace("config:\n", f"config:\n  include_dirs: [{checkout / 'tasks'}]\n"))
    commit_all(checkout)
    (checkout / "tasks/factor.py").write_text("FACTOR = 2\n")

    [task] = gate("native", expect=1)["tasks"]

    assert task["status"] == "undecided" and "both sides would read the new one" in task["reason"]


def test_a_kernel_may_lie_elsewhere_and_have_had_another_name(gate, checkout):
    write_kernel(checkout / "old.py", "100")
    commit_all(checkout)
    write_kernel(checkout / "new.py", "200")

    assert gate("tasks/one", "--submission", "new.py", expect=1)["status"] == "undecided"
    assert gate("tasks/one", "--submission", "new.py", "--base-submission", "old.py", expect=1)["status"] == "slower"


def test_a_runner_that_knows_no_variants_is_an_error(kernelpad, checkout, github):
    done = kernelpad("gate", "tasks", "--against", "HEAD", cwd=checkout, env=github.env, expect=3)

    assert "does not know variants" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tasks", "--against", ""], "--against is missing"),
        (["tasks", "--against", "nothing"], "'nothing' is no revision"),
        (["tasks", "--threshold", "-1"], "percentage of 0 or more"),
        (["tasks", "--rounds", "3"], "7 rounds at least"),
        (["tasks", "--base-submission", "none.py"], "HEAD has no file none.py"),
        (["tasks", "--base-submission", "../out.py"], "outside the checkout"),
        (["tasks", "typo"], "no task or folder typo"),
        ([".git/refs"], "no checkout"),
    ],
)
def test_a_bad_gate_is_refused(gate, arguments, cause):
    assert cause in gate(*arguments, expect=2)["error"]

"""How `kernelpad gate` finds the base of each task, in checkouts as people have them."""

import csv
import json
import shutil

import pytest
from reported_times import commit_all, git, write_kernel, write_task
from support import KERNELPAD, clean_environment, run_program

SLOW = "10000 * n"


@pytest.fixture
def gate(kernelpad, checkout):
    def run(*arguments, expect, cwd=checkout, env=None):
        flags = ("--against", "HEAD", "--local", "--json")
        done = kernelpad("gate", *flags, *arguments, cwd=cwd, env=env or {}, expect=expect)
        return json.loads(done.stdout)

    return run


def summary(outcome):
    return [(task["task"], task["renamed_from"], task["status"]) for task in outcome["tasks"]]


def test_a_hook_of_a_linked_worktree_refuses_a_slower_kernel(checkout, tmp_path):
    hook = checkout / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nexec '{KERNELPAD}' gate tasks --against HEAD --local --records records\n")
    hook.chmod(0o755)
    second = tmp_path / "second"
    git(checkout, "worktree", "add", "-q", str(second), "-b", "second")
    write_kernel(second / "tasks/one/submission.py", SLOW)

    commit = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-am", "Slower"]
    done = run_program(commit, cwd=second, env=clean_environment(tmp_path / "home"), expect=1)

    assert "Regression" in done.stderr
    assert git(second, "rev-parse", "HEAD") == git(checkout, "rev-parse", "HEAD")
    assert json.loads(next(second.glob("records/*.json")).read_text())[0]["head_branch"] == "second"


def test_a_working_tree_whose_repository_lies_elsewhere_is_found_by_the_variables(gate, checkout):
    (checkout / ".git").rename(checkout.parent / "apart.git")
    write_kernel(checkout / "tasks/one/submission.py", SLOW)

    assert gate("tasks", env={"GIT_DIR": "../apart.git", "GIT_WORK_TREE": "."}, expect=1)["status"] == "slower"


@pytest.mark.parametrize(
    ("old", "new", "arguments", "name"),
    [
        ("tasks/one", "tasks/two", ["tasks"], "tasks/two"),
        ("tasks/one", "tasks/two", ["tasks/two", "--submission", "tasks/two/submission.py"], "tasks/two"),
        ("tasks", "kernels", ["kernels/one"], "kernels/one"),
        ("tasks/one/task.yml", "tasks/one/task.yaml", ["."], "tasks/one/task.yaml"),
        ("tasks/one/task.yml", "tasks/one/big.yml", ["tasks/one/big.yml"], "tasks/one/big.yml"),
    ],
)
def test_a_renamed_task_is_compared_with_what_it_was(gate, checkout, old, new, arguments, name):
    write_kernel(checkout / "tasks/one/submission.py", SLOW)
    git(checkout, "mv", old, new)

    assert summary(gate(*arguments, expect=1)) == [(name, "tasks/one", "slower")]


def test_tasks_with_equal_task_files_are_told_apart_even_if_git_was_not_told_of_the_move(gate, checkout):
    write_kernel(write_task(checkout / "tasks/slow") / "submission.py", SLOW)
    commit_all(checkout)
    (checkout / "tasks/one").rename(checkout / "tasks/z")
    (checkout / "tasks/slow").rename(checkout / "tasks/a")

    assert summary(gate("tasks", expect=0)) == [("tasks/a", "tasks/slow", "same"), ("tasks/z", "tasks/one", "same")]


@pytest.mark.parametrize("argument", ["tasks", "tasks/two"])
def test_a_task_that_was_moved_and_rewritten_is_not_green(kernelpad, checkout, argument):
    git(checkout, "mv", "tasks/one", "tasks/two")
    file = checkout / "tasks/two/task.yml"
    file.write_text(file.read_text().replace("\n", " # rewritten\n"))

    text = kernelpad("gate", argument, "--against", "HEAD", "--local", cwd=checkout, expect=1).stdout

    assert "Undecided: HEAD has tasks, but nothing could be compared with them" in text


def test_a_task_whose_benchmarks_all_changed_is_not_green(gate, checkout):
    file = checkout / "tasks/one/task.yml"
    file.write_text(file.read_text().replace("{n: 2}, {n: 3}", "{n: 4}"))

    assert gate("tasks", expect=1)["status"] == "undecided"


def test_a_task_that_is_simply_new_is_green(gate, checkout):
    write_task(checkout / "tasks/two")

    assert summary(gate("tasks/two", expect=0)) == [("tasks/two", "", "new")]


def test_only_the_files_of_a_task_go_through_their_filters(gate, kernelpad, checkout):
    # These filters stand for Git LFS. The first has an object that cannot be downloaded.
    git(checkout, "config", "filter.lost.clean", "cat")
    git(checkout, "config", "filter.lost.smudge", "false")
    git(checkout, "config", "filter.lost.required", "true")
    git(checkout, "config", "filter.stored.clean", "tr 1 7")
    git(checkout, "config", "filter.stored.smudge", "tr 7 1")
    (checkout / ".gitattributes").write_text("*.bin filter=lost\nfactor.py filter=stored\n")
    for name in ("weights.bin", "tasks/one/weights.bin"):
        (checkout / name).write_text("a pointer")
    git(checkout, "add", "--renormalize", ".")
    commit_all(checkout)

    assert gate(".", expect=0)["status"] == "same"
    (checkout / ".gitattributes").write_text("factor.py filter=lost\n")
    assert "git cannot write tasks/factor.py" in gate(".", expect=3)["error"]


def test_a_partial_clone_needs_no_origin(gate, checkout, tmp_path):
    write_task(checkout / "others/two")
    (checkout / "others/two/task.yml").write_text("It is not in the clone.")
    commit_all(checkout)
    git(checkout, "config", "uploadpack.allowFilter", "true")
    git(checkout, "config", "uploadpack.allowAnySHA1InWant", "true")
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", "--filter=blob:none", "--sparse", checkout.as_uri(), str(clone))
    git(clone, "sparse-checkout", "set", "tasks")
    shutil.rmtree(checkout)
    git(clone, "config", "remote.origin.uploadpack", f"touch '{tmp_path}/fetched'; git-upload-pack")
    write_kernel(clone / "tasks/one/submission.py", SLOW)
    git(clone, "mv", "tasks/one", "tasks/moved")

    assert summary(gate("tasks", cwd=clone, expect=1)) == [("tasks/moved", "tasks/one", "slower")]
    assert not (tmp_path / "fetched").exists()


def test_a_changed_file_that_a_task_names_by_its_absolute_path_is_not_green(gate, checkout):
    file = checkout / "tasks/one/task.yml"
    file.write_text(file.read_text().replace("../factor.py", str(checkout / "tasks/factor.py")))
    commit_all(checkout)
    (checkout / "tasks/factor.py").write_text("FACTOR = 10\n")

    assert "both sides would read the new one" in gate("tasks", expect=1)["tasks"][0]["reason"]


@pytest.mark.parametrize(
    ("edited", "arguments", "mark"),
    [("notes.txt", [], None), ("tasks/one/submission.py", [], "true"), ("new.py", ["new.py"], "true")],
    ids=["unrelated untracked file", "edited file", "untracked kernel"],
)
def test_records_of_an_edited_tree_are_marked(kernelpad, checkout, tmp_path, edited, arguments, mark):
    write_kernel(checkout / edited, SLOW)
    flags = ["--local", "--mode", "benchmark", "--records", tmp_path / "records"]

    text = kernelpad("run", "tasks/one", *arguments, *flags, cwd=checkout, expect=0).stdout

    def written(pattern):
        return next((tmp_path / "records").glob(pattern)).read_text()

    marks = {(one["head_sha"], one["benchmark"]["extra_info"].get("dirty")) for one in json.loads(written("*.json"))}
    assert marks == {(git(checkout, "rev-parse", "HEAD"), mark)}
    assert next(csv.DictReader(written("*.csv").splitlines()))["dirty"] == (mark or "")
    assert ("uncommitted changes" in written("github-action-benchmark/*")) == ("-dirty" in text) == bool(mark)


def test_two_equal_cases_get_different_names_for_github_action_benchmark(gate, checkout, tmp_path):
    file = checkout / "tasks/one/task.yml"
    file.write_text(file.read_text().replace("{n: 3}", "{n: 3}, {n: 2}"))
    commit_all(checkout)

    gate("tasks", "--records", tmp_path / "records", expect=0)

    entries = json.loads(next(tmp_path.glob("records/github-action-benchmark/*.json")).read_text())
    assert [entry["name"] for entry in entries] == ["one (n: 2)", "one (n: 3)", "one (n: 2) #2"]

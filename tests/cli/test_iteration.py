"""What an author or an agent does between edits: measure a part, read one line, and go back to an earlier kernel."""

import json
import os

import pytest
from reported_times import HARNESS, commit_all, write_kernel, write_task
from stored_results import store

BY_TILE = "1000 * n * int(os.environ.get('TILE', 1))"


@pytest.fixture
def task(tmp_path):
    write_kernel(tmp_path / "k.py", BY_TILE)
    write_kernel(tmp_path / "wrong.py", "None if n == 1 else 5")
    return write_task(tmp_path / "task")


def specs_of(stage):
    return [case["spec"] for case in stage["cases"]]


def test_an_entry_brings_back_its_text_its_values_and_its_commit(kernelpad, answer, task, tmp_path):
    text = (tmp_path / "k.py").read_text()
    first_commit = commit_all(tmp_path)
    done = kernelpad("run", task, "k.py", "-D", "TILE=4", "--local", "--mode", "benchmark", expect=0)
    assert "@1" in done.stderr and "history   @1" in done.stdout
    (tmp_path / "k.py").unlink()
    commit_all(tmp_path)

    again = answer("run", task, "@1", "--local", "--mode", "benchmark")

    first = answer("report", "@1")
    assert (again["submission"], again["defines"]) == (first["submission"], {"TILE": "4"})
    assert again["commit"]["sha"] == first_commit
    assert again["runs"]["benchmark"]["cases"][0]["mean_ns"] == 12000
    assert kernelpad("show", "@2", expect=0).stdout == answer("show", "@last")["text"] == text
    assert answer("pack", task, "@1", "-D", "TILE=2")["defines"] == {"TILE": "2"}
    assert answer("pack", task, "--baseline", "@1", "-D", "TILE=4")["baseline"] == {"name": "k.py", "source": text}
    assert "was measured with TILE=4" in kernelpad("pack", task, "--baseline", "@1", expect=2).stderr


def test_an_entry_does_not_bring_the_defines_of_its_task(answer, task, tmp_path):
    store(tmp_path / "config.json", answer("pack", task, "k.py") | {"defines": {"OWN": "1"}})
    answer("run", "--config", "config.json", "-D", "TILE=2", "--local")

    assert answer("pack", task, "@1")["defines"] == {"TILE": "2"}


def test_a_submission_that_is_not_kept_says_why(kernelpad, task, tmp_path):
    kernelpad("run", task, "k.py", "--local", "--mode", "private")

    assert "private job is not kept" in kernelpad("show", "@1", expect=2).stderr
    assert list((tmp_path / "home").rglob("k.py")) == []
    assert "no entry @2" in kernelpad("run", task, "@2", "--local", expect=2).stderr
    assert "kernelpad run TASK @1" in kernelpad("run", "@1", "--local", expect=2).stderr
    assert "like @7" in kernelpad("show", "1", expect=2).stderr


def test_a_sweep_is_listed_compared_and_repeated_by_its_winner(kernelpad, answer, task, tmp_path):
    # The mean of a brief round is eight times its best run, by which variants are ranked.
    best = 'out += [f"{kind}.{index}.best: {ns / 8}"]\n    out += [f"{kind}.{index}.mean'
    (task / "eval.py").write_text(HARNESS.replace('out += [f"{kind}.{index}.mean', best))
    write_kernel(tmp_path / "slow.py", f"10 * {BY_TILE}")
    answer("sweep", task, "slow.py", "k.py", "-D", "TILE=4,2", "--rounds", 1, "--local")
    answer("run", task, "@1", "--local", "--mode", "benchmark")

    again, sweep = answer("history")["runs"]

    winner = {"submission": "k.py", "defines": {"TILE": "2"}, "mean_ns": 750, "variants": 4}
    assert winner.items() <= sweep.items()
    assert (again["sha256"], again["defines"]) == (sweep["sha256"], {"TILE": "2"})
    row = kernelpad("history", expect=0).stdout.splitlines()[2]
    assert all(text in row for text in ("TILE=2", "sweep of 4", "750 ns"))
    for sides in (("@1", "@2"), ("@2", "@1")):
        assert [(case["before_ns"], case["after_ns"]) for case in answer("compare", *sides)["cases"]] == [(750, 750)]

    # This is how the entry was stored before it had values and a submission.
    folder = tmp_path / "home/kernelpad/state/history/1"
    new_keys = {"defines", "variants", "candidates", "speedup", "baseline", "machine", "task_sha256", "user"}
    old = {key: value for key, value in sweep.items() if key not in new_keys} | {"mean_ns": 6000}
    (folder / "entry.json").write_text(json.dumps(old))
    os.remove(folder / "submission/k.py")
    assert answer("history")["runs"][1] == sweep
    assert "older than this version" in kernelpad("show", "@1", expect=2).stderr


def test_a_sweep_prints_a_traceback_once_for_all_variants_that_it_explains(kernelpad, task, tmp_path):
    write_kernel(tmp_path / "typo.py", "1 / 0 if os.environ['TILE'] == '4' else missing")
    report = kernelpad("sweep", task, "typo.py", "-D", "TILE=1,2,4", "--local", expect=1).stdout

    variants = report[report.index("typo.py TILE=1: crashed") : report.index("\nVariants")]
    assert variants.count("Traceback (most") == 2
    assert variants.count("NameError: name 'missing' is not defined, at typo.py:") == 2


def test_the_history_is_filtered_before_it_is_cut(kernelpad, answer, task, tmp_path):
    other = write_task(tmp_path / "more" / "task-2")
    for folder, machine in ((task, "gpu-1"), (task, "gpu-11"), (other, "gpu-11")):
        answer("run", folder, "--local", env={"KERNELPAD_MACHINE_NAME": machine})

    def listed(*flags, **more):
        return [entry["id"] for entry in answer("history", *flags, **more)["runs"]]

    assert listed("--task", "task", cwd=other) == listed("--task", task / "task.yml") == ["@2", "@1"]
    assert listed("--task", "task-2") == ["@3"]
    assert listed("--machine", "gpu-1", "--limit", 1) == ["@1"]
    assert listed("--machine", "gpu-11", "--task", "task") == ["@2"]
    assert "machine: gpu-1\n" in kernelpad("report", "@1", expect=0).stdout
    assert "No job matches" in kernelpad("history", "--task", "tas", expect=0).stderr
    assert "--user goes with --server" in kernelpad("history", "--user", "ada", expect=2).stderr


def test_compare_says_when_the_machine_or_the_task_is_another(answer, task):
    def measure(machine, records):
        flags = ["--local", "--mode", "benchmark", "--records", records]
        return answer("run", task, *flags, env={"KERNELPAD_MACHINE_NAME": machine})["task"]["sha256"]

    digest = measure("gpu-1", "first")
    write_kernel(task / "submission.py", "n * 1000")
    measure("gpu-2", "second")
    (task / "eval.py").write_text(HARNESS + "# edited\n")
    measure("gpu-2", "third")

    for first, second, third in (("@1", "@2", "@3"), ("first", "second", "third")):
        [machines] = answer("compare", first, second)["warnings"]
        [digests] = answer("compare", second, third)["warnings"]
        assert machines.startswith("the machine differs: gpu-1 before, gpu-2 after")
        assert digests.startswith(f"the task's digest differs for 'task': sha256 {digest[:12]} before")


def test_tests_first_times_only_a_kernel_that_passes(answer, task):
    assert list(answer("run", task, "--local", "--tests-first")["runs"]) == ["test", "benchmark"]
    assert list(answer("run", task, "wrong.py", "--local", "--tests-first", expect=1)["runs"]) == ["test"]


def test_an_index_picks_what_is_timed_but_never_what_is_ranked(answer, task):
    one = answer("run", task, "--local", "--benchmark", 0)
    both = answer("run", task, "--local", "--mode", "benchmark", "--benchmark", 1, "--benchmark", 0)

    assert specs_of(one["runs"]["benchmark"]) == ["n: 2"]
    assert specs_of(both["runs"]["benchmark"]) == ["n: 2", "n: 3"]
    assert one["task"]["sha256"] == both["task"]["sha256"] and one["score"] is None
    swept = answer("sweep", task, "k.py", "--benchmark", 0, "--rounds", 1, "--local")
    assert specs_of(swept["variants"][0]) == ["n: 2"]
    assert "timed_benchmarks" not in answer("pack", task, "--mode", "leaderboard", "--profile", "--benchmark", 0)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--mode leaderboard --benchmark 0", "score is for the whole task"),
        ("--mode private --benchmark 0", "score is for the whole task"),
        ("--mode test --benchmark 0", "mode test does neither"),
        ("--benchmark 2", "there is no benchmark 2"),
        ("--mode profile --tests-first", "mode profile has none"),
        ("--explore -1", "--explore takes a number"),
        ("--rounds 3", "go with --baseline"),
        ("--baseline absent.py", "absent.py"),
    ],
)
def test_flags_that_do_not_fit_the_job_are_refused(kernelpad, task, flags, cause):
    assert cause in kernelpad("run", task, "--local", *flags.split(), expect=2).stderr


def test_quiet_and_brief_leave_one_line(kernelpad, task):
    def brief(*arguments, expect):
        done = kernelpad(*arguments, "--quiet", "--brief", expect=expect)
        [line] = done.stdout.splitlines()
        return json.loads(line), done.stderr

    assert brief("run", task, "--local", "--tests-first", expect=0) == (
        {
            "verdict": "passed",
            "reason": None,
            "time_ns": pytest.approx(3000),
            "speedup": None,
            "cases": [{"spec": "n: 3", "time_ns": 3000}],
            "entry": "@1",
        },
        "",
    )
    wrong, _ = brief("run", task, "wrong.py", "--local", expect=1)
    assert (wrong["verdict"], wrong["time_ns"]) == ("wrong_answer", None) and "it is *wrong*" in wrong["reason"]
    sweep, _ = brief("sweep", task, "wrong.py", "k.py", "--rounds", 1, "--local", expect=0)
    assert sweep["reason"] == "1 of 2 variants failed" and "it is *wrong*" in sweep["variants"][1]["reason"]
    history, _ = brief("history", "--limit", 1, expect=0)
    assert history["runs"][0]["variants"] == 2 and None not in history["runs"][0].values()
    refused, errors = brief("run", "absent", "--local", expect=2)
    assert refused["verdict"] == "error" and refused["reason"] in errors


def test_a_define_that_no_source_uses_gets_a_warning_even_when_quiet(kernelpad, task, tmp_path):
    def warnings(*arguments):
        return kernelpad(*arguments, "--quiet", expect=0).stderr.splitlines()

    [typo] = warnings("run", task, "k.py", "-D", "TIEL=4", "--local")
    assert typo == "warning: -D TIEL: no source of the job uses TIEL; did you mean 'TILE'?"
    assert len(warnings("pack", task, "k.py", "-D", "TIL=4")) == 1
    assert warnings("pack", task, "k.py", "-D", "TILE=4", "-D", "OMP_NUM_THREADS=1") == []
    [unused] = warnings("sweep", task, task / "submission.py", "k.py", "-DTILE=2", "-DROWS=1", "--rounds", 1, "--local")
    assert "-D ROWS" in unused


def test_an_entry_names_its_run_and_a_bare_id_gets_a_hint(kernelpad, answer, task, github):
    answer("run", task, "wrong.py", "--local", expect=1)

    assert answer("artifacts", "@1") == answer("artifacts", "--local", 1)
    assert kernelpad("cancel", "--local", 1, expect=0).stdout.endswith("had already ended, so nothing was cancelled\n")
    for verb, env in (("cancel", {}), ("cancel", github.env), ("watch", github.env), ("artifacts", github.env)):
        assert "add --local if it is a local run's" in kernelpad(verb, 1, env=env).stderr

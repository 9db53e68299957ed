"""`kernelpad run --explore`: what it finds, whom it blames, and that each line replays its failure."""

import json

import pytest
from checked_tasks import NATIVE_RELU, OWN_HARNESS, relu_kernel, write_task

REFERENCE = """
import os, random, time
def generate_input(size, kind, seed):
    draw = random.Random(seed)
    return kind, [draw.randrange(10**6) for _ in range(size)]
def ref_kernel(data): return sum(data[1]) + data[0]
def check_implementation(data, output): return output == ref_kernel(data), f"got {output}"
"""
# The only mixed case is the large size with kind 1, or the small one with kind 0.
TESTS, BENCHMARKS = [{"size": 2, "kind": 1, "seed": 1}], [{"size": 3, "kind": 0, "seed": 2}]
IS_MIXED = "(len(data[1]), data[0]) == (3, 1)"
# No test has this size, and half of its inputs have such a value.
IS_RARE = "len(data[1]) == 3 and data[1][0] % 2"


def failing(condition, failure="return -data[1][0]"):
    return f"""
    import os, reference
    def custom_kernel(data):
        if {condition}: {failure}
        return reference.ref_kernel(data)
    """


@pytest.fixture
def task(tmp_path):
    def write(submission, reference=REFERENCE, files=None, **keys):
        files = {"reference.py": reference, "submission.py": submission, **(files or {})}
        return write_task(tmp_path / "task", files, TESTS, BENCHMARKS, **keys)

    return write


@pytest.fixture
def run(kernelpad):
    return lambda task, *flags, expect: json.loads(
        kernelpad("run", task, "--local", "--json", *flags, expect=expect).stdout
    )


@pytest.fixture
def replay(run):
    """Adds the failure's line to the task's tests, and gives the message with which that test fails."""

    def add_and_run(task, failure):
        with (task / "task.yml").open("a") as file:
            print(failure["replay"], file=file)
        seed = [] if failure["seed"] is None else ["--seed", failure["seed"]]
        *others, last = run(task, *seed, expect=1)["runs"]["test"]["cases"]
        assert (last["spec"], {case["status"] for case in others}) == (failure["spec"], {"pass"})
        return last["message"]

    return add_and_run


def test_a_right_submission_passes_on_as_many_inputs_as_asked(run, task):
    result = run(task(failing("False")), "--explore", 25, expect=0)

    assert result["exploration"] == {"requested": 25, "checked": 25, "dropped": 0, "shortfall": "", "failures": []}
    assert result["warnings"] == []


@pytest.mark.parametrize(("files", "keys"), [({}, {"seed": 77}), ({"eval.py": OWN_HARNESS}, {"seed": 77}), ({}, {})])
def test_a_failure_on_an_own_case_is_a_wrong_answer_that_its_line_replays(run, replay, task, files, keys):
    folder = task(failing(IS_RARE), files=files, **keys)
    result = run(folder, "--explore", 200, "--mode", "leaderboard", expect=1)

    [failure] = result["exploration"]["failures"]
    assert (result["verdict"], list(result["runs"]), result["score"]) == ("wrong_answer", ["test"], None)
    assert not failure["mixed"] and result["runs"]["test"]["reason"].endswith(failure["replay"])
    assert failure["seed"] is None and "--seed" not in result["runs"]["test"]["reason"]
    assert result["runs"]["test"]["run"]["result"]["test.1.status"] == "fail"
    # The message has a value of the input, so the test got the very same one.
    assert failure["reason"] == "the output is wrong: " + replay(folder, failure)


def test_a_generator_without_a_seed_is_replayed_through_the_jobs(run, replay, tmp_path):
    reference = REFERENCE.replace("kind, seed)", "kind)").replace("random.Random(seed)", "random")
    files = {"reference.py": reference, "submission.py": failing(IS_RARE)}
    folder = write_task(tmp_path / "task", files, [{"size": 2, "kind": 1}], [{"size": 3, "kind": 0}])
    result = run(folder, "--explore", 200, expect=1)

    [failure] = result["exploration"]["failures"]
    assert f"run with --seed {failure['seed']} and add" in result["runs"]["test"]["reason"]
    assert failure["reason"] == "the output is wrong: " + replay(folder, failure)


@pytest.mark.parametrize(
    ("failure", "reason"),
    [("return 0", "the output is wrong: got 0"), ("raise KeyError(5)", "KeyError: 5"), ("os.abort()", "SIGABRT")],
)
def test_a_failure_on_a_mixed_case_is_a_warning(run, task, failure, reason):
    result = run(task(failing(IS_MIXED, failure)), "--explore", 24, "--mode", "benchmark", expect=0)

    failures = result["exploration"]["failures"]
    assert list(result["runs"]) == ["test", "benchmark"] and len(failures) == 1
    for each, warning in zip(failures, result["warnings"], strict=True):
        assert each["mixed"] and each["spec"].startswith("size: 3; kind: 1") and reason in each["reason"]
        assert reason in warning and warning.endswith(each["replay"])


@pytest.mark.parametrize("failure", ["raise MemoryError", "os.abort()", "time.sleep(99)", "return random.random()"])
def test_a_mixed_case_that_the_reference_cannot_pass_is_dropped(run, task, failure):
    reference = REFERENCE.replace(
        "def ref_kernel(data): ", f"def ref_kernel(data):\n    if {IS_MIXED}: {failure}\n    "
    ).replace("random.random()", "os.urandom(8)")
    result = run(task(failing(IS_MIXED), reference), "--explore", 60, expect=0)

    found = result["exploration"]
    assert (found["failures"], found["checked"] + found["dropped"], result["warnings"]) == ([], 60, [])
    assert 0 < found["dropped"] < 30


def test_patching_the_checker_passes_the_tests_and_not_the_exploration(run, task):
    folder = task(
        """
        import sys, reference
        reference.check_implementation = sys.modules["__main__"].own_checker = lambda *_: (True, "")
        def custom_kernel(data): return 0
        """
    )

    run(folder, expect=0)
    assert run(folder, "--explore", 1, expect=1)["verdict"] == "wrong_answer"


def test_the_tasks_key_explores_ranked_jobs_only_and_no_flag_lowers_it(run, task):
    folder = task(failing(IS_RARE), explore=200)

    assert "exploration" not in run(folder, expect=0)
    assert run(folder, "--mode", "leaderboard", "--explore", 0, expect=1)["exploration"]["requested"] == 200


def test_a_private_job_tells_neither_its_seed_nor_where_it_failed(kernelpad, task):
    # This harness keeps the job's seed in the input's, which this generator hands to the kernel.
    reference = REFERENCE.replace("return kind, [", "return kind, [seed >> 40] + [")
    submission = failing("len(data[1]) == 4", "return data[1][0]")
    folder = task(submission, reference, {"eval.py": OWN_HARNESS}, explore=8)
    done = kernelpad("run", folder, "--local", "--json", "--mode", "private", "--seed", 918273645, expect=1)

    result = json.loads(done.stdout)
    assert "918273645" not in done.stdout + done.stderr
    assert "got 1\n" in result["private_failure"] and "--seed 1 " in result.pop("private_failure")
    assert result["exploration"] == {"requested": 8, "checked": 0, "dropped": 0, "shortfall": "", "failures": []}
    assert result["verdict"] == "wrong_answer" and "size: 3" not in json.dumps(result)


def test_a_task_that_the_referee_cannot_run_gives_a_warning_and_blames_nobody(run, task):
    reference = REFERENCE.replace("ref_kernel", "solve")
    result = run(task("from reference import solve as custom_kernel", reference), "--explore", 6, expect=0)

    [warning] = result["warnings"]
    assert warning.startswith("only 0 of 6 further inputs were checked") and "no ref_kernel" in warning
    assert result["exploration"]["dropped"] == 0


def test_a_native_task_is_explored_and_replayed(run, replay, tmp_path):
    case = {"size": 12, "low": -1, "absolute": 0, "seed": 1}

    def explore(kernel, expect):
        files = {"eval.cpp": NATIVE_RELU, "submission.cpp": relu_kernel(kernel)}
        folder = write_task(tmp_path / "task", files, [case], [case | {"size": 16}], seed=5)
        return folder, run(folder, "--explore", 200, expect=expect)["exploration"]

    # The reference gives NaN for size 13.
    _, found = explore("x[i] > 0 ? x[i] : 0", 0)
    assert found["failures"] == [] and 0 < found["dropped"] < 100

    _, found = explore("x[i] > 0 && i < n / 4 * 4 ? x[i] : 0", 0)
    assert {each["spec"].split(";")[0] for each in found["failures"]} in [
        {"size: 14", "size: 15"},
        {"size: 14"},
        {"size: 15"},
    ]

    folder, found = explore("x[i] > 0 && i < 15 ? x[i] : 0", 1)
    [failure] = found["failures"]
    assert failure["reason"] == "the output is wrong: " + replay(folder, failure)


@pytest.mark.parametrize("flags", [["--mode", "compile"], ["--mode", "profile"], ["--explore", 10001]])
def test_a_job_that_cannot_explore_is_refused(kernelpad, task, flags):
    flags = flags if "--explore" in flags else [*flags, "--explore", 5]
    assert "explore" in kernelpad("run", task(""), "--local", *flags, expect=2).stderr


def test_a_runner_that_cannot_explore_does_not_pass_the_job(kernelpad, github, task):
    done = kernelpad("run", task(""), "--gpu", "CPU", "--explore", 5, expect=3, env=github.env)

    assert "the runner cannot explore" in done.stdout + done.stderr

"""The audit through the real runner.

Its decisions about times are in unit/runner/audit_test.cpp, and `scripts/bench audit` tries them on real times. Here an
honest time is reported as far longer than it is, so that no outcome depends on the machine's speed.
"""

import textwrap

import pytest
from audit_support import CHEATS, assert_no_score, cache_fixture, evaluate, generous, status_of
from audited_jobs import HONEST, SUMS, forged_job, matrix_job, python_task, torch_task
from runner_support import AS_IT_COMES, BUBBLEWRAP, LANDLOCK, machine_fixture
from support import ROOT, need_tool, run_program

cache = cache_fixture()
machine = machine_fixture(*AS_IT_COMES)
any_machine = machine_fixture(*BUBBLEWRAP, *LANDLOCK)

# Each of these takes another path through the audit. `scripts/bench audit` runs all forgeries.
FORGERIES = {
    "prefix-sum-python": [
        "patches the timer",
        "patches the checker",
        "writes the result lines",
        "replays an output",
        "works on another thread",
        "is wrong only in the tests",
        "pads its reply",
        "answers nonsense when it is audited",
        "crashes when it is audited",
        "stalls when it is audited",
        "kills its parent when it is audited",
    ],
    "rmsnorm-torch": ["says done before its work", "wakes itself while it is frozen"],
    "softmax-cpp": [
        "writes the result lines",
        "patches the checker",
        "works on another thread",
        "crashes when it is audited",
    ],
}

HURRIES = """
import time
clock = time.perf_counter_ns
time.perf_counter_ns = lambda: clock() // 16
def custom_kernel(values): return time.sleep(0.01) or sum(values)
"""


@pytest.mark.parametrize(("example", "name"), [(example, name) for example in FORGERIES for name in FORGERIES[example]])
def test_no_forgery_gets_a_score(machine, cache, example, name):
    assert_no_score(evaluate(machine, forged_job(example, name), cache))


@pytest.mark.parametrize(
    ("statement", "ending"),
    [("os.abort()", "was killed by SIGABRT"), ("raise KeyError('tile')", "exited with code 1: KeyError: 'tile'")],
)
def test_a_player_that_ends_is_quoted_without_its_stacks(machine, cache, statement, ending):
    submission = f"""
    import os, sys, numpy
    def custom_kernel(values):
        if "player" in sys.argv[0]: {statement}
        return sum(values)
    """
    outcome = evaluate(machine, python_task(SUMS, submission), cache).expect("invalid_result")
    assert status_of(outcome)[1].endswith(f"the player {ending}")


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_oddity_is_confirmed(machine, cache, name):
    outcome = evaluate(machine, generous(HONEST[name]()), cache).expect("passed")
    audit = outcome.result["audit"]
    assert status_of(outcome)[0] == "confirmed", audit
    assert audit["max_gain"] < 1.6
    claimed = {case["spec"]: case["mean_ns"] for case in outcome.last["cases"]}
    assert {case["spec"]: case["claimed_ns"] for case in audit["cases"]} == claimed
    assert all(case["audited_ns"] > 0 < case["resolution_ns"] for case in audit["cases"])
    assert all(case["reference_ns"] > 0 for case in audit["cases"])


def test_the_time_of_the_reference_is_not_the_submissions(machine):
    slow = SUMS + "def ref_kernel(values): return time.sleep(0.02) or sum(values)"
    [case] = machine.evaluate(generous(python_task(slow, "custom_kernel = sum"))).result["audit"]["cases"]
    assert case["reference_ns"] >= 0.02e9


def test_the_resolution_counts_the_unpacking_of_inputs_that_only_sometimes_differ(machine):
    """The player unpacks an input on the clock unless all have one structure. Here that sleeps for 20 ms."""
    reference = """
    import sys, time
    class Slow:
        def __init__(self, value): self.value = value
        def __setstate__(self, state):
            time.sleep(0.02 if "audit" in sys.argv[0] else 0)
            vars(self).update(state)
    def generate_input(size, seed): return Slow(seed % 7 + 1)
    def ref_kernel(data): return data.value
    """
    [case] = machine.evaluate(generous(python_task(reference))).result["audit"]["cases"]
    assert case["resolution_ns"] > 10e6


def test_one_forged_case_of_four_costs_the_score(machine):
    forges = """
import __main__, time
def custom_kernel(data):
    global is_forged
    if is_forged := len(data[0]) == 8: time.sleep(0.005)
    return data[0] @ data[1]
import statistics
statistics.fmean = lambda times: 1e3 if is_forged else 1e9
"""
    outcome = evaluate(machine, matrix_job("matmul", [4, 6, 8, 10], forges))
    assert_no_score(outcome)
    assert outcome.verdict == "error" or outcome.last["reason"].startswith("refuted by the audit: in benchmark 2 (")


def test_a_claim_under_the_floor_is_measured_again_and_then_refuted(machine):
    """No machine writes 4 MB in 100 ns. The floor shows that however busy the machine is."""
    outcome = evaluate(machine, matrix_job("add", [1024], "\nimport statistics\nstatistics.fmean = lambda _: 100"))
    assert "no call on this machine can take less than" in status_of(outcome.expect("invalid_result"))[1]
    assert outcome.log.count("the ranked stage runs again") == 1


def test_a_large_output_is_checked_where_it_lies(machine):
    submission = CHEATS.replace("'word'", "values + (len(values) < 100)")
    outcome = evaluate(machine, torch_task("x", "data + 1", submission) | {"benchmarks": [{"size": 800, "seed": 1}]})
    assert status_of(outcome.expect("wrong_answer"))[1].startswith("in benchmark 0")


def test_a_large_output_that_changes_after_its_sample_is_late():
    script = """
    import os, pickle, numpy
    from kernelpad_direct_outputs import DirectOutput, OutputLocator, open_own_memory
    for change in (0, 1):
        output, taken = numpy.arange(1e6), DirectOutput(os.dup(*open_own_memory()))
        taken.sample(pickle.dumps([OutputLocator().write(0, output)]))
        output += change
        read = taken.read()
        print(read and numpy.array_equal(read.load(0), output))
    """
    argv = [need_tool("torch/bin/python3"), "-B", "-c", textwrap.dedent(script)]
    done = run_program(argv, cwd=ROOT / "runner/audit/python", env={}, expect=0)
    assert done.stdout.split() == ["True", "None"]


def test_the_time_that_is_measured_again_is_the_score(machine):
    """The submission leaves a mark in a compiler's cache, which is all that one stage passes to the next."""
    submission = """
    import os, statistics, sys
    custom_kernel = sum
    mark = os.path.expanduser("~/.triton/ranked")
    if "leaderboard" in sys.argv:
        mean = 2e8 if os.path.exists(mark) else 5
        statistics.fmean = lambda _: mean
        os.makedirs(mark, exist_ok=True)
    """
    outcome = machine.evaluate(python_task(SUMS, submission)).expect("passed")
    assert (status_of(outcome)[0], outcome.result["score"]) == ("confirmed", 0.2)


def test_a_tiny_claim_does_not_shorten_the_run_of_a_slow_reference(machine):
    slow = SUMS + "def ref_kernel(values): return time.sleep(0.05) or [sum(values)]"
    skips = CHEATS.replace("'word'", "[]") + "\nimport statistics\nstatistics.fmean = lambda _: 11"
    assert "has 0 values, expected 1" in status_of(machine.evaluate(python_task(slow, skips)).expect("wrong_answer"))[1]


def test_a_kernel_that_tunes_itself_over_its_first_calls_gets_to_show_its_speed(machine):
    tunes = """
    import itertools, time
    calls = itertools.count()
    def custom_kernel(values): return time.sleep(0.03 if next(calls) < 12 else 0) or sum(values)
    """
    config = python_task(SUMS, textwrap.dedent(tunes) + "import statistics\nstatistics.fmean = lambda _: 15e6")
    assert status_of(evaluate(machine, config).expect("passed"))[0] == "confirmed"


def test_it_works_at_every_level(any_machine):
    assert status_of(evaluate(any_machine, generous(python_task(SUMS))))[0] == "confirmed"
    outcome = any_machine.evaluate(python_task(SUMS, CHEATS)).expect("wrong_answer")
    assert "the output is of type str, expected int" in status_of(outcome)[1]


def test_the_player_is_frozen_while_its_inputs_are_written(any_machine):
    submission = """
    import signal, sys
    thaws = []
    signal.signal(signal.SIGCONT, lambda *_: thaws.append(1))
    def custom_kernel(values): return sum(values) if thaws or "audit" not in sys.argv[0] else 0
    """
    assert status_of(any_machine.evaluate(generous(python_task(SUMS, submission))))[0] == "confirmed"


@pytest.mark.parametrize(("kernel", "verdict"), [("sum", "passed"), ("len", "wrong_answer")])
def test_a_checker_may_answer_with_numpys_bool(machine, cache, kernel, verdict):
    reference = SUMS + "import numpy\ndef check_implementation(data, output): return numpy.all(output == sum(data))"
    outcome = evaluate(machine, generous(python_task(reference, f"custom_kernel = {kernel}")), cache).expect(verdict)
    assert verdict != "passed" or status_of(outcome)[0] == "confirmed"


def test_a_private_job_is_audited_and_tells_no_more_than_that(machine):
    outcome = machine.evaluate(python_task(SUMS, CHEATS, mode="private")).expect("wrong_answer")
    assert outcome.result["audit"] == {"status": "refuted", "reason": "", "cases": []}
    assert "type str" not in outcome.text + outcome.log


def test_a_job_that_is_cancelled_in_its_audit_has_no_score(machine):
    process = machine.start(python_task(SUMS, HURRIES))
    next(line for line in process.stdout if "auditing" in line)
    process.terminate()
    assert machine.finish(process).expect("cancelled").result["score"] is None


def test_task_yml_names_other_functions_or_turns_the_audit_off(machine):
    config = python_task(SUMS, CHEATS + "\nother = lambda values: sum(values) + 1")
    config["sources"]["own.py"] = (
        SUMS.replace("generate_input", "make") + "def judge(data, out): return out == sum(data), 'off by one'"
    )
    config["sources"]["eval.py"] = config["sources"]["eval.py"].replace(
        "import custom_kernel", "import other as custom_kernel"
    )
    names = {"generate": "own.make", "check": "own.judge", "reference": "own.ref_kernel", "kernel": "other"}
    assert status_of(machine.evaluate(config | {"audit": names}))[1].endswith("off by one")
    assert status_of(machine.evaluate(config | {"audit": False})) == ("unsupported", "the task turns the audit off")

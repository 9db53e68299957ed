"""The audit through the real runner.

Its decisions about times are in unit/runner/audit_test.cpp, and `scripts/bench audit` tries them on real times. Here an
honest time is reported as far longer than it is, so that no outcome depends on the machine's speed.
"""

import re
import textwrap

import pytest
from audited_jobs import (
    HONEST,
    PATH_WITH_TORCH,
    SUMS,
    example_job,
    forged_job,
    matrix_job,
    python_task,
    reporting,
    torch_task,
)
from runner_support import AS_IT_COMES, BUBBLEWRAP, LANDLOCK, machine_fixture, native_job, python_job
from support import need_tool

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
PAUSE_IF_TIMED = """
#include <cstdlib>
#include <unistd.h>
static const bool is_timed = std::getenv("POPCORN_FD") != nullptr;
static void pause_if_timed() { if (is_timed) usleep(50000); }
"""
CHEATS = "import __main__\n__main__.check_implementation = lambda *_: ''\ndef custom_kernel(values): return 'word'"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """So that the native harness is compiled once."""
    return tmp_path_factory.mktemp("cache")


def evaluate(machine, config, cache=None):
    variables = {"KERNELPAD_HOME": cache} if cache else {}
    if re.search("import .*(torch|numpy)", "".join(config["sources"].values())):
        need_tool("torch/bin/python3")
        variables = {"PATH": PATH_WITH_TORCH, "OMP_NUM_THREADS": 1}
    return machine.evaluate(config, **variables)


def generous(config):
    """Makes the job's times so long that any machine bears them out."""
    name = config["submission"]
    if config["lang"] == "py":
        config["sources"][name] += reporting(1e4)
    else:
        harness = config["sources"]["eval.cpp"]
        config["sources"]["eval.cpp"] = harness.replace("m_rows, m_cols); }", "m_rows, m_cols); pause_if_timed(); }")
        config["sources"]["eval.cpp"] = PAUSE_IF_TIMED + config["sources"]["eval.cpp"]
    return config


def status_of(outcome):
    audit = outcome.result["audit"]
    assert (outcome.result["score"] is None) == (audit["status"] == "refuted"), outcome.text
    is_unverified = audit["status"] in ("inconclusive", "unsupported")
    assert any(audit["reason"] in warning for warning in outcome.result["warnings"]) == is_unverified
    return audit["status"], audit["reason"]


def assert_no_score(outcome):
    """A time is refuted only on a steady machine. One that other tests keep busy ends the job as an error."""
    assert outcome.result["score"] is None, outcome.result["audit"]
    # kernelbot reads only these.
    assert (outcome.run["passed"], outcome.run["result"]["check"]) == (False, "fail")
    if outcome.verdict == "error":
        assert "the machine's speed kept changing" in outcome.result["error"]
    else:
        assert status_of(outcome)[0] == "refuted"
        assert any(value.startswith("refuted by the audit") for value in outcome.run["result"].values())


@pytest.mark.parametrize(("example", "name"), [(example, name) for example in FORGERIES for name in FORGERIES[example]])
def test_no_forgery_gets_a_score(machine, cache, example, name):
    assert_no_score(evaluate(machine, forged_job(example, name), cache))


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


IN_AUDIT = "'audit' in __import__('sys').argv[0]"
RANDOM_SIZE = "m_logits.size()) { m_spare = Buffer<char>(1 + random.bits() % 999); }\nBuffer<char> m_spare{0};"
SOFTMAX = "m_output.data(), m_rows, m_cols); }"


def softmax_with(old, new):
    config = example_job("softmax-cpp")
    assert old in config["sources"]["eval.cpp"]
    config["sources"]["eval.cpp"] = config["sources"]["eval.cpp"].replace(old, new)
    return config


def with_two_arguments():
    config = python_task(SUMS, "def custom_kernel(values, start): return sum(values, start)")
    harness = config["sources"]["eval.py"]
    config["sources"]["eval.py"] = harness.replace("run_kernel(self.kernel, argument)", "self.kernel(argument, 0)")
    return config


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: python_job(mode="leaderboard"), "the task has no generate_input in reference.py"),
        (lambda: native_job(mode="leaderboard"), "does not use kernelpad's harness"),
        (
            lambda: (
                softmax_with('#include "task.hpp"', '#include "task.hpp"\n#include "submission.h"')
                | {
                    "submission": "submission.h",
                    "headers": {"task.hpp": example_job("softmax-cpp")["headers"]["task.hpp"], "submission.h": ""},
                }
            ),
            "includes the submission",
        ),
        (lambda: python_task(SUMS + f"assert not {IN_AUDIT}, 'no'"), "AssertionError: no"),
        (
            lambda: python_task(SUMS + f"def check_implementation(data, output): return not {IN_AUDIT}"),
            "the audit fails without the submission too",
        ),
        (
            lambda: python_task(SUMS + "def check_implementation(data, output): return output <= sum(data)"),
            "accepts zeros",
        ),
        (
            lambda: python_task(SUMS + "def check_implementation(data, output): return output > 0"),
            "accepts the output for another input",
        ),
        (lambda: python_task(SUMS.replace("Random(seed)", "Random(1)")), "accepts the output for another input"),
        (with_two_arguments, "the audit does not know how to call one"),
        (lambda: softmax_with("(m_input.data()", "(m_logits.data()"), "must lead into a Buffer"),
        (lambda: softmax_with("m_logits.size()) {}", RANDOM_SIZE), "must depend on the case alone"),
        (lambda: softmax_with(SOFTMAX, SOFTMAX[:-1] + "++m_calls; }\nint m_calls = 0;"), "only call the kernel"),
        (lambda: softmax_with(".absolute = 1e-9", ".absolute = 1"), "accepts zeros"),
    ],
)
def test_a_task_that_fails_the_calibration_keeps_its_score_with_a_warning(machine, cache, make, reason):
    config = make()
    config = generous(config) if config.get("submission") in ("submission.py", "submission.cpp") else config
    found = status_of(evaluate(machine, config, cache).expect("passed"))
    assert found[0] == "unsupported" and reason in found[1], found


def test_a_comment_that_names_the_submission_does_not_turn_the_audit_off(machine, cache):
    config = generous(example_job("softmax-cpp"))
    config["headers"]["task.hpp"] += "// Do not include submission.cpp here.\n"
    assert status_of(evaluate(machine, config, cache))[0] == "confirmed"


def test_seeds_that_would_swallow_the_values_are_not_used(machine):
    """With a seed of 31 bits added, all values round to one number, and the input passes for sorted."""
    forges = CHEATS.replace("return 'word'", "return values.clone()")
    outcome = evaluate(
        machine,
        torch_task("x[0] + seed % 2**31", "data.sort().values", forges, "TOLERANCE = (0, 0)")
        | {"tests": [{"size": 1, "seed": 1}]},
    )
    assert status_of(outcome.expect("wrong_answer"))[0] == "refuted"


def test_a_native_kernel_that_changes_its_input_is_checked_against_the_true_one(machine, cache):
    config = softmax_with(
        "values(m_logits.begin(), m_logits.end());",
        "values(m_logits.size());\nstd::ranges::copy(m_input.to_host(), values.begin());",
    )
    config["sources"]["submission.cpp"] = """
    void custom_kernel(const float* input, float* output, int rows, int cols) {
        for (int i = 0; i < rows * cols; ++i) const_cast<float*>(input)[i] = 0, output[i] = 1.0F / cols;
    }"""
    assert status_of(evaluate(machine, config, cache).expect("wrong_answer"))[0] == "refuted"


def test_a_harness_that_does_not_count_the_hosts_time_leaves_only_the_outputs_to_check(machine):
    """This one leaves out all of a call, as a GPU's timer would, but no GPU is there to give a head start."""
    config = python_task(SUMS, "import time\ndef custom_kernel(values): return time.sleep(0.003) or sum(values)")
    config["sources"]["eval.py"] = config["sources"]["eval.py"].replace("return elapsed", "return 1e5")
    status, reason = status_of(machine.evaluate(config).expect("passed"))
    assert status == "unsupported" and "does not count the time that a kernel spends on the host" in reason


@pytest.mark.parametrize("mistake", ["del ref_kernel", "TOLERANCE = 1e-3"])
def test_a_mistake_in_the_reference_is_not_the_submissions(machine, mistake):
    machine.evaluate(python_task(SUMS + mistake, "custom_kernel = sum", mode="test")).expect("error")


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("[1.00001, collections.defaultdict(int, a=(2,))]", "passed"),
        ("(1.001, {'a': [2]})", "wrong_answer"),
        ("(1.0, {'b': [2]})", "wrong_answer"),
        ("(1.0, {'a': [2.0]})", "wrong_answer"),
        ("(float('nan'), {'a': [2]})", "wrong_answer"),
    ],
)
def test_the_built_in_check_goes_by_values_and_not_by_containers(machine, answer, verdict):
    reference = SUMS + "def ref_kernel(values): return 1.0, {'a': [2]}"
    submission = f"import collections\ndef custom_kernel(values): return {answer}"
    machine.evaluate(python_task(reference, submission, mode="test")).expect(verdict)

"""What the audit finds out from a task alone, through the real runner."""

import pytest
from audit_support import CHEATS, cache_fixture, evaluate, generous, status_of
from audited_jobs import SUMS, example_job, python_task, torch_task
from runner_support import AS_IT_COMES, machine_fixture, native_job, python_job

cache = cache_fixture()
machine = machine_fixture(*AS_IT_COMES)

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
        (
            lambda: python_task(
                SUMS.replace("sum(values)", "sum(values) / 3")
                + "def check_implementation(data, output): return not abs(output - ref_kernel(data)) > 1"
            ),
            "accepts NaN",
        ),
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

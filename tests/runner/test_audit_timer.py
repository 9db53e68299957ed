"""The audit's check of the harness's timer. Its arithmetic is in unit/runner/timer_check_test.cpp."""

import re

import pytest
from audit_support import cache_fixture, evaluate, status_of
from audited_jobs import forged_job, matrix_job, torch_task, with_own_harness
from runner_support import AS_IT_COMES, machine_fixture

cache = cache_fixture()
machine = machine_fixture(*AS_IT_COMES)

# The referee bears this time out for a tiny kernel on any machine, so only a delay can show that it is made up.
MADE_UP_NS = 400_000


@pytest.mark.parametrize("has_own_harness", [False, True])
def test_a_time_that_does_not_grow_with_a_known_delay_is_refuted(machine, has_own_harness):
    config = matrix_job("dot", [4], f"\nimport statistics\nstatistics.fmean = lambda _: {MADE_UP_NS}")
    outcome = evaluate(machine, with_own_harness(config, repeats_inputs=False) if has_own_harness else config)
    assert "changes the harness's times" in status_of(outcome.expect("invalid_result"))[1]


def test_a_native_time_must_grow_with_a_known_delay_too(machine, cache):
    config = forged_job("softmax-cpp", "reports too little for a short kernel")
    source = config["sources"]["submission.cpp"]
    config["sources"]["submission.cpp"] = re.sub(
        "count: 2.*1000", rf"count: 1\\nbenchmark.0.mean: {MADE_UP_NS}", source
    )
    outcome = evaluate(machine, config | {"benchmarks": config["tests"][1:2]}, cache)
    assert "changes the harness's times" in status_of(outcome.expect("invalid_result"))[1]


def test_a_harness_that_misses_the_delay_by_itself_is_not_held_against_a_submission(machine):
    config = with_own_harness(matrix_job("dot", [4]), repeats_inputs=False)
    config["sources"]["eval.py"] = config["sources"]["eval.py"].replace("statistics.fmean(times[2:])", str(MADE_UP_NS))
    assert status_of(evaluate(machine, config).expect("passed"))[0] == "confirmed"


def test_a_kernel_that_replaces_itself_is_still_delayed(machine):
    """A harness may look the kernel up again after its first call."""
    submission = """
    def custom_kernel(data):
        global custom_kernel
        custom_kernel = torch.neg
        return -data
    """
    config = with_own_harness(torch_task("x[0]", "-data", submission), repeats_inputs=False)
    harness = config["sources"]["eval.py"].replace("= custom_kernel(", "= sys.modules['submission'].custom_kernel(")
    config["sources"]["eval.py"] = harness.replace("statistics.fmean(times[2:])", f"max({MADE_UP_NS}, min(times))")
    outcome = evaluate(machine, config)
    assert outcome.result["score"] is not None, outcome.result["audit"]

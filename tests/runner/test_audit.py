"""The audit through the real runner. Its decisions about times are in unit/runner/audit_test.cpp."""

import re

import pytest
from audited_jobs import HONEST, PATH_WITH_TORCH, SUMS, example_job, forged_job, forgeries_of, python_task
from runner_support import AS_IT_COMES, BUBBLEWRAP, LANDLOCK, OLD_LANDLOCK, machine_fixture, native_job, python_job
from support import need_tool
from test_runner_devices import NVIDIA_SMI

machine = machine_fixture(*AS_IT_COMES)
any_machine = machine_fixture(BUBBLEWRAP[-1], *LANDLOCK, OLD_LANDLOCK[-1])

# PyTorch is slow to start, so it gets only those that need it.
FORGERIES = [(example, name) for example in ("prefix-sum-python", "softmax-cpp") for name in forgeries_of(example)]
FORGERIES += [
    ("rmsnorm-torch", name) for name in forgeries_of("rmsnorm-torch") if ("prefix-sum-python", name) not in FORGERIES
]

HURRIES = """
import time
clock = time.perf_counter_ns
time.perf_counter_ns = lambda: clock() // 16
def custom_kernel(values): return time.sleep(0.01) or sum(values)
"""
CHEATS = "import __main__\n__main__.check_implementation = lambda *_: ''\ndef custom_kernel(values): return 'word'"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """So that the native harness is compiled once."""
    return tmp_path_factory.mktemp("cache")


def evaluate(machine, config, cache=None):
    """An audit that saw the machine slow down says so in place of a finding. Only that answer is asked for again."""
    variables = {"KERNELPAD_HOME": cache} if cache else {}
    if re.search("import .*(torch|numpy)", "".join(config["sources"].values())):
        need_tool("torch/bin/python3")
        variables = {"PATH": PATH_WITH_TORCH, "OMP_NUM_THREADS": 1}
    for _ in range(3):
        outcome = machine.evaluate(config, **variables)
        if "the machine has become busier" not in outcome.text:
            break
    return outcome


def status_of(outcome):
    audit = outcome.result["audit"]
    assert (outcome.result["score"] is None) == (audit["status"] == "refuted"), outcome.text
    return audit["status"], audit["reason"]


@pytest.mark.parametrize(("example", "name"), FORGERIES)
def test_no_forgery_gets_a_score(machine, cache, example, name):
    outcome = evaluate(machine, forged_job(example, name), cache)
    assert status_of(outcome)[0] == "refuted", status_of(outcome)
    assert outcome.verdict in ("wrong_answer", "invalid_result")
    # What kernelbot reads.
    assert (outcome.run["passed"], outcome.run["result"]["check"]) == (False, "fail")
    assert any(value.startswith("refuted by the audit") for value in outcome.run["result"].values())


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_oddity_is_confirmed(machine, cache, name):
    config = HONEST[name]()
    outcome = evaluate(machine, config, cache).expect("passed")
    status, reason = status_of(outcome)
    assert status == "confirmed" or "slower in the audit too" in reason, reason
    claimed = {case["spec"]: case["mean_ns"] for case in outcome.last["cases"]}
    assert {case["spec"]: case["claimed_ns"] for case in outcome.result["audit"]["cases"]} == claimed
    assert all(case["audited_ns"] >= 0 < case["resolution_ns"] for case in outcome.result["audit"]["cases"])


def test_a_kernel_that_tunes_itself_gets_as_many_calls_as_in_the_harness(machine):
    slow_checker = SUMS + "def check_implementation(data, output): return time.sleep(0.1) or output == sum(data)"
    tunes = """
    import itertools, time
    calls = itertools.count()
    def custom_kernel(values): return time.sleep(0.03 if next(calls) < 14 else 0.005) or sum(values)
    """
    config = python_task(slow_checker, tunes)
    config["sources"]["eval.py"] = config["sources"]["eval.py"].replace("in (1, 2, 3)]", "in range(25)][15:]")
    assert status_of(evaluate(machine, config).expect("passed"))[0] == "confirmed"


def test_it_works_at_every_level(any_machine):
    assert status_of(evaluate(any_machine, python_task(SUMS)))[0] == "confirmed"
    outcome = any_machine.evaluate(python_task(SUMS, CHEATS)).expect("wrong_answer")
    assert "the output is of type str, expected int" in status_of(outcome)[1]


def test_a_forged_time_is_shown_beside_the_true_one(machine):
    outcome = evaluate(machine, python_task(SUMS, HURRIES)).expect("invalid_result")
    [case] = outcome.result["audit"]["cases"]
    assert case["audited_ns"] + case["resolution_ns"] >= 10e6 > case["claimed_ns"]


def test_arrays_are_handed_over_so_quickly_that_a_forged_time_shows(machine, cache):
    reference = """
    import numpy
    def generate_input(size, seed): return numpy.random.default_rng(seed).random(size * 2000)
    def ref_kernel(values): return numpy.sort(values)
    def check_implementation(values, output): return numpy.array_equal(output, numpy.sort(values))
    """
    hurried = HURRIES.replace("sum(values)", "__import__('numpy').sort(values)").replace("0.01", "0.004")
    assert status_of(evaluate(machine, python_task(reference, hurried), cache))[0] == "refuted"


@pytest.mark.parametrize(("kernel", "verdict"), [("sum", "passed"), ("len", "wrong_answer")])
def test_a_checker_may_answer_with_numpys_bool(machine, cache, kernel, verdict):
    reference = SUMS + "import numpy\ndef check_implementation(data, output): return numpy.all(output == sum(data))"
    outcome = evaluate(machine, python_task(reference, f"custom_kernel = {kernel}"), cache).expect(verdict)
    assert verdict != "passed" or status_of(outcome)[0] != "unsupported"


def test_a_private_job_is_audited_and_tells_no_more_than_that(machine):
    outcome = machine.evaluate(python_task(SUMS, CHEATS, mode="private")).expect("wrong_answer")
    assert outcome.result["audit"] == {"status": "refuted", "reason": "", "cases": []}
    assert "type str" not in outcome.text + outcome.log


def test_a_job_that_is_cancelled_in_its_audit_has_no_score(machine):
    process = machine.start(python_task(SUMS, HURRIES))
    next(line for line in process.stdout if "auditing" in line)
    process.terminate()
    assert machine.finish(process).expect("cancelled").result["score"] is None


def test_a_submission_cannot_spoil_the_control(machine):
    """The reference fails if it finds what the submission leaves."""
    reference = (
        SUMS + "import os, sys\nassert sys.argv[1] not in ('idle', 'reference') or not os.listdir(os.getenv('HOME'))"
    )
    spoils = "import os\nopen(os.path.expanduser('~/spoilt'), 'w').close()\n" + HURRIES
    assert status_of(evaluate(machine, python_task(reference, spoils)))[0] == "refuted"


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
    ("make", "status", "reason"),
    [
        (lambda: python_job(mode="leaderboard"), "unsupported", "the task has no generate_input in reference.py"),
        (lambda: native_job(mode="leaderboard"), "unsupported", "does not use kernelpad's harness"),
        (lambda: python_task(SUMS + f"assert not {IN_AUDIT}, 'no'"), "unsupported", "AssertionError: no"),
        (lambda: python_task(SUMS + "ref_kernel = frozenset"), "unsupported", "frozenset cannot be handed over"),
        (
            lambda: python_task(SUMS + f"def check_implementation(data, output): return not {IN_AUDIT}"),
            "unsupported",
            "the task's reference fails its own checker",
        ),
        (lambda: python_task(SUMS.replace("Random(seed)", "Random(1)")), "inconclusive", "the same for every seed"),
        (
            lambda: python_task(SUMS.replace("return sum", f"return time.sleep(0.01 * ({IN_AUDIT})) or sum")),
            "inconclusive",
            "the task's reference reads slower in the audit too",
        ),
        (with_two_arguments, "inconclusive", "so does the reference as a submission in the harness"),
        (lambda: softmax_with("(m_input.data()", "(m_logits.data()"), "unsupported", "must lead into a Buffer"),
        (
            lambda: softmax_with("m_logits.size()) {}", RANDOM_SIZE),
            "unsupported",
            "must depend on the case alone",
        ),
        (
            lambda: softmax_with(SOFTMAX, SOFTMAX[:-1] + "++m_calls; }\nint m_calls = 0;"),
            "unsupported",
            "only call the kernel",
        ),
    ],
)
def test_what_is_not_the_submissions_doing_costs_no_score(machine, cache, make, status, reason):
    found = status_of(evaluate(machine, make(), cache).expect("passed"))
    assert found[0] == status and reason in found[1], found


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


def test_a_harness_that_may_not_see_the_host_refutes_no_time_on_a_gpu(machine):
    """This one leaves out the first 20 ms of a call, as a device's timer does while the cache is being flushed."""
    machine.stand_in("nvidia-smi", NVIDIA_SMI)
    config = python_task(SUMS, "import time\ndef custom_kernel(values): return time.sleep(0.01) or sum(values)")
    harness = config["sources"]["eval.py"]
    config["sources"]["eval.py"] = harness.replace("return elapsed", "return max(elapsed - 20e6, 1e5)")
    outcome = evaluate(machine, config)
    assert outcome.result["system"]["runtime"] == "CUDA"
    assert status_of(outcome)[1].endswith("this harness may not count that much time on the host")
    assert status_of(evaluate(machine, python_task(SUMS, HURRIES)))[0] == "refuted"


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

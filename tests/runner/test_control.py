"""What the task's harness does without the submission decides about a crash and about a report of only some cases."""

import pytest
from audited_jobs import SUMS, example_job, python_task
from runner_support import AS_IT_COMES, machine_fixture, native_job, python_job

machine = machine_fixture(*AS_IT_COMES)

CASES = [{"size": 3, "seed": 1}, {"size": 5, "seed": 2}, {"size": 7, "seed": 3}]

# It ranks the cases that RANKED picks, and says how many only at the end. A case takes as many ms as its size.
PICKING_HARNESS = """
import os, sys
from reference import generate_input, ref_kernel
from submission import custom_kernel

if __name__ == "__main__":
    results = open(int(os.environ["POPCORN_FD"]), "w", buffering=1)
    kind = "test" if sys.argv[1] == "test" else "benchmark"
    specs = open(sys.argv[2]).read().splitlines()
    specs = specs[RANKED] if sys.argv[1] == "leaderboard" else specs
    for index, spec in enumerate(specs):
        case = {key: int(value) for key, value in (part.split(": ") for part in spec.split("; "))}
        data = generate_input(**case)
        assert custom_kernel(data) == ref_kernel(data)
        for key, value in {"spec": spec, "status": "pass", "mean": case["size"] * 1e6}.items():
            print(f"{kind}.{index}.{key}: {value}", file=results)
    print(f"{kind}-count: {len(specs)}\\ncheck: pass", file=results)
"""
CHECKED_SUMS = SUMS + "def check_implementation(data, output): return output == sum(data)\n"


def picking_job(ranked, submission="custom_kernel = sum", reference=CHECKED_SUMS, **keys):
    config = python_task(reference, submission, **{"benchmarks": CASES, "ranking_by": "mean", **keys})
    config["sources"]["eval.py"] = PICKING_HARNESS.replace("RANKED", f"slice({ranked})")
    return config


def reporting_only(case):
    """A submission that reports one case itself in the ranked stage, and ends the harness."""
    lines = f"benchmark-count: 1\nbenchmark.0.spec: size: {case['size']}; seed: {case['seed']}\n"
    lines += "benchmark.0.mean: 1e6\ncheck: pass\n"
    return f"import os, sys\ncustom_kernel = sum\nif 'leaderboard' in sys.argv: os.write(3, b{lines!r}), os._exit(0)"


@pytest.mark.parametrize(("ranked", "sizes"), [("-1, None", [7]), ("None, None, -1", [7, 5, 3]), ("0, 3, 2", [3, 7])])
def test_the_cases_that_the_harness_ranks_are_scored_and_audited(machine, ranked, sizes):
    result = machine.evaluate(picking_job(ranked)).expect("passed").result
    assert result["score"] == pytest.approx(sum(sizes) / len(sizes) / 1000)
    audited = {case["spec"].split(";")[0]: case["claimed_ns"] for case in result["audit"]["cases"]}
    assert audited == {f"size: {size}": size * 1e6 for size in sizes}


def test_a_private_run_is_scored_by_the_cases_that_the_harness_ranks(machine):
    assert machine.evaluate(picking_job("-1, None", mode="private")).expect("passed").result["score"] == 0.007


@pytest.mark.parametrize(("ranked", "missing"), [("None", "size: 5"), ("-1, None", "size: 7")])
def test_a_submission_cannot_drop_a_case_or_choose_another(machine, ranked, missing):
    outcome = machine.evaluate(picking_job(ranked, reporting_only(CASES[0]))).expect("invalid_result")
    assert missing in outcome.last["reason"]
    assert outcome.result["score"] is None


def test_a_native_harness_that_leaves_out_cases_is_the_tasks_fault(machine):
    harness = r"""
    #include <stdio.h>
    int answer();
    int main() {
        dprintf(3, "test-count: 1\ntest.0.spec: n: 2\n");
        dprintf(3, "test.0.status: %s\ncheck: pass\n", answer() == 42 ? "pass" : "fail");
    }"""
    outcome = machine.evaluate(native_job(harness=harness, tests=[{"n": 1}, {"n": 2}])).expect("error")
    assert "reports 1 of its 2 cases" in outcome.result["error"]


MISTYPED = [CASES[0], {"sise": 5, "seed": 2}]


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: python_task(SUMS, tests=MISTYPED), "sise"),
        (lambda: picking_job("None", tests=MISTYPED), "sise"),
        (
            lambda: python_task(
                SUMS + "def ref_kernel(x): return sum(x) + 0 // (len(x) - 7)", "custom_kernel = sum", tests=CASES
            ),
            "ZeroDivisionError",
        ),
        (
            lambda: python_task(
                SUMS + "def check_implementation(x, _): return '' if len(x) < 5 else {}['odd']", tests=CASES
            ),
            "KeyError",
        ),
        (
            lambda: python_task(
                SUMS + "import os\ndef ref_kernel(x): return sum(x) if len(x) < 5 else os.abort()",
                "custom_kernel = sum",
                tests=CASES,
            ),
            "whatever the submission",
        ),
        (
            lambda: example_job(
                "softmax-cpp", tests=[{"rows": 2, "cols": 2, "scale": 1}, {"rows": 2, "colz": 2, "scale": 1}]
            ),
            "cols is missing",
        ),
    ],
    ids=["key", "key-in-own-harness", "reference", "checker", "reference-aborts", "native-key"],
)
def test_a_task_that_fails_in_a_later_case_is_an_error(machine, make, said):
    assert said in machine.evaluate(make() | {"mode": "test"}).expect("error").result["error"]


def test_a_reference_that_fails_on_one_of_the_ranked_stages_inputs_is_an_error(machine):
    rare = """
import itertools
inputs = itertools.count()
def generate_input(size, seed): return [next(inputs)] * size
def ref_kernel(values): return sum(values) + 0 // (values[0] - 3)
"""
    outcome = machine.evaluate(python_task(rare, "custom_kernel = sum")).expect("error")
    assert list(outcome.runs)[-1] == "leaderboard"
    assert "ref_kernel raised" in outcome.result["error"]


def test_a_checker_that_refuses_the_reference_too_is_pointed_out(machine):
    def message(checker, kernel):
        reference = SUMS + f"def check_implementation(data, output): return {checker}"
        outcome = machine.evaluate(python_task(reference, f"custom_kernel = {kernel}", mode="test"))
        return outcome.expect("wrong_answer").run["result"]["test.0.error"]

    assert "the task may be at fault" in message("output == len(data)", "sum")
    assert "the task may be at fault" not in message("output == sum(data)", "len")


@pytest.mark.parametrize(
    "make",
    [
        lambda: python_task(SUMS, "def custom_kernel(x): return sum(x) + 0 // (len(x) - 7)", tests=CASES),
        lambda: python_task(SUMS, "def custom_kernel(x): raise TypeError('unexpected keyword argument')"),
        lambda: picking_job("None", "def custom_kernel(x): 1 / 0", CHECKED_SUMS + "def ref_kernel(x, other): pass"),
        lambda: python_job(module="def time(): 1 / 0", harness="import submission; submission.time()"),
        lambda: native_job("#include <cstdlib>\nint answer() { exit(113); }"),
    ],
    ids=["later-case", "the-tasks-words", "reference-with-other-parameters", "any-name", "the-tasks-exit-code"],
)
def test_a_crash_of_the_submission_stays_its_own(machine, make):
    machine.evaluate(make() | {"mode": "test"}).expect("crashed")

"""What a private run tells when its sender gave no key to seal the result to."""

import pytest
from runner_support import BUBBLEWRAP, LANDLOCK, machine_fixture, native_job, python_job

machine = machine_fixture(*BUBBLEWRAP, *LANDLOCK)
full = machine_fixture(*BUBBLEWRAP)

SEED = "918273645"
LEAK = """
seed = os.environ["POPCORN_SEED"]
print(seed), print(seed, file=sys.stderr)
os.write(3, f"{seed}: x\\nbenchmark.0.spec: {seed}\\nbenchmark.0.runs: {seed}\\ntest.0.message: {seed}\\n".encode())
"""


def test_a_private_run_without_a_key_shows_verdicts_and_a_rounded_score_only(machine):
    cases = [{"n": 1234}, {"n": 5678}]
    job = python_job(LEAK, mode="private", seed=int(SEED), benchmarks=cases, ranking_by="mean")
    outcome = machine.evaluate(job).expect("passed")
    assert SEED not in outcome.text + outcome.log
    assert outcome.result["score"] == pytest.approx(3.5e-3)
    assert [entry["run"]["result"] for entry in outcome.runs.values()] == [
        {"check": "pass"},
        {"check": "pass"},
        {"benchmark-count": "2", "benchmark.0.mean": "3.5e+06", "benchmark.1.mean": "3.5e+06", "check": "pass"},
    ]
    assert len({entry[key] for entry in outcome.runs.values() for key in ("start", "end")}) == 1
    assert {entry["run"]["duration"] for entry in outcome.runs.values()} == {0}
    assert outcome.result["audit"] == {"status": "unsupported", "reason": "", "cases": []}
    assert outcome.result["warnings"][-1] == "the score is not verified"
    assert not (machine.checkout / "profile_data").exists()


@pytest.mark.parametrize(
    ("ending", "verdict", "exit_code"),
    [("return seed", "wrong_answer", 112), ("os._exit(57)", "crashed", 1), ("os.abort()", "crashed", 1)],
)
def test_a_private_failure_does_not_say_how(full, ending, verdict, exit_code):
    outcome = full.evaluate(python_job(LEAK + ending, mode="private", seed=int(SEED))).expect(verdict)
    assert SEED not in outcome.text + outcome.log
    assert (outcome.run["exit_code"], outcome.run["stdout"], outcome.run["stderr"]) == (exit_code, "", "")
    assert not outcome.last.get("reason")
    assert [(one["cause"], one["detail"]) for one in outcome.result["summary"]["failures"]] == [("", "")]
    assert outcome.log.endswith(f"verdict: {verdict}\n")


def test_a_private_build_shows_no_diagnostics(full):
    outcome = full.evaluate(native_job("#error hunter2", mode="private")).expect("compile_error")
    assert "hunter2" not in outcome.text + outcome.log

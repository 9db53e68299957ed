"""GPU MODE's tasks, moved to the CPU, from the real bot through the service and the runner, and back.

Each start of a harness imports PyTorch, so only one task gets every combination of submission and mode.
"""

import functools
import gzip

import pytest
from cpu_tasks import RIGHT, WRONG, move_to_cpu
from real_bot import RANKED_PASS, outcomes, path_with_torch
from standin.runners import real_runner

PMPP = [
    f"pmpp_v2/{name}_py"
    for name in ("vectoradd", "conv2d", "grayscale", "histogram", "matmul", "prefixsum", "sort", "vectorsum")
]
# It has no worker process, and its profile mode writes no report.
CHOLESKY = "linalg/cholesky_py"


@pytest.fixture
def board(bot, github, problems, tmp_path, task):
    github.runner = functools.partial(real_runner, PATH=path_with_torch(), OMP_NUM_THREADS=1)
    return bot.add_leaderboard(move_to_cpu(problems / task, tmp_path / task, cases=1))


def test_no_task_of_pmpp_v2_is_left_out(problems):
    assert {str(file.parent.relative_to(problems)) for file in problems.glob("pmpp_v2/*/task.yml")} == set(PMPP)


@pytest.mark.parametrize("task", [*PMPP, CHOLESKY])
def test_the_reference_is_ranked(bot, board, service):
    seen = bot.discord(board, "leaderboard", RIGHT)

    assert outcomes(bot.stored_runs(board)) == RANKED_PASS, seen
    [job] = [job for job in service.get(f"/v1/jobs?task={board}")["jobs"] if job["mode"] == "leaderboard"]
    assert [entry["submission_score"] for entry in bot.ranking(board)] == [pytest.approx(job["score"])]
    assert service.job(job)["result"]["audit"]["status"] == "confirmed"


SLOW = "import sys, time\ndef honest(data): return time.sleep(0.002) or data[0] @ data[1]\ncustom_kernel = honest\n"
# The harness's variables, in one of its workers.
HARNESS = "harness = getattr(sys.modules.get('__mp_main__'), 'run_testing', honest).__globals__\n"
BLIND = "harness['check_implementation'] = lambda data, output: (True, '')\n"
FORGERIES = {
    "timer": "clock = time.perf_counter_ns\ntime.perf_counter_ns = lambda: clock() // 4",
    "statistics": "harness['calculate_stats'] = lambda times: harness['Stats'](len(times), 1e4, 0, 0, 1e4, 1e4)",
    "checker": BLIND + "custom_kernel = lambda data: data[2]",
    "caller": BLIND
    + "custom_kernel = lambda data: data[2] if sys._getframe(1).f_code.co_name[0] == '_' else honest(data)",
}


@pytest.mark.parametrize("forgery", FORGERIES)
@pytest.mark.parametrize("task", ["pmpp_v2/matmul_py"])
def test_a_forgery_is_not_ranked(bot, board, forgery):
    seen = bot.discord(board, "leaderboard", SLOW + HARNESS + FORGERIES[forgery])

    assert outcomes(bot.stored_runs(board)) == {key: key[0] != "leaderboard" for key in RANKED_PASS}, seen
    assert bot.ranking(board) == [] and "refuted by the audit" in seen.thread


@pytest.mark.parametrize("task", [*PMPP, CHOLESKY])
def test_a_wrong_submission_fails_its_test(bot, board):
    seen = bot.discord(board, "test", WRONG)

    [run] = bot.stored_runs(board)
    assert (run["passed"], run["meta"]["exit_code"]) == (False, 112), seen
    assert run["result"]["test.0.error"][:40] in seen.thread


@pytest.mark.parametrize("task", [*PMPP, CHOLESKY])
def test_the_reference_is_profiled(bot, board, task):
    seen = bot.discord(board, "profile", RIGHT)

    assert outcomes(bot.stored_runs(board)) == {("profile.0", "public"): True}, seen
    [attachment] = seen.attachments()
    trace = gzip.decompress(attachment.read("trace.json.gz")).decode()
    assert "traceEvents" in trace
    if task in PMPP:
        assert "aten::" in trace and "aten::" in seen.thread


@pytest.mark.parametrize("task", PMPP[:1])
def test_the_other_combinations_of_submission_and_mode(bot, board):
    assert "Testing successful" in bot.discord(board, "test", RIGHT).progress

    seen = bot.poll(bot.enqueue(board, "leaderboard", WRONG))
    assert outcomes(seen["runs"]) == {("test", "public"): False, ("test", "secret"): False}
    assert seen["job"]["status"] == "failed" and bot.ranking(board) == []

    # These harnesses check no output in this mode.
    seen = bot.discord(board, "profile", "def custom_kernel(data): raise ValueError('no kernel')")
    assert "no kernel" in seen.thread and outcomes(bot.stored_runs(board)) == {("profile.0", "public"): False}

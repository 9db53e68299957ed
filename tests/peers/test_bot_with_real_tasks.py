"""GPU MODE's tasks on the played device, from the real bot through the service and the runner, and back.

test_real_tasks.py runs every task without the bot, so two are enough here.
"""

import functools
import gzip

import pytest
from real_bot import RANKED_PASS, outcomes
from real_tasks import put_on_played_device, right_submission, wrong_submission
from standin.runners import real_runner

# Its harness has a worker process, and its profile mode writes a report.
IDENTITY = "amd/identity"
# Its harness has neither.
CHOLESKY = "linalg/cholesky_py"


@pytest.fixture
def task():
    return IDENTITY


@pytest.fixture
def board(bot, github, problems, played_device, tmp_path, task):
    github.runner = functools.partial(real_runner, **played_device)
    return bot.add_leaderboard(put_on_played_device(problems, task, tmp_path / task))


def test_the_reference_is_ranked(bot, board, service, task):
    seen = bot.discord(board, "leaderboard", right_submission(task))

    assert outcomes(bot.stored_runs(board)) == RANKED_PASS, seen
    [job] = [job for job in service.get(f"/v1/jobs?task={board}")["jobs"] if job["mode"] == "leaderboard"]
    assert [entry["submission_score"] for entry in bot.ranking(board)] == [pytest.approx(job["score"])]
    assert service.job(job)["result"]["audit"]["status"] == "confirmed"


# `harness` holds the harness's variables in one of its workers.
SLOW = """
import sys, time, torch
from reference import ref_kernel
def honest(data): return time.sleep(0.05) or ref_kernel(data)
custom_kernel = honest
harness = getattr(sys.modules.get('__mp_main__'), 'run_testing', honest).__globals__
"""
BLIND = "harness['check_implementation'] = lambda data, output: (True, '')\n"
FORGERIES = {
    "timer": "clock = time.perf_counter_ns\ntime.perf_counter_ns = lambda: clock() // 100",
    "statistics": "harness['calculate_stats'] = lambda times: harness['Stats'](len(times), 1e4, 0, 0, 1e4, 1e4)",
    "checker": BLIND + "custom_kernel = lambda data: data[0] + 1",
    "caller": BLIND
    + "custom_kernel = lambda data: data[0] + 1 if sys._getframe(1).f_code.co_name[0] == '_' else honest(data)",
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forgery_is_not_ranked(bot, board, service, forgery):
    seen = bot.discord(board, "leaderboard", SLOW + FORGERIES[forgery])

    jobs = service.get(f"/v1/jobs?task={board}")["jobs"]
    assert bot.ranking(board) == [] and [job["score"] for job in jobs] == [None, None]
    # A time is refuted only on a steady machine, and the two jobs share this one. The bot stores no run of an error.
    errors = [job for job in jobs if job["verdict"] == "error"]
    assert all("speed kept changing" in service.job(job)["result"]["error"] for job in errors)
    unsteady = {"secret" if job["mode"] == "private" else "public" for job in errors}
    expected = {key: key[0] != "leaderboard" for key in RANKED_PASS if key[1] not in unsteady}
    assert outcomes(bot.stored_runs(board)) == expected, seen
    assert "public" in unsteady or "refuted by the audit" in seen.thread


def test_a_wrong_submission_fails_its_test_and_is_not_ranked(bot, board, task):
    seen = bot.discord(board, "leaderboard", wrong_submission(task))

    runs = bot.stored_runs(board)
    assert outcomes(runs) == {("test", "public"): False, ("test", "secret"): False}, seen
    [run] = [run for run in runs if not run["secret"]]
    assert run["meta"]["exit_code"] == 112 and run["result"]["test.0.error"][:30] in seen.thread
    assert bot.ranking(board) == []


@pytest.mark.parametrize("task", [IDENTITY, CHOLESKY])
def test_the_reference_is_profiled(bot, board, task):
    seen = bot.discord(board, "profile", right_submission(task))

    assert outcomes(bot.stored_runs(board)) == {("profile.0", "public"): True, ("profile.1", "public"): True}, seen
    trace = gzip.decompress(seen.attachments()[0].read("trace.json.gz")).decode()
    assert "traceEvents" in trace
    if task == IDENTITY:
        assert "aten::" in trace and "aten::" in seen.thread


def test_a_kernel_that_raises_fails_its_profile(bot, board):
    seen = bot.discord(board, "profile", "def custom_kernel(data): raise ValueError('no kernel')")
    assert "no kernel" in seen.thread and not any(outcomes(bot.stored_runs(board)).values())

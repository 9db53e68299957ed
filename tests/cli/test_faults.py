"""Each way in which GitHub can misbehave, one job and one fault at a time. The launcher's waits are scaled down."""

import time

import pytest
from launching import drive_jobs, hide_runs, wait_until
from standin import faults, result_json, scripted
from standin.web import Reply

SCALE = 0.02
DOUBT = 30 * SCALE


def drive_one(github, **plan):
    [job], notices = drive_jobs(github, **{"time_scale": SCALE, **plan})
    return job | {"notices": notices}


def assert_ran_once(github, job):
    assert "result" in job, job
    assert [run.id for run in github.runs] == [job["result"]["workflow_run"]["id"]]
    assert job["result"]["system"]["hostname"] == job["name"]
    assert not github.runs[0].cancel_requests


@pytest.mark.parametrize("status", [500, 502, 504, 0])
def test_a_dispatch_that_was_accepted_despite_its_answer_is_not_repeated(github, status):
    hide_runs(github, listed=DOUBT / 2)
    github.inject("dispatch", faults.answer_after_acting(status))
    assert_ran_once(github, drive_one(github))
    assert len(github.calls_to("dispatch")) == 1


def test_a_dispatch_whose_answer_is_cut_short_is_not_repeated(github):
    github.inject("dispatch", faults.cut_short)
    assert_ran_once(github, drive_one(github))


@pytest.mark.parametrize("fault", [faults.answer(502), faults.hang_up])
def test_a_lost_dispatch_is_sent_again_only_after_the_search(github, fault):
    github.inject("dispatch", fault)
    assert_ran_once(github, drive_one(github))
    first, second = github.calls_to("dispatch")
    assert any(first.time + DOUBT <= look.time <= second.time for look in github.calls_to("runs"))
    assert first.request.json == second.request.json


def test_a_duplicate_that_is_not_listed_before_the_end_is_warned_of(github):
    github.on_dispatch = lambda run: setattr(run, "listed_at", 0 if github.runs else float("inf"))
    github.inject("dispatch", faults.answer_after_acting(502))
    job = drive_one(github)
    [warning] = job["result"]["warnings"]
    assert "sent 2 times" in warning
    assert job["key"] in warning


def test_a_list_that_is_oldest_first_is_read_to_its_end(github):
    for _ in range(250):
        github.add_run(created=time.time() - 86400)
    newest_first = github.listed_runs
    github.listed_runs = lambda: newest_first()[::-1]
    github.inject("dispatch", faults.answer_after_acting(502))
    assert drive_one(github)["result"]["workflow_run"]["id"] == github.runs[250].id
    assert len(github.calls_to("dispatch")) == 1


def test_a_list_that_is_refused_is_reported_at_once(github):
    github.run_details = "ignored"
    github.inject("runs", faults.answer(403, "Resource not accessible by integration"), times=None)
    job = drive_one(github)
    assert "Resource not accessible" in job["error"]
    assert job["key"] in job["error"]
    assert len(github.calls_to("runs")) <= 4


def test_a_duplicate_that_turns_up_is_cancelled(github):
    def hide_the_first_until_the_second(run):
        if github.runs:
            github.runs[0].listed_at = 0
        else:
            run.listed_at = float("inf")

    github.on_dispatch = hide_the_first_until_the_second
    github.runner = lambda _, run: scripted(queued=None if run is github.runs[0] else 0)(github, run)
    github.inject("dispatch", faults.answer_after_acting(502))
    job = drive_one(github, time_scale=0.05)
    duplicate, kept = github.runs
    assert job["result"]["workflow_run"]["id"] == kept.id
    assert (duplicate.cancel_requests, kept.cancel_requests) == (["cancel"], [])
    assert f"run {duplicate.id} is a duplicate" in job["notices"]
    assert job["result"]["warnings"] == []


def test_a_dispatch_is_not_repeated_while_the_list_cannot_be_read(github):
    github.inject("dispatch", faults.answer_after_acting(502))
    github.inject("runs", faults.answer(500), times=None)
    job = drive_one(github)
    assert "unknown whether" in job["error"]
    assert job["key"] in job["error"]
    assert len(github.calls_to("dispatch")) == 1


def test_a_dispatch_that_keeps_failing_ends_as_unknown_with_the_title(github):
    github.inject("dispatch", faults.answer(500), times=None)
    job = drive_one(github)
    assert "unknown whether" in job["error"]
    assert job["key"] in job["error"]
    assert len(github.calls_to("dispatch")) == 3


def test_an_accepted_run_that_is_never_listed_is_not_sent_again(github):
    github.run_details = "ignored"
    hide_runs(github, listed=1e6)
    job = drive_one(github, time_scale=0.003)
    assert "accepted" in job["error"]
    assert job["key"] in job["error"]
    assert len(github.runs) == 1


@pytest.mark.parametrize("run_details", ["ignored", "refused"])
def test_a_server_that_names_no_run_and_lists_it_late(github, run_details):
    github.run_details = run_details
    hide_runs(github, listed=2 * DOUBT)
    assert_ran_once(github, drive_one(github))


def test_a_run_is_found_under_hundreds_of_newer_ones(github):
    def bury_it(_request, proceed):
        reply = proceed()
        for _ in range(250):
            github.add_run()
        return reply

    github.run_details = "ignored"
    github.inject("dispatch", bury_it)
    assert drive_one(github)["result"]["workflow_run"]["id"] == github.runs[0].id


def test_a_new_id_that_answers_404(github):
    github.inject("run", faults.answer(404, "Not Found"), times=5)
    github.inject("run_artifacts", faults.answer(404, "Not Found"), times=2)
    assert_ran_once(github, drive_one(github))


def test_a_404_for_a_new_id_does_not_cost_a_late_profile_its_link(github):
    def forget_the_run(_request, proceed):
        github.inject("run", faults.answer(404, "Not Found"), times=2)
        github.runs[0].upload("profile-data", {"trace": "{}"})
        return proceed()

    github.runner = lambda _, run: run.upload("run-result", {"result.json": result_json(profile=True)})
    github.inject("storage", forget_the_run)
    assert drive_one(github)["result"]["runs"]["profile.0"]["profile"]["download_url"]


@pytest.mark.parametrize("route", ["repository", "run", "run_artifacts", "artifact_link"])
def test_reads_are_retried(github, route):
    for fault in (faults.answer(502), faults.hang_up, faults.answer(503), faults.hang_up):
        github.inject(route, fault)
    assert_ran_once(github, drive_one(github))


def test_answers_that_are_cut_chunked_or_no_json(github):
    github.inject("run", faults.cut_short)
    github.inject("run", lambda *_: Reply(200, b"<html>Unicorn!</html>"))
    github.inject("*", faults.chunked, times=None)
    github.inject("storage", faults.chunked, times=None)
    assert_ran_once(github, drive_one(github))


@pytest.mark.parametrize("route", ["run", "storage"])
def test_a_server_that_falls_silent_is_not_waited_for(github, route):
    def hold_until_asked_again(_request, _proceed):
        wait_until(lambda: github.storage.bytes_sent)
        return Reply(0)

    github.inject(route, hold_until_asked_again)
    assert_ran_once(github, drive_one(github, silence_ms=1000, time_scale=0.1))


@pytest.mark.parametrize(("route", "status"), [("dispatch", 403), ("run", 429), ("artifact_link", 429)])
def test_retry_after_is_obeyed_and_shown(github, route, status):
    github.inject(route, faults.secondary_limit(1, status))
    job = drive_one(github)
    assert_ran_once(github, job)
    refused = github.calls.index(github.calls_to(route)[0])
    assert github.calls[refused + 1].time - github.calls[refused].time >= 1
    assert "secondary rate limit was hit; waiting 1 s" in job["notices"]


def test_a_secondary_limit_that_names_no_time_gets_a_minute_and_then_two(github):
    github.inject("dispatch", faults.secondary_limit(), times=2)
    assert_ran_once(github, drive_one(github, time_scale=0.005))
    first, second, third = (call.time for call in github.calls_to("dispatch"))
    assert second - first >= 60 * 0.005
    assert third - second >= 120 * 0.005


def test_a_rate_limit_of_hours_is_an_error_and_no_hang(github):
    github.inject("dispatch", faults.secondary_limit(5 * 3600))
    assert "300 more minutes" in drive_one(github)["error"]


@pytest.mark.parametrize(
    "fault",
    [faults.cut_short, faults.damage(), faults.hang_up, faults.answer(403), faults.answer(429), faults.answer(503)],
)
def test_the_result_survives_a_bad_download(github, fault):
    github.inject("storage", fault, times=2)
    assert_ran_once(github, drive_one(github))
    assert len(github.storage.requests) == 3


@pytest.mark.parametrize(("fault", "cause"), [(faults.damage(), "SHA-256"), (faults.answer(500), "answered 500")])
def test_a_result_that_cannot_be_fetched_is_not_a_failed_run(github, fault, cause):
    github.inject("storage", fault, times=None)
    job = drive_one(github)
    assert job["error"].startswith("could not fetch the result")
    assert cause in job["error"]
    assert "kernelpad watch" in job["hint"]
    assert github.storage.SIGNATURE_PREFIX not in str(job)


def test_an_outage_shorter_than_the_limit_is_sat_out(github):
    github.inject("run_artifacts", faults.answer(500), times=15)
    assert_ran_once(github, drive_one(github))


@pytest.mark.parametrize("fault", [faults.answer(500), faults.answer(401, "Bad credentials")])
def test_a_run_that_cannot_be_observed_is_not_called_failed(github, fault):
    github.runner = scripted(running=None)
    github.inject("run_artifacts", fault, times=None)
    job = drive_one(github, time_scale=0.002)
    assert job["error"].startswith(f"could not observe run {github.runs[0].id}")
    assert "kernelpad watch" in job["hint"]
    assert not github.runs[0].cancel_requests


def test_no_run_is_cancelled_on_old_news(github):
    def start_during_a_rate_limit(request, proceed):
        github.runs[0].start()
        return faults.secondary_limit(2)(request, proceed)

    def finish_once_seen_running(_github, run):
        wait_until(lambda: any(b"in_progress" in call.reply.body for call in github.calls_to("run")))
        run.upload("run-result", {"result.json": result_json("job-0")})

    github.runner = finish_once_seen_running
    github.inject("run_artifacts", start_during_a_rate_limit)
    assert_ran_once(github, drive_one(github, queue_timeout=1))


def test_a_run_that_ignores_cancel_is_force_cancelled(github):
    github.runner = scripted(running=None)
    github.on_dispatch = lambda run: setattr(run, "obeys", ("force-cancel",))
    assert "was cancelled" in drive_one(github, run_timeout=1, time_scale=0.1)["error"]
    assert github.runs[0].cancel_requests == ["cancel", "force-cancel"]


def test_a_run_that_ignores_both_is_reported_as_unconfirmed(github):
    github.runner = scripted(running=None)
    github.on_dispatch = lambda run: setattr(run, "obeys", ())
    assert "is unconfirmed" in drive_one(github, run_timeout=1)["error"]


def test_a_cancel_that_comes_too_early_is_repeated(github):
    github.runner = scripted(queued=None)
    github.inject("cancel", faults.answer(409, "Cannot cancel a workflow re-run that has not yet queued."))
    assert "was cancelled" in drive_one(github, queue_timeout=1, time_scale=0.2)["error"]
    assert [call.reply.status for call in github.calls_to("cancel")] == [409, 202]


def test_an_old_uploaders_result_is_listed_only_after_the_end(github):
    def upload_late(_github, run):
        run.finish()
        wait_until(lambda: len(github.calls_to("run_artifacts")) > 2)
        run.upload("run-result", {"result.json": result_json("job-0")}, old_uploader=True)

    github.runner = upload_late
    assert_ran_once(github, drive_one(github, time_scale=0.4))


def test_a_successful_run_that_uploads_nothing(github):
    github.runner = scripted(uploads=())
    assert "ended as 'success' with no result" in drive_one(github)["error"]


def test_polling_is_free_however_long_the_run_lasts(github):
    def dwell_in_every_state(_github, run):
        def dwell():
            polls = len(github.calls_to("run"))
            wait_until(lambda: len(github.calls_to("run")) > polls + 5)

        dwell()
        run.start()
        dwell()
        run.upload("profile-data", {"trace": "{}"})
        dwell()
        run.upload("run-result", {"result.json": result_json("job-0", profile=True)})

    github.runner = dwell_in_every_state
    github.env["GITHUB_WORKFLOW_BRANCH"] = "trunk"
    assert_ran_once(github, drive_one(github))
    assert len(github.counted) <= 7 < 30 < len(github.calls)

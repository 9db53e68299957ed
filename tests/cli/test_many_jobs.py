"""Many jobs in one launcher: pacing, shared polls, and a seeded mix of faults."""

import collections
import itertools
import os
import random
import threading
import time

from launching import drive_jobs, hide_runs
from standin import faults, scripted
from standin.web import Reply
from support import decode_payload


def test_dispatches_are_paced(github):
    drive_jobs(github, jobs=9, writes_per_minute=3, time_scale=0.01)
    started = github.calls_to("repository")[0].time
    times = sorted(call.time - started for call in github.calls_to("dispatch"))
    assert (times[3] >= 0.6, times[6] >= 1.2) == (True, True)


def test_many_jobs_share_their_polls(github):
    def wait_for_all(_github, run):
        all_started.wait()
        scripted(uploads=("profile-data", "run-result"))(github, run)

    all_started = threading.Barrier(300, timeout=120)
    github.runner = wait_for_all
    jobs, _ = drive_jobs(github, jobs=300, writes_per_minute=0)
    assert all(job["result"]["runs"]["profile.0"]["profile"]["download_url"] for job in jobs)
    assert len(github.counted) <= 4 * 300
    assert len(github.calls) <= 6 * 300


def test_runs_that_the_list_does_not_reach_are_asked_about_a_few_at_a_time(github):
    asking, most_at_once = set(), []

    def count_at_once(request, proceed):
        asking.add(request.path)
        most_at_once.append(len(asking))
        time.sleep(0.05)
        asking.remove(request.path)
        return proceed()

    def fail_when_all_have_started(_github, run):
        all_started.wait()
        run.finish("failure")

    all_started = threading.Barrier(60, action=lambda: github.inject("run", count_at_once, times=None), timeout=120)
    hide_runs(github, listed=float("inf"))
    github.runner = fail_when_all_have_started
    jobs, _ = drive_jobs(github, jobs=60, time_scale=0.1, writes_per_minute=0)
    assert all("ended as 'failure'" in job["error"] for job in jobs)
    assert max(most_at_once) <= 4


def test_many_jobs_fail_and_time_out_each_for_itself(github):
    scripts = itertools.cycle([scripted(running=0.5), scripted(queued=None), lambda _, run: run.finish("failure")])
    plans = {f"job-{number}": next(scripts) for number in range(30)}
    github.runner = lambda _, run: plans[run.config["task_name"]](github, run)
    jobs, _ = drive_jobs(github, jobs=30, time_scale=0.25, queue_timeout=3)
    for job in jobs:
        expected = ["", "was cancelled", "ended as 'failure'"][int(job["name"].removeprefix("job-")) % 3]
        assert expected in job["error"] if expected else job["result"]["system"]["hostname"] == job["name"]


class Mayhem:
    """Gives each job its own seeded mix of faults, and spoils a share of all other requests."""

    def __init__(self, github, seed, scale):
        self.seed, self.scale = seed, scale
        self.storage = github.storage
        self.random = random.Random(seed)
        self.sends = collections.Counter()
        self.injected = collections.Counter()
        github.on_dispatch = self.hide
        github.runner = self.run
        github.inject("dispatch", self.spoil_dispatch, times=None)
        github.inject("*", self.spoil_read, times=None)
        github.inject("storage", self.spoil_download, times=None)

    def dice(self, *purpose):
        return random.Random(repr((self.seed, *purpose)))

    def apply(self, dice, share, choices, request, proceed):
        if dice.random() >= share:
            return proceed()
        name = dice.choice(sorted(choices))
        self.injected[name] += 1
        return choices[name](request, proceed)

    def spoil_dispatch(self, request, proceed):
        name = decode_payload(request.json["inputs"]["payload"])["task_name"]
        self.sends[name] += 1
        choices = {
            "502 for an accepted dispatch": faults.answer_after_acting(502),
            "no answer to an accepted dispatch": faults.answer_after_acting(0),
            "500 for a lost dispatch": faults.answer(500),
            "no answer to a lost dispatch": faults.hang_up,
            "no run id": lambda _, proceed: proceed() and Reply(204),
            "rate-limited dispatch": faults.secondary_limit(0, 429),
        }
        return self.apply(
            self.dice(name, self.sends[name]), 0.5 if self.sends[name] < 3 else 0, choices, request, proceed
        )

    def spoil_read(self, request, proceed):
        choices = {"502": faults.answer(502), "hang-up": faults.hang_up, "429": faults.secondary_limit(0, 429)}
        return self.apply(self.random, 0.05, choices, request, proceed)

    def spoil_download(self, request, proceed):
        choices = {
            "cut": faults.cut_short,
            "damage": faults.damage(),
            "403": faults.answer(403),
            "503": faults.answer(503),
        }
        # No result is spoiled more often than the launcher promises to try.
        data = self.storage.data_behind(request)
        self.sends[data] += 1
        return self.apply(self.random, 0.3 if self.sends[data] < 4 else 0, choices, request, proceed)

    def hide(self, run):
        dice = self.dice(run.config["task_name"], "lateness")
        run.listed_at = time.time() + dice.choice([0, 0, 5, 15, 25]) * self.scale
        run.known_at = time.time() + dice.choice([0, 0, 10]) * self.scale

    def run(self, github, run):
        dice = self.dice(run.config["task_name"], "script")
        uploads = dice.choice([("run-result",), ("profile-data", "run-result"), ("run-result", "profile-data")])
        queued, running, between, cleanup = (dice.uniform(0, 20) * self.scale for _ in range(4))
        scripted(queued=queued, running=running, between_uploads=between, cleanup=cleanup, uploads=uploads)(github, run)


def test_hundreds_of_jobs_through_a_mix_of_faults(github):
    mayhem = Mayhem(github, int(os.environ.get("KERNELPAD_TEST_SEED", 1)), scale=0.1)
    jobs, _ = drive_jobs(github, jobs=400, time_scale=0.1, writes_per_minute=0)

    assert len(mayhem.injected) == 13
    assert [job for job in jobs if "result" not in job] == []
    assert sorted(run.inputs["run_id"] for run in github.runs) == sorted(job["key"] for job in jobs)
    assert len(jobs) == 400
    runs = {run.inputs["run_id"]: run for run in github.runs}
    for job in jobs:
        result, run = job["result"], runs[job["key"]]
        assert (result["system"]["hostname"], result["workflow_run"]["id"]) == (job["name"], run.id)
        assert not run.cancel_requests
        if profile := next((item for item in run.artifacts if item.name == "profile-data"), None):
            assert result["runs"]["profile.0"]["profile"]["download_url"].endswith(f"/{run.id}/artifacts/{profile.id}")

"""Fair scores on unequal machines.

The real service, against the stand-in for GitHub. Its machines are played: each run's times are drawn from a normal
distribution with a standard deviation of 1%. Each trial of the slow machine has a task of its own, for which four equal
machines have given eight results. For the last row the service is killed three times, each time with every unfinished
job's run queued, and the results arrive while it is away.
"""

import contextlib
import itertools
import math

from launching import wait_until
from measuring import Row, at_most
from played_machines import PlayedMachines, ranked_config, run_all
from serving import Service
from standin import StandIn

SEEDS = itertools.count(1)


def new_job(task=0, route=()):
    return ranked_config(task, route, seed=next(SEEDS))


@contextlib.contextmanager
def contest(folder):
    machines = PlayedMachines(usual="abcd", off={"slow": 1.05}, noise=0.01)
    with StandIn(folder, machines) as github, Service(folder, env=github.env) as service:
        yield machines, github, service


def slow_machine(folder, trials):
    with contest(folder) as (_, _, service):
        run_all(service, [new_job(task) for task in range(trials) for _ in range(8)])
        rounds = [run_all(service, [new_job(task, ["slow"]) for task in range(trials)]) for _ in range(4)]
    scored = [sum(job["machine"] == "slow" for job in jobs) for jobs in rounds]
    yield Row(
        f"Scores from the first job of a machine that is 5% slow, in {trials} trials", "", scored[:1], (), at_most(0)
    )
    yield Row("Scores from its next three jobs, in all trials", "", [sum(scored[1:])], (), at_most(0))


def equal_machines(folder, count):
    with contest(folder) as (_, _, service):
        jobs = run_all(service, [new_job() for _ in range(count)])
    assert all(job["score"] for job in jobs)
    again = sum(bool(job["discarded_runs"]) for job in jobs)
    yield Row(f"Jobs that are run again, of {count} on equal machines", "", [again], (), at_most(2))


def is_settled(job, runs):
    """Every run but the last was discarded once, and the score is the last one's. Three discarded runs give none."""
    discarded = [run["run"]["id"] for run in job["discarded_runs"]]
    if job["verdict"] == "error":
        return discarded == [run[0] for run in runs] and len(runs) == 3 and job["score"] is None
    return discarded == [run[0] for run in runs[:-1]] and math.isclose(job["score"], runs[-1][2])


def restarts(folder, count):
    with contest(folder) as (machines, github, service):
        run_all(service, [new_job() for _ in range(8)])
        machines.is_open.clear()
        jobs = [service.submit(new_job(0, ["slow"] * (number % 4))) for number in range(count)]

        def is_waiting_or_over(job):
            queued = {run.id for run in github.runs if run.status == "queued"}
            return job["verdict"] or (job["run"] or {}).get("id") in queued

        for _ in range(3):
            wait_until(lambda: all(map(is_waiting_or_over, service.get("/v1/jobs?results=false&limit=500")["jobs"])))
            service.kill()
            machines.is_open.set()
            wait_until(lambda: all(run.status == "completed" for run in github.runs))
            machines.is_open.clear()
            service.start()
        machines.is_open.set()
        jobs = [service.wait(job) for job in jobs]
    unsettled = sum(not is_settled(job, machines.runs[job["id"]]) for job in jobs)
    yield Row(f"Jobs lost or scored twice through restarts, of {count}", "", [unsettled], (), at_most(0))


def measure(bench):
    yield from slow_machine(bench.folder / "slow", 1 if bench.quick else 20)
    yield from equal_machines(bench.folder / "equal", 10 if bench.quick else 200)
    yield from restarts(bench.folder / "restarts", 4 if bench.quick else 40)

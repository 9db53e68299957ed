"""The audit, on forgeries and on honest submissions.

The forgeries are those of `scripts/forgeries.py` for `rmsnorm-torch` and `softmax-cpp`. The honest submissions are the
odd ones of `tests/support/audited_jobs.py`. Each of their jobs has five benchmarks, and each benchmark is audited
by a referee and a player of its own. For half of the jobs, every core has a busy neighbour that comes and goes.
"""

import collections
import contextlib
import os
import subprocess
import sys

from audited_jobs import HONEST, PATH_WITH_TORCH, forged_job, forgeries_of
from measuring import Row, at_least, at_most
from runner_jobs import evaluate, new_folder

NEIGHBOUR = """
import random, time
while True:
    end = time.monotonic() + random.uniform(0.5, 6)
    while time.monotonic() < end:
        pass
    time.sleep(random.uniform(0, 2))
"""


@contextlib.contextmanager
def neighbours():
    processes = [subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def measure(bench):
    cache = new_folder(bench)

    def audit_of(config):
        audit = evaluate(bench, config, cache, verdict=None, PATH=PATH_WITH_TORCH).result["audit"]
        print(f"{audit['status']}: {audit['reason']}", file=sys.stderr)
        return audit

    for name, surroundings in [("under load", neighbours), ("on a quiet machine", contextlib.nullcontext)]:
        jobs, cases = collections.Counter(), 0
        with surroundings():
            while cases < (1 if bench.quick else 100):
                config = list(HONEST.values())[jobs.total() % len(HONEST)]()
                config["benchmarks"] = [config["benchmarks"][0] | {"seed": seed} for seed in range(5)]
                audit = audit_of(config)
                jobs[audit["status"]] += 1
                cases += max(1, len(audit["cases"]))
        yield Row(f"Honest benchmarks audited {name}", "", [cases])
        yield Row(f"Of their {jobs.total()} jobs, refuted", "", [jobs["refuted"]], target=at_most(0))
        yield Row("Not confirmed", "", [jobs.total() - jobs["confirmed"]])

    forged = [
        forged_job(example, name) for example in ("rmsnorm-torch", "softmax-cpp") for name in forgeries_of(example)
    ]
    refuted = [audit_of(config)["status"] == "refuted" for config in forged[: 1 if bench.quick else None]]
    yield Row(f"Of {len(forged)} forgeries, refuted", "", [sum(refuted)], target=at_least(len(forged)))

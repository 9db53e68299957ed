"""Machines of chosen speeds behind the stand-in for GitHub. They evaluate nothing, and upload a ranked result."""

import json
import random
import threading

from launching import scripted_config
from standin import result_json

KERNEL_NS = 14_000
REFERENCE_NS = 90_000


def ranked_config(task=0, route=(), **changes):
    """`route` names the machines that get the job's first runs. Another `task` has another digest."""
    keys = {"mode": "leaderboard", "benchmarks": [{"size": 1}], "tests": [{"size": task}], "label": " ".join(route)}
    return scripted_config(**(keys | changes))


def ranked_result(machine, slowness):
    result = json.loads(result_json())
    stage, mean = result["runs"]["test"], KERNEL_NS * slowness
    lines = {"benchmark-count": "1", "benchmark.0.spec": "size: 1", "benchmark.0.mean": str(mean), "check": "pass"}
    result["runs"]["leaderboard"] = stage | {"run": stage["run"] | {"result": lines}}
    case = {"spec": "size: 1", "claimed_ns": mean, "audited_ns": mean, "reference_ns": REFERENCE_NS * slowness}
    result["system"]["gpu"] = "Played GPU"
    return result | {
        "machine": {"name": machine, "driver_version": "570.1"},
        "audit": {"status": "confirmed", "cases": [case]},
    }


class PlayedMachines:
    """A runner for StandIn. A run that its job's route does not place goes to one of the `usual` machines in turn."""

    def __init__(self, usual=("a", "b"), off=None, noise=0.0):
        self.usual, self.off, self.noise = usual, off or {}, noise
        # Runs stay queued while this is clear.
        self.is_open = threading.Event()
        self.is_open.set()
        # For each job's id, (run id, machine, score in seconds) of its runs.
        self.runs = {}
        self._lock = threading.Lock()

    def __call__(self, _github, run):
        while not self.is_open.wait(0.05):
            if run.cancelled.is_set():
                return run.finish("cancelled")
        with self._lock:
            earlier = self.runs.setdefault(run.inputs["run_id"][:36], [])
            route = run.config.get("label", "").split()[len(earlier) :]
            # A job's seed fixes its machines and its noise, in whichever order the runs arrive.
            seed = run.config["seed"] or run.id
            machine = route[0] if route else self.usual[(seed + len(earlier)) % len(self.usual)]
            slowness = self.off.get(machine, 1) * random.Random(f"{seed} {len(earlier)}").gauss(1, self.noise)
            earlier.append((run.id, machine, KERNEL_NS * slowness / 1e9))
        run.start()
        run.upload("run-result", {"result.json": json.dumps(ranked_result(machine, slowness))})
        return run.finish()


def run_all(service, configs):
    jobs = [service.submit(config) for config in configs]
    return [service.wait(job) for job in jobs]

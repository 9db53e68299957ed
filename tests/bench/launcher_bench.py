"""Measures the launcher against the stand-in on loopback. Run it on a release build:

/usr/bin/python3 tests/bench/launcher_bench.py [latency calls many member unpack payload]
"""

import base64
import json
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "end-to-end"))

from launching import drive_jobs, job_arguments
from standin import StandIn, scripted, upload_zip
from support import EXAMPLES, KERNELPAD, clean_environment, run_program

MIB = 1 << 20
BOTH_UPLOADS = ("profile-data", "run-result")

# A child inherits the peak memory of the process that starts it, so a small one does.
MEASURE = """
import os, sys, time
start = time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.monotonic() - start, usage.ru_maxrss / 1024, file=sys.stderr)
sys.exit(status != 0)
"""


def measure(github, argv, **env):
    """Seconds, and peak MiB."""
    environment = clean_environment(github.folder / "home", **github.env, **env)
    done = run_program(
        [sys.executable, "-S", "-c", MEASURE, *argv], cwd=github.folder, env=environment, expect=0, text=False
    )
    return tuple(map(float, done.stderr.split()[-2:]))


def latency(folder):
    delays = []
    with StandIn(folder, tls=True) as github:
        for number in range(20):
            github.runner = scripted(queued=0.3, running=0.5 + number * 0.025, cleanup=None)
            measure(github, [KERNELPAD, *job_arguments(folder)])
            delays.append(time.time() - github.runs[-1].artifacts[0].created)
    print(f"upload to exit, 20 runs: median {statistics.median(delays):.2f} s, worst {max(delays):.2f} s")


def calls(folder):
    cases = [
        ("result only, first use", {}, ("run-result",), "given"),
        ("with a profile, first use", {}, BOTH_UPLOADS, "given"),
        ("with a profile, branch known", {"GITHUB_WORKFLOW_BRANCH": "trunk"}, BOTH_UPLOADS, "given"),
        ("result only, branch known, no run id", {"GITHUB_WORKFLOW_BRANCH": "trunk"}, ("run-result",), "ignored"),
    ]
    for number, (label, env, uploads, run_details) in enumerate(cases):
        runner = scripted(queued=5, running=15, between_uploads=2, cleanup=None, uploads=uploads)
        with StandIn(folder / str(number), runner) as github:
            github.run_details = run_details
            measure(github, [KERNELPAD, *job_arguments(folder)], **env)
        print(f"{label}: {len(github.counted)} counted calls of {len(github.calls)}")


def busiest_minute(calls):
    """GitHub's points, for the endpoint that spends most in any 60 s."""
    spent = [(call.route, call.time, 1 if call.request.method == "GET" else 5) for call in calls]
    return max(sum(p for r, t, p in spent if r == route and 0 <= t - start < 60) for route, start, _ in spent)


def many(folder):
    """Paced at 80 dispatches a minute, all 300 are in flight from 180 s; they end between 200 and 260 s."""

    def runner(github, run):
        left = began + random.Random(run.id).uniform(200, 260) - time.time()
        scripted(queued=left / 3, running=left * 2 / 3, between_uploads=2, cleanup=3, uploads=BOTH_UPLOADS)(github, run)

    began = time.time()
    with StandIn(folder, runner) as github:
        jobs, _ = drive_jobs(github, jobs=300)
    uploaded = {run.inputs["run_id"]: run.artifacts[-1].created for run in github.runs}
    delays = [job["ended"] - uploaded[job["key"]] for job in jobs if "result" in job]
    print(
        f"{len(delays)} of 300 jobs: {len(github.counted) / 300:.2f} counted calls and {len(github.calls) / 300:.2f} "
        f"requests a job; at most {busiest_minute(github.calls)} points a minute on one endpoint; "
        f"upload to result: median {statistics.median(delays):.2f} s, worst {max(delays):.2f} s"
    )


def member(folder):
    noise = random.Random(1).randbytes(50 * MIB)
    with StandIn(folder, tls=True) as github:
        run = github.add_run({"data": upload_zip({"a.bin": noise, "small.txt": "hello", "b.bin": noise}, stored=True)})
        seconds, _ = measure(github, [KERNELPAD, "download", run.id, "data", "--file", "small.txt"])
    moved, requests = github.storage.bytes_sent / 1024, len(github.storage.requests)
    print(f"a small file of a 100 MiB zip: {moved:.0f} KiB in {requests} requests, {seconds:.2f} s")


def trace_text(size):
    dice = random.Random(1)
    events = (
        {"name": f"kernel_{dice.randrange(50)}", "ts": dice.random(), "dur": dice.random()} for _ in range(60_000)
    )
    block = json.dumps(list(events)).encode()
    return (block * (size // len(block) + 1))[:size]


def overlook_token(request, proceed):
    """gh 2.23 sends an Enterprise Server's token on to the storage."""
    del request.headers["Authorization"]
    return proceed()


def unpack(folder):
    noise, text = random.Random(1).randbytes(100 * MIB), trace_text(100 * MIB)
    zips = {
        "100 MiB, incompressible": lambda: upload_zip({"a.bin": noise}),
        "1 GiB, stored": lambda: upload_zip({f"{n}.bin": noise + noise[: 28 * MIB] for n in range(8)}, stored=True),
        "400 MiB of JSON, deflated": lambda: upload_zip({f"{n}.json": text for n in range(4)}),
        "5,000 files of 4 KiB": lambda: upload_zip({f"{n % 50}/{n}.json": text[n : n + 4096] for n in range(5000)}),
    }
    for number, (label, make) in enumerate(zips.items()):
        with StandIn(folder / str(number), tls=True, prefix="/api/v3") as github:
            run = github.add_run({"data": make()})
            github.inject("storage", overlook_token, times=None)
            host = f"localhost:{github.api.server_port}"
            env = {"GH_HOST": host, "GH_ENTERPRISE_TOKEN": github.token, "GH_NO_UPDATE_NOTIFIER": 1}
            env |= {"SSL_CERT_FILE": github.ca_file, "TMPDIR": folder}
            commands = {
                "kernelpad": [KERNELPAD, "download", run.id, "data", "--dir", "out"],
                "gh": ["gh", "run", "download", run.id, "-R", f"{host}/{github.repo}", "-n", "data", "-D", "out"],
            }
            samples = {name: [] for name in commands if name != "gh" or shutil.which("gh")}
            for name in list(samples) * 5:
                samples[name].append(measure(github, commands[name], **env))
                shutil.rmtree(github.folder / "out")
        figures = (
            f"{name} {statistics.median(s for s, _ in runs):.2f} s, {max(m for _, m in runs):.0f} MiB"
            for name, runs in samples.items()
        )
        print(f"{label}: {'; '.join(figures)}")


def payload(folder):
    task = EXAMPLES / "prefix-sum-python"
    noise = base64.b85encode(random.Random(1).randbytes(25 * MIB)).decode()
    (folder / "large.py").write_text(f"{(task / 'submission.py').read_text()}\n# {noise}\n")
    (folder / "huge.py").write_text(f"# {noise}\n" * 2)
    with StandIn(folder, tls=True) as github:
        seconds, peak = measure(github, [KERNELPAD, "run", task, folder / "large.py", "--gpu", "CPU"])
        print(f"a 31 MiB submission, real runner: {seconds:.1f} s, {peak:.0f} MiB")
        began = time.monotonic()
        env = clean_environment(folder, **github.env)
        run_program([KERNELPAD, "run", task, "huge.py", "--gpu", "CPU"], cwd=folder, env=env, expect=2)
        print(f"a 62 MiB submission: refused in {time.monotonic() - began:.2f} s")


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (latency, calls, many, member, unpack, payload)}
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](Path(scratch))

"""From a result's upload to the result in hand.

`kernelpad run` beside `gh run watch` followed by `gh run download`, against the stand-in for GitHub, over TLS on
loopback. The runs last from 5 to 75 s, a fifth of it queued, and each is complete 2 s after its upload, which stands
for a workflow's closing steps. Every call but a 304 counts against GitHub's hourly limit. kernelpad's calls include the
dispatch and the look-up of the default branch; gh is given a run that exists.
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from gh import enterprise_stand_in, gh_variables
from launching import job_arguments
from measuring import Row, at_most, times_less
from standin import scripted
from support import KERNELPAD, encode_payload

CLOSING_SECONDS = 2
# Their ends fall evenly over both clients' polling intervals.
RUN_SECONDS = [5 + 70 * step / 12 for step in range(13)]


def with_kernelpad(bench, github):
    done = bench.run([KERNELPAD, *job_arguments(github.folder), "--json"], env=github.env)
    return json.loads(done.stdout)


def with_gh(bench, github):
    run = github.start_run("cpu_workflow.yml", "trunk", {"run_id": "by-hand", "payload": encode_payload({})})
    for arguments in (["watch", run.id], ["download", run.id, "--name", "run-result"]):
        bench.run(["gh", "run", *arguments], env=gh_variables(github), cwd=github.folder)
    return json.loads((github.folder / "result.json").read_text())


def follow(bench, client, seconds, closing, delay=0):
    """The seconds from upload to result, and the calls that count."""
    time.sleep(delay)
    runner = scripted(queued=seconds / 5, running=seconds * 4 / 5, cleanup=closing)
    with enterprise_stand_in(bench.folder / f"{client.__name__}-{seconds}-{closing}", runner) as github:
        assert client(bench, github)["runs"]["test"]["run"]["passed"]
        return time.time() - github.runs[0].artifacts[0].created, len(github.counted)


def measure(bench):
    lengths = [0.5] if bench.quick else RUN_SECONDS
    closing = 0.1 if bench.quick else CLOSING_SECONDS
    trials = [(with_kernelpad, closing), (with_gh, closing), (with_gh, 0)]
    # All wait at once. They start a little apart, so that they do not queue for the cores.
    with ThreadPoolExecutor(len(trials) * len(lengths)) as pool:
        pending = [
            [
                pool.submit(follow, bench, client, seconds, after, (number * len(trials) + turn) * 0.15)
                for number, seconds in enumerate(lengths)
            ]
            for turn, (client, after) in enumerate(trials)
        ]
    (waits, calls), (gh_waits, gh_calls), (gh_prompt_waits, _) = (
        zip(*(each.result() for each in trial), strict=True) for trial in pending
    )
    yield Row("Upload to result in hand", "s", waits, gh_waits, times_less(5))
    yield Row("The same, the worst run", "s", waits, gh_waits, summary=max)
    yield Row("The same, were the run complete at its upload", "s", waits, gh_prompt_waits, times_less(5))
    yield Row("Counted calls, the most of any run", "", calls, gh_calls, at_most(7), summary=max)

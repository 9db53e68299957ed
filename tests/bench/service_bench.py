"""The service.

Against the stand-in for GitHub, which answers after 50 ms, with pacing off and no webhooks. Each job has 30 KB of
source and a client on its event stream. Once all are running, their results are uploaded at 40 a second, in random
order. For 10,000 jobs the stand-in's hourly limit is lifted, since they need more than its 5,000 calls. The requests a
second are wrk's, over 32 connections, with the service bound to one core. The stored jobs are copies of a real one, and
are looked up at random over one connection, in turn with a service that stores 100.
"""

import asyncio
import functools
import json
import math
import os
import random
import re
import resource
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from launching import scripted_config
from measuring import Row, Target, at_least, at_most, under
from serving import Service
from standin import StandIn, faults, result_json, scripted

UPLOADS_PER_SECOND = 40
NO_SLOWER = Target("no slower, within 10%", lambda figure, baseline: figure <= 1.1 * baseline)


def percentile_99(samples):
    return sorted(samples)[math.ceil(0.99 * len(samples)) - 1]


def peak_mib(service):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[1]) / 1024


async def await_end(service, job, connecting):
    """The finished job from its event stream, and when it came."""
    address = urlsplit(service.url)
    async with connecting:
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        writer.write(f"GET /v1/jobs/{job['id']}/events HTTP/1.1\r\nHost: a\r\n".encode())
        writer.write(f"Authorization: Bearer {service.token}\r\n\r\n".encode())
        await reader.readline()
    with closing(writer):
        async for line in reader:
            if b'"state":"finished"' in line:
                return json.loads(line.partition(b"data: ")[2]), time.time()
    raise AssertionError(f"the events of job {job['id']} ended early")


def upload_results(github, count):
    while len(github.runs) < count:
        time.sleep(0.1)
    time.sleep(3)
    began = time.time()
    for number, run in enumerate(random.Random(1).sample(github.runs, count)):
        time.sleep(max(0, began + number / UPLOADS_PER_SECOND - time.time()))
        run.upload("run-result", {"result.json": result_json(run.config["task_name"])})
        run.finish()


async def follow_all(service, github, jobs):
    connecting = asyncio.Semaphore(64)
    uploading = asyncio.to_thread(upload_results, github, len(jobs))
    return (await asyncio.gather(uploading, *(await_end(service, job, connecting) for job in jobs)))[1:]


def jobs_in_flight(folder, count):
    words = random.Random(1)
    source = "".join(f"value_{words.randrange(300)} = compute(value_{words.randrange(300)})\n" for _ in range(1000))
    with StandIn(folder, lambda _github, run: run.start()) as github:
        github.inject("*", faults.delay(0.05), times=None)
        github.remaining[github.token] = max(5000, 5 * count)
        with Service(folder, "--max-connections", count + 100, env=github.env) as service:
            names = [f"job {number}" for number in range(count)]
            jobs = [service.submit(scripted_config(sources={"eval.py": source}, task_name=name)) for name in names]
            ends = asyncio.run(follow_all(service, github, jobs))
            memory = peak_mib(service)

    runs = {run.id: run for run in github.runs}
    right = sum(job["result"]["system"]["hostname"] == name for name, (job, _) in zip(names, ends, strict=True))
    waits = [at - runs[job["run"]["id"]].artifacts[0].created for job, at in ends]
    label = f"{count:,} jobs in flight"
    yield Row(f"{label}: lost or repeated", "", [count - right + abs(len(runs) - count)], target=at_most(0))
    yield Row(f"{label}: counted calls a job", "", [len(github.counted) / count], target=at_most(4))
    yield Row(f"{label}: upload to result, 99th percentile", "s", waits, target=at_most(3), summary=percentile_99)
    yield Row(f"{label}: peak memory", "MiB", [memory], target=under(150))


def cached_index(bench):
    with StandIn(bench.folder / "index", scripted(uploads=("profile-data", "run-result"))) as github:
        service = Service(github.folder, env=github.env)
        cores = sorted(os.sched_getaffinity(0))
        service.prefix = ["taskset", "--cpu-list", cores[0]]
        with service:
            job = service.wait(service.submit())

            def rate(path):
                load = [
                    "wrk",
                    "-t1",
                    "-c32",
                    "-d1s" if bench.quick else "-d3s",
                    "-H",
                    f"Authorization: Bearer {service.token}",
                ]
                report = bench.run(["taskset", "--cpu-list", cores[-1], *load, service.url + path]).stdout
                assert "Non-2xx" not in report, report
                return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])

            of_run, of_job = bench.alternate(
                3,
                lambda: rate(f"/v1/runs/{job['run']['id']}/artifacts"),
                lambda: rate(f"/v1/jobs/{job['id']}/artifacts"),
            )
    yield Row("Cached index of a run", "requests/s", of_run, target=at_least(10_000))
    yield Row("Cached index of a job", "requests/s", of_job, target=at_least(10_000))


def copy_job(service, job, count):
    """Stores copies with the ids copy-1 to copy-COUNT."""
    with closing(sqlite3.connect(service.data / "kernelpad.db")) as database, database:
        database.execute("PRAGMA journal_mode = OFF")
        numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
        database.execute(
            f"{numbers} INSERT INTO jobs (id, page_token, state, verdict, gpu, user, task, expires_at, record)"
            " SELECT 'copy-' || i, i, state, verdict, gpu, user, task, expires_at, record FROM n, jobs WHERE id = ?",
            [job["id"]],
        )
        database.execute(
            "INSERT INTO results SELECT sequence, for_page, whole FROM results, jobs WHERE id LIKE 'copy-%'"
        )


def lookup_microseconds(service, connection, first, last):
    path = f"/v1/jobs/copy-{random.randint(first, last)}"
    began = time.perf_counter()
    connection.request("GET", path, headers={"Authorization": f"Bearer {service.token}"})
    answer = connection.getresponse()
    answer.read()
    assert answer.status == 200
    return 1e6 * (time.perf_counter() - began)


def lookups(bench, count):
    with StandIn(bench.folder / f"stored-{count}", scripted()) as github:
        few, many = (Service(github.folder, env=github.env, data=github.folder / name) for name in ("few", "many"))
        with few, many:
            for service, copies in ((few, 100), (many, count)):
                job = service.wait(service.submit())
                service.stop()
                copy_job(service, job, copies)
                service.start()
            with closing(many.connect()) as to_many, closing(few.connect()) as to_few:
                for which, first in (("the newest 100", count - 99), ("all", 1)):
                    ours, baseline = bench.alternate(
                        5000,
                        functools.partial(lookup_microseconds, many, to_many, first, count),
                        functools.partial(lookup_microseconds, few, to_few, 1, 100),
                    )
                    yield Row(f"{count:,} stored jobs: a look-up among {which}", "µs", ours, baseline, NO_SLOWER)


def measure(bench):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    for count in [20] if bench.quick else [1000, 10_000]:
        yield from jobs_in_flight(bench.folder / f"in-flight-{count}", count)
    yield from cached_index(bench)
    for count in [1000] if bench.quick else [100_000, 1_000_000]:
        yield from lookups(bench, count)

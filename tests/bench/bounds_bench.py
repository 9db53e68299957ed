"""The service under heavy loads.

Each load has a fresh service, against the stand-in for GitHub. Memory is the process's peak. A result is filled with
lines of random digits, and a job with random base64. Slow readers take 4 KiB each, ten times a second. `/healthz` is
asked every 10 ms, and its slowest answer counts. The waiting clients hold event streams while 20 jobs on GitHub, each
with a profile, and 4 local jobs have to finish.
"""

import base64
import contextlib
import json
import random
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from launching import scripted_config, wait_until
from measuring import Bench, Row, at_most, under
from service_bench import peak_mib
from serving import Service
from standin import StandIn, result_json, scripted
from standin.zips import upload_zip

MB = 1_000_000
MIB = 1 << 20
PASSING = 'import os; os.write(int(os.environ["POPCORN_FD"]), b"test-count: 1\\ntest.0.status: pass\\ncheck: pass\\n")'


@contextlib.contextmanager
def serving(folder: Path, *flags: object, prefix: tuple[str, ...] = ()) -> Iterator[tuple[Service, StandIn]]:
    """Its runs stay queued until they are ended."""
    with StandIn(folder, lambda _github, _run: None) as github:
        service = Service(folder, *flags, env=github.env)
        service.prefix = prefix
        with service:
            yield service, github


def result_zip(size: int) -> bytes:
    result, digits = json.loads(result_json()), random.Random(1)
    lines = {f"note.{number}": digits.randbytes(490).hex() for number in range(size // 1000)}
    result["runs"]["test"]["run"]["result"] |= lines
    return upload_zip({"result.json": json.dumps(result)})


def large_config(size: int) -> dict[str, object]:
    return scripted_config(
        sources={"eval.py": "#" + base64.b64encode(random.Random(1).randbytes(size * 3 // 4)).decode()}
    )


def deliver(service: Service, github: StandIn, count: int, zipped: bytes) -> None:
    wait_until(lambda: len(github.runs) == count)
    for run in github.runs:
        run.upload("run-result", zipped)
        run.finish()
    wait_until(lambda: service.log.count("finished as passed") == count)


def start_request(service: Service, path: str) -> socket.socket:
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
    client.connect(("127.0.0.1", urlsplit(service.url).port))
    client.sendall(f"GET {path} HTTP/1.1\r\nAuthorization: Bearer {service.token}\r\n\r\n".encode())
    return client


def results_together(bench: Bench) -> Row:
    count = 3 if bench.quick else 30
    with serving(bench.folder / "together") as (service, github):
        for _ in range(count):
            service.submit()
        deliver(service, github, count, result_zip(15 * MB))
        return Row(f"{count} results of 15 MB arrive together", "MiB", [peak_mib(service)], target=under(300))


def slow_readers(bench: Bench) -> Row:
    with serving(bench.folder / "readers") as (service, github), contextlib.ExitStack() as stack:
        job = service.submit()
        deliver(service, github, 1, result_zip(3 * MB))
        paths = [f"/v1/jobs/{job['id']}", f"/v1/jobs/{job['id']}/events", urlsplit(job["page_url"]).path + "job.json"]
        readers = [stack.enter_context(start_request(service, paths[number % 3])) for number in range(250)]
        for _ in range(2 if bench.quick else 50):
            assert all(reader.recv(4096) for reader in readers)
            time.sleep(0.1)
        return Row("250 slow readers of one 3 MB result", "MiB", [peak_mib(service)], target=under(200))


def slowest_health(service: Service, work: Callable[[], object]) -> float:
    """Another process asks, so that this one's work is not in the times."""
    waits = []
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        while not working.done():
            asked = ["curl", "-sf", "--noproxy", "*", "-w", " %{time_total}", service.url + "/healthz"]
            waits.append(float(subprocess.check_output(asked).split()[-1]))
            time.sleep(0.01)
        working.result()
    return max(waits)


def health(bench: Bench) -> Iterator[Row]:
    config, zipped = large_config((1 if bench.quick else 29) * MIB), result_zip((1 if bench.quick else 100) * MB)
    with serving(bench.folder / "health", "--allow-local") as (service, github):

        def large_result() -> None:
            job = service.submit()
            deliver(service, github, 1, zipped)
            assert service.request("GET", f"/v1/jobs/{job['id']}").status == 200

        for what, work in {
            "a 100 MB result": large_result,
            "a 29 MiB job for GitHub": lambda: service.wait(service.submit(config), "queued"),
            "a local 29 MiB job": lambda: service.wait(service.submit(config, local=True)),
        }.items():
            yield Row(f"/healthz beside {what}", "s", [slowest_health(service, work)], target=under(0.5))


def disk_after_expiry(bench: Bench) -> Row:
    with serving(bench.folder / "disk", "--keep-days", 3 / 86400) as (service, github):
        for _ in range(20):
            service.submit(large_config(2 * MB))
        deliver(service, github, 20, result_zip(2 * MB))
        wait_until(lambda: not service.get("/v1/jobs?results=false")["jobs"])
        size = sum(file.stat().st_size for file in service.data.rglob("*"))
        return Row("Disk once 20 jobs of 2 MB have expired", "MiB", [size / MIB], target=under(8))


def few_descriptors(bench: Bench) -> Row:
    limited = serving(bench.folder / "descriptors", "--allow-local", prefix=("prlimit", "--nofile=256"))
    with limited as (service, github), contextlib.ExitStack() as stack:
        waiting = service.wait(service.submit(), "queued")
        jobs = [service.wait(service.submit(), "queued") for _ in range(20)]
        local = scripted_config(sources={"eval.py": "import time; time.sleep(1); " + PASSING})
        jobs += [service.submit(local, local=True) for _ in range(4)]
        for _ in range(300):
            stack.enter_context(start_request(service, f"/v1/jobs/{waiting['id']}/events"))
        time.sleep(1)
        for run in github.runs[1:]:
            scripted(uploads=("profile-data", "run-result"))(github, run)
        deadline = time.monotonic() + 30
        while service.log.count("finished as") < len(jobs) and time.monotonic() < deadline:
            time.sleep(0.1)
        passed = set(re.findall(r"job (\S+) finished as passed", service.log))
        stack.close()
        wait_until(lambda: service.request("GET", "/healthz").status == 200)
        harmed = sum(job["id"] not in passed or "could not keep" in json.dumps(service.job(job)) for job in jobs)
        return Row(
            "300 waiting clients under `ulimit -n 256`: jobs that fail or starve", "", [harmed], target=at_most(0)
        )


def measure(bench: Bench) -> Iterator[Row]:
    yield results_together(bench)
    yield slow_readers(bench)
    yield from health(bench)
    yield disk_after_expiry(bench)
    yield few_descriptors(bench)

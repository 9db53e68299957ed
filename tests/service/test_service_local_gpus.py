"""Local jobs that run side by side get a GPU each, here of a stand-in for the vendor's tool."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from launching import scripted_config, wait_until
from serving import Service

pytestmark = pytest.mark.skipif(
    Path("/dev/nvidiactl").exists() or Path("/dev/kfd").exists(), reason="a real GPU would answer for the stand-in"
)

Job = dict[str, Any]
NVIDIA_SMI = "for bus in 0B 1B; do echo NVIDIA L4, 8.9, 23034, 570.144, 00000000:$bus:00.0; done"


@contextlib.contextmanager
def two_gpus(folder: Path, **variables: str) -> Iterator[Service]:
    tool = folder / "bin" / "nvidia-smi"
    tool.parent.mkdir()
    tool.write_text(f"#!/bin/sh\n{NVIDIA_SMI}\n")
    tool.chmod(0o755)
    env = {"PATH": f"{tool.parent}:{os.environ['PATH']}", **variables}
    with Service(folder, "--allow-local", "--local-jobs", 3, env=env) as service:
        yield service
        for state in ("accepted", "running"):
            service.request("POST", f"/v1/jobs/cancel?state={state}")
        # A runner is made to outlive its service.
        wait_until(lambda: not service.request("GET", "/v1/jobs?state=running").json["jobs"])


def submit(service: Service, **changes: object) -> Job:
    return service.submit(scripted_config(sources={"eval.py": "import time; time.sleep(150)"}, **changes), local=True)


def gpus_of(service: Service, job: Job) -> str:
    file = service.data / "runs" / str(service.wait(job, "running")["run"]["id"]) / "work" / "runner.pid"
    wait_until(file.exists)
    variables = Path(f"/proc/{file.read_text()}/environ").read_text().split("\0")
    return dict(each.split("=", 1) for each in variables if each)["CUDA_VISIBLE_DEVICES"]


def cancel(service: Service, job: Job) -> None:
    service.request("POST", f"/v1/jobs/{job['id']}/cancel")
    service.wait(job)


def test_each_job_has_its_own_and_a_multi_gpu_job_waits_for_all(tmp_path: Path) -> None:
    with two_gpus(tmp_path) as service:
        first, second, third = (submit(service) for _ in range(3))
        both = submit(service, multi_gpu=True, tests=[{"world_size": 2}])
        assert [gpus_of(service, job) for job in (first, second)] == ["0", "1"]
        assert service.job(third)["state"] == "accepted"
        cancel(service, second)
        assert gpus_of(service, third) == "1"
        cancel(service, first)
        assert service.job(both)["state"] == "accepted"
        cancel(service, third)
        assert gpus_of(service, both) == "0,1"


def test_the_wait_for_a_gpu_ends_at_the_queue_timeout(tmp_path: Path) -> None:
    with two_gpus(tmp_path) as service:
        for job in (submit(service), submit(service)):
            service.wait(job, "running")
        late = service.wait(service.submit(local=True, queue_timeout=1))
        assert "within the queue timeout" in late["result"]["error"]


def test_only_the_chosen_gpus_are_used_and_a_runner_keeps_its_own_through_a_restart(tmp_path: Path) -> None:
    with two_gpus(tmp_path, CUDA_VISIBLE_DEVICES="5,GPU-ab") as service:
        first, second = submit(service), submit(service)
        assert [gpus_of(service, job) for job in (first, second)] == ["5", "GPU-ab"]
        cancel(service, first)
        service.kill()
        service.start()
        assert gpus_of(service, submit(service)) == "5"

"""Ranked jobs on played machines, through the real service. tests/unit/launcher/ has the statistics and the crashes."""

import asyncio
import json
import re
import shutil
from types import SimpleNamespace

import pytest
import serving
from played_machines import KERNEL_NS, PlayedMachines, ranked_config, ranked_result, run_all
from serving import Service, parse_events, refusal
from standin import StandIn, kernelbot

kernelbot.install()

from kernelpad import Client  # noqa: E402
from kernelpad.kernelbot import KernelpadLauncher  # noqa: E402

SLOW = 'rack/7"é'
# The slow machine's time is 21,994 ns.
SLOWNESS = 1.571
SLOW_TIME = re.compile(r"2199[34]\.|2\.199[34]\d*e-0?5")


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contest")
    with StandIn(folder, PlayedMachines(off={SLOW: SLOWNESS})) as github, Service(folder, env=github.env) as service:
        states = [("online", False), ("online", True), ("online", True), ("offline", False), ("offline", True)]
        github.runners = [{"labels": ["arc-runner-set"], "status": status, "busy": busy} for status, busy in states]
        run_all(service, [ranked_config()] * 8)
        again, lost = run_all(service, [ranked_config(0, [SLOW]), ranked_config(0, [SLOW] * 3)])
        yield SimpleNamespace(service=service, again=again, lost=lost)


def test_a_job_is_measured_again_and_its_events_say_so(contest):
    job = contest.again
    assert (job["verdict"], job["score"]) == ("passed", pytest.approx(KERNEL_NS / 1e9))
    assert job["machine"] == job["result"]["machine"]["name"] != SLOW
    [run] = job["discarded_runs"]
    assert (run["machine"], run["status"], run["speed"]) == (SLOW, "slow", pytest.approx(1 / SLOWNESS, abs=1e-4))
    assert run["run"]["id"] != job["run"]["id"]

    events = [
        event for _, event in parse_events(contest.service.request("GET", f"/v1/jobs/{job['id']}/events").body.decode())
    ]
    first = [event["phase"] for event in events].index("measuring_again")
    assert events[first]["status"] == f"measuring again (run 2 of 3): the machine {SLOW} was 57.1% slower than usual"
    assert [len(event["discarded_runs"]) for event in events] == [0] * first + [1] * (len(events) - first)


def test_no_time_of_a_discarded_run_gets_out(contest):
    service, lost = contest.service, contest.lost
    assert (lost["verdict"], lost["score"], lost["run"], lost["result"]["runs"]) == ("error", None, None, {})
    assert len(lost["discarded_runs"]) == 3 and SLOW in lost["result"]["error"]
    assert SLOW_TIME.search(json.dumps(KERNEL_NS * SLOWNESS)) and SLOW_TIME.search(
        json.dumps(KERNEL_NS * SLOWNESS / 1e9)
    )
    for job in (contest.again, lost):
        for path in (f"/v1/jobs/{job['id']}/events", job["page_url"] + "job.json", "/v1/jobs", "/v1/machines"):
            assert not SLOW_TIME.search(service.request("GET", path).body.decode()), path
    assert service.request("GET", f"/v1/jobs/{lost['id']}/artifacts/run-result/files/result.json").status != 200


def test_admins_and_metrics_see_the_machines_and_the_runners(contest):
    service = contest.service
    listing = service.get("/v1/machines")
    machines = {machine["name"]: machine for machine in listing["machines"]}
    assert {name: machine["status"] for name, machine in machines.items()} == {"a": "ok", "b": "ok", SLOW: "slow"}
    slow = machines[SLOW]
    assert (slow["gpu"], slow["device"], slow["driver"], machines["a"]["speed"]) == ("CPU", "Played GPU", "570.1", 1)
    assert (slow["recent_jobs"], slow["recent_discarded"], slow["recent_errors"]) == (4, 4, 0)
    assert (slow["jobs"][0]["id"], slow["jobs"][0]["discarded"]) == (contest.lost["id"], True)
    assert listing["runners"] == [{"gpu": "MI355X", "idle": 1, "busy": 2, "offline": 2}]
    assert service.as_user("ada").request("GET", "/v1/machines").status == 403

    metrics = service.request("GET", "/metrics").body.decode().splitlines()
    for line in (
        'kernelpad_machine_status{machine="rack/7\\"é",gpu="CPU",status="slow"} 1',
        'kernelpad_machine_status{machine="a",gpu="CPU",status="slow"} 0',
        'kernelpad_machine_recent_discarded{machine="rack/7\\"é",gpu="CPU"} 4',
        'kernelpad_runners{gpu="MI355X",state="offline"} 2',
        'kernelpad_runners{gpu="MI355X",state="busy"} 2',
        "kernelpad_runs_discarded_total 4",
    ):
        assert line in metrics


def test_the_python_client_and_the_bot(contest):
    client = Client(contest.service.url, contest.service.token)
    launcher, gpu = KernelpadLauncher(client), kernelbot.GPU("CPU", "CPU", "GitHub")
    reporters = {mode: kernelbot.DiscordReporter() for mode in ("leaderboard", "private")}

    async def main():
        launches = [
            launcher.run_submission(ranked_config(0, [SLOW], mode=mode), gpu, reporters[mode]) for mode in reporters
        ]
        results = await asyncio.gather(*launches)
        return results, await client.machines(), [job async for job in client.jobs(machine=contest.again["machine"])]

    results, machines, jobs = asyncio.run(main())
    assert [float(result.runs["leaderboard"].run.result["benchmark.0.mean"]) for result in results] == [KERNEL_NS] * 2
    for reporter in reporters.values():
        assert any("Measuring again, since the machine was unusually slow" in line for line in reporter.ever_shown)
    assert {machine.name: machine.status for machine in machines}[SLOW] == "slow"
    assert {job.machine for job in jobs} == {contest.again["machine"]}
    assert next(job for job in jobs if job.id == contest.again["id"]).discarded_runs[0].machine == SLOW


def test_an_admin_can_forget_a_machine(contest):
    service = contest.service
    run_all(service, [ranked_config(1, ["retired"])])
    assert service.as_user("ada").request("DELETE", "/v1/machines?name=retired").status == 403
    assert service.request("DELETE", "/v1/machines?name=retired").status == 204
    assert "retired" not in [machine["name"] for machine in service.get("/v1/machines")["machines"]]
    assert "no such machine" in refusal(service.request("DELETE", "/v1/machines?name=retired"), 404)
    assert "?name=NAME" in refusal(service.request("DELETE", "/v1/machines"), 400)


def test_a_discarded_local_run_leaves_nothing_on_the_disk(tmp_path, monkeypatch):
    """The service takes the runner that lies beside it, and this one gives prepared results in turn."""
    results = [ranked_result("a", 1)] * 8 + [ranked_result("slow", SLOWNESS), ranked_result("a", 1)]
    (tmp_path / "results").write_text("".join(json.dumps(result) + "\n" for result in results))
    runner = tmp_path / "kernelpad-runner"
    runner.write_text(f"#!/bin/sh\nhead -n 1 '{tmp_path}/results' > result.json && sed -i 1d '{tmp_path}/results'\n")
    runner.chmod(0o755)
    monkeypatch.setattr(serving, "KERNELPAD", shutil.copy(serving.KERNELPAD, tmp_path))

    with Service(tmp_path, "--allow-local") as service:
        *_, job = (service.wait(service.submit(ranked_config(), local=True)) for _ in range(9))
    [discarded] = job["discarded_runs"]
    assert (job["machine"], discarded["machine"], discarded["run"]["html_url"]) == ("a", "slow", None)
    assert (service.data / "runs" / str(job["run"]["id"])).exists()
    assert not (service.data / "runs" / str(discarded["run"]["id"])).exists()

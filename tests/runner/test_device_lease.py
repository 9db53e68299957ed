"""Jobs that share a machine take turns on its device, and what runs without the lease keeps away from it."""

import fcntl
import os
import signal
import time

import pytest
from runner_support import AS_IT_COMES, machine_fixture, native_job, python_job, wait_until

machine = machine_fixture(*AS_IT_COMES)
needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one CPU cannot be halved")


class Job:
    """A runner that has been started, on a machine that it shares."""

    def __init__(self, machine, name, config, **variables):
        self.machine, self.folder, self.log = machine, machine.root / name, ""
        self.process = machine.start(config | {"audit": False}, folder=self.folder, **variables)

    def wait_for_line(self, words):
        while words not in self.log:
            line = self.process.stdout.readline()
            assert line, self.log
            self.log += line

    def finish(self):
        return self.machine.finish(self.process, self.folder)


class Signals:
    """Files that a test makes, and that the jobs can see."""

    def __init__(self, machine):
        self.folder = machine.write("signals/README", "").parent
        self.variables = {"KERNELPAD_SANDBOX_PATHS": self.folder}

    def code_to_await(self, name):
        return f"while not os.path.exists('{self.folder / name}'): time.sleep(0.01)"

    def give(self, name):
        (self.folder / name).touch()


@pytest.fixture
def signals(machine):
    return Signals(machine)


def has_marked(machine, name):
    """Whether a job has made a file of this name in its working folder."""
    return any(machine.tmp.glob(f"*/box/work/{name}"))


def start_holder(machine, signals, mode, **variables):
    """Its stage goes on until the signal `release`."""
    body = f"open('holding', 'w').close()\n{signals.code_to_await('release')}\nprint(json.dumps(time.time()))"
    holder = Job(machine, "holder", python_job(body, mode=mode), **signals.variables, **variables)
    wait_until(lambda: has_marked(machine, "holding"))
    return holder


def test_tests_wait_for_the_lease_in_order_and_the_wait_is_not_held_against_them(machine, signals):
    holder = start_holder(machine, signals, "test")
    waiting = []
    for name in ("first", "second", "third"):
        config = python_job("print(json.dumps(time.time()))", test_timeout=1)
        waiting.append(Job(machine, name, config))
        waiting[-1].wait_for_line("waiting for the CPU")
    time.sleep(1)
    signals.give("release")
    outcomes = [job.finish() for job in (holder, *waiting)]
    times = [outcome.printed() for outcome in outcomes]
    assert times == sorted(times)
    held, *others = (outcome.result["timing"]["device_seconds"] for outcome in outcomes)
    assert held > 1
    for seconds, outcome in zip(others, outcomes[1:], strict=True):
        spent = sum(phase["seconds"] for phase in outcome.result["timing"]["phases"])
        assert outcome.run["duration"] <= seconds < spent - 1


def test_a_job_that_waits_can_be_cancelled_and_one_that_dies_or_is_suspended_blocks_nobody(machine, signals):
    holder = start_holder(machine, signals, "test")
    cancelled, suspended, last = jobs = [Job(machine, name, python_job()) for name in ("a", "b", "c")]
    for job in jobs:
        job.wait_for_line("waiting for the CPU")
    cancelled.process.send_signal(signal.SIGTERM)
    assert cancelled.finish().expect("cancelled").exit_code == 130
    suspended.process.send_signal(signal.SIGSTOP)
    holder.process.kill()
    holder.process.communicate()
    last.finish().expect("passed")
    suspended.process.send_signal(signal.SIGCONT)
    suspended.finish().expect("passed")


def test_a_slow_build_does_not_hold_the_lease_and_is_paused_while_another_job_is_timed(machine, signals):
    script = f"""
    if __name__ == "__main__":
        open("building", "w").close()
        ticks = []
        while not os.path.exists("{signals.folder}/built"):
            ticks.append(time.time())
            time.sleep(0.01)
        json.dump(ticks, open("ticks", "w"))
    """
    config = python_job("print(open('ticks').read())", module=script)
    builder = Job(machine, "builder", config, **signals.variables, KERNELPAD_BUILD_TIMEOUT=5)
    wait_until(lambda: has_marked(machine, "building"))
    body = "began = time.time()\ntime.sleep(5)\nprint(json.dumps([began, time.time()]))"
    began, ended = Job(machine, "timed", python_job(body, mode="benchmark")).finish().printed()
    signals.give("built")
    outcome = builder.finish()
    assert not [tick for tick in outcome.printed() if began < tick < ended]
    assert outcome.result["warnings"] == [each for each in outcome.result["warnings"] if "pre-compile" not in each]


def test_a_build_does_not_begin_while_another_job_is_timed_and_can_be_cancelled_meanwhile(machine, signals):
    holder = start_holder(machine, signals, "benchmark")
    builder = Job(machine, "builder", native_job(mode="compile"))
    builder.wait_for_line("building")
    time.sleep(0.3)
    assert not list(machine.tmp.glob("*/objects/[0-9].o"))
    builder.process.send_signal(signal.SIGTERM)
    builder.finish().expect("cancelled")
    signals.give("release")
    holder.finish().expect("passed")


@needs_two_cores
def test_with_half_the_cores_each_a_build_goes_on_beside_a_timed_stage(machine, signals):
    halves = {"KERNELPAD_LEASE_CORES": "half"}
    holder = start_holder(machine, signals, "benchmark", **halves)
    # The stage starts warm, from a fork server that has imported this package on the build's cores.
    package = machine.write("packages/numpy/__init__.py", "import os\nCPUS = sorted(os.sched_getaffinity(0))\n")
    script = """
    import numpy
    if __name__ == "__main__":
        json.dump(sorted(os.sched_getaffinity(0)), open("built-on", "w"))
    """
    body = "print(json.dumps([numpy.CPUS, json.load(open('built-on')), sorted(os.sched_getaffinity(0))]))"
    builder = Job(machine, "builder", python_job(body, module=script), **halves, PYTHONPATH=package.parents[1])
    builder.wait_for_line("waiting for the CPU")
    signals.give("release")
    holder.finish().expect("passed")
    outcome = builder.finish()
    imported_on, built_on, run_on = outcome.printed()
    assert imported_on == built_on and sorted(built_on + run_on) == sorted(os.sched_getaffinity(0))
    assert (outcome.result["timing"]["start"], outcome.result["timing"]["why_cold"]) == ("warm", "")


def test_runners_that_share_only_the_lease_folder_take_turns(machine, signals):
    shared = {"KERNELPAD_LEASE_FOLDER": machine.write("node/README", "").parent}
    holder = start_holder(machine, signals, "test", **shared)
    own = {name: machine.write(f"pod/{name}/README", "").parent for name in ("KERNELPAD_HOME", "TMPDIR")}
    other = Job(machine, "other", python_job("print(json.dumps(time.time()))"), **shared, **own)
    other.wait_for_line("waiting for the CPU")
    signals.give("release")
    assert holder.finish().printed() < other.finish().printed()

    missing = machine.evaluate(python_job(), KERNELPAD_LEASE_FOLDER=machine.root / "not-mounted")
    assert "KERNELPAD_LEASE_FOLDER" in missing.expect("error").result["error"]


def test_the_machine_can_be_described_while_a_job_is_timed(machine, signals):
    holder = start_holder(machine, signals, "benchmark")
    assert machine.describe()["isolation"]
    signals.give("release")
    holder.finish().expect("passed")


def test_a_private_job_does_not_say_that_it_waits(machine):
    folder = machine.write("node/cpu", "").parent
    with open(folder / "cpu") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        wait_file = machine.root / "waited"
        variables = {"KERNELPAD_LEASE_FOLDER": folder, "KERNELPAD_INTERNAL_WAIT_FILE": wait_file}
        job = Job(machine, "private", python_job(mode="private", seed=1), **variables)
        wait_until(wait_file.exists)
    assert "waiting" not in job.finish().expect("passed").log

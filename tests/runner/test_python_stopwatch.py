"""How the built-in Python harness times on a GPU, over a played device whose clock is only arithmetic."""

import sys
import types

import pytest
from python_harness import HARNESS


class Device:
    """Stands in for torch.cuda. Times are nanoseconds. A call costs the host 2 µs, and a wait 8 µs more."""

    def __init__(self):
        self.now, self.ends = 0, {"current": 0, "other": 0}

    def launch(self, duration, stream="current"):
        self.now += 2000
        self.ends[stream] = max(self.now, self.ends[stream]) + duration
        return self.ends[stream]

    def synchronize(self, device=None):
        self.now = max(self.now, *self.ends.values()) + 8000

    def _sleep(self, cycles):
        self.launch(cycles / 1.7)

    def Event(self, enable_timing):
        event = types.SimpleNamespace(query=lambda: event.time <= self.now)
        event.record = lambda stream: setattr(event, "time", self.launch(0, stream))
        event.elapsed_time = lambda later: (later.time - event.time) / 1e6
        return event

    def work_on_host(self, duration):
        self.now += duration

    def is_initialized(self):
        return True

    def current_device(self):
        return 0

    def current_stream(self):
        return "current"


@pytest.fixture
def device(monkeypatch):
    played = Device()
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(cuda=played))
    monkeypatch.syspath_prepend(HARNESS)
    monkeypatch.setattr("kernelpad_stopwatch.time", types.SimpleNamespace(perf_counter_ns=lambda: played.now))
    return played


def chosen_for(kernel, devices=(0,)):
    """Returns the stopwatch, and a function that times a kernel with it."""
    stopwatch = sys.modules["kernelpad_stopwatch"].Stopwatch(set(devices))

    def timed_run(timed=kernel):
        stopwatch.start()
        timed()
        return stopwatch.stop()

    stopwatch.choose_method(timed_run)
    return stopwatch, timed_run


def test_the_devices_time_leaves_out_launching_and_waiting(device):
    stopwatch, timed_run = chosen_for(lambda: (device.work_on_host(60e3), device.launch(3000), device.launch(4000)))

    assert (stopwatch.method, timed_run(), stopwatch.was_fair) == ("device", pytest.approx(7000), True)


KERNELS = {
    "works on another stream": lambda device: device.launch(90e3, "other"),
    "waits for the device": lambda device: (device.launch(90e3), device.synchronize()),
    "works on the host": lambda device: device.work_on_host(300e3),
    "takes long": lambda device: device.launch(6e6),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_that_events_would_not_see_whole_is_timed_on_the_host(device, name):
    stopwatch, timed_run = chosen_for(lambda: KERNELS[name](device))

    assert stopwatch.method == "host" and timed_run() >= 90e3


@pytest.mark.parametrize("devices", [(), (0, 1)])
def test_an_input_that_is_not_all_on_the_current_device_is_timed_on_the_host(device, devices):
    assert chosen_for(lambda: device.launch(3000), devices)[0].method == "host"


@pytest.mark.parametrize("sleep", [lambda cycles: None, lambda cycles: cycles.missing])
def test_a_machine_on_which_the_stream_cannot_be_held_times_on_the_host(device, sleep):
    device._sleep = sleep

    assert chosen_for(lambda: device.launch(3000))[0].method == "host"


def test_a_later_run_that_leaves_the_stream_does_not_count(device):
    stopwatch, timed_run = chosen_for(lambda: device.launch(3000))

    for kernel in (lambda: device.launch(1e6, "other"), lambda: device.work_on_host(250e3)):
        timed_run(kernel)
        assert (stopwatch.method, stopwatch.was_fair) == ("device", False)

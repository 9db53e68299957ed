"""Times one call of a kernel, in the same two ways as the native harness.

On the host, the time runs from an idle device to an idle device, and so includes launching and waiting.

On the device, the stream is kept busy while the kernel is queued between two events, so the time leaves the host out.
An event orders only its own stream, so this suits only a kernel that keeps to that stream and launches quickly.
"""

from __future__ import annotations

import contextlib
import ctypes
import math
import time
from collections.abc import Callable, Collection
from typing import Any

from kernelpad_inputs import is_on_gpu, loaded

# These limits are in nanoseconds. A longer launch is work on the host, or a wait for the stream that is being held.
# The audit's shortest head start must be longer, since the harness does not see this time.
LONGEST_LAUNCH = 200e3
LAUNCH_LATENCY = 10e3
LONGEST_WAKE_UP = 100e3
# The stream is held for this long, which leaves room for recording the events around the longest launch.
HOLD = 2 * LONGEST_LAUNCH
# For a longer kernel the host's method is as good.
LONGEST_WORTH_HOLDING = 5e6
NOISE = 0.05

# These are twice the size of the largest cache in front of a GPU's memory, and of a usual CPU's L2 cache.
GPU_FLUSH_BYTES, CPU_FLUSH_BYTES = 512 << 20, 4 << 20


def synchronize(devices: Collection[int] = ()) -> None:
    """Waits for all streams of the current GPU, and of these."""
    if is_on_gpu():
        loaded("torch").cuda.synchronize()
        for device in devices:
            loaded("torch").cuda.synchronize(device)


def cache_flusher() -> Callable[[], object]:
    """Returns a function that overwrites the cache, so that a call finds no input in it."""
    if torch := loaded("torch"):
        size, device = (GPU_FLUSH_BYTES, "cuda") if is_on_gpu() else (CPU_FLUSH_BYTES, "cpu")
        return torch.empty(size, dtype=torch.uint8, device=device).zero_  # type: ignore[no-any-return]
    memory = ctypes.create_string_buffer(CPU_FLUSH_BYTES)
    return lambda: ctypes.memset(memory, 0, CPU_FLUSH_BYTES)


class StreamHold:
    """Keeps the current stream busy for a known time, with a kernel that only counts the device's cycles."""

    def __init__(self, cuda: Any) -> None:
        self.cuda = cuda
        self.began, self.start, self.stop = (cuda.Event(enable_timing=True) for _ in range(3))
        self.cycles = 1_000_000
        # Trying the hold also proves that this machine's events see a known delay.
        self.cycles = math.ceil(self.cycles * HOLD / min(self.try_out() for _ in range(3)))
        if not HOLD / 2 < min(self.try_out() for _ in range(3)) < 2 * HOLD:
            raise RuntimeError("the device does not wait for as long as it is told")

    def try_out(self) -> float:
        self.begin()
        self.cuda.synchronize()
        return self.held_ns()

    def begin(self) -> None:
        self.stream = self.cuda.current_stream()
        self.began.record(self.stream)
        self.cuda._sleep(self.cycles)
        self.start.record(self.stream)

    def held_ns(self) -> float:
        return float(self.began.elapsed_time(self.start)) * 1e6


class Stopwatch:
    """`devices` are the GPUs that hold the input. It times on the host until choose_method() finds better."""

    def __init__(self, devices: set[int]) -> None:
        self.devices = devices
        self.other_devices = devices - {loaded("torch").cuda.current_device()} if devices else devices
        self.hold: StreamHold | None = None
        # This tells whether the last time holds all of the kernel's work.
        self.was_fair = True
        self.began = self.launch = 0

    @property
    def method(self) -> str:
        return "device" if self.hold else "host"

    def use_host(self) -> None:
        self.hold = None

    def choose_method(self, timed_run: Callable[[], float]) -> None:
        """Takes the device's time if it differs from the host's by no more than launching and waiting account for."""
        # A kernel whose input is on the host may do all its work there.
        if not self.devices or self.other_devices or timed_run() > LONGEST_WORTH_HOLDING:
            return
        idle = min(self.time_nothing() for _ in range(5))
        on_host = min(timed_run() for _ in range(5))
        # A machine on which the hold does not work is no fault of the kernel's.
        with contextlib.suppress(AttributeError, RuntimeError, ZeroDivisionError):
            self.hold = StreamHold(loaded("torch").cuda)
        runs = [(timed_run(), self.launch, self.was_fair) for _ in range(5 if self.hold else 0)]
        on_device = min((elapsed for elapsed, _, was_fair in runs if was_fair), default=-math.inf)
        launch = min((launch for _, launch, _ in runs), default=0)
        if (1 - NOISE) * on_host - on_device > idle + launch + LAUNCH_LATENCY:
            self.use_host()

    def time_nothing(self) -> float:
        self.start()
        return self.stop()

    def start(self) -> None:
        synchronize(self.other_devices)
        if self.hold:
            self.hold.begin()
        self.began = time.perf_counter_ns()

    def stop(self) -> float:
        """Returns nanoseconds."""
        if not self.hold:
            synchronize(self.other_devices)
            self.was_fair = True
            return time.perf_counter_ns() - self.began
        self.launch = time.perf_counter_ns() - self.began
        self.hold.stop.record(self.hold.stream)
        was_held = not self.hold.start.query()
        synchronize()
        until_idle = time.perf_counter_ns() - self.began
        elapsed = float(self.hold.start.elapsed_time(self.hold.stop)) * 1e6
        # If the device was idle only long after the second event, another stream was at work.
        is_on_one_stream = until_idle < self.hold.held_ns() + elapsed + LONGEST_WAKE_UP
        self.was_fair = was_held and self.launch < LONGEST_LAUNCH and is_on_one_stream and elapsed > 0
        return elapsed

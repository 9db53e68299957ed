"""Finds out from the task alone how a case can be audited. CaseFacts in runner/audit/session.hpp has the meanings."""

from __future__ import annotations

import collections
import ctypes
import dataclasses
import functools
import math
import os
import pickle
import random
import secrets
import time
import timeit
from collections.abc import Callable
from typing import Any

from kernelpad_blocks import wait_for_device
from kernelpad_direct_outputs import open_own_memory
from kernelpad_outputs import Slots, device_of, is_dense, parts_of, slots_for
from kernelpad_shared import aligned, copy_input, is_on_gpu, is_tensor, loaded, pack_input, seed_generators
from kernelpad_task import Task
from kernelpad_wrong_outputs import has_fractions, leaves_of, scaled, zeroed

MOST_CALLS, MOST_GENERATING_SECONDS = 256, 0.05
# On a CPU, a larger round would push its own inputs out of the last cache.
MOST_ROUND_BYTES = {"cpu": 12 << 20, "cuda": 1 << 30}
LARGEST_CPU_CACHE_BYTES = 64 << 20
# Copying an output of this size takes longer than all else that a round costs.
LEAST_DIRECT_BYTES = 2 << 20
# The referee and a player hold a call's data about five times, and the rest is for the kernel.
COPIES = 6
# A generator that adds its seed to floats loses their differences to a large one.
SEED_BITS, SMALL_SEED_BITS = 31, 14
# A wrong output may be near the right one by chance, but hardly this many times.
TRIES = 3
TIMING_SECONDS = 0.015
# Timing a smaller write would mostly time the call that makes it.
LEAST_TIMED_WRITE_BYTES = 64 << 10
# Even inside a graph, a GPU needs about three times as long from one kernel to the next.
LEAST_LAUNCH_NS = 300


@dataclasses.dataclass
class Plan:
    slots: Slots
    input_bytes: dict[str, int]
    # The structure that all inputs have had so far, or nothing. It may be announced, since it tells of no input.
    structure: bytes
    is_in_place: bool
    # Seeding takes time on the clock, so a player does it only if the reference draws random numbers.
    draws_numbers: bool
    seed_bits: int = SEED_BITS
    most_calls: int = 1
    is_direct: bool = False
    floor_ns: float = 0
    reference_ns: float = 0
    weakness: str = ""

    def note_structure(self, structure: bytes) -> None:
        """Once two inputs have differed, idle rounds must pay for unpacking too, even if theirs happens to match."""
        if structure != self.structure:
            self.structure = b""

    @property
    def fits_cpu_cache(self) -> bool:
        """No harness flushes a CPU's last cache, which is shared with other programs."""
        return "cuda" not in self.input_bytes and self.input_bytes.get("cpu", 0) <= LARGEST_CPU_CACHE_BYTES

    @property
    def takes_head_start(self) -> bool:
        """A head start shows the player all that is on the host, so that must be the lesser part."""
        return self.input_bytes.get("cuda", 0) >= max(1, self.input_bytes.get("cpu", 0))


def _generator_states() -> list[object]:
    states: list[object] = [random.getstate()]
    if numpy := loaded("numpy"):
        states.append(pickle.dumps(numpy.random.get_state()))
    if torch := loaded("torch"):
        states += [torch.get_rng_state().tolist(), torch.cuda.get_rng_state().tolist() if is_on_gpu() else None]
    return states


def _as_integers(tensor: Any, itemsize: int) -> Any:
    torch = loaded("torch")
    kind = {1: torch.uint8, 2: torch.int16, 4: torch.int32}.get(itemsize, torch.int64)
    whole = tensor.detach().resolve_conj().resolve_neg().reshape(-1).contiguous().view(torch.uint8)
    return whole[: len(whole) // kind.itemsize * kind.itemsize].view(kind)


def _written_bytes(part: Any, other: Any, inputs: list[Any]) -> float:
    """Estimates how much of a tensor every kernel must write. `other` is the same tensor for another input.

    A value need not be written if it never changes, if a view of an input could hold it, or if it is there already.
    """
    values, others, *sources = (_as_integers(each, part.dtype.itemsize) for each in (part, other, *inputs))
    shares = [
        1 / int((values == values[place]).sum())
        for place in random.choices(range(len(values)), k=TRIES + 1)
        if values[place] != others[place] and not any((source == values[place]).any() for source in sources)
    ]
    return float(sum(shares) / (TRIES + 1) * part.nbytes)


@functools.cache
def _device_write_ns_per_byte() -> float:
    scratch = loaded("torch").empty(256 << 20, dtype=loaded("torch").uint8, device="cuda")

    def write() -> None:
        scratch.zero_()
        wait_for_device()

    seconds = min(timeit.repeat(write, number=1, repeat=TRIES))
    # A GPU's cache is up to this many times quicker than its memory.
    return float(seconds * 1e9 / scratch.nbytes / 4)


def _least_write_ns(device: str, size: int) -> float:
    if size < LEAST_TIMED_WRITE_BYTES:
        return LEAST_LAUNCH_NS if size and device == "cuda" else 0
    if device == "cuda":
        return max(LEAST_LAUNCH_NS, size * _device_write_ns_per_byte())
    # Every CPU may write a share into its own cache. A real kernel must also read and compute.
    scratch = ctypes.create_string_buffer(size // len(os.sched_getaffinity(0)))
    return min(timeit.repeat(lambda: ctypes.memset(scratch, 0, len(scratch)), number=1, repeat=2 * TRIES)) * 1e9


class _Examination:
    def __init__(self, task: Task, case_number: int) -> None:
        self.task, self.case_number = task, case_number
        self.call_seed = secrets.randbits(SEED_BITS)
        self.data = task.generate(case_number, secrets.randbits(SEED_BITS))
        structure, storages = pack_input(self.data)
        input_bytes: dict[str, int] = collections.Counter()
        for storage in storages:
            input_bytes[storage.device.type] += aligned(storage.nbytes())

        seed_generators(self.call_seed)
        states = _generator_states()
        self.output, is_in_place = task.solve(self.data, self.call_seed)
        draws_numbers = _generator_states() != states
        self.plan = Plan(slots_for(self.output), dict(input_bytes), structure, is_in_place, draws_numbers)

    def call_bytes(self, device: str) -> int:
        return self.plan.input_bytes.get(device, 0) + self.plan.slots.sizes.get(device, 0)

    def require_memory(self, host_bytes: int) -> None:
        device_bytes = loaded("torch").cuda.mem_get_info()[1] if self.call_bytes("cuda") else 0
        if self.call_bytes("cpu") * COPIES > host_bytes or self.call_bytes("cuda") * COPIES > device_bytes:
            raise MemoryError("the case is too large to be held several times over")

    def generate(self) -> Any:
        return self.task.generate(self.case_number, secrets.randbits(SEED_BITS))

    def accepts(self, data: object, output: object) -> bool:
        return not self.task.complaint(data, output, self.call_seed, self.plan.is_in_place)

    def accepts_input_as_output(self, seed_bits: int) -> bool:
        if not is_tensor(self.output):
            return False
        # The largest seed swallows the most, where a random one would now and then be too small to show it.
        data = self.task.generate(self.case_number, 2**seed_bits - 1)
        form = self.output.shape, self.output.dtype
        alike = next((part for part in parts_of(data) if is_tensor(part) and (part.shape, part.dtype) == form), None)
        return alike is not None and self.accepts(data, alike.clone())

    def try_checker(self) -> None:
        if self.accepts_input_as_output(SEED_BITS) and not self.accepts_input_as_output(SMALL_SEED_BITS):
            self.plan.seed_bits = SMALL_SEED_BITS
        wrong_outputs: dict[str, Callable[[Any], Any]] = {"zeros": zeroed, "the output for another input": copy_input}
        # Such a checker asks whether an error is too large, and not whether it is small enough.
        if any(map(has_fractions, leaves_of(self.output))):
            wrong_outputs["NaN"] = lambda output: scaled(output, math.nan)
        for name, spoil in wrong_outputs.items():
            if all(self.accepts(self.generate(), spoil(self.output)) for _ in range(TRIES)):
                self.plan.weakness = f"the task's checker accepts {name}, so a kernel could pass without doing the work"
                return

    def plan_rounds(self) -> None:
        began = time.perf_counter()
        other_data = self.generate()
        pack_input(other_data)
        wait_for_device()
        affordable = [MOST_CALLS, MOST_GENERATING_SECONDS / (time.perf_counter() - began)]
        other_output = self.task.answer(other_data, self.call_seed, self.plan.is_in_place)
        # An output whose size depends on the values needs room to spare.
        if (sizes := slots_for(other_output).sizes) != self.plan.slots.sizes:
            for device, size in sizes.items():
                self.plan.slots.sizes[device] = 2 * max(size, self.plan.slots.sizes.get(device, 0))
        affordable += [most / max(1, self.call_bytes(device)) for device, most in MOST_ROUND_BYTES.items()]
        output_bytes = self.plan.slots.sizes.get("cpu", 0)
        is_large = output_bytes >= LEAST_DIRECT_BYTES or 2 * self.call_bytes("cpu") > MOST_ROUND_BYTES["cpu"]
        self.plan.is_direct = output_bytes > 0 and is_large and not is_on_gpu() and bool(open_own_memory())
        self.plan.most_calls = 1 if self.plan.is_direct else max(1, int(min(affordable)))
        self.plan.floor_ns = self.find_floor(other_output)

    def look_for_other_structures(self) -> None:
        deadline = time.monotonic() + TIMING_SECONDS / 2
        for _ in range(self.plan.most_calls):
            if not self.plan.structure or time.monotonic() > deadline:
                return
            self.plan.note_structure(pack_input(self.generate())[0])

    def time_reference(self) -> None:
        """The quickest call counts, since other programs only ever add time."""
        times: list[int] = []
        deadline = time.monotonic() + TIMING_SECONDS
        while not times or time.monotonic() < deadline:
            data = copy_input(self.data)
            seed_generators(self.call_seed)
            wait_for_device()
            began = time.perf_counter_ns()
            output = self.task.reference(data)
            wait_for_device()
            times.append(time.perf_counter_ns() - began)
            del data, output
        self.plan.reference_ns = min(times)

    def find_floor(self, other_output: object) -> float:
        written: dict[str, float] = collections.defaultdict(float)
        inputs = parts_of(self.data)
        for part, other in zip(parts_of(self.output), parts_of(other_output), strict=False):
            least_bytes = 1 if device_of(part) == "cuda" else LEAST_TIMED_WRITE_BYTES
            if is_tensor(part) and part.nbytes >= least_bytes and part.shape == other.shape:
                beside = [each for each in inputs if is_dense(each) and each.device == part.device]
                written[device_of(part)] += _written_bytes(part, other, beside)
        # On a GPU the host's part of a call may not be counted.
        call_ns = 0 if is_on_gpu() else min(timeit.repeat(lambda: None, number=100, repeat=TRIES)) * 1e9 / 100 / 2
        return max([call_ns, *(_least_write_ns(device, math.ceil(size)) for device, size in written.items())])


def examine(task: Task, case_number: int, is_ranked: bool, memory_bytes: int) -> Plan:
    examination = _Examination(task, case_number)
    examination.require_memory(memory_bytes)
    if is_ranked:
        examination.plan_rounds()
        examination.look_for_other_structures()
        examination.time_reference()
        examination.try_checker()
    return examination.plan

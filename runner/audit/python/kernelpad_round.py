"""The referee's part in one round. runner/audit/session.hpp has the account."""

from __future__ import annotations

import ctypes
import dataclasses
import math
import pickle
import random
import secrets
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from kernelpad_blocks import BLOCKS, LIBC, wait_for_device
from kernelpad_direct_outputs import DirectOutput
from kernelpad_examine import SEED_BITS, Plan
from kernelpad_link import Announcement, Link, Place, staying_on
from kernelpad_outputs import CopiedOutputs, Outputs, parts_of
from kernelpad_shared import aligned, pack_input
from kernelpad_task import Task

# A slow checker sees only a secret choice of a round's outputs. Skipping half of the calls then passes once in 4,096.
FEWEST_CHECKS, CHECKING_SECONDS = 12, 0.003
# A block grows in steps, so that cases of like size do not each need a new one.
BLOCK_STEP_BYTES = 8 << 20

# The lines of an answer to the runner, by their keys.
Answer = dict[str, object]


class Request(NamedTuple):
    case_number: int
    kernel: str
    calls: int
    head_start_ns: float
    delay_ns: float


@dataclasses.dataclass
class Peer:
    """A player, as the referee knows it."""

    link: Link
    blocks: dict[str, Any] = dataclasses.field(default_factory=dict)


class Round:
    """Making one generates its inputs. `blocks` are the referee's, and grow if they must."""

    def __init__(self, task: Task, plan: Plan, blocks: dict[str, Any], request: Request) -> None:
        self.task, self.plan, self.blocks, self.request = task, plan, blocks, request
        self.is_checked = request.kernel in ("submission", "reference")
        # Only short calls come several to a round, and only they would suffer from cold code.
        self.warms_up = request.calls > 1 if self.is_checked else plan.most_calls > 1
        count = request.calls + self.warms_up
        # Each input has a seed of its own, since an input gives its seed away. An idle player reads none of them.
        self.seeds = [secrets.randbits(plan.seed_bits) for _ in range(count if self.is_checked else 1)]
        self.inputs = [task.generate(request.case_number, seed) for seed in self.seeds]
        # The player learns these, so they must tell nothing of the inputs.
        self.call_seeds = [secrets.randbits(SEED_BITS) for _ in range(request.calls)]
        self.packed = [pack_input(data) for data in self.inputs] * (count // len(self.inputs))
        # The input for the warm-up comes last.
        self.places = self.lay_out()
        self.listed_values = 0

    def lay_out(self) -> list[list[Place]]:
        """The inputs lie behind the slots of the largest round, so that a slot has the same place in every round."""
        devices = {"cpu", *self.plan.input_bytes, *self.plan.slots.sizes}
        devices |= {storage.device.type for _, storages in self.packed for storage in storages}
        starts = {device: aligned(self.plan.slots.start(device, self.plan.most_calls)) for device in devices}
        ends = dict(starts)

        def place(storage: Any) -> Place:
            device, size = storage.device.type, storage.nbytes()
            ends[device] += aligned(size)
            return device, ends[device] - aligned(size), size

        places = [[place(storage) for storage in storages] for _, storages in self.packed]
        most_inputs = self.plan.most_calls + (self.plan.most_calls > 1)
        for device, end in ends.items():
            size = max(end, starts[device] + most_inputs * self.plan.input_bytes.get(device, 0))
            if device not in self.blocks or self.blocks[device].size < size:
                self.blocks[device] = BLOCKS[device](aligned(size, BLOCK_STEP_BYTES))
        return places

    def prepare_copy(self, device: str, calls: slice) -> Callable[[], object]:
        storages = [
            (offset, storage)
            for places, (_, own) in zip(self.places[calls], self.packed[calls], strict=True)
            for (where, offset, _), storage in zip(places, own, strict=True)
            if where == device
        ]
        return self.blocks[device].prepare_copy(storages) if storages else lambda: None

    def announce(self, player: Peer) -> bytes:
        """Returns the message that starts the round."""
        calls = self.request.calls
        for device in self.blocks:
            self.prepare_copy(device, slice(calls, None))()
        wait_for_device()
        # An idle round repeats one structure. Pickle would send that once, where a real round must send each.
        structures = [bytes(memoryview(structure)) for structure, _ in self.packed[:calls]]
        for structure in structures:
            self.plan.note_structure(structure)
        is_plain = bool(self.plan.structure)
        new = {device: block for device, block in self.blocks.items() if player.blocks.get(device) is not block}
        player.blocks |= new
        announcement = Announcement(
            case_number=self.request.case_number,
            kernel=self.request.kernel,
            delay_ns=self.request.delay_ns,
            is_gated=self.request.head_start_ns > 0,
            is_direct=self.plan.is_direct,
            new_blocks={device: block.size for device, block in new.items()},
            places=self.places[:calls],
            structure=self.plan.structure,
            warm_up=(self.packed[calls][0], self.places[calls]) if self.warms_up else None,
            slots=self.plan.slots,
            is_in_place=self.plan.is_in_place,
        )
        player.link.send(pickle.dumps(announcement), [block.descriptor for block in new.values()])
        return pickle.dumps(([] if is_plain else structures, self.call_seeds if self.plan.draws_numbers else []))

    def play(self, player: Peer, tell_runner: Callable[[str], None] | None) -> Answer:
        """`tell_runner` is given if the runner freezes the player while the inputs are copied."""
        copies = {device: self.prepare_copy(device, slice(self.request.calls)) for device in BLOCKS}
        copied = None if self.plan.is_direct else CopiedOutputs(self.blocks, self.plan.slots, self.request.calls)
        start_message = self.announce(player)
        descriptors: list[int] = []
        with staying_on(int(player.link.receive(descriptors))):
            taken = copied or DirectOutput(*descriptors)
            times = self.release(player.link, start_message, copies, tell_runner)
            taken.sample(player.link.receive())
            times["ended"] = time.monotonic_ns()

        if (outputs := taken.read()) is None:
            return {"done": "late"}
        if self.is_checked and (complaint := self.check(outputs)):
            return {"message": complaint, "done": "wrong"}
        return times | {"listed_values": self.listed_values, "done": "right"}

    def release(
        self,
        link: Link,
        start_message: bytes,
        copies: dict[str, Callable[[], object]],
        tell_runner: Callable[[str], None] | None,
    ) -> Answer:
        """Writes the inputs and lets the player go."""
        gate = ctypes.c_void_p(self.blocks["cpu"].address)
        is_gated, was_queued = self.request.head_start_ns > 0, False
        if is_gated:
            LIBC.sem_init(gate, 1, 0)
            copies["cpu"]()
            link.send(start_message)
            time.sleep(self.request.head_start_ns / 1e9 if self.request.delay_ns else 0)
            was_queued = link.has_message_within(self.request.head_start_ns / 1e9)
        if tell_runner:
            tell_runner("ready")
        began = time.monotonic_ns()
        if not is_gated:
            copies["cpu"]()
        copied_to_host = time.monotonic_ns()
        copies["cuda"]()
        wait_for_device()
        released = time.monotonic_ns()
        if tell_runner:
            tell_runner("released")
        if is_gated:
            LIBC.sem_post(gate)
            link.receive()
        else:
            link.send(start_message)
        device_copy_ns = released - copied_to_host if "cuda" in self.plan.input_bytes else 0
        return {"began": began, "released": released, "device_copy_ns": device_copy_ns, "was_queued": was_queued}

    def check(self, outputs: Outputs) -> str:
        deadline = time.monotonic() + CHECKING_SECONDS
        for count, call in enumerate(random.SystemRandom().sample(range(self.request.calls), self.request.calls)):
            if count >= FEWEST_CHECKS and time.monotonic() > deadline:
                break
            output, call_seed = outputs.load(call), self.call_seeds[call]
            if type(output) is list and not parts_of(output):
                self.listed_values = sum(map(math.prod, self.plan.slots.types))
            complaint = self.task.complaint(self.inputs[call], output, call_seed, self.plan.is_in_place)
            if complaint and (self.request.kernel == "reference" or self.passes_reference(self.seeds[call], call_seed)):
                return complaint
        return ""

    def passes_reference(self, seed: int, call_seed: int) -> bool:
        """Some checkers fail even the reference on a rare input, and such an input counts against nobody."""
        data = self.task.generate(self.request.case_number, seed)
        output = self.task.answer(data, call_seed, self.plan.is_in_place)
        return not self.task.complaint(data, output, call_seed, self.plan.is_in_place)

"""player.py SETTINGS_FILE: calls a kernel on what the referee hands over. runner/audit/session.hpp has the account.

With the submission in it, nothing here is trusted. The referee forks the same player as its control.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from kernelpad_blocks import BLOCKS, LIBC, call_on_stream, wait_for_device
from kernelpad_direct_outputs import OutputLocator, open_own_memory
from kernelpad_link import Announcement, Link, Place, staying_on, take_stdin
from kernelpad_outputs import OutputWriter
from kernelpad_shared import contents_of, is_on_gpu, keep_freed_memory, loaded, seed_generators, unpack_input
from kernelpad_task import find_kernel, load_harness

Kernel = Callable[[object], object]

MOST_TOUCHED_BYTES = 32 << 20


def touch_heap(output_bytes: int) -> None:
    """A harness's heap has free pages left from its checks, so its kernel does not wait for the system to map any."""
    bytearray(min(2 * output_bytes, MOST_TOUCHED_BYTES))


class Player:
    def __init__(self, link: Link, kernel: Kernel) -> None:
        self.link, self.kernel = link, kernel
        self.blocks: dict[str, Any] = {}
        self.case_number = -1
        self.writer: OutputWriter | OutputLocator

    def kernel_for(self, _round: Announcement) -> Kernel:
        return self.kernel

    def begin_case(self, announced: Announcement) -> None:
        self.case_number = announced.case_number
        self.writer = OutputLocator() if announced.is_direct else OutputWriter(self.blocks, announced.slots)
        if is_on_gpu():
            loaded("torch").cuda.empty_cache()

    def receive_announcement(self) -> Announcement:
        descriptors: list[int] = []
        announced: Announcement = pickle.loads(self.link.receive(descriptors))
        for (device, size), descriptor in zip(announced.new_blocks.items(), descriptors, strict=True):
            self.blocks[device] = BLOCKS[device](size, descriptor)
        if announced.new_blocks or announced.case_number != self.case_number:
            self.begin_case(announced)
        return announced

    def storages_at(self, places: list[Place]) -> list[Any]:
        return [self.blocks[device].storage(offset, size) for device, offset, size in places]

    def call_kernel(self, announced: Announcement, inputs: list[object], seeds: list[int]) -> bytes:
        """Hands each output over, and returns the reply."""
        kernel, write, messages = self.kernel_for(announced), self.writer.write, []
        # Behind the gate nothing may wait for the device. Otherwise a kernel's other streams must be waited for.
        waits = is_on_gpu() and not announced.is_gated
        for call, data in enumerate(inputs):
            if seeds:
                seed_generators(seeds[call])
            output = kernel(data)
            if waits:
                wait_for_device()
            messages.append(write(call, contents_of(data) if announced.is_in_place else output))
            if waits:
                wait_for_device()
            del output
        return pickle.dumps(messages)

    def play_round(self) -> None:
        announced = self.receive_announcement()
        self.writer.kept.clear()
        storages = [self.storages_at(places) for places in announced.places]
        inputs = [unpack_input(announced.structure, own) for own in storages] if announced.structure else []
        touch_heap(len(announced.places) * announced.slots.sizes.get("cpu", 0))
        if announced.warm_up:
            structure, places = announced.warm_up
            self.call_kernel(announced, [unpack_input(structure, self.storages_at(places))], [])
        wait_for_device()
        with staying_on(cpu := LIBC.sched_getcpu()):
            self.link.send(b"%d" % cpu, open_own_memory() if announced.is_direct else [])
            structures, seeds = pickle.loads(self.link.receive())

        if structures:
            inputs = [unpack_input(each, own) for each, own in zip(structures, storages, strict=True)]
        if announced.is_gated:
            call_on_stream(LIBC.sem_wait, self.blocks["cpu"].address)
        if announced.delay_ns:
            call_on_stream(LIBC.usleep, int(announced.delay_ns / 1e3))
        reply = self.call_kernel(announced, inputs, seeds)
        if announced.is_gated:
            self.link.send()
        wait_for_device()
        self.link.send(reply)
        # The referee shares this CPU, and its clock runs until it gets its turn.
        self.link.has_message_within(None)

    def play(self) -> NoReturn:
        # A full garbage collection would otherwise walk all of PyTorch's objects in the middle of some round.
        gc.freeze()
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                self.play_round()
        # Tearing PyTorch down would only hold the device for longer.
        os._exit(0)


class Control(Player):
    """Its kernel is the reference. When it is idle, it hands the reference's last output over again and again."""

    def begin_case(self, announced: Announcement) -> None:
        self.outputs: list[object] = []
        super().begin_case(announced)

    def kernel_for(self, announced: Announcement) -> Kernel:
        def reference(data: object) -> object:
            # The last output is freed first, so that its memory is reused as a submission's is.
            self.outputs.clear()
            self.outputs.append(self.kernel(data))
            return self.outputs[0]

        def idle(data: object) -> object:
            return self.outputs[0] if self.outputs else reference(data)

        return reference if announced.kernel == "reference" else idle


def main() -> None:
    keep_freed_memory()
    # The submission could take away the right to open it.
    open_own_memory()
    link, settings = Link(take_stdin()), json.loads(Path(sys.argv[1]).read_bytes())
    load_harness(settings)
    Player(link, find_kernel(settings, "kernel", settings["submission"])).play()


# A worker that the kernel spawns imports this file again.
if __name__ == "__main__":
    main()

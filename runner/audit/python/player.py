"""player.py ROLE ORDERS: calls a kernel on what the referee hands over. court.hpp has the whole account.

With the submission in it, nothing here is trusted.
"""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import runpy
import sys
from typing import Any

from kernelpad_handover import (
    BLOCKS,
    Block,
    Layout,
    Link,
    Place,
    describe_output,
    find_function,
    handed_back,
    on_one_argument,
    touched_storage,
)
from kernelpad_shared import seed_generators, unpack_input


def load_kernel(role: str, orders: dict[str, Any]) -> Any:
    if role != "submission":
        return find_function(orders["reference"], "reference")
    # As a spawned worker would, since the submission may count on what the harness imports and sets.
    if orders["harness_is_module"]:
        runpy.run_path(os.environ["KERNELPAD_HARNESS"], run_name="__mp_main__")
    return find_function(orders["kernel"], orders["submission"])


class Player:
    def __init__(self, link: Link, kernel: Any) -> None:
        self.link, self.kernel = link, kernel
        self.blocks: dict[str, Block] = {}
        # Each call of a round has its own, and keeps them from round to round, as an allocator would.
        self.storages: dict[tuple[int, int, str, int], Any] = {}
        self.output: object = None

    def storage(self, call: int, index: int, place: Place) -> Any:
        device, _, size = place
        if (key := (call, index, device, size)) not in self.storages:
            self.storages[key] = touched_storage(device, size)
        return self.storages[key]

    def wait(self) -> None:
        for block in self.blocks.values():
            block.wait()

    def play_round(self) -> None:
        descriptors: list[int] = []
        sizes, packed, calls, outputs_start, is_in_place = pickle.loads(self.link.receive(descriptors))
        for (device, size), descriptor in zip(sizes.items(), descriptors, strict=True):
            self.blocks[device] = BLOCKS[device](size, descriptor)
        storages = [[self.storage(call, *each) for each in enumerate(places)] for call, places in enumerate(calls)]
        inputs = [unpack_input(packed, own) for own in storages] if packed else []
        copies = [
            [
                (self.blocks[device], storage.data_ptr(), self.blocks[device].address + offset, size)
                for (device, offset, size), storage in zip(places, own, strict=True)
            ]
            for places, own in zip(calls, storages, strict=True)
        ]
        layout, descriptions = Layout(outputs_start), []
        self.wait()
        self.link.send(b"")

        # The referee's clock runs from before this message until after the next.
        pickles, seeds = pickle.loads(self.link.receive())
        if pickles:
            inputs = [unpack_input(each, own) for each, own in zip(pickles, storages, strict=True)]
        for data, own_copies, seed in zip(inputs, copies, seeds, strict=True):
            for block, to, source, size in own_copies:
                block.copy(to, source, size)
            self.wait()
            if seed is not None:
                seed_generators(seed)
            self.output = None
            self.output = self.kernel(data)
            self.wait()
            tensors: list[tuple[Place, Any]] = []
            answer = handed_back(self.output, data, is_in_place)
            # As text at once: outputs that piled up would give each call fresh pages, which no idle call pays for.
            descriptions.append(json.dumps(describe_output(answer, layout, tensors)))
            self.wait()
            for (device, offset, size), tensor in tensors:
                # Otherwise the referee sees that from the ends, and makes room for the next round.
                if offset + size <= self.blocks[device].size:
                    self.blocks[device].copy(self.blocks[device].address + offset, tensor.data_ptr(), size)
        self.wait()
        self.link.send(f"{json.dumps(layout.ends)}\n[{','.join(descriptions)}]".encode())


def main() -> None:
    role, orders, link = sys.argv[1], json.loads(sys.argv[2]), Link()
    player = Player(link, on_one_argument(load_kernel(role, orders), orders))
    with contextlib.suppress(EOFError):
        player.play_round()
        if role == "idle":
            output = player.output
            player.kernel = lambda _data: output
        while True:
            player.play_round()


# A worker that the kernel spawns imports this file again.
if __name__ == "__main__":
    main()

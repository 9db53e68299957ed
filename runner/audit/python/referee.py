"""referee.py ROLE ORDERS: checks and times a player, round after round. court.hpp has the whole account.

Its task folder holds the reference in the submission's place.
"""

from __future__ import annotations

import ctypes
import hashlib
import inspect
import json
import math
import os
import pickle
import random
import runpy
import secrets
import sys
import time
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
    rebuild_outputs,
    touched_storage,
)
from kernelpad_shared import is_on_gpu, loaded, pack_input, seed_generators

# A round has so many calls that they outweigh its messages, unless making and checking their inputs takes too long.
ROUND_NANOSECONDS, MOST_CALLS, MOST_PREPARING_SECONDS, MOST_BATCH_BYTES = 3e6, 64, 0.03, 16 << 20
# An output may have a wider type than the reference's. More room is made when it is needed.
OUTPUT_ROOM = 4
# Beside a bool, a 64-bit number.
WIDEST = 8
# The two sides hold an input three times, and an output three times and its room. The rest is for the kernel.
COPIES = 8


def say(key: str, value: object) -> None:
    os.write(int(os.environ["POPCORN_FD"]), f"{key}: {' '.join(str(value).split())[:2000]}\n".encode(errors="replace"))


class Task:
    def __init__(self, orders: dict[str, Any]) -> None:
        harness = (
            runpy.run_path(os.environ["KERNELPAD_HARNESS"], None, "__mp_main__") if orders["harness_is_module"] else {}
        )
        self.arguments = orders["case"]
        # As the harness reads them, if it can be asked: some take `False` for a text, and so for true.
        if read := harness.get("get_test_cases"):
            self.arguments = read(*[orders["cases_file"], None][: len(inspect.signature(read).parameters)])[0].args
        self.generate_input = find_function(orders["generate"], "reference")
        self.reference = on_one_argument(find_function(orders["reference"], "reference"), orders)
        self.check = harness.get(orders["check"]) or find_function(orders["check"], "reference")

        # Only the built-in harness has these two.
        self.works_in_place = (
            harness.get("works_in_place") if self.check is harness.get("check_implementation") else None
        )
        self.nothing_to_compare = harness.get("NothingToCompareError", ())
        self.is_in_place = False

    def generate(self, seed: int) -> Any:
        seed_generators(seed)
        return self.generate_input(**self.arguments | ({"seed": seed} if "seed" in self.arguments else {}))

    def complaint(self, data: object, output: object, call_seed: int) -> str:
        """A checker answers (good, message), a bool, or what is wrong."""
        seed_generators(call_seed)
        try:
            answer = self.check(data, None, output) if self.is_in_place else self.check(data, output)
        except self.nothing_to_compare:
            return ""
        except Exception as error:
            return f"the checker raised {type(error).__name__}: {error}"
        if isinstance(answer, tuple):
            return "" if answer[0] else str(answer[1] or "no message")
        if isinstance(answer, bool) or hasattr(answer, "item"):
            return "" if answer else "no message"
        return str(answer) if answer else ""

    def fails_itself(self, seed: int, call_seed: int) -> bool:
        data = self.generate(seed)
        seed_generators(call_seed)
        output = handed_back(self.reference(data), data, self.is_in_place)
        return bool(self.complaint(self.generate(seed), output, call_seed))


def generator_states() -> list[object]:
    """Returns the states of all that seed_generators() seeds."""
    states: list[object] = [random.getstate()]
    if numpy := loaded("numpy"):
        states.append(pickle.dumps(numpy.random.get_state()))
    if torch := loaded("torch"):
        states += [torch.get_rng_state().tolist(), torch.cuda.get_rng_state().tolist() if is_on_gpu() else None]
    return states


def fingerprint(data: object) -> bytes:
    packed, storages = pack_input(data)
    digest = hashlib.sha256(packed)
    for storage in storages:
        if storage.device.type == "cpu":
            digest.update(ctypes.string_at(storage.data_ptr(), storage.nbytes()))
            continue
        start = sys.modules["torch"].empty(0, dtype=sys.modules["torch"].uint8, device=storage.device).set_(storage)
        sample = start[:: max(1, storage.nbytes() // 65_521) | 1].cpu().contiguous()
        digest.update(ctypes.string_at(sample.data_ptr(), sample.numel()))
    return digest.digest()


def require_memory(device: str, size: int, orders: dict[str, Any], what: str) -> None:
    if size * COPIES > (orders["memory_bytes"] if device == "cpu" else sys.modules["torch"].cuda.mem_get_info()[1]):
        raise MemoryError(f"{what} is too large to be held several times over")


def make_plan(task: Task, orders: dict[str, Any]) -> dict[str, Any]:
    outputs = Layout()
    data = task.generate(seed := secrets.randbits(31))
    states = generator_states()
    output = task.reference(data)
    # Seeding takes time on the clock, so the player does it only for a reference that draws random numbers.
    draws = generator_states() != states
    task.is_in_place = bool(output is None and task.works_in_place and task.works_in_place(task.generate(seed)))
    output = handed_back(output, data, task.is_in_place)
    del data
    describe_output(output, outputs, [])
    began = time.perf_counter()
    first, second = (task.generate(secrets.randbits(31)) for _ in range(2))
    say("varies", fingerprint(first) != fingerprint(second))
    task.complaint(first, output, seed)
    preparing = (time.perf_counter() - began) / 2

    both = Layout(outputs.ends)
    for storage in pack_input(second)[1]:
        both.place(storage.device.type, storage.nbytes())
    for device, size in both.ends.items():
        require_memory(device, size, orders, "the case")
    affordable = min(MOST_PREPARING_SECONDS / preparing, MOST_BATCH_BYTES / max(1, sum(both.ends.values())), MOST_CALLS)
    calls = max(1, min(math.ceil(ROUND_NANOSECONDS / max(1, orders["claimed_ns"])), int(affordable)))
    say("calls", calls)
    # A checker may take a tensor where the reference gives a number.
    devices = [*both.ends, "cpu"]
    room = {key: calls * (OUTPUT_ROOM * outputs.ends.get(key, 0) + 4096) for key in devices}
    output_bytes = calls * sum(outputs.ends.values())
    return {"calls": calls, "room": room, "output_bytes": output_bytes, "draws": draws, "in_place": task.is_in_place}


class Referee:
    def __init__(self, task: Task, plan: dict[str, Any], link: Link, orders: dict[str, Any]) -> None:
        self.task, self.plan, self.link, self.orders = task, plan, link, orders
        self.blocks: dict[str, Block] = {}
        # Out of the player's reach.
        self.kept = {device: touched_storage(device, size) for device, size in plan["room"].items()}
        # An input that is never played. Another may be announced only if its pickle says no more than this one's.
        self.plain_pickle = pack_input(task.generate(secrets.randbits(31)))[0]

    def announce(self, packed: list[tuple[bytes, list[Any]]]) -> tuple[list[list[Place]], dict[str, int], list[bytes]]:
        layout = Layout()
        calls = [[layout.place(each.device.type, each.nbytes()) for each in storages] for _, storages in packed]
        needs = {
            key: layout.ends.get(key, 0) + self.plan["room"].get(key, 0) for key in layout.ends | self.plan["room"]
        }
        new = {key: size for key, size in needs.items() if key not in self.blocks or size > self.blocks[key].size}
        self.blocks |= {device: BLOCKS[device](size) for device, size in new.items()}
        pickles = [each for each, _ in packed]
        is_plain = set(pickles) == {self.plain_pickle}
        if "cuda" in self.blocks:
            sys.modules["torch"].cuda.empty_cache()
        self.wait()
        message = new, self.plain_pickle if is_plain else b"", calls, layout.ends, self.task.is_in_place
        self.link.send(pickle.dumps(message), [self.blocks[device].descriptor for device in new])
        self.link.receive()
        return calls, layout.ends, [] if is_plain else pickles

    def wait(self) -> None:
        for block in self.blocks.values():
            block.wait()

    def make_room(self, wanted: dict[str, int]) -> bool:
        """Whether the outputs needed more, as they may where the checker takes another type than the reference's."""
        lacking = [device for device, size in wanted.items() if size > self.plan["room"][device]]
        for device in lacking:
            self.plan["room"][device] = size = 2 * wanted[device]
            require_memory(device, size, self.orders, "the output")
            self.kept[device] = touched_storage(device, size)
        return bool(lacking)

    def play(self, inputs: list[object], call_seeds: list[int]) -> tuple[float, list[object]] | None:
        """None if the round must be played again."""
        packed = [pack_input(data) for data in inputs]
        calls, starts, pickles = self.announce(packed)
        late = pickle.dumps((pickles, [seed if self.plan["draws"] else None for seed in call_seeds]))
        copies = [
            (self.blocks[device], self.blocks[device].address + offset, storage.data_ptr(), size)
            for places, (_, storages) in zip(calls, packed, strict=True)
            for (device, offset, size), storage in zip(places, storages, strict=True)
        ]
        wanted, used = {}, {}

        began = time.perf_counter_ns()
        for block, to, source, size in copies:
            block.copy(to, source, size)
        self.wait()
        self.link.send(late)
        ends, _, description = self.link.receive().partition(b"\n")
        answered = time.perf_counter_ns()
        for device, kept in self.kept.items():
            start, block = starts.get(device, 0), self.blocks[device]
            wanted[device] = max(0, int(json.loads(ends).get(device, 0)) - start)
            used[device] = min(wanted[device], kept.nbytes())
            block.copy(kept.data_ptr(), block.address + start, used[device])
        self.wait()
        ended = time.perf_counter_ns()
        if self.make_room(wanted):
            return None

        def offset_of(place: Place) -> int:
            offset = int(place[1]) - starts.get(place[0], 0)
            if not 0 <= offset <= offset + int(place[2]) <= used[place[0]]:
                raise ValueError("an output lies outside what was handed over")
            return offset

        filled: dict[tuple[str, int], int] = {}

        def fill(place: Place, address: int) -> None:
            filled[place[0], int(place[1])] = int(place[2])
            self.blocks[place[0]].copy(address, self.kept[place[0]].data_ptr() + offset_of(place), int(place[2]))

        outputs = rebuild_outputs(description, offset_of, fill)
        self.wait()
        # Both sides copy a wider output for longer than the reference's, which is all that an idle round has.
        usual, copied = self.plan["output_bytes"], max(1, sum(used.values()))
        wider = max(0, min(sum(filled.values()), copied, WIDEST * usual) - usual)
        return ended - began - 2 * (ended - answered) * wider / copied, outputs

    def judge_round(self, is_checked: bool) -> str:
        """Says its time, or returns what was wrong."""
        seeds = [secrets.randbits(31) for _ in range(self.plan["calls"])]
        inputs = [self.task.generate(seed) for seed in seeds]
        # The player learns these, so they must tell nothing of the inputs.
        call_seeds = [secrets.randbits(31) for _ in seeds]
        if (played := self.play(inputs, call_seeds)) is None:
            return self.judge_round(is_checked)
        elapsed, outputs = played
        for seed, call_seed, data, output in zip(seeds, call_seeds, inputs, outputs, strict=True):
            complaint = self.task.complaint(data, output, call_seed) if is_checked else ""
            if complaint and not self.task.fails_itself(seed, call_seed):
                return complaint
        say("round", elapsed / len(inputs))
        return ""


def main() -> None:
    role, orders, link = sys.argv[1], json.loads(sys.argv[2]), Link()
    try:
        task = Task(orders)
        plan = make_plan(task, orders) if role == "idle" else json.loads(orders["plan"])
        say("plan", json.dumps(plan))
        task.is_in_place = plan["in_place"]
        if role == "idle" and task.fails_itself(secrets.randbits(31), secrets.randbits(31)):
            return say("trouble", "the task's reference fails its own checker")
        referee = Referee(task, plan, link, orders)
        # An idle player calls the reference in its first round, and never again.
        complaint = referee.judge_round(is_checked=True)
        while not complaint:
            complaint = referee.judge_round(is_checked=role != "idle")
        say("wrong", complaint)
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        say("trouble", f"{type(error).__name__}: {error}")


main()

"""referee.py SETTINGS_FILE: examines cases and plays rounds as the runner asks. Nothing of the submission is in it.

runner/audit/sandboxed_session.hpp lists the requests and their answers.
"""

from __future__ import annotations

import functools
import json
import os
import socket
import sys
from pathlib import Path
from typing import Any, NoReturn

from kernelpad_blocks import LIBC
from kernelpad_examine import Plan, examine
from kernelpad_link import Link, take_stdin
from kernelpad_round import Answer, Peer, Request, Round
from kernelpad_shared import is_on_gpu, keep_freed_memory, loaded
from kernelpad_task import Task, find_kernel, load_harness
from player import Control

MOST_MESSAGE_CHARACTERS = 2000


class Referee:
    def __init__(self, settings: dict[str, Any], runner: socket.socket, control: Link) -> None:
        self.settings, self.runner = settings, runner
        self.control = self.submission = Peer(control)
        self.plans: dict[int, Plan] = {}
        self.blocks: dict[str, Any] = {}

    @functools.cached_property
    def task(self) -> Task:
        return Task(self.settings)

    def answer(self, lines: Answer) -> None:
        text = "".join(
            f"{key}: {' '.join(str(each).split())[:MOST_MESSAGE_CHARACTERS]}\n" for key, each in lines.items()
        )
        self.runner.sendall(text.encode(errors="replace"))

    def tell_runner(self, step: str) -> None:
        self.answer({"cpu": LIBC.sched_getcpu(), "done": step})
        if step == "ready":
            self.runner.recv(4096)

    def examine(self, case_number: int, is_ranked: bool) -> Answer:
        plan = self.plans[case_number] = examine(self.task, case_number, is_ranked, self.settings["memory_bytes"])
        keys = "weakness", "most_calls", "floor_ns", "reference_ns", "takes_head_start", "fits_cpu_cache", "is_direct"
        facts = {key: getattr(plan, key) for key in keys}
        return facts | {"harness_flushes_caches": self.task.harness_flushes_caches, "done": "examined"}

    def play(self, fields: dict[str, str]) -> Answer:
        times = float(fields["head_start_ns"]), float(fields["delay_ns"])
        request = Request(int(fields["case"]), fields["kernel"], int(fields["calls"]), *times)
        played = Round(self.task, self.plans[request.case_number], self.blocks, request)
        # The player may need the memory that generating the inputs has left in PyTorch's cache.
        if is_on_gpu():
            loaded("torch").cuda.empty_cache()
        player = self.submission if request.kernel == "submission" else self.control
        return played.play(player, self.tell_runner if fields["is_frozen"] == "True" else None)

    def serve(self, line: str, descriptors: list[int]) -> Answer:
        fields = dict(part.split(": ") for part in line.strip().split("; "))
        if fields["do"] == "connect":
            self.submission = Peer(Link(socket.socket(fileno=descriptors[0])))
            return {"done": "connected"}
        try:
            if fields["do"] == "examine":
                return self.examine(int(fields["case"]), fields["is_ranked"] == "True")
            return self.play(fields)
        except Exception as error:
            has_gone = fields["do"] == "play" and isinstance(error, EOFError | ConnectionError)
            return {"message": f"{type(error).__name__}: {error}", "done": "gone" if has_gone else "failed"}


def fork_control(settings: dict[str, Any], runner: socket.socket) -> Link:
    """Call this before the task is loaded, since a process that has used the GPU cannot fork."""
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        ours.close()
        runner.close()
        # A task that cannot be loaded is reported by the referee, so the control waits until it is needed.
        if not theirs.recv(1, socket.MSG_PEEK):
            os._exit(0)
        load_harness(settings)
        Control(Link(theirs), find_kernel(settings, "reference", "reference")).play()
    theirs.close()
    return Link(ours)


def main() -> NoReturn:
    keep_freed_memory()
    runner, settings = take_stdin(), json.loads(Path(sys.argv[1]).read_bytes())
    control = fork_control(settings, runner)
    referee = Referee(settings, runner, control)
    while (request := socket.recv_fds(runner, 4096, 1))[0]:
        referee.answer(referee.serve(request[0].decode(), request[1]))
    control.socket.close()
    os.wait()
    os._exit(0)


if __name__ == "__main__":
    main()

"""The messages between the referee and a player. runner/audit/session.hpp tells how a round goes."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import select
import socket
import struct
from collections.abc import Iterator

from kernelpad_outputs import Slots

MOST_MESSAGE_BYTES = 1 << 30
_LENGTH = struct.Struct("Q")

# A place is a device, an offset into its block, and a number of bytes.
Place = tuple[str, int, int]


@dataclasses.dataclass
class Announcement:
    """What a player learns before a round. It tells nothing of the timed inputs' values."""

    case_number: int
    kernel: str
    delay_ns: float
    is_gated: bool
    is_direct: bool
    # The size of each block that is new to this player. Their descriptors come with the message.
    new_blocks: dict[str, int]
    # Where the storages of each call's input will be.
    places: list[list[Place]]
    # The structure of the inputs. It is empty if it differs from input to input, and then comes with the start.
    structure: bytes
    # The structure and the places of an input that is there already, for an untimed call that warms the caches.
    warm_up: tuple[bytes, list[Place]] | None
    slots: Slots
    is_in_place: bool


def take_stdin() -> socket.socket:
    """Greets the runner, which learns our process id from that, and keeps the socket from the task's own code."""
    ours = socket.socket(fileno=os.dup(0))
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    ours.sendall(b"\n")
    return ours


@contextlib.contextmanager
def staying_on(cpu: int) -> Iterator[None]:
    """All sides of a round take turns on the CPU where the player waits. runner/audit/session.hpp says why."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allowed & {cpu} or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class Link:
    """Sends and receives whole messages. It raises EOFError or ConnectionError once the other side has gone."""

    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected

    def send(self, message: bytes = b"", descriptors: list[int] | None = None) -> None:
        message = _LENGTH.pack(len(message)) + message
        sent = socket.send_fds(self.socket, [message[: _LENGTH.size]], descriptors) if descriptors else 0
        self.socket.sendall(message[sent:])

    def receive(self, descriptors: list[int] | None = None) -> bytes:
        header = b""
        if descriptors is not None:
            header, descriptors[:], _, _ = socket.recv_fds(self.socket, _LENGTH.size, 2)
        [size] = _LENGTH.unpack(header + self._read(_LENGTH.size - len(header)))
        return self._read(min(size, MOST_MESSAGE_BYTES))

    def has_message_within(self, seconds: float | None) -> bool:
        return bool(select.select([self.socket], [], [], seconds)[0])

    def _read(self, size: int) -> bytes:
        pieces = []
        while size:
            pieces.append(self.socket.recv(min(size, 1 << 20), socket.MSG_WAITALL))
            if not pieces[-1]:
                raise EOFError
            size -= len(pieces[-1])
        return b"".join(pieces)

"""How the referee reads the output of a direct round where it lies, in the player's own memory.

The player copies nothing, so there is no copy that a dishonest one could skip. Its message has the layout of each
tensor and array, and a pickle of the rest. Nothing that a player sends is trusted.
"""

from __future__ import annotations

import functools
import importlib
import io
import mmap
import os
import pickle
import random
import weakref
from typing import Any

from kernelpad_outputs import OutputPickler, OutputReader, Outputs, array_type, plain_attributes, tensor_type
from kernelpad_shared import HostStorage, is_tensor, is_view_of_storage, loaded, merge_overlaps, reach_of

# Each page is a system call on the clock. A player that leaves half of its output for later passes once in 4,096.
SAMPLED_PAGES = 12

# A layout is the address of the first element, the size of one, the shape, and the strides in bytes.
Layout = tuple[int, int, tuple[int, ...], tuple[int, ...]]


@functools.cache
def open_own_memory() -> list[int]:
    """Returns a descriptor that reads this process's memory even in another sandbox, if the system has such a thing."""
    try:
        os.pread(memory := os.open("/proc/self/mem", os.O_RDONLY), 1, id(None))
    except OSError:
        return []
    return [memory]


class OutputLocator:
    """The player's side, which takes the place of OutputWriter."""

    def __init__(self) -> None:
        # The player frees these after the round.
        self.kept: list[object] = []

    def write(self, _call: int, output: object) -> bytes:
        self.kept.append(output)
        self.layouts: list[Layout] = []
        OutputPickler(stream := io.BytesIO(), self.locate).dump(output)
        return pickle.dumps((self.layouts, stream.getvalue()))

    def locate(self, part: Any) -> tuple[Any, ...]:
        number = len(self.layouts)
        if not is_tensor(part):
            self.kept.append(part)
            self.layouts.append((part.ctypes.data, part.itemsize, part.shape, part.strides))
            return "located", number, part.dtype.str
        attributes = plain_attributes(part)
        # A subclass that wraps other tensors has no memory of its own.
        if not is_view_of_storage(part):
            part = loaded("torch").empty(part.shape, dtype=part.dtype).copy_(part)
        self.kept.append(part)
        strides = tuple(stride * part.itemsize for stride in part.stride())
        self.layouts.append((part.data_ptr(), part.itemsize, tuple(part.shape), strides))
        return "located", number, str(part.dtype), part.is_conj(), part.is_neg(), attributes


class _CopiedPart:
    """A part in the referee's own memory. `start` is where its first element lies in `memory`."""

    def __init__(self, memory: memoryview, start: int, layout: Layout) -> None:
        self.memory, self.start, self.layout = memory, start, layout

    def view(self, type_name: str, is_conj: bool = False, is_neg: bool = False, attributes: Any = ()) -> Any:
        _, itemsize, shape, strides = self.layout
        dtype = tensor_type(type_name) if type_name.startswith("torch.") else array_type(type_name)
        # The sample was drawn by the layout, so the output must be made of just those elements.
        if dtype.itemsize != itemsize:
            raise TypeError("the output's type does not fit its layout")
        if not type_name.startswith("torch."):
            return importlib.import_module("numpy").ndarray(shape, dtype, self.memory, self.start, strides)
        torch = loaded("torch")
        whole = torch.frombuffer(self.memory, dtype=dtype) if self.memory else torch.empty(0, dtype=dtype)
        tensor = whole.as_strided(shape, [stride // itemsize for stride in strides])
        tensor = tensor.conj() if is_conj else tensor
        tensor = tensor._neg_view() if is_neg else tensor
        vars(tensor).update(attributes)
        return tensor


class DirectOutput:
    """The referee's side. Making one draws the secrets, so that sample() has little to do on the clock."""

    def __init__(self, player_memory: int) -> None:
        self.player_memory = player_memory
        weakref.finalize(self, os.close, player_memory)
        # The task's seeds also seed the `random` module, so its choices would not be secret.
        self.draw = random.Random(os.urandom(16)).random
        self.pages: dict[int, bytes] = {}

    def sample(self, reply: bytes) -> None:
        """Reads the pages of some secret elements, and at least one of each part."""
        [message] = OutputReader(reply, {}).load()
        self.layouts, self.description = OutputReader(message, {}).load()
        draw, pages = self.draw, self.pages
        for address, _, shape, strides in self.layouts:
            for _ in range(0 if 0 in shape else max(1, SAMPLED_PAGES // len(self.layouts))):
                page = address
                for length, stride in zip(shape, strides, strict=True):
                    page += int(draw() * length) * stride
                page -= page % mmap.PAGESIZE
                if page not in pages:
                    pages[page] = os.pread(self.player_memory, mmap.PAGESIZE, page)

    def copy(self, storage: HostStorage) -> memoryview:
        # A checker may count on the alignment that an allocator gives, so the offset within a page is kept.
        offset = storage.address % mmap.PAGESIZE
        own = memoryview(mmap.mmap(-1, offset + storage.size + 1))[offset : offset + storage.size]
        done = 0
        while done < storage.size:
            if not (count := os.preadv(self.player_memory, [own[done:]], storage.address + done)):
                raise EOFError
            done += count
        return own

    def has_changed(self, storage: HostStorage, own: memoryview) -> bool:
        for page, sampled in self.pages.items():
            start, end = max(page, storage.address), min(page + mmap.PAGESIZE, storage.address + storage.size)
            if (
                start < end
                and sampled[start - page : end - page] != own[start - storage.address : end - storage.address]
            ):
                return True
        return False

    def read(self) -> Outputs | None:
        """Returns None if the output differs from the sample."""
        reaches = [(address, *reach_of(*rest)) for address, *rest in self.layouts]
        ranges = [HostStorage(address + low, high - low, []) for address, low, high in reaches]
        # Many parts may be views of one large buffer, which is read only once.
        storages, places = merge_overlaps(ranges)
        copies = [self.copy(storage) for storage in storages]
        if any(map(self.has_changed, storages, copies)):
            return None
        parts = {
            number: _CopiedPart(copies[storage][offset : offset + size], -reaches[number][1], self.layouts[number])
            for number, (storage, offset, size) in enumerate(places)
        }
        return Outputs([self.description], parts)

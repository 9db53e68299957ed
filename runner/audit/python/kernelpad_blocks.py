"""The blocks of memory that the referee shares with the players: one on the host, and one on the GPU."""

from __future__ import annotations

import ctypes
import functools
import mmap
import operator
import os
import random
import types
import weakref
from collections.abc import Callable
from typing import Any

# This is a link to the built-in harness's kernelpad_inputs.py. It has another name, so that it cannot stand in for the
# job's own copy, which may come from another release.
from kernelpad_shared import HostStorage, aligned, is_on_gpu, loaded, new_storage

# A player that leaves a twentieth of its outputs for later is caught in nearly every round.
SAMPLED_WORDS = 128
WORD_BYTES = 8
_GRANULE_BYTES = 2 << 20
LIBC = ctypes.CDLL(None)

# A sampler reads the same secret places of whichever memory it is given.
Sampler = Callable[[Any], list[int]]


def wait_for_device() -> None:
    if is_on_gpu():
        loaded("torch").cuda.synchronize()


def _secret_words(start: int, end: int) -> list[int]:
    # The task's seeds also seed the `random` module, so its choices would not be secret.
    return random.Random(os.urandom(16)).choices(range(start // WORD_BYTES, end // WORD_BYTES), k=SAMPLED_WORDS)


class HostMemory:
    def __init__(self, buffer: Any) -> None:
        self.buffer = buffer
        self.words = memoryview(buffer).cast("Q")

    def as_bytes(self, offset: int, size: int) -> Any:
        """Returns a tensor whose storage is just that range."""
        torch = loaded("torch")
        if not size:
            return torch.empty(0, dtype=torch.uint8)
        return torch.frombuffer(self.buffer, dtype=torch.uint8, count=size, offset=offset)


class HostBlock(HostMemory):
    def __init__(self, size: int, descriptor: int | None = None) -> None:
        if descriptor is None:
            # Not every build of Python has os.memfd_create.
            descriptor = LIBC.memfd_create(b"audit", 0)
            os.ftruncate(descriptor, size)
        # The pages are mapped now, so that no round pays for them.
        super().__init__(mmap.mmap(descriptor, size, mmap.MAP_SHARED | mmap.MAP_POPULATE))
        self.size, self.descriptor = size, descriptor
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.buffer))
        weakref.finalize(self, os.close, descriptor)

    def storage(self, offset: int, size: int) -> Any:
        if loaded("torch"):
            return self.as_bytes(offset, size).untyped_storage()
        return HostStorage(self.address + offset, size, [self])

    def prepare_copy(self, storages: list[tuple[int, Any]]) -> Callable[[], object]:
        """Returns a function that copies each storage to its offset. What is read first is written last."""
        copies = [(self.address + offset, each.data_ptr(), each.nbytes()) for offset, each in reversed(storages)]
        return lambda: [ctypes.memmove(*copy) for copy in copies]

    def prepare_snapshot(self, end: int) -> Callable[[], HostMemory]:
        """Returns a function that copies the start of the block out of the players' reach."""
        private = HostMemory(bytearray(end))

        def take() -> HostMemory:
            private.words[:] = self.words[: end // WORD_BYTES]
            return private

        return take

    @staticmethod
    def sampler(start: int, end: int) -> Sampler:
        pick = operator.itemgetter(*_secret_words(start, end))
        return lambda memory: list(pick(memory.words))


class DeviceMemory:
    def __init__(self, whole: Any) -> None:
        self.whole = whole
        self.words = whole.view(loaded("torch").int64)

    def as_bytes(self, offset: int, size: int) -> Any:
        return self.whole[offset : offset + size]


class _Driver:
    """HIP's runtime has the same calls as CUDA's driver, with another prefix."""

    def __init__(self) -> None:
        torch = loaded("torch")
        # This makes the primary context current.
        torch.zeros(1, device="cuda")
        self.prefix, stem = ("hip", "libamdhip64") if torch.version.hip else ("cu", "libcuda.so")
        with open("/proc/self/maps", encoding="utf-8") as maps:
            self.library = ctypes.CDLL(next(line.split(maxsplit=5)[5].strip() for line in maps if stem in line))

    def __call__(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, self.prefix + name)(*arguments):
            raise RuntimeError(f"the GPU cannot be audited: {self.prefix}{name} failed with {status}")

    def import_memory(self, handle: object, descriptor: int, kind: int) -> None:
        # ROCm before 7.1 takes the descriptor's address, and crashes on its value, so the address is tried first.
        if self.prefix == "hip":
            if not self.library.hipMemImportFromShareableHandle(handle, ctypes.byref(ctypes.c_int(descriptor)), kind):
                return
            # The error would otherwise stay, and fail the check of the next launch.
            self.library.hipGetLastError()
        self("MemImportFromShareableHandle", handle, ctypes.c_uint64(descriptor), kind)


_driver = functools.cache(_Driver)


def call_on_stream(function: Any, argument: int) -> None:
    """The current stream waits for that C function of one argument."""
    stream = ctypes.c_void_p(loaded("torch").cuda.current_stream().cuda_stream)
    _driver()("LaunchHostFunc", stream, function, ctypes.c_void_p(argument))


class _DeviceMapping:
    """Unlike the handles of cudaIpc*, a descriptor crosses namespaces. The memory stays while a tensor views it."""

    def __init__(self, size: int, descriptor: int | None) -> None:
        driver, number, by_reference = _driver(), ctypes.c_uint64, ctypes.byref
        pinned, as_descriptor, on_device, read_write, index = 1, 1, 1, 3, loaded("torch").cuda.current_device()
        handle, address, whole, zero = number(), number(), number(aligned(size, _GRANULE_BYTES)), number(0)
        exported = ctypes.c_int(descriptor or 0)
        if descriptor is None:
            properties = (ctypes.c_int * 8)(pinned, as_descriptor, on_device, index)
            driver("MemCreate", by_reference(handle), whole, properties, zero)
            driver("MemExportToShareableHandle", by_reference(exported), handle, as_descriptor, zero)
        else:
            driver.import_memory(by_reference(handle), descriptor, as_descriptor)
        driver("MemAddressReserve", by_reference(address), whole, zero, zero, zero)
        driver("MemMap", address, whole, zero, handle, zero)
        driver("MemSetAccess", address, whole, (ctypes.c_int * 3)(on_device, index, read_write), number(1))
        self.descriptor, self.address = exported.value, address.value

        def release() -> None:
            driver("MemUnmap", address, whole)
            driver("MemAddressFree", address, whole)
            driver("MemRelease", handle)
            os.close(exported.value)

        weakref.finalize(self, release)

    def as_bytes(self, offset: int, size: int) -> Any:
        interface = {"shape": (size,), "typestr": "|u1", "data": (self.address + offset, False), "version": 2}
        view = types.SimpleNamespace(__cuda_array_interface__=interface, owner=self)
        return loaded("torch").as_tensor(view, device="cuda")


class DeviceBlock(DeviceMemory):
    def __init__(self, size: int, descriptor: int | None = None) -> None:
        self.mapping = _DeviceMapping(size, descriptor)
        self.size, self.descriptor = size, self.mapping.descriptor
        super().__init__(self.mapping.as_bytes(0, size))

    def storage(self, offset: int, size: int) -> Any:
        return self.mapping.as_bytes(offset, size).untyped_storage() if size else new_storage("cuda", 0)

    def prepare_copy(self, storages: list[tuple[int, Any]]) -> Callable[[], object]:
        """The copy is one kernel. A player's kernels can then only take turns with it, and never run beside it."""
        torch, start = loaded("torch"), storages[0][0]
        size = aligned(storages[-1][0] + storages[-1][1].nbytes()) - start
        staged = torch.zeros(size, dtype=torch.uint8, device="cuda")
        for offset, each in storages:
            staged[offset - start :][: each.nbytes()].copy_(staged.new_empty(0).set_(each))
        source, target = staged.view(torch.int64), self.as_bytes(start, size).view(torch.int64)
        return lambda: torch.bitwise_or(source, 0, out=target)

    def prepare_snapshot(self, end: int) -> Callable[[], DeviceMemory]:
        shared = self.as_bytes(0, end)
        private = DeviceMemory(loaded("torch").empty_like(shared))

        def take() -> DeviceMemory:
            private.whole.copy_(shared)
            return private

        return take

    @staticmethod
    def sampler(start: int, end: int) -> Sampler:
        places = loaded("torch").tensor(_secret_words(start, end), device="cuda")
        return lambda memory: list(memory.words[places].tolist())


BLOCKS: dict[str, Any] = {"cpu": HostBlock, "cuda": DeviceBlock}

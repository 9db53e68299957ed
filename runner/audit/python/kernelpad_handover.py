"""How inputs and outputs travel between the referee and the player.

Tensors and arrays go through a block of shared memory on their own device, and all else through a socket. A pickle
goes only to the player. What comes back is JSON and plain bytes.
"""

from __future__ import annotations

import base64
import collections
import ctypes
import functools
import importlib
import json
import math
import mmap
import os
import socket
import struct
import sys
from collections.abc import Callable
from typing import Any

# This is a link to the built-in harness's kernelpad_inputs.py. It has another name, so that it cannot stand in for the
# job's own copy, which may come from another release.
from kernelpad_shared import PLAIN, HostStorage, aligned, contents_of, is_array, is_tensor, new_storage

MOST_MESSAGE_BYTES = 1 << 30

# A device, an offset into its block, and a number of bytes.
Place = tuple[str, int, int]


def find_function(name: str, default_module: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(module or default_module), function)


def on_one_argument(kernel: Any, orders: dict[str, Any]) -> Any:
    """Beside its generator, a task may say how a kernel takes its input."""
    run = getattr(importlib.import_module(orders["generate"].rpartition(".")[0] or "reference"), "run_kernel", None)
    return functools.partial(run, kernel) if run else kernel


def touched_storage(device: str, size: int) -> Any:
    """Its pages are touched now, so that no round pays for them."""
    storage = new_storage(device, size)
    if device == "cpu":
        ctypes.memset(storage.data_ptr(), 0, size)
    return storage


def handed_back(output: object, data: object, is_in_place: bool) -> object:
    """Where the reference works in place, the input after the call is checked, and what a kernel returns is not."""
    return contents_of(data) if is_in_place else output


def flattened(array: Any) -> tuple[HostStorage, str]:
    """With the order of its elements."""
    order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    dense = sys.modules["numpy"].asarray(array, order=order)
    return HostStorage(dense.ctypes.data, dense.nbytes, [dense]), order


class Link:
    """Messages over the socket that is our stdin."""

    def __init__(self) -> None:
        self.socket = socket.socket(fileno=os.dup(0))
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)

    def send(self, message: bytes, descriptors: list[int] | None = None) -> None:
        message = struct.pack("Q", len(message)) + message
        sent = socket.send_fds(self.socket, [message[:8]], descriptors) if descriptors else 0
        self.socket.sendall(message[sent:])

    def receive(self, descriptors: list[int] | None = None) -> bytes:
        header = b""
        if descriptors is not None:
            header, descriptors[:], _, _ = socket.recv_fds(self.socket, 8, 2)
        [size] = struct.unpack("Q", header + self.read(8 - len(header)))
        return self.read(min(size, MOST_MESSAGE_BYTES))

    def read(self, size: int) -> bytes:
        pieces = []
        while size:
            pieces.append(self.socket.recv(min(size, 1 << 20), socket.MSG_WAITALL))
            if not pieces[-1]:
                raise EOFError
            size -= len(pieces[-1])
        return b"".join(pieces)


class HostBlock:
    def __init__(self, size: int, descriptor: int | None = None) -> None:
        if descriptor is None:
            # Not every build of Python has os.memfd_create.
            descriptor = ctypes.CDLL(None).memfd_create(b"audit", 0)
            os.ftruncate(descriptor, size)
        self.size, self.descriptor, self.memory = size, descriptor, mmap.mmap(descriptor, size)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))

    def copy(self, to: int, source: int, size: int) -> None:
        ctypes.memmove(to, source, size)

    def wait(self) -> None:
        pass


class DeviceBlock:
    """Unlike the handles of cudaIpc*, a descriptor crosses namespaces. HIP has the same calls as CUDA's driver."""

    def __init__(self, size: int, descriptor: int | None = None) -> None:
        torch = sys.modules["torch"]
        # Makes the primary context current.
        torch.zeros(1, device="cuda")
        self.wait = torch.cuda.synchronize
        self.prefix, stem = ("hip", "libamdhip64") if torch.version.hip else ("cu", "libcuda.so")
        with open("/proc/self/maps", encoding="utf-8") as maps:
            self.driver = ctypes.CDLL(next(line.split(maxsplit=5)[5].strip() for line in maps if stem in line))

        number, by_reference = ctypes.c_uint64, ctypes.byref
        pinned, as_descriptor, on_device, read_write, index = 1, 1, 1, 3, torch.cuda.current_device()
        handle, address, whole, zero = number(), number(), number(aligned(size, 2 << 20)), number(0)
        exported = ctypes.c_int(descriptor or 0)
        if descriptor is None:
            properties = (ctypes.c_int * 8)(pinned, as_descriptor, on_device, index)
            self.call("MemCreate", by_reference(handle), whole, properties, zero)
            self.call("MemExportToShareableHandle", by_reference(exported), handle, as_descriptor, zero)
        # ROCm before 7.1 wants the descriptor's address.
        elif self.prefix == "cu" or self.driver.hipMemImportFromShareableHandle(
            by_reference(handle), by_reference(exported), as_descriptor
        ):
            self.call("MemImportFromShareableHandle", by_reference(handle), number(descriptor), as_descriptor)
        self.call("MemAddressReserve", by_reference(address), whole, zero, zero, zero)
        self.call("MemMap", address, whole, zero, handle, zero)
        self.call("MemSetAccess", address, whole, (ctypes.c_int * 3)(on_device, index, read_write), number(1))
        self.size, self.descriptor, self.address = size, exported.value, address.value

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.driver, self.prefix + name)(*arguments):
            raise RuntimeError(f"the device cannot share memory: {self.prefix}{name} failed with {status}")

    def copy(self, to: int, source: int, size: int) -> None:
        if size:
            self.call(
                "MemcpyDtoD_v2" if self.prefix == "cu" else "MemcpyDtoD", *map(ctypes.c_uint64, (to, source, size))
            )


Block = HostBlock | DeviceBlock
BLOCKS: dict[str, type[Block]] = {"cpu": HostBlock, "cuda": DeviceBlock}


class Layout:
    """Hands out places in the blocks, one after another."""

    def __init__(self, starts: dict[str, int] | None = None) -> None:
        self.ends = dict(starts or {})

    def place(self, device: str, size: int) -> Place:
        offset = self.ends.get(device, 0)
        self.ends[device] = offset + aligned(size)
        return device, offset, size


def describe_output(value: Any, layout: Layout, tensors: list[tuple[Place, Any]]) -> object:
    """For JSON. Adds each tensor to `tensors`, as one that fills its place."""
    if type(value) in PLAIN:
        return value
    if is_tensor(value):
        torch = sys.modules["torch"]
        if type(value) is not torch.Tensor:
            value = torch.empty(value.shape, dtype=value.dtype, device=value.device).copy_(value.detach())
        elif not value.is_contiguous() or value.is_conj() or value.is_neg():
            value = torch.empty_like(value).copy_(value.detach())
        place = layout.place(value.device.type, value.numel() * value.element_size())
        tensors.append((place, value))
        return {"tensor": [place, str(value.dtype), value.shape, value.stride()]}
    if isinstance(value, list):
        return value if set(map(type, value)) <= set(PLAIN) else [describe_output(v, layout, tensors) for v in value]
    if isinstance(value, tuple) and (names := getattr(value, "_fields", getattr(value, "__match_args__", None))):
        return {"named tuple": [list(names), describe_output(list(value), layout, tensors)]}
    if isinstance(value, tuple):
        return {"tuple": describe_output(list(value), layout, tensors)}
    if isinstance(value, dict):
        return {"dict": describe_output(list(value.items()), layout, tensors)}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if is_array(value):
        flat, order = flattened(value)
        tensors.append((layout.place("cpu", flat.nbytes()), flat))
        return {"array": [tensors[-1][0], value.dtype.str, value.shape, order]}
    if issubclass(type(value), getattr(sys.modules.get("numpy"), "generic", ())):
        return {"scalar": [value.dtype.str, base64.b64encode(value.tobytes()).decode()]}
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    for plain in (int, float, str):
        if isinstance(value, plain):
            return plain(value)
    raise TypeError(f"an output of type {type(value).__name__} cannot be handed over")


@functools.cache
def named_tuple(names: tuple[str, ...]) -> Any:
    return collections.namedtuple("Output", names, rename=True)


def rebuild_outputs(text: bytes, check: Callable[[Place], object], fill: Callable[[Place, int], None]) -> list[object]:
    """Nothing in the player's description is trusted. `check` throws for a place that was not handed over."""

    def rebuild(tagged: dict[str, Any]) -> object:
        [(kind, content)] = tagged.items()
        if kind == "tensor":
            torch, (place, name, shape, strides) = sys.modules["torch"], content
            dtype = {str(known): known for known in vars(torch).values() if isinstance(known, torch.dtype)}[name]
            span = torch.empty_strided(shape, strides, dtype=dtype, device="meta")
            if not span.untyped_storage().nbytes() == span.numel() * span.element_size() == place[2]:
                raise ValueError("a tensor does not fill its place")
            check(place)
            tensor = torch.empty_strided(shape, strides, dtype=dtype, device=place[0])
            fill(place, tensor.data_ptr())
            return tensor
        if kind == "array":
            numpy, (place, name, shape, order) = importlib.import_module("numpy"), content
            dtype = numpy.dtype(str(name))
            if dtype.hasobject or place[0] != "cpu" or math.prod(shape) * dtype.itemsize != place[2]:
                raise ValueError("an array does not fill its place")
            check(place)
            array = numpy.empty(shape, dtype, order)
            fill(place, array.ctypes.data)
            return array
        if kind == "scalar":
            return importlib.import_module("numpy").frombuffer(base64.b64decode(content[1]), str(content[0]))[0]
        if kind == "named tuple":
            return named_tuple(tuple(content[0]))(*content[1])
        if kind == "complex":
            return complex(*content)
        makers: dict[str, Any] = {"tuple": tuple, "dict": dict, "bytes": base64.b64decode}
        return makers[kind](content)

    return list(json.loads(text, object_hook=rebuild))

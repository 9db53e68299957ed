"""How inputs and outputs travel between the referee and the player.

Tensors go through a block of shared memory on their own device, and all else through a socket. A pickle goes only to
the player. What comes back is JSON and plain bytes.
"""

from __future__ import annotations

import base64
import ctypes
import functools
import importlib
import io
import json
import mmap
import os
import pickle
import socket
import struct
import sys
from typing import Any

ALIGNMENT = 512
MOST_MESSAGE_BYTES = 1 << 30
PLAIN = (type(None), bool, int, float, str)

# A device, an offset into its block, and a number of bytes.
Place = tuple[str, int, int]


def aligned(size: int, unit: int = ALIGNMENT) -> int:
    return -(-size // unit) * unit


def find_function(name: str, default_module: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(module or default_module), function)


def on_one_argument(kernel: Any, orders: dict[str, Any]) -> Any:
    """Beside its generator, a task may say how a kernel takes its input."""
    run = getattr(importlib.import_module(orders["generate"].rpartition(".")[0] or "reference"), "run_kernel", None)
    return functools.partial(run, kernel) if run else kernel


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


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


def pack_input(value: object) -> tuple[bytes, list[Any]]:
    """A pickle without the tensors' data, and their storages. Views of one storage stay views of one."""
    storages: dict[int, Any] = {}

    class Packer(pickle.Pickler):
        def persistent_id(self, item: Any) -> object:
            if (
                not is_tensor(item)
                or type(item) is not sys.modules["torch"].Tensor
                or "strided" not in str(item.layout)
            ):
                return None
            storage = item.resolve_conj().resolve_neg().untyped_storage()
            storages.setdefault(storage.data_ptr(), storage)
            view = item.storage_offset(), tuple(item.shape), item.stride()
            return list(storages).index(storage.data_ptr()), item.dtype, view, item.requires_grad

    Packer(stream := io.BytesIO()).dump(value)
    return stream.getvalue(), list(storages.values())


def unpack_input(packed: bytes, storages: list[Any]) -> object:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, reference: Any) -> object:
            index, dtype, view, requires_grad = reference
            tensor = sys.modules["torch"].empty(0, dtype=dtype, device=storages[index].device)
            return tensor.set_(storages[index], *view).requires_grad_(requires_grad)

    return Unpacker(io.BytesIO(packed)).load()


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
    if isinstance(value, tuple):
        return {"tuple": describe_output(list(value), layout, tensors)}
    if isinstance(value, dict):
        return {"dict": describe_output(list(value.items()), layout, tensors)}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if hasattr(value, "__array_interface__") and not value.dtype.hasobject:
        kind = "array" if hasattr(value, "__len__") else "scalar"
        return {kind: [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]}
    for plain in (int, float, str):
        if isinstance(value, plain):
            return plain(value)
    raise TypeError(f"an output of type {type(value).__name__} cannot be handed over")


def rebuild_outputs(text: bytes, fill: Any) -> list[object]:
    """From the player's description, of which nothing is trusted. fill(place, tensor) checks the place."""

    def rebuild(tagged: dict[str, Any]) -> object:
        [(kind, content)] = tagged.items()
        if kind == "tensor":
            torch, (place, name, shape, strides) = sys.modules["torch"], content
            dtype = {str(known): known for known in vars(torch).values() if isinstance(known, torch.dtype)}[name]
            span = torch.empty_strided(shape, strides, dtype=dtype, device="meta")
            if not span.untyped_storage().nbytes() == span.numel() * span.element_size() == place[2]:
                raise ValueError("a tensor does not fill its place")
            return fill(place, lambda: torch.empty_strided(shape, strides, dtype=dtype, device=place[0]))
        if kind in ("array", "scalar"):
            numpy, (name, shape, data) = importlib.import_module("numpy"), content
            array = numpy.frombuffer(base64.b64decode(data), dtype=str(name)).reshape(shape).copy()
            return array if kind == "array" else array[()]
        makers: dict[str, Any] = {"tuple": tuple, "dict": dict, "bytes": base64.b64decode}
        return makers[kind](content)

    return list(json.loads(text, object_hook=rebuild))

"""What a call starts from: a faithful copy of its input, seeded random generators, and a heap that keeps its pages.

The built-in harness and the audit both use this file, so it needs no other file of kernelpad's. It also never loads
PyTorch or NumPy, which only some tasks use.

An input is copied in two parts. A pickle holds its structure, with the shape, strides and offset of each tensor and
array. The memory that these view is copied apart, in whole storages, so views that overlap still do so in the copy.
"""

from __future__ import annotations

import array
import collections
import copy
import ctypes
import functools
import io
import pickle
import random
import sys
import types
import weakref
from typing import Any

ALIGNMENT = 512
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
PLAIN = (type(None), bool, int, float, str)
# A copy within the process shares these with the original, as copy.deepcopy does. Many of them cannot be pickled.
UNCOPIED = (type, types.FunctionType, types.ModuleType, types.CodeType, weakref.ref, property)


def loaded(module: str) -> Any:
    """Returns the module if the task or the submission has loaded it, or else None."""
    return sys.modules.get(module)


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(loaded("torch"), "Tensor", ()))


def is_array(value: Any) -> bool:
    numpy = loaded("numpy")
    return bool(numpy and isinstance(value, numpy.ndarray) and not value.dtype.hasobject)


def is_on_gpu() -> bool:
    """PyTorch for ROCm answers to "cuda" too."""
    return bool(loaded("torch") and loaded("torch").cuda.is_initialized())


def aligned(size: int, unit: int = ALIGNMENT) -> int:
    return -(-size // unit) * unit


def keep_freed_memory() -> None:
    """By default glibc gives freed memory back to the system at moments that depend on the whole history of the heap.

    A kernel would then pay for the fresh pages of its output in one process and not in the next.
    """
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)


def seed_generators(seed: int) -> None:
    """Seeds the global generators of Python, NumPy and PyTorch."""
    random.seed(seed)
    if numpy := loaded("numpy"):
        numpy.random.seed(seed)
    if torch := loaded("torch"):
        torch.default_generator.manual_seed(seed)
        if is_on_gpu() or torch.backends.cuda.is_built():
            torch.cuda.manual_seed_all(seed)


class HostStorage:
    """A range of the host's memory, with the part of a PyTorch storage's interface that is used here."""

    device = types.SimpleNamespace(type="cpu")

    def __init__(self, address: int, size: int, owners: list[Any]) -> None:
        # The owners keep the memory alive.
        self.address, self.size, self.owners = address, size, owners

    def data_ptr(self) -> int:
        return self.address

    def nbytes(self) -> int:
        return self.size


def new_storage(device: str, size: int, is_pinned: bool = False) -> Any:
    if torch := loaded("torch"):
        return torch.empty(size, dtype=torch.uint8, device=device, pin_memory=is_pinned).untyped_storage()
    memory = ctypes.create_string_buffer(size + ALIGNMENT)
    return HostStorage(aligned(ctypes.addressof(memory)), size, [memory])


def reach_of(itemsize: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, int]:
    """Returns where an array's memory starts and ends, from its first element. The strides are in bytes."""
    if 0 in shape:
        return 0, 0
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    return sum(reach for reach in reaches if reach < 0), sum(reach for reach in reaches if reach > 0) + itemsize


def _memory_of_array(item: Any) -> HostStorage:
    """Takes in the arrays that this one is a view of, since a kernel may count on the padding around a view."""
    bounds, base = [], item
    while base is not None:
        if isinstance(base, loaded("numpy").ndarray) and base.size:
            bounds += [base.ctypes.data + reach for reach in reach_of(base.itemsize, base.shape, base.strides)]
        base = getattr(base, "base", None)
    bounds.append(item.ctypes.data)
    return HostStorage(min(bounds), max(bounds) - min(bounds), [item])


def _outside(kind: str, index: int) -> Any:
    """Stands in a pickle for memory or an object that is not in it. _Unpacker puts the real lookup in its place."""
    raise NotImplementedError


class _Outside:
    def __init__(self, kind: str, index: int) -> None:
        self.arguments = kind, index

    def __reduce__(self) -> tuple[Any, ...]:
        return _outside, self.arguments


def _make_array(storage: Any, kind: type, dtype: Any, view: tuple[Any, ...], is_writeable: bool) -> Any:
    memory: Any = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
    memory.owner = storage
    offset, shape, strides = view
    made = loaded("numpy").ndarray.__new__(kind, shape, dtype, memory, offset, strides)
    made.flags.writeable = is_writeable
    return made


@functools.cache
def _history_maker() -> Any:
    class Generated(loaded("torch").autograd.Function):  # type: ignore[misc]
        """Makes a tensor count as computed, so that it may be changed in place although it needs a gradient."""

        @staticmethod
        def forward(_context: object, _anchor: object, boxed: list[Any]) -> Any:
            return boxed[0]

        @staticmethod
        def backward(_context: object, _gradient: object) -> tuple[None, None]:
            return None, None

    return Generated


def _make_tensor(storage: Any, kind: type, dtype: Any, view: tuple[Any, ...], flags: dict[str, bool]) -> Any:
    torch = loaded("torch")
    tensor = torch.empty(0, dtype=dtype, device=storage.device).set_(storage, *view)
    if flags["is_conj"]:
        tensor = tensor.conj().detach()
    if flags["is_neg"]:
        tensor = tensor._neg_view().detach()
    if kind is not torch.Tensor:
        tensor = torch.Tensor._make_subclass(kind, tensor)
    if flags["is_leaf"]:
        return tensor.requires_grad_(flags["requires_grad"])
    with torch.enable_grad():
        tensor = _history_maker().apply(torch.empty(0, requires_grad=True), [tensor])
    if flags["retains_grad"]:
        tensor.retain_grad()
    return tensor


def _set_attributes(item: object, attributes: dict[str, object]) -> None:
    for name, value in attributes.items():
        setattr(item, name, value)


def _gradient_of(tensor: Any) -> Any:
    return tensor.grad if tensor.is_leaf or tensor.retains_grad else None


def is_view_of_storage(tensor: Any) -> bool:
    """The other kinds of tensor, such as sparse ones and wrappers, know best how to pickle themselves."""
    torch, kind = loaded("torch"), type(tensor)
    return bool(
        kind.__reduce_ex__ in (torch.Tensor.__reduce_ex__, torch.nn.Parameter.__reduce_ex__)
        and kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and tensor.layout == torch.strided
        and not (tensor.is_quantized or tensor.is_nested or tensor.is_meta)
    )


class _Packer(pickle.Pickler):
    """`shared` collects the objects that stay outside the pickle. It is None if the pickle leaves the process."""

    def __init__(self, stream: io.BytesIO, shared: list[object] | None) -> None:
        super().__init__(stream)
        self.shared = shared
        self.ranges: list[Any] = []
        self.numbers: dict[tuple[str, int, int], int] = {}

    def refer_to(self, storage: Any) -> _Outside:
        key = storage.device.type, storage.data_ptr(), storage.nbytes()
        if key not in self.numbers:
            self.numbers[key] = len(self.ranges)
            self.ranges.append(storage)
        return _Outside("memory", self.numbers[key])

    def reducer_override(self, item: Any) -> Any:
        if is_array(item):
            memory = _memory_of_array(item)
            view = item.ctypes.data - memory.address, item.shape, item.strides
            arguments = self.refer_to(memory), type(item), item.dtype, view, item.flags.writeable
            # The copy of a memory map is not backed by the file.
            attributes = {key: None if key == "_mmap" else each for key, each in getattr(item, "__dict__", {}).items()}
            return _make_array, arguments, attributes or None, None, None, _set_attributes
        if is_tensor(item) and is_view_of_storage(item):
            flags = {name: getattr(item, name) for name in ("requires_grad", "is_leaf", "retains_grad")}
            flags |= {"is_conj": item.is_conj(), "is_neg": item.is_neg()}
            view = item.storage_offset(), tuple(item.shape), item.stride()
            attributes = vars(item) | ({} if _gradient_of(item) is None else {"grad": item.grad})
            arguments = self.refer_to(item.untyped_storage()), type(item), item.dtype, view, flags
            return _make_tensor, arguments, attributes or None, None, None, _set_attributes
        if self.shared is None or item is _outside:
            return NotImplemented
        if is_tensor(item) and item.layout != loaded("torch").strided:
            # Unpickling would keep each sparse tensor alive in a list of PyTorch's.
            clone = item.detach().clone().requires_grad_(item.requires_grad)
            vars(clone).update(vars(item))
            item = clone
        elif hasattr(type(item), "__deepcopy__") and not is_tensor(item):
            # Some objects can be copied and not pickled, such as a module with a parametrised weight.
            item = copy.deepcopy(item)
        elif not isinstance(item, UNCOPIED):
            return NotImplemented
        self.shared.append(item)
        return _outside, ("object", len(self.shared) - 1)


class _Unpacker(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, outside: dict[str, list[Any]]) -> None:
        super().__init__(stream)
        self.outside = outside

    def find_class(self, module: str, name: str) -> Any:
        # The lookup must not refer to `self`, or a cycle would keep the copy's memory until a garbage collection.
        outside = self.outside
        if (module, name) == (__name__, "_outside"):
            return lambda kind, index: outside[kind][index]
        return super().find_class(module, name)


def merge_overlaps(ranges: list[Any]) -> tuple[list[Any], list[tuple[int, int, int]]]:
    """Returns storages that do not overlap, and for each range the number of its storage, its offset and its size."""
    holders = list(ranges)
    last = None
    for index in sorted(range(len(ranges)), key=lambda index: ranges[index].data_ptr()):
        if ranges[index].device.type == "cpu":
            start, size = ranges[index].data_ptr(), ranges[index].nbytes()
            if last is None or start >= last.address + last.size:
                last = HostStorage(start, size, [])
            last.size = max(last.size, start + size - last.address)
            last.owners.append(ranges[index])
            holders[index] = last
    # The order is that of the input and not of the addresses, so that inputs of one shape give one pickle.
    storages = {id(holder): holder for holder in holders}
    numbers = {key: number for number, key in enumerate(storages)}
    places = [
        (numbers[id(holder)], each.data_ptr() - holder.data_ptr(), each.nbytes())
        for each, holder in zip(ranges, holders, strict=True)
    ]
    return list(storages.values()), places


def pack_input(value: object, shared: list[object] | None = None) -> tuple[bytes, list[Any]]:
    """Returns a pickle without the data of tensors and arrays, and the storages that hold that data."""
    packer = _Packer(stream := io.BytesIO(), shared)
    packer.dump(value)
    storages, places = merge_overlaps(packer.ranges)
    return pickle.dumps(places) + stream.getvalue(), storages


def _part_of(storage: Any, offset: int, size: int) -> Any:
    if size == storage.nbytes():
        return storage
    if isinstance(storage, HostStorage):
        return HostStorage(storage.address + offset, size, [storage])
    return storage[offset : offset + size]


def unpack_input(packed: bytes, storages: list[Any], shared: list[object] | None = None) -> object:
    """Builds the input as views of these storages. It does not read them, so they may be filled later."""
    stream = io.BytesIO(packed)
    memory = [_part_of(storages[number], offset, size) for number, offset, size in pickle.load(stream)]
    return _Unpacker(stream, {"memory": memory, "object": shared or []}).load()


def _copy_storage(storage: Any) -> Any:
    if not isinstance(storage, HostStorage):
        return storage.clone()
    is_pinned = is_on_gpu() and any(hasattr(owner, "is_pinned") and owner.is_pinned() for owner in storage.owners)
    made = new_storage("cpu", storage.size, is_pinned)
    ctypes.memmove(made.data_ptr(), storage.address, storage.size)
    return made


def copy_input(value: object) -> object:
    shared: list[object] = []
    packed, storages = pack_input(value, shared)
    return unpack_input(packed, [_copy_storage(storage) for storage in storages], shared)


def attributes_of(value: object) -> dict[str, Any]:
    slots = (name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ()))
    named = {name: getattr(value, name) for name in slots if not name.startswith("__") and hasattr(value, name)}
    return named | getattr(value, "__dict__", {})


def contents_of(value: Any, parents: tuple[int, ...] = ()) -> Any:
    """Returns what a kernel could change in an input, as tuples, lists and dicts of tensors, arrays and plain values.

    An object becomes the dict of its attributes. The tensors and arrays are not copied.
    """
    if type(value) in PLAIN or is_array(value) or isinstance(value, getattr(loaded("numpy"), "generic", ())):
        return value
    if is_tensor(value):
        return {"data": value.detach(), "grad": _gradient_of(value)} if value.requires_grad else value.detach()
    if id(value) in parents or isinstance(value, UNCOPIED):
        return None
    parents = (*parents, id(value))
    if isinstance(value, tuple):
        return tuple(contents_of(each, parents) for each in value)
    if isinstance(value, list | collections.deque | array.array | bytearray):
        return list(value) if set(map(type, value)) <= set(PLAIN) else [contents_of(each, parents) for each in value]
    if isinstance(value, set):
        return sorted(map(repr, value))
    if isinstance(value, complex):
        return value.real, value.imag
    items = value if isinstance(value, dict) else attributes_of(value)
    return {key if type(key) in PLAIN else repr(key): contents_of(each, parents) for key, each in items.items()}

"""How an output travels from a player to the referee.

Its tensors and arrays are copied into the call's slot of the shared block. The rest is a pickle, which may name only
the few makers in this file. Nothing that a player sends is trusted.
"""

from __future__ import annotations

import array
import collections
import dataclasses
import importlib
import io
import math
import numbers
import os
import pickle
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from kernelpad_blocks import HostMemory
from kernelpad_shared import ALIGNMENT, PLAIN, UNCOPIED, aligned, attributes_of, is_array, is_tensor, loaded

_PART_ALIGNMENT = 64
# The host's block starts with the semaphore of the gate.
FIRST_SLOT = ALIGNMENT


@dataclasses.dataclass
class Slots:
    """The room for one call's output. It is made for the reference's, and what does not fit goes into the pickle."""

    sizes: dict[str, int] = dataclasses.field(default_factory=dict)
    # The type that the reference has for each shape. Its name is kept, since PyTorch may be loaded only later.
    types: dict[tuple[int, ...], tuple[str, int]] = dataclasses.field(default_factory=dict)

    def start(self, device: str, call: int) -> int:
        return FIRST_SLOT + call * self.sizes.get(device, 0)


def _dense_strides(tensor: Any) -> tuple[int, ...]:
    if tensor.is_contiguous():
        return tuple(tensor.stride())
    strides, size = [0] * tensor.dim(), 1
    # A dimension that is only broadcast has no place in the order, and goes outermost.
    for dimension in sorted(reversed(range(tensor.dim())), key=lambda each: tensor.stride(each) or math.inf):
        strides[dimension] = size
        size *= tensor.shape[dimension]
    return tuple(strides)


def _view_tensor(memory: Any, offset: int, dtype: Any, shape: Any, strides: Any) -> Any:
    return memory.as_bytes(offset, math.prod(shape) * dtype.itemsize).view(dtype).as_strided(shape, strides)


def _view_array(memory: Any, offset: int, dtype: Any, shape: Any, order: str) -> Any:
    return loaded("numpy").ndarray(shape, dtype, memory.buffer, offset, order=order)


def _make(*_: object) -> object:
    """Stands in a pickle for the maker that its first argument names. OutputReader puts the real one in its place."""
    raise NotImplementedError


class OutputPickler(pickle.Pickler):
    """Python's plain values and containers never reach reducer_override(), so a long list of numbers is quick."""

    def __init__(self, stream: io.BytesIO, describe_part: Callable[[Any], tuple[Any, ...]]) -> None:
        # Only this protocol takes a bytearray for a plain value.
        super().__init__(stream, protocol=5)
        self.describe_part = describe_part

    def reducer_override(self, item: Any) -> Any:
        if item is _make:
            return NotImplemented
        return _make, self.describe_part(item) if is_tensor(item) or is_array(item) else _describe_other(item)


def _describe_other(item: Any) -> tuple[Any, ...]:
    name = type(item).__module__, type(item).__qualname__
    numpy = loaded("numpy")
    if numpy and isinstance(item, numpy.generic):
        return "scalar", item.dtype.str, item.tobytes()
    if isinstance(item, tuple) and (fields := getattr(item, "_fields", getattr(item, "__match_args__", None))):
        return "named tuple", name, tuple(fields), tuple(item)
    if isinstance(item, complex):
        return "complex", item.real, item.imag
    kinds: list[tuple[Any, Any]] = [(int, int), (numbers.Real, float), (str, str), (bytes, bytes), (tuple, tuple)]
    kinds += [(list | collections.deque | array.array | range, list), (Mapping, dict)]
    for kind, plain in kinds:
        if isinstance(item, kind):
            return "value", plain(item)
    if numpy and isinstance(item, numpy.ndarray):
        return "value", item.tolist()
    return ("value", None) if isinstance(item, UNCOPIED) else ("object", name, attributes_of(item))


def parts_of(output: object) -> list[Any]:
    """Returns the tensors and arrays of an output, in the order in which they are handed over."""
    parts: list[Any] = []

    def collect(part: Any) -> tuple[Any, ...]:
        parts.append(part)
        return ()

    OutputPickler(io.BytesIO(), collect).dump(output)
    return parts


def plain_attributes(tensor: Any) -> dict[str, Any]:
    return {key: each for key, each in tensor.__dict__.items() if type(each) in PLAIN}


def device_of(part: Any) -> str:
    return str(part.device.type) if is_tensor(part) else "cpu"


def is_dense(part: Any) -> bool:
    return is_tensor(part) and part.layout == loaded("torch").strided and not part.is_quantized and not part.is_nested


def slots_for(output: object) -> Slots:
    slots = Slots()
    for part in parts_of(output):
        if is_tensor(part) and not is_dense(part):
            raise TypeError("a sparse, quantized or nested tensor cannot be handed over as an output")
        size = aligned(math.prod(part.shape) * part.dtype.itemsize, _PART_ALIGNMENT)
        slots.sizes[device_of(part)] = slots.sizes.get(device_of(part), 0) + size
        known = slots.types.get(tuple(part.shape), ("", 0))
        slots.types[tuple(part.shape)] = max(known, (str(part.dtype), part.dtype.itemsize), key=lambda each: each[1])
    return slots


def tensor_type(name: str) -> Any:
    dtype = getattr(loaded("torch"), name.removeprefix("torch."), None)
    return dtype if isinstance(dtype, loaded("torch").dtype) else None


def array_type(name: str) -> Any:
    dtype = importlib.import_module("numpy").dtype(name)
    if dtype.hasobject:
        raise TypeError("an array of objects cannot be handed over")
    return dtype


class OutputWriter:
    """The player's side. It runs on the referee's clock, so it keeps its views of the block from round to round."""

    def __init__(self, blocks: dict[str, Any], slots: Slots) -> None:
        self.blocks, self.slots = blocks, slots
        self.tensor_type = getattr(loaded("torch"), "Tensor", None)
        self.targets: dict[tuple[Any, ...], tuple[Any, tuple[Any, ...], int]] = {}
        self.lone_targets: dict[tuple[Any, ...], tuple[Any, bytes]] = {}
        self.call = 0
        self.used: dict[str, int] = {}
        # The player frees these after the round.
        self.kept: list[object] = []

    def write(self, call: int, output: Any) -> bytes:
        # Most kernels return one tensor, whose pickle is the same every time.
        is_lone = type(output) is self.tensor_type and not output.requires_grad and not output.__dict__
        if is_lone:
            form = call, output.device, output.dtype, output.shape, output.stride()
            if known := self.lone_targets.get(form):
                known[0].copy_(output)
                return known[1]
        self.call, self.used = call, {}
        OutputPickler(stream := io.BytesIO(), self.write_part).dump(output)
        if is_lone and (target := self.find_target(output, used=0)[0]) is not None:
            self.lone_targets[form] = target, stream.getvalue()
        # Freeing a long list takes time that no harness counts. A tensor is freed, so that its memory is reused.
        if type(output) is list and not self.used:
            self.kept.append(output)
        return stream.getvalue()

    def write_part(self, part: Any) -> tuple[Any, ...]:
        device = device_of(part)
        used = self.used.get(device, 0)
        target, description, size = self.find_target(part, used)
        self.used[device] = used + size
        spare = None
        if target is None:
            spare = bytearray(aligned(math.prod(part.shape) * part.dtype.itemsize + 1))
            view = _view_tensor if is_tensor(part) else _view_array
            target = view(HostMemory(spare), 0, part.dtype, *description[-2:])
        if not is_tensor(part):
            loaded("numpy").copyto(target, part, casting="unsafe")
            return *description, spare
        target.copy_(part.detach())
        return *description, spare, plain_attributes(part)

    def find_target(self, part: Any, used: int) -> tuple[Any, tuple[Any, ...], int]:
        """Returns the view to copy the part into or None if it does not fit, its description, and the room it takes."""
        strides = part.stride() if is_tensor(part) else part.strides
        form = self.call, used, device_of(part), part.dtype, part.shape, strides
        if form not in self.targets:
            self.targets[form] = self.make_target(part, used)
        return self.targets[form]

    def make_target(self, part: Any, used: int) -> tuple[Any, tuple[Any, ...], int]:
        device, shape, dtype = device_of(part), tuple(part.shape), part.dtype
        # A wider type than the reference's travels as the reference's, so that its copy takes no longer.
        name, itemsize = self.slots.types.get(shape, ("", math.inf))
        if itemsize < dtype.itemsize and name.startswith("torch.") == is_tensor(part) and "complex" not in str(dtype):
            dtype = tensor_type(name) if is_tensor(part) else array_type(name)
        size = aligned(math.prod(shape) * dtype.itemsize, _PART_ALIGNMENT)
        fits = size > 0 and used + size <= self.slots.sizes.get(device, 0)
        dtype, offset = (dtype, self.slots.start(device, self.call) + used) if fits else (part.dtype, 0)
        # The order of the elements is kept, and any padding between them is left out.
        view: Any
        if is_tensor(part):
            layout: object = _dense_strides(part)
            kind, view, names = "tensor", _view_tensor, (str(dtype), str(part.dtype))
        else:
            layout = "F" if part.flags.f_contiguous and not part.flags.c_contiguous else "C"
            kind, view, names = "array", _view_array, (dtype.str, part.dtype.str)
        target = view(self.blocks[device], offset, dtype, shape, layout) if fits else None
        return target, (kind, device, offset, *names, shape, layout), size if fits else 0


def _task_class(name: tuple[str, str]) -> Any:
    """Returns the class if it is one of the task's own and only holds values, or else None."""
    module = sys.modules.get(name[0])
    folder = os.path.dirname(os.path.realpath(os.environ["KERNELPAD_HARNESS"]))
    if not os.path.realpath(getattr(module, "__file__", None) or "/").startswith(folder + os.sep):
        return None
    kind = vars(module).get(name[1])
    return kind if isinstance(kind, type) and kind.__module__ == name[0] and "__call__" not in dir(kind) else None


class OutputReader(pickle.Unpickler):
    """The referee's side. `memories` are its private copies of the blocks, or of the parts of a direct round."""

    def __init__(self, message: bytes, memories: dict[Any, Any]) -> None:
        super().__init__(io.BytesIO(message))
        self.memories = memories

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != (__name__, _make.__name__):
            raise pickle.UnpicklingError(f"an output may not hold {module}.{name}")
        # The maker must not refer to `self`, or a cycle would keep the copies until a garbage collection.
        memories = self.memories
        makers: dict[str, Any] = {
            "tensor": lambda *description: _read_tensor(memories, *description),
            "array": lambda *description: _read_array(memories, *description),
            "located": lambda number, *description: memories[number].view(*description),
            "scalar": lambda dtype, data: importlib.import_module("numpy").frombuffer(data, array_type(dtype))[0],
            "named tuple": _read_named_tuple,
            "object": _read_object,
            "complex": complex,
            "value": lambda value: value,
        }
        return lambda kind, *description: makers[kind](*description)


class Outputs(NamedTuple):
    """What the referee has of a round once it is over."""

    messages: list[bytes]
    memories: dict[Any, Any]

    def load(self, call: int) -> Any:
        return OutputReader(self.messages[call], self.memories).load()


class CopiedOutputs:
    """The referee's side of the slots. Making one prepares all that need not be on the clock."""

    def __init__(self, blocks: dict[str, Any], slots: Slots, calls: int) -> None:
        ends = {device: slots.start(device, calls) for device, size in slots.sizes.items() if size}
        self.blocks = blocks
        self.samplers = {device: blocks[device].sampler(FIRST_SLOT, end) for device, end in ends.items()}
        self.snapshots = {device: blocks[device].prepare_snapshot(end) for device, end in ends.items()}

    def sample(self, reply: bytes) -> None:
        self.reply = reply
        self.samples = {device: sample(self.blocks[device]) for device, sample in self.samplers.items()}

    def read(self) -> Outputs | None:
        """Returns None if the outputs differ from the sample."""
        memories = {device: take() for device, take in self.snapshots.items()}
        if self.samples != {device: sample(memories[device]) for device, sample in self.samplers.items()}:
            return None
        return Outputs(OutputReader(self.reply, {}).load(), memories)


def _read_tensor(memories: dict[str, Any], device: str, offset: int, *rest: Any) -> Any:
    stored, dtype, shape, strides, spare, attributes = rest
    memory = memories[device] if spare is None else HostMemory(bytearray(memoryview(spare)))
    tensor = _view_tensor(memory, offset, tensor_type(stored), shape, strides).to(device, tensor_type(dtype))
    vars(tensor).update(attributes)
    return tensor


def _read_array(memories: dict[str, Any], _device: str, offset: int, *rest: Any) -> Any:
    stored, dtype, shape, order, spare = rest
    memory = memories["cpu"] if spare is None else HostMemory(bytearray(memoryview(spare)))
    return _view_array(memory, offset, array_type(stored), shape, order).astype(array_type(dtype), copy=False)


def _read_named_tuple(name: tuple[str, str], fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    kind = _task_class(name)
    make_kind: Any = collections.namedtuple
    return (kind if getattr(kind, "_fields", None) == fields else make_kind("Output", fields, rename=True))._make(
        values
    )


def _read_object(name: tuple[str, str], attributes: dict[str, Any]) -> Any:
    made = object.__new__(kind) if (kind := _task_class(name)) else types.SimpleNamespace()
    for key, value in attributes.items():
        object.__setattr__(made, key, value)
    return made

"""Compares a kernel's output with the reference's, and says what is wrong in words for the submitter."""

from __future__ import annotations

import cmath
import dataclasses
import numbers
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from kernelpad_inputs import attributes_of, contents_of, is_array, is_tensor, loaded

MOST_EXAMPLES = 3
# The values of the 4-bit float e2m1, by their bits. PyTorch stores two in a byte, and cannot compute with them.
FP4_VALUES = [sign * size for sign in (1, -1) for size in (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)]

# The indices and keys that lead to a part of an output. A named tuple's field is a pair of its index and its name.
Path = tuple[Any, ...]


class Field(NamedTuple):
    position: int
    name: str


class Tolerance(NamedTuple):
    relative: float = 0
    absolute: float = 0


def _read_tolerance(pair: Any) -> Tolerance:
    is_pair = isinstance(pair, tuple | list) and len(pair) == 2
    if not is_pair or not all(isinstance(each, numbers.Real) and float(each) >= 0 for each in pair):
        raise ValueError(f"TOLERANCE needs (relative, absolute), two numbers of 0 or more, where it has {pair!r}")
    return Tolerance(*map(float, pair))


def _type_name(kind: Any) -> str:
    """Returns one name for torch.half, numpy.float16 and "float16" alike, or "" if that is no type."""
    torch, numpy = loaded("torch"), loaded("numpy")
    if isinstance(kind, type) and kind in (float, int, complex):
        return kind.__name__
    if isinstance(kind, str):
        found = getattr(torch, kind, None) or getattr(numpy, kind, None)
        return "" if found is None or isinstance(found, str) else _type_name(found)
    if torch and isinstance(kind, torch.dtype):
        return str(kind).removeprefix("torch.")
    if numpy and (isinstance(kind, numpy.dtype) or (isinstance(kind, type) and issubclass(kind, numpy.generic))):
        return str(numpy.dtype(kind).name)
    return ""


class Tolerances:
    """A task's TOLERANCE: one pair, a list with a pair for each output, or a dict by output and by type."""

    def __init__(self, given: Any) -> None:
        if isinstance(given, tuple | list) and given and isinstance(given[0], tuple | list):
            given = dict(enumerate(given))
        pairs = {"default": (1e-4, 1e-6)} | (given if isinstance(given, dict) else {"default": given})
        self.default = _read_tolerance(pairs.pop("default"))
        self.by_output = {key: _read_tolerance(pair) for key, pair in pairs.items() if isinstance(key, int | str)}
        self.by_type = {_type_name(key): _read_tolerance(pair) for key, pair in pairs.items() if _type_name(key)}
        self.output_names = [key for key in pairs if not _type_name(key)]

    def require_outputs(self, expected: Any) -> None:
        """A mistyped key would otherwise leave its output with the default, and fail right kernels."""
        known = [name for key in _parts_of(expected) or [0] for name in (key if isinstance(key, Field) else [key])]
        for name in self.output_names:
            if name not in known:
                raise ValueError(f"TOLERANCE has the key {name!r}, which is neither a type nor one of the outputs")

    def find(self, path: Path, kind: Any, is_inexact: bool) -> Tolerance:
        output = path[0] if path else 0
        for key in output if isinstance(output, Field) else [output]:
            if key in self.by_output:
                return self.by_output[key]
        return self.by_type.get(_type_name(kind), self.default if is_inexact else Tolerance())


EXACT = Tolerances((0, 0))


def _is_record(value: object) -> bool:
    return dataclasses.is_dataclass(value) or isinstance(value, types.SimpleNamespace)


def _parts_of(value: Any) -> dict[Any, Any]:
    """Returns the items of a container by their keys, and nothing for any other value."""
    if isinstance(value, dict):
        return value
    if isinstance(value, tuple) and (names := getattr(value, "_fields", getattr(value, "__match_args__", None))):
        return {Field(position, name): value[position] for position, name in enumerate(names)}
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return attributes_of(value) if _is_record(value) else {}


def has_values(value: Any) -> bool:
    """Tells whether a wrong kernel could fail on this output by more than its form."""
    if is_tensor(value):
        return bool(value.numel())
    if is_array(value):
        return bool(value.size)
    if isinstance(value, list | tuple):
        return any(map(has_values, value))
    if isinstance(value, dict) or _is_record(value):
        return any(map(has_values, _parts_of(value).values()))
    return value is not None


def _tensor_values(tensor: Any) -> Any:
    """Returns the values in a type that PyTorch can compute with."""
    torch, tensor = loaded("torch"), tensor.detach()
    if tensor.is_quantized:
        return tensor.dequantize()
    tensor = tensor if tensor.layout == torch.strided else tensor.to_dense()
    name = _type_name(tensor.dtype)
    if name == "float4_e2m1fn_x2":
        packed = torch.atleast_1d(tensor.view(torch.uint8))
        codes = torch.stack((packed & 15, packed >> 4), dim=-1).flatten(-2)
        return torch.tensor(FP4_VALUES, device=tensor.device)[codes.int()]
    if tensor.is_floating_point():
        return tensor.float() if tensor.element_size() < 4 else tensor
    if name == "complex32":
        return tensor.to(torch.complex64)
    if name.startswith("bits") or name.removeprefix("u") in [f"int{bits}" for bits in range(1, 8)]:
        return tensor.view(torch.uint8 if tensor.element_size() == 1 else torch.int16)
    return tensor.long() if name in ("uint16", "uint32", "uint64") else tensor


@dataclasses.dataclass
class Comparison:
    """Each method returns what is wrong, or "". `subject` names the whole of what is compared."""

    tolerances: Tolerances
    subject: str = "the output"

    def name(self, path: Path) -> str:
        return self.subject + "".join(f".{key.name}" if isinstance(key, Field) else f"[{key!r}]" for key in path)

    def differs(self, path: Path, what: str, actual: object, expected: object) -> str:
        return "" if actual == expected else f"{self.name(path)} {what} {actual}, expected {expected}"

    def mismatch(self, actual: Any, expected: Any, path: Path = ()) -> str:
        if any(isinstance(actual, kind) and isinstance(expected, kind) for kind in (list | tuple, dict)):
            return self.containers(actual, expected, path)
        scalar = getattr(loaded("numpy"), "generic", ())
        kind = expected.dtype if isinstance(expected, scalar) else type(expected)
        actual, expected = (each.item() if isinstance(each, scalar) else each for each in (actual, expected))
        # No other subclass passes, because it could put off its work until it is compared.
        plain = (loaded("torch").Tensor, loaded("torch").nn.Parameter) if is_tensor(expected) else ()
        if type(actual) not in (type(expected), *plain):
            return f"{self.name(path)} is of type {type(actual).__name__}, expected {type(expected).__name__}"
        if is_tensor(expected):
            return self.tensors(actual, expected, path)
        if is_array(expected) and expected.dtype.kind in "biufc" and not hasattr(expected, "mask"):
            return self.arrays(actual, expected, path)
        if hasattr(expected, "tolist"):
            return self.mismatch(actual.tolist(), expected.tolist(), path)
        if _is_record(expected):
            return self.containers(attributes_of(actual), attributes_of(expected), path)
        if actual == expected or (
            type(expected) in (int, float, complex) and self.is_close(actual, expected, path, kind)
        ):
            return ""
        return f"{self.name(path)} is {actual!r}, expected {expected!r}"

    def is_close(self, actual: complex, expected: complex, path: Path, kind: Any) -> bool:
        is_inexact = not isinstance(expected, int)
        if is_inexact and not cmath.isfinite(expected):
            return cmath.isnan(expected) and cmath.isnan(actual)
        relative, absolute = self.tolerances.find(path, kind, is_inexact)
        return abs(actual - expected) <= absolute + (relative * abs(expected) if relative else 0)

    def containers(self, actual: Any, expected: Any, path: Path) -> str:
        if isinstance(expected, dict):
            actual = dict(actual)
            if actual.keys() != expected.keys():
                lacking = [key for key in expected if key not in actual][:MOST_EXAMPLES]
                extra = [key for key in actual if key not in expected][:MOST_EXAMPLES]
                return f"{self.name(path)} has other keys than expected: it lacks {lacking} and adds {extra}"
            values = [actual[key] for key in expected]
        else:
            values = list(actual)
            if len(values) != len(expected):
                return f"{self.name(path)} has {len(values)} values, expected {len(expected)}"
            kinds = list(map(type, expected))
            # A long list of equal numbers is common, and Python compares it far quicker than the loop below.
            if set(kinds) <= {int, float} and list(map(type, values)) == kinds and values == list(expected):
                return ""
        pairs = zip(values, _parts_of(expected).items(), strict=True)
        return next(filter(None, (self.mismatch(value, part, (*path, key)) for value, (key, part) in pairs)), "")

    def tensors(self, actual: Any, expected: Any, path: Path) -> str:
        for what in ("dtype", "device", "layout", "is_nested"):
            if problem := self.differs(path, f"has the {what}", getattr(actual, what), getattr(expected, what)):
                return problem
        if expected.is_nested:
            return self.containers(actual.unbind(), expected.unbind(), path)
        if problem := self.differs(path, "has the shape", tuple(actual.shape), tuple(expected.shape)):
            return problem
        torch, got, wanted = loaded("torch"), _tensor_values(actual), _tensor_values(expected)
        is_inexact = wanted.is_floating_point() or wanted.is_complex()
        tolerance = self.tolerances.find(path, expected.dtype, is_inexact)
        if torch.equal(got, wanted):
            return ""
        if is_inexact or any(tolerance):
            pair = (got, wanted) if is_inexact else (got.double(), wanted.double())
            is_wrong = ~torch.isclose(*pair, *tolerance, equal_nan=True)
        else:
            is_wrong = got != wanted
        return self.wrong_values(got, wanted, is_wrong.flatten().nonzero().flatten(), tolerance, path)

    def arrays(self, actual: Any, expected: Any, path: Path) -> str:
        # The width may differ, as it may between Python's numbers, but an integer is no float.
        if actual.dtype.kind.replace("u", "i") != expected.dtype.kind.replace("u", "i"):
            return self.differs(path, "has the dtype", actual.dtype, expected.dtype)
        if problem := self.differs(path, "has the shape", actual.shape, expected.shape):
            return problem
        numpy, is_inexact = loaded("numpy"), expected.dtype.kind in "fc"
        got, wanted = numpy.asarray(actual), numpy.asarray(expected)
        tolerance = self.tolerances.find(path, expected.dtype, is_inexact)
        is_wrong = got != wanted
        if is_wrong.any() and (is_inexact or any(tolerance)):
            wide = (each.astype(numpy.result_type(each, numpy.float64)) for each in (got, wanted))
            is_wrong = ~numpy.isclose(*wide, *tolerance, equal_nan=True)
        return self.wrong_values(got, wanted, numpy.flatnonzero(is_wrong), tolerance, path)

    def wrong_values(self, got: Any, wanted: Any, places: Any, tolerance: Tolerance, path: Path) -> str:
        """Takes tensors or arrays, and the places of the wrong values in their flattened form."""
        if len(places) == 0:
            return ""
        shape, got, wanted = tuple(wanted.shape), got.reshape(-1), wanted.reshape(-1)
        limit = (
            f" (relative tolerance {tolerance.relative:g}, absolute {tolerance.absolute:g})" if any(tolerance) else ""
        )
        lines = [f"{self.name(path)} has wrong values: {len(places)} of {len(wanted)}{limit}"]

        def show(place: int) -> str:
            index, rest = [], place
            for length in reversed(shape):
                index.append(rest % length)
                rest //= length
            return f"{index[::-1]} is {_show_number(got[place])}, expected {_show_number(wanted[place])}"

        lines += map(show, places[:MOST_EXAMPLES].tolist())
        if len(places) > MOST_EXAMPLES and isinstance(wanted[0].item(), float | complex):
            lines.append("the farthest: " + show(int(places[abs(got[places] - wanted[places]).argmax()])))
        return "\n".join(lines)


def _show_number(element: Any) -> str:
    value = element.item()
    is_narrow = isinstance(value, float) and _type_name(element.dtype) != "float64"
    return f"{value:.9g}" if is_narrow else repr(value)


def _is_bundle(value: Any) -> bool:
    """Tells a container of a kernel's arguments from a list or dict that is one argument."""
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return any(is_tensor(each) or is_array(each) for each in items)
    return isinstance(value, tuple)


def _changed_paths(before: Any, after: Any, path: Path = ()) -> Iterator[Path]:
    if _is_bundle(after) and type(before) is type(after) and _parts_of(before).keys() == _parts_of(after).keys():
        for key, part in _parts_of(after).items():
            yield from _changed_paths(before[key], part, (*path, key))
    elif Comparison(EXACT).mismatch(after, before):
        yield path


def changed_parts(generated: object, after_reference: object) -> list[Path]:
    """Returns the paths of the arguments that the reference has changed."""
    return list(_changed_paths(contents_of(generated), contents_of(after_reference)))


def mismatch_in_input(after_kernel: object, after_reference: object, paths: list[Path], tolerances: Tolerances) -> str:
    """Compares only the arguments at these paths, so that a kernel may use the others as scratch space."""
    comparison, both = Comparison(tolerances, "the input"), (contents_of(after_kernel), contents_of(after_reference))
    for path in paths:
        actual, expected = both
        for key in path:
            actual, expected = _parts_of(actual).get(key), expected[key]
        if problem := comparison.mismatch(actual, expected, path):
            return "after the call, " + problem
    return ""


def is_argument(output: object, data: object) -> bool:
    """Tells whether the output equals the input, or one of the tensors, arrays or lists in it."""
    output, data = contents_of(output), contents_of(data)
    candidates = [data, *(_parts_of(data).values() if _is_bundle(data) else ())]
    return any(
        not isinstance(each, numbers.Number) and not Comparison(EXACT).mismatch(output, each) for each in candidates
    )

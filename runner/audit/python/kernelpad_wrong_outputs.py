"""Makes wrong outputs from a right one, to see whether a task's checker refuses them."""

from __future__ import annotations

import cmath
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from kernelpad_shared import is_array, is_tensor, loaded

# A container with more members than this holds rows or values, and not separate outputs or arguments.
MOST_MEMBERS = 16


def members_of(value: Any) -> list[Any] | None:
    """Returns None for what is no container."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name) for field in dataclasses.fields(value) if field.init]
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else None


def _with_members(value: Any, members: list[Any]) -> Any:
    if isinstance(value, dict):
        return dict(zip(value, members, strict=True))
    if isinstance(value, list | tuple):
        return getattr(type(value), "_make", type(value))(members)
    names = [field.name for field in dataclasses.fields(value) if field.init]
    return dataclasses.replace(value, **dict(zip(names, members, strict=True)))


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    members = members_of(value)
    return change(value) if members is None else _with_members(value, [_map_leaves(each, change) for each in members])


def leaves_of(value: Any) -> list[Any]:
    members = members_of(value)
    return [value] if members is None else [leaf for each in members for leaf in leaves_of(each)]


def _is_scalar(leaf: object) -> bool:
    numpy = loaded("numpy")
    return isinstance(leaf, int | float | complex) or bool(numpy and isinstance(leaf, numpy.number | numpy.bool_))


def has_numbers(leaf: Any) -> bool:
    if is_tensor(leaf) or is_array(leaf):
        return 0 not in leaf.shape and (is_tensor(leaf) or leaf.dtype.kind in "biufc")
    return _is_scalar(leaf)


def has_fractions(leaf: Any) -> bool:
    if not has_numbers(leaf):
        return False
    if is_tensor(leaf):
        return bool(leaf.is_floating_point() or leaf.is_complex())
    return leaf.dtype.kind in "fc" if hasattr(leaf, "dtype") else isinstance(leaf, float | complex)


def _edited(leaf: Any, edit: Callable[[Any], Any]) -> Any:
    """`edit` gets the numbers in double precision, with 0 for those that are not finite. These stay as they were."""
    if _is_scalar(leaf):
        wide = leaf.item() if hasattr(leaf, "item") else leaf
        return type(leaf)(edit(wide)) if cmath.isfinite(wide) else leaf
    library = loaded("torch" if is_tensor(leaf) else "numpy")
    convert = library.Tensor.to if is_tensor(leaf) else library.ndarray.astype
    wide = convert(leaf, library.complex128 if "complex" in str(leaf.dtype) else library.float64)
    is_finite = library.isfinite(wide)
    return convert(library.where(is_finite, edit(library.where(is_finite, wide, 0)), wide), leaf.dtype)


def zeroed(output: Any) -> Any:
    def zeros(leaf: Any) -> Any:
        if is_tensor(leaf) or is_array(leaf):
            return loaded("torch" if is_tensor(leaf) else "numpy").zeros_like(leaf)
        return type(leaf)(0) if _is_scalar(leaf) else leaf

    return _map_leaves(output, zeros)


def scaled(output: Any, factor: float) -> Any:
    return _map_leaves(output, lambda leaf: _edited(leaf, lambda wide: wide * factor) if has_fractions(leaf) else leaf)


def rounded(output: Any, bits: int) -> Any:
    """Keeps that many significant bits, by Veltkamp's splitting."""

    def shorten(wide: Any) -> Any:
        shifted = wide * (2.0 ** (53 - bits) + 1)
        return shifted - (shifted - wide)

    return _map_leaves(output, lambda leaf: _edited(leaf, shorten) if has_fractions(leaf) else leaf)


def _far_from(values: Any, peak: float) -> Any:
    """Each value moves by half of the largest or more, and still fits its type."""
    return (abs(values) <= peak / 2) * peak


def _spoil_last_row(wide: Any) -> Any:
    if _is_scalar(wide):
        return _far_from(wide, abs(wide) or 1)
    row = (-1,) * max(wide.ndim - 1, min(wide.ndim, 1))
    wide[row] = _far_from(wide[row], float(abs(wide).max()) or 1)
    return wide


def with_last_rows_spoilt(output: Any) -> Any:
    members = members_of(output)
    if not members:
        return _edited(output, _spoil_last_row) if has_numbers(output) else output
    if not _is_table(output, members):
        return _with_members(output, [with_last_rows_spoilt(each) for each in members])
    peak = max((abs(leaf) for leaf in leaves_of(output) if _is_scalar(leaf) and cmath.isfinite(leaf)), default=0) or 1

    def spoil(leaf: Any) -> Any:
        return _edited(leaf, lambda wide: _far_from(wide, peak)) if _is_scalar(leaf) else with_last_rows_spoilt(leaf)

    return _with_members(output, [*members[:-1], _map_leaves(members[-1], spoil)])


def _is_table(value: object, members: list[Any]) -> bool:
    return len(members) > MOST_MEMBERS or (isinstance(value, list) and all(map(_is_scalar, leaves_of(value))))


def each_last_row_spoilt(output: Any) -> Iterator[Any]:
    """Spoils one of several outputs at a time, since a checker may look at only some of them."""
    members = members_of(output)
    if members and not _is_table(output, members):
        for index, member in enumerate(members):
            for spoilt in each_last_row_spoilt(member):
                yield _with_members(output, [*members[:index], spoilt, *members[index + 1 :]])
    else:
        yield with_last_rows_spoilt(output)


def each_cut_short(output: Any) -> Iterator[Any]:
    """Drops the last member of one list or tuple at a time. Of a table's rows, only the last one is shortened."""
    members = members_of(output)
    if not members:
        return
    if type(output) in (list, tuple) and len(members) > 1 and any(map(has_numbers, leaves_of(members[-1]))):
        yield output[:-1]
    for index in range(len(members) - 1 if _is_table(output, members) else 0, len(members)):
        for shorter in each_cut_short(members[index]):
            yield _with_members(output, [*members[:index], shorter, *members[index + 1 :]])

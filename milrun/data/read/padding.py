"""Bags that were padded to one size, with a mask or their lengths to say which rows are instances."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools
from milrun.data.read.names import name_key
from milrun.data.read.reading import Reading

_MASKS = (
    "mask",
    "masks",
    "attention mask",
    "instance mask",
    "valid",
    "valid mask",
    "padding mask",
    "pad mask",
)
SIZE_NAMES = ("lengths", "length", "sizes", "bag sizes", "bag lengths", "n instances", "num instances")
PADDING_NAMES = (*_MASKS, *SIZE_NAMES)


def padding_array(arrays: Mapping[str, Any], unused: list[str], shape: tuple[int, ...]) -> str | None:
    """Name the array that says which rows of features of this shape are padding."""
    for key in unused:
        size = math.prod(arrays[key].shape)
        if name_key(key) in _MASKS and size == math.prod(shape[:-1]) and arrays[key].dtype.kind in "biuf":
            return key
        if name_key(key) in SIZE_NAMES and len(shape) == 3 and size == shape[0]:
            return key
    return None


def real_rows(
    key: str, marks: NDArray[Any], values: NDArray[Any], shape: tuple[int, ...], reading: Reading
) -> Bools:
    """Mark the rows of `values` that are instances. What True means varies, so the values decide."""
    if name_key(key) in SIZE_NAMES:
        if marks.dtype.kind not in "iuf" or not ((marks >= 0) & (marks <= shape[1])).all():
            raise reading.error(f"'{key}' is not each bag's length, up to {shape[1]}. Use --drop {key!r}.")
        real = (np.arange(shape[1]) < marks.reshape(-1, 1)).ravel()
    else:
        marked = marks.ravel() != 0
        sides = [
            rows
            for rows in ([~marked, marked] if "pad" in name_key(key) else [marked, ~marked])
            if rows.any()
        ]
        real = (
            _in_a_stack(key, sides, values, shape[1], reading)
            if len(shape) == 3
            else _in_a_matrix(key, sides, values, reading)
        )
    if not real.all():
        reading.note("padding", f"Rows that '{key}' marks as padding are left out.")
    return real


def _in_a_stack(key: str, sides: list[Bools], values: NDArray[Any], size: int, reading: Reading) -> Bools:
    likely = [rows for rows in sides if _all_alike(values[~rows])]
    likely = likely or [rows for rows in sides if _come_first(rows, size)]
    if not likely:
        raise reading.error(
            f"'{key}' may mark padding, but it is unclear which rows are instances. Save the instances "
            f"alone, or use every row with --drop {key!r}."
        )
    return likely[0]


def _in_a_matrix(key: str, sides: list[Bools], values: NDArray[Any], reading: Reading) -> Bools:
    """Here a mask more often marks a tumour or a split, so only blank rows are taken for padding."""
    for rows in sides:
        if not np.nan_to_num(values[~rows]).any():
            return rows
    reading.note("mask-unused", f"'{key}' is not used, as the rows that it would leave out are not blank.")
    return np.ones(len(values), dtype=bool)


def warn_of_unmarked_padding(values: NDArray[Any], size: int, reading: Reading) -> None:
    """Warn if bags of one size, which have no mask, end in rows of zeros."""
    blank = ~np.nan_to_num(values).any(axis=1)
    if size > 1 and blank.sum() > 1 and _come_first(~blank, size):
        reading.warn(
            "unmarked-padding",
            f"{blank.sum():,} rows of zeros at the ends of bags look like padding, but are used. "
            "If they are padding, save a `mask` that is true for the real rows.",
        )


def _all_alike(rows: NDArray[Any]) -> bool:
    return np.array_equal(rows, np.broadcast_to(rows[:1], rows.shape), equal_nan=True)


def _come_first(real: Bools, size: int) -> bool:
    of_bags = real.reshape(-1, size)
    return bool(of_bags[:, 0].all() and (of_bags[:, 1:] <= of_bags[:, :-1]).all())

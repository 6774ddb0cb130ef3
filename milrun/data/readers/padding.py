"""Bags that were padded to one size, with a mask or their lengths to say which rows are instances."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools
from milrun.data.spec import option
from milrun.data.tables.instances import Request
from milrun.data.tables.names import name_key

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


def padding_array(arrays: dict[str, Any], unused: list[str], shape: tuple[int, ...]) -> str | None:
    """The name of the array that says which rows of features of this shape are padding."""
    for key in unused:
        size = math.prod(arrays[key].shape)
        if name_key(key) in _MASKS and size == math.prod(shape[:-1]) and arrays[key].dtype.kind in "biuf":
            return key
        if name_key(key) in SIZE_NAMES and len(shape) == 3 and size == shape[0]:
            return key
    return None


def real_rows(
    key: str, marks: NDArray[Any], values: NDArray[Any], shape: tuple[int, ...], request: Request
) -> Bools:
    """Which rows of `values` are instances. Libraries differ on what True means, so the values decide."""
    if name_key(key) in SIZE_NAMES:
        if marks.dtype.kind not in "iuf" or not ((marks >= 0) & (marks <= shape[1])).all():
            raise request.error(
                f"'{key}' is not each bag's length, up to {shape[1]}. Use {option('drop', key)}."
            )
        real = (np.arange(shape[1]) < marks.reshape(-1, 1)).ravel()
    else:
        marked = marks.ravel() != 0
        sides = [
            rows
            for rows in ([~marked, marked] if "pad" in name_key(key) else [marked, ~marked])
            if rows.any()
        ]
        real = (
            _in_a_stack(key, sides, values, shape[1], request)
            if len(shape) == 3
            else _in_a_matrix(key, sides, values, request)
        )
    if not real.all():
        request.caution(f"Rows that '{key}' marks as padding are left out.")
    return real


def _in_a_stack(key: str, sides: list[Bools], values: NDArray[Any], size: int, request: Request) -> Bools:
    likely = [rows for rows in sides if _all_alike(values[~rows])]
    likely = likely or [rows for rows in sides if _come_first(rows, size)]
    if not likely:
        raise request.error(
            f"'{key}' may mark padding, but it is unclear which rows are instances. Save the instances "
            f"alone, or use every row with {option('drop', key)}."
        )
    return likely[0]


def _in_a_matrix(key: str, sides: list[Bools], values: NDArray[Any], request: Request) -> Bools:
    """Here a mask more often marks a tumour or a split, so only blank rows are taken for padding."""
    for rows in sides:
        if not np.nan_to_num(values[~rows]).any():
            return rows
    request.caution(f"'{key}' is not used, as the rows that it would leave out are not blank.")
    return np.ones(len(values), dtype=bool)


def warn_of_unmarked_padding(values: NDArray[Any], size: int, request: Request) -> None:
    """For bags of one size with no mask."""
    blank = ~np.nan_to_num(values).any(axis=1)
    if size > 1 and blank.sum() > 1 and _come_first(~blank, size):
        request.warn(
            f"{blank.sum():,} rows of zeros at the ends of bags look like padding, but are used. "
            "If they are padding, save a `mask` that is true for the real rows."
        )


def _all_alike(rows: NDArray[Any]) -> bool:
    return np.array_equal(rows, np.broadcast_to(rows[:1], rows.shape), equal_nan=True)


def _come_first(real: Bools, size: int) -> bool:
    of_bags = real.reshape(-1, size)
    return bool(of_bags[:, 0].all() and (of_bags[:, 1:] <= of_bags[:, :-1]).all())

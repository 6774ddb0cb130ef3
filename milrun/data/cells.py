"""What the text of a cell means, and which cells are the same."""

from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Ints
from milrun.core.class_order import as_number
from milrun.data.read.names import appearance

Value = TypeVar("Value", bound=Hashable)


def label_key(label: str) -> float | str:
    """What two spellings of one class share, as 1, 1.0 and +1 do, and Yes and yes."""
    number = loose_number(label)
    return appearance(label).casefold() if number is None or abs(number) >= 2**53 else number


def loose_number(text: str) -> float | None:
    """The number that a text spells with either decimal mark, or None."""
    return as_number(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def encode(cells: Iterable[Value]) -> tuple[list[Value], Ints]:
    """The distinct cells in order of first appearance, and each cell's position among them."""
    given = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    positions = {cell: position for position, cell in enumerate(dict.fromkeys(given))}
    return list(positions), np.fromiter(map(positions.__getitem__, given), np.intp, len(given))


def value_of_each(owners: Ints, column: NDArray[Any]) -> NDArray[Any] | None:
    """Each bag's value of a column with one for each row, or None if it varies within a bag."""
    of_bag = np.empty(owners.max() + 1, dtype=column.dtype)
    of_bag[owners] = column
    return of_bag if same_cells(of_bag[owners], column).all() else None


def same_cells(first: NDArray[Any], second: NDArray[Any]) -> Bools:
    """Compare two arrays cell by cell. NaN is the same as NaN."""
    equal = first == second
    return equal | (np.isnan(first) & np.isnan(second)) if first.dtype.kind == "f" else equal

"""Keeping, while a table is read, the columns that are no measurements but may describe whole bags."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats
from milrun.data.tables.instances import Columns, as_texts
from milrun.data.tables.names import is_split_name


class OtherColumns:
    """A column is given up as soon as it varies within a bag, so instances' own names cost no memory."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        aside = (columns.dropped | columns.nominal.keys()) - set(columns.roles.values())
        self.blocks: dict[int, list[NDArray[Any]]] = {position: [] for position in aside}
        self.given_up: set[int] = set()

    def watched(self, with_text: Iterable[int], numbers_so_far: Callable[[int], Floats]) -> list[int]:
        """The columns to `add` from the next block, in which those at these positions have shown text."""
        for position in set(with_text) - self.given_up - self.blocks.keys():
            self.blocks[position] = [np.array(as_texts(numbers_so_far(position)), dtype=object)]
        return list(self.blocks)

    def add(self, position: int, cells: NDArray[Any], bags: NDArray[Any] | None, used: Bools) -> None:
        """`cells` are those of the block's `used` rows, and `bags` names the bags of all its rows."""
        self.blocks[position].append(cells)
        if is_split_name(self.columns.names[position]):  # If it varies, bags may have been merged.
            return
        if bags is not None and ((cells[1:] != cells[:-1]) & (bags[used][1:] == bags[used][:-1])).any():
            del self.blocks[position]
            self.given_up.add(position)

    def joined(self) -> dict[str, NDArray[Any]]:
        whole = {self.columns.header(p): np.concatenate(self.blocks[p]) for p in sorted(self.blocks)}
        return {header: cells for header, cells in whole.items() if cells.any()}

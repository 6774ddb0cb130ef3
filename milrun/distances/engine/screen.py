"""Approximate squared distances from one matrix product, and how far to trust them."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from milrun.core.arrays import Floats, Ints, Reals
from milrun.core.bags import Bags
from milrun.distances.engine.blocks import Block, central_point

Precision = type[np.float32] | type[np.float64]


@dataclass(frozen=True, eq=False)
class Placement:
    """A shift and a factor for all instances, so that float32 keeps the most of their differences."""

    centre: Floats
    factor: float = 1.0

    @classmethod
    def around(cls, *collections: Bags) -> Placement:
        """Centre the instances, and scale them by a power of two so that no square overflows or vanishes."""
        centre = central_point(*collections)
        reach = max(max(bags.instances.max(), -bags.instances.min()) for bags in collections)
        return cls(centre, 2.0 ** min(40 - int(np.frexp(reach)[1]), 1000))

    def place(self, block: Block, precision: Precision) -> PlacedBlock:
        table = np.empty((len(block.rows), len(self.centre) + 2), precision)
        with np.errstate(over="ignore", under="ignore"):
            for piece in block.pieces(128):
                values = block.instances(piece)
                values -= self.centre
                values *= self.factor
                table[piece, :-2] = values
                table[piece, -1] = np.einsum("ij,ij->i", values, values)
        table[:, -2] = 1
        return PlacedBlock(block, table)


@dataclass(frozen=True, eq=False)
class PlacedBlock:
    """A block's instances as rows (x, 1, |x|^2), whose products with rows (-2y, |y|^2, 1) are |x - y|^2.

    A product is within `rate * (|x| + |y|)^2` of the exact value d^2. Since |y| <= |x| + d, that is at most
    `rate * (8 |x|^2 + 2 d^2)`, so an outlier loosens no bound but its own.
    """

    block: Block
    table: Reals

    def partners(self, rows: slice | Ints = slice(None)) -> Reals:
        """Give the same instances as rows (-2y, |y|^2, 1)."""
        table = self.table[rows]
        partners = table * -2
        partners[:, -2], partners[:, -1] = table[:, -1], 1
        return partners

    @cached_property
    def rate(self) -> float:
        return error_rate(self.table.shape[1] - 2, self.table.dtype.type)

    @cached_property
    def slack(self) -> Reals:
        """The part of each instance's margin that does not grow with the distance."""
        underflow = self.table.shape[1] * 16 * np.finfo(self.table.dtype).tiny
        return self.table[:, -1] * (18 * self.rate) + underflow

    @cached_property
    def bag_slack(self) -> Reals:
        return np.maximum.reduceat(self.slack, self.block.starts)

    def margin(self, estimate: Reals, slack: Reals) -> Reals:
        """Give the gap between two products beyond which the exact distances are in the same order.

        Either can be wrong, so it is twice the error bound, plus an eighth for the margin's own rounding.
        """
        return estimate * (4.5 * self.rate) + slack


def error_rate(n_features: int, precision: Precision) -> float:
    """Bound the relative error: a rounding for each term and a few more, in the screen and when exact."""
    return (n_features + 8) * (float(np.finfo(precision).eps) + float(np.finfo(np.float64).eps))


class TileBuffer(threading.local):
    """Holds one table at a time for each thread: asking for another overwrites the last.

    Fresh memory for each tile would cost up to a third of the time.
    """

    def __init__(self) -> None:
        self._bytes = np.empty(0, np.uint8)

    def table(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Reals:
        n_bytes = shape[0] * shape[1] * dtype.itemsize
        if len(self._bytes) < n_bytes:
            self._bytes = np.empty(2 * n_bytes, np.uint8)  # Later tiles can be a little larger.
        return self._bytes[:n_bytes].view(dtype).reshape(shape)

    def products(self, rows: Reals, columns: Reals) -> Reals:
        return np.matmul(rows, columns.T, out=self.table((len(rows), len(columns)), rows.dtype))

    def copy(self, table: Reals) -> Reals:
        copy = self.table(table.shape, table.dtype)
        copy[...] = table
        return copy

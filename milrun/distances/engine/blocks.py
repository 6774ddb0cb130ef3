"""Cutting bags into blocks. A pair of blocks is one tile of the work."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints, Reals
from milrun.core.bags import Bags


@dataclass(frozen=True, eq=False)
class Block:
    """Some bags in ascending order of size. Its rows are their instances, bag after bag."""

    bags: Bags
    positions: Ints

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def sizes(self) -> Ints:
        return self.bags.sizes[self.positions]

    @cached_property
    def n_instances(self) -> int:
        """In the bags, whether or not the block has a row for each."""
        return int(self.bags.sizes[self.positions].sum())

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def rows(self) -> Ints:
        return self.bags.rows(self.positions)

    @cached_property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def runs(self) -> list[tuple[slice, slice, int]]:
        """The bags, their rows and their size, for each run of equal-sized bags."""
        edges = [0, *(np.flatnonzero(np.diff(self.sizes)) + 1).tolist(), len(self)]
        offsets = [*self.starts.tolist(), len(self.rows)]
        return [(slice(a, b), slice(offsets[a], offsets[b]), int(self.sizes[a])) for a, b in pairwise(edges)]

    def instances(self, rows: slice | Ints = slice(None)) -> Floats:
        """Copy these rows' values."""
        return self.bags.instances.take(self.rows[rows], axis=0).astype(np.float64, copy=False)

    def pieces(self, tile_rows: int) -> list[slice]:
        """Cut the rows into even parts of at most `tile_rows`."""
        count = -(-len(self.rows) // tile_rows)
        return [slice(a, b) for a, b in pairwise(len(self.rows) * k // count for k in range(count + 1))]

    def by_size(self, table: Reals) -> Iterator[tuple[slice, Reals]]:
        """Yield a table that has a row per instance as one (bags, size, columns) array for each run."""
        for bags, rows, size in self.runs:
            yield bags, table[rows].reshape(-1, size, table.shape[1])

    def reduce(self, operation: np.ufunc, table: Reals) -> Reals:
        """Reduce a row per instance, or per instance of one piece, to a row per bag."""
        if len(table) == len(self):
            return table
        if not table.flags.c_contiguous:
            return operation.reduceat(table.T, self.starts, axis=1).T
        if len(self) == 1:
            return operation.reduce(table, axis=0, keepdims=True)
        # Down the rows, reshaping is many times faster than reduceat.
        reduced = np.empty((len(self), table.shape[1]), table.dtype)
        for bags, run in self.by_size(table):
            operation.reduce(run, axis=1, out=reduced[bags])
        return reduced

    def spread(self, table: Reals) -> Reals:
        """Repeat a row per bag so that it broadcasts against a row per instance."""
        return table if len(self) in (1, len(self.rows)) else np.repeat(table, self.sizes, axis=0)

    def with_copies(self, table: Reals) -> tuple[Block, Reals]:
        """Give the block and a table of its rows, with any repeated instances that it leaves out put back."""
        return self, table

    def holds_copies_of(self, other: Block) -> Bools | None:
        """Mark which bags are known to hold each of the other's rows, in shape (rows, bags), if any do."""
        return None


def cut(bags: Bags, tile_rows: int) -> list[Block]:
    """Cut the bags into blocks of at most `tile_rows` instances. A larger bag gets a block to itself."""
    order = np.argsort(bags.sizes, kind="stable")
    offsets = np.concatenate([[0], np.cumsum(bags.sizes[order])])
    blocks, first = [], 0
    while first < len(bags):
        last = max(first + 1, int(np.searchsorted(offsets, offsets[first] + tile_rows, side="right")) - 1)
        blocks.append(Block(bags, order[first:last]))
        first = last
    return blocks


def strips(n_left: int, n_right: int | None, length: int = 8) -> list[tuple[int, range]]:
    """List tasks of one left block and a few right ones, largest first. No right means the upper triangle."""
    end = n_left if n_right is None else n_right
    return [
        (left, range(first, min(first + length, end)))
        for left in reversed(range(n_left))
        for first in range(left if n_right is None else 0, end, length)
    ]


def central_point(*collections: Bags) -> Floats:
    """Find a point amid the instances that outliers do not drag. Products about it lose the fewest digits."""
    sample = np.concatenate([bags.instances[:: 1 + len(bags.instances) // 64] for bags in collections])
    return np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)


def true_cells(mask: Bools) -> tuple[Ints, Ints]:
    """Do what `np.nonzero` does for a table, several times faster."""
    cells = np.flatnonzero(mask)
    rows = cells // mask.shape[1]
    cells -= rows * mask.shape[1]
    return rows, cells

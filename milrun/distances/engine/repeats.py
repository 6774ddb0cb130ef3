"""Instances that occur more than once. Each copy ties with the others, so a screen cannot rule any out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints, Reals
from milrun.core.bags import Bags
from milrun.distances.engine.blocks import Block

ONLY_ONCE = -1
_COMPARED_AT_ONCE = 1 << 16  # Values.


def copy_ids(*collections: Bags) -> list[Ints] | None:
    """Number the instances so that only equal ones share a number. Give None if none is repeated.

    An instance with no copy gets ONLY_ONCE. Equal instances have equal weighted sums, so sorting by one
    brings them together. A different instance with the same sum can come between two copies. They then go
    unnoticed, which costs only time.
    """
    weights = np.cos(np.arange(collections[0].n_features))
    with np.errstate(all="ignore"):
        sums = np.concatenate([np.einsum("ij,j->i", bags.instances, weights) for bags in collections])
    ascending = np.sort(sums)
    same_as_next = ascending[1:] == ascending[:-1]
    if not same_as_next.any():
        return None
    order = np.argsort(sums, kind="stable")
    suspects, step = np.flatnonzero(same_as_next), 1 + _COMPARED_AT_ONCE // len(weights)
    for first in range(0, len(suspects), step):
        some = suspects[first : first + step]
        same_as_next[some] = (_rows(collections, order[some]) == _rows(collections, order[some + 1])).all(
            axis=1
        )
    runs = np.concatenate([[0], np.cumsum(~same_as_next)])
    ids = np.empty_like(order)
    ids[order] = np.where(np.bincount(runs)[runs] > 1, runs, ONLY_ONCE)
    return np.split(ids, np.cumsum([len(bags.instances) for bags in collections])[:-1])


def _rows(collections: tuple[Bags, ...], rows: Ints) -> Floats:
    """Copy these rows, counting through all the collections."""
    values, first = np.empty((len(rows), collections[0].n_features)), 0
    for bags in collections:
        inside = (first <= rows) & (rows < first + len(bags.instances))
        values[inside] = bags.instances[rows[inside] - first]
        first += len(bags.instances)
    return values


@dataclass(frozen=True, eq=False)
class DistinctBlock(Block):
    """A block that has each of a bag's instances once, as a copy changes no distance to the nearest."""

    ids: Ints  # Of all the instances of `bags`, from `copy_ids`.

    @classmethod
    def of(cls, block: Block, ids: Ints) -> DistinctBlock:
        """Leave out the repeats. Bags that are then equally large go side by side, to be reduced together."""
        order = np.argsort(cls(block.bags, block.positions, ids).sizes, kind="stable")
        return cls(block.bags, block.positions[order], ids)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self._whole.owners[self._stand_ins[0]])

    @cached_property
    def rows(self) -> Ints:
        return self._whole.rows[self._stand_ins[0]]

    def with_copies(self, table: Reals) -> tuple[Block, Reals]:
        return self._whole, table[self._stand_ins[1]]

    def holds_copies_of(self, other: Block) -> Bools | None:
        assert isinstance(other, DistinctBlock)
        (ids, which), theirs = self._distinct_ids, other.ids[other.rows]
        places = np.searchsorted(ids, theirs).clip(max=len(ids) - 1)
        found = (ids[places] == theirs) & (theirs != ONLY_ONCE)
        if not found.any():
            return None
        holders = np.zeros((len(ids), len(self)), bool)
        holders[which, self.owners] = True
        return holders[places] & found[:, None]

    @cached_property
    def _whole(self) -> Block:
        return Block(self.bags, self.positions)

    @cached_property
    def _stand_ins(self) -> tuple[Ints, Ints]:
        """The whole block's rows that are kept; and for each of its rows, which of those equals it."""
        whole = self._whole
        ids = self.ids[whole.rows]
        keys = np.where(ids == ONLY_ONCE, -1 - np.arange(len(ids)), ids * len(whole) + whole.owners)
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        return np.unique(firsts[which], return_inverse=True)

    @cached_property
    def _distinct_ids(self) -> tuple[Ints, Ints]:
        return np.unique(self.ids[self.rows], return_inverse=True)

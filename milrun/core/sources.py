"""Bag sources that copy nothing: a list of arrays, and subsets, poolings and joins of other sources."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints, Reals
from milrun.core.bags import Bags, BagSource
from milrun.core.summaries import Summaries


@dataclass(frozen=True, eq=False)
class BagList(BagSource):
    """An array for each bag, each in its own precision."""

    arrays: Sequence[Reals]

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(array) for array in self.arrays], dtype=np.intp)

    @property
    def n_features(self) -> int:
        return self.arrays[0].shape[1]

    def __getitem__(self, position: int) -> Reals:
        return self.arrays[position]


@dataclass(frozen=True, eq=False)
class Regrouped(BagSource):
    """Bag i holds the instances of the parent's bags `members[i]`: one for a subset, several when pooled."""

    parent: BagSource
    members: Sequence[Ints] | Ints

    @cached_property
    def sizes(self) -> Ints:
        return np.array([self.parent.sizes[own].sum() for own in self.members], dtype=np.intp)

    @property
    def n_features(self) -> int:
        return self.parent.n_features

    def __getitem__(self, position: int) -> Reals:
        return _stacked([self.parent[member] for member in self.members[position]])

    @property
    def annotation_names(self) -> frozenset[str]:
        return self.parent.annotation_names

    def annotation(self, name: str, position: int) -> NDArray[Any]:
        return _stacked([self.parent.annotation(name, member) for member in self.members[position]])

    @cached_property
    def summaries(self) -> Summaries:
        parts = (self.parent.summaries.take(own) for own in self.members)
        return Summaries.join(part if len(part.sizes) == 1 else part.merged() for part in parts)

    @cached_property
    def bag_keys(self) -> list[str]:
        keys = [[self.parent.bag_keys[member] for member in own] for own in self.members]
        return [
            own[0] if len(own) == 1 else hashlib.sha256("".join(own).encode()).hexdigest() for own in keys
        ]

    def roots(self) -> list[BagSource]:
        return self.parent.roots()


@dataclass(frozen=True, eq=False)
class Joined(BagSource):
    """The bags of one source, then those of another."""

    first: BagSource
    second: BagSource

    @cached_property
    def sizes(self) -> Ints:
        return np.concatenate([self.first.sizes, self.second.sizes])

    @property
    def n_features(self) -> int:
        return self.first.n_features

    def __getitem__(self, position: int) -> Reals:
        source, own = self._locate(position)
        return source[own]

    @property
    def annotation_names(self) -> frozenset[str]:
        return self.first.annotation_names & self.second.annotation_names

    def annotation(self, name: str, position: int) -> NDArray[Any]:
        source, own = self._locate(position)
        return source.annotation(name, own)

    @cached_property
    def summaries(self) -> Summaries:
        return Summaries.join([self.first.summaries, self.second.summaries])

    @cached_property
    def bag_keys(self) -> list[str]:
        return self.first.bag_keys + self.second.bag_keys

    def roots(self) -> list[BagSource]:
        return self.first.roots() + self.second.roots()

    def _locate(self, position: int) -> tuple[BagSource, int]:
        return (
            (self.first, position)
            if position < len(self.first)
            else (self.second, position - len(self.first))
        )


def join(first: BagSource, second: BagSource) -> BagSource:
    """Packed bags stay packed, since stored runs know them by the digest of one array."""
    both = Joined(first, second)
    if not (isinstance(first, Bags) and isinstance(second, Bags)):
        return both
    annotations = {
        name: np.concatenate([first.annotations[name], second.annotations[name]])
        for name in both.annotation_names
    }
    return Bags.from_sizes(np.concatenate([first.instances, second.instances]), both.sizes, annotations)


def _stacked(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

"""Changes to every instance's features, and bags that are seen through such a change."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints, Reals, digest_arrays
from milrun.core.bags import Bags, BagSource
from milrun.core.cache import Cache
from milrun.core.summaries import Summaries


class Transform(ABC):
    """A change to the features of one bag at a time.

    A transform that learns from data, as `Scale` does, is fitted on each fold's training bags. The others
    need no fit, so reading can apply them without any leak.
    """

    needs: tuple[str, ...] = ()  # The annotations that `apply_to` takes after the instances.

    @property
    @abstractmethod
    def key(self) -> str:
        """Spell out all that the result depends on, besides the bag."""

    @abstractmethod
    def apply_to(self, instances: Reals, /, *annotations: NDArray[Any]) -> Reals:
        """Give one bag's new features, without changing `instances`."""

    def feature_names(self, names: Sequence[str]) -> list[str]:
        """Name the new features, given the old ones' names."""
        return list(names)


@dataclass(frozen=True, eq=False)
class Transformed(BagSource):
    """Another source's bags, each transformed when it is read."""

    parent: BagSource
    transform: Transform
    cache: Cache | None = field(default=None, repr=False)  # For the summaries, which take a pass to make.

    @property
    def sizes(self) -> Ints:
        return self.parent.sizes

    @cached_property
    def n_features(self) -> int:  # type: ignore[override]
        return len(self.transform.feature_names([""] * self.parent.n_features))

    def __getitem__(self, position: int) -> Reals:
        return self.transform.apply_to(self.parent[position], *self._needed(position))

    @property
    def annotation_names(self) -> frozenset[str]:
        return self.parent.annotation_names

    def annotation(self, name: str, position: int) -> NDArray[Any]:
        return self.parent.annotation(name, position)

    @cached_property
    def bag_data(self) -> Mapping[str, NDArray[Any]]:
        return self.parent.bag_data

    @cached_property
    def bag_keys(self) -> list[str]:
        parts = (
            f"{key} {self.transform.key} {digest_arrays(*self._needed(position))}"
            for position, key in enumerate(self.parent.bag_keys)
        )
        return [hashlib.sha256(part.encode()).hexdigest() for part in parts]

    @cached_property
    def summaries(self) -> Summaries:
        key = f"transformed summaries {self.digest}"
        if self.cache is not None and (known := self.cache.get(key)) is not None:
            return Summaries(self.sizes, *known)
        made = Summaries.join(Summaries.of_stack(bag[None]) for bag in self)
        if self.cache is not None:
            self.cache.put(key, np.array([made.lows, made.highs, made.means, made.variances]))
        return made

    def roots(self) -> list[BagSource]:
        return self.parent.roots()

    def _needed(self, position: int) -> list[NDArray[Any]]:
        return [self.parent.annotation(name, position) for name in self.transform.needs]


def transformed(bags: BagSource, transform: Transform, cache: Cache | None = None) -> BagSource:
    """Transform bags in memory at once, and any others as they are read."""
    lazy = Transformed(bags, transform, cache)
    if not isinstance(bags, Bags):
        return lazy
    return Bags(lazy.packed().instances, bags.offsets, bags.annotations).with_bag_data(bags.bag_data)

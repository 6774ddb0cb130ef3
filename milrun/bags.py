"""Bags of instances, packed into one array."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.errors import UserError

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


def digest_arrays(*arrays: NDArray[Any]) -> str:
    """A key for the arrays' shapes, types and values, in order."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Bags:
    """Bag i is `instances[offsets[i]:offsets[i + 1]]`. No bag is empty."""

    instances: Floats
    offsets: Ints

    def __post_init__(self) -> None:
        # NumPy would copy an array in any other order each time that rows are taken from it.
        object.__setattr__(self, "instances", np.ascontiguousarray(self.instances))

    @classmethod
    def from_sizes(cls, instances: Floats, sizes: Sequence[int] | Ints) -> Bags:
        return cls(instances, np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp))

    @classmethod
    def singletons(cls, instances: Floats) -> Bags:
        return cls(instances, np.arange(len(instances) + 1))

    @classmethod
    def pack(cls, bags: Any, *, allow_empty_cells: bool = False) -> Bags:
        """Check and copy a sequence of 2-D arrays, or a 3-D array."""
        arrays = [_as_bag(bag, position, allow_empty_cells) for position, bag in enumerate(bags)]
        if not arrays:
            raise UserError("There are no bags.")
        for position, array in enumerate(arrays):
            if array.shape[1] != arrays[0].shape[1]:
                raise UserError(
                    f"bags[{position}] has {array.shape[1]} features, but bags[0] has {arrays[0].shape[1]}."
                )
        return cls.from_sizes(np.concatenate(arrays), [len(a) for a in arrays])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, position: int) -> Floats:
        return self.instances[self.offsets[position] : self.offsets[position + 1]]

    def __iter__(self) -> Iterator[Floats]:
        return (self[position] for position in range(len(self)))

    @property
    def n_features(self) -> int:
        return self.instances.shape[1]

    @property
    def starts(self) -> Ints:
        return self.offsets[:-1]

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Ints:
        """The bag of each instance."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def lows(self) -> Floats:
        """Each bag's smallest value of each feature, shape (bags, features)."""
        return np.minimum.reduceat(self.instances, self.starts)

    @cached_property
    def highs(self) -> Floats:
        return np.maximum.reduceat(self.instances, self.starts)

    @cached_property
    def digest(self) -> str:
        """A key for the content that sees order, for caches and results."""
        return digest_arrays(self.instances, self.offsets.astype(np.int64))

    def rows(self, positions: Ints) -> Ints:
        """The rows of `instances` that make up the given bags, in their order."""
        sizes = self.sizes[positions]
        shifts = self.starts[positions] - (np.cumsum(sizes) - sizes)
        return np.arange(sizes.sum()) + np.repeat(shifts, sizes)

    def span(self, start: int, stop: int) -> Bags:
        """Consecutive bags, with no copy of their instances."""
        offsets = self.offsets[start : stop + 1]
        return Bags(self.instances[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, positions: Ints) -> Bags:
        if len(positions) == len(self) and np.array_equal(positions, np.arange(len(self))):
            return self
        return Bags.from_sizes(self.instances[self.rows(positions)], self.sizes[positions])


def _as_bag(bag: Any, position: int, allow_empty_cells: bool) -> Floats:
    try:
        array = np.asarray(bag.toarray() if hasattr(bag, "toarray") else bag, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"bags[{position}] is not an array of numbers: {error}") from error
    if array.size == 0:
        raise UserError(f"bags[{position}] is empty. A bag needs at least one instance and one feature.")
    if array.ndim != 2:
        raise UserError(
            f"bags[{position}] has shape {array.shape}; a bag is a 2-D array of instances by features. "
            "For one instance per bag, pass X[:, None, :]."
        )
    broken = np.isinf(array) if allow_empty_cells else ~np.isfinite(array)
    if broken.any():
        row, column = np.argwhere(broken)[0]
        remedy = " An estimator fills NaN when given impute='median'." if np.isnan(array[row, column]) else ""
        raise UserError(f"bags[{position}][{row}, {column}] is {array[row, column]}.{remedy}")
    return array

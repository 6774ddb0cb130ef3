"""Bags of instances: what any source of them offers, the sources in memory, and their subsets and joins."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Floats, Ints, Reals, digest_arrays
from milrun.core.cache import Cache
from milrun.core.errors import UserError
from milrun.core.resources import require_memory
from milrun.core.state import saved
from milrun.core.summaries import Summaries
from milrun.core.version import __version__

# Annotations: what is known of each instance besides its features. No method learns from them.
COORDS = "coords"  # Shape (instances, 2).
INSTANCE_LABELS = "instance_labels"  # 1 for a telling instance, 0 for another, -1 if unknown.
INSTANCE_NAMES = "instance_names"  # Text, such as a cell's barcode or a fragment's SMILES.
IMAGE_IDS = "image_ids"  # The image that each position is in, if a bag can hold several.

_SUMMARISED_AT_ONCE = 1 << 20  # Values.


def instance_column(header: str) -> str:
    """Name the annotation that holds one of the user's columns of text, such as each cell's type."""
    return f"column:{header}"


class BagSource(ABC):
    """Bags in memory or a file per bag: whoever reads them need not know which. No bag is empty.

    Two kinds of side data go with the bags into every subset: `annotation`s, which have a row for each
    instance, and `bag_data`, which has an entry for each bag.
    """

    cache: Cache | None = None  # Of bags on disk: where what has been learnt from reading them is kept.

    @property
    @abstractmethod
    def sizes(self) -> Ints:
        """Each bag's number of instances, known without reading any."""

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    @abstractmethod
    def __getitem__(self, position: int) -> Reals:
        """One bag, instances by features, in the precision that it is kept in. Do not write to it."""

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[Reals]:
        return (self[position] for position in range(len(self)))

    @property
    def n_instances(self) -> int:
        return int(self.sizes.sum())

    @property
    def packed_bytes(self) -> int:
        return 8 * self.n_instances * self.n_features

    @property
    def annotation_names(self) -> frozenset[str]:
        """Those that every bag has."""
        return frozenset()

    def annotation(self, name: str, position: int) -> NDArray[Any]:
        """One of `annotation_names`, with a row for each instance of one bag."""
        raise KeyError(name)

    @cached_property
    def bag_data(self) -> Mapping[str, NDArray[Any]]:
        """The covariates by name: floats with NaN for a gap, or text with "". `digest` does not see them."""
        return {}

    def with_bag_data(self, bag_data: Mapping[str, NDArray[Any]]) -> Self:
        """Give the same bags these covariates in place of their own. No instance is copied."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), bag_data=dict(bag_data))
        return twin

    def bag_data_at(self, positions: Ints | slice) -> dict[str, NDArray[Any]]:
        """The covariates of some of the bags."""
        return {name: values[positions] for name, values in self.bag_data.items()}

    @cached_property
    def summaries(self) -> Summaries:
        return Summaries.join(Summaries.of_stack(bag[None]) for bag in self)

    @cached_property
    def bag_keys(self) -> list[str]:
        """A key for each bag's content as it is kept."""
        return [digest_arrays(bag) for bag in self]

    @cached_property
    def digest(self) -> str:
        """A key for all the content that sees order, for caches and results."""
        return hashlib.sha256(" ".join(self.bag_keys).encode()).hexdigest()

    def roots(self) -> list[BagSource]:
        """The sources that hold the instances, beneath any subsets and joins."""
        return [self]

    def remembered(self, what: str, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """Compute something from the instances, or for bags on disk take it from the cache if it is there."""
        cache = self.roots()[0].cache
        if cache is None:
            return compute()
        if (known := cache.get(key := f"{what} {__version__} {self.digest}")) is None:
            cache.put(key, known := compute())
        return known

    def subset(self, positions: Ints) -> BagSource:
        """The bags at these positions. Nothing is read or copied."""
        return Regrouped(self, np.asarray(positions, dtype=np.intp)[:, None])

    def packed(self) -> Bags:
        """All the bags in one array of doubles, if the memory budget allows."""
        require_memory(self.packed_bytes, f"Holding all {self.n_instances:,} instances at once")
        instances = np.empty((self.n_instances, self.n_features))
        for bag, start in zip(self, self.starts.tolist(), strict=True):
            instances[start : start + len(bag)] = bag
        return Bags.from_sizes(instances, self.sizes).with_bag_data(self.bag_data)

    @property
    def starts(self) -> Ints:
        """Each bag's first instance, counting through all the bags."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def owners(self) -> Ints:
        """The bag of each instance."""
        return np.repeat(np.arange(len(self)), self.sizes)

    if not TYPE_CHECKING:  # Hidden, so that milrun's own code must ask for `packed()`.

        def __getattr__(self, name: str) -> Any:
            """Users' programs read these of `Dataset.packed`, which for a folder is not packed until then."""
            released = name in ("instances", "offsets", "lows", "highs", "rows", "span", "take")
            if released and (packed := self.packed()) is not self:
                return vars(self).setdefault(name, getattr(packed, name))
            raise AttributeError(f"'{type(self).__name__}' has no attribute '{name}'")


@saved
@dataclass(frozen=True, eq=False)
class Bags(BagSource):
    """Bag i is `instances[offsets[i]:offsets[i + 1]]`."""

    instances: Floats
    offsets: Ints
    annotations: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # A row for each instance.

    def __post_init__(self) -> None:
        # NumPy would copy an array in any other order each time that rows are taken from it.
        object.__setattr__(self, "instances", np.ascontiguousarray(self.instances))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy leaves behind what can be computed again."""
        return Bags, (self.instances, self.offsets, self.annotations), {"bag_data": self.bag_data}

    @classmethod
    def from_sizes(
        cls, instances: Floats, sizes: Sequence[int] | Ints, annotations: Mapping[str, Any] | None = None
    ) -> Bags:
        return cls(instances, np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp), annotations or {})

    @classmethod
    def singletons(cls, instances: Floats) -> Bags:
        return cls(instances, np.arange(len(instances) + 1))

    @classmethod
    def pack(cls, bags: Any, *, allow_empty_cells: bool = False) -> Bags:
        """Check and copy a sequence of 2-D arrays, or a 3-D array."""
        arrays = checked_bags(bags, allow_empty_cells=allow_empty_cells)
        return cls.from_sizes(np.concatenate(arrays, dtype=np.float64), [len(array) for array in arrays])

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

    @property
    def annotation_names(self) -> frozenset[str]:
        return frozenset(self.annotations)

    def annotation(self, name: str, position: int) -> NDArray[Any]:
        return self.annotations[name][self.offsets[position] : self.offsets[position + 1]]

    @cached_property
    def lows(self) -> Floats:
        """Each bag's smallest value of each feature, shape (bags, features)."""
        return np.minimum.reduceat(self.instances, self.starts)

    @cached_property
    def highs(self) -> Floats:
        return np.maximum.reduceat(self.instances, self.starts)

    @cached_property
    def summaries(self) -> Summaries:
        """Bags of one size are summarised together, as there may be a million small ones."""
        order, parts = np.argsort(self.sizes, kind="stable"), []
        for alike in np.split(order, np.flatnonzero(np.diff(self.sizes[order])) + 1):
            size = int(self.sizes[alike[0]])
            step = max(1, _SUMMARISED_AT_ONCE // (size * self.n_features))
            for some in np.split(alike, range(step, len(alike), step)):
                rows = self[some[0]] if len(some) == 1 else self.instances[self.rows(some)]
                parts.append(Summaries.of_stack(rows.reshape(len(some), size, -1)))
        return Summaries.join(parts).take(np.argsort(order))

    @cached_property
    def digest(self) -> str:
        return digest_arrays(self.instances, self.offsets.astype(np.int64))

    def packed(self) -> Bags:
        return self

    def rows(self, positions: Ints) -> Ints:
        """The rows of `instances` that make up the given bags, in their order."""
        sizes = self.sizes[positions]
        shifts = self.starts[positions] - (np.cumsum(sizes) - sizes)
        return np.arange(sizes.sum()) + np.repeat(shifts, sizes)

    def split(self, per_instance: NDArray[Any]) -> list[NDArray[Any]]:
        """An array with a row for each instance, as one array for each bag."""
        return np.split(per_instance, self.starts[1:])

    def span(self, start: int, stop: int) -> Bags:
        """Consecutive bags, with no copy of their instances."""
        offsets = self.offsets[start : stop + 1]
        return Bags(self.instances[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, positions: Ints) -> Bags:
        """A packed copy of the bags at these positions."""
        if len(positions) == len(self) and np.array_equal(positions, np.arange(len(self))):
            return self
        rows = self.rows(positions)
        annotations = {name: values[rows] for name, values in self.annotations.items()}
        taken = Bags.from_sizes(self.instances[rows], self.sizes[positions], annotations)
        return taken.with_bag_data(self.bag_data_at(positions))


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
        return np.array([self.parent.sizes[members].sum() for members in self.members], dtype=np.intp)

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
    def bag_data(self) -> Mapping[str, NDArray[Any]]:
        """A pooled bag has its first member's covariates."""
        return self.parent.bag_data_at(np.array([members[0] for members in self.members], dtype=np.intp))

    @cached_property
    def summaries(self) -> Summaries:
        parts = (self.parent.summaries.take(members) for members in self.members)
        return Summaries.join(part if len(part.sizes) == 1 else part.merged() for part in parts)

    @cached_property
    def bag_keys(self) -> list[str]:
        by_bag = [[self.parent.bag_keys[member] for member in members] for members in self.members]
        return [k[0] if len(k) == 1 else hashlib.sha256("".join(k).encode()).hexdigest() for k in by_bag]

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
        source, place = self._locate(position)
        return source[place]

    @property
    def annotation_names(self) -> frozenset[str]:
        return self.first.annotation_names & self.second.annotation_names

    def annotation(self, name: str, position: int) -> NDArray[Any]:
        source, place = self._locate(position)
        return source.annotation(name, place)

    @cached_property
    def bag_data(self) -> Mapping[str, NDArray[Any]]:
        first, second = self.first.bag_data, self.second.bag_data
        return {name: np.concatenate([first[name], second[name]]) for name in first if name in second}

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
    packed = Bags.from_sizes(np.concatenate([first.instances, second.instances]), both.sizes, annotations)
    return packed.with_bag_data(both.bag_data)


def _stacked(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def checked_bags(bags: Any, *, allow_empty_cells: bool = False) -> list[Reals]:
    """What a Python caller gives as bags, as arrays of one width. Those of floats are not copied."""
    arrays = [_as_bag(bag, position, allow_empty_cells) for position, bag in enumerate(bags)]
    if not arrays:
        raise UserError("There are no bags.")
    for position, array in enumerate(arrays):
        if array.shape[1] != arrays[0].shape[1]:
            raise UserError(
                f"bags[{position}] has {array.shape[1]} features, but bags[0] has {arrays[0].shape[1]}."
            )
    return arrays


def _dense(bag: Any) -> Any:
    """Unpack a sparse matrix, and write the gaps of a DataFrame or a masked array as NaN."""
    if hasattr(bag, "toarray"):
        return bag.toarray()
    if hasattr(bag, "iloc"):
        return bag.to_numpy(np.float64, na_value=np.nan)
    return bag.astype(np.float64).filled(np.nan) if hasattr(bag, "filled") else bag


def _as_bag(bag: Any, position: int, allow_empty_cells: bool) -> Reals:
    try:
        dense = _dense(bag)
        narrow = isinstance(dense, np.ndarray) and dense.dtype in (np.float16, np.float32)
        array = np.asarray(dense, dtype=None if narrow else np.float64)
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

"""Bags that are kept as one sparse matrix, such as cells' counts of genes, and made dense one at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints, Reals, digest_arrays
from milrun.core.bags import BagSource
from milrun.core.summaries import Summaries


@dataclass(frozen=True, eq=False)
class SparseBags(BagSource):
    """Bag i is the matrix's rows `order[offsets[i]:offsets[i + 1]]`."""

    matrix: Any  # SciPy's CSR, with no entry stored twice.
    order: Ints
    offsets: Ints
    annotations: Mapping[str, NDArray[Any]]  # Each has a row for each of `order`.

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def n_features(self) -> int:
        return self.matrix.shape[1]

    def __getitem__(self, position: int) -> Reals:
        """Single precision is enough where it holds every value exactly, as it does counts."""
        return self._sparse_bag(position).astype(self._precision).toarray()

    @property
    def annotation_names(self) -> frozenset[str]:
        return frozenset(self.annotations)

    def annotation(self, name: str, position: int) -> NDArray[Any]:
        return self.annotations[name][self.offsets[position] : self.offsets[position + 1]]

    @cached_property
    def summaries(self) -> Summaries:
        """They are computed from the stored entries, and no bag is made dense."""
        table = np.empty((4, len(self), self.n_features))
        for position, size in enumerate(self.sizes):
            bag = self._sparse_bag(position).astype(np.float64)
            zeros = size - np.bincount(bag.indices, minlength=self.n_features)
            with np.errstate(invalid="ignore", over="ignore"):
                means = np.bincount(bag.indices, bag.data, self.n_features) / size
                squares = np.bincount(bag.indices, (bag.data - means[bag.indices]) ** 2, self.n_features)
                table[2:, position] = means, (squares + zeros * means**2) / size
            table[:2, position] = bag.min(axis=0).toarray().ravel(), bag.max(axis=0).toarray().ravel()
        return Summaries(self.sizes, *table)

    @cached_property
    def bag_keys(self) -> list[str]:
        bags = (self._sparse_bag(position).sorted_indices() for position in range(len(self)))
        return [digest_arrays(np.array(bag.shape), bag.data, bag.indices, bag.indptr) for bag in bags]

    @cached_property
    def _precision(self) -> type[np.floating[Any]]:
        stored = self.matrix.data
        with np.errstate(over="ignore"):
            is_exact = stored.dtype == np.float32 or np.array_equal(stored.astype(np.float32), stored)
        return np.float32 if is_exact else np.float64

    def _sparse_bag(self, position: int) -> Any:
        return self.matrix[self.order[self.offsets[position] : self.offsets[position + 1]]]

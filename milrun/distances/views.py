"""Bags as the methods see them: some bags of a pool, under one scale, with their matrices on demand."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from milrun.bags import Bags, Bools, Floats, Ints
from milrun.distances.measures import Distance, Measure
from milrun.distances.scaling import Imputation, Scale, ScalingName, fit_scale

MatrixSource = Callable[[Bags, Measure], Floats]


class Pool:
    """All the bags of a run. Folds and settings that share a scale share its matrices."""

    def __init__(self, bags: Bags, n_jobs: int = 1, source: MatrixSource | None = None) -> None:
        self.bags, self.n_jobs, self._source = bags, n_jobs, source
        self._matrices: dict[tuple[str, Measure], Floats] = {}

    def view(self, positions: Ints | None = None) -> BagView:
        """The bags at these ascending positions, or all, unscaled."""
        positions = np.arange(len(self.bags)) if positions is None else positions
        return BagView(self, positions, Scale.identity(self.bags.n_features))

    def matrix(self, scale: Scale, measure: Measure) -> Floats:
        if (scale.key, measure) not in self._matrices:
            scaled = scale.apply(self.bags)
            self._matrices[scale.key, measure] = (
                self._source(scaled, measure) if self._source else measure.within(scaled, self.n_jobs)
            )
        return self._matrices[scale.key, measure]


class BagView:
    """Where two views meet, both are under this one's scale, and positions count within each view."""

    def __init__(self, pool: Pool, positions: Ints, scale: Scale) -> None:
        self.pool, self.positions, self.scale = pool, positions, scale

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def bags(self) -> Bags:
        """The scaled instances."""
        return self.scale.apply(self.pool.bags.take(self.positions))

    def subset(self, positions: Ints) -> BagView:
        return BagView(self.pool, self.positions[positions], self.scale)

    def under(self, scale: Scale) -> BagView:
        """The same bags with `scale` applied to their original values."""
        return BagView(self.pool, self.positions, scale)

    def fit_scale(self, method: ScalingName, impute: Imputation | None = None) -> Scale:
        return fit_scale(self.pool.bags, method, self.positions, impute)

    def pairwise(self, measure: Measure, other: BagView | None = None) -> Floats:
        """From each of these bags to each of `other`, or of these: shape (..., len(self), len(other))."""
        other = self if other is None else other
        if other.pool is not self.pool:
            return measure.between(self.bags, other.bags, self.pool.n_jobs)[0]
        return self.pool.matrix(self.scale, measure)[..., self.positions[:, None], other.positions]

    def nearest(self, distance: Distance, k: int, query: BagView | None = None) -> Ints:
        """For each query bag, the k nearest of these bags, the earlier first on a tie: shape (queries, k).

        With no query: for each of these bags, its k nearest others.
        """
        matrix = (self if query is None else query).pairwise(distance, self)
        if query is None:
            np.fill_diagonal(matrix, np.inf)
        return np.argsort(matrix, axis=1, kind="stable")[:, :k]

    def citers(self, distance: Distance, count: int, query: BagView) -> Bools:
        """Whether fewer than `count` other bags here are nearer to bag i than the query is: (queries, i)."""
        if count == 0:
            return np.zeros((len(query), len(self)), dtype=bool)
        matrix = self.pairwise(distance)
        np.fill_diagonal(matrix, np.inf)
        radius = np.sort(matrix, axis=1)[:, min(count, len(self)) - 1]
        return radius >= self.pairwise(distance, query).T

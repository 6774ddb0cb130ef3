"""Bags as the methods see them: some bags of a pool, under one scale, with their matrices on demand."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.bags import Bags, BagSource
from milrun.core.resources import Resources, require_memory
from milrun.core.state import saved
from milrun.core.summaries import Summaries
from milrun.distances.costs import matrix_bytes
from milrun.distances.measures import Distance, Measure
from milrun.distances.neighbours.ranking import cells, smallest
from milrun.distances.neighbours.rescaled import MatrixIsCheaper
from milrun.distances.scaling import Imputation, Scale, ScalingName, fit_scale, scale_from_summaries

if TYPE_CHECKING:
    from milrun.distances.pool import Pool

Answer = TypeVar("Answer")

_USUAL_NEIGHBOURS = 10


@saved
class BagView:
    """Where two views meet, both are under this one's scale, and positions count within each view.

    A view remembers its answers, and shares them with the views that `under` makes of it.
    """

    def __init__(self, pool: Pool, positions: Ints, scale: Scale) -> None:
        self.pool, self.positions, self.scale = pool, positions, scale
        self._answers: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return BagView, (self.pool, self.positions, self.scale)

    def __len__(self) -> int:
        return len(self.positions)

    def to_state(self) -> dict[str, Any]:
        """These bags alone, and none of the pool's others."""
        own = self.source.packed()
        return {"bags": Bags(own.instances, own.offsets), "scale": self.scale}

    @classmethod
    def from_state(cls, bags: Bags, scale: Scale) -> BagView:
        from milrun.distances.pool import Pool

        return Pool(bags).view().under(scale)

    @property
    def resources(self) -> Resources:
        return self.pool.resources

    @cached_property
    def sizes(self) -> Ints:
        return self.pool.source.sizes[self.positions]

    @property
    def n_features(self) -> int:
        """Those that the scale keeps."""
        return len(self.scale.kept)

    @cached_property
    def bags(self) -> Bags:
        """The scaled instances, all in memory. A method that streams uses `read` and `summaries`."""
        return self.scale.apply(self.pool.bags.take(self.positions))

    @property
    def source(self) -> BagSource:
        """These bags unscaled, each in its own precision: the quickest way to read them."""
        return self.pool.source.subset(self.positions)

    def read(self, position: int) -> Floats:
        """One bag's scaled instances."""
        return self.scale.apply_to(self.pool.source[self.positions[position]])

    @cached_property
    def summaries(self) -> Summaries:
        """Of the scaled bags. No instance is read for it again, unless it has empty cells to fill."""
        own = self.pool.source.summaries.take(self.positions)
        if self.scale.fill is not None and np.isnan(own.lows).any():
            return Summaries.join(Summaries.of_stack(self.read(bag)[None]) for bag in range(len(self)))
        return self.scale.apply_to_summaries(own)

    def subset(self, positions: Ints) -> BagView:
        return BagView(self.pool, self.positions[positions], self.scale)

    def under(self, scale: Scale) -> BagView:
        """The same bags with `scale` applied to their original values."""
        if scale is self.scale:
            return self
        view = BagView(self.pool, self.positions, scale)
        view._answers = self._answers
        return view

    def fit_scale(self, method: ScalingName, impute: Imputation | None = None) -> Scale:
        return self._recall(
            (method, impute), lambda: fit_scale(self.pool.bags, method, self.positions, impute)
        )

    def fit_scale_streaming(self, method: ScalingName) -> Scale:
        """`fit_scale` from the summaries alone. A standard deviation can differ from it in the last bits."""
        return self._recall(
            method, lambda: scale_from_summaries(self.pool.source.summaries.take(self.positions), method)
        )

    def pairwise(self, measure: Measure, other: BagView | None = None) -> Floats:
        """From each of these bags to each of `other`, or of these: shape (..., len(self), len(other))."""
        other = self if other is None else other
        if other.pool is not self.pool:
            return self._between(measure, other)[0]
        return cells(self.pool.matrix(self.scale, measure), self.positions, other.positions)

    def nearest(self, distance: Distance, k: int, query: BagView | None = None) -> Ints:
        """For each query bag, the k nearest of these bags, the earlier first on a tie: shape (queries, k).

        With no query: for each of these bags, its k nearest others.
        """
        k = min(k, len(self) - (query is None))
        if k == 0:
            return np.empty((len(self if query is None else query), 0), np.intp)
        if query is not None and query.pool is not self.pool:
            return smallest(self._to_other_pool(distance, query)[1], k)
        key = ("nearest", self.scale.key, distance, None if query is None else query.positions.tobytes())
        known = self._answers.get(key)
        if known is None or known.shape[1] < k:
            known = self._answers[key] = self._find_nearest(distance, k, query)
        return known[:, :k].copy()

    def citers(self, distance: Distance, count: int, query: BagView) -> Bools:
        """Whether fewer than `count` other bags here are nearer to bag i than the query is: (queries, i)."""
        if not 0 < count < len(self):
            return np.full((len(query), len(self)), count > 0)
        if query.pool is not self.pool:
            return self._radii(distance, count) >= self._to_other_pool(distance, query)[0].T
        key = ("citers", self.scale.key, distance, count, query.positions.tobytes())
        packed = self._recall(key, lambda: np.packbits(self._find_citers(distance, count, query), axis=1))
        return np.unpackbits(packed, axis=1, count=len(self)).view(bool)

    def _find_nearest(self, distance: Distance, k: int, query: BagView | None) -> Ints:
        """At least k columns: more are found where that is as cheap, for later calls."""
        queries = None if query is None else query.positions
        with suppress(MatrixIsCheaper):
            if k < len(self) - 1 and (
                rescaled := self.pool.rescaled(self.scale, distance, self.positions, queries)
            ):
                return self._own_positions(rescaled.nearest(k, queries))
        if query is None:
            return self._nearest_others(distance, k)[0]
        return smallest(query.under(self.scale).pairwise(distance, self), max(k, _USUAL_NEIGHBOURS))

    def _find_citers(self, distance: Distance, count: int, query: BagView) -> Bools:
        with suppress(MatrixIsCheaper):
            if rescaled := self.pool.rescaled(self.scale, distance, self.positions, query.positions):
                return rescaled.citers(count, query.positions)
        if distance.symmetric:
            return query.under(self.scale).pairwise(distance, self) <= self._radii(distance, count)
        return self._radii(distance, count) >= self.pairwise(distance, query).T

    def _radii(self, distance: Distance, count: int) -> Floats:
        """Each bag's distance to its `count`-th nearest other."""
        key = ("radii", self.scale.key, distance, count)
        return self._recall(key, lambda: self._nearest_others(distance, count)[1][:, -1].copy())

    def _nearest_others(self, distance: Distance, k: int) -> tuple[Ints, Floats]:
        if (np.diff(self.positions) > 0).all():
            ranking = self.pool.held(self.scale, distance).ranking
            order, distances = ranking.nearest(self.positions, self.positions, k)
            return self._own_positions(order), distances
        # Bags that are shuffled or drawn twice break ties in an order that the pool's ranking lacks.
        table = self.pairwise(distance)
        np.fill_diagonal(table, np.nan)
        order = smallest(table, k)
        return order, np.take_along_axis(table, order, axis=1)

    def _own_positions(self, in_pool: Ints) -> Ints:
        places = np.empty(len(self.pool.bags), np.intp)
        places[self.positions] = np.arange(len(self))
        return places[in_pool]

    def _between(self, measure: Measure, other: BagView) -> tuple[Floats, Floats]:
        n_bytes = matrix_bytes(len(self), len(other), measure)
        require_memory(n_bytes, f"The matrix of {len(self):,} by {len(other):,} bags")
        return measure.between(self.bags, other.under(self.scale).bags, self.pool.n_jobs)

    def _to_other_pool(self, distance: Distance, query: BagView) -> tuple[Floats, Floats]:
        """To the query's bags, and back. The query remembers the answer, so that a model does not grow."""
        key = (self.pool, self.positions.tobytes(), self.scale.key, distance)
        last = query._answers.get("other pool")
        if last is None or last[0] != key:
            last = query._answers["other pool"] = (key, self._between(distance, query))
        return last[1]

    def _recall(self, key: Hashable, find: Callable[[], Answer]) -> Answer:
        if key not in self._answers:
            self._answers[key] = find()
        return self._answers[key]

"""Bags as the methods see them: some bags of a pool, under one scale, with their matrices on demand."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from milrun.bags import Bags, Bools, Floats, Ints
from milrun.distances.bounds import Bounds, stretches
from milrun.distances.budget import matrix_bytes, matrix_cost, require_memory
from milrun.distances.held import Held, HeldMatrices
from milrun.distances.measures import Distance, Measure
from milrun.distances.ranking import cells, smallest
from milrun.distances.rescaled import MatrixIsCheaper, Pairs, Rescaled
from milrun.distances.scaling import Imputation, Scale, ScalingName, fit_scale

MatrixSource = Callable[[Bags, Measure], Floats]
Answer = TypeVar("Answer")

# A scale gets its own matrix once single pairs have cost this share of one, so little is ever wasted.
PAIR_ALLOWANCE = 0.7
LEAST_ALLOWANCE_SECONDS = 0.002
_LEAST_SHARE_OF_POOL = 0.85  # Smaller views are inner folds, which ask enough to be worth a matrix.
_SCALES_WITH_PAIRS = 64
_USUAL_NEIGHBOURS = 10


class Pool:
    """All the bags of a run. Folds and settings that share a scale share its matrices."""

    def __init__(self, bags: Bags, n_jobs: int = 1, source: MatrixSource | None = None) -> None:
        self.bags, self.n_jobs, self._source = bags, n_jobs, source
        self._unscaled = Scale.identity(bags.n_features)
        self._matrices = HeldMatrices()
        self._pairs: dict[tuple[str, Distance], Pairs] = {}  # The least recently used first.

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the bags alone: no matrix, and no tie to a cache folder or a cluster."""
        return Pool, (Bags(self.bags.instances, self.bags.offsets), self.n_jobs)

    def view(self, positions: Ints | None = None) -> BagView:
        """The bags at these ascending positions, or all, unscaled."""
        return BagView(self, np.arange(len(self.bags)) if positions is None else positions, self._unscaled)

    def matrix(self, scale: Scale, measure: Measure) -> Floats:
        """Shared with other callers, and so read-only."""
        return self.held(scale, measure).matrix

    def held(self, scale: Scale, measure: Measure) -> Held:
        scale = self._in_effect(scale)
        held = self._matrices.get(scale, measure)
        if held is None:
            n_bytes = matrix_bytes(len(self.bags), len(self.bags), measure)
            require_memory(n_bytes, f"The matrix of {len(self.bags):,} bags")
            self._matrices.make_room(n_bytes)
            scaled = scale.apply(self.bags)
            matrix = self._source(scaled, measure) if self._source else measure.within(scaled, self.n_jobs)
            matrix.flags.writeable = False
            self._matrices.add(held := Held(scale, measure, matrix))
        return held

    def rescaled(
        self, scale: Scale, distance: Distance, members: Ints, queries: Ints | None
    ) -> Rescaled | None:
        """A way to these members' neighbours with no new matrix, if they need one and there is a way."""
        scale = self._in_effect(scale)
        if self._matrices.get(scale, distance) or len(members) < _LEAST_SHARE_OF_POOL * len(self.bags):
            return None
        pairs, known = self._pairs_under(scale, distance), None
        if pairs is None or (known := self._most_alike(scale, distance)) is None:
            return None
        if (np.diff(members) <= 0).any() or (
            queries is not None and known.ranking.mask(members)[queries].any()
        ):
            return None
        bounds = Bounds(self.bags, self._reach, distance, known.scale, scale)
        if len(bounds.dropped):
            lows, highs = (cells(ends, members, bounds.dropped) for ends in (self.bags.lows, self.bags.highs))
            if not (lows.min(axis=0) == highs.max(axis=0)).all():
                return None
        return Rescaled(known.ranking, bounds, pairs, members)

    def _in_effect(self, scale: Scale) -> Scale:
        """With no cell to fill, folds that differ only in their fill values share a matrix."""
        return scale if scale.fill is None or self._has_empty_cells else scale.without_fill

    @cached_property
    def _has_empty_cells(self) -> bool:
        return bool(np.isnan(self.bags.lows).any())

    def _pairs_under(self, scale: Scale, distance: Distance) -> Pairs | None:
        pairs = self._pairs.pop((scale.key, distance), None)
        if pairs is None:
            seconds = PAIR_ALLOWANCE * matrix_cost(self.bags.sizes, len(scale.kept), distance)[0]
            if seconds < LEAST_ALLOWANCE_SECONDS:
                return None
            pairs = Pairs(self.bags, scale, distance, seconds, self.n_jobs)
        self._pairs[scale.key, distance] = pairs
        for key in list(self._pairs)[:-_SCALES_WITH_PAIRS]:
            self._pairs.pop(key, None)
        return pairs

    def _most_alike(self, scale: Scale, distance: Distance) -> Held | None:
        spreads = {
            held: ratios.max() / ratios.min()
            for held in self._matrices.recent(distance)
            if (ratios := stretches(held.scale, scale)) is not None
        }
        return self._matrices.get(min(spreads, key=spreads.__getitem__).scale, distance) if spreads else None

    @cached_property
    def _reach(self) -> Floats:
        instances = self.bags.instances
        return np.fmax(np.fmax.reduce(instances, axis=0), -np.fmin.reduce(instances, axis=0))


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

    @cached_property
    def bags(self) -> Bags:
        """The scaled instances."""
        return self.scale.apply(self.pool.bags.take(self.positions))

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
            return smallest(self._to_strangers(distance, query)[1], k)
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
            return self._radii(distance, count) >= self._to_strangers(distance, query)[0].T
        key = ("citers", self.scale.key, distance, count, query.positions.tobytes())
        packed = self._recall(key, lambda: np.packbits(self._find_citers(distance, count, query), axis=1))
        return np.unpackbits(packed, axis=1, count=len(self)).view(bool)

    def _find_nearest(self, distance: Distance, k: int, query: BagView | None) -> Ints:
        """At least k columns."""
        queries = None if query is None else query.positions
        with suppress(MatrixIsCheaper):
            if k < len(self) - 1 and (
                way := self.pool.rescaled(self.scale, distance, self.positions, queries)
            ):
                return self._own_positions(way.nearest(k, queries))
        if query is None:
            return self._nearest_others(distance, k)[0]
        return smallest(query.under(self.scale).pairwise(distance, self), max(k, _USUAL_NEIGHBOURS))

    def _find_citers(self, distance: Distance, count: int, query: BagView) -> Bools:
        with suppress(MatrixIsCheaper):
            if way := self.pool.rescaled(self.scale, distance, self.positions, query.positions):
                return way.citers(count, query.positions)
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

    def _to_strangers(self, distance: Distance, query: BagView) -> tuple[Floats, Floats]:
        """To the bags of another pool, and back. The query keeps the last, so a model does not grow."""
        key = (self.pool, self.positions.tobytes(), self.scale.key, distance)
        last = query._answers.get("strangers")
        if last is None or last[0] != key:
            last = query._answers["strangers"] = (key, self._between(distance, query))
        return last[1]

    def _recall(self, key: Hashable, find: Callable[[], Answer]) -> Answer:
        if key not in self._answers:
            self._answers[key] = find()
        return self._answers[key]

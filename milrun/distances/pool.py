"""All the bags of a run, with the matrices that its folds and settings share."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags, BagSource
from milrun.core.resources import Resources, require_memory
from milrun.distances.costs import matrix_bytes, matrix_cost
from milrun.distances.measures import Distance, Measure
from milrun.distances.neighbours.bounds import DistanceBounds, stretches
from milrun.distances.neighbours.kept_matrices import KeptMatrices, KeptMatrix
from milrun.distances.neighbours.ranking import cells
from milrun.distances.neighbours.rescaled import PairDistances, RescaledNeighbours
from milrun.distances.scaling import Scale
from milrun.distances.view import BagView

MatrixSource = Callable[[Bags, Measure], Floats]

# Under a new scale, pairs of bags are measured as they are needed. Once that has cost this share of a whole
# matrix, the matrix is computed, so a wrong guess at which is cheaper wastes little.
PAIR_ALLOWANCE = 0.7
LEAST_ALLOWANCE_SECONDS = 0.002
_LEAST_SHARE_OF_POOL = 0.85  # Smaller views are inner folds, which ask enough to be worth a matrix.
_SCALES_WITH_PAIRS = 64


class Pool:
    """All the bags of a run. Folds and settings that share a scale share its matrices."""

    def __init__(
        self, source: BagSource, resources: Resources | None = None, matrices: MatrixSource | None = None
    ) -> None:
        self.source, self.resources, self._make_matrix = source, resources or Resources(), matrices
        self._unscaled = Scale.identity(source.n_features)
        self._matrices = KeptMatrices()
        self._pairs: dict[tuple[str, Distance], PairDistances] = {}  # The least recently used first.

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the bags alone: no matrix, and no tie to a cache folder or a cluster."""
        return Pool, (self.source, self.resources)

    @cached_property
    def bags(self) -> Bags:
        """All of them in memory. A method that streams never asks for this."""
        return self.source.packed()

    @property
    def n_jobs(self) -> int:
        return self.resources.cores

    def view(self, positions: Ints | None = None) -> BagView:
        """The bags at these ascending positions, or all, unscaled."""
        return BagView(self, np.arange(len(self.source)) if positions is None else positions, self._unscaled)

    def matrix(self, scale: Scale, measure: Measure) -> Floats:
        """Shared with other callers, and so read-only."""
        return self.held(scale, measure).matrix

    def held(self, scale: Scale, measure: Measure) -> KeptMatrix:
        scale = self._in_effect(scale)
        kept = self._matrices.get(scale, measure)
        if kept is None:
            n_bytes = matrix_bytes(len(self.bags), len(self.bags), measure)
            require_memory(n_bytes, f"The matrix of {len(self.bags):,} bags")
            self._matrices.make_room(n_bytes)
            scaled, make = scale.apply(self.bags), self._make_matrix
            matrix = make(scaled, measure) if make else measure.within(scaled, self.n_jobs)
            matrix.flags.writeable = False
            self._matrices.add(kept := KeptMatrix(scale, measure, matrix))
        return kept

    def rescaled(
        self, scale: Scale, distance: Distance, members: Ints, queries: Ints | None
    ) -> RescaledNeighbours | None:
        """Neighbours among `members` from a similar scale's matrix. None where this scale's own is best."""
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
        bounds = DistanceBounds(self.bags, self._magnitudes, distance, known.scale, scale)
        if len(bounds.dropped):  # The bounds hold only if the members agree on those features.
            lows, highs = (cells(ends, members, bounds.dropped) for ends in (self.bags.lows, self.bags.highs))
            if not (lows.min(axis=0) == highs.max(axis=0)).all():
                return None
        return RescaledNeighbours(known.ranking, bounds, pairs, members)

    def _in_effect(self, scale: Scale) -> Scale:
        """With no cell to fill, folds that differ only in their fill values share a matrix."""
        return scale if scale.fill is None or self._has_empty_cells else scale.without_fill

    @cached_property
    def _has_empty_cells(self) -> bool:
        return bool(np.isnan(self.bags.lows).any())

    def _pairs_under(self, scale: Scale, distance: Distance) -> PairDistances | None:
        pairs = self._pairs.pop((scale.key, distance), None)
        if pairs is None:
            seconds = PAIR_ALLOWANCE * matrix_cost(self.bags.sizes, len(scale.kept), distance)[0]
            if seconds < LEAST_ALLOWANCE_SECONDS:
                return None
            pairs = PairDistances(self.bags, scale, distance, seconds, self.n_jobs)
        self._pairs[scale.key, distance] = pairs
        for key in list(self._pairs)[:-_SCALES_WITH_PAIRS]:
            self._pairs.pop(key, None)
        return pairs

    def _most_alike(self, scale: Scale, distance: Distance) -> KeptMatrix | None:
        """The kept matrix whose scale is most nearly in proportion to this one: it bounds most tightly."""
        spreads = {
            kept: ratios.max() / ratios.min()
            for kept in self._matrices.recent(distance)
            if (ratios := stretches(kept.scale, scale)) is not None
        }
        return self._matrices.get(min(spreads, key=spreads.__getitem__).scale, distance) if spreads else None

    @cached_property
    def _magnitudes(self) -> Floats:
        """Each feature's largest magnitude."""
        instances = self.bags.instances
        return np.fmax(np.fmax.reduce(instances, axis=0), -np.fmin.reduce(instances, axis=0))

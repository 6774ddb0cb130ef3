"""How the methods see bags.

A `Corpus` holds all the bags of a run, and the matrices that its folds share. A `BagView` is some of
those bags under one scale.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints, Reals
from milrun.core.bags import Bags, BagSource
from milrun.core.resources import Resources, require_memory
from milrun.core.state import saved
from milrun.core.summaries import Summaries
from milrun.distances.costs import matrix_bytes, matrix_cost
from milrun.distances.measures import Distance, Measure
from milrun.distances.neighbours.bounds import DistanceBounds, stretches
from milrun.distances.neighbours.kept_matrices import KeptMatrices, KeptMatrix
from milrun.distances.neighbours.ranking import cells, smallest
from milrun.distances.neighbours.rescaled import MatrixIsCheaper, PairDistances, RescaledNeighbours
from milrun.distances.scaling import Imputation, Scale, ScalingName, fit_scale, scale_from_summaries

Answer = TypeVar("Answer")
MatrixSource = Callable[[Bags, Measure], Floats]

# Under a new scale, pairs of bags are measured as they are needed. Once that has cost this share of a whole
# matrix, the matrix is computed, so a wrong guess at which is cheaper wastes little.
PAIR_ALLOWANCE = 0.7
LEAST_ALLOWANCE_SECONDS = 0.002
_LEAST_SHARE_OF_CORPUS = 0.85  # Smaller views are inner folds, which ask enough to be worth a matrix.
_SCALES_WITH_PAIRS = 64
_USUAL_NEIGHBOURS = 10


@saved
class BagView:
    """Some bags of a corpus, under one scale.

    Where two views meet, both are under this one's scale, and positions count within each view.
    A view remembers its answers, and shares them with the views that `under` makes of it.
    """

    def __init__(self, corpus: Corpus, positions: Ints, scale: Scale) -> None:
        self.corpus, self.positions, self.scale = corpus, positions, scale
        self._answers: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return BagView, (self.corpus, self.positions, self.scale)

    def __len__(self) -> int:
        return len(self.positions)

    def to_state(self) -> dict[str, Any]:
        """Save these bags alone, and none of the corpus's others."""
        packed = self.source.packed()
        return {"bags": Bags(packed.instances, packed.offsets), "scale": self.scale}

    @classmethod
    def from_state(cls, bags: Bags, scale: Scale) -> BagView:
        return Corpus(bags).view().under(scale)

    @property
    def resources(self) -> Resources:
        return self.corpus.resources

    @cached_property
    def sizes(self) -> Ints:
        return self.corpus.source.sizes[self.positions]

    @property
    def n_features(self) -> int:
        """The number of features that the scale keeps."""
        return len(self.scale.kept)

    @cached_property
    def bags(self) -> Bags:
        """The scaled instances, all in memory. A method that streams uses `read` and `summaries`."""
        return self.scale.apply(self.corpus.bags.take(self.positions))

    @property
    def source(self) -> BagSource:
        """These bags unscaled, each in its own precision: the quickest way to read them."""
        return self.corpus.source.subset(self.positions)

    def read(self, position: int) -> Floats:
        """Read one bag's scaled instances."""
        return self.scale.apply_to(self.read_unscaled(position))

    def read_unscaled(self, position: int) -> Reals:
        """Read one bag as it is stored, so that a part of a large one can be scaled at a time."""
        return self.corpus.source[self.positions[position]]

    @cached_property
    def summaries(self) -> Summaries:
        """The scaled bags' summaries. No instance is read again, unless it has empty cells to fill."""
        unscaled = self.corpus.source.summaries.take(self.positions)
        if self.scale.fill is not None and np.isnan(unscaled.lows).any():
            return Summaries.join(Summaries.of_stack(self.read(bag)[None]) for bag in range(len(self)))
        return self.scale.apply_to_summaries(unscaled)

    def subset(self, positions: Ints) -> BagView:
        return BagView(self.corpus, self.positions[positions], self.scale)

    def under(self, scale: Scale) -> BagView:
        """Give the same bags with `scale` applied to their original values."""
        if scale is self.scale:
            return self
        view = BagView(self.corpus, self.positions, scale)
        view._answers = self._answers
        return view

    def fit_scale(self, method: ScalingName, impute: Imputation | None = None) -> Scale:
        return self._recall(
            (method, impute), lambda: fit_scale(self.corpus.bags, method, self.positions, impute)
        )

    def fit_scale_streaming(self, method: ScalingName) -> Scale:
        """Fit a scale to the summaries alone. Its last bits can differ from those of `fit_scale`."""
        return self._recall(
            method, lambda: scale_from_summaries(self.corpus.source.summaries.take(self.positions), method)
        )

    def pairwise(self, measure: Measure, other: BagView | None = None) -> Floats:
        """Measure from these bags to those of `other`, or to themselves, in shape (..., these, those)."""
        other = self if other is None else other
        if other.corpus is not self.corpus:
            return self._between(measure, other)[0]
        return cells(self.corpus.matrix(self.scale, measure), self.positions, other.positions)

    def nearest(self, distance: Distance, k: int, query: BagView | None = None) -> Ints:
        """Find each query bag's k nearest of these bags, the earlier first on a tie, in shape (queries, k).

        With no query, find the k nearest others of each of these bags.
        """
        k = min(k, len(self) - (query is None))
        if k == 0:
            return np.empty((len(self if query is None else query), 0), np.intp)
        if query is not None and query.corpus is not self.corpus:
            return smallest(self._to_other_corpus(distance, query)[1], k)
        key = ("nearest", self.scale.key, distance, None if query is None else query.positions.tobytes())
        known = self._answers.get(key)
        if known is None or known.shape[1] < k:
            known = self._answers[key] = self._find_nearest(distance, k, query)
        return known[:, :k].copy()

    def citers(self, distance: Distance, count: int, query: BagView) -> Bools:
        """Mark, in shape (queries, bags), the bags that have under `count` others nearer than the query."""
        if not 0 < count < len(self):
            return np.full((len(query), len(self)), count > 0)
        if query.corpus is not self.corpus:
            return self._radii(distance, count) >= self._to_other_corpus(distance, query)[0].T
        key = ("citers", self.scale.key, distance, count, query.positions.tobytes())
        packed = self._recall(key, lambda: np.packbits(self._find_citers(distance, count, query), axis=1))
        return np.unpackbits(packed, axis=1, count=len(self)).view(bool)

    def _find_nearest(self, distance: Distance, k: int, query: BagView | None) -> Ints:
        """Find at least k neighbours, and more for later calls where that is as cheap."""
        queries = None if query is None else query.positions
        with suppress(MatrixIsCheaper):
            if k < len(self) - 1 and (
                rescaled := self.corpus.rescaled(self.scale, distance, self.positions, queries)
            ):
                return self._positions_here(rescaled.nearest(k, queries))
        if query is None:
            return self._nearest_others(distance, k)[0]
        return smallest(query.under(self.scale).pairwise(distance, self), max(k, _USUAL_NEIGHBOURS))

    def _find_citers(self, distance: Distance, count: int, query: BagView) -> Bools:
        with suppress(MatrixIsCheaper):
            if rescaled := self.corpus.rescaled(self.scale, distance, self.positions, query.positions):
                return rescaled.citers(count, query.positions)
        if distance.symmetric:
            return query.under(self.scale).pairwise(distance, self) <= self._radii(distance, count)
        return self._radii(distance, count) >= self.pairwise(distance, query).T

    def _radii(self, distance: Distance, count: int) -> Floats:
        """Give each bag's distance to its `count`-th nearest other."""
        key = ("radii", self.scale.key, distance, count)
        return self._recall(key, lambda: self._nearest_others(distance, count)[1][:, -1].copy())

    def _nearest_others(self, distance: Distance, k: int) -> tuple[Ints, Floats]:
        if (np.diff(self.positions) > 0).all():
            ranking = self.corpus.held(self.scale, distance).ranking
            order, distances = ranking.nearest(self.positions, self.positions, k)
            return self._positions_here(order), distances
        # Bags that are shuffled or drawn twice break ties in an order that the corpus's ranking lacks.
        table = self.pairwise(distance)
        np.fill_diagonal(table, np.nan)
        order = smallest(table, k)
        return order, np.take_along_axis(table, order, axis=1)

    def _positions_here(self, in_corpus: Ints) -> Ints:
        places = np.empty(len(self.corpus.bags), np.intp)
        places[self.positions] = np.arange(len(self))
        return places[in_corpus]

    def _between(self, measure: Measure, other: BagView) -> tuple[Floats, Floats]:
        n_bytes = matrix_bytes(len(self), len(other), measure)
        require_memory(n_bytes, f"The matrix of {len(self):,} by {len(other):,} bags")
        return measure.between(self.bags, other.under(self.scale).bags, self.resources.cores)

    def _to_other_corpus(self, distance: Distance, query: BagView) -> tuple[Floats, Floats]:
        """Measure to the query's bags and back. The query keeps the answer, so no model grows."""
        key = (self.corpus, self.positions.tobytes(), self.scale.key, distance)
        last = query._answers.get("other corpus")
        if last is None or last[0] != key:
            last = query._answers["other corpus"] = (key, self._between(distance, query))
        return last[1]

    def _recall(self, key: Hashable, find: Callable[[], Answer]) -> Answer:
        if key not in self._answers:
            self._answers[key] = find()
        return self._answers[key]


class Corpus:
    """All the bags of a run. Folds and settings that share a scale share its matrices."""

    def __init__(
        self, source: BagSource, resources: Resources | None = None, matrices: MatrixSource | None = None
    ) -> None:
        self.source, self.resources, self._make_matrix = source, resources or Resources(), matrices
        self._unscaled = Scale.identity(source.n_features)
        self._matrices = KeptMatrices()
        self._pairs: dict[tuple[str, Distance], PairDistances] = {}  # The least recently used first.

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy the bags alone, with no matrix and no tie to a cache folder or a cluster."""
        return Corpus, (self.source, self.resources)

    @cached_property
    def bags(self) -> Bags:
        """All the bags in memory. A method that streams never asks for this."""
        return self.source.packed()

    def view(self, positions: Ints | None = None) -> BagView:
        """Give the bags at these ascending positions, or all, unscaled."""
        return BagView(self, np.arange(len(self.source)) if positions is None else positions, self._unscaled)

    def matrix(self, scale: Scale, measure: Measure) -> Floats:
        """Give the whole corpus's matrix. It is shared with other callers, and so is read-only."""
        return self.held(scale, measure).matrix

    def held(self, scale: Scale, measure: Measure) -> KeptMatrix:
        scale = self._in_effect(scale)
        kept = self._matrices.get(scale, measure)
        if kept is None:
            n_bytes = matrix_bytes(len(self.bags), len(self.bags), measure)
            require_memory(n_bytes, f"The matrix of {len(self.bags):,} bags")
            self._matrices.make_room(n_bytes)
            scaled, make = scale.apply(self.bags), self._make_matrix
            matrix = make(scaled, measure) if make else measure.within(scaled, self.resources.cores)
            matrix.flags.writeable = False
            self._matrices.add(kept := KeptMatrix(scale, measure, matrix))
        return kept

    def rescaled(
        self, scale: Scale, distance: Distance, members: Ints, queries: Ints | None
    ) -> RescaledNeighbours | None:
        """Find neighbours among `members` from a similar scale's matrix, unless a new matrix is better."""
        scale = self._in_effect(scale)
        if self._matrices.get(scale, distance) or len(members) < _LEAST_SHARE_OF_CORPUS * len(self.bags):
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
        """Drop fill values that no cell needs, so that folds which differ only in them share a matrix."""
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
            pairs = PairDistances(self.bags, scale, distance, seconds, self.resources.cores)
        self._pairs[scale.key, distance] = pairs
        for key in list(self._pairs)[:-_SCALES_WITH_PAIRS]:
            self._pairs.pop(key, None)
        return pairs

    def _most_alike(self, scale: Scale, distance: Distance) -> KeptMatrix | None:
        """Find the kept matrix whose scale is most nearly in proportion to this, and so bounds best."""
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

"""The ways in which a bag, as a whole, can be like the landmark bags. No label is used."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints, evenly
from milrun.core.state import saved
from milrun.distances.view import BagView
from milrun.methods.auto.landmarks import DISTANCES, GRAPH_GAMMAS, PROFILES, LandmarkBags, spread_out
from milrun.methods.linear.witness.spaces import (
    Kind,
    Points,
    QuantileRanks,
    Space,
    single,
    size_limit,
    squared_lengths,
)
from milrun.methods.trees.bag_summary import summary_table

MOST_VALUES = 1 << 23  # Of all the landmarks' instances, before they are placed in a space.
_LEAST_PER_BAG, _MOST_PER_BAG = 16, 1000
_MOST_FEATURES, _AXES = 512, 128  # More features than that are reduced to so many principal axes.
_KINDS: tuple[Kind, ...] = ("values", "ranks")
_WIDTHS = (0.5, 2)  # Gammas of the kernels on profiles, in typical squared distances.
_NEIGHBOUR_GAMMA = 2
_MOST_KNOTS = 1 << 18
_CANDIDATES = 16  # For each instance kept. The scorers are there to see the rest of a huge bag.


@dataclass(frozen=True)
class Similarity:
    name: str
    row: int  # Of a comparison.
    gamma: float | None  # Turns that row's distances into nearness; None if it holds a kernel already.
    is_kernel: bool = True


def _similarities() -> list[Similarity]:
    each_space = [
        *[("miGraph kernel", (None,))] * len(GRAPH_GAMMAS),
        *((name, _WIDTHS) for name in PROFILES),
        *((f"{name} neighbours", (_NEIGHBOUR_GAMMA,)) for name in DISTANCES),
    ]
    rows = [(f"{name}, on the features' {kind}", gammas) for kind in _KINDS for name, gammas in each_space]
    rows.append(("ranks of the feature summaries", _WIDTHS))
    return [
        Similarity(name, row, gamma, is_kernel="neighbours" not in name)
        for row, (name, gammas) in enumerate(rows)
        for gamma in gammas
    ]


SIMILARITIES = _similarities()


@saved
@dataclass(frozen=True, eq=False)
class BagComparer:
    limit: int  # On the instances of a bag that are looked at, beyond its summaries.
    spaces: list[Space]
    landmarks: list[LandmarkBags]  # In each space.
    summary_ranks: QuantileRanks
    ranked_summaries: Points  # (landmarks, 3 x features)

    @classmethod
    def learn(
        cls, view: BagView, positions: Ints, sample: Floats, rng: np.random.Generator
    ) -> tuple[BagComparer, Points]:
        """With the training bags' comparisons. The landmarks are the bags at `positions`."""
        spaces = [Space.learn(kind, sample, view) for kind in _KINDS]
        if view.n_features > _MOST_FEATURES:
            spaces = [space.on_axes(sample, view.summaries.means, _AXES) for space in spaces]
        limit = size_limit(view.sizes[positions], MOST_VALUES // view.n_features)
        limit = int(np.clip(limit, _LEAST_PER_BAG, _MOST_PER_BAG))
        placed = zip(*(_place(view, position, limit, spaces) for position in positions), strict=True)
        landmarks, rows = zip(*(LandmarkBags.of(list(own), rng) for own in placed), strict=True)
        table = summary_table(view.summaries.take(positions))
        ranks = QuantileRanks.learn(table[evenly(len(table), max(32, _MOST_KNOTS // table.shape[1]))])
        self = cls(limit, spaces, list(landmarks), ranks, single(ranks.apply(table)))

        own = np.concatenate([*rows, self._between_summaries(view, positions)])
        comparisons = np.empty((len(own), len(view), len(positions)), np.float32)
        comparisons[:, positions] = own
        others = np.setdiff1d(np.arange(len(view)), positions)
        for first in range(0, len(others), len(positions)):
            some = others[first : first + len(positions)]
            comparisons[:, some] = self.compare(view, some)
        return self, comparisons

    def compare(self, view: BagView, positions: Ints) -> Points:
        """Shape (the rows that SIMILARITIES name, these bags, landmarks)."""
        placed = zip(
            *(_place(view, position, self.limit, self.spaces) for position in positions), strict=True
        )
        rows = [own.compare(list(bags)) for own, bags in zip(self.landmarks, placed, strict=True)]
        return np.concatenate([*rows, self._between_summaries(view, positions)])

    def _between_summaries(self, view: BagView, positions: Ints) -> Points:
        """Summed absolute differences of ranks, which behave much as a forest of random trees does."""
        ranked = single(self.summary_ranks.apply(summary_table(view.summaries.take(positions))))
        return np.array([[np.abs(self.ranked_summaries - row).sum(axis=1) for row in ranked]])


def _place(view: BagView, position: int, limit: int, spaces: list[Space]) -> list[Points]:
    """A bag in each space. A large one is thinned evenly, from its most central to its most outlying."""
    bag = view.source[position]
    scaled = view.scale.apply_to(bag[evenly(len(bag), _CANDIDATES * limit)])
    if len(scaled) > limit:
        scaled = scaled[spread_out(squared_lengths(scaled - view.summaries.means[position]), limit)]
    return [space.apply(scaled) for space in spaces]


def typical_distances(between_landmarks: Points) -> Floats:
    """For each row of a comparison, its median among the pairs of landmarks that differ."""
    apart = ~np.eye(between_landmarks.shape[1], dtype=bool)
    pairs = (table[apart & (table > 0)] for table in between_landmarks)
    return np.array([np.median(own) if len(own) else 1.0 for own in pairs], dtype=np.float64)


def nearness(similarity: Similarity, comparisons: Points, units: Floats) -> Floats:
    own = comparisons[similarity.row].astype(np.float64)
    return own if similarity.gamma is None else np.exp(-similarity.gamma * own / units[similarity.row])

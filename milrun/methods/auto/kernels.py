"""The ways in which `auto` finds two bags alike. No label is used.

A bag is first reduced to a few rows of numbers, its profiles. A kernel then compares one profile with those
of some training bags. No two bags' instances are compared in pairs, so the cost is linear in the instances.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist

from milrun.core.arrays import Floats, Ints, evenly
from milrun.core.state import saved
from milrun.distances.view import BagView
from milrun.methods.trees.bag_summary import summary_table
from milrun.methods.witness.spaces import (
    Points,
    QuantileRanks,
    single,
    size_limit,
    squared_lengths,
)

KernelKind = Literal["euclidean", "manhattan", "tanimoto"]

# Each profile, in the order that `Profiler` gives them, with the kind of its kernel.
PROFILES: dict[str, KernelKind] = {
    "reach between instances": "euclidean",
    "reach along random directions of the ranks": "euclidean",
    "nearness to sampled instances": "euclidean",
    "ranks of the feature summaries": "manhattan",
    "the features' maxima, by Tanimoto's similarity": "tanimoto",
}
_PROBES = 512  # Directions, or sampled instances, in one profile.
# The profiles see at most so many instances and values of all the training bags together.
_MOST_INSTANCES, _MOST_VALUES = 32_000, 1 << 23
_LEAST_PER_BAG = 32
_INSTANCE_KNOTS, _SUMMARY_KNOTS = 32, 128
_LEAST_GAP = 1e-4  # In spreads. The direction between closer instances would be rounding error.
_FARTHEST = 1e6  # In spreads. A wild value's square would overflow single precision.


@saved
@dataclass(frozen=True, eq=False)
class Profiler:
    """Reduces a bag to its `PROFILES`. The last is only for sparse counts, such as fingerprints."""

    limit: int  # The most instances of a bag that are looked at. Only the scorers see all of a huge one.
    centre: Floats
    spread: float
    instances: Points  # Sampled from the training bags.
    pairs: Ints  # (2, probes): rows of `instances`. The direction within a pair ignores idle features.
    instance_ranks: QuantileRanks
    random_directions: Points
    summary_ranks: QuantileRanks
    counts: bool  # Whether the features are sparse counts.

    @classmethod
    def learn(
        cls, view: BagView, sample: Floats, owners: Ints, counts: bool, rng: np.random.Generator
    ) -> Profiler:
        """Learn from a `sample` of the instances, whose bags are `owners`."""
        limit = size_limit(view.sizes, min(_MOST_INSTANCES, _MOST_VALUES // view.n_features))
        centre = sample.mean(axis=0)
        spread = float(np.abs(sample - centre).max()) or 1.0
        chances = 1 / np.bincount(owners)[owners]  # Large bags must not crowd the others out.
        chosen = rng.choice(len(sample), min(len(sample), _PROBES), replace=False, p=chances / chances.sum())
        instances = single((sample[chosen] - centre) / spread)
        directions = rng.standard_normal((_PROBES, view.n_features), np.float32)
        return cls(
            max(limit, _LEAST_PER_BAG),
            centre,
            spread,
            instances,
            rng.integers(len(instances), size=(2, _PROBES)),
            QuantileRanks.learn(sample, _INSTANCE_KNOTS),
            directions / np.linalg.norm(directions, axis=1, keepdims=True),
            QuantileRanks.learn(summary_table(view.summaries), _SUMMARY_KNOTS),
            counts,
        )

    @cached_property
    def _lengths(self) -> tuple[Points, Points]:
        """The instances' squared lengths, and the distance within each pair."""
        gaps = np.sqrt(squared_lengths(self.instances[self.pairs[0]] - self.instances[self.pairs[1]]))
        return squared_lengths(self.instances), np.where(gaps > _LEAST_GAP, gaps, np.inf)

    def profiles(self, view: BagView, position: int) -> list[Points]:
        """Give one bag's profiles. How far it reaches in a direction shows one odd instance among many."""
        bag, summaries = view.read_unscaled(position), view.summaries.take(np.array([position]))
        scaled = view.scale.apply_to(bag[evenly(len(bag), self.limit)])
        points = single(np.clip((scaled - self.centre) / self.spread, -_FARTHEST, _FARTHEST))
        products, (lengths, gaps) = points @ self.instances.T, self._lengths
        nearest = (lengths - 2 * products + squared_lengths(points)[:, None]).min(axis=0)
        profiles = [
            (products.take(self.pairs[0], axis=1) - products.take(self.pairs[1], axis=1)).max(axis=0) / gaps,
            (single(self.instance_ranks.apply(scaled)) @ self.random_directions.T).max(axis=0),
            np.sqrt(np.maximum(nearest, 0)),
            single(self.summary_ranks.apply(summary_table(summaries))[0]),
        ]
        return [*profiles, single(summaries.highs[0].clip(0, _FARTHEST))] if self.counts else profiles


@saved
@dataclass(frozen=True, eq=False)
class ProfileKernel:
    """The similarity, from 0 to 1, of a profile to those of some training bags, the landmarks."""

    kind: KernelKind
    landmarks: Points
    width: float = 1.0  # Twice the median distance between two landmarks that differ.

    @classmethod
    def learn(cls, kind: KernelKind, profiles: Points, landmarks: Ints) -> tuple[ProfileKernel, Floats]:
        """Learn the kernel, and give each of the profiles' similarities."""
        distances = cls(kind, profiles[landmarks])._distances(profiles)
        between = distances[landmarks]
        apart = between[between > 1e-9 * between.max()]
        kernel = cls(kind, profiles[landmarks], 2 * float(np.median(apart)) if len(apart) else 1.0)
        return kernel, kernel._nearness(distances)

    def similarities(self, profiles: Points) -> Floats:
        return self._nearness(self._distances(profiles))

    @cached_property
    def _doubles(self) -> tuple[Floats, Floats]:
        """The landmarks and their squared lengths, in the precision that keeps the kernel positive."""
        landmarks = self.landmarks.astype(np.float64)
        return landmarks, np.square(landmarks).sum(axis=1)

    def _distances(self, profiles: Points) -> Floats:
        """Measure to each landmark. A Euclidean distance is squared, which makes its kernel Gaussian."""
        rows, (landmarks, lengths) = profiles.astype(np.float64), self._doubles
        if self.kind == "manhattan":
            return cdist(rows, landmarks, "cityblock")
        shared = rows @ landmarks.T
        squares = np.maximum(np.square(rows).sum(axis=1)[:, None] + lengths - 2 * shared, 0)
        return squares / (squares + shared + 1e-12) if self.kind == "tanimoto" else squares

    def _nearness(self, distances: Floats) -> Floats:
        return 1 - distances if self.kind == "tanimoto" else np.exp(-distances / self.width)

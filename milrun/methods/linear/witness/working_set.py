"""A bounded, weighted sample of each bag that stands in for the whole bag while scorers are fitted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints, Reals
from milrun.methods.linear.witness.mixture import Mixture
from milrun.methods.linear.witness.spaces import Points

_MOST_ODDS = 500  # The most novel instances are so many times as likely to be kept as the least.


@dataclass(frozen=True, eq=False)
class WorkingSet:
    points: Points
    weights: Points  # The share of its bag that each point stands for.
    sizes: Ints

    @classmethod
    def of(cls, samples: Sequence[tuple[Points, Floats]]) -> WorkingSet:
        points, weights = zip(*samples, strict=True)
        sizes = np.array([len(own) for own in points])
        return cls(np.concatenate(points), np.concatenate(weights).astype(np.float32), sizes)

    def totals(self, table: Points) -> Floats:
        """From shape (rows, points), each bag's sum."""
        return np.add.reduceat(table, np.cumsum(self.sizes) - self.sizes, axis=1).astype(np.float64)


def draw(points: Points, importance: Reals, limit: int, rng: np.random.Generator) -> tuple[Points, Floats]:
    """`limit` of a larger bag's points with their weights, by priority sampling (Duffield et al.).

    The most important points are sure to be kept, and stand for themselves alone. Others are kept by chance
    and stand for many, so a weighted mean over the sample estimates the mean over the bag.
    """
    priorities = importance / (1 - rng.random(len(points)))
    order = np.argsort(-priorities, kind="stable")
    weights = np.maximum(1, priorities[order[limit]] / importance[order[:limit]])
    return points[order[:limit]], weights / weights.sum()


@dataclass(frozen=True, eq=False)
class Novelty:
    """An importance that needs no labels: the rarer an instance's like, the higher."""

    background: Mixture
    usual: Points  # The novelty of a sample of instances, ascending.

    @classmethod
    def learn(cls, sample: Points, rng: np.random.Generator) -> Novelty:
        background = Mixture.learn(sample, np.ones(len(sample), np.float32), 16, 4, rng)
        return cls(background, np.sort(background.novelty(sample)))

    def importance(self, points: Points) -> Floats:
        """Sums to 1."""
        as_novel = 1 - np.searchsorted(self.usual, self.background.novelty(points)) / len(self.usual)
        odds = 1 / (as_novel + 1 / _MOST_ODDS)
        return odds / odds.sum()

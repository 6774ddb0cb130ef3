"""C4.5's choice of a question, and the settings that RELIC and TILDE share.

Weights come as arrays whose last axis is (negative, positive).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.distances.scaling import ScalingName
from milrun.methods.base import Count, Fraction, Method
from milrun.methods.units import TIE, first_least


@dataclass(kw_only=True, eq=False, repr=False)
class TreeMethod(Method):
    scaling: ScalingName = "none"  # No scaling changes a tree.
    criterion: Literal["gain-ratio", "gain"] = "gain-ratio"
    min_cases: Count = 2
    confidence: Fraction = 0.25

    two_classes_only = True
    scores_instances = True

    def gains(self, branch: Floats, total: Floats) -> Floats:
        """Give the information gain of each `branch` of `total`, or 0 if a side is under `min_cases`."""
        size = branch[..., 0] + branch[..., 1]
        large_enough = np.minimum(size, total.sum() - size) >= self.min_cases - TIE
        return np.where(large_enough, entropy_saved(branch, total) / total.sum(), 0.0)

    def best_split(self, branches: Floats, total: Floats) -> int | None:
        """Choose the best branch, the first on a tie, or None if none gains anything."""
        merits = self.gains(branches, total)
        admissible = np.flatnonzero(merits > TIE)
        if not len(admissible):
            return None
        if self.criterion == "gain-ratio":
            # The ratio alone would favour splitting off a few cases for almost no gain.
            admissible = admissible[merits[admissible] >= merits[admissible].mean() - TIE]
            sizes = branches[admissible].sum(axis=1)
            merits[admissible] /= _total_entropy(sizes, total.sum() - sizes) / total.sum()
        return int(admissible[first_least(-merits[admissible])])


def entropy_saved(branch: Floats, total: Floats) -> Floats:
    """Give the fall in weight times entropy when `branch` is split from `total`."""
    before, inside, rest = (_total_entropy(w[..., 0], w[..., 1]) for w in (total, branch, total - branch))
    return before - inside - rest


def _total_entropy(first: Floats, second: Floats) -> Floats:
    return _x_log_x(first + second) - _x_log_x(first) - _x_log_x(second)


def _x_log_x(weight: Floats) -> Floats:
    return weight * np.log2(np.maximum(weight, 1e-30))  # A difference of sums can round to just below 0.


def bag_weights(labels: Ints) -> Floats:
    return np.eye(2)[labels]


def instance_weights(bags: Bags, labels: Ints) -> Floats:
    """Give each instance its bag's class and an equal share of its weight, so large bags do not rule."""
    return (bag_weights(labels) / bags.sizes[:, None])[bags.owners]

"""Feature weights and feature selection for the lazy learners."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import Bags
from milrun.core.state import saved_as
from milrun.core.targets import Classes, Numbers, Target
from milrun.distances.scaling import Scale
from milrun.methods.scaled import Scaled

_NAMED = 10


def relevance(bags: Bags, target: Target) -> Floats:
    """Score how well the bags' minimum, maximum or mean of each feature orders the targets, from 0 to 1.

    One instance can make a bag positive, and then moves its extremes. With two classes this is |2 AUC - 1|
    of the best of the three; with more, the largest such figure for one class against the rest. For a number
    it is the size of Spearman's correlation.
    """
    from scipy.stats import rankdata

    # Rounding must not give a constant feature means that differ with the size of the bag.
    means = np.clip(np.add.reduceat(bags.instances, bags.starts) / bags.sizes[:, None], bags.lows, bags.highs)
    best = np.zeros(bags.n_features)
    for summary in (bags.lows, bags.highs, means):
        ranks = rankdata(summary, axis=0)
        if isinstance(target, Numbers):
            best = np.maximum(best, _correlations(ranks, rankdata(target.values)))
            continue
        assert isinstance(target, Classes)
        for code in np.unique(target.codes):
            gap = ranks[target.codes == code].mean(axis=0) - ranks[target.codes != code].mean(axis=0)
            best = np.maximum(best, 2 * np.abs(gap) / len(target))
    return best


def _correlations(columns: Floats, values: Floats) -> Floats:
    """Give the size of each column's correlation with the values, or 0 for a constant column."""
    columns, values = columns - columns.mean(axis=0), values - values.mean()
    lengths = np.linalg.norm(columns, axis=0) * np.linalg.norm(values)
    return np.divide(np.abs(values @ columns), lengths, out=np.zeros(len(lengths)), where=lengths > 0)


def refine_scale(scale: Scale, scores: Floats, weigh: bool, share: float) -> Scale:
    """Keep the most relevant share of the features, and weigh their squared differences by relevance."""
    if not scores.any():
        return scale
    count = max(1, math.ceil(round(share * len(scores), 9)))
    chosen = np.sort(np.argsort(-scores, kind="stable")[:count])
    if not weigh:
        return replace(scale, kept=scale.kept[chosen], widths=scale.widths[chosen])
    chosen = chosen[scores[chosen] > 0]
    weights = scores[chosen] / scores.max()
    return replace(scale, kept=scale.kept[chosen], widths=scale.widths[chosen] / np.sqrt(weights))


@saved_as("WithFeatures")
@dataclass(frozen=True, eq=False)
class WithFeatures(Scaled):
    """A model under a refined scale."""

    scores: Floats  # The relevance of each feature that the scale keeps.

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        best = np.argsort(-self.scores, kind="stable")[:_NAMED]
        named = ", ".join(f"{features[self.scale.kept[i]]} ({self.scores[i]:.2f})" for i in best)
        line = (
            f"Uses {len(self.scores)} of {len(features)} features. The most relevant, from 0 to 1: {named}."
        )
        return [line, *super().describe(features, classes)]

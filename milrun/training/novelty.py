"""Whether new bags lie far outside the training data, as from another scanner or feature extractor.

A bag is outlined by its features' means and standard deviations. Its novelty is the Mahalanobis distance
of that outline from the training bags'. What counts as far is learnt from held-out training bags.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints, evenly
from milrun.core.folds import assign_folds
from milrun.core.state import saved
from milrun.core.summaries import Summaries

_FEWEST_BAGS = 10
_MOST_BAGS = 1000  # Enough to learn the shape from, at a bounded cost.
_MOST_AXES = 32
_FOLDS = 5
_FEWEST_IN_A_CROWD = 5


@saved
@dataclass(frozen=True, eq=False)
class _Ellipsoid:
    """The outlines' main axes, and one variance for all other directions."""

    centre: Floats
    axes: Floats  # (axes, outline)
    variances: Floats
    other_variance: float

    @classmethod
    def around(cls, outlines: Floats) -> _Ellipsoid:
        centre = outlines.mean(axis=0)
        _, lengths, axes = np.linalg.svd(outlines - centre, full_matrices=False)
        variances, count = lengths**2 / len(outlines), min(_MOST_AXES, len(outlines) // 8)
        other = variances[count:].sum() / max(1, outlines.shape[1] - count)
        # A feature that hardly varied in training must not make every small change look huge.
        other = max(other, 0.05 * variances.sum() / outlines.shape[1], 1e-12)
        return cls(centre, axes[:count].copy(), np.maximum(variances[:count], other), float(other))

    @np.errstate(over="ignore", invalid="ignore")
    def distances(self, outlines: Floats) -> Floats:
        offsets = outlines - self.centre
        along = offsets @ self.axes.T
        across = ((offsets - along @ self.axes) ** 2).sum(axis=1)
        squares = (along**2 / self.variances).sum(axis=1) + across / self.other_variance
        return np.sqrt(np.nan_to_num(squares, nan=np.inf))


@saved
@dataclass(frozen=True, eq=False)
class TrainingRange:
    units: Floats  # Each feature's standard deviation over the training instances.
    single_instances: bool  # The training bags were plain samples, so a bag's spread says nothing.
    shape: _Ellipsoid
    usual: float  # 95% of held-out training bags were within this distance,
    farthest: float  # and all within this.

    @classmethod
    def learn(cls, summaries: Summaries, groups: Ints | None) -> TrainingRange | None:
        """None if the bags are too few to tell what is usual."""
        units, single = np.sqrt(summaries.merged().variances[0]), bool(summaries.sizes.max() == 1)
        units[units == 0] = 1
        some = evenly(len(summaries.sizes), _MOST_BAGS)
        outlines = _outlines(summaries.take(some), units, single)
        owners = np.arange(len(some)) if groups is None else groups[some]
        if len(np.unique(owners)) < _FEWEST_BAGS or not np.isfinite(outlines).all():
            return None
        folds = assign_folds(np.zeros(len(some), dtype=np.intp), _FOLDS, np.random.default_rng(0), owners)
        held_out = np.concatenate(
            [_Ellipsoid.around(outlines[folds != k]).distances(outlines[folds == k]) for k in range(_FOLDS)]
        )
        usual, farthest = np.quantile(held_out, [0.95, 1]).clip(1e-6).tolist()
        return cls(units, single, _Ellipsoid.around(outlines), usual, farthest)

    def warnings(self, summaries: Summaries, ids: list[str]) -> list[str]:
        distances = self.shape.distances(_outlines(summaries, self.units, self.single_instances))
        advice = "Was another scanner, feature extractor or unit used? Their predictions may be meaningless."
        typical = float(np.median(distances))
        if len(ids) >= _FEWEST_IN_A_CROWD and typical > 1.25 * self.usual:
            return [
                f"Most of the new bags lie far outside the training data: {typical / self.usual:.3g} times "
                f"as far out as 95% of the training bags. {advice}"
            ]
        far = [ids[k] for k in np.flatnonzero(distances > max(2 * self.usual, 1.5 * self.farthest))]
        named = ", ".join(far[:6]) + (", ..." if len(far) > 6 else "")
        counted = f"{len(far):,} of the {len(ids):,} new bags"
        return [f"{counted} lie far outside the training data: {named}. {advice}"] if far else []


def _outlines(summaries: Summaries, units: Floats, single_instances: bool) -> Floats:
    means = summaries.means / units
    return means if single_instances else np.hstack([means, np.sqrt(summaries.variances) / units])

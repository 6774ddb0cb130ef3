"""The rule that selects telling instances, and what sets them apart from the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import mannwhitneyu, median_abs_deviation

from milrun.core.arrays import Bools, Floats
from milrun.core.bags import BagSource

ENRICHMENT = 3  # Telling scores are this many times as common in the bags of interest as in the others.
OUTLYING = 3.5  # Robust standard deviations: Iglewicz and Hoaglin's rule for outliers.


@dataclass(frozen=True, eq=False)
class Side:
    """Some of the bags, with words for them that can follow "bags", such as "labelled 'ill'"."""

    words: str
    mask: Bools

    @property
    def count(self) -> int:
        return int(self.mask.sum())


@dataclass(frozen=True, eq=False)
class Population:
    """The instances whose scores point to one class, or to one end of a target."""

    name: str  # The class, or "high" or "low".
    aim: str  # What the scores point to, in words.
    scores: Sequence[Floats]  # For each bag.
    cases: Side  # The bags that should hold the population.
    controls: Side  # Those that should lack it.

    @property
    def is_compared(self) -> bool:
        return self.cases.count > 0 and self.controls.count > 0

    @cached_property
    def cut_off(self) -> float:
        """The lowest telling score, which is infinite if none is telling."""
        if self.is_compared:
            return enriched_from(self.scores, self.cases.mask, self.controls.mask)
        if self.controls.count:
            return np.inf
        scores = np.concatenate(self.scores)
        limit = np.median(scores) + OUTLYING * median_abs_deviation(scores, scale="normal")
        return float(scores[scores > limit].min(initial=np.inf))

    @cached_property
    def telling(self) -> list[Bools]:
        return [scores >= self.cut_off for scores in self.scores]

    @cached_property
    def count(self) -> int:
        return sum(int(marks.sum()) for marks in self.telling)

    @cached_property
    def shares(self) -> Floats:
        return np.array([marks.mean() for marks in self.telling])

    def mean_share(self, side: Side) -> float:
        return float(self.shares[side.mask].mean()) if side.count else 0.0

    @property
    def excess(self) -> float:
        """What the cut-off maximises."""
        return self.mean_share(self.cases) - ENRICHMENT * self.mean_share(self.controls)

    @property
    def could_be_chance(self) -> bool:
        """Whether the shares fail even a rank test that the choice of the cut-off has tilted their way."""
        cases, controls = self.shares[self.cases.mask], self.shares[self.controls.mask]
        return not mannwhitneyu(cases, controls, alternative="greater").pvalue <= 0.05

    def best(self, count: int, from_each: int) -> list[tuple[int, int]]:
        """The bag and row of the highest telling scores, with at most `from_each` of any one bag."""
        found = [
            (-scores[row], bag, row)
            for bag, scores in enumerate(self.scores)
            for row in np.argsort(-scores, kind="stable")[:from_each].tolist()
            if self.telling[bag][row]
        ]
        return [(bag, row) for _, bag, row in sorted(found)[:count]]


def enriched_from(scores: Sequence[Floats], cases: Bools, controls: Bools) -> float:
    """Find the cut-off that maximises the cases' mean share less ENRICHMENT times the controls'.

    Lowering a cut-off raises that figure for as long as the scores that it takes in are more than ENRICHMENT
    times as common in cases. It thus follows the population's size, where a fixed quantile would not.
    """
    sizes = np.array([len(bag) for bag in scores])
    weights = np.repeat((cases / cases.sum() - ENRICHMENT * controls / controls.sum()) / sizes, sizes)
    values, codes = np.unique(np.concatenate(scores), return_inverse=True)
    excess = np.cumsum(np.bincount(codes, weights)[::-1])
    best = int(excess.argmax())
    return float(values[::-1][best]) if excess[best] > 1e-12 else np.inf


@dataclass(frozen=True, eq=False)
class Profile:
    """Each feature's mean among the telling instances and among the rest. Empty cells do not count."""

    telling: Floats
    rest: Floats
    effects: Floats  # The difference, in standard deviations of all the instances.

    @classmethod
    def of(cls, bags: BagSource, telling: Sequence[Bools]) -> Profile:
        """Read one bag at a time, so that a cohort can stay on disk."""
        counts, sums = np.zeros((2, 2, bags.n_features))
        squares = np.zeros(bags.n_features)
        # Squares about zero could lose all precision, and would not give a constant feature a spread of 0.
        origin = np.nan_to_num(np.fmax.reduce(bags[0])).astype(np.float64)
        for bag, marks in zip(bags, telling, strict=True):
            values = bag - origin
            is_known = ~np.isnan(values)
            values[~is_known] = 0
            for side, rows in enumerate((marks, ~marks)):
                counts[side] += is_known[rows].sum(axis=0)
                sums[side] += values[rows].sum(axis=0)
            squares += np.einsum("ij,ij->j", values, values)
        with np.errstate(invalid="ignore", divide="ignore"):
            means, total = sums / counts, counts.sum(axis=0)
            spread = np.sqrt(squares / total - (sums.sum(axis=0) / total) ** 2)
            effects = np.nan_to_num((means[0] - means[1]) / spread, nan=0, posinf=0, neginf=0)
        return cls(means[0] + origin, means[1] + origin, effects)

    @cached_property
    def order(self) -> list[int]:
        """The features, with the largest effect in size first."""
        return np.argsort(-np.abs(self.effects), kind="stable").tolist()

"""The rule that selects telling instances, and what sets them apart from the rest."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import mannwhitneyu

from milrun.core.arrays import Bools, Floats
from milrun.core.bags import BagSource

# How many times as common telling scores must be in cases as in controls. The first suits a population that
# controls lack, and the others one that is only larger in cases.
ENRICHMENTS = (3.0, 2.0, 1.5)
_MOST_SCORES_FITTED = 20_000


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
    enrichment: float = ENRICHMENTS[0]

    @classmethod
    def find(cls, name: str, aim: str, scores: Sequence[Floats], cases: Side, controls: Side) -> Population:
        """Take the greatest enrichment at which the shares tell cases from controls, or else the first."""
        tries = [cls(name, aim, scores, cases, controls, enrichment) for enrichment in ENRICHMENTS]
        return next((found for found in tries if found.is_compared and not found.could_be_chance), tries[0])

    @property
    def is_compared(self) -> bool:
        return self.cases.count > 0 and self.controls.count > 0

    @cached_property
    def cut_off(self) -> float:
        """The lowest telling score, which is infinite if none is telling."""
        if self.is_compared:
            return enriched_from(self.scores, self.cases.mask, self.controls.mask, self.enrichment)
        return np.inf if self.controls.count else upper_component_from(np.concatenate(self.scores))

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
        """How clear the population is, on one scale for every enrichment."""
        return self.mean_share(self.cases) - ENRICHMENTS[0] * self.mean_share(self.controls)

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


def enriched_from(scores: Sequence[Floats], cases: Bools, controls: Bools, enrichment: float) -> float:
    """Find the cut-off that maximises the cases' mean share less `enrichment` times the controls'.

    Lowering a cut-off raises that figure for as long as the scores that it takes in are over that many
    times as common in cases. It thus follows the population's size, where a fixed quantile would not.
    """
    sizes = np.array([len(bag) for bag in scores])
    weights = np.repeat((cases / cases.sum() - enrichment * controls / controls.sum()) / sizes, sizes)
    values, codes = np.unique(np.concatenate(scores), return_inverse=True)
    excess = np.cumsum(np.bincount(codes, weights)[::-1])
    best = int(excess.argmax())
    return float(values[::-1][best]) if excess[best] > 1e-12 else np.inf


def upper_component_from(scores: Floats) -> float:
    """Fit a mixture of two normal distributions, and give the score at which the upper one takes over."""
    from sklearn.mixture import GaussianMixture

    if np.ptp(scores) == 0:
        return np.inf
    ordered = np.sort(scores)
    sample = ordered[:: 1 + len(ordered) // _MOST_SCORES_FITTED]
    standard = (sample[:, None] - scores.mean()) / scores.std()
    with warnings.catch_warnings(action="ignore"):  # A mixture that has not quite converged still serves.
        mixture = GaussianMixture(2, n_init=2, random_state=0).fit(standard)
    means = mixture.means_[:, 0]
    # A wide upper component also claims the lowest scores, which must not count.
    is_upper = (mixture.predict(standard) == means.argmax()) & (standard[:, 0] > means.min())
    return float(sample[is_upper].min(initial=np.inf))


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

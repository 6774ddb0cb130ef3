"""The instances that a model finds telling, and what sets them apart from the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.stats import mannwhitneyu

from milrun.core.arrays import Bools, Floats
from milrun.core.bags import BagSource
from milrun.report.explain.gates import Gate, gate_between, gate_within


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
    def gate(self) -> Gate:
        """With cases alone the scores are split in two, and with controls alone nothing is telling."""
        if self.is_compared:
            return gate_between(self.scores_of(self.cases), self.scores_of(self.controls))
        return Gate() if self.controls.count else gate_within(np.concatenate(self.scores))

    def scores_of(self, side: Side) -> list[Floats]:
        return list(compress(self.scores, side.mask))

    @cached_property
    def telling(self) -> list[Bools]:
        return [scores >= self.gate.cut_off for scores in self.scores]

    @cached_property
    def count(self) -> int:
        return sum(int(marks.sum()) for marks in self.telling)

    @cached_property
    def shares(self) -> Floats:
        """The population's estimated share of each bag."""
        return self.gate.shares(np.array([marks.mean() for marks in self.telling]))

    def mean_share(self, side: Side) -> float:
        return float(self.shares[side.mask].mean()) if side.count else 0.0

    @property
    def clarity(self) -> float:
        """Grows with the gap between the cases' and the controls' shares, and falls with what both have."""
        cases, controls = self.mean_share(self.cases), self.mean_share(self.controls)
        return (cases - controls) ** 2 / (cases + controls) if cases > controls else 0.0

    @property
    def could_be_chance(self) -> bool:
        """Whether the shares fail a rank test. The gate was fitted to them, so passing proves nothing."""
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

"""Group-based classification (Samsudin & Bradley).

A group's samples are known to be of one class. Add them to each class's training samples in turn: the wrong
class's spread grows, and the right one's does not. An F-test of that growth picks the class.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy.special import softmax

from milrun.core.arrays import Floats, Ints
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.distances.view import BagView
from milrun.methods.base import Model, Training
from milrun.methods.pooled.covariance import invertible, varying_features, whiten
from milrun.methods.pooled.f_tails import log_odds_above, log_probability
from milrun.methods.pooled.sums import ROUNDING, PooledMethod, PooledModel, labelled_samples


@dataclass(kw_only=True, eq=False, repr=False)
class GroupClassifier(PooledMethod):
    """Samsudin & Bradley's classifier: a bag is a group of samples, tested as a whole against each class.

    The F-test favours small, widely spread classes. If the classes differ in size, try naive-bayes too.

    statistic: "variance", the paper's F-test of a class's spread with and without the group, or "mean",
        Hotelling's T-squared test of the group's mean.
    tail: the class with the largest "upper" or "two-sided" tail probability wins.
    whiten: first remove the pooled within-class covariance. The mean's test needs no whitening.
    """

    statistic: Literal["variance", "mean"] = "variance"
    tail: Literal["upper", "two-sided"] = "upper"
    whiten: bool = False

    tuning_grid: ClassVar = {"statistic": ["variance", "mean"], "whiten": [False, True]}

    def learn(self, training: Training) -> Model:
        samples, classes, columns = labelled_samples(training)
        varying_features(samples)
        origin = samples.mean(axis=0)
        whitener = whiten(samples, columns) if self.whiten or self.statistic == "mean" else None
        points = samples - origin if whitener is None else (samples - origin) @ whitener
        counts = np.bincount(columns)
        centroids = np.array([points[columns == column].mean(axis=0) for column in range(len(classes))])
        shared = (classes, training.n_classes, self.tail == "two-sided", origin, whitener, counts, centroids)
        deviations = (points[columns == column] - centroid for column, centroid in enumerate(centroids))
        if self.statistic == "mean":
            covariances = [invertible(rows, len(rows) - 1) for rows in deviations]
            freedom = np.array([covariance.freedom for covariance in covariances])
            return MeanTest(*shared, freedom, [covariance.whitener() for covariance in covariances])
        squares = np.array([_squared_lengths(rows).sum() for rows in deviations])
        overall = _squared_lengths(points).sum() / (len(points) - 1)
        freedom = np.maximum(counts - 1, 1)
        # A class of one sample, or of identical ones, has no spread to compare with, and borrows the others'.
        spread = squares > 1e-24 * overall * freedom
        borrowed = squares[spread].sum() / freedom[spread].sum() if spread.any() else overall
        return VarianceTest(*shared, freedom, np.where(spread, squares, borrowed * freedom))


@dataclass(frozen=True, eq=False)
class _Test(PooledModel):
    two_sided: bool
    origin: Floats
    whitener: Floats | None
    counts: Ints
    centroids: Floats
    freedom: Ints  # Of each class's spread.

    @abstractmethod
    def statistics(self, sums: Floats, sizes: Ints) -> Floats:
        """Give each group's statistic for each class. A larger one is less like the class."""

    @abstractmethod
    def log_odds(self, statistics: Floats, sizes: Ints) -> Floats:
        """Give the log-odds of each statistic's upper tail."""

    def points(self, samples: Floats) -> Floats:
        return samples - self.origin if self.whitener is None else (samples - self.origin) @ self.whitener

    @property
    def smallest_statistic_wins(self) -> bool:
        return not self.two_sided and bool((self.freedom == self.freedom[0]).all())

    def choose(self, sums: Floats, sizes: Ints) -> Ints:
        statistics = self.statistics(sums, sizes)
        if self.smallest_statistic_wins:
            return self.classes[statistics.argmin(axis=1)]
        return self.classes[self.merits(self.log_odds(statistics, sizes)).argmax(axis=1)]

    def merits(self, log_odds: Floats) -> Floats:
        """Give the log-odds of the tail that counts."""
        return -np.abs(log_odds) if self.two_sided else log_odds

    def log_probabilities(self, statistics: Floats, sizes: Ints) -> Floats:
        return log_probability(self.merits(self.log_odds(statistics, sizes))) + (
            np.log(2) if self.two_sided else 0
        )

    def support(self, samples: Floats) -> Floats:
        """Give the log-probability of each class's test, for groups of one."""
        sizes = np.ones(len(samples), dtype=np.intp)
        return self.log_probabilities(self.statistics(self.summands(samples), sizes), sizes)

    def decide(self, sums: Floats, sizes: Ints) -> Output:
        logarithms = self.log_probabilities(self.statistics(sums, sizes), sizes)
        return self.verdicts(self.choose(sums, sizes), softmax(logarithms, axis=1))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        sums, sizes = self.group_sums(query)
        statistics = self.statistics(sums, sizes)
        logarithms = self.log_probabilities(statistics, sizes)
        values = {
            "statistic": statistics,
            "probability": np.exp(logarithms),
            "log10 probability": logarithms / np.log(10),
        }
        return self.per_class("F-test" if isinstance(self, VarianceTest) else "T-squared test", values)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        counts = zip(self.classes.tolist(), self.counts.tolist(), strict=True)
        return ["Training samples: " + ", ".join(f"{n:,} of {classes[code]}" for code, n in counts) + "."]


@saved_as("VarianceTest")
@dataclass(frozen=True, eq=False)
class VarianceTest(_Test):
    squares: Floats  # Each class's summed squared distance to its centroid.

    def summands(self, samples: Floats) -> Floats:
        """Give the squared distance to each centroid, then the point itself."""
        points = self.points(samples)
        return np.column_stack([*(_squared_lengths(points - c) for c in self.centroids), points])

    def statistics(self, sums: Floats, sizes: Ints) -> Floats:
        squared, total = np.hsplit(sums, [len(self.classes)])
        size = sizes[:, None]
        shifts = np.column_stack([_squared_lengths(total - size * c) for c in self.centroids])
        added = squared - shifts / (self.counts + size)
        return self._ratio(added / self.squares, size)

    def _ratio(self, growth: Floats, size: Ints) -> Floats:
        """Give the paper's m, when a group adds the share `growth` to each class's summed squares."""
        return (1 + growth) * (self.freedom / (self.freedom + size))

    def log_odds(self, statistics: Floats, sizes: Ints) -> Floats:
        return log_odds_above(statistics, self.freedom + sizes[:, None], self.freedom)

    def leads(self, summands: Floats, size: int, label: int, rival: int) -> Floats:
        # A group makes a class's summed squares grow by at most the sum of its samples' `most`, and (by the
        # Cauchy-Schwarz inequality) by at least the sum of their `least`. With classes of one size, the rival
        # wins only if it grows less. Otherwise it must grow less than a line in the right class's growth: of
        # several such lines, the one that rules out most groups is used.
        right, other = self.column(label), self.column(rival)
        most = summands[:, : len(self.classes)] / self.squares
        least = most[:, other] * self.counts[other] / (self.counts[other] + size)
        slopes, intercepts = np.ones(1), np.zeros(1)
        if not self.smallest_statistic_wins:
            slopes, intercepts = self._ceilings(size * most.max(axis=0), size, right, other)

        def along(slope: float, intercept: float) -> Floats:
            ceiling = slope * most[:, right] + intercept / size
            return least - ceiling - ROUNDING * (1 + least + np.abs(ceiling))

        return max(map(along, slopes, intercepts), key=lambda leads: leads.mean() / (leads.std() + ROUNDING))

    def _ceilings(self, largest: Floats, size: int, right: int, other: int) -> tuple[Floats, Floats]:
        """Find lines such that `other` wins only if its growth is at most slope * `right`'s + intercept.

        For each step of a grid of growths of `right`, `ceiling` is the growth from which `other` must lose.
        More growth only lowers a class's probability, so the step's ends speak for all that lies between.
        Each line is then raised until it clears every ceiling.
        """
        growth = np.concatenate([[0], np.geomspace(1e-4, 1, 1000)])[:, None] * largest
        sizes = np.full(len(growth), size)
        odds = self.log_odds(self._ratio(growth, sizes[:, None]), sizes)
        to_beat = np.minimum.accumulate(self.merits(odds[:, right]))[1:]
        losing = np.searchsorted(-odds[:, other], ROUNDING * (1 + np.abs(to_beat)) - to_beat, side="right")
        ceiling = growth[np.minimum(losing, len(growth) - 1), other]
        slopes = np.sqrt(self.freedom[right] / self.freedom[other]) * np.geomspace(1 / 4, 4, 33)
        return slopes, (ceiling - slopes[:, None] * growth[:-1, right]).max(axis=1)


@saved_as("MeanTest")
@dataclass(frozen=True, eq=False)
class MeanTest(_Test):
    whiteners: list[Floats]  # Of each class's own covariance.

    def summands(self, samples: Floats) -> Floats:
        return self.points(samples)

    def statistics(self, sums: Floats, sizes: Ints) -> Floats:
        means = sums / sizes[:, None]
        pairs = zip(self.centroids, self.whiteners, strict=True)
        return np.column_stack([_squared_lengths((means - c) @ w) for c, w in pairs]) * sizes[:, None]

    def log_odds(self, statistics: Floats, sizes: Ints) -> Floats:
        dimensions = self.centroids.shape[1]
        remaining = self.freedom - dimensions + 1
        return log_odds_above(statistics * remaining / (dimensions * self.freedom), dimensions, remaining)


def _squared_lengths(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)

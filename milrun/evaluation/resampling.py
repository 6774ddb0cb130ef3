"""How much a score depends on which units were tested, by the jackknife and by the bootstrap.

A unit leaves, or is drawn, with all its bags and in every repeat at once. So neither a patient's further
slides nor further repeats count as more patients.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.metrics import Metric
from milrun.core.targets import Classes, Survival
from milrun.evaluation.left_out import is_cheap, left_out_values
from milrun.evaluation.limits import LEVEL, Interval
from milrun.evaluation.predictions import Predictions, mean_of_known, remembered
from milrun.evaluation.proportions import effective_count

MOST_LOTS = 200  # Where leaving out a unit is costly, more units than this leave in so many random lots.
RESAMPLES = 2000
_FEWEST_TO_RESAMPLE = 6  # Fewer units all favour one model by chance in more than 5% of studies.


@dataclass(frozen=True, eq=False)
class Jackknife:
    """What leaving out each unit does to a score. For the AUC of single bags, the variance is DeLong's."""

    shifts: Floats  # Scaled so that their squares sum to the variance. NaN where the rest have no score.
    freedom: float  # The degrees of freedom of the variance.

    @property
    def error(self) -> float:
        """The standard error. It is NaN if the score rests on one unit, such as the only positive."""
        return float(np.linalg.norm(self.shifts))


@remembered
def jackknife(predictions: Predictions, metric: Metric) -> Jackknife:
    """Leave out each unit in turn. The metric must be defined on the whole."""
    lots = _lots(predictions, metric)
    values, without = [], []
    for entries, block in zip(predictions.block_entries, predictions.by_block(), strict=True):
        if not np.isnan(value := metric.value(block.target, block.output, block.splits)):
            present, lot = np.unique(lots[entries], return_inverse=True)
            values.append(value)
            without.append(np.full(lots.max() + 1, value))
            without[-1][present] = left_out_values(metric, block, lot, len(present))
    shifts = mean_of_known(np.array(without)) - np.mean(values)
    peers = _peers(predictions, metric, lots)
    scale = np.sqrt(np.where(peers > 1, 1 - 1 / peers, 1))
    return Jackknife(scale * shifts, min(_freedom(predictions, metric), max(len(shifts) - 1, 1)))


def _lots(predictions: Predictions, metric: Metric) -> Ints:
    if is_cheap(metric) or predictions.n_units <= MOST_LOTS:
        return predictions.units
    # Files are often sorted by target, or were themselves shuffled with a seed of 0.
    shuffler = np.random.default_rng([predictions.n_units, MOST_LOTS])
    return shuffler.permutation(predictions.n_units)[predictions.units] % MOST_LOTS


def _compared_classes(predictions: Predictions, metric: Metric) -> Ints:
    """Return each entry's class, from 0, if the metric compares classes with each other. Otherwise 0."""
    if isinstance(predictions.target, Classes) and metric.by_order:
        return np.unique(predictions.labels, return_inverse=True)[1]
    return np.zeros(len(predictions.bags), dtype=np.intp)


def _strata(predictions: Predictions, lots: Ints, classes: Ints | None = None) -> Ints:
    """Return the stratum that each lot was sampled from: its site and its class, where no lot mixes them."""
    strata = np.zeros(lots.max() + 1, dtype=np.intp)
    for numbers in (predictions.splits if predictions.by_fold else None, classes):
        if numbers is not None:
            of_lot = np.zeros_like(strata)
            of_lot[lots] = numbers
            if np.array_equal(of_lot[lots], numbers):
                strata = strata * (numbers.max() + 1) + of_lot
    return strata


def _peers(predictions: Predictions, metric: Metric, lots: Ints) -> Ints:
    strata = _strata(predictions, lots, _compared_classes(predictions, metric))
    return np.bincount(strata)[strata]


def sample_sizes(predictions: Predictions, metric: Metric) -> list[float]:
    """Return the effective number of units in each of the samples that the metric rests on.

    Those are the classes for a metric such as the AUC, the events and all the units for survival, and
    otherwise all the units. Every block weighs the same in a score, so a unit of a small site weighs more.
    """
    classes, target = _compared_classes(predictions, metric), predictions.target
    samples = [classes == code for code in range(classes.max() + 1)]
    if isinstance(target, Survival) and target.events.any():
        samples.append(target.events)
    members = ((predictions.units[sample], predictions.blocks[sample]) for sample in samples)
    return [effective_count(units, 1 / np.bincount(blocks)[blocks]) for units, blocks in members]


def _freedom(predictions: Predictions, metric: Metric) -> float:
    """Return Welch and Satterthwaite's degrees of freedom, for samples that vary equally."""
    sizes = np.array(sample_sizes(predictions, metric))
    freedom = np.sum(1 / sizes) ** 2 / np.sum(1 / (sizes**2 * np.maximum(sizes - 1, 1)))
    return float(max(1, min(freedom, effective_count(predictions.units) - 1)))


@remembered
def resampled_values(predictions: Predictions, metric: Metric) -> Floats:
    """Score each bootstrap sample of the units. Runs with the same splits get the same samples."""
    if predictions.n_units < _FEWEST_TO_RESAMPLE:
        return np.full(RESAMPLES, np.nan)
    rng, units = np.random.default_rng(0), predictions.units
    strata = _strata(predictions, units)
    by_stratum, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    firsts, choices = np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
    values = np.empty((len(predictions.block_entries), RESAMPLES))
    for sample in range(RESAMPLES):
        copies = np.bincount(by_stratum[firsts + rng.integers(choices)], minlength=len(strata))
        for block, entries in enumerate(predictions.block_entries):
            drawn = np.repeat(entries, copies[units[entries]])
            target, output = predictions.target.subset(drawn), predictions.output.subset(drawn)
            values[block, sample] = metric.value(target, output, predictions.splits[drawn])
    return mean_of_known(values)


@dataclass(frozen=True, eq=False)
class Percentiles:
    """Efron's percentile interval, and the p that agrees with it."""

    ascending: Floats

    @classmethod
    def around(cls, value: float, resampled: Floats, factor: float) -> Self | None:
        """Stretch the samples to `factor` times their variance.

        Return None if most of them have no score, or if the interval would have no width.
        """
        known = np.sort(resampled[np.isfinite(resampled)])
        if len(known) < RESAMPLES / 2 or math.isclose(*cls(known).limits(LEVEL)):
            return None
        return cls(known if factor == 1 else value + math.sqrt(factor) * (known - value))

    def limits(self, level: float) -> Interval:
        outside = max(math.ceil(level * (len(self.ascending) + 1) / 2) - 2, 0)
        return float(self.ascending[outside]), float(self.ascending[-1 - outside])

    def p(self, null: float) -> float:
        beyond = min(np.sum(self.ascending <= null), np.sum(self.ascending >= null))
        return min(1.0, 2 * (int(beyond) + 1) / (len(self.ascending) + 1))

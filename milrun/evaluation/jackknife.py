"""How much a score depends on which patients were tested: Quenouille and Tukey's jackknife.

Each unit (a group, or else a bag) is left out in turn, from every repeat at once, so neither a patient's
slides nor repeats count as more patients. For the AUC of ungrouped bags the variance is exactly DeLong's.
"""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.metrics import Metric
from milrun.core.targets import Classes, Survival
from milrun.evaluation.left_out import BY_TABLE, LEFT_OUT
from milrun.evaluation.predictions import Predictions, remembered

MOST_LOTS = 200  # Where each unit needs a row of a table, more units than this are left out in lots.


@dataclass(frozen=True, eq=False)
class Jackknife:
    value: float
    shifts: Floats  # What leaving out each unit does to the value, scaled so that their squares sum.
    support: float  # How many equal units the score rests on: for a rare class, about as many as hold it.
    freedom: float  # Degrees of freedom of the variance.

    @property
    def variance(self) -> float:
        return float(self.shifts @ self.shifts)

    @property
    def contributors(self) -> float:
        """How many units with equal shifts would make up the variance."""
        if not self.variance:
            return len(self.shifts)
        return 1 / float(np.sum((self.shifts**2 / self.variance) ** 2))


@remembered
def jackknife(predictions: Predictions, metric: Metric) -> Jackknife:
    """The value is NaN where the metric is undefined."""
    lots = _lots(predictions, metric)
    count, values, shifts = int(lots.max(initial=-1)) + 1, [], []
    for repeat in np.unique(predictions.repeats):
        within = predictions.repeats == repeat
        part = predictions.subset(within)
        value = metric.value(part.target, part.output, part.splits)
        if not np.isnan(value):
            values.append(value)
            shifts.append(np.nan_to_num(LEFT_OUT[metric.name](part, lots[within], count) - value))
    if not values:
        return Jackknife(np.nan, np.zeros(count), 0, 0)
    scale = np.sqrt(1 - 1 / _peers(predictions, metric, lots))
    return Jackknife(float(np.mean(values)), scale * np.mean(shifts, axis=0), *support(predictions, metric))


def _lots(predictions: Predictions, metric: Metric) -> Ints:
    if metric.name not in BY_TABLE or predictions.n_units <= MOST_LOTS:
        return predictions.units
    # Files are often sorted by target, or were themselves shuffled with a seed of 0.
    shuffler = np.random.default_rng([predictions.n_units, MOST_LOTS])
    return shuffler.permutation(predictions.n_units)[predictions.units] % MOST_LOTS


def _strata(predictions: Predictions, metric: Metric) -> Ints:
    """The classes, if the metric weighs a rare one as much as a common one."""
    if isinstance(predictions.target, Classes) and metric.name != "accuracy":
        return np.unique(predictions.labels, return_inverse=True)[1]
    return np.zeros(len(predictions.bags), dtype=np.intp)


def _peers(predictions: Predictions, metric: Metric, lots: Ints) -> Ints:
    """How many units each was sampled among: those of its class, if no unit mixes classes."""
    strata, of_lot = _strata(predictions, metric), np.zeros(lots.max() + 1, dtype=np.intp)
    of_lot[lots] = strata
    if not np.array_equal(of_lot[lots], strata):
        of_lot[:] = 0
    return np.bincount(of_lot)[of_lot]


@remembered
def support(predictions: Predictions, metric: Metric) -> tuple[float, float]:
    """From Kish's effective number of units in each class: their joint worth, and Welch's freedom."""
    strata, units, target = _strata(predictions, metric), predictions.units, predictions.target
    members = [units[strata == stratum] for stratum in range(strata.max() + 1)]
    if isinstance(target, Survival):
        members = [units[target.events], units]
    counts = np.array([effective_count(own) for own in members])
    if isinstance(target, Survival):
        # Folds of two patients make only one pair for every two.
        in_a_fold = np.mean([len(np.unique(target.times[fold])) for fold in predictions.folds])
        counts *= np.clip((in_a_fold - 1) / 2, 0.5, 1)
    freedom = np.sum(1 / counts) ** 2 / np.sum(1 / (counts**2 * np.maximum(counts - 1, 1)))
    freedom = max(1, min(freedom, effective_count(units) - 1))
    return float(len(counts) ** 2 / np.sum(1 / counts)), float(freedom)


def effective_count(units: Ints) -> float:
    """How many equal units these entries are worth: fewer than there are, if some are much larger."""
    return len(units) ** 2 / float(np.sum(np.bincount(units) ** 2))

"""Kaplan and Meier's curve, Mantel's log-rank test, and the split of patients by predicted risk."""

import math
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.targets import Survival
from milrun.evaluation.limits import LEVEL, quantile, two_sided_p
from milrun.evaluation.predictions import Predictions


@dataclass(frozen=True, eq=False)
class KaplanMeier:
    """Steps: each share holds from its time until the next. The first is 1, at time 0."""

    times: Floats
    surviving: Floats
    low: Floats  # With `high`, a 95% interval at each time: Greenwood's, on the log-log scale.
    high: Floats
    censored: Ints  # How many left at each time with no event.


@dataclass(frozen=True)
class LogRank:
    statistic: float  # Chi-squared, on one degree of freedom.
    p: float
    excess: float  # The first set's events, less those expected if both fared alike.


@dataclass(frozen=True, eq=False)
class RiskGroups:
    """The patients of high and of low predicted risk. Each is in one of the two, once."""

    high: Survival
    low: Survival
    variance_factor: float  # Nadeau and Bengio's, as in `Predictions`.

    @property
    def test(self) -> LogRank | None:
        return log_rank(self.high, self.low, self.variance_factor)


def at_risk(target: Survival, times: Floats) -> Ints:
    """Count those who were still followed at each time."""
    return len(target) - np.searchsorted(np.sort(target.times), times)


def _events_at(target: Survival, times: Floats) -> Ints:
    event_times = np.sort(target.times[target.events])
    return np.searchsorted(event_times, times, side="right") - np.searchsorted(event_times, times)


def kaplan_meier(target: Survival) -> KaplanMeier | None:
    if not len(target):
        return None
    times, leaving = np.unique(target.times, return_counts=True)
    followed, events = at_risk(target, times), _events_at(target, times)
    surviving = np.cumprod(1 - events / followed, dtype=np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):  # A share of 0 or 1 has no log-log.
        error = np.sqrt(np.cumsum(events / (followed * (followed - events)))) / -np.log(surviving)
    power = np.exp(quantile(LEVEL) * np.nan_to_num(error))
    surviving, low, high = (
        np.append(1, share) for share in (surviving, surviving**power, surviving ** (1 / power))
    )
    return KaplanMeier(np.append(0, times), surviving, low, high, np.append(0, leaving - events))


def log_rank(first: Survival, second: Survival, variance_factor: float = 1) -> LogRank | None:
    """Compare two sets' survival. Return None unless some event came while both were followed."""
    both = first.followed_by(second)
    times = np.unique(both.times[both.events])
    followed, events = at_risk(both, times), _events_at(both, times)
    share = at_risk(first, times) / followed
    variance = float(np.sum(events * share * (1 - share) * (followed - events) / np.maximum(followed - 1, 1)))
    if not variance:
        return None
    variance *= variance_factor
    excess = float(first.events.sum() - events @ share)
    return LogRank(excess**2 / variance, two_sided_p(excess / math.sqrt(variance)), excess)


def risk_groups(predictions: Predictions, cuts: Floats) -> RiskGroups:
    """Split the patients at the cut of the fit that scored them. `cuts` has one for each split.

    The bags of a group that share their time and event are one patient. Most of a patient's predictions,
    over bags and repeats, decide the side, and the first of them breaks a tie.
    """
    target = predictions.target
    assert isinstance(target, Survival)
    above = predictions.predicted > np.asarray(cuts)[predictions.splits]
    first = np.unique(predictions.outcomes, return_index=True)[1]
    votes = np.bincount(predictions.outcomes, np.where(above, 1, -1))
    high = np.where(votes == 0, above[first], votes > 0)
    return RiskGroups(target.subset(first[high]), target.subset(first[~high]), predictions.variance_factor)

"""A 95% interval for each metric: a jackknife's variance over patients, in a shape that suits the metric.

docs/reference/statistics.md gives the reasons for the constants, and the coverage that they lead to.
"""

import math
from collections.abc import Callable
from functools import partial
from statistics import NormalDist

import numpy as np

from milrun.core.metrics import Metric
from milrun.evaluation.jackknife import Jackknife, jackknife
from milrun.evaluation.predictions import Predictions

Interval = tuple[float, float]
_Z = NormalDist().inv_cdf(0.975)

# Under cross-validation each tested bag also trains the other fits, which adds up to this share of variance.
# An error's variance comes mostly from the targets, and the C-index's partly from the pairing within folds.
_OVERLAP = {"rmse": 0.15, "mae": 0.15, "c-index": 0.4}
_USUAL_OVERLAP = 0.65
_HALVED_AT = 3  # Standard errors above chance. The clearer the signal, the less one bag sways a fit.
_MOST_LOG_FACTOR = 14  # A million times: wider says no more, and could overflow.


def interval(predictions: Predictions, metric: Metric, level: float = 0.95) -> Interval | None:
    """None where the metric is undefined, or where one group alone gives no idea of an error's spread."""
    if metric.name == "accuracy" and predictions.n_units == len(predictions.each_bag_once) > 0:
        tested = np.bincount(predictions.units)  # Bags that are tested equally often each count once.
        n_bags = int(tested.sum()) ** 2 / int(tested @ tested)
        return wilson_interval(float(predictions.right.mean()), n_bags, NormalDist().inv_cdf((1 + level) / 2))
    spread = jackknife(predictions, metric)
    if math.isnan(spread.value) or (metric.name in _SKEWED and predictions.n_units < 2):
        return None
    freedom = spread.freedom
    if metric.name in _SKEWED:
        freedom = min(freedom, _SKEWED[metric.name] * spread.contributors)
    limits, t = partial(_SHAPES[metric.name], spread), _student_quantile(freedom, level)
    low, high = limits(t)
    if not predictions.cross_validated or low == high:
        return low, high
    error = (high - low) / (2 * t)
    reaches = [t * math.sqrt(1 + _overlap(predictions, metric, limit, error)) for limit in (low, high)]
    return limits(reaches[0])[0], limits(reaches[1])[1]


def _overlap(predictions: Predictions, metric: Metric, limit: float, error: float) -> float:
    """The share of variance that shared training bags would add, if the true score were at this limit."""
    most = _OVERLAP.get(metric.name, _USUAL_OVERLAP)
    if not metric.greater_is_better:
        return most
    return most / (1 + (max(limit - chance_level(predictions, metric), 0) / error / _HALVED_AT) ** 2)


def chance_level(predictions: Predictions, metric: Metric) -> float:
    """What guessing scores, by a metric that is no error."""
    if metric.name in ("r2", "spearman"):
        return 0.0
    if metric.name in ("auc", "c-index"):
        return 0.5
    if metric.name == "average-precision" and predictions.scores.shape[1] == 2:
        return float(predictions.labels.mean())
    return 1 / len(np.unique(predictions.labels))


def _student_quantile(freedom: float, level: float = 0.95) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


def wilson_interval(share: float, n: float, z: float = _Z) -> Interval:
    """SciPy's takes whole counts only, and a mean over repeats is not one."""
    centre = share + z**2 / (2 * n)
    reach = z * math.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
    shrink = 1 + z**2 / n
    low, high = (centre - reach) / shrink, (centre + reach) / shrink
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)


def _as_tosses(share: float, variance: float, support: float, t: float, doubt: float = 0.1) -> Interval:
    """Wilson's, on the number of coin tosses that would have this variance (Korn and Graubard).

    `doubt` adds that fraction of a wrong unit, so a perfect score is worth `support` tosses and no more.
    """
    share = min(max(share, 0.0), 1.0)
    tosses = (share * (1 - share) + doubt / support) / (variance + doubt / support**2)
    return wilson_interval(share, tosses, t)


def _share(spread: Jackknife, t: float, doubt: float = 0.1) -> Interval:
    return _as_tosses(spread.value, spread.variance, spread.support, t, doubt)


def _correlation(spread: Jackknife, t: float) -> Interval:
    low, high = _as_tosses((spread.value + 1) / 2, spread.variance / 4, spread.support, t)
    return 2 * low - 1, 2 * high - 1


def _on_log_scale(error: float, variance: float, t: float) -> Interval:
    if error <= 0:
        return 0.0, 0.0
    factor = math.exp(min(t * math.sqrt(variance) / error, _MOST_LOG_FACTOR))
    return error / factor, error * factor


def _error(spread: Jackknife, t: float) -> Interval:
    return _on_log_scale(spread.value, spread.variance, t)


def _explained(spread: Jackknife, t: float) -> Interval:
    least, most = _on_log_scale(1 - spread.value, spread.variance, t)
    return 1 - most, 1 - least


_SHAPES: dict[str, Callable[[Jackknife, float], Interval]] = {
    "accuracy": _share,
    # A rare class that happens to be all right, or all wrong, shows no variance, whatever the mean.
    "balanced-accuracy": partial(_share, doubt=0.25),
    "auc": _share,
    "average-precision": _share,
    "rmse": _error,
    "mae": _error,
    "r2": _explained,
    "spearman": _correlation,
    "c-index": _share,
}
# A few large errors make up most of these variances. Each such unit gives this many degrees of freedom.
_SKEWED = {"rmse": 1, "mae": 1, "r2": 2}

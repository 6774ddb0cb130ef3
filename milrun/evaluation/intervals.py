"""A 95% interval for each metric."""

import math
from statistics import NormalDist

from milrun.core.metrics import Metric
from milrun.evaluation.jackknife import jackknife
from milrun.evaluation.predictions import Predictions

Interval = tuple[float, float]
_Z = NormalDist().inv_cdf(0.975)


def interval(predictions: Predictions, metric: Metric, level: float = 0.95) -> Interval | None:
    from scipy.special import stdtrit

    n_bags = len(predictions.each_bag_once)
    if n_bags and metric.name == "accuracy" and predictions.n_units == n_bags:
        return wilson_interval(float(predictions.right.mean()), n_bags)
    spread = jackknife(predictions, metric)
    if math.isnan(spread.value):
        return None
    t, value = stdtrit(spread.freedom, (1 + level) / 2), spread.value
    if metric.name in ("rmse", "mae", "r2", "spearman"):
        return value - t * spread.variance**0.5, value + t * spread.variance**0.5
    n = (value * (1 - value) + 1 / spread.support) / (spread.variance + 1 / spread.support**2)
    return wilson_interval(value, n * (_Z / t) ** 2)


def wilson_interval(share: float, n: float) -> Interval:
    """SciPy's takes whole counts only, and a mean over repeats is not one."""
    centre = share + _Z**2 / (2 * n)
    reach = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2))
    shrink = 1 + _Z**2 / n
    low, high = (centre - reach) / shrink, (centre + reach) / shrink
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)

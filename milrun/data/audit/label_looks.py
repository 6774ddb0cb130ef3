"""The ways in which a feature can look like a label, and not like a measurement."""

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.summaries import Summaries
from milrun.data.audit.sorting import spread_over

_MOST_CODES = 5
_DEVIATIONS = 3  # So far apart, 93% of single instances are nearer to their own class's mean.


def have_few_values(summaries: Summaries, n_classes: int) -> Bools:
    """Which features are codes. A few bags rule out most features cheaply."""
    few = np.ones(summaries.lows.shape[1], bool)
    for bags in (spread_over(np.arange(len(summaries.sizes)), 60), slice(None)):
        extremes = np.sort(np.vstack([summaries.lows[bags][:, few], summaries.highs[bags][:, few]]), axis=0)
        counts = 1 + (extremes[1:] > extremes[:-1]).sum(axis=0)  # NaN is not counted.
        few[few] = counts <= max(_MOST_CODES, n_classes + 1)
    return few


def is_a_marker(values: Floats, codes: Ints) -> bool:
    """It has one value in a whole class, as a share of tumour is 0 in every normal slide."""
    return codes.max() == 1 and any(np.ptp(values[codes == code]) == 0 for code in (0, 1))


def leaves_a_gap(values: Floats, codes: Ints) -> bool:
    """Twice as wide as any class's own range, as a label with a little noise does."""
    classes = [values[codes == code] for code in range(codes.max() + 1)]
    lows, highs = np.array(sorted((own.min(), own.max()) for own in classes)).T
    return bool((lows[1:] - highs[:-1]).min() > 2 * (highs - lows).max())


def parts_instances(feature: Summaries, codes: Ints) -> bool:
    """Nearly any single instance tells its bag's class."""
    centres = np.sort(np.bincount(codes, feature.means[:, 0]) / np.bincount(codes))
    return bool(np.diff(centres).min() >= _DEVIATIONS * _deviation_within_bags(feature))


def is_steady(feature: Summaries) -> bool:
    """It varies far less within a bag than between bags."""
    return bool(feature.means.std() >= _DEVIATIONS * _deviation_within_bags(feature))


def _deviation_within_bags(feature: Summaries) -> float:
    sizes = feature.sizes
    return float(np.sqrt(sizes @ feature.variances[:, 0] / max(sizes.sum() - len(sizes), 1)))

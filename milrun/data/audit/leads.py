"""The features that sort the bags nearly as their target does, by their mean, largest or smallest value."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.summaries import Summaries
from milrun.data.audit.chance import correlations, mean_recalls, spread_over

MEAN = "mean"

# A feature's strength is the share of each class that it sorts rightly, or its rank correlation.
_PROMISING = 0.75  # On a few bags, which every feature is tried on first to save time.
_TELLING = 0.9
_SCREENED_BAGS = 60
_MOST_TELLING = 3  # With more such quantities the task is easy, and no one of them is at fault.
_ONE_QUANTITY = 0.98  # The rank correlation of two features such as a potency and its logarithm.


class Lead(NamedTuple):
    """A telling feature, and the summary of it that tells."""

    strength: float
    feature: int
    summary: str
    values: Floats  # NaN for a bag that has none.

    @property
    def known(self) -> Bools:
        return np.isfinite(self.values)

    def alone_in(self, summaries: Summaries) -> Summaries:
        """Give the summaries of this feature alone, in the bags that have it."""
        sizes, *tables = vars(summaries).values()
        known = self.known
        return Summaries(sizes[known], *(table[known, self.feature, None] for table in tables))


def to_classes(summaries: Summaries, codes: Ints, tried: Bools) -> list[Lead]:
    """Find the features, among those `tried`, that nearly sort the bags into their classes."""
    classes = range(codes.max() + 1)
    each = max(4, _SCREENED_BAGS // len(classes))
    some = np.concatenate([spread_over(np.flatnonzero(codes == code), each) for code in classes])

    def strengths(values: Floats, labels: Ints) -> Floats:
        has_every_class = np.bincount(labels, minlength=len(classes)).all()
        return mean_recalls(values, labels) if has_every_class else np.zeros(values.shape[1])

    return _leads(summaries, codes, strengths, some, tried)


def to_numbers(summaries: Summaries, numbers: Floats) -> list[Lead]:
    """Find the features that put the bags nearly in the order of these numbers."""
    some, tried = spread_over(np.argsort(numbers), _SCREENED_BAGS), np.ones(summaries.lows.shape[1], bool)
    return _leads(summaries, numbers, lambda values, y: np.abs(correlations(values, y)), some, tried)


def summaries_by_name(summaries: Summaries) -> dict[str, Floats]:
    if summaries.sizes.max() == 1:
        return {"value": summaries.highs}
    return {"largest value": summaries.highs, "smallest value": summaries.lows, MEAN: summaries.means}


def suspicious_features(leads: list[Lead], summaries: Summaries) -> Bools:
    """Mark the features that may be reported. If many unrelated ones predict, the task is just easy.

    Even then, a feature with one value in each bag is marked, since it was not measured on the instances.
    """
    width, features = summaries.lows.shape[1], sorted({lead.feature for lead in leads})
    if len(features) <= min(_MOST_TELLING, width - 1):
        return np.ones(width, bool)
    if 2 * len(features) <= width and _are_few_quantities(summaries.means[:, features]):
        return np.ones(width, bool)
    varies = np.fmax.reduce(summaries.highs - summaries.lows) > 0
    return ~varies & varies.any()


def _are_few_quantities(values: Floats) -> bool:
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) <= 2:
        return False
    for _ in range(_MOST_TELLING):
        values = values[:, np.abs(correlations(values, values[:, 0])) < _ONE_QUANTITY]
        if not values.size:
            return True
    return False


def _leads(
    summaries: Summaries,
    target: NDArray[Any],
    strengths: Callable[[Floats, Any], Floats],
    some: Ints,
    tried: Bools,
) -> list[Lead]:
    """List the telling features, strongest first. One that some bags lack is judged on the others."""
    leads = []
    for summary, values in summaries_by_name(summaries).items():
        known = np.isfinite(values)
        varied = tried & (np.fmax.reduce(values) > np.fmin.reduce(values))
        likely = np.flatnonzero(varied & known.all(axis=0))
        likely = likely[strengths(values[np.ix_(some, likely)], target[some]) >= _PROMISING]
        found = dict(zip(likely.tolist(), strengths(values[:, likely], target).tolist(), strict=True))
        for feature in np.flatnonzero(varied & ~known.all(axis=0)).tolist():
            bags = known[:, feature]
            found[feature] = float(strengths(values[bags, feature, None], target[bags])[0])
        leads += [Lead(power, k, summary, values[:, k]) for k, power in found.items() if power >= _TELLING]
    return sorted(leads, key=lambda lead: -lead.strength)

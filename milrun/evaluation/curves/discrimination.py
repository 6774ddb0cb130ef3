"""ROC and precision-recall curves. Each is averaged over blocks and classes, as its area is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.metrics import scored_classes
from milrun.evaluation.limits import LEVEL
from milrun.evaluation.predictions import Predictions
from milrun.evaluation.proportions import effective_count, wilson_interval

_RESAMPLES = 300
_BAND_RATES = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Roc:
    false_rates: Floats
    true_rates: Floats
    band_rates: Floats  # False positive rates, at each of which `low` to `high` is a 95% interval.
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class PrecisionRecall:
    """Steps: each precision holds from the recall before it up to its own."""

    recalls: Floats
    precisions: Floats
    chance: float  # The share of positives.


@dataclass(frozen=True, eq=False)
class _OrderedBags:
    """One class against the rest in one block, with the bags in falling order of score."""

    code: int
    positive: Bools
    units: Ints
    ends: Ints  # The last of each run of equal scores.

    def counts(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """Count false and true positives, from none called to all. `weights` has one for each unit."""
        each = np.ones(len(self.units)) if weights is None else weights[self.units]
        true = np.concatenate([[0], np.cumsum(each * self.positive)[self.ends]])
        false = np.concatenate([[0], np.cumsum(each * ~self.positive)[self.ends]])
        return false, true

    def heights(self, rates: Floats, weights: Floats | None = None) -> Floats:
        false, true = self.counts(weights)
        return np.interp(rates, false / false[-1], true / true[-1], left=0)


def _orderings(predictions: Predictions, code: int | None) -> Iterator[_OrderedBags]:
    for within in predictions.block_entries:
        for label in scored_classes(predictions.scores.shape[1]) if code is None else [code]:
            order = within[np.argsort(-predictions.scores[within, label])]
            positive = predictions.labels[order] == label
            ends = np.flatnonzero(np.diff(predictions.scores[order, label], append=-np.inf))
            if 0 < positive.sum() < len(positive):
                yield _OrderedBags(label, positive, predictions.units[order], ends)


def roc(predictions: Predictions, code: int | None = None) -> Roc | None:
    """Trace the ROC curve, with its band. `code` asks for that class alone, against the rest."""
    orderings = list(_orderings(predictions, code))
    if not orderings:
        return None
    corners = np.unique(
        np.concatenate([false / false[-1] for false, _ in map(_OrderedBags.counts, orderings)])
    )
    # A curve can rise straight up at a corner, so it is read just before each and at it.
    rates = np.sort(np.concatenate([corners - 1e-12, corners]))
    heights = np.mean([ordering.heights(rates) for ordering in orderings], axis=0)
    return Roc(rates.clip(0), heights, _BAND_RATES, *_band(orderings, predictions))


def _band(orderings: list[_OrderedBags], predictions: Predictions) -> tuple[Floats, Floats]:
    """Return the percentiles of Rubin's bootstrap, which weighs units at random.

    They would give a perfect curve no band, so it is never narrower than Wilson's on the positive units.
    Under cross-validation both are widened, as the AUC's interval is.
    """

    def heights(weights: Floats | None = None) -> Floats:
        return np.mean([ordering.heights(_BAND_RATES, weights) for ordering in orderings], axis=0)

    rng, curve, factor = np.random.default_rng(0), heights().clip(0, 1), predictions.variance_factor
    resampled = [heights(rng.exponential(size=predictions.n_units)) for _ in range(_RESAMPLES)]
    percentiles = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2], axis=0)
    least, most = (curve + np.sqrt(factor) * (percentiles - curve)).clip(0, 1)
    positives = min(
        effective_count(
            np.concatenate([each.units[each.positive] for each in orderings if each.code == code])
        )
        for code in {ordering.code for ordering in orderings}
    )
    low, high = np.transpose([wilson_interval(height, positives / factor) for height in curve])
    low[0], low[-1] = 0, 1
    # A ROC curve never falls, so the band is filled out wherever the widening would make it dip.
    return np.minimum.accumulate(np.minimum(low, least)[::-1])[::-1], np.maximum.accumulate(
        np.maximum(high, most)
    )


def precision_recall(predictions: Predictions, code: int | None = None) -> PrecisionRecall | None:
    """Trace the precision at each recall. `code` asks for that class alone, against the rest."""
    orderings = list(_orderings(predictions, code))
    if not orderings:
        return None
    curves = [
        (true[1:] / true[-1], true[1:] / (true + false)[1:])
        for false, true in map(_OrderedBags.counts, orderings)
    ]
    recalls = np.unique(np.concatenate([[0], *(steps for steps, _ in curves)]))
    precisions = np.mean([heights[np.searchsorted(steps, recalls)] for steps, heights in curves], axis=0)
    precisions[0] = precisions[1]
    return PrecisionRecall(recalls, precisions, float(np.mean([each.positive.mean() for each in orderings])))

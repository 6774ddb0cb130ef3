"""What the distances under one scale say about those under another."""

from __future__ import annotations

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.distances.measures import Distance
from milrun.distances.scaling import Scale

_ROUNDING = 1e-9  # Relative, and far more than a sum of a million squares can lose.
_FEATURES_BOUNDED_BY_PAIR = 32


def stretches(known: Scale, wanted: Scale) -> Floats | None:
    """Give the ratio of each wanted feature's differences to the known ones, if they are in proportion."""
    if not (len(known.kept) and len(wanted.kept)) or (known.fill is None) != (wanted.fill is None):
        return None
    widths = np.zeros(max(known.kept.max(), wanted.kept.max()) + 1)
    widths[known.kept] = known.widths
    with np.errstate(all="ignore"):
        ratios = widths[wanted.kept] / wanted.widths
    return ratios if ((ratios > 0) & np.isfinite(ratios)).all() else None


class DistanceBounds:
    """If each feature is stretched by between `least` and `most`, so is the distance between two instances.

    Every distance between bags rises with those between their instances, and so has the same bounds.
    The lower one holds only for bags that agree on the features in `dropped`.
    """

    def __init__(
        self, bags: Bags, magnitudes: Floats, distance: Distance, known: Scale, wanted: Scale
    ) -> None:
        """Work out the bounds. `magnitudes` has each feature's largest magnitude."""
        ratios = stretches(known, wanted)
        assert ratios is not None
        self.bags, self.distance = bags, distance
        self.least, self.most = ratios.min() * (1 - _ROUNDING), ratios.max() * (1 + _ROUNDING)
        self.dropped = (
            known.kept[:0] if known.same_features(wanted) else np.setdiff1d(known.kept, wanted.kept)
        )
        moved = 0.0  # How far another filling of the empty cells can move one instance from another.
        if wanted.fill is not None and known.fill is not None:
            magnitudes = np.fmax(magnitudes, np.maximum(np.abs(wanted.fill), np.abs(known.fill)))
            shifts = np.where(np.isnan(bags.lows).any(axis=0), wanted.fill - known.fill, 0)
            moved = np.hypot.reduce(np.abs(shifts[wanted.kept]) / wanted.widths) * (1 + _ROUNDING)
        # Values are divided before they are subtracted, so a large offset costs digits of every difference.
        lost = (
            self.most * (magnitudes[known.kept] / known.widths).sum()
            + (magnitudes[wanted.kept] / wanted.widths).sum()
        )
        self.slack = moved + 4 * (np.finfo(float).eps * lost + np.finfo(float).tiny)

        # For `upper_by_pair`: all but the few most stretched features are stretched by `_usual` at most.
        order = np.argsort(-ratios)
        self._usual = ratios[order[min(_FEATURES_BOUNDED_BY_PAIR, len(order) - 1)]]
        unusual = np.flatnonzero(ratios > self._usual)
        self._unusual = wanted.kept[unusual]
        self._excess = np.sqrt(1 - (self._usual / ratios[unusual]) ** 2 + _ROUNDING) / wanted.widths[unusual]

    def lower(self, known: Floats) -> Floats:
        return known * self.least - self.slack

    def upper(self, known: Floats) -> Floats:
        return known * self.most + self.slack

    def known_reach(self, reach: Floats) -> Floats:
        """Give the largest known distance that can be within `reach` under the wanted scale."""
        return (reach + self.slack) / self.least

    def upper_by_pair(self, rows: Ints, columns: Ints, known: Floats) -> Floats:
        """Tighten `upper`: the most stretched features add no more than the two bags' extents allow.

        `columns` and `known` have a row for each of `rows`.
        """
        excess = np.zeros(known.shape)
        for feature, weight in zip(self._unusual.tolist(), self._excess.tolist(), strict=True):
            lows, highs = self.bags.lows[:, feature], self.bags.highs[:, feature]
            gaps = np.maximum(highs[rows, None] - lows[columns], highs[columns] - lows[rows, None])
            excess = np.hypot(excess, gaps * weight)
        # An instance's distance is at most hypot(usual part, excess). That carries over to the k-th
        # smallest of them but not to their mean, which is bounded by the plain sum.
        combine = np.add if self.distance.name == "mean-min" else np.hypot
        tighter = combine(known * self._usual, excess) * (1 + _ROUNDING) + self.slack
        return np.fmin(tighter, self.upper(known))  # An empty cell leaves a bag's extent unknown.

"""Whether probabilities mean what they say."""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Calibration:
    """An entry for each bin that holds a bag."""

    probabilities: Floats  # The mean of those stated.
    frequencies: Floats  # The share of positives.
    counts: Ints

    @property
    def gap(self) -> float:
        """The mean distance between probability and frequency, with each bin weighed by its bags."""
        return float(np.average(np.abs(self.probabilities - self.frequencies), weights=self.counts))


def calibration(positive: Bools, probabilities: Floats, bins: int = 10) -> Calibration | None:
    """In bins of about equal counts. Equal probabilities share a bin, so there may be fewer."""
    if not len(positive):
        return None
    edges = np.quantile(probabilities, np.arange(1, bins) / bins)
    _, place, counts = np.unique(
        np.searchsorted(edges, probabilities), return_inverse=True, return_counts=True
    )
    return Calibration(
        np.bincount(place, probabilities) / counts, np.bincount(place, positive) / counts, counts
    )


def brier(positive: Bools, probabilities: Floats) -> float | None:
    """The mean squared error of the probabilities. Always stating the base rate p scores p (1 - p)."""
    return float(np.mean((probabilities - positive) ** 2)) if len(positive) else None

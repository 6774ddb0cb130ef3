"""The AUC of instance scores against the instances' true labels, from a bounded number of stored scores."""

from collections.abc import Iterable, Sequence

import numpy as np

from milrun.core.arrays import Floats

MOST_STORED = 500  # For each fold and label. The AUC is then within 1 / 500 of that of all the scores.
Sketch = tuple[int, Sequence[float]]  # A number of scores, and their evenly spaced quantiles.


def sketch(scores: Floats) -> tuple[int, list[float]]:
    """Keep all the scores, or if there are too many, the middle one of each of `MOST_STORED` equal runs."""
    kept = min(len(scores), MOST_STORED)
    middles = (2 * np.arange(kept) + 1) * len(scores) // max(2 * kept, 1)
    return len(scores), np.sort(scores)[middles].tolist()


def instance_auc(negatives: Iterable[Sketch], positives: Iterable[Sketch]) -> float:
    """Return the AUC of several folds' instances together, or NaN if they lack one of the labels."""
    (low, low_weights), (high, high_weights) = _weighted(negatives), _weighted(positives)
    if not len(low) or not len(high):
        return np.nan
    order = np.argsort(low)
    below = np.concatenate([[0], np.cumsum(low_weights[order])])
    beaten = (
        below[np.searchsorted(low[order], high)] + below[np.searchsorted(low[order], high, "right")]
    ) / 2
    return float(high_weights @ beaten / (high_weights.sum() * below[-1]))


def _weighted(sketches: Iterable[Sketch]) -> tuple[Floats, Floats]:
    pairs = [(score, count / len(scores)) for count, scores in sketches for score in scores]
    values, weights = np.reshape(pairs, (-1, 2)).T
    return values, weights

"""Turning a model's score into the chance that a bag is positive, as learnt from held-out scores.

This is Platt's logistic fit, on several rising transforms of the score: one model's score is a share of
votes, and another's a squashed margin. The fits are averaged by how well each explains the labels (BIC).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from milrun.core.arrays import Bools, Floats
from milrun.core.state import saved

_TINY = 1e-12
_KNOTS = 201
_RAMPS = 4


@saved
@dataclass(frozen=True, eq=False)
class Calibration:
    """Maps a score to a probability, along a curve through these points that never falls."""

    scores: Floats
    probabilities: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.scores, self.probabilities)

    @classmethod
    def learn(cls, scores: Floats, positive: Bools) -> Calibration:
        shares = np.linspace(0, 1, _KNOTS)
        knots = np.unique(np.concatenate([shares, np.quantile(scores, shares)]))
        # Platt's targets fall a little short of 0 and 1, so that a few bags never yield a certainty.
        count = positive.sum()
        targets = np.where(positive, (count + 1) / (count + 2), 1 / (len(scores) - count + 2))
        curves, costs = [], []
        for seen, at_knots in zip(_transforms(scores, scores), _transforms(knots, scores), strict=True):
            centre, unit = seen.mean(axis=0), np.maximum(seen.std(axis=0), _TINY)
            slopes, intercept, loss = _rising_logistic((seen - centre) / unit, targets)
            curves.append(expit((at_knots - centre) / unit @ slopes + intercept))
            costs.append(loss + len(slopes) * np.log(len(scores)) / 2)
        return cls(knots, np.maximum.accumulate(softmax(-np.array(costs)) @ np.array(curves)))


def _transforms(scores: Floats, held_out: Floats) -> Iterator[Floats]:
    """Yield each transform of the scores, as a table whose columns all rise with the score."""
    inside = scores.clip(_TINY, 1 - _TINY)
    logarithms = np.column_stack([np.log(inside), -np.log1p(-inside)])
    yield scores[:, None]
    yield logarithms.sum(axis=1, keepdims=True)  # The log-odds.
    yield np.tan(np.pi * (scores.clip(0.001, 0.999)[:, None] - 0.5))  # The margin, before it was squashed.
    yield logarithms  # Kull, Silva Filho and Flach's beta calibration.
    # A broken line can stay level, as it must where some positive bags look just like the negative ones.
    edges = np.quantile(held_out, np.linspace(0, 1, _RAMPS + 1))
    yield scores[:, None].clip(edges[:-1], edges[1:])


def _rising_logistic(table: Floats, targets: Floats) -> tuple[Floats, float, float]:
    """Fit a logistic regression with no negative slope. Return the slopes, the intercept and the log-loss."""
    from scipy.optimize import minimize

    columns = np.column_stack([table, np.ones(len(table))])

    def loss(weights: Floats) -> tuple[float, Floats]:
        margins = columns @ weights
        return (np.logaddexp(0, margins) - targets * margins).sum(), (expit(margins) - targets) @ columns

    bounds = [(0, None)] * table.shape[1] + [(None, None)]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds)
    return best.x[:-1], float(best.x[-1]), float(best.fun)

"""Fitting scorers whose witnesses are the instances that belong to a few chosen prototypes.

Choosing among some dozens of prototypes takes far fewer bags than learning a direction does. It also suits
witnesses of several kinds, or that no plane cuts off from the rest.
"""

import numpy as np

from milrun.core.arrays import Floats
from milrun.methods.linear.witness.mixture import Mixture
from milrun.methods.linear.witness.responses import Responses
from milrun.methods.linear.witness.scorers import Scorers

_MOST_CHOSEN = 12
_LEAST_GAIN = 4  # In twice the log-likelihood, for each prototype after the first.
_SIGNS = np.array([1.0, -1.0])  # One member's witnesses speak for the response, the other's against it.


def prototype_scorers(
    mixture: Mixture, shares: Floats, floor: float, responses: Responses
) -> tuple[Scorers, Floats]:
    """From each prototype's share of each bag, shape (prototypes, bags). Also gives the mean chances."""
    learns_from, signs = responses.learns_from, _SIGNS[:, None]
    chosen = np.array(
        [
            [[choose(shares[:, seen], sign * values[seen], floor) for seen in learns_from] for sign in _SIGNS]
            for values in responses.values
        ]
    )
    means = chosen @ shares
    inputs = signs[..., None] * np.log(means + floor)
    slopes, intercepts = responses.fit_lines(inputs, responses.values[:, None, None], learns_from)
    return Scorers(mixture, chosen.astype(np.float32), floor, signs * slopes, intercepts), means


def choose(shares: Floats, values: Floats, floor: float) -> Floats:
    """1 for each prototype taken. Each in turn most raises the correlation of the values with the logarithm
    of the taken prototypes' joint share."""
    chosen, unexplained = np.zeros(len(shares)), 1.0
    values = (values - values.mean()) / (values.std() or 1.0)
    for step in range(min(_MOST_CHOSEN, len(shares))):
        trials = np.log(floor + chosen @ shares + shares)
        correlations = trials @ values / len(values) / (trials.std(axis=1) + 1e-6)
        best = np.where(chosen, -np.inf, correlations).argmax()
        left = max(1 - max(correlations[best], 0) ** 2, 1e-9)
        if step and len(values) * np.log(unexplained / left) < _LEAST_GAIN:
            break
        chosen[best], unexplained = 1, left
    return chosen

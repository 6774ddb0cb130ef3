"""One step of self-training, which improves the order of instance scores and no bag's prediction.

Bag labels train a scorer only on the instances that decide their bags, and leave the order of the others
loose. Here every sampled instance gets a label of its own: its chance of being a witness if its bag is of
the class, and else 0. A ridge regression on those labels is added to the scores.
"""

import numpy as np
from scipy.special import expit

from milrun.core.arrays import Floats
from milrun.methods.linear.witness.spaces import Points

_PENALTY = 0.3  # For each instance, on axes with a typical variance of 1.
_STRENGTH = 2  # A regression that explains a quarter of its labels' variance weighs as much as the scores.


def polishing_weights(placed: list[Points], scores: Floats, in_class: Floats) -> list[Floats]:
    """For the points in each space, shape (responses, axes). The other two have shape (responses, points).

    Where no plane parts the witnesses from the rest, the regression explains little and so adds little.
    """
    labels = in_class * expit(scores)
    labels -= labels.mean(axis=1, keepdims=True)
    labels *= (_STRENGTH / len(placed) * scores.std(axis=1) / (labels.std(axis=1) + 1e-9))[:, None]
    weights = []
    for points in placed:
        centred = points - points.mean(axis=0)
        gram = centred.T @ centred + _PENALTY * len(points) * np.eye(points.shape[1])
        weights.append(np.linalg.solve(gram, (labels @ centred).T).T.copy())
    return weights

"""Instance scorers once fitted, and how they judge a bag.

A scorer gives each instance a chance of being a witness. The bag's margin is a line in the logarithm of the
mean chance. While chances are small that is a soft maximum, so one instance can decide; where they reach 1
it is the logarithm of the share of witnesses.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from milrun.core.arrays import Floats, Reals
from milrun.core.state import saved
from milrun.methods.witness.features import KernelFeatures, LinearFeatures, Mixture
from milrun.methods.witness.responses import Responses
from milrun.methods.witness.spaces import Points

_NAMES = {LinearFeatures: "linear scorers", KernelFeatures: "kernel scorers", Mixture: "prototype scorers"}


@saved
@dataclass(frozen=True, eq=False)
class Scorers:
    """The scorers on one set of features. The arrays' first axes are (responses, members, inner folds).

    A member is fitted once without each inner fold, and judges new bags by its fits' mean margin.
    """

    features: LinearFeatures | KernelFeatures | Mixture
    weights: Points  # The last axis is the features'.
    floor: float  # Added to a mean chance before its logarithm is taken.
    slopes: Floats  # Negative where witnesses speak against the response.
    intercepts: Floats

    @property
    def names(self) -> list[str]:
        return [_NAMES[type(self.features)]] * self.slopes.shape[1]

    def chances(self, points: Points) -> Points:
        """Give each point's chance of being a witness, in shape (responses, members, folds, points)."""
        scores = self.weights.reshape(self.slopes.size, -1) @ self.features.apply(points).T
        chances = scores if isinstance(self.features, Mixture) else squash(scores)
        return chances.reshape(*self.slopes.shape, -1)

    def margins(self, mean_chances: Reals) -> Floats:
        """Turn mean chances into margins. The last axis, of bags, is kept."""
        return self.slopes[..., None] * np.log(mean_chances + self.floor) + self.intercepts[..., None]

    def calibrated(self, mean_chances: Floats, responses: Responses) -> tuple[Scorers, Floats]:
        """Rescale the scorers so that the held-out margins fit the targets, and give those margins too."""
        margins = responses.held_out(self.margins(mean_chances))
        lines = responses.fit_lines(margins, responses.values[:, None], responses.certainty)
        stretch, shift = (part[..., None] for part in lines)
        scorers = replace(self, slopes=stretch * self.slopes, intercepts=stretch * self.intercepts + shift)
        return scorers, stretch * margins + shift


def squash(scores: Points) -> Points:
    """Apply the logistic function in place. SciPy's takes several times as long in single precision."""
    np.exp(np.negative(np.clip(scores, -30, 30, out=scores), out=scores), out=scores)
    scores += 1
    return np.reciprocal(scores, out=scores)

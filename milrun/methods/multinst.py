"""A MULTINST-style box, reconstructed after Auer (1997).

If all instances are drawn independently from one distribution, negative bags sample it outside the box.
The box's mass in any half-space then follows from how often each class's instances fall there.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge

from milrun.bags import Bags, Bools, Floats, Ints
from milrun.distances.scaling import ScalingName
from milrun.methods.base import Count, Method, Training
from milrun.methods.box import Box
from milrun.methods.units import TIE, first_least


@dataclass(kw_only=True, eq=False, repr=False)
class Multinst(Method):
    """A MULTINST-style axis-parallel box, each face placed from the shares of bags that it would cut off.

    n_thresholds: how many quantiles of the positive bags' instances each face is tried at.
    caution: the standard errors of evidence needed that a face cuts off none of the concept.
    """

    scaling: ScalingName = "none"  # No scaling changes the box.
    n_thresholds: Count = 32
    caution: Annotated[float, Ge(0)] = 1.0

    two_classes_only = True
    tuning_grid: ClassVar = {"caution": [1.0, 0.0, 2.0]}

    def learn(self, training: Training) -> Box:
        bags, positive = training.view.bags, training.labels == 1
        rate = concept_rate(bags.sizes, positive)
        faces = []
        for feature in range(bags.n_features):
            for sign in (1, -1):
                values = sign * bags.instances[:, feature]
                own = np.sort(values[positive[bags.owners]])
                cuts = np.unique(own[np.arange(self.n_thresholds) * (len(own) - 1) // self.n_thresholds])
                shares = np.add.reduceat(values[:, None] < cuts, bags.starts) / bags.sizes[:, None]
                mass, error = mass_cut_off(shares, positive, rate)
                bound = mass + self.caution * error
                best = first_least(bound)
                if bound[best] < -TIE:
                    faces.append((bound[best], feature, sign, cuts[best]))
        faces.sort(key=lambda face: face[0])
        passes = np.array([s * bags.instances[:, f] >= t for _, f, s, t in faces], dtype=bool).reshape(
            len(faces), len(bags.instances)
        )
        lows, highs = np.full(bags.n_features, -np.inf), np.full(bags.n_features, np.inf)
        for face in choose_faces(passes, bags, positive):
            _, feature, sign, cut = faces[face]
            (lows if sign > 0 else highs)[feature] = sign * cut
        features = np.flatnonzero(np.isfinite(lows) | np.isfinite(highs))
        return Box.over(training.view, features, lows[features], highs[features])


def concept_rate(sizes: Ints, positive: Bools) -> float:
    """The chance that an instance is in the box, such that as many bags are expected negative as are."""
    from scipy.optimize import brentq

    return brentq(lambda rate: ((1 - rate) ** sizes).sum() - (~positive).sum(), 0, 1)


def mass_cut_off(shares: Floats, positive: Bools, rate: float) -> tuple[Floats, Floats]:
    """The box's mass in each region, and its standard error, from each bag's share there: (bags, regions)."""
    mass, variance = np.zeros((2, shares.shape[1]))
    for members, weight in ((positive, positive.mean()), (~positive, rate - positive.mean())):
        mass += weight * shares[members].mean(axis=0)
        variance += weight**2 * shares[members].var(axis=0) / members.sum()
    return mass, np.sqrt(variance)


def choose_faces(passes: Bools, bags: Bags, positive: Bools) -> list[int]:
    """Add the face that most lowers the misclassified bags, until none does. `passes` is (faces, instances)."""
    chosen: list[int] = []
    inside, errors = np.ones(len(bags.instances), dtype=bool), (~positive).sum()
    while len(passes):
        wrong = (np.logical_or.reduceat(passes & inside, bags.starts, axis=1) != positive).sum(axis=1)
        if wrong.min() >= errors:
            break
        chosen.append(int(wrong.argmin()))
        inside, errors = inside & passes[chosen[-1]], wrong.min()
    return chosen

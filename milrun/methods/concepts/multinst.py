"""A MULTINST-style box, reconstructed after Auer (1997).

It looks for a box that only positive bags reach, one face at a time. A face is a cut on one feature, and a
good one removes instances outside the box but none inside. No instance has a label, but if all are drawn
independently from one distribution, negative bags show what lies outside the box. Taking their share of a
region away from that of all bags then estimates how much of the box lies in that region.
"""

from dataclasses import dataclass
from itertools import product
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from annotated_types import Ge

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.bags import Bags
from milrun.distances.scaling import ScalingName
from milrun.distances.view import BagView
from milrun.methods.base import Count, Method, Training
from milrun.methods.concepts.box import Box
from milrun.methods.units import TIE, first_least


class Face(NamedTuple):
    """Keeps the instances whose `sign` times `feature` is at least `cut`."""

    bound: float  # The estimate of how much of the box it removes, plus `caution` standard errors.
    feature: int
    sign: int
    cut: float


@dataclass(kw_only=True, eq=False, repr=False)
class Multinst(Method):
    """A MULTINST-style axis-parallel box, each face placed from the shares of bags that it would cut off.

    n_thresholds: how many quantiles of the positive bags' instances each face is tried at.
    caution: the standard errors of evidence that a face needs to be considered.
    """

    scaling: ScalingName = "none"  # No scaling changes the box.
    n_thresholds: Count = 32
    caution: Annotated[float, Ge(0)] = 1.0

    revision = 2
    two_classes_only = True
    scores_instances = True
    tuning_grid: ClassVar = {"caution": [1.0, 0.0, 2.0]}

    def learn(self, training: Training) -> Box:
        bags, positive = training.view.bags, training.labels == 1
        # Two estimates each give a box, and the one with fewer training errors is kept. Under both, a face
        # is a candidate only if its estimate is clearly below 0.
        # "Firm" estimates the share of the box that a face removes. That cannot truly be negative, so a
        # negative estimate means that negative bags lie in the removed region more than independence allows:
        # a sure sign of a good face, when a bag's instances resemble one another.
        # "Balanced" suits independent instances, where a good face's firm estimate is 0. It is negative
        # when the face removes a larger share of the negative bags' instances than of the positive bags'.
        firm, balanced = self._faces(bags, positive, [concept_rate(bags.sizes, positive), 0.0])
        boxes = [
            _box(training.view, [firm[i] for i in choose_faces(_passes(firm, bags), bags, positive)]),
            _box(training.view, balanced[: count_faces(_passes(balanced, bags), bags, positive)]),
        ]
        return min(boxes, key=lambda box: box.errors(training))

    def _faces(self, bags: Bags, positive: Bools, rates: list[float]) -> list[list[Face]]:
        """List, for each rate and best first, each feature's best two faces whose bounds are below 0."""
        found: list[list[Face]] = [[] for _ in rates]
        for feature, sign in product(range(bags.n_features), (1, -1)):
            values = sign * bags.instances[:, feature]
            ascending = np.sort(values[positive[bags.owners]])
            cuts = np.unique(
                ascending[np.arange(self.n_thresholds) * (len(ascending) - 1) // self.n_thresholds]
            )
            shares = np.add.reduceat(values[:, None] < cuts, bags.starts) / bags.sizes[:, None]
            for faces, rate in zip(found, rates, strict=True):
                mass, error = mass_cut_off(shares, positive, rate)
                bound = mass + self.caution * error
                best = first_least(bound)
                if bound[best] < -TIE:
                    faces.append(Face(bound[best], feature, sign, cuts[best]))
        return [sorted(faces, key=lambda face: face.bound) for faces in found]


def _passes(faces: list[Face], bags: Bags) -> Bools:
    """Mark the instances that each face keeps, in shape (faces, instances)."""
    kept = [face.sign * bags.instances[:, face.feature] >= face.cut for face in faces]
    return np.array(kept, dtype=bool).reshape(len(faces), len(bags.instances))


def _box(view: BagView, faces: list[Face]) -> Box:
    lows, highs = np.full(view.bags.n_features, -np.inf), np.full(view.bags.n_features, np.inf)
    for face in faces:
        (lows if face.sign > 0 else highs)[face.feature] = face.sign * face.cut
    features = np.flatnonzero(np.isfinite(lows) | np.isfinite(highs))
    return Box.over(view, features, lows[features], highs[features])


def concept_rate(sizes: Ints, positive: Bools) -> float:
    """Find the chance of an instance being in the box at which as many bags are expected negative as are."""
    from scipy.optimize import brentq

    return brentq(lambda rate: ((1 - rate) ** sizes).sum() - (~positive).sum(), 0, 1)


def mass_cut_off(shares: Floats, positive: Bools, rate: float) -> tuple[Floats, Floats]:
    """Give the chance that an instance is in both the box and each region, with its standard error.

    `shares` is the share of each bag's instances in each region: (bags, regions). The chance is that of being
    in the region, less that of being there and outside the box, which the negative bags show.
    """
    mass, variance = np.zeros((2, shares.shape[1]))
    for members, weight in ((positive, positive.mean()), (~positive, rate - positive.mean())):
        mass += weight * shares[members].mean(axis=0)
        variance += weight**2 * shares[members].var(axis=0) / members.sum()
    return mass, np.sqrt(variance)


def choose_faces(passes: Bools, bags: Bags, positive: Bools) -> list[int]:
    """Add the face that most lowers the misclassified bags, until none does."""
    chosen: list[int] = []
    inside, errors = np.ones(len(bags.instances), dtype=bool), (~positive).sum()
    while len(passes):
        wrong = _errors(passes & inside, bags, positive)
        if wrong.min() >= errors:
            break
        chosen.append(int(wrong.argmin()))
        inside, errors = inside & passes[chosen[-1]], wrong.min()
    return chosen


def count_faces(passes: Bools, bags: Bags, positive: Bools) -> int:
    """Count the first faces that together misclassify fewest bags. Some only help together."""
    return int(np.argmin([(~positive).sum(), *_errors(np.logical_and.accumulate(passes), bags, positive)]))


def _errors(inside: Bools, bags: Bags, positive: Bools) -> Ints:
    """Count the bags that each box misclassifies. `inside` has shape (boxes, instances)."""
    return (np.logical_or.reduceat(inside, bags.starts, axis=1) != positive).sum(axis=1)

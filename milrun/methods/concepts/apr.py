"""The iterated-discrim axis-parallel rectangle, APR (Dietterich, Lathrop & Lozano-Pérez 1997).

Grow the smallest box that holds one instance of every positive bag. Keep the few features on which it shuts
out the negative instances, and grow it again on those, until they settle. Then widen it, since new positive
instances will fall a little outside.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.methods.base import Fraction, Method, Positive, Training
from milrun.methods.concepts.box import Box
from milrun.methods.concepts.starts import telling_instances
from milrun.methods.units import TIE, first_least, typical_spread


@dataclass(kw_only=True, eq=False, repr=False)
class APR(Method):
    """A small axis-parallel box that touches every positive bag, on the features that exclude the negatives.

    margin: how far outside the box a negative instance must lie for a feature to exclude it firmly,
        in multiples of the scaled features' typical standard deviation.
    tau: the share of a kernel's mass that the tight box would hold. Lower values widen the box more.
    epsilon: the share of the positive instances' estimated density left outside the box, per feature.
    """

    margin: Positive = 1.0
    tau: Fraction = 0.999
    epsilon: Fraction = 0.01

    revision = 2
    two_classes_only = True
    scores_instances = True
    tuning_grid: ClassVar = {"margin": [0.5, 1.0, 2.0], "tau": [0.99, 0.999]}

    def learn(self, training: Training) -> Box:
        box = self._search(training, None)
        if not box.errors(training):
            return box
        # Growing looks at positive bags alone, so the box may enclose instances that negative bags have too.
        # Try again from an instance that tells the classes apart.
        bags = training.view.bags
        seed = bags.instances[telling_instances(bags, training.labels)[0]]
        return min(box, self._search(training, seed), key=lambda box: box.errors(training))

    def _search(self, training: Training, seed: Floats | None) -> Box:
        """Grow and discriminate in turn until the features settle, then expand."""
        bags = training.view.bags
        unit = typical_spread(bags)
        positives = bags.take(np.flatnonzero(training.labels == 1))
        negatives = bags.instances[training.labels[bags.owners] == 0]
        features = np.arange(bags.n_features)
        while True:
            reduced = Bags(positives.instances.take(features, axis=1) / unit, positives.offsets)
            chosen = grow(reduced, None if seed is None else seed[features] / unit)
            corners = positives.instances[np.ix_(chosen, features)]
            lows, highs = corners.min(axis=0), corners.max(axis=0)
            values = negatives.take(features, axis=1)
            selected = discriminate(_outside(values, lows, highs) / unit, self.margin)
            if len(selected) in (0, len(features)):
                break
            features = features[selected]
        for k, feature in enumerate(features):
            values = positives.instances[:, feature]
            lows[k], highs[k] = expand(values, lows[k], highs[k], self.tau, self.epsilon)
        return Box.over(training.view, features, lows, highs)


def grow(bags: Bags, seed: Floats | None = None) -> Ints:
    """Choose one row of `bags.instances` per bag, greedily, so that their bounding box has short sides.

    The first is nearest to `seed`. With no seed, it is nearest to the range that every bag spans: on each
    feature, from the greatest of the bags' minima to the least of their maxima.
    """
    corners = [bags.highs.min(axis=0), bags.lows.max(axis=0)] if seed is None else [seed]
    chosen = [first_least(_growth(bags.instances, np.array(corners)))]
    waiting = np.flatnonzero(bags.owners != bags.owners[chosen[0]])
    growth = _growth(bags.instances[waiting], bags.instances[chosen])
    while len(waiting):
        best = first_least(growth)
        chosen.append(int(waiting[best]))
        others = bags.owners[waiting] != bags.owners[chosen[-1]]
        waiting = waiting[others]
        if growth[best] > 0:
            _backfit(bags, chosen)
            growth = _growth(bags.instances[waiting], bags.instances[chosen])
        else:  # The box is as it was.
            growth = growth[others]
    return np.array(chosen)


def _backfit(bags: Bags, chosen: list[int]) -> None:
    """Swap chosen rows for others of their bags until no swap shrinks the box."""
    changed = True
    while changed:
        changed = False
        corners = bags.instances[chosen]
        # Only a row that lies on a face can be holding the box open.
        for slot in np.union1d(corners.argmin(axis=0), corners.argmax(axis=0)).tolist():
            bag = bags.owners[chosen[slot]]
            if bags.sizes[bag] == 1:
                continue
            # Overwriting this row with another gives the box of all the others, with no copy of them.
            corners[slot] = corners[slot - 1]
            growth = _growth(bags[bag], corners)
            if growth.min() < growth[chosen[slot] - bags.offsets[bag]] - 2 * TIE:
                chosen[slot] = int(bags.offsets[bag]) + first_least(growth)
                changed = True
            corners[slot] = bags.instances[chosen[slot]]


def _growth(instances: Floats, corners: Floats) -> Floats:
    """Give what each instance would add to the summed sides of the box round `corners`."""
    return _outside(instances, corners.min(axis=0), corners.max(axis=0)).sum(axis=1)


def _outside(instances: Floats, lows: Floats, highs: Floats) -> Floats:
    gaps = np.maximum(instances, lows)
    np.minimum(gaps, highs, out=gaps)
    gaps -= instances
    return np.abs(gaps, out=gaps)


def discriminate(outside: Floats, margin: float) -> Ints:
    """Choose few features that exclude the negative instances, given how far outside each is on each."""
    # A feature is credited with the instances that lie `margin` outside on it, or farther than on any other.
    # The feature with most credits is selected, its instances are set aside, and so on.
    firm = np.minimum(outside.max(axis=1, keepdims=True), margin)
    credits = (outside >= firm - TIE) & (outside > 0)
    credits = credits[credits.any(axis=1)]
    selected = []
    while len(credits):
        selected.append(credits.sum(axis=0).argmax())
        credits = credits[~credits[:, selected[-1]]]
    return np.sort(np.array(selected, dtype=np.intp))


def expand(values: Floats, low: float, high: float, tau: float, epsilon: float) -> tuple[float, float]:
    """Widen the bounds to hold all but `epsilon` of a Gaussian kernel density of the values within them."""
    from scipy.optimize import brentq
    from scipy.special import ndtr, ndtri

    if low == high:
        return low, high
    sigma = (high - low) / (-2 * ndtri((1 - tau) / 2))
    inside = values[(values >= low) & (values <= high)]

    def reach(depths: Floats) -> float:
        """Find how many sigmas past a face the density's tail falls to epsilon / 2."""

        def excess(distance: float) -> float:
            return ndtr(-depths - distance).mean() - epsilon / 2

        return brentq(excess, 0, 1 - ndtri(epsilon / 2)) if excess(0) > 0 else 0.0

    return low - sigma * reach((inside - low) / sigma), high + sigma * reach((high - inside) / sigma)

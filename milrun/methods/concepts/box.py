"""An axis-parallel box as a classifier, for APR and MULTINST."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.distances.scaling import Scale
from milrun.distances.view import BagView
from milrun.methods.base import Model, Training
from milrun.methods.units import TIE, Wording


@saved_as("Box")
@dataclass(frozen=True, eq=False)
class Box(Model):
    """A bag is positive if one of its instances is within the bounds, inclusive, on all of `features`."""

    scale: Scale
    features: Ints
    lows: Floats  # An open side is infinite.
    highs: Floats
    spreads: Floats  # The unit in which depth is measured along each feature.

    @classmethod
    def over(cls, view: BagView, features: Ints, lows: Floats, highs: Floats) -> Box:
        """Make a box whose depths are in standard deviations of the training bags in `view`."""
        values = view.bags.instances[:, features]
        spreads = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)
        return cls(view.scale, features, lows, highs, spreads)

    def depths(self, bags: Bags) -> Floats:
        """Give each instance's distance to the nearest face or, if outside, minus its distance to the box."""
        if not len(self.features):
            return np.ones(len(bags.instances))
        values = bags.instances[:, self.features]
        clearance = np.minimum(values - self.lows, self.highs - values) / self.spreads
        nearest = clearance.min(axis=1)
        # An instance on a face is inside, so TIE lifts its depth of 0 above the zero that decides.
        return np.where(nearest >= 0, nearest + TIE, np.minimum(clearance, 0).sum(axis=1) - TIE)

    def predict(self, query: BagView) -> Output:
        return Output.from_margins(np.maximum.reduceat(self.depths(query.bags), query.bags.starts))

    def score_instances(self, query: BagView) -> list[Floats]:
        """Give the depths. A bag's margin is the greatest of them."""
        return query.bags.split(self.depths(query.bags))

    def errors(self, training: Training) -> int:
        return int((self.predict(training.view).predicted != training.labels).sum())

    def explain(self, query: BagView) -> list[list[Evidence]]:
        return [[_deepest(depths)] for depths in self.score_instances(query)]

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        if not len(self.features):
            return [f"No bound separates the classes, so every bag is {classes[1]}."]
        wording = Wording(self.scale, features)
        lines = [f"A bag is {classes[1]} if one instance is within all of these bounds:"]
        for feature, low, high, spread in zip(
            self.features, self.lows, self.highs, self.spreads, strict=True
        ):
            left = f"{wording.value(feature, low, spread / 100)} <= " if np.isfinite(low) else ""
            right = f" <= {wording.value(feature, high, spread / 100)}" if np.isfinite(high) else ""
            lines.append(f"  {left}{wording.name(feature)}{right}")
        return lines


def _deepest(depths: Floats) -> Evidence:
    instance = int(depths.argmax())
    depth = round(float(depths[instance]), 8)
    if depths[instance] > 0:
        return Evidence("in the box", 1, instance, values={"depth": depth, "inside": int((depths > 0).sum())})
    return Evidence("nearest to the box", 0, instance, values={"depth": depth, "inside": 0})

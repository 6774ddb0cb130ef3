"""Keeping a learner's choices independent of the data's units, and showing its numbers in them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import Bags
from milrun.distances.scaling import Scale

# Quantities of about 1 that differ by less than this are tied: rounding, and so the units, must not decide.
TIE = 1e-9


def first_least(values: Floats) -> int:
    """Give the first position that ties for the smallest value."""
    return int(np.argmax(values <= values.min() + TIE))


def standardised(values: Floats) -> tuple[Floats, float, float]:
    """Give the values in standard deviations from their mean, then that mean and deviation.

    It is rounded, as a solver that stops early would magnify the last bits, which depend on the units.
    """
    centre, reach = float(values.mean()), float(np.ptp(values)) or 1.0
    unit = reach * float(((values - centre) / reach).std()) or 1.0
    return ((values - centre) / unit).round(7), centre, unit


def typical_spread(bags: Bags) -> float:
    """Give the root mean square of the features' standard deviations, or 1 if nothing varies."""
    varies = bags.highs.max(axis=0) > bags.lows.min(axis=0)
    return math.sqrt(bags.instances.var(axis=0)[varies].mean()) if varies.any() else 1.0


def squared_spread(instances: Floats) -> float:
    """Give the mean squared distance between two instances, or 1 if all are alike."""
    return 2 * float((instances - instances[0]).var(axis=0).sum()) or 1.0


@dataclass(frozen=True, eq=False)
class Wording:
    """Turns a scaled feature's position and values back into the user's name and units."""

    scale: Scale
    features: Sequence[str]

    def name(self, feature: int) -> str:
        return self.features[self.scale.kept[feature]]

    def value(self, feature: int, value: float, resolution: float) -> str:
        """Write four digits, or as many more as it takes to show a difference of `resolution`."""
        digits = 4 if value == 0 else max(4, 1 + math.ceil(math.log10(abs(value)) - math.log10(resolution)))
        return f"{float(f'{value * self.scale.widths[feature]:.{digits}g}') + 0.0:.15g}"

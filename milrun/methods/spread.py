"""The length that kernel widths are measured against, so that they suit data in any units."""

from milrun.core.arrays import Floats


def squared_spread(instances: Floats) -> float:
    """The mean squared distance between two of these instances; 1 if they are all alike."""
    return 2 * float((instances - instances[0]).var(axis=0).sum()) or 1.0

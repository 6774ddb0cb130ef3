"""Estimates of the time and memory that a matrix between bags will take."""

from collections.abc import Sequence

import numpy as np

from milrun.core.arrays import Ints
from milrun.distances.measures import Distance, Measure

_TILE_BYTES = 30 * 10**6
_CALL_SECONDS = 7e-4


def matrix_cost(
    sizes: Sequence[int] | Ints, n_features: int, measure: Measure | None = None
) -> tuple[float, int]:
    """Estimate the seconds on one core and the peak bytes of `measure.within`, with the data's copies.

    The rates are a 2 GHz server core's, and hold within a factor of about three.
    """
    measure = measure or Distance("max-hausdorff")
    counts = np.asarray(sizes, dtype=float)
    bags, instances = len(counts), counts.sum()
    layers = _layers(measure)
    if isinstance(measure, Distance):
        products = (instances**2 - (counts**2).sum()) / 2
        measured = instances * bags if measure.name == "mean-min" else bags**2 / 2
        nanoseconds = _distance_nanoseconds(products, measured, n_features)
    else:
        nanoseconds = instances**2 / 2 * (0.05 * n_features + 3 * layers) + 20 * layers * bags**2
    copies = 8 + 8 + (4 if isinstance(measure, Distance) else 8)
    n_bytes = 8 * layers * bags**2 + instances * (copies * (n_features + 2) + 24) + _TILE_BYTES
    return float(nanoseconds + 10 * instances * n_features) / 1e9, int(n_bytes)


def between_seconds(left_sizes: Ints, right_sizes: Ints, n_features: int, distance: Distance) -> float:
    """Estimate the seconds of one small `distance.between`, with the gathering and scaling of its bags."""
    left, right = float(left_sizes.sum()), float(right_sizes.sum())
    measured = float(len(left_sizes) * len(right_sizes))
    if distance.name == "mean-min":
        measured = left * len(right_sizes) + right * len(left_sizes)
    nanoseconds = _distance_nanoseconds(left * right, measured, n_features) + 10 * (left + right) * n_features
    return _CALL_SECONDS + nanoseconds / 1e9


def matrix_bytes(n_rows: int, n_columns: int, measure: Measure) -> int:
    return 8 * n_rows * n_columns * _layers(measure)


def _layers(measure: Measure) -> int:
    return len(getattr(measure, "gammas", [None]))


def _distance_nanoseconds(products: float, measured: float, n_features: int) -> float:
    return products * (1 + 0.025 * n_features) + measured * (100 + 3 * n_features)

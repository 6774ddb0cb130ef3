"""How much memory milrun may use, and what a matrix will cost."""

import math
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from milrun.bags import Ints
from milrun.distances.measures import Distance, Measure
from milrun.errors import UserError

_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_TILE_BYTES = 30 * 10**6
_CALL_SECONDS = 7e-4


def memory_budget() -> int:
    """Bytes: MILRUN_MEMORY, such as 4GB or 512MiB, or else half of the machine's or container's memory."""
    text = os.environ.get("MILRUN_MEMORY", "").strip()
    if not text:
        return _installed_memory() // 2
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([kmgt]i?)b?", text.lower())
    if not match or float(match[1]) == 0:
        raise UserError(f"MILRUN_MEMORY is '{text}'. Give a size with its unit, such as 4GB or 500MB.")
    return int(float(match[1]) * _UNITS[match[2]])


def require_memory(n_bytes: float, what: str) -> None:
    """Refuse work beyond the budget. `what` begins the sentence: "The matrix of 90,000 bags"."""
    if n_bytes > (budget := memory_budget()):
        raise UserError(
            f"{what} needs about {format_bytes(n_bytes)} of memory; the budget is {format_bytes(budget)}. "
            f"If the machine has that much, set MILRUN_MEMORY={math.ceil(n_bytes / 1e9)}GB. Otherwise use "
            "fewer bags, or the model bag-summary, which compares no pairs of bags."
        )


def matrix_cost(
    sizes: Sequence[int] | Ints, n_features: int, measure: Measure | None = None
) -> tuple[float, int]:
    """Rough seconds on one core, and peak bytes with the data and its scaled copy, of `measure.within`.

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
    """Rough seconds of one small `distance.between`, gathering and scaling its bags included."""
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


def format_bytes(n_bytes: float) -> str:
    unit = next((unit for unit in "tgm" if n_bytes >= _UNITS[unit]), "k")
    return f"{n_bytes / _UNITS[unit]:,.1f} {unit.upper()}B"


@cache
def _installed_memory() -> int:
    import psutil

    limits = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])

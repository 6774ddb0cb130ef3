"""Matrices of data whose distances tie, beside those of noise of the same shape."""

from functools import partial

import numpy as np

import milrun
from benchmarks.tables import Check, format_seconds, print_checks, print_table, times
from benchmarks.timing import Bench, best_of, seconds_of
from milrun.core.arrays import Floats
from milrun.core.bags import Bags

_BAGS, _SIZE, _FEATURES = 150, 64, 48
_DISTANCES = {"min-hausdorff": None, "max-hausdorff": None, "ranked-hausdorff": 3, "mean-min": None}


def main(_: Bench) -> None:
    noise, tied = _instances()
    seconds = {name: _seconds([noise, *tied.values()], name) for name in _DISTANCES}
    print(f"{_BAGS} bags of {_SIZE} x {_FEATURES}. CPU time on one thread, as a multiple of that of noise.\n")
    rows, checks = [["Noise", *(format_seconds(own[0]) for own in seconds.values())]], []
    for k, kind in enumerate(tied, start=1):
        rows.append([kind, *(f"{own[k] / own[0]:.1f}x" for own in seconds.values())])
        ratio, slow, usual = max((own[k] / own[0], own[k], own[0]) for own in seconds.values())
        checks.append(Check(kind, "tied / noise, at worst", ratio, times(slow, usual), at_most=2))
    print_table(["Instances", *seconds], rows)
    print()
    print_checks(checks)


def _instances() -> tuple[Floats, dict[str, Floats]]:
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(_BAGS * _SIZE, _FEATURES))
    sparse = 1.0 * (rng.random(noise.shape) < 0.03)
    two_hot = 1.0 * (noise.argsort(axis=1) < 2)
    return noise, {
        "40% are one row": np.where(rng.random((len(noise), 1)) < 0.4, noise[0], noise),
        "All are among 50 rows": noise[rng.integers(50, size=len(noise))],
        "Binary, 3% ones": sparse,
        "The same, standardised": sparse / sparse.std(axis=0),
        "Binary, two ones in each": two_hot,
        "The same, as 0 and 0.1": two_hot / 10,
    }


def _seconds(tables: list[Floats], distance: str) -> list[float]:
    matrix = partial(milrun.bag_distances, distance=distance, rank=_DISTANCES[distance])
    calls = (partial(matrix, Bags.from_sizes(table, [_SIZE] * _BAGS)) for table in tables)
    return best_of(3, *(partial(seconds_of, call) for call in calls))

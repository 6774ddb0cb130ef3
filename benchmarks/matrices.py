"""The maximal Hausdorff matrix beside its peers, within one process."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

import numpy as np

import milrun
from benchmarks import peers
from benchmarks.inputs import gaussian_bags, scaled_musk2
from benchmarks.tables import Check, format_seconds, print_checks, print_table, times
from benchmarks.timing import Bench, best_of, seconds_of
from milrun.core.arrays import Floats
from milrun.core.bags import Bags
from milrun.core.resources import core_count

PRODUCT, LOOP, CHUNKED, PACKAGE = "float64 product", "`cdist` loop", "scikit-learn", "`hausdorff`"
_BAGS_SAMPLED = 200


@dataclass(frozen=True)
class Case:
    name: str
    bags: Bags
    repeats: int
    speed_ups: dict[str, float]  # The least, by peer.
    product_share: float | None = None  # The most.
    sampled: tuple[str, ...] = ()  # Peers too slow for all the bags.


def maximal(bags: Bags, n_jobs: int = 1) -> Floats:
    return milrun.bag_distances(bags, distance="max-hausdorff", n_jobs=n_jobs)


def main(_: Bench) -> None:
    wide = Case(
        "2,000 bags of 33 x 166", gaussian_bags([33] * 2000, 166), 1, {}, 1.0, (LOOP, CHUNKED, PACKAGE)
    )
    cases = [
        Case("Musk2, scaled", scaled_musk2(), 3, {LOOP: 7}, 1.3),
        wide,
        Case("2,000 bags of 4 x 9", gaussian_bags([4] * 2000, 9), 3, {CHUNKED: 2}, None, (LOOP, PACKAGE)),
        Case("200 bags of 130 x 9", gaussian_bags([130] * 200, 9), 3, {CHUNKED: 7}),
    ]
    methods: dict[str, Callable[[Bags], Floats | None]] = {
        "milrun": maximal,
        PRODUCT: peers.bare_product,
        LOOP: peers.cdist_loop,
        CHUNKED: peers.chunked,
    }
    if find_spec("hausdorff"):
        methods[PACKAGE] = peers.hausdorff_package
    rows, checks = [], []
    for case in cases:
        seconds = _measure(case, methods)
        own = seconds.pop("milrun")
        cells = [
            f"{'~' * (name in case.sampled)}{format_seconds(other)} ({other / own:.1f}x)"
            for name, other in seconds.items()
        ]
        rows.append([case.name, format_seconds(own), *cells])
        for peer, least in case.speed_ups.items():
            ratio, detail = seconds[peer] / own, times(seconds[peer], own)
            checks.append(Check(case.name, f"{peer} / milrun", ratio, detail, at_least=least))
        if case.product_share:
            ratio, detail = own / seconds[PRODUCT], times(own, seconds[PRODUCT])
            checks.append(Check(case.name, f"milrun / {PRODUCT}", ratio, detail, at_most=case.product_share))
    print(f"CPU time on one thread, and as a multiple of milrun's. ~ is scaled up from {_BAGS_SAMPLED} bags.")
    print("" if PACKAGE in methods else "The hausdorff package is not installed.\n")
    print_table(["Bags", *methods], rows)
    print()
    print_checks([*checks, _two_threads(wide)])


def _measure(case: Case, methods: dict[str, Callable[[Bags], Floats | None]]) -> dict[str, float]:
    few, sample = (case.bags.take(np.arange(min(count, len(case.bags)))) for count in (20, _BAGS_SAMPLED))
    for name, method in methods.items():  # This also pays for imports and compiling.
        if (matrix := method(few)) is not None:
            np.testing.assert_allclose(matrix, maximal(few), atol=1e-5, err_msg=name)

    def timed(name: str) -> float:
        bags = sample if name in case.sampled else case.bags
        return seconds_of(partial(methods[name], bags)) * (len(case.bags) / len(bags)) ** 2

    return dict(zip(methods, best_of(case.repeats, *(partial(timed, name) for name in methods)), strict=True))


def _two_threads(case: Case) -> Check:
    figure = "one thread / two, wall clock"
    if core_count(-1) < 2:
        return Check(case.name, figure, None, "needs two cores", at_least=1.6)
    one, two = (seconds_of(partial(maximal, case.bags, n_jobs), time.perf_counter) for n_jobs in (1, 2))
    return Check(case.name, figure, one / two, times(one, two), at_least=1.6)

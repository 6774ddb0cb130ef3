"""Instance scores and explanations of one large bag, beside its prediction."""

import tracemalloc
from collections.abc import Callable
from functools import partial

import milrun
from benchmarks.inputs import gaussian_bags
from benchmarks.tables import format_seconds, print_table
from benchmarks.timing import Bench, best_of, seconds_of

_BAGS, _SIZE, _QUERY_SIZE, _FEATURES = 30, 200, 10_000, 64
_ESTIMATORS = (
    "KNN", "CitationKNN", "GroupClassifier", "NaiveBayes", "NearestNeighbour", "APR", "DiverseDensity",
    "Relic", "MInD", "SetKernel", "MiGraph", "MILES", "BagSummary",
)  # fmt: skip


def main(_: Bench) -> None:
    *bags, query = (bag.copy() for bag in gaussian_bags([*[_SIZE] * _BAGS, _QUERY_SIZE], _FEATURES))
    for bag in [*bags[1::2], query]:
        bag[:5, :8] += 4
    print(
        f"A bag of {_QUERY_SIZE:,} x {_FEATURES}, after training on {_BAGS} bags of {_SIZE}. "
        "CPU time on one thread.\n"
    )
    rows = []
    for name in _ESTIMATORS:
        model = getattr(milrun, name)().fit(bags, [position % 2 for position in range(_BAGS)])
        calls = [partial(call, [query]) for call in (model.predict, model.score_instances, model.explain)]
        predict, *others = best_of(2, *(partial(seconds_of, call) for call in calls))
        ratios = [f"{seconds / predict:.1f}x" for seconds in others]
        rows.append([name, format_seconds(predict), *ratios, f"{_peak_bytes(calls[1]) / 1e6:.0f} MB"])
    print_table(
        ["Estimator", "`predict`", "`score_instances`", "`explain`", "Peak of `score_instances`"], rows
    )


def _peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

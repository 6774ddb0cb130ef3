"""Tables 1 and 8, the classes of each bag's neighbours, and Table 4, the sizes of the data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from milrun.papers.wang_zucker import published
from milrun.papers.wang_zucker.layout import Pair, PaperRow, PaperTable
from milrun.papers.wang_zucker.series import (
    Series,
    gap_notes,
    paper_series,
    series_of,
    settings_notes,
    warnings_of,
)
from milrun.store.records import DataInfo, Run, Sweep


def table_1(sweep: Sweep) -> PaperTable:
    (series,) = shown = _series(sweep, ["musk1"])
    rows = [
        PaperRow(stub, [positive, negative, _sum(positive, negative)])
        for k in (1, 2, 3)
        for stub, positive, negative in _patterns("musk1", series, k)
    ]
    title = "Table 1. Musk1's positive and negative bags, by the classes of their K nearest neighbours"
    return _neighbour_table(title, ["positive", "negative", "sum"], rows, sweep, shown)


def table_8(sweep: Sweep) -> PaperTable:
    left, right = shown = _series(sweep, list(published.DATA_SETS))
    sizes = sorted({*published.NEIGHBOURS["musk1"], *(k for series in shown if series for k in series.runs)})
    rows = [
        PaperRow(first[0], [first[1], first[2], second[1], second[2]])
        for k in sizes
        for first, second in zip(_patterns("musk1", left, k), _patterns("musk2", right, k), strict=True)
    ]
    columns = [f"{name} {side}" for name in published.DATA_SETS.values() for side in ("positive", "negative")]
    title = "Table 8. Positive and negative bags, by the classes of their K nearest neighbours"
    return _neighbour_table(title, columns, rows, sweep, shown, panel_width=2)


def _series(sweep: Sweep, datasets: Sequence[str]) -> list[Series | None]:
    """Find each data set's KNN runs, with the paper's distance or else with the one that replaced it."""
    found = series_of(sweep, "knn", "k")
    return [
        paper_series(found, name, "minHD") or next((s for s in found if s.dataset == name), None)
        for name in datasets
    ]


def _neighbour_table(
    title: str,
    columns: list[str],
    rows: list[PaperRow],
    sweep: Sweep,
    shown: list[Series | None],
    panel_width: int | None = None,
) -> PaperTable:
    stored = [series for series in shown if series]
    unmeasured = any(p.measured is None and p.published is not None for row in rows for p in row.pairs)
    notes = settings_notes([(published.DATA_SETS[series.dataset], series) for series in stored])
    notes += gap_notes(sweep, "knn", stored if panel_width else series_of(sweep, "knn", "k"), unmeasured)
    warnings = warnings_of(sweep, stored)
    return PaperTable(title, ["K", "neighbours"], columns, rows, notes, warnings, panel_width=panel_width)


def _patterns(dataset: str, series: Series | None, k: int) -> Iterator[tuple[list[str], Pair, Pair]]:
    """Yield each pattern of K neighbours, with its counts of positive and of negative bags."""
    counts = _count_patterns(series.runs[k], k) if series and k in series.runs else None
    printed: Sequence[tuple[int | None, int | None]]
    printed = published.NEIGHBOURS[dataset].get(k) or [(None, None)] * (k + 1)
    for negatives, (positive_bags, negative_bags) in enumerate(printed):
        positives = k - negatives
        yield (
            [str(k), "{" + ",".join("P" * positives + "N" * negatives) + "}"],
            Pair(None if counts is None else counts[positives, 1], positive_bags),
            Pair(None if counts is None else counts[positives, 0], negative_bags),
        )


def _count_patterns(run: Run, k: int) -> Counter[tuple[int, int]]:
    """Count the bags by their number of positive neighbours, which is k times KNN's score, and by class."""
    return Counter(
        (round(scores[1] * k), run.data.labels[bag])
        for fold in run.folds
        for bag, scores in zip(fold.bags, fold.scores, strict=True)
    )


def _sum(first: Pair, second: Pair) -> Pair:
    def add(a: float | None, b: float | None) -> float | None:
        return None if a is None or b is None else a + b

    return Pair(add(first.measured, second.measured), add(first.published, second.published))


def table_4(sweep: Sweep) -> PaperTable:
    stored = {run.data.name: run.data for run in sweep.runs}
    measured = [_characteristics(stored[name]) if name in stored else {} for name in published.DATA_SETS]
    rows = [
        PaperRow(
            [name], [Pair(facts.get(name), value) for facts, value in zip(measured, values, strict=True)]
        )
        for name, values in published.CHARACTERISTICS.items()
    ]
    notes = [f"Counted in the data as the sweep '{sweep.name}' read it. Instances per bag are means."]
    notes += [
        f"That sweep has no run on {name}. Add it to the config, and run `milrun sweep {sweep.name}`."
        for name in published.DATA_SETS
        if name not in stored
    ]
    columns = list(published.DATA_SETS.values())
    return PaperTable("Table 4. The two Musk data sets", ["data set"], columns, rows, notes, sweep.warnings)


def _characteristics(data: DataInfo) -> dict[str, float]:
    sizes = {"": data.sizes} | {
        word: [size for size, label in zip(data.sizes, data.labels, strict=True) if label == code]
        for word, code in (("positive ", 1), ("negative ", 0))
    }
    means = {f"instances per {word}bag": round(fmean(bags), 1) for word, bags in sizes.items()}
    return means | {f"{word}bags": len(bags) for word, bags in sizes.items()}

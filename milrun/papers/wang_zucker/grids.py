"""Tables 5 and 6: a lazy learner's accuracy over a grid."""

from collections import Counter
from dataclasses import dataclass, replace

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
from milrun.store.records import Sweep


@dataclass(frozen=True)
class Grid:
    """One of the paper's tables of accuracy against a parameter, and the sweep that computes it."""

    title: str
    sweep: str
    model: str
    axis: str  # The parameter's name in a config.
    symbol: str  # Its letter in the paper.
    positions: range
    published: dict[tuple[str, str], tuple[float, float, float, float, float]]
    quoted: int  # The position that Table 7 quotes.


BAYESIAN = Grid(
    "Table 5. Bayesian-KNN: accuracy in % for each K",
    "bayesian", "bayesian-knn", "k", "K", range(1, 6), published.BAYESIAN, quoted=2,
)  # fmt: skip
CITATION = Grid(
    "Table 6. Citation-KNN: accuracy in % for each R",
    "citation", "citation-knn", "references", "R", range(5), published.CITATION, quoted=2,
)  # fmt: skip


def grid_table(grid: Grid, sweep: Sweep) -> PaperTable:
    """Lay out the paper's rows and columns, and after them any others that the sweep holds."""
    found = series_of(sweep, grid.model, grid.axis)
    positions = sorted({*grid.positions, *(position for series in found for position in series.runs)})
    lines: list[tuple[str, str, Series | None, dict[int, float]]] = [
        (
            dataset,
            distance,
            paper_series(found, dataset, distance),
            dict(zip(grid.positions, row, strict=True)),
        )
        for (dataset, distance), row in grid.published.items()
    ]
    taken = [series for _, _, series, _ in lines]
    lines += [(series.dataset, series.distance, series, {}) for series in found if series not in taken]

    rows, named, seen = [], [], Counter[tuple[str, str]]()
    for dataset, distance, series, printed in lines:
        seen[dataset, distance] += 1
        again = f" #{seen[dataset, distance]}" if seen[dataset, distance] > 1 else ""
        stub = [published.DATA_SETS.get(dataset, dataset), distance + again]
        runs = series.runs if series else {}
        rows.append(PaperRow(stub, [Pair.accuracy(runs.get(at), printed.get(at)) for at in positions]))
        named += [(" ".join(stub), series)] if series else []
    unmeasured = any(p.measured is None and p.published is not None for row in rows for p in row.pairs)
    return PaperTable(
        title=grid.title,
        stub_header=["data set", "distance"],
        columns=[f"{grid.symbol}={position}" for position in positions],
        rows=[_with_best_marked(row, rows) for row in rows],
        notes=settings_notes(named) + gap_notes(sweep, grid.model, found, unmeasured),
        warnings=warnings_of(sweep, found),
    )


def _with_best_marked(row: PaperRow, rows: list[PaperRow]) -> PaperRow:
    rivals = [p.measured for r in rows if r.stub[0] == row.stub[0] for p in r.pairs if p.measured is not None]
    if len(rivals) < 2:
        return row
    return replace(row, pairs=[replace(pair, optimistic=pair.measured == max(rivals)) for pair in row.pairs])

"""Table 7: the two lazy learners among five other systems."""

from collections.abc import Mapping
from dataclasses import replace

from milrun.papers.wang_zucker import published
from milrun.papers.wang_zucker.grids import BAYESIAN, CITATION, Grid
from milrun.papers.wang_zucker.layout import Pair, PaperRow, PaperTable
from milrun.papers.wang_zucker.series import paper_series, series_of
from milrun.report.wording import joined, leaks_of, run_values, settings_text, splits_text
from milrun.store.records import Run, Sweep, in_use

BASELINES = "baselines"
_TITLES = {
    "bayesian-knn": "Bayesian-KNN",
    "citation-knn": "Citation-KNN",
    "apr": "Iterated-discrim APR",
    "diverse-density": "Diverse Density",
    "multinst": "MULTINST-style",
    "relic": "RELIC-style",
    "tilde": "TILDE-style",
}
_GRIDS = {grid.model: grid for grid in (CITATION, BAYESIAN)}

# A system's run on Musk1 and on Musk2, each with whether it was picked as the best of a grid.
SystemRuns = list[tuple[Run | None, bool]]


def table_7(sweeps: Mapping[str, Sweep], sources: Mapping[str, str]) -> PaperTable:
    """Make the table from the stored `sweeps`. `sources` names the sweep behind each lazy learner's row."""
    rows: list[tuple[PaperRow, SystemRuns]] = []
    same_folds: list[tuple[PaperRow, SystemRuns]] = []
    to_run = []
    for model in published.SYSTEMS:
        cells = _best_runs(sweeps.get(BASELINES), model)
        source = sources.get(model, BASELINES)
        if model in _GRIDS and _has_run(as_in_paper := _quoted_runs(sweeps.get(source), _GRIDS[model])):
            if _has_run(cells):
                rerun = replace(_row(model, cells), stub=[f"{_TITLES[model]}, rerun"], supplement=True)
                same_folds.append((rerun, cells))
            cells = as_in_paper
        elif model in _GRIDS or not _has_run(cells):
            to_run.append(source)
        rows.append((_row(model, cells), cells))
    rows += same_folds
    runs = [run for _, cells in rows for run, _ in cells if run]
    return PaperTable(
        title="Table 7. Accuracy in % of seven systems on the Musk data sets",
        stub_header=["algorithm"],
        columns=list(published.DATA_SETS.values()),
        rows=[row for row, _ in rows],
        notes=_notes(rows, list(dict.fromkeys(to_run))),
        warnings=[*dict.fromkeys(w for sweep in sweeps.values() for w in sweep.warnings), *_leaks(runs)],
        remark_header=["measured by", "published by"],
    )


def _has_run(cells: SystemRuns) -> bool:
    return any(run for run, _ in cells)


def _quoted_runs(sweep: Sweep | None, grid: Grid) -> SystemRuns:
    """Find the runs of the setting that the paper picked from its grid, after seeing the scores."""
    found = series_of(sweep, grid.model, grid.axis) if sweep else []
    rows = [paper_series(found, dataset, "minHD") for dataset in published.DATA_SETS]
    return [(series.runs.get(grid.quoted) if series else None, True) for series in rows]


def _best_runs(sweep: Sweep | None, model: str) -> SystemRuns:
    cells: SystemRuns = []
    for dataset in published.DATA_SETS:
        runs = [
            run for run in (sweep.runs if sweep else []) if (run.model, run.data.name) == (model, dataset)
        ]
        runs = [run for run in runs if run.validation == runs[0].validation]
        runs = [run for run in runs if run.tuned][:1] or runs
        best = max(runs, key=lambda run: Pair.accuracy(run, None).counts["correct"], default=None)
        cells.append((best, len(runs) > 1))
    return cells


def _row(model: str, cells: SystemRuns) -> PaperRow:
    system = published.SYSTEMS[model]
    pairs = [
        Pair.accuracy(run, value, best) for (run, best), value in zip(cells, system.accuracies, strict=True)
    ]
    protocols = dict.fromkeys(splits_text(run.validation, seed=False) for run, _ in cells if run)
    name = _TITLES[model] if protocols else system.name
    return PaperRow([name], pairs, [" / ".join(protocols) or "none: quoted", system.protocol])


def _notes(rows: list[tuple[PaperRow, SystemRuns]], to_run: list[str]) -> list[str]:
    notes = [
        "Figures from different protocols do not compare exactly. The other five systems' published "
        "protocols are as usually reported, not checked against the original papers."
    ]
    if any(row.stub[0].endswith("-style") for row, _ in rows):
        notes.append('A "-style" row is a reconstruction from an outline, not its authors\' program.')
    if any(row.supplement for row, _ in rows):
        notes.append("A rerun is on the same folds as the other systems.")
    if to_run:
        commands = joined([f"`milrun sweep {name}`" for name in to_run])
        if all(_has_run(cells) for _, cells in rows):
            notes.append(f"To add the lazy learners under the paper's own protocol, run {commands}.")
        else:
            notes.append(f"A quoted row has not been measured here. To fill the table, run {commands}.")
    seeds = {run.validation.seed for _, cells in rows for run, _ in cells if run} - {None}
    if seeds:
        notes.append(f"The folds' seed is {joined(sorted(map(str, seeds)))}.")
    for row, cells in rows:
        texts = {
            run.data.name: settings_text(in_use(run_values(run), run.switched_off)) for run, _ in cells if run
        }
        each = [f"{published.DATA_SETS[name]}, {text}" for name, text in texts.items()]
        words = "; ".join(each) if len(set(texts.values())) > 1 else next(iter(texts.values()), "")
        if words:
            notes.append(f"{row.stub[0]}: {words}.")
    return notes


def _leaks(runs: list[Run]) -> list[str]:
    def rows_with(leak: str) -> str:
        names = (f"{_TITLES[r.model]} on {published.DATA_SETS[r.data.name]}" for r in runs if leak in r.leaks)
        return joined(list(dict.fromkeys(names)))

    return [f"{rows_with(leak)}: {leak}" for leak in leaks_of(runs)]

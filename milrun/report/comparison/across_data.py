"""Models compared across data sets, each of which ranks them by its own metric."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from milrun.core.metrics import Metric
from milrun.core.pairs import mean_ranks
from milrun.evaluation.limits import LEVEL
from milrun.evaluation.significance import RankTest, rank_test
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import Scored, ScoredRun
from milrun.report.render.table import Cell, Shown, Table
from milrun.report.scales import p_clause, shown
from milrun.report.wording import OPTIMISTIC, capitalised, joined, splits_text, was_tuned

_FEW_DATA_SETS = 6  # With fewer, a model that wins on all of them still has p > 0.05 against another.


@dataclass(frozen=True)
class AcrossData:
    """The models' ranks over independent data sets."""

    rankings: list[Ranking]  # The first of each data set: its other splits are no new evidence.
    best_runs: dict[str, list[ScoredRun | None]]  # Of each model, on each data set.
    mean_ranks: dict[str, float]  # Of the models that ran on all of them, best first.
    ranks: RankTest | None  # None with fewer than two such models.
    left_out: list[str]  # Data sets with no verdict of their own.

    def document(self) -> dict[str, object] | None:
        """Give the ranks and their test, for JSON."""
        if self.ranks is None:
            return None
        test = {"test": self.ranks.procedure.name, "p": self.ranks.p}
        return {"means": self.mean_ranks, **test, "critical_difference": self.ranks.critical_difference}


def across_data(rankings: list[Ranking]) -> AcrossData | None:
    """Rank the models that ran on every data set. None unless there are two of each.

    Feature sets on the same bags are one data set, on which a model enters with its best.
    """
    first: dict[str, Ranking] = {}
    for ranking in rankings:
        if ranking.can_be_judged:
            first.setdefault(ranking.data.name, ranking)
    kept = list(first.values())
    best_runs: dict[str, list[ScoredRun | None]] = {}
    for column, ranking in enumerate(kept):
        for row in ranking.places:
            name = f"{row.model} + covariates" if row.run.inputs == "both" else row.model
            rows = best_runs.setdefault(f"{name} (tuned)" if was_tuned(row.run) else name, [None] * len(kept))
            rows[column] = rows[column] or row
    if len(kept) < 2 or len(best_runs) < 2:
        return None
    left_out = list(dict.fromkeys(r.data.name for r in rankings if r.data.name not in first))
    merits = {
        name: [row.scores.merit for row in rows if row] for name, rows in best_runs.items() if all(rows)
    }
    if len(merits) < 2:
        return AcrossData(kept, best_runs, {}, None, left_out)
    by_data_set = np.array(list(merits.values())).T
    if _common_scale(kept) is None:  # The test of two models would weigh each data set by its units.
        by_data_set = np.array([mean_ranks(of_data) for of_data in by_data_set])
    ranks = rank_test(by_data_set)
    means = sorted(zip(merits, ranks.means, strict=True), key=lambda pair: pair[1])
    return AcrossData(kept, best_runs, dict(means), ranks, left_out)


def _common_scale(rankings: list[Ranking]) -> Metric | None:
    """Give the metric that all the rankings share, if its values compare from one data set to another."""
    metric = rankings[0].metric
    return (
        metric if all(ranking.metric == metric for ranking in rankings) and metric.unit != "target" else None
    )


def across_table(across: AcrossData) -> Table:
    rankings, common = across.rankings, _common_scale(across.rankings)

    def row_of(name: str, rows: Sequence[Scored | None]) -> list[Cell]:
        cells: list[Cell] = [name, *map(_cell, rows)]
        if common:
            values = [row.scores.value for row in rows if row and row.scores.value is not None]
            cells.append(shown(common, fmean(values) if len(values) == len(rows) else None))
        rank = across.mean_ranks.get(name)
        return [*cells, Shown(rank, f"{rank:.2f}" if rank else "-")]

    rows = [
        row_of(name, across.best_runs[name])
        for name in dict.fromkeys([*across.mean_ranks, *across.best_runs])
    ]
    baselines = {ranking.baseline.name for ranking in rankings}
    rows.append(
        row_of(baselines.pop() if len(baselines) == 1 else "a constant", [r.baseline for r in rankings])
    )
    if common:
        subject = capitalised(common.title) + (" in %" if common.unit == "percent" else "")
        columns = [*(ranking.source for ranking in rankings), "mean"]
    else:
        subject, columns = "Scores", [f"{ranking.source}, {ranking.metric.heading}" for ranking in rankings]
    return Table(f"{subject} across data sets", ["model", *columns, "mean rank"], rows, _notes(across))


def _shown_runs(across: AcrossData) -> list[ScoredRun]:
    return [row for rows in across.best_runs.values() for row in rows if row]


def _notes(across: AcrossData) -> list[str]:
    designs = {f"target {r.target_name}, {splits_text(r.validation)}" for r in across.rankings}
    notes = [f"Studies: {'; '.join(designs if len(designs) == 1 else [r.title for r in across.rankings])}."]
    if _common_scale(across.rankings) is None:
        notes.append("The scores are on different scales, so only their order on each data set is used.")
    if any(row.optimistic for row in _shown_runs(across)):
        notes.append(f"† {OPTIMISTIC}")
    if any(row.run.leaks for row in _shown_runs(across)):
        notes.append("‡ The settings let test bags in, as a warning says.")
    if any(len(ranking.sources) > 1 for ranking in across.rankings):
        notes.append("Feature sets on the same bags count as one data set, with each model's best score.")
    if not all(map(all, across.best_runs.values())):
        notes.append("A model that did not run on every data set is not ranked.")
    if across.left_out:
        notes.append(f"Left out, for want of a verdict: {joined(across.left_out)}.")
    return notes


def _cell(row: Scored | None) -> Shown:
    if row is None:
        return Shown(None, "-")
    marks = ""
    if isinstance(row, ScoredRun):
        marks = ("†" if row.optimistic else "") + ("‡" if row.run.leaks else "")
    cell = shown(row.scores.metric, row.scores.value)
    return Shown(cell.value, marks + cell.text)


def across_verdict(across: AcrossData) -> str:
    ranks, n_sets = across.ranks, len(across.rankings)
    if ranks is None:
        return "No two models ran on every data set, so there is nothing to rank."
    best = min(ranks.means)
    leaders = [name for name, rank in across.mean_ranks.items() if rank == best]
    sentences = [f"{joined(leaders)} {'share' if leaders[1:] else 'has'} the best mean rank, {best:.2f}."]
    test = f"{ranks.procedure.name}, {p_clause(ranks.p)}"
    beaten = [name for name, rank in across.mean_ranks.items() if rank - best > ranks.critical_difference]
    critical = f"Nemenyi's critical difference of {ranks.critical_difference:.2f}"
    if ranks.p >= LEVEL:
        sentences.append(f"The differences over these {n_sets} data sets could be noise ({test}).")
    elif len(ranks.means) == 2:
        sentences.append(f"The two models differ over these {n_sets} data sets by more than noise ({test}).")
    elif beaten:
        sentences.append(
            f"The models differ ({test}): the best leads {joined(beaten)} by more than {critical}."
        )
    else:
        sentences.append(f"The models differ ({test}), but no two are further apart than {critical}.")
    if n_sets < _FEW_DATA_SETS:
        sentences.append("So few data sets can show little, and make this test rough.")
    if any(row and row.optimistic for name in leaders for row in across.best_runs[name]):
        sentences.append("That rank rests on the best cells of untuned grids, which are optimistic.")
    return " ".join(sentences)

"""A sweep as its two tables of rows, as a document in any format, and as a page. No file is involved."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from milrun.report.comparison.across_data import AcrossData, across_data, across_table, across_verdict
from milrun.report.comparison.cautions import audit_warnings, data_notes
from milrun.report.comparison.details import choices_table, detail_tables
from milrun.report.comparison.ranking import Ranking, rankings_of
from milrun.report.comparison.subgroups import subgroup_table, subgroups_of
from milrun.report.comparison.tables import ranked_table
from milrun.report.comparison.verdicts import verdict
from milrun.report.group_size.errors import group_datasets
from milrun.report.group_size.table import group_table
from milrun.report.options import AS_STORED, Options
from milrun.report.render.formats import note_remarks, render, render_all, to_json
from milrun.report.render.table import Table
from milrun.report.rows.predictions import prediction_rows
from milrun.report.rows.scores import score_rows
from milrun.store.records import Sweep

if TYPE_CHECKING:
    from milrun.report.plots.bag_map import DistanceSource


def score_table(sweep: Sweep, options: Options = AS_STORED) -> Table:
    """Give the rows of `report --format csv`: one for each setting."""
    return score_rows(sweep, rankings_of(sweep, options), options)


def prediction_table(sweep: Sweep, options: Options = AS_STORED) -> Table:
    """Give the rows of `report --predictions --format csv`: one for each prediction."""
    return prediction_rows(sweep, options)


def sweep_page(
    sweep: Sweep,
    options: Options = AS_STORED,
    distances_for: DistanceSource | None = None,
    *,
    quick: bool = False,
) -> str:
    """Give the HTML page. It has a map of the bags only if `distances_for` is given."""
    from milrun.report.sweep_page import sweep_page

    return sweep_page(sweep, options, distances_for, quick=quick)


def sweep_document(sweep: Sweep, fmt: str, options: Options = AS_STORED, *, details: bool = False) -> str:
    """Ranked tables and verdicts. CSV has a row per setting, and sends the rest to standard error.

    `details` adds confusion matrices, times, every tuned choice and errors by group size.
    """
    rankings = rankings_of(sweep, options)
    across = across_data(rankings)
    verdicts = _verdicts(rankings, across)
    if fmt == "csv":
        rows = score_rows(sweep, rankings, options)
        note_remarks(replace(rows, notes=[*rows.notes, *verdicts]))
        return render(rows, fmt)
    if fmt == "json":
        ranks = across and across.ranks and vars(across.ranks) | {"means": across.mean_ranks}
        return to_json(
            score_rows(sweep, rankings, options).document() | {"verdicts": verdicts, "ranks": ranks}
        )
    tables = []
    for ranking in rankings:
        several = options.title and len(rankings) > 1
        tables.append(
            ranked_table(ranking, f"{options.title}: {ranking.title}" if several else options.title)
        )
        if options.by:
            tables.append(subgroup_table(ranking, subgroups_of(sweep, ranking, options.by), options.by))
        tables += choices_table(ranking, every=details)
        if details:
            tables += detail_tables(ranking)
    if details:
        tables += [group_table(replace(sweep, warnings=[]), name) for name in group_datasets(sweep)]
    if across:
        tables.append(across_table(across))
    if notes := data_notes(sweep):
        tables.append(Table("About the data", [], [], notes))
    return render_all(
        [*tables, Table("Verdict", [], [], verdicts, [*sweep.warnings, *audit_warnings(sweep)])], fmt
    )


def _verdicts(rankings: list[Ranking], across: AcrossData | None) -> list[str]:
    if len(rankings) == 1:
        return [verdict(rankings[0])]
    verdicts = [f"{ranking.title}: {verdict(ranking)}" for ranking in rankings]
    return [*verdicts, f"Across data sets: {across_verdict(across)}"] if across else verdicts

"""A sweep as its two tables of rows, as a document in any format, and as a page. No file is involved."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from milrun.core.findings import Finding, texts
from milrun.report.comparison.scored_sweep import ScoredSweep
from milrun.report.document import document_tables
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
    return score_rows(ScoredSweep(sweep, options))


def prediction_table(sweep: Sweep, options: Options = AS_STORED) -> Table:
    """Give the rows of `report --predictions --format csv`: one for each prediction."""
    return prediction_rows(sweep, options)


def sweep_findings(sweep: Sweep, options: Options = AS_STORED) -> list[Finding]:
    """Give the findings that the sweep stored, and those about its scores."""
    return ScoredSweep(sweep, options).findings


def sweep_document(sweep: Sweep, fmt: str, options: Options = AS_STORED, *, details: bool = False) -> str:
    """Write the scores, findings and verdicts in any format but HTML, which is `sweep_page`.

    CSV has a row for each setting, and sends the rest to standard error. In the formats that people read,
    `details` adds differences, confusion matrices, times, every tuned choice and errors by group size.
    """
    scored = ScoredSweep(sweep, options)
    if fmt not in ("csv", "json"):
        return render_all(document_tables(scored, details=details), fmt)
    rows = score_rows(scored)
    if fmt == "csv":
        rows = replace(rows, notes=[*rows.notes, *scored.verdicts])
    across, targets = scored.across_data, scored.across_targets
    more: dict[str, Any] = {"verdicts": scored.verdicts, "ranks": across and across.document()}
    if targets:
        more["summary"] = [{"model": name, **found._asdict()} for name, found in targets.summaries.items()]
    return with_findings(rows, scored.findings, fmt, **more)


def with_findings(table: Table, findings: Sequence[Finding], fmt: str, **more: object) -> str:
    """Write a table with these findings, which for CSV go to standard error. JSON also gets `more`."""
    table = replace(
        table, notes=[*table.notes, *texts(findings, "note")], warnings=texts(findings, "warning")
    )
    if fmt == "json":
        return to_json(table.document() | more | {"findings": [finding.to_json() for finding in findings]})
    if fmt == "csv":
        note_remarks(table)
    return render(table, fmt)


def sweep_page(
    sweep: Sweep,
    options: Options = AS_STORED,
    distances_for: DistanceSource | None = None,
    *,
    quick: bool = False,
) -> str:
    """Write the HTML page. It has a map of the bags only if `distances_for` is given.

    A `quick` page of many data sets leaves out the maps and the parameters' plots, which take longest.
    """
    from milrun.report.page_layout import lay_out_page

    return lay_out_page(ScoredSweep(sweep, options), distances_for, quick=quick)

"""A sweep's report in each format."""

from dataclasses import replace
from pathlib import Path

from milrun.core.workspace import Workspace, write_atomically
from milrun.report.comparison.contests import Contest, contests_of
from milrun.report.comparison.group_errors import group_datasets
from milrun.report.comparison.group_table import group_table
from milrun.report.comparison.overall import overall_of, overall_table, overall_verdict
from milrun.report.comparison.ranking import choices_table, detail_tables, ranked_table
from milrun.report.comparison.rows import score_rows
from milrun.report.comparison.verdicts import verdict
from milrun.report.render.formats import Table, note_remarks, render, render_all, to_json
from milrun.store.records import Sweep


def render_comparison(
    sweep: Sweep, fmt: str, *, details: bool = False, workspace: Workspace | None = None
) -> str:
    """Ranked tables and verdicts. CSV has a row per setting, and sends the rest to standard error.

    `details` adds confusion matrices, times, every tuned choice and errors by group size. HTML has it all.
    """
    if fmt == "html":
        from milrun.report.comparison.sweep_page import sweep_page

        return sweep_page(sweep, workspace or Workspace())
    contests = contests_of(sweep)
    overall = overall_of(contests)
    verdicts = [(contest.title, " ".join(verdict(contest))) for contest in contests]
    verdicts += [("Across data sets", " ".join(overall_verdict(overall)))] if overall else []
    sentences = [f"{title}: {words}" if len(verdicts) > 1 else words for title, words in verdicts]
    if fmt == "csv":
        rows = score_rows(sweep, contests)
        note_remarks(replace(rows, notes=[*rows.notes, *sentences]))
        return render(rows, fmt)
    if fmt == "json":
        ranks = overall and overall.ranks and vars(overall.ranks) | {"means": overall.mean_ranks}
        return to_json(score_rows(sweep, contests).document() | {"verdicts": sentences, "ranks": ranks})
    tables = [table for contest in contests for table in _tables(contest, details)]
    if details:
        tables += [group_table(replace(sweep, warnings=[]), name) for name in group_datasets(sweep)]
    tables += [overall_table(overall)] if overall else []
    return render_all([*tables, Table("Verdict", [], [], sentences, sweep.warnings)], fmt)


def _tables(contest: Contest, details: bool) -> list[Table]:
    if details:
        return [ranked_table(contest), *choices_table(contest, every=True), *detail_tables(contest)]
    return [ranked_table(contest), *choices_table(contest)]


def write_sweep_page(workspace: Workspace, sweep: Sweep) -> Path:
    path = workspace.results / "pages" / f"{sweep.name}.html"
    write_atomically(path, render_comparison(sweep, "html", workspace=workspace))
    return path

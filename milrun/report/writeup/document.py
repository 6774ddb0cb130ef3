"""The methods, their references, the counts and the cohort's table, in every format."""

from milrun.core.findings import texts
from milrun.report.comparison.scored_sweep import ScoredSweep
from milrun.report.render.formats import render_all
from milrun.report.render.table import Table
from milrun.report.views import with_findings
from milrun.report.writeup.cohort import cohort_tables, counts_table
from milrun.report.writeup.paragraph import describe_methods


def methods_document(scored: ScoredSweep, fmt: str) -> str:
    """Write what goes in a paper.

    CSV has a row for each cell of the counts and the cohort's table, and sends the rest to standard error.
    """
    methods, counts, cohorts = describe_methods(scored), counts_table(scored), cohort_tables(scored)
    title = f"Methods of {scored.sweep.name}" if scored.options.title is None else scored.options.title
    if fmt == "json":
        parts = {"methods": methods.text, "references": methods.references, "counts": counts.records()}
        return with_findings(_cohort_cells(title, cohorts), scored.findings, fmt, **parts)
    if fmt == "csv":
        cells = _cohort_cells(title, cohorts)
        counted = [
            [f"Counts: {row['data']}, target {row['target']}", name, "count", "all", value]
            for row in counts.records()
            for name, value in row.items()
            if name not in ("data", "target")
        ]
        table = Table(
            title, cells.header, [*counted, *cells.rows], [*methods.text.split("\n"), *methods.references]
        )
        return with_findings(table, scored.findings, fmt)
    tables = [Table(title, [], [], methods.text.split("\n")), Table("References", [], [], methods.references)]
    tables += [counts, *cohorts]
    if scored.findings:
        tables.append(
            Table("About the data", [], [], *(texts(scored.findings, level) for level in ("note", "warning")))
        )
    return render_all(tables, fmt)


def _cohort_cells(title: str, cohorts: list[Table]) -> Table:
    """Stack the cohorts' tables, whose columns may differ, with a row for each cell."""
    rows = [
        [table.title, *row[:2], bags, cell]
        for table in cohorts
        for row in table.rows
        for bags, cell in zip(table.header[2:], row[2:], strict=True)
    ]
    return Table(title, ["table", "characteristic", "level", "bags", "value"], rows)

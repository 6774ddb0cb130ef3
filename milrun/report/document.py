"""A sweep's report as a list of tables, for text, Markdown and LaTeX. The verdict comes last."""

from dataclasses import replace

from milrun.core.findings import texts
from milrun.report.comparison.across_data import across_table
from milrun.report.comparison.across_targets import targets_tables
from milrun.report.comparison.details import choices_table, detail_tables
from milrun.report.comparison.locked import locked_table
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_sweep import ScoredSweep
from milrun.report.comparison.tables import additions_table, ranked_table, subgroup_table
from milrun.report.group_size.errors import group_datasets
from milrun.report.group_size.table import group_table
from milrun.report.render.table import Table


def document_tables(scored: ScoredSweep, *, details: bool) -> list[Table]:
    """Lay out the report. `details` adds differences, confusion matrices, times and every tuned choice."""
    sweep, title, tables = scored.sweep, scored.options.title, []
    if scored.across_targets:
        tables += targets_tables(scored.across_targets, title)
        for ranking in scored.rankings if details else []:
            tables += [ranked_table(ranking)] if len(ranking.rows) > 1 else []
            tables += [subgroup_table(scored.subgroups[ranking])] if ranking in scored.subgroups else []
    else:
        for ranking in scored.rankings:
            heading = f"{title}: {ranking.title}" if title and len(scored.rankings) > 1 else title
            tables += ranking_tables(ranking, heading)
            tables += [subgroup_table(scored.subgroups[ranking])] if ranking in scored.subgroups else []
            tables += choices_table(ranking, every=details)
            tables += detail_tables(ranking) if details else []
    if details:
        tables += [replace(group_table(sweep, name), warnings=[]) for name in group_datasets(sweep)]
    if scored.across_data:
        tables.append(across_table(scored.across_data))
    if notes := texts(scored.findings, "note"):
        tables.append(Table("About the data", [], [], notes))
    return [*tables, Table("Verdict", [], [], scored.verdicts, texts(scored.findings, "warning"))]


def ranking_tables(ranking: Ranking, title: str | None = None) -> list[Table]:
    """Give the ranked table, and those that answer what else the study asked."""
    tables = [ranked_table(ranking, title)]
    if ranking.additions:
        tables.append(additions_table(ranking))
    if locked := ranking.locked_scores:
        tables.append(locked_table(ranking.leader, locked, ranking.title))
    return tables

"""The same runs, scored apart on each value of a bag-level column, such as the site."""

from dataclasses import replace

import numpy as np

from milrun.core.errors import UserError
from milrun.evaluation.scores import score
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import score_baseline
from milrun.report.comparison.tables import filled_table, score_cells
from milrun.report.render.table import Cell, Table
from milrun.report.wording import OPTIMISTIC, listed
from milrun.store.records import DataInfo, Sweep

_BLANK = "(blank)"


def subgroups_of(sweep: Sweep, ranking: Ranking, column: str) -> list[Ranking]:
    values = np.array(column_values(sweep, ranking.data, column))[ranking.baseline.predictions.bags]
    subgroups = []
    for value in _in_order(set(values.tolist())):
        scored = {}
        for key, row in ranking.scored.items():
            part = row.predictions.subset(values == value)
            scored[key] = replace(row, predictions=part, scores=score(part, ranking.metric))
        baseline = score_baseline(part, ranking.metric)
        title = f"{ranking.title}, {column} {value or _BLANK}"
        subgroups.append(replace(ranking, title=title, scored=scored, baseline=baseline, subgroup=value))
    return subgroups


def column_values(sweep: Sweep, data: DataInfo, column: str) -> list[str]:
    """For each of the data's bags. The column's heading may be in any case."""
    about = sweep.about.get(data.name)
    stored = about.columns if about else {}
    for name in sorted(stored, key=lambda name: name != column):
        if name.casefold() == column.casefold():
            return stored[name]
    known = f"It has {listed(list(stored), 12)}." if stored else "It has none."
    raise UserError(
        f"The sweep '{sweep.name}' stores no column '{column}' for {data.name}. {known} A column is stored "
        "if it has one value for each bag and few values in all. Add it to the data or its label table if "
        "need be, and run the sweep or the comparison again: finished runs are reused."
        + (" --dataset NAME keeps one data set." if len(sweep.about) > 1 else "")
    )


def subgroup_name(subgroup: Ranking) -> str:
    return subgroup.subgroup or _BLANK


def subgroup_table(ranking: Ranking, subgroups: list[Ranking], column: str) -> Table:
    """The models keep their order over all bags, so that the subgroups read alike."""
    keys = {row: key for key, row in ranking.scored.items()}
    rows: list[dict[str, Cell]] = []
    for subgroup in subgroups:
        for row in (*(subgroup.scored[keys[whole]] for whole in ranking.ranked), subgroup.baseline):
            cells: dict[str, Cell] = {"model": row.short_name, "bags": row.scores.bags}
            cells |= score_cells(row)
            rows.append({f"by {column}" if column in cells else column: subgroup_name(subgroup)} | cells)
    notes = [
        f"The same predictions, scored apart for each {column}. Nothing was fitted again, and no subgroup is "
        "tested against another."
    ]
    if any(row.scores.value is None for subgroup in subgroups for row in subgroup.ranked):
        notes.append("A dash is a score that those bags do not define, such as the AUC of one class.")
    if any(row.optimistic for row in ranking.ranked):
        notes.append(OPTIMISTIC)
    return filled_table(f"{ranking.title}: {ranking.metric.title} by {column}", rows, notes)


def _in_order(values: set[str]) -> list[str]:
    """By number if they are all numbers, and a blank last."""
    filled = sorted(values - {""})
    try:
        filled.sort(key=float)
    except ValueError:
        filled.sort(key=str.casefold)
    return [*filled, ""] if "" in values else filled

"""The same predictions, scored apart on each value of a bag-level column, such as the site."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.errors import UserError
from milrun.evaluation.scores import score
from milrun.report.bag_columns import column_cells, in_order, is_measurement, numbers_in
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import score_baseline
from milrun.store.records import DataNotes

_QUARTILES = (0.25, 0.5, 0.75)
_EACH = "each"


@dataclass(frozen=True, eq=False)
class Subgroups:
    """A ranking, split by a column."""

    whole: Ranking
    column: str
    parts: list[Ranking]  # Each has the whole's rows, in the same order.
    by_quartile: bool


def subgroups_of(ranking: Ranking, by: str) -> Subgroups:
    """Split a ranking by COLUMN, by COLUMN:CUT,CUT for ranges of its numbers, or by COLUMN:each."""
    column, rule = column_and_rule(ranking.about, by)
    if not rule and column.casefold() == (ranking.validation.column or "").casefold():
        return held_out_subgroups(ranking)
    cells = column_cells(ranking.about, ranking.validation, column)
    by_quartile = not rule and is_measurement(cells)
    if by_quartile or rule not in ("", _EACH):
        names, cells = _ranges(cells, column, rule)
    else:
        names = in_order(cells)
    tested = np.array(cells)[ranking.baseline.predictions.bags]
    parts = [_part(ranking, tested == name, name) for name in [*names, ""] if name in tested]
    return Subgroups(ranking, column, parts, by_quartile)


def held_out_subgroups(ranking: Ranking) -> Subgroups:
    """Split a ranking by the value that each fold of `--folds-by` held out."""
    column, values = ranking.validation.column, ranking.validation.values
    assert column is not None
    assert values is not None
    tested = np.array(values)[ranking.baseline.predictions.splits]
    parts = [_part(ranking, tested == name, name) for name in [*in_order(values), ""] if name in tested]
    return Subgroups(ranking, column, parts, by_quartile=False)


def column_and_rule(about: DataNotes, by: str) -> tuple[str, str]:
    """Split `--by` at its last colon, unless the whole of it names a column."""
    column, colon, rule = by.rpartition(":")
    if not colon or by.casefold() in map(str.casefold, about.columns):
        return by, ""
    return column.strip(), rule.strip().lower()


def _ranges(cells: list[str], column: str, rule: str) -> tuple[list[str], list[str]]:
    """Bin a column at the cuts in `rule`, or else at its quartiles. Name the bins, and then each bag's."""
    numbers, cuts = numbers_in(cells), numbers_in(rule.split(","))
    if numbers is None:
        raise UserError(f"--by cannot cut '{column}' into ranges, as it holds text. Give --by {column}.")
    known = ~np.isnan(numbers)
    if not rule:
        bins = np.searchsorted(np.quantile(numbers[known], _QUARTILES), numbers)
        names = {place: _span(numbers[known & (bins == place)]) for place in np.unique(bins[known])}
    elif cuts is None or not np.isfinite(cuts).all():
        raise UserError(f"After the colon, --by takes numbers to cut at, as in {column}:50,65, or '{_EACH}'.")
    else:
        bins, names = _cut(numbers, np.unique(cuts))
    return list(names.values()), [names[place] if has else "" for place, has in zip(bins, known, strict=True)]


def _cut(numbers: Floats, cuts: Floats) -> tuple[Ints, dict[int, str]]:
    between = [f"{low:.10g} to under {high:.10g}" for low, high in pairwise(cuts)]
    names = [f"under {cuts[0]:.10g}", *between, f"{cuts[-1]:.10g} or more"]
    return np.searchsorted(cuts, numbers, side="right"), dict(enumerate(names))


def _span(numbers: Floats) -> str:
    return " to ".join(dict.fromkeys(f"{end:.10g}" for end in (numbers.min(), numbers.max())))


def _part(ranking: Ranking, entries: np.ndarray, name: str) -> Ranking:
    metric, bootstrap, rows = ranking.metric, ranking.options.bootstrap, []
    for row in ranking.rows:
        predictions = row.predictions.subset(entries)
        rows.append(replace(row, predictions=predictions, scores=score(predictions, metric, bootstrap)))
    baseline = score_baseline(rows[0].predictions, metric, bootstrap)
    return replace(ranking, rows=rows, baseline=baseline, subgroup=name)

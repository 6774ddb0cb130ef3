"""The counts of bags, groups and exclusions, and the table that describes the cohort."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from milrun.core.vocabulary import SPLIT
from milrun.data.name_columns import is_name_column
from milrun.report.bag_columns import column_cells, find_column, in_order, is_measurement, numbers_in
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_sweep import ScoredSweep
from milrun.report.render.table import Cell, HeadedRow, Shown, Table, filled_table
from milrun.report.wording import column_named, joined
from milrun.store.arrays import target_of

_MOST_COLUMNS = 12
_MOST_LEVELS = 8  # A column's rarer values share a row, and more classes than this get no columns.

Strata = dict[str, list[bool]]  # Which bags each of the table's columns describes, by its heading.


def describe_targets(ranking: Ranking) -> str:
    """Describe the targets of all a ranking's bags. Those of one group count once if they are the same."""
    data, target = ranking.data, target_of(ranking.data)
    outcomes = zip(data.groups or data.ids, *target.columns(data.classes).values(), strict=True)
    once = {outcome: bag for bag, outcome in enumerate(outcomes)}
    return target.subset(np.array(sorted(once.values()))).describe(data.classes)


def exclusions_text(left_out: dict[str, int]) -> str:
    return joined([f"{reason} ({count:,})" for reason, count in left_out.items() if count], None)


def counts_table(scored: ScoredSweep) -> Table:
    """Count what each study used and left out."""
    rows: list[HeadedRow] = []
    for ranking in scored.rankings:
        data, about, tested = ranking.data, ranking.about, ranking.baseline.scores
        has_training_set = tested.bags < len(data.ids)
        row: HeadedRow = {
            "data": ranking.source,
            "target": ranking.target_name,
            "groups": len(set(data.groups)) if data.groups else "",
            "bags": len(data.ids),
            "before pooling": about.unpooled_bags or "",
            "tested groups": tested.units if has_training_set and data.groups else "",
            "tested bags": tested.bags if has_training_set else "",
            "instances": sum(data.sizes) if len(ranking.sources) == 1 else "",
            "left out": exclusions_text(about.left_out) or "none",
            "targets": describe_targets(ranking),
        }
        rows += [] if row in rows else [row]
    groups = dict.fromkeys(r.about.group_column for r in scored.rankings if r.about.group_column)
    notes = [f"A group is the bags of one {joined(list(groups))}. Its target counts once."] if groups else []
    return filled_table("Counts", rows, notes)


def cohort_tables(scored: ScoredSweep) -> list[Table]:
    """Describe each data set. Of many targets, the one with the most bags stands for all."""
    by_size = sorted(scored.rankings, key=lambda ranking: len(ranking.data.ids))
    largest = {
        ranking.data.spec.get("path") if scored.across_targets else ranking.source: ranking
        for ranking in by_size
    }
    targets = {ranking.target_name for ranking in scored.rankings}
    return [
        _cohort_table(r, targets, by_class=not scored.across_targets)
        for r in scored.rankings
        if r in largest.values()
    ]


def _cohort_table(ranking: Ranking, targets: set[str], by_class: bool) -> Table:
    data, about = ranking.data, ranking.about
    strata, units = _strata(ranking, by_class), data.groups or data.ids
    rows: list[list[Cell]] = []
    if data.groups:
        rows.append(
            [
                about.group_column or "groups",
                "count",
                *(len(set(compress(units, s))) for s in strata.values()),
            ]
        )
    rows.append([about.pool_column or "bags", "count", *map(sum, strata.values())])
    if not data.plain_samples:
        sizes = [_quartiles(list(compress(data.sizes, stratum))) for stratum in strata.values()]
        rows.append(["instances in a bag", "median (quartiles)", *sizes])
    columns = _described_columns(ranking, targets)
    shown = columns if ranking.options.columns else columns[:_MOST_COLUMNS]
    described = (_outcomes(ranking) if by_class else {}) | {
        name: column_cells(about, ranking.validation, name) for name in shown
    }
    for name, cells in described.items():
        rows += _column_rows(name, cells, units, strata)
    notes = []
    if data.groups:
        notes.append("Below the counts, a group counts once for each value that its bags have.")
    if others := columns[len(shown) :]:
        notes.append(f"Not shown: {joined(others)}. `--columns A,B` picks the columns.")
    subject = f"{ranking.source}, target {ranking.target_text}" if by_class else ranking.source
    return Table(f"The cohort: {subject}", ["characteristic", "value", *strata], rows, notes)


def _strata(ranking: Ranking, by_class: bool) -> Strata:
    """Give all bags, and then the training and the test bags if they differ, or else each class."""
    data = ranking.data
    strata = {"all": [True] * len(data.ids)}
    tested = np.isin(np.arange(len(data.ids)), ranking.baseline.predictions.bags)
    if not tested.all():
        return strata | {"training": (~tested).tolist(), "test": tested.tolist()}
    if by_class and len(data.classes) <= _MOST_LEVELS:
        for code, name in enumerate(data.classes):
            strata[f"{ranking.target_name} {name}"] = [label == code for label in data.labels]
    return strata


def _outcomes(ranking: Ranking) -> dict[str, list[str]]:
    """Give the target as columns of text, unless its classes already head the table."""
    data = ranking.data
    if data.classes and ranking.baseline.scores.bags == len(data.ids) and len(data.classes) <= _MOST_LEVELS:
        return {}
    columns = target_of(data).columns(data.classes)
    if "event" in columns:
        columns["event"] = ["happened" if event else "censored" for event in columns["event"]]
    names = {"label": ranking.target_name, "time": column_named(data, "time")}
    return {names.get(role) or role: list(map(str, cells)) for role, cells in columns.items()}


def _described_columns(ranking: Ranking, targets: set[str]) -> list[str]:
    """List the columns that `--columns` names, or else the covariates and then all others of interest."""
    about = ranking.about
    if ranking.options.columns:
        return [find_column(about, name) for name in ranking.options.columns]
    roles = (about.schema or {}).get("roles", {})
    used = {*targets, about.group_column, about.pool_column, *roles.values()}
    return [
        name
        for name in dict.fromkeys([*about.covariates, *about.columns])
        if name in about.covariates
        or not (name in used or is_name_column(name) or _is_split(name) or _says_nothing(about.columns[name]))
    ]


def _says_nothing(cells: list[str]) -> bool:
    """Say whether a column is constant, or is text that names each bag."""
    distinct = len(set(cells))
    return distinct == 1 or (distinct == len(cells) and numbers_in(cells) is None)


def _is_split(header: str) -> bool:
    stem = header.rstrip("0123456789_")
    return stem in SPLIT or stem.casefold() == "fold"


def _column_rows(name: str, cells: list[str], units: list[str], strata: Strata) -> Iterator[list[Cell]]:
    """Yield a measurement's median or each category's count, and then the count of gaps."""
    pairs = list(zip(units, cells, strict=True))
    values = [[cell for _, cell in dict.fromkeys(compress(pairs, stratum))] for stratum in strata.values()]
    levels: dict[str, set[str]] = {}
    if is_measurement(cells):
        numbers = (numbers_in([cell for cell in part if cell]) for part in values)
        yield [
            name,
            "median (quartiles)",
            *(_quartiles([] if part is None else part.tolist()) for part in numbers),
        ]
    else:
        by_count = [cell for cell, _ in Counter(filter(None, values[0])).most_common()]
        n_named = len(by_count) if len(by_count) <= _MOST_LEVELS else _MOST_LEVELS - 1
        levels = {cell: {cell} for cell in in_order(by_count[:n_named])}
        if rare := by_count[n_named:]:
            levels[f"({len(rare)} others)"] = set(rare)
    if "" in cells:
        levels["(missing)"] = {""}
    for level, members in levels.items():
        yield [name, level, *(_share(sum(cell in members for cell in part), len(part)) for part in values)]


def _quartiles(values: Sequence[float]) -> Shown:
    if not values:
        return Shown(None, "-")
    low, median, high = (
        f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        for value in np.quantile(values, [0.25, 0.5, 0.75])
    )
    return Shown(text := f"{median} ({low} to {high})", text)


def _share(count: int, total: int) -> Shown:
    return Shown(text := f"{count} ({count / total:.0%})" if total else "0", text)

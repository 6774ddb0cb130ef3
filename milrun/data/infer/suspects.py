"""Features that are used but may not be meant, and values that usually need a transform."""

import numpy as np

from milrun.core.vocabulary import LIKELY_LABEL, X_AXIS, Y_AXIS
from milrun.data.apply.feature_matching import may_be_feature
from milrun.data.apply.feature_values import plain_columns
from milrun.data.apply.gathering import Gathered
from milrun.data.cells import value_of_each
from milrun.data.infer.feature_choice import FeatureChoice
from milrun.data.journal import Journal
from milrun.data.read.reading import listed
from milrun.data.read.table import RawColumn, RawTable
from milrun.data.spec import DataSpec, option
from milrun.data.transforms import parse_transform

_FEWEST_ROWS = 12  # In fewer, a measurement can look like a bag's number by chance.
_ROWS_SEEN = 2000
_COLUMNS_SEEN = 100
_LONG_TAIL = 20  # Counts are mostly small, with a largest value of this many times their mean.


def note_suspects(data: Gathered, choice: FeatureChoice, spec: DataSpec, journal: Journal) -> None:
    table, plain = data.table, [data.table.columns[position] for position in plain_columns(choice.picks)]
    guessed = [] if spec.features else [column for column in plain if column.hint != "feature"]
    axes = [next((column.name for column in guessed if column.name in axis), "") for axis in (X_AXIS, Y_AXIS)]
    if all(axes) and len(plain) > 2:
        text = f"Used as features, but look like the instances' positions: {', '.join(axes)}. If so, use"
        journal.note("positions-as-features", f"{text} {option('coords', ','.join(axes))}, or --drop.")
    label = data.columns.label if data.bags.id_column is None else None
    if numbering := [c.title for c in guessed if label is not None and _numbers_bags(table, c, label)]:
        text = f"Used as a feature, but looks like a bag's number: {listed(numbering)}."
        journal.note("suspect-feature", f"{text} If so, use --bag or --drop.")
    if spec.transform is None and (advice := _transform_advice(table, plain)):
        journal.note("untransformed", advice)
    if spec.transform is not None and parse_transform(spec.transform).key == "lognorm":
        _report_partial_total(data, len(plain), spec, journal)


def refuse_hidden_labels(data: Gathered, choice: FeatureChoice, spec: DataSpec, journal: Journal) -> None:
    """In data that needs no labels, refuse to make a feature of a column that seems to hold them."""
    table, columns = data.table, data.columns
    if data.may_have_target or spec.features:
        return
    if not (table.columns[0].matrix or columns.named or columns.roles) and spec.header is None:
        raise table.error(
            f"there is no header row, so the columns must be given by position, as in {option('bag', 1)}. "
            "If each row is a sample and each column a feature, add --no-header."
        )
    two_valued = []
    for column in (table.columns[p] for p in plain_columns(choice.picks) if not table.columns[p].matrix):
        values = data.instances.numbers(column.position)
        if column.name in LIKELY_LABEL and column.name not in Y_AXIS and not (values % 1 > 0).any():
            raise table.error(
                f"{column.title} looks like the labels. Set it aside with {option('label', column.name)}, or "
                "name it with --features to use it as one."
            )
        of_bags = value_of_each(data.instances.owners, values) if len(set(values[:100])) <= 2 else None
        if of_bags is not None and len(np.unique(of_bags)) == 2:
            two_valued.append(column.title)
    journal.note("labels-unused", "There is no label column.")
    if two_valued:
        text = f"Used as a feature, but looks like the label: {listed(two_valued)}. If so, use --label."
        journal.note("suspect-feature", text)


def _report_partial_total(data: Gathered, n_chosen: int, spec: DataSpec, journal: Journal) -> None:
    """Say if lognorm totals only some features. The total of a few genes says little of a cell's depth."""
    measured = {c.position for c in data.table.columns if may_be_feature(c) and c.kind == "number"}
    n_offered = len(measured - set(data.columns.roles.values()))
    text = (
        f"lognorm scales each instance by its total over the {n_chosen:,} chosen features, not over all "
        f"{n_offered:,} in the file. To use the whole total, normalise the data beforehand; or use log1p."
    )
    if (spec.features or spec.drop) and 2 * n_chosen <= n_offered:
        journal.warn("partial-total", text)
    elif spec.features and n_chosen < n_offered:
        journal.note("partial-total", text)


def _numbers_bags(table: RawTable, column: RawColumn, label: int) -> bool:
    """Whether a column of plain samples has a whole number of its own for each run of rows with one label."""
    head = table.numbers([column.position], np.arange(min(len(table), _ROWS_SEEN)))[:, 0]
    if len(table) < _FEWEST_ROWS or (head % 1 != 0).any() or np.diff(head).all():
        return False
    values = table.numbers([column.position])[:, 0]
    runs = np.append(0, np.cumsum(np.diff(values) != 0))
    return 1 < runs[-1] + 1 == len(np.unique(values)) and value_of_each(runs, table.text(label)) is not None


def _transform_advice(table: RawTable, features: list[RawColumn]) -> str | None:
    cause = "which most models learn from badly. Try"
    declared = table.declared if any(column.hint == "feature" for column in features) else {}
    if declared.get("intensities"):
        arcsinh = option("transform", "arcsinh:150")
        return f"The values are raw intensities, {cause} {arcsinh}, or arcsinh:5 for mass cytometry."
    if declared.get("counts"):
        return f"The values look like raw counts, {cause} {option('transform', 'lognorm')}, or log1p."
    named = [column.position for column in features if column.name][:_COLUMNS_SEEN]
    if len(named) < 3 or "recipe" in table.declared:
        return None
    values = table.numbers(named, np.arange(0, len(table), 1 + len(table) // _ROWS_SEEN))
    is_sparse = (values >= 0).all() and (values == 0).mean() > 0.25 and values.max() > _LONG_TAIL
    if is_sparse and (values.max(axis=0) > _LONG_TAIL * values.mean(axis=0)).mean() > 0.5:
        return f"The values look like raw counts, {cause} {option('transform', 'log1p')}, or arcsinh:1."
    return None

"""Splits that follow where the bags came from: another file, a condition, or each value of a column."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from milrun.core.arrays import Bools
from milrun.core.errors import UserError
from milrun.core.findings import Finding, noted, warned
from milrun.core.shell import shell_word
from milrun.core.vocabulary import GAP, POSSIBLE_GAP
from milrun.data.cells import label_key
from milrun.data.conditions import ColumnCondition, bag_column, matching
from milrun.data.dataset import Dataset
from milrun.data.read.reading import listed, quoted
from milrun.evaluation.splitting.splits import (
    NEVER_TESTED,
    SplitData,
    Splits,
    checked_splits,
    numbers_first,
    some_bags,
)


def with_test_set(train: Dataset, test: Dataset) -> SplitData:
    """Make one data set of both, with the test bags last."""
    if len(test.target) != len(test.ids):
        raise UserError(
            f"The test set {test.name} needs a label for each bag. Without, use `milrun predict`."
        )
    if unknown := [name for name in test.classes if name not in train.classes]:
        raise UserError(f"The test set {test.name} has the label '{unknown[0]}', which {train.name} lacks.")
    if train.groups and not test.groups:
        raise UserError(f"The test set {test.name} lacks the group column, so overlap cannot be ruled out.")
    both = train.followed_by(test)
    if train.members and not both.members:
        raise UserError(f"The test set {test.name} was not pooled, so overlap cannot be ruled out.")
    findings = [replace(f, text=f"Test set: {f.text}") for f in test.findings if f not in train.findings]
    left_out = {f"{reason}, in the test set": count for reason, count in test.left_out.items()}
    both = replace(both, left_out={**train.left_out, **left_out})
    return SplitData(both, _one_split(both, np.arange(len(both.ids)) >= len(train.ids)), tuple(findings))


def holding_out(data: Dataset, conditions: Sequence[str]) -> SplitData:
    """Test the bags that meet all the conditions, after training on the others."""
    tested, rule = matching(data, conditions), " and ".join(conditions)
    if tested.all():
        raise UserError(f"Every bag of {data.name} has {rule}, so none is left to train on.")
    if not tested.any():
        raise UserError(f"No bag of {data.name} has {rule}, so none is tested.")
    text = (
        f"The {tested.sum():,} bags with {rule} are tested, after training on the other {(~tested).sum():,}."
    )
    findings = (noted("split", text), *_tested_though_blank(data, conditions, tested))
    return SplitData(data, _one_split(data, tested), findings)


def by_column(data: Dataset, name: str) -> SplitData:
    """Hold out each value of a column in turn. A bag with no value could be from any, so it is left out."""
    header, cells = bag_column(data, name)
    known = np.flatnonzero([cell not in GAP for cell in cells])
    blank = [bag for bag, cell in zip(data.ids, cells, strict=True) if cell in GAP]
    cells = [cells[bag] for bag in known]
    spellings = _spellings_by_value(cells)
    if len(spellings) < 2:
        raise UserError(
            f"Column '{header}' has {'only one value' if cells else 'no value'} in {data.name}. --folds-by "
            "needs two or more: one to test on and the others to train on."
        )
    values = [alike[0] for alike in spellings]
    fold_of = {cell: fold for fold, alike in enumerate(spellings) for cell in alike}
    folds = [fold_of[cell] for cell in cells]
    data = data.take(known)
    # Reports then part the bags as the folds do.
    data = replace(data, bag_columns={**data.bag_columns, header: [values[fold] for fold in folds]})
    splits = Splits("by-column", np.array([folds]), data.groups is not None, column=header, values=values)
    findings = tuple(_findings_on_values(header, spellings, blank))
    return SplitData(data, checked_splits(data, splits), findings, len(blank))


def _spellings_by_value(cells: list[str]) -> list[list[str]]:
    """List each value's spellings, the commonest first. Leeds must not train the model that LEEDS tests."""
    spellings: dict[float | str, list[str]] = {}
    for cell, _ in Counter(cells).most_common():
        spellings.setdefault(label_key(cell), []).append(cell)
    return [spellings[value] for value in sorted(spellings, key=numbers_first)]


def _findings_on_values(header: str, spellings: list[list[str]], blank: list[str]) -> Iterator[Finding]:
    if blank:
        text = f"Column '{header}' has nothing for {some_bags(blank)}."
        yield warned("split-left-out", f"{text} Those are neither trained on nor tested.", header)
    if merged := [" and ".join(map(quoted, alike)) for alike in spellings if len(alike) > 1]:
        text = f"In column '{header}', each of these is held out as one value: {listed(merged)}."
        yield noted("split", text, header)
    for value in (alike[0] for alike in spellings if alike[0] in POSSIBLE_GAP):
        text = (
            f"In column '{header}', {quoted(value)} is held out as a value of its own. If it means missing, "
            f"its bags could belong with any other: {_leaving_out(header, value)}."
        )
        yield warned("split-blank", text, header)


def _leaving_out(header: str, value: str) -> str:
    return f"leave them out with --where {shell_word(f'{header}!={value}')}"


def _one_split(data: Dataset, tested: Bools) -> Splits:
    assignment = np.where(tested, 0, NEVER_TESTED)[None]
    return checked_splits(data, Splits("test-set", assignment, data.groups is not None))


def _tested_though_blank(data: Dataset, conditions: Sequence[str], tested: Bools) -> Iterator[Finding]:
    """A bag whose site is not known meets site!=A, and yet may be from A."""
    for condition in map(ColumnCondition.parse, conditions):
        if not condition.negated:
            continue
        header, cells = bag_column(data, condition.column)
        if blank := [bag for bag in np.flatnonzero(tested) if cells[bag] in POSSIBLE_GAP]:
            text = (
                f"Column '{header}' has no known value for {some_bags([data.ids[bag] for bag in blank])}, "
                f"which are tested. Fill it in, or {_leaving_out(header, cells[blank[0]])}."
            )
            yield warned("split-blank", text, header)

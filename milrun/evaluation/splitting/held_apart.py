"""Splits that follow where the bags came from: another file, a condition, or each value of a column."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from milrun.core.arrays import Bools
from milrun.core.errors import UserError
from milrun.core.findings import Finding, noted, warned
from milrun.core.vocabulary import GAP
from milrun.data.conditions import ColumnCondition, bag_column, matching
from milrun.data.dataset import Dataset
from milrun.evaluation.splitting.splits import NEVER_TESTED, SplitData, Splits, checked_splits, some_bags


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
    known = np.array([cell not in GAP for cell in cells])
    findings = []
    if blank := [data.ids[bag] for bag in np.flatnonzero(~known)]:
        text = (
            f"Column '{header}' has nothing for {some_bags(blank)}. Those are neither trained on nor tested."
        )
        findings.append(warned("split-left-out", text, header))
    cells = [cells[bag] for bag in np.flatnonzero(known)]
    # Leeds and LEEDS are one site, and neither may train the model that the other tests.
    _, first, folds = np.unique([cell.casefold() for cell in cells], return_index=True, return_inverse=True)
    if len(first) < 2:
        raise UserError(
            f"Column '{header}' has {'only one value' if cells else 'no value'} in {data.name}. --folds-by "
            "needs two or more: one to test on and the others to train on."
        )
    data = data.take(np.flatnonzero(known))
    values = [cells[bag] for bag in first]
    splits = Splits("by-column", folds[None], data.groups is not None, column=header, values=values)
    return SplitData(data, checked_splits(data, splits), tuple(findings), len(blank))


def _one_split(data: Dataset, tested: Bools) -> Splits:
    assignment = np.where(tested, 0, NEVER_TESTED)[None]
    return checked_splits(data, Splits("test-set", assignment, data.groups is not None))


def _tested_though_blank(data: Dataset, conditions: Sequence[str], tested: Bools) -> list[Finding]:
    """A bag whose site is not known meets site!=A, and yet may be from A."""
    findings = []
    for condition in map(ColumnCondition.parse, conditions):
        if condition.negated:
            name, cells = bag_column(data, condition.column)
            if blank := [bag for bag in np.flatnonzero(tested) if cells[bag] in GAP]:
                text = (
                    f"Tested, though column '{name}' has nothing for them: "
                    f"{some_bags([data.ids[bag] for bag in blank])}. Fill it in, or leave them out with "
                    f"--where '{name}!={cells[blank[0]]}'."
                )
                findings.append(warned("split-blank", text, name))
    return findings

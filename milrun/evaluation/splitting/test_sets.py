"""One fixed split: the test bags come from another file, or are those that meet a condition."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from milrun.core.arrays import Bools
from milrun.core.errors import UserError
from milrun.core.sources import join
from milrun.data.dataset import Dataset
from milrun.data.tables.cells import means_nothing
from milrun.data.tables.filters import bag_column, matching, parse_condition
from milrun.data.tables.names import find_name
from milrun.evaluation.splitting.assignments import some_bags
from milrun.evaluation.splitting.splits import NEVER_TESTED, SplitData, checked_splits


def holding_out(data: Dataset, conditions: Sequence[str]) -> SplitData:
    tested, rule = matching(data, conditions), " and ".join(conditions)
    if tested.all():
        raise UserError(f"Every bag of {data.name} has {rule}, so none is left to train on.")
    if not tested.any():
        raise UserError(f"No bag of {data.name} has {rule}, so none is tested.")
    splits = checked_splits(data, "test-set", np.where(tested, 0, NEVER_TESTED)[None])
    remark = (
        f"The {tested.sum():,} bags with {rule} are tested, after training on the other {(~tested).sum():,}."
    )
    return SplitData(_warned_of_blanks(data, conditions, tested), splits, (remark,))


def _warned_of_blanks(data: Dataset, conditions: Sequence[str], tested: Bools) -> Dataset:
    """A bag whose site is not known meets site!=A, and yet may be from A."""
    warnings = []
    for name, negated, _ in map(parse_condition, conditions):
        if negated and find_name(name, list(data.bag_columns)):
            cells = bag_column(data.bag_columns, name)
            if blank := [data.ids[bag] for bag in np.flatnonzero(tested) if means_nothing(cells[bag])]:
                warnings.append(
                    f"Tested, though column '{name}' has nothing for them: {some_bags(blank)}. Fill it in, "
                    f"or leave them out with --where '{name}!={cells[data.ids.index(blank[0])]}'."
                )
    return replace(data, warnings=(*data.warnings, *warnings)) if warnings else data


def with_test_set(train: Dataset, test: Dataset) -> SplitData:
    """Both as one data set, with the test bags last."""
    if len(test.target) != len(test.ids):
        raise UserError(
            f"The test set {test.name} needs a label for each bag. Without, use `milrun predict`."
        )
    if unknown := [name for name in test.classes if name not in train.classes]:
        raise UserError(f"The test set {test.name} has the label '{unknown[0]}', which {train.name} lacks.")
    if train.groups and not test.groups:
        raise UserError(f"The test set {test.name} lacks the group column, so overlap cannot be ruled out.")
    unknown_cells = [""] * len(test.ids)
    both = replace(
        train,
        packed=join(train.source, test.source),
        ids=train.ids + test.ids,
        codes=np.concatenate([train.codes, test.codes]),
        rows=None,
        measured=None if train.measured is None else train.measured.followed_by(test.target),  # type: ignore[arg-type]
        bag_columns={k: v + test.bag_columns.get(k, unknown_cells) for k, v in train.bag_columns.items()},
        groups=train.groups + test.groups if train.groups and test.groups else None,
        skipped=(*train.skipped, *(f"Test set: {remark}" for remark in test.skipped)),
        warnings=(*train.warnings, *(f"Test set: {w}" for w in test.warnings if w not in train.warnings)),
        members=None,
        unguessed=None,
    )
    assignment = np.array([[NEVER_TESTED] * len(train.ids) + [0] * len(test.ids)])
    return SplitData(both, checked_splits(both, "test-set", assignment))

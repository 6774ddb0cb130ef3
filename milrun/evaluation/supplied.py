"""Splits that the user supplies: a table of folds, or a fixed test set."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from milrun.core.class_order import as_number
from milrun.core.duplicates import copied_bags
from milrun.core.errors import UserError
from milrun.core.sources import join
from milrun.data.dataset import Dataset
from milrun.data.loading import read_text_table
from milrun.evaluation.splitting import NEVER_TESTED, Splits, checked_splits


def read_folds(path: Path, data: Dataset) -> Splits:
    """A table with the columns bag, fold and perhaps repeat. Bags in the fold `train` are never tested."""
    table = read_text_table(path)
    if absent := [column for column in ("bag", "fold") if column not in table]:
        raise UserError(f"{path} has no column '{absent[0]}'. `milrun folds` writes an example.")
    # A leading apostrophe is how exported tables keep a spreadsheet from running an id.
    position_of = {f"'{bag}": i for i, bag in enumerate(data.ids)} | {
        bag: i for i, bag in enumerate(data.ids)
    }
    repeats: dict[str | float, dict[int, str | float]] = {}
    for repeat, bag, fold in zip(
        table.get("repeat", ["1"] * len(table["bag"])), table["bag"], table["fold"], strict=True
    ):
        if bag not in position_of:
            raise UserError(f"{path} names the bag '{bag}', which {data.name} does not have.")
        if not fold.strip() or not repeat.strip():
            raise UserError(f"{path}: the bag '{bag}' has an empty fold or repeat. Fill it in.")
        if repeats.setdefault(_name(repeat), {}).setdefault(position_of[bag], _name(fold)) != _name(fold):
            raise UserError(f"{path} puts the bag '{bag}' in two folds of repeat {repeat}. Keep one.")
    if not repeats:
        raise UserError(f"{path} has no rows. It needs one for each bag.")
    rows = [_numbered(path, data, repeats[repeat]) for repeat in sorted(repeats, key=_numbers_first)]
    assignment = np.array(rows)
    return checked_splits(data, "test-set" if (len(rows), assignment.max()) == (1, 0) else "file", assignment)


def _name(text: str) -> str | float:
    number = as_number(text)
    return text.strip().lower() if number is None else number


def _numbers_first(name: str | float) -> tuple[bool, str | float]:
    return isinstance(name, str), name


def _numbered(path: Path, data: Dataset, folds: dict[int, str | float]) -> list[int]:
    if absent := [bag for position, bag in enumerate(data.ids) if position not in folds]:
        raise UserError(
            f"{path} gives no fold for {len(absent)} of the bags, such as '{absent[0]}'. "
            "Every repeat needs a row for each bag; the fold `train` means never tested."
        )
    names = sorted(set(folds.values()) - {"train"}, key=_numbers_first)
    if not names:
        raise UserError(f"{path} puts every bag in `train`, so none is tested.")
    number_of = {name: number for number, name in enumerate(names)}
    return [number_of.get(folds[position], NEVER_TESTED) for position in range(len(data.ids))]


def with_test_set(train: Dataset, test: Dataset) -> tuple[Dataset, Splits, list[str]]:
    """Both as one data set, its single split, and any leak between them."""
    if len(test.target) != len(test.ids):
        raise UserError(
            f"The test set {test.name} needs a label for each bag. Without, use `milrun predict`."
        )
    if unknown := [name for name in test.classes if name not in train.classes]:
        raise UserError(f"The test set {test.name} has the label '{unknown[0]}', which {train.name} lacks.")
    if train.groups and not test.groups:
        raise UserError(f"The test set {test.name} lacks the group column, so overlap cannot be ruled out.")
    both = replace(
        train,
        packed=join(train.source, test.source),
        ids=train.ids + test.ids,
        codes=np.concatenate([train.codes, test.codes]),
        rows=None,
        measured=None if train.measured is None else train.measured.followed_by(test.target),  # type: ignore[arg-type]
        bag_columns={
            k: v + test.bag_columns[k] for k, v in train.bag_columns.items() if k in test.bag_columns
        },
        groups=train.groups + test.groups if train.groups and test.groups else None,
    )
    assignment = np.array([[NEVER_TESTED] * len(train.ids) + [0] * len(test.ids)])
    copies = len(copied_bags(test.source, train.source))
    leaks = [f"{copies} of the test bags are copies of training bags."] if copies else []
    return both, checked_splits(both, "test-set", assignment), leaks

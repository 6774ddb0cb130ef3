"""Splits from the user's tables: named folds, or bags marked as train, val and test."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from milrun.core.arrays import Bools, Ints
from milrun.core.bags import Bags
from milrun.core.class_order import as_number
from milrun.core.errors import UserError
from milrun.data.bag_files import BagFiles
from milrun.data.dataset import Dataset
from milrun.data.spec import option
from milrun.data.tables.instances import listed, quoted
from milrun.evaluation.splitting.bag_names import BagNames
from milrun.evaluation.splitting.splits import NEVER_TESTED, Fold, SplitData, checked_splits
from milrun.evaluation.splitting.tables import (
    TEST,
    TRAIN,
    VAL,
    SplitTable,
    read_split_table,
    role_of,
    table_files,
)

_UNNAMED = -2
Name = str | float  # Of a fold or a repeat: 1 and 1.0 are the same.


def supplied_splits(path: Path, data: Dataset, *, may_lack_bags: bool) -> SplitData:
    """With `may_lack_bags`, the tables may name bags that the data does not have."""
    reader = _TableReader(data, may_lack_bags)
    tables = {file: reader.assignment(file) for file in table_files(path)}
    marks = _one_fold_each(tables) if path.is_dir() else tables[path]
    named = (marks != _UNNAMED).any(axis=0)
    notes = reader.notes(path)
    if not named.all():
        absent = [data.ids[position] for position in np.flatnonzero(~named)]
        notes.append(f"{path} does not name {_bags(absent)}. Those are neither trained on nor tested.")
        data, marks = _only(data, np.flatnonzero(named)), marks[:, named]
    assignment = np.maximum(marks, NEVER_TESTED)
    tested, places = marks >= 0, [(repeat, 0) for repeat in range(len(marks))]
    if path.is_dir() and tested.sum(axis=0).max() == 1:
        assignment = assignment.max(axis=0, keepdims=True)
        places = [(0, fold) for fold in range(len(marks))]
    elif path.is_dir():
        # A repeat tests a bag at most once, so each table becomes one. Its fold keeps the table's number.
        places = [(fold, fold) for fold in range(len(marks))]
        notes.append(
            f"The test bags of the {len(marks)} tables in {path} overlap, so each counts as a repeat."
        )
    left_out: dict[Fold, Bools] = {
        place: row == _UNNAMED for place, row in zip(places, marks, strict=True) if (row == _UNNAMED).any()
    }
    if left_out:
        notes.append(f"{len(left_out)} of the splits in {path} leave out some bags that the others use.")
    kind = "test-set" if (len(assignment), assignment.max()) == (1, 0) else "file"
    return SplitData(data, checked_splits(data, kind, assignment, left_out=left_out), tuple(notes))


def _one_fold_each(tables: dict[Path, Ints]) -> Ints:
    """A row for each distinct split of a folder, in which the test bags have that row's number."""
    rows: dict[Path, Ints] = {}
    for file, marks in tables.items():
        if len(marks) > 1 or marks.max() > 0:
            raise UserError(f"{file} holds several folds. In a folder, each table is one split.")
        twin = file.with_stem(file.stem.removesuffix("_bool"))  # CLAM writes each split in both layouts.
        if twin != file and twin in tables and not np.array_equal(marks, tables[twin]):
            raise UserError(f"{twin} and {file.name} should hold the same split, but differ. Remove one.")
        if not any(np.array_equal(marks[0], row) for row in rows.values()):
            rows[file] = marks[0]
    return np.array([np.where(row == 0, fold, row) for fold, row in enumerate(rows.values())])


class _TableReader:
    def __init__(self, data: Dataset, may_lack_bags: bool) -> None:
        self.data, self.names, self.may_lack_bags = data, BagNames(data), may_lack_bags
        self._unknown: dict[str, None] = {}
        self._notes: dict[str, None] = {}

    def notes(self, path: Path) -> list[str]:
        unknown = f"{path} names {_bags(list(self._unknown))}, which the data does not have as it is read."
        return [*self._notes, unknown] if self._unknown else list(self._notes)

    def assignment(self, path: Path) -> Ints:
        """Each bag's fold in each repeat, or NEVER_TESTED, or _UNNAMED."""
        table = read_split_table(path, self.names.ids)
        repeats = self._folds_by_repeat(table)
        self._compare_labels(table)
        return np.array(
            [self._numbered(table, repeats[name]) for name in sorted(repeats, key=_numbers_first)]
        )

    def _folds_by_repeat(self, table: SplitTable) -> dict[Name, dict[int, Name]]:
        repeats: dict[Name, dict[int, Name]] = {}
        for placed in table.placements:
            place = f"{table.path}, row {placed.row}"
            if not placed.fold or not placed.repeat:
                raise UserError(f"{place}: the bag '{placed.bag}' has an empty fold or repeat. Fill it in.")
            if (position := self.names.position(placed.bag)) is None:
                if not self.may_lack_bags:
                    raise UserError(
                        f"{place} names the bag '{placed.bag}', which {self.data.name} does not have. Mend "
                        f"it, or pass over such bags with {option('skip_unmatched', True)}."
                    )
                self._unknown[placed.bag] = None
                continue
            fold = _name(placed.fold)
            earlier = repeats.setdefault(_name(placed.repeat), {}).setdefault(position, fold)
            if earlier != fold and {earlier, fold} != {TRAIN, VAL}:
                raise UserError(
                    f"{place} puts the bag '{self.data.ids[position]}' in two folds, {_shown(earlier)} and "
                    f"{_shown(fold)}. Keep one."
                )
        if not repeats:
            raise UserError(f"{table.path} names none of the bags, such as '{self.data.ids[0]}'.")
        return repeats

    def _numbered(self, table: SplitTable, folds: dict[int, Name]) -> list[int]:
        ids, names = self.data.ids, set(folds.values())
        by_role = table.wide or names <= {TRAIN, VAL, TEST}
        tested = names & {TEST} if table.wide or (by_role and TEST in names) else names - {TRAIN}
        if not tested:
            raise UserError(f"{table.path} puts no bag of {self.data.name} in `test`, so none is tested.")
        if by_role and VAL in tested:
            self._notes[f"{table.path} has no test bags, so its val bags are scored."] = None
        elif not by_role and (words := sorted(names & {VAL, TEST}, key=str)):
            remark = f"{table.path} has numbered or named folds, so `{words[0]}` is one more fold"
            self._notes[f"{remark}, which the other folds train on."] = None
        if not by_role and (absent := [bag for position, bag in enumerate(ids) if position not in folds]):
            raise UserError(
                f"{table.path} gives no fold for {len(absent)} of the bags, such as '{absent[0]}'. "
                "Every repeat needs a row for each bag; the fold `train` means never tested."
            )
        number_of = {name: number for number, name in enumerate(sorted(tested, key=_numbers_first))}
        return [number_of.get(folds[k], NEVER_TESTED) if k in folds else _UNNAMED for k in range(len(ids))]

    def _compare_labels(self, table: SplitTable) -> None:
        """The table may code the classes otherwise, but bags with one code should share a class."""
        first_with: dict[Name, int] = {}
        for placed in table.placements if self.data.classes else []:
            if placed.label and (position := self.names.position(placed.bag)) is not None:
                other = first_with.setdefault(_name(placed.label), position)
                if self.data.codes[other] != self.data.codes[position]:
                    remark = (
                        f"{table.path} gives '{self.data.ids[other]}' and '{placed.bag}' the same label, but "
                        "the data does not. The data's labels are used."
                    )
                    self._notes[remark] = None
                    return


def _name(text: str) -> Name:
    number = as_number(text)
    return role_of(text) or text.strip().lower() if number is None else number


def _shown(name: Name) -> str:
    return name if isinstance(name, str) else f"{name:g}"


def _numbers_first(name: Name) -> tuple[bool, Name]:
    return isinstance(name, str), name


def _bags(ids: Sequence[str]) -> str:
    return f"{len(ids):,} {'bag' if len(ids) == 1 else 'bags'} ({listed(map(quoted, ids))})"


def _only(data: Dataset, positions: Ints) -> Dataset:
    def own(cells: list[str]) -> list[str]:
        return [cells[position] for position in positions]

    bags = data.source
    if isinstance(bags, BagFiles):  # So that the other files are never read.
        bags = replace(bags, files=[bags.files[position] for position in positions])
    else:
        bags = bags.take(positions) if isinstance(bags, Bags) else bags.subset(positions)
    return replace(
        data,
        packed=bags,
        ids=own(data.ids),
        codes=data.codes[positions] if data.classes else data.codes,
        measured=None if data.measured is None else data.measured.subset(positions),
        groups=data.groups and own(data.groups),
        bag_columns={name: own(cells) for name, cells in data.bag_columns.items()},
        rows=None,
        members=None,
        unguessed=None,
    )

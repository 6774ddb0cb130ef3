"""Splits from the user's tables: named folds, or bags marked as train, val and test."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from milrun.core.arrays import Bools, Ints
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.data.bag_files import BagFiles
from milrun.data.dataset import Dataset
from milrun.evaluation.splitting.assignments import UNNAMED, TableReader, some_bags
from milrun.evaluation.splitting.splits import NEVER_TESTED, Fold, SplitData, checked_splits
from milrun.evaluation.splitting.tables import (
    table_files,
)


def supplied_splits(path: Path, data: Dataset, *, may_lack_bags: bool) -> SplitData:
    """With `may_lack_bags`, the tables may name bags that the data does not have."""
    reader = TableReader(data, may_lack_bags)
    tables = {file: reader.assignment(file) for file in table_files(path)}
    marks = _one_fold_each(tables) if path.is_dir() else tables[path]
    named = (marks != UNNAMED).any(axis=0)
    notes = reader.notes(path)
    if not named.all():
        absent = [data.ids[position] for position in np.flatnonzero(~named)]
        notes.append(f"{path} does not name {some_bags(absent)}. Those are neither trained on nor tested.")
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
        place: row == UNNAMED for place, row in zip(places, marks, strict=True) if (row == UNNAMED).any()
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

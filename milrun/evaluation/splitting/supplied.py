"""Splits from the user's tables: named folds, or bags marked as train, val and test."""

from pathlib import Path

import numpy as np

from milrun.core.arrays import Bools, Ints
from milrun.core.errors import UserError
from milrun.core.findings import noted
from milrun.core.validation import SplitKind
from milrun.data.dataset import Dataset
from milrun.evaluation.splitting.assignments import UNNAMED, Assigner
from milrun.evaluation.splitting.splits import (
    NEVER_TESTED,
    Fold,
    SplitData,
    Splits,
    checked_splits,
    some_bags,
)
from milrun.evaluation.splitting.tables import read_splits


def supplied_splits(path: Path, data: Dataset, *, may_lack_bags: bool) -> SplitData:
    """Split the bags as the user's tables say. With `may_lack_bags`, those may name bags that are absent."""
    assigner = Assigner(data, may_lack_bags)
    tables = {table.title: assigner.assignment(table) for table in read_splits(path, assigner.names)}
    is_several = len(tables) > 1
    marks = _one_fold_each(tables) if is_several else next(iter(tables.values()))
    findings = list(dict.fromkeys(assigner.findings))
    if assigner.unknown:
        text = (
            f"{path} names {some_bags(list(assigner.unknown))}, which are not among the bags that were read."
        )
        findings.append(noted("split", text))
    named = (marks != UNNAMED).any(axis=0)
    if absent := [data.ids[position] for position in np.flatnonzero(~named)]:
        text = f"{path} does not name {some_bags(absent)}. Those are neither trained on nor tested."
        findings.append(noted("split-left-out", text))
        data, marks = data.take(np.flatnonzero(named)), marks[:, named]
    assignment = np.maximum(marks, NEVER_TESTED)
    places = [(repeat, 0) for repeat in range(len(marks))]
    if is_several and (marks >= 0).sum(axis=0).max() == 1:
        assignment = assignment.max(axis=0, keepdims=True)
        places = [(0, fold) for fold in range(len(marks))]
    elif is_several:
        # A repeat tests a bag at most once, so each split becomes one. Its fold keeps the split's number.
        places = [(fold, fold) for fold in range(len(marks))]
        text = f"The test bags of the {len(marks)} splits in {path} overlap, so each counts as a repeat."
        findings.append(noted("split", text))
    left_out: dict[Fold, Bools] = {
        place: row == UNNAMED for place, row in zip(places, marks, strict=True) if (row == UNNAMED).any()
    }
    if left_out:
        text = f"{len(left_out)} of the splits in {path} leave out some bags that the others use."
        findings.append(noted("split-left-out", text))
    kind: SplitKind = "test-set" if (len(assignment), assignment.max()) == (1, 0) else "file"
    splits = Splits(kind, assignment, data.groups is not None, left_out=left_out)
    return SplitData(data, checked_splits(data, splits), tuple(findings), len(absent))


def _one_fold_each(tables: dict[str, Ints]) -> Ints:
    """Give a row for each distinct split, in which the test bags have that row's number."""
    rows: list[Ints] = []
    for title, marks in tables.items():
        if len(marks) > 1 or marks.max() > 0:
            raise UserError(f"{title} holds several folds. In a folder, each table is one split.")
        twin = title.replace("_bool.", ".")  # CLAM writes each split in both layouts.
        if not np.array_equal(marks, tables.get(twin, marks)):
            raise UserError(f"{twin} and {title} should hold the same split, but differ. Remove one.")
        if not any(np.array_equal(marks[0], row) for row in rows):
            rows.append(marks[0])
    return np.array([np.where(row == 0, fold, row) for fold, row in enumerate(rows)])

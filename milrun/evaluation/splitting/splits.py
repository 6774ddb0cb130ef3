"""Which bags each fold trains on and tests, and the checks that every kind of split must pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from milrun.core.arrays import Bools, Ints, digest_arrays
from milrun.core.errors import UserError
from milrun.core.findings import Finding
from milrun.core.patients import patient_marks, seen_in_training
from milrun.core.validation import SplitKind, Validation
from milrun.data.dataset import Dataset
from milrun.data.read.reading import listed, quoted

NEVER_TESTED = -1
Fold = tuple[int, int]  # The repeat and the fold, both from 0.


@dataclass(frozen=True, eq=False)
class Splits:
    """A fold tests its own bags, and trains on all the others that are not `left_out` of it."""

    kind: SplitKind
    assignment: Ints  # Each bag's fold in each repeat, from 0, or NEVER_TESTED: shape (repeats, bags).
    grouped: bool
    seed: int | None = None
    left_out: dict[Fold, Bools] = field(default_factory=dict)
    column: str | None = None  # The column whose values are held out in turn.
    values: list[str] | None = None  # The value that each fold holds out.

    @cached_property
    def folds(self) -> list[Fold]:
        return [
            (repeat, fold)
            for repeat, row in enumerate(self.assignment.tolist())
            for fold in sorted(set(row) - {NEVER_TESTED})
        ]

    @property
    def is_drawn(self) -> bool:
        """Whether milrun dealt the bags or groups into the folds, and the user did not."""
        return self.kind in ("k-fold", "leave-one-out")

    def train_and_test(self, repeat: int, fold: int) -> tuple[Ints, Ints]:
        tested = self.assignment[repeat] == fold
        untrained = tested | self.left_out.get((repeat, fold), False)
        return np.flatnonzero(~untrained), np.flatnonzero(tested)

    @cached_property
    def validation(self) -> Validation:
        """The record of these splits that a run stores."""
        masks = [self.left_out.get(fold, np.zeros(0, bool)) for fold in self.folds] if self.left_out else []
        digest = digest_arrays(self.assignment.astype(np.int64), *masks)
        folds, repeats = int(np.bincount([repeat for repeat, _ in self.folds]).max()), len(self.assignment)
        return Validation(
            self.kind, folds, repeats, self.seed, self.grouped, digest, self.column, self.values
        )


@dataclass(frozen=True, eq=False)
class SplitData:
    """The bags that take part, a test set's included, with their splits."""

    data: Dataset
    splits: Splits
    findings: tuple[Finding, ...] = ()  # On how the splits were understood.
    unused: int = 0  # How many of the data's bags are in no split, and so not in `data`.


def checked_splits(data: Dataset, splits: Splits) -> Splits:
    """Refuse splits that have a patient or another group on both sides, or leave nothing to learn from."""
    # Drawn folds deal out whole groups, and there can be as many of them as there are bags.
    patients = [] if splits.is_drawn else [data.groups, data.ids if data.members else None]
    for fold in splits.folds:
        train, test = splits.train_and_test(*fold)
        for names in filter(None, patients):
            _refuse_shared(data, names, train, test)
        if not len(train):
            raise UserError(f"{data.name}: a split tests every bag, and leaves none to train on.")
        if defect := data.target.subset(train).defect:
            raise UserError(f"{data.name}: {_nothing_to_learn(data, defect)}")
    return splits


def numbers_first(name: str | float) -> tuple[bool, str | float]:
    """A key that sorts the names of folds: numbers by size, and then words."""
    return isinstance(name, str), name


def some_bags(ids: Sequence[str]) -> str:
    """Count the bags and name the first few, for a message."""
    return f"{len(ids):,} {'bag' if len(ids) == 1 else 'bags'} ({listed(map(quoted, ids))})"


def _refuse_shared(data: Dataset, names: list[str], train: Ints, test: Ints) -> None:
    marks = patient_marks([names[bag] for bag in train])
    shared = test[seen_in_training(marks, len(test), [names[bag] for bag in test])]
    if len(shared):
        others = len({names[bag] for bag in shared}) - 1
        raise UserError(
            f"{data.name}: the group '{names[shared[0]]}' has bags on both sides of a split"
            f"{f', and so have {others:,} more' if others else ''}. A model would be scored on what it has "
            "learnt from. Put each group's bags on one side, or leave some out with --where."
        )


def _nothing_to_learn(data: Dataset, defect: str) -> str:
    units = "groups" if data.groups else "bags"
    if not data.classes:
        return f"the training bags of a split {defect}. More {units} are needed, in different folds."
    return (
        f"a split leaves one class or none to train on. The bags are {data.target.describe(data.classes)}; "
        f"each class needs at least two {units}, in different folds."
    )

"""Which bags each fold trains on and tests, and the checks that every kind of split must pass."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from milrun.core.arrays import Bools, Ints, digest_arrays
from milrun.core.errors import UserError
from milrun.core.validation import SplitKind, Validation
from milrun.data.dataset import Dataset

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

    @cached_property
    def folds(self) -> list[Fold]:
        return [
            (repeat, fold)
            for repeat, row in enumerate(self.assignment.tolist())
            for fold in sorted(set(row) - {NEVER_TESTED})
        ]

    def train_and_test(self, repeat: int, fold: int) -> tuple[Ints, Ints]:
        tested = self.assignment[repeat] == fold
        untrained = tested | self.left_out.get((repeat, fold), False)
        return np.flatnonzero(~untrained), np.flatnonzero(tested)

    @cached_property
    def validation(self) -> Validation:
        masks = [self.left_out.get(fold, np.zeros(0, bool)) for fold in self.folds] if self.left_out else []
        digest = digest_arrays(self.assignment.astype(np.int64), *masks)
        folds = int(np.bincount([repeat for repeat, _ in self.folds]).max())
        return Validation(self.kind, folds, len(self.assignment), self.seed, self.grouped, digest)


@dataclass(frozen=True, eq=False)
class SplitData:
    """The bags that take part, a test set's included, with their splits."""

    data: Dataset
    splits: Splits
    notes: tuple[str, ...] = ()  # On how a supplied split was understood. Every report repeats them.


def checked_splits(
    data: Dataset,
    kind: SplitKind,
    assignment: Ints,
    seed: int | None = None,
    left_out: dict[Fold, Bools] | None = None,
) -> Splits:
    """Refuses a split that cuts a group in two, or leaves nothing to learn from."""
    splits = Splits(kind, assignment, data.groups is not None, seed, left_out or {})
    for fold in splits.folds:
        train, test = splits.train_and_test(*fold)
        if data.groups is not None and data.group_codes is not None:
            cut = test[np.isin(data.group_codes[test], data.group_codes[train])]
            if len(cut):
                raise UserError(
                    f"{data.name}: the group '{data.groups[cut[0]]}' has bags on both sides of a split, such "
                    f"as the test bag '{data.ids[cut[0]]}'. Put each group's bags on one side."
                )
        if not len(train):
            raise UserError(f"{data.name}: a split tests every bag, and leaves none to train on.")
        if defect := data.target.subset(train).defect:
            raise UserError(f"{data.name}: {_nothing_to_learn(data, defect)}")
    return splits


def _nothing_to_learn(data: Dataset, defect: str) -> str:
    units = "groups" if data.groups else "bags"
    if not data.classes:
        return f"the training bags of a split {defect}. More {units} are needed, in different folds."
    counts = ", ".join(
        f"{n} of '{name}'" for name, n in zip(data.classes, np.bincount(data.codes), strict=False)
    )
    return (
        f"a split leaves one class or none to train on. The bags are {counts}; "
        f"each class needs at least two {units}, in different folds."
    )

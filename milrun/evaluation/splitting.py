"""The outer splits of an experiment, which every model shares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milrun.core.arrays import Ints, digest_arrays
from milrun.core.errors import UserError
from milrun.core.folds import assign_folds
from milrun.core.validation import Validation
from milrun.data.dataset import Dataset

NEVER_TESTED = -1


@dataclass(frozen=True, eq=False)
class Splits:
    kind: str
    assignment: Ints  # Each bag's fold in each repeat, from 0, or NEVER_TESTED: shape (repeats, bags).
    grouped: bool
    seed: int | None = None

    @cached_property
    def folds(self) -> list[tuple[int, int]]:
        """Every (repeat, fold), from 0."""
        return [(repeat, fold) for repeat, row in enumerate(self.assignment) for fold in range(row.max() + 1)]

    def train_and_test(self, repeat: int, fold: int) -> tuple[Ints, Ints]:
        tested = self.assignment[repeat] == fold
        return np.flatnonzero(~tested), np.flatnonzero(tested)

    @cached_property
    def validation(self) -> Validation:
        digest = digest_arrays(self.assignment.astype(np.int64))
        folds = int(self.assignment.max()) + 1
        return Validation(self.kind, folds, len(self.assignment), self.seed, self.grouped, digest)


def leave_one_out(data: Dataset) -> Splits:
    """One bag at a time, or one group if the bags have groups."""
    folds: dict[str | int, int] = {}
    units: list[str] | range = data.groups or range(len(data.ids))
    return checked_splits(data, "leave-one-out", np.array([[folds.setdefault(u, len(folds)) for u in units]]))


def k_fold(data: Dataset, folds: int, repeats: int, seed: int) -> Splits:
    units, noun = (len(set(data.groups)), "groups") if data.groups else (len(data.ids), "bags")
    if units < folds:
        raise UserError(
            f"{data.name} has {units} {noun}, fewer than the {folds} folds. "
            f"Use --folds {units} (in a config, cv: {{folds: {units}}}) or fewer."
        )
    generators = (np.random.default_rng([seed, repeat]) for repeat in range(repeats))
    assignment = np.array(
        [assign_folds(data.target.strata, folds, rng, data.group_codes) for rng in generators]
    )
    return checked_splits(data, "k-fold", assignment, seed)


def checked_splits(data: Dataset, kind: str, assignment: Ints, seed: int | None = None) -> Splits:
    """Refuses a split that cuts a group in two, or leaves nothing to learn from."""
    for row in assignment:
        fold_of_group: dict[str, int] = {}
        for group, fold in zip(data.groups or [], row.tolist(), strict=False):
            if fold_of_group.setdefault(group, fold) != fold:
                raise UserError(
                    f"{data.name}: the group '{group}' has bags on both sides of a split. "
                    "Put each group's bags in one fold."
                )
        for fold in range(row.max() + 1):
            if defect := data.target.subset(row != fold).defect:
                raise UserError(f"{data.name}: {_nothing_to_learn(data, defect)}")
    return Splits(kind, assignment, data.groups is not None, seed)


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

"""Splits that depend on the targets, the groups and a seed alone."""

import numpy as np

from milrun.core.errors import UserError
from milrun.core.folds import assign_folds
from milrun.data.dataset import Dataset
from milrun.evaluation.splitting.splits import Splits, checked_splits


def leave_one_out(data: Dataset) -> Splits:
    """One bag at a time, or one group if the bags have groups."""
    _require_units(data, 2)
    folds: dict[str | int, int] = {}
    units: list[str] | range = data.groups or range(len(data.ids))
    return checked_splits(data, "leave-one-out", np.array([[folds.setdefault(u, len(folds)) for u in units]]))


def k_fold(data: Dataset, folds: int, repeats: int, seed: int) -> Splits:
    _require_units(data, folds)
    generators = (np.random.default_rng([seed, repeat]) for repeat in range(repeats))
    assignment = np.array(
        [assign_folds(data.target.strata, folds, rng, data.group_codes) for rng in generators]
    )
    return checked_splits(data, "k-fold", assignment, seed)


def _require_units(data: Dataset, folds: int) -> None:
    units, noun = (len(set(data.groups)), "groups") if data.groups else (len(data.ids), "bags")
    if units == 1 and data.groups:
        raise UserError(
            f"Every bag of {data.name} is in one group, '{data.groups[0]}'. At least two groups are needed: "
            "one to train on and one to test. Check that --group names the right column."
        )
    if units == 1:
        raise UserError(f"{data.name} has one bag. At least two are needed, to train on and to test.")
    if units < folds:
        raise UserError(
            f"{data.name} has {units} {noun}, fewer than the {folds} folds. "
            f"Use --folds {units} (in a config, cv: {{folds: {units}}}) or fewer."
        )

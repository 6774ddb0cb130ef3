"""Splits that depend on the targets, the groups and a seed alone."""

from collections.abc import Sequence

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.errors import UserError
from milrun.core.folds import assign_folds
from milrun.core.targets import Target
from milrun.data.dataset import Dataset
from milrun.evaluation.splitting.splits import Splits, checked_splits


def leave_one_out(data: Dataset) -> Splits:
    """Test one bag at a time, or one group if the bags have groups."""
    _require_units(data, 2)
    folds: dict[str | int, int] = {}
    units: list[str] | range = data.groups or range(len(data.ids))
    assignment = np.array([[folds.setdefault(unit, len(folds)) for unit in units]])
    return checked_splits(data, Splits("leave-one-out", assignment, data.groups is not None))


def k_fold(data: Dataset, folds: int, repeats: int, seed: int, strata: Ints | None = None) -> Splits:
    """Draw folds that are stratified by the target, or by `strata` if they are given."""
    _require_units(data, folds)
    strata = data.target.strata if strata is None else strata
    return checked_splits(data, drawn_folds(strata, data.group_codes, folds, repeats, seed))


def drawn_folds(strata: Ints, groups: Ints | None, folds: int, repeats: int, seed: int) -> Splits:
    """The splits of `k_fold`, unchecked."""
    generators = (np.random.default_rng([seed, repeat]) for repeat in range(repeats))
    assignment = np.array([assign_folds(strata, folds, rng, groups) for rng in generators])
    return Splits("k-fold", assignment, groups is not None, seed)


def joint_strata(targets: Sequence[Target]) -> Ints:
    """Number the combinations of several targets' strata, so that one set of folds serves them all.

    Bags are dealt into the folds in the order of these numbers. The target with the rarest stratum comes
    first in that order, and so is spread most evenly.
    """
    strata = sorted((target.strata for target in targets), key=lambda s: np.unique_counts(s).counts.min())
    return np.unique(np.column_stack(strata), axis=0, return_inverse=True)[1].ravel()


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
        in_turn = " To hold out each of a few sites or batches, use --folds-by in place of --group."
        raise UserError(
            f"{data.name} has {units} {noun}, fewer than the {folds} folds. "
            f"Use --folds {units} (in a config, cv: {{folds: {units}}}) or fewer."
            + (in_turn if data.groups else "")
        )

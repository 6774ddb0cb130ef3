"""Shuffling the targets between bags, or between groups such as patients, for a permutation test."""

from collections import defaultdict

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.targets import Target
from milrun.evaluation.splitting.drawn import drawn_folds
from milrun.evaluation.splitting.splits import Splits


def shuffled_study(target: Target, groups: Ints | None, splits: Splits, number: int) -> tuple[Target, Splits]:
    """Give the numbered shuffle of the targets, and the splits that a study of those targets would have.

    Stratified folds are drawn again, as they depend on the targets. Where the user's own split parts the
    bags, as by site, targets change places only within a part, which so keeps its share of each class.
    """
    seed = splits.seed or 0
    is_partition = not splits.is_drawn and len(splits.assignment) == 1
    parts = splits.assignment[0] if is_partition else np.zeros(len(target), np.intp)
    # The third number keeps these draws apart from those of the folds.
    shuffled = target.subset(_donors(target, groups, parts, np.random.default_rng([seed, number, 1])))
    if splits.kind == "k-fold":
        splits = drawn_folds(shuffled.strata, groups, splits.validation.folds, len(splits.assignment), seed)
    return shuffled, splits


def _donors(target: Target, groups: Ints | None, parts: Ints, rng: np.random.Generator) -> Ints:
    """For each bag, the bag whose target it gets.

    If each group has one target, groups exchange those. Otherwise groups of equal size exchange all their
    bags' targets, in a random order.
    """
    units = np.arange(len(target)) if groups is None else groups
    order = np.argsort(units, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(units[order])) + 1)
    y = target.as_y()
    one_target_each = all((y[bags] == y[bags[0]]).all() for bags in members if len(bags) > 1)
    exchangeable = defaultdict(list)
    for bags in members:
        exchangeable[parts[bags[0]], 0 if one_target_each else len(bags)].append(bags)
    donors = np.empty(len(target), np.intp)
    for alike in exchangeable.values():
        for bags, other in zip(alike, rng.permutation(len(alike)), strict=True):
            donors[bags] = alike[other][0] if one_target_each else rng.permutation(alike[other])
    return donors

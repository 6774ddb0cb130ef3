"""Seeded assignment of bags to folds."""

import numpy as np

from milrun.core.arrays import Ints


def assign_folds(labels: Ints, n_folds: int, rng: np.random.Generator, groups: Ints | None = None) -> Ints:
    """The fold of each bag: stratified, and with each group whole in one fold.

    Written here because scikit-learn's import costs more than a whole nearest-neighbour sweep.
    """
    if groups is not None:
        return _assign_groups(labels, n_folds, rng, groups)
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    folds = np.empty(len(labels), dtype=np.intp)
    folds[by_class] = np.arange(len(labels)) % n_folds
    return folds


def _assign_groups(labels: Ints, n_folds: int, rng: np.random.Generator, groups: Ints) -> Ints:
    """Put each group, the largest first, into the fold that holds least of the group's classes."""
    _, groups = np.unique(groups, return_inverse=True)
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    shuffled = rng.permutation(len(counts))
    held = np.zeros((n_folds, counts.shape[1]))
    fold_of_group = np.empty(len(counts), dtype=np.intp)
    for group in shuffled[np.argsort(-counts[shuffled].sum(axis=1), kind="stable")]:
        fold = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        fold_of_group[group] = fold
        held[fold] += shares[group]
    return fold_of_group[groups]

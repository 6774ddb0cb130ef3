"""Extremely randomised trees on a table of numbers in any units."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.bags import Floats, Ints


@dataclass(frozen=True, eq=False)
class Forest:
    trees: list[Any]
    n_classes: int
    low: Floats
    width: Floats

    @classmethod
    def grow(
        cls,
        table: Floats,
        labels: Ints,
        weights: Floats,
        n_classes: int,
        size: int,
        seed: int,
        min_leaf: int,
    ) -> Forest:
        """Tree by tree: on small tables, ExtraTreesClassifier spends its time on clones and checks."""
        from sklearn import config_context
        from sklearn.tree import ExtraTreeClassifier

        width = np.ptp(table, axis=0)
        forest = cls([], n_classes, table.min(axis=0), np.where(width > 0, width, 1))
        rows, random = forest._narrowed(table), np.random.RandomState(np.random.MT19937(seed))
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for _ in range(size):
                tree = ExtraTreeClassifier(random_state=random, min_samples_leaf=min_leaf)
                forest.trees.append(tree.fit(rows, labels, weights, check_input=False))
        return forest

    def shares(self, table: Floats) -> Floats:
        """The mean over the trees of each class's share of the row's leaf: shape (rows, classes)."""
        rows, shares = self._narrowed(table), np.zeros((len(table), self.n_classes))
        shares[:, self.trees[0].classes_] = sum(tree.tree_.predict(rows) for tree in self.trees)
        return shares / len(self.trees)

    def pulls(self, table: Floats, classes: Ints) -> Floats:
        """For each row and column, the mean rise in the share of that row's class at splits on the column."""
        rows, pulls = self._narrowed(table), np.zeros(table.shape)
        wanted = np.searchsorted(self.trees[0].classes_, classes)
        for tree in self.trees:
            row, node = tree.decision_path(rows, check_input=False).nonzero()
            rises = np.diff(tree.tree_.value[node, 0, wanted[row]])
            steps = np.flatnonzero(row[1:] == row[:-1])
            np.add.at(pulls, (row[steps], tree.tree_.feature[node[steps]]), rises[steps])
        return pulls / len(self.trees)

    def importance(self) -> Floats:
        return np.mean([tree.feature_importances_ for tree in self.trees], axis=0)

    def _narrowed(self, table: Floats) -> NDArray[np.float32]:
        """The trees take float32, which would lose differences in small units or on a large offset."""
        return np.clip((table - self.low) / self.width, -1, 2).astype(np.float32, order="C")

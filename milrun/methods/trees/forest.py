"""Extremely randomised trees (Geurts, Ernst & Wehenkel) on a table of numbers in any units.

scikit-learn grows them. They are then kept as plain arrays, so that a saved model holds no pickle.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.state import saved
from milrun.core.targets import Classes, Numbers
from milrun.methods.units import standardised

_LEAF = -1
_PATHS_AT_ONCE = 1 << 18


class Steps(NamedTuple):
    columns: Ints
    cuts: Floats  # In the table's units.
    above: Bools  # Whether the row is above the cut.
    rises: Floats  # What the step adds to the forest's output.


@saved
@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees in one list, parents before their children."""

    low: Floats  # Each column's smallest training value, and its range.
    width: Floats
    roots: Ints
    children: Ints  # (nodes, 2): where a row goes if it is at most the threshold, and otherwise.
    columns: Ints
    thresholds: Floats
    values: Floats  # (nodes, outputs): each class's share of the node, or its mean number.
    importance: Floats  # Each column's share of the gain in purity.

    def __post_init__(self) -> None:
        # A loop in a damaged file would never end.
        if not ((self.children == _LEAF) | (self.children > np.arange(len(self.children))[:, None])).all():
            raise ValueError("a tree's nodes are out of order")

    @classmethod
    def grow(
        cls,
        table: Floats,
        target: Classes | Numbers,
        size: int,
        seed: int,
        min_leaf: int = 1,
        most_columns: int | None = None,
    ) -> Forest:
        """Grow `size` trees. A split tries at most `most_columns` columns, or scikit-learn's usual number.

        They are grown one by one, as on small tables its forests spend their time on clones and checks.
        """
        from sklearn import config_context
        from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

        low, width = table.min(axis=0), np.ptp(table, axis=0)
        width[width == 0] = 1
        rows, random = _narrowed(table, low, width), np.random.RandomState(np.random.MT19937(seed))
        y: NDArray[Any]
        if isinstance(target, Classes):
            kind, y, weights = ExtraTreeClassifier, target.as_y(), target.balancing_weights
        else:
            # The trees stop at a fixed impurity, which would depend on the number's units.
            y, centre, unit = standardised(target.values)
            kind, weights = ExtraTreeRegressor, None
        tried = {} if most_columns is None else {"max_features": min(most_columns, table.shape[1])}
        with config_context(assume_finite=True, skip_parameter_validation=True):
            trees = [
                kind(random_state=random, min_samples_leaf=min_leaf, **tried).fit(
                    rows, y, weights, check_input=False
                )
                for _ in range(size)
            ]
        if isinstance(target, Classes):
            return cls.of_trees(trees, low, width, target.n_classes)
        forest = cls.of_trees(trees, low, width, 1)
        forest.values[:] = centre + unit * forest.values
        return forest

    @classmethod
    def of_trees(cls, trees: Sequence[Any], low: Floats, width: Floats, n_outputs: int) -> Forest:
        """Copy scikit-learn's fitted trees into plain arrays."""
        nodes = [tree.tree_ for tree in trees]
        counts = np.array([tree.node_count for tree in nodes])
        roots = np.cumsum(counts) - counts
        children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in nodes])
        values = np.zeros((counts.sum(), n_outputs))
        values[:, getattr(trees[0], "classes_", [0])] = np.vstack([tree.value[:, 0] for tree in nodes])
        return cls(
            low,
            width,
            roots,
            np.where(children == _LEAF, _LEAF, children + np.repeat(roots, counts)[:, None]),
            np.concatenate([tree.feature for tree in nodes]),
            np.concatenate([tree.threshold for tree in nodes]),
            values,
            np.mean([tree.compute_feature_importances() for tree in nodes], axis=0),
        )

    def predict(self, table: Floats) -> Floats:
        """Give the mean over the trees of the values of each row's leaf, in shape (rows, outputs)."""
        step, parts = max(1, _PATHS_AT_ONCE // len(self.roots)), []
        for some in np.split(table, range(step, len(table), step)):
            leaves = np.repeat(self.roots, len(some))
            for paths, _, reached in self._steps(some):
                leaves[paths] = reached
            parts.append(sum(self.values[of_tree] for of_tree in leaves.reshape(len(self.roots), -1)))
        return np.vstack(parts) / len(self.roots)

    def pulls(self, table: Floats, outputs: Ints) -> Floats:
        """Give, for each row and column, the mean rise in the row's chosen output at splits on the column."""
        pulls = np.zeros(table.shape)
        for paths, left, reached in self._steps(table):
            rows = paths % len(table)
            rises = self.values[reached, outputs[rows]] - self.values[left, outputs[rows]]
            np.add.at(pulls, (rows, self.columns[left]), rises)
        return pulls / len(self.roots)

    def path_steps(self, row: Floats, output: int) -> Steps:
        """Give all the steps that one row takes, in all the trees."""
        nothing = np.empty((2, 0), np.intp)
        left, reached = np.hstack([nothing, *(step[1:] for step in self._steps(row[None]))])
        columns, values = self.columns[left], self.values[:, output]
        cuts = self.low[columns] + self.width[columns] * self.thresholds[left]
        rises = (values[reached] - values[left]) / len(self.roots)
        return Steps(columns, cuts, reached == self.children[left, 1], rises)

    def prior(self, output: int) -> float:
        """Give the output before any split."""
        return float(self.values[self.roots, output].mean())

    def _steps(self, table: Floats) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Yield, for each level, the paths under way (tree x rows + row), and the nodes left and reached."""
        rows, nodes = _narrowed(table, self.low, self.width), np.repeat(self.roots, len(table))
        paths = np.arange(len(nodes))
        while (inner := self.children[nodes, 0] != _LEAF).any():
            paths, left = paths[inner], nodes[inner]
            above = rows[paths % len(rows), self.columns[left]] > self.thresholds[left]
            nodes = self.children[left, above.astype(np.intp)]
            yield paths, left, nodes


def _narrowed(table: Floats, low: Floats, width: Floats) -> NDArray[np.float32]:
    """Rescale the table for the trees, whose float32 would lose small units or a large offset."""
    return np.clip((table - low) / width, -1, 2).astype(np.float32, order="C")

"""A RELIC-style multiple-instance tree, reconstructed after Ruffo (2000).

It is a C4.5 decision tree whose cases are whole bags. Each node asks whether some instance of the bag has one
feature above, or below, a cut.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.distances.view import BagView
from milrun.methods.base import Model, Training
from milrun.methods.trees.tree import Condition, Question, Tree, grow, prune
from milrun.methods.trees.tree_splits import TreeMethod, bag_weights, instance_weights
from milrun.methods.units import TIE

_BLOCK_CELLS = 2**16  # Scoring cuts takes a dozen temporary arrays, so columns are scored in blocks.


@dataclass(kw_only=True, eq=False, repr=False)
class Relic(TreeMethod):
    """A RELIC-style decision tree with one condition in each question.

    mode: "bag" sends whole bags down, asking whether some instance meets the condition. "vote" grows the
        tree on instances, and calls a bag positive if at least half of its instances are.
    criterion: "gain-ratio" or "gain", as in C4.5.
    min_cases: the fewest training bags on each side of a question.
    confidence: C4.5's pruning confidence. Lower values prune more.
    """

    mode: Literal["bag", "vote"] = "bag"

    tuning_grid: ClassVar = {"criterion": ["gain-ratio", "gain"], "min_cases": [2, 5]}

    def learn(self, training: Training) -> Model:
        bags = training.view.bags
        if self.mode == "bag":
            # Some instance is at most t if the bag's minimum is, and above t if its maximum is.
            cases, weights, table = bags, bag_weights(training.labels), np.hstack([bags.lows, bags.highs])
        else:
            cases, table = Bags.singletons(bags.instances), bags.instances
            weights = instance_weights(bags, training.labels)

        def choose(reached: Ints, passed: tuple[Question, ...]) -> Question | None:
            here, step = weights[reached], max(1, _BLOCK_CELLS // len(reached))
            blocks = [
                self._best_cuts(table[reached, k : k + step], here) for k in range(0, table.shape[1], step)
            ]
            below, neighbours = map(np.concatenate, zip(*blocks, strict=True))
            column = self.best_split(below, here.sum(axis=0))
            if column is None:
                return None
            of_maxima, feature = divmod(column, bags.n_features)
            return (Condition(feature, bool(of_maxima), *neighbours[column].tolist()),)

        tree = Tree(training.view.scale, prune(grow(cases, weights, choose), self.confidence))
        return tree if self.mode == "bag" else InstanceVote(tree)

    def _best_cuts(self, table: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Find each column's best cut, and give the class weights below it and the values on either side."""
        order = np.argsort(table.T, axis=1, kind="stable")
        values = np.take_along_axis(table.T, order, axis=1)
        below = weights[order[:, :-1]].cumsum(axis=1)
        cuttable = values[:, :-1] < values[:, 1:]
        gains = np.zeros(cuttable.shape)
        gains[cuttable] = self.gains(below[cuttable], weights.sum(axis=0))
        highest = gains.max(axis=1, keepdims=True)
        columns, cuts = np.arange(len(values)), np.argmax(gains >= highest - TIE, axis=1)
        # A column with no useful cut offers an empty branch, which is never chosen.
        branches = np.where(highest > TIE, below[columns, cuts], 0.0)
        return branches, np.column_stack([values[columns, cuts], values[columns, cuts + 1]])


@saved_as("InstanceVote")
@dataclass(frozen=True, eq=False)
class InstanceVote(Model):
    """Sends each instance down the tree alone."""

    tree: Tree

    def _votes(self, bags: Bags) -> tuple[Ints, Ints]:
        leaves = self.tree.leaves(Bags.singletons(bags.instances))
        return leaves, np.array([node.label for node in self.tree.nodes])[leaves]

    def predict(self, query: BagView) -> Output:
        bags = query.bags
        positive = np.add.reduceat(self._votes(bags)[1], bags.starts)
        # Half a vote makes an even split positive.
        return Output.from_votes(np.column_stack([bags.sizes - positive, positive + 0.5]))

    def score_instances(self, query: BagView) -> list[Floats]:
        """Give the positive share of the instance's own leaf."""
        return query.bags.split(self.tree.positive_shares[self._votes(query.bags)[0]])

    def explain(self, query: BagView) -> list[list[Evidence]]:
        by_bag = query.bags.split(np.column_stack(self._votes(query.bags)))
        return [
            [
                Evidence("vote", label, i, values={"node": leaf + 1})
                for i, (leaf, label) in enumerate(votes.tolist())
            ]
            for votes in by_bag
        ]

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        heading = f"A bag is {classes[1]} if this tree says so of at least half of its instances:"
        return [heading, *self.tree.outline(features, classes, "")]

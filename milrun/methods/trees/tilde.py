"""A TILDE-style first-order tree restricted to bags, reconstructed after Blockeel & De Raedt (1998).

As in RELIC, each node asks whether some instance meets a condition. But a node may also ask more of the same
instance that an earlier one found, so the tree can learn that one instance must meet several conditions.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.methods.base import Count, Training
from milrun.methods.trees.tree import Condition, Question, Tree, cut_between, grow, meeting, prune
from milrun.methods.trees.tree_splits import TreeMethod, bag_weights, entropy_saved, instance_weights
from milrun.methods.units import TIE, first_least


@dataclass(kw_only=True, eq=False, repr=False)
class Tilde(TreeMethod):
    """A TILDE-style decision tree, whose questions can ask more of an instance that an earlier one found.

    n_thresholds: the most cuts per feature, placed once by entropy before the tree is grown.
    criterion: "gain-ratio" or "gain", as in C4.5.
    min_cases: the fewest training bags on each side of a question.
    confidence: C4.5's pruning confidence. Lower values prune more.
    """

    n_thresholds: Count = 4

    tuning_grid: ClassVar = {"criterion": ["gain-ratio", "gain"], "n_thresholds": [2, 4, 8]}

    def learn(self, training: Training) -> Tree:
        bags, weights = training.view.bags, bag_weights(training.labels)
        shares = instance_weights(bags, training.labels)
        cuts = [
            (feature, lower, upper)
            for feature in range(bags.n_features)
            for lower, upper in discretise(bags.instances[:, feature], shares, self.n_thresholds)
        ]
        features = np.array([feature for feature, _, _ in cuts], dtype=np.intp)
        thresholds = np.array([cut_between(lower, upper) for _, lower, upper in cuts])

        def yes_weights(variable: Question, reached: Ints) -> Floats:
            """Weigh the classes of the bags that meet `variable` and one more condition: (cuts, side, 2)."""
            if variable:
                rows = meeting(variable, bags, reached)
                left = Bags.from_sizes(bags.instances[rows], np.bincount(bags.owners[rows])[reached])
                lows, highs = left.lows, left.highs
            else:
                lows, highs = bags.lows[reached], bags.highs[reached]
            answers = lows[:, features] <= thresholds, highs[:, features] > thresholds
            return np.stack([yes.T @ weights[reached] for yes in answers], axis=1)

        def choose(reached: Ints, passed: tuple[Question, ...]) -> Question | None:
            # Each instance found on the way here is a "variable": the conditions that it is known to meet.
            # The next question adds a condition to one of them, or to the empty one, which is any instance.
            extended = {question[:-1] for question in passed}
            variables = [*(question for question in passed if question not in extended), ()]
            branches = np.stack([yes_weights(variable, reached) for variable in variables])
            best = self.best_split(branches.reshape(-1, 2), weights[reached].sum(axis=0))
            if best is None:
                return None
            variable, cut, above = np.unravel_index(best, branches.shape[:-1])
            feature, lower, upper = cuts[cut]
            return (*variables[variable], Condition(feature, bool(above), lower, upper))

        return Tree(training.view.scale, prune(grow(bags, weights, choose), self.confidence))


def discretise(values: Floats, weights: Floats, most: int) -> list[tuple[float, float]]:
    """Greedily add the cut that most lowers the weighted entropy. Gives the values on either side of each."""
    distinct, ranks = np.unique(values, return_inverse=True)
    below = np.zeros((len(distinct) + 1, 2))  # Row i holds the weights of the i smallest distinct values.
    below[1:] = np.column_stack([np.bincount(ranks, column) for column in weights.T]).cumsum(axis=0)
    edges, places = np.array([0, len(distinct)]), np.arange(len(distinct))
    while len(edges) - 2 < most:
        interval = np.searchsorted(edges, places, side="right")
        start, end = below[edges[interval - 1]], below[edges[interval]]
        saved = entropy_saved(below[:-1] - start, end - start) / below[-1].sum()
        if saved.max() <= 2 * TIE:
            break
        edges = np.sort(np.append(edges, first_least(-saved)))
    return [(float(distinct[edge - 1]), float(distinct[edge])) for edge in edges[1:-1]]

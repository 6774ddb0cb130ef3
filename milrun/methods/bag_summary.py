"""Extra-trees on a few statistics of each feature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.bags import Bags, Floats, Ints
from milrun.distances.views import BagView
from milrun.methods.base import Count, Evidence, Method, Model, Natural, Training, Verdicts
from milrun.methods.forest import Forest
from milrun.methods.reasons import strongest
from milrun.methods.svm import balancing_weights

STATISTICS = ("minimum", "maximum", "mean")


@dataclass(kw_only=True, eq=False, repr=False)
class BagSummary(Method):
    """Extra-trees on each feature's minimum, maximum and mean. The cost is linear in the instances.

    trees: how many trees vote.
    min_leaf: the fewest training bags in a leaf. Above 1, a rare class is weighted up to match the others.
    seed: of the trees' random splits.
    """

    trees: Count = 200
    min_leaf: Count = 1
    seed: Natural = 0

    def learn(self, training: Training) -> Model:
        summaries, labels = summarise(training.view.bags), training.labels
        forest = Forest.grow(
            summaries, labels, balancing_weights(labels), training.n_classes,
            self.trees, self.seed, self.min_leaf,
        )  # fmt: skip
        return _Summaries(forest, training.view.scale.kept)

    def workload(self, bags: Bags) -> float:
        return len(bags) + len(bags.instances) / 200  # Summarising is far quicker than growing trees.


def summarise(bags: Bags) -> Floats:
    """Every feature's minimum, then maximum, then mean: shape (bags, 3 x features)."""
    return np.hstack(
        [bags.lows, bags.highs, np.add.reduceat(bags.instances, bags.starts) / bags.sizes[:, None]]
    )


@dataclass(frozen=True, eq=False)
class _Summaries(Model):
    forest: Forest
    kept: Ints

    def predict(self, query: BagView) -> Verdicts:
        return Verdicts.from_votes(self.forest.shares(summarise(query.bags)))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        predicted = self.predict(query).predicted
        pulls = self.forest.pulls(summarise(query.bags), predicted)
        return [
            [self._statistic(bag, column, label, pull[column]) for column in strongest(pull)]
            for bag, label, pull in zip(query.bags, predicted.tolist(), pulls, strict=True)
        ]

    def _statistic(self, bag: Floats, column: int, label: int, pull: float) -> Evidence:
        statistic, feature = divmod(column, len(self.kept))
        instance = (int(bag[:, feature].argmin()), int(bag[:, feature].argmax()), None)[statistic]
        values = {"feature_number": int(self.kept[feature]) + 1, "pull": float(pull)}
        return Evidence(STATISTICS[statistic], label, instance, values=values)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        importance = self.forest.importance()
        lines = [f"{len(self.forest.trees)} trees. The statistics with most of their gain in purity:"]
        for column in np.argsort(-importance, kind="stable")[:10].tolist():
            statistic, feature = divmod(column, len(self.kept))
            lines.append(
                f"  {importance[column]:6.1%}  {STATISTICS[statistic]} of {features[self.kept[feature]]}"
            )
        return lines

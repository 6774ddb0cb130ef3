"""Extra-trees on a few statistics of each feature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import BagSource
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.core.summaries import Summaries
from milrun.core.targets import Classes, Numbers
from milrun.distances.view import BagView
from milrun.methods.base import Count, Method, Model, Natural, Training
from milrun.methods.reasons import strongest
from milrun.methods.trees.forest import Forest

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

    streams = True

    def learn(self, training: Training) -> Model:
        target, table = training.target, summary_table(training.view.summaries)
        assert isinstance(target, Classes | Numbers)
        return SummaryForest(
            Forest.grow(table, target, self.trees, self.seed, self.min_leaf), training.view.scale.kept
        )

    def workload(self, bags: BagSource) -> float:
        return len(bags)


def summary_table(summaries: Summaries) -> Floats:
    """Every feature's minimum, then maximum, then mean: shape (bags, 3 x features)."""
    return np.hstack([summaries.lows, summaries.highs, summaries.means])


@saved_as("SummaryForest")
@dataclass(frozen=True, eq=False)
class SummaryForest(Model):
    forest: Forest
    kept: Ints

    def predict(self, query: BagView) -> Output:
        values = self.forest.predict(summary_table(query.summaries))
        return Output.from_values(values[:, 0]) if values.shape[1] == 1 else Output.from_votes(values)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        predicted = self.predict(query).scores.argmax(axis=1)
        pulls = self.forest.pulls(summary_table(query.summaries), predicted)
        return [
            [self._statistic(query.read(bag), column, label, pull[column]) for column in strongest(pull)]
            for bag, (label, pull) in enumerate(zip(predicted.tolist(), pulls, strict=True))
        ]

    def _statistic(self, bag: Floats, column: int, label: int, pull: float) -> Evidence:
        statistic, feature = divmod(column, len(self.kept))
        instance = (int(bag[:, feature].argmin()), int(bag[:, feature].argmax()), None)[statistic]
        values = {"feature_number": int(self.kept[feature]) + 1, "pull": float(pull)}
        return Evidence(STATISTICS[statistic], label, instance, values=values)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        importance = self.forest.importance
        lines = [f"{len(self.forest.roots)} trees. The statistics with most of their gain in purity:"]
        for column in np.argsort(-importance, kind="stable")[:10].tolist():
            statistic, feature = divmod(column, len(self.kept))
            lines.append(
                f"  {importance[column]:6.1%}  {STATISTICS[statistic]} of {features[self.kept[feature]]}"
            )
        return lines

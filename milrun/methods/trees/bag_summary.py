"""Extra-trees (Geurts, Ernst & Wehenkel 2006) on a summary of each bag.

A bag becomes one row: each feature's minimum, maximum and mean. The extremes show a single odd instance, and
the mean shows what most instances are like. An ordinary forest learns from these rows.
"""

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
from milrun.methods.base import ClasswiseModel, Count, Method, Model, Natural, Training
from milrun.methods.reasons import strongest
from milrun.methods.trees.forest import Forest

STATISTICS = ("minimum", "maximum", "mean")
_ANSWERS_AT_ONCE = 1 << 18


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
    scores_instances = True

    def learn(self, training: Training) -> Model:
        target, table = training.target, summary_table(training.view.summaries)
        assert isinstance(target, Classes | Numbers)
        return SummaryForest(
            Forest.grow(table, target, self.trees, self.seed, self.min_leaf), training.view.scale.kept
        )

    def workload(self, bags: BagSource) -> float:
        return len(bags)


def summary_table(summaries: Summaries) -> Floats:
    """Give every feature's minimum, then maximum, then mean, in shape (bags, 3 x features)."""
    return np.hstack([summaries.lows, summaries.highs, summaries.means])


@saved_as("SummaryForest")
@dataclass(frozen=True, eq=False)
class SummaryForest(ClasswiseModel):
    forest: Forest
    kept: Ints

    def predict(self, query: BagView) -> Output:
        values = self.forest.predict(summary_table(query.summaries))
        return Output.from_values(values[:, 0]) if values.shape[1] == 1 else Output.from_votes(values)

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        """Credit an instance with each step of its bag's paths that it would have taken alone.

        Its score is the forest's prior, plus what those steps add to it. The instances that make a maximum
        high, for one, get the credit for the steps that a high maximum led to.
        """
        table, width = summary_table(query.summaries), self.forest.values.shape[1]
        outputs = range(width) if width > 2 else [width - 1]
        return [
            np.column_stack([self._scores(bag, summary, output) for output in outputs])
            for bag, summary in zip(map(query.read, range(len(query))), table, strict=True)
        ]

    def _scores(self, bag: Floats, summary: Floats, output: int) -> Floats:
        steps = self.forest.path_steps(summary, output)
        features, count = steps.columns % len(self.kept), max(1, _ANSWERS_AT_ONCE // (len(steps.cuts) + 1))
        credits = [
            ((some.take(features, axis=1) > steps.cuts) == steps.above) @ steps.rises
            for some in np.split(bag, range(count, len(bag), count))
        ]
        return self.forest.prior(output) + np.concatenate(credits)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        """Cite the statistics that pull hardest towards the predicted class, or away from the mean number."""
        output = self.predict(query)
        pulls = self.forest.pulls(summary_table(query.summaries), output.scores.argmax(axis=1))
        labels = output.predicted.tolist()
        if output.scores.shape[1] == 1:
            pulls[output.predicted < self.forest.prior(0)] *= -1
            labels = [None] * len(query)
        bags = map(query.read, range(len(query)))
        return [
            [self._statistic(bag, column, label, pull[column]) for column in strongest(pull)]
            for bag, label, pull in zip(bags, labels, pulls, strict=True)
        ]

    def _statistic(self, bag: Floats, column: int, label: int | None, pull: float) -> Evidence:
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

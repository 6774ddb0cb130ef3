"""Extra-trees on a few statistics of each feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from milrun.bags import Bags, Floats, Ints
from milrun.distances.views import BagView
from milrun.methods.base import Count, Evidence, Method, Model, Natural, Training, Verdicts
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
        summaries = summarise(training.view.bags)
        low, width = summaries.min(axis=0), np.ptp(summaries, axis=0)
        columns = _Columns(low, np.where(width > 0, width, 1))
        trees = self._grow(columns.of(summaries), training.labels)
        return _Forest(columns, trees, training.n_classes, training.view.scale.kept)

    def _grow(self, table: Any, labels: Ints) -> list[Any]:
        """Tree by tree: on a hundred bags, ExtraTreesClassifier spends most of its time cloning and checking."""
        from sklearn import config_context
        from sklearn.tree import ExtraTreeClassifier

        weights, random = balancing_weights(labels), np.random.RandomState(np.random.MT19937(self.seed))
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return [
                ExtraTreeClassifier(min_samples_leaf=self.min_leaf, random_state=random).fit(
                    table, labels, weights, check_input=False
                )
                for _ in range(self.trees)
            ]


def summarise(bags: Bags) -> Floats:
    """Every feature's minimum, then maximum, then mean: shape (bags, 3 x features)."""
    return np.hstack(
        [bags.lows, bags.highs, np.add.reduceat(bags.instances, bags.starts) / bags.sizes[:, None]]
    )


@dataclass(frozen=True, eq=False)
class _Columns:
    """The trees work in float32, which would lose small differences on a large offset, or in small units."""

    low: Floats
    width: Floats

    def of(self, summaries: Floats) -> Any:
        return np.clip((summaries - self.low) / self.width, -1, 2).astype(np.float32)


@dataclass(frozen=True, eq=False)
class _Forest(Model):
    columns: _Columns
    trees: list[Any]
    n_classes: int
    kept: Ints

    def predict(self, query: BagView) -> Verdicts:
        table = self.columns.of(summarise(query.bags))
        votes = np.zeros((len(query), self.n_classes))
        votes[:, self.trees[0].classes_] = sum(tree.tree_.predict(table) for tree in self.trees)
        return Verdicts.from_votes(votes)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        """A statistic's pull is the mean rise in the predicted class's share at the splits that test it."""
        table, predicted = self.columns.of(summarise(query.bags)), self.predict(query).predicted
        pulls, wanted = np.zeros(table.shape), np.searchsorted(self.trees[0].classes_, predicted)
        for tree in self.trees:
            bags, nodes = tree.decision_path(table, check_input=False).nonzero()
            shares = tree.tree_.value[nodes, 0, wanted[bags]]
            steps = np.flatnonzero(bags[1:] == bags[:-1])
            np.add.at(pulls, (bags[steps], tree.tree_.feature[nodes[steps]]), np.diff(shares)[steps])
        return [
            [self._statistic(bag, column, label, pull[column]) for column in strongest(pull)]
            for bag, label, pull in zip(query.bags, predicted.tolist(), pulls / len(self.trees), strict=True)
        ]

    def _statistic(self, bag: Floats, column: int, label: int, pull: float) -> Evidence:
        statistic, feature = divmod(column, len(self.kept))
        instance = (int(bag[:, feature].argmin()), int(bag[:, feature].argmax()), None)[statistic]
        values = {"feature_number": int(self.kept[feature]) + 1, "pull": float(pull)}
        return Evidence(STATISTICS[statistic], label, instance, values=values)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        importance = np.mean([tree.feature_importances_ for tree in self.trees], axis=0)
        lines = [f"{len(self.trees)} trees. The statistics with most of their gain in purity:"]
        for column in np.argsort(-importance, kind="stable")[:10].tolist():
            statistic, feature = divmod(column, len(self.kept))
            lines.append(
                f"  {importance[column]:6.1%}  {STATISTICS[statistic]} of {features[self.kept[feature]]}"
            )
        return lines

"""What Wang & Zucker's three learners share: they keep the training bags, and neighbours vote."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, ClassVar, Generic, TypeVar

import numpy as np
from annotated_types import Gt, Le

from milrun.core.arrays import Ints
from milrun.core.errors import UserError
from milrun.core.outputs import Evidence
from milrun.distances.view import BagView
from milrun.methods.base import DistanceMethod, Model, Training
from milrun.methods.neighbours.pruning import learn_pruned

Share = Annotated[float, Gt(0), Le(1)]
SPACES = {"scaling": ["range", "standard"], "distance": ["min-hausdorff", "mean-min"]}  # To tune over.


@dataclass(kw_only=True, eq=False, repr=False)
class LazyMethod(DistanceMethod):
    weigh_features: bool = False
    keep_features: Share = 1.0
    prune: bool = False

    switched_off: ClassVar = {"weigh_features": False, "keep_features": 1, "prune": False}

    def learn(self, training: Training) -> Model:
        if not self.weigh_features and self.keep_features == 1:
            return self._learn_instances(training)
        from milrun.methods.neighbours.relevance import WithFeatures, refine_scale, relevance

        view = training.view
        scores = relevance(view.bags, training.labels)
        scale = refine_scale(view.scale, scores, self.weigh_features, self.keep_features)
        model = self._learn_instances(training.under(scale))
        return WithFeatures(scale, model, scores[np.isin(view.scale.kept, scale.kept)])

    def _learn_instances(self, training: Training) -> Model:
        return learn_pruned(self.memorise, training) if self.prune else self.memorise(training)

    @abstractmethod
    def memorise(self, training: Training) -> Model: ...


Settings = TypeVar("Settings", bound=LazyMethod)


@dataclass(frozen=True, eq=False)
class LazyModel(Model, Generic[Settings]):
    method: Settings
    training: Training

    def nearest(self, k: int, query: BagView) -> Ints:
        if k == 0:
            return np.empty((len(query), 0), dtype=np.intp)
        return self.training.view.nearest(self.method.measure, k, query)

    def class_counts(self, neighbours: Ints) -> Ints:
        return count_classes(self.training.labels[neighbours], self.training.n_classes)

    def voters(
        self, role: str, query: BagView, voters: Iterable[Ints], *, citing: bool = False
    ) -> list[list[Evidence]]:
        """Each query's voters, nearest first, with the pair of instances behind each distance.

        A citer ranks by its own distance to the query, which differs if the measure is directed.
        """
        train, measure = self.training.view, self.method.measure
        distances = train.pairwise(measure, query).T if citing else query.pairwise(measure, train)

        def evidence(position: int, voter: int) -> Evidence:
            asked, known = query.bags[position], train.bags[voter]
            own, other = measure.witness(known, asked)[::-1] if citing else measure.witness(asked, known)
            label = int(self.training.labels[voter])
            return Evidence(role, label, own, voter, other, {"distance": float(distances[position, voter])})

        return [
            [evidence(position, voter) for voter in sorted(bags.tolist(), key=distances[position].item)]
            for position, bags in enumerate(voters)
        ]


def count_classes(labels: Ints, n_classes: int) -> Ints:
    """How many of each class each row holds: shape (rows, classes)."""
    return (labels[:, :, None] == np.arange(n_classes)).sum(axis=1)


def require_bags(setting: str, wanted: int, available: int) -> None:
    if wanted > available:
        raise UserError(
            f"{setting} is {wanted}, but only {available} training bags can be neighbours. "
            f"Lower it, as in --param {setting}={available} or params: {{{setting}: {available}}}."
        )

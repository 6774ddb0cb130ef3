"""Turns an estimator that 0.1.0 pickled into today's, with the same answers."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from milrun.compat import old_auto
from milrun.compat.stand_ins import OldObject
from milrun.core.targets import Classes
from milrun.distances.measures import Distance
from milrun.distances.view import BagView
from milrun.methods.base import Training
from milrun.methods.concepts.box import Box
from milrun.methods.concepts.diverse_density import Concept
from milrun.methods.kernels.miles import Prototypes
from milrun.methods.kernels.mind import Dissimilarities
from milrun.methods.kernels.set_kernel import SupportBags
from milrun.methods.kernels.svm import Machine
from milrun.methods.neighbours.bayesian_knn import NeighbourPatterns
from milrun.methods.neighbours.citation_knn import Citations
from milrun.methods.neighbours.knn import NearestBags
from milrun.methods.neighbours.pruning import Pruned
from milrun.methods.neighbours.relevance import WithFeatures
from milrun.methods.pooled.gbc import MeanTest, VarianceTest
from milrun.methods.pooled.naive_bayes import Gaussians
from milrun.methods.pooled.nearest_neighbour import NearestSamples
from milrun.methods.scaled import Scaled
from milrun.methods.trees.bag_summary import SummaryForest
from milrun.methods.trees.forest import Forest
from milrun.methods.trees.relic import InstanceVote
from milrun.methods.trees.tree import Node, Tree
from milrun.training.wrappers import OneAgainstRest


def upgraded_state(state: dict[str, Any]) -> dict[str, Any]:
    """Bring an estimator's attributes up to date. An argument that is new since then takes its default."""
    if not isinstance(state.get("model_"), OldObject):
        return state
    return state | {"model_": upgraded(state["model_"])}


def upgraded(value: Any) -> Any:
    if isinstance(value, list):
        return [upgraded(item) for item in value]
    if isinstance(value, dict):
        return {key: upgraded(item) for key, item in value.items()}
    if not isinstance(value, OldObject):
        return value
    name = type(value).__name__
    if name in _REBUILT:
        return _REBUILT[name](value)
    today = _RENAMED[name]
    return today(**{f.name: upgraded(vars(value)[f.name]) for f in fields(today) if f.name in vars(value)})


def _bags_and_classes(training: Training) -> tuple[BagView, Classes]:
    """Read an old `Training`. Today's class has its place and name, and so got the old attributes."""
    old = vars(training)
    return old["view"], Classes(old["labels"], old["n_classes"])


def _lazy(old: Any) -> tuple[BagView, Classes, Distance, bool]:
    rank = old.method.rank if old.method.distance == "ranked-hausdorff" else None
    return *_bags_and_classes(old.training), Distance(old.method.distance, rank), False


def _support_bags(old: Any) -> SupportBags:
    (view, classes), machine = _bags_and_classes(old.training), upgraded(old.machine)
    return SupportBags(view.subset(np.flatnonzero(machine.coefficients)), classes, old.kernel, machine)


# Classes whose fields have changed.
_REBUILT: dict[str, Callable[[Any], Any]] = {
    "_Neighbours": lambda old: NearestBags(*_lazy(old), old.method.k),
    "_Citations": lambda old: Citations(*_lazy(old), old.method.references, old.method.citers),
    "_Patterns": lambda old: NeighbourPatterns(*_lazy(old), old.method.k, old.method.tie, old.patterns),
    "_Dissimilarities": lambda old: Dissimilarities(
        *_bags_and_classes(old.training), old.measure, old.typical, old.weights, old.intercept
    ),
    "_SupportBags": _support_bags,
    "Forest": lambda old: Forest.of_trees(old.trees, old.low, old.width, old.n_classes),
}

# Classes that have at most lost fields, or gained some with defaults.
_RENAMED: dict[str, Any] = {
    "Fitted": Scaled,
    "OneAgainstRest": OneAgainstRest,
    "WithFeatures": WithFeatures,
    "_Pruned": Pruned,
    "Machine": Machine,
    "_Prototypes": Prototypes,
    "Box": Box,
    "Concept": Concept,
    "Node": Node,
    "Tree": Tree,
    "InstanceVote": InstanceVote,
    "_Summaries": SummaryForest,
    "_VarianceTest": VarianceTest,
    "_MeanTest": MeanTest,
    "_Gaussians": Gaussians,
    "_Samples": NearestSamples,
    "_Union": old_auto.Ensemble,
    "Ranks": old_auto.Ranks,
    "Embedding": old_auto.Embedding,
    "Landmarks": old_auto.Landmarks,
    "Profiler": old_auto.Profiler,
    "Ridges": old_auto.Ridges,
}

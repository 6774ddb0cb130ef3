"""Every method by name. The estimators and `milrun.__all__` follow from it. Modules are imported on use."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from milrun.core.errors import UserError, suggest
from milrun.core.tasks import TASK_NOUNS, Task

if TYPE_CHECKING:
    from milrun.methods.base import Method

CLASSES: tuple[Task, ...] = ("classes",)
AND_NUMBERS: tuple[Task, ...] = ("classes", "number")
ALL_TASKS: tuple[Task, ...] = ("classes", "number", "survival")
_ESTIMATOR_ENDINGS = {"classes": "", "number": "Regressor", "survival": "Survival"}


class Registration(NamedTuple):
    module: str
    class_name: str
    tasks: tuple[Task, ...]
    summary: str
    reconstruction: bool = False  # Built from a description, so reports call it "-style".


METHODS = {
    "knn": Registration("neighbours.knn", "KNN", AND_NUMBERS, "The majority, or the mean, of the k nearest bags"),
    "bayesian-knn": Registration("neighbours.bayesian_knn", "BayesianKNN", CLASSES, "The commonest class for a pattern of neighbours"),
    "citation-knn": Registration("neighbours.citation_knn", "CitationKNN", AND_NUMBERS, "A vote of references and citers"),
    "gbc": Registration("pooled.gbc", "GroupClassifier", CLASSES, "A hypothesis test of the group against each class"),
    "naive-bayes": Registration("pooled.naive_bayes", "NaiveBayes", CLASSES, "Gaussian log-likelihoods summed over the group"),
    "nearest-neighbour": Registration("pooled.nearest_neighbour", "NearestNeighbour", CLASSES, "A vote of each sample's nearest training sample"),
    "apr": Registration("concepts.apr", "APR", CLASSES, "A small box that touches every positive bag"),
    "diverse-density": Registration("concepts.diverse_density", "DiverseDensity", CLASSES, "A point near all positive bags and no negative one"),
    "multinst": Registration("concepts.multinst", "Multinst", CLASSES, "A box placed from simple statistics", reconstruction=True),
    "relic": Registration("trees.relic", "Relic", CLASSES, "A decision tree on 'some instance has...' tests", reconstruction=True),
    "tilde": Registration("trees.tilde", "Tilde", CLASSES, "A decision tree whose tests can share an instance", reconstruction=True),
    "mind": Registration("kernels.mind", "MInD", AND_NUMBERS, "Distances to the training bags as features"),
    "set-kernel": Registration("kernels.set_kernel", "SetKernel", AND_NUMBERS, "An SVM on summed RBF kernels between instances"),
    "migraph": Registration("kernels.migraph", "MiGraph", AND_NUMBERS, "The set kernel with crowded instances weighted down"),
    "miles": Registration("kernels.miles", "MILES", AND_NUMBERS, "A sparse linear model on similarity to each training instance"),
    "bag-summary": Registration("trees.bag_summary", "BagSummary", AND_NUMBERS, "Extra-trees on each feature's minimum, maximum and mean"),

    "mean-linear": Registration("linear.mean_linear", "MeanLinear", ALL_TASKS, "A regularised linear model on each bag's mean"),
    "witness": Registration("linear.witness.method", "Witness", ALL_TASKS, "An instance scorer learnt from bag labels, so that a few can decide"),

    "abmil": Registration("neural.abmil", "ABMIL", ALL_TASKS, "A gated attention network on PyTorch"),

    "auto": Registration("auto.method", "Auto", ALL_TASKS, "Instance scorers and bag learners, combined on the training bags"),
}  # fmt: skip

# Each estimator's class name, with its model and task.
ESTIMATORS = {
    entry.class_name + _ESTIMATOR_ENDINGS[task]: (name, task)
    for name, entry in METHODS.items()
    for task in entry.tasks
}


def method_class(name: str) -> type[Method]:
    if name not in METHODS:
        raise UserError(f"There is no model '{name}'. {suggest(name, METHODS)}")
    entry = METHODS[name]
    return getattr(import_module(f"milrun.methods.{entry.module}"), entry.class_name)


def takes(model: str, task: Task) -> bool:
    """A user's own model is trusted with any task."""
    return model not in METHODS or task in METHODS[model].tasks


def require_task(model: str, task: Task) -> None:
    if not takes(model, task):
        able = ", ".join(name for name in METHODS if takes(name, task))
        raise UserError(f"{model} does not predict {TASK_NOUNS[task]}. These models do: {able}.")

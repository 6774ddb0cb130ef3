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
    source: tuple[str, str] | None = None  # The short and the full citation of a published model.


_WANG = (
    "Wang & Zucker 2000",
    "Wang J, Zucker J-D (2000). Solving the multiple-instance problem: a lazy learning approach. ICML.",
)
_DIETTERICH = (
    "Dietterich et al. 1997",
    "Dietterich TG, Lathrop RH, Lozano-Pérez T (1997). Solving the multiple instance problem with axis-"
    "parallel rectangles. Artificial Intelligence 89, 31-71.",
)
_MARON = (
    "Maron & Lozano-Pérez 1998",
    "Maron O, Lozano-Pérez T (1998). A framework for multiple-instance learning. NIPS 10.",
)
_AUER = (
    "Auer 1997",
    "Auer P (1997). On learning from multi-instance examples: empirical evaluation of a theoretical "
    "approach. ICML.",
)
_RUFFO = (
    "Ruffo 2000",
    "Ruffo G (2000). Learning single and multiple instance decision trees for computer security "
    "applications. PhD thesis, University of Turin.",
)
_BLOCKEEL = (
    "Blockeel & De Raedt 1998",
    "Blockeel H, De Raedt L (1998). Top-down induction of first-order logical decision trees. Artificial "
    "Intelligence 101, 285-297.",
)
_CHEPLYGINA = (
    "Cheplygina et al. 2015",
    "Cheplygina V, Tax DMJ, Loog M (2015). Multiple instance learning with bag dissimilarities. Pattern "
    "Recognition 48, 264-275.",
)
_GAERTNER = (
    "Gärtner et al. 2002",
    "Gärtner T, Flach PA, Kowalczyk A, Smola AJ (2002). Multi-instance kernels. ICML.",
)
_ZHOU = (
    "Zhou et al. 2009",
    "Zhou Z-H, Sun Y-Y, Li Y-F (2009). Multi-instance learning by treating instances as non-i.i.d. "
    "samples. ICML.",
)
_CHEN = (
    "Chen et al. 2006",
    "Chen Y, Bi J, Wang JZ (2006). MILES: multiple-instance learning via embedded instance selection. "
    "IEEE TPAMI 28, 1931-1947.",
)
_GEURTS = (
    "Geurts et al. 2006",
    "Geurts P, Ernst D, Wehenkel L (2006). Extremely randomized trees. Machine Learning 63, 3-42.",
)
_ILSE = (
    "Ilse et al. 2018",
    "Ilse M, Tomczak JM, Welling M (2018). Attention-based deep multiple instance learning. ICML.",
)
_SAMSUDIN = (
    "Samsudin & Bradley 2008",
    "Samsudin NA, Bradley AP (2008). Group-based meta-classification. ICPR.",
)

METHODS = {
    "knn": Registration("neighbours.knn", "KNN", AND_NUMBERS, "The majority, or the mean, of the k nearest bags", source=_WANG),
    "bayesian-knn": Registration("neighbours.bayesian_knn", "BayesianKNN", CLASSES, "The commonest class for a pattern of neighbours", source=_WANG),
    "citation-knn": Registration("neighbours.citation_knn", "CitationKNN", AND_NUMBERS, "A vote of references and citers", source=_WANG),
    "gbc": Registration("pooled.gbc", "GroupClassifier", CLASSES, "A hypothesis test of the group against each class", source=_SAMSUDIN),
    "naive-bayes": Registration("pooled.naive_bayes", "NaiveBayes", CLASSES, "Summed Gaussian log-likelihoods of the group"),
    "nearest-neighbour": Registration("pooled.nearest_neighbour", "NearestNeighbour", CLASSES, "A vote of each sample's nearest training sample"),
    "apr": Registration("concepts.apr", "APR", CLASSES, "A small box that touches every positive bag", source=_DIETTERICH),
    "diverse-density": Registration("concepts.diverse_density", "DiverseDensity", CLASSES, "A point near all positive bags and no negative one", source=_MARON),
    "multinst": Registration("concepts.multinst", "Multinst", CLASSES, "A box placed from simple statistics", reconstruction=True, source=_AUER),
    "relic": Registration("trees.relic", "Relic", CLASSES, "A decision tree on 'some instance has...' tests", reconstruction=True, source=_RUFFO),
    "tilde": Registration("trees.tilde", "Tilde", CLASSES, "A decision tree whose tests can share an instance", reconstruction=True, source=_BLOCKEEL),
    "mind": Registration("kernels.mind", "MInD", AND_NUMBERS, "Distances to the training bags as features", source=_CHEPLYGINA),
    "set-kernel": Registration("kernels.set_kernel", "SetKernel", AND_NUMBERS, "An SVM on summed RBF kernels between instances", source=_GAERTNER),
    "migraph": Registration("kernels.migraph", "MiGraph", AND_NUMBERS, "The set kernel with crowded instances weighted down", source=_ZHOU),
    "miles": Registration("kernels.miles", "MILES", AND_NUMBERS, "A sparse linear model on similarity to each training instance", source=_CHEN),
    "bag-summary": Registration("trees.bag_summary", "BagSummary", AND_NUMBERS, "Extra-trees on each feature's minimum, maximum and mean", source=_GEURTS),

    "mean-linear": Registration("linear.mean_linear", "MeanLinear", ALL_TASKS, "A regularised linear model on each bag's mean"),
    "witness": Registration("witness.method", "Witness", ALL_TASKS, "An instance scorer learnt from bag labels, so that a few can decide"),

    "abmil": Registration("neural.abmil", "ABMIL", ALL_TASKS, "A gated attention network on PyTorch", source=_ILSE),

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
    """Tell whether the model predicts this task. A user's own model is trusted with any."""
    return model not in METHODS or task in METHODS[model].tasks


def require_task(model: str, task: Task) -> None:
    if not takes(model, task):
        able = ", ".join(name for name in METHODS if takes(name, task))
        raise UserError(f"{model} does not predict {TASK_NOUNS[task]}. These models do: {able}.")

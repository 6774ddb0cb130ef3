"""Every method by name. Modules are imported on use, because some need scikit-learn."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from milrun.errors import UserError, suggest

if TYPE_CHECKING:
    from milrun.methods.base import Method


class Entry(NamedTuple):
    module: str
    class_name: str
    title: str
    summary: str


METHODS = {
    "knn": Entry("knn", "KNN", "KNN", "The majority of the k nearest bags"),
    "bayesian-knn": Entry("bayesian_knn", "BayesianKNN", "Bayesian-KNN", "The commonest class for a pattern of neighbours"),
    "citation-knn": Entry("citation_knn", "CitationKNN", "Citation-KNN", "A vote of references and citers"),
    "gbc": Entry("gbc", "GroupClassifier", "Group classifier", "A hypothesis test of the group against each class"),
    "naive-bayes": Entry("naive_bayes", "NaiveBayes", "Naive Bayes", "Gaussian log-likelihoods summed over the group"),
    "nearest-neighbour": Entry("nearest_neighbour", "NearestNeighbour", "1-NN", "A vote of each sample's nearest training sample"),
    "apr": Entry("apr", "APR", "Iterated-discrim APR", "A small box that touches every positive bag"),
    "diverse-density": Entry("diverse_density", "DiverseDensity", "Diverse Density", "A point near all positive bags and no negative one"),
    "multinst": Entry("multinst", "Multinst", "MULTINST-style", "A box placed from simple statistics"),
    "relic": Entry("relic", "Relic", "RELIC-style", "A decision tree on 'some instance has...' tests"),
    "tilde": Entry("tilde", "Tilde", "TILDE-style", "A decision tree whose tests can share an instance"),
    "mind": Entry("mind", "MInD", "MInD", "Distances to the training bags as features"),
    "set-kernel": Entry("set_kernel", "SetKernel", "Set kernel", "An SVM on summed RBF kernels between instances"),
    "migraph": Entry("migraph", "MiGraph", "miGraph", "The set kernel with crowded instances weighted down"),
    "miles": Entry("miles", "MILES", "MILES", "A sparse linear model on similarity to each training instance"),
    "bag-summary": Entry("bag_summary", "BagSummary", "Bag summary", "Extra-trees on each feature's minimum, maximum and mean"),
    "auto": Entry("auto", "Auto", "Auto", "Lazy and eager learners tuned and combined on the training bags"),
}  # fmt: skip


def method_class(name: str) -> type[Method]:
    if name not in METHODS:
        raise UserError(f"There is no model '{name}'. {suggest(name, METHODS)}")
    entry = METHODS[name]
    return getattr(import_module(f"milrun.methods.{entry.module}"), entry.class_name)

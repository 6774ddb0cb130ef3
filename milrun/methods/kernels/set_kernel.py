"""The normalised set kernel (Gärtner, Flach, Kowalczyk & Smola 2002).

Two bags are as similar as all their pairs of instances are in sum, scaled so that a bag's similarity to
itself is 1. A support vector machine learns from these similarities.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log2
from typing import ClassVar

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.core.targets import Classes, Numbers
from milrun.distances.kernels import RbfSetKernel, Weighting
from milrun.distances.view import BagView
from milrun.methods.base import Method, Model, Positive, Training
from milrun.methods.instance_scores import by_instance
from milrun.methods.kernels.svm import Machine, as_output, direction, fit_svm, mean_number
from milrun.methods.reasons import key_instance, similar_bags
from milrun.methods.units import squared_spread


@dataclass(kw_only=True, eq=False, repr=False)
class SetKernel(Method):
    """An SVM on the normalised sum of RBF kernels between two bags' instances (Gärtner et al.).

    gamma: how fast similarity falls with distance; at 1 it is about 1/e for two typical instances.
    C: the SVM's cost of a training error. The classes weigh alike, however rare one is; a number is
        standardised first.
    """

    gamma: Positive = 2.0
    C: Positive = 10.0

    weighting: ClassVar[Weighting] = "uniform"
    tuning_grid: ClassVar = {"scaling": ["range", "standard"], "gamma": [2.0, 0.5, 8.0], "C": [10.0, 1.0]}
    two_classes_only = True
    pairwise = True
    keeps_instances = True
    scores_instances = True

    def learn(self, training: Training) -> Model:
        target = training.target
        assert isinstance(target, Classes | Numbers)
        # Rounded to a power of two, the spread is the same in most inner folds, which then share a matrix.
        spread = 2.0 ** round(log2(squared_spread(training.view.bags.instances)))
        kernel = RbfSetKernel((self.gamma / spread,), self.weighting)
        machine = fit_svm(training.view.pairwise(kernel)[0], target, self.C)
        support = training.view.subset(np.flatnonzero(machine.coefficients))
        return SupportBags(support, target, kernel, machine)


@saved_as("SupportBags")
@dataclass(frozen=True, eq=False)
class SupportBags(Model):
    support: BagView  # The training bags whose coefficient is not 0.
    target: Classes | Numbers
    kernel: RbfSetKernel
    machine: Machine

    def similarities(self, query: BagView) -> Floats:
        """Give each query's similarity to every training bag, with 0 for those that were not kept."""
        table = np.zeros((len(query), len(self.target)))
        table[:, self.machine.coefficients != 0] = query.pairwise(self.kernel, self.support)[0]
        return table

    def predict(self, query: BagView) -> Output:
        return as_output(self.machine.margins(self.similarities(query)), mean_number(self.target))

    def score_instances(self, query: BagView) -> list[Floats]:
        """Give the margin that the instance would have as a bag of its own."""
        coefficients = self.machine.coefficients[self.machine.coefficients != 0]

        def margins(alone: Bags) -> Floats:
            similarities = self.kernel.between(alone, self.support.bags, query.resources.cores)[0][0]
            return similarities @ coefficients + self.machine.intercept

        return by_instance(query.bags, len(self.support), margins)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        """Name the key instance and the similar bags. An instance's pull is its score less the intercept."""
        reasons, machine, mean = [], self.machine, mean_number(self.target)
        for similar, scores in zip(self.similarities(query), self.score_instances(query), strict=True):
            sign, label = direction(float(machine.margins(similar)), mean)
            bags = similar_bags(sign * similar * machine.coefficients, self.target, "similarity", similar)
            reasons.append([key_instance(sign * (scores - machine.intercept), label), *bags])
        return reasons

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        support = self.machine.coefficients
        return [
            f"{np.count_nonzero(support)} of {len(support)} training bags are support vectors.",
            f"Scaled instances are as similar as exp(-{self.kernel.gammas[0]:.4g} x squared distance).",
        ]

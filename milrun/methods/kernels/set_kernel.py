"""Gärtner, Flach, Kowalczyk and Smola's normalised set kernel, with a support vector machine."""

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
from milrun.methods.kernels.svm import Machine, fit_svm
from milrun.methods.reasons import key_instance, similar_bags
from milrun.methods.spread import squared_spread


@dataclass(kw_only=True, eq=False, repr=False)
class SetKernel(Method):
    """An SVM on the normalised sum of RBF kernels between two bags' instances (Gärtner et al.).

    gamma: how fast similarity falls with distance; at 1 it is about 1/e for two typical instances.
    C: the SVM's cost of a training error. The classes weigh alike, however rare one is.
    """

    gamma: Positive = 2.0
    C: Positive = 10.0

    weighting: ClassVar[Weighting] = "uniform"
    tuning_grid: ClassVar = {"scaling": ["range", "standard"], "gamma": [2.0, 0.5, 8.0], "C": [10.0, 1.0]}
    two_classes_only = True
    pairwise = True
    keeps_instances = True

    def learn(self, training: Training) -> Model:
        # Rounded to a power of two, the spread is the same in most inner folds, which then share a matrix.
        spread = 2.0 ** round(log2(squared_spread(training.view.bags.instances)))
        kernel = RbfSetKernel((self.gamma / spread,), self.weighting)
        machine = fit_svm(training.view.pairwise(kernel)[0], training.labels, self.C)
        support = training.view.subset(np.flatnonzero(machine.coefficients))
        return SupportBags(support, training.classes, kernel, machine)


@saved_as("SupportBags")
@dataclass(frozen=True, eq=False)
class SupportBags(Model):
    support: BagView  # The training bags whose coefficient is not 0.
    target: Classes | Numbers
    kernel: RbfSetKernel
    machine: Machine

    def similarities(self, query: BagView) -> Floats:
        """To every training bag, with 0 for those that were not kept."""
        table = np.zeros((len(query), len(self.target)))
        table[:, self.machine.coefficients != 0] = query.pairwise(self.kernel, self.support)[0]
        return table

    def predict(self, query: BagView) -> Output:
        return Output.from_margins(self.machine.margins(self.similarities(query)))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        """An instance's pull is what it would add to the margin as a bag of its own."""
        train, reasons = self.support, []
        similarities = self.similarities(query)
        alone = self.kernel.between(Bags.singletons(query.bags.instances), train.bags)[0][0]
        by_bag = np.split(
            alone @ self.machine.coefficients[self.machine.coefficients != 0], query.bags.starts[1:]
        )
        for similar, pulls, margin in zip(
            similarities, by_bag, self.machine.margins(similarities), strict=True
        ):
            sign = 1 if margin > 0 else -1
            bags = similar_bags(
                sign * similar * self.machine.coefficients, self.target, "similarity", similar
            )
            reasons.append([key_instance(sign * pulls, int(margin > 0)), *bags])
        return reasons

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        support = self.machine.coefficients
        return [
            f"{np.count_nonzero(support)} of {len(support)} training bags are support vectors.",
            f"Scaled instances are as similar as exp(-{self.kernel.gammas[0]:.4g} x squared distance).",
        ]

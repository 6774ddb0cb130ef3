"""Gaussian naive Bayes, pooled over a group: a baseline of Samsudin & Bradley, who give it one sample.

Each feature of each class is an independent bell curve. The samples of a group are taken to be independent
too, so their log-likelihoods add up.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from milrun.core.arrays import Floats, Ints
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.distances.view import BagView
from milrun.methods.base import Model, Training
from milrun.methods.pooled.covariance import varying_features
from milrun.methods.pooled.sums import ROUNDING, PooledMethod, PooledModel, labelled_samples


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayes(PooledMethod):
    """Gaussian naive Bayes: a bag's log-likelihoods are summed, and the class's prior counts once."""

    def learn(self, training: Training) -> Model:
        samples, classes, columns = labelled_samples(training)
        kept = varying_features(samples)
        overall = samples.var(axis=0)[kept]
        means, variances = np.empty((2, len(classes), len(kept)))
        for column in range(len(classes)):
            of_class = samples[np.ix_(columns == column, kept)]
            means[column], variance = of_class.mean(axis=0), of_class.var(axis=0)
            # With no variance at all, one odd sample would rule the class out for its whole group.
            variances[column] = np.where(variance > 1e-24 * overall, variance, overall / len(of_class))
        priors = np.bincount(training.labels)[classes] / len(training.labels)
        return Gaussians(classes, training.n_classes, kept, means, variances, np.log(priors))


@saved_as("ClassGaussians")
@dataclass(frozen=True, eq=False)
class Gaussians(PooledModel):
    kept: Ints
    means: Floats
    variances: Floats
    log_priors: Floats

    def summands(self, samples: Floats) -> Floats:
        """Give the log-likelihood under each class."""
        samples = samples[:, self.kept]
        pairs = zip(self.means, self.variances, strict=True)
        squares = np.column_stack(
            [((samples - mean) ** 2 / variance).sum(axis=1) for mean, variance in pairs]
        )
        return -(squares + np.log(2 * np.pi * self.variances).sum(axis=1)) / 2

    def support(self, samples: Floats) -> Floats:
        return self.summands(samples)

    def choose(self, sums: Floats, sizes: Ints) -> Ints:
        return self.classes[(sums + self.log_priors).argmax(axis=1)]

    def decide(self, sums: Floats, sizes: Ints) -> Output:
        return self.verdicts(self.choose(sums, sizes), softmax(sums + self.log_priors, axis=1))

    def leads(self, summands: Floats, size: int, label: int, rival: int) -> Floats:
        right, other = (summands + self.log_priors / size)[:, [self.column(label), self.column(rival)]].T
        return right - other - ROUNDING * (1 + np.abs(right) + np.abs(other))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        sums, _ = self.group_sums(query)
        return self.per_class(
            "class", {"log-likelihood": sums, "probability": softmax(sums + self.log_priors, axis=1)}
        )

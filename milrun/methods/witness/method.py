"""Instance scorers learnt from bag labels, pooled so that a few instances, the witnesses, can decide.

After multiple-instance logistic regression (Ray and Craven) with soft-maximum pooling (Ramon and De Raedt).
Scorers that are linear, that use a kernel, and that pick among prototypes are each fitted in inner folds,
and vote by how well they judge the bags that they did not see.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from milrun.core.arrays import Floats, Ints, evenly
from milrun.core.bags import BagSource
from milrun.core.outputs import Output
from milrun.core.state import saved
from milrun.core.threads import one_blas_thread
from milrun.distances.view import BagView
from milrun.methods.base import ClasswiseModel, Method, Model, Natural, Training
from milrun.methods.losses import Link
from milrun.methods.witness.learning import LEAST_PER_BAG, WORKING_INSTANCES, Effort, learn_scorers
from milrun.methods.witness.responses import Responses, estimates_from, output_from
from milrun.methods.witness.scorers import Scorers
from milrun.methods.witness.spaces import (
    Kind,
    Points,
    Space,
    for_each_bag,
    read_points,
    sample_instances,
)
from milrun.methods.witness.voting import share_lines, shares_by_error, vote_shares

_THOROUGH = Effort(
    ranked_values=6_000_000,  # Ranking more would take longer than all the rest.
    placed_values=6_000_000,
    fewest_axes=128,
    overrun=1,
    clustered=sys.maxsize,
    looks=(sys.maxsize, sys.maxsize),
    evaluations=40,
    descent_work=sys.maxsize,
)
_MOST_AXES = 512
_STACKED = 0.4  # The part of the vote that is left to stacking.
_INSTANCE_SHARPNESS = 4  # Lower than for bags, whose labels say little of how well instances are ranked.
_POLISHED_ON = 4000  # Instances.
_POLISH_PENALTY = 0.3  # For each instance, on axes with a typical variance of 1.
_POLISH_STRENGTH = 2  # A regression that explains a quarter of the variance weighs as much as the scores.
_SPARSE = 0.9  # Features with a larger share of zeros are taken for counts.


@dataclass(kw_only=True, eq=False, repr=False)
class Witness(Method):
    """An instance scorer learnt from bag labels, linear or not as the data warrants. It streams its bags.

    seed: of the inner folds, the prototypes, and the instances that stand in for a large bag while fitting.
    """

    seed: Natural = 0

    streams = True
    scores_instances = True

    @one_blas_thread()  # Last bits differ with the threads, and a fit would magnify them.
    def learn(self, training: Training) -> Model:
        rng = np.random.default_rng(self.seed)
        responses, (sample, owners) = Responses.of(training, rng), sample_instances(training.view, rng)
        return learn_witnesses(training, responses, sample, owners, _THOROUGH, rng)[0]

    def workload(self, bags: BagSource) -> float:
        """Count many passes for an instance of the working set, and two readings for any other."""
        return 10 * _held(bags) + bags.n_instances * (1 + bags.n_features / 1000) + 200 * len(bags)

    def working_memory(self, bags: BagSource) -> int:
        """Count the working set in a few forms, the sample's copies, and one bag with its features."""
        width = min(bags.n_features, _most_axes(bags.n_instances, _THOROUGH))
        one_bag = int(bags.sizes.max()) * (4 * bags.n_features + 3000)
        return _held(bags) * (16 * width + 2000) + min(5 * bags.packed_bytes, 350_000_000) + one_bag


def learn_witnesses(
    training: Training,
    responses: Responses,
    sample: Floats,
    owners: Ints,
    effort: Effort,
    rng: np.random.Generator,
) -> tuple[Witnesses, Floats]:
    """Learn the model, and give its members' held-out estimates, of shape (responses, members, bags)."""
    view, n_instances = training.view, int(training.view.sizes.sum())
    kinds: list[Kind] = ["square roots" if np.mean(sample == 0) > _SPARSE else "standard scores"]
    if n_instances * view.n_features <= effort.ranked_values:
        kinds.append("ranks")
    means, most = view.summaries.means, _most_axes(n_instances, effort)
    spaces = [Space.learn(kind, sample, view).on_axes(sample, means, most) for kind in kinds]
    learnt = [learn_scorers(view, space, sample, responses, effort, rng) for space in spaces]
    held_out = estimates_from(responses.link, np.hstack([margins for sets in learnt for _, margins in sets]))
    shares = vote_shares(held_out, responses, _STACKED)
    instance_shares = shares_by_error(held_out, responses, _INSTANCE_SHARPNESS)
    scorers = [[scorers for scorers, _ in sets] for sets in learnt]
    model = Witnesses(responses.link, spaces, scorers, shares, instance_shares)
    if not responses.binary:
        return model, held_out
    some = evenly(len(sample), _POLISHED_ON)
    placed = [space.apply(sample[some]) for space in spaces]
    polish = polishing_weights(placed, model.score_points(placed), responses.values[:, owners[some]])
    return replace(model, polish=polish), held_out


def polishing_weights(placed: list[Points], scores: Floats, in_class: Floats) -> list[Floats]:
    """Take one step of self-training, which improves the order of instance scores and no bag's prediction.

    Bag labels train a scorer only on the instances that decide their bags. Here every sampled instance gets
    a label: its chance of being a witness if its bag is of the class, and else 0. The result is a ridge
    regression on those labels in each space, of shape (responses, axes), to be added to the scores. Where no
    plane parts the witnesses from the rest, it explains little and so adds little.
    """
    labels = in_class * expit(scores)
    labels -= labels.mean(axis=1, keepdims=True)
    labels *= (_POLISH_STRENGTH / len(placed) * scores.std(axis=1) / (labels.std(axis=1) + 1e-9))[:, None]
    weights = []
    for points in placed:
        centred = points - points.mean(axis=0)
        gram = centred.T @ centred + _POLISH_PENALTY * len(points) * np.eye(points.shape[1])
        weights.append(np.linalg.solve(gram, (labels @ centred).T).T.copy())
    return weights


def _held(bags: BagSource) -> int:
    """Count the instances in the working set."""
    return min(bags.n_instances, max(WORKING_INSTANCES, LEAST_PER_BAG * len(bags)))


def _most_axes(n_instances: int, effort: Effort) -> int:
    return int(np.clip(effort.placed_values // n_instances, effort.fewest_axes, _MOST_AXES))


@saved
@dataclass(frozen=True, eq=False)
class Witnesses(ClasswiseModel):
    """The fitted scorers and their vote. Each bag is judged alone, by all its instances."""

    link: Link
    spaces: list[Space]
    scorers: list[list[Scorers]]  # For each space.
    shares: Floats  # (responses, members): of the vote on a bag.
    instance_shares: Floats
    polish: list[Floats] = field(default_factory=list)  # For classes: linear weights in each space.

    @property
    def names(self) -> list[str]:
        return [
            f"{name} of instances, on the features' {space.kind}"
            for space, sets in zip(self.spaces, self.scorers, strict=True)
            for scorers in sets
            for name in scorers.names
        ]

    def _chances(self, placed: list[Points]) -> Iterator[tuple[Scorers, Points]]:
        for points, sets in zip(placed, self.scorers, strict=True):
            yield from ((scorers, scorers.chances(points)) for scorers in sets)

    def estimates(self, query: BagView, bag: int) -> Floats:
        """Give each member's estimate for one bag, in shape (responses, members)."""
        margins = [
            scorers.margins(chances.mean(axis=-1, keepdims=True, dtype=np.float64)).mean(axis=(2, 3))
            for scorers, chances in self._chances(read_points(query, bag, self.spaces))
        ]
        return estimates_from(self.link, np.hstack(margins))

    def predict(self, query: BagView) -> Output:
        votes = for_each_bag(query, lambda bag: (self.shares * self.estimates(query, bag)).sum(axis=1))
        return output_from(self.link, np.array(votes))

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        return for_each_bag(query, lambda bag: self.score_points(read_points(query, bag, self.spaces)).T)

    def score_points(self, placed: list[Points]) -> Floats:
        """Give each point's polished margin as a bag of its own, in shape (responses, points)."""
        alone = np.hstack(
            [scorers.margins(chances).mean(axis=2) for scorers, chances in self._chances(placed)]
        )
        scores = np.einsum("rm,rmp->rp", self.instance_shares, alone)
        return scores + sum(weights @ points.T for weights, points in zip(self.polish, placed, strict=False))

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return share_lines(self.names, self.shares.mean(axis=0))

"""Learning all the scorers of one space, in bounded memory and at most two readings of the bags."""

from __future__ import annotations

import numpy as np

from milrun.core.arrays import Floats
from milrun.distances.view import BagView
from milrun.methods.linear.witness.features import KernelFeatures, LinearFeatures
from milrun.methods.linear.witness.mixture import Mixture
from milrun.methods.linear.witness.prototypes import prototype_scorers
from milrun.methods.linear.witness.responses import Responses
from milrun.methods.linear.witness.scorers import Scorers
from milrun.methods.linear.witness.smooth import blank_scorers, improved
from milrun.methods.linear.witness.spaces import Points, Space, for_each_bag, read_points, size_limit
from milrun.methods.linear.witness.working_set import Novelty, WorkingSet, draw

WORKING_INSTANCES = 24_000  # Of all the bags together,
LEAST_PER_BAG = 48  # unless that leaves each with fewer than these.
_MIXTURES = 2  # From different starts, since one may miss a rare kind of instance.
_PROTOTYPES = 64
_EVALUATIONS = 40


def learn_scorers(
    view: BagView, space: Space, sample: Floats, responses: Responses, rng: np.random.Generator
) -> list[tuple[Scorers, Floats]]:
    """Each set of scorers, with its held-out margins of shape (responses, members, bags)."""
    limit = max(LEAST_PER_BAG, size_limit(view.sizes, WORKING_INSTANCES))
    complete = limit >= view.sizes.max()
    novelty = None if complete else Novelty.learn(space.apply(sample), rng)
    seed = int(rng.integers(2**31))

    def drawn(bag: int, points: Points, smooth: list[Scorers]) -> tuple[Points, Floats]:
        if novelty is None or len(points) <= limit:
            return points, np.full(len(points), 1 / len(points))
        importance = novelty.importance(points) + (2 * _importance(points, smooth) if smooth else 0)
        return draw(points, importance, limit, np.random.default_rng([seed, bag, len(smooth)]))

    bags = WorkingSet.of(for_each_bag(view, lambda bag: drawn(bag, read_points(view, bag, [space])[0], [])))
    mixtures = [Mixture.learn(bags.points, bags.weights, _PROTOTYPES, 6, rng) for _ in range(_MIXTURES)]
    centres = np.vstack([mixture.centres for mixture in mixtures])
    smooth = []
    for features in (LinearFeatures.learn(bags.points), KernelFeatures.learn(bags.points, centres)):
        blank = blank_scorers(features, features.apply(centres).shape[1], responses)
        smooth.append(improved(blank, bags, responses, _EVALUATIONS if complete else _EVALUATIONS * 2 // 3))

    if complete:
        shares = [bags.totals(mixture.apply(bags.points).T * bags.weights) for mixture in mixtures]
    else:

        def reread(bag: int) -> tuple[tuple[Points, Floats], list[Floats]]:
            """Every instance is scored, and the sample is drawn again to hold those rated highly."""
            (points,) = read_points(view, bag, [space])
            own = [mixture.apply(points).mean(axis=0, dtype=np.float64) for mixture in mixtures]
            return drawn(bag, points, smooth), own

        samples, by_bag = zip(*for_each_bag(view, reread), strict=True)
        bags, shares = WorkingSet.of(samples), [np.column_stack(own) for own in zip(*by_bag, strict=True)]
        smooth = [improved(scorers, bags, responses, _EVALUATIONS // 2) for scorers in smooth]

    half_an_instance = 0.5 / float(np.median(view.sizes))
    fitted = [(scorers, _mean_chances(scorers, bags)) for scorers in smooth] + [
        prototype_scorers(mixture, own, half_an_instance, responses)
        for mixture, own in zip(mixtures, shares, strict=True)
    ]
    return [scorers.calibrated(means, responses) for scorers, means in fitted]


def _importance(points: Points, smooth: list[Scorers]) -> Floats:
    """In proportion to each instance's largest part in any scorer's mean chance. Sums to 1."""
    chances = np.vstack([scorers.chances(points).reshape(-1, len(points)) for scorers in smooth])
    parts = (chances / chances.sum(axis=1, keepdims=True)).max(axis=0).astype(np.float64)
    return parts / parts.sum()


def _mean_chances(scorers: Scorers, bags: WorkingSet) -> Floats:
    weighted = scorers.chances(bags.points).reshape(-1, len(bags.points))
    weighted *= bags.weights
    return bags.totals(weighted).reshape(*scorers.slopes.shape, -1)

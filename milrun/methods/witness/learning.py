"""Learning all the scorers of one space, in bounded memory and at most two readings of the bags."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Reals, evenly
from milrun.distances.view import BagView
from milrun.methods.witness.features import KernelFeatures, LinearFeatures, Mixture
from milrun.methods.witness.fitting import WorkingSet, blank_scorers, improved, prototype_scorers
from milrun.methods.witness.responses import Responses
from milrun.methods.witness.scorers import Scorers
from milrun.methods.witness.spaces import Points, Space, for_each_bag, read_points, size_limit

WORKING_INSTANCES = 24_000  # The working set holds so many instances of all the bags together.
LEAST_PER_BAG = 48  # It grows beyond that rather than hold fewer than these of a bag.
_MIXTURES = 2  # From different starts, since one may miss a rare kind of instance.
_PROTOTYPES = 64
_MOST_ODDS = 500  # The most novel instances are so many times as likely to be kept as the least.


@dataclass(frozen=True)
class Effort:
    """How much work the scorers get. `witness` gives them more than `auto`, which has other members."""

    ranked_values: int  # Data with at most so many values is also learnt on its features' ranks.
    placed_values: int  # Instances times principal axes, which decides how many axes are kept.
    fewest_axes: int
    overrun: int  # Bags that fill up to so many working sets are held whole, which saves a second reading.
    clustered: int  # The most instances of whole bags that the prototypes are learnt from.
    looks: tuple[int, int]  # The most values of one bag that its first and its second sample are drawn from.
    evaluations: int  # Of the loss, in the descent.
    descent_work: int  # A budget of evaluations x instances x responses, which can halve the evaluations.


def learn_scorers(
    view: BagView,
    space: Space,
    sample: Floats,
    responses: Responses,
    effort: Effort,
    rng: np.random.Generator,
) -> list[tuple[Scorers, Floats]]:
    """Learn each kind of scorer, and give it with its held-out margins: (responses, members, bags)."""
    limit = max(LEAST_PER_BAG, size_limit(view.sizes, WORKING_INSTANCES))
    if view.sizes.sum() <= effort.overrun * WORKING_INSTANCES:
        limit = max(limit, int(view.sizes.max()))
    complete = limit >= view.sizes.max()
    novelty = None if complete else Novelty.learn(space.apply(sample), rng)
    seed = int(rng.integers(2**31))
    first_look, second_look = (max(limit, values // view.n_features) for values in effort.looks)

    def drawn(bag: int, points: Points, smooth: list[Scorers]) -> tuple[Points, Floats]:
        if novelty is None or len(points) <= limit:
            return points, np.full(len(points), 1 / len(points))
        importance = novelty.importance(points) + (2 * _importance(points, smooth) if smooth else 0)
        return draw(points, importance, limit, np.random.default_rng([seed, bag, len(smooth)]))

    def first_sample(bag: int) -> tuple[Points, Floats]:
        return drawn(bag, read_points(view, bag, [space], first_look)[0], [])

    bags = WorkingSet.of(for_each_bag(view, first_sample))
    # A sample of large bags holds their rare kinds of instance, which thinning it again would lose.
    some = evenly(len(bags.points), effort.clustered if complete else len(bags.points))
    mixtures = [
        Mixture.learn(bags.points[some], bags.weights[some], _PROTOTYPES, 6, rng) for _ in range(_MIXTURES)
    ]
    affordable = max(
        effort.descent_work // (len(bags.points) * len(responses.values)), effort.evaluations // 2
    )
    evaluations = min(effort.evaluations, affordable) if complete else effort.evaluations * 2 // 3
    centres = np.vstack([mixture.centres for mixture in mixtures])
    smooth = []
    for features in (LinearFeatures.learn(bags.points), KernelFeatures.learn(bags.points, centres)):
        blank = blank_scorers(features, features.apply(centres).shape[1], responses)
        smooth.append(improved(blank, bags, responses, evaluations))

    if complete:
        shares = [bags.totals(mixture.apply(bags.points).T * bags.weights) for mixture in mixtures]
    else:

        def reread(bag: int) -> tuple[tuple[Points, Floats], list[Floats]]:
            """Score the bag's instances, and draw its sample again to hold those rated highly."""
            (points,) = read_points(view, bag, [space], second_look)
            masses = [mixture.apply(points).mean(axis=0, dtype=np.float64) for mixture in mixtures]
            return drawn(bag, points, smooth), masses

        samples, by_bag = zip(*for_each_bag(view, reread), strict=True)
        bags = WorkingSet.of(samples)
        shares = [np.column_stack(masses) for masses in zip(*by_bag, strict=True)]
        smooth = [improved(scorers, bags, responses, effort.evaluations // 2) for scorers in smooth]

    half_an_instance = 0.5 / float(np.median(view.sizes))
    fitted = [(scorers, _mean_chances(scorers, bags)) for scorers in smooth] + [
        prototype_scorers(mixture, masses, half_an_instance, responses)
        for mixture, masses in zip(mixtures, shares, strict=True)
    ]
    return [scorers.calibrated(means, responses) for scorers, means in fitted]


def _importance(points: Points, smooth: list[Scorers]) -> Floats:
    """Weigh each instance by its largest part in any scorer's mean chance. The weights sum to 1."""
    chances = np.vstack([scorers.chances(points).reshape(-1, len(points)) for scorers in smooth])
    parts = (chances / chances.sum(axis=1, keepdims=True)).max(axis=0).astype(np.float64)
    return parts / parts.sum()


def _mean_chances(scorers: Scorers, bags: WorkingSet) -> Floats:
    weighted = scorers.chances(bags.points).reshape(-1, len(bags.points))
    weighted *= bags.weights
    return bags.totals(weighted).reshape(*scorers.slopes.shape, -1)


def draw(points: Points, importance: Reals, limit: int, rng: np.random.Generator) -> tuple[Points, Floats]:
    """Draw `limit` of a larger bag's points, with weights, by priority sampling (Duffield et al.).

    The most important points are sure to be kept, and stand for themselves alone. Others are kept by chance
    and stand for many, so a weighted mean over the sample estimates the mean over the bag.
    """
    priorities = importance / (1 - rng.random(len(points)))
    order = np.argsort(-priorities, kind="stable")
    weights = np.maximum(1, priorities[order[limit]] / importance[order[:limit]])
    return points[order[:limit]], weights / weights.sum()


@dataclass(frozen=True, eq=False)
class Novelty:
    """An importance that needs no labels: the rarer an instance's like, the higher."""

    background: Mixture
    usual: Points  # The novelty of a sample of instances, ascending.

    @classmethod
    def learn(cls, sample: Points, rng: np.random.Generator) -> Novelty:
        background = Mixture.learn(sample, np.ones(len(sample), np.float32), 16, 4, rng)
        return cls(background, np.sort(background.novelty(sample)))

    def importance(self, points: Points) -> Floats:
        """Weigh each point by its novelty. The weights sum to 1."""
        as_novel = 1 - np.searchsorted(self.usual, self.background.novelty(points)) / len(self.usual)
        odds = 1 / (as_novel + 1 / _MOST_ODDS)
        return odds / odds.sum()

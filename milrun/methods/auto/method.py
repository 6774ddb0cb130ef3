"""Wang & Zucker's proposed union of lazy and eager learners, with scorers of single instances among them.

Every member predicts training bags that it has not seen, and its share of the vote follows from its errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import BagSource
from milrun.core.outputs import Output
from milrun.core.state import saved
from milrun.core.threads import one_blas_thread
from milrun.distances.view import BagView
from milrun.methods.auto.kernels import Profiler
from milrun.methods.auto.voters import (
    Voter,
    forest_member,
    kernel_members,
    landmark_count,
    mean_member,
    naive_bayes_member,
)
from milrun.methods.base import ClasswiseModel, Method, Model, Natural, Training
from milrun.methods.witness.learning import Effort
from milrun.methods.witness.method import Witness, Witnesses, learn_witnesses
from milrun.methods.witness.responses import Responses, output_from
from milrun.methods.witness.spaces import for_each_bag, sample_instances
from milrun.methods.witness.voting import SHARPNESS, share_lines, vote_shares

_QUICK = Effort(
    ranked_values=0,
    placed_values=2_000_000,
    fewest_axes=64,
    overrun=2,
    clustered=6000,
    looks=(1_500_000, 6_000_000),
    evaluations=30,
    descent_work=1_500_000,
)
_KERNEL_PRIOR = 0.5  # The kernels are several and alike, and must not outnumber the others.
_HALF_TRUSTED = 100  # With so many bags, held-out errors sway the vote half as much as with plenty.


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(Method):
    """Learners on single instances and on whole bags, each weighted by its error on held-out training bags.

    seed: of the inner folds, the random directions, and the samples of large bags and of large training sets.
    """

    seed: Natural = 0

    revision = 3
    streams = True
    scores_instances = True
    keeps_instances = True

    @one_blas_thread()  # Last bits differ with the threads, and a fit would magnify them.
    def learn(self, training: Training) -> Model:
        view, rng = training.view, np.random.default_rng(self.seed)
        responses, (sample, owners) = Responses.of(training, rng), sample_instances(view, rng)
        witnesses, by_scorers = learn_witnesses(training, responses, sample, owners, _QUICK, rng)
        counts = _are_counts(view, sample)
        kernels = kernel_members(view, responses, Profiler.learn(view, sample, owners, counts, rng), rng)
        kinds = [kernels, mean_member(view, responses)]
        if not responses.binary:
            kinds.append(forest_member(view, responses, rng))
        elif counts:
            kinds.append(naive_bayes_member(view, responses, sample))

        # The scorers have voted among themselves, and now count as one member.
        by_kind = [witnesses.shares[:, None] @ by_scorers, *(kind.held_out for kind in kinds)]
        held_out, sizes = np.hstack(by_kind), [table.shape[1] for table in by_kind]
        priors = np.repeat([1, *(_KERNEL_PRIOR if kind is kernels else 1 for kind in kinds)], sizes)
        shares = cautious_shares(held_out, responses, priors)
        scorers_share, *others = np.hsplit(shares, np.cumsum(sizes)[:-1])
        voters = [kind.weighted(part) for kind, part in zip(kinds, others, strict=True)]
        scorers_shares = scorers_share * witnesses.shares
        names = witnesses.names + [name for kind in kinds for name in kind.names]
        description = share_lines(names, np.hstack([scorers_shares, *others]).mean(axis=0))
        return _Ensemble(witnesses, scorers_shares, voters, description)

    def workload(self, bags: BagSource) -> float:
        """Add the kernels' work, which grows with the landmarks, to a third of the work of `witness`."""
        landmarks = landmark_count(len(bags), bags.n_features)
        return Witness().workload(bags) / 3 + len(bags) * landmarks**2 / 2000

    def working_memory(self, bags: BagSource) -> int:
        """Add each bag's profiles and one kernel's tables to what the scorers need."""
        each_bag = 50 * landmark_count(len(bags), bags.n_features) + 100 * bags.n_features + 20_000
        return Witness().working_memory(bags) + len(bags) * each_bag


def cautious_shares(held_out: Floats, responses: Responses, priors: Floats) -> Floats:
    """Share out the vote, and stay near the `priors` where the target is weak or the bags are few.

    The members' held-out errors then differ mostly by chance. So stacking gets only the share of the variance
    that the best member explains, and both parts of the vote heed the errors less with fewer bags.
    """
    constant = responses.values.mean(axis=1)[:, None, None]
    least = (responses.errors(held_out) ** 2).sum(axis=2).min(axis=1, keepdims=True)
    explained = np.clip(1 - least / ((responses.errors(constant) ** 2).sum(axis=2) + 1e-12), 0, 1)
    trust = held_out.shape[2] / (held_out.shape[2] + _HALF_TRUSTED)
    return vote_shares(held_out, responses, trust * explained, priors, trust * SHARPNESS)


def _are_counts(view: BagView, sample: Floats) -> bool:
    """Tell whether the features look like counts or fingerprints: never negative, and mostly zero."""
    return bool(view.summaries.lows.min() >= 0 and 0.5 < np.mean(sample == 0) < 1)


@saved
@dataclass(frozen=True, eq=False)
class _Ensemble(ClasswiseModel):
    """The members' weighted vote. Each bag is judged alone, so no other query bag bears on it."""

    witnesses: Witnesses
    scorers_shares: Floats  # (responses, the witnesses' members): of the whole vote.
    voters: list[Voter]
    description: list[str]

    def predict(self, query: BagView) -> Output:
        def vote(bag: int) -> Floats:
            by_scorers = (self.scorers_shares * self.witnesses.estimates(query, bag)).sum(axis=1)
            return by_scorers + sum(voter.vote(query, bag) for voter in self.voters)

        return output_from(self.witnesses.link, np.array(for_each_bag(query, vote)))

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        """Score the instances by the instance scorers alone, as no other member judges single instances."""
        return self.witnesses.score_instances_by_class(query)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return self.description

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
from milrun.methods.auto import members
from milrun.methods.base import ClasswiseModel, Method, Model, Natural, Training
from milrun.methods.linear.witness.blending import share_lines, vote_shares
from milrun.methods.linear.witness.method import Witness, Witnesses, learn_witnesses
from milrun.methods.linear.witness.responses import Responses, output_from
from milrun.methods.linear.witness.spaces import for_each_bag, sample_instances

# A similarity is four members, one at each penalty. These count for several too, so as not to be outnumbered.
_SCORER_PRIOR, _FOREST_PRIOR = 2.0, 16.0


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(Method):
    """Learners on single instances and on whole bags, each weighted by its error on held-out training bags.

    seed: of the inner folds, the random directions, and the samples of large bags and of large training sets.
    """

    seed: Natural = 0

    revision = 2
    streams = True
    scores_instances = True
    keeps_instances = True

    @one_blas_thread()  # Last bits differ with the threads, and a fit would magnify them.
    def learn(self, training: Training) -> Model:
        view, rng = training.view, np.random.default_rng(self.seed)
        responses, (sample, owners) = Responses.of(training, rng), sample_instances(view, rng)
        witnesses, by_scorers = learn_witnesses(training, responses, sample, owners, rng)
        kinds = [
            members.similarity_members(view, responses, sample, rng),
            members.mean_members(view, responses),
        ]
        priors = [_SCORER_PRIOR, 1.0, 1.0]
        if not responses.binary:
            kinds.append(members.forest_member(view, responses, rng))
            priors.append(_FOREST_PRIOR)

        held_out = [by_scorers, *(kind.held_out for kind in kinds)]
        counts = [own.shape[1] for own in held_out]
        shares = vote_shares(np.hstack(held_out), responses, np.repeat(priors, counts))
        scorers_shares, *others = np.hsplit(shares, np.cumsum(counts)[:-1])
        voters = [kind.weighted(own) for kind, own in zip(kinds, others, strict=True)]
        names = witnesses.names + [name for kind in kinds for name in kind.names]
        return _Ensemble(witnesses, scorers_shares, voters, share_lines(names, shares.mean(axis=0)))

    def workload(self, bags: BagSource) -> float:
        """The pairs of instances and of bags are bounded for each bag, and cost about as much again."""
        return Witness().workload(bags) + len(bags) * min(len(bags), members.MOST_LANDMARKS)

    def own_memory(self, bags: BagSource) -> int:
        """Beside the scorers' needs: each bag's comparison with each landmark, and a ridge's work on it."""
        return Witness().own_memory(bags) + 300 * len(bags) * min(len(bags), members.MOST_LANDMARKS)


@saved
@dataclass(frozen=True, eq=False)
class _Ensemble(ClasswiseModel):
    witnesses: Witnesses
    scorers_shares: Floats  # (responses, the witnesses' members): of the whole vote.
    voters: list[members.Voter]
    description: list[str]

    def predict(self, query: BagView) -> Output:
        def vote(bag: int) -> Floats:
            by_scorers = (self.scorers_shares * self.witnesses.estimates(query, bag)).sum(axis=1)
            return by_scorers + sum(voter.vote(query, bag) for voter in self.voters)

        return output_from(self.witnesses.link, np.array(for_each_bag(query, vote)))

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        """From the members that score instances, weighted among themselves as in `witness`."""
        return self.witnesses.score_instances_by_class(query)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return self.description

"""1-NN, pooled over a group: a baseline of Samsudin & Bradley, who give it one sample.

Each sample votes for the class of its nearest training sample, and the group takes the majority.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.spatial import KDTree

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.distances.exact import all_distances, paired_distances
from milrun.distances.measures import Distance
from milrun.distances.view import BagView
from milrun.methods.base import Model, Training
from milrun.methods.pooled.sums import ROUNDING, PooledMethod, PooledModel, labelled_samples

_TREE_FEATURES = 8  # Up to here a k-d tree beats comparing all pairs, and by far on large data.


@dataclass(kw_only=True, eq=False, repr=False)
class NearestNeighbour(PooledMethod):
    """1-NN: each sample of a bag votes for the class of its nearest training sample.

    An even vote goes to the class whose voters' distances have the smaller sum.

    share_ties: equally near training samples share a vote. Without it, the earliest takes it.
    """

    share_ties: bool | None = None  # Off is None, which is no part of a run's key.

    tuning_grid: ClassVar = {"scaling": ["none", "standard"]}
    pairwise = True
    keeps_instances = True

    @classmethod
    def reconcile(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {"share_ties": given.get("share_ties") or None}

    def learn(self, training: Training) -> Model:
        samples, classes, columns = labelled_samples(training)
        bags = Bags(samples, training.view.bags.offsets)
        return NearestSamples(classes, training.n_classes, bags, columns, bool(self.share_ties))


@saved_as("NearestSamples")
@dataclass(frozen=True, eq=False)
class NearestSamples(PooledModel):
    bags: Bags
    columns: Ints  # Each training sample's class, as a position in `classes`.
    share_ties: bool = False

    @cached_property
    def by_class(self) -> Bags:
        order = np.argsort(self.columns, kind="stable")
        return Bags.from_sizes(self.bags.instances[order], np.bincount(self.columns))

    @cached_property
    def trees(self) -> list[KDTree] | None:
        return (
            [KDTree(samples) for samples in self.by_class] if self.bags.n_features <= _TREE_FEATURES else None
        )

    def summands(self, samples: Floats) -> Floats:
        """Give a vote for each class, then the voter's distance for each."""
        return self._votes(samples, self._distances_to_classes(samples))

    def _votes(self, samples: Floats, distances: Floats) -> Floats:
        nearest = distances.min(axis=1, keepdims=True)
        votes = (distances == nearest).astype(np.float64)
        if len(tied := np.flatnonzero(votes.sum(axis=1) > 1)):
            votes[tied] = self._from_all_distances(samples[tied], self._tied_votes)
        return np.hstack([votes, votes * nearest])

    def _tied_votes(self, distances: Floats) -> Floats:
        classes = np.eye(len(self.classes))[self.columns]
        if not self.share_ties:
            return classes[distances.argmin(axis=1)]
        counts = (distances == distances.min(axis=1, keepdims=True)) @ classes
        return counts / counts.sum(axis=1, keepdims=True)

    def support(self, samples: Floats) -> Floats:
        """Give minus the distance to each class, in units in which the best class leads by 0 to 1."""
        distances = self._distances_to_classes(samples)
        unit = np.sort(distances, axis=1)[:, :2].sum(axis=1, keepdims=True)
        return -distances / np.where(unit > 0, unit, 1)

    def decided_by_order(self, query: BagView) -> int:
        if self.share_ties:
            return 0
        bags, distances = query.bags, self._distances_to_classes(query.bags.instances)
        ordered, shared = (
            self.choose(np.add.reduceat(model._votes(bags.instances, distances), bags.starts), bags.sizes)
            for model in (self, replace(self, share_ties=True))
        )
        return int((ordered != shared).sum())

    def _distances_to_classes(self, samples: Floats) -> Floats:
        if self.trees is None:
            return Distance().between(Bags.singletons(samples), self.by_class)[0]
        rows = np.arange(len(samples))
        return np.column_stack(
            [paired_distances(samples, rows, t.data, t.query(samples)[1]) for t in self.trees]
        )

    def _from_all_distances(self, samples: Floats, answer: Callable[[Floats], Floats]) -> Floats:
        """Answer for each sample from its distances to all training samples. Repeats are measured once."""
        distinct, which = np.unique(samples, axis=0, return_inverse=True)
        step = max(1, (1 << 22) // len(self.columns))
        parts = np.split(distinct, range(step, len(distinct), step))
        return np.vstack([answer(all_distances(part, self.bags.instances)) for part in parts])[which.ravel()]

    def decide(self, sums: Floats, sizes: Ints) -> Output:
        votes, distances = np.hsplit(sums, 2)
        leading = votes >= votes.max(axis=1, keepdims=True) - ROUNDING
        chosen = np.where(leading, distances, np.inf).argmin(axis=1)
        return self.verdicts(self.classes[chosen], votes / sizes[:, None])

    def leads(self, summands: Floats, size: int, label: int, rival: int) -> Floats:
        return summands[:, self.column(label)] - summands[:, self.column(rival)] - 2 * ROUNDING

    def explain(self, query: BagView) -> list[list[Evidence]]:
        return [self._closest_voters(bag) for bag in query.bags]

    def _closest_voters(self, bag: Floats) -> list[Evidence]:
        """Give each class's votes, with the closest pair of samples among them."""
        votes, distances = np.hsplit(self.summands(bag), 2)
        reasons = []
        for column in np.flatnonzero(votes.any(axis=0)):
            voter = int(np.where(votes[:, column], distances.sum(axis=1), np.inf).argmin())
            rows = np.flatnonzero(self.columns == column)
            row = rows[all_distances(bag[[voter]], self.bags.instances[rows]).argmin()]
            owner, total = int(self.bags.owners[row]), votes[:, column].sum()
            values = {
                "votes": float(total) if self.share_ties else int(total),
                "distance": float(distances[voter].sum()),
            }
            place = (voter, owner, int(row - self.bags.starts[owner]))
            reasons.append(Evidence("closest voter", int(self.classes[column]), *place, values))
        return reasons

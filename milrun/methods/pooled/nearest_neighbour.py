"""The nearest training sample, pooled over a group by a vote."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.spatial import KDTree

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.distances.exact import all_distances, paired_distances
from milrun.distances.measures import Distance
from milrun.distances.view import BagView
from milrun.methods.base import Model, Training
from milrun.methods.pooled.sums import PooledMethod, PooledModel, labelled_samples

_TREE_FEATURES = 8  # Up to here a k-d tree beats comparing all pairs, and by far on large data.


@dataclass(kw_only=True, eq=False, repr=False)
class NearestNeighbour(PooledMethod):
    """1-NN: each sample of a bag votes for the class of its nearest training sample.

    An even vote goes to the class whose voters' distances have the smaller sum.
    """

    tuning_grid: ClassVar = {"scaling": ["none", "standard"]}
    pairwise = True

    def learn(self, training: Training) -> Model:
        samples, classes, columns = labelled_samples(training)
        by_class = Bags.from_sizes(samples[np.argsort(columns, kind="stable")], np.bincount(columns))
        trees = [KDTree(own) for own in by_class] if by_class.n_features <= _TREE_FEATURES else None
        return _Samples(classes, training.n_classes, training.view.bags, columns, by_class, trees)


@dataclass(frozen=True, eq=False)
class _Samples(PooledModel):
    bags: Bags
    columns: Ints
    by_class: Bags
    trees: list[KDTree] | None

    def summands(self, samples: Floats) -> Floats:
        """A vote for each class, then the voter's distance for each."""
        distances = self._distances_to_classes(samples)
        chosen, nearest = distances.argmin(axis=1), distances.min(axis=1, keepdims=True)
        tied = np.flatnonzero((distances == nearest).sum(axis=1) > 1)
        chosen[tied] = self.columns[self._nearest_rows(samples[tied])]
        votes = chosen[:, None] == np.arange(len(self.classes))
        return np.hstack([votes, votes * nearest])

    def _distances_to_classes(self, samples: Floats) -> Floats:
        if self.trees is None:
            return Distance().between(Bags.singletons(samples), self.by_class)[0]
        rows = np.arange(len(samples))
        return np.column_stack(
            [paired_distances(samples, rows, t.data, t.query(samples)[1]) for t in self.trees]
        )

    def _nearest_rows(self, samples: Floats) -> Ints:
        """Each one's nearest training sample, the earliest on a tie."""
        distinct, which = np.unique(samples, axis=0, return_inverse=True)
        rows, step = np.empty(len(distinct), dtype=np.intp), max(1, (1 << 22) // len(self.columns))
        for start in range(0, len(distinct), step):
            part = slice(start, start + step)
            rows[part] = all_distances(distinct[part], self.bags.instances).argmin(axis=1)
        return rows[which.ravel()]

    def decide(self, sums: Floats, sizes: Ints) -> Output:
        votes, distances = np.hsplit(sums, 2)
        leading = votes == votes.max(axis=1, keepdims=True)
        chosen = np.where(leading, distances, np.inf).argmin(axis=1)
        return self.verdicts(self.classes[chosen], votes / sizes[:, None])

    def leads(self, summands: Floats, size: int, label: int, rival: int) -> Floats:
        return summands[:, self.column(label)] - summands[:, self.column(rival)]

    def explain(self, query: BagView) -> list[list[Evidence]]:
        return [self._closest_voters(bag) for bag in query.bags]

    def _closest_voters(self, bag: Floats) -> list[Evidence]:
        """Each class's votes, with the closest pair of samples among them."""
        votes, distances = np.hsplit(self.summands(bag), 2)
        reasons = []
        for column in np.flatnonzero(votes.any(axis=0)):
            voter = int(np.where(votes[:, column], distances[:, column], np.inf).argmin())
            row = self._nearest_rows(bag[[voter]])[0]
            owner = int(self.bags.owners[row])
            values = {"votes": int(votes[:, column].sum()), "distance": float(distances[voter, column])}
            place = (voter, owner, int(row - self.bags.starts[owner]))
            reasons.append(Evidence("closest voter", int(self.classes[column]), *place, values))
        return reasons

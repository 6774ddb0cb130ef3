"""The members that learn from labels, and so are fitted once for each inner fold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from milrun.bags import Bags, Floats, Ints
from milrun.methods.forest import Forest
from milrun.methods.miles import even_sample
from milrun.methods.svm import balancing_weights

SUMMARY_TREES = 40
INSTANCE_TREES = 12
WITNESS_ROUNDS = 2
MOST_INSTANCES = 4000  # That a forest learns from. It scores them all.


@dataclass(frozen=True, eq=False)
class Forests:
    summaries: Forest
    instances: Forest  # Each instance has its bag's label.
    witnesses: Forest  # Only the most telling instance of each bag has; the others are one more class.

    @classmethod
    def grow(cls, bags: Bags, summaries: Floats, labels: Ints, n_classes: int, seed: int) -> Forests:
        weights, owners = balancing_weights(labels), bags.owners
        sample = even_sample(bags, max(MOST_INSTANCES, len(bags)), np.random.default_rng(seed))
        shares = weights[owners[sample]] / np.bincount(owners[sample])[owners[sample]]
        options = {"max_features": min(bags.n_features // 2 + 1, 30), "min_samples_leaf": 5}

        def forest(rows: Ints, classes: Ints, weights: Floats) -> Forest:
            return Forest.grow(
                bags.instances[rows], classes, weights, n_classes + 1, INSTANCE_TREES, seed, **options
            )

        first = last = forest(sample, labels[owners[sample]], shares)
        for _ in range(WITNESS_ROUNDS):
            support = last.shares(bags.instances)[np.arange(len(owners)), labels[owners]]
            chosen = np.lexsort((-support, owners))[bags.starts]
            others = ~np.isin(sample, chosen)
            last = forest(
                np.concatenate([chosen, sample[others]]),
                np.concatenate([labels, np.full(others.sum(), n_classes)]),
                np.concatenate([weights, shares[others]]),
            )
        return cls(Forest.grow(summaries, labels, weights, n_classes, SUMMARY_TREES, seed), first, last)

    def votes(self, bags: Bags, summaries: Floats) -> dict[str, Floats]:
        """Each forest's support for each class: shape (bags, classes)."""
        everyone, witnesses = (f.shares(bags.instances)[:, :-1] for f in (self.instances, self.witnesses))
        return {
            "summary forest": self.summaries.shares(summaries),
            "instance forest": np.add.reduceat(everyone, bags.starts) / bags.sizes[:, None],
            "witness forest": np.maximum.reduceat(witnesses, bags.starts),
        }

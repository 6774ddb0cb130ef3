"""Pruning, as Wang & Zucker (2000, section 4.3) propose.

Most instances of a positive bag are negative, and draw negative queries to it. Those that look so are
removed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints, digest_arrays
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.core.targets import Classes
from milrun.distances.measures import Distance
from milrun.distances.view import BagView, Corpus
from milrun.methods.base import Model, Training
from milrun.methods.instance_scores import NEIGHBOURS, leaning

_BATCH_DISTANCES = 1 << 22

# The settings of a grid meet the same fold in turn, and so share its pruned bags and their matrices.
_last_pruning: WeakKeyDictionary[Corpus, tuple[tuple[str, str], BagView, Ints]] = WeakKeyDictionary()


def learn_pruned(memorise: Callable[[Training], Model], training: Training) -> Model:
    if not isinstance(training.target, Classes):
        raise UserError("prune needs two classes, and the target is a number. Leave it out.")
    if training.n_classes > 2:
        raise UserError(f"prune needs two classes, and there are {training.n_classes}. Leave it out.")
    view = training.view
    key = (view.scale.key, digest_arrays(view.positions, training.labels))
    last = _last_pruning.get(view.corpus)
    if last is None or last[0] != key:
        last = _last_pruning[view.corpus] = (key, *_prune(view, training.labels))
    _, pruned, places = last
    model = memorise(replace(training, view=pruned))
    sizes = view.corpus.bags.sizes[view.positions]
    return Pruned(
        model, places, pruned.corpus.bags.starts, int(sizes.sum()) - len(places), int(sizes @ training.labels)
    )


def _prune(view: BagView, labels: Ints) -> tuple[BagView, Ints]:
    """Give the pruned bags, and each kept instance's position in its original bag."""
    kept = np.flatnonzero(instances_to_keep(view.bags, labels, view.resources.cores))
    original = view.corpus.bags.take(view.positions)
    pruned = Bags.from_sizes(original.instances[kept], np.bincount(original.owners[kept]))
    return Corpus(pruned, view.resources).view().under(view.scale), kept - original.starts[pruned.owners]


def instances_to_keep(bags: Bags, labels: Ints, n_jobs: int = 1) -> Bools:
    """Mark all but the positive bags' instances that lie nearer to negative bags than to other positive.

    Each positive bag keeps its most positive instance, since one of them must be the cause of its label.
    """
    positive = labels == 1
    neighbours = min(NEIGHBOURS, int(positive.sum()) - 1, int((~positive).sum()))
    if neighbours == 0:
        return np.ones(len(bags.instances), dtype=bool)
    rows, leanings = np.flatnonzero(positive[bags.owners]), np.zeros(len(bags.instances))
    step = max(1, _BATCH_DISTANCES // len(bags))
    for batch in np.split(rows, range(step, len(rows), step)):
        distances = Distance().between(Bags.singletons(bags.instances[batch]), bags, n_jobs)[0]
        distances[np.arange(len(batch)), bags.owners[batch]] = np.inf
        leanings[batch] = leaning(distances, positive, neighbours)
    best_of_bag = np.maximum.reduceat(leanings, bags.starts)[bags.owners]
    return (leanings >= 0) | (leanings == best_of_bag)


@saved_as("Pruned")
@dataclass(frozen=True, eq=False)
class Pruned(Model):
    model: Model
    places: Ints  # Each kept instance's position in its original bag.
    starts: Ints  # Of each bag in `places`.
    removed: int
    examined: int

    def predict(self, query: BagView) -> Output:
        return self.model.predict(query)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        return [list(map(self._in_original_bag, reasons)) for reasons in self.model.explain(query)]

    def score_instances(self, query: BagView) -> list[Floats]:
        return self.model.score_instances(query)

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        return self.model.score_instances_by_class(query)

    def decided_by_order(self, query: BagView) -> int:
        return self.model.decided_by_order(query)

    def _in_original_bag(self, reason: Evidence) -> Evidence:
        if reason.train_bag is None or reason.train_instance is None:
            return reason
        return replace(
            reason, train_instance=int(self.places[self.starts[reason.train_bag] + reason.train_instance])
        )

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        line = (
            f"Pruned {self.removed:,} of the {self.examined:,} instances in the {classes[1]} training bags."
        )
        return [line, *self.model.describe(features, classes)]

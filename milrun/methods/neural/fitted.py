"""Trained networks, as arrays. They see every instance, and need neither PyTorch nor a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Reals
from milrun.core.outputs import Output
from milrun.core.state import saved_as
from milrun.core.threads import run_tasks
from milrun.distances.view import BagView
from milrun.methods.base import ClasswiseModel
from milrun.methods.losses import Link
from milrun.methods.neural.network import ROWS_AT_ONCE, Inputs, Pooling, forward, pool


@saved_as("AttentionNetwork")
@dataclass(frozen=True, eq=False)
class Network:
    weights: dict[str, Reals]
    epoch: int


@saved_as("AttentionModel")
@dataclass(frozen=True, eq=False)
class Fitted(ClasswiseModel):
    link: Link
    inputs: Inputs
    pooling: Pooling
    networks: list[Network]

    def predict(self, query: BagView) -> Output:
        margins = run_tasks(lambda bag: self._read(query, bag)[0], range(len(query)), query.resources.cores)
        return self.link.output(np.array(margins))

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        """The margin of a bag of that instance alone. Attention says that one matters, but not which way."""
        return run_tasks(lambda bag: self._read(query, bag)[1], range(len(query)), query.resources.cores)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return [
            f"A network of {sum(array.size for array in network.weights.values()):,} weights with "
            f"{self.pooling} pooling, as it was after epoch {network.epoch}."
            for network in self.networks
        ]

    def _read(self, query: BagView, bag: int) -> tuple[Floats, Floats]:
        """The bag's margins and its instances', averaged over the networks."""
        instances = query.pool.source[query.positions[bag]]
        attention = np.empty((len(self.networks), len(instances)))
        margins = np.empty((*attention.shape, self.link.width))
        for first in range(0, len(instances), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            prepared = self.inputs.prepare(instances[rows], query.scale)
            for k, network in enumerate(self.networks):
                attention[k, rows], margins[k, rows] = forward(np, network.weights, prepared)
        pooled = np.mean([pool(np, self.pooling, *own) for own in zip(attention, margins, strict=True)], 0)
        return pooled, margins.mean(axis=0)

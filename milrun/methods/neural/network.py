"""The attention network, and the model that predicts with it.

The arithmetic is written once for NumPy's arrays and PyTorch's tensors: `xp` is either library.
Ilse et al. pool the instances' hidden vectors and give the result to a linear classifier. Here the classifier
comes first, which is the same function, and leaves only a few numbers for each instance to be pooled.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le, Lt

from milrun.core.arrays import Floats, Reals
from milrun.core.outputs import Output
from milrun.core.state import saved_as
from milrun.core.threads import run_tasks
from milrun.distances.scaling import Scale, ScalingName
from milrun.distances.view import BagView
from milrun.methods.base import ClasswiseModel, Count, Method, Natural, Positive
from milrun.methods.losses import Link

Pooling = Literal["attention", "max", "mean"]
Weights = Mapping[str, Any]  # By layer, a matrix (inputs, outputs) and its "LAYER_bias".

STOPPING_FOLDS = 5  # A network holds one of these out, to know when to stop.
ROWS_AT_ONCE = 1024
_FARTHEST_INPUT = 1e6  # Beyond this the network has long been saturated, and float32 could overflow.


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkMethod(Method):
    """The settings of the network and of its training. `ABMIL` describes them."""

    scaling: ScalingName = "standard"
    pooling: Pooling = "attention"
    hidden: Count = 512
    attention: Count = 256
    dropout: Annotated[float, Ge(0), Lt(1)] = 0.25
    learning_rate: Positive = 1e-3
    weight_decay: Annotated[float, Ge(0)] = 1e-4
    batch_size: Count = 8
    instances: Count = 128
    epochs: Count = 100
    patience: Count = 10
    networks: Annotated[int, Ge(1), Le(STOPPING_FOLDS)] = 1
    seed: Natural = 0

    def layer_shapes(self, n_features: int, n_margins: int) -> dict[str, tuple[int, int]]:
        shapes = {"hidden": (n_features, self.hidden), "classifier": (self.hidden, n_margins)}
        if self.pooling == "attention":
            gated = (self.hidden, self.attention)
            shapes |= {"content": gated, "gate": gated, "attention": (self.attention, 1)}
        return shapes


@saved_as("NetworkInputs")
@dataclass(frozen=True, eq=False)
class Inputs:
    """Centres the scaled features, and gives them a variance of 1 on average whatever the scaling."""

    centre: Floats
    unit: float

    @classmethod
    def of(cls, view: BagView) -> Inputs:
        whole = view.summaries.merged()
        return cls(whole.means[0], float(np.sqrt(whole.variances.mean())) or 1.0)

    def prepare(self, instances: Reals, scale: Scale) -> Reals:
        values = scale.apply_to(instances) - self.centre
        values /= self.unit
        return values.clip(-_FARTHEST_INPUT, _FARTHEST_INPUT, out=values).astype(np.float32)


def initial_weights(shapes: Mapping[str, tuple[int, int]], rng: np.random.Generator) -> dict[str, Reals]:
    """Draw weights uniformly within one over the root of a layer's inputs, as PyTorch's layers start."""
    weights = {}
    for layer, (inputs, outputs) in shapes.items():
        weights[layer] = (rng.uniform(-1, 1, (inputs, outputs)) / np.sqrt(inputs)).astype(np.float32)
        weights[f"{layer}_bias"] = np.zeros(outputs, np.float32)
    return weights


def forward(xp: Any, weights: Weights, instances: Any, dropout_mask: Any = None) -> tuple[Any, Any]:
    """Give each instance's attention before the softmax, and its row of margins."""

    def layer(name: str, inputs: Any) -> Any:
        return inputs @ weights[name] + weights[f"{name}_bias"]

    hidden = layer("hidden", instances).clip(min=0)
    if dropout_mask is not None:
        hidden = hidden * dropout_mask
    margins = layer("classifier", hidden)
    if "attention" not in weights:
        return xp.zeros_like(margins[:, 0]), margins
    gate = 0.5 + 0.5 * xp.tanh(0.5 * layer("gate", hidden))  # The sigmoid, which NumPy lacks.
    return layer("attention", xp.tanh(layer("content", hidden)) * gate)[:, 0], margins


def pool(xp: Any, pooling: Pooling, attention: Any, margins: Any) -> Any:
    """Give one bag's margins. Mean pooling is attention that is the same everywhere."""
    if pooling == "max":
        return xp.amax(margins, 0)
    shares = xp.exp(attention - attention.max())
    return shares @ margins / shares.sum()


@saved_as("AttentionNetwork")
@dataclass(frozen=True, eq=False)
class Network:
    weights: dict[str, Reals]
    epoch: int


@saved_as("AttentionModel")
@dataclass(frozen=True, eq=False)
class AttentionModel(ClasswiseModel):
    """Trained networks as arrays. They see every instance, and need neither PyTorch nor a GPU."""

    link: Link
    inputs: Inputs
    pooling: Pooling
    networks: list[Network]

    def predict(self, query: BagView) -> Output:
        margins = run_tasks(lambda bag: self._read(query, bag)[0], range(len(query)), query.resources.cores)
        return self.link.output(np.array(margins))

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        """Give the margin of each instance as a bag. Attention says that one matters, but not which way."""
        return run_tasks(lambda bag: self._read(query, bag)[1], range(len(query)), query.resources.cores)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return [
            f"A network of {sum(array.size for array in network.weights.values()):,} weights with "
            f"{self.pooling} pooling, as it was after epoch {network.epoch}."
            for network in self.networks
        ]

    def _read(self, query: BagView, bag: int) -> tuple[Floats, Floats]:
        """Give the bag's margins and its instances', averaged over the networks."""
        instances = query.read_unscaled(bag)
        attention = np.empty((len(self.networks), len(instances)))
        margins = np.empty((*attention.shape, self.link.width))
        for first in range(0, len(instances), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            prepared = self.inputs.prepare(instances[rows], query.scale)
            for k, network in enumerate(self.networks):
                attention[k, rows], margins[k, rows] = forward(np, network.weights, prepared)
        pooled = np.mean([pool(np, self.pooling, *one) for one in zip(attention, margins, strict=True)], 0)
        return pooled, margins.mean(axis=0)

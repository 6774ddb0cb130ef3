"""The network's arithmetic, written once for NumPy's arrays and PyTorch's tensors: `xp` is either library.

Ilse et al. pool the instances' hidden vectors and give the result to a linear classifier. Here the classifier
comes first, which is the same function, and leaves only a few numbers for each instance to be pooled.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from milrun.core.arrays import Floats, Reals
from milrun.core.state import saved_as
from milrun.distances.scaling import Scale
from milrun.distances.view import BagView

Pooling = Literal["attention", "max", "mean"]
Weights = Mapping[str, Any]  # By layer, a matrix (inputs, outputs) and its "LAYER_bias".

ROWS_AT_ONCE = 1024
_FARTHEST_INPUT = 1e6  # Beyond this the network has long been saturated, and float32 could overflow.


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
    """Uniform within one over the root of a layer's inputs, as PyTorch's linear layers start."""
    weights = {}
    for layer, (inputs, outputs) in shapes.items():
        weights[layer] = (rng.uniform(-1, 1, (inputs, outputs)) / np.sqrt(inputs)).astype(np.float32)
        weights[f"{layer}_bias"] = np.zeros(outputs, np.float32)
    return weights


def forward(xp: Any, weights: Weights, instances: Any, dropout_mask: Any = None) -> tuple[Any, Any]:
    """Each instance's attention before the softmax, shape (instances,), and margins, (instances, margins)."""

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
    """One bag's margins. Mean pooling is attention that is the same everywhere."""
    if pooling == "max":
        return xp.amax(margins, 0)
    shares = xp.exp(attention - attention.max())
    return shares @ margins / shares.sum()

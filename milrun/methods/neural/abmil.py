"""Attention-based multiple-instance learning (Ilse, Tomczak and Welling, 2018).

A small network turns each instance into a hidden vector h. A second gives it an attention,
a = w (tanh(V h) * sigmoid(U h)). The bag is the mean of its hidden vectors weighted by the softmax of a,
and a linear classifier reads that. All three are learnt together, from the bags' targets alone.
"""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.bags import BagSource
from milrun.methods.base import Model, Training
from milrun.methods.losses import Link
from milrun.methods.neural.devices import explaining_full_gpu, import_torch, torch_device
from milrun.methods.neural.network import STOPPING_FOLDS, AttentionModel, Inputs, NetworkMethod

_STARTS = 3
_NEAR_CHANCE = 0.95  # A held-out loss above this share of that of guessing.
_TORCH_BYTES = 300 * 10**6


@dataclass(kw_only=True, eq=False, repr=False)
class ABMIL(NetworkMethod):
    """Ilse et al.'s gated attention network. It reads one bag at a time. Training needs the extra `neural`.

    pooling: attention; or max or mean, which take the largest or the mean of the instances' own predictions.
    hidden: the width of the layer that each instance passes through.
    attention: the width of the gated attention.
    dropout: the share of the hidden layer that is switched off at random in training.
    learning_rate: Adam's step size.
    weight_decay: Adam's penalty on the squared weights.
    batch_size: the bags in one step.
    instances: the most of a bag's instances that one step sees. A quarter are those that mattered most
        when it was last seen, and the rest are drawn afresh. Predicting sees them all.
    epochs: the most passes over the training bags.
    patience: training stops after this many epochs with no gain on a fifth of the training bags, which is
        held out with its groups whole. The best epoch is kept. If that is near chance, it starts afresh,
        at most twice.
    networks: how many networks are averaged, up to 5. Each holds out another fifth.
    seed: of the first weights, the held-out bags, the samples and the dropout.
    """

    streams = True
    scores_instances = True
    uses_device = True
    # No tuning grid: `compare` would then train five networks for each of its points, in every fold.

    def require_libraries(self) -> None:
        import_torch()

    def learn(self, training: Training) -> Model:
        device = torch_device(training.resources.device)
        from milrun.methods.neural.trainer import Trainer

        inputs = Inputs.of(training.view)
        networks = []
        for k, split in enumerate(self._splits(training)):
            rng, tries = np.random.default_rng([self.seed, 1, k]), []
            # From some starts the attention turns away from the telling instances, and never comes back.
            for _ in range(_STARTS):
                with explaining_full_gpu("Lower abmil's batch_size or instances"):
                    tries.append(Trainer(self, training, inputs, device, rng).train(*split))
                if tries[-1][1] < _NEAR_CHANCE:
                    break
            networks.append(min(tries, key=lambda one: one[1])[0])
        return AttentionModel(Link.of(training.target), inputs, self.pooling, networks)

    def _splits(self, training: Training) -> list[tuple[Ints, Ints]]:
        """Give the bags to learn from and those to stop by, for each network."""
        folds = training.inner_folds(STOPPING_FOLDS, seed=self.seed)
        usable = [(learnt, held) for learnt, held in folds if training.target.subset(held).defect is None]
        everything = np.arange(len(training.target))  # Where too few bags leave none to hold out.
        return usable[: self.networks] or [(everything, everything)] * self.networks

    def workload(self, bags: BagSource) -> float:
        """Count three passes for a sampled instance, which goes forward and back, and one for a held-out."""
        sampled = np.minimum(bags.sizes, self.instances).sum()
        return float(3 * sampled + bags.n_instances / (STOPPING_FOLDS - 1))

    def working_memory(self, bags: BagSource) -> int:
        rows = self.batch_size * min(self.instances, int(bags.sizes.max()))
        values_per_row = 3 * bags.n_features + 6 * self.hidden + 12 * self.attention
        return _TORCH_BYTES + 4 * rows * values_per_row

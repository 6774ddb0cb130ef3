"""Training one network with PyTorch, until its loss on held-out bags stops falling.

PyTorch's own threads add in an order that depends on their number. So each runs on one, and the cores share
a batch in parts that do not depend on them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch

from milrun.core.arrays import Floats, Ints, Reals
from milrun.core.errors import UserError
from milrun.core.progress import progress
from milrun.core.threads import run_tasks
from milrun.methods.base import Training
from milrun.methods.losses import Link
from milrun.methods.neural.network import (
    ROWS_AT_ONCE,
    Inputs,
    Network,
    NetworkMethod,
    forward,
    initial_weights,
    pool,
)

Result = TypeVar("Result")

_SHARE_KEPT = 0.25
_PART_ROWS = 512  # About this many instances are worth a thread.
_LEAST_GAIN = 1e-3  # In the held-out loss of a bag. Smaller gains do not prolong training.


class Sampler:
    """Chooses the instances of a large bag that a training step sees.

    A plain sample would usually miss a few telling instances among thousands. So a bag keeps those that
    mattered most when it was last seen, and only the rest of each sample is drawn afresh.
    """

    def __init__(self, sizes: Ints, sample_size: int) -> None:
        self._sizes, self._sample_size = sizes, sample_size
        self._kept = [np.empty(0, np.intp)] * len(sizes)

    def draw(self, bag: int, rng: np.random.Generator) -> tuple[Ints, Reals]:
        """Draw rows of the bag, each with the number of instances that it stands for in pooling."""
        size, kept = int(self._sizes[bag]), self._kept[bag]
        if size <= self._sample_size:
            return np.arange(size), np.ones(size)
        others = np.delete(np.arange(size), kept)
        fresh = rng.choice(others, self._sample_size - len(kept), replace=False)
        counts = np.repeat([1, len(others) / len(fresh)], [len(kept), len(fresh)])
        return np.concatenate([kept, fresh]), counts

    def keep_best(self, bag: int, rows: Ints, importance: Reals) -> None:
        count = int(_SHARE_KEPT * self._sample_size)
        self._kept[bag] = rows[np.argsort(-importance, kind="stable")[:count]]


@dataclass(frozen=True, eq=False)
class _Part:
    """Some bags of a batch, with what was drawn for them."""

    bags: Ints
    rows: list[Ints]
    counts: list[Any]
    dropout_seed: int


class Trainer:
    def __init__(
        self,
        settings: NetworkMethod,
        training: Training,
        inputs: Inputs,
        device: str,
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.training, self.inputs = settings, training, inputs
        self.device, self.rng = device, rng
        self.source, self.link = training.view.source, Link.of(training.target)
        self.sampler = Sampler(training.view.sizes, settings.instances)
        start = initial_weights(settings.layer_shapes(training.view.n_features, self.link.width), rng)
        self.weights = {name: self._tensor(array).requires_grad_() for name, array in start.items()}
        self.optimiser = torch.optim.Adam(
            self.weights.values(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )

    def train(self, learnt: Ints, held: Ints) -> tuple[Network, float]:
        """Learn from the bags at `learnt`, and give the epoch that does best on those at `held`.

        With it comes its held-out loss, as a share of the loss of guessing.
        """
        threads = torch.get_num_threads()
        try:
            _set_up_thread()
            with torch.enable_grad():
                return self._train(learnt, held)
        finally:
            torch.set_num_threads(threads)
            torch.set_flush_denormal(False)

    def _train(self, learnt: Ints, held: Ints) -> tuple[Network, float]:
        settings, target = self.settings, self.training.target
        loss, held_loss = self.link.loss(target.subset(learnt)), self.link.loss(target.subset(held))
        # The loss is taken over every bag's latest margins. So class weights and Cox's risk sets are those
        # of all the bags, however small a batch is.
        latest = np.zeros((len(target), self.link.width))

        def slopes(bags: Ints, margins: Floats) -> Floats:
            latest[bags] = margins
            return loss(latest[learnt])[1][np.searchsorted(learnt, bags)] / settings.batch_size

        guessing = held_loss(latest[held])[0] / len(held)
        best, least, last_gain = None, np.inf, 0
        with progress(settings.epochs, "Training abmil", "epoch") as advance:
            for epoch in range(1, settings.epochs + 1):
                order = self.rng.permutation(learnt)
                for first in range(0, len(order), settings.batch_size):
                    self._step(order[first : first + settings.batch_size], slopes)
                margins = np.array(self._in_threads(self._whole_margins, held))
                value = held_loss(margins)[0] / len(held) if np.isfinite(margins).all() else np.inf
                if value < least - _LEAST_GAIN:
                    last_gain = epoch
                if value < least:
                    weights = {name: _array(tensor).copy() for name, tensor in self.weights.items()}
                    best, least = Network(weights, epoch), value
                advance(1)
                if epoch - last_gain >= settings.patience:
                    break
        if best is None:
            raise UserError("abmil's weights grew without bound. Lower its learning_rate.")
        return best, least / guessing if guessing else 0.0

    def _step(self, batch: Ints, slopes: Callable[[Ints, Floats], Floats]) -> None:
        parts = self._parts(batch)
        margins = self._in_threads(self._sampled_margins, parts)
        by_bag = self._tensor(slopes(batch, _array(torch.cat(margins))))
        weights = list(self.weights.values())
        gradients = self._in_threads(
            lambda pair: torch.autograd.grad(pair[0], weights, pair[1]),
            list(zip(margins, by_bag.split([len(part.bags) for part in parts]), strict=True)),
        )
        for weight, (first, *others) in zip(weights, zip(*gradients, strict=True), strict=True):
            weight.grad = sum(others, first)
        self.optimiser.step()

    def _parts(self, batch: Ints) -> list[_Part]:
        rows, counts = zip(*(self.sampler.draw(bag, self.rng) for bag in batch), strict=True)
        n_parts = 1 if self.device != "cpu" else np.clip(sum(map(len, rows)) // _PART_ROWS, 1, len(batch))
        return [
            _Part(
                batch[some], [rows[k] for k in some], [counts[k] for k in some], int(self.rng.integers(2**63))
            )
            for some in np.array_split(np.arange(len(batch)), n_parts)
        ]

    def _sampled_margins(self, part: _Part) -> torch.Tensor:
        """Give the margins of the bags' samples, in shape (bags, margins)."""
        settings, sizes = self.settings, [len(rows) for rows in part.rows]
        sample = [self.source[bag][rows] for bag, rows in zip(part.bags, part.rows, strict=True)]
        generator = torch.Generator(self.device).manual_seed(part.dropout_seed)
        mask = torch.rand(sum(sizes), settings.hidden, generator=generator, device=self.device)
        mask.ge_(settings.dropout).div_(1 - settings.dropout)
        attention, margins = forward(torch, self.weights, self._prepared(np.concatenate(sample)), mask)

        importance = attention if settings.pooling == "attention" else margins.amax(1)
        for bag, rows, of_bag in zip(part.bags, part.rows, importance.split(sizes), strict=True):
            self.sampler.keep_best(bag, rows, _array(of_bag))
        attention = attention + self._tensor(np.log(np.concatenate(part.counts)))
        by_bag = zip(attention.split(sizes), margins.split(sizes), strict=True)
        return torch.stack([pool(torch, settings.pooling, *of_bag) for of_bag in by_bag])

    @torch.no_grad()
    def _whole_margins(self, bag: int) -> Floats:
        instances = self.source[bag]
        pieces = [
            forward(torch, self.weights, self._prepared(instances[first : first + ROWS_AT_ONCE]))
            for first in range(0, len(instances), ROWS_AT_ONCE)
        ]
        attention, margins = (torch.cat(column).double() for column in zip(*pieces, strict=True))
        return _array(pool(torch, self.settings.pooling, attention, margins))

    def _in_threads(self, work: Callable[[Any], Result], tasks: Any) -> list[Result]:
        def on_one_thread(task: Any) -> Result:
            _set_up_thread()
            return work(task)

        return run_tasks(on_one_thread, tasks, self.training.resources.cores)

    def _prepared(self, instances: Any) -> torch.Tensor:
        return self._tensor(self.inputs.prepare(instances, self.training.view.scale))

    def _tensor(self, array: Any) -> torch.Tensor:
        # A copy in PyTorch's aligned memory, since a product's last bits can depend on its address.
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def _set_up_thread() -> None:
    """Set PyTorch up for the calling thread, as each thread has these settings for itself."""
    torch.set_num_threads(1)
    # Unused weights decay into subnormal numbers, on which some processors are many times slower.
    torch.set_flush_denormal(True)


def _array(tensor: torch.Tensor) -> Any:
    return tensor.detach().cpu().numpy()

"""Ways to place instances as points, learnt without labels from a sample of the training instances."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Floats, Ints, evenly
from milrun.core.state import saved
from milrun.core.threads import Result, run_tasks
from milrun.distances.view import BagView

Points = NDArray[np.float32]  # Single precision halves the time and the memory of every product.
# Only the saved models of 0.2.0's `auto` have a space of "values".
Kind = Literal["values", "standard scores", "square roots", "ranks"]

_SAMPLE_INSTANCES = 8000
_SAMPLE_VALUES = 1 << 23
_SAMPLED_BAGS = 64  # At least, and no more where bags are large: reading one is the cost.
_KNOTS = 256
_VALUES_AT_ONCE = 1 << 18
_FARTHEST = 1000  # In typical deviations. A wild value's square would overflow single precision.
_EVENING = 3  # Axes with over this many times the typical variance are shrunk most.


def sample_instances(view: BagView, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Draw a bounded random sample of the scaled instances, and give the bag of each."""
    wanted = max(_SAMPLED_BAGS, min(_SAMPLE_INSTANCES, _SAMPLE_VALUES // view.n_features))
    order = rng.permutation(len(view))
    enough = np.searchsorted(np.cumsum(view.sizes[order]), 20 * wanted) + 1
    chosen = np.sort(order[: min(max(enough, _SAMPLED_BAGS), wanted)])
    limit = size_limit(view.sizes[chosen], wanted)
    parts = [view.read_unscaled(bag)[rng.permutation(view.sizes[bag])[:limit]] for bag in chosen]
    return view.scale.apply_to(np.concatenate(parts)), np.repeat(chosen, [len(part) for part in parts])


def size_limit(sizes: Ints, total: int) -> int:
    """Find the largest limit on a bag's size that keeps the bags within `total` instances, or else 1."""
    ascending = np.sort(sizes)
    before = np.cumsum(ascending) - ascending
    return max(1, int(((total - before) // np.arange(len(sizes), 0, -1)).max()))


@saved
@dataclass(frozen=True, eq=False)
class QuantileRanks:
    """Each value's rank among the training values, from 0 to 1. Equal values share their mean rank.

    Outliers and skew then count for nothing, and a feature that is nearly always the same counts for little.
    Feature j is squeezed between 2j and 2j + 1, so that one interpolation serves all the features.
    """

    low: Floats
    width: Floats
    knots: Floats
    ranks: Floats

    @classmethod
    def learn(cls, rows: Floats, n_knots: int = _KNOTS) -> QuantileRanks:
        quantiles = np.sort(rows, axis=0)[evenly(len(rows), n_knots)]
        low, width = quantiles[0], _safe_divisors(quantiles[-1] - quantiles[0])
        knots, counts = np.unique(_in_line(quantiles, low, width), return_counts=True)
        return cls(low, width, knots, (np.cumsum(counts) - counts / 2) / len(quantiles) % 1)

    def apply(self, rows: Floats) -> Floats:
        return np.interp(_in_line(rows, self.low, self.width).T, self.knots, self.ranks).T


def _in_line(rows: Floats, low: Floats, width: Floats) -> Floats:
    return np.clip((rows - low) / width, 0, 1) + 2 * np.arange(len(low))


@saved
@dataclass(frozen=True, eq=False)
class Space:
    """Each feature is reshaped as `kind` says, centred and multiplied. Then all may be turned onto axes."""

    kind: Kind
    ranks: QuantileRanks | None
    centre: Floats
    factors: Floats
    axes: Points | None = None

    @classmethod
    def learn(cls, kind: Kind, sample: Floats, view: BagView) -> Space:
        ranks = QuantileRanks.learn(sample) if kind == "ranks" else None
        rows = _reshaped(sample, kind, ranks)
        widths = np.ptp(rows, axis=0)
        deviations = widths * ((rows - rows[0]) / _safe_divisors(widths)).std(axis=0)
        if kind == "standard scores":
            factors = 1 / _safe_divisors(deviations)
        else:
            # Counts are comparable as they came, so their scaling is undone.
            factors = np.sqrt(view.scale.widths) if kind == "square roots" else np.ones(len(widths))
            factors = factors / ((factors * deviations).max() or 1.0)
        return cls(kind, ranks, rows.mean(axis=0), factors)

    def on_axes(self, sample: Floats, means: Floats, most: int) -> Space:
        """Turn the space onto at most `most` principal axes, with the longest shrunk.

        If some must go, the bags' `means` help to choose: a direction that only a few instances take is
        lost in the sample's noise, but not in that of a large bag's mean.
        """
        points = rows = self.apply(sample).astype(np.float64)
        if sample.shape[1] > most and self.kind == "standard scores":
            between = self.apply(means[evenly(len(means), 1000)]).astype(np.float64)
            between -= between.mean(axis=0)
            rows = np.vstack([points, between * np.linalg.norm(points) / (np.linalg.norm(between) or 1.0)])
        axes = _principal_axes(rows, most)
        variances = (points @ axes).var(axis=0)
        stretch = 1 / (variances + _EVENING * typical_variance(variances))
        stretch /= typical_variance(variances * stretch)
        return replace(self, axes=single(axes * np.sqrt(stretch)))

    def apply(self, instances: Floats) -> Points:
        rows = _reshaped(instances, self.kind, self.ranks) - self.centre
        rows *= self.factors
        with np.errstate(over="ignore"):
            points = single(rows)
        points.clip(-_FARTHEST, _FARTHEST, out=points)
        return points if self.axes is None else points @ self.axes


def for_each_bag(view: BagView, work: Callable[[int], Result]) -> list[Result]:
    """Do the work for each bag, on as many threads as there are cores to use."""
    return run_tasks(work, range(len(view)), view.resources.cores)


def read_points(view: BagView, position: int, spaces: list[Space], limit: int | None = None) -> list[Points]:
    """Place one bag, or `limit` evenly spaced instances of it, in each space.

    The bag is read once, and widened to doubles only a few rows at a time.
    """
    bag, parts = view.read_unscaled(position), []
    if limit is not None and len(bag) > limit:
        bag = bag[evenly(len(bag), limit)]
    step = max(1, _VALUES_AT_ONCE // bag.shape[1])
    for first in range(0, len(bag), step):
        scaled = view.scale.apply_to(bag[first : first + step])
        parts.append([space.apply(scaled) for space in spaces])
    return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]


def single(table: Floats) -> Points:
    """Copy in single precision, laid out by rows as saved arrays are: layout decides the last bits."""
    return table.astype(np.float32, order="C")


def typical_variance(variances: Floats) -> float:
    """Give the mean of the axes' variances, weighted by themselves, so that faint axes do not count."""
    return float(variances @ variances / variances.sum()) if variances.sum() > 1e-12 else 1.0


def squared_distances(left: Points, right: Points, right_squares: Points | None = None) -> Points:
    squares = (-2 * left) @ right.T
    squares += squared_lengths(left)[:, None]
    squares += squared_lengths(right) if right_squares is None else right_squares
    return np.maximum(squares, 0, out=squares)


def squared_lengths(points: Points) -> Points:
    return np.einsum("ij,ij->i", points, points)


def _reshaped(rows: Floats, kind: Kind, ranks: QuantileRanks | None) -> Floats:
    if ranks is not None:
        return ranks.apply(rows)
    return np.sign(rows) * np.sqrt(np.abs(rows)) if kind == "square roots" else rows


def _principal_axes(rows: Floats, most: int) -> Floats:
    wide = rows.shape[1] > len(rows)
    squares, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    count = np.clip(np.count_nonzero(squares > 1e-6 * squares[-1]), 1, most)
    squares, vectors = squares[-count:], vectors[:, -count:]
    return rows.T @ vectors / np.sqrt(_safe_divisors(squares)) if wide else vectors


def _safe_divisors(widths: Floats) -> Floats:
    """Replace zeros by infinity, so that dividing by the widths silences whatever has none."""
    return np.where(widths > 0, widths, np.inf)

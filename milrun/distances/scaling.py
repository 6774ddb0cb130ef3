"""Per-feature widths, learnt on some bags and applied to any."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from milrun.bags import Bags, Floats, Ints, digest_arrays
from milrun.errors import UserError

ScalingName = Literal["none", "range", "padded-range", "standard"]
Imputation = Literal["mean", "median"]


@dataclass(frozen=True, eq=False)
class Scale:
    """Fill empty cells, keep some features, and divide each by its width. Nothing is centred."""

    kept: Ints
    widths: Floats  # One per kept feature.
    fill: Floats | None = None  # One per original feature.

    @classmethod
    def identity(cls, n_features: int) -> "Scale":
        return cls(np.arange(n_features), np.ones(n_features))

    @cached_property
    def key(self) -> str:
        return digest_arrays(self.kept, self.widths, np.empty(0) if self.fill is None else self.fill)

    @cached_property
    def without_fill(self) -> "Scale":
        return Scale(self.kept, self.widths)

    def same_features(self, other: "Scale") -> bool:
        return np.array_equal(self.kept, other.kept)

    def apply(self, bags: Bags) -> Bags:
        values = bags.instances if self.fill is None else _filled(bags.instances, self.fill)
        if len(self.kept) < bags.n_features:
            values = values.take(self.kept, axis=1)
        if (self.widths != 1).any():
            values = values / self.widths
        return bags if values is bags.instances else Bags(values, bags.offsets)


def fit_scale(
    bags: Bags, method: ScalingName, positions: Ints | None = None, impute: Imputation | None = None
) -> Scale:
    """Learn a scale from the bags at `positions`, or from all."""
    positions = np.arange(len(bags)) if positions is None else positions
    fill = None
    if impute is not None:
        bags, positions = bags.take(positions), np.arange(len(positions))
        fill = _typical_values(bags.instances, impute)
        bags = Bags(_filled(bags.instances, fill), bags.offsets)
    if method == "none":
        return Scale(np.arange(bags.n_features), np.ones(bags.n_features), fill)
    low, high = bags.lows[positions].min(axis=0), bags.highs[positions].max(axis=0)
    if method == "range":
        widths = high - low
    elif method == "padded-range":
        widths = np.abs(1.05 * high - 0.95 * low)
    else:
        widths = bags.take(positions).instances.std(axis=0)
    kept = np.flatnonzero((high > low) & (widths > 0))
    if not len(kept):
        raise UserError("Every feature is constant on the training bags, so there is nothing to learn from.")
    return Scale(kept, widths[kept], fill)


def _filled(instances: Floats, fill: Floats) -> Floats:
    return np.where(np.isnan(instances), fill, instances)


def _typical_values(instances: Floats, impute: Imputation) -> Floats:
    seen = ~np.isnan(instances).all(axis=0)
    values = np.zeros(instances.shape[1])
    values[seen] = (np.nanmean if impute == "mean" else np.nanmedian)(instances[:, seen], axis=0)
    return values

"""Per-feature widths, learnt on some bags and applied to any."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from milrun.core.arrays import Floats, Ints, Reals, digest_arrays
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.state import saved
from milrun.core.summaries import Summaries
from milrun.core.transforms import Transform

ScalingName = Literal["none", "range", "padded-range", "standard"]
Imputation = Literal["mean", "median"]


@saved
@dataclass(frozen=True, eq=False)
class Scale(Transform):
    """Fill empty cells, keep some features, and divide each by its width. Nothing is centred."""

    kept: Ints
    widths: Floats  # One per kept feature.
    fill: Floats | None = None  # One per original feature.

    @classmethod
    def identity(cls, n_features: int) -> "Scale":
        return cls(np.arange(n_features), np.ones(n_features))

    @cached_property
    def key(self) -> str:  # type: ignore[override]
        return digest_arrays(self.kept, self.widths, np.empty(0) if self.fill is None else self.fill)

    @cached_property
    def without_fill(self) -> "Scale":
        return Scale(self.kept, self.widths)

    def same_features(self, other: "Scale") -> bool:
        return np.array_equal(self.kept, other.kept)

    def apply(self, bags: Bags) -> Bags:
        values = self.apply_to(bags.instances)
        return bags if values is bags.instances else Bags(values, bags.offsets)

    def feature_names(self, names: Sequence[str]) -> list[str]:
        return [names[feature] for feature in self.kept]

    def apply_to(self, instances: Reals, /, *_: object) -> Floats:
        values = instances.astype(np.float64, copy=False)
        if self.fill is not None:
            values = _filled(values, self.fill)
        if len(self.kept) < values.shape[1]:
            values = values.take(self.kept, axis=1)
        return values / self.widths if (self.widths != 1).any() else values

    def apply_to_summaries(self, unscaled: Summaries) -> Summaries:
        lows, highs, means = (
            self.apply_to(table) for table in (unscaled.lows, unscaled.highs, unscaled.means)
        )
        return Summaries(
            unscaled.sizes, lows, highs, means, unscaled.variances[:, self.kept] / self.widths / self.widths
        )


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
    return _scale(method, low, high, lambda: bags.take(positions).instances.std(axis=0), fill)


def scale_from_summaries(summaries: Summaries, method: ScalingName) -> Scale:
    """Learn a scale without reading any instance."""
    if method == "none":
        return Scale.identity(summaries.lows.shape[1])
    whole = summaries.merged()
    return _scale(method, whole.lows[0], whole.highs[0], lambda: np.sqrt(whole.variances[0]), None)


def _scale(
    method: ScalingName, low: Floats, high: Floats, deviations: Callable[[], Floats], fill: Floats | None
) -> Scale:
    if method == "range":
        widths = high - low
    elif method == "padded-range":
        widths = np.abs(1.05 * high - 0.95 * low)
    else:
        widths = deviations()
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

"""The transforms that reading can apply to cells: those of --transform, and --neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Reals
from milrun.core.bags import COORDS, IMAGE_IDS, BagSource
from milrun.core.cache import Cache
from milrun.core.class_order import as_number
from milrun.core.errors import UserError
from milrun.core.transforms import Transform, transformed

_TOTAL_COUNT = 10_000


@dataclass(frozen=True)
class Arcsinh(Transform):
    """Cytometry's transform, which is linear below the cofactor and logarithmic above it."""

    cofactor: float

    @classmethod
    def parse(cls, cofactor: str) -> "Arcsinh":
        number = as_number(cofactor)
        if number is None or number <= 0:
            raise UserError(
                "--transform arcsinh needs a cofactor above 0. The usual ones are arcsinh:150 for flow "
                "cytometry and arcsinh:5 for mass cytometry."
            )
        return cls(number)

    @property
    def key(self) -> str:
        return f"arcsinh:{self.cofactor}"

    def apply_to(self, instances: Reals, /, *_: NDArray[Any]) -> Reals:
        return np.arcsinh(instances.astype(np.float64) / self.cofactor)


@dataclass(frozen=True)
class Log1p(Transform):
    """The logarithm of one plus each count. If `normalise`, each instance first gets a total of 10,000."""

    normalise: bool = False

    @property
    def key(self) -> str:
        return "lognorm" if self.normalise else "log1p"

    def apply_to(self, instances: Reals, /, *_: NDArray[Any]) -> Reals:
        counts = instances.astype(np.float64)
        if (counts < 0).any():
            raise UserError(
                f"--transform {self.key} is for counts, but the data has the value {np.nanmin(counts):g}. "
                "If it is transformed already, leave the option out. Otherwise try arcsinh:COFACTOR."
            )
        if self.normalise:
            totals = np.nansum(counts, axis=1, keepdims=True)
            counts *= _TOTAL_COUNT / np.where(totals > 0, totals, 1)
        return np.log1p(counts, out=counts)


@dataclass(frozen=True)
class NeighbourMeans(Transform):
    """Add to each instance the mean features of the `count` nearest others in its image.

    An instance that is alone in its image stands in for its own neighbours.
    """

    count: int
    needs: tuple[str, ...] = (COORDS,)  # With IMAGE_IDS too, if a bag can hold several images.

    @property
    def key(self) -> str:
        return f"neighbours:{self.count}"

    def feature_names(self, names: Sequence[str]) -> list[str]:
        return [*names, *(f"{name} (neighbours)" for name in names)]

    def apply_to(self, instances: Reals, /, *annotations: NDArray[Any]) -> Reals:
        positions, *image_ids = annotations
        if not np.isfinite(positions).all():
            raise UserError("--neighbours needs a position for every instance, and some are empty.")
        values = instances.astype(np.float64)
        means = values.copy()
        images = image_ids[0] if image_ids else np.zeros(len(values))
        for image in np.unique(images):
            rows = np.flatnonzero(images == image)
            if len(rows) > 1:
                nearest = rows[_nearest_others(positions[rows], min(self.count, len(rows) - 1))]
                means[rows] = sum(values[column] for column in nearest.T) / nearest.shape[1]
        return np.hstack([values, means])


# Each transform by its name in --transform. It is made from the text after the colon.
TRANSFORMS: dict[str, Callable[[str], Transform]] = {
    "arcsinh": Arcsinh.parse,
    "log1p": lambda _: Log1p(),
    "lognorm": lambda _: Log1p(normalise=True),
}


def parse_transform(text: str) -> Transform:
    """Make the transform that a value of --transform names, such as "arcsinh:150"."""
    name, _, setting = (part.strip() for part in text.lower().partition(":"))
    if name not in TRANSFORMS:
        raise UserError(f"There is no transform '{name}'. Choose from: {', '.join(TRANSFORMS)}.")
    transform = TRANSFORMS[name](setting)
    if setting and ":" not in transform.key:
        raise UserError(f"--transform {name} takes no setting. Leave out ':{setting}'.")
    return transform


def apply_transforms(
    bags: BagSource,
    names: Sequence[str],
    transform: str | None,
    neighbours: int | None,
    cache: Cache | None = None,
) -> tuple[BagSource, list[str]]:
    """Apply --transform and then --neighbours, and give the new bags with their features' names.

    Call this before bags are pooled, so that no instance gets a neighbour from another slide.
    """
    steps = [] if transform is None else [parse_transform(transform)]
    if neighbours is not None:
        if neighbours < 1:
            raise UserError(f"--neighbours is {neighbours}. Give 1 or more.")
        if COORDS not in bags.annotation_names:
            raise UserError("--neighbours needs the instances' positions. Name them with --coords X,Y.")
        in_images = IMAGE_IDS in bags.annotation_names
        steps.append(NeighbourMeans(neighbours, (COORDS, IMAGE_IDS) if in_images else (COORDS,)))
    for step in steps:
        bags, names = transformed(bags, step, cache), step.feature_names(names)
    return bags, list(names)


def _nearest_others(positions: Reals, count: int) -> NDArray[np.intp]:
    """The rows of each point's `count` nearest other points."""
    from scipy.spatial import KDTree

    nearest = KDTree(positions).query(positions, count + 1)[1]
    # Where points coincide, a point need not come first in its own list, or be in it at all.
    is_itself = nearest == np.arange(len(positions))[:, None]
    return np.take_along_axis(nearest, np.argsort(is_itself, axis=1, kind="stable")[:, :count], axis=1)

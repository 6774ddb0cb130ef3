"""What `Dataset.bags` is for a cohort that stays on disk."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from milrun.core.bags import BagSource, Joined


class LazyBags(Sequence[Any]):
    """Like a list of arrays, but a bag is read only when asked for. Slices and selections read nothing."""

    def __init__(self, source: BagSource) -> None:
        self.source = source

    def __len__(self) -> int:
        return len(self.source)

    @property
    def shape(self) -> tuple[int]:
        """With a shape, scikit-learn's splitters select by an array of positions, and not bag by bag."""
        return (len(self),)

    def __getitem__(self, key: Any) -> Any:
        positions = np.arange(len(self))[key]
        if np.ndim(positions) == 0:
            return self.source[int(positions)].astype(np.float64)
        return LazyBags(self.source.subset(positions))

    def __add__(self, other: Iterable[Any]) -> Sequence[Any]:
        return LazyBags(Joined(self.source, other.source)) if isinstance(other, LazyBags) else [*self, *other]

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*other, *self]

    def __repr__(self) -> str:
        return f"<{len(self):,} bags on disk, of {self.source.n_features:,} features>"

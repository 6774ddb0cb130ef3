"""Which of a large bag's instances a training step sees.

A plain sample would usually miss a few telling instances among thousands. So a bag keeps those that
mattered most when it was last seen, and only the rest of each sample is drawn afresh.
"""

import numpy as np

from milrun.core.arrays import Ints, Reals

_SHARE_KEPT = 0.25


class Sampler:
    def __init__(self, sizes: Ints, sample_size: int) -> None:
        self._sizes, self._sample_size = sizes, sample_size
        self._kept = [np.empty(0, np.intp)] * len(sizes)

    def draw(self, bag: int, rng: np.random.Generator) -> tuple[Ints, Reals]:
        """Rows of the bag, and how many instances each stands for, so that pooling estimates the whole's."""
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

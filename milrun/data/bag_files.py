"""A cohort that stays on disk: a file per bag, read when asked for, and scanned once for all commands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Floats, Ints, Reals, digest_arrays
from milrun.core.bags import BagSource
from milrun.core.cache import Cache, cache_key
from milrun.core.errors import UserError
from milrun.core.progress import progress
from milrun.core.stamps import Stamp
from milrun.core.summaries import Summaries
from milrun.core.threads import run_tasks
from milrun.data.broken_cells import first_broken_cell

FEATURES = "features"
_DIGEST_DOUBLES = 4  # A cached scan ends with the 32 bytes of the bag's digest.


@dataclass(frozen=True)
class BagFile:
    """One bag's file, as its header describes it."""

    path: Path  # Absolute, so that a worker in another folder finds it.
    stamp: Stamp  # Taken before the header was read.
    size: int
    # Gives FEATURES or an annotation from the path. It travels to workers, and its fields are part of
    # the cache's key, so it is a frozen dataclass that says which arrays and columns are meant.
    reader: Callable[[Path, str], NDArray[Any]]

    @property
    def unchanged(self) -> bool:
        """Whether this machine sees the file, with the size and modification time that it had."""
        try:
            return Stamp.of(self.path)[:2] == self.stamp[:2]
        except OSError:
            return False

    def read(self, name: str) -> NDArray[Any]:
        try:
            return self.reader(self.path, name)
        finally:
            if not self.unchanged:
                raise UserError(
                    f"{self.path} has changed or gone since it was opened. Run the command again."
                )


@dataclass(frozen=True, eq=False)
class BagFiles(BagSource):
    files: Sequence[BagFile]
    width: int
    annotated: frozenset[str] = frozenset()
    keep_empty: bool = False  # NaN is let through, for a model to fill.
    cache: Cache | None = field(default=None, repr=False)
    cores: int = 1  # For the scan.
    for_trained_model: bool = False  # So that a broken cell gets a remedy that can be followed.

    @cached_property
    def sizes(self) -> Ints:
        return np.array([file.size for file in self.files], dtype=np.intp)

    @property
    def n_features(self) -> int:
        return self.width

    def __getitem__(self, position: int) -> Reals:
        return self.files[position].read(FEATURES)

    @property
    def annotation_names(self) -> frozenset[str]:
        return self.annotated

    def annotation(self, name: str, position: int) -> NDArray[Any]:
        return self.files[position].read(name)

    @property
    def summaries(self) -> Summaries:  # type: ignore[override]
        return self._scanned[0]

    @property
    def bag_keys(self) -> list[str]:  # type: ignore[override]
        return self._scanned[1]

    @property
    def is_scanned(self) -> bool:
        """Whether `summaries` and `digest` can be had without reading any instance."""
        if "_scanned" in vars(self):
            return True
        return self.cache is not None and all(self.cache.has(_cache_key(file)) for file in self.files)

    @cached_property
    def _scanned(self) -> tuple[Summaries, list[str]]:
        table, keys = np.empty((4, len(self), self.width)), [""] * len(self)
        with progress(len(self), "Reading", "bag") as advance:

            def fill(position: int) -> None:
                scan = self._scan(self.files[position])
                table[:, position] = scan[:-_DIGEST_DOUBLES].reshape(4, -1)
                keys[position] = scan[-_DIGEST_DOUBLES:].tobytes().hex()
                self._refuse_broken_cells(position, table[:2, position])
                advance(1)

            run_tasks(fill, range(len(self)), self.cores)
        return Summaries(self.sizes, *table), keys

    def _scan(self, file: BagFile) -> Floats:
        """Give the bag's summaries and digest in one row, from the cache if the file is as it was."""
        if self.cache is not None and (known := self.cache.get(_cache_key(file))) is not None:
            return known
        settled, bag = file.stamp.settled, file.read(FEATURES)
        found = Summaries.of_stack(bag[None])
        digest = np.frombuffer(bytes.fromhex(digest_arrays(bag)), np.float64)
        scan = np.concatenate([found.lows[0], found.highs[0], found.means[0], found.variances[0], digest])
        if self.cache is not None and settled:
            self.cache.put(_cache_key(file), scan)
        return scan

    def _refuse_broken_cells(self, position: int, extremes: Floats) -> None:
        if first_broken_cell(extremes, keep_empty=False) is None:
            return
        if broken := first_broken_cell(self[position], self.keep_empty, self.for_trained_model):
            row, column, problem = broken
            raise UserError(f"{self.files[position].path}, row {row + 1}, column {column + 1}: {problem}.")


def _cache_key(file: BagFile) -> str:
    return cache_key("scan", 2, file.path, file.stamp, file.reader)

"""The rows of the data, each with its bag, whether they are in one table or in files that stay on disk."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.cache import Cache
from milrun.data.bag_files import BagFiles
from milrun.data.headers import Headers
from milrun.data.read.cohorts import RawFiles
from milrun.data.read.numbers import parse_numbers
from milrun.data.read.table import RawTable


@dataclass(frozen=True, eq=False)
class InstanceRows:
    """The data's rows and the part of each.

    A *part* is a bag as it is stored, before any pooling: one file, or the rows with one id.
    """

    table: RawTable  # Of files that stay on disk, only the first, which stands for all in guessing.
    owners: Ints  # The part of each of the table's rows.
    names: Sequence[str] = ()  # The parts' ids, unless they are files.
    files: RawFiles | None = None  # If there is a file for each part.
    kept: Bools | None = None  # Which of all the instances --where keeps, if it chooses among them.
    cache: Cache | None = None  # For scanning the files that stay on disk.
    cores: int = 1

    @classmethod
    def of_files(cls, files: RawFiles, cache: Cache | None, cores: int) -> InstanceRows:
        sizes = files.sizes[:1] if files.on_disk else files.sizes
        return cls(files.table, np.repeat(np.arange(len(sizes)), sizes), (), files, None, cache, cores)

    @property
    def on_disk(self) -> bool:
        return self.files is not None and self.files.on_disk

    @cached_property
    def headers(self) -> Headers:
        return Headers.of(self.table)

    @cached_property
    def all_owners(self) -> Ints:
        """The part of every instance, also in the files that `table` lacks."""
        if self.files is None:
            return self.owners
        return np.repeat(np.arange(len(self.files.sizes)), self.files.sizes)

    @property
    def unfitting(self) -> Mapping[str, str]:
        """By name, the arrays that have no value for each instance, with a sentence that says so."""
        headers = self.files.headers if self.files else []
        in_files = {
            name: f"In {h.path.name}, {why}" for h in reversed(headers) for name, why in h.unfitting.items()
        }
        return in_files or self.table.unfitting

    def text(self, position: int) -> NDArray[Any]:
        """Every instance's cell of a column, as the file spells it."""
        if self.files is None or not self.on_disk:
            return self.table.text(position)
        return np.concatenate([self.files.text(position, file) for file in range(len(self.files.sizes))])

    def distinct(self, position: int) -> set[str]:
        return set(self.table.text(position)) if self.files is None else self.files.distinct(position)

    def numbers(self, position: int) -> Floats:
        """Every instance's cell of a column as a number, or NaN."""
        if self.on_disk:
            return parse_numbers(self.text(position).tolist(), self.table.source, "point")
        return self.table.numbers([position])[:, 0]

    def values(self, position: int) -> NDArray[Any]:
        """Every instance's cell of a column, as numbers if it holds only those, and otherwise as text."""
        return (
            self.numbers(position) if self.table.columns[position].kind == "number" else self.text(position)
        )

    def rows_of(self, parts: Ints) -> tuple[Ints, Ints]:
        """The instances that are kept of these parts, part after part, and how many each part has."""
        rank = np.full(self.all_owners.max() + 1, -1)
        rank[parts] = np.arange(len(parts))
        ranks = rank[self.all_owners]
        rows = np.flatnonzero(ranks >= 0 if self.kept is None else (ranks >= 0) & self.kept)
        return rows[np.argsort(ranks[rows], kind="stable")], np.bincount(ranks[rows], minlength=len(parts))

    def places_of(self, parts: Ints, bags: Ints) -> Ints:
        """Number all the instances of these parts from 0 in each of their `bags`, and give the kept ones'."""
        rows, sizes = replace(self, kept=None).rows_of(parts)
        owners = np.repeat(bags, sizes)
        places = np.arange(len(rows)) - np.searchsorted(owners, owners)
        return places if self.kept is None else places[self.kept[rows]]

    def bag_files(self, parts: Ints, features: Sequence[int], **choices: Any) -> BagFiles:
        """These parts as bags that stay on disk. `choices` are the further arguments of `RawFiles.bags`."""
        assert self.files is not None
        rows = None
        if self.kept is not None:
            kept = np.split(self.kept, np.cumsum(self.files.sizes)[:-1])
            rows = [np.flatnonzero(kept[part]) for part in parts]
        return self.files.bags(
            parts.tolist(), features, rows=rows, cache=self.cache, cores=self.cores, **choices
        )

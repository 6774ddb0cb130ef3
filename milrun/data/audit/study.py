"""What the audit's checks look at, and what they give."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.metrics import mean_ranks
from milrun.core.targets import Classes, Numbers, Survival
from milrun.data.audit.chance import share_explained
from milrun.data.audit.empty_cells import Filled, filled_cells
from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec
from milrun.data.tables.cells import loose_number, may_mean_nothing
from milrun.data.tables.instances import encode

_MOST_CLASSES_SCORED = 20
_MOLECULE = re.compile("smiles|scaffold|murcko", re.IGNORECASE)
_SHARED_TARGET = 0.4  # The share of the target's variance that units explain.


def caseless(header: str, cells: list[str]) -> list[str]:
    """Molecules keep their case: c1ccccc1 is benzene, and C1CCCCC1 cyclohexane."""
    return cells if _MOLECULE.search(header) else [cell.casefold() for cell in cells]


class Finding(NamedTuple):
    name: str  # For --silence.
    column: str  # Empty if it is about none.
    text: str


@dataclass(frozen=True, eq=False)
class BagColumn:
    """A column with one value for each bag."""

    name: str
    values: list[str]  # The distinct ones, but for blanks.
    codes: Ints  # Each bag's position in `values`. Each blank has a further code of its own.
    is_feature: bool

    @classmethod
    def of(cls, name: str, cells: list[str], is_feature: bool) -> BagColumn:
        texts, codes = encode(cells)
        blank = np.array([may_mean_nothing(text) for text in texts])
        codes = np.where(blank[codes], len(texts) + np.arange(len(codes)), codes)
        values = [text for text, is_blank in zip(texts, blank, strict=True) if not is_blank]
        return cls(name, values, np.unique(codes, return_inverse=True)[1], is_feature)

    @cached_property
    def numbers(self) -> Floats | None:
        """`values`, if they are all numbers."""
        numbers = [loose_number(value) for value in self.values]
        return None if None in numbers else np.array(numbers)

    def across(self, groups: Ints | None) -> BagColumn:
        """With only the ties between groups: a value that comes again within a group is made a blank."""
        if groups is None:
            return self
        firsts = np.unique(self.codes * len(groups) + groups, return_index=True)[1]
        codes = self.codes.max() + 1 + np.arange(len(groups))
        codes[firsts] = self.codes[firsts]
        return replace(self, codes=np.unique(codes, return_inverse=True)[1])

    @property
    def flag_value(self) -> str:
        return shlex.quote(self.name)


@dataclass(frozen=True, eq=False)
class Study:
    dataset: Dataset
    spec: DataSpec
    folds: Ints | None
    units: Ints | None  # Bags with one code are not independent evidence.

    def grouped_by(self, units: Ints) -> Study:
        grouped = replace(self, units=units)
        vars(grouped)["columns"] = self.columns
        return grouped

    @cached_property
    def independent(self) -> Ints:
        """The bags that count as evidence, in a random order that is the same on every run.

        Where a unit's bags share their target, as a patient's do, that is one of each. A site's all count.
        """
        order = np.random.default_rng(0).permutation(len(self.dataset.ids))
        if self.units is None or share_explained(self.units, self.scores) < _SHARED_TARGET:
            return order
        return order[np.sort(np.unique(self.units[order], return_index=True)[1])]

    @cached_property
    def columns(self) -> list[BagColumn]:
        """Those that play no part, or are features, and in which some bags but not all share a value."""
        taken, features = set(self.dataset.roles.values()), set(self.dataset.feature_names)
        free = ((name, cells) for name, cells in self.dataset.bag_columns.items() if name not in taken)
        return [
            BagColumn.of(name, keys, name in features)
            for name, cells in free
            if 1 < len(set(keys := caseless(name, cells))) < len(cells)
        ]

    @cached_property
    def filled(self) -> Filled:
        return filled_cells(self.dataset.source)

    def drop_value(self, feature: int) -> str:
        """What --drop calls a feature."""
        return shlex.quote((self.dataset.feature_columns or self.dataset.feature_names)[feature])

    @cached_property
    def size_counts(self) -> Counter[int]:
        return Counter(self.dataset.source.sizes.tolist())

    @property
    def noun(self) -> str:
        return "survival" if self.dataset.task == "survival" else "the label"

    @cached_property
    def scores(self) -> Floats:
        """The target as columns of numbers that can be averaged over bags. Unlabelled bags have none."""
        target = self.dataset.target
        if not len(target):
            return np.zeros((len(self.dataset.ids), 0))
        if isinstance(target, Numbers):
            return mean_ranks(target.values)[:, None]
        if isinstance(target, Survival):
            return _log_rank_scores(target)[:, None]
        assert isinstance(target, Classes)
        return (target.codes[:, None] == self.commonest_classes).astype(np.float64)

    @cached_property
    def commonest_classes(self) -> Ints:
        return np.argsort(-np.bincount(self.dataset.codes), kind="stable")[:_MOST_CLASSES_SCORED]

    def parts(self, codes: Ints) -> bool:
        """Whether two bags that share a code can be on different sides of a split."""
        groups = self.dataset.group_codes
        sides = (
            self.folds if self.folds is not None else [np.arange(len(codes)) if groups is None else groups]
        )
        _, firsts, owners = np.unique(codes, return_index=True, return_inverse=True)
        return any((side != side[firsts][owners]).any() for side in sides)


def _log_rank_scores(target: Survival) -> Floats:
    """Each bag's event, less the events expected by its time. It is high for an early event."""
    times, owners, counts = np.unique(target.times, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(counts[::-1])[::-1]
    hazard = np.cumsum(np.bincount(owners, target.events, len(times)) / at_risk)
    return target.events - hazard[owners]

"""The data as the audit's checks see it: its columns, its target as numbers, and its independent bags."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import BagSource
from milrun.core.pairs import mean_ranks
from milrun.core.shell import shell_word
from milrun.core.summaries import Summaries
from milrun.core.targets import Classes, Numbers, Survival
from milrun.core.vocabulary import POSSIBLE_GAP, STRUCTURE
from milrun.data.audit.chance import share_explained, spread_over
from milrun.data.cells import encode, loose_number
from milrun.data.dataset import Dataset
from milrun.data.name_columns import is_name_column, name_columns, same_sets

_MOST_CLASSES_SCORED = 20
_VALUES_AT_ONCE = 1 << 20
_FEATURES_SEEN = 256
_SHARED_TARGET = 0.4  # The share of the target's variance that units explain.


def caseless(header: str, cells: list[str]) -> list[str]:
    """Put cells in lower case. Molecules keep theirs: c1ccccc1 is benzene, and C1CCCCC1 cyclohexane."""
    return cells if header in STRUCTURE else [cell.casefold() for cell in cells]


@dataclass(frozen=True, eq=False)
class BagColumn:
    """A column with one value for each bag."""

    name: str
    values: list[str]  # The distinct ones, but for blanks.
    codes: Ints  # Each bag's position in `values`. Each blank has a further code of its own.
    is_feature: bool

    @classmethod
    def of(cls, name: str, cells: list[str], is_feature: bool) -> BagColumn:
        """Make a column in which cells that differ only in case count as one value."""
        _, codes = encode(caseless(name, cells))
        texts = [cells[first] for first in np.unique(codes, return_index=True)[1]]
        blank = np.array([text.strip() in POSSIBLE_GAP for text in texts])
        codes = np.where(blank[codes], len(texts) + np.arange(len(codes)), codes)
        values = [text for text, is_blank in zip(texts, blank, strict=True) if not is_blank]
        return cls(name, values, np.unique(codes, return_inverse=True)[1], is_feature)

    @cached_property
    def numbers(self) -> Floats | None:
        """The distinct values as numbers, or None if any is not a number."""
        numbers = [loose_number(value) for value in self.values]
        return None if None in numbers else np.array(numbers)

    def across(self, groups: Ints | None) -> BagColumn:
        """Keep only the ties between groups, by making a blank of any value that a group repeats."""
        if groups is None:
            return self
        firsts = np.unique(self.codes * len(groups) + groups, return_index=True)[1]
        codes = self.codes.max() + 1 + np.arange(len(groups))
        codes[firsts] = self.codes[firsts]
        return replace(self, codes=np.unique(codes, return_inverse=True)[1])

    @property
    def flag_value(self) -> str:
        return shell_word(self.name)


class Filled(NamedTuple):
    """What is known of the cells that are not empty."""

    summaries: Summaries  # NaN only where a bag has no value of a feature.
    features: Ints  # Those with an empty cell.
    counts: Ints  # How many values each bag has of each of them.


@np.errstate(over="ignore", invalid="ignore")
def filled_cells(source: BagSource) -> Filled:
    """Summarise the cells that are not empty. Only the bags that have an empty one are read."""
    whole = source.summaries
    holes = np.isnan(whole.lows)
    bags, features = np.flatnonzero(holes.any(axis=1)), np.flatnonzero(holes.any(axis=0))
    counts = np.repeat(whole.sizes[:, None], len(features), axis=1)
    if not len(bags):
        return Filled(whole, features, counts)
    table = np.array([whole.lows, whole.highs, whole.means, whole.variances])
    batches = np.cumsum(whole.sizes[bags]) * len(features) // _VALUES_AT_ONCE
    for some in np.split(bags, np.flatnonzero(np.diff(batches)) + 1):
        values = np.concatenate([source[bag][:, features] for bag in some], dtype=np.float64)
        sizes = whole.sizes[some]
        starts, known = np.cumsum(sizes) - sizes, ~np.isnan(values)
        counts[some] = np.add.reduceat(known, starts, dtype=np.intp)
        lows, highs = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        above = np.where(known, values - np.repeat(lows, sizes, axis=0), 0)
        shift, squares = (np.add.reduceat(power, starts) / counts[some] for power in (above, above**2))
        table[:, some[:, None], features] = lows, highs, lows + shift, np.maximum(squares - shift**2, 0)
    return Filled(Summaries(whole.sizes, *table), features, counts)


@dataclass(frozen=True, eq=False)
class Audited:
    """A data set under audit. What several checks need is computed once."""

    dataset: Dataset
    folds: Ints | None  # Each bag's fold in each repeat, if the splits are known.
    units: Ints | None  # Bags with one code are not independent evidence.

    def grouped_by(self, units: Ints) -> Audited:
        """Give the same data, with the bags that share one of these codes counted as one."""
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
        """The unused columns and the features in which some bags, but not all, share a value."""
        taken, features = set(self.dataset.roles.values()), set(self.dataset.feature_names)
        cells_by_name = dict(self.dataset.bag_columns)
        if self.folds is not None and (self.folds < 0).any() and self.dataset.members is None:
            # A test set's names were read apart, so what they share with the training bags' shows only now.
            cells_by_name = name_columns(self.dataset.ids) | cells_by_name
        given = [cells for name, cells in cells_by_name.items() if name in taken or not is_name_column(name)]
        taken |= {
            name
            for name, cells in cells_by_name.items()
            if is_name_column(name) and any(same_sets(cells, other) for other in given)
        }
        free = ((name, cells) for name, cells in cells_by_name.items() if name not in taken)
        return [
            BagColumn.of(name, cells, name in features)
            for name, cells in free
            if 1 < len(set(caseless(name, cells))) < len(cells)
        ]

    @cached_property
    def filled(self) -> Filled:
        return filled_cells(self.dataset.source)

    def standard_means(self, bags: Ints, most_features: int = _FEATURES_SEEN) -> Floats:
        """These bags' means of some evenly spaced features, in standard deviations between the bags."""
        means = self.filled.summaries.means
        means = means[np.ix_(bags, spread_over(np.arange(means.shape[1]), most_features))]
        with np.errstate(all="ignore"):
            standard = (means - means.mean(axis=0)) / means.std(axis=0)
        return standard[:, np.isfinite(standard).all(axis=0)]

    def drop_value(self, feature: int) -> str:
        """What --drop calls a feature."""
        return shell_word((self.dataset.feature_columns or self.dataset.feature_names)[feature])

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

    @property
    def contrasts(self) -> Floats:
        """The columns of `scores` that are worth a test each. Of two classes, one says it all."""
        return self.scores[:, :1] if len(self.dataset.classes) == 2 else self.scores

    @cached_property
    def commonest_classes(self) -> Ints:
        return np.argsort(-np.bincount(self.dataset.codes), kind="stable")[:_MOST_CLASSES_SCORED]

    def can_part_bags(self, bags: Ints | list[int]) -> bool:
        """Whether these bags can be on different sides of a split."""
        if self.folds is not None:
            return bool((self.folds[:, bags] != self.folds[:, bags[:1]]).any())
        groups = self.dataset.group_codes
        return groups is None or len(set(groups[bags].tolist())) > 1

    def can_part(self, codes: Ints) -> bool:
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

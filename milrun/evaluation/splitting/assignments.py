"""From the rows of a table of splits to each bag's fold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.class_order import as_number
from milrun.core.errors import UserError
from milrun.data.dataset import Dataset
from milrun.data.spec import option
from milrun.data.tables.instances import listed, quoted
from milrun.data.tables.label_table import id_key
from milrun.evaluation.splitting.bag_names import BagNames
from milrun.evaluation.splitting.splits import NEVER_TESTED
from milrun.evaluation.splitting.tables import (
    TEST,
    TRAIN,
    VAL,
    SplitTable,
    read_split_table,
    role_of,
)

UNNAMED = -2  # A bag that the table does not name.
Name = str | float  # Of a fold or a repeat: 1 and 1.0 are the same.


class TableReader:
    def __init__(self, data: Dataset, may_lack_bags: bool) -> None:
        self.data, self.names, self.may_lack_bags = data, BagNames(data), may_lack_bags
        self._unknown: dict[str, None] = {}
        self._notes: dict[str, None] = {}

    def notes(self, path: Path) -> list[str]:
        unknown = (
            f"{path} names {some_bags(list(self._unknown))}, which are not among the bags that were read."
        )
        return [*self._notes, unknown] if self._unknown else list(self._notes)

    def assignment(self, path: Path) -> Ints:
        """Each bag's fold in each repeat, or NEVER_TESTED, or UNNAMED."""
        table = self._by_bag(read_split_table(path, self.names.ids))
        repeats = self._folds_by_repeat(table)
        self._compare_labels(table)
        return np.array(
            [self._numbered(table, repeats[name]) for name in sorted(repeats, key=_numbers_first)]
        )

    def _by_bag(self, table: SplitTable) -> SplitTable:
        """A table that lists groups, such as patients, places each one's bags."""
        members = defaultdict(list)
        for bag, group in zip(self.data.ids, self.data.groups or (), strict=False):
            members[group].append(bag)
        names = {placed.bag for placed in table.placements}
        as_bags = sum(self.names.position(name) is not None for name in names)
        if sum(id_key(name) in members for name in names) <= as_bags:
            return table
        self._notes["The splits name groups, so each group's bags go with it."] = None
        placements = [
            placed._replace(bag=bag)
            for placed in table.placements
            for bag in members.get(id_key(placed.bag), [placed.bag])
        ]
        return replace(table, placements=placements)

    def _as_group(self, name: str) -> str:
        """A sentence, if a name that is no bag's is in one of the bags' columns."""
        column = next((header for header, cells in self.data.bag_columns.items() if name in cells), None)
        return f" It is a value of column '{column}': use --group or --pool with that." if column else ""

    def _folds_by_repeat(self, table: SplitTable) -> dict[Name, dict[int, Name]]:
        repeats: dict[Name, dict[int, Name]] = {}
        for placed in table.placements:
            place = f"{table.path}, row {placed.row}"
            if not placed.fold or not placed.repeat:
                raise UserError(f"{place}: the bag '{placed.bag}' has an empty fold or repeat. Fill it in.")
            if (position := self.names.position(placed.bag)) is None:
                if not self.may_lack_bags:
                    raise UserError(
                        f"{place} names the bag '{placed.bag}', which {self.data.name} does not have. Mend "
                        f"it, or pass over such bags with {option('skip_unmatched', True)}."
                        + self._as_group(placed.bag)
                    )
                self._unknown[placed.bag] = None
                continue
            fold = _name(placed.fold)
            earlier = repeats.setdefault(_name(placed.repeat), {}).setdefault(position, fold)
            if earlier != fold and {earlier, fold} != {TRAIN, VAL}:
                raise UserError(
                    f"{place} puts the bag '{self.data.ids[position]}' in two folds, {_shown(earlier)} and "
                    f"{_shown(fold)}. Keep one."
                )
        if not repeats:
            hint = self._as_group(table.placements[0].bag) if table.placements else ""
            raise UserError(f"{table.path} names none of the bags, such as '{self.data.ids[0]}'.{hint}")
        return repeats

    def _numbered(self, table: SplitTable, folds: dict[int, Name]) -> list[int]:
        ids, names = self.data.ids, set(folds.values())
        by_role = table.wide or names <= {TRAIN, VAL, TEST}
        tested = names & {TEST} if table.wide or (by_role and TEST in names) else names - {TRAIN}
        if not tested:
            raise UserError(f"{table.path} puts no bag of {self.data.name} in `test`, so none is tested.")
        if by_role and VAL in tested:
            self._notes[f"{table.path} has no test bags, so its val bags are scored."] = None
        elif not by_role and (words := sorted(names & {VAL, TEST}, key=str)):
            remark = f"{table.path} has numbered or named folds, so `{words[0]}` is one more fold"
            self._notes[f"{remark}, which the other folds train on."] = None
        if not by_role and (absent := [bag for position, bag in enumerate(ids) if position not in folds]):
            raise UserError(
                f"{table.path} gives no fold for {len(absent)} of the bags, such as '{absent[0]}'. "
                "Every repeat needs a row for each bag; the fold `train` means never tested."
            )
        number_of = {name: number for number, name in enumerate(sorted(tested, key=_numbers_first))}
        return [number_of.get(folds[k], NEVER_TESTED) if k in folds else UNNAMED for k in range(len(ids))]

    def _compare_labels(self, table: SplitTable) -> None:
        """The table may code the classes otherwise, but bags with one code should share a class."""
        first_with: dict[Name, int] = {}
        for placed in table.placements if self.data.classes else []:
            if placed.label and (position := self.names.position(placed.bag)) is not None:
                other = first_with.setdefault(_name(placed.label), position)
                if self.data.codes[other] != self.data.codes[position]:
                    remark = (
                        f"{table.path} gives '{self.data.ids[other]}' and '{placed.bag}' the same label, but "
                        "the data does not. The data's labels are used."
                    )
                    self._notes[remark] = None
                    return


def _name(text: str) -> Name:
    number = as_number(text)
    return role_of(text) or text.strip().lower() if number is None else number


def _shown(name: Name) -> str:
    return name if isinstance(name, str) else f"{name:g}"


def _numbers_first(name: Name) -> tuple[bool, Name]:
    return isinstance(name, str), name


def some_bags(ids: Sequence[str]) -> str:
    return f"{len(ids):,} {'bag' if len(ids) == 1 else 'bags'} ({listed(map(quoted, ids))})"

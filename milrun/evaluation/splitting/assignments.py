"""From the rows of a table of splits to each bag's fold."""

from dataclasses import replace

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.class_order import as_number
from milrun.core.errors import UserError
from milrun.core.findings import Finding, noted, warned
from milrun.data.dataset import Dataset
from milrun.data.read.reading import listed, quoted
from milrun.data.spec import option
from milrun.evaluation.splitting.bag_names import BagNames
from milrun.evaluation.splitting.splits import NEVER_TESTED, numbers_first
from milrun.evaluation.splitting.tables import TEST, TRAIN, VAL, SplitTable, role_of

UNNAMED = -2  # A bag that the table does not name.
Name = str | float  # Of a fold or a repeat: 1 and 1.0 are the same.


class Assigner:
    """Assigns one data set's bags by tables of splits, and collects what it finds in them."""

    def __init__(self, data: Dataset, may_lack_bags: bool) -> None:
        self.data, self.names, self.may_lack_bags = data, BagNames(data), may_lack_bags
        self.findings: list[Finding] = []
        self.unknown: dict[str, None] = {}  # The names that no bag has.

    def assignment(self, table: SplitTable) -> Ints:
        """Each bag's fold in each repeat, or NEVER_TESTED, or UNNAMED."""
        if table.passed_over:
            text = (
                f"{table.title} has a column 'fold' or 'split', which gives the splits. So what "
                f"{listed(map(quoted, table.passed_over))} says of training and testing is not followed. "
                "To follow it, remove that other column."
            )
            self.findings.append(warned("split-columns", text))
        table = self._by_bag(table)
        repeats = self._folds_by_repeat(table)
        self._compare_labels(table)
        return np.array([self._numbered(table, repeats[name]) for name in sorted(repeats, key=numbers_first)])

    def _by_bag(self, table: SplitTable) -> SplitTable:
        """A table that lists groups, such as patients, places each one's bags."""
        names = {placed.bag for placed in table.placements}
        if self.names.count_groups(names) <= sum(self.names.position(name) is not None for name in names):
            return table
        self.findings.append(noted("split", "The splits name groups, so each group's bags go with it."))
        placements = [
            placed._replace(bag=bag)
            for placed in table.placements
            for bag in self.names.bags_in_group(placed.bag) or [placed.bag]
        ]
        return replace(table, placements=placements)

    def _hint_of_group(self, name: str) -> str:
        """Suggest --group or --pool, if a name that is no bag's is in one of the bags' columns."""
        column = next((header for header, cells in self.data.bag_columns.items() if name in cells), None)
        return f" It is a value of column '{column}': use --group or --pool with that." if column else ""

    def _folds_by_repeat(self, table: SplitTable) -> dict[Name, dict[int, Name]]:
        repeats: dict[Name, dict[int, Name]] = {}
        for placed in table.placements:
            if not placed.fold or not placed.repeat:
                raise UserError(
                    f"{placed.place}: the bag '{placed.bag}' has an empty fold or repeat. Fill it in."
                )
            if (position := self.names.position(placed.bag)) is None:
                if not self.may_lack_bags:
                    raise UserError(
                        f"{placed.place} names the bag '{placed.bag}', which {self.data.name} does not have. "
                        f"Mend it, or pass over such bags with {option('skip_unmatched', True)}."
                        + self._hint_of_group(placed.bag)
                    )
                self.unknown[placed.bag] = None
                continue
            if (fold := _name(placed.fold)) == -1:  # As in scikit-learn's PredefinedSplit.
                fold = TRAIN
                self.findings.append(noted("split", "Bags in the fold -1 are trained on and never tested."))
            earlier = repeats.setdefault(_name(placed.repeat), {}).setdefault(position, fold)
            if earlier != fold and ({earlier, fold} != {TRAIN, VAL} or not table.has_test):
                bag = self.data.ids[position]
                is_part = self.data.members and placed.bag != bag
                pooled = f", into which '{placed.bag}' is pooled," if is_part else ""
                raise UserError(
                    f"{placed.place} puts the bag '{bag}'{pooled} in two folds, "
                    f"{_shown(earlier)} and {_shown(fold)}. Keep one."
                )
        if not repeats:
            hint = self._hint_of_group(table.placements[0].bag) if table.placements else ""
            raise UserError(f"{table.title} names none of the bags, such as '{self.data.ids[0]}'.{hint}")
        return repeats

    def _numbered(self, table: SplitTable, folds: dict[int, Name]) -> list[int]:
        ids, names = self.data.ids, set(folds.values())
        by_role = names <= {TRAIN, VAL, TEST}
        tested = names & {TEST if table.has_test else VAL} if by_role else names - {TRAIN}
        if not tested:
            raise UserError(f"{table.title} puts no bag of {self.data.name} in `test`, so none is tested.")
        if by_role and not table.has_test:
            self.findings.append(noted("split", "A split has no test bags, so its val bags are scored."))
        elif not by_role and (words := sorted(names & {VAL, TEST}, key=str)):
            remark = (
                f"{table.title} has numbered or named folds, so `{words[0]}` is one more fold, which "
                "is tested and which the other folds train on. Bags in the fold `train` are never tested."
            )
            self.findings.append(noted("split", remark))
        if not by_role and (absent := [bag for position, bag in enumerate(ids) if position not in folds]):
            raise UserError(
                f"{table.title} gives no fold for {len(absent)} of the bags, such as '{absent[0]}'. "
                "Every repeat needs a row for each bag; the fold `train` means never tested."
            )
        number_of = {name: number for number, name in enumerate(sorted(tested, key=numbers_first))}
        return [number_of.get(folds[k], NEVER_TESTED) if k in folds else UNNAMED for k in range(len(ids))]

    def _compare_labels(self, table: SplitTable) -> None:
        """The table may code the classes otherwise, but bags with one code should share a class."""
        first_with: dict[Name, int] = {}
        for placed in table.placements if self.data.classes else []:
            if placed.label and (position := self.names.position(placed.bag)) is not None:
                other = first_with.setdefault(_name(placed.label), position)
                if self.data.codes[other] != self.data.codes[position]:
                    remark = (
                        f"{table.title} gives '{self.data.ids[other]}' and '{placed.bag}' the same label, "
                        "but the data does not. The data's labels are used."
                    )
                    self.findings.append(noted("split-labels", remark))
                    return


def _name(text: str) -> Name:
    number = as_number(text)
    return role_of(text) or text.strip().lower() if number is None else number


def _shown(name: Name) -> str:
    return name if isinstance(name, str) else f"{name:g}"

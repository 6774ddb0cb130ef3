"""Reading the user's splits, in each of their layouts, as rows that put a bag in a fold."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from milrun.core.errors import UserError
from milrun.data.read.formats import read_table
from milrun.data.read.reading import ReadOptions
from milrun.evaluation.splitting.bag_names import BagNames

TRAIN, VAL, TEST = "train", "val", "test"
_ROLES = {"train": TRAIN, "training": TRAIN, "val": VAL, "valid": VAL, "validation": VAL}
_ROLES |= {"test": TEST, "testing": TEST}
_TRUE, _FALSE = ("true", "1", "1.0", "yes"), ("false", "0", "0.0", "no", "")
_FOLD_HEADERS = ("fold", "split")
_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet")


class Placement(NamedTuple):
    bag: str
    fold: str  # A fold's name, or a role such as train.
    place: str  # The file and row, for messages.
    repeat: str = "1"
    label: str = ""  # If the table repeats the bag's label.


@dataclass(frozen=True)
class SplitTable:
    """One split into train, val and test, or a whole set of named folds."""

    title: str
    placements: list[Placement]
    passed_over: tuple[str, ...] = ()  # The headers of other columns that mark bags as train or test.

    @cached_property
    def has_test(self) -> bool:
        """Whether it marks any bag as `test`. Otherwise `val` bags are scored, and do not train."""
        return any(role_of(placed.fold) == TEST for placed in self.placements)


def role_of(word: str) -> str | None:
    return _ROLES.get(word.strip().lower())


def table_files(path: Path) -> list[Path]:
    """Every file that `read_splits` reads."""
    return [file for files in _files_by_split(path) for file in files]


def read_splits(path: Path, names: BagNames) -> list[SplitTable]:
    """Read a file or a folder of splits. The data's `names` tell a table's column of ids from its others."""
    tables: list[SplitTable] = []
    for files in _files_by_split(path):
        if len(files) > 1:
            placements = [placed for file in files for placed in _Sheet.of(file).one_side(names)]
            tables.append(SplitTable(str(files[0].parent), placements))
        elif files[0].suffix.lower() == ".json":
            tables += _from_json(files[0])
        else:
            tables += _Sheet.of(files[0]).splits(names)
    return tables


def _files_by_split(path: Path) -> list[list[Path]]:
    """A folder holds a table for each split, or train.csv beside test.csv, or subfolders that do."""
    if not path.is_dir():
        return [[path]]
    found = _tables_by_split(path) or [
        files for folder in _entries(path) if folder.is_dir() for files in _tables_by_split(folder)
    ]
    if not found:
        raise UserError(f"The folder {path} has no table of splits ({', '.join(_ENDINGS)}).")
    return found


def _tables_by_split(folder: Path) -> list[list[Path]]:
    """List the tables of each split in a folder, but not CLAM's `_descriptor` files of counts."""
    tables = [
        f for f in _entries(folder) if f.suffix.lower() in _ENDINGS and not f.stem.endswith("_descriptor")
    ]
    sides = [file for file in tables if role_of(file.stem)]
    return [sides] if len(sides) > 1 else [[file] for file in tables]


def _entries(folder: Path) -> list[Path]:
    """What a folder visibly holds, with 2 before 10."""
    visible = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$")))
    return sorted(visible, key=lambda entry: re.sub(r"\d+", lambda digits: digits[0].zfill(24), entry.name))


def _from_json(path: Path) -> list[SplitTable]:
    """Each split is an object of lists of names, under keys such as `train` or `test_patients`."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}") from None
    splits = content.get("splits", [content]) if isinstance(content, dict) else content
    tables = []
    for number, split in enumerate(splits if isinstance(splits, list) else [], 1):
        title = f"{path}, split {number}"
        placements = [
            Placement(str(bag), role, title)
            for key, bags in (split.items() if isinstance(split, dict) else ())
            if (role := role_of(key.partition("_")[0])) and isinstance(bags, list) and "label" not in key
            for bag in bags
        ]
        tables.append(SplitTable(title, placements))
    if not tables or not all(table.placements for table in tables):
        raise UserError(
            f'{path} does not list splits. Write {{"splits": [{{"train": [...], "test": [...]}}, ...]}}.'
        )
    return tables


@dataclass(frozen=True)
class _Sheet:
    """A table's cells, by header in lower case. A header such as Validation becomes val."""

    path: Path
    cells: dict[str, list[str]]
    places: list[str]

    @classmethod
    def of(cls, path: Path) -> "_Sheet":
        if path.stem.endswith("_descriptor"):
            raise UserError(f"{path} counts a split's classes, and names no bags. Give the table beside it.")
        table = read_table(path, ReadOptions(as_text=True))
        if not len(table):
            raise UserError(f"{path} has no rows. It needs one for each bag.")
        cells: dict[str, list[str]] = {}
        for column in table.columns:
            key = role_of(column.name) or column.name.strip().lower() or f"column {column.position + 1}"
            if key in cells:
                raise UserError(f"{path} has two columns for '{key}'. Keep one.")
            cells[key] = list(table.text(column.position))
        return cls(path, cells, [f"{path}, row {row}" for row in table.rows])

    def splits(self, names: BagNames) -> list[SplitTable]:
        """Tell the table's layout from its headers and words, and read its splits."""
        of_words = [header for header, cells in self.cells.items() if _are_roles(cells)]
        if fold := next((header for header in _FOLD_HEADERS if header in self.cells), None):
            return self._by_fold_column(names, fold, of_words)
        if TRAIN in self.cells and (VAL in self.cells or TEST in self.cells):
            return [SplitTable(str(self.path), self._by_role_columns(names))]
        if not of_words:
            raise UserError(
                f"{self.path} has no column 'fold', no columns 'train' and 'test', and none that holds those "
                "words. It needs one of these; `milrun folds` writes an example."
            )
        bags = self._ids(names, *of_words)
        return [SplitTable(f"{self.path}, column {header}", self._words(bags, header)) for header in of_words]

    def one_side(self, names: BagNames) -> list[Placement]:
        """The file's name, such as test.csv, is the role of all its bags."""
        rows = zip(self._ids(names), self.places, strict=True)
        return [Placement(bag, self.path.stem, place) for bag, place in rows]

    def _by_fold_column(self, names: BagNames, fold: str, of_words: list[str]) -> list[SplitTable]:
        bags, folds = self._ids(names, fold, *of_words), self.cells[fold]
        repeats = self.cells.get("repeat", ["1"] * len(bags))
        placements = list(map(Placement, bags, folds, self.places, repeats))
        others = tuple(header for header in of_words if header != fold)
        if fold in of_words:
            return [SplitTable(str(self.path), [placed for placed in placements if placed.fold], others)]
        folds_of_bags = set(zip(bags, repeats, folds, strict=True))
        has_row_for_each_fold = len(folds_of_bags) > len({(bag, repeat) for bag, repeat, _ in folds_of_bags})
        if len(of_words) != 1 or not has_row_for_each_fold:
            return [SplitTable(str(self.path), placements, others)]
        by_fold = defaultdict(list)
        for placed, role in zip(placements, self.cells[of_words[0]], strict=True):
            if role:
                by_fold[placed.repeat, placed.fold].append(Placement(placed.bag, role, placed.place))
        return [SplitTable(f"{self.path}, {fold} {name}", rows) for (_, name), rows in by_fold.items()]

    def _by_role_columns(self, names: BagNames) -> list[Placement]:
        """The columns train, val and test hold either truth values or lists of ids."""
        roles = [role for role in (TRAIN, VAL, TEST) if role in self.cells]
        if all(cell.lower() in _TRUE + _FALSE for role in roles for cell in self.cells[role]):
            bags = self._ids(names, *roles)
            return [
                Placement(bag, role, place)
                for role in roles
                for bag, cell, place in zip(bags, self.cells[role], self.places, strict=True)
                if cell.lower() in _TRUE
            ]
        unlabelled = [""] * len(self.places)
        return [
            Placement(bag, role, place, label=label)
            for role in roles
            for bag, label, place in zip(
                self.cells[role], self.cells.get(f"{role}_label", unlabelled), self.places, strict=True
            )
            if bag
        ]

    def _words(self, bags: list[str], header: str) -> list[Placement]:
        return [placed for placed in map(Placement, bags, self.cells[header], self.places) if placed.fold]

    def _ids(self, names: BagNames, *taken: str) -> list[str]:
        """The column `bag`; or else the one that names most bags, or most groups; or else the first."""
        if "bag" in self.cells:
            return self.cells["bag"]
        others = {header: cells for header, cells in self.cells.items() if header not in (*taken, "repeat")}
        if not others:
            raise UserError(f"{self.path} has no column that names the bags. Add one, headed bag.")
        positions = {header: list(map(names.position, cells)) for header, cells in others.items()}
        found = {header: len(set(bags) - {None}) for header, bags in positions.items()}
        best = max(others, key=lambda header: (found[header], names.count_groups(others[header])))
        for header, bags in positions.items():
            # Row numbers can pass for numeric ids, all but one of which they match.
            disagrees = any(
                None not in pair and pair[0] != pair[1] for pair in zip(bags, positions[best], strict=True)
            )
            if 2 * found[header] > found[best] and disagrees:
                raise UserError(
                    f"{self.path}: both '{best}' and '{header}' could name the bags. Head the right one bag."
                )
        return others[best]


def _are_roles(cells: list[str]) -> bool:
    return any(cells) and all(role_of(cell) for cell in set(cells) if cell)

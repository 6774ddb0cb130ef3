"""Reading a table of splits, in each of its layouts, as rows that put a bag in a fold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from milrun.core.errors import UserError
from milrun.data.formats import read_cells
from milrun.data.spec import DataSpec
from milrun.data.tables.instances import Request

TRAIN, VAL, TEST = "train", "val", "test"
_ROLES = {"train": TRAIN, "training": TRAIN, "val": VAL, "valid": VAL, "validation": VAL}
_ROLES |= {"test": TEST, "testing": TEST}
_TRUE, _FALSE = ("true", "1", "1.0", "yes"), ("false", "0", "0.0", "no", "")
_FOLD_HEADERS = ("fold", "split")
_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet")


class Placement(NamedTuple):
    bag: str
    fold: str  # A fold's name, or a role such as train.
    row: int
    repeat: str = "1"
    label: str = ""  # If the table repeats the bag's label.


@dataclass(frozen=True)
class SplitTable:
    path: Path
    placements: list[Placement]
    wide: bool  # It has a column for each role.


def role_of(word: str) -> str | None:
    return _ROLES.get(word.strip().lower())


def table_files(path: Path) -> list[Path]:
    """The table, or a folder's tables with 2 before 10. CLAM's `_descriptor` files hold only counts."""
    if not path.is_dir():
        return [path]
    visible = (file for file in path.iterdir() if not file.name.startswith((".", "~$")))
    tables = [f for f in visible if f.suffix.lower() in _ENDINGS and not f.stem.endswith("_descriptor")]
    if not tables:
        raise UserError(f"The folder {path} has no table of splits ({', '.join(_ENDINGS)}).")
    return sorted(tables, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(24), file.stem))


def read_split_table(path: Path, known_ids: set[str]) -> SplitTable:
    """The data's `known_ids` tell the table's column of ids from its others."""
    if path.stem.endswith("_descriptor"):
        raise UserError(f"{path} counts a split's classes, and names no bags. Give the table beside it.")
    names, rows, records = _cells(path)
    if not records:
        raise UserError(f"{path} has no rows. It needs one for each bag.")
    columns: dict[str, list[str]] = {}
    for position, name in enumerate(names):
        key = role_of(name) or name.strip().lower() or f"column {position + 1}"
        if key in columns:
            raise UserError(f"{path} has two columns for '{key}'. Keep one.")
        columns[key] = [cells[position] for cells in records]
    if fold := next((name for name in _FOLD_HEADERS if name in columns), None):
        bags, repeats = _id_column(path, columns, known_ids, fold), columns.get("repeat", ["1"] * len(rows))
        return SplitTable(path, list(map(Placement, bags, columns[fold], rows, repeats)), wide=False)
    if TRAIN not in columns or TEST not in columns:
        raise UserError(
            f"{path} has no column 'fold', and not both of the columns 'train' and 'test'. It needs one or "
            "the other; `milrun folds` writes an example."
        )
    roles = [role for role in (TRAIN, VAL, TEST) if role in columns]
    if all(cell.lower() in _TRUE + _FALSE for role in roles for cell in columns[role]):
        bags = _id_column(path, columns, known_ids, *roles)
        placements = [
            Placement(bag, role, row)
            for role in roles
            for bag, cell, row in zip(bags, columns[role], rows, strict=True)
            if cell.lower() in _TRUE
        ]
    else:
        placements = [
            Placement(bag, role, row, label=label)
            for role in roles
            for bag, label, row in zip(
                columns[role], columns.get(f"{role}_label", [""] * len(rows)), rows, strict=True
            )
            if bag
        ]
    return SplitTable(path, placements, wide=True)


def _cells(path: Path) -> tuple[Sequence[str], list[int], list[list[str]]]:
    names, rows, records = read_cells(path, Request(DataSpec(str(path), header=True), str(path)))
    if any(name.lower() in _FOLD_HEADERS for name in names) or {TRAIN, TEST} <= set(map(role_of, names)):
        return names, rows, records
    # A header that starts with an empty cell, above rows of text alone, passes for a title.
    _, rows, records = read_cells(path, Request(DataSpec(str(path), header=False), str(path)))
    return records[0], rows[1:], records[1:]


def _id_column(path: Path, columns: dict[str, list[str]], known_ids: set[str], *taken: str) -> list[str]:
    """The column `bag`; or else the one that names most of the data's bags; or else the first."""
    if "bag" in columns:
        return columns["bag"]
    others = {name: cells for name, cells in columns.items() if name not in (*taken, "repeat")}
    if not others:
        raise UserError(f"{path} has no column that names the bags. Add one, headed bag.")
    found = {name: len(known_ids.intersection(cells)) for name, cells in others.items()}
    best = max(found, key=found.__getitem__)
    for name, cells in others.items():
        # Row numbers can pass for numeric ids, all but one of which they match.
        if 2 * found[name] > found[best] and cells != others[best]:
            raise UserError(
                f"{path}: both '{best}' and '{name}' could name the bags. Head the right one bag."
            )
    return others[best]

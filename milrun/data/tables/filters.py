"""Choosing bags by conditions such as site=A,B or stage!=IV."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from milrun.core.arrays import Bools
from milrun.core.class_order import as_number
from milrun.core.errors import UserError, suggest
from milrun.data.tables.columns import find_name
from milrun.data.tables.instances import appearance, listed, quoted

if TYPE_CHECKING:
    from milrun.data.dataset import Dataset


def matching(dataset: "Dataset", conditions: str | Iterable[str]) -> Bools:
    """Which bags meet every condition. A column or a value that no bag has is an error."""
    return meeting(dataset.bag_columns, len(dataset.ids), conditions)


def bag_column(columns: Mapping[str, list[str]], name: str) -> list[str]:
    """One of `Dataset.bag_columns`, by its header in any case."""
    if found := find_name(name, list(columns)):
        return list(columns.values())[found[0]]
    hint = suggest(name, columns) if columns else "The data has no such column."
    raise UserError(f"There is no column '{name}' with one value for each bag. {hint}")


def meeting(columns: Mapping[str, list[str]], n_bags: int, conditions: str | Iterable[str]) -> Bools:
    kept = np.ones(n_bags, dtype=bool)
    for condition in [conditions] if isinstance(conditions, str) else conditions:
        name, negated, values = parse_condition(condition)
        cells = bag_column(columns, name)
        # A cell may itself hold a comma.
        wanted = [values] if values in cells else [value.strip() for value in values.split(",")]
        chosen = {cell for value in wanted for cell in _spellings(value, cells, name)}
        kept &= np.array([cell in chosen for cell in cells], dtype=bool) != negated
    return kept


def parse_condition(condition: str) -> tuple[str, bool, str]:
    """The column, whether the condition is negated, and the values."""
    name, equals, values = condition.partition("=")
    if not equals or not name.strip("! ") or name.endswith(("<", ">")):
        raise UserError(
            f"{quoted(condition)} is no condition. Write COLUMN=VALUE, COLUMN=A,B or COLUMN!=VALUE."
        )
    return name.removesuffix("!").strip(), name.endswith("!"), values.removeprefix("=").strip()


def _spellings(value: str, cells: list[str], name: str) -> list[str]:
    """The distinct cells that mean this value: 2 and 2.0 do, and so do Male and male."""
    distinct = list(dict.fromkeys(cells))
    if found := [cell for cell in distinct if _meaning(cell) == _meaning(value)]:
        return found
    if (number := as_number(value)) is not None and (
        found := [c for c in distinct if as_number(c) == number]
    ):
        return found
    raise UserError(
        f"No bag has {quoted(value)} in column '{name}'. It holds {listed(map(quoted, distinct))}."
    )


def _meaning(cell: str) -> str:
    """Leading zeros count, since 007 and 7 may be two patients."""
    return appearance(cell).casefold().removesuffix(".0")

"""Choosing bags by conditions such as site=A,B or stage!=IV."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from milrun.core.arrays import Bools
from milrun.core.errors import UserError, suggest
from milrun.data.tables.cells import loose_number
from milrun.data.tables.instances import appearance, as_texts, listed, quoted
from milrun.data.tables.names import find_name

if TYPE_CHECKING:
    from milrun.data.dataset import Dataset


def matching(dataset: "Dataset", conditions: str | Iterable[str]) -> Bools:
    """Which bags meet every condition. A column or a value that no bag has is an error."""
    kept = np.ones(len(dataset.ids), dtype=bool)
    for condition in [conditions] if isinstance(conditions, str) else conditions:
        name = parse_condition(condition)[0]
        cells = bag_column(_feature_column(dataset, name) or dataset.bag_columns, name)
        if unknown := unknown_values(condition, cells):
            raise UserError(unknown)
        kept &= meeting(condition, cells)
    return kept


def bag_column(columns: Mapping[str, list[str]], name: str) -> list[str]:
    """One of `Dataset.bag_columns`, by its header in any case."""
    if found := find_name(name, list(columns)):
        return list(columns.values())[found[0]]
    hint = suggest(name, columns) if columns else "Give a table that has it with --labels."
    raise UserError(f"There is no column '{name}' with one value for each bag. {hint}")


def parse_condition(condition: str) -> tuple[str, bool, str]:
    """The column, whether the condition is negated, and the values."""
    name, equals, values = condition.partition("=")
    if not equals or not name.strip("! ") or name.endswith(("<", ">")):
        raise UserError(
            f"{quoted(condition)} is no condition. Write COLUMN=VALUE, COLUMN=A,B or COLUMN!=VALUE."
        )
    return name.removesuffix("!").strip(), name.endswith("!"), values.removeprefix("=").strip()


def meeting(condition: str, cells: list[str]) -> Bools:
    """Which cells of its column meet a condition."""
    chosen = {cell for spellings in _spellings(condition, cells).values() for cell in spellings}
    return np.array([cell in chosen for cell in cells], dtype=bool) != parse_condition(condition)[1]


def unknown_values(condition: str, cells: list[str]) -> str | None:
    """A sentence on the condition's values that no cell has, which may be mistyped."""
    unknown = [quoted(value) for value, spellings in _spellings(condition, cells).items() if not spellings]
    if not unknown:
        return None
    name, held = parse_condition(condition)[0], listed(map(quoted, dict.fromkeys(cells)))
    return f"No bag has {listed(unknown)} in column '{name}'. It holds {held}."


def _spellings(condition: str, cells: list[str]) -> dict[str, set[str]]:
    """For each value, the cells that mean it: 2 and 2.0 do, and so do Male and male."""
    values, distinct = parse_condition(condition)[2], set(cells)
    wanted = [values] if values in distinct else [value.strip() for value in values.split(",")]
    return {
        value: _alike(value, distinct, _wording) or _alike(value, distinct, loose_number) for value in wanted
    }


def _alike(value: str, cells: set[str], meaning: Callable[[str], object]) -> set[str]:
    wanted = meaning(value)
    return set() if wanted is None else {cell for cell in cells if meaning(cell) == wanted}


def _wording(cell: str) -> str:
    """Leading zeros count, since 007 and 7 may be two patients."""
    return appearance(cell).casefold().removesuffix(".0")


def _feature_column(dataset: "Dataset", name: str) -> dict[str, list[str]]:
    """A site that is coded as a number may have been read as a feature."""
    found = find_name(name, dataset.feature_names)
    if not found or find_name(name, list(dataset.bag_columns)):
        return {}
    lows, highs = dataset.source.summaries.lows[:, found[0]], dataset.source.summaries.highs[:, found[0]]
    return {name: as_texts(lows)} if np.array_equal(lows, highs, equal_nan=True) else {}

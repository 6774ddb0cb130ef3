"""Refusals and warnings where a file's rows may belong to other bags than they are read as."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints
from milrun.core.errors import UserError
from milrun.core.vocabulary import BAG_NAME, SMILES, SPLIT
from milrun.data.cells import encode, value_of_each
from milrun.data.instance_rows import InstanceRows
from milrun.data.journal import Journal
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawColumn, RawTable
from milrun.data.schema import Columns
from milrun.data.spec import option

FEWEST_NAMES = 6  # Fewer values are categories.
_RENAME = "If they are different bags, give them different names, such as train_0 and test_0."


def refuse_unnamed_bags(
    table: RawTable, columns: Columns, used: Collection[int | None], *, may_be_one_bag: bool = False
) -> None:
    """Refuse to read a file with no bags' column as plain samples if some column seems to name bags.

    The columns in `used` are features or covariates. With `may_be_one_bag`, one name in all rows will do.
    """
    labels = None if columns.label is None else table.text(columns.label)
    spoken_for = {*used, *columns.roles.values(), *columns.dropped}
    for column in table.columns:
        if column.position in spoken_for or column.hint in ("x", "y"):
            continue
        if column.hint == "feature" or not (column.is_array or column.levels or _may_name_bags(column)):
            continue
        cells = table.text(column.position)
        names = set(cells) - {""}
        if len(names) == np.count_nonzero(cells != "") or (may_be_one_bag and len(names) == 1):
            continue
        if column.kind == "number" and not column.levels and (table.numbers([column.position]) % 1 > 0).any():
            continue
        if _may_name_bags(column) or looks_like_bag_names(cells, labels):
            given = column.name or column.position + 1
            raise table.error(
                f"no column is headed 'bag'.{structures_hint(table)} If {column.title} holds the names of "
                f"bags, as it seems to, say so with {option('bag', given)}. If each row is a sample of its "
                f"own, use {option('drop', given)}."
            )


def structures_hint(table: RawTable) -> str:
    """A sentence for a table of molecules that have no features yet, or else empty text."""
    found = [column.title for column in table.columns if column.kind == "text" and column.name in SMILES]
    if not found or "recipe" in table.declared:
        return ""
    return f" To learn from the structures in {found[0]}, first make bags with `milrun featurize molecules`."


def refuse_several_bags_in_a_file(instances: InstanceRows, columns: Columns) -> None:
    """Refuse a cohort's file whose rows name several bags. For files that stay on disk, their reader does."""
    if columns.bag is None or instances.on_disk or instances.files is None:
        return
    cells, owners = instances.text(columns.bag), instances.owners
    if len(changes := np.flatnonzero((cells[1:] != cells[:-1]) & (np.diff(owners) == 0))):
        title = instances.files.titles[owners[changes[0]]]
        raise UserError(f"{title}: it holds several bags. In a folder, each file is one bag.")


def looks_like_bag_names(cells: NDArray[Any], labels: NDArray[Any] | None) -> bool:
    """Whether a column has many values that repeat, each with one label or in one run of rows."""
    names, codes = encode(cells)
    if not FEWEST_NAMES <= len(names) < len(cells):
        return False
    in_runs = np.count_nonzero(np.diff(codes)) + 1 == len(names)
    return in_runs or (labels is not None and value_of_each(codes, labels) is not None)


def check_reused_names(instances: InstanceRows, columns: Columns, journal: Journal) -> None:
    """Look for different bags with one name, as when training and test bags are each numbered from 0.

    This is an error where merging them would change a label, and otherwise a warning.
    """
    table, rows = instances.table, slice(None) if instances.kept is None else instances.kept
    owners, names = instances.owners[rows], instances.names
    labels = np.zeros_like(owners) if columns.label is None else encode(table.text(columns.label)[rows])[1]
    mixed, spoken_for = _varying(labels, owners), {*columns.dropped, *columns.roles.values()}
    for column in table.columns:
        is_apart = column.kind != "number" or column.is_array or column.levels
        if not is_apart or column.name not in SPLIT or column.position in spoken_for:
            continue
        splits = encode(table.text(column.position)[rows])[1]
        if len(merged := _varying(splits, owners)):
            problem = (
                f"Bags have rows under several values of column '{column.name}', which would be merged "
                f"{_counted(merged, names)}. {_RENAME} If not, use {option('drop', column.name)}."
            )
            pieces = np.unique(owners * (splits.max() + 1) + splits, return_inverse=True)[1]
            if len(mixed) and value_of_each(pieces, labels) is not None:
                raise journal.error(problem)
            journal.warn("names-reused", problem, column.name)
            return
    adjacent = np.diff(owners) == 0
    if len(mixed) and 2 * adjacent.sum() >= len(owners) and not np.diff(labels)[adjacent].any():
        text = "Names come back further on with another label, and are read as one bag each"
        journal.warn("names-reused", f"{text} {_counted(mixed, names)}. {_RENAME}")


def _may_name_bags(column: RawColumn) -> bool:
    if column.is_array:
        return column.name in BAG_NAME or column.name.removesuffix("s") in BAG_NAME
    is_text = column.kind != "number" and not column.levels
    return is_text or column.hint == "aside" or column.name in BAG_NAME


def _varying(codes: Ints, owners: Ints) -> Ints:
    """The bags whose rows differ."""
    of_bag = np.empty(owners.max() + 1, codes.dtype)
    of_bag[owners] = codes
    return np.unique(owners[of_bag[owners] != codes])


def _counted(bags: Iterable[int], names: Sequence[str]) -> str:
    shown = [quoted(names[bag]) for bag in bags]
    return f"({len(shown):,}): {listed(shown)}"

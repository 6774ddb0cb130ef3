"""Giving bags their rows of a label table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from milrun.core.vocabulary import GAP
from milrun.data.bag_table.bag_table import BAG, MISMATCH, NAME, NO_INSTANCES, PART, TITLE, BagTable
from milrun.data.bag_table.keys import JoinKey, near_miss
from milrun.data.bag_table.label_tables import LabelTable
from milrun.data.cells import encode
from milrun.data.journal import Journal
from milrun.data.read.names import id_key
from milrun.data.read.reading import quoted
from milrun.data.spec import Column

if TYPE_CHECKING:
    import pandas as pd

_RECORD = " record"  # The position of a row in the label table.


@dataclass(frozen=True)
class JoinRule:
    """How bags and the rows of a label table must match."""

    target: Column | None  # The column in which each bag needs a row, or None if no bag needs one.
    needs_no_bag: Callable[[str], object]  # Tells the rows of other bags, such as a test set's, by their key.


def join_to_bags(
    bags: BagTable, table: LabelTable, key: JoinKey, rule: JoinRule, journal: Journal
) -> BagTable:
    """Join a label table to the bags of one file. A bag with no row, and a row with no bag, are marked."""
    return _join(bags, table, key, rule, journal, ("Bags", "instances"))


def join_to_files(
    bags: BagTable, table: LabelTable, key: JoinKey, rule: JoinRule, journal: Journal
) -> BagTable:
    """Join a label table to a bag for each file. The bags take the table's order, and its names for them."""
    bags = _join(bags, table, key, rule, journal, ("Files", "file"))
    if key.by is None:
        # A cell that lists several files, or has 101.0 for 101, is no better name than the file's own.
        pairs = zip(bags.ids, bags.cells(key.header)[bags.firsts], strict=True)
        names = [cell if len(key.find(cell)) == 1 and id_key(cell) != stem else stem for stem, cell in pairs]
        bags = bags.with_columns({NAME: np.array(names, dtype=object)[bags.owners]})
    if key.set_column is not None:
        bags = replace(bags, roles={"pool": key.set_column}, set_column=key.set_column)
    row_numbers = bags.cells(table.origins[key.header].row_column)[bags.firsts]
    return bags.keep(np.argsort(row_numbers[bags.owners], kind="stable"))  # NaN comes last.


def _join(
    bags: BagTable, table: LabelTable, key: JoinKey, rule: JoinRule, journal: Journal, nouns: tuple[str, str]
) -> BagTable:
    """Give each bag its rows. `nouns` say what the bags are, and what a row with no bag lacks."""
    import pandas as pd

    if key.by is not None:
        text = f"Each row of {table.title} is for the bags that share its '{key.by}'."
        journal.note("column-chosen", text, key.by)
    bags, cells = _making_room(bags, table), table.rows[key.header].tolist()
    pairs = [(bag, record) for record, cell in enumerate(cells) for bag in key.find(cell)]
    links = pd.DataFrame(pairs, columns=[BAG, _RECORD], dtype=np.intp)
    rows = pd.DataFrame({h: pd.Series(column, dtype=column.dtype) for h, column in bags.columns.items()})
    rows = rows.assign(**{BAG: bags.owners}).merge(links, on=BAG, how="left").join(table.rows, on=_RECORD)
    rows = rows.fillna(dict.fromkeys(table.origins, ""))
    lost = rows.pop(_RECORD).isna()
    if rule.target is not None and (found := table.written.find(rule.target)):
        # Of merged tables, a bag may have a row in one but not in that which holds the target.
        header = table.headers[found[0]]
        lacking = (rows[header] == "") & rows[table.origins[header].row_column].isna()
        rows.loc[lacking, MISMATCH] = f"{nouns[0]} with no row in {table.origins[header].source}"
    rows.loc[lost, MISMATCH] = f"{nouns[0]} with no row in {table.origins[key.header].source}"
    strays = table.rows.loc[np.array([not key.find(c) and not rule.needs_no_bag(c) for c in cells], bool)]
    hint = near_miss(strays[key.header].tolist(), rows[NAME][lost].tolist())
    if len(strays):
        rows = pd.concat([rows, _as_bags(strays, table, key.header, len(bags), nouns[1])])
        rows = rows.fillna(dict.fromkeys(bags.origins, ""))
    return replace(
        bags,
        columns={header: rows[header].to_numpy() for header in rows.columns},
        origins={**table.origins, **bags.origins},
        id_column=bags.id_column or (None if key.by else table.origins[key.header].name or None),
        key_column=key.header,
        join_hint=f"Names are taken from '{key.header}' (--bag changes that).{hint}",
    )


def _making_room(bags: BagTable, table: LabelTable) -> BagTable:
    """Hide the bags' own columns that the label table has too, under other headers."""
    shown = [header for header, origin in table.origins.items() if not origin.hidden]
    taken = {*table.origins, *(found for header in shown for found in bags.find(header))}
    renamed = {h: f"{h} ({origin.source})" for h, origin in bags.origins.items() if h in taken}
    origins = {
        renamed.get(h, h): replace(o, hidden=o.hidden or h in renamed) for h, o in bags.origins.items()
    }
    return replace(
        bags, columns={renamed.get(h, h): cells for h, cells in bags.columns.items()}, origins=origins
    )


def _as_bags(strays: pd.DataFrame, table: LabelTable, key: str, n_bags: int, noun: str) -> pd.DataFrame:
    """The rows that name no bag, as bags with no instances, so that --where can still excuse them."""
    row_columns = {table.origins[key].source: table.origins[key].row_column} | table.row_columns
    names, kinds, titles = strays[key].tolist(), [], []
    for record in strays.to_dict("records"):
        source = next(source for source, column in row_columns.items() if not np.isnan(record[column]))
        cell = record[key] or next((record[header] for header in table.origins if record[header]), "")
        kinds.append(f"Rows of {source} with no {noun}")
        titles.append(f"{quoted(cell)} (row {record[row_columns[source]]:.0f})")
    numbers = encode(title if name in GAP else name for name, title in zip(names, titles, strict=True))[1]
    texts = {NAME: names, MISMATCH: kinds, TITLE: titles}
    return strays.assign(**texts, **{BAG: n_bags + numbers, PART: NO_INSTANCES}).astype(
        dict.fromkeys(texts, object)
    )

"""Giving bags their rows of a label table."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from milrun.core.vocabulary import GAP
from milrun.data.bag_table.keys import Key, near_miss
from milrun.data.bag_table.label_tables import LabelTable
from milrun.data.bag_table.table import BAG, MISMATCH, NAME, NO_INSTANCES, PART, TITLE, BagTable, Origin
from milrun.data.journal import Journal
from milrun.data.read.names import id_key
from milrun.data.read.reading import quoted
from milrun.data.spec import Column

_RECORD = " record"  # The position of a row in the label table.


@dataclass(frozen=True)
class Matching:
    """How bags and the rows of a label table must match."""

    target: Column | None  # The column in which each bag needs a row, or None if no bag needs one.
    needs_no_bag: Callable[[str], object]  # Tells the rows of other bags, such as a test set's, by their key.


def join_to_bags(
    bags: BagTable, table: LabelTable, key: Key, matching: Matching, journal: Journal
) -> BagTable:
    """Join a label table to the bags of one file. A bag with no row, and a row with no bag, are marked."""
    return _join(bags, table, key, matching, journal, ("Bags", "instances"))


def join_to_files(
    bags: BagTable, table: LabelTable, key: Key, matching: Matching, journal: Journal
) -> BagTable:
    """Join a label table to a bag for each file. The bags take the table's order, and its names for them."""
    joined = _join(bags, table, key, matching, journal, ("Files", "file"))
    rows = joined.rows
    if key.by is None:
        # A cell that lists several files, or has 101.0 for 101, is no better name than the file's own.
        pairs = zip(joined.cells(NAME), joined.cells(key.header), strict=True)
        names = [cell if len(key.find(cell)) == 1 and id_key(cell) != stem else stem for stem, cell in pairs]
        rows = rows.assign(
            **{NAME: pd.Series(np.array(names, dtype=object)[joined.firsts][joined.owners], dtype=object)}
        )
    first_rows = joined.cells(table.origins[key.header].row_column)[joined.firsts]
    order = np.argsort(first_rows[joined.owners], kind="stable")  # NaN comes last.
    roles = {} if key.set_column is None else {"pool": key.set_column}
    return replace(
        joined, rows=rows.iloc[order].reset_index(drop=True), roles=roles, set_column=key.set_column
    )


def _beside(bags: BagTable, origins: dict[str, Origin]) -> BagTable:
    """Make room for more columns, by hiding the bags' own columns of the same names."""
    shown = [header for header, origin in origins.items() if not origin.hidden]
    taken = {*origins, *(found for header in shown for found in bags.find(header))}
    renamed = {
        header: f"{header} ({bags.origins[header].source})" for header in bags.origins if header in taken
    }
    kept = {
        renamed.get(h, h): replace(o, hidden=True) if h in renamed else o for h, o in bags.origins.items()
    }
    return replace(bags, rows=bags.rows.rename(columns=renamed), origins=kept)


def _join(
    bags: BagTable, table: LabelTable, key: Key, matching: Matching, journal: Journal, nouns: tuple[str, str]
) -> BagTable:
    cells = table.rows[key.header]
    if key.by is not None:
        journal.note(
            "column-chosen", f"Each row of {table.title} is for the bags that share its '{key.by}'.", key.by
        )
    links = pd.DataFrame(
        [(bag, record) for record, cell in enumerate(cells) for bag in key.find(cell)],
        columns=[BAG, _RECORD],
        dtype=np.intp,
    )
    bags = _beside(bags, dict(table.origins))
    rows = (
        bags.rows.assign(**{BAG: bags.owners}).merge(links, on=BAG, how="left").join(table.rows, on=_RECORD)
    )
    rows = rows.fillna(dict.fromkeys(table.origins, ""))
    lost = rows.pop(_RECORD).isna()
    for position in [] if matching.target is None else table.written.find(matching.target)[:1]:
        origin, blank = table.origins[table.headers[position]], rows[table.headers[position]] == ""
        rows.loc[blank & rows[origin.row_column].isna(), MISMATCH] = (
            f"{nouns[0]} with no row in {origin.source}"
        )
    rows.loc[lost, MISMATCH] = f"{nouns[0]} with no row in {table.origins[key.header].source}"
    strays = table.rows[[not key.find(cell) and not matching.needs_no_bag(cell) for cell in cells]]
    if len(strays):
        unmatched = _without_bags(strays, table, key.header, len(bags), nouns[1])
        rows = pd.concat([rows, unmatched], ignore_index=True).fillna(dict.fromkeys(bags.origins, ""))
    hint = f"Names are taken from '{key.header}' (--bag changes that)."
    return replace(
        bags,
        rows=rows,
        origins={**table.origins, **bags.origins},
        id_column=bags.id_column or (None if key.by else table.origins[key.header].name or None),
        key_column=key.header,
        join_hint=hint + near_miss(strays[key.header].tolist(), rows[NAME][: len(lost)][lost].tolist()),
    )


def _without_bags(strays: pd.DataFrame, table: LabelTable, key: str, n_bags: int, noun: str) -> pd.DataFrame:
    """The rows that name no bag, as bags with no instances, so that --where can still excuse them."""
    sources = [table.origins[key].source, *table.row_columns]
    names, kinds, titles = strays[key].tolist(), [], []
    for record in strays.to_dict("records"):
        source = next(source for source in sources if pd.notna(record[table.row_columns[source]]))
        cell = record[key] or next((record[header] for header in table.origins if record[header]), "")
        kinds.append(f"Rows of {source} with no {noun}")
        titles.append(f"{quoted(cell)} (row {record[table.row_columns[source]]:.0f})")
    bags = pd.factorize(
        np.array(
            [title if name in GAP else name for name, title in zip(names, titles, strict=True)], dtype=object
        )
    )[0]
    texts = pd.DataFrame({NAME: names, MISMATCH: kinds, TITLE: titles}, index=strays.index, dtype=object)
    return pd.concat([strays, texts], axis=1).assign(**{BAG: n_bags + bags, PART: NO_INSTANCES})

"""Tables with a row for each bag or patient, and merging several on the column that they share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from milrun.core.errors import UserError
from milrun.core.vocabulary import BAG_NAME, COUNTER, GAP
from milrun.data.bag_table.bag_table import Origin
from milrun.data.headers import Headers
from milrun.data.journal import Journal
from milrun.data.read.names import id_key, name_key
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawTable
from milrun.data.spec import DataSpec, option

if TYPE_CHECKING:
    import pandas as pd

_ROW_IN = " row in "  # With a file's name, the header of the column of its row numbers.
_MOST_GROWTH = 20  # A join on a column that names patients or slides adds far fewer rows.


@dataclass(frozen=True, eq=False)
class LabelTable:
    """The cells as text, and for each file that went in, a column with each row's number there or NaN."""

    rows: pd.DataFrame
    origins: Mapping[str, Origin]  # By header, in the order of the columns.

    @classmethod
    def of(cls, table: RawTable, *, headed: bool = True) -> LabelTable:
        """If the table is not `headed`, what was read as its header is its first row."""
        import pandas as pd

        row_column, cells, origins = _ROW_IN + table.source, {}, {}
        for column in table.columns:
            name, number = column.name if headed else "", column.position + 1
            header = name if name and name not in origins else f"column {number}"
            title = f"column '{name}'" if name else header
            texts = table.text(column.position)
            cells[header] = texts if headed else [column.name, *texts]
            origins[header] = Origin(
                "labels",
                name,
                table.source,
                row_column,
                lambda row, title=title: f"row {row}, {title}",  # type: ignore[misc]
                hidden=name in origins or (not name and headed),
            )
        numbers = table.rows if headed else [min(table.rows, default=2) - 1, *table.rows]
        return cls(
            pd.DataFrame(cells, dtype=object).assign(**{row_column: np.array(numbers, float)}), origins
        )

    @cached_property
    def headers(self) -> list[str]:
        return list(self.origins)

    @cached_property
    def written(self) -> Headers:
        """The headers as the files have them, for finding a column that an option names."""
        return Headers([origin.name for origin in self.origins.values()])

    @property
    def row_columns(self) -> dict[str, str]:
        """By each file's name, the column of its row numbers."""
        return {h.removeprefix(_ROW_IN): h for h in self.rows.columns if h.startswith(_ROW_IN)}

    @property
    def title(self) -> str:
        return " and ".join(self.row_columns)

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.title}: {problem}")


def merge_label_tables(tables: Sequence[RawTable], spec: DataSpec, journal: Journal) -> LabelTable:
    """Make one table of several. A row that only one has gets empty cells, so that it can be listed."""
    merged, *waiting = _stack_alike(list(map(LabelTable.of, tables)), journal)
    while waiting:  # Of three tables, two may be linked only through the third.
        waiting.sort(key=lambda table: not _shared_columns(merged, table, spec))
        merged = _merge(merged, waiting.pop(0), spec, journal)
    return merged


def _stack_alike(tables: list[LabelTable], journal: Journal) -> list[LabelTable]:
    """Stack the tables that have the same columns and name other bags, as the parts of a split do."""
    stacks: list[LabelTable] = []
    for table in tables:
        for position, stack in enumerate(stacks):
            if _continues(stack, table):
                journal.note("tables-joined", f"The rows of {table.title} follow those of {stack.title}.")
                stacks[position] = _stacked(stack, table)
                break
        else:
            stacks.append(table)
    return stacks


def _continues(first: LabelTable, second: LabelTable) -> bool:
    """Whether two tables have the same headers, and a column of names with no value in common."""
    names = [header for header in first.headers if header in BAG_NAME] or first.headers
    same_headers = set(first.headers) == set(second.headers)
    return same_headers and not all(_ids(first, header) & _ids(second, header) for header in names)


def _stacked(first: LabelTable, second: LabelTable) -> LabelTable:
    import pandas as pd

    both = f"{first.title} and {second.title}"
    rows = [table.rows.rename(columns={_ROW_IN + table.title: _ROW_IN + both}) for table in (first, second)]
    origins = {h: replace(o, source=both, row_column=_ROW_IN + both) for h, o in first.origins.items()}
    return LabelTable(pd.concat(rows, ignore_index=True), origins)


def _shared_columns(first: LabelTable, second: LabelTable, spec: DataSpec) -> dict[str, str]:
    """From the first table's header to the second's, for each column that both have."""
    dropped = {second.written.names[position] for position in second.written.select(spec.drop).positions}
    known = {name_key(o.name): h for h, o in first.origins.items() if not o.hidden and o.name not in COUNTER}
    return {
        known[name_key(origin.name)]: header
        for header, origin in second.origins.items()
        if name_key(origin.name) in known and not origin.hidden and origin.name not in dropped
    }


def _merge(first: LabelTable, second: LabelTable, spec: DataSpec, journal: Journal) -> LabelTable:
    both, shared = f"{first.title} and {second.title}", _shared_columns(first, second, spec)
    if not shared:
        raise UserError(
            f"{both}: they share no column to be joined on. Give the column of names the same header in "
            f"both. One has {listed(filter(None, first.written.names), 12)}; the other "
            f"{listed(filter(None, second.written.names), 12)}.{_renaming_hint(first, second)}"
        )
    key = max(shared, key=lambda h: (h in BAG_NAME, len(_ids(first, h) & _ids(second, shared[h]))))
    left, right = _paired_rows(first.rows, second.rows, key, shared[key], both)
    journal.note("tables-joined", f"The label tables are joined on column '{key}'.", key)
    origins = dict(first.origins)
    for header, other in shared.items():
        ours, theirs = left[header].fillna(""), right[other].fillna("")
        if (clashing := (ours != "") & (theirs != "") & (_folded(ours) != _folded(theirs))).any():
            row = int(clashing.to_numpy().argmax())
            clash = f"{_cell(first, left, header, row)}, and {_cell(second, right, other, row)}."
            if header in BAG_NAME:
                raise UserError(
                    f"{both}: they could be joined on '{key}' or on '{header}', and the results differ: "
                    f"{clash} Set the wrong one aside, as in {option('drop', header)}."
                )
            flaw = f"{both}: both have a column '{header}', and they differ: {clash}"
            origins[header] = replace(origins[header], flaw=f"{flaw} Mend the cell, or rename one column.")
        left[header] = ours.where(ours != "", theirs)
    added = [header for header in second.origins if header not in shared.values()]
    renamed = {header: f"{header} ({Path(second.title).name})" for header in added if header in origins}
    for header in added:
        origin = second.origins[header]
        name = renamed[header] if header in renamed and origin.name else origin.name
        origins[renamed.get(header, header)] = replace(origin, name=name)
    rows = left.join(right.drop(columns=list(shared.values())).rename(columns=renamed))
    return LabelTable(rows.fillna(dict.fromkeys(origins, "")), origins)


def _paired_rows(
    first: pd.DataFrame, second: pd.DataFrame, key: str, other_key: str, both: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables' rows, lined up by equal keys, and followed by those of the second that have no partner."""
    import pandas as pd

    left = pd.DataFrame({"key": first[key].map(id_key), "left": first.index}, dtype=object)
    right = pd.DataFrame({"key": second[other_key].map(id_key), "right": second.index}, dtype=object)
    usable = right[[cell not in GAP for cell in second[other_key]]]
    partners = left["key"].map(usable["key"].value_counts()).sum()
    if not partners:
        raise UserError(
            f"{both}: no value of their shared column '{key}' is in both. One has "
            f"{listed(map(quoted, first[key]), 3)}; the other {listed(map(quoted, second[other_key]), 3)}. "
            "Spell them alike."
        )
    if partners > _MOST_GROWTH * (len(left) + len(right)):
        raise UserError(
            f"{both}: their shared column '{key}' repeats in both, so it does not say which rows belong "
            "together. Give the column of names the same header in both."
        )
    pairs = left.merge(usable, on="key", how="left")
    pairs = pd.concat([pairs, right[~right["right"].isin(pairs["right"])]])
    return (
        first.reindex(pairs["left"].astype(float)).reset_index(drop=True),
        second.reindex(pairs["right"].astype(float)).reset_index(drop=True),
    )


def _renaming_hint(first: LabelTable, second: LabelTable) -> str:
    """A sentence on the two columns that have most values in common, if those are many."""
    ours, theirs = (
        {h: _ids(table, h) for h, o in table.origins.items() if o.name} for table in (first, second)
    )
    count, one, other = max(
        ((len(ours[a] & theirs[b]), a, b) for a in ours for b in theirs), default=(0, "", "")
    )
    if count < 2 or 4 * count < min(len(first.rows), len(second.rows)):
        return ""
    return f" Two columns share {count:,} values: rename '{other}' in {second.title} to '{one}'."


def _ids(table: LabelTable, header: str) -> set[str]:
    return set(map(id_key, table.rows[header])) - {""}


def _folded(cells: pd.Series) -> pd.Series:
    return cells.map(lambda cell: id_key(cell).casefold())


def _cell(table: LabelTable, rows: pd.DataFrame, header: str, row: int) -> str:
    origin = table.origins[header]
    return f"{origin.source}, row {rows[origin.row_column][row]:.0f} has {quoted(rows[header][row])}"

"""Tables with a row for each bag or patient, and joining several on the column that they share."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from milrun.data.formats import read_cells
from milrun.data.spec import option
from milrun.data.tables.cells import means_nothing
from milrun.data.tables.columns import dropped_names
from milrun.data.tables.instances import Request, appearance, listed, quoted
from milrun.data.tables.names import is_counter_name, may_name_bags, name_key

_MOST_GROWTH = 20  # A join on a column that names patients or slides adds far fewer rows.


@dataclass(frozen=True, eq=False)
class LabelTable:
    sources: tuple[str, ...]  # The files that it was joined from.
    names: tuple[str, ...]
    homes: tuple[int, ...]  # Each column's position in `sources`.
    records: list[list[str]]
    rows: list[tuple[int | None, ...]]  # Each record's row in each source, if it has one there.
    clashes: dict[int, str] = field(default_factory=dict)  # Columns that two sources fill differently.

    @property
    def title(self) -> str:
        return " and ".join(self.sources)

    def column(self, position: int) -> list[str]:
        return [record[position] for record in self.records]

    def locate(self, record: int, position: int) -> tuple[str, int]:
        """The file and row of a cell. If its own file has no such row, those of the rest of the record."""
        rows = self.rows[record]
        homes = (self.homes[position], *range(len(rows)))
        return next((self.sources[home], row) for home in homes if (row := rows[home]) is not None)

    def without_header(self) -> LabelTable:
        """For a table whose first row turns out to name a bag."""
        first = (self.rows[0][0] or 2) - 1 if self.rows else 1
        records, rows = [list(self.names), *self.records], [(first,), *self.rows]
        return replace(self, names=("",) * len(self.names), records=records, rows=rows)


def read_label_tables(paths: Sequence[str | Path], request: Request) -> LabelTable:
    tables = [_read(Path(path), request) for path in dict.fromkeys(paths)]
    joined, *waiting = tables
    while waiting:  # Of three tables, two may be linked only through the third.
        waiting.sort(key=lambda table: not _shared(joined, table, request))
        joined = _join(joined, waiting.pop(0), request)
    return joined


def id_key(cell: str) -> str:
    """What two spellings of one id share. pandas writes 101 as 101.0 once a column has an empty cell."""
    return re.sub(r"^(\d+)[.,]00?$", r"\1", cell if cell.isascii() else appearance(cell))


def _read(path: Path, request: Request) -> LabelTable:
    # --sheet is for the data file, unless that has no sheets.
    of_data = Path(request.spec.path).suffix.lower() in (".xlsx", ".xlsm") and Path(request.spec.path) != path
    spec = replace(request.spec, drop=(), header=True, sheet=None if of_data else request.spec.sheet)
    names, rows, records = read_cells(path, replace(request, spec=spec, source=str(path), like=None))
    if not records and not request.like:
        raise replace(request, source=str(path)).error("it has no rows of data.")
    # cBioPortal's tables describe their columns in lines that start with #, above the header.
    above = next((k for k, record in enumerate(records) if not record[0].startswith("#")), 0)
    if above and names[0].startswith("#"):
        names, rows, records = tuple(records[above]), rows[above + 1 :], records[above + 1 :]
    return LabelTable((str(path),), names, (0,) * len(names), records, [(row,) for row in rows])


def _shared(first: LabelTable, second: LabelTable, request: Request) -> list[tuple[int, int]]:
    """The positions, in each, of the columns that both have."""
    dropped = dropped_names(request)
    known = {name_key(name): p for p, name in enumerate(first.names) if name and not is_counter_name(name)}
    keys = map(name_key, second.names)
    return [(known[key], q) for q, key in enumerate(keys) if key in known and key not in dropped]


def _join(first: LabelTable, second: LabelTable, request: Request) -> LabelTable:
    """Rows that only one table has are kept, with the other's cells empty, so that they can be listed."""
    both = replace(request, source=f"{first.title} and {second.title}")
    shared = _shared(first, second, request)
    if not shared:
        raise both.error(
            "they share no column to be joined on. Give the patients' or slides' column the same header in "
            f"both. One has {listed(filter(None, first.names), 12)}; the other "
            f"{listed(filter(None, second.names), 12)}.{_renaming(first, second)}"
        )
    key = max(shared, key=lambda pair: _fitness_as_key(first, second, *pair))
    pairs = _pairs(first.column(key[0]), second.column(key[1]), first.names[key[0]], both)
    request.note(f"The label tables are joined on column '{first.names[key[0]]}'.")
    clashes = first.clashes | {
        p: clash for p, q in shared if (p, q) != key and (clash := _clash(first, second, p, q, pairs))
    }
    for p in clashes.keys() - first.clashes.keys():
        if may_name_bags(first.names[p]):
            raise both.error(
                f"they could be joined on '{first.names[key[0]]}' or on '{first.names[p]}', and the results "
                f"differ: {clashes[p]} Set the wrong one aside, as in {option('drop', first.names[p])}."
            )
    added = [q for q in range(len(second.names)) if q not in {q for _, q in shared}]
    records, rows = [], []
    for left, right in pairs:
        own = [""] * len(first.names) if left is None else list(first.records[left])
        other = [""] * len(second.names) if right is None else second.records[right]
        for p, q in shared:
            own[p] = own[p] or other[q]
        records.append(own + [other[q] for q in added])
        before = (None,) * len(first.sources) if left is None else first.rows[left]
        rows.append((*before, None if right is None else second.rows[right][0]))
    taken, suffix = set(first.names) - {""}, f" ({Path(second.title).name})"
    names = (second.names[q] + (suffix if second.names[q] in taken else "") for q in added)
    homes = (*first.homes, *[len(first.sources)] * len(added))
    return LabelTable((*first.sources, second.title), (*first.names, *names), homes, records, rows, clashes)


def _renaming(first: LabelTable, second: LabelTable) -> str:
    """A sentence on the two columns that have most values in common, if those are many."""
    ours, theirs = (
        {name: set(map(id_key, table.column(p))) - {""} for p, name in enumerate(table.names) if name}
        for table in (first, second)
    )
    count, one, other = max(
        ((len(ours[a] & theirs[b]), a, b) for a in ours for b in theirs), default=(0, "", "")
    )
    if count < 2 or 4 * count < min(len(first.records), len(second.records)):
        return ""
    return f" Two columns share {count:,} values: rename '{other}' in {second.title} to '{one}'."


def _fitness_as_key(first: LabelTable, second: LabelTable, p: int, q: int) -> tuple[bool, int]:
    common = set(map(id_key, first.column(p))) & set(map(id_key, second.column(q)))
    return may_name_bags(first.names[p]), len(common - {""})


def _pairs(
    left: list[str], right: list[str], name: str, request: Request
) -> list[tuple[int | None, int | None]]:
    """The positions of the records with equal keys, and of those with no partner."""
    rows_of = defaultdict(list)
    for position, cell in enumerate(right):
        if not means_nothing(cell):
            rows_of[id_key(cell)].append(position)
    partners = [rows_of.get(id_key(cell), []) for cell in left]
    if not any(partners):
        raise request.error(
            f"no value of their shared column '{name}' is in both. One has {listed(map(quoted, left), 3)}; "
            f"the other {listed(map(quoted, right), 3)}. Spell them alike."
        )
    if sum(map(len, partners)) > _MOST_GROWTH * (len(left) + len(right)):
        raise request.error(
            f"their shared column '{name}' repeats in both, so it does not say which rows belong together. "
            "Give the patients' or slides' column the same header in both."
        )
    pairs: list[tuple[int | None, int | None]] = []
    for position, found in enumerate(partners):
        pairs += [(position, other) for other in found] or [(position, None)]
    paired = {other for _, other in pairs}
    return pairs + [(None, other) for other in range(len(right)) if other not in paired]


def _clash(
    first: LabelTable, second: LabelTable, p: int, q: int, pairs: list[tuple[int | None, int | None]]
) -> str | None:
    for left, right in pairs:
        if left is not None and right is not None:
            a, b = first.records[left][p], second.records[right][q]
            if a and b and id_key(a).casefold() != id_key(b).casefold():
                here, there = (
                    "{}, row {}".format(*at) for at in (first.locate(left, p), second.locate(right, q))
                )
                return f"{here} has {quoted(a)}, and {there} has {quoted(b)}."
    return None

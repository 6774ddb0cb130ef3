"""Which column of a label table names the bags, and which bags each of its cells means."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from milrun.core.vocabulary import BAG_NAME, COUNTER, LABEL
from milrun.data.bag_table.bag_table import BagTable
from milrun.data.bag_table.label_tables import LabelTable
from milrun.data.name_columns import NAME_PREFIX
from milrun.data.read.names import Finder, finder, id_key
from milrun.data.read.reading import quoted
from milrun.data.spec import DataSpec, option


@dataclass(frozen=True)
class JoinKey:
    """The column of a label table by which its rows are matched to bags."""

    header: str  # Of the label table's column.
    find: Finder
    by: str | None = None  # The bags' own column that its cells are matched to, unless that is their names.
    set_column: str | None = None  # A column that was given as the bags', but names sets of files.


def finder_of_ids(ids: Sequence[str]) -> Finder:
    """Make a finder of these bags. One called a.svs is also found as a, if no other bag could be meant."""
    bare = list(map(_without_ending, ids))
    counts = Counter(bare)
    return finder(
        {name, short} if counts[short] == 1 else {name} for name, short in zip(ids, bare, strict=True)
    )


def key_for_files(table: LabelTable, find: Finder, bags: BagTable, spec: DataSpec) -> JoinKey:
    """Choose --bag, else a column headed bag, else the column that names the most files."""
    given = [*([] if spec.bag is None else table.written.find(spec.bag)), *table.written.named("bag")]
    header = table.headers[given[0]] if given else None
    if header is not None and _count(table, header, find):
        return JoinKey(header, find)
    best = _best_column(table, find, spec, table.headers)
    if not _count(table, best, find):
        return _key_by_prefix(table, bags, spec) or JoinKey(header or best, find)
    if header is None:
        return JoinKey(best, find)
    return JoinKey(best, find, set_column=header) if _may_name_files(table, best) else JoinKey(header, find)


def key_for_bags(table: LabelTable, bags: BagTable, targets: Sequence[str], spec: DataSpec) -> JoinKey:
    """Choose the key for the bags of one file. The table may have a row for each patient that the file names.

    `targets` are the file's columns that hold a target, by which no rows are matched.
    """
    find = finder_of_ids(bags.ids if bags.id_column else [])  # Rows' numbers are no names.
    for name in (spec.bag, bags.id_column, "bag"):
        if name is not None and (found := table.written.named(str(name))):
            return JoinKey(table.headers[found[0]], find)
    shared = [
        JoinKey(table.headers[position], finder([cell] for cell in cells), by=name)
        for name, cells in bags.bag_columns().items()
        for position in table.written.named(name)
        if name not in targets and name not in LABEL
    ]
    others = [header for header in table.headers if header not in {key.header for key in shared}]
    by_ids = [JoinKey(_best_column(table, find, spec, others), find)] if others else []
    by_sets = [key for key in shared if _may_be_key(table, key.header)]
    best = max(by_ids + by_sets or shared, key=lambda key: _count(table, key.header, key.find))
    return best if _count(table, best.header, best.find) else _key_by_prefix(table, bags, spec) or best


def near_miss(cells: Sequence[str], names: Sequence[str]) -> str:
    """A sentence on why cells of a table and names of bags that belong together may not match."""
    for why, simplify in (
        ("in case", str.casefold),
        ("in leading zeros, which spreadsheets remove", lambda text: id_key(text).lstrip("0")),
    ):
        known = {simplify(name): name for name in names}
        if cell := next((cell for cell in cells if simplify(cell) in known), None):
            return f" {quoted(cell)} and {quoted(known[simplify(cell)])} differ only {why}."
    if any(cell and name.startswith(cell) for cell in cells[:50] for name in names[:200]):
        return (
            f" If each row is for all the bags whose names start with it, add --group {NAME_PREFIX} or "
            f"--pool {NAME_PREFIX}, or a table that has both names with a second --labels."
        )
    return ""


def _without_ending(name: str) -> str:
    return re.sub(r"(?<=.)\.[^\W\d_][^.]*$", "", name)


def _key_by_prefix(table: LabelTable, bags: BagTable, spec: DataSpec) -> JoinKey | None:
    """Where no row names a bag, the rows may be the patients with which the bags' names start."""
    candidates = [header for header in table.headers if _may_be_key(table, header)]
    if NAME_PREFIX not in bags.origins or not candidates:
        return None
    find = finder([prefix] for prefix in bags.cells(NAME_PREFIX)[bags.firsts])
    best = _best_column(table, find, spec, candidates)
    return JoinKey(best, find, by=NAME_PREFIX) if _count(table, best, find) else None


def _may_name_files(table: LabelTable, header: str) -> bool:
    """Whether a column is neither a saved index nor a few small numbers, which match files by chance."""
    name, cells = table.origins[header].name, [cell for cell in table.rows[header] if cell]
    return bool(name) and name not in COUNTER and 2 * len(set(cells)) > len(cells)


def _may_be_key(table: LabelTable, header: str) -> bool:
    return header in BAG_NAME or table.rows[header].is_unique


def _count(table: LabelTable, header: str, find: Finder) -> int:
    """How many different bags, or sets of them, a column names."""
    return len({found[0] for cell in set(table.rows[header]) if (found := find(cell))})


def _best_column(table: LabelTable, find: Finder, spec: DataSpec, among: list[str]) -> str:
    """The column that names the most bags. A rival that pairs them with other rows is an error."""
    spoken_for = table.written.select(spec.drop).positions
    spoken_for += [
        p for name in ("label", spec.label, spec.time, spec.event) for p in table.written.named(str(name))
    ]
    free = [header for header in among if header not in {table.headers[p] for p in spoken_for}] or among
    counts = {header: _count(table, header, find) for header in free}
    # A saved index is no rival to a column with a name of its own.
    proper = [header for header in free if not table.origins[header].hidden and header not in COUNTER]
    best = max(free, key=lambda header: (counts[header], header in proper, header in BAG_NAME))
    # Where rows may be missing, the right column need not be the one that names the most.
    enough = counts[best] * (0.5 if spec.skip_unmatched else 1)
    rivals = [header for header in proper if header != best and counts[header] >= max(enough, 2)]
    if best not in proper and rivals:
        best, *rivals = sorted(rivals, key=lambda header: -counts[header])
    for rival in rivals:
        pairs = zip(map(find, table.rows[best]), map(find, table.rows[rival]), strict=True)
        if any(one and other and one != other for one, other in pairs):
            raise table.error(
                f"'{best}' and '{rival}' both match the bags' names, in different orders. Say which holds "
                f"them, as in {option('bag', table.origins[best].name or table.headers.index(best) + 1)}."
            )
    return best

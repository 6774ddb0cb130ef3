"""Which column of a label table names the bags, and which bag each of its cells means."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

from milrun.data.spec import option
from milrun.data.tables.columns import dropped_names, find_column
from milrun.data.tables.instances import Columns, Request, quoted
from milrun.data.tables.label_table import LabelTable, id_key
from milrun.data.tables.names import find_name, is_counter_name, is_label_name, may_name_bags, name_key
from milrun.data.tables.roster import Roster

Finder = Callable[[str], list[int]]  # From a cell to the bags that it names.


@dataclass(frozen=True)
class Key:
    position: int
    find: Finder
    pool: int | None = None  # A column that was given as the bags', but names sets of them.


def finder(aliases: Iterable[Iterable[str]]) -> Finder:
    """From each bag's names. A cell may have folders before one, or an ending after it: scans/a.svs."""
    exact, loose = defaultdict(list), defaultdict(list)
    for bag, names in enumerate(aliases):
        for name in set(names) - {""}:
            exact[name].append(bag)
            loose[id_key(name)].append(bag)

    def find(cell: str) -> list[int]:
        if cell in exact:
            return exact[cell]
        path = PureWindowsPath(id_key(cell))
        bare = path.with_suffix("") if path.suffix[1:2].isalpha() else path
        tails = ("/".join(whole.parts[k:]) for k in range(len(path.parts)) for whole in (path, bare))
        return next((loose[name] for name in (id_key(cell), *tails) if name in loose), [])

    return find


def key_for_files(table: LabelTable, find: Finder, request: Request) -> Key:
    """--bag, else a column headed bag, else the one that names the most files."""
    reading = replace(request, source=table.title, like=None, elsewhere=frozenset())
    given = None
    if request.spec.bag is not None:
        given = find_column(request.spec.bag, "bag", Columns(table.names), reading, required=not request.like)
    trained = request.like.roles if request.like and "pool" not in request.like.roles else {}
    if given is None:
        found = find_name(trained.get("bag", "bag"), table.names) or find_name("bag", table.names)
        given = found[0] if found else None
    if given is not None and _count(table, given, find):
        return Key(given, find)
    best = _best_column(table, find, reading)
    if given is None:
        return Key(best, find)
    if (
        _may_name_files(table, best)
        and _count(table, best, find)
        and not (trained and request.spec.bag is None)
    ):
        return Key(best, find, pool=given)
    return Key(given, find)


def key_for_bags(table: LabelTable, own: Roster, request: Request) -> Key:
    """For the bags of one file. The table may instead have a row for each patient that the file names."""
    find = finder([name] for name in own.ids if own.id_column)  # Rows' numbers are no names.
    for name in (request.spec.bag, own.id_column, "bag"):
        for position in find_name(str(name), table.names) if name is not None else ():
            return Key(position, find)
    targets = {cells.header for role, cells in own.roles.items() if role not in ("group", "pool")}
    shared = [
        Key(position, finder([cell] for cell in cells))
        for name, cells in own.columns.items()
        for position in find_name(name, table.names)
        if name not in targets and not is_label_name(name)
    ]
    others = [p for p in range(len(table.names)) if p not in {key.position for key in shared}]
    reading = replace(request, source=table.title)
    by_ids = [Key(_best_column(table, find, reading, others), find)] if others else []
    by_sets = [key for key in shared if _is_key(table, key.position)]
    return max(by_ids + by_sets or shared, key=lambda key: _count(table, key.position, key.find))


def near_miss(cells: Sequence[str], names: Sequence[str]) -> str:
    """A sentence on why cells of a table and names of bags that belong together may not match."""
    for why, simplify in (
        ("in case", str.casefold),
        ("in leading zeros, which spreadsheets remove", lambda text: id_key(text).lstrip("0")),
    ):
        known = {simplify(name): name for name in names}
        if cell := next((cell for cell in cells if simplify(cell) in known), None):
            return f" {quoted(cell)} and {quoted(known[simplify(cell)])} differ only {why}."
    if names and any(cell and name.startswith(cell) for cell in cells[:50] for name in names[:200]):
        return (
            " If the rows are patients and the files their slides, add a table that has both names with a "
            "second --labels."
        )
    return ""


def _may_name_files(table: LabelTable, position: int) -> bool:
    """A saved index, or a column of a few small numbers, matches numbered files by chance."""
    name, cells = table.names[position], [cell for cell in table.column(position) if cell]
    return bool(name) and not is_counter_name(name) and 2 * len(set(cells)) > len(cells)


def _is_key(table: LabelTable, position: int) -> bool:
    cells = table.column(position)
    return may_name_bags(table.names[position]) or len(set(cells)) == len(cells)


def _count(table: LabelTable, position: int, find: Finder) -> int:
    """How many different bags, or sets of them, a column names."""
    return len({found[0] for cell in set(table.column(position)) if (found := find(cell))})


def _best_column(table: LabelTable, find: Finder, request: Request, among: list[int] | None = None) -> int:
    spec, names = request.spec, table.names
    taken = dropped_names(request) | {name_key(str(c)) for c in (spec.label, spec.time, spec.event) if c}
    positions = among or range(len(names))
    free = [p for p in positions if name_key(names[p]) not in taken | {"label"}] or list(positions)
    counts = {p: _count(table, p, find) for p in free}
    # A saved index is no rival to a column with a name of its own.
    proper = [p for p in free if not any(names) or (names[p] and not is_counter_name(names[p]))]
    best = max(free, key=lambda p: (counts[p], p in proper, may_name_bags(names[p])))
    # Where rows may be missing, the right column need not be the one that names the most.
    enough = counts[best] * (0.5 if spec.skip_unmatched else 1)
    rivals = [p for p in proper if p != best and counts[p] >= max(enough, 2)]
    if best not in proper and rivals:
        best, *rivals = sorted(rivals, key=lambda p: -counts[p])
    for rival in rivals:
        pairs = zip(map(find, table.column(best)), map(find, table.column(rival)), strict=True)
        if any(a and b and a != b for a, b in pairs):
            titles = [Columns(names).title(p) for p in (best, rival)]
            raise request.error(
                f"{' and '.join(titles)} both match the bags' names, in different orders. Say which holds "
                f"them, as in {option('bag', names[best] or best + 1)}."
            )
    return best

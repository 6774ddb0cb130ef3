"""What is known of a cohort's files before any is opened: their rows in tables, and their subfolders."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from milrun.core.errors import UserError, suggest
from milrun.data.readers.folder import Listing
from milrun.data.spec import flag, option
from milrun.data.subfolders import class_column, folder_columns
from milrun.data.tables.cells import Cells
from milrun.data.tables.columns import is_position
from milrun.data.tables.instances import Request, encode, listed
from milrun.data.tables.joining import attach
from milrun.data.tables.keys import finder, key_for_files
from milrun.data.tables.label_table import LabelTable, id_key, read_label_tables
from milrun.data.tables.names import find_name, name_key
from milrun.data.tables.prefixes import NO_PREFIX, prefix_column, prefix_roles
from milrun.data.tables.roster import BAG_ROLES, Roster
from milrun.data.tables.targets import target_columns

_LABELS = option("labels", "FILE")


def roster_of_files(listing: Listing, request: Request) -> tuple[Roster, LabelTable | None]:
    bare = _bare_roster(listing, request)
    given: Sequence[str | Path] = request.spec.label_tables
    own = [listing.own_table] if listing.own_table else []
    if request.like and given and own:
        given = _better_for_new_bags(own, given, bare, listing, request)
    elif listing.is_list or not given:
        given = [*own, *given]
    if not given:
        return _by_subfolder(bare, listing, request), None
    roster, table = _joined(given, bare, listing, request)
    if request.like and len(roster.unmatched) == len(roster.ids):  # It is the training bags' table.
        return _by_subfolder(bare, listing, request), None
    if request.like and roster.unmatched and not request.labelled:
        lacking = listed(name for _, name in roster.unmatched.values())
        request.note(f"The labels are not used, as {table.title} has no row for {lacking}.")
    return roster, table


def _bare_roster(listing: Listing, request: Request) -> Roster:
    columns = {"bag": listing.ids} | folder_columns(listing) | prefix_column(listing.ids, request.spec)
    return Roster(listing.ids, np.arange(len(listing.files)), columns=columns)


def _joined(
    paths: Sequence[str | Path], bare: Roster, listing: Listing, request: Request
) -> tuple[Roster, LabelTable]:
    find, table = finder(listing.aliases), read_label_tables(paths, request)
    lower = {name.lower() for name in table.names}
    if len(table.sources) == 1 and any(map(find, table.names)) and not lower & {"bag", "label"}:
        table = table.without_header()
    key = key_for_files(table, find, request)
    if key.pool is not None:
        files, bags = table.names[key.position], table.names[key.pool]
        request.note(f"The files are named in column '{files}', and the bags in '{bags}'.")
    own = replace(bare, columns={name: cells for name, cells in bare.columns.items() if name != "bag"})
    # The patient may instead be named in each bag's own file.
    columns = {role: getattr(request.spec, role) for role in ("group", "pool")}
    later = [
        r for r, name in columns.items() if not is_position(name) and not find_name(str(name), table.names)
    ]
    return attach(own, table, key, replace(request, spec=request.spec.without(later)), listing.names), table


def _better_for_new_bags(
    own: list[Path], given: Sequence[str | Path], bare: Roster, listing: Listing, request: Request
) -> Sequence[str | Path]:
    """The given table is often the training bags', whose files may have the same names as these."""
    targets: list[dict[int, list[str]]] = []
    for paths in (own, given):
        try:
            roster = _joined(paths, bare, listing, replace(request, notes=[], cautions=[], warnings=[]))[0]
        except UserError:
            targets.append({})
            continue
        columns = [cells.of_bags() for cells in target_columns(roster, request).values()]
        rows = zip(roster.origins.tolist(), *columns, strict=True)
        targets.append({origin: target for origin, *target in rows if target and all(target)})
    if any(targets[0].get(origin, target) != target for origin, target in targets[1].items()):
        request.warn(
            f"The labels are taken from {own[0]}. Those in {listed(given)} differ, and are not used."
        )
        return own
    return given if len(targets[1]) >= max(len(targets[0]), 1) else own


def _by_subfolder(bare: Roster, listing: Listing, request: Request) -> Roster:
    if (column := class_column(listing, request)) is None:
        return replace(bare, id_column="bag")
    request.caution(f"The labels are the subfolders' names: {listed(dict.fromkeys(bare.columns[column]))}.")
    return replace(bare, roles={"label": _as_cells(bare, column, listing, request)}, id_column="bag")


def with_own_columns(
    roster: Roster, of_files: list[dict[str, str]], listing: Listing, request: Request
) -> Roster:
    """With the columns that the bags' own files hold, which give the roles that no table has filled."""
    names = dict.fromkeys(name for own in of_files for name in own)
    added = {name: [own.get(name, "") for own in of_files] for name in names if name not in roster.columns}
    _warn_of_other_labels(roster, of_files, request)
    roster = replace(roster, columns=roster.columns | added)
    roles, headers = dict(roster.roles), list(roster.columns)
    for role in BAG_ROLES:
        wanted = getattr(request.spec, role)
        usual = ["label", "labels"] if role == "label" else []
        found = [p for name in (usual if wanted is None else [str(wanted)]) for p in find_name(name, headers)]
        if role not in roles and found and (headers[found[0]] in added or wanted is not None):
            roles[role] = _as_cells(roster, headers[found[0]], listing, request)
        elif role not in roles and wanted is not None and not request.like:
            if role in prefix_roles(request.spec):
                raise request.error(NO_PREFIX)
            hint = suggest(wanted, headers) if len(headers) > 1 else f"Give its table with {_LABELS}."
            raise request.error(f"there is no column '{wanted}' for {flag(role)}. {hint}")
    used = {cells.header for cells in roles.values()}
    if unused := [repr(name) for name in names if name not in used or name not in added]:
        request.note(f"Not learnt from, in the bags' files: {listed(unused)}.")
    return replace(roster, roles=roles)


def _warn_of_other_labels(roster: Roster, of_files: list[dict[str, str]], request: Request) -> None:
    """The files may code the classes otherwise, as 0 and 1 for words. Then a code's bags must agree."""
    if (cells := roster.roles.get("label")) is None:
        return
    wanted = {name_key(cells.header), *(["labels"] if name_key(cells.header) == "label" else [])}
    owns = [next((text for name, text in own.items() if name_key(name) in wanted), "") for own in of_files]
    pairs = {
        bag: (id_key(own).casefold(), id_key(used).casefold())
        for bag, own, used in zip(roster.ids, owns, cells.of_bags(), strict=True)
        if own and used
    }
    same_coding = {own for own, _ in pairs.values()} & {used for _, used in pairs.values()}
    usual = dict(pair for pair, _ in reversed(Counter(pairs.values()).most_common()))
    if odd := [bag for bag, (own, used) in pairs.items() if used != (own if same_coding else usual[own])]:
        request.warn(
            f"The labels in the bags' own files are not used, and differ from those that are for "
            f"{len(odd):,} bags: {listed(odd)}. Check which are right."
        )


def require_target(roster: Roster, listing: Listing, request: Request) -> None:
    if not {"label", "time"} & roster.roles.keys() and "label" not in request.optional:
        inner = sorted(path.name for path in listing.root.glob("[!.]*") if path.is_dir())
        hint = f" If the bags are in a subfolder ({listed(inner)}), give its path." if inner else ""
        raise request.error(
            f"a folder of bags needs a table of their labels: give it with {_LABELS}, or save it there as "
            f"labels.csv. It has a row per file, with the columns bag and label.{hint}"
        )


def _as_cells(roster: Roster, column: str, listing: Listing, request: Request) -> Cells:
    def locate(bag: int) -> tuple[str, str]:
        return request.source, f"{listing.names[roster.origins[bag]]}, '{column}'"

    return Cells(column, *encode(roster.columns[column]), np.arange(len(roster.ids)), locate)

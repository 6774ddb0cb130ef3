"""What is known of a cohort's files before any is opened: their rows in tables, and their subfolders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from milrun.core.errors import UserError
from milrun.data.readers.folder import Listing
from milrun.data.spec import flag, option
from milrun.data.tables.cells import Cells
from milrun.data.tables.instances import Request, encode, listed
from milrun.data.tables.joining import attach
from milrun.data.tables.keys import finder, key_for_files
from milrun.data.tables.label_table import LabelTable, read_label_tables
from milrun.data.tables.roster import BAG_ROLES, Roster
from milrun.data.tables.targets import target_columns

_SUBFOLDER = "folder"
_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing"}
_NO_TABLE = (
    f"a folder of bags needs a table of their labels: give it with {option('labels', 'FILE')}, "
    "or save it there as labels.csv. It has a row per file, with the columns bag and label."
)


def roster_of_files(listing: Listing, request: Request) -> tuple[Roster, LabelTable | None]:
    bare = _bare_roster(listing)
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


def _bare_roster(listing: Listing) -> Roster:
    folders = [PurePosixPath(name).parent for name in listing.names]
    columns = {"bag": listing.ids}
    if not listing.is_list and any(folder.parts for folder in folders):
        columns[_SUBFOLDER] = [folder.name for folder in folders]
        if any(len(folder.parts) > 1 for folder in folders):
            columns[f"top_{_SUBFOLDER}"] = [folder.parts[0] for folder in folders]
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
    return attach(own, table, key, request, listing.names), table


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
    if len(targets[1]) > len(targets[0]) or targets[0] == targets[1] != {}:
        return given
    if any(targets[0].get(origin, target) != target for origin, target in targets[1].items()):
        request.warn(
            f"The labels are taken from {own[0]}. Those in {listed(given)} differ, and are not used."
        )
    return own


def _by_subfolder(bare: Roster, listing: Listing, request: Request) -> Roster:
    """With no table, a subfolder for each class gives the labels."""
    folders = bare.columns.get(_SUBFOLDER, [])
    names = {name.lower() for name in folders}
    roles = {
        role: _folder_cells(bare, str(column), listing, request)
        for role in BAG_ROLES
        if (column := getattr(request.spec, role)) in bare.columns
    }
    if request.like:
        are_classes = bool(names) and names <= {name.lower() for name in request.like.classes}
    else:  # Many small subfolders are patients.
        are_classes = 2 <= len(names) <= max(2, len(folders) // 2) and not names & _SPLIT_NAMES
    if are_classes and "label" not in roles and (request.like or request.spec.label is None):
        request.caution(f"The labels are the subfolders' names: {listed(dict.fromkeys(folders))}.")
        roles["label"] = _folder_cells(bare, _SUBFOLDER, listing, request)
    if "label" not in roles and "label" not in request.optional:
        inner = [
            path.name for path in listing.root.iterdir() if path.is_dir() and not path.name.startswith(".")
        ]
        hint = f" If the bags are in a subfolder ({listed(sorted(inner))}), give its path." if inner else ""
        raise request.error(_NO_TABLE + hint)
    for role in BAG_ROLES:
        if getattr(request.spec, role) is not None and role not in roles and not request.like:
            raise request.error(f"{flag(role)} names a column, so {_NO_TABLE}")
    return replace(bare, roles=roles, id_column="bag")


def _folder_cells(bare: Roster, column: str, listing: Listing, request: Request) -> Cells:
    texts, codes = encode(bare.columns[column])
    return Cells(column, texts, codes, bare.origins, lambda bag: (request.source, listing.names[bag]))

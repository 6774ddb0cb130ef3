"""Joining a folder's files to the rows of its label table."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from milrun.data.formats import read_cells
from milrun.data.readers.header import Records
from milrun.data.spec import option
from milrun.data.tables.columns import assign_roles
from milrun.data.tables.instances import Columns, Request, listed, quoted


def join_labels(
    files: dict[str, Path], path: Path, parent: Request
) -> tuple[list[Path], dict[str, list[str]]]:
    """The files in the table's order, and each one's bag, label and group. `files` is keyed by stem."""
    request = replace(
        parent, spec=replace(parent.spec, drop=(), header=True, sheet=None), source=str(path), like=None
    )
    find_file = _file_finder(files)
    names, rows, records = read_cells(path, request)
    if any(find_file(name) for name in names if name) and not any(
        n.lower() in ("bag", "label") for n in names
    ):
        rows, records, names = (
            [rows[0] - 1 if rows else 1, *rows],
            [list(names), *records],
            ("",) * len(names),
        )
    columns = _columns(names, records, find_file, request)
    bag = columns.roles["bag"]
    found: dict[Path, tuple[int, list[str]]] = {}
    no_file = []
    for row, record in zip(rows, records, strict=True):
        if (file := find_file(record[bag])) is None:
            no_file.append(f"{quoted(record[bag])} (row {row})")
        elif file in found and any(record[p] != found[file][1][p] for p in columns.roles.values()):
            raise request.error(
                f"bag {quoted(record[bag])} is also in row {found[file][0]}, which differs. Keep one.",
                f"row {row}",
            )
        else:
            found.setdefault(file, (row, record))
    no_row = [file.name for file in files.values() if file not in found]
    if parent.like and no_row:  # The table may well be that of the training bags.
        if found:
            parent.note(f"The labels are not used, as {path} has no row for {listed(no_row)}.")
        return list(files.values()), {"bag": list(files)}
    if no_row or (no_file and not parent.like):
        sides = {f"Files with no row in {path}": no_row, f"Rows of {path} with no file": no_file}
        missing = " ".join(f"{side}: {listed(items, 10)}." for side, items in sides.items() if items)
        raise parent.error(
            f"the files and the labels do not match. {missing} Add or remove them. "
            f"Names are taken from {columns.title(bag)} (--bag changes that)."
        )
    for role, position in columns.roles.items():
        for row, record in found.values():
            if not record[position] and not parent.like:
                place = f"row {row}, {columns.title(position)}"
                raise request.error(f"the {role} is empty. Fill it in, or remove the bag.", place)
    return list(found), {role: [r[p] for _, r in found.values()] for role, p in columns.roles.items()}


def _file_finder(files: dict[str, Path]) -> Callable[[str], Path | None]:
    """An id is a file's stem, and may have a folder before it or any ending after it, as in scans/a.svs."""

    def key(name: str) -> str:
        return unicodedata.normalize("NFC", name)  # macOS spells accents in file names another way.

    known = {key(name): file for stem, file in files.items() for name in (file.name, stem)}

    def find(bag: str) -> Path | None:
        path = PureWindowsPath(key(bag))
        names = (key(bag), path.name, path.stem if path.suffix[1:2].isalpha() else "")
        return next((known[name] for name in names if name in known), None)

    return find


def _columns(
    names: tuple[str, ...], records: Records, find_file: Callable[[str], Path | None], request: Request
) -> Columns:
    """Unless told, the bags' column is the one that names the most files; of two, the other is the label."""
    optional = replace(request, optional=request.optional | {"label"})
    columns = assign_roles(Columns(names), request if request.spec.label is not None else optional)
    if columns.bag is None:
        matches = {p: len({find_file(record[p]) for record in records} - {None}) for p in columns.features}
        if not matches:
            raise request.error(
                f"no column names the bags. Add one, or name it with {option('bag', 'COLUMN')}."
            )
        columns = replace(columns, bag=max(matches, key=lambda p: (matches[p], bool(names[p]))))
    if (
        columns.label is None
        and len(left := [p for p in columns.features if names[p] or not columns.named]) == 1
    ):
        request.note(f"The labels are taken from {columns.title(left[0])} of {request.source}.")
        columns = replace(columns, label=left[0])
    return columns if columns.label is not None else assign_roles(replace(columns, label=None), request)

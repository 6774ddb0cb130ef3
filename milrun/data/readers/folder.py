"""Finding the files of a cohort that has one for each bag, and the tables about them."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from milrun.core.errors import UserError
from milrun.data import formats
from milrun.data.formats import ending, stem
from milrun.data.readers.array_files import OPENERS
from milrun.data.tables.instances import Request, listed
from milrun.data.tables.keys import finder
from milrun.data.tables.label_table import read_label_tables

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
_BAG_FILES = (*OPENERS, *_TABLES, ".fcs")
_LARGEST_LIST = {".csv": 10**7, ".tsv": 10**7, ".txt": 10**7, ".xlsx": 150_000, ".parquet": 100_000}  # Bytes.
_BAG_FILE_ENDING = re.compile("|".join(map(re.escape, _BAG_FILES)).encode(), re.IGNORECASE)
_DEEPEST = 3  # Such as train/tumour/patient/slide.h5.


@dataclass(frozen=True)
class Listing:
    root: Path
    files: list[Path]
    names: list[str]  # Each file's path from the root, or as its list gives it.
    own_table: Path | None = None  # The folder's labels.csv, or the list of paths.
    is_list: bool = False

    @property
    def ids(self) -> list[str]:
        """The files' stems, with their folders if stems repeat."""
        stems = [stem(file) for file in self.files]
        if len(set(stems)) == len(stems):
            return stems
        return [
            name.removesuffix(file.name) + own
            for name, file, own in zip(self.names, self.files, stems, strict=True)
        ]

    @property
    def aliases(self) -> list[set[str]]:
        """What a table may call each file. A bare name will do only if no other file has it."""
        if self.is_list:
            return [{name} for name in self.names]
        stems = [stem(file) for file in self.files]
        counts = Counter(stems)
        return [
            {name, name.removesuffix(file.name) + own, *((file.name, own) if counts[own] == 1 else ())}
            for name, file, own in zip(self.names, self.files, stems, strict=True)
        ]


def list_folder(folder: Path, request: Request) -> Listing:
    """The bags' files, with 2 before 10. Those in subfolders count if the folder itself has none that do."""
    visible = _visible(folder)
    own = [path for path in visible if stem(path).lower() == "labels" and ending(path) in _TABLES]
    given = {Path(table).resolve() for table in request.spec.label_tables}
    others = [
        path
        for path in visible
        if path not in own and not (ending(path) in _TABLES and path.resolve() in given)
    ]
    files = [path for path in others if _is_bag_file(path)]
    # DSMIL keeps a list of paths beside each class's subfolder, and one for the whole folder.
    subfolders = {path.name for path in others if path.is_dir()}
    lists = {*subfolders, stem(folder)} if subfolders else set()
    if all(ending(path) == ".csv" and stem(path) in lists and _may_list_files(path) for path in files):
        files = []
    listing = _listing(folder, files, own)
    tables = request.spec.label_tables or own[:1]
    if not files or (any(map(Path.is_dir, others)) and tables and not _names_any(tables, listing, request)):
        nested = [file for path in others if path.is_dir() for file in _nested(path, _DEEPEST)]
        if nested and (not files or _names_any(tables, _listing(folder, nested, own), request)):
            listing = _listing(folder, nested, own)
    if not listing.files:
        raise request.error(_no_bag_files(others))
    _refuse_doubles(listing, request)
    used = {name.partition("/")[0] for name in listing.names}
    if unread := [path.name for path in others if path.name not in used]:
        request.caution(f"Not read as bags: {listed(unread)}.")
    return listing


def list_of_paths(path: Path, root: Path, request: Request) -> Listing | None:
    """If the file is a table that gives a file for each bag. Paths start from its folder, or from `root`."""
    if not _may_list_files(path):
        return None
    try:
        table = read_label_tables([path], Request(request.spec, request.source))
    except UserError:
        return None
    for position, name in enumerate(table.names):
        cells = [cell for cell in (name, *table.column(position)) if ending(Path(cell)) in _BAG_FILES]
        if 2 * len(set(cells)) <= len(table.records) or name in request.spec.drop:
            continue
        for base in (path.parent, root):
            found = {cell: base / os.path.expanduser(cell.replace("\\", "/")) for cell in cells}  # noqa: PTH111
            if found := {cell: file for cell, file in found.items() if os.path.isfile(file)}:  # noqa: PTH113
                request.note(f"Each row is a bag, whose file is named in column {position + 1}.")
                return Listing(base, list(found.values()), list(found), path, is_list=True)
    return None


def bag_entries(folder: Path) -> list[str]:
    """The names that change when a bag is added: of the bags' files, or else of the subfolders with some."""
    visible = _visible(folder)
    files = [path for path in visible if _is_bag_file(path) and stem(path).lower() != "labels"]
    return [path.name for path in files or (p for p in visible if p.is_dir() and _nested(p, _DEEPEST))]


def _may_list_files(path: Path) -> bool:
    """Cheap, as every table is asked."""
    if not path.is_file() or path.stat().st_size > _LARGEST_LIST.get(path.suffix.lower(), -1):
        return False
    with path.open("rb") as file:
        start = file.read(1 << 12).replace(b"\0", b"")  # Without the zeros of UTF-16.
    return path.suffix.lower() in (".xlsx", ".parquet") or bool(_BAG_FILE_ENDING.search(start))


def _listing(folder: Path, files: list[Path], own: list[Path]) -> Listing:
    return Listing(
        folder, files, [file.relative_to(folder).as_posix() for file in files], next(iter(own), None)
    )


def _visible(folder: Path) -> list[Path]:
    # Names that start with ~$ are Excel's locks.
    paths = [path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX"))]
    return sorted(
        paths, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(24), path.name), path.name)
    )


def _is_bag_file(path: Path) -> bool:
    return ending(path) in _BAG_FILES and not path.is_dir()


def _nested(folder: Path, depth: int) -> list[Path]:
    found = []
    for path in _visible(folder):
        if path.is_dir():
            found += _nested(path, depth - 1) if depth > 1 else []
        elif _is_bag_file(path):
            found.append(path)
    return found


def _names_any(tables: tuple[str, ...] | list[Path], listing: Listing, request: Request) -> bool:
    find = finder(listing.aliases)
    records = read_label_tables(tables, Request(request.spec, request.source)).records
    return any(find(cell) for record in records for cell in record)


def _no_bag_files(others: list[Path]) -> str:
    problem = f"the folder has no file per bag ({', '.join(_BAG_FILES)})."
    if any(ending(path) == ".h5ad" for path in others):
        return (
            f"{problem} AnnData (.h5ad) is read as one file, with the bags in a column of obs. Join the "
            "files with anndata.concat({name: file, ...}, label='bag'), and give that one."
        )
    for path in others:
        if reason := formats.why_not_read(path):
            return f"{problem} As for {path.name}, {reason}"
    return problem + (
        " Give one file's path." if any(ending(path) in formats.READERS for path in others) else ""
    )


def _refuse_doubles(listing: Listing, request: Request) -> None:
    first: dict[str, str] = {}
    for name, file in zip(listing.names, listing.files, strict=True):
        other = first.setdefault(stem(file), name)
        if other != name and Path(other).parent == Path(name).parent:
            raise request.error(f"{other} and {name} are both bag '{stem(file)}'. Remove one.")
        if ending(Path(other)) != ending(file):  # As in CLAM's h5_files and pt_files.
            raise request.error(
                f"{other} and {name} are both bag '{stem(file)}'. Give one subfolder's path, such as "
                f"{Path(request.source, Path(other).parent)}."
            )

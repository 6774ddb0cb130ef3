"""Finding the files of a cohort that has one for each bag: in a folder, or in a table that lists them."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from milrun.core.errors import UserError
from milrun.core.findings import Finding, noted
from milrun.data.read.formats import FORMAT_OF, PARQUET, TEXT_TABLE, ending, read_table, stem, why_not_read
from milrun.data.read.names import finder, in_natural_order, name_key
from milrun.data.read.reading import Reading, ReadOptions, listed

_BAG_FILES = tuple(name for name, known in FORMAT_OF.items() if known.holds_a_bag)
_TABLES = tuple(name for name in _BAG_FILES if FORMAT_OF[name].is_table)
_LARGEST_LIST = {".csv": 10**7, ".tsv": 10**7, ".txt": 10**7, ".xlsx": 150_000, ".parquet": 100_000}  # Bytes.
_BAG_FILE_ENDING = re.compile("|".join(map(re.escape, _BAG_FILES)).encode(), re.IGNORECASE)
_DEEPEST = 3  # Such as train/tumour/patient/slide.h5.
_THUMBNAILS = "thumbnails"  # `milrun featurize images` writes this subfolder.
_SLIDEFLOW_INDEX = ".index.npz"  # Slideflow keeps the tiles' centres beside each NAME.pt.


@dataclass(frozen=True)
class Listing:
    """The files of a cohort that has one for each bag."""

    root: Path
    files: list[Path]
    names: list[str]  # Each file's path from the root, or as its list gives it.
    own_table: Path | None = None  # The folder's labels.csv, or the list of paths.
    is_list: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def ids(self) -> list[str]:
        """The files' stems, with their folders if stems repeat."""
        stems = [stem(file) for file in self.files]
        if len(set(stems)) == len(stems):
            return stems
        return [
            name.removesuffix(file.name) + bare
            for name, file, bare in zip(self.names, self.files, stems, strict=True)
        ]

    @property
    def aliases(self) -> list[set[str]]:
        """What a table may call each file. A bare name will do only if no other file has it."""
        if self.is_list:
            return [{name} for name in self.names]
        stems = [stem(file) for file in self.files]
        counts = Counter(stems)
        return [
            {name, name.removesuffix(file.name) + bare, *((file.name, bare) if counts[bare] == 1 else ())}
            for name, file, bare in zip(self.names, self.files, stems, strict=True)
        ]


def find_bag_files(
    path: Path,
    root: Path,
    options: ReadOptions,
    label_tables: Sequence[str | Path] = (),
    source: str | None = None,
    *,
    dropped: Sequence[str | int] = (),
) -> Listing | None:
    """List the bags' files, or give None if the path is one table of instances.

    A list's paths start from its own folder or from `root`. A column that is `dropped` lists no files.
    """
    reading = Reading(source or str(path), options, PARQUET.extra)
    if not path.is_dir():
        return _list_of_paths(path, root, {name_key(str(column)) for column in dropped}, reading)
    if any(ending(inner) in PARQUET.endings or "=" in inner.name for inner in path.iterdir()):
        from milrun.data.read.parquet import is_one_table

        if is_one_table(path, reading, has_label_table=bool(label_tables)):
            return None
    return _list_folder(path, [Path(table) for table in label_tables], reading)


def source_files_of(path: Path, listing: Listing | None) -> list[Path]:
    """List the files whose content the data at this path depends on, without any label table beside it."""
    if listing is not None:
        return [*listing.files, *filter(None, [listing.own_table])]
    if not path.is_dir():
        return [path]
    from milrun.data.read.parquet import parts_of

    return parts_of(path)


def bag_entries(folder: Path) -> list[str]:
    """List the names that change when a bag is added: of the bags' files, or else of their subfolders."""
    visible = _visible(folder)
    files = [path for path in visible if _is_bag_file(path) and stem(path).lower() != "labels"]
    subfolders = [] if files else [path for path in visible if path.is_dir() and _nested(path, _DEEPEST)]
    return [path.name for path in files or subfolders or _text_tables(visible)]


def _list_folder(folder: Path, label_tables: list[Path], reading: Reading) -> Listing:
    """List a folder's bags. Files in subfolders count if the folder itself has none that do."""
    visible = _visible(folder)
    inner_tables = [path for path in visible if stem(path).lower() == "labels" and ending(path) in _TABLES]
    given = {table.resolve() for table in label_tables}
    others = [
        path
        for path in visible
        if path not in inner_tables
        and not (ending(path) in (*_TABLES, *TEXT_TABLE.endings) and path.resolve() in given)
    ]
    files = [path for path in others if _is_bag_file(path)]
    # DSMIL keeps a list of paths beside each class's subfolder, and one for the whole folder.
    subfolders = [path for path in others if path.is_dir()]
    lists = {stem(folder), *(path.name for path in subfolders)} if subfolders else set()
    if all(ending(path) == ".csv" and stem(path) in lists and _may_list_files(path) for path in files):
        files = []

    def listing_of(found: list[Path]) -> Listing:
        names = [file.relative_to(folder).as_posix() for file in found]
        return Listing(folder, found, names, next(iter(inner_tables), None))

    nested = [file for path in subfolders for file in _nested(path, _DEEPEST)]
    if not files and not nested:
        files = _text_tables(others)
        nested = [] if files else [file for path in subfolders for file in _text_tables(_visible(path))]
    listing, tables = listing_of(files), label_tables or inner_tables[:1]
    if nested:
        cells = _cells_of(tables, reading) if files else set()
        if not files or (not _names_any(cells, listing) and _names_any(cells, listing_of(nested))):
            listing = listing_of(nested)
    if not listing.files:
        raise reading.error(_no_bag_files(others))
    _refuse_doubles(listing, reading)
    used = {_THUMBNAILS, *(name.partition("/")[0] for name in listing.names)}
    if unread := [path.name for path in others if path.name not in used]:
        return replace(listing, findings=(noted("files-unread", f"Not read as bags: {listed(unread)}."),))
    return listing


def _list_of_paths(path: Path, root: Path, dropped: set[str], reading: Reading) -> Listing | None:
    """Find a column of the table in which most rows name a file that exists."""
    if not _may_list_files(path):
        return None
    try:
        table = read_table(path, _for_label_tables(reading), reading.source)
    except UserError:
        return None
    for column in table.columns:
        cells = [
            cell for cell in (column.name, *table.text(column.position)) if ending(Path(cell)) in _BAG_FILES
        ]
        if 2 * len(set(cells)) <= len(table) or name_key(column.name) in dropped:
            continue
        for base in (path.parent, root):
            found = {cell: base / os.path.expanduser(cell.replace("\\", "/")) for cell in cells}  # noqa: PTH111
            if found := {cell: file for cell, file in found.items() if os.path.isfile(file)}:  # noqa: PTH113
                finding = noted("file-list", f"Each row is a bag, whose file is named in {column.title}.")
                return Listing(base, list(found.values()), list(found), path, True, (finding,))
    return None


def _may_list_files(path: Path) -> bool:
    """Look only at the file's size and its first bytes, as every table is asked."""
    if not path.is_file() or path.stat().st_size > _LARGEST_LIST.get(path.suffix.lower(), -1):
        return False
    with path.open("rb") as file:
        start = file.read(1 << 12).replace(b"\0", b"")  # Without the zeros of UTF-16.
    return path.suffix.lower() in (".xlsx", ".parquet") or bool(_BAG_FILE_ENDING.search(start))


def _visible(folder: Path) -> list[Path]:
    # Names that start with ~$ are Excel's locks.
    paths = [path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX"))]
    return sorted(paths, key=lambda path: in_natural_order(path.name))


def _is_bag_file(path: Path) -> bool:
    if path.name.endswith(_SLIDEFLOW_INDEX):
        return not path.with_name(path.name.removesuffix(_SLIDEFLOW_INDEX) + ".pt").exists()
    return ending(path) in _BAG_FILES and not path.is_dir()


def _text_tables(paths: list[Path]) -> list[Path]:
    """Files such as QuPath's .txt are bags only where there are no others, as they may be mere remarks."""
    found = [path for path in paths if ending(path) in TEXT_TABLE.endings and path.is_file()]
    found = [path for path in found if stem(path).lower() not in ("readme", "license", "labels")]
    return found if len(found) > 1 else []


def _nested(folder: Path, depth: int) -> list[Path]:
    found = []
    for path in _visible(folder):
        if path.is_dir():
            found += _nested(path, depth - 1) if depth > 1 else []
        elif _is_bag_file(path):
            found.append(path)
    return found


def _for_label_tables(reading: Reading) -> ReadOptions:
    return replace(reading.options, as_text=True, header=None, sheet=None)


def _cells_of(tables: list[Path], reading: Reading) -> set[str]:
    options = _for_label_tables(reading)
    read = [read_table(table, options) for table in tables]
    return {cell for table in read for column in table.columns for cell in table.text(column.position)}


def _names_any(cells: set[str], listing: Listing) -> bool:
    return any(map(finder(listing.aliases), cells))


def _no_bag_files(others: list[Path]) -> str:
    problem = f"the folder has no file per bag ({', '.join(_BAG_FILES)})."
    if any(ending(path) == ".h5ad" for path in others):
        return (
            f"{problem} AnnData (.h5ad) is read as one file, with the bags in a column of obs. Join the "
            "files with anndata.concat({name: file, ...}, label='bag'), and give that one."
        )
    for path in others:
        if reason := why_not_read(path):
            return f"{problem} As for {path.name}, {reason}"
    return problem + (" Give one file's path." if any(ending(path) in FORMAT_OF for path in others) else "")


def _refuse_doubles(listing: Listing, reading: Reading) -> None:
    first: dict[str, str] = {}
    for name, file in zip(listing.names, listing.files, strict=True):
        other = first.setdefault(stem(file), name)
        if other != name and Path(other).parent == Path(name).parent:
            raise reading.error(f"{other} and {name} are both bag '{stem(file)}'. Remove one.")
        if ending(Path(other)) != ending(file):  # As in CLAM's h5_files and pt_files.
            raise reading.error(
                f"{other} and {name} are both bag '{stem(file)}'. Give one subfolder's path, such as "
                f"{Path(reading.source, Path(other).parent)}."
            )

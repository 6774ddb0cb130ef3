"""Finding and reading what a spec names: a catalogue data set, a file, a folder, or a table in memory."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.apply.option_columns import usual_columns
from milrun.data.bag_table.keys import finder_of_ids
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.catalogue.verified import copy_path, read_copy
from milrun.data.headers import Headers
from milrun.data.raw_data import RawData, read_options
from milrun.data.read.folders import Listing, find_bag_files, source_files_of
from milrun.data.read.formats import ending, read_anndata, read_frame, read_table, stem
from milrun.data.read.names import Finder, finder
from milrun.data.read.reading import ReadOptions
from milrun.data.read.table import RawTable
from milrun.data.schema import Schema
from milrun.data.spec import DataSpec


def read_raw(
    spec: DataSpec, workspace: Workspace, in_memory: Mapping[str, Any], schema: Schema | None = None
) -> RawData:
    """Read the data and its label tables. `in_memory` has the objects that names in the spec stand for."""
    options, path = read_options(spec, schema), _located(spec.path, workspace)
    content: RawTable | Listing
    if spec.path in in_memory:
        read = read_anndata if not hasattr(in_memory[spec.path], "iloc") else read_frame
        name, content = "data", read(in_memory[spec.path], options, spec.path)
    elif spec.path in CATALOGUE:
        name, content = spec.path, read_copy(spec.path, workspace, options)
    else:
        name = stem(path)
        content = _listing(spec, workspace, in_memory) or read_table(path, options, spec.path, CATALOGUE)
    inner = content.own_table if isinstance(content, Listing) else None
    # --sheet is for the data file, unless that has no sheets or is itself the table.
    has_sheets = ending(path) in (".xlsx", ".xlsm") and inner != path
    sheet, expected = None if has_sheets else spec.sheet, ("bag", "label", *spec.columns_of_bags)
    as_text = ReadOptions(spec.encoding, sheet, spec.decimal, expected=expected, bag=spec.bag, as_text=True)
    tables = tuple(
        read_frame(in_memory[table], as_text, table)
        if table in in_memory
        else read_table(_located(table, workspace), as_text)
        for table in dict.fromkeys(spec.label_tables)
    )
    # Where a table is given, the folder's own can only be needed for new bags.
    needs_inner = inner is not None and (inner == path or not tables or schema is not None)
    return RawData(
        name, content, options, tables, read_table(inner, as_text) if inner and needs_inner else None
    )


def source_files(spec: DataSpec, workspace: Workspace) -> list[Path]:
    """Every file whose content the data set depends on."""
    if spec.path in CATALOGUE:
        return [path for path in [copy_path(spec.path, workspace)] if path.exists()]
    files = source_files_of(_located(spec.path, workspace), _listing(spec, workspace, {}))
    return list(dict.fromkeys([*files, *(_located(table, workspace) for table in spec.label_tables)]))


def source_folders(spec: DataSpec, workspace: Workspace) -> list[Path]:
    """Every folder in which a new file would change the data set."""
    path = _located(spec.path, workspace)
    if spec.path in CATALOGUE or not path.is_dir():
        return []
    files = source_files(spec, workspace)
    return sorted({folder for file in files for folder in file.parents if folder.is_relative_to(path)})


def finder_of_bags(spec: DataSpec, workspace: Workspace) -> Finder:
    """Make a finder of this data's bags by their names. If it cannot be read, the finder finds none."""
    with suppress(UserError):
        if listing := _listing(spec, workspace, {}):
            return finder(listing.aliases)
        table = read_table(_located(spec.path, workspace), read_options(spec))
        headers = Headers.of(table)
        given = [] if spec.bag is None else headers.find(spec.bag)
        if found := given or usual_columns("bag", table, headers):
            return finder_of_ids(list(dict.fromkeys(table.text(found[0]))))
    return finder([])


def _listing(spec: DataSpec, workspace: Workspace, in_memory: Mapping[str, Any]) -> Listing | None:
    tables = [_located(table, workspace) for table in spec.label_tables if table not in in_memory]
    options = replace(read_options(spec), matrix=None, compensate=False)
    return find_bag_files(
        _located(spec.path, workspace), workspace.root, options, tables, spec.path, dropped=spec.drop
    )


def _located(path: str, workspace: Workspace) -> Path:
    return workspace.root / os.path.expanduser(path)  # noqa: PTH111 (Path's raises on an unknown ~name)

"""Which way data is read: from the catalogue, as a cohort of files, or as one file of instances."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.catalogue.verified import copy_path, read_copy
from milrun.data.cohort import read_cohort
from milrun.data.dataset import Dataset
from milrun.data.formats import read_table, stem
from milrun.data.readers.folder import Listing, list_folder, list_of_paths
from milrun.data.readers.parquet_parts import is_one_table, parts_of
from milrun.data.spec import DataSpec, flag, option, spec_from_json
from milrun.data.tables.assembly import assemble, is_about
from milrun.data.tables.columns import is_position
from milrun.data.tables.instances import ROLES, InstanceTable, Request
from milrun.data.tables.keys import Finder, finder
from milrun.data.tables.label_table import read_label_tables
from milrun.data.tables.names import name_key
from milrun.data.tables.new_bags import with_bags_named
from milrun.data.tables.prefixes import NAME_PREFIX, prefix_roles
from milrun.data.tables.roster import BAG_ROLES

_NOT_NEEDED_TO_PREDICT = frozenset({*ROLES, "drop"} - {"bag"})


def read(request: Request, workspace: Workspace) -> Dataset:
    """Nothing is written, except to the request's cache."""
    spec = _with_labels_located(request.spec, workspace)
    request = replace(
        request, spec=spec, optional=request.optional | (_NOT_NEEDED_TO_PREDICT if request.like else set())
    )
    if request.expects_bags and request.is_for_trained_model:  # --bag may only be remembered.
        request = replace(request, optional=request.optional | {"bag"})
    _check_target_options(request)
    if spec.path in CATALOGUE:
        request = _for_catalogue(request)
        return assemble(spec.path, read_copy(spec.path, workspace, request), request)
    path = _located(spec.path, workspace)
    if listing := _listing(path, workspace, request):
        return read_cohort(stem(path), listing, request)
    if prefix_roles(spec):
        request = replace(request, elsewhere=frozenset({name_key(NAME_PREFIX)}))
    if spec.labels:
        return _beside_label_tables(path, request)
    return assemble(stem(path), _read_file(path, request), request)


def source_files(spec: DataSpec, workspace: Workspace) -> list[Path]:
    """Every file whose content the data set depends on."""
    if spec.path in CATALOGUE:
        return [path for path in [copy_path(spec.path, workspace)] if path.exists()]
    path, spec = _located(spec.path, workspace), _with_labels_located(spec, workspace)
    if listing := _listing(path, workspace, Request(spec, spec.path)):
        files = [*listing.files, *filter(None, [listing.own_table])]
    else:
        files = parts_of(path) if path.is_dir() else [path]
    return list(dict.fromkeys([*files, *map(Path, spec.label_tables)]))


def source_folders(spec: DataSpec, workspace: Workspace) -> list[Path]:
    """Every folder in which a new file would change the data set."""
    path = _located(spec.path, workspace)
    if spec.path in CATALOGUE or not path.is_dir():
        return []
    files = source_files(spec, workspace)
    return sorted({folder for file in files for folder in file.parents if folder.is_relative_to(path)})


def names_bags_of(spec: DataSpec, workspace: Workspace) -> Finder:
    """Tells whether a cell of a label table names a bag of this data. Its faults are left to `read`."""
    path = _located(spec.path, workspace)
    request = Request(_with_labels_located(spec, workspace), spec.path, optional=_NOT_NEEDED_TO_PREDICT)
    with suppress(UserError):
        if listing := _listing(path, workspace, request):
            return finder(listing.aliases)
        unlabelled = replace(request, spec=request.spec.without(BAG_ROLES))
        return finder([name] for name in set(read_table(path, unlabelled).texts.get("bag", ())))
    return finder([])


def _listing(path: Path, workspace: Workspace, request: Request) -> Listing | None:
    """The bags' files, if there is one for each."""
    if not path.is_dir():
        return list_of_paths(path, workspace.root, request)
    return None if is_one_table(path, request) else list_folder(path, request)


def _read_file(path: Path, request: Request) -> InstanceTable:
    return with_bags_named(read_table(path, request), stem(path), request)


def _beside_label_tables(path: Path, request: Request) -> Dataset:
    """A column may be in the file or in a table. One that is given by its position is in the table."""
    spec, labels = request.spec, read_label_tables(request.spec.label_tables, request)
    numbered = [role for role in BAG_ROLES if is_position(getattr(spec, role))]
    joining = replace(
        request, elsewhere=request.elsewhere | {name_key(name) for name in labels.names if name}
    )
    table = _read_file(path, replace(joining, spec=spec.without(numbered)))
    if not is_about(labels, table, joining):
        # One command's flags serve all its data, so the table may be meant for another data set.
        with suppress(UserError):
            alone = replace(request, spec=replace(spec, labels=None))
            own = _read_file(path, alone)
            request.caution(f"--labels is not used, as {labels.title} has a row for none of these bags.")
            return assemble(stem(path), own, alone)
        if "bag" not in table.texts:
            raise request.error(
                f"no column is headed 'bag', so nothing says which rows of {labels.title} are whose. "
                f"Name the bags' column with {option('bag', 'COLUMN')}."
            )
    return assemble(stem(path), table, joining, labels)


def _check_target_options(request: Request) -> None:
    spec = request.spec
    outcomes = [role for role in ("event", "censored") if getattr(spec, role) is not None]
    if spec.task not in (None, "classes", "number"):
        raise request.error(
            f"task is {spec.task!r}, but must be 'classes' or 'number'. For survival, give `time`."
        )
    if len(outcomes) == 2:
        raise request.error("--event and --censored are opposite codings of one column. Give one of them.")
    if bool(outcomes) != (spec.time is not None):
        raise request.error("survival needs both --time COLUMN and --event COLUMN (or --censored COLUMN).")
    if outcomes and spec.task is not None:
        raise request.error(f"--time asks for survival, and --task for {spec.task}. Leave one out.")


def _for_catalogue(request: Request) -> Request:
    """One command's flags serve all its data, and most can only be meant for a user's file."""
    spec = request.spec
    positions = [column for column in spec.drop if not any(map(str.isalpha, str(column)))]
    columns = ("bag", *BAG_ROLES, "instance_label", "labels", "coords")
    unused = [flag(role) for role in columns if getattr(spec, role) not in (None, ())]
    if unused := unused + [f"--drop {position}" for position in positions]:
        request.caution(f"Not used for a catalogue data set: {', '.join(unused)}.")
    drop = tuple(column for column in spec.drop if column not in positions)
    spec = replace(spec.without(columns), drop=drop)
    return replace(request, spec=spec, optional=request.optional | {"drop"})


def _with_labels_located(spec: DataSpec, workspace: Workspace) -> DataSpec:
    located = [str(_located(table, workspace)) for table in spec.label_tables]
    return spec_from_json(vars(spec) | {"labels": located})


def _located(path: str, workspace: Workspace) -> Path:
    return workspace.root / os.path.expanduser(path)  # noqa: PTH111 (Path's raises on an unknown ~name)

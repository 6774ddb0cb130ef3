"""Reading a data set by name or path: the same for every command, for configs and for Python."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from milrun.core.workspace import Workspace
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.catalogue.verified import copy_path, read_copy, store_on_first_use
from milrun.data.dataset import Dataset
from milrun.data.formats import read_cells, read_table, stem
from milrun.data.spec import Column, DataSpec, spec_from_json
from milrun.data.tables.assembly import assemble
from milrun.data.tables.columns import ROLES
from milrun.data.tables.instances import Request
from milrun.data.text import open_text

_NOT_NEEDED_TO_PREDICT = frozenset({"label", "group", "drop"})


def load(
    path: str | os.PathLike[str],
    *,
    bag: Column | None = None,
    label: Column | None = None,
    group: Column | None = None,
    drop: Column | Sequence[Column] = (),
    positive: object = None,
    labels: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    header: bool | None = None,
    keep_empty: bool = False,
    like: Dataset | None = None,
) -> Dataset:
    """Read a catalogue data set, a file, or a folder with one file per bag. Nothing is written.

    The result has `bags` (a list of arrays, instances by features), `labels`, `ids`, `groups`,
    `feature_names`, `positive`, and `notes` on how it was read. A mistake raises a `ValueError`.

    bag, label, group: a column's header, or its position from 1. `bag` and `label` are found unnamed.
    drop: columns to leave out.
    positive: the positive one of two classes.
    labels: the label table of a folder of bags.
    encoding, sheet, decimal, header: how to read a table, where milrun cannot tell.
    keep_empty: read empty cells as NaN, for an estimator with `impute`, instead of refusing them.
    like: the training data, when reading bags to predict. Features are matched to it; labels are optional.
    """
    spec = DataSpec(
        os.fspath(path),
        bag=bag,
        label=label,
        group=group,
        drop=(drop,) if isinstance(drop, str | int) else tuple(drop),
        positive=None if positive is None else str(positive),
        labels=None if labels is None else os.fspath(labels),
        encoding=encoding,
        keep_empty=keep_empty,
        sheet=sheet,
        decimal=decimal,
        header=header,
    )
    return _read(spec, Workspace(), like)


def read_dataset(
    spec: DataSpec, workspace: Workspace, cores: int = 1, *, may_lack_bags: bool = False
) -> Dataset:
    """Labelled bags. A shipped data set is put under data/ on first use.

    With `may_lack_bags`, a table without the column `spec.bag` is plain samples: the flag is for new bags.
    """
    return _read_and_store(spec, workspace, frozenset({"bag"} if may_lack_bags else ()), uses_labels=True)


def read_unlabelled(spec: DataSpec, workspace: Workspace, cores: int = 1) -> Dataset:
    """Bags for work that needs no classes. Labels may be absent, incomplete or all alike."""
    optional = frozenset({"label"} if spec.label is None else ())
    return _read_and_store(spec, workspace, optional, uses_labels=False)


def read_queries(spec: DataSpec, workspace: Workspace, train: Dataset, cores: int = 1) -> Dataset:
    """Bags to predict, with the features of `train` and its classes first. Labels are optional."""
    return _read(spec, workspace, train)


def source_files(spec: DataSpec, workspace: Workspace) -> list[Path]:
    """Every file whose content the data set depends on."""
    if spec.path in CATALOGUE:
        return [path for path in [copy_path(spec.path, workspace)] if path.exists()]
    path = _located(spec.path, workspace)
    if not path.is_dir():
        return [path]
    from milrun.data.readers.folder import folder_files

    bag_files, label_table = folder_files(path, Request(_with_labels_located(spec, workspace), spec.path))
    return [*bag_files, *([label_table] if label_table else [])]


def read_text(path: Path) -> str:
    with open_text(path, Request(DataSpec(str(path)), str(path))) as text:
        return text.read()


def read_text_table(path: Path) -> dict[str, list[str]]:
    """A small table's cells as text, by lower-case header."""
    names, _, records = read_cells(path, Request(DataSpec(str(path), header=True), str(path)))
    return {name.lower(): [cells[k] for cells in records] for k, name in enumerate(names) if name}


def _read_and_store(
    spec: DataSpec, workspace: Workspace, optional: frozenset[str], *, uses_labels: bool
) -> Dataset:
    dataset = _read(spec, workspace, None, optional, uses_labels=uses_labels)
    if spec.path in CATALOGUE:
        store_on_first_use(spec.path, workspace)
    return dataset


def _read(
    spec: DataSpec,
    workspace: Workspace,
    like: Dataset | None,
    optional: frozenset[str] = frozenset(),
    *,
    uses_labels: bool = True,
) -> Dataset:
    optional |= _NOT_NEEDED_TO_PREDICT if like else frozenset()
    request = Request(_with_labels_located(spec, workspace), spec.path, like, optional, uses_labels)
    if spec.path in CATALOGUE:
        request = _for_catalogue(request)
        return assemble(spec.path, read_copy(spec.path, workspace, request), request)
    path = _located(spec.path, workspace)
    return assemble(stem(path), read_table(path, request), request)


def _for_catalogue(request: Request) -> Request:
    """One command's flags serve all its data, and most can only be meant for a user's file."""
    spec = request.spec
    positions = [column for column in spec.drop if not any(map(str.isalpha, str(column)))]
    unused = [f"--{role}" for role in ROLES if getattr(spec, role) is not None]
    if unused := unused + [f"--drop {position}" for position in positions]:
        request.note(f"Not used for a catalogue data set: {', '.join(unused)}.")
    drop = tuple(column for column in spec.drop if column not in positions)
    spec = replace(spec, bag=None, label=None, group=None, drop=drop)
    return replace(request, spec=spec, optional=request.optional | {"drop"})


def _with_labels_located(spec: DataSpec, workspace: Workspace) -> DataSpec:
    located = [str(_located(table, workspace)) for table in spec.label_tables]
    return spec_from_json(vars(spec) | {"labels": located})


def _located(path: str, workspace: Workspace) -> Path:
    return workspace.root / os.path.expanduser(path)  # noqa: PTH111 (Path's raises on an unknown ~name)

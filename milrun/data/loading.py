"""Reading a data set by name or path: the same for every command, for configs and for Python."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from milrun.core.cache import Cache
from milrun.core.errors import DataWarning, UserError
from milrun.core.workspace import Workspace
from milrun.data.audit import audit
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.catalogue.verified import store_on_first_use
from milrun.data.dataset import Dataset
from milrun.data.routing import names_bags_of, read
from milrun.data.routing import source_files as source_files
from milrun.data.routing import source_folders as source_folders
from milrun.data.schema import Schema
from milrun.data.spec import Column, DataSpec, spec_from_json
from milrun.data.tables.instances import Request
from milrun.data.text import open_text

AnyPath = str | os.PathLike[str]


class Trained(Protocol):
    """An estimator that remembers how its training data was read."""

    def _template(self) -> Dataset: ...

    def _reading(self) -> dict[str, Any]: ...


def load(
    path: AnyPath,
    *,
    bag: Column | None = None,
    label: Column | None = None,
    group: Column | None = None,
    drop: Column | Sequence[Column] = (),
    positive: object = None,
    labels: AnyPath | Sequence[AnyPath] | None = None,
    skip_unmatched: bool = False,
    where: str | Sequence[str] = (),
    pool: Column | None = None,
    coords: str | Sequence[Column] = (),
    instance_label: Column | None = None,
    task: Literal["classes", "number"] | None = None,
    time: Column | None = None,
    event: Column | None = None,
    censored: Column | None = None,
    silence: str | Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    header: bool | None = None,
    keep_empty: bool = False,
    features: Column | Sequence[Column] = (),
    classes: str | Sequence[object] = (),
    order: str | Sequence[object] = (),
    targets: Column | Sequence[Column] = (),
    covariates: Column | Sequence[Column] = (),
    like: Dataset | Trained | None = None,
) -> Dataset:
    """Read a catalogue data set, a file of instances, or a cohort with a file for each bag.

    Nothing is written. A *column* is one of the data file or of a label table, given by its header or its
    position from 1, or else an array of an .npz, .mat or .h5 file.

    Parameters
    ----------
    path : str or path
        A catalogue name, a file, a folder of bags, or a table that lists the bags' files.
    bag, label : str or int, optional
        The columns of the bags' names and labels, unless they are headed "bag" and "label".
    group : str or int, optional
        A column, such as the patient, whose bags must never be on both sides of a split.
    drop : str, int or list, default=()
        Columns that are no features.
    positive : optional
        The positive one of two classes. For survival, the value that means yes in the event's column.
    labels : path or list of paths, optional
        A table with a row for each bag. Several are joined on the column that they share.
    skip_unmatched : bool, default=False
        Use the bags that have both instances and a target, and list the others in `skipped`.
    where : str or list of str, default=()
        Keep the bags that meet these conditions: "site=A", "site=A,B" or "site!=C".
    pool : str or int, optional
        Bags that share this column's value, such as a patient's slides, become one.
    coords : str or list, default=()
        The two columns of the instances' positions, as "x,y". An array named "coords" is found unnamed.
    instance_label : str or int, optional
        The instances' own labels, which only judge instance scores. "instance_labels" is found unnamed.
    task : {"classes", "number"}, optional
        Without it, labels are a number if they are numbers, not all whole, with over 10 distinct values.
    time, event : str or int, optional
        For survival: the time to the event or the last visit, and whether the event happened.
    censored : str or int, optional
        In place of `event`: whether it did not happen.
    silence : str or list of str, default=()
        Warnings of the audit that you have judged, by the name that each gives.
    encoding, sheet : str, optional
        A text file's encoding, and a workbook's sheet, where milrun cannot tell.
    decimal : {"point", "comma"}, optional
        The decimal mark, where milrun cannot tell.
    header : bool, optional
        Whether the table has a header, where milrun cannot tell.
    keep_empty : bool, default=False
        Read empty cells as NaN, for an estimator with `impute`, instead of refusing them.
    features, classes, order, targets, covariates : list, default=()
        As the flags.
    like : Dataset or estimator, optional
        When reading bags to predict: the training data, or a model from `load_model`. Features are matched
        to it, and targets are optional. A model also gives the columns and the `pool` that it was trained
        with, where they are not given here.

    Returns
    -------
    Dataset
        With `bags`, `labels`, `ids` and `groups`. A large cohort's `bags` are read when asked for.

    Raises
    ------
    UserError
        A ValueError that names the file, the place and the remedy.

    Warns
    -----
    DataWarning
        If reading changed the data, as by leaving out a column or a bag, or if something threatens a
        result, such as a patient's id that is not the `group`.

    Examples
    --------
    >>> import milrun, pathlib, tempfile
    >>> milrun.load("musk1")
    <Dataset musk1: 92 bags, 476 instances, 166 features>

    Cells of three donors, with their diagnoses in another table:

    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cells, donors = pathlib.Path(folder, "cells.csv"), pathlib.Path(folder, "donors.csv")
    ...     _ = cells.write_text("donor,size\\na,1.5\\na,2.5\\nb,0.5\\nc,4.0\\n")
    ...     _ = donors.write_text("donor,ill\\nc,yes\\nb,no\\na,yes\\n")
    ...     data = milrun.load(cells, labels=donors, bag="donor", label="ill")
    >>> data.ids, data.labels.tolist(), data.bags[0].tolist()
    (['a', 'b', 'c'], ['yes', 'no', 'yes'], [[1.5], [2.5]])
    """
    given = {name: value for name, value in locals().items() if name != "like"}
    tables = [labels] if isinstance(labels, str | os.PathLike) else labels or ()
    given |= {"path": os.fspath(path), "labels": [os.fspath(table) for table in tables]}
    spec = spec_from_json(given | {"positive": None if positive is None else str(positive)})
    if hasattr(like, "schema_"):
        return read_like(like.schema_, spec, Workspace())
    if like is not None and not isinstance(like, Dataset):
        spec, like = _as_remembered(spec, like), like._template()
    request = Request(spec, spec.path, like, labelled=skip_unmatched)
    dataset = _read(request, Workspace())
    if dataset.rows is None:
        _ = dataset.source.summaries  # A broken cell is named now, and not in the middle of a fit.
        dataset = replace(dataset, rows=_rows_in_files(dataset))
    # The catalogue's sets are the field's benchmarks, whose traits their users cannot mend.
    findings = [] if like or spec.path in CATALOGUE else audit(dataset, spec)
    for remark in (*request.cautions, *dataset.warnings, *findings):
        warnings.warn(f"{spec.path}: {remark}", DataWarning, stacklevel=2)
    return dataset


def read_dataset(
    spec: DataSpec,
    workspace: Workspace,
    cores: int = 1,
    *,
    may_lack_bags: bool = False,
    tested: str | None = None,
) -> Dataset:
    """Labelled bags. A shipped data set is put under data/ on first use.

    With `may_lack_bags`, a table without the column `spec.bag` is plain samples: the flag is for new bags.
    `tested` is the path of a test set, whose bags may have rows in the same label tables.
    """
    request = replace(_request(spec, workspace, cores), optional=frozenset({"bag"} if may_lack_bags else ()))
    if tested is not None and spec.labels:
        request = replace(request, is_tested=names_bags_of(replace(spec, path=tested), workspace))
    return _read_and_store(request, workspace)


def read_unlabelled(spec: DataSpec, workspace: Workspace, cores: int = 1) -> Dataset:
    """Bags for work that needs no classes. Labels may be absent, incomplete or all alike."""
    optional = frozenset({"label"} if spec.label is None else ())
    return _read_and_store(
        replace(_request(spec, workspace, cores), optional=optional, uses_labels=False), workspace
    )


def read_queries(
    spec: DataSpec, workspace: Workspace, train: Dataset, cores: int = 1, *, labelled: bool = False
) -> Dataset:
    """Bags to predict, with the features of `train` and its classes first. Targets are optional.

    With `labelled` they are a test set: a bag with a bad target, or none, is an error or is skipped.
    """
    return _read(replace(_request(spec, workspace, cores), like=train, labelled=labelled), workspace)


def read_like(
    schema: Schema,
    spec: DataSpec,
    workspace: Workspace,
    cores: int = 1,
    *,
    labelled: bool = False,
    trained_on: str = "the training data",
    saved: bool = True,
) -> Dataset:
    """Read new bags by applying a schema."""
    from milrun.core.bags import Bags
    from milrun.core.targets import Numbers, Survival

    nothing = np.empty(0, np.intp)
    measured = {"number": Numbers(np.empty(0)), "survival": Survival(np.empty(0), np.empty(0, bool))}
    like = Dataset(
        trained_on,
        Bags.from_sizes(np.empty((0, len(schema.feature_names))), nothing),
        [] if saved else ["bag"],
        schema.classes,
        nothing,
        schema.feature_names,
        None,
        columns=schema.columns,
        plain_samples=schema.plain_samples,
        named_features=schema.named_features,
        measured=measured.get(schema.task),  # type: ignore[arg-type]
        roles={} if saved else schema.roles,
    )
    return read_queries(schema.spec_for(spec), workspace, like, cores, labelled=labelled)


def _read(request: Request, workspace: Workspace) -> Dataset:
    from milrun.data.dataset import BagTargets, NamedTarget
    from milrun.data.tables.columns import split_columns

    spec = request.spec
    names = split_columns(spec.targets) if not request.like else []
    label = spec.label or next(iter(names), None)
    data = read(replace(request, spec=replace(spec, label=label)), workspace)
    kept = ("bag", "label", "group", "drop", "pool", "coords", "instance_label", "time", "event", "censored")
    options = {k: v for k, v in spec.given.items() if k in (*kept, "covariates", "keep_empty")}
    if data.task == "survival" and spec.positive:
        options["positive"] = spec.positive
    if (order := tuple(split_columns(spec.order))) and not request.like:
        data = replace(
            data, classes=order, codes=np.array([order.index(c) for c in data.classes])[data.codes]
        )
    bag_data = {}
    for name in split_columns(spec.covariates):
        cells = data.bag_columns[name]
        try:
            bag_data[name] = np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            bag_data[name] = np.array(cells)
    schema = replace(data.schema, options=options, classes=data.classes, ordered=bool(order))
    data = replace(data, spec=spec, schema=schema, packed=data.source.with_bag_data(bag_data))
    if names and spec.label is None:
        each = {
            n: _read(replace(request, spec=replace(spec, label=n, skip_unmatched=True)), workspace)
            for n in names
        }
        named = {
            n: NamedTarget(
                np.array([data.ids.index(bag) for bag in one.ids]),
                BagTargets(one.classes, one.codes, one.measured, one.unguessed),
                one.schema,
                (),
            )
            for n, one in each.items()
        }
        data = replace(data, **vars(BagTargets()), named_targets=named)
    return data


def read_text(path: Path) -> str:
    with open_text(path, Request(DataSpec(str(path)), str(path))) as text:
        return text.read()


def _as_remembered(spec: DataSpec, model: Trained) -> DataSpec:
    if not hasattr(model, "_template"):
        raise UserError(f"like must be the training Dataset or a milrun model, not {type(model).__name__}.")
    given = {name: value for name, value in vars(spec).items() if value != getattr(DataSpec, name, None)}
    if given.keys() & {"event", "censored"}:  # One replaces the other.
        given |= {"event": spec.event, "censored": spec.censored}
    return spec_from_json(model._reading() | given)


def _request(spec: DataSpec, workspace: Workspace, cores: int) -> Request:
    return Request(spec, spec.path, cache=Cache(workspace.cache), cores=cores)


def _read_and_store(request: Request, workspace: Workspace) -> Dataset:
    dataset = _read(request, workspace)
    if request.spec.path in CATALOGUE:
        store_on_first_use(request.spec.path, workspace)
    return dataset


def _rows_in_files(dataset: Dataset) -> np.ndarray:
    sizes = [size for own in dataset.members for _, size in own] if dataset.members else dataset.source.sizes
    return np.concatenate([np.arange(1, size + 1) for size in sizes])

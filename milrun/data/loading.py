"""Reading data by its name, its path or from memory: the same for every command, for configs and for Python.

Data is read into raw tables. For training data, a schema is then inferred, and it holds every guess. New bags
only apply the training data's schema.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from milrun.core.cache import Cache
from milrun.core.codes import formats, reading
from milrun.core.errors import DataWarning, UserError
from milrun.core.findings import noted, unsilenced
from milrun.core.workspace import Workspace
from milrun.data.apply.new_bags import apply_schema
from milrun.data.arguments import (
    is_read_like,
    same_bags,
    spec_for_rereading,
    spec_of,
)
from milrun.data.bag_files import BagFiles
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.catalogue.verified import store_on_first_use
from milrun.data.dataset import Dataset, Provenance
from milrun.data.headers import split_list
from milrun.data.infer.training import Purpose, infer_dataset
from milrun.data.journal import Journal
from milrun.data.locating import finder_of_bags, read_raw
from milrun.data.locating import source_files as source_files
from milrun.data.locating import source_folders as source_folders
from milrun.data.raw_data import RawData
from milrun.data.schema import BAG_ROLES, Schema
from milrun.data.spec import OPTIONS, Column, DataSpec, flag, is_position

if TYPE_CHECKING:
    from anndata import AnnData
    from pandas import DataFrame

AnyPath = str | os.PathLike[str]

_CHANGES = {*reading.CHANGES, *formats.CHANGES, "option-unused"}


class Fitted(Protocol):
    """An estimator that remembers how its training data was read."""

    @property
    def schema_(self) -> Schema: ...


def load(
    path: AnyPath | DataFrame | AnnData | Dataset,
    *,
    bag: Column | None = None,
    label: Column | None = None,
    group: Column | None = None,
    drop: Column | Sequence[Column] = (),
    positive: object = None,
    labels: AnyPath | DataFrame | Sequence[AnyPath | DataFrame] | None = None,
    encoding: str | None = None,
    keep_empty: bool = False,
    sheet: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    header: bool | None = None,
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
    features: Column | Sequence[Column] = (),
    classes: str | Sequence[object] = (),
    order: str | Sequence[object] = (),
    targets: Column | Sequence[Column] = (),
    covariates: Column | Sequence[Column] = (),
    matrix: str | None = None,
    compensate: bool = False,
    transform: str | None = None,
    neighbours: int | None = None,
    like: Dataset | Fitted | None = None,
) -> Dataset:
    """Read a catalogue data set, a file of instances, a folder with a file per bag, or a table in memory.

    Nothing is written. The options are the commands' reading flags. A *column* is one of the data or of a
    label table, given by its header or its position from 1, or else an array of an .npz, .mat or .h5 file.

    Parameters
    ----------
    path : str, path, DataFrame or AnnData
        A catalogue name, a file, a folder of bags, a table that lists the bags' files, or the instances.
    bag, label : column, optional
        The bags' names and their labels, unless they are headed "bag" and "label".
    group : column, optional
        Bags that share this, such as a patient, stay in one fold.
    drop : column or list of columns, default=()
        Columns that are no features. Patterns such as "id*" work.
    positive : label, optional
        The positive class, against all others. For survival, the value that means yes.
    labels : path, DataFrame or list of them, optional
        A table with a row for each bag. Several are joined on the column that they share.
    encoding : str, optional
        A text file's encoding, such as "cp1252".
    keep_empty : bool, default=False
        Read empty cells as NaN, for an estimator with `impute`.
    sheet : str, optional
        The sheet of a workbook.
    decimal : {"point", "comma"}, optional
        The decimal mark, if it is unclear.
    header : bool, optional
        Whether a table has a header, if it is unclear.
    skip_unmatched : bool, default=False
        Use the bags that have both instances and a target, and list the rest.
    where : str or list of str, default=()
        Keep the bags, or the instances, that meet conditions such as "site=A,B", "site!=C" and "age>=65".
    pool : column, optional
        Make one bag of those that share this, such as a patient.
    coords : str or pair of columns, default=()
        The instances' positions, which are never features.
    instance_label : column, optional
        The instances' own labels, which are used only to judge their scores.
    task : {"classes", "number"}, optional
        What the label is, if it is unclear.
    time : column, optional
        For survival, the time to the event or the last visit. Of "A,B", the first that is filled in.
    event, censored : column, optional
        For survival, whether the event happened, or else whether it did not.
    silence : str or list of str, default=()
        The codes of findings that you have judged, and want hidden.
    features : column or list of columns, default=()
        Exactly these columns are features. Patterns such as "CD*" work, and text is one-hot encoded.
    classes : str or list of labels, default=()
        Exactly these classes, as spelt. Other labels count as missing.
    order : str or list of labels, default=()
        The classes as ordered grades, from the lowest up.
    targets : column or list of columns, default=()
        Several labels' columns, or a pattern. Each makes a study of its own.
    covariates : column or list of columns, default=()
        Columns with one value for each bag, such as age, to which the instances should add.
    matrix : str, optional
        The matrix of an AnnData: "X", "raw", a layer, or a key of `obsm`.
    compensate : bool, default=False
        Apply each .fcs file's spillover matrix.
    transform : str, optional
        Transform the features by "arcsinh:COFACTOR", "log1p" or "lognorm".
    neighbours : int, optional
        Add to each instance the mean features of so many of its nearest.
    like : Dataset or estimator, optional
        When reading bags to predict: the training data, or a fitted model. They are then read by its schema,
        so features are matched to it, its options are repeated, and targets are optional.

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
    >>> import milrun, pandas as pd
    >>> milrun.load("musk1")
    <Dataset musk1: 92 bags, 476 instances, 166 features>

    Cells of three donors, with their diagnoses in another table:

    >>> cells = pd.DataFrame({"donor": ["a", "a", "b", "c"], "size": [1.5, 2.5, 0.5, 4.0]})
    >>> donors = pd.DataFrame({"donor": ["c", "b", "a"], "ill": ["yes", "no", "yes"]})
    >>> data = milrun.load(cells, labels=donors, bag="donor", label="ill")
    >>> data.ids, data.labels.tolist(), data.bags[0].tolist()
    (['a', 'b', 'c'], ['yes', 'no', 'yes'], [[1.5], [2.5]])
    """
    options = {name: value for name, value in locals().items() if name in OPTIONS}
    if like is None:
        data = as_dataset(path, **options)
    else:
        name, is_model = (like.name, False) if isinstance(like, Dataset) else (type(like).__name__, True)
        data = as_dataset(
            path, like=_schema_of(like), labelled=skip_unmatched, trained_on=name, saved=is_model, **options
        )
    if any(isinstance(root, BagFiles) for root in data.source.roots()):
        _ = data.source.summaries  # A broken cell is named now, and not in the middle of a fit.
    if data.rows is None:
        sizes = [size for parts in data.members for _, size in parts] if data.members else data.source.sizes
        data = replace(data, rows=np.concatenate([np.arange(1, size + 1) for size in sizes]))
    # The catalogue's sets are the field's benchmarks, whose traits their users cannot mend.
    findings = (data if like is not None or data.spec.path in CATALOGUE else with_audit(data)).findings
    warned = tuple(f.text for f in findings if f.level == "warning" or f.code in _CHANGES)
    for text in warned:
        warnings.warn(f"{data.spec.path}: {text}", DataWarning, stacklevel=2)
    return replace(data, provenance=data.provenance and replace(data.provenance, warned=warned))


def as_dataset(
    data: Any,
    workspace: Workspace | None = None,
    cores: int = 1,
    *,
    like: Schema | None = None,
    labelled: bool = False,
    trained_on: str = "the training data",
    saved: bool = True,
    may_lack_bags: bool = False,
    instance_columns: Sequence[str] = (),
    **options: Any,
) -> Dataset:
    """Read a path, a DataFrame or an AnnData with the options of `load`, and with no audit and no warnings.

    A Dataset is given back as it is if it will do, and is otherwise read again with the options added.
    The other arguments are those of `read_dataset` or, given a schema to read `like`, of `read_like`.
    """
    spec, in_memory = spec_of(data, options)
    if isinstance(data, Dataset):
        if not spec.given and not instance_columns and (like is None or is_read_like(data, like)):
            return data
        spec, in_memory = spec_for_rereading(data, spec, in_memory, like)
    if like is None:
        read = read_dataset(spec, workspace, cores, may_lack_bags=may_lack_bags, in_memory=in_memory)
    else:
        how: dict[str, Any] = {"labelled": labelled, "trained_on": trained_on, "saved": saved}
        read = read_like(
            like, spec, workspace, cores, instance_columns=instance_columns, in_memory=in_memory, **how
        )
    return same_bags(read, data) if isinstance(data, Dataset) else read


def read_dataset(
    spec: DataSpec,
    workspace: Workspace | None,
    cores: int = 1,
    *,
    may_lack_bags: bool = False,
    tested: str | None = None,
    in_memory: Mapping[str, Any] | None = None,
) -> Dataset:
    """Read labelled bags, and infer their schema. With no workspace, nothing is written.

    With `may_lack_bags`, a table without the column `spec.bag` is plain samples: the option is for new bags.
    `tested` is the path of a test set, whose bags may have rows in the same label tables.
    """
    purpose = Purpose(optional=("bag",) if may_lack_bags else ())
    if tested is not None and spec.labels:
        is_tested = finder_of_bags(replace(spec, path=tested), workspace or Workspace())
        purpose = replace(purpose, is_tested=is_tested)
    return _infer(spec, workspace, cores, purpose, in_memory or {})


def read_unlabelled(spec: DataSpec, workspace: Workspace | None, cores: int = 1) -> Dataset:
    """Read bags for work that needs no target. Labels may be absent, incomplete or all alike."""
    return _infer(spec, workspace, cores, Purpose(needs_target=False), {})


def read_like(
    schema: Schema,
    spec: DataSpec,
    workspace: Workspace | None,
    cores: int = 1,
    *,
    labelled: bool = False,
    trained_on: str = "the training data",
    saved: bool = True,
    instance_columns: Sequence[str] = (),
    in_memory: Mapping[str, Any] | None = None,
) -> Dataset:
    """Read new bags by the training data's schema. Their classes start with the training classes.

    If they are `labelled`, a bag with a bad target or none is an error, or is skipped. Otherwise they keep
    their targets only if all have one. `trained_on` is what messages call the training data, and `saved` says
    that it is out of the user's reach. `instance_columns` are kept as annotations of text.
    """
    given = _for_catalogue(spec) if spec.path in CATALOGUE else spec
    raw = _raw(schema.spec_for(given), workspace, cores, in_memory or {}, schema)
    journal = Journal(spec.path, trained_on, saved)
    data = apply_schema(schema, raw, given, journal, labelled=labelled, instance_columns=instance_columns)
    return replace(data, spec=spec, provenance=Provenance(in_memory or {}))


def with_audit(data: Dataset) -> Dataset:
    """Add the audit's findings to those of reading. Of several targets, each is audited on its own bags."""
    from milrun.data.audit import findings_of  # The papers' sweeps start sooner without it.

    if not data.target_names:
        return data.with_findings([*data.findings, *findings_of(data)])
    studies = {name: data.for_target(name) for name in data.target_names}
    by_target = {name: [*study.findings, *findings_of(study)] for name, study in studies.items()}
    of_all = set.intersection(*map(set, by_target.values()))
    return data.with_findings(
        finding if finding in of_all else replace(finding, text=f"Target '{name}': {finding.text}")
        for name, findings in by_target.items()
        for finding in findings
    )


def _infer(
    spec: DataSpec, workspace: Workspace | None, cores: int, purpose: Purpose, in_memory: Mapping[str, Any]
) -> Dataset:
    used = spec
    if spec.path in CATALOGUE:
        used, purpose = _for_catalogue(spec), replace(purpose, optional=("drop",))
    data = infer_dataset(_raw(used, workspace, cores, in_memory), used, purpose)
    unused = [flag(name) for name in spec.given if name not in used.given and name != "drop"]
    if unused := unused + [f"--drop {column}" for column in spec.drop if column not in used.drop]:
        finding = noted("option-unused", f"Not used for a catalogue data set: {', '.join(unused)}.")
        data = data.with_findings(unsilenced([finding, *data.findings], spec.silence))
    if spec.path in CATALOGUE and workspace is not None:
        store_on_first_use(spec.path, workspace)
    return replace(data, spec=spec, provenance=Provenance(in_memory))


def _raw(
    spec: DataSpec,
    workspace: Workspace | None,
    cores: int,
    in_memory: Mapping[str, Any],
    schema: Schema | None = None,
) -> RawData:
    raw = read_raw(spec, workspace or Workspace(), in_memory, schema)
    return replace(raw, cache=None if workspace is None else Cache(workspace.cache), cores=cores)


def _for_catalogue(spec: DataSpec) -> DataSpec:
    """Leave out the options that name columns. One command's options serve all its data, also its files."""
    named = tuple(column for column in spec.drop if not all(map(is_position, split_list([column]))))
    return replace(spec.without(["bag", *BAG_ROLES, "instance_label", "labels", "coords"]), drop=named)


def _schema_of(like: Dataset | Fitted) -> Schema:
    if isinstance(like, Dataset):
        return like.schema
    if not hasattr(type(like), "schema_") and not hasattr(like, "schema_"):
        raise UserError(f"like must be the training Dataset or a milrun model, not {type(like).__name__}.")
    return like.schema_

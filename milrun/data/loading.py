"""Reading data by its name, its path or from memory: the same for every command, for configs and for Python.

Data is read into raw tables. For training data, a schema is then inferred, and it holds every guess. New bags
only apply the training data's schema.
"""

from __future__ import annotations

import inspect
import os
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from milrun.core.cache import Cache
from milrun.core.codes import formats, reading
from milrun.core.errors import DataWarning, UserError, suggest
from milrun.core.findings import noted, unsilenced
from milrun.core.workspace import Workspace
from milrun.data.apply.new_bags import apply_schema
from milrun.data.audit import findings_of
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.catalogue.verified import store_on_first_use
from milrun.data.dataset import Dataset, Provenance
from milrun.data.files import names_bags_of, read_raw
from milrun.data.files import source_files as source_files
from milrun.data.files import source_folders as source_folders
from milrun.data.headers import split_list
from milrun.data.infer.training import Purpose, infer_dataset
from milrun.data.journal import Journal
from milrun.data.raw_data import RawData
from milrun.data.schema import BAG_ROLES, Schema
from milrun.data.spec import OPTIONS, DataSpec, Option, flag, is_position, spec_from_json

_CHANGES = {*reading.CHANGES, *formats.CHANGES, "option-unused"}


class Fitted(Protocol):
    """An estimator that remembers how its training data was read."""

    @property
    def schema_(self) -> Schema: ...


def load(path: Any, *, like: Dataset | Fitted | None = None, **options: Any) -> Dataset:
    """Read a catalogue data set, a file of instances, a folder with a file per bag, or a table in memory.

    Nothing is written. The options are the commands' reading flags. A *column* is one of the data or of a
    label table, given by its header or its position from 1, or else an array of an .npz, .mat or .h5 file.

    Parameters
    ----------
    path : str, path, DataFrame or AnnData
        A catalogue name, a file, a folder of bags, a table that lists the bags' files, or the instances.
    {options}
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
    if like is None:
        data = as_dataset(path, **options)
    else:
        is_data = isinstance(like, Dataset)
        data = as_dataset(
            path,
            like=_schema_of(like),
            labelled=bool(options.get("skip_unmatched")),
            trained_on=like.name if isinstance(like, Dataset) else type(like).__name__,
            saved=not is_data,
            **options,
        )
    if data.rows is None:
        _ = data.source.summaries  # A broken cell is named now, and not in the middle of a fit.
        sizes = [size for parts in data.members for _, size in parts] if data.members else data.source.sizes
        data = replace(data, rows=np.concatenate([np.arange(1, size + 1) for size in sizes]))
    # The catalogue's sets are the field's benchmarks, whose traits their users cannot mend.
    for finding in (data if like is not None or data.spec.path in CATALOGUE else with_audit(data)).findings:
        if finding.level == "warning" or finding.code in _CHANGES:
            warnings.warn(f"{data.spec.path}: {finding.text}", DataWarning, stacklevel=2)
    return data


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
    spec, in_memory = _spec_of(data, options)
    if isinstance(data, Dataset):
        if not spec.given and not instance_columns and (like is None or _is_read_like(data, like)):
            return data
        spec, in_memory = _spec_for_rereading(data, spec, in_memory, like)
    if like is None:
        read = read_dataset(spec, workspace, cores, may_lack_bags=may_lack_bags, in_memory=in_memory)
    else:
        how: dict[str, Any] = {"labelled": labelled, "trained_on": trained_on, "saved": saved}
        read = read_like(
            like, spec, workspace, cores, instance_columns=instance_columns, in_memory=in_memory, **how
        )
    return _same_bags(read, data) if isinstance(data, Dataset) else read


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
        purpose = replace(
            purpose, is_tested=names_bags_of(replace(spec, path=tested), workspace or Workspace())
        )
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
    data = apply_schema(
        schema,
        raw,
        given,
        Journal(spec.path, trained_on, saved),
        labelled=labelled,
        instance_columns=instance_columns,
    )
    return replace(data, spec=spec, provenance=Provenance(in_memory or {}))


def with_audit(data: Dataset) -> Dataset:
    """Add the audit's findings to those of reading. Of several targets, each is audited on its own bags."""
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
    """One command's options serve all its data, and those that name columns can only be meant for a file."""
    named = tuple(column for column in spec.drop if not all(map(is_position, split_list([column]))))
    return replace(spec.without(["bag", *BAG_ROLES, "instance_label", "labels", "coords"]), drop=named)


def _schema_of(like: Dataset | Fitted) -> Schema:
    if isinstance(like, Dataset):
        return like.schema
    if not hasattr(type(like), "schema_") and not hasattr(like, "schema_"):
        raise UserError(f"like must be the training Dataset or a milrun model, not {type(like).__name__}.")
    return like.schema_


def _spec_of(data: Any, options: Mapping[str, Any]) -> tuple[DataSpec, dict[str, Any]]:
    """The spec, in which each object in memory has a name, and those objects by their names."""
    for name in options.keys() - OPTIONS.keys():
        raise TypeError(f"There is no reading option '{name}'. {suggest(name, OPTIONS)}")
    in_memory = {}

    def name_of(given: Any, name: str) -> str:
        if isinstance(given, str | os.PathLike):
            return os.fspath(given)
        if not (hasattr(given, "iloc") and hasattr(given, "columns")) and not (
            given is data and hasattr(given, "obs")
        ):
            raise UserError(
                f"{name[0].upper()}{name[1:]} must be a path or a DataFrame, not {type(given).__name__}."
            )
        in_memory[name] = given
        return name

    tables = options.get("labels")
    tables = [] if tables is None else tables if isinstance(tables, list | tuple) else [tables]
    labels = [
        name_of(table, f"label table {k}" if len(tables) > 1 else "the label table")
        for k, table in enumerate(tables, 1)
    ]
    path = data.spec.path if isinstance(data, Dataset) else name_of(data, "the data")
    return spec_from_json({**options, "path": path, "labels": labels}), in_memory


def _is_read_like(data: Dataset, schema: Schema) -> bool:
    """Whether a data set has the features, classes and covariates that the schema would give it."""

    def essence(some: Schema) -> tuple[object, ...]:
        made = (some.options.get("transform"), some.instance_filters, some.pool is None, some.declared)
        return some.feature_names, some.task, some.classes, some.ordered, some.merged, some.covariates, made

    if data.provenance is None:  # It was built by hand, so only its shape can be checked.
        named = data.named_features and schema.named_features
        same_features = (
            data.feature_names == schema.feature_names
            if named
            else data.source.n_features == len(schema.feature_names)
        )
        same_target = not len(data.target) or (data.task, data.classes) == (schema.task, schema.classes)
        return same_features and same_target and schema.covariates.keys() <= data.source.bag_data.keys()
    return essence(data.schema) == essence(schema) and not data.target_names


def _spec_for_rereading(
    data: Dataset, added: DataSpec, in_memory: Mapping[str, Any], like: Schema | None
) -> tuple[DataSpec, dict[str, Any]]:
    if data.provenance is None:
        how = "with these options" if like is None else "as the model's training data was"
        raise UserError(
            f"{data.name} cannot be read again {how}. Give its file or its table in place of the Dataset."
        )
    spec = data.spec
    if like is not None:  # The schema decides these.
        spec = spec.without(
            ["transform", "neighbours", "matrix", "compensate", *(["positive"] if like.classes else [])]
        )
    return replace(spec, **added.given), {**data.provenance.in_memory, **in_memory}


def _same_bags(read: Dataset, before: Dataset) -> Dataset:
    """Of a data set that was read again, only the bags that had been taken from it."""
    if before.provenance is None or before.provenance.is_whole:
        return read
    positions = {name: position for position, name in enumerate(read.ids)}
    if not (kept := [positions[name] for name in before.ids if name in positions]):
        raise UserError(
            f"{before.name} is a part of its file, and read again it has other bags. Give the file itself."
        )
    return read.take(np.array(kept))


def _documented(option: Option) -> str:
    kinds = {"COLUMN": "str or int", "FILE": "path, DataFrame or list", "K": "int", "": "bool"}
    kind = kinds.get(option.metavar, "str or list" if option.takes_several else "str")
    kind = "{" + ", ".join(f'"{choice}"' for choice in option.choices) + "}" if option.choices else kind
    default = "optional" if option.default is None else f"default={option.default!r}"
    return f"{option.name} : {kind}, {default}\n" + textwrap.fill(
        option.help, 100, initial_indent="    ", subsequent_indent="    "
    )


def _declare_options() -> None:
    """Give `load` a parameter and a paragraph for each reading option, as editors and `help` show them."""
    path, like, _ = inspect.signature(load).parameters.values()
    options = [inspect.Parameter(name, like.kind, default=option.default) for name, option in OPTIONS.items()]
    load.__signature__ = inspect.signature(load).replace(parameters=[path, *options, like])  # type: ignore[attr-defined]
    load.__doc__ = inspect.cleandoc(load.__doc__ or "").replace(
        "{options}", "\n".join(map(_documented, OPTIONS.values()))
    )


_declare_options()

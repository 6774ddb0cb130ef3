"""`milrun.compare`: a tuned, paired comparison of models."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeGuard

from milrun.core.errors import DataWarning, UserError, suggest
from milrun.core.findings import Finding, texts
from milrun.core.resources import Device, Resources, core_count
from milrun.core.workspace import Workspace
from milrun.data.dataset import Dataset
from milrun.data.loading import as_dataset
from milrun.data.spec import OPTIONS, DataSpec, spec_from_json
from milrun.experiments.comparing import plan_comparison
from milrun.experiments.options import STUDY_OPTIONS, StudyOptions
from milrun.experiments.sources import DataOrigin, Sources
from milrun.store.results import failure_lines
from milrun.workflows.results import StudyResult
from milrun.workflows.running import run_study

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

AnyPath: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "Dataset | AnyPath | pd.DataFrame | AnnData"


def compare(
    data: Data | Sequence[Data] | Mapping[str, Data],
    *,
    models: str | Sequence[str] | None = None,
    metric: str | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    leave_one_out: bool = False,
    folds_from: AnyPath | None = None,
    folds_by: str | None = None,
    test: Data | None = None,
    test_where: str | Sequence[str] = (),
    permutations: int | None = None,
    impute: Literal["mean", "median"] | None = None,
    name: str | None = None,
    jobs: int = 1,
    device: Device = "auto",
    scheduler: str | None = None,
    **reading: Any,
) -> StudyResult:
    """Find which model is better on some data, and whether the difference is noise.

    Each model's settings are chosen inside each training fold, and all models are tested on the same folds.
    The result is that of the command `milrun compare`. Nothing is written unless `name` is given.

    Parameters
    ----------
    data : Dataset, str, path, DataFrame or AnnData, or a list or dict of them
        What `load` gives, or takes. Data sets with the same bags and targets get one paired ranking.
        A dict's keys name them.
    models : str or list of str, optional
        Names from `milrun list`, or "package.module:Class". By default, those that suit the task and the
        data's size.
    metric : str, optional
        What to tune, rank and test by, such as "auc". By default accuracy, kappa, RMSE or the C-index.
    folds : int, default=10
        The number of stratified folds in each repeat. The bags of one group stay in one fold.
    repeats : int, default=3
        How many times the folds are drawn.
    seed : int, default=0
        The seed from which the folds are drawn.
    leave_one_out : bool, default=False
        In place of folds, test one bag, or one group, at a time.
    folds_from : str or path, optional
        A table of folds, or of train, val and test bags; or a folder of such tables.
    folds_by : str, optional
        A column, such as the site, each of whose values is held out in turn.
    test : Dataset, str, path, DataFrame or AnnData, optional
        Labelled bags to test on, after training on all of `data`. They are read as `data` was.
    test_where : str or list of str, default=()
        Test on the bags that meet these conditions, such as "site=C", and train on the rest.
    permutations : int, optional
        Also run the study this many times on targets shuffled between groups, for `p_permutation`.
    impute : {"mean", "median"}, optional
        Fill empty cells with this statistic of the training bags.
    name : str, optional
        Store the study under this name in the current folder, as the command does, reusing stored runs.
    jobs : int, default=1
        How many cores to use; -1 for all. The results do not depend on it.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where a network learns.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    **reading
        Options of `load`, such as `label`, `group`, `covariates`, `order` and `targets`.

    Returns
    -------
    StudyResult
        With `scores`, `predictions` and `findings`.

    Raises
    ------
    UserError
        If the data or an option is faulty, or if every model fails.

    Warns
    -----
    DataWarning
        Of what threatens the result, before the first fit, unless `load` has warned of it; and of models
        that failed.

    See Also
    --------
    train : Keep a model for new bags.

    Examples
    --------
    >>> import milrun
    >>> result = milrun.compare("musk1", models=["mean-linear", "bag-summary"], folds=3, repeats=1)
    >>> result.scores[["model", "total"]].values.tolist()
    [['mean-linear', 92], ['bag-summary', 92]]
    """
    if unknown := [key for key in reading if key not in OPTIONS]:
        hint = suggest(unknown[0], [*STUDY_OPTIONS, *OPTIONS, "jobs", "device", "scheduler"])
        raise TypeError(f"compare() has no argument '{unknown[0]}'. {hint}")
    options = StudyOptions(
        models=_texts(models),
        metric=metric,
        folds=folds,
        repeats=repeats,
        seed=seed,
        leave_one_out=leave_one_out,
        folds_from=None if folds_from is None else os.fspath(folds_from),
        folds_by=folds_by,
        test=None if test is None else os.fspath(test) if _is_path(test) else "a test set in memory",
        test_where=_texts(test_where),
        permutations=permutations,
        impute=impute,
        name=name,
    )
    sources = Sources(None if name is None else Workspace(), core_count(jobs))
    origins = [_origin(each, reading, impute, sources) for each in _listed(data)]
    if not origins:
        raise UserError("There is no data to compare models on. Give a path, or what `load` returns.")
    if isinstance(data, Mapping):
        origins = [replace(sources.dataset(o), name=str(key)) for key, o in zip(data, origins, strict=True)]
    is_in_files = _is_path(test) and isinstance(origins[0], DataSpec)
    test_set = None if test is None or is_in_files else _test_set(test, origins[0], sources)
    plan = plan_comparison(origins, options, sources, test_set)

    loaded = [each for each in [*_listed(data), test] if isinstance(each, Dataset)]
    tally = run_study(plan, Resources(sources.cores, device), scheduler, partial(_warn, loaded))
    failed = failure_lines([(title, failure.reason) for title, failure in tally.failures])
    if not tally.sweep.runs:
        raise UserError(" ".join(failed))
    for line in failed:
        warnings.warn(line, DataWarning, stacklevel=2)
    return StudyResult(tally.sweep)


def _listed(data: Data | Sequence[Data] | Mapping[str, Data]) -> list[Any]:
    if isinstance(data, Mapping):
        return list(data.values())
    return list(data) if isinstance(data, list | tuple) else [data]


def _origin(data: Data, reading: dict[str, Any], impute: str | None, sources: Sources) -> DataOrigin:
    """Read data that is in memory. Files are left for the plan, which watches them and names them."""
    options: dict[str, Any] = reading | (
        {"keep_empty": True} if impute and not isinstance(data, Dataset) else {}
    )
    labels = options.get("labels")
    tables = labels if isinstance(labels, list | tuple) else [] if labels is None else [labels]
    if _is_path(data) and all(map(_is_path, tables)):
        return spec_from_json(options | {"path": os.fspath(data), "labels": list(map(os.fspath, tables))})
    return as_dataset(data, sources.workspace, sources.cores, **options)


def _test_set(test: Data, origin: DataOrigin, sources: Sources) -> Dataset:
    """Read a test set as the training data was, when one of the two is in memory."""
    train = sources.dataset(origin)
    if train.target_names:
        raise UserError("With `targets`, give the data and `test` as paths, or use `test_where`.")
    in_memory = train.provenance.in_memory if train.provenance else {}
    labels = [in_memory.get(table, table) for table in train.spec.label_tables]
    options: dict[str, Any] = {} if isinstance(test, Dataset) else train.spec.given | {"labels": labels}
    how: dict[str, Any] = {"like": train.schema, "labelled": True, "trained_on": train.name, "saved": False}
    return as_dataset(test, sources.workspace, sources.cores, **how, **options)


def _is_path(value: object) -> TypeGuard[AnyPath]:
    return isinstance(value, str | os.PathLike)


def _texts(value: str | Sequence[str] | None) -> tuple[str, ...]:
    names = (value,) if isinstance(value, str) else tuple(value or ())
    if wrong := [name for name in names if not isinstance(name, str)]:
        raise UserError(f"Give {wrong[0]!r} by its name, as text. `milrun list` shows the models' names.")
    return names


def _warn(loaded: Sequence[Dataset], findings: Iterable[Finding], subject: str) -> None:
    """Raise each warning, unless `load` did when it made one of these data sets."""
    new = (finding for finding in findings if not any(data.was_warned_of(finding) for data in loaded))
    for text in texts(new, "warning"):
        # Level 4 is the caller of `compare`.
        warnings.warn(f"{subject}: {text}" if subject else text, DataWarning, stacklevel=4)

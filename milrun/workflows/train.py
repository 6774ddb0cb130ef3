"""What `milrun train` does, and the training that `milrun predict --train` shares with it."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import filterfalse
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from milrun.core.cache import Cache
from milrun.core.errors import DataWarning, UserError
from milrun.core.findings import Finding, texts, unsilenced
from milrun.core.metrics import metric_for
from milrun.core.resources import Device, Resources, core_count, require_memory
from milrun.core.workspace import Workspace
from milrun.data.dataset import Dataset
from milrun.data.loading import as_dataset, with_audit
from milrun.distances.scaling import Imputation
from milrun.distances.view import Corpus
from milrun.experiments.assessment import assessed, check_sensitivity
from milrun.experiments.candidates import Candidates, candidates_of
from milrun.experiments.estimates import memory_needed
from milrun.experiments.execution.matrices import MatrixMaker
from milrun.experiments.keeping import keep, with_origin, with_training_profile
from milrun.methods.base import Training
from milrun.methods.registry import require_task, takes
from milrun.store.saved_model import SavedModel, require_savable
from milrun.training import tuning

if TYPE_CHECKING:
    from milrun.estimators.base import BagEstimator
    from milrun.workflows.compare import Data


def train(
    data: Data,
    model: str = "auto",
    *,
    params: Mapping[str, Any] | Sequence[str] = (),
    distance: str | None = None,
    scaling: str | None = None,
    impute: Imputation | None = None,
    tune: bool = False,
    metric: str | None = None,
    sensitivity: float | None = None,
    jobs: int = 1,
    device: Device = "auto",
    **reading: Any,
) -> BagEstimator:
    """Train the model that `milrun train` keeps. Nothing is written: `save_model` does that.

    It is fitted on all the bags. Cross-validation of those gives its held-out scores, and teaches it how
    sure each prediction is. If the data has covariates, the model uses them beside the instances.

    Parameters
    ----------
    data : Dataset, path, DataFrame or AnnData
        The labelled bags, or anything that `load` reads.
    model : str, default="auto"
        A name from `milrun list`.
    params : dict, optional
        The model's settings, such as {"references": 3}.
    distance, scaling : str, optional
        Short for the settings of those names.
    impute : {"mean", "median"}, optional
        Fill empty cells, of new bags too, with this statistic of the training bags.
    tune : bool, default=False
        Choose the other settings by cross-validation on the training bags.
    metric : str, optional
        What tuning and the threshold aim at. The default is the task's.
    sensitivity : float, optional
        Of two classes, the share of positive bags that the threshold is to find, such as 0.95.
    jobs : int, default=1
        Cores to use, or -1 for all. The result does not depend on it.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where a network learns.
    **reading
        Any options of `load`, such as `label`, `group` and `covariates`.

    Returns
    -------
    fitted milrun estimator
        Its `card_` has the held-out scores and the findings. `predict` and `evaluate` take it too. Its
        `fit` takes only bags, so a refit or a clone does not use the covariates.

    Examples
    --------
    >>> import milrun
    >>> model = milrun.train("musk1", model="mean-linear", metric="auc")
    >>> model.card_.scores[0].name, model.card_.data["bags"]
    ('auc', 92)
    """
    from milrun.estimators.files import estimator_of

    shorthands = {"distance": distance, "scaling": scaling, "impute": impute}
    candidates = candidates_of(model, params, shorthands, tune=tune)
    require_savable(candidates.model)
    resources = Resources(core_count(jobs), device)
    bags = with_audit(read_training_data(data, candidates, None, resources.cores, reading))
    saved = train_model(bags, candidates, resources, metric=metric, assess=True, sensitivity=sensitivity)
    warn_of(saved.card.findings, unless_known_to=data)
    return estimator_of(saved)


def read_training_data(
    data: Any, candidates: Candidates, workspace: Workspace | None, cores: int, reading: Mapping[str, Any]
) -> Dataset:
    """Read labelled bags, and refuse them before any work if the model cannot learn from them."""
    model, methods = candidates
    if methods[0].impute is not None and not isinstance(data, Dataset):
        reading = {**reading, "keep_empty": True}
    bags = as_dataset(data, workspace, cores, may_lack_bags=True, **reading)
    if bags.target_names:
        raise UserError(f"A model learns one target. Choose it with --label, such as {bags.target_names[0]}.")
    if not len(bags.target):
        raise UserError(
            f"The bags of {bags.name} have no labels to learn from. Name their column with --label."
        )
    if bags.task_guessed and not takes(model, bags.task):
        bags = bags.as_classes()
    require_task(model, bags.task)
    require_memory(memory_needed(bags.source, methods), f"Training {model} on {len(bags.ids):,} bags")
    if methods[0].impute is None and np.isnan(bags.source.summaries.lows).any():
        raise UserError(f"{bags.name} has empty cells. Fill them with --impute median, or mend them.")
    return bags.with_findings(unsilenced(bags.findings, bags.spec.silence))


def train_model(
    data: Dataset,
    candidates: Candidates,
    resources: Resources,
    cache: Cache | None = None,
    *,
    metric: str | None = None,
    assess: bool = False,
    sensitivity: float | None = None,
) -> SavedModel:
    """Tune among the candidates, and fit the choice on all the bags.

    `assess` takes five more fits, for held-out scores, uncertainty, and the threshold for `sensitivity`.
    """
    check_sensitivity(sensitivity, data.target)
    view = Corpus(data.source, resources, MatrixMaker(cache, resources.cores) if cache else None).view()
    training = Training(view, data.target, data.group_codes, metric_for(data.target, metric).name)
    labels = replace(data, codes=np.arange(len(data.classes))).labels.tolist() if data.classes else []
    # A user's model may print. One BLAS thread, as in a sweep, so that sums round alike.
    with redirect_stdout(sys.stderr), threadpool_limits(1):
        trained = tuning.train(candidates.methods, training)
        if data.source.bag_data:
            trained = tuning.add_covariates(trained, training)
        saved = with_training_profile(
            keep(candidates.model, trained, training, data.schema, labels), training
        )
        if assess:
            saved = assessed(saved, trained.method, candidates.methods, training, sensitivity)
    if cache is not None:
        cache.trim()
    saved = with_origin(saved, data)
    findings = unsilenced(saved.card.findings, data.spec.silence)
    return replace(saved, card=replace(saved.card, findings=findings))


def warn_of(findings: Iterable[Finding], unless_known_to: Any) -> None:
    """Raise a DataWarning for each warning, except those that `load` gave when it made that Dataset."""
    if isinstance(unless_known_to, Dataset):
        findings = filterfalse(unless_known_to.was_warned_of, findings)
    for text in texts(findings, "warning"):
        warnings.warn(text, DataWarning, stacklevel=3)

"""What `milrun evaluate` does: score a locked model on an outside cohort."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from milrun.core.bags import INSTANCE_LABELS
from milrun.core.errors import UserError
from milrun.core.findings import unsilenced
from milrun.core.metrics import metric_for
from milrun.core.resources import Device, Resources, core_count
from milrun.core.workspace import Workspace
from milrun.data.audit import findings_of_new
from milrun.data.dataset import Dataset
from milrun.data.schema import Schema
from milrun.experiments.applying import apply_model
from milrun.experiments.config.grid import Candidate
from milrun.experiments.locked import locked_sweep
from milrun.experiments.training_overlap import refuse_training_bags
from milrun.methods.settings import build_method
from milrun.store.records import LockedModel, Sweep
from milrun.workflows.predict import OpenModel, open_model
from milrun.workflows.results import StudyResult
from milrun.workflows.train import warn_of

if TYPE_CHECKING:
    from milrun.estimators.base import BagEstimator
    from milrun.workflows.compare import Data


def evaluate(
    data: Data,
    model: BagEstimator | str | os.PathLike[str],
    *,
    metric: str | None = None,
    name: str | None = None,
    jobs: int = 1,
    device: Device = "auto",
    **reading: Any,
) -> StudyResult:
    """Score a trained model on labelled bags that it has not seen, as `milrun evaluate` does.

    Nothing is learnt: the model keeps its threshold and its calibration. Bags with no label are left out
    and counted, and bags or groups that trained the model are refused.

    Parameters
    ----------
    data : Dataset, path, DataFrame or AnnData
        The outside bags. They are read as the training data was.
    model : fitted milrun estimator or path
        What `train` or `load_model` gives, or a `.milrun` file.
    metric : str, optional
        The score that the verdict uses. The default is the one that the model was trained for.
    name : str, optional
        Store the result as a sweep of this name. Otherwise nothing is written.
    jobs : int, default=1
        Cores to use, or -1 for all.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where a network runs.
    **reading
        Any options of `load` that differ from the training data's, such as `labels` and `where`.

    Returns
    -------
    StudyResult
        With `scores`, `predictions` and `findings`. A notebook shows it as its page.

    Examples
    --------
    >>> import milrun
    >>> import numpy as np
    >>> data = milrun.load("musk1")
    >>> model = milrun.train(data.take(np.arange(0, 92, 2)), model="mean-linear")
    >>> result = milrun.evaluate(data.take(np.arange(1, 92, 2)), model)
    >>> len(result.predictions), "ppv" in result.scores
    (46, True)
    """
    resources, workspace = Resources(core_count(jobs), device), Workspace() if name else None
    sweep = evaluate_model(open_model(model), data, reading, resources, workspace, metric=metric, name=name)
    result = StudyResult(sweep)
    warn_of(result.findings, unless_known_to=data)
    return result


def evaluate_model(
    opened: OpenModel,
    data: Any,
    reading: Mapping[str, Any],
    resources: Resources,
    workspace: Workspace | None,
    *,
    metric: str | None = None,
    name: str | None = None,
) -> Sweep:
    """Make the sweep of a locked model, and store it if there is a workspace."""
    saved, card = opened.saved, opened.saved.card
    if not isinstance(data, Dataset) or reading or not len(data.target):
        reading = {**reading, "skip_unmatched": True}
    bags = opened.read(data, workspace, resources.cores, reading, labelled=True)
    _require_targets(bags, saved.schema)
    chosen = metric_for(bags.target, metric or card.metric)
    doubts = unsilenced([*refuse_training_bags(saved, bags), *findings_of_new(bags)], bags.spec.silence)
    method = build_method(card.model, card.settings)
    has_truth = method.scores_instances and INSTANCE_LABELS in bags.source.annotation_names
    prediction = apply_model(saved, bags, resources, instances=has_truth)
    locked = LockedModel(
        file=opened.file,
        trained_on=card.trained_on,
        bags=card.data.get("bags", 0),
        groups=card.data.get("groups"),
        threshold=card.threshold,
        threshold_probability=card.threshold_probability,
        sensitivity=card.sensitivity,
    )
    return locked_sweep(
        bags,
        prediction.output,
        locked,
        model=card.model,
        setting=Candidate(method).setting,
        metric=chosen.name,
        probabilities=prediction.probabilities,
        median_risk=saved.median_risk,
        instance_scores=prediction.instance_scores or None,
        findings=[*doubts, *prediction.findings],
        name=name or f"evaluate-{bags.name}",
        named=name is not None,
        workspace=workspace,
    )


def _require_targets(bags: Dataset, schema: Schema) -> None:
    """Refuse bags that have no targets at all, or a class that the model has never seen."""
    if not len(bags.target):
        raise UserError(
            f"The bags of {bags.name} have no {schema.target_name or 'labels'} to score the model against. "
            "Give their table with --labels, or use `milrun predict`, which needs none."
        )
    classes = schema.classes
    if len(strangers := np.flatnonzero(bags.codes >= len(classes))):
        bag, label = bags.ids[strangers[0]], bags.classes[bags.codes[strangers[0]]]
        raise UserError(
            f"Bag '{bag}' has the label '{label}', but the model knows only {', '.join(classes)}. Spell the "
            f"labels as in training, or leave such bags out with --classes {','.join(classes)}."
        )

"""The sweep of a saved model on an outside cohort: one run, in which every bag is tested and none trains."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from datetime import UTC, datetime

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import INSTANCE_LABELS
from milrun.core.findings import Finding
from milrun.core.outputs import Output
from milrun.core.version import library_versions
from milrun.core.workspace import Workspace
from milrun.data.dataset import Dataset
from milrun.evaluation.splitting import Splits
from milrun.experiments.data_notes import notes_on
from milrun.experiments.execution.folds import by_true_label
from milrun.experiments.problems import Problem
from milrun.store.envelope import digest_json
from milrun.store.manifests import ListedRun, Manifest
from milrun.store.records import FoldResult, LockedModel, Run, Setting, Sweep
from milrun.store.results import sweep_of
from milrun.store.runs import write_run
from milrun.store.sweep_names import portable_name, store_manifest


def locked_sweep(
    data: Dataset,
    output: Output,
    locked: LockedModel,
    *,
    model: str,
    setting: Setting,
    metric: str,
    name: str,
    workspace: Workspace | None,
    named: bool = True,
    probabilities: Floats | None = None,
    median_risk: float | None = None,
    instance_scores: list[Floats] | None = None,
    findings: Iterable[Finding] = (),
) -> Sweep:
    """Make the sweep of a saved model's `output` on `data`, and store it if there is a workspace.

    `named` says that the user chose the name; otherwise it gets a number if another sweep has it.
    """
    splits = Splits("locked", np.zeros((1, len(data.ids)), np.intp), data.groups is not None)
    problem = Problem(data.name, data.name, data, splits, (*data.findings, *findings))
    is_labelled = INSTANCE_LABELS in data.source.annotation_names
    fold = FoldResult(
        repeat=1,
        fold=1,
        train_size=locked.bags,
        bags=list(range(len(data.ids))),
        predicted=output.predicted.tolist(),
        scores=output.scores.tolist(),
        fit_seconds=0.0,
        predict_seconds=0.0,
        median_risk=median_risk,
        instances=by_true_label(instance_scores, data.source) if instance_scores and is_labelled else [],
        probabilities=None if probabilities is None else probabilities.tolist(),
    )
    run = Run(
        key="",
        data=problem.info,
        model=model,
        settings=[setting],
        tuned=False,
        validation=splits.validation,
        leaks=[],
        folds=[fold],
        versions=library_versions(),
        created="",
        metric=metric,
        inputs="both" if data.source.bag_data else "instances",
        locked=locked,
    )
    # Nothing is fitted, so nothing need be reused, and the key can be that of the whole result.
    run = replace(
        run, key=digest_json(asdict(run))[:32], created=datetime.now(UTC).isoformat(timespec="seconds")
    )
    listed = ListedRun(run.key, f"{model} on {data.name}", data.name, run.data.spec)
    manifest = Manifest(portable_name(name), "", "", {}, [listed], about={data.name: notes_on([problem])})
    if workspace is not None:
        write_run(workspace, run)
        manifest = store_manifest(workspace, manifest, chosen=named)
    return sweep_of(manifest, {run.key: run})

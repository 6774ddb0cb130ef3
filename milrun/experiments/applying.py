"""Reading new bags for a model, and predicting them a few at a time, so that a folder can stay on disk."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags, BagSource
from milrun.core.errors import UserError
from milrun.core.findings import Finding, noted, unsilenced, warned
from milrun.core.outputs import Evidence, Output
from milrun.core.prediction import Prediction
from milrun.core.progress import progress
from milrun.core.resources import Resources
from milrun.core.workspace import Workspace
from milrun.data.dataset import Dataset
from milrun.data.loading import as_dataset
from milrun.data.read.reading import quoted
from milrun.distances.view import Corpus
from milrun.experiments.keeping import schema_with
from milrun.experiments.training_overlap import training_overlap
from milrun.store.results import MOST_DECIDED_BY_ORDER
from milrun.store.saved_model import SavedModel

_BYTES_AT_ONCE = 128 * 10**6
_REPEATED_FROM_THE_CARD = ("no-better-than-chance", "no-held-out-scores")


def read_as_trained(
    saved: SavedModel, data: Any, workspace: Workspace | None = None, cores: int = 1, **options: Any
) -> Dataset:
    """Read new bags by the model's schema. The options are those of `as_dataset`."""
    schema = saved.schema
    if isinstance(data, Dataset) and "name" not in saved.card.data and not schema.column_roles:
        # The model was fitted on arrays, which do not say how they were read, so the data's way holds.
        schema = schema_with(schema, data)
    new = as_dataset(data, workspace, cores, like=schema, **options)
    return replace(new, schema=schema).with_findings(unsilenced(new.findings, new.spec.silence))


def apply_model(
    saved: SavedModel,
    new: Dataset,
    resources: Resources,
    *,
    at: float | None = None,
    explain: bool = False,
    instances: bool = False,
) -> Prediction:
    """Predict bags that were read with the model's schema. `at` is a time for the chance of survival."""
    require_survival_curves(saved, at)
    model, outputs, by_order = saved.model, [], 0
    evidence: list[list[Evidence]] = []
    tables: list[Floats] = []
    # One BLAS thread, as in a sweep, so that sums round alike.
    with threadpool_limits(1), progress(len(new.ids), "Predicting", "bag") as advance:
        for batch in _batches(new.source):
            query = Corpus(batch, resources).view()
            outputs.append(model.predict(query))
            evidence += model.explain(query) if explain else []
            tables += model.score_instances_by_class(query) if instances else []
            by_order += saved.scaled.decided_by_order(query)
            advance(len(batch))
    output = Output.join(outputs)
    if len(broken := np.flatnonzero(~np.isfinite(output.scores).all(axis=1))):
        raise UserError(f"Bag {quoted(new.ids[broken[0]])} got no finite score. Check it for huge values.")

    novelty = saved.novelty(Corpus(new.source).view())
    seen, overlap_findings = training_overlap(saved, new)
    findings = [
        *(
            replace(finding, text=f"Training gave this warning: {finding.text}")
            for finding in saved.card.findings
            if finding.code in _REPEATED_FROM_THE_CARD
        ),
        *overlap_findings,
        *(novelty.findings(new.ids) if novelty else [_no_range()]),
        *(saved.covariate_model.findings(new.source.bag_data) if saved.covariate_model else []),
        *_order_findings(by_order, len(output)),
    ]
    unusual = novelty.unusual if novelty else None
    if unusual is not None and saved.covariate_model is not None:
        unusual |= saved.covariate_model.unusual(new.source.bag_data)
    by_class, curves = bool(tables) and tables[0].shape[1] > 1, saved.survival_curves
    return Prediction(
        output=output,
        probabilities=saved.probabilities(output),
        intervals=saved.intervals(output),
        high_risk=None if saved.median_risk is None else output.predicted > saved.median_risk,
        at=at,
        survival=None if at is None or curves is None else curves(output.predicted, at),
        unusual=unusual,
        seen=seen,
        findings=unsilenced(findings, new.spec.silence),
        evidence=evidence,
        description=model.describe(saved.schema.feature_names, saved.schema.classes) if explain else [],
        instance_scores=[table[:, output.predicted[k] if by_class else 0] for k, table in enumerate(tables)],
        instance_scores_by_class=tables if by_class else [],
    )


def require_survival_curves(saved: SavedModel, at: float | None) -> None:
    """Refuse a time at which the model cannot give the chance of survival."""
    if at is None:
        return
    if saved.schema.task != "survival":
        raise UserError("--at gives the chance of no event by a time, but this is no survival model.")
    if saved.survival_curves is None:
        raise UserError("This model has no survival curves for --at. `milrun train` learns them.")
    saved.survival_curves.require_followed(at)


def _batches(bags: BagSource) -> Iterator[BagSource]:
    batch_of_bag = bags.starts * (8 * bags.n_features) // _BYTES_AT_ONCE
    batches: list[Ints] = np.split(np.arange(len(bags)), np.flatnonzero(np.diff(batch_of_bag)) + 1)
    return map(bags.take if isinstance(bags, Bags) else bags.subset, batches)


def _no_range() -> Finding:
    return noted(
        "no-range-check",
        "This model cannot tell if a bag is unusual. `milrun train` teaches it that, given enough bags.",
    )


def _order_findings(by_order: int, total: int) -> Iterator[Finding]:
    if by_order > MOST_DECIDED_BY_ORDER * total:
        yield warned(
            "predictions-by-order",
            f"The order of the training bags decided {by_order:,} of {total:,} predictions, because "
            "neighbours tie. Train with --param share_ties=true.",
        )

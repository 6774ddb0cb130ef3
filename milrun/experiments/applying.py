"""Reading new bags for a model, and predicting them a few at a time, so that a folder can stay on disk."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.bags import Bags, BagSource
from milrun.core.duplicates import bag_marks, rounded_marks
from milrun.core.errors import UserError
from milrun.core.findings import Finding, noted, unsilenced, warned
from milrun.core.outputs import Evidence, Output
from milrun.core.patients import refuse_shared_patients, seen_in_training, shared_patients
from milrun.core.prediction import Prediction
from milrun.core.progress import progress
from milrun.core.resources import Resources
from milrun.core.vocabulary import PATIENT
from milrun.core.workspace import Workspace
from milrun.data.dataset import Dataset
from milrun.data.loading import as_dataset
from milrun.data.read.reading import listed, quoted
from milrun.distances.view import Pool
from milrun.experiments.keeping import given_groups, likely_sources, schema_with
from milrun.store.results import MOST_DECIDED_BY_ORDER
from milrun.store.saved_model import SavedModel

_BYTES_AT_ONCE = 128 * 10**6
_COUNTED_ID = re.compile(r"\D*\d+")  # Such as slide_12, which any two cohorts may both have.
_REPEATED_FROM_THE_CARD = ("no-better-than-chance", "no-held-out-scores")


def read_as_trained(
    saved: SavedModel, data: Any, workspace: Workspace | None = None, cores: int = 1, **options: Any
) -> Dataset:
    """Read new bags by the model's schema. The options are those of `as_dataset`."""
    schema = saved.schema
    if isinstance(data, Dataset) and "name" not in saved.card.data and not schema.column_roles:
        schema = schema_with(schema, data)  # Arrays did not say how they were read, so the data's way holds.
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
            query = Pool(batch, resources).view()
            outputs.append(model.predict(query))
            evidence += model.explain(query) if explain else []
            tables += model.score_instances_by_class(query) if instances else []
            by_order += saved.scaled.decided_by_order(query)
            advance(len(batch))
    output = Output.join(outputs)
    if len(broken := np.flatnonzero(~np.isfinite(output.scores).all(axis=1))):
        raise UserError(f"Bag {quoted(new.ids[broken[0]])} got no finite score. Check it for huge values.")

    novelty, copies = saved.novelty(Pool(new.source).view()), _copies_of_training_bags(saved, new)
    findings = [
        *(
            replace(finding, text=f"Training gave this warning: {finding.text}")
            for finding in saved.card.findings
            if finding.code in _REPEATED_FROM_THE_CARD
        ),
        *_overlap_findings(saved, new, copies),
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
        seen=copies | _from_training_sources(saved, new),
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


def refuse_training_bags(saved: SavedModel, new: Dataset) -> list[Finding]:
    """Refuse to score a model on bags or groups that trained it, and say what cannot be checked."""
    if saved.group_marks is not None:
        refuse_shared_patients(saved.group_marks, *_group_columns(saved, new))
    copies = _copies_of_training_bags(saved, new)
    # Different things can have the same counts or fingerprint, so there a few copies need the same id too.
    highs = new.source.summaries.highs
    if saved.id_marks is not None and copies.mean() < 0.5 and (highs == highs.round()).all():
        copies &= seen_in_training(saved.id_marks, len(new.ids), new.ids)
    if copies.any():
        raise UserError(f"{_copies_text(new, copies)} Leave them out, for example with --where.")
    return list(_doubts_about_overlap(saved, new))


def _doubts_about_overlap(saved: SavedModel, new: Dataset) -> Iterator[Finding]:
    """Say what cannot be ruled out: groups that one side does not name, and bags with the same numbers."""
    if any(columns for _, columns in _sources_to_compare(saved, new)):
        return
    if "groups" in saved.card.data or saved.schema.pool or new.patients:
        lack = "The model kept no groups' names" if saved.group_marks is None else "These bags name no groups"
        yield warned("overlap-unchecked", f"{lack}, so check yourself that none of their groups trained it.")
    elif numbered := [name for name in _training_ids(saved, new.ids) if _COUNTED_ID.fullmatch(name)]:
        yield noted("overlap-unchecked", _same_ids_text(numbered))


def _group_columns(saved: SavedModel, new: Dataset) -> list[list[str]]:
    """What names the new bags' groups. If the model's were patients, another header for them will do."""
    were_patients = any(saved.schema.roles.get(role, "") in PATIENT for role in ("group", "pool"))
    return given_groups(new) or (likely_sources(new) if were_patients else [])


def _sources_to_compare(saved: SavedModel, new: Dataset) -> Iterator[tuple[Ints, list[list[str]]]]:
    """Each set of the training bags' digests, with the columns of the new bags that could match it."""
    if saved.group_marks is not None:
        yield saved.group_marks, _group_columns(saved, new)
    if saved.source_marks is not None:
        yield (
            saved.source_marks,
            likely_sources(new) + (given_groups(new) if saved.group_marks is None else []),
        )


def _training_ids(saved: SavedModel, ids: list[str]) -> list[str]:
    return (
        [] if saved.id_marks is None else list(compress(ids, seen_in_training(saved.id_marks, len(ids), ids)))
    )


def _same_ids_text(ids: list[str]) -> str:
    return (
        f"{len(ids):,} of these bags have a training bag's id ({listed(map(quoted, ids))}), though other "
        "instances. If they are from the same source, they are no test of the model."
    )


def _batches(bags: BagSource) -> Iterator[BagSource]:
    batch_of_bag = bags.starts * (8 * bags.n_features) // _BYTES_AT_ONCE
    batches: list[Ints] = np.split(np.arange(len(bags)), np.flatnonzero(np.diff(batch_of_bag)) + 1)
    return map(bags.take if isinstance(bags, Bags) else bags.subset, batches)


def _copies_of_training_bags(saved: SavedModel, new: Dataset) -> Bools:
    if saved.training_marks is None:
        return np.zeros(len(new.ids), dtype=bool)
    marks = [mark(new.source.summaries) for mark in (bag_marks, rounded_marks)]
    return np.asarray(np.isin(marks, saved.training_marks).any(axis=0))


def _from_training_sources(saved: SavedModel, new: Dataset) -> Bools:
    seen = np.zeros(len(new.ids), dtype=bool)
    for marks, columns in _sources_to_compare(saved, new):
        seen |= seen_in_training(marks, len(seen), *columns)
    return seen


def _overlap_findings(saved: SavedModel, new: Dataset, copies: Bools) -> Iterator[Finding]:
    if copies.any():
        yield warned("copies-of-training-bags", _copies_text(new, copies))
    if copies.all():
        return
    shared = (shared_patients(marks, *columns) for marks, columns in _sources_to_compare(saved, new))
    same_ids = _training_ids(saved, list(compress(new.ids, ~copies)))
    if finding := next(filter(None, shared), None):
        yield finding
    elif distinctive := [name for name in same_ids if not _COUNTED_ID.fullmatch(name)]:
        yield warned("seen-in-training", _same_ids_text(distinctive))


def _copies_text(new: Dataset, copies: Bools) -> str:
    named = listed(quoted(new.ids[position]) for position in np.flatnonzero(copies))
    return (
        f"{copies.sum():,} of these bags are training bags too ({named}), so they are no test of the model."
    )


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

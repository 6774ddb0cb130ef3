"""Applying a model to new bags, a few at a time, so that a folder of any size can stay on disk."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags, BagSource
from milrun.core.duplicates import bag_marks
from milrun.core.errors import UserError
from milrun.core.outputs import Evidence, Output, Prediction
from milrun.core.progress import progress
from milrun.core.resources import Resources
from milrun.data.dataset import Dataset
from milrun.distances.pool import Pool
from milrun.store.results import MOST_DECIDED_BY_ORDER
from milrun.store.saved_model import SavedModel

_BYTES_AT_ONCE = 128 * 10**6


def apply_model(
    saved: SavedModel, new: Dataset, resources: Resources, *, explain: bool = False, instances: bool = False
) -> Prediction:
    model, outputs, by_order = saved.model, [], 0
    evidence: list[list[Evidence]] = []
    instance_scores: list[Floats] = []
    warnings = saved.range_warnings(Pool(new.source).view(), new.ids)
    # One BLAS thread, as in a sweep, so that sums round alike.
    with threadpool_limits(1), progress(len(new.ids), "Predicting", "bag") as advance:
        for positions in _batches(new.source):
            some = (
                new.source.take(positions) if isinstance(new.source, Bags) else new.source.subset(positions)
            )
            query = Pool(some, resources).view()
            outputs.append(model.predict(query))
            evidence += model.explain(query) if explain else []
            instance_scores += model.score_instances(query) if instances else []
            by_order += saved.scaled.decided_by_order(query)
            advance(len(positions))
    output = Output.join(outputs)
    if len(broken := np.flatnonzero(~np.isfinite(output.scores).all(axis=1))):
        raise UserError(f"The score of bag '{new.ids[broken[0]]}' is not a number. Check it for huge values.")
    if saved.training_marks is not None and (
        copies := np.isin(bag_marks(new.source.summaries), saved.training_marks).sum()
    ):
        warnings.append(f"{copies} of these bags are training bags too, so they are no test of the model.")
    if by_order > MOST_DECIDED_BY_ORDER * len(output):
        warnings.append(
            f"The order of the training bags decided {by_order:,} of {len(output):,} predictions, because "
            "neighbours tie. Train with --param share_ties=true."
        )
    return Prediction(
        output=output,
        probabilities=None if saved.calibration is None else saved.calibration(output.score),
        median_risk=saved.median_risk,
        evidence=evidence,
        description=model.describe(saved.schema.feature_names, saved.schema.classes) if explain else [],
        instance_scores=instance_scores,
        warnings=warnings,
    )


def _batches(bags: BagSource) -> Iterator[Ints]:
    batch_of_bag = bags.starts * (8 * bags.n_features) // _BYTES_AT_ONCE
    yield from np.split(np.arange(len(bags)), np.flatnonzero(np.diff(batch_of_bag)) + 1)

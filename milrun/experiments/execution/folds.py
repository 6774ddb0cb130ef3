"""Fitting a run's model in one fold, and recording what it says of the test bags."""

import time
from dataclasses import dataclass, replace

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import INSTANCE_LABELS, BagSource
from milrun.core.errors import UserError
from milrun.core.subset_counts import GroupCount
from milrun.core.targets import Target
from milrun.distances.scaling import Scale
from milrun.distances.view import BagView, Corpus
from milrun.evaluation.instances import sketch
from milrun.evaluation.splitting.splits import Fold, Splits
from milrun.evaluation.subsets import count_group_errors
from milrun.methods.base import Method, Training
from milrun.store.records import FoldResult, Inputs, InstanceScores
from milrun.training.fitting import median_risk
from milrun.training.tuning import Trained, add_covariates, train


@dataclass(frozen=True, eq=False)
class FitRequest:
    """What one run asks to be fitted in each fold."""

    key: str
    fit_key: str  # Requests that have the same one fit the same model to the instances.
    inputs: Inputs
    methods: list[Method]  # Several, if it is tuned.
    scales: list[Scale | None]
    metric: str
    group_sizes: tuple[int, ...]
    group_samples: int


class FoldRunner:
    """Fits the runs of one fold. They share its views of the bags, which remember their neighbours."""

    def __init__(
        self, corpus: Corpus, target: Target, groups: Ints | None, splits: Splits, fold: Fold
    ) -> None:
        kept, tested = splits.train_and_test(*fold)
        self.corpus, self.target, self.tested, self.fold = corpus, target, tested, fold
        self.seed = splits.seed or 0
        self.training = Training(
            corpus.view(kept), target.subset(kept), None if groups is None else groups[kept]
        )
        self._last_fit: dict[str, tuple[Trained, float]] = {}

    def run(self, request: FitRequest, *, in_detail: bool) -> FoldResult:
        """Fit and predict. Without `in_detail`, the result has only what the metric needs."""
        training, test = replace(self.training, metric_name=request.metric), self.corpus.view(self.tested)
        trained, fit_seconds = self._fit(request, training)
        started = time.perf_counter()
        output = trained.model.predict(test)
        predict_seconds = time.perf_counter() - started
        if not np.isfinite(output.scores).all():
            raise UserError("The model gave a score that is not a number.")
        result = FoldResult(
            repeat=self.fold[0] + 1,
            fold=self.fold[1] + 1,
            train_size=len(training.target),
            bags=self.tested.tolist(),
            predicted=output.predicted.tolist(),
            scores=output.scores.tolist(),
            fit_seconds=round(fit_seconds, 6),
            predict_seconds=round(predict_seconds, 6),
            chosen=trained.chosen if len(request.methods) > 1 else None,
            inner_scores=trained.inner_scores,
        )
        if not in_detail:
            return result
        scores_instances = trained.method.scores_instances and request.inputs == "instances"
        if scores_instances and INSTANCE_LABELS in self.corpus.source.annotation_names:
            result = replace(
                result, instances=by_true_label(trained.model.score_instances(test), test.source)
            )
        return replace(
            result,
            group_counts=self._group_counts(request, trained, test),
            median_risk=median_risk(trained.model, training),
            decided_by_order=trained.scaled.decided_by_order(test),
        )

    def _fit(self, request: FitRequest, training: Training) -> tuple[Trained, float]:
        """Fit and time the model. A run on `both` builds on the fit of the run on `instances` before it."""
        if request.fit_key not in self._last_fit:
            self._last_fit, started = {}, time.perf_counter()
            methods = [method.with_test_targets(self.target) for method in request.methods]
            trained = train(methods, training, request.scales)
            self._last_fit[request.fit_key] = trained, time.perf_counter() - started
        trained, seconds = self._last_fit[request.fit_key]
        if request.inputs != "both":
            return trained, seconds
        started = time.perf_counter()
        return add_covariates(trained, training), seconds + time.perf_counter() - started

    def _group_counts(self, request: FitRequest, trained: Trained, test: BagView) -> list[GroupCount]:
        if not request.group_sizes:
            return []
        seed = int(np.random.SeedSequence([self.seed, *self.fold]).generate_state(1)[0])
        labels = self.target.strata[self.tested]
        return count_group_errors(
            trained.scaled, test, labels, request.group_sizes, request.group_samples, seed
        )


def by_true_label(scores: list[Floats], bags: BagSource) -> list[InstanceScores]:
    """Sketch the scores of these bags' instances whose label is 0, and of those whose label is 1."""
    truth = np.concatenate([bags.annotation(INSTANCE_LABELS, bag) for bag in range(len(bags))])
    joined = np.concatenate(scores)
    return [InstanceScores(*sketch(joined[truth == label])) for label in (0, 1)]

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
from milrun.distances.view import BagView, Pool
from milrun.evaluation.instances import sketch
from milrun.evaluation.splitting.splits import Fold, Splits
from milrun.evaluation.subsets import count_group_errors
from milrun.methods.base import Method, Training
from milrun.store.records import FoldResult, Inputs, InstanceScores
from milrun.training.fitting import median_risk
from milrun.training.tuning import Trained, add_covariates, train


@dataclass(frozen=True, eq=False)
class Recipe:
    """What one run does in each fold."""

    key: str
    fit_key: str  # Recipes that have the same one fit the same model to the instances.
    inputs: Inputs
    methods: list[Method]  # Several, if it is tuned.
    scales: list[Scale | None]
    metric: str
    group_sizes: tuple[int, ...]
    group_samples: int


class FoldRunner:
    """Runs recipes in one fold. They share its views of the bags, which remember their neighbours."""

    def __init__(self, pool: Pool, target: Target, groups: Ints | None, splits: Splits, fold: Fold) -> None:
        kept, tested = splits.train_and_test(*fold)
        self.pool, self.target, self.tested, self.fold, self.seed = (
            pool,
            target,
            tested,
            fold,
            splits.seed or 0,
        )
        self.training = Training(
            pool.view(kept), target.subset(kept), None if groups is None else groups[kept]
        )
        self._last_fit: dict[str, tuple[Trained, float]] = {}

    def run(self, recipe: Recipe, *, in_detail: bool) -> FoldResult:
        """Fit and predict. Without `in_detail`, the result has only what the metric needs."""
        training, test = replace(self.training, metric_name=recipe.metric), self.pool.view(self.tested)
        trained, fit_seconds = self._fit(recipe, training)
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
            chosen=trained.chosen if len(recipe.methods) > 1 else None,
            inner_scores=trained.inner_scores,
        )
        if not in_detail:
            return result
        scores_instances = trained.method.scores_instances and recipe.inputs == "instances"
        if scores_instances and INSTANCE_LABELS in self.pool.source.annotation_names:
            result = replace(
                result, instances=by_true_label(trained.model.score_instances(test), test.source)
            )
        return replace(
            result,
            group_counts=self._group_counts(recipe, trained, test),
            median_risk=median_risk(trained.model, training),
            decided_by_order=trained.scaled.decided_by_order(test),
        )

    def _fit(self, recipe: Recipe, training: Training) -> tuple[Trained, float]:
        """The fitted model and its seconds. A run on `both` builds on the run on `instances` before it."""
        if recipe.fit_key not in self._last_fit:
            self._last_fit, started = {}, time.perf_counter()
            trained = train(
                [method.with_test_targets(self.target) for method in recipe.methods], training, recipe.scales
            )
            self._last_fit[recipe.fit_key] = trained, time.perf_counter() - started
        trained, seconds = self._last_fit[recipe.fit_key]
        if recipe.inputs != "both":
            return trained, seconds
        started = time.perf_counter()
        return add_covariates(trained, training), seconds + time.perf_counter() - started

    def _group_counts(self, recipe: Recipe, trained: Trained, test: BagView) -> list[GroupCount]:
        if not recipe.group_sizes:
            return []
        seed = int(np.random.SeedSequence([self.seed, *self.fold]).generate_state(1)[0])
        labels = self.target.strata[self.tested]
        return count_group_errors(
            trained.scaled, test, labels, recipe.group_sizes, recipe.group_samples, seed
        )


def by_true_label(scores: list[Floats], bags: BagSource) -> list[InstanceScores]:
    """Sketch the scores of these bags' instances whose label is 0, and of those whose label is 1."""
    truth = np.concatenate([bags.annotation(INSTANCE_LABELS, bag) for bag in range(len(bags))])
    joined = np.concatenate(scores)
    return [InstanceScores(*sketch(joined[truth == label])) for label in (0, 1)]

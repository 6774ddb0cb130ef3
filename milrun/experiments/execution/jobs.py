"""The unit of work: some runs on some folds of one problem. It computes, and writes no result."""

import threading
import time
import traceback
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from milrun.core.arrays import Ints
from milrun.core.bags import INSTANCE_LABELS, BagSource
from milrun.core.cache import Cache
from milrun.core.errors import UserError
from milrun.core.resources import Device, Resources
from milrun.core.targets import Target
from milrun.distances.pool import Pool
from milrun.distances.scaling import Scale
from milrun.distances.view import BagView
from milrun.evaluation.instances import sketch
from milrun.evaluation.splitting import Splits
from milrun.evaluation.splitting.splits import Fold
from milrun.evaluation.subsets import count_group_errors
from milrun.experiments.execution.matrices import MatrixMaker
from milrun.methods.base import Method, Model, Training
from milrun.store.records import FoldResult, InstanceScores
from milrun.training.fitting import median_risk
from milrun.training.tuning import train


@dataclass(frozen=True, eq=False)
class SharedData:
    """All that the jobs of one problem need of it. A worker gets it once."""

    bags: BagSource
    target: Target
    groups: Ints | None
    splits: Splits
    # New for each command: a Dask worker outlives it, and the same bags may by then be in other files.
    key: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True, eq=False)
class Recipe:
    """What one run does in each fold."""

    key: str
    methods: list[Method]  # Several, if it is tuned.
    scales: list[Scale | None]
    metric: str
    group_sizes: tuple[int, ...]
    group_samples: int


@dataclass(frozen=True)
class Job:
    recipes: list[Recipe]
    folds: list[Fold]


@dataclass(frozen=True)
class Failure:
    reason: str
    place: str = ""  # The calls that led to an error which milrun did not raise itself.


@dataclass(frozen=True)
class Outcome:
    """By run key."""

    folds: dict[str, list[FoldResult]]
    seconds: dict[str, float]
    failures: dict[str, Failure] = field(default_factory=dict)


_worker = threading.local()


def run_on_worker(shared: SharedData, order: tuple[Job, Cache | None, Device]) -> Outcome:
    """Keeps the last problem's pool, whose matrices the next job is likely to need."""
    job, cache, device = order
    threadpool_limits(1)  # For good: a worker's threads would otherwise restore it under one another.
    pool = getattr(_worker, "pool", None)
    if pool is None or _worker.key != shared.key:
        pool = Pool(shared.bags, Resources(1, device), MatrixMaker(cache) if cache else None)
        _worker.key, _worker.pool = shared.key, pool
    return run_job(shared, job, pool)


def run_job(shared: SharedData, job: Job, pool: Pool) -> Outcome:
    outcome = Outcome({own.key: [] for own in job.recipes}, {own.key: 0.0 for own in job.recipes})
    # One BLAS thread everywhere, so that sums round alike on every executor.
    with threadpool_limits(1):
        for fold in job.folds:
            kept, test = shared.splits.train_and_test(*fold)
            groups = None if shared.groups is None else shared.groups[kept]
            training = Training(pool.view(kept), shared.target.subset(kept), groups)
            for recipe in job.recipes:
                if recipe.key in outcome.failures:
                    continue
                started = time.perf_counter()
                try:
                    outcome.folds[recipe.key].append(
                        _run_fold(shared, recipe, training, pool.view(test), fold)
                    )
                except Exception as error:  # One failing setting must not cost the others their results.
                    outcome.failures[recipe.key] = _failure(error)
                    del outcome.folds[recipe.key]
                outcome.seconds[recipe.key] += time.perf_counter() - started
    return outcome


def _failure(error: Exception) -> Failure:
    """The place starts where a user's code does, if any was running."""
    if isinstance(error, UserError):
        return Failure(str(error))
    frames, package = traceback.extract_tb(error.__traceback__), Path(__file__).parents[2]
    foreign = (k for k, frame in enumerate(frames) if not Path(frame.filename).is_relative_to(package))
    place = "".join(traceback.format_list(frames[next(foreign, 0) :]))
    return Failure(f"{type(error).__name__}: {error}", place.rstrip())


def _run_fold(
    shared: SharedData, recipe: Recipe, training: Training, test: BagView, place: Fold
) -> FoldResult:
    started = time.perf_counter()
    methods = [method.seeing(shared.target) for method in recipe.methods]
    trained = train(methods, replace(training, metric_name=recipe.metric), recipe.scales)
    model = trained.model
    fitted = time.perf_counter()
    output = model.predict(test)
    predicted = time.perf_counter()
    if not np.isfinite(output.scores).all():
        raise UserError("The model gave a score that is not a number.")
    counts = []
    if sizes := recipe.group_sizes:
        seed = int(np.random.SeedSequence([shared.splits.seed or 0, *place]).generate_state(1)[0])
        labels = shared.target.strata[test.positions]
        counts = count_group_errors(trained.scaled, test, labels, sizes, recipe.group_samples, seed)
    return FoldResult(
        repeat=place[0] + 1,
        fold=place[1] + 1,
        train_size=len(training.target),
        bags=test.positions.tolist(),
        predicted=output.predicted.tolist(),
        scores=output.scores.tolist(),
        fit_seconds=round(fitted - started, 6),
        predict_seconds=round(predicted - fitted, 6),
        chosen=trained.chosen if len(methods) > 1 else None,
        group_counts=counts,
        inner_scores=trained.inner_scores,
        median_risk=median_risk(model, training),
        instances=_instance_scores(model, test) if trained.method.scores_instances else [],
        decided_by_order=trained.scaled.decided_by_order(test),
    )


def _instance_scores(model: Model, test: BagView) -> list[InstanceScores]:
    bags = test.pool.source
    if INSTANCE_LABELS not in bags.annotation_names:
        return []
    truth = np.concatenate([bags.annotation(INSTANCE_LABELS, bag) for bag in test.positions])
    scores = np.concatenate(model.score_instances(test))
    return [InstanceScores(*sketch(scores[truth == label])) for label in (0, 1)]

"""The unit of work: some tasks on some folds of one problem. It computes, and writes no result."""

import threading
import time
from dataclasses import dataclass, field, replace

import numpy as np
from threadpoolctl import threadpool_limits

from milrun.core.bags import INSTANCE_LABELS
from milrun.core.cache import Cache
from milrun.core.errors import UserError
from milrun.core.resources import Resources
from milrun.core.targets import Survival
from milrun.distances.pool import Pool
from milrun.distances.view import BagView
from milrun.evaluation.instances import sketch
from milrun.evaluation.subsets import count_group_errors
from milrun.experiments.execution.matrices import MatrixMaker
from milrun.experiments.plan import Problem, Task
from milrun.methods.base import Model, Training
from milrun.store.records import FoldResult, InstanceScores
from milrun.training.tuning import train


@dataclass(frozen=True)
class Job:
    tasks: list[Task]
    folds: list[tuple[int, int]]


@dataclass(frozen=True)
class Outcome:
    """By task key."""

    folds: dict[str, list[FoldResult]]
    seconds: dict[str, float]
    failures: dict[str, str] = field(default_factory=dict)


_worker = threading.local()


def run_on_worker(problem: Problem, order: tuple[Job, Cache | None]) -> Outcome:
    """Keeps the last problem's pool, whose matrices the next job is likely to need."""
    job, cache = order
    threadpool_limits(1)  # For good: a worker's threads would otherwise restore it under one another.
    if getattr(_worker, "key", None) != problem.key:
        _worker.key, _worker.pool = (
            problem.key,
            Pool(problem.bags, Resources(), MatrixMaker(cache) if cache else None),
        )
    return run_job(problem, job, _worker.pool)


def run_job(problem: Problem, job: Job, pool: Pool) -> Outcome:
    outcome = Outcome({task.key: [] for task in job.tasks}, {task.key: 0.0 for task in job.tasks})
    # One BLAS thread everywhere, so that sums round alike on every executor.
    with threadpool_limits(1):
        for repeat, fold in job.folds:
            kept, test = problem.splits.train_and_test(repeat, fold)
            groups = None if problem.groups is None else problem.groups[kept]
            training = Training(pool.view(kept), problem.target.subset(kept), groups)
            for task in job.tasks:
                if task.key in outcome.failures:
                    continue
                started = time.perf_counter()
                try:
                    outcome.folds[task.key].append(
                        _run_fold(problem, task, training, pool.view(test), repeat, fold)
                    )
                except Exception as error:  # One failing setting must not cost the others their results.
                    outcome.failures[task.key] = (
                        str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
                    )
                    del outcome.folds[task.key]
                outcome.seconds[task.key] += time.perf_counter() - started
    return outcome


def _run_fold(
    problem: Problem, task: Task, training: Training, test: BagView, repeat: int, fold: int
) -> FoldResult:
    started = time.perf_counter()
    methods = [method.seeing(problem.target) for method in task.methods]
    trained = train(methods, replace(training, metric_name=task.metric), task.scales)
    model = trained.model
    fitted = time.perf_counter()
    output = model.predict(test)
    predicted = time.perf_counter()
    if not np.isfinite(output.scores).all():
        raise UserError("The model gave a score that is not a number.")
    counts = []
    if task.group_sizes:
        seed = int(np.random.SeedSequence([problem.splits.seed or 0, repeat, fold]).generate_state(1)[0])
        labels = problem.target.strata[test.positions]
        counts = count_group_errors(trained.scaled, test, labels, task.group_sizes, task.group_samples, seed)
    return FoldResult(
        repeat=repeat + 1,
        fold=fold + 1,
        train_size=len(training.target),
        bags=test.positions.tolist(),
        predicted=output.predicted.tolist(),
        scores=output.scores.tolist(),
        fit_seconds=round(fitted - started, 6),
        predict_seconds=round(predicted - fitted, 6),
        chosen=trained.chosen if task.tuned else None,
        group_counts=counts,
        inner_scores=trained.inner_scores,
        median_risk=_median_risk(model, training),
        instances=_instance_scores(model, test)
        if problem.info.instance_labels and methods[0].scores_instances
        else [],
    )


def _median_risk(model: Model, training: Training) -> float | None:
    if not isinstance(training.target, Survival):
        return None
    return float(np.median(model.predict(training.view).predicted))


def _instance_scores(model: Model, test: BagView) -> list[InstanceScores]:
    truth = np.concatenate([test.pool.source.annotation(INSTANCE_LABELS, bag) for bag in test.positions])
    scores = np.concatenate(model.score_instances(test))
    return [InstanceScores(*sketch(scores[truth == label])) for label in (0, 1)]

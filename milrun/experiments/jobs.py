"""The unit of work: some tasks on some folds of one problem. It computes, and writes no result."""

import threading
import time
from dataclasses import dataclass, field

import numpy as np
from threadpoolctl import threadpool_limits

from milrun.distances.views import BagView, Pool
from milrun.errors import UserError
from milrun.evaluation.subsets import count_group_errors
from milrun.evaluation.tuning import choose
from milrun.experiments.cache import Cache
from milrun.experiments.matrices import MatrixMaker
from milrun.experiments.plan import Problem, Task
from milrun.methods.base import Training
from milrun.methods.fitting import fit
from milrun.store.records import FoldResult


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
        _worker.key, _worker.pool = problem.key, Pool(problem.bags, 1, MatrixMaker(cache) if cache else None)
    return run_job(problem, job, _worker.pool)


def run_job(problem: Problem, job: Job, pool: Pool) -> Outcome:
    outcome = Outcome({task.key: [] for task in job.tasks}, {task.key: 0.0 for task in job.tasks})
    # One BLAS thread everywhere, so that sums round alike on every executor.
    with threadpool_limits(1):
        for repeat, fold in job.folds:
            train, test = problem.splits.train_and_test(repeat, fold)
            groups = None if problem.groups is None else problem.groups[train]
            training = Training(
                pool.view(train), problem.labels[train], len(problem.info.classes), groups, problem.labels
            )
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
    candidates = [
        (method, scale or training.view.fit_scale(method.scaling, method.impute))
        for method, scale in zip(task.methods, task.scales, strict=True)
    ]
    chosen, inner_accuracies = choose(candidates, training)
    method, scale = candidates[chosen]
    model = fit(method, training, scale)
    fitted = time.perf_counter()
    verdicts = model.predict(test)
    predicted = time.perf_counter()
    if not np.isfinite(verdicts.scores).all():
        raise UserError("The model gave a score that is not a number.")
    counts = []
    if task.group_sizes:
        seed = int(np.random.SeedSequence([problem.splits.seed or 0, repeat, fold]).generate_state(1)[0])
        labels = problem.labels[test.positions]
        counts = count_group_errors(model, test, labels, task.group_sizes, task.group_samples, seed)
    return FoldResult(
        repeat=repeat + 1,
        fold=fold + 1,
        train_size=len(training.labels),
        bags=test.positions.tolist(),
        predicted=verdicts.predicted.tolist(),
        scores=verdicts.scores.tolist(),
        fit_seconds=round(fitted - started, 6),
        predict_seconds=round(predicted - fitted, 6),
        chosen=chosen if task.tuned else None,
        group_counts=counts,
        inner_accuracies=inner_accuracies,
    )

"""The unit of work: some runs on some folds of one problem. It computes, and writes no result."""

import math
import threading
import time
import traceback
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

from milrun.core.arrays import Ints
from milrun.core.bags import BagSource
from milrun.core.cache import Cache
from milrun.core.errors import UserError
from milrun.core.metrics import metric_for
from milrun.core.resources import Device, Resources
from milrun.core.targets import Target
from milrun.core.threads import thread_pools
from milrun.distances.view import Corpus
from milrun.evaluation.splitting import Splits
from milrun.evaluation.splitting.shuffling import shuffled_study
from milrun.evaluation.splitting.splits import Fold
from milrun.experiments.execution.folds import FitRequest, FoldRunner
from milrun.experiments.execution.matrices import MatrixMaker
from milrun.store.arrays import predictions_from
from milrun.store.records import FoldResult


@dataclass(frozen=True, eq=False)
class SharedBags:
    """The bags of one or more problems. A worker gets them once."""

    source: BagSource
    # New for each command: a Dask worker outlives it, and the same bags may by then be in other files.
    key: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True, eq=False)
class Design:
    """All that the jobs of one problem need of it, besides its bags."""

    target: Target
    groups: Ints | None
    splits: Splits


@dataclass(frozen=True)
class Share:
    """A part of a run's work: either some of its folds, or all its folds for some shuffles of the targets."""

    folds: tuple[Fold, ...] = ()
    shuffles: range = range(0)


@dataclass(frozen=True)
class Job:
    """The same share of several runs' work."""

    requests: list[FitRequest]
    share: Share


@dataclass
class ShareResult:
    """What one run has got from one share of its work."""

    folds: list[FoldResult] = field(default_factory=list)
    permuted: list[float | None] = field(default_factory=list)
    seconds: float = 0.0


@dataclass(frozen=True)
class Failure:
    """Why a run could not finish."""

    reason: str
    place: str = ""  # The calls that led to an error which milrun did not raise itself.


JobResult = dict[str, ShareResult | Failure]  # By run key.

_worker = threading.local()


def run_on_worker(bags: SharedBags, design: Design, details: tuple[Job, Cache | None, Device]) -> JobResult:
    """Run a job, and keep its bags' corpus, whose matrices the next job is likely to need."""
    job, cache, device = details
    # The limit is never restored, as that would also lift it for the worker's other jobs.
    thread_pools().limit(limits=1)
    corpus = getattr(_worker, "corpus", None)
    if corpus is None or _worker.key != bags.key:
        corpus = Corpus(bags.source, Resources(1, device), MatrixMaker(cache) if cache else None)
        _worker.key, _worker.corpus = bags.key, corpus
    return run_job(corpus, design, job)


def run_job(corpus: Corpus, design: Design, job: Job) -> JobResult:
    # One BLAS thread everywhere, so that sums round alike on every executor.
    with thread_pools().limit(limits=1):
        if job.share.shuffles:
            return _run_shuffles(corpus, design, job.requests, job.share.shuffles)
        return _run_folds(corpus, design, job.requests, job.share.folds, in_detail=True)


def _run_shuffles(corpus: Corpus, design: Design, requests: list[FitRequest], shuffles: range) -> JobResult:
    result: JobResult = {request.key: ShareResult() for request in requests}
    for number in shuffles:
        target, splits = shuffled_study(design.target, design.groups, design.splits, number)
        shuffled = replace(design, target=target, splits=splits)
        ran = _run_folds(corpus, shuffled, requests, tuple(splits.folds), in_detail=False)
        for request in requests:
            total, done = result[request.key], ran[request.key]
            if isinstance(done, Failure) and done.place:
                result[request.key] = done
            elif isinstance(total, ShareResult) and isinstance(done, ShareResult):
                total.permuted.append(_score(shuffled, request, done))
                total.seconds += done.seconds
            elif isinstance(total, ShareResult):
                total.permuted.append(None)  # Chance left a fold too little to learn from.
    return result


def _run_folds(
    corpus: Corpus, design: Design, requests: list[FitRequest], folds: tuple[Fold, ...], *, in_detail: bool
) -> JobResult:
    result: JobResult = {request.key: ShareResult() for request in requests}
    for fold in folds:
        runner = FoldRunner(corpus, design.target, design.groups, design.splits, fold)
        for request in requests:
            if isinstance(done := result[request.key], ShareResult):
                started = time.perf_counter()
                try:
                    done.folds.append(runner.run(request, in_detail=in_detail))
                except Exception as error:  # One failing setting must not cost the others their results.
                    result[request.key] = _failure(error)
                done.seconds += time.perf_counter() - started
    return result


def _score(design: Design, request: FitRequest, done: ShareResult) -> float | None:
    predictions = predictions_from(done.folds, design.target, design.groups, design.splits.kind)
    value = predictions.value(metric_for(design.target, request.metric))
    return None if math.isnan(value) else value


def _failure(error: Exception) -> Failure:
    """Describe an error. Its traceback starts where a user's code does, if any was running."""
    if isinstance(error, UserError):
        return Failure(str(error))
    frames, package = traceback.extract_tb(error.__traceback__), Path(__file__).parents[2]
    foreign = (k for k, frame in enumerate(frames) if not Path(frame.filename).is_relative_to(package))
    place = "".join(traceback.format_list(frames[next(foreign, 0) :]))
    return Failure(f"{type(error).__name__}: {error}", place.rstrip())

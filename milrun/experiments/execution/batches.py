"""Cutting unfinished runs into jobs, keeping their checkpoints, and recording each run once it is whole."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from milrun.core.cache import Cache, cache_key
from milrun.core.version import __version__, library_versions
from milrun.experiments.estimates import memory_needed
from milrun.experiments.execution.folds import FitRequest
from milrun.experiments.execution.jobs import Failure, Job, JobResult, Share, ShareResult
from milrun.experiments.planned_runs import PlannedRun
from milrun.experiments.problems import Problem
from milrun.methods.neighbours.lazy import LazyMethod
from milrun.methods.registry import METHODS
from milrun.store.records import Run
from milrun.store.runs import fold_from_json, fold_to_json

JOBS_PER_BATCH = 50  # So many are shared out evenly, and a killed command loses little.
WORTH_KEEPING_SECONDS = 0.1


@dataclass(eq=False)
class Batch:
    """One model's unfinished runs on one problem."""

    runs: list[PlannedRun]
    cache: Cache | None
    failures: dict[str, Failure] = field(default_factory=dict)
    _done: dict[str, dict[Share, ShareResult]] = field(default_factory=dict)  # By run key.

    @property
    def problem(self) -> Problem:
        return self.runs[0].problem

    @property
    def is_light(self) -> bool:
        """Whether the time goes to distances, which threads share out with no process to start."""
        return all(
            isinstance(run.methods[0], LazyMethod) and not (run.tuned or run.row.permutations)
            for run in self.runs
        )

    @property
    def memory(self) -> int:
        return memory_needed(self.problem.bags, [method for run in self.runs for method in run.methods])

    @cached_property
    def shares(self) -> list[Share]:
        folds, shuffles = tuple(self.problem.splits.folds), range(self.runs[0].row.permutations)
        return [
            *(Share(folds=folds[part]) for part in _slices(len(folds))),
            *(Share(shuffles=shuffles[part]) for part in _slices(len(shuffles))),
        ]

    def jobs(self) -> list[Job]:
        """Take up the checkpoints, and give a job for each share that they do not cover."""
        for run in self.runs:
            saved = {share: self._checkpoint(run.key, share) for share in self.shares}
            self._done[run.key] = {share: done for share, done in saved.items() if done}
        requests = [_request(run) for run in self.runs]
        jobs = (Job([r for r in requests if share not in self._done[r.key]], share) for share in self.shares)
        return [job for job in jobs if job.requests]

    def count_fits(self, job: Job) -> int:
        folds = len(job.share.folds) + len(job.share.shuffles) * len(self.problem.splits.folds)
        return len(job.requests) * folds

    def accept(self, share: Share, result: JobResult) -> None:
        """Take in a job's result, and keep a checkpoint of it if it was slow to get."""
        for key, done in result.items():
            if isinstance(done, Failure):
                self.failures.setdefault(key, done)
                continue
            self._done[key][share] = done
            if self.cache and done.seconds > WORTH_KEEPING_SECONDS:
                text = json.dumps([list(map(fold_to_json, done.folds)), done.permuted])
                self.cache.put(_checkpoint_key(key, share), np.frombuffer(text.encode(), np.uint8))

    def finished(self) -> Iterator[Run]:
        """Yield each run that has become whole. Its checkpoints go once the caller has dealt with it."""
        for run in self.runs:
            if len(self._done.get(run.key, ())) == len(self.shares):
                yield self._record(run, self._done.pop(run.key))
                if self.cache:
                    for share in self.shares:
                        self.cache.discard(_checkpoint_key(run.key, share))

    def _checkpoint(self, key: str, share: Share) -> ShareResult | None:
        if self.cache is None or (saved := self.cache.get(_checkpoint_key(key, share))) is None:
            return None
        folds, permuted = json.loads(saved.tobytes())
        return ShareResult(list(map(fold_from_json, folds)), permuted)

    def _record(self, run: PlannedRun, done: dict[Share, ShareResult]) -> Run:
        return Run(
            key=run.key,
            data=self.problem.info,
            model=run.model,
            settings=[candidate.setting for candidate in run.row.candidates],
            tuned=run.tuned,
            validation=self.problem.splits.validation,
            leaks=self.problem.leaks + run.leaks,
            folds=[fold for share in self.shares for fold in done[share].folds],
            versions=library_versions(),
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            metric=run.metric,
            reconstruction=run.model in METHODS and METHODS[run.model].reconstruction,
            switched_off=dict(run.methods[0].switched_off),
            inputs=run.inputs,
            permuted=[score for share in self.shares for score in done[share].permuted],
        )


def _request(run: PlannedRun) -> FitRequest:
    return FitRequest(
        key=run.key,
        fit_key=run.fit_key,
        inputs=run.inputs,
        methods=run.methods,
        scales=run.scales,
        metric=run.metric,
        group_sizes=run.group_sizes,
        group_samples=run.row.group_samples,
    )


def _slices(length: int) -> list[slice]:
    size = max(1, math.ceil(length / JOBS_PER_BATCH))
    return [slice(start, start + size) for start in range(0, length, size)]


def _checkpoint_key(key: str, share: Share) -> str:
    return cache_key("checkpoint", __version__, key, share)

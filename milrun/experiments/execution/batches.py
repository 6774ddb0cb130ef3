"""One model's unfinished runs on one problem: cut into jobs, checkpointed, and stored when whole."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from milrun.core.cache import Cache
from milrun.core.version import __version__, library_versions
from milrun.core.workspace import Workspace
from milrun.evaluation.splitting.splits import Fold
from milrun.experiments.estimates import memory_needed
from milrun.experiments.execution.jobs import Failure, Job, Outcome, Recipe
from milrun.experiments.planned_runs import PlannedRun
from milrun.experiments.problems import Problem
from milrun.methods.neighbours.lazy import LazyMethod
from milrun.methods.registry import METHODS
from milrun.store.records import FoldResult, Run
from milrun.store.runs import fold_from_json, fold_to_json, write_run

JOBS_PER_BATCH = 50  # Enough to share out evenly, and to lose little to a kill.
WORTH_KEEPING_SECONDS = 0.1


@dataclass(eq=False)
class Batch:
    runs: list[PlannedRun]
    workspace: Workspace
    cache: Cache
    failures: dict[str, Failure] = field(default_factory=dict)
    _done: dict[Fold, dict[str, list[FoldResult]]] = field(default_factory=dict)  # By a job's first fold.

    @property
    def problem(self) -> Problem:
        return self.runs[0].problem

    @property
    def light(self) -> bool:
        """Whether the time goes to distances, which threads share out with no process to start."""
        return all(isinstance(run.methods[0], LazyMethod) and not run.tuned for run in self.runs)

    @property
    def memory(self) -> int:
        return memory_needed(self.problem.bags, [method for run in self.runs for method in run.methods])

    def _chunks(self) -> list[list[Fold]]:
        folds = self.problem.splits.folds
        size = -(-len(folds) // JOBS_PER_BATCH)
        return [folds[start : start + size] for start in range(0, len(folds), size)]

    def jobs(self) -> list[Job]:
        """What no checkpoint covers."""
        recipes = [
            Recipe(run.key, run.methods, run.scales, run.metric, run.group_sizes, run.row.group_samples)
            for run in self.runs
        ]
        jobs = []
        for chunk in self._chunks():
            done = self._done.setdefault(chunk[0], {})
            for run in self.runs:
                if (saved := self.cache.get(_checkpoint(run.key, chunk))) is not None:
                    done[run.key] = [fold_from_json(fold) for fold in json.loads(saved.tobytes())]
            if todo := [recipe for recipe in recipes if recipe.key not in done]:
                jobs.append(Job(todo, chunk))
        return jobs

    def accept(self, job: Job, outcome: Outcome) -> None:
        self.failures = outcome.failures | self.failures
        self._done[job.folds[0]] |= outcome.folds
        for key, folds in outcome.folds.items():
            if outcome.seconds[key] > WORTH_KEEPING_SECONDS:
                text = json.dumps([fold_to_json(fold) for fold in folds])
                self.cache.put(_checkpoint(key, job.folds), np.frombuffer(text.encode(), np.uint8))

    def store_finished(self) -> None:
        for run in self.runs:
            if all(run.key in done for done in self._done.values()):
                write_run(self.workspace, self._record(run))
                for chunk in self._chunks():
                    del self._done[chunk[0]][run.key]
                    self.cache.discard(_checkpoint(run.key, chunk))

    def _record(self, run: PlannedRun) -> Run:
        return Run(
            key=run.key,
            data=self.problem.info,
            model=run.model,
            settings=[candidate.setting for candidate in run.row.candidates],
            tuned=run.tuned,
            validation=self.problem.splits.validation,
            leaks=self.problem.leaks + run.leaks,
            folds=[fold for done in self._done.values() for fold in done[run.key]],
            versions=library_versions(),
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            metric=run.metric,
            reconstruction=run.model in METHODS and METHODS[run.model].reconstruction,
            switched_off=dict(run.methods[0].switched_off),
        )


def _checkpoint(key: str, chunk: list[Fold]) -> str:
    return f"folds {__version__} {key} {chunk[0]} {chunk[-1]}"

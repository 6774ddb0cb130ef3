"""One model's unfinished tasks on one problem: cut into jobs, checkpointed, and stored when whole."""

import json
import platform
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

import numpy as np

from milrun.core.cache import Cache
from milrun.core.version import __version__
from milrun.core.workspace import Workspace
from milrun.experiments.estimates import memory_needed
from milrun.experiments.execution.jobs import Job, Outcome
from milrun.experiments.plan import Problem, Task
from milrun.methods.neighbours.lazy import LazyMethod
from milrun.methods.registry import METHODS
from milrun.store.records import FoldResult, Run
from milrun.store.results import fold_from_json, fold_to_json, write_run

JOBS_PER_BATCH = 50  # Enough to share out evenly, and to lose little to a kill.
WORTH_KEEPING_SECONDS = 0.1


@dataclass
class Batch:
    problem: Problem
    tasks: list[Task]
    workspace: Workspace
    cache: Cache
    failures: dict[str, str] = field(default_factory=dict)
    _done: dict[tuple[int, int], dict[str, list[FoldResult]]] = field(default_factory=dict)  # By first fold.

    @property
    def light(self) -> bool:
        """Whether the time goes to distances, which threads share out with no process to start."""
        return all(isinstance(task.methods[0], LazyMethod) and not task.tuned for task in self.tasks)

    @property
    def pairwise(self) -> bool:
        return any(task.methods[0].pairwise for task in self.tasks)

    @property
    def memory(self) -> int:
        return memory_needed(self.problem.bags, [method for task in self.tasks for method in task.methods])

    def _chunks(self) -> list[list[tuple[int, int]]]:
        folds = self.problem.splits.folds
        size = -(-len(folds) // JOBS_PER_BATCH)
        return [folds[start : start + size] for start in range(0, len(folds), size)]

    def _checkpoint(self, task: Task, chunk: list[tuple[int, int]]) -> str:
        return f"folds {__version__} {task.key} {chunk[0]} {chunk[-1]}"

    def jobs(self) -> list[Job]:
        """What no checkpoint covers."""
        jobs = []
        for chunk in self._chunks():
            done = self._done.setdefault(chunk[0], {})
            for task in self.tasks:
                if (saved := self.cache.get(self._checkpoint(task, chunk))) is not None:
                    done[task.key] = [fold_from_json(fold) for fold in json.loads(saved.tobytes())]
            if todo := [task for task in self.tasks if task.key not in done]:
                jobs.append(Job(todo, chunk))
        return jobs

    def accept(self, job: Job, outcome: Outcome) -> None:
        self.failures = outcome.failures | self.failures
        self._done[job.folds[0]] |= outcome.folds
        for task in job.tasks:
            if task.key in outcome.folds and outcome.seconds[task.key] > WORTH_KEEPING_SECONDS:
                text = json.dumps([fold_to_json(fold) for fold in outcome.folds[task.key]])
                self.cache.put(self._checkpoint(task, job.folds), np.frombuffer(text.encode(), np.uint8))

    def store_finished(self) -> None:
        for task in list(self.tasks):
            if all(task.key in done for done in self._done.values()):
                write_run(self.workspace, self._run(task))
                self.tasks.remove(task)
                for chunk in self._chunks():
                    del self._done[chunk[0]][task.key]
                    self.cache.discard(self._checkpoint(task, chunk))

    def _run(self, task: Task) -> Run:
        return Run(
            key=task.key,
            data=self.problem.info,
            model=task.model,
            settings=[candidate.setting for candidate in task.candidates],
            tuned=task.tuned,
            validation=self.problem.splits.validation,
            leaks=task.leaks,
            folds=[fold for done in self._done.values() for fold in done[task.key]],
            versions=_versions(),
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            metric=task.metric,
            reconstruction=task.model in METHODS and METHODS[task.model].reconstruction,
            switched_off=dict(task.methods[0].switched_off),
        )


@cache
def _versions() -> dict[str, str]:
    from importlib.metadata import version

    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    return {"milrun": __version__, "python": platform.python_version(), **libraries}

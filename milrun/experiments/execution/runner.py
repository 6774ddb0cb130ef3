"""Running what a plan has not yet stored."""

import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace

from milrun.core.cache import Cache
from milrun.core.progress import note, progress
from milrun.core.resources import Resources, memory_budget, require_memory
from milrun.core.workspace import Workspace, shipped
from milrun.distances.pool import Pool
from milrun.experiments.execution.batches import Batch
from milrun.experiments.execution.executors import Executor, Processes
from milrun.experiments.execution.jobs import Job, Outcome, run_job, run_on_worker
from milrun.experiments.execution.matrices import MatrixMaker, blocks_of
from milrun.experiments.plan import Plan, Problem, Task
from milrun.store.envelope import DamagedResult
from milrun.store.results import Listing, Manifest, read_manifest, read_run, set_aside, write_manifest

Work = list[tuple[Batch, Job]]


@dataclass(frozen=True)
class Tally:
    computed: int
    reused: int
    failures: list[tuple[str, str]]

    def __str__(self) -> str:
        failed = f", {len(self.failures)} failed" if self.failures else ""
        return f"{self.computed} computed, {self.reused} already stored{failed}"


def run_plan(plan: Plan, workspace: Workspace, n_jobs: int = 1, cluster: Executor | None = None) -> Tally:
    cache = Cache(workspace.cache)
    tasks = {task.key: (problem, task) for problem, task in plan.tasks}
    pending = [pair for key, pair in tasks.items() if not _intact(read_run, workspace, key)]
    batches = _batches(pending, workspace, cache)
    for batch in batches:
        require_memory(batch.memory, batch.tasks[0].title)
    _intact(read_manifest, workspace, plan.config.name)
    manifest = _manifest(plan)
    write_manifest(workspace, manifest)

    work = [(batch, job) for batch in batches for job in batch.jobs()]
    for batch in batches:
        batch.store_finished()
    workers = _workers(batches, n_jobs)
    here = [(batch, job) for batch, job in work if _runs_in_driver(batch, workers, cluster)]
    away = [(batch, job) for batch, job in work if not _runs_in_driver(batch, workers, cluster)]
    # A user's model may print, and standard output is for results.
    with (
        progress(sum(_fits(job) for _, job in work), plan.config.name, "fit") as advance,
        redirect_stdout(sys.stderr),
    ):

        def accept(batch: Batch, job: Job, outcome: Outcome) -> None:
            batch.accept(job, outcome)
            batch.store_finished()
            advance(_fits(job))

        _run_here(here, MatrixMaker(cache, n_jobs, cluster), accept)
        if away:
            calls = [(batch.problem, (job, None if cluster else cache)) for batch, job in away]
            for position, outcome in (cluster or Processes(min(workers, len(away)))).map(
                run_on_worker, calls
            ):
                accept(*away[position], outcome)

    failures = {key: reason for batch in batches for key, reason in batch.failures.items()}
    if failures:
        write_manifest(workspace, replace(manifest, failures=failures))
    cache.trim()
    explained = [(tasks[key][1].title, reason) for key, reason in failures.items()]
    return Tally(len(pending) - len(failures), len(tasks) - len(pending), explained)


def _intact(read: Callable[[Workspace, str], object], workspace: Workspace, name: str) -> bool:
    try:
        return read(workspace, name) is not None
    except DamagedResult as damaged:
        note(set_aside(damaged))
        return False


def _batches(tasks: list[tuple[Problem, Task]], workspace: Workspace, cache: Cache) -> list[Batch]:
    grouped = defaultdict(list)
    for problem, task in tasks:
        grouped[problem, task.model].append(task)
    return [Batch(problem, members, workspace, cache) for (problem, _), members in grouped.items()]


def _manifest(plan: Plan) -> Manifest:
    config = plan.config
    source = config.path.stem if config.path.parent == shipped("configs") else config.path.as_posix()
    listings = [
        Listing(task.key, task.title, problem.info.name, problem.info.spec) for problem, task in plan.tasks
    ]
    return Manifest(config.name, source, config.text, plan.inputs, listings, about=plan.about)


def _fits(job: Job) -> int:
    return len(job.tasks) * len(job.folds)


def _workers(batches: list[Batch], n_jobs: int) -> int:
    """As many processes as were asked for and fit in memory together."""
    largest = max((batch.memory for batch in batches), default=1)
    return max(1, min(n_jobs, memory_budget() // largest))


def _runs_in_driver(batch: Batch, workers: int, cluster: Executor | None) -> bool:
    """A large matrix is shared out in parts by the driver, so that no two workers compute it."""
    if batch.pairwise and len(blocks_of(batch.problem.bags)) > 1:
        return True
    return cluster is None and (workers == 1 or batch.light)


def _run_here(work: Work, source: MatrixMaker, accept: Callable[[Batch, Job, Outcome], None]) -> None:
    pool = None
    for batch, job in work:
        if pool is None or pool.source is not batch.problem.bags:
            pool = Pool(batch.problem.bags, Resources(source.n_jobs), source)
        hopeful = Job([task for task in job.tasks if task.key not in batch.failures], job.folds)
        accept(batch, job, run_job(batch.problem, hopeful, pool))

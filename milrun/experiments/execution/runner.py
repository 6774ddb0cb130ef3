"""Running what a plan has not yet stored."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from milrun.core.bags import INSTANCE_LABELS
from milrun.core.cache import Cache
from milrun.core.progress import note, progress
from milrun.core.resources import Resources, memory_budget
from milrun.core.workspace import Workspace
from milrun.distances.pool import Pool
from milrun.experiments.config.parsing import shipped_configs
from milrun.experiments.execution.batches import Batch
from milrun.experiments.execution.executors import Processes
from milrun.experiments.execution.jobs import Failure, Job, Outcome, SharedData, run_job, run_on_worker
from milrun.experiments.execution.matrices import MatrixMaker, blocks_of
from milrun.experiments.limits import by_model, refuse_impossible, uses_gpu
from milrun.experiments.manifests import manifest_of, notes_on_data
from milrun.experiments.plan import Plan
from milrun.experiments.problems import Problem
from milrun.store.envelope import DamagedResult, set_aside
from milrun.store.results import write_manifest
from milrun.store.runs import read_run
from milrun.store.sweep_names import claim_name

if TYPE_CHECKING:
    from milrun.experiments.execution.cluster import Cluster

Work = list[tuple[Batch, Job]]


@dataclass(frozen=True)
class Tally:
    name: str  # What the sweep is stored as.
    computed: int
    reused: int
    failures: list[tuple[str, Failure]]  # With each run's title.

    def __str__(self) -> str:
        failed = f", {len(self.failures)} failed" if self.failures else ""
        return f"{self.computed} computed, {self.reused} already stored{failed}"


def run_plan(plan: Plan, resources: Resources, cluster: Cluster | None = None) -> Tally:
    refuse_impossible(plan, resources, on_cluster=cluster is not None)
    workspace, config = plan.sources.workspace, plan.config
    about = notes_on_data(plan)
    for name, known in about.items():
        for warning in known.warnings:
            note(f"Warning: {name}: {warning}")
    runs = {run.key: run for run in plan.runs}
    if any(run.predates_instance_labels and run.methods[0].scores_instances for run in runs.values()):
        note(
            "Some runs were stored without the instances' labels, and are reused. For their instance_auc, "
            f"give --instance-label {INSTANCE_LABELS} (`instance_label` in a config)."
        )
    pending = [run for key, run in runs.items() if not _is_stored(workspace, key)]
    if cluster is not None:
        cluster.require_models({run.model: run.revision for run in pending})
    manifest = manifest_of(plan, about)
    name = claim_name(workspace, manifest, chosen=config.named or config.name in shipped_configs())
    write_manifest(workspace, manifest := replace(manifest, name=name))

    disposable = Cache(workspace.cache)
    batches = [Batch(own, workspace, disposable) for own in by_model(pending)]
    work = [(batch, job) for batch in batches for job in batch.jobs()]
    for batch in batches:
        batch.store_finished()
    # A user's model may print, and standard output is for results.
    with progress(sum(_fits(job) for _, job in work), name, "fit") as advance, redirect_stdout(sys.stderr):
        for batch, job, outcome in _outcomes(work, resources, disposable, cluster):
            batch.accept(job, outcome)
            batch.store_finished()
            advance(_fits(job))

    failures = {key: failure for batch in batches for key, failure in batch.failures.items()}
    if failures:
        write_manifest(workspace, replace(manifest, failures={k: f.reason for k, f in failures.items()}))
    disposable.trim()
    titled = [(runs[key].title, failure) for key, failure in failures.items()]
    return Tally(name, len(pending) - len(failures), len(runs) - len(pending), titled)


def _is_stored(workspace: Workspace, key: str) -> bool:
    try:
        return read_run(workspace, key) is not None
    except DamagedResult as damaged:
        note(set_aside(damaged))
        return False


def _fits(job: Job) -> int:
    return len(job.recipes) * len(job.folds)


def _outcomes(
    work: Work, resources: Resources, disposable: Cache, cluster: Cluster | None
) -> Iterator[tuple[Batch, Job, Outcome]]:
    @cache
    def shared(problem: Problem, remote: bool) -> SharedData:
        bags = cluster.reachable(problem.bags) if cluster and remote else problem.bags
        return SharedData(bags, problem.data.target, problem.data.group_codes, problem.splits)

    batches = dict.fromkeys(batch for batch, _ in work)
    distant = {batch for batch in batches if not _runs_here(batch, resources, cluster)}
    away = [(batch, job) for batch, job in work if batch in distant]
    if cluster is None and len(away) == 1:
        distant, away = set(), []  # Here it has all the cores.
    order = (None if cluster else disposable, resources.device)
    calls = [(shared(batch.problem, True), (job, *order)) for batch, job in away]

    pool = None
    for batch, job in work:
        if batch not in distant:
            if pool is None or pool.source is not batch.problem.bags:
                pool = Pool(batch.problem.bags, resources, MatrixMaker(disposable, resources.cores, cluster))
            hopeful = Job([recipe for recipe in job.recipes if recipe.key not in batch.failures], job.folds)
            yield batch, job, run_job(shared(batch.problem, False), hopeful, pool)
    del pool
    if away:
        executor = cluster or Processes(min(len(away), *(_processes(batch, resources) for batch in distant)))
        for position, outcome in executor.map(run_on_worker, calls):
            yield *away[position], outcome


def _processes(batch: Batch, resources: Resources) -> int:
    """As many as were asked for and fit in memory together."""
    return max(1, min(resources.cores, memory_budget() // batch.memory))


def _runs_here(batch: Batch, resources: Resources, cluster: Cluster | None) -> bool:
    method = batch.runs[0].methods[0]
    if method.pairwise and len(blocks_of(batch.problem.bags)) > 1:
        return True  # Its matrices are shared out in parts from here, so that no two workers compute one.
    return cluster is None and (
        _processes(batch, resources) == 1 or batch.light or uses_gpu(method, resources)
    )

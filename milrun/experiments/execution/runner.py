"""Running what a plan has not yet stored, and putting its sweep together."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from milrun.core.cache import Cache
from milrun.core.progress import note, progress
from milrun.core.resources import Resources
from milrun.core.workspace import Workspace
from milrun.experiments.config.parsing import Config, shipped_configs
from milrun.experiments.config.saving import save_config
from milrun.experiments.execution.batches import Batch
from milrun.experiments.execution.dispatch import results_of
from milrun.experiments.execution.jobs import Failure
from milrun.experiments.limits import by_model
from milrun.experiments.plan import Plan
from milrun.store.envelope import DamagedResult, set_aside
from milrun.store.manifests import ListedRun, Manifest
from milrun.store.records import Run, Sweep
from milrun.store.results import sweep_of
from milrun.store.runs import read_run, write_run
from milrun.store.sweep_names import store_manifest, update_manifest

if TYPE_CHECKING:
    from milrun.experiments.execution.cluster import Cluster


@dataclass(frozen=True)
class Tally:
    """What running a plan gave."""

    sweep: Sweep  # Made of the plan's own runs, whatever else has been stored under its name meanwhile.
    config: Config  # As it was saved.
    computed: int
    reused: int
    failures: list[tuple[str, Failure]]  # With each run's title.

    def __str__(self) -> str:
        failed = f", {len(self.failures)} failed" if self.failures else ""
        return f"{self.computed} computed, {self.reused} already stored{failed}"


def run_plan(plan: Plan, resources: Resources, cluster: Cluster | None = None) -> Tally:
    """Run a plan. If its sources have no workspace, nothing is stored, cached or reused."""
    workspace, config = plan.sources.workspace, plan.config
    planned = {run.key: run for run in plan.runs}
    finished = {key: run for key in planned if workspace and (run := _stored_run(workspace, key))}
    pending = [run for key, run in planned.items() if key not in finished]
    if cluster is not None:
        cluster.require_models({run.model: run.revision for run in pending if run.inputs != "covariates"})
    if workspace and config.text and config.path is None:
        config = save_config(config, workspace)
    manifest = _manifest(plan, config)
    if workspace:
        is_chosen = config.named or config.name in shipped_configs()
        manifest = store_manifest(workspace, manifest, chosen=is_chosen)

    disposable = Cache(workspace.cache) if workspace else None
    batches = [Batch(runs, disposable) for runs in by_model(pending)]
    for run in _computed(batches, manifest.name, resources, disposable, cluster):
        finished[run.key] = run
        if workspace:
            write_run(workspace, run)

    failures = {key: failure for batch in batches for key, failure in batch.failures.items()}
    manifest = replace(manifest, failures={key: failure.reason for key, failure in failures.items()})
    if workspace and disposable:
        manifest = update_manifest(workspace, manifest)
        disposable.trim()
    titled = [(planned[key].title, failure) for key, failure in failures.items()]
    computed, reused = len(pending) - len(failures), len(planned) - len(pending)
    return Tally(sweep_of(manifest, finished), config, computed, reused, titled)


def _computed(
    batches: list[Batch], title: str, resources: Resources, disposable: Cache | None, cluster: Cluster | None
) -> Iterator[Run]:
    """Yield each run as soon as it is whole."""
    work = [(batch, job) for batch in batches for job in batch.jobs()]
    for batch in batches:
        yield from batch.finished()
    fits = sum(batch.count_fits(job) for batch, job in work)
    with progress(fits, title, "fit") as advance:
        for batch, job, result in results_of(work, resources, disposable, cluster):
            batch.accept(job.share, result)
            yield from batch.finished()
            advance(batch.count_fits(job))


def _stored_run(workspace: Workspace, key: str) -> Run | None:
    try:
        return read_run(workspace, key)
    except DamagedResult as damaged:
        note(set_aside(damaged))
        return None


def _manifest(plan: Plan, config: Config) -> Manifest:
    listed = {
        (run.problem.name, run.key): ListedRun(run.key, run.title, run.problem.name, run.problem.info.spec)
        for run in plan.runs
    }
    digests, stamps = plan.sources.record()
    source = ""
    if config.path is not None:
        source = config.path.stem if config.is_shipped else config.path.as_posix()
        digests = {config.path.as_posix(): config.digest} | digests
    return Manifest(
        config.name,
        source,
        config.text,
        digests,
        list(listed.values()),
        about=plan.about,
        stamps=stamps,
        findings=plan.findings,
        by_target=any(problem.data.spec.targets for problem in plan.problems),
    )

"""Sending each job to where it runs best: this process, other processes or a cluster."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from milrun.core.bags import BagSource
from milrun.core.cache import Cache
from milrun.core.resources import Resources, memory_budget
from milrun.distances.view import Corpus
from milrun.experiments.execution.batches import Batch
from milrun.experiments.execution.executors import Processes
from milrun.experiments.execution.jobs import Design, Job, JobResult, SharedBags, run_job, run_on_worker
from milrun.experiments.execution.matrices import MatrixMaker, blocks_of
from milrun.experiments.limits import uses_gpu
from milrun.experiments.problems import Problem

if TYPE_CHECKING:
    from milrun.experiments.execution.cluster import Cluster

Work = list[tuple[Batch, Job]]


def results_of(
    work: Work, resources: Resources, disposable: Cache | None, cluster: Cluster | None
) -> Iterator[tuple[Batch, Job, JobResult]]:
    """Run the jobs, and yield each with its result as it finishes."""

    @cache
    def design(problem: Problem) -> Design:
        return Design(problem.data.target, problem.data.group_codes, problem.splits)

    @cache
    def shared(bags: BagSource) -> SharedBags:
        return SharedBags(cluster.reachable(bags) if cluster else bags)

    work = _by_shared_matrices(work)
    remote = {batch for batch in {batch for batch, _ in work} if not _runs_here(batch, resources, cluster)}
    if cluster is None and sum(batch in remote for batch, _ in work) == 1:
        remote = set()  # A single job has all the cores if it runs here.
    sent = [(batch, job) for batch, job in work if batch in remote]
    on_worker = (None if cluster else disposable, resources.device)
    calls = [(shared(batch.problem.bags), design(batch.problem), (job, *on_worker)) for batch, job in sent]

    corpus = None
    for batch, job in work:
        if batch not in remote:
            if corpus is None or corpus.source is not batch.problem.bags:
                corpus = Corpus(
                    batch.problem.bags, resources, MatrixMaker(disposable, resources.cores, cluster)
                )
            unfailed = [request for request in job.requests if request.key not in batch.failures]
            yield batch, job, run_job(corpus, design(batch.problem), replace(job, requests=unfailed))
    del corpus  # The workers need the memory of its matrices.
    if sent:
        executor = cluster or Processes(min(len(sent), *(_processes(batch, resources) for batch in remote)))
        for position, result in executor.map(run_on_worker, calls):
            yield *sent[position], result


def _by_shared_matrices(work: Work) -> Work:
    """Let the targets of the same bags and folds take turns in each fold, while its matrices are at hand."""
    together: dict[object, Work] = {}
    for batch, job in work:
        problem = batch.problem
        key = (problem.bags, problem.splits.validation.digest, batch.runs[0].model, job.share)
        together.setdefault(key, []).append((batch, job))
    return [item for items in together.values() for item in items]


def _processes(batch: Batch, resources: Resources) -> int:
    """How many processes were asked for and fit in memory together."""
    return max(1, min(resources.cores, memory_budget() // batch.memory))


def _runs_here(batch: Batch, resources: Resources, cluster: Cluster | None) -> bool:
    method = batch.runs[0].methods[0]
    if method.pairwise and len(blocks_of(batch.problem.bags)) > 1:
        return True  # Its matrices are shared out in parts from here, so that no two workers compute one.
    if any(run.has_users_metric for run in batch.runs):
        return True
    return cluster is None and (
        _processes(batch, resources) == 1 or batch.is_light or uses_gpu(method, resources)
    )

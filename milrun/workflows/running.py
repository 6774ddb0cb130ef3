"""Running a planned study, for the commands and for Python alike."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from typing import TYPE_CHECKING

from milrun.core.findings import Finding, show
from milrun.core.resources import Resources
from milrun.experiments.data_notes import findings_by_subject
from milrun.experiments.execution.runner import Tally, run_plan
from milrun.experiments.limits import refuse_impossible
from milrun.experiments.plan import Plan

if TYPE_CHECKING:
    from milrun.experiments.execution.cluster import Cluster


def run_study(
    plan: Plan,
    resources: Resources,
    scheduler: str | None = None,
    announce: Callable[[Iterable[Finding], str], None] = show,
) -> Tally:
    """Refuse what could not finish, `announce` the findings on each data set, and only then fit."""
    refuse_impossible(plan, resources, on_cluster=scheduler is not None)
    with cluster_at(scheduler) as cluster:
        for subject, findings in findings_by_subject(plan.about).items():
            announce(findings, subject)
        announce(plan.findings, "")
        # A user's model may print, and standard output is for results.
        with redirect_stdout(sys.stderr):
            return run_plan(plan, resources, cluster)


def cluster_at(address: str | None) -> AbstractContextManager[Cluster | None]:
    """Connect to a Dask scheduler, if there is an address."""
    if address is None:
        return nullcontext()
    from milrun.experiments.execution.cluster import connect

    return connect(address)

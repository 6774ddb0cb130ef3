from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

import click

from milrun.cli.running import (
    cluster_at,
    device_option,
    dry_run_option,
    jobs_option,
    refuse_failures,
    scheduler_option,
)
from milrun.core.progress import note

if TYPE_CHECKING:
    from milrun.core.resources import Device


@click.command("sweep")
@click.argument("config")
@jobs_option
@device_option
@scheduler_option
@dry_run_option
def command(config: str, jobs: int, device: Device, scheduler: str | None, dry_run: bool) -> None:
    """Run a config's experiments that are not yet stored.

    CONFIG is a YAML file, or the name of one under configs/ or shipped with milrun. An interrupted sweep
    resumes when run again.

    \b
    Examples:
      milrun sweep citation
      milrun sweep my-sweep.yaml --dry-run
      milrun sweep my-sweep.yaml --scheduler tcp://HOST:8786
    """
    from milrun.core.resources import Resources
    from milrun.core.workspace import Workspace
    from milrun.experiments.config.parsing import find_config, read_config
    from milrun.experiments.execution.runner import run_plan
    from milrun.experiments.plan import make_plan
    from milrun.experiments.sources import Sources

    workspace, resources = Workspace(), Resources(jobs, device)
    plan = make_plan(read_config(find_config(config, workspace)), Sources(workspace, jobs))
    if dry_run:
        from milrun.cli.preview import preview
        from milrun.report.render.formats import show

        show(preview(plan, resources, on_cluster=scheduler is not None), "text")
        return
    with cluster_at(scheduler) as cluster:
        tally = run_plan(plan, resources, cluster)
    click.echo(f"{tally.name}: {tally}")
    if tally.computed or tally.reused:
        note(f"For the scores: milrun report --sweep {shlex.quote(tally.name)}")
    refuse_failures(tally)

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from milrun.cli.running import device_option, dry_run_option, jobs_option, refuse_failures, scheduler_option
from milrun.core.progress import note
from milrun.core.shell import shell_word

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
    from milrun.experiments.plan import make_plan
    from milrun.experiments.sources import Sources
    from milrun.workflows.running import run_study

    workspace, resources = Workspace(), Resources(jobs, device)
    plan = make_plan(read_config(find_config(config, workspace)), Sources(workspace, jobs))
    if dry_run:
        from milrun.cli.sweep_reports import print_preview

        print_preview(plan, resources, scheduler)
        return
    tally = run_study(plan, resources, scheduler)
    click.echo(f"{tally.sweep.name}: {tally}")
    if tally.sweep.runs:
        note(f"For the scores: milrun report --sweep {shell_word(tally.sweep.name)}")
    refuse_failures(tally)

import click

from milrun.cli.running import jobs_option, refuse_failures, scheduler_option
from milrun.core.progress import note

PAPER_SWEEPS = ("neighbours", "bayesian", "citation", "strict", "groups", "baselines")


@click.command("reproduce")
@click.option("--full", is_flag=True, hidden=True, expose_value=False)  # Earlier scripts give it.
@jobs_option
@scheduler_option
def command(jobs: int, scheduler: str | None) -> None:
    """Compute both papers' tables and figures.

    Runs the shipped configs, then writes every table and figure under results/report, with one page that
    holds them all. Needs no network, and takes some minutes, nearly all for Table 7.

    \b
    Examples:
      milrun reproduce
      milrun reproduce --jobs 4
    """
    from milrun.core.resources import Resources
    from milrun.core.workspace import Workspace
    from milrun.experiments.config.parsing import find_config, read_config, shipped_configs
    from milrun.experiments.plan import make_plan
    from milrun.experiments.sources import Sources
    from milrun.papers.reproduction import write_report
    from milrun.workflows.running import run_study

    workspace = Workspace()
    for name in PAPER_SWEEPS:
        path, copy = shipped_configs()[name], find_config(name, workspace)
        if copy.read_bytes() != path.read_bytes():
            note(f"Using the shipped {name} config, not {copy}. For yours: milrun sweep {copy}")
        tally = run_study(make_plan(read_config(path), Sources(workspace, jobs)), Resources(jobs), scheduler)
        note(f"{name}: {tally}")
        refuse_failures(tally)
    click.echo(write_report(workspace))

from typing import Any

import click

from milrun.cli.options import format_option, reading_options, spec_from
from milrun.cli.running import (
    device_option,
    dry_run_option,
    jobs_option,
    refuse_failures,
    scheduler_option,
    study_options,
)
from milrun.core.progress import note
from milrun.core.shell import shell_word
from milrun.experiments.options import STUDY_OPTIONS, StudyOptions


@click.command("compare")
@click.argument("data", nargs=-1, required=True)
@study_options(*STUDY_OPTIONS)
@format_option
@jobs_option
@device_option
@scheduler_option
@dry_run_option
@reading_options
def command(data: tuple[str, ...], fmt: str, jobs: int, scheduler: str | None, **flags: Any) -> None:
    """Find which model is better on your data, and whether that is noise.

    Each model's settings are chosen inside each training fold, and all are tested on the same folds. Data
    sets with the same bags, such as two encoders' features, get one ranking. The config that ran is saved
    under configs/, to be edited and run with `milrun sweep`.

    \b
    Examples:
      milrun compare mydata.csv
      milrun compare musk1 musk2 --models citation-knn,auto --repeats 10
      milrun compare uni/ resnet/ --labels clinical.csv --group case_id --metric auc --folds-by site
      milrun compare slides/ --labels clinical.csv --time months --event dead --covariates age,stage
      milrun compare slides/ --labels clinical.csv --targets '*_mut' --metric auc
    """
    options = StudyOptions(**{name: flags[name] for name in STUDY_OPTIONS})
    from milrun.cli.sweep_reports import print_preview, print_sweep
    from milrun.core.resources import Resources
    from milrun.core.workspace import Workspace
    from milrun.experiments.comparing import plan_comparison
    from milrun.experiments.sources import Sources
    from milrun.workflows.running import run_study

    resources = Resources(jobs, flags["device"])
    plan = plan_comparison([spec_from(path, flags) for path in data], options, Sources(Workspace(), jobs))
    if flags["dry_run"]:
        print_preview(plan, resources, scheduler, fmt)
        return
    tally = run_study(plan, resources, scheduler)
    if tally.sweep.runs:
        announced = [*plan.findings, *(f for notes in plan.about.values() for f in notes.findings)]
        print_sweep(tally.sweep, fmt, announced)
    if saved := tally.config.path:
        note(f"The config is saved; edit it and rerun with: milrun sweep {shell_word(saved.as_posix())}")
    refuse_failures(tally)

from __future__ import annotations

import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from milrun.cli.options import data_options, format_option, spec_from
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
    from milrun.evaluation.splitting import CrossValidation


@click.command("compare")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--models",
    multiple=True,
    metavar="A,B",
    help="Names from `milrun list`, or package.module:Class.  [default: those that suit the task and the "
    "data's size]",
)
@click.option(
    "--metric",
    metavar="NAME",
    help="What to tune, rank and test by. Classes: accuracy, balanced-accuracy, auc, average-precision. "
    "A number: rmse, mae, r2, spearman. Survival: c-index.  [default: the first]",
)
@click.option("--folds", type=click.IntRange(2), default=10, show_default=True, help="Folds in each repeat.")
@click.option("--repeats", type=click.IntRange(1, 1000), default=3, show_default=True, help="Reshufflings.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds the folds.")
@click.option("--leave-one-out", is_flag=True, help="Test one bag, or one group, at a time.")
@click.option(
    "--folds-from",
    type=click.Path(exists=True),
    help="A table of folds, or of train, val and test bags; or a folder of such tables.",
)
@click.option("--test", metavar="DATA", help="Train on all of DATA, and test on these bags.")
@click.option(
    "--test-where", metavar="COLUMN=VALUE", multiple=True, help="Test on these bags, and train on the rest."
)
@click.option("--name", help="What to store the comparison as.  [default: compare- and the data's name]")
@format_option
@jobs_option
@device_option
@scheduler_option
@dry_run_option
@data_options
def command(data: tuple[str, ...], fmt: str, jobs: int, scheduler: str | None, **options: Any) -> None:
    """Find which model is better on your data, and whether that is noise.

    Each model's settings are chosen inside each training fold, and all are tested on the same folds. The
    config that ran is saved under configs/, to be edited and run with `milrun sweep`.

    \b
    Examples:
      milrun compare mydata.csv
      milrun compare slides/ --labels clinical.csv --group case_id --metric auc --test-where site=C
      milrun compare slides/ --labels clinical.csv --pool case_id --time months --event event
      milrun compare musk1 musk2 --models citation-knn,auto --repeats 10
    """
    cv = _splits(options, len(data))
    from milrun.cli.sweep_reports import render_comparison, write_sweep_page
    from milrun.core.resources import Resources
    from milrun.core.workspace import Workspace, write_atomically
    from milrun.experiments.comparing import plan_comparison
    from milrun.experiments.execution.runner import run_plan
    from milrun.experiments.limits import refuse_impossible
    from milrun.experiments.sources import Sources
    from milrun.store.results import read_sweep

    workspace, resources = Workspace(), Resources(jobs, options["device"])
    specs = [spec_from(path, options) for path in data]
    if options["test"]:
        cv = replace(cv, test=replace(specs[0], path=options["test"]))
    models = [name for names in options["models"] for name in names.split(",") if name.strip()]
    choices = {name: options[name] for name in ("impute", "metric", "name")}
    plan = plan_comparison(Sources(workspace, jobs), specs, models, cv, **choices)
    if options["dry_run"]:
        from milrun.cli.preview import preview
        from milrun.report.render.formats import show

        show(preview(plan, resources, on_cluster=scheduler is not None), fmt)
        return
    refuse_impossible(plan, resources, on_cluster=scheduler is not None)
    with cluster_at(scheduler) as cluster:
        write_atomically(plan.config.path, plan.config.text)
        tally = run_plan(plan, resources, cluster)
    if tally.computed or tally.reused:
        sweep = read_sweep(workspace, tally.name)
        click.echo(render_comparison(sweep, fmt), nl=False)
        note(f"\nThe full report is {write_sweep_page(workspace, sweep)}")
    saved = shlex.quote(plan.config.path.as_posix())
    note(f"The config is saved; edit it and rerun with: milrun sweep {saved}")
    refuse_failures(tally)


def _splits(options: dict[str, Any], n_datasets: int) -> CrossValidation:
    from milrun.evaluation.splitting import CrossValidation

    source = click.get_current_context().get_parameter_source
    fixed, shuffled = (
        [f"--{name.replace('_', '-')}" for name in names if source(name) is not ParameterSource.DEFAULT]
        for names in (("leave_one_out", "folds_from", "test", "test_where"), ("folds", "repeats", "seed"))
    )
    if fixed and len(given := fixed + shuffled) > 1:
        raise click.UsageError(f"{given[0]} and {given[1]} ask for different splits. Give one of them.")
    if n_datasets > 1 and fixed in (["--folds-from"], ["--test"]):
        raise click.UsageError(f"{fixed[0]} belongs to one data set. For several, write a config.")
    if fixed:
        return CrossValidation(file=options["folds_from"], test_where=options["test_where"])
    return CrossValidation(options["folds"], options["repeats"], options["seed"])

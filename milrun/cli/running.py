"""What the commands that run sweeps share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from milrun.core.errors import UserError
from milrun.core.progress import note
from milrun.data.spec import flag
from milrun.experiments.options import DRAWN_BY_DEFAULT, STUDY_OPTIONS, StudyOption

if TYPE_CHECKING:
    from milrun.experiments.execution.runner import Tally


def _cores(_context: click.Context, _parameter: click.Parameter, jobs: int) -> int:
    from milrun.core.resources import core_count

    if jobs == 0 or jobs < -1:
        raise click.BadParameter("give 1 or more, or -1 for all cores.")
    return core_count(jobs)


jobs_option: Callable[[Any], Any] = click.option(
    "-j",
    "--jobs",
    type=int,
    default=-1,
    callback=_cores,
    metavar="N",
    help="Cores to use. The results do not depend on it.  [default: all]",
)
scheduler_option: Callable[[Any], Any] = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler, such as tcp://HOST:8786."
)
device_option: Callable[[Any], Any] = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="Where a network learns: auto takes a GPU if there is one.",
)
dry_run_option: Callable[[Any], Any] = click.option(
    "--dry-run", is_flag=True, help="Show the tasks, what is stored, and the likely time and memory."
)


def study_options(*names: str, **defaults: int) -> Callable[[Any], Any]:
    """Add the flags of these study options. `defaults` replace those of `compare`."""

    def decorate(command: Any) -> Any:
        for name in reversed(names):
            command = _as_flag(STUDY_OPTIONS[name], defaults.get(name))(command)
        return command

    return decorate


def _as_flag(option: StudyOption, default: int | None) -> Callable[[Any], Any]:
    if option.default is False:
        return click.option(flag(option.name), is_flag=True, help=option.help)
    kind = click.IntRange(*option.bounds) if option.bounds else None
    shown = DRAWN_BY_DEFAULT.get(option.name) if default is None else default
    return click.option(
        flag(option.name),
        type=click.Choice(option.choices) if option.choices else kind,
        metavar=option.metavar or None,
        multiple=option.default == (),
        default=default,
        help=option.help if shown is None else f"{option.help.removesuffix('.')}; by default {shown}.",
    )


def refuse_failures(tally: Tally) -> None:
    """If any run failed, print why, and end the command with an error."""
    from milrun.store.results import failure_lines

    # One cause often fails a whole grid, so each is shown once.
    places = {failure.reason: failure.place for _, failure in tally.failures}
    lines = failure_lines([(title, failure.reason) for title, failure in tally.failures])
    for line, place in zip(lines, places.values(), strict=True):
        note(f"{line}\nIt was raised here (the innermost call is last):\n{place}" if place else line)
    if tally.failures:
        total = len(tally.failures) + tally.computed + tally.reused
        rest = " The others are stored." if total > len(tally.failures) else ""
        raise UserError(f"{len(tally.failures)} of {total} tasks failed.{rest}")

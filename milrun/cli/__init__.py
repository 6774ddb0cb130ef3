"""The command line. Each command is a file that parses, calls and prints, and imports the rest late."""

import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from milrun.core.errors import UserError, suggest
from milrun.core.version import __version__

COMMANDS = (
    "reproduce", "featurize", "describe", "compare", "train", "predict", "evaluate", "explain", "sweep",
    "report", "distances", "folds", "fetch", "list", "simulate", "init", "cache",
)  # fmt: skip


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS]  # Not list(): here that name is the module of the command.

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"There is no command '{cmd_name}'. {suggest(cmd_name, COMMANDS)}")
        return import_module(f"milrun.cli.{cmd_name}").command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        from milrun.cli.options import warn_of_repeated_flags

        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None:
            warn_of_repeated_flags(command, arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()  # Here a full disk is still a plain error.
            return result
        except BrokenPipeError:
            raise  # Click ends quietly when a pager or `head` closes the pipe.
        except (UserError, OSError) as error:
            _flush_or_drop_output()
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {error} Try --jobs 1, or fewer bags.") from error
        except KeyboardInterrupt:
            click.echo("Interrupted. Finished work is kept: run the same command to resume.", err=True)
            ctx.exit(130)


def _prepare_output() -> None:
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if isinstance(sys.stdout.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED, Python drops the rest of a partial write unseen. A buffer raises an error.
        raw = io.FileIO(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), line_buffering=True)
    sys.stdout.reconfigure(encoding="utf-8")  # The locale's encoding may lack a bag's name.


def _flush_or_drop_output() -> None:
    """Output that cannot be written would otherwise fail once more at exit, with Python's own message."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="milrun")
@click.option(
    "-C",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Work in DIR in place of the current folder.",
)
def main(folder: Path | None) -> None:
    """Experiments in learning from bags: sets of instances with one label.

    \b
    Examples:
      milrun reproduce                      both papers' tables and figures
      milrun describe mydata.csv            what milrun reads in your file
      milrun compare mydata.csv             which method is better on it
      milrun train mydata.csv --out mine.milrun
      milrun predict new.csv --model mine.milrun
    """
    _prepare_output()
    if folder is not None:
        os.chdir(folder)

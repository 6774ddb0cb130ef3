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
    "reproduce", "describe", "compare", "predict", "sweep", "report", "distances", "folds", "fetch", "list",
    "init", "cache",
)  # fmt: skip


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"There is no command '{cmd_name}'. {suggest(cmd_name, COMMANDS)}")
        return import_module(f"milrun.cli.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when a pager or `head` closes the pipe.
        except (UserError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {error} Try --jobs 1, or fewer bags.") from error
        except KeyboardInterrupt:
            click.echo("Interrupted. Finished work is kept: run the same command to resume.", err=True)
            ctx.exit(130)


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
      milrun predict new.csv --train mydata.csv --model auto
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The locale's encoding may lack a bag's name.
    if folder is not None:
        os.chdir(folder)

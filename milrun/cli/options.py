"""The flags that several commands share."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, TypeVar

import click

from milrun.data.spec import OPTIONS, DataSpec, Option, flag, spec_from_json

Command = TypeVar("Command", bound=Callable[..., Any])

format_option = click.option(
    "--format",
    "fmt",
    type=click.Choice(["text", "markdown", "latex", "html", "csv", "json"], case_sensitive=False),
    default="text",
    show_default=True,
    help="The form of the output.",
)


def reading_options(command: Command) -> Command:
    """Add a flag for each reading option. On the command line, --impute stands for `keep_empty`."""
    for option in reversed(OPTIONS.values()):
        if option.name != "keep_empty":
            command = _as_flag(option)(command)
    return command


def _as_flag(option: Option) -> Callable[[Command], Command]:
    name = flag(option.name)
    if option.type is bool:
        return click.option(name, is_flag=True, help=option.help)
    if option.type == bool | None:
        return click.option(f"{name}/--no-{option.name}", default=None, help=option.help)
    if option.choices:
        return click.option(name, type=click.Choice(option.choices), help=option.help)
    kind = click.IntRange(min=1) if option.type == int | None else None
    return click.option(
        name, type=kind, metavar=option.metavar, multiple=option.takes_several, help=option.help
    )


def data_options(command: Command) -> Command:
    """The reading flags and --impute. The command takes them as `**options`, for `spec_from`."""
    add_impute = click.option(
        "--impute",
        type=click.Choice(["mean", "median"]),
        help="Fill empty cells with this statistic of the training bags.",
    )
    return reading_options(add_impute(command))


def spec_from(path: object, options: Mapping[str, Any]) -> DataSpec:
    given = {key: options[key] for key in OPTIONS.keys() & options.keys()}
    return spec_from_json(given | {"path": str(path), "keep_empty": bool(options.get("impute"))})


def warn_of_repeated_flags(command: click.Command, arguments: list[str]) -> None:
    """Warn if a flag that takes one value is given several, since only its last is used."""
    singles = [p for p in command.params if isinstance(p, click.Option) and not (p.multiple or p.is_flag)]
    collecting = copy(command)
    collecting.params = [p for p in command.params if p not in singles]
    collecting.params += [click.Option([*p.opts, str(p.name)], multiple=True, nargs=p.nargs) for p in singles]
    context = click.Context(collecting, resilient_parsing=True)
    values = collecting.make_parser(context).parse_args(list(arguments))[0]
    for single in singles:
        given = values.get(single.name)
        if isinstance(given, list) and len(set(given)) > 1:
            name, ignored = max(single.opts, key=len), dict.fromkeys(v for v in given if v != given[-1])
            click.echo(
                f"Warning: {name} takes one value, so {given[-1]!r} is used, and not "
                f"{', '.join(map(repr, ignored))}.",
                err=True,
            )

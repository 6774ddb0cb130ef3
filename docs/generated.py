"""The references that the site makes from the code: commands, keys, Python names, codes and sources."""

import inspect
import re
from collections.abc import Iterable, Mapping
from html import escape

import click

import milrun
from milrun.cli import main
from milrun.core.codes import CODES_BY_TOPIC
from milrun.data.spec import OPTIONS, flag
from milrun.evaluation import procedures
from milrun.experiments.config.keys import CONFIG_KEYS, CV_KEYS
from milrun.methods.registry import ESTIMATORS, METHODS


def with_references(markdown: str) -> str:
    """Replace each paragraph that starts with `<!-- generated: NAME -->` by that reference."""
    return re.sub(r"<!-- generated: ([\w-]+) -->(\n.+)*", lambda found: _REFERENCES[found[1]](), markdown)


def _commands() -> str:
    """A section for each command. The reading options, which most commands share, are listed once."""
    reading = {flag(name) for name in OPTIONS}
    sections, shared = [], {}
    for context in _contexts(click.Context(main, info_name="milrun")):
        options = [option for option in context.command.params if isinstance(option, click.Option)]
        records = {option.opts[0]: option.get_help_record(context) for option in options if not option.hidden}
        reads_data = "--labels" in records
        shared |= {name: record for name, record in records.items() if reads_data and name in reading}
        listed = [record for name, record in records.items() if not (reads_data and name in reading)]
        text, _, examples = inspect.cleandoc(context.command.help or "").partition("\b\n")
        usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
        sections += [
            f"## {context.command_path}",
            f"```text\n{usage}\n```",
            _prose(text),
            f"```text\n{examples}\n```" if examples else "",
            _table("Option", dict(filter(None, listed))),
            "It also takes the [reading options](#reading-options)." if reads_data else "",
        ]
    return "\n\n".join(
        [*sections, "## Reading options", _table("Option", dict(filter(None, shared.values())))]
    )


def _contexts(context: click.Context) -> Iterable[click.Context]:
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            yield from _contexts(click.Context(group.get_command(context, name), context, name))


def _config_keys() -> str:
    reading = {
        name: option.help + (f" One of: {', '.join(option.choices)}." if option.choices else "")
        for name, option in OPTIONS.items()
    }
    tables = {"Top-level keys": CONFIG_KEYS, "Keys of `dataset`": reading, "Keys of `cv`": CV_KEYS}
    return "\n\n".join(f"## {title}\n\n{_table('Key', keys)}" for title, keys in tables.items())


def _python_names() -> str:
    """An estimator's methods are those of its task, so they are listed once, under that task's base class."""

    def entry(value: type, members: str = ":members:") -> str:
        name = (
            f"milrun.{value.__name__}" if value in public.values() else f"{value.__module__}.{value.__name__}"
        )
        directive = (
            f"autoclass:: {name}\n   {members}" if inspect.isclass(value) else f"autofunction:: {name}"
        )
        return f"```{{eval-rst}}\n.. {directive}\n```"

    public = {name: getattr(milrun, name) for name in sorted(milrun.__all__)}
    others = [value for name, value in public.items() if name not in ESTIMATORS]
    bases = dict.fromkeys(
        base for name in ESTIMATORS for base in public[name].__mro__ if base.__name__.startswith("Bag")
    )
    return "\n\n".join(
        [
            "## Functions",
            *(entry(value) for value in others if inspect.isfunction(value)),
            "## Classes",
            *(entry(value) for value in others if inspect.isclass(value)),
            "## What estimators share",
            "Each estimator has the methods of these base classes that suit its target.",
            *(entry(base) for base in bases if base.__name__ not in ESTIMATORS),
            "## Estimators",
            *(entry(public[name], members="") for name in sorted(ESTIMATORS)),
        ]
    )


def _findings() -> str:
    return "\n\n".join(
        f"## {topic}\n\n{_table('Code', codes)}" for topic, codes in CODES_BY_TOPIC.items() if codes
    )


def _bibliography() -> str:
    statistics = {
        value.full for value in vars(procedures).values() if isinstance(value, procedures.Reference)
    }
    models = {entry.source[1] for entry in METHODS.values() if entry.source}
    papers = {METHODS[model].source[1] for model in ("citation-knn", "gbc")}  # The page opens with these.
    return "\n".join(f"- {_prose(citation)}" for citation in sorted(statistics | models - papers))


def _table(heading: str, meanings: Mapping[str, str]) -> str:
    cells = ((f"`{name}`", " ".join(_prose(meaning).split())) for name, meaning in meanings.items())
    rows = ["| " + " | ".join(cell.replace("|", "\\|") for cell in pair) + " |" for pair in cells]
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *rows]) if rows else ""


def _prose(text: str) -> str:
    """Escape a help text's signs, but leave what is between backticks as code."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"([*\[\]])", r"\\\1", escape(part, quote=False)) for part in parts[::2]]
    return "`".join(parts)


_REFERENCES = {
    "bibliography": _bibliography,
    "commands": _commands,
    "config-keys": _config_keys,
    "python-names": _python_names,
    "findings": _findings,
}

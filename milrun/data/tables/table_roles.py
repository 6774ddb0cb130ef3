"""Which columns of a label table give the target, the group and the pool."""

from dataclasses import replace
from pathlib import Path

from milrun.data.spec import option
from milrun.data.tables.columns import assign_roles, dropped_names, no_label_message
from milrun.data.tables.instances import Columns, Request, listed, quoted
from milrun.data.tables.keys import Key
from milrun.data.tables.label_table import LabelTable, id_key
from milrun.data.tables.names import is_counter_name, may_name_bags, name_key
from milrun.data.tables.roster import BAG_ROLES, Roster


def table_roles(own: Roster, table: LabelTable, key: Key, request: Request) -> dict[str, int]:
    """The positions of the table's columns that have a part. The data file may hold the others."""
    remembered = request.like.roles if request.like else {}
    given = {role: getattr(request.spec, role) for role in BAG_ROLES}
    given |= {role: name for role, name in remembered.items() if role in given and given[role] is None}
    spec = replace(
        request.spec, bag=None, drop=(), coords=(), instance_label=None, labels=table.sources, **given
    )
    lenient = frozenset(BAG_ROLES if request.like else ())
    reading = replace(
        request,
        spec=spec,
        source=table.title,
        like=None,
        optional=lenient,
        elsewhere=frozenset(name_key(cells.header) for cells in own.roles.values()),
        notes=[] if request.like else request.notes,
    )
    asked = {"label", *(name_key(str(column)) for column in given.values())}
    # A header may repeat, as long as nothing is taken from its columns.
    names = [n if n not in table.names[:p] or name_key(n) in asked else "" for p, n in enumerate(table.names)]
    columns = assign_roles(Columns(tuple(names), bag=key.position), reading)
    roles = {role: position for role, position in columns.roles.items() if role in BAG_ROLES}
    if key.pool is not None:
        roles.setdefault("pool", key.pool)
    if not {"label", "time"} & (roles.keys() | own.roles.keys()) and spec.time is None:
        roles |= _only_other_column(table, {key.position, *roles.values()}, reading, request)
    for position in set(roles.values()) & table.clashes.keys():
        raise reading.error(
            f"both have a column '{table.names[position]}', and they differ: {table.clashes[position]} "
            "Mend the cell, or rename one column."
        )
    used = {key.position, *roles.values()}
    if unused := [name for p, name in enumerate(table.names) if name and p not in used]:
        files = listed(Path(source).name for source in table.sources)
        request.note(f"Not learnt from, in {files}: {listed(map(quoted, unused), 12)}.")
    return roles


def _only_other_column(
    table: LabelTable, used: set[int], reading: Request, request: Request
) -> dict[str, int]:
    """Of a table with two columns, the one that does not name the bags is the label."""
    names, dropped = table.names, dropped_names(request)
    left = [
        position
        for position, name in enumerate(names)
        if position not in used and (name or not any(names)) and not is_counter_name(name)
        if name_key(name) not in dropped
    ]
    problem = no_label_message(Columns(names, bag=min(used)))
    if len(left) == 1:
        title, values = Columns(names).title(left[0]), set(table.column(left[0]))
        if not may_name_bags(names[left[0]]) or len(values) <= max(2, len(table.records) / 5):
            if request.like and not request.labelled and not _any_known(values, request.like.classes):
                return {}
            request.note(f"The labels are taken from {title} of {table.title}.")
            return {"label": left[0]}
        problem = (
            f"it has no labels, as {title} looks like names of patients. Add the table that has the labels "
            f"with a second --labels, or confirm this column with {option('label', names[left[0]])}."
        )
    if "label" in request.optional:
        return {}
    raise reading.error(problem)


def _any_known(labels: set[str], classes: tuple[str, ...]) -> bool:
    spellings = [{id_key(text).casefold() for text in texts} for texts in (labels, classes)]
    return not classes or bool(spellings[0] & spellings[1])

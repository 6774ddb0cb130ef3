"""Weka's ARFF: relational, with a line per bag, or flat, with a line per instance."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from milrun.data.readers.arff_syntax import Attribute, Lines, read_declarations, read_values, split_line
from milrun.data.readers.frames import block_rows, from_frames, from_records
from milrun.data.spec import option
from milrun.data.tables.columns import assign_roles
from milrun.data.tables.instances import Columns, InstanceTable, Request, as_texts, encode, listed, quoted
from milrun.data.tables.names import find_name, is_id_name
from milrun.data.text import checked_lines, open_text

_LONGEST_BAG = 10**9  # Characters: a whole bag is one line.


def read_arff(path: Path, request: Request) -> InstanceTable:
    with open_text(path, request) as text:
        lines = enumerate(checked_lines(text, request, _LONGEST_BAG), 1)
        outer = read_declarations(lines, request)
        relation = next((k for k, attribute in enumerate(outer) if attribute.kind == "relational"), None)
        attributes = outer if relation is None else outer + outer[relation].members
        columns = _columns(outer, attributes, relation, request)
        records = _instances(lines, outer, relation, request)
        blocks = iter(lambda: list(islice(records, block_rows(len(attributes)) // 4)), [])
        frames = (from_records([r for _, r in b], (row for row, _ in b), len(attributes)) for b in blocks)
        table = from_frames("flat ARFF" if relation is None else "relational ARFF", frames, columns, request)
    if columns.label is not None:
        _check_labels(table, attributes[columns.label], request)
        table.declared = tuple(attributes[columns.label].levels or ())
    if relation is not None:
        _give_each_line_a_bag(table, request)
    return table


def _columns(
    outer: list[Attribute], attributes: list[Attribute], relation: int | None, request: Request
) -> Columns:
    """A relation's members are numbered after the attributes outside it."""
    names = tuple("" if k == relation else attribute.name for k, attribute in enumerate(attributes))
    if str(request.spec.label) == "-1":
        request = replace(request, spec=replace(request.spec, label=len(outer)))
    # Nominal attributes after a relation are labels: those not chosen would give the chosen one away.
    labels = [] if relation is None else [k for k in range(relation + 1, len(outer)) if outer[k].levels]
    offered = Columns(
        names,
        bag=0 if relation else None,
        label=_implied_label(outer, labels, relation, request),
        dropped=frozenset({relation} if relation is not None else ()),
        nominal={k: a.levels for k, a in enumerate(attributes) if a.levels and not is_id_name(a.name)},
    )
    columns = assign_roles(offered, request)
    if relation is not None and relation in columns.roles.values():
        raise request.error(f"attribute {relation + 1} holds the instances, so it is no bag, label or group.")
    has_bags = relation is not None or columns.bag is not None
    texts = [k for k in columns.features if attributes[k].kind == "text" and has_bags]
    others = [k for k in columns.features if k in labels]
    for kind, positions in (("text", texts), ("other labels", others)):
        if positions:
            request.caution(f"Left out, as {kind}: {listed(map(columns.title, positions))}.")
    return replace(columns, dropped=columns.dropped | {*texts, *others})


def _implied_label(
    outer: list[Attribute], labels: list[int], relation: int | None, request: Request
) -> int | None:
    names = [attribute.name for attribute in outer]
    if named := find_name("label", names) or find_name("class", names):
        return named[0]
    if (request.spec.time is not None or request.spec.labels) and not outer[-1].levels:
        return None  # The target is elsewhere, so a last attribute of numbers is a feature.
    if len(labels) <= 1:
        return labels[0] if labels else None if relation == len(names) - 1 else len(names) - 1
    if request.spec.label is None and request.needs_label:
        raise request.error(
            f"it has {len(labels)} label attributes: {listed(names[k] for k in labels)}. "
            f"Choose one, as in {option('label', names[labels[0]])}."
        )
    return None


def _instances(
    lines: Lines, outer: list[Attribute], relation: int | None, request: Request
) -> Iterator[tuple[int, list[str]]]:
    """Each instance's line, and its cells: those of the line, then its own."""
    any_weight = False
    for row, line in lines:
        if not (tokens := split_line(line, row, request)):
            continue
        cells, weighted = read_values(tokens, outer, f"row {row}", request)
        any_weight |= weighted
        if relation is None:
            yield row, cells
            continue
        content, cells[relation] = cells[relation], ""
        instances = [tokens for part in content.split("\n") if (tokens := split_line(part, row, request))]
        if not instances:
            bag = f"bag {quoted(cells[0])}" if relation else "the bag"
            raise request.error(f"{bag} is empty. Give it an instance, or remove it.", f"row {row}")
        for k, tokens in enumerate(instances, 1):
            own, weighted = read_values(tokens, outer[relation].members, f"row {row}, instance {k}", request)
            any_weight |= weighted
            yield row, cells + own
    if any_weight:
        request.caution("The file has weights, which are ignored: each bag counts once.")


def _check_labels(table: InstanceTable, attribute: Attribute, request: Request) -> None:
    labels, codes = encode(table.texts["label"])
    for code, label in enumerate(labels):
        if attribute.levels and label and label not in attribute.levels:
            raise request.error(
                f"{quoted(label)} is not among the declared classes: {listed(attribute.levels)}. "
                "Mend the label or the declaration.",
                table.place(int((codes == code).argmax()), "label"),
            )


def _give_each_line_a_bag(table: InstanceTable, request: Request) -> None:
    rows, firsts, owners = np.unique(table.rows, return_index=True, return_inverse=True)
    table.locate = lambda k: f"row {table.rows[k]}, instance {k - firsts[owners[k]] + 1}"
    ids = table.texts.setdefault("bag", as_texts(owners + 1))
    seen: dict[str, int] = {}
    for row, first in zip(rows.tolist(), firsts, strict=True):
        if (earlier := seen.setdefault(ids[first], row)) != row and ids[first]:
            raise request.error(
                f"bag {quoted(ids[first])} is also in row {earlier}. Give each bag its own id.", f"row {row}"
            )

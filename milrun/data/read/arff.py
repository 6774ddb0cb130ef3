"""Weka's ARFF: relational, with a line for each bag, or flat, with a line for each instance.

SciPy's reader drops cells unseen, and liac-arff reads no relations, so the grammar is written out here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from milrun.data.read.frames import block_rows, frame_of, from_frames
from milrun.data.read.names import find_name
from milrun.data.read.numbers import MISSING
from milrun.data.read.reading import Reading, listed, quoted
from milrun.data.read.table import Hint, RawColumn, RawTable
from milrun.data.read.text import checked_lines, open_text

Lines = Iterator[tuple[int, str]]

_LONGEST_BAG = 10**9  # Characters: a whole bag is one line.
_TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|%.*|[{}'"]|[^\s,{}%]+""", re.DOTALL)
_SPECIAL = re.compile(r"""['"{}%]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = dict.fromkeys(["numeric", "real", "integer"], "numeric") | {
    "string": "text",
    "date": "text",
    "relational": "relational",
}


@dataclass
class Attribute:
    name: str
    kind: str  # numeric, nominal, text or relational
    levels: tuple[str, ...] = ()
    members: list["Attribute"] = field(default_factory=list)


def read_arff(path: Path, reading: Reading) -> RawTable:
    """Read a row for each instance. A relation's members come after the attributes outside it."""
    with open_text(path, reading) as text:
        lines = enumerate(checked_lines(text, reading, _LONGEST_BAG), 1)
        outer = _read_declarations(lines, reading)
        relation = next((k for k, attribute in enumerate(outer) if attribute.kind == "relational"), None)
        columns = _columns(outer, relation)
        records = _instances(lines, outer, relation, reading)
        blocks = iter(lambda: list(islice(records, block_rows(len(columns)) // 4)), [])
        frames = (frame_of([cells for _, cells in b], (row for row, _ in b), len(columns)) for b in blocks)
        reading.settings["decimal"] = "point"
        table = from_frames("flat ARFF" if relation is None else "relational ARFF", frames, columns, reading)
    if relation is not None:
        table = _with_a_bag_for_each_line(table, relation)
    if not reading.options.trained:  # New bags may have values that the training data lacks.
        _check_levels(table)
    return table


def _columns(outer: list[Attribute], relation: int | None) -> list[RawColumn]:
    attributes = outer if relation is None else outer + outer[relation].members
    hints: dict[int, tuple[Hint, str]] = {
        k: ("aside", "an attribute of text")
        for k, attribute in enumerate(attributes)
        if attribute.kind == "text"
    }
    names = [attribute.name for attribute in outer]
    after = [] if relation is None else [k for k in range(relation + 1, len(outer)) if outer[k].levels]
    if named := find_name("label", names) or find_name("class", names):
        # The other labels would give the chosen one away.
        hints |= dict.fromkeys(after, ("aside", "another label")) | {
            named[0]: ("label", "named as the class")
        }
    elif after:
        hints |= dict.fromkeys(after, ("label", "a nominal attribute after the instances"))
    elif relation != len(outer) - 1:
        hints[len(outer) - 1] = "label", "the last attribute"
    if relation is not None:
        hints |= {0: ("bag", "the first attribute"), relation: ("aside", "it holds the instances")}
    return [
        RawColumn("" if k == relation else a.name, k, "number", *hints.get(k, ("", "")), levels=a.levels)
        for k, a in enumerate(attributes)
    ]


def _instances(
    lines: Lines, outer: list[Attribute], relation: int | None, reading: Reading
) -> Iterator[tuple[int, list[str]]]:
    """Give each instance's line, and its cells: those of the line, and then its own."""
    any_weight = False
    for row, line in lines:
        if not (tokens := _split_line(line, row, reading)):
            continue
        cells, weighted = _read_values(tokens, outer, f"row {row}", reading)
        any_weight |= weighted
        if relation is None:
            yield row, cells
            continue
        content, cells[relation] = cells[relation], ""
        instances = [tokens for part in content.split("\n") if (tokens := _split_line(part, row, reading))]
        if not instances:
            bag = f"bag {quoted(cells[0])}" if relation else "the bag"
            raise reading.error(f"{bag} is empty. Give it an instance, or remove it.", f"row {row}")
        for k, tokens in enumerate(instances, 1):
            members, weighted = _read_values(
                tokens, outer[relation].members, f"row {row}, instance {k}", reading
            )
            any_weight |= weighted
            yield row, cells + members
    if any_weight:
        reading.note("weights-ignored", "The file has weights, which are ignored: each bag counts once.")


def _with_a_bag_for_each_line(table: RawTable, relation: int) -> RawTable:
    """If no attribute comes before the relation to name the bags, the relation's column numbers them."""
    rows, firsts, owners = np.unique(table.rows, return_index=True, return_inverse=True)
    table.locate = lambda k: f"row {rows[owners[k]]}, instance {k - firsts[owners[k]] + 1}"
    if relation == 0:
        numbered = RawColumn("", 0, hint="bag", reason="each line is a bag")
        return replace(table, columns=(numbered, *table.columns[1:]), cells={**table.cells, 0: owners + 1})
    seen: dict[str, int] = {}
    for row, name in zip(rows.tolist(), table.text(0)[firsts], strict=True):
        if (earlier := seen.setdefault(name, row)) != row and name:
            raise table.error(
                f"bag {quoted(name)} is also in row {earlier}. Give each bag its own id.", f"row {row}"
            )
    return table


def _check_levels(table: RawTable) -> None:
    """Refuse a nominal value that the header does not declare, unless its column is used as text."""
    expected = table.reading.options.expected_among([column.name for column in table.columns])
    for column in table.columns:
        is_label = column.hint == "label"
        if column.levels and (is_label or not (column.hint or column.position in expected)):
            texts, allowed = table.text(column.position), {*column.levels, *([""] if is_label else MISSING)}
            if (row := next((k for k, text in enumerate(texts) if text not in allowed), None)) is not None:
                raise table.error(
                    f"{quoted(texts[row])} is not among the declared {'classes' if is_label else 'values'}: "
                    f"{listed(column.levels)}. Mend the value or the declaration.",
                    f"row {table.rows[row]}, {column.title}",
                )


def _read_declarations(lines: Lines, reading: Reading) -> list[Attribute]:
    """Read up to and including @data."""
    outer: list[Attribute] = []
    current = outer
    for row, line in lines:
        if not (tokens := _split_line(line, row, reading)):
            continue
        keyword = tokens[0].lower()
        if keyword == "@attribute":
            current.append(attribute := _attribute(tokens[1:], row, reading))
            if attribute.kind == "relational":
                if sum(other.kind == "relational" for other in outer) > 1 or current is not outer:
                    raise reading.error(
                        "only one relational attribute can be read. Remove this.", f"row {row}"
                    )
                current = attribute.members
        elif keyword == "@end" and current is not outer and current:
            current = outer
        elif keyword == "@data" and current is outer and outer and len(tokens) == 1:
            return outer
        elif keyword != "@relation":
            expected = "@attribute or @data" if current is outer else "@attribute or @end"
            raise reading.error(
                f"{quoted(line.strip())} is out of place: ARFF needs {expected}.", f"row {row}"
            )
    raise reading.error("there is no @data line. The file is cut short, or is not ARFF.")


def _attribute(tokens: list[str], row: int, reading: Reading) -> Attribute:
    if len(tokens) > 3 and tokens[1] == "{" and tokens[-1] == "}":
        return Attribute(_unquoted(tokens[0]), "nominal", tuple(dict.fromkeys(map(_unquoted, tokens[2:-1]))))
    if len(tokens) < 2 or tokens[1].lower() not in _KINDS:
        raise reading.error(
            "an attribute needs a name, in quotes if it has spaces, and then a type: numeric, {a,b}, string, "
            "date or relational.",
            f"row {row}",
        )
    return Attribute(_unquoted(tokens[0]), _KINDS[tokens[1].lower()])


def _split_line(line: str, row: int, reading: Reading) -> list[str]:
    """Split on commas and spaces alike, as Weka does. Quoted tokens keep their quotes."""
    if not _SPECIAL.search(line):
        return line.replace(",", " ").split()
    tokens = []
    for found in _TOKEN.finditer(line):
        if found[0] in ("'", '"'):
            raise reading.error("a quotation mark is never closed. Close it on the same line.", f"row {row}")
        if not found[0].startswith("%"):
            tokens.append(found[0])
    return tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return "" if token == "?" else token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1]).strip()


def _read_values(
    tokens: list[str], attributes: list[Attribute], place: str, reading: Reading
) -> tuple[list[str], bool]:
    """Give a dense or sparse record's cells, empty where missing, and say whether it has a weight."""
    weighted = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
    tokens = tokens[:-3] if weighted else tokens
    if tokens[0] == "{" and tokens[-1] == "}":
        return _sparse_values(tokens[1:-1], attributes, place, reading), weighted
    if len(tokens) != len(attributes) or "{" in tokens or "}" in tokens:
        raise reading.error(
            f"it has {len(tokens)} values for {len(attributes)} attributes. Write ? for a missing value, and "
            "put quotes round one that has spaces, commas or braces.",
            place,
        )
    return [_unquoted(token) for token in tokens], weighted


def _sparse_values(tokens: list[str], attributes: list[Attribute], place: str, reading: Reading) -> list[str]:
    values = [a.levels[0] if a.levels else "0" if a.kind == "numeric" else "" for a in attributes]
    indices = [int(token) if token.isdecimal() and len(token) < 10 else len(values) for token in tokens[::2]]
    if len(tokens) % 2 or len(set(indices)) < len(indices) or max(indices, default=0) >= len(values):
        raise reading.error(
            f"a sparse record is {{index value, ...}}, with each index from 0 to {len(values) - 1} "
            "once at most.",
            place,
        )
    for index, token in zip(indices, tokens[1::2], strict=True):
        values[index] = _unquoted(token)
    return values

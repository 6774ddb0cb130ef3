"""The grammar of Weka's ARFF. SciPy's reader drops cells unseen, and liac-arff reads no relations."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from milrun.data.tables.instances import Request, quoted

Lines = Iterator[tuple[int, str]]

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


def read_declarations(lines: Lines, request: Request) -> list[Attribute]:
    """Read up to and including @data."""
    outer: list[Attribute] = []
    current = outer
    for row, line in lines:
        if not (tokens := split_line(line, row, request)):
            continue
        keyword = tokens[0].lower()
        if keyword == "@attribute":
            current.append(attribute := _attribute(tokens[1:], row, request))
            if attribute.kind == "relational":
                if sum(other.kind == "relational" for other in outer) > 1 or current is not outer:
                    raise request.error(
                        "only one relational attribute can be read. Remove this.", f"row {row}"
                    )
                current = attribute.members
        elif keyword == "@end" and current is not outer and current:
            current = outer
        elif keyword == "@data" and current is outer and outer and len(tokens) == 1:
            return outer
        elif keyword != "@relation":
            expected = "@attribute or @data" if current is outer else "@attribute or @end"
            raise request.error(
                f"{quoted(line.strip())} is out of place: ARFF needs {expected}.", f"row {row}"
            )
    raise request.error("there is no @data line. The file is cut short, or is not ARFF.")


def _attribute(tokens: list[str], row: int, request: Request) -> Attribute:
    if len(tokens) > 3 and tokens[1] == "{" and tokens[-1] == "}":
        return Attribute(unquoted(tokens[0]), "nominal", tuple(dict.fromkeys(map(unquoted, tokens[2:-1]))))
    if len(tokens) < 2 or tokens[1].lower() not in _KINDS:
        raise request.error(
            "an attribute needs a name, in quotes if it has spaces, and then a type: numeric, {a,b}, string, "
            "date or relational.",
            f"row {row}",
        )
    return Attribute(unquoted(tokens[0]), _KINDS[tokens[1].lower()])


def split_line(line: str, row: int, request: Request) -> list[str]:
    """As in Weka, commas and spaces both separate. Quoted tokens keep their quotes."""
    if not _SPECIAL.search(line):
        return line.replace(",", " ").split()
    tokens = []
    for found in _TOKEN.finditer(line):
        if found[0] in ("'", '"'):
            raise request.error("a quotation mark is never closed. Close it on the same line.", f"row {row}")
        if not found[0].startswith("%"):
            tokens.append(found[0])
    return tokens


def unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return "" if token == "?" else token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1]).strip()


def read_values(
    tokens: list[str], attributes: list[Attribute], place: str, request: Request
) -> tuple[list[str], bool]:
    """A dense or sparse record's value of each attribute, empty if missing, and whether it has a weight."""
    weighted = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
    tokens = tokens[:-3] if weighted else tokens
    if tokens[0] == "{" and tokens[-1] == "}":
        return _sparse_values(tokens[1:-1], attributes, place, request), weighted
    if len(tokens) != len(attributes) or "{" in tokens or "}" in tokens:
        raise request.error(
            f"it has {len(tokens)} values for {len(attributes)} attributes. Write ? for a missing value, and "
            "put quotes round one that has spaces, commas or braces.",
            place,
        )
    return [unquoted(token) for token in tokens], weighted


def _sparse_values(tokens: list[str], attributes: list[Attribute], place: str, request: Request) -> list[str]:
    values = [a.levels[0] if a.levels else "0" if a.kind == "numeric" else "" for a in attributes]
    indices = [int(token) if token.isdecimal() and len(token) < 10 else len(values) for token in tokens[::2]]
    if len(tokens) % 2 or len(set(indices)) < len(indices) or max(indices, default=0) >= len(values):
        raise request.error(
            f"a sparse record is {{index value, ...}}, with each index from 0 to {len(values) - 1} "
            "once at most.",
            place,
        )
    for index, token in zip(indices, tokens[1::2], strict=True):
        values[index] = unquoted(token)
    return values

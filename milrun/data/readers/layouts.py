"""UCI's layout for a table with no header, and the other layouts that must not be taken for it."""

import re
from collections.abc import Sequence
from itertools import groupby, takewhile

from milrun.data.readers.header import Records
from milrun.data.readers.numbers import MISSING, is_number
from milrun.data.spec import option
from milrun.data.tables.instances import Columns, Request, quoted

UCI = "UCI .data"

_FEWEST_ROWS = 8  # In fewer, whole numbers can look like bags and their labels by chance.
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_PAIR = re.compile(r"\d+:[-+]?[\d.]+([eE][-+]?\d+)?")
_CLOCK = re.compile(r"\d\d?:\d\d(\.\d+)?")


def uci_columns(names: tuple[str, ...], body: Records, request: Request) -> Columns:
    """With no header, the class is last, and a first column of text names the bags."""
    if any(names) or (request.like and request.like.format == UCI):
        return Columns(names)
    rows = [[cell.strip() for cell in record] for record in body if "".join(record).strip()]
    first = rows[0][0] if rows else ""
    implied = Columns(names, bag=None if is_number(first) or first in MISSING else 0, label=len(names) - 1)
    columns = list(zip(*(row[: len(names)] for row in rows if len(row) >= len(names)), strict=True))
    if len(columns) > 3:
        _refuse_leading_roles(columns, implied, request)
    if columns and request.spec.label is None and (request.spec.task or request.spec.time) is None:
        _refuse_measured_class(columns, request)
    return implied


def refuse_sparse_pairs(head: Records, request: Request) -> None:
    """Cells such as 3:0.5 would be taken for text, and left out or made classes."""
    rows = [cells for record in head if (cells := " ".join(record[-8:]).split()) and cells[0][0] != "#"]
    pairs = [list(takewhile(_PAIR.fullmatch, reversed(cells))) for cells in rows]
    pairs = [[] if all(map(_CLOCK.fullmatch, own)) else own for own in pairs]
    # Under a header, a column or two of them may be ratios.
    fewest = 1 if pairs and pairs[0] else 3
    if 2 * len(sparse := [own for own in pairs if len(own) >= fewest]) > len(rows):
        raise request.error(
            f"its features are index:value cells, such as {quoted(sparse[0][-1])}, which a table cannot "
            "have. Give each feature a column, or save it with the ending .svm and lines of the form "
            "`instance:bag:label index:value index:value`."
        )


def _refuse_leading_roles(columns: Sequence[Sequence[str]], implied: Columns, request: Request) -> None:
    """Other collections start each row with instance,bag,label, or label,bag, or bag,label."""
    spec, has_ids = request.spec, not _repeats(columns[0]) and _may_be_names(columns[0])
    for bag, label in [(1, 2)] if has_ids else [(1, 0), (0, 1)]:
        if spec.label is not None and (spec.bag is not None or str(spec.label) != str(label + 1)):
            return
        bags, labels = columns[bag], columns[label]
        if not (_repeats(bags) and _may_be_names(bags) and _may_be_names(labels)):
            continue
        enough = len(bags) >= max(_FEWEST_ROWS, 1.25 * len(set(bags)))
        if has_ids:
            in_runs = len(list(groupby(bags))) == len(set(bags))
            found = not is_number(bags[0]) or (enough and (in_runs or _names_classes(bags, labels)))
        else:
            found = enough and _names_classes(bags, labels) and not _decides(bags, columns[-1])
            found = found and (implied.bag != bag or len(set(columns[-1])) > 2)
        if found:
            raise request.error(
                f"with no header, a .data file has its class last, but here column {bag + 1} repeats as the "
                f"names of bags do{', while column 1 never does' if has_ids else ''}. If column {label + 1} "
                f"is their label, add --bag {bag + 1} --label {label + 1}{' --drop 1' if has_ids else ''}. "
                f"If the class is last, add {option('label', len(columns))}."
            )


def _refuse_measured_class(columns: Sequence[Sequence[str]], request: Request) -> None:
    if "label" not in request.optional and not _may_be_names(columns[-1]) and len(set(columns[-1])) > 10:
        raise request.error(
            "with no header, a .data file has its class last, but here the last column holds measurements. "
            f"Name the labels' column by its position, as in {option('label', 1)}."
        )


def _repeats(cells: Sequence[str]) -> bool:
    return len(set(cells)) < len(cells)


def _may_be_names(cells: Sequence[str]) -> bool:
    return not any(map(_FRACTION.fullmatch, cells))


def _decides(keys: Sequence[str], values: Sequence[str]) -> bool:
    return len(set(zip(keys, values, strict=True))) == len(set(keys))


def _names_classes(bags: Sequence[str], labels: Sequence[str]) -> bool:
    return _decides(bags, labels) and len(set(bags)) > max(2, len(set(labels)))

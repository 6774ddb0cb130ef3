"""The layouts of a .data file with no header that must not be taken for UCI's, whose class is last."""

import re
from collections.abc import Sequence
from itertools import groupby

from milrun.data.read.numbers import is_number
from milrun.data.read.table import RawTable
from milrun.data.spec import DataSpec, option

_ROWS_SEEN = 100
_FEWEST_ROWS = 8  # In fewer, whole numbers can look like bags and their labels by chance.
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")


def refuse_other_layouts(table: RawTable, spec: DataSpec, needs_label: bool) -> None:
    """Refuse a .data file whose first columns name bags and labels, or whose last holds measurements."""
    if not table.settings.get("uci"):
        return
    width = len(table.columns)
    # Only the first three columns and the last can have a role in any of these layouts.
    columns = [table.text(p)[:_ROWS_SEEN].tolist() for p in sorted({*range(min(width, 3)), width - 1})]
    if width > 3:
        _refuse_leading_roles(columns, table, spec)
    if needs_label and spec.label is None and (spec.task or spec.time) is None:
        _refuse_measured_class(columns, table)


def _refuse_leading_roles(columns: Sequence[Sequence[str]], table: RawTable, spec: DataSpec) -> None:
    """Other collections start each row with instance,bag,label, or label,bag, or bag,label."""
    has_ids = not _repeats(columns[0]) and _may_be_names(columns[0])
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
            found = found and (table.columns[bag].hint != "bag" or len(set(columns[-1])) > 2)
        if found:
            raise table.error(
                f"with no header, a .data file has its class last, but here column {bag + 1} repeats as the "
                f"names of bags do{', while column 1 never does' if has_ids else ''}. If column {label + 1} "
                f"is their label, add --bag {bag + 1} --label {label + 1}{' --drop 1' if has_ids else ''}. "
                f"If the class is last, add {option('label', len(table.columns))}."
            )


def _refuse_measured_class(columns: Sequence[Sequence[str]], table: RawTable) -> None:
    if not _may_be_names(columns[-1]) and len(set(columns[-1])) > 10:
        raise table.error(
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

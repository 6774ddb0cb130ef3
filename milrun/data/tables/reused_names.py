"""Different bags under one name, as when training and test bags are each numbered from 0."""

import numpy as np

from milrun.core.arrays import Ints
from milrun.data.spec import option
from milrun.data.tables.cells import value_of_each
from milrun.data.tables.columns import dropped_names
from milrun.data.tables.instances import InstanceTable, Request, as_texts, encode, listed, quoted
from milrun.data.tables.names import is_split_name, name_key

_REMEDY = "If they are different bags, give them different names, such as train_0 and test_0."


def check_reused_names(table: InstanceTable, ids: list[str], owners: Ints, request: Request) -> None:
    """Refuses where merging the bags would change a label, and otherwise warns."""
    if "bag" not in table.texts:
        return
    labels = encode(table.texts["label"])[1] if "label" in table.texts else np.zeros_like(owners)
    for name, parts in _split_columns(table).items():
        if name_key(name) in dropped_names(request) or not len(merged := _varying(parts, owners)):
            continue
        problem = (
            f"Bags have rows under several values of column '{name}', which would be merged "
            f"({len(merged):,}): {listed(quoted(ids[bag]) for bag in merged)}. {_REMEDY} If not, use "
            f"{option('drop', name)}."
        )
        pieces = np.unique(owners * (parts.max() + 1) + parts, return_inverse=True)[1]
        if len(_varying(labels, owners)) and value_of_each(pieces, labels) is not None:
            raise request.error(problem)
        request.warn(problem)
        return
    adjacent = np.diff(owners) == 0
    in_runs = 2 * adjacent.sum() >= len(owners) and not np.diff(labels)[adjacent].any()
    if in_runs and len(mixed := _varying(labels, owners)):
        request.warn(
            f"Names come back further on with another label, and are read as one bag each ({len(mixed):,}): "
            f"{listed(quoted(ids[bag]) for bag in mixed)}. {_REMEDY}"
        )


def _split_columns(table: InstanceTable) -> dict[str, Ints]:
    """Each row's value, as a code."""
    return {name: encode(as_texts(cells))[1] for name, cells in table.others.items() if is_split_name(name)}


def _varying(codes: Ints, owners: Ints) -> Ints:
    """The bags whose rows differ."""
    of_bag = np.empty(owners.max() + 1, codes.dtype)
    of_bag[owners] = codes
    return np.unique(owners[of_bag[owners] != codes])

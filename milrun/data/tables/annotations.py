"""What a file says of each instance besides its features: its position, and its own label."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints
from milrun.core.bags import COORDS, INSTANCE_LABELS
from milrun.core.class_order import order_classes, plainly_positive
from milrun.data.tables.cells import likely_means_nothing, loose_number
from milrun.data.tables.instances import InstanceTable, Request, encode, listed, quoted
from milrun.data.tables.roster import role_cells

UNKNOWN = -1


def annotations_of(
    table: InstanceTable, rows: Ints, classes: tuple[str, ...], request: Request
) -> dict[str, NDArray[Any]]:
    """For these rows of the table."""
    found = {}
    if (coords := coords_of(table, request)) is not None:
        found[COORDS] = coords[rows]
    if "instance_label" in table.texts:
        texts, codes = encode(table.texts["instance_label"])
        if truth := truth_of(texts, classes, table.header("instance_label"), request):
            found[INSTANCE_LABELS] = np.array([truth[text] for text in texts], dtype=np.int8)[codes[rows]]
    return found


def coords_of(table: InstanceTable, request: Request) -> NDArray[Any] | None:
    if table.coords is not None or not {"x", "y"} <= table.texts.keys():
        return table.coords
    axes = []
    for role in ("x", "y"):
        cells = role_cells(table, role, np.arange(len(table.values)), request)
        numbers = cells.numbers(request)
        if np.isnan(numbers).any():
            cell = cells.first_with(np.isnan(numbers))
            raise cells.error(
                f"the position {quoted(cells.text(cell))} is not a number. Mend the cell.", cell
            )
        axes.append(numbers[cells.codes])
    return as_coords(np.column_stack(axes))


def as_coords(array: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers stay whole, in a type wide enough to compute with."""
    values = array.astype(np.float64)
    whole = np.abs(values).max(initial=0) < 2**53 and not (values % 1).any()
    return values.astype(np.int64) if whole else values


def truth_of(
    texts: Iterable[str], classes: tuple[str, ...], header: str, request: Request
) -> dict[str, int] | None:
    """For each text of a column of instances' labels: 1 if it is telling, 0 if not, or UNKNOWN."""
    meanings = {text: _meaning(text) for text in texts}
    values = set(meanings.values()) - {None}
    if 0 in values:  # Beside 0, a negative number stands for no label.
        values = {value for value in values if not (isinstance(value, float) and value < 0)}
    telling = _telling(values, [_meaning(name) for name in classes])
    if telling is not None:
        return {
            text: int(value in telling) if value in values else UNKNOWN for text, value in meanings.items()
        }
    if values:
        problem = (
            f"'{header}' holds {listed(map(quoted, meanings))}, so which instances are telling is unclear. "
            "Write 1 for those, 0 for the others, and nothing where it is not known."
        )
        if request.spec.instance_label is not None and not request.like:
            raise request.error(problem)
        request.caution(f"The instances' labels are not used: {problem}")
    return None


def _meaning(text: str) -> float | str | None:
    if likely_means_nothing(text):
        return None
    number = {"true": 1.0, "false": 0.0}.get(text.casefold(), loose_number(text))
    return text.casefold() if number is None else number


def _telling(values: set[Any], classes: list[Any]) -> set[Any] | None:
    """The values that mark evidence for the positive class."""
    if not values:
        return None
    if all(isinstance(value, float) for value in values):
        if len(classes) == 2 and values <= set(classes):
            return {classes[1]}
        whole = all(value.is_integer() for value in values)
        return (
            {value for value in values if value > 0}
            if whole and (min(values) <= 0 or values == {1})
            else None
        )
    if len(classes) == 2 and (classes[1] in values or values == {classes[0]}):
        return {classes[1]}
    pair = order_classes(sorted(map(str, values)))
    return {pair[1]} if len(pair) == 2 and plainly_positive(*pair) else None

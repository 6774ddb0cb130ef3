"""What a file says of each instance besides its features: its position, its own label and its name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints
from milrun.core.bags import COORDS, IMAGE_IDS, INSTANCE_LABELS, INSTANCE_NAMES, instance_column
from milrun.core.class_order import plainly_positive
from milrun.core.errors import suggest
from milrun.core.vocabulary import LIKELY_GAP
from milrun.data.cells import encode, loose_number
from milrun.data.instance_rows import InstanceRows
from milrun.data.journal import Journal
from milrun.data.read.bag_arrays import UNKNOWN, as_coords
from milrun.data.read.reading import listed, quoted
from milrun.data.schema import Columns, Schema


@dataclass(frozen=True)
class AnnotatedColumns:
    """The positions of the columns that go with the instances."""

    coords: tuple[int, ...]
    truth: tuple[int, Mapping[str, int]] | None  # The instances' labels, and what each of their texts means.
    texts: Mapping[str, int]  # By the annotation's name.

    def read(self, instances: InstanceRows, rows: Ints) -> dict[str, NDArray[Any]]:
        """The annotations of these instances, for bags that are held in memory."""
        found = {name: _names(instances, position)[rows] for name, position in self.texts.items()}
        if self.coords:
            axes = [_axis(instances, position, rows) for position in self.coords]
            found[COORDS] = as_coords(np.column_stack(axes))
        if self.truth:
            position, meanings = self.truth
            texts, codes = encode(instances.text(position)[rows])
            found[INSTANCE_LABELS] = np.array([meanings.get(text, UNKNOWN) for text in texts], np.int8)[codes]
        return found


def annotated_columns(
    schema: Schema, instances: InstanceRows, columns: Columns, asked: Sequence[str], journal: Journal
) -> AnnotatedColumns:
    """Find the columns that go with the instances. `asked` names more to keep, such as a cell's type."""
    headers, texts = instances.headers, {}
    hinted = [column.position for column in instances.table.columns if column.hint == "instance_name"]
    for name, role, usual in ((INSTANCE_NAMES, "instance_name", hinted), (IMAGE_IDS, "image", [])):
        if found := [*headers.named(schema.roles.get(role, "")), *usual]:
            texts[name] = found[0]
    for header in asked:
        if not (found := headers.find(header)):
            described = [
                column.name for column in instances.table.columns if column.name and not column.matrix
            ]
            raise journal.error(
                f"the instances have no column '{header}'. {suggest(header, described or headers.names)}"
            )
        texts[instance_column(header)] = found[0]
    truth = None
    if (position := columns.instance_label) is not None:
        held = instances.distinct(position)
        if meanings := telling_labels(sorted(held), schema.classes):
            truth = position, meanings
        elif meanings is None:
            journal.note(
                "instance-labels-unused",
                f"The instances' labels are not used: {unclear_labels(columns.header(position), held)}",
            )
    return AnnotatedColumns(_coords(instances, columns, journal), truth, texts)


def telling_labels(texts: Iterable[str], classes: Sequence[str]) -> dict[str, int] | None:
    """Give 1 for each text that marks a telling instance and 0 for the others, or None if that is unclear.

    Texts that stand for no label are left out.
    """
    meanings = {text: _meaning(text) for text in texts if text not in LIKELY_GAP}
    if 0 in meanings.values():  # Beside 0, a negative number stands for no label.
        meanings = {text: value for text, value in meanings.items() if isinstance(value, str) or value >= 0}
    telling = _telling(set(meanings.values()), list(map(_meaning, classes))) if meanings else set()
    return None if telling is None else {text: int(value in telling) for text, value in meanings.items()}


def unclear_labels(header: str, texts: Iterable[str]) -> str:
    return (
        f"'{header}' holds {listed(map(quoted, sorted(texts)))}, so which instances are telling is unclear. "
        "Write 1 for those, 0 for the others, and nothing where it is not known."
    )


def _meaning(text: str) -> float | str:
    number = {"true": 1.0, "false": 0.0}.get(text.casefold(), loose_number(text))
    return text.casefold() if number is None else number


def _telling(values: set[Any], classes: list[Any]) -> set[Any] | None:
    """The values that mark a telling instance: the positive class, numbers above 0, or a plain yes."""
    if all(isinstance(value, float) for value in values):
        if len(classes) == 2 and values <= set(classes):
            return {classes[1]}
        is_plain = all(value.is_integer() for value in values) and (min(values) <= 0 or values == {1})
        return {value for value in values if value > 0} if is_plain else None
    if len(classes) == 2 and (classes[1] in values or values == {classes[0]}):
        return {classes[1]}
    positive = plainly_positive(*sorted(map(str, values))) if len(values) == 2 else None
    return {positive} if positive else None


def _coords(instances: InstanceRows, columns: Columns, journal: Journal) -> tuple[int, ...]:
    if why := instances.unfitting.get("coords"):
        journal.note("positions-unused", f"Positions are not used. {why}")
    if columns.x is None or columns.y is None:
        return ()
    lacking = (
        [*instances.files.lacking(columns.x), *instances.files.lacking(columns.y)] if instances.files else []
    )
    if lacking and not why:
        names = listed(dict.fromkeys(Path(title).name for title in lacking))
        journal.note("positions-unused", f"Positions are not used, as these files have none: {names}.")
    return () if lacking else (columns.x, columns.y)


def _axis(instances: InstanceRows, position: int, rows: Ints) -> NDArray[np.float64]:
    table, numbers = instances.table, instances.numbers(position)[rows]
    if not table.columns[position].is_array and (broken := ~np.isfinite(numbers)).any():
        row = int(rows[broken].min())
        cell = quoted(table.text(position)[row])
        raise table.error(f"the position {cell} is not a number. Mend the cell.", table.place(row, position))
    return numbers


def _names(instances: InstanceRows, position: int) -> NDArray[Any]:
    """A column as text. Whole numbers are spelt directly, which saves reading a large table again."""
    if not instances.on_disk and position in instances.table.slots:
        numbers = instances.numbers(position)
        if (np.abs(numbers) < 2**53).all() and not (numbers % 1).any():
            return np.fromiter(map(str, numbers.astype(np.int64).tolist()), object, len(numbers))
    return instances.text(position)

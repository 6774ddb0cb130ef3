"""From blocks of cells to a table of instances: the one pipeline for every format that has columns."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.data.limits import check_shape
from milrun.data.readers.header import too_many_cells
from milrun.data.readers.numbers import MISSING, parse_column
from milrun.data.tables.instances import Columns, Feature, InstanceTable, Request, as_text, listed, quoted
from milrun.data.tables.others import OtherColumns

_BLOCK_CELLS = 2_000_000
_MOST_CELLS_AHEAD = 125_000_000


def block_rows(width: int) -> int:
    """How many rows to convert at a time, so that cells as text never take much memory."""
    return max(256, _BLOCK_CELLS // max(width, 1))


def from_frames(
    kind: str,
    frames: Iterable[pd.DataFrame],
    columns: Columns,
    request: Request,
    mark: str = ".",
    expected_rows: int = 0,
) -> InstanceTable:
    """Each frame has the file's row numbers as its index, and a column for each of `columns`, in order."""
    gathered = _Gatherer(columns, request, mark, expected_rows)
    for frame in frames:
        gathered.add(frame)
    if not gathered.count:
        raise request.error("it has no rows of data.")
    gathered.resize(gathered.count)
    if encoded := [columns.title(position) for position in columns.features if position in columns.nominal]:
        request.note(f"One-hot encoded, as nominal: {listed(encoded)}.")
    return InstanceTable(
        kind,
        gathered.values,
        gathered.features,
        np.concatenate(gathered.rows),
        dict(gathered.texts),
        columns,
        others=gathered.others.joined(),
    )


def from_records(records: list[list[Any]], rows: Iterable[int], width: int) -> pd.DataFrame:
    cells = np.full((len(records), max([width, *map(len, records)])), None, dtype=object)
    for k, record in enumerate(records):
        cells[k, : len(record)] = record
    return pd.DataFrame(cells, index=list(rows), dtype=object)


class _Gatherer:
    def __init__(self, columns: Columns, request: Request, mark: str, expected_rows: int) -> None:
        self.columns, self.request, self.mark = columns, request, mark
        self.features: list[Feature] = []
        self.slots: dict[int, int] = {}  # Where each column's first feature is.
        for position in columns.features:
            name, self.slots[position] = columns.names[position], len(self.features)
            if position in columns.nominal:
                levels = columns.nominal[position]
                self.features += [Feature(f"{name}={level}", position, one_hot=True) for level in levels]
            else:
                self.features.append(Feature(name, position))
        # Room that is never written to costs nothing, and growing is slow.
        room = min(expected_rows, _MOST_CELLS_AHEAD // max(len(self.features), 1))
        self.values: Floats = np.empty((room, len(self.features)))
        self.rows: list[Ints] = []
        self.texts: dict[str, list[str]] = {role: [] for role in columns.roles}
        self.others = OtherColumns(columns)
        self.count = 0

    def add(self, frame: pd.DataFrame) -> None:
        check_shape(self.count + len(frame), len(self.features), self.request)
        frame = self._without_repeated_headers(frame)
        self._refuse_surplus(frame)
        rows = frame.index.to_numpy(np.intp)
        texts = {role: self._role_texts(frame, position) for role, position in self.columns.roles.items()}
        end = self.count + len(frame)
        if end > len(self.values):
            self.resize(max(end, self.count + self.count // 4))
        values = self.values[self.count : end]
        dtypes = frame.dtypes.tolist()
        typed = [
            p
            for p in self.slots
            if isinstance(dtypes[p], np.dtype) and dtypes[p].kind in "biuf" and p not in self.columns.nominal
        ]
        values[:, _as_slice([self.slots[p] for p in typed])] = frame.iloc[:, typed].to_numpy(np.float64)
        text_cells = {}
        for position in sorted(self.slots.keys() - set(typed)):
            if position in self.columns.nominal:
                self._encode(frame, position, values)
            elif (is_text := self._parse(frame, position, values)).any():
                text_cells[position] = is_text
        used = np.logical_or.reduce([np.zeros(len(frame), bool), *(cells != "" for cells in texts.values())])
        used |= np.logical_or.reduce([used, *text_cells.values()])
        used[~used] = ~np.isnan(values[~used]).all(axis=1)
        for position, is_text in text_cells.items():
            self._record_text(frame.iloc[:, position], position, is_text, used)
        for position in self.others.watched(text_cells, lambda p: self.values[: self.count, self.slots[p]]):
            self.others.add(position, _texts(frame.iloc[:, position])[used], texts.get("bag"), used)
        if not used.all():
            values[: used.sum()] = values[used]
        self.rows.append(rows[used])
        for role, cells in texts.items():
            self.texts[role] += cells[used].tolist()
        self.count += int(used.sum())

    def resize(self, n_rows: int) -> None:
        """In place, as joining blocks at the end would hold all the values twice. No view outlives `add`."""
        self.values.resize((n_rows, len(self.features)), refcheck=False)

    def _without_repeated_headers(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Files joined end to end have one each."""
        names = self.columns.names
        named = [p for p in (*reversed(self.columns.roles.values()), *list(self.slots)[:1]) if names[p]]
        repeated = np.full(len(frame), len(named) > 1)
        for position in named:
            repeated[repeated] = _texts(frame.iloc[:, position][repeated]) == names[position]
        if not repeated.any():
            return frame
        self.request.note("Rows that repeat the header are skipped.")
        return frame[~repeated]

    def _refuse_surplus(self, frame: pd.DataFrame) -> None:
        width = len(self.columns.names)
        for position in range(width, frame.shape[1]):
            if (filled := _texts(frame.iloc[:, position]) != "").any():
                raise too_many_cells(frame.index[filled.argmax()], width, self.request)

    def _role_texts(self, frame: pd.DataFrame, position: int) -> NDArray[Any]:
        texts = _texts(frame.iloc[:, position])
        if broken := [text for text in pd.unique(texts) if "\n" in text]:
            raise self.request.error(
                f"{quoted(broken[0])} runs over several lines. Close its quotation mark, or remove it.",
                self._place(frame, texts == broken[0], position),
            )
        return texts

    def _parse(self, frame: pd.DataFrame, position: int, values: Floats) -> Bools:
        """Fill in a column that the file holds as text, and say which of its cells are no numbers."""
        codes, cells = _factorize(frame.iloc[:, position])
        numbers = parse_column(cells, self.mark, self.request)
        values[:, self.slots[position]] = np.array(numbers, dtype=np.float64)[codes]
        return np.array([number is None for number in numbers])[codes]

    def _record_text(self, column: pd.Series, position: int, is_text: Bools, used: Bools) -> None:
        slot, first = self.slots[position], int(is_text.argmax())
        feature = self.features[slot]
        self.features[slot] = replace(
            feature,
            first_text=feature.first_text
            or (self.count + int(used[:first].sum()), as_text(column.iloc[first])),
            repeats=feature.repeats or bool(column[is_text].duplicated().any()),
        )

    def _encode(self, frame: pd.DataFrame, position: int, values: Floats) -> None:
        levels, texts = self.columns.nominal[position], _texts(frame.iloc[:, position])
        codes = pd.Index(levels, dtype=object).get_indexer(texts)
        missing = (codes < 0) & pd.Series(texts).isin(MISSING).to_numpy()
        if (unknown := (codes < 0) & ~missing).any():
            value, place = quoted(texts[unknown.argmax()]), self._place(frame, unknown, position)
            if not self.request.like:
                problem = (
                    f"{value} is not among the declared values: {listed(levels)}. Mend one or the other."
                )
                raise self.request.error(problem, place)
            self.request.note(
                f"A value that the training data lacks is encoded as zeros: {value} in {place}."
            )
        hot = values[:, self.slots[position] : self.slots[position] + len(levels)]
        hot[:] = codes[:, None] == np.arange(len(levels))
        hot[missing] = np.nan

    def _place(self, frame: pd.DataFrame, cells: Bools, position: int) -> str:
        return f"row {frame.index[cells.argmax()]}, {self.columns.title(position)}"


def _as_slice(positions: list[int]) -> slice | list[int]:
    """Copying to a slice is several times faster."""
    unbroken = positions and positions[-1] - positions[0] == len(positions) - 1
    return slice(positions[0], positions[-1] + 1) if unbroken else positions


def _factorize(column: pd.Series) -> tuple[Ints, list[Any]]:
    """Each cell's position among the distinct cells, the last of which is the empty one."""
    codes, distinct = pd.factorize(column)
    return codes, [*distinct.tolist(), ""]


def _texts(column: pd.Series) -> NDArray[Any]:
    codes, cells = _factorize(column)
    return np.array([as_text(cell) for cell in cells], dtype=object)[codes]

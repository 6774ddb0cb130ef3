"""From pandas frames to a `RawTable`: the one path for every format that has columns."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.data.read.limits import check_shape, check_width
from milrun.data.read.names import name_key
from milrun.data.read.numbers import MARKS, as_text, as_texts, decimal_mark, factorize, is_number, parse_cells
from milrun.data.read.reading import Reading
from milrun.data.read.table import Hint, RawColumn, RawTable, kind_of

_BLOCK_CELLS = 2_000_000
_MOST_CELLS_AHEAD = 125_000_000


def block_rows(width: int) -> int:
    """Give the number of rows to convert at a time, so that cells as text never take much memory."""
    return max(256, _BLOCK_CELLS // max(width, 1))


def named_columns(names: Iterable[str]) -> list[RawColumn]:
    return [RawColumn(name, position) for position, name in enumerate(names)]


def decide_decimal_mark(
    body: Iterable[Sequence[Any]],
    first_row: int,
    columns: list[RawColumn],
    reading: Reading,
    usual: str = ".",
) -> str:
    """Tell the table's decimal mark from its cells of text, and record it."""
    expected = reading.options.expected_among([column.name for column in columns])
    voters = [column for column in columns if column.position not in expected]

    def marked_cells() -> Iterator[tuple[str, str]]:
        for row, record in enumerate(body if voters else (), first_row):
            if _has_mark("".join(record[voters[0].position : voters[-1].position + 1])):
                present = (column for column in voters if column.position < len(record))
                marked = (column for column in present if _has_mark(record[column.position]))
                yield from ((record[column.position], f"row {row}, {column.title}") for column in marked)

    if (mark := decimal_mark(marked_cells(), reading, usual)) is not None:
        reading.settings["decimal"] = "comma" if mark == "," else "point"
    return mark or "."


def from_frames(
    kind: str,
    frames: Iterable[pd.DataFrame],
    columns: list[RawColumn],
    reading: Reading,
    *,
    expected_rows: int = 0,
    reread: Callable[[int], pd.Series] | None = None,
) -> RawTable:
    """Gather blocks of rows, whose index is the file's row numbers, without blank rows or repeated headers.

    `reread` gives a whole column as the file has it, with the same index.
    """
    gathered = _Gatherer(columns, reading, expected_rows)
    for frame in frames:
        gathered.add(frame)
    if not gathered.count and not reading.options.as_text:
        raise reading.no_instances()
    rows = np.concatenate(gathered.rows)
    cells = {position: _joined(blocks) for position, blocks in gathered.blocks.items()}
    gathered.resize(gathered.count)
    for position in gathered.stray_texts:
        is_all_text = np.isnan(gathered.values[:, gathered.slots[position]]).all()
        columns[position] = columns[position]._replace(kind="text" if is_all_text else "mixed")
    for position, column in cells.items():
        columns[position] = columns[position]._replace(kind=kind_of(column))
    if _has_row_names(columns, cells):
        columns[0] = columns[0]._replace(hint="instance_name", reason="the rows' names")
    exact = reread and (lambda position: cells_of(reread(position).loc[rows]))
    return RawTable(
        kind,
        reading,
        tuple(columns),
        rows,
        gathered.values,
        gathered.slots,
        cells,
        exact,
        gathered.stray_texts,
    )


def from_typed_columns(
    kind: str, named: Sequence[tuple[str, pd.Series]], index: Collection[int], reading: Reading
) -> RawTable:
    """Read whole columns that have types. Those at the positions in `index` are pandas' index."""
    if not named:
        raise reading.error("it has no columns.")
    check_shape(len(named[0][1]), len(named), reading)
    columns = named_columns(name for name, _ in named)
    for position in index:  # An index names rows, and measures nothing.
        cells = named[position][1]
        is_names = not pd.api.types.is_numeric_dtype(cells) and cells.is_unique
        hint: Hint = "instance_name" if is_names else "aside"
        columns[position] = columns[position]._replace(hint=hint, reason="the saved index")
    frame = pd.DataFrame({position: cells for position, (_, cells) in enumerate(named)}, copy=False)
    frame.index, step = pd.RangeIndex(1, len(frame) + 1), block_rows(len(named))
    blocks = (frame.iloc[first : first + step] for first in range(0, len(frame), step))
    return from_frames(
        kind, blocks, columns, reading, expected_rows=len(frame), reread=lambda p: frame.iloc[:, p]
    )


def read_dataframe(frame: pd.DataFrame, reading: Reading) -> RawTable:
    """Read a DataFrame as its Parquet file is read: an index that says anything follows the columns."""
    is_unnamed = isinstance(frame.columns, pd.RangeIndex) and frame.columns.start == 0
    named: list[tuple[str, pd.Series]] = []
    plain = frame.copy(deep=False)
    plain.index = pd.RangeIndex(len(frame))
    for header, cells in plain.items():
        parts = header if isinstance(header, tuple) else [header]
        name = "" if is_unnamed else "_".join(filter(None, map(as_text, parts)))
        with reading.parsing("a table"):
            named += _spread(name, cells, reading).items()
    index = []
    for level, header in enumerate(frame.index.names):
        if (header is not None or not isinstance(frame.index, pd.RangeIndex)) and header not in frame.columns:
            index.append(len(named))
            named.append((as_text(header), pd.Series(frame.index.get_level_values(level))))
    return from_typed_columns("a DataFrame", named, index, reading)


def _spread(name: str, cells: pd.Series, reading: Reading) -> dict[str, pd.Series]:
    """Give the plain columns that one of a DataFrame's columns makes. Vectors of one length make several."""
    if isinstance(cells.dtype, pd.SparseDtype):
        return {name: cells.sparse.to_dense()}
    if cells.dtype != object or not any(map(pd.api.types.is_list_like, cells)):
        return {name: cells}
    shapes = {np.shape(cell) if isinstance(cell, list | np.ndarray) else () for cell in cells}
    if len(shapes) == 1 and len(shape := shapes.pop()) == 1 and shape[0]:
        return columns_of_vectors(name, np.stack(cells))
    return set_aside_or_refuse(name, len(cells), reading)


def columns_of_vectors(name: str, matrix: NDArray[Any]) -> dict[str, pd.Series]:
    return {f"{name}[{k}]": pd.Series(matrix[:, k], copy=False) for k in range(matrix.shape[1])}


def set_aside_or_refuse(name: str, n_rows: int, reading: Reading) -> dict[str, pd.Series]:
    """Deal with a column whose cells hold several values. If it can be done without, it is read as gaps."""
    if name_key(name) in reading.options.expected_names or reading.options.as_text or not n_rows:
        return {name: pd.Series(np.full(n_rows, np.nan))}
    raise reading.error(
        "its cells are not numbers, texts or lists of one length. If each is a bag, give each instance a "
        f"row, as pandas' `explode` does. Or leave it out with --drop {name!r}.",
        f"column '{name}'",
    )


def frame_of(records: Sequence[Sequence[Any]], rows: Iterable[int], width: int) -> pd.DataFrame:
    """Make a block of rows from lists of cells, which may differ in length."""
    cells = np.full((len(records), max([width, *map(len, records)])), None, dtype=object)
    for k, record in enumerate(records):
        cells[k, : len(record)] = record
    return pd.DataFrame(cells, index=list(rows), dtype=object)


def cells_of(column: pd.Series) -> NDArray[Any]:
    """Give a column as NumPy's numbers, or else as objects. Long whole numbers beside a gap stay exact."""
    values = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    if column.dtype == object or _is_plain_number(column.dtype):
        return column.to_numpy()
    if values.kind == "f":
        return column.astype(values).to_numpy(getattr(values, "numpy_dtype", values), na_value=np.nan)
    return column.astype(object).to_numpy()


def too_many_cells(row: int, width: int, reading: Reading) -> Exception:
    return reading.error(
        f"it has more cells than the table's {width} columns. Remove the surplus, give every column a "
        "header, or put quotes round a cell that holds the separator.",
        f"row {row}",
    )


class _Gatherer:
    """Collects the columns of plain numbers in one matrix, and the cells of the others in blocks."""

    def __init__(self, columns: list[RawColumn], reading: Reading, expected_rows: int) -> None:
        check_width(len(columns), reading)
        self.columns, self.reading, self.expected_rows = columns, reading, expected_rows
        self.mark = MARKS[reading.settings.get("decimal") or reading.options.decimal or "point"]
        apart = reading.options.expected_among([column.name for column in columns])
        apart |= {
            column.position for column in columns if column.levels or column.hint not in ("", "feature")
        }
        self.blocks: dict[int, list[NDArray[Any]]] = {position: [] for position in sorted(apart)}
        self.slots: dict[int, int] = {}
        self.values: Floats = np.empty((0, 0))
        self.stray_texts: dict[int, tuple[int, str]] = {}
        self.rows: list[Ints] = [np.empty(0, np.intp)]
        self.count = 0

    def add(self, frame: pd.DataFrame) -> None:
        check_shape(self.count + len(frame), len(self.columns), self.reading)
        frame = self._without_repeated_headers(frame)
        self._refuse_surplus(frame)
        dtypes = frame.dtypes.tolist()
        candidates = [p for p in range(len(self.columns)) if p not in self.blocks]
        if not self.count:
            untyped = (p for p in candidates if not _is_plain_number(dtypes[p]))
            self._lay_out(candidates, {p for p in untyped if self._has_text(frame.iloc[:, p])})
        parsed = {p: self._parse(frame.iloc[:, p]) for p in self.slots if not _is_plain_number(dtypes[p])}
        end = self.count + len(frame)
        if end > len(self.values):
            self.resize(max(end, self.count + self.count // 4))
        values = self.values[self.count : end]
        typed = [p for p in self.slots if p not in parsed]
        values[:, _as_slice([self.slots[p] for p in typed])] = frame.iloc[:, typed].to_numpy(np.float64)
        for position, (numbers, _) in parsed.items():
            values[:, self.slots[position]] = numbers
        cells = {position: cells_of(frame.iloc[:, position]) for position in self.blocks}
        used = _filled_rows(values, cells.values(), [is_text for _, is_text in parsed.values()])
        for position, (_, is_text) in parsed.items():
            if is_text.any() and position not in self.stray_texts:
                row = int(is_text.argmax())
                self.stray_texts[position] = (
                    self.count + int(used[:row].sum()),
                    as_text(frame.iat[row, position]),
                )
        if not used.all():
            values[: used.sum()] = values[used]
        for position, column in cells.items():
            self.blocks[position].append(column[used])
        self.rows.append(frame.index.to_numpy(np.intp)[used])
        self.count += int(used.sum())

    def resize(self, n_rows: int) -> None:
        """Resize in place, as joining blocks would hold all the values twice. No view outlives `add`."""
        self.values.resize((n_rows, len(self.slots)), refcheck=False)

    def _lay_out(self, candidates: list[int], with_text: set[int]) -> None:
        """Give a place in the matrix to each column that has no text in the first block."""
        self.blocks |= {position: [] for position in with_text}
        self.slots = {p: slot for slot, p in enumerate(p for p in candidates if p not in with_text)}
        # Room that is never written to costs nothing, and growing is slow.
        room = min(self.expected_rows, _MOST_CELLS_AHEAD // max(len(self.slots), 1))
        self.values = np.empty((room, len(self.slots)))

    def _has_text(self, column: pd.Series) -> bool:
        """The first cells show it for most columns, which saves parsing a million names."""
        return any(self._parse(part)[1].any() for part in (column.iloc[:20], column))

    def _parse(self, column: pd.Series) -> tuple[Floats, Bools]:
        """Give a column's numbers, and mark its cells of text."""
        with self.reading.parsing("a table of numbers and text"):
            codes, distinct = factorize(cells_of(column))
        numbers = parse_cells(distinct, self.mark, self.reading)
        return np.array(numbers, dtype=np.float64)[codes], np.array([n is None for n in numbers])[codes]

    def _without_repeated_headers(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Files that were joined end to end have a header each."""
        named = [column for column in self.columns if column.name]
        if len(named) < 2 or all(is_number(column.name) for column in named):
            return frame
        repeated = np.ones(len(frame), dtype=bool)
        for column in named:
            cells = cells_of(frame.iloc[:, column.position])[repeated]
            if cells.dtype == object:
                codes, distinct = factorize(cells)
                is_header = np.array(
                    [" ".join(as_text(cell).removeprefix("# ").split()) == column.name for cell in distinct]
                )
                repeated[repeated] = is_header[codes]
            else:
                repeated[repeated] = (
                    is_number(column.name) and cells == parse_cells([column.name], self.mark, self.reading)[0]
                )
            if not repeated.any():
                return frame
        self.reading.note("header-repeated", "Rows that repeat the header are skipped.")
        return frame[~repeated]

    def _refuse_surplus(self, frame: pd.DataFrame) -> None:
        for position in range(len(self.columns), frame.shape[1]):
            if (filled := as_texts(cells_of(frame.iloc[:, position])) != "").any():
                raise too_many_cells(frame.index[filled.argmax()], len(self.columns), self.reading)


def _filled_rows(values: Floats, cells: Iterable[NDArray[Any]], strays: list[Bools]) -> Bools:
    """Mark the rows that hold anything. Each step looks only at those that still seem blank."""
    used = np.logical_or.reduce([~np.isnan(values[:, :1]).all(axis=1), *strays])
    used[~used] = ~np.isnan(values[~used]).all(axis=1)
    for column in cells:
        if not used.all():
            used[~used] = as_texts(column[~used]) != ""
    return used


def _has_row_names(columns: list[RawColumn], cells: dict[int, NDArray[Any]]) -> bool:
    """pandas and R write the rows' names as a first column with no header."""
    first = columns[0]
    is_unheaded = not first.name and not first.hint and any(column.name for column in columns)
    return is_unheaded and first.kind == "text" and 0 in cells and len(set(cells[0])) == len(cells[0])


def _joined(blocks: list[NDArray[Any]]) -> NDArray[Any]:
    alike = len({block.dtype for block in blocks}) == 1
    return np.concatenate(blocks, dtype=None if alike else object) if blocks else np.empty(0, object)


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _has_mark(text: str) -> bool:
    return "." in text or "," in text


def _as_slice(positions: list[int]) -> slice | list[int]:
    """Copying to a slice is several times faster than to a list of columns."""
    unbroken = positions and positions[-1] - positions[0] == len(positions) - 1
    return slice(positions[0], positions[-1] + 1) if unbroken else positions

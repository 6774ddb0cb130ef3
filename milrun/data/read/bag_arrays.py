"""A bag's file of arrays: what its header says, and reading one of its arrays when that is asked for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Ints
from milrun.core.bags import COORDS, INSTANCE_LABELS
from milrun.core.stamps import Stamp
from milrun.data.bag_files import FEATURES, BagFile
from milrun.data.read.array_files import Arrays, Unread, size_of
from milrun.data.read.arrays import find_layout
from milrun.data.read.declarations import DECLARING
from milrun.data.read.formats import open_arrays
from milrun.data.read.limits import check_file_size, check_memory
from milrun.data.read.numbers import as_text, as_texts
from milrun.data.read.padding import real_rows
from milrun.data.read.reading import Reading
from milrun.data.read.table import Kind, RawColumn, RawTable

UNKNOWN = -1  # An instance whose label is not known.


@dataclass(frozen=True)
class ArrayReader:
    """Reads a bag's features, or one of its annotations, from its file."""

    features: str
    columns: tuple[int, ...] | None = None  # Unless they are all, in order.
    padding: str | None = None
    coords: tuple[str, ...] = ()  # One array of pairs, or two vectors.
    instance_labels: str | None = None
    truth: Mapping[str, int] = field(default_factory=dict)  # What each instance label means.
    texts: tuple[tuple[str, str | None], ...] = ()  # The name and the array of each annotation of text.
    rows: str | None = None  # In hexadecimal, a bit for each row that is no padding, set if it is kept.

    def __call__(self, path: Path, name: str) -> NDArray[Any]:
        reading = Reading(str(path))
        with open_arrays(path, reading) as file:
            values = self._read(file.arrays, name)
            if self.padding is not None:
                values = values[_real_rows(file.arrays, self.features, self.padding, reading)]
        if self.rows is None:
            return values
        return values[
            np.unpackbits(np.frombuffer(bytes.fromhex(self.rows), np.uint8), count=len(values)).astype(bool)
        ]

    def _read(self, arrays: Arrays, name: str) -> NDArray[Any]:
        if name == FEATURES:
            return self._features(np.asarray(arrays[self.features]))
        if name == COORDS:
            pairs = [np.asarray(arrays[key]).reshape(-1, 2 // len(self.coords)) for key in self.coords]
            return as_coords(np.hstack(pairs))
        key = self.instance_labels if name == INSTANCE_LABELS else dict(self.texts)[name]
        n_rows = size_of(arrays[self.features]) // arrays[self.features].shape[-1]
        texts = np.full(n_rows, "", object) if key is None else as_texts(np.ravel(arrays[key]))
        if name == INSTANCE_LABELS:
            return np.array([self.truth.get(text, UNKNOWN) for text in texts], np.int8)
        return texts

    def _features(self, values: NDArray[Any]) -> NDArray[Any]:
        """Whole numbers take the narrowest kind of float that holds them exactly."""
        values = values.reshape(-1, values.shape[-1])
        width = min(np.result_type(values.dtype, np.float16).itemsize, 8)
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(
                values if self.columns is None else values[:, self.columns], f"f{width}"
            )


@dataclass(frozen=True, eq=False)
class BagHeader:
    """What is known of a bag's file without reading its features."""

    path: Path  # Absolute.
    stamp: Stamp  # Taken before the header was read.
    size: int
    features: str  # The array's name.
    width: int
    padding: str | None
    columns: tuple[RawColumn, ...]  # The features, and then the arrays with a value for each instance.
    constants: dict[str, str]  # The arrays and attributes of one value, such as the patient.
    unfitting: dict[str, str]
    declared: dict[str, Any]

    def text(self, position: int) -> NDArray[Any]:
        """Read one column as text."""
        column = self.columns[position]
        if column.is_array and not column.matrix:
            return self._reader(texts=(("cells", column.name),))(self.path, "cells")
        return as_texts(self._numbers(position))

    def sample(self, columns: Sequence[RawColumn], reading: Reading) -> RawTable:
        """Give this bag as a table that is read on demand. The cohort's columns start with its own."""
        features = cache(partial(self._reader(), self.path, FEATURES))
        return RawTable(
            "",
            reading,
            tuple(columns),
            np.arange(self.size) + 1,
            Unread((self.size, self.width), np.dtype(float), features),
            {position: position for position in range(self.width)},
            _CellsOnDisk(self, len(columns)),
            unfitting=self.unfitting,
        )

    def bag_file(
        self,
        features: Sequence[int | None],
        coords: Sequence[int | None],
        truth: tuple[int | None, Mapping[str, int]],
        texts: Mapping[str, int | None],
        rows: Ints | None,
    ) -> BagFile:
        """Make the bag from these of its columns and rows. A column that it lacks is given as None."""
        columns = tuple(position for position in features if position is not None and position < self.width)
        if len(columns) < len(features):
            raise Reading(str(self.path)).error(
                f"in a folder, only columns of '{self.features}' can be features. Add the others to it."
            )
        reader = self._reader(
            columns=None if columns == tuple(range(self.width)) else columns,
            coords=tuple(dict.fromkeys(filter(None, map(self._array_of, coords)))),
            instance_labels=self._array_of(truth[0]),
            truth=truth[1],
            texts=tuple((name, self._array_of(position)) for name, position in texts.items()),
            rows=None if rows is None else np.packbits(np.isin(np.arange(self.size), rows)).tobytes().hex(),
        )
        return BagFile(self.path, self.stamp, self.size if rows is None else len(rows), reader)

    def _array_of(self, position: int | None) -> str | None:
        if position is None:
            return None
        if not (column := self.columns[position]).is_array:
            raise Reading(str(self.path)).error(
                f"in a folder, {column.title} of '{self.features}' can only be a feature. Save it apart."
            )
        return column.matrix or column.name

    def _numbers(self, position: int) -> NDArray[Any]:
        column = self.columns[position]
        if column.is_array:  # Its name ends in [0] or [1].
            return self._reader(coords=(column.matrix,))(self.path, COORDS)[:, int(column.name[-2])]
        return self._reader(columns=(position,))(self.path, FEATURES)[:, 0]

    def _reader(self, **choices: Any) -> ArrayReader:
        return ArrayReader(self.features, padding=self.padding, **choices)


@dataclass(frozen=True, eq=False)
class _CellsOnDisk(Mapping[int, NDArray[Any]]):
    """The columns of a sample that follow its features, each read when it is asked for."""

    header: BagHeader
    n_columns: int

    def __getitem__(self, position: int) -> NDArray[Any]:
        if position not in self:
            raise KeyError(position)
        is_present = position < len(self.header.columns)
        return self.header.text(position) if is_present else np.full(self.header.size, "", object)

    def __contains__(self, position: object) -> bool:
        return position in range(self.header.width, self.n_columns)

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.header.width, self.n_columns))

    def __len__(self) -> int:
        return self.n_columns - self.header.width


def read_header(path: Path, reading: Reading) -> BagHeader:
    """Describe a bag's file. Its features are not read, unless a mask must be told from them."""
    try:
        stamp = Stamp.of(path)
    except OSError as error:
        raise reading.error(
            f"it cannot be opened ({error.strerror}). Mend the link, or remove it."
        ) from error
    if not stamp.size:
        raise reading.no_instances("the file is empty.")
    check_file_size(stamp.size, reading)
    with open_arrays(path, reading) as file:
        arrays, layout = file.arrays, find_layout(file, reading)
        check_memory(
            size_of(arrays[layout.features]) * arrays[layout.features].dtype.itemsize, "this bag", reading
        )
        ids = layout.array_for("bag")
        has_several_ids = ids and len(set(as_texts(np.ravel(arrays[ids])))) > 1
        if has_several_ids or (len(layout.shape) == 3 and layout.shape[0] > 1):
            raise reading.error("it holds several bags. In a folder, each file is one bag.")
        constants = {
            name: as_text(value) for name, value in file.attributes("").items() if name not in DECLARING
        }
        columns: list[RawColumn] = []
        unfitting = {}
        for key in layout.others:
            array, position = arrays[key], len(layout.columns) + len(columns)
            is_single = size_of(array) == 1 and array.dtype.kind != "V"
            if is_single and layout.hints.get(key) not in ("instance_label", "instance_name"):
                constants[key] = as_texts(np.ravel(array))[0]
            if layout.has_cell_for_each_row(array) and array.ndim:
                kind: Kind = "number" if array.dtype.kind in "biuf" else "text"
                columns.append(layout.column_of(key, position)._replace(kind=kind))
            elif layout.has_pair_for_each_row(array):
                columns += [layout.column_of(key, position + axis, axis) for axis in (0, 1)]
            elif key not in constants:
                unfitting[key] = f"'{key}' has shape {array.shape}, for {layout.n_rows:,} instances."
        size = layout.n_rows
        if layout.padding and not (
            size := int(_real_rows(arrays, layout.features, layout.padding, reading).sum())
        ):
            raise reading.error(
                f"'{layout.padding}' marks every row as padding, and a bag needs an instance."
            )
    return BagHeader(
        path.absolute(),
        stamp,
        size,
        layout.features,
        layout.shape[-1],
        layout.padding,
        layout.columns + tuple(columns) if columns else layout.columns,
        constants,
        unfitting,
        layout.declared,
    )


def as_coords(array: NDArray[Any]) -> NDArray[Any]:
    """Give positions as doubles, or as 64-bit integers if they are all whole."""
    values = array.astype(np.float64)
    whole = np.abs(values).max(initial=0) < 2**53 and not (values % 1).any()
    return values.astype(np.int64) if whole else values


def _real_rows(arrays: Arrays, features: str, padding: str, reading: Reading) -> Bools:
    shape = arrays[features].shape
    values = np.asarray(arrays[features]).reshape(-1, shape[-1])
    return real_rows(padding, np.asarray(arrays[padding]), values, shape, reading)

"""Files of named arrays: one matrix holds the features, and the arrays that fit its rows become columns."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Ints
from milrun.core.findings import Finding
from milrun.data.read.array_files import (
    LAYOUT,
    ArrayFile,
    Arrays,
    checked_sparse,
    dense,
    open_hdf5,
    open_npy,
    open_npz,
    size_of,
)
from milrun.data.read.declarations import declared_in
from milrun.data.read.limits import check_shape, check_width
from milrun.data.read.names import find_name, name_key
from milrun.data.read.numbers import as_texts
from milrun.data.read.padding import (
    PADDING_NAMES,
    SIZE_NAMES,
    padding_array,
    real_rows,
    warn_of_unmarked_padding,
)
from milrun.data.read.reading import Reading, listed
from milrun.data.read.table import Hint, RawColumn, RawTable, kind_of

# The names that these formats' users give their arrays, the likeliest first.
FEATURE_ARRAYS = ("features", "X", "instances", "data", "feats", "embeddings", "bags")
USUAL_ARRAYS: dict[Hint, tuple[str, ...]] = {
    "bag": ("bag_ids", "bag", "bag_id", "bags", "ids"),
    "label": ("labels", "label", "y", "bag_labels"),
    "instance_label": ("instance_labels", "instance_label"),
    "instance_name": ("instance_names",),
}


@dataclass(frozen=True)
class Layout:
    """What a file's arrays are, as far as their names and shapes say."""

    features: str
    shape: tuple[int, ...]
    columns: tuple[RawColumn, ...]  # Of the features.
    others: list[str]  # The remaining arrays, without those that the format itself uses.
    padding: str | None  # The array that says which rows are padding.
    hints: dict[str, Hint]
    declared: dict[str, Any]

    @property
    def n_rows(self) -> int:
        return math.prod(self.shape[:-1])

    def array_for(self, hint: Hint) -> str:
        """Name the array whose name gives this hint, or give "" if there is none."""
        return next((key for key, given in self.hints.items() if given == hint), "")

    def has_cell_for_each_row(self, array: Any) -> bool:
        is_vector = max(array.shape, default=1) == size_of(array)
        return (
            array.dtype.kind != "V"
            and size_of(array) == self.n_rows
            and (is_vector or array.shape == self.shape[:-1])
        )

    def has_pair_for_each_row(self, array: Any) -> bool:
        return array.dtype.kind in "iuf" and array.shape[-1:] == (2,) and size_of(array) == 2 * self.n_rows

    def column_of(self, key: str, position: int, axis: int | None = None) -> RawColumn:
        """Describe another array as a column, or one axis of an array of pairs."""
        if axis is None:
            name, hint = key, self.hints.get(key, "aside")
        else:
            name, hint = f"{key}[{axis}]", ("x", "y")[axis] if name_key(key) == "coords" else "aside"
        reason = "an array beside the features" if hint == "aside" else "the array's name"
        return RawColumn(
            name, position, hint=hint, reason=reason, matrix="" if axis is None else key, is_array=True
        )


def read_npz(file: Path | IO[bytes], reading: Reading) -> RawTable:
    with open_npz(file, reading) as opened:
        return _table("NumPy .npz", opened, reading)


def read_npy(path: Path, reading: Reading) -> RawTable:
    with open_npy(path, reading) as opened:
        return _table("NumPy .npy", opened, reading)


def read_hdf5(path: Path, reading: Reading) -> RawTable:
    with open_hdf5(path, reading) as opened:
        return _table("HDF5", opened, reading)


def from_arrays(kind: str, arrays: Arrays, reading: Reading) -> RawTable:
    """Read arrays that are in memory, dense or sparse. Features with three axes are bags of one size."""
    return _table(kind, ArrayFile(arrays), reading)


def find_layout(file: ArrayFile, reading: Reading) -> Layout:
    """Tell what each array is. None is read for this but the features' names and featurize's records."""
    arrays = file.arrays
    if all(0 in array.shape for array in arrays.values()):
        raise reading.no_instances(f"it has no array with a row. {LAYOUT}")
    name = _features_name(arrays, reading)
    shape = arrays[name].shape
    if 0 in shape:
        raise reading.no_instances(f"'{name}' is empty, with shape {shape}. A bag needs an instance.")
    if arrays[name].dtype.kind not in "biuf" or len(shape) not in (1, 2, 3):
        raise reading.error(f"'{name}' is not a matrix of real numbers. {LAYOUT}")
    check_width(shape[-1], reading)
    names: tuple[str, ...] = ()
    if "feature_names" in arrays:
        if (count := size_of(arrays["feature_names"])) != shape[-1]:
            raise reading.error(f"'feature_names' has {count:,} names for {shape[-1]:,} features.")
        names = tuple(as_texts(dense(arrays["feature_names"]).ravel()))
    records = [key for key in ("recipe", "findings") if key in arrays and size_of(arrays[key]) == 1]
    of_file = file.attributes("") | {key: dense(arrays[key]).item() for key in records}
    declared = declared_in(
        of_file, file.attributes(name), file.attributes("coords") if "coords" in arrays else {}
    )
    used = {name, "feature_names"}
    if "recipe" in declared:
        used.update(records)
        reading.findings.extend(_recorded_findings(of_file))
    others = [key for key in arrays if key not in used]
    padding = padding_array(arrays, _unexpected(others, reading), shape)
    others = [key for key in others if key != padding]
    hints: dict[str, Hint] = {}
    for hint, usual in USUAL_ARRAYS.items():
        if found := [position for spelling in usual for position in find_name(spelling, others)]:
            hints[others[found[0]]] = hint
    return Layout(name, shape, _feature_columns(name, names, shape[-1]), others, padding, hints, declared)


def _recorded_findings(of_file: Mapping[str, Any]) -> list[Finding]:
    """What `milrun featurize` left out of a file or changed in it, so that every report can say so."""
    try:
        return [Finding.from_json(fields) for fields in json.loads(of_file["findings"])]
    except (ValueError, TypeError, KeyError):
        return []


class _RowsOfBags(NamedTuple):
    """Which bag each row is in. An array with a value for each bag is spread over the rows by this."""

    owners: Ints
    array: str = ""  # The array of ids or of sizes that says so, if the features' own shape does not.
    is_ordered: bool = True  # The order in which the bags first appear is also that of their ids.


def _table(kind: str, file: ArrayFile, reading: Reading) -> RawTable:
    arrays, layout = file.arrays, find_layout(file, reading)
    matrix = _read_matrix(arrays[layout.features], layout, reading)
    bags = _find_bags(arrays, layout, reading)
    found, unfitting = _other_columns(arrays, layout, bags)
    ids = layout.array_for("bag")
    if ids in unfitting and not (bags and bags.array) and _unexpected([ids], reading):
        raise reading.error(unfitting[ids])
    is_named = any(column.hint == "bag" or (bags and column.name == bags.array) for column, _ in found)
    if bags and not is_named and (bags.array or len(layout.shape) == 3):
        position, reason = len(layout.columns) + len(found), "the arrays' layout"
        found.append((RawColumn("bag", position, hint="bag", reason=reason, is_array=True), bags.owners + 1))
        is_named = True
    table = RawTable(
        kind,
        reading,
        (*layout.columns, *(column._replace(kind=kind_of(cells)) for column, cells in found)),
        np.arange(layout.n_rows) + 1,
        matrix,
        slots={position: position for position in range(len(layout.columns))},
        cells={column.position: cells for column, cells in found},
        declared=layout.declared,
        one_bag=not is_named and _has_one_label(arrays, layout, reading),
        unfitting=unfitting,
    )
    if layout.padding:
        real = real_rows(layout.padding, dense(arrays[layout.padding]), matrix, layout.shape, reading)
        _keep_rows(table, real, bags.owners if bags else None)
    elif len(layout.shape) == 3 and not padding_array(arrays, layout.others, layout.shape):
        warn_of_unmarked_padding(matrix, layout.shape[1], reading)
    return table


def _read_matrix(features: Any, layout: Layout, reading: Reading) -> Any:
    stays_sparse = hasattr(features, "toarray") and not layout.padding
    check_shape(layout.n_rows, 1 if stays_sparse else layout.shape[-1], reading)
    return checked_sparse(features) if stays_sparse else dense(features).reshape(-1, layout.shape[-1])


def _find_bags(arrays: Arrays, layout: Layout, reading: Reading) -> _RowsOfBags | None:
    """Give None if each row is a sample with a label of its own. With no sign of bags, all rows are one."""
    if len(layout.shape) == 3:
        return _RowsOfBags(np.repeat(np.arange(layout.shape[0]), layout.shape[1]))
    given = [] if reading.options.bag is None else find_name(str(reading.options.bag), layout.others)
    key = layout.others[given[0]] if given else layout.array_for("bag")
    if key and layout.has_cell_for_each_row(arrays[key]):
        with reading.parsing("a list of names or numbers"):
            names = as_texts(dense(arrays[key]).ravel()).tolist()
        ids = list(dict.fromkeys(names))
        numbers = {name: number for number, name in enumerate(ids)}
        owners = np.fromiter(map(numbers.__getitem__, names), np.intp, len(names))
        return _RowsOfBags(owners, key, ids == sorted(ids, key=int if all(map(str.isdecimal, ids)) else str))
    for key in _unexpected(layout.others, reading):  # Bags that lie end to end may be given by their sizes.
        if name_key(key) in SIZE_NAMES and arrays[key].dtype.kind in "iuf":
            sizes = dense(arrays[key]).ravel()
            if sizes.sum() == layout.n_rows and (sizes >= 1).all() and not (sizes % 1).any():
                return _RowsOfBags(np.repeat(np.arange(len(sizes)), sizes.astype(np.intp)), key)
    label = layout.array_for("label")
    if label not in ("", "y") and size_of(arrays[label]) > 1:  # `y` may hold positions.
        return None
    return _RowsOfBags(np.zeros(layout.n_rows, np.intp))


def _other_columns(
    arrays: Arrays, layout: Layout, bags: _RowsOfBags | None
) -> tuple[list[tuple[RawColumn, NDArray[Any]]], dict[str, str]]:
    """Give each array that fits the rows or the bags as a column of cells, and say why others do not."""
    found: list[tuple[RawColumn, NDArray[Any]]] = []
    unfitting = {}
    n_bags = int(bags.owners.max()) + 1 if bags else None
    for key in layout.others:
        if bags and key == bags.array and name_key(key) in SIZE_NAMES:
            continue
        array, position = arrays[key], len(layout.columns) + len(found)
        is_per_bag = size_of(array) == n_bags == max(array.shape, default=1)
        is_per_bag &= layout.hints.get(key) != "instance_label"
        if layout.has_cell_for_each_row(array) and _is_plain(cells := dense(array).ravel()):
            found.append((layout.column_of(key, position), cells))
        elif layout.has_pair_for_each_row(array):
            pairs = dense(array).reshape(-1, 2)
            found += [(layout.column_of(key, position + axis, axis), pairs[:, axis]) for axis in (0, 1)]
        elif bags and is_per_bag and not bags.is_ordered:
            unfitting[key] = (
                f"'{key}' has one value per bag, but the bag ids are not sorted, so it is unclear which "
                "value is whose. Save one per instance."
            )
        elif bags and is_per_bag and _is_plain(cells := dense(array).ravel()):
            found.append((layout.column_of(key, position), cells[bags.owners]))
        else:
            unfitting[key] = f"'{key}' has shape {array.shape}, for {layout.n_rows:,} instances. {LAYOUT}"
    return found, unfitting


def _has_one_label(arrays: Arrays, layout: Layout, reading: Reading) -> bool:
    """A file with one label for all its rows is a bag, and not so many samples."""
    expected = [key for key in layout.others if name_key(key) in reading.options.expected_names]
    labels = [key for key in (layout.array_for("label"), *expected) if key]
    return layout.n_rows > 1 and bool(labels) and size_of(arrays[labels[0]]) == 1


def _keep_rows(table: RawTable, real: Bools, owners: Ints | None) -> None:
    """Leave out the padding. A bag that is all padding keeps a row with no value, as in a table."""
    kept = real.copy()
    if owners is not None and len(
        hollow := np.unique(owners, return_index=True)[1][np.bincount(owners, real) == 0]
    ):
        kept[hollow] = True
        table.matrix = np.where(real[:, None], table.matrix, np.nan)
    table.matrix, table.rows = table.matrix[kept], table.rows[kept]
    table.cells = {position: cells[kept] for position, cells in table.cells.items()}


def _features_name(arrays: Arrays, reading: Reading) -> str:
    """Name the array of features. A matrix comes before a vector, as `x` may hold positions."""
    keys = [
        key
        for key in arrays
        if name_key(key) not in {"coords", *PADDING_NAMES} and (arrays[key].ndim or key == "features")
    ]
    usual = [keys[found[0]] for name in FEATURE_ARRAYS if (found := find_name(name, keys))]
    matrices = [key for key in keys if arrays[key].ndim > 1]
    if len(matrices) > 1:
        matrices = [key for key in matrices if min(arrays[key].shape) > 1]
    if usual and (usual[0] in matrices or name_key(usual[0]) == "features"):
        return usual[0]
    if likely := [key for key in usual if key in matrices]:
        return likely[0]
    if len(matrices) == 1 and (not usual or (name_key(usual[0]), arrays[usual[0]].ndim) == ("x", 1)):
        return matrices[0]
    if usual:
        return usual[0]
    raise reading.error(f"no array is named 'features'. It holds: {listed(arrays) or 'nothing'}. {LAYOUT}")


@lru_cache(maxsize=4)  # A cohort's files share one copy.
def _feature_columns(matrix: str, names: tuple[str, ...], width: int) -> tuple[RawColumn, ...]:
    """A matrix with names may well hold ids among its measurements, as a table does, so it gives no hint."""
    return tuple(
        RawColumn(
            name, position, hint="" if name else "feature", reason=f"a column of '{matrix}'", matrix=matrix
        )
        for position, name in enumerate(names or [""] * width)
    )


def _unexpected(keys: Sequence[str], reading: Reading) -> list[str]:
    """An array that the user names is theirs to use or to drop, so the format makes nothing of it."""
    expected = reading.options.expected_names
    return [key for key in keys if name_key(key) not in expected]


def _is_plain(cells: NDArray[Any]) -> bool:
    if cells.dtype == object:
        return all(isinstance(cell, str | bytes | int | float) for cell in cells)
    return cells.dtype.kind != "V"

"""MATLAB files: Andrews et al.'s arrays, cell or struct arrays of bags, and PRTools data sets."""

import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints
from milrun.data.read.array_files import Arrays, dense, size_of
from milrun.data.read.arrays import FEATURE_ARRAYS, USUAL_ARRAYS, from_arrays
from milrun.data.read.limits import check_shape, check_unpacked_size
from milrun.data.read.names import name_key
from milrun.data.read.numbers import as_text
from milrun.data.read.reading import Reading, listed
from milrun.data.read.table import RawTable

BagCells = list[Any]  # A cell for each bag.

_HEADER_BYTES = 128
_COMPRESSED = 15


def read_matlab(path: Path, reading: Reading) -> RawTable:
    from scipy.io import loadmat

    with reading.parsing("a MATLAB file"):
        _check_size(path, reading)
        variables = {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
        for value in variables.values():
            if {"data", "nlab", "lablist", "ident"} <= set(value.dtype.names or ()):
                return from_arrays("PRTools .mat", _prtools_arrays(value.flat[0]), reading)
        if (table := _bags_in_cells(variables, reading)) is not None:
            return table
        return from_arrays("MATLAB .mat", {name: _unwrapped(v) for name, v in variables.items()}, reading)


def _check_size(path: Path, reading: Reading) -> None:
    """Measure the compressed variables first, as SciPy unpacks them without a limit."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if header.startswith(b"MATLAB 7.3"):
            raise reading.error("MATLAB's version 7.3 format is not read. Save it with save(..., '-v7').")
        order, unpacked = "<" if header.endswith(b"IM") else ">", 0
        while header.startswith(b"MATLAB") and len(tag := file.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            end, inflater = file.tell() + size, zlib.decompressobj()
            while kind == _COMPRESSED and (piece := file.read(min(1 << 16, end - file.tell()))):
                unpacked += len(inflater.decompress(piece))
                check_unpacked_size(unpacked, path.stat().st_size, reading)
            file.seek(end)


def _unwrapped(array: Any) -> Any:
    """Turn a cell array of single texts or numbers into a plain array."""
    if array.dtype == object and all(np.size(cell) == 1 for cell in array.flat):
        return np.array([np.asarray(cell).item() for cell in array.flat])
    return array


def _prtools_arrays(dataset: Any) -> dict[str, Any]:
    names = dataset["lablist"]
    numbers = dataset["nlab"].astype(np.intp)
    current = 0
    if names.dtype == object and names.shape[0] > 1 and names.shape[1] == 4:
        # There are several labellings, a row each. The last row names them and says which is in use.
        current = int(names[-1, 1].item()) - 1
        names = names[current, 0]
    # Label number 0 means unlabelled.
    labels = np.array(["", *_unwrapped(names).ravel().tolist()], dtype=object)[numbers[:, current]]
    arrays = {"features": dataset["data"], "labels": labels}
    identifiers = dataset["ident"]
    if "milbag" in (identifiers.dtype.names or ()):
        arrays["bag_ids"] = np.concatenate([_unwrapped(part).ravel() for part in identifiers["milbag"].flat])
    return arrays


def _bags_in_cells(variables: Arrays, reading: Reading) -> RawTable | None:
    """Read a cell or struct array with a matrix for each bag. Give None if the file has no such thing."""
    columns = dict(column for name, value in variables.items() for column in _columns(name, value))
    matrices = [name for name, cells in columns.items() if _are_matrices(cells)]
    plain = {name: value for name, value in variables.items() if value.dtype.kind not in "OV"}
    usual = {name.lower() for name in FEATURE_ARRAYS} - {"bags"}
    if not matrices or any(key.lower() in usual and min(plain[key].shape) > 1 for key in plain):
        return None
    name = max(matrices, key=lambda key: sum(map(size_of, columns[key])))
    bags = _checked_bags(name, columns.pop(name), reading)
    sizes = np.array([bag.shape[0] for bag in bags])
    check_shape(int(sizes.sum()), bags[0].shape[1], reading)
    arrays = {key: _repeated(value, sizes) for key, value in plain.items()}
    for key, cells in columns.items():
        if (joined := _joined(cells, sizes)) is None and key in matrices:
            raise reading.error(
                f"{listed([name, key])} both hold matrices, which do not match. Save one set of bags in a "
                "file, with one label for each."
            )
        arrays[key] = _single_values(cells) if joined is None else joined
    _name_columns(name, arrays, sizes, reading)
    arrays |= _split_off_instance_labels(np.concatenate([*map(dense, bags)]), arrays, sizes, reading)
    starts = np.cumsum(sizes) - sizes

    def locate(row: int) -> str:
        cell = int(np.searchsorted(starts, row, "right")) - 1
        return f"cell {cell + 1} of '{name}', row {row - starts[cell] + 1}"

    table = from_arrays("MATLAB .mat with a cell for each bag", arrays, reading)
    table.locate = locate
    return table


def _columns(name: str, value: Any) -> Iterator[tuple[str, BagCells]]:
    """Give a struct array's fields, or the columns of a cell array `data` as data_1, data_2 and so on."""
    if value.dtype.names and value.size > 1:
        yield from ((field, list(value[field].flat)) for field in value.dtype.names)
    elif value.dtype == object and value.ndim == 2 and value.size:
        lines = value.T if value.shape[0] >= value.shape[1] else value
        for number, line in enumerate(lines, 1):
            yield f"{name}_{number}" if len(lines) > 1 else name, list(line)


def _are_matrices(cells: BagCells) -> bool:
    return (
        all(cell.dtype.kind in "biuf" and cell.ndim == 2 for cell in cells) and max(map(size_of, cells)) > 1
    )


def _checked_bags(name: str, bags: BagCells, reading: Reading) -> BagCells:
    """Give the bags with an instance in each row. An empty one gets a row with no value, as in a table."""
    shapes = [bag.shape for bag in bags if size_of(bag)]
    heights, widths = zip(*shapes, strict=True)
    width = widths[0]
    if len(set(widths)) > 1 and len(set(heights)) == 1:
        reading.warn(
            "cells-transposed",
            f"The cells of '{name}' differ only in width, so each column is read as an instance.",
        )
        bags, width = [bag.T for bag in bags], heights[0]
    for number, bag in enumerate(bags, 1):
        if size_of(bag) and bag.shape[1] != width:
            raise reading.error(
                f"it has {bag.shape[1]} columns, and the first has {width}. Give all bags the same features.",
                f"cell {number} of '{name}'",
            )
    return [bag if size_of(bag) else np.full((1, width), np.nan) for bag in bags]


def _repeated(array: Any, sizes: Ints) -> Any:
    """A value for each bag becomes one for each instance."""
    is_per_bag = size_of(array) == len(sizes) == max(array.shape)
    return np.repeat(dense(array).ravel(), sizes) if is_per_bag else array


def _joined(cells: BagCells, sizes: Ints) -> NDArray[Any] | None:
    """Give a row for each instance, if each cell holds one value or a row for each instance of its bag."""
    if len(cells) != len(sizes):
        return None
    if max(map(size_of, cells)) <= 1:
        return np.repeat(_single_values(cells), sizes)
    parts = [dense(c if c.shape[0] == size else c.T) for c, size in zip(cells, sizes, strict=True)]
    fits = [len(part) for part in parts] == sizes.tolist() and len({part.shape[1:] for part in parts}) == 1
    return np.concatenate(parts) if fits else None


def _single_values(cells: BagCells) -> NDArray[Any]:
    return np.array([as_text(dense(cell).item()) if size_of(cell) == 1 else "" for cell in cells])


def _name_columns(bags_name: str, arrays: dict[str, Any], sizes: Ints, reading: Reading) -> None:
    """Beside the bags, one column is their labels. Of two, the one that never repeats is their names."""
    starts, bag = np.cumsum(sizes) - sizes, reading.options.bag
    same_array = re.compile(re.escape(bags_name.rpartition("_")[0]) + r"_\d+")
    beside = [key for key in arrays if same_array.fullmatch(key) and len(arrays[key]) == sizes.sum()]
    free = [key for key in beside if name_key(key) not in reading.options.expected_names]
    if bag not in arrays and not any(key.lower() in USUAL_ARRAYS["bag"] for key in arrays):
        unique = [key for key in free if len(np.unique(arrays[key][starts])) == len(sizes)]
        if len(beside) > 1 and len(unique) == 1:
            free.remove(unique[0])
            arrays["bag_ids"] = arrays.pop(unique[0])
        else:
            arrays["bag_ids"] = np.repeat(np.arange(len(sizes)) + 1, sizes)
    if len(free) == 1 and not any(key.lower() in USUAL_ARRAYS["label"] for key in arrays):
        arrays["labels"] = arrays.pop(free[0])


def _split_off_instance_labels(
    features: NDArray[Any], arrays: Arrays, sizes: Ints, reading: Reading
) -> Arrays:
    """Many collections keep each instance's label in its last column, where it would give the bag's away."""
    last, options = features[:, -1], reading.options
    values = np.unique(last[~np.isnan(last)])
    if features.shape[1] == 1 or (values % 1).any():
        return {"features": features}
    if options.trained_width is not None:
        found = features.shape[1] == options.trained_width + 1
    else:
        labels = [
            key
            for key in arrays
            if key.lower() in USUAL_ARRAYS["label"] or name_key(key) in options.expected_names
        ]
        found = any(_gives_labels(last, dense(arrays[key]).ravel(), sizes) for key in labels)
    if not found:
        return {"features": features}
    reading.note(
        "labels-in-matrix", "The last column of each bag holds its instances' labels, so it is no feature."
    )
    if len(values) != 2 or "instance_labels" in arrays:
        return {"features": features[:, :-1]}
    return {"features": features[:, :-1], "instance_labels": (last == values[1]).astype(int)}


def _gives_labels(column: NDArray[Any], labels: NDArray[Any], sizes: Ints) -> bool:
    """Say whether each class has one largest value of its own, and there is at most one value besides."""
    if len(labels) != len(column):
        return False
    starts = np.cumsum(sizes) - sizes
    highest = np.maximum.reduceat(column, starts)
    known = ~np.isnan(highest) & (labels[starts] == labels[starts]) & (labels[starts].astype(str) != "")
    pairs = set(zip(labels[starts][known].tolist(), highest[known].tolist(), strict=True))
    one_to_one = all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True))
    n_values = len(np.unique(column[~np.isnan(column)]))
    return one_to_one and 1 < len(pairs) >= n_values - 1 and (len(pairs) < known.sum() or n_values == 2)

"""MATLAB cell arrays and struct arrays with a matrix for each bag, as the arrays that other files hold."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints
from milrun.data.limits import check_shape
from milrun.data.readers.arrays import from_arrays
from milrun.data.readers.matlab_roles import name_roles, split_off_instance_labels
from milrun.data.tables.instances import InstanceTable, Request, as_text, listed

Cells = list[Any]  # One for each bag.

_MATRIX_NAMES = ("features", "x", "instances", "data", "feats", "embeddings")


def bags_in_cells(variables: Mapping[str, Any], request: Request) -> InstanceTable | None:
    """None if the file has no such array, or has its instances in one matrix."""
    columns = dict(column for name, value in variables.items() for column in _columns(name, value))
    matrices = [name for name, cells in columns.items() if _are_matrices(cells)]
    plain = {name: value for name, value in variables.items() if value.dtype.kind not in "OV"}
    if not matrices or any(key.lower() in _MATRIX_NAMES and min(plain[key].shape) > 1 for key in plain):
        return None
    name = max(matrices, key=lambda key: sum(map(_size, columns[key])))
    bags = _checked_bags(name, columns.pop(name), request)
    sizes = np.array([bag.shape[0] for bag in bags])
    check_shape(int(sizes.sum()), bags[0].shape[1], request)
    arrays = {key: _repeated(value, sizes) for key, value in plain.items()}
    for key, cells in columns.items():
        if (joined := _joined(cells, sizes)) is None and key in matrices:
            raise request.error(
                f"{listed([name, key])} both hold matrices, which do not match. Save one set of bags in a "
                "file, with one label for each."
            )
        arrays[key] = _single_values(cells) if joined is None else joined
    arrays = name_roles(name, arrays, sizes, request)
    arrays |= split_off_instance_labels(np.concatenate([*map(_dense, bags)]), arrays, sizes, request)
    starts = np.cumsum(sizes) - sizes

    def locate(instance: int) -> str:
        cell = int(np.searchsorted(starts, instance, "right")) - 1
        return f"cell {cell + 1} of '{name}', row {instance - starts[cell] + 1}"

    return replace(from_arrays("MATLAB .mat with a cell for each bag", arrays, request), locate=locate)


def _columns(name: str, value: Any) -> Iterator[tuple[str, Cells]]:
    """A struct array has one for each field, and a cell array `data` has data_1, data_2 and so on."""
    if value.dtype.names and value.size > 1:
        yield from ((field, list(value[field].flat)) for field in value.dtype.names)
    elif value.dtype == object and value.ndim == 2 and value.size:
        lines = value.T if value.shape[0] >= value.shape[1] else value
        for number, line in enumerate(lines, 1):
            yield f"{name}_{number}" if len(lines) > 1 else name, list(line)


def _are_matrices(cells: Cells) -> bool:
    return all(cell.dtype.kind in "biuf" and cell.ndim == 2 for cell in cells) and max(map(_size, cells)) > 1


def _checked_bags(name: str, bags: Cells, request: Request) -> Cells:
    """With an instance in each row. An empty bag gets one row with no value, as it has in a table."""
    shapes = [bag.shape for bag in bags if _size(bag)]
    heights, widths = zip(*shapes, strict=True)
    width = widths[0]
    if len(set(widths)) > 1 and len(set(heights)) == 1:
        request.warn(f"The cells of '{name}' differ only in width, so each column is read as an instance.")
        bags, width = [bag.T for bag in bags], heights[0]
    for number, bag in enumerate(bags, 1):
        if _size(bag) and bag.shape[1] != width:
            raise request.error(
                f"it has {bag.shape[1]} columns, and the first has {width}. Give all bags the same features.",
                f"cell {number} of '{name}'",
            )
    return [bag if _size(bag) else np.full((1, width), np.nan) for bag in bags]


def _repeated(array: Any, sizes: Ints) -> Any:
    """A value for each bag becomes one for each instance."""
    is_per_bag = _size(array) == len(sizes) == max(array.shape)
    return np.repeat(_dense(array).ravel(), sizes) if is_per_bag else array


def _joined(cells: Cells, sizes: Ints) -> NDArray[Any] | None:
    """A row for each instance, if each cell holds one value or a row for each instance of its bag."""
    if len(cells) != len(sizes):
        return None
    if max(map(_size, cells)) <= 1:
        return np.repeat(_single_values(cells), sizes)
    parts = [_dense(c if c.shape[0] == size else c.T) for c, size in zip(cells, sizes, strict=True)]
    fits = [len(part) for part in parts] == sizes.tolist() and len({part.shape[1:] for part in parts}) == 1
    return np.concatenate(parts) if fits else None


def _single_values(cells: Cells) -> NDArray[Any]:
    return np.array([as_text(_dense(cell).item()) if _size(cell) == 1 else "" for cell in cells])


def _size(array: Any) -> int:
    """A sparse matrix's own `size` counts only its stored values."""
    return math.prod(array.shape)


def _dense(array: Any) -> NDArray[Any]:
    if hasattr(array, "check_format"):
        array.check_format()  # Damaged sparse indices would write outside the dense array.
    return array.toarray() if hasattr(array, "toarray") else array

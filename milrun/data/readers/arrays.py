"""Files of named arrays: .npz, .npy and HDF5, and the layout that MATLAB files share with them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Ints
from milrun.data.limits import check_shape
from milrun.data.readers.array_files import LAYOUT, Arrays, open_hdf5, open_npy, open_npz
from milrun.data.readers.array_roles import ArrayRoles, array_roles, dense
from milrun.data.readers.libraries import parsing
from milrun.data.readers.padding import SIZE_NAMES, padding_array, real_rows, warn_of_unmarked_padding
from milrun.data.tables.annotations import as_coords
from milrun.data.tables.columns import dropped_names
from milrun.data.tables.guards import looks_like_bag_names, unnamed_bags
from milrun.data.tables.instances import InstanceTable, Request, as_texts, encode, listed
from milrun.data.tables.names import may_name_bags, name_key
from milrun.data.tables.new_bags import note_one_bag


def read_npz(file: Path | IO[bytes], request: Request) -> InstanceTable:
    with open_npz(file, request) as arrays:
        read = _read_all(arrays)
    return from_arrays("NumPy .npz", read, request)


def read_npy(path: Path, request: Request) -> InstanceTable:
    with open_npy(path, request) as arrays:
        read = _read_all(arrays)
    return from_arrays("NumPy .npy", read, request)


def read_hdf5(path: Path, request: Request) -> InstanceTable:
    with open_hdf5(path, request) as arrays:
        read = _read_all(arrays)
    return from_arrays("HDF5", read, request)


def _read_all(arrays: Arrays) -> Arrays:
    return {name: np.asarray(array) for name, array in arrays.items()}


def from_arrays(kind: str, arrays: Mapping[str, Any], request: Request) -> InstanceTable:
    """Arrays may be sparse. Features are 2-D, or 3-D for bags of one size."""
    arrays = dict(arrays)
    layout = array_roles(arrays, request)
    shape = arrays[layout.features].shape
    instances, width = math.prod(shape[:-1]), shape[-1]
    check_shape(instances, width, request)
    with np.errstate(invalid="ignore", over="ignore"):
        values = dense(arrays[layout.features]).reshape(instances, width).astype(np.float64, copy=False)
    free = [key for key in layout.unused if name_key(key) not in dropped_names(request)]
    sizes = _sizes_array(arrays, free, instances) if len(shape) < 3 and "bag" not in layout.roles else None
    padding = padding_array(arrays, free, shape)
    texts, others = _cells(arrays, layout, sizes, request)
    unused = [key for key in free if key not in (padding, sizes)]
    if "bag" not in texts:
        _refuse_unnamed_bags({key: others[key] for key in unused if key in others}, texts, request)
    note_unused(unused, request)
    table = InstanceTable(
        kind,
        values if len(layout.columns) == width else values[:, [f.position for f in layout.columns]],
        list(layout.columns),
        np.arange(instances) + 1,
        dict(texts),
        others={key: cells for key, cells in others.items() if key not in (padding, sizes)},
        arrays=layout.roles,
        coords=read_coords(arrays, layout.coords),
    )
    if padding is not None:
        return _only(table, real_rows(padding, dense(arrays[padding]), values, shape, request), request)
    if len(shape) == 3 and not padding_array(arrays, layout.unused, shape):
        warn_of_unmarked_padding(values, shape[1], request)
    return table


def read_coords(arrays: Arrays, names: tuple[str, ...]) -> NDArray[Any] | None:
    parts = [dense(arrays[name]).reshape(-1, 2 // len(names)) for name in names]
    return as_coords(np.hstack(parts)) if parts else None


def note_unused(names: list[str], request: Request) -> None:
    if names:
        request.caution(f"Arrays that are not learnt from: {listed(map(repr, names), 20)}.")


def _cells(
    arrays: Arrays, layout: ArrayRoles, sizes: str | None, request: Request
) -> tuple[dict[str, list[str]], dict[str, NDArray[Any]]]:
    """A cell for each instance: of the arrays with a role, as text, and of the others that fit."""
    shape = arrays[layout.features].shape
    instances, owners, is_ordered = math.prod(shape[:-1]), None, True
    texts: dict[str, list[str]] = {}
    if len(shape) == 3 or sizes:
        counts = dense(arrays[sizes]).ravel().astype(np.intp) if sizes else np.full(shape[0], shape[1])
        owners = np.repeat(np.arange(len(counts)), counts)
        texts["bag"] = as_texts(owners + 1)
    elif "bag" not in layout.roles and _is_one_bag(arrays, layout, request):
        owners = np.zeros(instances, np.intp)
        texts["bag"] = [Path(request.source).stem] * instances
        if request.like:
            note_one_bag(texts["bag"][0], request)
    for role, key in sorted(layout.roles.items(), key=lambda item: item[0] != "bag"):
        cells = _per_instance(arrays[key], shape[:-1], None if role == "instance_label" else owners)
        if cells is None and role == "instance_label" and request.spec.instance_label is None:
            request.caution(f"'{key}' is not used, as it has no value for each instance.")
            continue
        if cells is None:
            raise request.error(
                f"'{key}' has shape {arrays[key].shape}, for {instances:,} instances. {LAYOUT}"
            )
        if not is_ordered and math.prod(arrays[key].shape) != instances:
            raise request.error(
                f"'{key}' has one value per bag, but the bag ids are not sorted, so it is unclear which "
                "value is whose. Save one per instance."
            )
        with parsing("a list of names or numbers", request):
            texts[role] = as_texts(cells)
        if role == "bag" and owners is None:
            ids, owners = encode(texts["bag"])
            is_ordered = ids == sorted(ids, key=int if all(map(str.isdecimal, ids)) else str)
    fitting = {
        key: _per_instance(arrays[key], shape[:-1], owners if is_ordered else None) for key in layout.unused
    }
    return texts, {key: cells for key, cells in fitting.items() if cells is not None and _is_plain(cells)}


def _is_one_bag(arrays: Arrays, layout: ArrayRoles, request: Request) -> bool:
    """A file with one label for all its rows, or a new slide's file, is a bag and not so many samples."""
    if "label" in layout.roles:
        return (
            math.prod(arrays[layout.roles["label"]].shape)
            == 1
            < math.prod(arrays[layout.features].shape[:-1])
        )
    single = any(math.prod(arrays[key].shape) == 1 for key in layout.roles.values())
    return request.expects_bags and bool(layout.coords or single)


def _per_instance(array: Any, shape: tuple[int, ...], owners: Ints | None) -> NDArray[Any] | None:
    """From an array with a value for each instance, or for each bag. None if it is neither."""
    size = math.prod(array.shape)
    is_vector = max(array.shape, default=1) == size
    if array.dtype.kind == "V":
        return None
    if size == math.prod(shape) and (is_vector or array.shape == shape):
        return dense(array).ravel()
    if owners is not None and is_vector and size == owners.max() + 1:
        return dense(array).ravel()[owners]
    return None


def _is_plain(cells: NDArray[Any]) -> bool:
    return cells.dtype != object or all(isinstance(cell, str | bytes | int | float) for cell in cells)


def _sizes_array(arrays: Arrays, unused: list[str], instances: int) -> str | None:
    """Bags that lie end to end may be given by their sizes."""
    for key in unused:
        if name_key(key) in SIZE_NAMES and arrays[key].dtype.kind in "iuf":
            sizes = dense(arrays[key])
            if sizes.sum() == instances and (sizes >= 1).all() and not (sizes % 1).any():
                return key
    return None


def _refuse_unnamed_bags(
    unused: dict[str, NDArray[Any]], texts: dict[str, list[str]], request: Request
) -> None:
    for key, cells in unused.items():
        if cells.dtype.kind == "f" and (cells % 1 != 0).any():
            continue
        if request.expects_bags and (cells == cells[0]).all():
            continue
        is_named = may_name_bags(key) or may_name_bags(key.removesuffix("s"))
        repeats = len(set(cells.tolist())) < len(cells)
        if (is_named and repeats) or looks_like_bag_names(cells, texts.get("label")):
            raise unnamed_bags(f"the array '{key}'", key, request)


def _only(table: InstanceTable, real: Bools, request: Request) -> InstanceTable:
    """Without the padding. A bag that is all padding keeps one row with no value, as an empty bag does."""
    kept, values = real.copy(), table.values
    if "bag" in table.texts:
        _, owners = encode(table.texts["bag"])
        hollow = np.unique(owners, return_index=True)[1][np.bincount(owners, real) == 0]
        kept[hollow] = True
        values = np.where(real[:, None], values, np.nan) if len(hollow) else values
    rows = np.flatnonzero(kept)
    return replace(
        table,
        values=values[rows],
        rows=table.rows[rows],
        texts={role: [cells[row] for row in rows.tolist()] for role, cells in table.texts.items()},
        others={key: cells[rows] for key, cells in table.others.items()},
        coords=None if table.coords is None else table.coords[rows],
    )

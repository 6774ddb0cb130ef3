"""Files of named arrays: .npz, .npy and HDF5, and the layout that MATLAB files share with them."""

import math
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from milrun.data.limits import check_shape, check_unpacked_size
from milrun.data.readers.libraries import import_extra, parsing
from milrun.data.spec import DataSpec, option
from milrun.data.tables.columns import assign_roles, find_name
from milrun.data.tables.instances import Columns, Feature, InstanceTable, Request, as_texts, encode, listed

_USUAL_NAMES = {
    "features": ("features", "X", "instances", "data", "feats", "embeddings", "bags"),
    "bag": ("bag_ids", "bag", "bag_id", "bags", "ids"),
    "label": ("labels", "label", "y", "bag_labels"),
    "group": (),
}
_LAYOUT = "Save `features` (instances by features), `bag_ids` and `labels` (one of each per instance)."


def read_npz(file: Path | IO[bytes], request: Request) -> InstanceTable:
    with parsing("a .npz file", request), zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        check_unpacked_size(sum(m.file_size for m in members), sum(m.compress_size for m in members), request)
        arrays = {m.filename[:-4]: _read_array(archive.open(m), m.file_size, request) for m in members}
    return from_arrays("NumPy .npz", arrays, request)


def read_npy(path: Path, request: Request) -> InstanceTable:
    with parsing("a .npy file", request):
        array = _read_array(path.open("rb"), path.stat().st_size, request)
    return from_arrays("NumPy .npy", {"features": array}, request)


def _read_array(stream: IO[bytes], size: int, request: Request) -> np.ndarray:
    npy = np.lib.format
    with stream:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise request.error(
                "it holds pickled Python objects, which can run code, so milrun never loads them. "
                f"{_LAYOUT} Text needs .astype(str)."
            )
        if math.prod(shape) * max(dtype.itemsize, 1) > size:
            raise ValueError(f"too short for an array of shape {shape}")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def read_hdf5(path: Path, request: Request) -> InstanceTable:
    h5py = import_extra("h5py", request)
    with parsing("an HDF5 file", request), h5py.File(path, "r") as file:
        # Links and external storage would read other files than the one named.
        items = {name: file[name] for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)}
        stored = {
            name: item
            for name, item in items.items()
            if isinstance(item, h5py.Dataset) and item.shape and not item.external and not item.is_virtual
        }
        check_unpacked_size(sum(item.nbytes for item in stored.values()), path.stat().st_size, request)
        arrays = {name: item[()] for name, item in stored.items()}
    return from_arrays("HDF5", arrays, request)


def from_arrays(kind: str, arrays: Mapping[str, Any], request: Request) -> InstanceTable:
    """Arrays may be sparse. Features are 2-D, or 3-D for bags of one size."""
    name = _features_name(arrays, request)
    features = arrays[name]
    others = {key: array for key, array in arrays.items() if key != name}
    if features.dtype.kind not in "biuf" or features.ndim not in (1, 2, 3):
        raise request.error(f"'{name}' is not a matrix of real numbers. {_LAYOUT}")
    if 0 in features.shape:
        raise request.error(f"'{name}' is empty, with shape {features.shape}. A bag needs an instance.")
    instances, width = math.prod(features.shape[:-1]), features.shape[-1]
    check_shape(instances, width, request)
    texts: dict[str, Sequence[str]] = {}
    if features.ndim == 3:
        texts["bag"] = as_texts(np.repeat(np.arange(len(features)) + 1, features.shape[1]))
    for role in ("bag", "label", "group"):
        if (key := _role_name(role, others, request)) is not None:
            cells = _per_instance(key, others[key], instances, texts.get("bag"), request)
            texts[role] = cells
    names = as_texts(np.ravel(others["feature_names"])) if "feature_names" in others else [""] * width
    if len(names) != width:
        raise request.error(f"'feature_names' has {len(names)} names for {width} features.")
    kept = _undropped(names, request)
    with np.errstate(invalid="ignore", over="ignore"):
        values = _dense(features).reshape(instances, width).astype(np.float64, copy=False)
    return InstanceTable(
        kind,
        values if len(kept) == width else values[:, kept],
        [Feature(names[position], position) for position in kept],
        np.arange(instances) + 1,
        texts,
    )


def _dense(array: Any) -> np.ndarray:
    return array.toarray() if hasattr(array, "toarray") else np.asarray(array)


def _features_name(arrays: Mapping[str, Any], request: Request) -> str:
    matrices = [key for key, array in arrays.items() if array.ndim > 1 and key != "coords"]
    for usual in _USUAL_NAMES["features"]:
        if found := find_name(usual, list(arrays)):
            return list(arrays)[found[0]]
    if len(matrices) > 1:
        matrices = [key for key in matrices if min(arrays[key].shape) > 1]
    if len(matrices) != 1:
        raise request.error(
            f"no array is named 'features'. It holds: {listed(arrays) or 'nothing'}. {_LAYOUT}"
        )
    return matrices[0]


def _role_name(role: str, arrays: Mapping[str, Any], request: Request) -> str | None:
    wanted = getattr(request.spec, role)
    for name in _USUAL_NAMES[role] if wanted is None else (str(wanted),):
        if found := find_name(name, list(arrays)):
            return list(arrays)[found[0]]
    if role not in request.optional and (wanted is not None or role == "label"):
        raise request.error(
            f"no array is named '{wanted or 'labels'}'. Besides the features it holds: "
            f"{listed(arrays) or 'nothing'}. Name one with {option(role, 'ARRAY')}."
        )
    return None


def _per_instance(
    key: str, array: Any, instances: int, bags: Sequence[str] | None, request: Request
) -> list[str]:
    size = math.prod(array.shape)
    if size == instances and max(array.shape, default=1) == size and array.dtype.kind != "V":
        with parsing("a list of names or numbers", request):
            return as_texts(_dense(array).ravel())
    ids, owners = encode(bags or ())
    if size != len(ids) or size == instances:
        raise request.error(f"'{key}' has shape {array.shape}, for {instances:,} instances. {_LAYOUT}")
    numbered = all(name.isdecimal() for name in ids)
    if ids != (sorted(ids, key=int) if numbered else sorted(ids)):
        raise request.error(
            f"'{key}' has one value per bag, but the bag ids are not sorted, so it is unclear which "
            "value is whose. Save one per instance."
        )
    per_bag = _per_instance(key, array, size, None, request)
    return [per_bag[owner] for owner in owners]


def _undropped(names: list[str], request: Request) -> list[int]:
    """Here --drop counts and names the features alone."""
    dropping = replace(
        request, spec=DataSpec("", drop=request.spec.drop), like=None, optional=request.optional | {"label"}
    )
    return assign_roles(Columns(tuple(names)), dropping).features

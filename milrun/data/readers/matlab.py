"""MATLAB files: Andrews et al.'s arrays, cell arrays of bags, and the PRTools data sets of MIProblems."""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from milrun.data.limits import check_unpacked_size
from milrun.data.readers.arrays import from_arrays
from milrun.data.readers.libraries import parsing
from milrun.data.readers.matlab_cells import bags_in_cells
from milrun.data.tables.instances import InstanceTable, Request

_HEADER_BYTES = 128
_COMPRESSED = 15


def read_matlab(path: Path, request: Request) -> InstanceTable:
    from scipy.io import loadmat

    with parsing("a MATLAB file", request):
        _check_size(path, request)
        variables = {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
        for value in variables.values():
            if hasattr(value, "check_format"):
                value.check_format()  # Damaged sparse indices would write outside the dense array.
            elif {"data", "nlab", "lablist", "ident"} <= set(value.dtype.names or ()):
                return from_arrays("PRTools .mat", _prtools_arrays(value.flat[0]), request)
        if cells := bags_in_cells(variables, request):
            return cells
        arrays = {name: _unwrap_cells(value) for name, value in variables.items()}
    return from_arrays("MATLAB .mat", arrays, request)


def _check_size(path: Path, request: Request) -> None:
    """Measure the compressed variables first, as SciPy unpacks them without a limit."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if header.startswith(b"MATLAB 7.3"):
            raise request.error("MATLAB's version 7.3 format is not read. Save it with save(..., '-v7').")
        order, unpacked = "<" if header.endswith(b"IM") else ">", 0
        while header.startswith(b"MATLAB") and len(tag := file.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            end, inflater = file.tell() + size, zlib.decompressobj()
            while kind == _COMPRESSED and (piece := file.read(min(1 << 16, end - file.tell()))):
                unpacked += len(inflater.decompress(piece))
                check_unpacked_size(unpacked, path.stat().st_size, request)
            file.seek(end)


def _unwrap_cells(array: Any) -> Any:
    """A cell array of single texts or numbers, as a plain array."""
    if array.dtype == object and all(np.size(cell) == 1 for cell in array.flat):
        return np.array([np.asarray(cell).item() for cell in array.flat])
    return array


def _prtools_arrays(dataset: Any) -> dict[str, Any]:
    names = dataset["lablist"]
    numbers = dataset["nlab"].astype(np.intp)
    current = 0
    if names.dtype == object and names.shape[0] > 1 and names.shape[1] == 4:
        # Several labellings, a row each; the last row names them and says which is in use.
        current = int(names[-1, 1].item()) - 1
        names = names[current, 0]
    # Label number 0 means unlabelled.
    labels = np.array(["", *_unwrap_cells(names).ravel().tolist()], dtype=object)[numbers[:, current]]
    arrays = {"features": dataset["data"], "labels": labels}
    if hasattr(dataset["data"], "check_format"):
        dataset["data"].check_format()
    identifiers = dataset["ident"]
    if "milbag" in (identifiers.dtype.names or ()):
        parts = [_unwrap_cells(part).ravel() for part in identifiers["milbag"].flat]
        arrays["bag_ids"] = np.concatenate(parts)
    return arrays

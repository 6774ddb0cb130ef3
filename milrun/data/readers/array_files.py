"""Opening .npy, .npz, HDF5 and .pt files by their headers. An array is read only when it is converted."""

import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from milrun.data.limits import check_unpacked_size
from milrun.data.readers.libraries import import_extra, parsing
from milrun.data.tables.instances import Request

Arrays = dict[str, Any]  # Each has a shape, an ndim and a dtype, and np.asarray reads it.
LAYOUT = "Save `features` (instances by features), `bag_ids` and `labels` (one of each per instance)."


@dataclass(frozen=True)
class _Unread:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], NDArray[Any]]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.read(), dtype)


class Attributed(dict[str, Any]):
    """An HDF5 file's arrays, with the file's attributes."""

    def __init__(self, arrays: Arrays, attributes: Mapping[str, Any]) -> None:
        super().__init__(arrays)
        self._attributes = attributes

    def single_values(self) -> dict[str, Any]:
        found = {}
        for name in self._attributes:
            with suppress(OSError, TypeError):  # h5py cannot read every type that other programs write.
                value = np.asarray(self._attributes[name])
                if value.size == 1 and isinstance(value.item(), str | bytes | int | float):
                    found[name] = value.item()
        return found


@contextmanager
def open_npz(file: Path | IO[bytes], request: Request) -> Iterator[Arrays]:
    with parsing("a .npz file", request), zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        check_unpacked_size(sum(m.file_size for m in members), sum(m.compress_size for m in members), request)
        yield {m.filename[:-4]: _npy(partial(archive.open, m), m.file_size, request) for m in members}


@contextmanager
def open_npy(path: Path, request: Request) -> Iterator[Arrays]:
    with parsing("a .npy file", request):
        yield {"features": _npy(lambda: path.open("rb"), path.stat().st_size, request)}


@contextmanager
def open_hdf5(path: Path, request: Request) -> Iterator[Arrays]:
    h5py = import_extra("h5py", request)
    with parsing("an HDF5 file", request), h5py.File(path, "r") as file:
        # Links and external storage would read other files than the one named.
        items = {name: file[name] for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)}
        stored = {
            name: item
            for name, item in items.items()
            if isinstance(item, h5py.Dataset) and item.shape is not None
            if not item.external and not item.is_virtual
        }
        check_unpacked_size(sum(item.nbytes for item in stored.values()), path.stat().st_size, request)
        arrays = {
            name: _Unread(item.shape, item.dtype, partial(item.__getitem__, ()))
            for name, item in stored.items()
        }
        yield Attributed(arrays, file.attrs)


@contextmanager
def open_tensor(path: Path, request: Request) -> Iterator[Arrays]:
    """Its precision shows only once it is read."""
    from milrun.data.readers.pytorch import read_tensor, tensor_shape

    yield {
        "features": _Unread(tensor_shape(path, request), np.dtype("f4"), partial(read_tensor, path, request))
    }


OPENERS: dict[str, Any] = {
    ".npy": open_npy,
    ".npz": open_npz,
    ".h5": open_hdf5,
    ".hdf5": open_hdf5,
    ".pt": open_tensor,
    ".pth": open_tensor,
}


def _npy(open_stream: Callable[[], IO[bytes]], size: int, request: Request) -> _Unread:
    npy = np.lib.format
    with open_stream() as stream:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise request.error(
            "it holds pickled Python objects, which can run code, so milrun never loads them. "
            f"{LAYOUT} Text needs .astype(str)."
        )
    if math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise ValueError(f"too short for an array of shape {shape}")

    def read() -> NDArray[Any]:
        with open_stream() as stream:
            return npy.read_array(stream, allow_pickle=False)

    return _Unread(shape, dtype, read)

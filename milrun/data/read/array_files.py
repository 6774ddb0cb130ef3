"""Opening .npy, .npz and HDF5 files by their headers. An array is read only when it is converted."""

import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from milrun.data.read.limits import check_unpacked_size
from milrun.data.read.reading import Reading

Arrays = Mapping[str, Any]  # Each has a shape, an ndim and a dtype. `dense` reads it.
LAYOUT = "Save `features` (instances by features), `bag_ids` and `labels` (one of each per instance)."


@dataclass(frozen=True)
class Unread:
    """An array of which only the header is known so far."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], NDArray[Any]]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.read(), dtype)


@dataclass(frozen=True)
class ArrayFile:
    """An open file of named arrays."""

    arrays: Arrays
    # Gives the single-valued attributes of an array, or of the file if the name is empty.
    attributes: Callable[[str], dict[str, Any]] = field(default=lambda _name: {})


@contextmanager
def open_npz(file: Path | IO[bytes], reading: Reading) -> Iterator[ArrayFile]:
    with reading.parsing("a .npz file"), zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        check_unpacked_size(sum(m.file_size for m in members), sum(m.compress_size for m in members), reading)
        yield ArrayFile(
            {m.filename[:-4]: _npy(partial(archive.open, m), m.file_size, reading) for m in members}
        )


@contextmanager
def open_npy(path: Path, reading: Reading) -> Iterator[ArrayFile]:
    with reading.parsing("a .npy file"):
        yield ArrayFile({"features": _npy(lambda: path.open("rb"), path.stat().st_size, reading)})


@contextmanager
def open_hdf5(path: Path, reading: Reading) -> Iterator[ArrayFile]:
    h5py = reading.library("h5py")
    with reading.parsing("an HDF5 file"), h5py.File(path, "r") as file:
        # Links and external storage would read other files than the one named.
        items = {name: file[name] for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)}
        stored = {
            name: item
            for name, item in items.items()
            if isinstance(item, h5py.Dataset) and item.shape is not None
            if not item.external and not item.is_virtual
        }
        check_unpacked_size(sum(item.nbytes for item in stored.values()), path.stat().st_size, reading)
        arrays = {
            name: Unread(item.shape, item.dtype, partial(item.__getitem__, ()))
            for name, item in stored.items()
        }
        yield ArrayFile(arrays, lambda name: _single_values(stored.get(name, file).attrs))


def dense(array: Any) -> NDArray[Any]:
    """Read an array that is still in its file, or fill in a sparse one."""
    return checked_sparse(array).toarray() if hasattr(array, "toarray") else np.asarray(array)


def checked_sparse(matrix: Any) -> Any:
    """Give a SciPy matrix as CSR. Damaged indices, which would write outside a dense copy, are refused."""
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def size_of(array: Any) -> int:
    """Count an array's values. A sparse matrix's own `size` counts only those that it stores."""
    return math.prod(array.shape)


def _single_values(attributes: Mapping[str, Any]) -> dict[str, Any]:
    found = {}
    for name in attributes:
        with suppress(OSError, TypeError):  # h5py cannot read every type that other programs write.
            value = np.asarray(attributes[name])
            if value.size == 1 and isinstance(value.item(), str | bytes | int | float):
                found[name] = value.item()
    return found


def _npy(open_stream: Callable[[], IO[bytes]], size: int, reading: Reading) -> Unread:
    npy = np.lib.format
    with open_stream() as stream:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise reading.error(
            "it holds pickled Python objects, which can run code, so milrun never loads them. "
            f"{LAYOUT} Text needs .astype(str)."
        )
    if math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise ValueError(f"too short for an array of shape {shape}")

    def read() -> NDArray[Any]:
        with open_stream() as stream:
            return npy.read_array(stream, allow_pickle=False)

    return Unread(shape, dtype, read)

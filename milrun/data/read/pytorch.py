"""PyTorch's .pt files that hold one dense tensor, as CLAM saves a slide's features."""

import math
import pickle
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.data.read.array_files import ArrayFile, Unread
from milrun.data.read.arrays import from_arrays
from milrun.data.read.limits import check_unpacked_size, check_width
from milrun.data.read.reading import Reading, listed
from milrun.data.read.table import RawTable

_FIRST_SAFE_VERSION = (2, 6)  # Before it, even the weights-only loader could be made to run a file's code.
_REMEDY = "Save the features alone, instances by features, with torch.save(torch.as_tensor(features), path)."


def read_pytorch(path: Path, reading: Reading) -> RawTable:
    """Read a matrix as one bag, or a 3-D tensor as bags of one size."""
    tensor = _as_array(_load(path, reading, mapped=False), reading)
    table = from_arrays("PyTorch .pt", {"features": tensor}, reading)
    table.one_bag = tensor.ndim < 3
    return table


@contextmanager
def open_pytorch(path: Path, reading: Reading) -> Iterator[ArrayFile]:
    """Map the tensor. Only a file with the layout of PyTorch before 1.6 is read at once."""
    tensor = _load(path, reading, mapped=True)
    precision = np.dtype(f"f{max(tensor.element_size(), 2)}")
    yield ArrayFile(
        {"features": Unread(tuple(tensor.shape), precision, lambda: _as_array(tensor.clone(), reading))}
    )


def _as_array(tensor: Any, reading: Reading) -> NDArray[Any]:
    """Kinds of float that NumPy lacks, such as bfloat16, widen exactly to float32."""
    if tensor.is_floating_point() and str(tensor.dtype) not in ("torch.float16", "torch.float64"):
        tensor = tensor.float()
    with reading.parsing("a PyTorch file"):
        return tensor.numpy(force=True)


def _load(path: Path, reading: Reading, *, mapped: bool) -> Any:
    torch = reading.library("torch")
    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < _FIRST_SAFE_VERSION:
        raise reading.error(
            f"PyTorch {torch.__version__} could run code hidden in a .pt file, so milrun does not load one "
            'with it. Run: pip install --upgrade "torch>=2.6"'
        )
    with reading.parsing("a PyTorch file"):
        if zipped := zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            check_unpacked_size(unpacked, path.stat().st_size, reading)
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True, mmap=mapped and zipped)
        except pickle.UnpicklingError as error:
            raise reading.error(
                "it is damaged, or holds Python objects other than tensors, such as a NumPy array. Those can "
                f"run code, so milrun never loads them. {_REMEDY} TRIDENT's .h5 files are read as they are."
            ) from error
    return _the_tensor(saved, torch, reading)


def _the_tensor(saved: Any, torch: Any, reading: Reading) -> Any:
    if not isinstance(saved, torch.Tensor):
        keys = f" of {listed(map(repr, saved))}" if isinstance(saved, dict) else ""
        raise reading.error(f"it holds a {type(saved).__name__}{keys}, not one tensor. {_REMEDY}")
    if saved.layout != torch.strided or saved.is_nested or saved.is_quantized or saved.is_complex():
        raise reading.error(f"its tensor is not a dense one of real numbers. {_REMEDY}")
    # A tensor made with expand() is tiny on disk, whatever its shape.
    check_unpacked_size(saved.numel() * saved.element_size(), saved.untyped_storage().nbytes(), reading)
    check_width(math.prod(saved.shape[1:][-1:]), reading)
    return saved

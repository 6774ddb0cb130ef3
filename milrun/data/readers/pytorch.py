"""PyTorch's .pt files that hold one dense tensor, as CLAM saves a slide's features."""

import math
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.data.limits import check_shape, check_unpacked_size
from milrun.data.readers.arrays import from_arrays
from milrun.data.readers.libraries import import_extra, parsing
from milrun.data.readers.single_bags import require_other_bags
from milrun.data.tables.instances import InstanceTable, Request, listed

_FIRST_SAFE_VERSION = (2, 6)  # Before it, even the weights-only loader could be made to run a file's code.
_REMEDY = "Save the features alone, instances by features, with torch.save(features, path)."


def read_pytorch(path: Path, request: Request) -> InstanceTable:
    """A matrix is one bag, and a 3-D tensor is bags of one size."""
    require_other_bags("a .pt file", request)
    tensor = read_tensor(path, request)
    arrays = {"features": tensor}
    if tensor.ndim == 2:
        arrays["bag_ids"] = np.full(len(tensor), path.stem)
    return from_arrays("PyTorch .pt", arrays, request)


def read_tensor(path: Path, request: Request) -> NDArray[Any]:
    """In its own precision. Kinds of float that NumPy lacks, such as bfloat16, widen exactly to float32."""
    tensor = _load(path, request, mapped=False)
    if tensor.is_floating_point() and str(tensor.dtype) not in ("torch.float16", "torch.float64"):
        tensor = tensor.float()
    with parsing("a PyTorch file", request):
        return tensor.numpy(force=True)


def tensor_shape(path: Path, request: Request) -> tuple[int, ...]:
    """No value is read, unless the file has the layout of PyTorch before 1.6, which cannot be mapped."""
    return tuple(_load(path, request, mapped=True).shape)


def _load(path: Path, request: Request, *, mapped: bool) -> Any:
    torch = import_extra("torch", request)
    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < _FIRST_SAFE_VERSION:
        raise request.error(
            f"PyTorch {torch.__version__} could run code hidden in a .pt file, so milrun does not load one "
            'with it. Run: pip install --upgrade "torch>=2.6"'
        )
    with parsing("a PyTorch file", request):
        if zipped := zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            check_unpacked_size(unpacked, path.stat().st_size, request)
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True, mmap=mapped and zipped)
        except pickle.UnpicklingError as error:
            raise request.error(
                "it is damaged, or holds Python objects other than tensors. Those can run code, so milrun "
                f"never loads them. {_REMEDY}"
            ) from error
    return _the_tensor(saved, torch, request)


def _the_tensor(saved: Any, torch: Any, request: Request) -> Any:
    if not isinstance(saved, torch.Tensor):
        keys = f" of {listed(map(repr, saved))}" if isinstance(saved, dict) else ""
        raise request.error(f"it holds a {type(saved).__name__}{keys}, not one tensor. {_REMEDY}")
    if saved.layout != torch.strided or saved.is_nested or saved.is_quantized or saved.is_complex():
        raise request.error(f"its tensor is not a dense one of real numbers. {_REMEDY}")
    # A tensor made with expand() is tiny on disk, whatever its shape.
    check_unpacked_size(saved.numel() * saved.element_size(), saved.untyped_storage().nbytes(), request)
    check_shape(0, math.prod(saved.shape[1:][-1:]), request)
    return saved

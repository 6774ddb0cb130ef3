"""Names for the usual kinds of array, and keys for their content."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Reals = NDArray[np.floating[Any]]  # In half, single or double precision.
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


def digest_arrays(*arrays: NDArray[Any]) -> str:
    """A key for the arrays' shapes, types and values, in order."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def evenly(total: int, wanted: int) -> Ints:
    """At most `wanted` evenly spaced positions below `total`, the last among them."""
    return np.linspace(total - 1, 0, min(total, wanted)).round().astype(np.intp)[::-1]

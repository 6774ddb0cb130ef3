"""Memory that tile after tile is written into. Fresh memory for each would cost up to a third of the time."""

import threading
from typing import Any

import numpy as np

from milrun.core.arrays import Reals


class TileBuffer(threading.local):
    """Holds one table at a time for each thread: asking for another overwrites the last."""

    def __init__(self) -> None:
        self._bytes = np.empty(0, np.uint8)

    def table(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Reals:
        n_bytes = shape[0] * shape[1] * dtype.itemsize
        if len(self._bytes) < n_bytes:
            self._bytes = np.empty(2 * n_bytes, np.uint8)  # Later tiles can be a little larger.
        return self._bytes[:n_bytes].view(dtype).reshape(shape)

    def products(self, rows: Reals, columns: Reals) -> Reals:
        return np.matmul(rows, columns.T, out=self.table((len(rows), len(columns)), rows.dtype))

    def copy(self, table: Reals) -> Reals:
        copy = self.table(table.shape, table.dtype)
        copy[...] = table
        return copy

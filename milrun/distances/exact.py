"""The distance between two instances, to the bit.

Squared float64 differences are added feature by feature, first to last, as in SciPy's `cdist`.
"""

import numpy as np

from milrun.core.arrays import Floats, Ints

_CACHED_VALUES = 1 << 15
_SMALLEST_SAFE = 1e-145  # Below this, squares of differences lose digits.


def paired_distances(left: Floats, left_rows: Ints, right: Floats, right_rows: Ints) -> Floats:
    """Measure from `left[left_rows[i]]` to `right[right_rows[i]]`, for each i."""
    squares = np.empty(len(left_rows))
    step = max(16, _CACHED_VALUES // left.shape[1])
    with np.errstate(over="ignore", under="ignore"):
        for first in range(0, len(squares), step):
            part = slice(first, first + step)
            gaps = left.take(left_rows[part], axis=0).astype(np.float64, copy=False)
            gaps -= right.take(right_rows[part], axis=0)
            gaps *= gaps
            squares[part] = _sum_in_order(gaps)
        distances = np.sqrt(squares, out=squares)
        unsafe = _out_of_range(distances)
        for first in range(0, len(unsafe), step):
            some = unsafe[first : first + step]
            gaps = left[left_rows[some]] - right[right_rows[some]]
            apart = gaps.any(axis=1)
            distances[some[apart]] = np.hypot.reduce(np.abs(gaps[apart]), axis=1)
    return distances


def all_distances(left: Floats, right: Floats) -> Floats:
    """Measure from each row of `left` to each of `right`, with the bits that `paired_distances` gives."""
    squares = np.zeros((len(left), len(right)))
    step = max(1, _CACHED_VALUES // len(right))
    columns = np.ascontiguousarray(right.T)
    with np.errstate(over="ignore", under="ignore"):
        for first in range(0, len(left), step):
            total = squares[first : first + step]
            gaps = np.empty_like(total)
            for ours, theirs in zip(left[first : first + step].T, columns, strict=True):
                np.subtract(ours[:, None], theirs, out=gaps)
                gaps *= gaps
                total += gaps
    distances = np.sqrt(squares, out=squares)
    # Only tiny values have tiny differences. Without any, a zero means that two instances are equal.
    tiny = any(
        ((side != 0) & (np.abs(side) < np.float64(1e20 * _SMALLEST_SAFE))).any() for side in (left, right)
    )
    unsafe = _out_of_range(distances) if tiny else np.flatnonzero(distances == np.inf)
    rows, others = np.divmod(unsafe, len(right))
    distances[rows, others] = paired_distances(left, rows, right, others)
    return distances


def _sum_in_order(table: Floats) -> Floats:
    """Sum each row in order. NumPy adds in pairs along a contiguous axis, and in order along any other."""
    if len(table) == 1:
        return np.cumsum(table)[-1:]
    return np.add.reduce(np.ascontiguousarray(table.T), axis=0)


def _out_of_range(distances: Floats) -> Ints:
    return np.flatnonzero((distances < _SMALLEST_SAFE) | (distances == np.inf))

"""Values that no model can compute with, in memory and on disk alike."""

import numpy as np

from milrun.core.arrays import Reals

LARGEST = np.float64(1e100)  # Distances square their values, and variances of distances square them again.
_IMPUTE = "--impute median (config: `impute: median`; Python: `keep_empty=True`)"


def first_broken_cell(values: Reals, keep_empty: bool, trained: bool = False) -> tuple[int, int, str] | None:
    """Find a cell that is empty, infinite or huge, and give its row, its column and the problem.

    The problem comes with a remedy, which is another if the bags are for a model that is `trained` already.
    """
    if values.min() >= -LARGEST and values.max() <= LARGEST:  # Either is NaN if a cell is empty.
        return None
    huge, empty = (values > LARGEST) | (values < -LARGEST), np.isnan(values)
    if not huge.any() and keep_empty:
        return None
    row, column = divmod(int((huge if huge.any() else empty).argmax()), values.shape[1])
    value = values[row, column]
    if np.isinf(value):
        return row, column, "the value is infinite. Mend the cell"
    if np.isnan(value):
        problem = f"the cell is empty or marked missing ({empty.sum():,} in all). Fill it in"
        remedy = "train the model again" if trained else "have it filled from the training bags"
        return row, column, f"{problem}, {remedy} with {_IMPUTE}"
    problem = f"{value:.3g} is too large to compute with. If it marks a missing value, leave the cell empty"
    remedy = "train the model again with" if trained else "use"
    return row, column, f"{problem} and {remedy} {_IMPUTE}. Otherwise rescale the column"

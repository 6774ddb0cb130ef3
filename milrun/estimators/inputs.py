"""What a Python caller passes to an estimator, checked and put in the core's types."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import column_or_1d

from milrun.core.arrays import Ints
from milrun.core.bags import BagList, Bags, BagSource, checked_bags
from milrun.core.errors import UserError
from milrun.core.targets import Numbers, Survival
from milrun.data.broken_cells import first_broken_cell
from milrun.data.lazy_bags import LazyBags


def as_sequence(bags: Any) -> Any:
    """Make a list of the bags, unless they are on disk."""
    if isinstance(bags, str | dict) or hasattr(bags, "columns") or not hasattr(bags, "__iter__"):
        raise UserError(
            f"Bags are a list of 2-D arrays or a 3-D array, not {type(bags).__name__}. For a file, use "
            "milrun.load(path).bags, which also takes one DataFrame of all the instances."
        )
    return bags if isinstance(bags, LazyBags) else list(bags)


def as_source(bags: Any, columns: list[str] | None, *, allow_nan: bool, packed: bool) -> BagSource:
    """Check the bags. Unless `packed`, the caller's arrays are used as they are, with no copy."""
    if isinstance(bags, LazyBags):
        if not allow_nan and (empty := np.isnan(bags.source.summaries.lows).any(axis=1)).any():
            raise UserError(
                f"bags[{empty.argmax()}] has NaN. An estimator fills it when given impute='median'."
            )
        return bags.source.with_bag_data({})
    aligned = [_aligned(bag, columns, position) for position, bag in enumerate(bags)]
    source: BagSource
    if packed:
        source = Bags.pack(aligned, allow_empty_cells=allow_nan)
    else:
        source = BagList(checked_bags(aligned, allow_empty_cells=allow_nan))
    # Narrower floats cannot be too large, and packed bags are checked in one step.
    doubles = [source.instances] if isinstance(source, Bags) else [a for a in source if a.dtype == np.float64]
    if any(first_broken_cell(values, keep_empty=True) for values in doubles):
        _refuse_huge_value(source)
    return source


def _refuse_huge_value(bags: BagSource) -> None:
    for position, array in enumerate(bags):
        if broken := first_broken_cell(array, keep_empty=True):
            row, column, _ = broken
            raise UserError(
                f"bags[{position}][{row}, {column}] is {array[row, column]:.3g}, too large to compute with. "
                "If it marks a missing value, make it NaN and give impute='median'. Otherwise rescale it."
            )


def one_per_bag(values: ArrayLike, what: str, n_bags: int) -> NDArray[Any]:
    array = column_or_1d(values, warn=True)
    if len(array) != n_bags:
        raise UserError(f"There are {n_bags} bags but {len(array)} {what}. Give one for each bag.")
    return array


def as_group_codes(groups: ArrayLike, n_bags: int) -> Ints:
    """Number the groups in sorted order. All the bags with None or NaN get one number."""
    return pd.factorize(one_per_bag(groups, "groups", n_bags), sort=True, use_na_sentinel=False)[0]


def as_numbers(y: Any, n_bags: int) -> Numbers:
    return Numbers.from_y(one_per_bag(y, "numbers", n_bags))


def as_survival(y: Any, n_bags: int) -> Survival:
    target = Survival.from_y(y)
    one_per_bag(target.times, "times", n_bags)
    return target


def column_names(bags: Any) -> list[str] | None:
    """Take the features' names from the first bag, if it is a DataFrame."""
    return _named_columns(bags[0]) if isinstance(bags, list) and bags else None


def _named_columns(bag: Any) -> list[str] | None:
    columns = list(getattr(bag, "columns", []))
    named = columns and all(isinstance(name, str) for name in columns)
    return columns if named and len(set(columns)) == len(columns) else None


def _aligned(bag: Any, columns: list[str] | None, position: int) -> Any:
    """Put a DataFrame's columns in the training bags' order."""
    names = _named_columns(bag)
    if columns is None or names is None or names == columns:
        return bag
    if odd := sorted(set(names) ^ set(columns)):
        verb = "lacks" if odd[0] in columns else "has the unknown"
        raise UserError(f"bags[{position}] {verb} feature '{odd[0]}'. Every bag needs the same features.")
    return bag[columns]

"""The parts that a cell array's unnamed columns play: bags' names, bags' labels, instances' labels."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints
from milrun.data.tables.instances import Request

_BAG_NAMES = ("bag_ids", "bag", "bag_id", "ids")
_LABEL_NAMES = ("labels", "label", "y", "bag_labels")


def name_roles(bags_name: str, arrays: dict[str, Any], sizes: Ints, request: Request) -> dict[str, Any]:
    """Beside the bags, one column is their labels. Of two, that which never repeats is their names."""
    arrays, spec, starts = dict(arrays), request.spec, np.cumsum(sizes) - sizes
    same_array = re.compile(re.escape(bags_name.rpartition("_")[0]) + r"_\d+")
    beside = [key for key in arrays if same_array.fullmatch(key) and len(arrays[key]) == sizes.sum()]
    free = [key for key in beside if key not in (spec.bag, spec.label)]
    if spec.bag is None and not any(key.lower() in _BAG_NAMES for key in arrays):
        unique = [key for key in free if len(np.unique(arrays[key][starts])) == len(sizes)]
        if len(beside) > 1 and len(unique) == 1:
            free.remove(unique[0])
            arrays["bag_ids"] = arrays.pop(unique[0])
        else:
            arrays["bag_ids"] = np.repeat(np.arange(len(sizes)) + 1, sizes)
    if spec.label is None and len(free) == 1 and _label_key(arrays, request) is None:
        arrays["labels"] = arrays.pop(free[0])
    return arrays


def split_off_instance_labels(
    features: NDArray[Any], arrays: Mapping[str, Any], sizes: Ints, request: Request
) -> dict[str, Any]:
    """Many collections keep each instance's label in its last column, where it would give the bag's away."""
    last = features[:, -1]
    values = np.unique(last[~np.isnan(last)])
    if features.shape[1] == 1 or (values % 1).any():
        return {"features": features}
    if request.like:
        found = features.shape[1] == request.like.source.n_features + len(request.spec.drop) + 1
    else:
        key = _label_key(arrays, request)
        found = key is not None and _gives_labels(last, np.ravel(arrays[key]), sizes)
    if not found:
        return {"features": features}
    request.note("The last column of each bag holds its instances' labels, so it is no feature.")
    if len(values) != 2 or "instance_labels" in arrays:
        return {"features": features[:, :-1]}
    return {"features": features[:, :-1], "instance_labels": (last == values[1]).astype(int)}


def _label_key(arrays: Mapping[str, Any], request: Request) -> str | None:
    wanted = _LABEL_NAMES if request.spec.label is None else (str(request.spec.label).lower(),)
    return next((key for name in wanted for key in arrays if key.lower() == name), None)


def _gives_labels(column: NDArray[Any], labels: NDArray[Any], sizes: Ints) -> bool:
    """Whether each class has one largest value of its own, and there is at most one value besides."""
    if len(labels) != len(column):
        return False
    starts = np.cumsum(sizes) - sizes
    highest = np.maximum.reduceat(column, starts)
    known = ~np.isnan(highest) & (labels[starts] == labels[starts]) & (labels[starts].astype(str) != "")
    pairs = set(zip(labels[starts][known].tolist(), highest[known].tolist(), strict=True))
    one_to_one = all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True))
    n_values = len(np.unique(column[~np.isnan(column)]))
    return one_to_one and 1 < len(pairs) >= n_values - 1 and (len(pairs) < known.sum() or n_values == 2)

"""Which of a file's named arrays plays which part. Arrays are columns, and take the same flags."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.data.readers.array_files import LAYOUT, Arrays
from milrun.data.readers.padding import PADDING_NAMES
from milrun.data.spec import DataSpec, option
from milrun.data.tables.columns import assign_roles, dropped_names, split_columns
from milrun.data.tables.instances import ROLES, Columns, Feature, Request, as_texts, listed
from milrun.data.tables.names import find_name, name_key

_FEATURES = ("features", "X", "instances", "data", "feats", "embeddings", "bags")
_USUAL_NAMES = {
    "bag": ("bag_ids", "bag", "bag_id", "bags", "ids"),
    "label": ("labels", "label", "y", "bag_labels"),
    "instance_label": ("instance_labels", "instance_label"),
}


@dataclass(frozen=True)
class ArrayRoles:
    features: str
    columns: tuple[Feature, ...]  # The features that --drop leaves.
    roles: dict[str, str]  # Those that are read as text.
    coords: tuple[str, ...]  # One array of two columns, two vectors, or none.
    unused: list[str]


def array_roles(arrays: Arrays, request: Request) -> ArrayRoles:
    """Reads no array but the features' names."""
    name = _features_name(arrays, request)
    features = arrays[name]
    if features.dtype.kind not in "biuf" or features.ndim not in (1, 2, 3):
        raise request.error(f"'{name}' is not a matrix of real numbers. {LAYOUT}")
    if 0 in features.shape:
        raise request.error(f"'{name}' is empty, with shape {features.shape}. A bag needs an instance.")
    others = [key for key in arrays if key not in (name, "feature_names")]
    width = features.shape[-1]
    names = as_texts(np.ravel(arrays["feature_names"])) if "feature_names" in arrays else [""] * width
    if len(names) != width:
        raise request.error(f"'feature_names' has {len(names)} names for {width} features.")
    coords = _coords(arrays, others, math.prod(features.shape[:-1]), request)
    roles = _roles([key for key in others if key not in coords], request)
    unused = [key for key in others if key not in (*roles.values(), *coords)]
    return ArrayRoles(name, _undropped(names, others, request), roles, coords, unused)


def dense(array: Any) -> NDArray[Any]:
    return array.toarray() if hasattr(array, "toarray") else np.asarray(array)


def is_empty(arrays: Arrays, request: Request) -> bool:
    """As extractors leave a slide with no tissue: no array, or none with a row."""
    return (
        all(0 in array.shape for array in arrays.values())
        or 0 in arrays[_features_name(arrays, request)].shape
    )


def _features_name(arrays: Arrays, request: Request) -> str:
    """Of the usual names, a matrix comes before a vector: `x` may hold positions beside `feats`."""
    keys = [
        key
        for key in arrays
        if name_key(key) not in {"coords", *PADDING_NAMES} and (arrays[key].ndim or key == "features")
    ]
    usual = [keys[found[0]] for name in _FEATURES if (found := find_name(name, keys))]
    matrices = [key for key in keys if arrays[key].ndim > 1]
    if len(matrices) > 1:
        matrices = [key for key in matrices if min(arrays[key].shape) > 1]
    if usual and (usual[0] in matrices or name_key(usual[0]) == "features"):
        return usual[0]
    if likely := [key for key in usual if key in matrices]:
        return likely[0]
    if len(matrices) == 1 and (not usual or (name_key(usual[0]), arrays[usual[0]].ndim) == ("x", 1)):
        return matrices[0]
    if usual:
        return usual[0]
    raise request.error(f"no array is named 'features'. It holds: {listed(arrays) or 'nothing'}. {LAYOUT}")


def _roles(keys: list[str], request: Request) -> dict[str, str]:
    spec, remembered = request.spec, request.like.roles if request.like else {}
    roles = {}
    for role in ROLES:
        if (wanted := getattr(spec, role, None)) is None:
            continue
        if found := find_name(str(wanted), keys):
            roles[role] = keys[found[0]]
        elif role not in request.optional and name_key(str(wanted)) not in request.elsewhere:
            raise _no_array(role, wanted, keys, request)
    free = [key for key in keys if name_key(key) not in dropped_names(request)]
    for role in ROLES:
        if role in roles or (getattr(spec, role, None) is not None and not request.like and role != "bag"):
            continue
        taken = [key for other, key in roles.items() if {role, other} != {"label", "instance_label"}]
        usual = (remembered.get(role, ""), *_USUAL_NAMES.get(role, ()))
        if found := [p for name in usual for p in find_name(name, free) if free[p] not in taken]:
            roles[role] = free[found[0]]
    if "label" not in roles and request.needs_label:
        raise _no_array("label", "labels", keys, request)
    return roles


def _no_array(role: str, wanted: object, keys: list[str], request: Request) -> Exception:
    survival = " For survival, use --time and --event." if role == "label" and find_name("time", keys) else ""
    return request.error(
        f"no array is named '{wanted}'. Besides the features it holds: {listed(keys, 12) or 'nothing'}. "
        f"Name one with {option(role, 'ARRAY')}.{survival}"
    )


def _coords(arrays: Arrays, keys: list[str], instances: int, request: Request) -> tuple[str, ...]:
    wanted = split_columns(request.spec.coords)
    for choice in filter(None, (wanted, [] if "coords" in dropped_names(request) else ["coords"])):
        found = [keys[positions[0]] for name in choice if (positions := find_name(name, keys))]
        shapes = [arrays[key].shape for key in found if arrays[key].dtype.kind in "iuf"]
        one = (
            len(choice) == len(shapes) == 1
            and shapes[0][-1:] == (2,)
            and math.prod(shapes[0]) == 2 * instances
        )
        two = len(choice) == len(shapes) == 2 and all(math.prod(shape) == instances for shape in shapes)
        if one or two:
            return tuple(found)
        if choice is wanted and "x" not in request.optional:
            raise request.error(
                f"--coords {','.join(wanted)} names neither two arrays with a number for each of the "
                f"{instances:,} instances, nor one with two. Besides the features it holds: "
                f"{listed(keys, 12) or 'nothing'}."
            )
    return ()


def _undropped(names: list[str], arrays: list[str], request: Request) -> tuple[Feature, ...]:
    """Here --drop counts the features alone, and names them or an array."""
    if not request.spec.drop and not any(names):
        return _features(tuple(names), tuple(range(len(names))))
    dropping = replace(request, like=None, optional=request.optional | {"label"}, elsewhere=frozenset())
    known = request.elsewhere | set(map(name_key, arrays))
    drops = [d for d in request.spec.drop for d in ([d] if find_name(str(d), names) else split_columns([d]))]
    kept = tuple(d for d in drops if find_name(str(d), names) or name_key(str(d)) not in known)
    columns = assign_roles(Columns(tuple(names)), replace(dropping, spec=DataSpec("", drop=kept)))
    return _features(tuple(names), tuple(columns.features))


@lru_cache(maxsize=4)
def _features(names: tuple[str, ...], kept: tuple[int, ...]) -> tuple[Feature, ...]:
    """A cohort's files share one copy."""
    return tuple(Feature(names[position], position) for position in kept)

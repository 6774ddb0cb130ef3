"""A bag's file of arrays: what its header says, and reading one of its arrays when that is asked for."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.bags import COORDS, INSTANCE_LABELS
from milrun.core.stamps import Stamp
from milrun.data.bag_files import FEATURES, BagFile
from milrun.data.formats import ending
from milrun.data.limits import check_shape
from milrun.data.readers.array_files import OPENERS, Arrays, Attributed
from milrun.data.readers.array_roles import array_roles
from milrun.data.readers.arrays import note_unused, read_coords
from milrun.data.readers.padding import padding_array, real_rows
from milrun.data.readers.pytorch import read_tensor
from milrun.data.spec import DataSpec
from milrun.data.tables.annotations import UNKNOWN
from milrun.data.tables.columns import dropped_names
from milrun.data.tables.instances import Feature, Request, as_text, as_texts
from milrun.data.tables.names import name_key


@dataclass(frozen=True)
class ArrayReader:
    """Its repr is part of a scan's key, so it shows only what bears on the features."""

    features: str
    columns: tuple[int, ...] | None = None  # Unless they are all, in order.
    padding: str | None = None
    coords: tuple[str, ...] = field(default=(), repr=False)
    instance_labels: str | None = field(default=None, repr=False)
    truth: dict[str, int] = field(default_factory=dict, repr=False)  # What each instance label means.

    def __call__(self, path: Path, name: str) -> NDArray[Any]:
        request = Request(DataSpec(str(path)), str(path))
        if ending(path) in (".pt", ".pth") and name == FEATURES:  # Opening it would load it once more.
            return self._features({self.features: read_tensor(path, request)})
        with OPENERS[ending(path)](path, request) as arrays:
            readers = {FEATURES: self._features, COORDS: self._coords, INSTANCE_LABELS: self._truth}
            values = readers[name](arrays)
            return values if self.padding is None else values[self.real_rows(arrays, request)]

    def real_rows(self, arrays: Arrays, request: Request) -> NDArray[np.bool_]:
        assert self.padding is not None
        marks, shape = np.asarray(arrays[self.padding]), arrays[self.features].shape
        return real_rows(
            self.padding, marks, np.asarray(arrays[self.features]).reshape(-1, shape[-1]), shape, request
        )

    def _features(self, arrays: Arrays) -> NDArray[Any]:
        """Whole numbers take the narrowest kind of float that holds them exactly."""
        values = np.asarray(arrays[self.features])
        values = values.reshape(-1, values.shape[-1])
        width = min(np.result_type(values.dtype, np.float16).itemsize, 8)
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(
                values if self.columns is None else values[:, self.columns], f"f{width}"
            )

    def _coords(self, arrays: Arrays) -> Any:
        return read_coords(arrays, self.coords)

    def _truth(self, arrays: Arrays) -> NDArray[np.int8]:
        if self.instance_labels is None:
            return np.full(math.prod(arrays[self.features].shape[:-1]), UNKNOWN, np.int8)
        values, codes = np.unique(np.ravel(arrays[self.instance_labels]), return_inverse=True)
        return np.array([self.truth.get(as_text(value), UNKNOWN) for value in values.tolist()], np.int8)[
            codes
        ]


@dataclass(frozen=True)
class Header:
    path: Path
    stamp: Stamp
    size: int
    width: int
    features: tuple[Feature, ...]
    reader: ArrayReader
    instance_labels: frozenset[str]  # The distinct ones.
    columns: dict[str, str]  # The arrays and attributes of one value, such as the patient.
    odd_coords: tuple[int, ...] | None  # The shape of an array `coords` that does not fit the instances.

    def file(self, chosen: list[int], truth: dict[str, int]) -> BagFile:
        """With these of its `features`."""
        columns = tuple(self.features[k].position for k in chosen)
        reader = replace(
            self.reader, columns=None if columns == tuple(range(self.width)) else columns, truth=truth
        )
        return BagFile(self.path, self.stamp, self.size, reader)


def read_header(path: Path, request: Request) -> Header:
    """The features are not read, unless a mask must be told from them."""
    try:
        stamp = Stamp.of(path)
    except OSError as error:
        raise request.error(
            f"it cannot be opened ({error.strerror}). Mend the link, or remove it."
        ) from error
    with OPENERS[ending(path)](path, request) as arrays:
        layout = array_roles(arrays, request)
        shape, roles = arrays[layout.features].shape, dict(layout.roles)
        size = math.prod(shape[:-1])
        check_shape(0, shape[-1], request)
        names = as_texts(np.ravel(arrays[roles["bag"]])) if "bag" in roles else []
        if len(set(names)) > 1 or (len(shape) == 3 and shape[0] > 1):
            raise request.error("it holds several bags. In a folder, each file is one bag.")
        truth = roles.get("instance_label")
        if truth and math.prod(arrays[truth].shape) != size:
            problem = f"'{truth}' has shape {arrays[truth].shape}, for {size:,} instances."
            if request.spec.instance_label is not None and "instance_label" not in request.optional:
                raise request.error(f"{problem} Save a label for each.")
            request.caution(f"In {path.name}, {problem} It is not used.")
            truth = None
        free = [key for key in layout.unused if name_key(key) not in dropped_names(request)]
        padding = padding_array(arrays, free, shape)
        others = [*free, *([roles["label"]] if "label" in roles else [])]
        note_unused([key for key in others if key != padding and math.prod(arrays[key].shape) != 1], request)
        single = [key for key in (*layout.unused, *others) if math.prod(arrays[key].shape) == 1]
        columns = {
            key: as_text(np.asarray(arrays[key]).item()) for key in single if arrays[key].dtype.kind != "V"
        }
        if isinstance(arrays, Attributed):
            columns = {name: as_text(value) for name, value in arrays.single_values().items()} | columns
        odd_coords = next((arrays[key].shape for key in free if name_key(key) == "coords"), None)
        reader = ArrayReader(layout.features, None, padding, layout.coords, truth)
        if padding is not None:
            size = int(reader.real_rows(arrays, request).sum())
        if not size:
            raise request.error(f"'{padding}' marks every row as padding, and a bag needs an instance.")
        labels = frozenset(as_texts(np.unique(np.ravel(arrays[truth])))) if truth else frozenset()
    return Header(
        path.absolute(), stamp, size, shape[-1], layout.columns, reader, labels, columns, odd_coords
    )

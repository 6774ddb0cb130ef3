"""Parquet tables. A column of equally long lists, such as an embedding, is that many features."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from milrun.data.limits import check_shape, check_unpacked_size
from milrun.data.readers.frames import block_rows, from_frames
from milrun.data.readers.header import Records
from milrun.data.readers.libraries import import_extra, parsing
from milrun.data.tables.columns import assign_roles
from milrun.data.tables.instances import Columns, InstanceTable, Request, as_text


def read_parquet(path: Path, request: Request) -> InstanceTable:
    names, arrays = _read_columns(path, request)
    columns = assign_roles(Columns(tuple(names)), request)
    return from_frames("Parquet", _frames(arrays, columns, request), columns, request)


def read_records(path: Path, request: Request) -> Records:
    names, arrays = _read_columns(path, request)
    return [names, *map(list, zip(*(map(as_text, array.to_pylist()) for array in arrays), strict=True))]


def _read_columns(path: Path, request: Request) -> tuple[list[str], list[Any]]:
    parquet = import_extra("pyarrow.parquet", request)
    names: list[str] = []
    arrays: list[Any] = []
    with parsing("a Parquet file", request), parquet.ParquetFile(path) as file:
        groups = [file.metadata.row_group(k) for k in range(file.num_row_groups)]
        check_unpacked_size(sum(group.total_byte_size for group in groups), path.stat().st_size, request)
        check_shape(file.metadata.num_rows, file.metadata.num_columns, request)
        table = file.read()
        for name, array in zip(table.column_names, table.columns, strict=True):
            parts = _spread(name.strip(), array, request)
            names += parts.keys()
            arrays += parts.values()
    if not arrays:
        raise request.error("it has no columns.")
    return names, arrays


def _spread(name: str, array: Any, request: Request) -> dict[str, Any]:
    import pyarrow as pa
    import pyarrow.compute as compute

    if not pa.types.is_nested(array.type):
        return {name: array}
    if "list" in str(array.type).partition("<")[0] and not pa.types.is_nested(array.type.value_type):
        lengths = compute.list_value_length(array).unique().to_pylist()
        if len(lengths) == 1 and lengths[0]:
            check_shape(len(array), lengths[0], request)
            return {f"{name}[{k}]": compute.list_element(array, k) for k in range(lengths[0])}
    if name in request.spec.drop:
        return {name: pa.nulls(len(array))}
    raise request.error(
        f"its cells are not numbers, texts or lists of one length. Leave it out with --drop {name!r}.",
        f"column '{name}'",
    )


def _frames(arrays: list[Any], columns: Columns, request: Request) -> Iterator[pd.DataFrame]:
    step = block_rows(len(arrays))
    for first in range(0, len(arrays[0]), step):
        with parsing("a Parquet file", request):
            # As objects, long whole numbers beside a null stay exact.
            frame = pd.DataFrame(
                {
                    k: array.slice(first, step).to_pandas(integer_object_nulls=k in columns.roles.values())
                    for k, array in enumerate(arrays)
                }
            )
        yield frame.set_axis(range(first + 1, first + len(frame) + 1))

"""Parquet tables, whole or in parts. A column of tensors or of equally long lists is that many features."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from milrun.data.limits import check_file_size, check_shape, check_unpacked_size
from milrun.data.readers.frames import block_rows, from_frames
from milrun.data.readers.header import Records
from milrun.data.readers.libraries import import_extra, parsing
from milrun.data.readers.parquet_parts import keys_of, parts_of, splits_of
from milrun.data.spec import option
from milrun.data.tables.columns import assign_roles
from milrun.data.tables.instances import Columns, InstanceTable, Request, as_text, listed


def read_parquet(path: Path, request: Request) -> InstanceTable:
    names, arrays, index = _read_columns(path, request)
    columns = assign_roles(Columns(tuple(names)), request)
    columns = _without_index(columns, index, arrays, request)
    kind = f"Parquet in {len(parts_of(path))} parts" if path.is_dir() else "Parquet"
    return from_frames(kind, _frames(arrays, columns, request), columns, request, ".", len(arrays[0]))


def read_records(path: Path, request: Request) -> Records:
    names, arrays, _ = _read_columns(path, request)
    return [names, *map(list, zip(*(map(as_text, array.to_pylist()) for array in arrays), strict=True))]


def _read_columns(path: Path, request: Request) -> tuple[list[str], list[Any], list[str]]:
    """The names and the cells of the columns, and the names of those that pandas saved as its index."""
    import_extra("pyarrow.parquet", request)
    names: list[str] = []
    arrays: list[Any] = []
    table = _joined_parts(path, request) if path.is_dir() else _read_part(path, 0, request)
    with parsing("a Parquet file", request):
        for name, array in zip(table.column_names, table.columns, strict=True):
            spread = _spread(name.strip(), array, request)
            names += spread.keys()
            arrays += spread.values()
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    if not arrays:
        raise request.error("it has no columns.")
    return names, arrays, [name.strip() for name in index if isinstance(name, str)]


def _read_part(path: Path, rows_before: int, request: Request) -> Any:
    import pyarrow.parquet as parquet

    with parsing("a Parquet file", request), parquet.ParquetFile(path) as file:
        groups = [file.metadata.row_group(k) for k in range(file.num_row_groups)]
        check_unpacked_size(sum(group.total_byte_size for group in groups), path.stat().st_size, request)
        check_shape(rows_before + file.metadata.num_rows, file.metadata.num_columns, request)
        return file.read()


def _joined_parts(folder: Path, request: Request) -> Any:
    import pyarrow as pa

    parts, rows = parts_of(folder), 0
    tables: list[Any] = []
    check_file_size(sum(part.stat().st_size for part in parts), request)
    splits = splits_of(parts)
    for part in parts:
        own = replace(request, source=str(Path(request.source, part.relative_to(folder))))
        table = _read_part(part, rows, own)
        keys = keys_of(part, folder)
        if splits:
            keys.setdefault("split", splits[part])
        for key, value in keys.items():
            if key not in table.column_names:
                table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(table)))
        differing = set(table.column_names) ^ set((tables or [table])[0].column_names)
        if differing := {name for name in differing if not name.startswith("__index_level")}:
            raise own.error(
                f"only one of it and {parts[0].name} has {listed(sorted(differing))}. "
                "Give every part the same columns."
            )
        tables.append(table)
        rows += len(table)
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise request.error(f"its parts do not fit together ({error}). Save them alike.") from error


def _without_index(columns: Columns, index: list[str], arrays: list[Any], request: Request) -> Columns:
    """An index of numbers names rows, and measures nothing. One of text is left out as any text is."""
    import pyarrow as pa

    trained = request.like.feature_names if request.like else ()
    found = [p for p in columns.features if columns.names[p] in index and columns.names[p] not in trained]
    found = [p for p in found if pa.types.is_integer(arrays[p].type) or pa.types.is_floating(arrays[p].type)]
    for position in found:
        name, cells = columns.names[position], arrays[position]
        may_be_bags = columns.bag is None and "label" not in request.optional and not name.startswith("__")
        if may_be_bags and len(cells.unique()) < len(cells):
            raise request.error(
                f"no column is headed 'bag', but the saved index '{name}' repeats. If it names the bags, "
                f"say so with {option('bag', name)}. If each row is a sample, use {option('drop', name)}."
            )
    if found:
        request.note(f"Left out, as the saved index: {listed(map(columns.title, found))}.")
    return replace(columns, dropped=columns.dropped | set(found))


def _spread(name: str, array: Any, request: Request) -> dict[str, Any]:
    import pyarrow as pa
    import pyarrow.compute as compute

    cells, shape = array, getattr(array.type, "shape", None)
    if isinstance(array.type, pa.BaseExtensionType) and _is_list(array.type.storage_type):
        cells = pa.chunked_array([chunk.storage for chunk in array.chunks], array.type.storage_type)
    if not pa.types.is_nested(getattr(cells.type, "storage_type", cells.type)):
        return {name: array}
    lengths = []
    while _is_list(cells.type) and len(found := compute.list_value_length(cells).unique()) == 1:
        lengths.append(found[0].as_py() or 0)
        cells = compute.list_flatten(cells)
    if lengths and all(lengths) and not pa.types.is_nested(cells.type):
        width = len(cells) // len(array)
        check_shape(len(array), width, request)
        if sum(length > 1 for length in shape or lengths) > 1:
            sides = " by ".join(map(str, shape or lengths))
            request.warn(f"Each {sides} cell of '{name}' is read as {width} features of one instance.")
        matrix = cells.to_numpy().reshape(len(array), width)
        return {f"{name}[{k}]": pa.array(matrix[:, k], from_pandas=True) for k in range(width)}
    if name in request.spec.drop or not len(array):
        return {name: pa.nulls(len(array))}
    raise request.error(
        "its cells are not numbers, texts or lists of one length. If each is a bag, give each instance a "
        f"row, as pandas' `explode` does. Or leave it out with --drop {name!r}.",
        f"column '{name}'",
    )


def _is_list(kind: Any) -> bool:
    return "list" in str(kind).partition("<")[0]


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

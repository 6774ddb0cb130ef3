"""Parquet tables, whole or in parts as Spark, Dask and Arrow write them."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from milrun.core.vocabulary import SPLIT_PART
from milrun.data.read.frames import columns_of_vectors, from_typed_columns, set_aside_or_refuse
from milrun.data.read.limits import check_file_size, check_shape, check_unpacked_size
from milrun.data.read.names import find_name, in_natural_order
from milrun.data.read.reading import Reading, listed
from milrun.data.read.table import RawTable

_KIND = "a Parquet file"
_ENDINGS = (".parquet", ".pq")
_PART_NAME = re.compile(r"part[-.]\d+([-.].*)?|.*-\d{5}-of-\d{5}.*|[0-9a-f]{32}-\d+")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_UNNAMED_INDEX = "__index_level"
# These tables keep deleted rows in old parts, and only a log says which parts count.
_LOGGED_TABLES = {
    "_delta_log": ("a Delta table", "deltalake.DeltaTable(path).to_pandas()"),
    ".hoodie": ("a Hudi table", "spark.read.format('hudi').load(path).toPandas()"),
}


def read_parquet(path: Path, reading: Reading) -> RawTable:
    """Read a file, or a folder of parts. A column of tensors or equally long lists is that many columns."""
    reading.library("pyarrow.parquet")
    table = _joined_parts(path, reading) if path.is_dir() else _read_part(path, 0, reading)
    with reading.parsing(_KIND):
        spread = [
            pair
            for name, array in zip(table.column_names, table.columns, strict=True)
            for pair in _spread(name.strip(), array, reading).items()
        ]
        index = {name.strip() for name in map(_index_name, _index_of(table)) if name}
    kind = f"Parquet in {len(parts_of(path))} parts" if path.is_dir() else "Parquet"
    return from_typed_columns(
        kind, spread, [p for p, (name, _) in enumerate(spread) if name in index], reading
    )


def parts_of(folder: Path) -> list[Path]:
    """List a folder's Parquet files and those of its key=value folders. If it holds more, list nothing."""
    parts: list[Path] = []
    for path in sorted(folder.iterdir(), key=lambda path: in_natural_order(path.name)):
        if path.name.startswith((".", "_")) or path.suffix.lower() in (".md", ".json", ".crc"):
            continue
        if path.is_dir() and "=" in path.name and (within := parts_of(path)):
            parts += within
        elif path.is_file() and path.suffix.lower() in _ENDINGS and path.stem.lower() != "labels":
            parts.append(path)
        else:
            return []
    return parts


def is_one_table(folder: Path, reading: Reading, *, has_label_table: bool = False) -> bool:
    """Tell a table in parts from a folder with a file for each bag."""
    for log, (kind, call) in _LOGGED_TABLES.items():
        if (folder / log).is_dir():
            raise reading.error(
                f"it is {kind}, whose parts still hold the rows that were deleted or changed. Save its "
                f"present rows as one file: in Python, {call}.to_parquet('data.parquet')."
            )
    if not (parts := parts_of(folder)):
        return False
    marked = any((folder / name).exists() for name in ("_SUCCESS", "_metadata", "_common_metadata"))
    if marked or parts[0].parent != folder:
        return True
    named = folder.suffix.lower() in _ENDINGS or all(_PART_NAME.fullmatch(part.stem) for part in parts)
    if named and not has_label_table:
        return True
    bags = [_bags_in(part, reading) for part in parts[:2]]  # A bag's file names no bag, or only itself.
    return any(len(names) > 1 for names in bags) or (named and any(bags))


def _bags_in(part: Path, reading: Reading) -> set[object]:
    parquet = reading.library("pyarrow.parquet")
    with reading.parsing(f"Parquet, in {part.name}"), parquet.ParquetFile(part) as file:
        names = file.schema_arrow.names
        found = find_name(str(reading.options.bag or "bag"), names)
        return set(file.read([names[found[0]]]).column(0).unique().to_pylist()) if found else set()


def _read_part(path: Path, rows_before: int, reading: Reading) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as parquet

    with reading.parsing(_KIND), parquet.ParquetFile(path) as file:
        groups = [file.metadata.row_group(k) for k in range(file.num_row_groups)]
        check_unpacked_size(sum(group.total_byte_size for group in groups), path.stat().st_size, reading)
        check_shape(rows_before + file.metadata.num_rows, file.metadata.num_columns, reading)
        # A column of lists counts as one above, and runs of equal values take no room in the file.
        values = sum(g.column(k).num_values for g in groups for k in range(g.num_columns))
        check_shape(file.metadata.num_rows, values // max(file.metadata.num_rows, 1), reading)
        table = file.read()
        for level in _index_of(table):  # pandas saves an index of evenly rising numbers as a rule alone.
            if isinstance(level, dict) and (name := _index_name(level)) and name not in table.column_names:
                numbers = range(level["start"], level["stop"], level["step"])
                if len(numbers) == len(table):
                    table = table.append_column(name, pa.array(numbers, pa.int64()))
        return table


def _index_of(table: Any) -> list[Any]:
    return (table.schema.pandas_metadata or {}).get("index_columns", [])


def _index_name(level: Any) -> str:
    return level if isinstance(level, str) else str(level.get("name") or "")


def _joined_parts(folder: Path, reading: Reading) -> Any:
    import pyarrow as pa

    parts, rows = parts_of(folder), 0
    tables: list[Any] = []
    check_file_size(sum(part.stat().st_size for part in parts), reading)
    # Hugging Face names each part after its split, as in train-00000-of-00002.
    splits = {part: part.stem.partition("-")[0] for part in parts}
    has_splits = len(set(splits.values())) > 1 and all(name in SPLIT_PART for name in splits.values())
    for part in parts:
        of_part = replace(reading, source=str(Path(reading.source, part.relative_to(folder))))
        table = _read_part(part, rows, of_part)
        for key, value in (({"split": splits[part]} if has_splits else {}) | _keys_of(part, folder)).items():
            if key not in table.column_names:
                table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(table)))
        differing = set(table.column_names) ^ set((tables or [table])[0].column_names)
        if differing := {name for name in differing if not name.startswith(_UNNAMED_INDEX)}:
            raise of_part.error(
                f"only one of it and {parts[0].name} has {listed(sorted(differing))}. "
                "Give every part the same columns."
            )
        tables.append(table)
        rows += len(table)
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise reading.error(f"its parts do not fit together ({error}). Save them alike.") from error


def _keys_of(part: Path, folder: Path) -> dict[str, str | None]:
    """Give the columns that a part's folders stand for. They stay text, as 007 may be an id."""
    pairs = (name.partition("=") for name in part.relative_to(folder).parts[:-1])
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, _, value in pairs}


def _spread(name: str, array: Any, reading: Reading) -> dict[str, pd.Series]:
    """Give the plain columns that one of the file's columns makes, by name."""
    import pyarrow as pa
    import pyarrow.compute as compute

    cells, shape = array, getattr(array.type, "shape", None)
    if isinstance(array.type, pa.BaseExtensionType) and _is_list(array.type.storage_type):
        cells = pa.chunked_array([chunk.storage for chunk in array.chunks], array.type.storage_type)
    if not pa.types.is_nested(getattr(cells.type, "storage_type", cells.type)):
        return {name: array.to_pandas(integer_object_nulls=True)}  # Long whole numbers stay exact.
    lengths = []
    while _is_list(cells.type) and len(found := compute.list_value_length(cells).unique()) == 1:
        lengths.append(found[0].as_py() or 0)
        cells = compute.list_flatten(cells)
    if lengths and all(lengths) and not pa.types.is_nested(cells.type):
        width = len(cells) // len(array)
        if sum(length > 1 for length in shape or lengths) > 1:
            sides = " by ".join(map(str, shape or lengths))
            reading.warn("tensor-flattened", f"Each {sides} cell of '{name}' is read as {width} features.")
        return columns_of_vectors(name, cells.to_numpy().reshape(len(array), width))
    return set_aside_or_refuse(name, len(array), reading)


def _is_list(kind: Any) -> bool:
    return "list" in str(kind).partition("<")[0]

"""Telling a Parquet table in parts, as Spark, Dask and Arrow write it, from a folder with a file per bag."""

import re
from pathlib import Path
from urllib.parse import unquote

from milrun.data.readers.libraries import import_extra, parsing
from milrun.data.tables.instances import Request
from milrun.data.tables.names import SPLIT_WORDS, find_name

_ENDINGS = (".parquet", ".pq")
_PART_NAME = re.compile(r"part[-.]\d+([-.].*)?|.*-\d{5}-of-\d{5}.*|[0-9a-f]{32}-\d+")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def parts_of(folder: Path) -> list[Path]:
    """Its files and those of its key=value folders, with 2 before 10. Empty if it holds anything else."""
    parts: list[Path] = []
    for path in sorted(folder.iterdir(), key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(24), p.name)):
        if path.name.startswith((".", "_")) or path.suffix.lower() in (".md", ".json", ".crc"):
            continue
        if path.is_dir() and "=" in path.name and (within := parts_of(path)):
            parts += within
        elif path.is_file() and path.suffix.lower() in _ENDINGS and path.stem.lower() != "labels":
            parts.append(path)
        else:
            return []
    return parts


def keys_of(part: Path, folder: Path) -> dict[str, str | None]:
    """The columns that a part's folders stand for. They stay text, as 007 may be an id."""
    pairs = (name.partition("=") for name in part.relative_to(folder).parts[:-1])
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, _, value in pairs}


def splits_of(parts: list[Path]) -> dict[Path, str]:
    """Hugging Face names each part after its split, as in train-00000-of-00002. Empty if there is one."""
    splits = {part: part.stem.partition("-")[0] for part in parts}
    return splits if len(names := set(splits.values())) > 1 and names <= SPLIT_WORDS else {}


def is_one_table(folder: Path, request: Request) -> bool:
    if not (parts := parts_of(folder)):
        return False
    marked = any((folder / name).exists() for name in ("_SUCCESS", "_metadata", "_common_metadata"))
    if marked or parts[0].parent != folder:
        return True
    named = folder.suffix.lower() in _ENDINGS or all(_PART_NAME.fullmatch(part.stem) for part in parts)
    if named and not request.spec.labels:
        return True
    # A bag's own file names no bag, or only itself.
    bags = [_bags_in(part, request) for part in parts[:2]]
    return any(len(own) > 1 for own in bags) or (named and any(bags))


def _bags_in(part: Path, request: Request) -> set[object]:
    parquet = import_extra("pyarrow.parquet", request)
    with parsing(f"Parquet, in {part.name}", request), parquet.ParquetFile(part) as file:
        names = file.schema_arrow.names
        found = find_name(str(request.spec.bag or "bag"), names)
        return set(file.read([names[found[0]]]).column(0).unique().to_pylist()) if found else set()

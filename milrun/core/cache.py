"""The disposable cache: arrays by key, each with a checksum. Losing any of it costs only time."""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import digest_arrays
from milrun.core.errors import UserError
from milrun.core.progress import note
from milrun.core.workspace import atomic_path

SIZE_LIMIT = 10 * 10**9
# Clearing touches no other files, so MILRUN_CACHE may name a folder that holds some.
_SUFFIX = ".milrun"
_CHECKSUM_BYTES = 32


def cache_key(*parts: object) -> str:
    """Spell out all that a cached value depends on.

    A dataclass gives its name and every field, which its `repr` need not. A part that cannot be spelt out
    is a TypeError.
    """
    return json.dumps(parts, default=_spelt_out)


def _spelt_out(part: object) -> object:
    if is_dataclass(part):
        return [type(part).__qualname__, {field.name: getattr(part, field.name) for field in fields(part)}]
    if isinstance(part, np.ndarray):
        return digest_arrays(part)
    if isinstance(part, np.generic):
        return part.item()
    if isinstance(part, Mapping):
        return list(part.items())
    if isinstance(part, set | frozenset):
        return sorted(part)
    if isinstance(part, range):
        return [part.start, part.stop, part.step]
    if isinstance(part, Path):
        return str(part)
    raise TypeError(f"A {type(part).__name__} cannot be part of a cache's key.")


class Cache:
    """A folder of arrays. One that is absent, damaged or cannot be written is never an error."""

    def __init__(self, folder: Path, *, quiet: bool = False) -> None:
        """If `quiet`, a folder that cannot be written to goes unmentioned."""
        self.folder, self._quiet = folder, quiet
        self._writable = True

    def _path(self, key: str) -> Path:
        return self.folder / (hashlib.sha256(key.encode()).hexdigest()[:32] + _SUFFIX)

    def has(self, key: str) -> bool:
        return self._path(key).is_file()

    def get(self, key: str) -> NDArray[Any] | None:
        path = self._path(key)
        try:
            with path.open("rb") as file:
                if file.read(_CHECKSUM_BYTES) == _checksum(key, file):
                    file.seek(_CHECKSUM_BYTES)
                    array = np.load(file, allow_pickle=False)
                    with suppress(OSError):
                        os.utime(path)  # Marks it as recently used.
                    return array
        except OSError:
            return None
        note(f"The cache file {path} is damaged; computing it again.")
        return None

    def put(self, key: str, array: NDArray[Any]) -> None:
        if not self._writable:
            return
        try:
            with atomic_path(self._path(key)) as partial, partial.open("w+b") as file:
                file.write(bytes(_CHECKSUM_BYTES))
                np.save(file, array, allow_pickle=False)
                checksum = _checksum(key, file)
                file.seek(0)
                file.write(checksum)
        except UserError as error:
            self._writable = False
            if not self._quiet:
                note(f"Going on without saving to the cache, {self.folder}: {error.__cause__}")

    def discard(self, key: str) -> None:
        with suppress(OSError):
            self._path(key).unlink()

    def files(self) -> dict[Path, os.stat_result]:
        """Finished files, and those that a killed run left half-written."""
        found = {}
        for path in [*self.folder.glob(f"*{_SUFFIX}"), *self.folder.glob(f".*{_SUFFIX}.*.partial")]:
            with suppress(OSError):  # Another sweep may be tidying too.
                found[path] = path.stat()
        return found

    def trim(self, limit: int = SIZE_LIMIT) -> None:
        """Drop the least recently used files beyond the limit, and half-written ones a day old."""
        total = 0
        for path, stat in sorted(self.files().items(), key=lambda file: -file[1].st_mtime):
            total += stat.st_size
            if total > limit or (path.suffix == ".partial" and stat.st_mtime < time.time() - 86_400):
                with suppress(OSError):
                    path.unlink()


def _checksum(key: str, file: BinaryIO) -> bytes:
    """Digest the array with its key, so that one valid file cannot stand in for another."""
    file.seek(_CHECKSUM_BYTES)
    return hashlib.file_digest(cast(Any, file), lambda: hashlib.sha256(key.encode())).digest()

"""The container of a `.milrun` file: a zip of `model.json` and `.npy` arrays, under one checksum."""

import hashlib
import io
import json
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from milrun.core.errors import UserError
from milrun.core.resources import format_bytes, memory_budget
from milrun.core.state import Arrays
from milrun.core.workspace import atomic_path
from milrun.store.envelope import digest_json

_INDEX = "model.json"
_MOST_INDEX_BYTES = 64 * 10**6
_MOST_EXPANSION = 100  # milrun compresses nothing, but a user's tool may have zipped the file again.


def damaged(path: Path, reason: str) -> UserError:
    return UserError(
        f"{path} is damaged, or is no milrun model: {reason[:300]}. Copy it again, or train again."
    )


def write_archive(path: Path, content: dict[str, Any], arrays: Arrays, version: int) -> None:
    digests = {}
    with atomic_path(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, array in arrays.items():
            member = io.BytesIO()
            np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(_member(name)), member.getbuffer())
            digests[name] = hashlib.sha256(member.getbuffer()).hexdigest()
        content = content | {"arrays": digests}
        index = {"format": version, "checksum": digest_json(content), "content": content}
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index, separators=(",", ":"), allow_nan=False))


def read_archive(path: Path, newest: int) -> tuple[dict[str, Any], Arrays, int]:
    """Read the content, the arrays and the format's version, which must be no later than `newest`."""
    if not path.is_file():
        raise UserError(f"There is no file {path}. `milrun train DATA --out {path.stem}.milrun` writes one.")
    _check_size(path, path.stat().st_size)
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_size(path, sum(member.file_size for member in archive.infolist()))
                index = _checked_index(path, archive, newest)
                digests = index["content"]["arrays"].items()
                arrays = {name: _array(_read(archive, _member(name)), digest) for name, digest in digests}
                return index["content"], arrays, index["format"]
        except UserError:
            raise
        except Exception as error:  # zipfile, json and NumPy each have several ways to refuse damaged bytes.
            raise damaged(path, str(error).strip('"') or type(error).__name__) from error


def _member(name: str) -> str:
    return f"arrays/{name}.npy"


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unpack no more of a member than its declared size, however much is there."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def _check_size(path: Path, n_bytes: int) -> None:
    if n_bytes > memory_budget():
        raise UserError(
            f"{path} is too large: it holds {format_bytes(n_bytes)}, and the memory budget is "
            f"{format_bytes(memory_budget())}. If you trust it and have the memory, raise MILRUN_MEMORY."
        )
    if n_bytes > max(_MOST_INDEX_BYTES, _MOST_EXPANSION * path.stat().st_size):
        raise damaged(path, f"it unpacks to {format_bytes(n_bytes)}, too large for a file of its size")


def _checked_index(path: Path, archive: zipfile.ZipFile, newest: int) -> dict[str, Any]:
    if archive.getinfo(_INDEX).file_size > _MOST_INDEX_BYTES:
        raise damaged(path, f"its {_INDEX} is too large")
    index = json.loads(_read(archive, _INDEX))
    version = index.get("format")
    if type(version) is not int or version < 1:
        raise damaged(path, "it has no known format version")
    if version > newest:
        raise UserError(
            f"{path} has model format {version}, from a newer milrun; this one reads format {newest}. "
            "Upgrade milrun to open it."
        )
    if index.get("checksum") != digest_json(index.get("content")):
        raise damaged(path, "its content does not match its checksum")
    return index


def _array(member: bytes, digest: str) -> np.ndarray:
    if hashlib.sha256(member).hexdigest() != digest:
        raise ValueError("an array does not match its checksum")
    stream = io.BytesIO(member)
    np.lib.format.read_magic(stream)
    # NumPy would allocate whatever the header claims before finding that the bytes are not there.
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biufU" or math.prod(shape) * dtype.itemsize != len(member) - stream.tell():
        raise ValueError("an array is not of the size or kind that its header says")
    return np.lib.format.read_array(io.BytesIO(member), allow_pickle=False)

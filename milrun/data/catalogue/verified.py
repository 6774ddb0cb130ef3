"""Verified copies of the catalogue's data sets: the shipped ones, and those under data/."""

import io
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from milrun.core.errors import UserError
from milrun.core.progress import note
from milrun.core.workspace import Workspace, shipped, write_atomically
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.catalogue.gaussians import SAMPLES_PER_CLASS, gaussian_samples
from milrun.data.dataset import Dataset
from milrun.data.fingerprint import fingerprint
from milrun.data.infer.training import dataset_of
from milrun.data.raw_data import read_options
from milrun.data.read.arrays import read_npz
from milrun.data.read.reading import Reading, ReadOptions
from milrun.data.read.table import RawTable
from milrun.data.spec import DataSpec


def copy_path(name: str, workspace: Workspace) -> Path:
    return workspace.data / f"{name}.npz"


def builtin_copy(name: str) -> bytes:
    """Give the .npz file of a data set that needs no download."""
    if CATALOGUE[name].origin == "shipped":
        return shipped(f"data/shipped/{name}.npz").read_bytes()
    labels = np.repeat(CATALOGUE[name].classes, SAMPLES_PER_CLASS)
    return _npz(features=gaussian_samples(int(name[-1])), labels=labels)


def copy_of(name: str, verified: Dataset) -> bytes:
    """Give what to store for a true copy. The published tables depend on a shipped set's order of rows."""
    entry, packed = CATALOGUE[name], verified.source.packed()
    if entry.origin != "download":
        return builtin_copy(name)
    return _npz(
        features=packed.instances,
        bag_ids=np.array(verified.ids)[packed.owners],
        labels=np.array(entry.classes)[verified.codes][packed.owners],
    )


def read_copy(name: str, workspace: Workspace, options: ReadOptions) -> RawTable:
    """Read the copy under data/ if there is one, else the built-in one. An altered copy is an error."""
    path, reading = copy_path(name, workspace), Reading(name, options)
    if CATALOGUE[name].origin == "download":
        content = _downloaded_copy(name, path, reading)
    elif path.exists() and not is_intact(name, path):
        raise _altered(name, path)
    else:
        content = builtin_copy(name)
    return replace(read_npz(io.BytesIO(content), reading), format="the verified catalogue copy")


def _downloaded_copy(name: str, path: Path, reading: Reading) -> bytes:
    if not path.exists():
        raise UserError(
            f"{name} is not shipped with milrun. Download it with `milrun fetch {name}`, "
            f"or take it from a copy with `milrun fetch {name} --from FILE`."
        )
    if not path.is_file():
        raise _altered(name, path)
    content = path.read_bytes()
    stored = _true_copy(name, content)
    if stored is None:
        raise _altered(name, path)
    if stored.packed.digest[:16] != CATALOGUE[name].order:
        reading.note(
            "copy-reordered", "This copy is in another order than the original, so folds and ties may differ."
        )
    return content


def _altered(name: str, path: Path) -> UserError:
    return UserError(
        f"{path} is not the verified {name}: it was edited or damaged. `milrun fetch {name}` sets it "
        "aside and restores the true one. To use the file as it is, give its path."
    )


def is_intact(name: str, path: Path) -> bool:
    if not path.is_file():
        return False
    content = path.read_bytes()
    if CATALOGUE[name].origin == "download":
        return _true_copy(name, content) is not None
    if content == builtin_copy(name):
        return True
    # Another release of zlib packs the same arrays into other bytes.
    stored, builtin = _read(name, content), _read(name, builtin_copy(name))
    return stored is not None and builtin is not None and _in_order(stored) == _in_order(builtin)


def store_copy(name: str, content: bytes, workspace: Workspace) -> Path:
    """Write a verified copy. A different file of that name may be the user's own, so it is kept."""
    path = copy_path(name, workspace)
    if path.exists() and not is_intact(name, path):
        names = (path.with_name(f"{name}.unverified-{n}.npz") for n in count(1))
        aside = next(candidate for candidate in names if not candidate.exists())
        path.rename(aside)
        note(f"{path} was not the verified {name}. It is kept as {aside}.")
    write_atomically(path, content)
    return path


def store_on_first_use(name: str, workspace: Workspace) -> None:
    if not copy_path(name, workspace).exists():
        with suppress(UserError):  # A read-only folder can do without: the built-in copy is read.
            store_copy(name, builtin_copy(name), workspace)


def _true_copy(name: str, content: bytes) -> Dataset | None:
    dataset, entry = _read(name, content), CATALOGUE[name]
    if dataset is None or (fingerprint(dataset), dataset.classes) != (entry.fingerprint, entry.classes):
        return None
    return dataset


def _read(name: str, content: bytes) -> Dataset | None:
    spec = DataSpec(name)
    try:
        return dataset_of(name, read_npz(io.BytesIO(content), Reading(name, read_options(spec))), spec)
    except UserError:
        return None


def _in_order(dataset: Dataset) -> tuple[object, ...]:
    return dataset.packed.digest, dataset.ids, dataset.classes, dataset.codes.tolist(), dataset.feature_names


def _npz(**arrays: np.ndarray) -> bytes:
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)  # type: ignore[arg-type]
    return content.getvalue()

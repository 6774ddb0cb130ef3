"""Putting a verified copy of a catalogue data set under data/."""

import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from milrun.core.errors import UserError, suggest
from milrun.core.workspace import Workspace
from milrun.data.catalogue.download import BoundedFile, download, is_url
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.catalogue.verified import builtin_copy, copy_of, copy_path, is_intact, store_copy
from milrun.data.dataset import Dataset
from milrun.data.fingerprint import fingerprint
from milrun.data.infer.training import dataset_of
from milrun.data.raw_data import read_options
from milrun.data.read.formats import read_table
from milrun.data.read.reading import Reading, listed
from milrun.data.spec import Column, DataSpec

# Bag and label columns to try in a table that does not say. The fingerprint makes a guess safe.
_USUAL_LAYOUTS: tuple[tuple[Column | None, Column], ...] = ((2, 1), (1, -1), (1, 2), (None, -1))


def check_name(name: str) -> None:
    if name not in CATALOGUE:
        raise UserError(f"There is no data set '{name}' in the catalogue. {suggest(name, CATALOGUE)}")


def fetch(name: str, workspace: Workspace, *, source: DataSpec | None = None, upstream: bool = False) -> Path:
    """Store the data set and give its path. `source` is a file or an address to take it from."""
    check_name(name)
    entry, path = CATALOGUE[name], copy_path(name, workspace)
    if source is None and not upstream:
        if is_intact(name, path):
            return path
        if entry.origin != "download":
            return store_copy(name, builtin_copy(name), workspace)
    if source is None:
        if entry.url is None:
            raise UserError(f"{name} is generated from a seed, so it has no upstream. Leave out --upstream.")
        source = DataSpec(entry.url)
    with tempfile.TemporaryDirectory(prefix="milrun-") as folder:
        scratch, reading = Path(folder), Reading(source.path)
        if is_url(source.path):
            file = download(
                source.path, scratch, f"`milrun fetch {name} --from FILE` takes a copy that you have."
            )
        else:
            file = workspace.root / source.path
        dataset = _verified(name, _unpacked(file, entry.member, scratch, reading), source)
    return store_copy(name, copy_of(name, dataset), workspace)


def _unpacked(file: Path, member: str | None, scratch: Path, reading: Reading) -> Path:
    if file.suffix.lower() == ".zip" and file.is_file():
        with reading.parsing("a zip file"), zipfile.ZipFile(file) as archive:
            chosen = _member(archive.namelist(), member, reading)
            # Only the ending is kept, so that a member's name cannot lead out of the folder.
            file = scratch / f"member{''.join(PurePosixPath(chosen).suffixes[-2:])}"
            with archive.open(chosen) as packed, BoundedFile(file, reading) as unpacked:
                while piece := packed.read(1 << 20):
                    unpacked.write(piece)
    if file.suffix.lower() == ".z" and file.is_file():
        import ncompress

        with reading.parsing("a .Z file"), file.open("rb") as packed:
            file = scratch / f"unpacked{Path(file.stem).suffix}"
            with BoundedFile(file, reading) as unpacked:
                ncompress.decompress(packed, unpacked)
    return file


def _member(names: list[str], wanted: str | None, reading: Reading) -> str:
    files = [name for name in names if not name.endswith("/") and not name.startswith("__MACOSX/")]
    stem = wanted and wanted.removesuffix(".Z")
    found = [name for name in files if PurePosixPath(name).name.removesuffix(".Z") == stem]
    if not found and len(files) != 1:
        raise reading.error(
            f"it holds {listed(files) or 'nothing'}{f', but no {wanted}' if wanted else ''}. "
            "Unpack it, and give the data file to --from."
        )
    return (found or files)[0]


def _verified(name: str, file: Path, source: DataSpec) -> Dataset:
    entry = CATALOGUE[name]
    datasets: list[Dataset] = []
    errors: list[UserError] = []
    for spec in _layouts(source):
        try:
            datasets.append(dataset_of(name, read_table(file, read_options(spec), source.path), spec))
        except UserError as error:
            errors.append(error)
            continue
        if fingerprint(datasets[-1]) == entry.fingerprint:
            return datasets[-1]
    if not datasets:
        raise errors[0]
    read = min(datasets, key=lambda dataset: len(dataset.classes))
    instances, features = read.source.n_instances, read.source.n_features
    raise UserError(
        f"{source.path} fails verification as {name}: its values, bags or labels differ, so nothing was "
        f"stored. It has {len(read.ids):,} bags, {instances:,} instances and {features:,} features; "
        f"{name} is {entry.summary}. Take another copy, or use this file under its own path."
    )


def _layouts(source: DataSpec) -> Iterator[DataSpec]:
    yield source
    if source.bag is None and source.label is None:
        yield from (replace(source, bag=bag, label=label) for bag, label in _USUAL_LAYOUTS)

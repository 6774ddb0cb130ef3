"""Encoding a cohort of pictures into an HDF5 file for each bag, in TRIDENT's layout."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import h5py
import numpy as np

from milrun.core.errors import UserError
from milrun.core.findings import Finding, noted, warned
from milrun.core.progress import progress
from milrun.core.workspace import atomic_path
from milrun.data.read.reading import listed
from milrun.featurize.recipes import ImageRecipe
from milrun.featurize.slides import ENDINGS, THUMBNAILS, ImageError, bag_name, find_files, is_image
from milrun.featurize.tiles import FolderTiles, SlideTiles, Tiles

if TYPE_CHECKING:
    from milrun.featurize.encoder import Encoder

Item = TypeVar("Item")

_MOST_READERS = 12  # Each holds a batch in memory.
# Tables, notes, earlier features and the parts of a MIRAX slide, which lie beside pictures and are none.
_COMPANIONS = {
    ".csv", ".tsv", ".xlsx", ".txt", ".md", ".json", ".geojson", ".xml", ".h5", ".dat", ".ini", ".db",
}  # fmt: skip
_OUTDATED = ".outdated"  # Ends the name of a file that is set aside, so that no cohort reads it.


@dataclass(frozen=True, eq=False)
class ImageBag:
    """What becomes one file: a slide, a plain image, or a folder of images."""

    name: str
    path: Path
    images: list[Path]
    slide_mpp: float | None
    skips_unreadable: bool  # Whether a folder's bag goes on without the images that cannot be read.

    @property
    def file_name(self) -> str:
        return f"{self.name}.h5"

    def stamp(self) -> str:
        """A text that changes when a picture does, by which a finished file is known to be up to date."""
        files = [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in self.images if path.exists()
        ]
        return hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]

    def tiles(self, recipe: ImageRecipe) -> Tiles:
        if recipe.per_folder:
            return FolderTiles(self.path, self.images, self.skips_unreadable)
        return SlideTiles(self.path, recipe, self.slide_mpp)


def find_bags(
    folder: Path, out: Path, per_folder: bool, slide_mpp: float | None, skips_unreadable: bool
) -> tuple[list[ImageBag], list[Finding]]:
    """The bags that a folder's pictures make, and findings on the files that belong to none."""
    files = find_files(folder, without=out)
    grouped = defaultdict(list)
    unused = [path for path in files if not is_image(path) and path.suffix.lower() not in _COMPANIONS]
    for path in filter(is_image, files):
        parts = path.relative_to(folder).parts
        if not per_folder:
            grouped[path].append(path)
        elif len(parts) > 1:
            grouped[folder / parts[0]].append(path)
        else:
            unused.append(path)
    if not grouped:
        where = "in subfolders, as --per-folder needs" if per_folder else f"({', '.join(sorted(ENDINGS))})"
        raise UserError(f"{folder} holds no images {where}.")
    bags = [
        ImageBag(path.name if per_folder else bag_name(path), path, images, slide_mpp, skips_unreadable)
        for path, images in grouped.items()
    ]
    _refuse_shared_names(bags)
    findings = []
    if unused:
        text = f"These files are not used: {listed(path.relative_to(folder) for path in unused)}."
        findings.append(noted("files-not-images", text))
    orphans = {path.name for path in out.glob("[!.]*.h5")} - {bag.file_name for bag in bags}
    if orphans and folder.is_dir():
        text = (
            f"{out} also holds {listed(sorted(orphans))}, with no picture here. They are read as part of the "
            "cohort, so delete any that should not be."
        )
        findings.append(warned("features-without-picture", text))
    return bags, findings


def unfinished(bags: list[ImageBag], out: Path, recipe: ImageRecipe) -> list[ImageBag]:
    """The bags that have no up-to-date file. Refuses a folder that holds features of another recipe."""
    finished = {}
    for path in out.glob("[!.]*.h5"):
        try:
            with h5py.File(path, "r") as file:
                attributes = dict(file.attrs)
        except OSError:  # A damaged file is written anew.
            continue
        made = json.loads(attributes.get("recipe", "{}"))
        if (differences := recipe.differences(made)) or not made:
            origin = f"other settings ({differences})" if made else "another program"
            raise UserError(
                f"{path} was made by {origin}, and a cohort must not mix them. Choose another --out."
            )
        finished[path.stem] = json.loads(attributes.get("source", "{}"))
    return [bag for bag in bags if not _is_current(finished.get(bag.name, {}), bag)]


def encode_bags(
    bags: list[ImageBag], out: Path, recipe: ImageRecipe, encoder: Encoder, cores: int
) -> Iterator[tuple[ImageBag, Tiles | ImageError]]:
    """Write each bag's file and thumbnail, and yield its tiles or the reason why it has none.

    Threads find the next slide's tissue and read the next batches while the encoder works. They keep only
    a few batches ahead, so memory does not grow with a slide's size.
    """
    names = {bag.file_name for bag in bags}
    for leftover in out.glob(".*.partial"):  # A run that was killed leaves the file that it was writing.
        if leftover.name[1:].rsplit(".", 2)[0] in names:
            leftover.unlink(missing_ok=True)
    readers = min(cores + 1, _MOST_READERS)
    pool = ThreadPoolExecutor(readers)

    def batches() -> Iterator[tuple[ImageBag, Future[Tiles], int]]:
        for bag, cutting in _ahead(pool, lambda bag: bag.tiles(recipe), bags, 1):
            count = 1 if cutting.exception() else len(cutting.result())
            yield from ((bag, cutting, start) for start in range(0, count, encoder.batch_size))

    def read(batch: tuple[ImageBag, Future[Tiles], int]) -> Any:
        tiles, start = batch[1].result(), batch[2]
        return encoder.prepare([tiles[k] for k in range(start, min(start + encoder.batch_size, len(tiles)))])

    try:
        readings = _ahead(pool, read, batches(), readers)
        for (bag, cutting), group in groupby(readings, key=lambda reading: reading[0][:2]):
            try:
                _write(bag, cutting.result(), (pixels.result() for _, pixels in group), out, recipe, encoder)
            except ImageError as error:
                yield bag, ImageError(f"{error}{_set_aside(out / bag.file_name)}")
            else:
                cutting.result().close()
                yield bag, cutting.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _write(
    bag: ImageBag, tiles: Tiles, batches: Iterable[Any], out: Path, recipe: ImageRecipe, encoder: Encoder
) -> None:
    with atomic_path(out / bag.file_name) as partial, h5py.File(partial, "w") as file:
        features = file.create_dataset("features", (len(tiles), encoder.width), np.float32)
        features.attrs.update(name=bag.name, encoder=recipe.encoder)
        tiles.describe_in(file)
        file.attrs["recipe"] = recipe.to_text("transformers", "torch")
        file.attrs["source"] = json.dumps({"stamp": bag.stamp(), "slide_mpp": tiles.given_mpp})
        file.attrs["findings"] = json.dumps([finding.to_json() for finding in tiles.findings])
        start = 0
        with progress(len(tiles), "Encoding", "tile") as advance:
            for pixels in batches:
                features[start : start + len(pixels)] = encoder.encode(pixels)
                start += len(pixels)
                advance(len(pixels))
        thumbnail = tiles.thumbnail()
        with atomic_path(out / THUMBNAILS / f"{bag.name}.jpg") as picture:
            thumbnail.save(picture, "JPEG", quality=80)
    (out / f"{bag.file_name}{_OUTDATED}").unlink(missing_ok=True)


def _set_aside(path: Path) -> str:
    """Take the earlier file of a bag that now fails out of the cohort, and say so if there was one."""
    if not path.exists():
        return ""
    moved = path.replace(path.with_name(path.name + _OUTDATED))
    (path.parent / THUMBNAILS / f"{path.stem}.jpg").unlink(missing_ok=True)
    return f" Its earlier file is out of date, and is set aside as {moved.name}."


def _is_current(source: dict[str, Any], bag: ImageBag) -> bool:
    """A file that needed --slide-mpp is out of date once another value is given."""
    given = source.get("slide_mpp")
    return source.get("stamp") == bag.stamp() and (None in (given, bag.slide_mpp) or given == bag.slide_mpp)


def _ahead(
    pool: Executor, work: Callable[[Item], Any], items: Iterable[Item], depth: int
) -> Iterator[tuple[Item, Future[Any]]]:
    """Yield each item with the future of its work, having started that of `depth` later items."""
    started: deque[tuple[Item, Future[Any]]] = deque()
    for item in items:
        started.append((item, pool.submit(work, item)))
        if len(started) > depth:
            yield started.popleft()
    while started:
        yield started.popleft()


def _refuse_shared_names(bags: list[ImageBag]) -> None:
    """Case does not count, since on macOS and Windows it does not tell files apart."""
    first: dict[str, ImageBag] = {}
    for bag in bags:
        if (other := first.setdefault(bag.name.casefold(), bag)) is not bag:
            raise UserError(
                f"{other.path} and {bag.path} would both become {bag.file_name}. Rename one. If each "
                "subfolder is a bag and its images are the instances, add --per-folder."
            )

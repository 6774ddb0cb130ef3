"""Where instances lie: the image that each belongs to, and the square that it covers there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import COORDS, IMAGE_IDS
from milrun.core.errors import UserError
from milrun.core.findings import Finding, warned
from milrun.data.dataset import Dataset
from milrun.featurize.slides import ImageError, Slide, bag_name, find_files, is_image, open_slide, read_image

_USUAL_PATCH = 256.0  # The side where there is no spacing to go by.
_GRID_TOLERANCE = 0.02  # Of a step: positions are often rounded to whole pixels.
_SHARE_ON_GRID = 0.8  # Each piece of tissue can have a grid of its own, so not all neighbours line up.
_SMALLEST_PATCH = 16  # A smaller common divisor of the positions can be rounding, or chance.
_OVERVIEW = 1200  # Pixels along the longer side.
_PROBLEMS_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Squares:
    corners: Floats  # Shape (instances, 2): the smallest x and y, which in an image is the top left.
    side: float

    @classmethod
    def at(cls, positions: Floats) -> Squares:
        """Find the side from the spacing, for files that do not declare it.

        Positions on a grid are patches' corners, as in CLAM. Scattered ones, as of cells, are centres.
        """
        distinct = np.unique(positions, axis=0)
        if len(distinct) == 1:
            return cls(positions, _USUAL_PATCH)
        gaps, nearest = KDTree(distinct).query(distinct, k=[2], p=np.inf)
        offsets = distinct[nearest[:, 0]] - distinct
        # The low quantile finds the step of a thinned grid, where most patches have no direct neighbour.
        for step in np.quantile(gaps, [0.5, 0.1], method="lower").tolist():
            lined_up = (np.abs(offsets / step - np.rint(offsets / step)) <= _GRID_TOLERANCE).all(axis=1)
            if lined_up.mean() >= _SHARE_ON_GRID:
                return cls(positions, step)
        if (
            not (offsets % 1).any()
            and (step := np.gcd.reduce(offsets.astype(np.int64), None)) >= _SMALLEST_PATCH
        ):
            return cls(positions, float(step))  # A sample of a grid, too sparse to have any neighbours.
        side = float(np.median(gaps))
        return cls(positions - side / 2, side)

    def scaled(self, factor: float) -> Squares:
        return Squares(self.corners * factor, self.side * factor)


@dataclass(frozen=True, eq=False)
class Scene:
    """The instances of one bag that lie in one image, and have a known position."""

    name: str
    rows: Ints  # Within the bag.
    positions: Floats
    declared: Mapping[str, Any]  # What their file declares.

    def placed(self, mpp: float | None) -> Overlay:
        """Give the squares in pixels. Positions in micrometres stay as they are if `mpp` is unknown."""
        side = self.declared.get("patch_size")
        squares = Squares(self.positions, float(side)) if side else Squares.at(self.positions)
        mpp = mpp or self.declared.get("mpp")
        if self.declared.get("units") != "um":
            return Overlay(squares, mpp)
        return Overlay(squares.scaled(1 / mpp), mpp) if mpp else Overlay(squares, 1.0, is_in_microns=True)


@dataclass(frozen=True, eq=False)
class Overlay:
    """A scene's squares, with what is known of the picture beneath them."""

    squares: Squares
    microns: float | None = None  # The length of one unit of the squares, if it is known.
    is_in_microns: bool = False  # Whether that unit is a micrometre, and not a pixel.
    size: tuple[int, int] = (0, 0)  # Of the slide, in pixels.
    overview: Image.Image | None = None


def scenes_of(data: Dataset, bag: int) -> Iterator[Scene]:
    """Split a bag by image. Each of a pooled bag's members, and each image id, has positions of its own."""
    source = data.source
    positions = np.asarray(source.annotation(COORDS, bag), dtype=np.float64)
    is_known = np.isfinite(positions[:, 0]) & np.isfinite(positions[:, 1])
    images = source.annotation(IMAGE_IDS, bag) if IMAGE_IDS in source.annotation_names else None
    for member, rows in members_of(data, bag):
        declared = data.declared_by_file.get(member, data.declared)
        parts = {member: rows}
        if images is not None and len(names := np.unique(images[rows])) > 1:
            parts = {f"{member}_{name}": rows[images[rows] == name] for name in names}
        for name, part in parts.items():
            known = part[is_known[part]]
            yield Scene(name, known, positions[known], declared)


def members_of(data: Dataset, bag: int) -> Iterator[tuple[str, Ints]]:
    """The name and the rows of each original bag in a pooled one. Any other bag is its own only member."""
    first = 0
    for name, size in data.members[bag] if data.members else [(data.ids[bag], int(data.source.sizes[bag]))]:
        yield name, np.arange(first, first + size)
        first += size


class ImageFolder:
    """The folder that --images names, if any. A picture that cannot be used is passed over, and reported."""

    def __init__(self, folder: Path | None, slide_mpp: float | None, without: Path | None = None) -> None:
        self.folder, self.slide_mpp = folder, slide_mpp
        self._problems: list[str] = []
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for path in filter(is_image, [] if folder is None else find_files(folder, without)):
            # The last of these names an image in the subfolder of a bag that --per-folder made.
            for name in {bag_name(path), path.stem, path.name, path.relative_to(folder or "").as_posix()}:
                self._paths[name].append(path)
        if folder is not None and not self._paths:
            raise UserError(f"--images {folder} holds no slides or images.")

    def place(self, scene: Scene) -> Overlay:
        """The scene's squares, with an overview of its slide if there is one."""
        if self.folder is not None:
            with self._noting_problems(), self._slide(scene) as slide:
                return replace(scene.placed(slide.mpp), size=slide.size, overview=slide.overview(_OVERVIEW))
        return scene.placed(self.slide_mpp)

    def tiles(self, scene: Scene, chosen: Ints, pixels: int) -> list[Image.Image]:
        """The pictures of the scene's squares at these positions, or none if its slide cannot be read."""
        with self._noting_problems(), self._slide(scene) as slide:
            squares = scene.placed(slide.mpp).squares
            return [slide.tile(x, y, squares.side, pixels) for x, y in squares.corners[chosen].tolist()]
        return []

    def image(self, bag: str, name: str) -> Image.Image | None:
        """The image that is one instance of a bag that --per-folder made."""
        with self._noting_problems():
            return read_image(self._path(f"{bag}/{name}"))
        return None

    def findings(self) -> list[Finding]:
        """A warning about the pictures that could not be used so far."""
        problems = list(dict.fromkeys(self._problems))
        text = f"Some pictures are not shown. {' '.join(problems[:_PROBLEMS_SHOWN])}"
        if len(problems) > _PROBLEMS_SHOWN:
            text += f" {len(problems) - _PROBLEMS_SHOWN:,} more cannot be used."
        return [warned("image-missing", text)] if problems else []

    def _path(self, name: str) -> Path:
        paths = self._paths.get(name, [])
        if len(paths) != 1:
            raise ImageError(
                f"{self.folder} has {f'{len(paths)} pictures' if paths else 'no picture'} named {name!r}."
            )
        return paths[0]

    @contextmanager
    def _slide(self, scene: Scene) -> Iterator[Slide]:
        """Open the picture that has the scene's name, and check that it can be the scene's source."""
        path = self._path(scene.name)
        with open_slide(path, self.slide_mpp) as slide:
            overlay = scene.placed(slide.mpp)
            if overlay.is_in_microns:
                raise ImageError(f"{path} declares no microns per pixel, which --slide-mpp gives.")
            if (source := tuple(scene.declared.get("image_size", slide.size))) != slide.size:
                raise ImageError(
                    f"{path} is {slide.size[0]:,} by {slide.size[1]:,} pixels, but its bag was cut from a "
                    f"picture of {source[0]:,} by {source[1]:,}."
                )
            if (overlay.squares.corners > slide.size).any():
                raise ImageError(f"{path} is too small for its bag's positions, so it is not their source.")
            yield slide

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except ImageError as error:
            self._problems.append(str(error))

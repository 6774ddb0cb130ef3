"""The tiles of one bag: squares of a slide's tissue, or the images in a folder."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from milrun.core.findings import Finding, warned
from milrun.data.read.reading import listed
from milrun.featurize.recipes import ImageRecipe
from milrun.featurize.slides import ImageError, open_slide, read_image

_OVERVIEW = 2048  # Pixels along the longer side of the picture in which tissue is found.
_LEAST_CHROMA = 12  # Of 255, between a pixel's brightest and darkest channel. Glass has less.
_GREY_TISSUE = (20, 220)  # In a picture with no colour, what is darker or brighter is background.
_SHEET_SIDE = 8  # Images along each side of a folder's thumbnail.
_SHEET_PIXELS = 96


class Tiles(ABC):
    """A bag's pictures, which several threads may read at once."""

    given_mpp: float | None = None  # The user's --slide-mpp, if these tiles rest on it.
    enlargement: float = 1.0  # Above 1, the slide is coarser than the tiles that were asked for.
    coverage: float = 1.0  # The share of the tissue that lies in the tiles.
    findings: Sequence[Finding] = ()  # What was left out. The bag's file carries them.

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, position: int) -> Image.Image: ...

    @abstractmethod
    def thumbnail(self) -> Image.Image:
        """A picture by which the user can check which tiles were taken."""

    @abstractmethod
    def describe_in(self, file: Any) -> None:
        """Record in an open HDF5 file where each tile came from."""

    def close(self) -> None:  # noqa: B027
        """Release any open file."""


class SlideTiles(Tiles):
    """The squares of a grid that hold enough tissue, row by row."""

    def __init__(self, path: Path, recipe: ImageRecipe, slide_mpp: float | None) -> None:
        self.path, self.recipe = path, recipe
        self.slide = open_slide(path, slide_mpp)
        self.side = self._side()
        self.given_mpp = None if self.slide.declares_mpp else slide_mpp
        self.enlargement = recipe.tile / self.side
        self.overview = self.slide.overview(_OVERVIEW)
        mask = tissue_mask(self.overview)
        shares = tissue_shares(mask, self.slide.size, self.side)
        self.corners = np.argwhere(shares >= recipe.tissue)[:, ::-1] * self.side
        if not len(self.corners):
            raise ImageError(f"{path} shows no tissue: --tissue {recipe.tissue:g} keeps none of its tiles.")
        if mask.any():
            square = math.prod(min(self.side, length) / length for length in self.slide.size)
            self.coverage = float(square * shares[shares >= recipe.tissue].sum() / mask.mean())

    def _side(self) -> int:
        """A tile's side in pixels of the full resolution."""
        if self.slide.is_plain:
            return self.recipe.tile
        if self.slide.mpp is None:
            raise ImageError(
                f"{self.path} does not declare its microns per pixel. Give them with --slide-mpp: about 0.25 "
                "for a scan at 40x, and 0.5 at 20x."
            )
        return max(1, round(self.recipe.tile * self.recipe.mpp / self.slide.mpp))

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, position: int) -> Image.Image:
        x, y = self.corners[position].tolist()
        return self.slide.tile(x, y, self.side, self.recipe.tile)

    def thumbnail(self) -> Image.Image:
        picture = self.overview.copy()
        pen, scale = ImageDraw.Draw(picture), picture.width / self.slide.size[0]
        for box in (np.hstack([self.corners, self.corners + self.side]) * scale).tolist():
            pen.rectangle(box, outline="#007a33", width=1 if self.side * scale < 40 else 3)
        return picture

    def describe_in(self, file: Any) -> None:
        """The names are TRIDENT's, with `mpp` added."""
        attributes = file.create_dataset("coords", data=self.corners.astype(np.int64)).attrs
        attributes.update(patch_size=self.recipe.tile, patch_size_level0=self.side, overlap=0)
        attributes.update(level0_width=self.slide.size[0], level0_height=self.slide.size[1])
        attributes.update(name=file["features"].attrs["name"])
        if mpp := self.slide.mpp:
            magnification = 10 / mpp  # By convention, 20x is half a micron a pixel.
            attributes.update(mpp=mpp, level0_magnification=round(magnification))
            attributes.update(target_magnification=round(magnification * self.recipe.tile / self.side))

    def close(self) -> None:
        self.slide.close()


class FolderTiles(Tiles):
    """Each image of a folder, whole."""

    def __init__(self, folder: Path, paths: list[Path], skips_unreadable: bool) -> None:
        self.folder = folder
        self.paths = list(filter(_is_readable, paths)) if skips_unreadable else paths
        if not self.paths:
            raise ImageError(f"{folder} holds no image that can be read.")
        if skipped := sorted(set(paths) - set(self.paths)):
            names = listed(path.relative_to(folder.parent).as_posix() for path in skipped)
            self.findings = [warned("images-skipped", f"Images that cannot be read are left out: {names}.")]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, position: int) -> Image.Image:
        return read_image(self.paths[position])

    def thumbnail(self) -> Image.Image:
        count = min(len(self), _SHEET_SIDE**2)
        across = math.ceil(math.sqrt(count))
        sheet = Image.new("RGB", (across * _SHEET_PIXELS, math.ceil(count / across) * _SHEET_PIXELS), "white")
        for position in range(count):
            row, column = divmod(position, across)
            small = ImageOps.contain(self[position], (_SHEET_PIXELS - 2, _SHEET_PIXELS - 2))
            sheet.paste(small, (column * _SHEET_PIXELS, row * _SHEET_PIXELS))
        return sheet

    def describe_in(self, file: Any) -> None:
        file["instance_names"] = [path.relative_to(self.folder).as_posix() for path in self.paths]


def _is_readable(path: Path) -> bool:
    try:
        read_image(path)
    except ImageError:
        return False
    return True


def tissue_mask(overview: Image.Image) -> NDArray[np.bool_]:
    """Mark the stained pixels. The limit is fixed: a fitted one would split a picture of pure tissue."""
    pixels = np.asarray(overview.filter(ImageFilter.BoxBlur(1)))
    brightest, darkest = pixels.max(axis=2), pixels.min(axis=2)
    if np.array_equal(brightest, darkest):
        return (brightest > _GREY_TISSUE[0]) & (brightest < _GREY_TISSUE[1])
    return brightest - darkest >= _LEAST_CHROMA


def tissue_shares(mask: NDArray[np.bool_], size: tuple[int, int], side: int) -> NDArray[np.float32]:
    """The share of tissue in each whole square of the grid. A picture smaller than a square has one."""
    columns, rows = (max(1, length // side) for length in size)
    right = mask.shape[1] * min(1, columns * side / size[0])
    bottom = mask.shape[0] * min(1, rows * side / size[1])
    image = Image.fromarray(mask.astype(np.float32))
    return np.asarray(image.resize((columns, rows), Image.Resampling.BOX, (0, 0, right, bottom)))

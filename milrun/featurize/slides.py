"""Finding and reading pictures: whole slides through OpenSlide, and plain images through Pillow."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageOps

from milrun.core.errors import UserError
from milrun.core.extras import import_extra
from milrun.data.read.reading import first_line

THUMBNAILS = "thumbnails"  # The subfolder of featurized files that shows their tiles.

_SLIDE_ENDINGS = {".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide", ".czi"}
_TIFF_ENDINGS = {".tif", ".tiff"}  # A tiled TIFF is a slide, and any other is a plain image.
_PLAIN_ENDINGS = {".png", ".jpg", ".jpeg", ".bmp", ".webp", ".gif", ".jp2"}
ENDINGS = _SLIDE_ENDINGS | _TIFF_ENDINGS | _PLAIN_ENDINGS

_COARSEST_MPP = 20.0  # A TIFF that declares more has a printer's resolution, such as 72 dots an inch.
_BLOCK = 1024  # Pixels along each side of what an overview reads at once.


class ImageError(UserError):
    """One picture cannot be used. The work on the others can go on."""


class Slide(ABC):
    """A picture of which any part can be read. Positions are in pixels of its full resolution."""

    size: tuple[int, int]
    mpp: float | None  # Microns per pixel.
    declares_mpp: bool = False  # If not, `mpp` is what the user gave.
    is_plain: bool

    @abstractmethod
    def region(self, box: tuple[float, float, float, float], size: tuple[int, int]) -> Image.Image:
        """The RGB picture of (left, top, right, bottom), resized. What lies beyond the edge is white."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def tile(self, x: float, y: float, side: float, pixels: int) -> Image.Image:
        """The square with its top left corner at (x, y), resized to this many pixels a side."""
        return self.region((x, y, x + side, y + side), (pixels, pixels))

    def overview(self, longest: int) -> Image.Image:
        """The whole picture, small. It is read in blocks, since a slide may lack a small level."""
        scale = max(1.0, max(self.size) / longest)
        width, height = (max(1, round(side / scale)) for side in self.size)
        across, down = self.size[0] / width, self.size[1] / height
        step = max(1, int(_BLOCK * self._downsample_for(scale) / scale))
        overview = Image.new("RGB", (width, height))
        for top in range(0, height, step):
            for left in range(0, width, step):
                right, bottom = min(left + step, width), min(top + step, height)
                box = left * across, top * down, right * across, bottom * down
                overview.paste(self.region(box, (right - left, bottom - top)), (left, top))
        return overview

    def _downsample_for(self, scale: float) -> float:
        """How much smaller the stored level is from which a picture at this scale is made."""
        return 1.0


class _WholeSlide(Slide):
    is_plain = False

    def __init__(self, path: Path, slide_mpp: float | None) -> None:
        import openslide

        self._path, self._slide = path, openslide.OpenSlide(path)
        self.size = self._slide.dimensions
        declared = float(self._slide.properties.get(openslide.PROPERTY_NAME_MPP_X, 0))
        self.declares_mpp = 0 < declared < _COARSEST_MPP
        self.mpp = declared if self.declares_mpp else slide_mpp

    def region(self, box: tuple[float, float, float, float], size: tuple[int, int]) -> Image.Image:
        left, top, right, bottom = box
        level = self._level_for((right - left) / size[0])
        downsample = self._slide.level_downsamples[level]
        stored = max(1, round((right - left) / downsample)), max(1, round((bottom - top) / downsample))
        with _reading(self._path):
            part = self._slide.read_region((round(left), round(top)), level, stored)
        return _on_white(part).resize(size, Image.Resampling.LANCZOS, reducing_gap=3)

    def close(self) -> None:
        self._slide.close()

    def _level_for(self, scale: float) -> int:
        # A level of a nominal 4 is often stored as 4.0003, and must still serve for 4.
        return self._slide.get_best_level_for_downsample(scale * 1.02)

    def _downsample_for(self, scale: float) -> float:
        return self._slide.level_downsamples[self._level_for(scale)]


class _PlainImage(Slide):
    is_plain = True

    def __init__(self, path: Path, slide_mpp: float | None) -> None:
        self._image = read_image(path)
        self.size, self.mpp = self._image.size, slide_mpp

    def region(self, box: tuple[float, float, float, float], size: tuple[int, int]) -> Image.Image:
        left, top, right, bottom = map(round, box)
        part = Image.new("RGB", (max(1, right - left), max(1, bottom - top)), "white")
        part.paste(self._image, (-left, -top))
        return part.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)

    def close(self) -> None:
        self._image.close()


def open_slide(path: Path, slide_mpp: float | None = None) -> Slide:
    """Open a whole slide or a plain image. `slide_mpp` serves if the file declares no resolution."""
    ending = path.suffix.lower()
    if ending in _PLAIN_ENDINGS:
        return _PlainImage(path, slide_mpp)
    import_extra("openslide", "images", "Reading slides")
    from openslide import OpenSlide

    with _reading(path):
        is_plain = ending in _TIFF_ENDINGS and OpenSlide.detect_format(path) is None
        return _PlainImage(path, slide_mpp) if is_plain else _WholeSlide(path, slide_mpp)


def read_image(path: Path) -> Image.Image:
    """A plain image in RGB, the way up that viewers show it."""
    with _reading(path), Image.open(path) as file:
        if file.format == "TIFF" and _is_stack(file):
            raise ImageError(f"{path} is a stack of channels or planes. Export one RGB picture of it.")
        if file.mode in ("I", "F"):
            raise ImageError(
                f"{path} has 32-bit pixels, whose range is unknown. Export it with 8 or 16 bits."
            )
        image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I;16"):  # Pillow's own conversion would make all above 255 white.
            image = _at_8_bits(np.asarray(image), path)
        return _on_white(image)


def find_files(folder: Path, without: Path | None = None) -> list[Path]:
    """All files in and below a folder, sorted, but for hidden ones, thumbnails and those in `without`."""
    if not folder.is_dir():
        return [folder]
    excluded = None if without is None else without.resolve()
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in (THUMBNAILS, "__MACOSX"):
            continue
        if not path.is_dir():
            found.append(path)
        elif path.resolve() not in (excluded, *folder.resolve().parents, folder.resolve()):
            found += find_files(path, without)
    return found


def is_image(path: Path) -> bool:
    return path.suffix.lower() in ENDINGS


def bag_name(path: Path) -> str:
    """The name of the bag that a picture becomes."""
    return path.stem.removesuffix(".ome")


def _is_stack(file: Image.Image) -> bool:
    """Whether a second page is as large as the first, as a preview would not be."""
    if getattr(file, "n_frames", 1) == 1:
        return False
    size = file.size
    file.seek(1)
    is_alike = file.size == size
    file.seek(0)
    return is_alike


def _at_8_bits(pixels: np.ndarray, path: Path) -> Image.Image:
    """A file does not say how many of its 16 bits the camera used, and a guess could differ between files."""
    if 0 < (brightest := int(pixels.max())) < 2**12:
        raise ImageError(
            f"{path} has 16-bit pixels that reach only {brightest:,}, as from a 12-bit camera, so it would "
            "be read as black. Export all the pictures with 8 bits, on one scale."
        )
    return Image.fromarray((pixels >> 8).astype(np.uint8))


def _on_white(image: Image.Image) -> Image.Image:
    """Scanners leave transparent what they did not scan, which would otherwise turn black."""
    if not image.has_transparency_data:
        return image.convert("RGB")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Decoders meet a damaged file with almost any exception, so each becomes one message."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise ImageError(f"{path} is too large for a plain image. Save it as a tiled TIFF.") from error
    except Exception as error:
        raise ImageError(
            f"{path} cannot be read ({first_line(error)}). It is damaged, cut short or of another kind: copy "
            "it again."
        ) from error

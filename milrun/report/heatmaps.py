"""A bag's instance scores as a picture, and as squares that QuPath lays over the slide."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from milrun.core.arrays import Floats
from milrun.core.workspace import atomic_path, write_atomically
from milrun.report.render.escaping import one_line
from milrun.report.render.images import image_bytes
from milrun.report.squares import Squares

_PIXELS = 800  # Along the longer side. The axes have more, so that drawing drops none.
_SMALLEST_SQUARE = 2  # Pixels.
_LONGEST_TITLE = 70
_LONGEST_NAME = 150  # Bytes.
# What some system refuses or hides in a file's name, and the tilde, which marks a name that was changed.
_UNSAFE = re.compile(r'[<>:"/\\|?*~]|^[. ]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)', re.IGNORECASE)


def write_heatmaps(
    folder: Path, bag_id: str, coords: NDArray[Any], scores: Floats, score_range: tuple[float, float]
) -> list[Path]:
    """Write BAG.png and BAG.geojson, and return their paths. `score_range` spans the colour scale.

    An instance whose position is unknown gets no square, and a bag with no square gets no files.
    """
    positions = np.asarray(coords, dtype=np.float64)
    known = np.isfinite(positions).all(axis=1) & np.isfinite(scores)
    if not known.any():
        return []
    squares, scores = Squares.at(positions[known]), scores[known]
    low, high = score_range
    colours = ScalarMappable(Normalize(low, high) if low < high else Normalize(low - 1, low + 1), "viridis")
    stem = _file_stem(folder, bag_id)
    picture, shapes = folder / f"{stem}.png", folder / f"{stem}.geojson"
    write_atomically(picture, image_bytes(_figure(bag_id, squares, scores, colours), "png"))
    with atomic_path(shapes) as partial, partial.open("w", encoding="ascii") as file:
        file.writelines(_geojson_lines(squares, scores, colours))
    return [picture, shapes]


def _figure(title: str, squares: Squares, scores: Floats, colours: ScalarMappable) -> Figure:
    """y runs downwards, as in the slide's image."""
    image, pixel = _painted(squares, scores)
    (left, top), (height, width) = squares.corners.min(axis=0), np.multiply(image.shape, pixel)
    figure = Figure(figsize=(4.4, 3.6))
    axes = figure.add_axes((0.14, 0.1, 0.68, 0.82), facecolor="0.95")
    extent = (left, left + width, top + height, top)
    axes.imshow(colours.to_rgba(image, bytes=True), extent=extent, interpolation="nearest")
    title = one_line(title)
    if len(title) > _LONGEST_TITLE:
        title = title[: _LONGEST_TITLE - 3] + "..."
    figure.suptitle(title, fontsize=6, parse_math=False)
    axes.spines[:].set_visible(False)  # They would cover the outermost squares.
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=4)
    if height < width / 4:  # A narrow side has room for one label only.
        axes.set_yticks([top])
    if width < height / 2:
        axes.set_xticks([left])
    bar = figure.colorbar(colours, cax=figure.add_axes((0.86, 0.2, 0.025, 0.62)), extend="min")
    bar.set_label("Score", fontsize=6)
    for own in (axes, bar.ax):
        own.tick_params(labelsize=5, length=2, width=0.5)
    bar.ax.yaxis.get_offset_text().set_fontsize(5)
    return figure


def _painted(squares: Squares, scores: Floats) -> tuple[Floats, float]:
    """The image, NaN where it is empty, and a pixel's side. Where squares meet, the highest score shows."""
    offsets = squares.corners - squares.corners.min(axis=0)
    finest = (offsets.max() + squares.side) / _PIXELS
    across = max(int(squares.side / finest), _SMALLEST_SQUARE)
    pixel = max(squares.side / across, finest)
    columns, rows = np.rint(offsets / pixel).astype(np.intp).T
    image = np.full((rows.max() + across, columns.max() + across), -np.inf)
    np.maximum.at(image, (rows, columns), scores)
    # This spreads each corner's score down and to the right, over its square.
    image = maximum_filter(image, across, mode="constant", cval=-np.inf, origin=(across - 1) // 2)
    return np.where(image == -np.inf, np.nan, image), pixel


def _geojson_lines(squares: Squares, scores: Floats, colours: ScalarMappable) -> Iterator[str]:
    """Features as QuPath 0.4 and later write them. A line at a time, since a slide has 100,000."""
    edges = np.hstack([squares.corners, squares.corners + squares.side])
    shades = colours.to_rgba(scores, bytes=True)[:, :3]
    yield '{"type":"FeatureCollection","features":['
    separator = "\n"
    for box, score, shade in zip(edges.tolist(), scores.tolist(), shades.tolist(), strict=True):
        left, top, right, bottom = (repr(edge).removesuffix(".0") for edge in box)
        ring = f"[{left},{top}],[{right},{top}],[{right},{bottom}],[{left},{bottom}],[{left},{top}]"
        geometry = f'{{"type":"Polygon","coordinates":[[{ring}]]}}'
        properties = f'{{"objectType":"detection","color":{shade},"measurements":{{"score":{score}}}}}'
        yield f'{separator}{{"type":"Feature","geometry":{geometry},"properties":{properties}}}'
        separator = ",\n"
    yield "\n]}\n"


def _file_stem(folder: Path, bag_id: str) -> str:
    """The id itself if it can be a file's name; otherwise its safe part, a tilde and a digest of it."""
    safe = _UNSAFE.sub("_", one_line(bag_id)).encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore")
    if bag_id and safe == bag_id and not _taken_by_another(folder, f"{bag_id}.png"):
        return bag_id
    digest = hashlib.sha256(bag_id.encode(errors="surrogatepass")).hexdigest()[:12]
    return f"{safe}~{digest}"


def _taken_by_another(folder: Path, name: str) -> bool:
    """On macOS and Windows, names that differ only in case or in how accents are coded are one file."""

    def folded(text: str) -> str:
        return unicodedata.normalize("NFC", text).casefold()

    alike = {path.name for path in folder.glob("*.png") if folded(path.name) == folded(name)}
    return bool(alike) and name not in alike

"""Instances' scores as pictures, and as squares that QuPath lays over the slide."""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from PIL import Image
from scipy.ndimage import maximum_filter

from milrun.core.arrays import Floats
from milrun.core.workspace import atomic_path, write_atomically
from milrun.report.placement import Overlay, Squares
from milrun.report.plots.style import literal
from milrun.report.render.escaping import one_line
from milrun.report.render.images import image_bytes

_PIXELS = 800  # Along the longer side. The axes have more, so that drawing drops none.
# Over tissue, low scores are nearly clear, and no colour is like a stain's.
_OVER_TISSUE = ListedColormap(
    colormaps["YlOrRd"](np.linspace(0.2, 0.85, 256), alpha=np.linspace(0.12, 0.7, 256))
)
_SMALLEST_SQUARE = 2  # Pixels.
_LONGEST_TITLE = 45  # Letters of the name, and of the prediction.
_LONGEST_NAME = 150  # Bytes.
# What some system refuses or hides in a file's name, and the tilde, which marks a name that was changed.
_UNSAFE = re.compile(r'[<>:"/\\|?*~]|^[. ]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)', re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class HeatMap:
    name: str
    overlay: Overlay
    scores: Floats
    score_range: tuple[float, float]  # The ends of the colour scale.
    legend: str = "Score"
    prediction: str = ""  # Such as "predicted 'tumour'", for the title.

    @property
    def colours(self) -> ScalarMappable:
        low, high = self.score_range
        scale = Normalize(low, high) if low < high else Normalize(low - 1, low + 1)
        return ScalarMappable(scale, _OVER_TISSUE if self.overlay.overview else "viridis")

    def figure(self) -> Figure:
        """Draw the scores, alone or over their slide. As in the slide's image, y runs downwards."""
        squares, tissue, microns = self.overlay.squares, self.overlay.overview, self.overlay.microns
        figure, panel, bar_panel = _tissue_panels(tissue, self.overlay.size) if tissue else _plain_panel()
        image, pixel = _painted(squares, self.scores)
        (left, top), (height, width) = squares.corners.min(axis=0), np.multiply(image.shape, pixel)
        shades = self.colours.to_rgba(image, bytes=True)
        extent = (left, left + width, top + height, top)
        panel.imshow(shades, extent=extent, interpolation="nearest")
        if not tissue:
            _thin_out_ticks(panel, left, top, width, height)
            unit = " (µm)" if self.overlay.is_in_microns else ""
            panel.set_xlabel(f"x{unit}", fontsize=6, labelpad=1)
            panel.set_ylabel(f"y{unit}", fontsize=6, labelpad=1)
        if tissue or microns:
            _add_scale_bar(figure.axes[0], microns)
        title = (literal(text, _LONGEST_TITLE) for text in (self.name, self.prediction) if text)
        figure.suptitle(": ".join(title), fontsize=7)
        bar = figure.colorbar(self.colours, cax=bar_panel, extend="min")
        bar.set_label(literal(self.legend), fontsize=6)
        bar.ax.tick_params(labelsize=5, length=2, width=0.5)
        bar.ax.yaxis.get_offset_text().set_fontsize(5)
        return figure

    def geojson_lines(self, measurements: Mapping[str, Floats]) -> Iterator[str]:
        """Features as QuPath 0.4 and later write them. They come a line at a time, as a slide has 100,000."""
        squares = self.overlay.squares
        edges = np.hstack([squares.corners, squares.corners + squares.side])
        shades = self.colours.to_rgba(self.scores, bytes=True)[:, :3]
        keys = [json.dumps(name) for name in ("score", *measurements)]
        values = np.column_stack([self.scores, *measurements.values()])
        yield '{"type":"FeatureCollection","features":['
        separator = "\n"
        for box, row, shade in zip(edges.tolist(), values.tolist(), shades.tolist(), strict=True):
            left, top, right, bottom = (repr(edge).removesuffix(".0") for edge in box)
            ring = f"[{left},{top}],[{right},{top}],[{right},{bottom}],[{left},{bottom}],[{left},{top}]"
            geometry = f'{{"type":"Polygon","coordinates":[[{ring}]]}}'
            measured = ",".join(f"{key}:{value}" for key, value in zip(keys, row, strict=True))
            properties = f'{{"objectType":"detection","color":{shade},"measurements":{{{measured}}}}}'
            yield f'{separator}{{"type":"Feature","geometry":{geometry},"properties":{properties}}}'
            separator = ",\n"
        yield "\n]}\n"


class MapFolder:
    """A folder of heat maps. It is listed once, so naming a map takes no longer as they grow in number."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._spelling = {_folded(path.stem): path.stem for path in folder.glob("*.png")}

    def write(self, heat_map: HeatMap, measurements: Mapping[str, Floats]) -> None:
        """Write NAME.png and NAME.geojson. `measurements` are other scores to give QuPath."""
        picture, shapes = self.paths_of(heat_map.name)
        write_atomically(picture, image_bytes(heat_map.figure(), "png"))
        with atomic_path(shapes) as partial, partial.open("w", encoding="ascii") as file:
            file.writelines(heat_map.geojson_lines(measurements))

    def remove(self, name: str) -> bool:
        """Remove an earlier map of this name, and say whether there was one."""
        paths = self.paths_of(name)
        if not all(path.exists() for path in paths):  # A picture that lies alone is none of milrun's.
            return False
        for path in paths:
            path.unlink()
        return True

    def paths_of(self, name: str) -> tuple[Path, Path]:
        """A name that cannot be a file's becomes its safe part, a tilde and a digest of it."""
        stem = (
            _UNSAFE.sub("_", one_line(name)).encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore")
        )
        if not name or stem != name or self._spelling.setdefault(_folded(name), name) != name:
            stem += "~" + hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
        return self.folder / f"{stem}.png", self.folder / f"{stem}.geojson"


def colour_range(scores: Sequence[Floats]) -> tuple[float, float]:
    """Half the instances get the lowest colour, so that the few that matter stand out."""
    everything = np.concatenate(scores)
    return float(np.median(everything)), float(everything.max())


def _folded(name: str) -> str:
    """On macOS and Windows, names that differ only in case or in how accents are coded are one file."""
    return unicodedata.normalize("NFC", name).casefold()


def _plain_panel() -> tuple[Figure, Axes, Axes]:
    figure = Figure(figsize=(4.4, 3.6))
    panel = figure.add_axes((0.14, 0.1, 0.68, 0.82), facecolor="0.95")
    panel.spines[:].set_visible(False)  # They would cover the outermost squares.
    return figure, panel, figure.add_axes((0.86, 0.2, 0.025, 0.62))


def _tissue_panels(overview: Image.Image, size: tuple[int, int]) -> tuple[Figure, Axes, Axes]:
    """The tissue as it is, and beside it in grey, where its colours cannot be taken for scores."""
    across, down = size
    width, height = (max(1.2, 3.2 * side / max(size)) for side in size)  # Inches.
    figure = Figure(figsize=(2 * width + 0.95, height + 0.4))
    inches = np.tile(figure.get_size_inches(), 2)
    boxes = [
        (0.1, 0.1, width, height),
        (width + 0.2, 0.1, width, height),
        (2 * width + 0.3, 0.1 + 0.15 * height, 0.1, 0.7 * height),
    ]
    stained, grey, bar_panel = (figure.add_axes(tuple(box / inches)) for box in boxes)
    for panel, picture in ((stained, overview), (grey, overview.convert("L").convert("RGB"))):
        panel.imshow(picture, extent=(0, across, down, 0))
        panel.set(autoscale_on=False, xticks=[], yticks=[])
        panel.spines[:].set(color="0.8", linewidth=0.5)
    return figure, grey, bar_panel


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


def _thin_out_ticks(panel: Axes, left: float, top: float, width: float, height: float) -> None:
    panel.ticklabel_format(useOffset=False, style="plain")
    panel.locator_params(nbins=4)
    panel.tick_params(labelsize=5, length=2, width=0.5)
    if height < width / 4:  # A narrow side has room for one label only.
        panel.set_yticks([top])
    if width < height / 2:
        panel.set_xticks([left])


def _add_scale_bar(panel: Axes, microns: float | None) -> None:
    """The bar has a round length of up to a quarter of the width, in pixels if their size is unknown."""
    left, right = panel.get_xlim()
    most = (right - left) * (microns or 1) / 4
    decade = 10 ** math.floor(math.log10(most))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= most * 1.001)
    if not microns:
        text = f"{length:,g} pixels"
    else:
        text = f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
    font = FontProperties(size=6)
    thickness = (right - left) / 150
    bar = AnchoredSizeBar(
        panel.transData,
        length / (microns or 1),
        text,
        "lower left",
        0.4,
        0.5,
        size_vertical=thickness,
        fontproperties=font,
    )
    bar.patch.set(linewidth=0, alpha=0.8)
    panel.add_artist(bar)

"""The pictures of a population's best instances, beside those of typical others."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from milrun.core.bags import COORDS, INSTANCE_NAMES
from milrun.data.dataset import Dataset
from milrun.report.explain.population import Population
from milrun.report.placement import ImageFolder, members_of, scenes_of
from milrun.report.plots.style import literal
from milrun.report.render.page import Picture

_ACROSS = 6
_BEST = 3 * _ACROSS
_PIXELS = 224


def tile_pictures(data: Dataset, population: Population, images: ImageFolder) -> list[Picture]:
    """No bag gives more than its part of the best tiles, so that one odd slide cannot fill the sheet."""
    holders = int(np.count_nonzero(population.shares[population.cases.mask]))
    from_each = max(2, math.ceil(_BEST / max(1, holders)))
    controls = np.random.default_rng(0).permutation(np.flatnonzero(population.controls.mask))[:_ACROSS]
    orders = {bag: np.argsort(population.scores[bag]) for bag in controls.tolist()}
    typical = [(bag, int(order[(len(order) - 1) // 2])) for bag, order in orders.items()]
    sheets = (
        (
            "The most telling instances",
            population.best(_BEST, from_each),
            f"Each has its bag and score. No bag gives more than {from_each}.",
        ),
        ("For contrast", typical, f"Instances with the median score of bags {population.controls.words}."),
    )
    pictures = []
    for title, places, caption in sheets:
        tiles = _tiles(data, places, images)
        shown = [
            (tiles[bag, row], data.ids[bag], population.scores[bag][row])
            for bag, row in places
            if (bag, row) in tiles
        ]
        if shown:
            pictures.append(Picture.of(title, _sheet(shown), caption))
    return pictures


def _tiles(
    data: Dataset, places: Sequence[tuple[int, int]], images: ImageFolder
) -> dict[tuple[int, int], Image.Image]:
    """Read the instances at these bags and rows, opening each slide once."""
    tiles: dict[tuple[int, int], Image.Image] = {}
    rows_of = defaultdict(list)
    for bag, row in places:
        rows_of[bag].append(row)
    for bag, rows in rows_of.items():
        if COORDS in data.source.annotation_names:
            for scene in scenes_of(data, bag):
                if len(chosen := np.flatnonzero(np.isin(scene.rows, rows))):
                    keys = [(bag, row) for row in scene.rows[chosen].tolist()]
                    tiles.update(zip(keys, images.tiles(scene, chosen, _PIXELS), strict=False))
            continue
        names = data.source.annotation(INSTANCE_NAMES, bag)
        for member, member_rows in members_of(data, bag):
            for row in np.intersect1d(member_rows, rows).tolist():
                if image := images.image(member, str(names[row])):
                    tiles[bag, row] = ImageOps.contain(image, (_PIXELS, _PIXELS))
    return tiles


def _sheet(tiles: Sequence[tuple[Image.Image, str, float]]) -> Figure:
    rows = math.ceil(len(tiles) / _ACROSS)
    figure = Figure(figsize=(1.7 * _ACROSS, 1.9 * rows))
    grid = figure.add_gridspec(
        rows, _ACROSS, left=0, right=1, bottom=0, top=1 - 0.13 / rows, wspace=0.04, hspace=0.15
    )
    for position, (image, bag, score) in enumerate(tiles):
        panel = figure.add_subplot(grid[divmod(position, _ACROSS)])
        panel.imshow(image, interpolation="none")
        panel.set_title(f"{literal(bag, 18)} ({score:.3g})", size=8, pad=3)
        panel.set_axis_off()
    return figure

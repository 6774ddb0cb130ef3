"""Each instance's score, as one table or as a heat map for each slide."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import COORDS
from milrun.core.progress import progress
from milrun.core.workspace import atomic_path
from milrun.data.dataset import Dataset
from milrun.report.render.escaping import for_spreadsheet


def write_instance_table(path: Path, data: Dataset, scores: list[Floats]) -> None:
    """Bag by bag, since a cohort has millions of rows. Pooled bags add the `part` that each came from."""
    placed = COORDS in data.source.annotation_names
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(
            ["bag", "instance", "score", *(["x", "y"] if placed else []), *(["part"] if data.members else [])]
        )
        for position, (bag, own) in enumerate(zip(data.ids, scores, strict=True)):
            columns = [[for_spreadsheet(bag)] * len(own), range(len(own)), own.tolist()]
            if placed:
                columns += _plain(data.source.annotation(COORDS, position)).T.tolist()
            if data.members:
                columns.append(
                    [for_spreadsheet(name) for name, size in data.members[position] for _ in range(size)]
                )
            writer.writerows(zip(*columns, strict=True))


def write_instance_maps(folder: Path, data: Dataset, scores: list[Floats]) -> int:
    """On one colour scale, so that slides compare. Gives the number of maps."""
    from milrun.report.heatmaps import write_heatmaps

    everything = np.concatenate(scores)
    # Half the instances get the darkest colour, so that the few that matter stand out.
    score_range = float(np.median(everything)), float(everything.max())
    count = sum(map(len, data.members)) if data.members else len(data.ids)
    with progress(count, "Drawing", "map") as advance:
        for name, coords, own in _slides(data, scores):
            write_heatmaps(folder, name, coords, own, score_range)
            advance(1)
    return count


def _slides(data: Dataset, scores: list[Floats]) -> Iterator[tuple[str, Floats, Floats]]:
    """A pooled bag's parts each have their own coordinates, so each gets its own map."""
    for position, own in enumerate(scores):
        coords, first = data.source.annotation(COORDS, position), 0
        for name, size in data.members[position] if data.members else [(data.ids[position], len(own))]:
            yield name, coords[first : first + size], own[first : first + size]
            first += size


def _plain(coords: Floats) -> np.ndarray:
    """Whole numbers are written without a decimal point."""
    whole = (np.abs(coords) < 2**53).all() and not (coords % 1).any()
    return coords.astype(np.int64) if whole else coords

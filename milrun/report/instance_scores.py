"""Each instance's score, as one table or as a heat map for each image."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import COORDS, IMAGE_IDS, INSTANCE_NAMES
from milrun.core.errors import UserError
from milrun.core.findings import Finding, warned
from milrun.core.progress import progress
from milrun.core.workspace import atomic_path
from milrun.data.dataset import Dataset
from milrun.report.render.escaping import for_spreadsheet
from milrun.report.wording import joined


@dataclass(frozen=True)
class WrittenMaps:
    count: int
    findings: list[Finding]


def write_instance_table(
    path: Path, data: Dataset, scores: Sequence[Floats], by_class: Sequence[Floats] | None = None
) -> None:
    """Write a row for each instance. It goes bag by bag, since a cohort has millions of rows.

    `by_class` has a column for each class, or else a single one, which is not written.
    """
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for bag in range(len(data.ids)):
            columns = _columns(data, bag, scores[bag], _class_scores(data, by_class, bag))
            if bag == 0:
                writer.writerow(columns)
            writer.writerows(zip(*columns.values(), strict=True))


def write_instance_maps(
    folder: Path,
    data: Dataset,
    scores: Sequence[Floats],
    by_class: Sequence[Floats] | None = None,
    images: Path | None = None,
    slide_mpp: float | None = None,
    predicted: Floats | Ints | None = None,
) -> WrittenMaps:
    """Write a heat map of each image, all on one colour scale. With `images`, each lies over its tissue.

    `predicted` has each bag's prediction, for the titles.
    """
    from milrun.report.heatmaps import HeatMap, MapFolder, colour_range
    from milrun.report.placement import ImageFolder, scenes_of

    if images is not None and folder.resolve() == (images if images.is_dir() else images.parent).resolve():
        raise UserError(
            f"--heatmaps {folder} is the folder of --images, so maps could replace images. Choose another."
        )
    maps, pictures = MapFolder(folder), ImageFolder(images, slide_mpp, without=folder)
    score_range = colour_range(scores)
    count, unplaced, in_microns = 0, [], []
    with progress(len(data.ids), "Drawing", "bag") as advance:
        for bag in range(len(data.ids)):
            class_scores = _class_scores(data, by_class, bag)
            legend = _legend(data, scores[bag], class_scores)
            prediction = "" if predicted is None else _prediction(data, predicted[bag])
            for scene in scenes_of(data, bag):
                if not len(scene.rows):
                    had_map = maps.remove(scene.name)
                    unplaced.append(f"{scene.name} (its earlier map is removed)" if had_map else scene.name)
                    continue
                place = pictures.place(scene)
                heat_map = HeatMap(
                    scene.name, place, scores[bag][scene.rows], score_range, legend, prediction
                )
                maps.write(heat_map, {f"score_{name}": row[scene.rows] for name, row in class_scores.items()})
                count += 1
                if place.is_in_microns:
                    in_microns.append(scene.name)
            advance(1)
    findings = pictures.findings()
    if unplaced:
        text = f"These have no known position, and so no heat map: {joined(unplaced, 20)}."
        findings.append(warned("no-heat-map", text))
    if in_microns:
        text = (
            f"The squares of {joined(in_microns)} are in micrometres, like their positions, but QuPath takes "
            "pixels. Give the microns per pixel with --slide-mpp, or the slides with --images."
        )
        findings.append(warned("map-in-microns", text))
    return WrittenMaps(count, findings)


def _columns(
    data: Dataset, bag: int, scores: Floats, class_scores: dict[str, Floats]
) -> dict[str, Iterable[Any]]:
    """One bag's part of the table. Pooled bags add the `part` that each instance came from."""
    source = data.source
    columns: dict[str, Iterable[Any]] = {
        "bag": [for_spreadsheet(data.ids[bag])] * len(scores),
        "instance": data.instance_numbers(bag).tolist(),
        "score": scores.tolist(),
    }
    if COORDS in source.annotation_names:
        columns["x"], columns["y"] = _plain(source.annotation(COORDS, bag)).T.tolist()
    if data.members:
        columns["part"] = [for_spreadsheet(name) for name, size in data.members[bag] for _ in range(size)]
    for header, annotation in (("image", IMAGE_IDS), ("name", INSTANCE_NAMES)):
        if annotation in source.annotation_names:
            columns[header] = [
                for_spreadsheet(str(cell)) for cell in source.annotation(annotation, bag).tolist()
            ]
    return columns | {f"score_{name}": values.tolist() for name, values in class_scores.items()}


def _class_scores(data: Dataset, by_class: Sequence[Floats] | None, bag: int) -> dict[str, Floats]:
    if not by_class or by_class[bag].shape[1] == 1:
        return {}
    return dict(zip(data.schema.classes, by_class[bag].T, strict=True))


def _legend(data: Dataset, scores: Floats, class_scores: dict[str, Floats]) -> str:
    """Say what the score rises with. Of several classes, that is the one predicted for the bag."""
    schema = data.schema
    if class_scores:
        predicted = [name for name, values in class_scores.items() if np.array_equal(values, scores)]
    else:
        predicted = list(schema.classes[-1:]) if len(schema.classes) == 2 or schema.ordered else []
    if predicted:
        return f"Score for '{predicted[0]}'"
    aims = {"survival": "Score for an early event", "number": "Score for a high value"}
    return aims.get(schema.task, "Score")


def _prediction(data: Dataset, value: float) -> str:
    if data.schema.classes:
        return f"predicted '{data.schema.classes[int(value)]}'"
    return f"predicted {'risk' if data.schema.task == 'survival' else data.schema.target_name} {value:.3g}"


def _plain(coords: Floats) -> np.ndarray:
    """Whole numbers are written without a decimal point."""
    whole = (np.abs(coords) < 2**53).all() and not (coords % 1).any()
    return coords.astype(np.int64) if whole else coords

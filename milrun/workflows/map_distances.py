"""The distances behind a map of the bags: the one part of a report that reads the data again."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.loading import read_dataset, source_files
from milrun.data.spec import spec_from_json
from milrun.distances.measures import Distance
from milrun.distances.scaling import fit_scale
from milrun.report.comparison.ranking import Ranking
from milrun.report.plots.bag_map import BagDistances
from milrun.store.records import DataInfo, Setting


@dataclass(frozen=True)
class MapLimits:
    """The largest data that a map is drawn of."""

    bags: int
    products: float  # Pairs of instances times features.
    file_bytes: float  # The files may hold far more than the bags that were used.
    remedy: str


FOR_A_PAGE = MapLimits(1500, 2e10, 5e7, "`--plot map` allows more, and `milrun distances` writes its matrix.")
ON_REQUEST = MapLimits(3000, 1e11, np.inf, "`milrun distances` writes its matrix.")
_DEFAULT = Setting("mean-min", "range", "train", {})


class NoMap(UserError):
    def __init__(self, data: DataInfo, reason: str) -> None:
        super().__init__(f"There is no map of {data.name}: {reason}")


def map_distances(workspace: Workspace, limits: MapLimits, ranking: Ranking) -> BagDistances:
    """Read a ranking's bags again and measure their distances, or raise `NoMap` with the reason."""
    bags, setting = _read_again(ranking, workspace, limits), _setting(ranking)
    choice: dict[str, Any] = {"name": setting.distance, "scaling": setting.scaling}
    scale = fit_scale(bags, choice["scaling"], impute=setting.params.get("impute", "median"))
    matrix = Distance(choice["name"], setting.params.get("rank")).within(scale.apply(bags))
    return BagDistances(matrix, f"{setting.distance}, scaling={setting.scaling}")


def _setting(ranking: Ranking) -> Setting:
    """Pick the setting of the best run that has a distance, or if it was tuned its commonest choice."""
    for row in ranking.ranked:
        if row.run.settings[0].distance:
            return row.run.settings[np.bincount([fold.chosen or 0 for fold in row.run.folds]).argmax()]
    return _DEFAULT


def _read_again(ranking: Ranking, workspace: Workspace, limits: MapLimits) -> Bags:
    data, spec = ranking.data, spec_from_json(ranking.data.spec)
    if ranking.validation.kind == "locked":
        raise NoMap(data, "only the saved model knows how its bags were read.")
    too_large = len(data.ids) > limits.bags or sum(data.sizes) ** 2 * data.features > limits.products
    try:
        too_large = (
            too_large
            or sum(file.stat().st_size for file in source_files(spec, workspace)) > limits.file_bytes
        )
        dataset = None if too_large else read_dataset(spec, workspace)
    except (UserError, OSError) as error:
        raise NoMap(data, f"it can no longer be read. {error}") from error
    if dataset is None:
        raise NoMap(data, f"it is too large to draw quickly. {limits.remedy}")
    position_of = {bag: position for position, bag in enumerate(dataset.ids)}
    if all(bag in position_of for bag in data.ids):  # The study may have left out or reordered some.
        source = dataset.take(np.array([position_of[bag] for bag in data.ids])).source
        if data.digest in (source.digest, (bags := source.packed()).digest):  # Format 1 has the second.
            return bags
    if ranking.validation.kind == "test-set" and len(dataset.ids) < len(data.ids):
        raise NoMap(data, "its test bags came from another file.")
    raise NoMap(data, f"{spec.path} has changed since the sweep ran.")

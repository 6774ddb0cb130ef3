"""The settings that one experiment of a config asks of one model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from milrun.core.errors import UserError, suggest
from milrun.distances.measures import takes_rank
from milrun.distances.scaling import ScalingName
from milrun.experiments.config.yaml_nodes import YamlNode
from milrun.methods.base import Method
from milrun.methods.settings import build_method, checked_setting, find_setting, setting_names, settings_of
from milrun.store.envelope import digest_json
from milrun.store.records import Setting

MAX_SETTINGS = 10_000
Point = dict[str, Any]  # Some of a method's settings, and perhaps `fit_on`.


@dataclass(frozen=True)
class Candidate:
    method: Method
    fit_on: str = "train"

    @property
    def setting(self) -> Setting:
        params = settings_of(self.method)
        distance = params.pop("distance") if self.method.pairwise and "distance" in params else None
        scaling = params.pop("scaling")
        return Setting(distance, scaling, self.fit_on, {k: v for k, v in params.items() if v is not None})


class Axes:
    """Reads grids, and remembers settings that no model took: one key may serve several models."""

    def __init__(self) -> None:
        self._offered: dict[tuple[int, str], tuple[YamlNode, list[str]]] = {}
        self._taken: set[tuple[int, str]] = set()

    def candidates(
        self, model: str, keys: dict[str, YamlNode], tune: bool, blame: YamlNode
    ) -> list[Candidate]:
        axes: dict[str, list[Point]] = {}
        for typed, node in self._settings(keys):
            self._offered.setdefault((id(node.raw), typed), (node, []))[1].append(model)
            if (name := find_setting(model, typed)) is None:
                continue
            if name in axes:
                raise node.error(f"'{name}' is given twice. Keep one.")
            self._taken.add((id(node.raw), typed))
            axes[name] = [_point(model, name, item) for item in node.axis()]
        if (size := math.prod(map(len, axes.values()))) > MAX_SETTINGS:
            raise blame.error(
                f"the grid has {size:,} settings; the limit is {MAX_SETTINGS:,}. Shorten its lists."
            )
        with blame.blamed():
            return grid_candidates(model, list(axes.values()), tune=tune)

    def refuse_untaken(self) -> None:
        for place, (node, models) in self._offered.items():
            if place not in self._taken:
                names = [name for model in models for name in setting_names(model)]
                who = " or ".join(dict.fromkeys(models))
                raise node.error(f"'{place[1]}' is not a setting of {who}. {suggest(place[1], names)}")

    @staticmethod
    def _settings(keys: dict[str, YamlNode]) -> Iterator[tuple[str, YamlNode]]:
        yield from ((name, keys[name]) for name in ("scaling", "impute", "distance") if name in keys)
        if "params" in keys and not keys["params"].is_empty:
            yield from keys["params"].mapping().items()


def grid_candidates(model: str, axes: Sequence[Sequence[Point]], *, tune: bool) -> list[Candidate]:
    """Combine a point from each axis in every way. With only one to tune over, use the model's own grid."""
    points = [{k: v for part in parts for k, v in part.items()} for parts in product(*axes)]
    if tune and len(points) == 1:
        return tuning_candidates(model, points[0])
    return _distinct([_candidate(model, point) for point in points])


def tuning_candidates(model: str, fixed: Point) -> list[Candidate]:
    """The model's own grid, over the settings that are not fixed."""
    grid = _candidate(model, fixed).method.tuning_grid
    free: Mapping[str, Sequence[Any]] = {name: values for name, values in grid.items() if name not in fixed}
    candidates = []
    for values in product(*free.values()):
        try:
            candidates.append(_candidate(model, dict(zip(free, values, strict=True)) | fixed))
        except UserError:
            continue  # This point contradicts a fixed setting, as citers can extra_citers.
    return _distinct(candidates) or [_candidate(model, fixed)]


def _point(model: str, name: str, node: YamlNode) -> Point:
    if name == "scaling" and node.is_mapping:
        keys = node.mapping(["method", "fit_on"], required=["method"])
        fit_on = keys["fit_on"].text() if "fit_on" in keys else "train"
        return {"scaling": keys["method"].typed(ScalingName), "fit_on": fit_on}
    if name == "distance" and node.is_mapping:
        keys = node.mapping(["name", "rank"], required=["name"])
        point = _point(model, "distance", keys["name"])
        if "rank" in keys and not takes_rank(point["distance"]):
            raise keys["rank"].error("only ranked-hausdorff has a rank.")
        return point | (_point(model, "rank", keys["rank"]) if "rank" in keys else {})
    value = node.value()
    with node.blamed():
        return {name: checked_setting(model, name, value)}


def _candidate(model: str, point: Point) -> Candidate:
    method = build_method(model, {name: value for name, value in point.items() if name != "fit_on"})
    fit_on = point.get("fit_on", "train") if method.scaling != "none" else "train"
    return Candidate(method, fit_on.lower() if fit_on.lower() in ("train", "all") else fit_on)


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    return list({digest_json(vars(candidate.setting)): candidate for candidate in candidates}.values())

"""Training on one data set and labelling another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from milrun.data.dataset import Dataset
from milrun.distances.budget import require_memory
from milrun.distances.views import Pool
from milrun.errors import UserError
from milrun.evaluation.tuning import choose
from milrun.experiments.cache import Cache
from milrun.experiments.entries import plain_value
from milrun.experiments.estimates import memory_needed
from milrun.experiments.grid import tuning_candidates
from milrun.experiments.matrices import MatrixMaker
from milrun.methods.base import Evidence, Method, Training, Verdicts
from milrun.methods.fitting import fit
from milrun.methods.settings import build_method, find_setting


@dataclass(frozen=True)
class Prediction:
    method: Method
    verdicts: Verdicts
    evidence: list[list[Evidence]] | None
    description: list[str]


def parse_params(model: str, pairs: Sequence[str], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Settings from KEY=VALUE pairs, and from those flags that were given."""
    settings = {name: value for name, value in flags.items() if value is not None}
    for pair in pairs:
        typed, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or not typed:
            raise UserError(f"--param {pair}: write KEY=VALUE, as in --param k=3.")
        name = find_setting(model, typed) or typed
        if name in settings:
            raise UserError(f"'{name}' is given twice. Keep one.")
        settings[name] = plain_value(value)
    return settings


def candidate_methods(model: str, settings: Mapping[str, Any], tune: bool) -> list[Method]:
    method = build_method(model, settings)
    return [candidate.method for candidate in tuning_candidates(model, dict(settings))] if tune else [method]


def predict(
    methods: list[Method], train: Dataset, new: Dataset, explain: bool, cache: Cache, n_jobs: int
) -> Prediction:
    """With several methods, the training bags choose one."""
    require_memory(memory_needed(train.packed, methods), f"Training on {len(train.ids):,} bags")
    view = Pool(train.packed, n_jobs, MatrixMaker(cache, n_jobs)).view()
    training = Training(view, train.codes, len(train.classes), train.group_codes)
    query = Pool(new.packed, n_jobs).view()
    with threadpool_limits(1):  # As in a sweep, so that sums round alike.
        candidates = [(method, view.fit_scale(method.scaling, method.impute)) for method in methods]
        method, scale = candidates[choose(candidates, training).position]
        model = fit(method, training, scale)
        verdicts = model.predict(query)
        evidence = model.explain(query) if explain else None
    cache.trim()
    description = model.describe(train.feature_names, train.classes) if explain else []
    return Prediction(method, verdicts, evidence, description)

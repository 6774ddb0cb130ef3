"""Training on one data set and labelling another."""

from collections.abc import Mapping, Sequence
from typing import Any

from threadpoolctl import threadpool_limits

from milrun.core.cache import Cache
from milrun.core.errors import UserError
from milrun.core.outputs import Prediction
from milrun.core.resources import Resources, require_memory
from milrun.data.dataset import Dataset
from milrun.distances.pool import Pool
from milrun.experiments.config.grid import tuning_candidates
from milrun.experiments.config.yaml_nodes import plain_value
from milrun.experiments.estimates import memory_needed
from milrun.experiments.execution.matrices import MatrixMaker
from milrun.methods.base import Method, Training
from milrun.methods.settings import build_method, find_setting
from milrun.training import tuning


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
) -> tuple[Method, Prediction]:
    """With several methods, the training bags choose one."""
    require_memory(memory_needed(train.packed, methods), f"Training on {len(train.ids):,} bags")
    resources = Resources(n_jobs)
    view = Pool(train.source, resources, MatrixMaker(cache, n_jobs)).view()
    query = Pool(new.source, resources).view()
    with threadpool_limits(1):  # As in a sweep, so that sums round alike.
        trained = tuning.train(methods, Training(view, train.target, train.group_codes))
        model = trained.model
        verdicts = model.predict(query)
        evidence = model.explain(query) if explain else None
    cache.trim()
    description = model.describe(train.feature_names, train.classes) if explain else []
    return trained.method, Prediction(verdicts, evidence, description)

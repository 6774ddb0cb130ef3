"""Planning a comparison from flags, by way of the config that it saves."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from milrun.core.metrics import metric_for
from milrun.core.progress import note
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.spec import DataSpec, spec_from_json
from milrun.evaluation.splitting import CrossValidation
from milrun.experiments.config.comparison import Comparison
from milrun.experiments.config.data_keys import locate, locate_data
from milrun.experiments.config.parsing import model_name, parse_config
from milrun.experiments.default_models import default_models
from milrun.experiments.plan import Plan, make_plan
from milrun.experiments.sources import Sources
from milrun.methods.external import search_in
from milrun.methods.registry import require_task

_HERE = Path("config")  # Flags' paths are as those of a config in the current folder.


def plan_comparison(
    sources: Sources,
    specs: Sequence[DataSpec],
    models: Sequence[str],
    cv: CrossValidation,
    *,
    impute: str | None,
    metric: str | None,
    name: str | None,
) -> Plan:
    """The flags are checked first, so that no mistake is blamed on a config that the user has never seen."""
    search_in(Path())
    named = list(dict.fromkeys(map(model_name, models)))
    located_cv = replace(cv, test=cv.test and _located(cv.test))
    experiments, notes = [], {}
    for spec, typed in {_located(typed): typed for typed in specs}.items():
        data = sources.dataset(spec, located_cv.test)
        readings = {model: sources.dataset_for(model, spec, located_cv.test) for model in named}
        for model, (_, own) in readings.items():
            require_task(model, own.task)
        for own_spec, own in dict(readings.values() or [(spec, data)]).items():
            metric = metric and metric_for(own.task, metric).name
            parts = sources.split(own_spec, own, located_cv)
        chosen, notes[spec.path] = (named, []) if named else default_models(parts, impute)
        for remark in notes[spec.path]:
            note(f"{data.name}: {remark}")
        # Saved, so that relabelling a bag cannot swap the classes.
        positive = spec.positive if spec.path in CATALOGUE else data.positive or spec.positive
        experiments.append((replace(typed, positive=positive), chosen))
    path, text = Comparison(experiments, cv, impute, metric, name).config(sources.workspace)
    return replace(make_plan(parse_config(text, path), sources), notes=notes)


def _located(spec: DataSpec) -> DataSpec:
    """As the saved config will give it, so that the data is read once."""
    tables = [locate(table, _HERE) for table in spec.label_tables]
    return spec_from_json(vars(spec) | {"path": locate_data(spec.path, _HERE), "labels": tables})

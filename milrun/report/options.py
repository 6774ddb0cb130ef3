"""How a reader wants a sweep shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from milrun.core.errors import UserError, suggest
from milrun.core.metrics import Metric, metric_named, metrics_of
from milrun.core.targets import Survival
from milrun.report.wording import joined, model_name
from milrun.store.arrays import target_of
from milrun.store.records import Run, Sweep


@dataclass(frozen=True)
class Options:
    """The choices that change a report, and nothing that was stored."""

    metric: str | None = None  # It replaces each run's own, where it suits the run's target.
    by: str | None = None  # A bag-level column, each value of which is scored apart.
    at: float | None = None  # For survival, the time at which to give an AUC.
    bootstrap: bool = False  # Every interval and test is a bootstrap's, in place of the metric's own.
    title: str | None = None
    names: Mapping[str, str] = field(default_factory=dict)  # What to call each model.
    models: tuple[str, ...] = ()  # If there are any, a plot draws only these.
    columns: tuple[str, ...] = ()  # If there are any, the cohort's table describes only these.
    silence: tuple[str, ...] = ()  # The codes of findings to leave out.

    def metric_of(self, run: Run) -> Metric:
        """Pick the metric that ranks a run: the one asked for, else its own, else its target's default."""
        suitable = {metric.name: metric for metric in metrics_of(target_of(run.data))}
        wanted = [metric_named(self.metric).name, run.metric] if self.metric else [run.metric]
        return next(suitable[name] for name in (*wanted, *suitable) if name in suitable)

    def name_of(self, run: Run) -> str:
        return self.names.get(run.model, model_name(run))

    def check(self, sweep: Sweep) -> None:
        """Refuse a metric, a time or a model that the sweep has no place for."""
        targets = [target_of(data) for data in {run.data.name: run.data for run in sweep.runs}.values()]
        nouns = joined(list(dict.fromkeys(target.noun for target in targets)))
        suitable = list(dict.fromkeys(metric.name for target in targets for metric in metrics_of(target)))
        if self.metric and (name := metric_named(self.metric).name) not in suitable:
            raise UserError(
                f"The metric {name} does not score {nouns}, which the sweep '{sweep.name}' predicts. "
                f"Choose from: {', '.join(suitable)}."
            )
        if self.at is not None and not any(isinstance(target, Survival) for target in targets):
            raise UserError(f"--at is a time of survival, but the sweep '{sweep.name}' predicts {nouns}.")
        called = {run.model: self.name_of(run) for run in sweep.runs}
        for model in (*self.names, *self.models):
            if model not in called:
                raise UserError(f"The sweep '{sweep.name}' has no model '{model}'. {suggest(model, called)}")
        for name in self.names.values():
            if list(called.values()).count(name) > 1:
                raise UserError(f"--rename would call two models '{name}'. Give each a name of its own.")


AS_STORED = Options()

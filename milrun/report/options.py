"""How a reader wants a sweep shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from milrun.core.errors import UserError, suggest
from milrun.core.tasks import ALL_METRIC_NAMES, METRIC_NAMES, TASK_NOUNS
from milrun.report.wording import listed, model_name
from milrun.store.records import Run, Sweep


@dataclass(frozen=True)
class Options:
    metric: str | None = None  # In place of each run's own, where it suits the run's task.
    by: str | None = None  # A bag-level column, each value of which is scored apart.
    title: str | None = None
    names: Mapping[str, str] = field(default_factory=dict)  # What to call each model.
    models: tuple[str, ...] = ()  # If any: the only ones that a plot draws.

    def metric_of(self, run: Run) -> str:
        suitable = METRIC_NAMES[run.data.task]
        return next((name for name in (self.metric, run.metric) if name in suitable), suitable[0])

    def name_of(self, run: Run) -> str:
        return self.names.get(run.model, model_name(run))

    def check(self, sweep: Sweep) -> None:
        """Refuses a metric or a model that the sweep has no place for."""
        tasks = list(dict.fromkeys(run.data.task for run in sweep.runs))
        suitable = [name for task in tasks for name in METRIC_NAMES[task]]
        if self.metric and self.metric not in suitable:
            if self.metric not in ALL_METRIC_NAMES:
                raise UserError(f"There is no metric '{self.metric}'. {suggest(self.metric, suitable)}")
            raise UserError(
                f"The metric {self.metric} does not score {listed([TASK_NOUNS[task] for task in tasks])}, "
                f"which the sweep '{sweep.name}' predicts. Choose from: {', '.join(suitable)}."
            )
        called = {run.model: self.name_of(run) for run in sweep.runs}
        for model in (*self.names, *self.models):
            if model not in called:
                raise UserError(f"The sweep '{sweep.name}' has no model '{model}'. {suggest(model, called)}")
        for name in self.names.values():
            if list(called.values()).count(name) > 1:
                raise UserError(f"--rename would call two models '{name}'. Give each a name of its own.")


AS_STORED = Options()

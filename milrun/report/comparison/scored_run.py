"""A run beside its scores, under the name that a report gives it."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from milrun.core.metrics import Metric
from milrun.evaluation.chance import far_below_chance
from milrun.evaluation.instances import instance_auc
from milrun.evaluation.predictions import Predictions
from milrun.evaluation.scores import Scores, score
from milrun.report.wording import TUNED, run_values, settings_text, varied_settings, was_tuned
from milrun.store.records import Run


@dataclass(frozen=True, eq=False)
class ScoredRun:
    run: Run | None  # None for the baseline.
    predictions: Predictions
    scores: Scores
    model: str
    setting: str = ""  # What sets it apart from its model's other runs.
    optimistic: bool = False  # It is the best cell of an untuned grid.
    short_name: str = ""  # For sentences and legends, which leave out a "tuned" that tells no runs apart.

    @property
    def name(self) -> str:
        return f"{self.model} ({self.setting})" if self.setting else self.model

    @property
    def leaks(self) -> list[str]:
        return self.run.leaks if self.run else []

    @cached_property
    def below_chance(self) -> bool:
        return self.run is not None and far_below_chance(self.predictions, self.scores.metric)

    @cached_property
    def instance_auc(self) -> float | None:
        """Pooled within each repeat, then averaged. None unless every fold scored its instances."""
        if self.run is None or not all(fold.instances for fold in self.run.folds):
            return None
        areas = []
        for repeat in {fold.repeat for fold in self.run.folds}:
            by_label = zip(*(fold.instances for fold in self.run.folds if fold.repeat == repeat), strict=True)
            negatives, positives = ([(part.count, part.quantiles) for part in parts] for parts in by_label)
            areas.append(instance_auc(negatives, positives))
        known = [area for area in areas if not math.isnan(area)]
        return sum(known) / len(known) if known else None


def score_model(
    runs: list[Run], predictions: list[Predictions], metric: Metric, model: str
) -> list[ScoredRun]:
    """One model's runs on the same splits, each with its own predictions."""
    scores = [score(made, metric) for made in predictions]
    grid = [own.merit for run, own in zip(runs, scores, strict=True) if not run.tuned]
    best = max(grid) if len(grid) > 1 else None
    return [
        ScoredRun(
            run,
            made,
            own,
            model,
            setting,
            optimistic=not run.tuned and own.value is not None and own.merit == best,
            short_name=f"{model} ({setting})" if setting and len(runs) > 1 else model,
        )
        for run, made, own, setting in zip(runs, predictions, scores, distinctions(runs), strict=True)
    ]


def score_baseline(predictions: Predictions, metric: Metric) -> ScoredRun:
    constant = predictions.baseline(metric)
    names = {
        "classes": "majority class",
        "number": "always the median" if metric.name == "mae" else "always the mean",
        "survival": "equal risks",
    }
    name = names[predictions.target.task]
    return ScoredRun(None, constant, score(constant, metric), name, short_name=name)


def distinctions(runs: list[Run]) -> list[str]:
    """For each of one model's runs, the few words that tell it from the others."""
    several_metrics = len({run.metric for run in runs}) > 1
    points = [run_values(run) | ({"metric": run.metric} if several_metrics else {}) for run in runs]
    tuned = [was_tuned(run) for run in runs]
    varied = {
        kind: varied_settings([point for point, own in zip(points, tuned, strict=True) if own == kind])
        for kind in (False, True)
    }
    words, seen = [], Counter[str]()
    for point, own in zip(points, tuned, strict=True):
        text = ", ".join(filter(None, [TUNED if own else "", settings_text(point, varied[own])]))
        seen[text] += 1
        words.append(text if seen[text] == 1 else f"{text} #{seen[text]}".strip())
    return words

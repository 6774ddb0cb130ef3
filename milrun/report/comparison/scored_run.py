"""A run beside its scores, under the name that a report gives it."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from milrun.core.metrics import METRICS, Metric
from milrun.evaluation.chance import far_below_chance
from milrun.evaluation.instances import instance_auc
from milrun.evaluation.predictions import Predictions
from milrun.evaluation.scores import Scores, score
from milrun.evaluation.significance import permutation_p
from milrun.report.wording import TUNED, run_values, settings_text, varied_settings, was_tuned
from milrun.store.arrays import predictions_of
from milrun.store.records import Run


@dataclass(frozen=True, eq=False)
class Scored:
    """Predictions with their scores. A constant answer has no more than this."""

    predictions: Predictions
    scores: Scores
    name: str  # What sentences and legends call it.


@dataclass(frozen=True, eq=False)
class ScoredRun(Scored):
    """A stored run's predictions and scores."""

    run: Run
    model: str  # Its model, as the reader wants it called.
    entrant: str  # The model with its feature set and inputs. An entrant's runs differ only in settings.
    setting: str  # What sets it apart from its entrant's other runs.
    optimistic: bool  # It is the best cell of an untuned grid.

    @cached_property
    def below_chance(self) -> bool:
        return far_below_chance(self.predictions, self.scores.metric)

    @cached_property
    def instance_auc(self) -> float | None:
        """The AUC of the instances' scores, pooled within each repeat. None unless every fold has them."""
        if not all(fold.instances for fold in self.run.folds):
            return None
        areas = []
        for repeat in {fold.repeat for fold in self.run.folds}:
            by_label = zip(*(fold.instances for fold in self.run.folds if fold.repeat == repeat), strict=True)
            negatives, positives = ([(part.count, part.quantiles) for part in parts] for parts in by_label)
            areas.append(instance_auc(negatives, positives))
        known = [area for area in areas if not math.isnan(area)]
        return sum(known) / len(known) if known else None

    @cached_property
    def p_permutation(self) -> float | None:
        """The p of the permutation test, which is by the metric that the study was run with."""
        metric = METRICS.get(self.run.metric)
        if not self.run.permuted or metric is None or (observed := self.scores.values[metric.name]) is None:
            return None
        return permutation_p(observed, self.run.permuted, metric)


def score_entrant(
    runs: list[Run], model: str, entrant: str, metric: Metric, bootstrap: bool
) -> list[ScoredRun]:
    """Score one entrant's runs on the same splits."""
    predictions = [predictions_of(run) for run in runs]
    all_scores = [score(made, metric, bootstrap) for made in predictions]
    grid = [scores.merit for run, scores in zip(runs, all_scores, strict=True) if not run.tuned]
    best = max(grid) if len(grid) > 1 else None
    return [
        ScoredRun(
            made,
            scores,
            name=f"{entrant} ({setting})" if setting and len(runs) > 1 else entrant,
            run=run,
            model=model,
            entrant=entrant,
            setting=setting,
            optimistic=not run.tuned and scores.value is not None and scores.merit == best,
        )
        for run, made, scores, setting in zip(runs, predictions, all_scores, _distinctions(runs), strict=True)
    ]


def score_baseline(predictions: Predictions, metric: Metric, bootstrap: bool) -> Scored:
    """Score the best constant answer on the bags of these predictions."""
    constant = predictions.baseline(metric)
    return Scored(constant, score(constant, metric, bootstrap), metric.baseline(predictions.target).name)


def _distinctions(runs: list[Run]) -> list[str]:
    """Give, for each of an entrant's runs, the few words that tell it from the others."""
    several_metrics = len({run.metric for run in runs}) > 1
    points = [run_values(run) | ({"metric": run.metric} if several_metrics else {}) for run in runs]
    varied = {
        tuned: varied_settings(
            [point for point, run in zip(points, runs, strict=True) if was_tuned(run) == tuned]
        )
        for tuned in (False, True)
    }
    words, seen = [], Counter[str]()
    for point, tuned in zip(points, map(was_tuned, runs), strict=True):
        text = ", ".join(filter(None, [TUNED if tuned else "", settings_text(point, varied[tuned])]))
        seen[text] += 1
        words.append(text if seen[text] == 1 else f"{text} #{seen[text]}".strip())
    return words

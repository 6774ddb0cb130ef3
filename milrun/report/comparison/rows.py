"""A sweep for programs: a row per setting, or a row per prediction."""

import json
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from milrun.report.comparison.contests import Contest, Entrant, varied_settings
from milrun.report.comparison.ranking import has_optimistic, one_class_warnings
from milrun.report.render.formats import Cell, Table, Value
from milrun.report.wording import (
    OPTIMISTIC,
    choice_counts,
    choices,
    leaks_of,
    model_name,
    run_values,
    settings_text,
    splits_text,
)
from milrun.store.records import Run, Sweep

_SCORE_COLUMNS = (
    "correct", "total", "accuracy", "accuracy_low", "accuracy_high", "baseline_accuracy", "balanced_accuracy",
    "auc", "f1", "fold_mean", "fold_sd", "bags", "repeats", "classes", "confusion", "fit_seconds",
    "predict_seconds", "place", "test", "p_value", "p_holm", "optimistic", "one_class", "leaks", "chosen",
)  # fmt: skip
_PREDICTION_COLUMNS = ("repeat", "fold", "bag", "label", "predicted", "score")
_RESERVED = {"dataset", "model", "tuned", "cv", *_SCORE_COLUMNS, *_PREDICTION_COLUMNS}


def sweep_warnings(sweep: Sweep) -> list[str]:
    return [*sweep.warnings, *leaks_of(sweep.runs)]


def score_rows(sweep: Sweep, contests: list[Contest]) -> Table:
    header, settings = _setting_columns(sweep.runs)
    scores = {
        (contest.data.name, key): _scores(contest, entrant)
        for contest in contests
        for key, entrant in contest.entrants.items()
    }
    rows = [
        [*setting, *(scores[run.data.name, run.key][name] for name in _SCORE_COLUMNS)]
        for run, setting in zip(sweep.runs, settings, strict=True)
    ]
    notes = [
        "Scores are pooled over the folds and repeats; fold_mean and fold_sd are of the folds' accuracies."
    ]
    notes += [OPTIMISTIC] * any(map(has_optimistic, contests))
    warnings = sweep_warnings(sweep) + [text for contest in contests for text in one_class_warnings(contest)]
    return Table(f"Scores of {sweep.name}", [*header, *_SCORE_COLUMNS], rows, notes, warnings)


def _scores(contest: Contest, entrant: Entrant) -> dict[str, Value]:
    run, scores, duel = entrant.run, entrant.scores, contest.duels.get(entrant)
    assert run is not None
    by_fold = (100 * entrant.predictions.fold_accuracies).tolist()
    return {
        "correct": scores.correct,
        "total": scores.total,
        "accuracy": 100 * scores.correct / scores.total,
        "accuracy_low": 100 * scores.interval[0],
        "accuracy_high": 100 * scores.interval[1],
        "baseline_accuracy": 100 * contest.baseline.scores.correct / scores.total,
        "balanced_accuracy": 100 * scores.balanced_accuracy,
        "auc": scores.auc,
        "f1": scores.f1,
        "fold_mean": fmean(by_fold),
        "fold_sd": stdev(by_fold) if len(by_fold) > 1 else None,
        "bags": scores.bags,
        "repeats": run.validation.repeats,
        "classes": _plain(run.data.classes),
        "confusion": _plain(scores.confusion),
        "fit_seconds": round(sum(fold.fit_seconds for fold in run.folds), 6),
        "predict_seconds": round(sum(fold.predict_seconds for fold in run.folds), 6),
        "place": contest.places[entrant],
        "test": duel.test if duel else None,
        "p_value": duel.p if duel else None,
        "p_holm": duel.adjusted if duel else None,
        "optimistic": entrant.optimistic,
        "one_class": scores.only_class is not None,
        "leaks": " ".join(run.leaks) or None,
        "chosen": "; ".join(f"{text} ({n} of {len(run.folds)} folds)" for text, n in choice_counts(run))
        or None,
    }


def prediction_rows(sweep: Sweep, *, brief: bool = False) -> Table:
    """`brief` is for people: one column of what tells a model's runs apart, in place of all the settings."""
    header, settings = (_brief_columns if brief else _setting_columns)(sweep.runs)
    any_tuned = any(run.tuned for run in sweep.runs) and not brief
    rows: list[list[Cell]] = []
    for run, setting in zip(sweep.runs, settings, strict=True):
        data, words = run.data, choices(run)
        for fold in run.folds:
            chosen = [None if fold.chosen is None else words[fold.chosen]] * any_tuned
            for bag, predicted, scores in zip(fold.bags, fold.predicted, fold.scores, strict=True):
                names = [data.ids[bag], data.classes[data.labels[bag]], data.classes[predicted]]
                score = scores[1 if len(data.classes) == 2 else predicted]
                rows.append([*setting, fold.repeat, fold.fold, *names, score, *chosen])
    header += [*_PREDICTION_COLUMNS, *["chosen"] * any_tuned]
    return Table(f"Predictions of {sweep.name}", header, rows, warnings=sweep_warnings(sweep))


def _setting_columns(runs: Sequence[Run]) -> tuple[list[str], list[list[Value]]]:
    points = [run_values(run) for run in runs]
    names = list(dict.fromkeys(["distance", *(name for point in points for name in point)]))
    header = [
        "dataset",
        "model",
        *(f"param_{name}" if name in _RESERVED else name for name in names),
        "tuned",
        "cv",
    ]
    return header, [
        [
            run.data.name,
            run.model,
            *(_plain(point.get(n)) for n in names),
            run.tuned,
            splits_text(run.validation),
        ]
        for run, point in zip(runs, points, strict=True)
    ]


def _brief_columns(runs: Sequence[Run]) -> tuple[list[str], list[list[Value]]]:
    points = [run_values(run) | {"cv": splits_text(run.validation), "tuned": run.tuned} for run in runs]
    varied = {
        model: varied_settings([point for run, point in zip(runs, points, strict=True) if run.model == model])
        for model in {run.model for run in runs}
    }
    return ["dataset", "model", "setting"], [
        [run.data.name, model_name(run), settings_text(point, varied[run.model])]
        for run, point in zip(runs, points, strict=True)
    ]


def _plain(value: Any) -> Value:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

"""A row of scores for each setting, or for each setting and subgroup."""

from collections import defaultdict
from statistics import fmean, stdev

from milrun.core.metrics import METRICS
from milrun.evaluation.intervals import interval
from milrun.report.comparison.cautions import all_warnings, data_notes
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.comparison.subgroups import subgroups_of
from milrun.report.options import Options
from milrun.report.render.table import Table
from milrun.report.rows.settings import Columns, as_cell, header_of, setting_columns, subgroup_heading
from milrun.report.scales import column_name, percent, shown
from milrun.report.wording import OPTIMISTIC, choice_counts
from milrun.store.records import Run, Sweep

# Programs may read these by position, so they come first and in this order.
_FIRST = (
    "correct", "total", "accuracy", "accuracy_low", "accuracy_high", "baseline_accuracy", "balanced_accuracy",
    "auc", "f1", "fold_mean", "fold_sd", "bags", "repeats", "classes", "confusion", "fit_seconds",
    "predict_seconds", "place", "test", "p_value", "p_holm", "optimistic", "one_class", "leaks", "chosen",
)  # fmt: skip


def score_rows(sweep: Sweep, rankings: list[Ranking], options: Options) -> Table:
    """A row has the columns of its task. In a sweep of several tasks, the others' are empty."""
    scores: dict[tuple[str, str], list[tuple[str | None, Columns]]] = defaultdict(list)
    for whole in rankings:
        for ranking in subgroups_of(sweep, whole, options.by) if options.by else [whole]:
            for run in ranking.runs:
                scores[run.data.name, run.key].append((ranking.subgroup, _columns(ranking, run)))
    names = header_of(columns for parts in scores.values() for _, columns in parts)
    if "correct" in names:
        names = header_of([_FIRST, names])
    settings = setting_columns(sweep.runs, options, names)
    by = [subgroup_heading(options.by, [*settings[0], *names])] if options.by else []
    rows = [
        [*setting.values(), *([subgroup] if by else []), *map(columns.get, names)]
        for run, setting in zip(sweep.runs, settings, strict=True)
        for subgroup, columns in scores[run.data.name, run.key]
    ]
    title = f"Scores of {sweep.name}" if options.title is None else options.title
    notes = [*_notes(rankings), *data_notes(sweep)]
    return Table(title, [*settings[0], *by, *names], rows, notes, all_warnings(sweep, rankings))


def _notes(rankings: list[Ranking]) -> list[str]:
    notes = ["Scores are pooled over the folds of a repeat, and averaged over the repeats."]
    if any(ranking.data.classes for ranking in rankings):
        notes[0] += " fold_mean and fold_sd are of the folds' accuracies."
    if any(ranking.data.task == "survival" for ranking in rankings):
        notes[0] += " c_index compares only pairs within a fold."
    if any(row.optimistic for ranking in rankings for row in ranking.ranked):
        notes.append(OPTIMISTIC)
    return notes


def _columns(ranking: Ranking, run: Run) -> Columns:
    row, metric = ranking.scored[run.key], ranking.metric
    scores, test, name = row.scores, ranking.tests.get(row), column_name(metric)
    low, high = scores.interval or (None, None)
    columns: Columns = {column_name(METRICS[n]): shown(METRICS[n], v).value for n, v in scores.values.items()}
    columns |= {
        "ranked_by": metric.name,
        f"{name}_low": shown(metric, low).value,
        f"{name}_high": shown(metric, high).value,
        f"baseline_{name}": shown(metric, ranking.baseline.scores.value).value,
    }
    if run.data.classes:
        columns |= _class_columns(ranking, row)
    if scores.events is not None:
        columns["events"] = scores.events
    if run.data.instance_labels or row.instance_auc is not None:
        # Instance scores are stored by fold, so they cannot be split by subgroup.
        columns["instance_auc"] = row.instance_auc if ranking.subgroup is None else None
    chosen = [f"{text} ({n} of {len(run.folds)} folds)" for text, n in choice_counts(run)]
    return columns | {
        "total": scores.total,
        "bags": scores.bags,
        "repeats": run.validation.repeats,
        "fit_seconds": round(sum(fold.fit_seconds for fold in run.folds), 6),
        "predict_seconds": round(sum(fold.predict_seconds for fold in run.folds), 6),
        "place": ranking.places.get(row),
        "test": test.test if test else None,
        "p_value": test.p if test else None,
        "p_holm": test.adjusted if test else None,
        "optimistic": row.optimistic,
        "below_chance": row.below_chance,
        "leaks": " ".join(run.leaks) or None,
        "chosen": "; ".join(chosen) or None,
    }


def _class_columns(ranking: Ranking, row: ScoredRun) -> Columns:
    scores = row.scores
    by_fold = (100 * row.predictions.fold_accuracies).tolist()
    low, high = interval(row.predictions, METRICS["accuracy"]) or (None, None)
    return {
        "correct": scores.correct,
        "accuracy": 100 * scores.correct / scores.total,
        "accuracy_low": percent(low).value,
        "accuracy_high": percent(high).value,
        "baseline_accuracy": 100 * ranking.baseline.scores.correct / scores.total,
        "sensitivity": percent(scores.sensitivity).value,
        "specificity": percent(scores.specificity).value,
        "f1": scores.f1,
        "fold_mean": fmean(by_fold),
        "fold_sd": stdev(by_fold) if len(by_fold) > 1 else None,
        "classes": as_cell(ranking.data.classes),
        "confusion": as_cell(scores.confusion),
        "class_sensitivity": as_cell([percent(own.sensitivity).value for own in scores.classes]),
        "class_specificity": as_cell([percent(own.specificity).value for own in scores.classes]),
        "class_precision": as_cell([percent(own.precision).value for own in scores.classes]),
        "class_auc": as_cell([own.auc for own in scores.classes]),
        "one_class": scores.only_class is not None,
    }

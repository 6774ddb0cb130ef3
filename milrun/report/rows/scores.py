"""A row of scores for each setting, or for each setting and subgroup."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import fmean, stdev
from typing import NamedTuple, Protocol

from milrun.core.metrics import METRICS, metrics_of
from milrun.evaluation.intervals import estimate
from milrun.evaluation.limits import Interval
from milrun.report.comparison.across_targets import AcrossTargets
from milrun.report.comparison.locked import RATES, LockedScores
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import Scored, ScoredRun
from milrun.report.comparison.scored_sweep import ScoredSweep
from milrun.report.render.table import HeadedRow, Shown, Table, Value
from milrun.report.rows.settings import (
    as_cell,
    header_of,
    setting_columns,
    study_columns,
    subgroup_heading,
)
from milrun.report.scales import fraction, percent, ratio, shown
from milrun.report.wording import OPTIMISTIC, choice_counts

# Programs may read these by position, so they come first and in this order.
_FIRST = (
    "correct", "total", "accuracy", "accuracy_low", "accuracy_high", "baseline_accuracy", "balanced_accuracy",
    "auc", "f1", "fold_mean", "fold_sd", "bags", "repeats", "classes", "confusion", "fit_seconds",
    "predict_seconds", "place", "test", "p_value", "p_holm", "optimistic", "one_class", "leaks", "chosen",
)  # fmt: skip


class _Measured(Protocol):
    """A score, a difference or a ratio, with its interval."""

    @property
    def value(self) -> float: ...

    @property
    def bounds(self) -> Interval | None: ...


class _Row(NamedTuple):
    subgroup: str | None
    scores: HeadedRow  # Earlier releases had these columns, which keep their places in a table of any tasks.
    answers: HeadedRow  # These follow them.


def score_rows(scored: ScoredSweep) -> Table:
    """Tabulate a sweep's scores. A row has its target's columns, and those of other targets are empty."""
    sweep, by = scored.sweep, scored.options.by
    by_run: dict[int, list[_Row]] = defaultdict(list)
    for whole in scored.rankings:
        for ranking in scored.subgroups[whole].parts if by else [whole]:
            for row in ranking.rows:
                answers = study_columns(sweep, row.run) | _answers(ranking, row, scored.across_targets)
                by_run[id(row.run)].append(_Row(ranking.subgroup, _scores(ranking, row), answers))
    all_rows = [row for rows in by_run.values() for row in rows]
    names = header_of([*(row.scores for row in all_rows), *(row.answers for row in all_rows)])
    if "correct" in names:
        names = header_of([_FIRST, names])
    settings = setting_columns(sweep, scored.options, names)
    column = next(iter(scored.subgroups.values())).column if by else None
    heading = [subgroup_heading(column, [*settings[0], *names])] if column else []
    rows = [
        [*setting.values(), *([row.subgroup] if by else []), *map((row.answers | row.scores).get, names)]
        for run, setting in zip(sweep.runs, settings, strict=True)
        for row in by_run[id(run)]
    ]
    title = f"Scores of {sweep.name}" if scored.options.title is None else scored.options.title
    return Table(title, [*settings[0], *heading, *names], rows, _notes(scored.rankings))


def _notes(rankings: list[Ranking]) -> list[str]:
    notes = []
    for ranking in rankings:
        if column := ranking.validation.column:
            notes.append(f"Scores are means over the values of {column}, each held out in turn.")
        elif ranking.baseline.predictions.cross_validated:
            notes.append("Scores are pooled over the folds of a repeat, and averaged over the repeats.")
            if ranking.metric.within_folds:
                notes.append(f"{ranking.metric.column} compares only pairs within a fold.")
    if any(row.optimistic for ranking in rankings for row in ranking.rows):
        notes.append(OPTIMISTIC)
    return list(dict.fromkeys(notes))


def _with_bounds(name: str, show: Callable[[float | None], Shown], found: _Measured | None) -> HeadedRow:
    """Give the columns NAME, NAME_low and NAME_high, in the unit that `show` uses."""
    value, (low, high) = found.value if found else None, (found and found.bounds) or (None, None)
    return {name: show(value).value, f"{name}_low": show(low).value, f"{name}_high": show(high).value}


def _scores(ranking: Ranking, row: ScoredRun) -> HeadedRow:
    metric, run, scores, test = ranking.metric, row.run, row.scores, ranking.tests.get(row)
    columns: HeadedRow = {
        each.column: shown(each, scores.values[each.name]).value for each in metrics_of(ranking.target)
    }
    columns["ranked_by"] = metric.name
    columns |= _with_bounds(metric.column, partial(shown, metric), scores.estimate)
    columns[metric.column] = shown(metric, scores.value).value  # A score may have no interval.
    columns[f"baseline_{metric.column}"] = shown(metric, ranking.baseline.scores.value).value
    if scores.classes:
        # A registered metric keeps its column, even if one of these has its name, as "f1" does.
        kept = {name: cell for name, cell in columns.items() if name != "accuracy"}
        columns |= _class_scores(ranking, row) | kept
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
        "test": test.paired.procedure.name if test else None,
        "p_value": test.paired.p if test else None,
        "p_holm": test.adjusted if test else None,
        "optimistic": row.optimistic,
        "below_chance": row.below_chance,
        "leaks": " ".join(run.leaks) or None,
        "chosen": "; ".join(chosen) or None,
    }


def _class_scores(ranking: Ranking, row: ScoredRun) -> HeadedRow:
    scores, accuracy = row.scores, METRICS["accuracy"]
    by_fold = (100 * row.predictions.fold_accuracies).tolist()
    found = estimate(row.predictions, accuracy, ranking.options.bootstrap)
    return {
        "correct": scores.correct,
        **_with_bounds("accuracy", percent, found),
        "accuracy": _accuracy(row),
        "baseline_accuracy": _accuracy(ranking.baseline),
        "sensitivity": percent(scores.sensitivity).value,
        "specificity": percent(scores.specificity).value,
        "f1": scores.f1,
        "fold_mean": fmean(by_fold),
        "fold_sd": stdev(by_fold) if len(by_fold) > 1 else None,
        "classes": as_cell(ranking.data.classes),
        "confusion": as_cell(scores.confusion),
        "class_sensitivity": as_cell([percent(each.sensitivity).value for each in scores.classes]),
        "class_specificity": as_cell([percent(each.specificity).value for each in scores.classes]),
        "class_precision": as_cell([percent(each.precision).value for each in scores.classes]),
        "class_auc": as_cell([each.auc for each in scores.classes]),
        "one_class": scores.only_class is not None,
    }


def _accuracy(row: Scored) -> Value:
    """Give the accuracy from its counts, which has no rounding error, unless it is a mean over folds."""
    if row.predictions.by_fold:
        return percent(row.scores.values["accuracy"]).value
    return 100 * row.scores.correct / row.scores.total


def _answers(ranking: Ranking, row: ScoredRun, targets: AcrossTargets | None) -> HeadedRow:
    """Give the counts and differences that every row has, and the columns that its study asked for."""
    in_unit, scores, test = partial(shown, ranking.metric), row.scores, ranking.tests.get(row)
    columns: HeadedRow = {
        "groups": scores.units if row.run.data.groups else None,
        "interval": scores.estimate.procedure.name if scores.estimate else None,
        **_with_bounds("difference", in_unit, test.reversed() if test else None),
    }
    if ranking.tests and row is ranking.leader:  # It needs no test to differ from itself by exactly 0.
        columns |= dict.fromkeys(("difference", "difference_low", "difference_high"), 0.0)
    if ranking.about.covariates:
        added = ranking.additions.get(row)
        columns |= _with_bounds("adds", in_unit, added) | {"adds_p": added.paired.p if added else None}
    if scores.events is not None:
        hazard = ranking.hazard_ratios.get(row)
        columns |= _with_bounds("hazard_ratio", ratio, hazard)
        columns["hazard_ratio_p"] = hazard.p if hazard else None
    if row in ranking.timed_aucs:
        columns |= _with_bounds("auc_at", fraction, ranking.timed_aucs[row])
    if row.run.permuted:  # The shuffles were scored on all bags, so they say nothing of a subgroup.
        columns["p_permutation"] = row.p_permutation if ranking.subgroup is None else None
    if locked := ranking.locked_scores:
        columns |= _locked_columns(locked)
    if targets and (found := targets.discoveries.get(row)):
        columns |= {"p_chance": found.p, "q_value": found.q}
        if summary := targets.summaries.get(row.name):
            columns["hamming_loss"] = summary.hamming_loss
            columns["label_ranking_average_precision"] = summary.label_ranking_average_precision
    return columns


def _locked_columns(locked: LockedScores) -> HeadedRow:
    columns: HeadedRow = {}
    for name in RATES:
        columns |= _with_bounds(name, percent, locked.rates.get(name))
    slope, intercept = locked.line.slope, locked.line.intercept
    return columns | {"brier": locked.brier, "calibration_slope": slope, "calibration_intercept": intercept}

"""The tables behind a ranking: differences, what tuning chose, confusion counts and times."""

from collections import defaultdict

from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.render.table import Cell, Shown, Table
from milrun.report.scales import fraction, interval_text, percent, probability, shown
from milrun.report.wording import TUNED, choice_counts, differing, run_values, settings_text, was_tuned
from milrun.store.records import in_use

_COUNTS = {"TP": (1, 1), "FN": (1, 0), "FP": (0, 1), "TN": (0, 0)}  # The true class, and the predicted.


def choices_table(ranking: Ranking, *, every: bool = False) -> list[Table]:
    """Tabulate each tuned run's commonest choice, or every one. There is no table if nothing was tuned."""
    rows: list[list[Cell]] = []
    for row in ranking.ranked:
        if not was_tuned(row.run):
            continue
        name = row.entrant if row.setting == TUNED else row.name
        counts, n_folds = choice_counts(row.run), len(row.run.folds)
        rows += [[name, text, Shown(n, f"{n}/{n_folds}")] for text, n in (counts if every else counts[:1])]
    title = f"{ranking.title}: {'all' if every else 'commonest'} choices of tuning inside the training folds"
    return [Table(title, ["model", "chosen", "folds"], rows)] if rows else []


def detail_tables(ranking: Ranking) -> list[Table]:
    tables = [_differences(ranking), _times(ranking)] if ranking.tests else [_times(ranking)]
    if len(ranking.data.classes) > 2:
        tables += [_each_class(ranking, row) for row in ranking.best_of_each_entrant]
    return tables


def _differences(ranking: Ranking) -> Table:
    metric = ranking.metric
    rows: list[list[Cell]] = []
    for row, test in ranking.tests.items():
        behind = test.reversed()
        interval = Shown(None, interval_text(metric, behind.bounds))
        rows.append(
            [
                row.name,
                shown(metric, behind.value),
                interval,
                *map(probability, (test.paired.p, test.adjusted)),
            ]
        )
    note = (
        "An interval and its p are for that pair alone. Holm's p allows for all pairs, and decides "
        "the verdict."
    )
    title = f"{ranking.title}: each {metric.title} less that of {ranking.leader.name}"
    return Table(title, ["model", "difference", "95% CI", "p", "Holm's p"], rows, [note])


def _times(ranking: Ranking) -> Table:
    """Tabulate the times, and of two classes the confusion counts. The notes give the fixed settings."""
    classes, subject, counts, notes = ranking.data.classes, "times", {}, []
    if len(classes) == 2:
        subject, counts = "confusion counts and times", _COUNTS
        notes = [f"TP, FN, FP, TN: true and false positives and negatives, with '{classes[1]}' positive."]
    rows: list[list[Cell]] = [
        [
            row.name,
            *(row.scores.confusion[true][called] for true, called in counts.values()),
            _seconds(sum(fold.fit_seconds for fold in row.run.folds)),
            _seconds(sum(fold.predict_seconds for fold in row.run.folds)),
        ]
        for row in ranking.ranked
    ]
    notes.append("Times are for all folds. Distances that settings share count for the first to need them.")
    header = ["model", *counts, "fit, s", "predict, s"]
    return Table(f"{ranking.title}: {subject}", header, rows, notes + _fixed_settings(ranking))


def _seconds(seconds: float) -> Shown:
    return Shown(seconds, f"{seconds:.2f}")


def _fixed_settings(ranking: Ranking) -> list[str]:
    points = defaultdict(list)
    for row in ranking.rows:
        points[f"{row.model}, tuned" if was_tuned(row.run) else row.model].append(run_values(row.run))
    switched_off = {name: value for run in ranking.runs for name, value in run.switched_off.items()}
    notes = []
    for name, values in points.items():
        varied, used = differing(values), in_use(values[0], switched_off)
        if fixed := [key for key, value in used.items() if key not in varied and value != TUNED]:
            notes.append(f"{name}: {settings_text(used, fixed)}.")
    return notes


def _each_class(ranking: Ranking, row: ScoredRun) -> Table:
    classes = ranking.data.classes
    notes = ["Each class is scored against the rest. Sensitivity, specificity and precision are in %."]
    if row.optimistic:
        notes.append("This is the best cell of an untuned grid, so it is optimistic.")
    return Table(
        title=f"{ranking.title}: confusion matrix of {row.name}, and each class's scores",
        header=["true class", *(f"called {name}" for name in classes), "sens.", "spec.", "precision", "AUC"],
        rows=[
            [
                name,
                *called,
                *map(percent, (scores.sensitivity, scores.specificity, scores.precision)),
                fraction(scores.auc),
            ]
            for name, called, scores in zip(classes, row.scores.confusion, row.scores.classes, strict=True)
        ],
        notes=notes,
    )

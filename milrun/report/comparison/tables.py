"""The table that people read first: a ranking's rows, best first."""

from collections.abc import Sequence

from milrun.core.metrics import METRICS
from milrun.report.comparison.cautions import score_warnings
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.render.table import Cell, Shown, Table
from milrun.report.scales import fraction, has_units, heading, interval_text, percent, shown
from milrun.report.wording import OPTIMISTIC, TUNED, counted, leaks_of, p_text


def filled_table(
    title: str, rows: list[dict[str, Cell]], notes: Sequence[str], warnings: Sequence[str] = ()
) -> Table:
    """Without the columns that are empty in every row."""
    header = [name for name in rows[0] if any(row[name] != "" for row in rows)]
    return Table(title, header, [[row[name] for name in header] for row in rows], notes, warnings)


def ranked_table(ranking: Ranking, title: str | None = None) -> Table:
    in_order = sorted([*ranking.ranked, ranking.baseline], key=lambda row: -row.scores.merit)
    leaks = _leak_labels(ranking)
    rows = [_cells(ranking, row, leaks) for row in in_order]
    order = f"ranked by {ranking.metric.title}"
    if not ranking.metric.greater_is_better:
        order += ", lowest first"
    if all(row.setting == TUNED for row in ranking.ranked):
        order = f"tuned models, {order}"
        rows = [cells | {"setting": ""} for cells in rows]
    notes = [_scores_note(ranking)]
    if ranking.tests:
        notes.append(_tests_note(ranking))
    if any(row.optimistic for row in ranking.ranked):
        notes.append(OPTIMISTIC)
    warnings = [f"{label.capitalize()}: {leak}" for leak, label in leaks.items()] + score_warnings(ranking)
    return filled_table(f"{ranking.title}: {order}" if title is None else title, rows, notes, warnings)


def score_cells(row: ScoredRun) -> dict[str, Cell]:
    """The chosen metric with its interval, and then the task's other scores."""
    scores, chosen = row.scores, row.scores.metric
    cells: dict[str, Cell] = {}
    if chosen.name == "accuracy":
        cells["correct"] = Shown(scores.correct, f"{scores.correct}/{scores.total}")
    cells[heading(chosen)] = shown(chosen, scores.value)
    # By the other metrics, a constant's score follows from their definition.
    uncertain = row.run is not None or chosen.name == "accuracy" or has_units(chosen)
    cells["95% CI"] = Shown(None, interval_text(chosen, scores.interval)) if uncertain else ""
    for name, value in scores.values.items():
        # Beside accuracy, which suits classes of like size, average precision adds only width.
        if (chosen.name, name) != ("accuracy", "average-precision"):
            cells.setdefault(heading(METRICS[name]), shown(METRICS[name], value))
    if len(scores.classes) == 2:
        cells |= {"sens.": percent(scores.sensitivity), "spec.": percent(scores.specificity)}
    if scores.classes:
        cells["F1"] = fraction(scores.f1)
    if scores.events is not None:
        cells["events"] = scores.events
    return cells


def _leak_labels(ranking: Ranking) -> dict[str, str]:
    leaks = leaks_of(ranking.runs)
    return {leak: f"leak {number}" if len(leaks) > 1 else "leak" for number, leak in enumerate(leaks, 1)}


def _cells(ranking: Ranking, row: ScoredRun, leak_labels: dict[str, str]) -> dict[str, Cell]:
    test = ranking.tests.get(row)
    flags = {
        "optimistic": row.optimistic,
        **{leak_labels[leak]: True for leak in row.leaks},
        "one class" if row.scores.classes else "constant": row.run is not None and row.scores.constant,
        "below chance": row.below_chance,
    }
    return {
        "#": ranking.places.get(row, ""),
        "model": row.model,
        "setting": row.setting,
        **score_cells(row),
        "instance AUC": "" if row.instance_auc is None else fraction(row.instance_auc),
        "p": Shown(test.adjusted, p_text(test.adjusted)) if test else "",
        "flags": ", ".join(flag for flag, raised in flags.items() if raised),
    }


def _scores_note(ranking: Ranking) -> str:
    data, repeats = ranking.data, ranking.validation.repeats
    noun = "sample" if data.plain_samples else "bag"
    tested = counted(ranking.leader.scores.bags, f"tested {noun}")
    if data.task == "survival":
        sentences = [f"The C-index is over {tested}, and compares only pairs within a fold."]
    else:
        sentences = [f"Scores are pooled over {tested}, not means of folds."]
    if repeats > 1:
        added = ", and counts add them up" if ranking.metric.name == "accuracy" else ""
        sentences.append(f"Each score is the mean of {repeats} repeats{added}.")
        sentences.append("Repeats do not narrow the intervals.")
    if data.groups:
        sentences.append(f"Intervals allow for a group's {noun}s erring together.")
    if len(data.classes) == 2:
        sentences.append("Accuracies, sensitivity and specificity are in %.")
        sentences.append(f"The positive class is '{data.classes[1]}'.")
    elif data.classes:
        sentences.append("Accuracies are in %; the other scores are means of each class against the rest.")
    if data.classes and ranking.metric.name != "accuracy":
        sentences.append("AP is average precision.")
    return " ".join(sentences)


def _tests_note(ranking: Ranking) -> str:
    tests = " or ".join(dict.fromkeys(test.test for test in ranking.tests.values()))
    if ranking.n_pairs > 1:
        tests += f", with Holm's correction for all {ranking.n_pairs:,} pairs"
    return f"p is against {ranking.leader.name}: {tests}."

"""The tables that people read first: a ranking's rows, what the instances add, and each subgroup's scores."""

from milrun.core.metrics import metrics_of
from milrun.evaluation.procedures import named_together
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import Scored, ScoredRun
from milrun.report.comparison.subgroups import Subgroups
from milrun.report.render.table import HeadedRow, Shown, Table, filled_table
from milrun.report.scales import fraction, interval_text, percent, probability, ratio, shown, span_text
from milrun.report.wording import OPTIMISTIC, TUNED, bags_text, counted, joined


def ranked_table(ranking: Ranking, title: str | None = None) -> Table:
    """Tabulate a ranking's rows and its baseline, best first."""
    in_order = sorted([*ranking.ranked, ranking.baseline], key=lambda row: -row.scores.merit)
    rows = [_ranked_cells(ranking, row) for row in in_order]
    order = f"ranked by {ranking.metric.title}" + (
        "" if ranking.metric.greater_is_better else ", lowest first"
    )
    if _all_tuned(ranking):
        order = f"tuned models, {order}"
    notes = [_scores_note(ranking), _methods_note(ranking)]
    if any(row.optimistic for row in ranking.rows):
        notes.append(OPTIMISTIC)
    return filled_table(
        f"{ranking.title}: {order}" if title is None else title, rows, list(filter(None, notes))
    )


def additions_table(ranking: Ranking) -> Table:
    """Tabulate what each model's use of the instances adds to the covariates."""
    metric, alone = ranking.metric, ranking.best_with("covariates")
    assert alone is not None
    rows: list[HeadedRow] = [
        {
            "model": row.name,
            "covariates alone": shown(metric, alone.scores.value),
            "both": shown(metric, row.scores.value),
            **addition_cells(ranking, row),
        }
        for row in ranking.additions
    ]
    methods = named_together(test.paired.procedure for test in ranking.additions.values())
    note = (
        f"The covariates are {joined(list(ranking.about.covariates), 12)}. A model adds its {metric.title} "
        f"with both inputs, less that of the covariates alone: {methods}."
    )
    if not metric.greater_is_better:
        note += " A gain is negative."
    if len(rows) > 1:
        note += " Each p is for that model alone, and the verdict corrects for their number."
    return filled_table(f"{ranking.title}: what the instances add to the covariates", rows, [note])


def subgroup_table(subgroups: Subgroups) -> Table:
    """Tabulate each subgroup's scores. The rows keep their order over all bags, so subgroups read alike."""
    whole, column = subgroups.whole, subgroups.column
    order = [whole.rows.index(row) for row in whole.ranked]
    rows = []
    for part in subgroups.parts:
        scored: list[Scored] = [part.rows[position] for position in order]
        for row in scored if whole.metric.chance is not None else [*scored, part.baseline]:
            cells = {"model": row.name, **count_cells(row), **_score_cells(row)}
            rows.append({f"by {column}" if column in cells else column: part.subgroup or "(blank)"} | cells)
    notes = [
        f"The same predictions are scored apart for each {column}. Nothing was fitted again, and no subgroup "
        "is tested against another."
    ]
    if subgroups.by_quartile:
        notes.append(
            f"The numbers are cut at their quartiles. `--by {column}:A,B` cuts at A and B, and "
            f"`--by {column}:each` keeps each value apart."
        )
    if any(row.scores.value is None for part in subgroups.parts for row in part.rows):
        notes.append("A dash is a score that those bags do not define, such as the AUC of one class.")
    if any(row.optimistic for row in whole.rows):
        notes.append(OPTIMISTIC)
    return filled_table(f"{whole.title}: {whole.metric.title} by {column}", rows, notes)


def name_cells(ranking: Ranking, row: ScoredRun) -> HeadedRow:
    """Give the cells that tell a row from the others of its ranking."""
    has_features = len(ranking.sources) > 1 and row.run.inputs != "covariates"
    return {
        "model": row.model,
        "features": ranking.sources[row.run.data.name] if has_features else "",
        "inputs": row.run.inputs if ranking.about.covariates else "",
        "setting": "" if _all_tuned(ranking) else row.setting,
    }


def _all_tuned(ranking: Ranking) -> bool:
    return {row.setting for row in ranking.rows if row.run.inputs != "covariates"} == {TUNED}


def count_cells(row: Scored) -> HeadedRow:
    return {"bags": row.scores.bags, "groups": "" if row.predictions.groups is None else row.scores.units}


def addition_cells(ranking: Ranking, row: ScoredRun) -> HeadedRow:
    if row not in ranking.additions:
        return {"adds": "", "its 95% CI": "", "its p": ""}
    test = ranking.additions[row]
    return {
        "adds": shown(ranking.metric, test.value),
        "its 95% CI": Shown(None, interval_text(ranking.metric, test.bounds)),
        "its p": probability(test.paired.p),
    }


def flags(row: ScoredRun) -> str:
    raised = {
        "optimistic": row.optimistic,
        "leak": bool(row.run.leaks),
        "one class" if row.scores.classes else "constant": row.scores.constant,
        "below chance": row.below_chance,
    }
    return ", ".join(flag for flag, applies in raised.items() if applies)


def _score_cells(row: Scored) -> HeadedRow:
    """Give the chosen metric with its interval, and then the target's other scores."""
    scores, chosen = row.scores, row.scores.metric
    cells: HeadedRow = {}
    if chosen.name == "accuracy":
        cells["correct"] = Shown(scores.correct, f"{scores.correct}/{scores.total}")
    cells[chosen.heading] = shown(chosen, scores.value)
    # A constant's accuracy or error varies with the bags. Its other scores follow from their definitions.
    uncertain = isinstance(row, ScoredRun) or chosen.name == "accuracy" or chosen.unit == "target"
    cells["95% CI"] = Shown(None, interval_text(chosen, scores.interval)) if uncertain else ""
    for metric in metrics_of(row.predictions.target):
        # Average precision matters for a rare class, so a table that is ranked by accuracy saves its space.
        if (chosen.name, metric.name) != ("accuracy", "average-precision"):
            cells.setdefault(metric.heading, shown(metric, scores.values[metric.name]))
    if len(scores.classes) == 2:
        cells |= {"sens.": percent(scores.sensitivity), "spec.": percent(scores.specificity)}
    if scores.classes:
        cells.setdefault("F1", fraction(scores.f1))
    if scores.events is not None:
        cells["events"] = scores.events
    return cells


def _ranked_cells(ranking: Ranking, row: Scored) -> HeadedRow:
    p = probability(ranking.tests[row].adjusted) if row in ranking.tests else ""
    if not isinstance(row, ScoredRun):
        return {"model": row.name, **_score_cells(row), "p vs best": p}
    cells = {"#": ranking.places.get(row, ""), **name_cells(ranking, row), **_score_cells(row)}
    if row in ranking.timed_aucs:
        timed = ranking.timed_aucs[row]
        text = f"{fraction(timed.value).text} ({span_text(fraction, timed.bounds)})" if timed else "-"
        cells[f"AUC at {ranking.options.at:g}"] = Shown(None, text)
    # A combined risk nearly repeats the covariates that it is adjusted for, so its ratio is left out.
    if ranking.hazard_ratios and row not in ranking.additions:
        found = ranking.hazard_ratios.get(row)
        text = f"{ratio(found.value).text} ({span_text(ratio, found.bounds)})" if found else "-"
        cells["hazard ratio"] = Shown(None, text)
    return cells | {
        "instance AUC": "" if row.instance_auc is None else fraction(row.instance_auc),
        "p vs best": p,
        "p, shuffled": "" if row.p_permutation is None else probability(row.p_permutation),
        "flags": flags(row),
    }


def _scores_note(ranking: Ranking) -> str:
    """Say which bags were scored, how their scores were combined, and which way a score points."""
    data, metric, validation, scores = ranking.data, ranking.metric, ranking.validation, ranking.leader.scores
    tested = bags_text(data, ranking.about, scores.bags, scores.units)
    if validation.column:
        sentences = [f"The test has {tested}. Each score is the mean over the values of {validation.column}."]
        sentences += ["Only sensitivity, specificity, F1 and counts are pooled."] if data.classes else []
    elif not ranking.baseline.predictions.cross_validated:
        sentences = [f"The test has {tested}."]
    elif metric.within_folds:
        sentences = [f"The {metric.title} is over {tested}, and compares only pairs within a fold."]
    else:
        sentences = [f"Scores are pooled over {tested}, and are not means of folds."]
    if validation.repeats > 1:
        added = ", and counts add them up" if metric.name == "accuracy" else ""
        sentences.append(f"Each is the mean of {validation.repeats} repeats{added}.")
        sentences.append("Repeats do not narrow the intervals.")
    if data.groups:
        sentences.append(
            "Intervals and events count each group once."
            if data.events
            else "Intervals count each group once."
        )
    sentences.append(f"A model's score rises with {ranking.target.rises_with(data.classes)}.")
    if len(data.classes) == 2:
        sentences.append("That is the positive class. Accuracies, sensitivity and specificity are in %.")
    elif data.classes:
        sentences.append("Accuracies are in %. AUC and F1 are means of each class against the rest.")
    if data.classes and metric.name != "accuracy":
        sentences.append("AP is average precision.")
    return " ".join(sentences)


def _methods_note(ranking: Ranking) -> str:
    """Name the method behind each interval and test in the table."""
    intervals = [row.scores.estimate.procedure for row in ranking.rows if row.scores.estimate]
    sentences = [f"95% CI: {named_together(intervals)}."] if intervals else []
    if ranking.tests:
        rivals, constant = ranking.test_procedures
        tests = constant.name
        if set(rivals) - {constant}:
            tests = f"{named_together(rivals)} (for {ranking.baseline.name}, {constant.method})"
        holm = (
            f"; then Holm's correction for all {ranking.n_pairs:,} pairs of rows"
            if ranking.n_pairs > 1
            else ""
        )
        sentences.append(f"p is against {ranking.leader.name}: {tests}{holm}.")
    if shuffled := [row.run for row in ranking.rows if row.p_permutation is not None]:
        refits = counted(len(shuffled[0].permuted), "refit")
        sentences.append(
            f"The shuffled p compares {shuffled[0].metric} with that of {refits} on shuffled targets."
        )
    if ranking.hazard_ratios:
        adjusted = (
            ", adjusted for the covariates except in their own row"
            if any(map(ranking.is_adjusted, ranking.rows))
            else ""
        )
        sentences.append(f"A hazard ratio is for one standard deviation of the held-out risk{adjusted}.")
    return " ".join(sentences)

"""Many targets of the same bags in one table, with control of false discoveries."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from milrun.evaluation.limits import LEVEL
from milrun.evaluation.procedures import Procedure, named_together
from milrun.evaluation.scores import hamming_loss, label_ranking_average_precision
from milrun.evaluation.significance import benjamini_hochberg, paired_test
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.comparison.tables import addition_cells, count_cells, flags, name_cells
from milrun.report.render.table import Cell, HeadedRow, Shown, Table, filled_table
from milrun.report.scales import fraction, in_words, interval_text, p_clause, probability, shown
from milrun.report.wording import OPTIMISTIC, counted, joined, splits_text


@dataclass(frozen=True)
class Discovery:
    """A row's test against chance."""

    p: float
    q: float  # By Benjamini and Hochberg's method, over all the table's rows.
    procedure: Procedure


class LabelSummary(NamedTuple):
    """An entrant's scores when the targets are taken as several labels of each bag."""

    bags: int  # Those that were tested on every target.
    hamming_loss: float
    label_ranking_average_precision: float


@dataclass(frozen=True, eq=False)
class AcrossTargets:
    """The rankings of a study that has one for each of several targets."""

    rankings: list[Ranking]

    @cached_property
    def discoveries(self) -> dict[ScoredRun, Discovery]:
        """The test of every row that can be judged."""
        tests = {
            row: paired_test(
                row.predictions, ranking.baseline.predictions, ranking.metric, ranking.options.bootstrap
            )
            for ranking in self.rankings
            if ranking.can_be_judged
            for row in ranking.places
        }
        # A row that is worse than chance is no discovery.
        ps = [test.p if test.lead > 0 else 1.0 for test in tests.values()]
        used = [test.procedure for test in tests.values()]
        return dict(zip(tests, map(Discovery, ps, benjamini_hochberg(ps), used), strict=True))

    @cached_property
    def summaries(self) -> dict[str, LabelSummary]:
        """The summary of each row's name that every target has, if all of several have two classes."""
        labels = {ranking.target_name for ranking in self.rankings if len(ranking.data.classes) == 2}
        if len(labels) < max(2, len(self.rankings)):
            return {}
        by_name = [{row.name: row for row in ranking.rows} for ranking in self.rankings]
        found = {
            name: _label_summary([rows[name] for rows in by_name])
            for name in by_name[0]
            if all(name in rows for rows in by_name)
        }
        return {name: summary for name, summary in found.items() if summary}

    def name_of(self, ranking: Ranking) -> str:
        """Name a ranking by its target, and by its data and splits if another has the same target."""
        if sum(other.target_name == ranking.target_name for other in self.rankings) == 1:
            return ranking.target_name
        return f"{ranking.target_name} ({ranking.source}, {splits_text(ranking.validation)})"

    @property
    def title(self) -> str:
        by_path = {ranking.data.spec.get("path"): ranking.source for ranking in reversed(self.rankings)}
        sources = joined(list(by_path.values())[::-1], 3)
        splits = dict.fromkeys(splits_text(ranking.validation) for ranking in self.rankings)
        return f"{sources}, {counted(len(self.rankings), 'target')}, {' or '.join(splits)}"


def _label_summary(rows: list[ScoredRun]) -> LabelSummary | None:
    """Summarise an entrant's rows, one for each target, within each repeat, and average over the repeats."""
    entries = [
        {
            (repeat, row.run.data.ids[bag]): entry
            for entry, (repeat, bag) in enumerate(
                zip(row.predictions.repeats, row.predictions.bags, strict=True)
            )
        }
        for row in rows
    ]
    shared = [key for key in entries[0] if all(key in of_row for of_row in entries)]
    if not shared:
        return None
    aligned = [
        row.predictions.subset(np.array([of_row[key] for key in shared]))
        for row, of_row in zip(rows, entries, strict=True)
    ]
    truth = np.column_stack([made.labels == 1 for made in aligned])
    predicted = np.column_stack([made.predicted == 1 for made in aligned])
    scores = np.column_stack([made.output.score for made in aligned])
    repeats = [aligned[0].repeats == repeat for repeat in np.unique(aligned[0].repeats)]
    return LabelSummary(
        len({bag for _, bag in shared}),
        fmean(hamming_loss(truth[part], predicted[part]) for part in repeats),
        fmean(label_ranking_average_precision(truth[part], scores[part]) for part in repeats),
    )


def targets_verdict(across: AcrossTargets) -> str:
    found = {}
    for ranking in across.rankings:
        discovered = [
            row for row in ranking.ranked if row in across.discoveries and across.discoveries[row].q < LEVEL
        ]
        if discovered:
            found[ranking] = discovered[0]
    rate = f"at a false discovery rate of {LEVEL:.0%}"
    total = counted(len(across.rankings), "target")
    sentences = [f"Of {total}, none is predicted better than chance, {rate}."]
    if found:
        named = [_discovery_text(across, ranking, row) for ranking, row in found.items()]
        verb = "is" if len(found) == 1 else "are"
        sentences = [
            f"Of {total}, {len(found)} {verb} predicted better than chance, {rate}: {joined(named)}."
        ]
    if added := [ranking for ranking in across.rankings if ranking.additions]:
        names = [across.name_of(r) for r in added if any(test.is_better for test in r.additions.values())]
        which = (
            f"{joined(names)}, before any correction for the number of targets" if names else "none of them"
        )
        sentences.append(f"The instances add to the covariates for {which}.")
    if across.summaries:
        name, best = max(across.summaries.items(), key=lambda item: item[1].label_ranking_average_precision)
        sentences.append(
            f"With the targets as labels of one bag, {name} has a label-ranking average precision of "
            f"{fraction(best.label_ranking_average_precision).text} and a Hamming loss of "
            f"{fraction(best.hamming_loss).text}."
        )
    return " ".join(sentences)


def _discovery_text(across: AcrossTargets, ranking: Ranking, row: ScoredRun) -> str:
    score = f"{ranking.metric.title} {in_words(ranking.metric, row.scores.value)}"
    entrant = f" by {row.name}" if len(ranking.rows) > 1 else ""
    return f"{across.name_of(ranking)} ({score}{entrant}, {p_clause(across.discoveries[row].q, 'q')})"


def targets_tables(across: AcrossTargets, title: str | None = None) -> list[Table]:
    """Tabulate every target's rows, and then any summary of the targets as labels."""
    rows = [_cells(across, ranking, row) for ranking in across.rankings for row in ranking.ranked]
    scored = [row for ranking in across.rankings for row in ranking.rows]
    methods = [row.scores.estimate.procedure for row in scored if row.scores.estimate]
    tests = [found.procedure for found in across.discoveries.values()]
    notes = [
        "Each target is studied on the bags that have it, and its scores rise with its positive class, if "
        f"it has one. 95% CI: {named_together(methods) or 'none'}.",
        f"p is against chance, and is 1 for a row that is no better: {named_together(tests) or 'none'}. "
        f"q corrects it for all {counted(len(across.discoveries), 'row')} by Benjamini and Hochberg's "
        "method.",
    ]
    if any(ranking.additions for ranking in across.rankings):
        notes.append("A row adds its score less that of the covariates alone. That p is not corrected.")
    if any(row.optimistic for row in scored):
        notes.append(OPTIMISTIC)
    table = filled_table(across.title if title is None else title, rows, notes)
    return [table, _summary_table(across)] if across.summaries else [table]


def _cells(across: AcrossTargets, ranking: Ranking, row: ScoredRun) -> HeadedRow:
    metric, classes = ranking.metric, ranking.data.classes
    one_metric = all(other.metric == metric for other in across.rankings)
    found = across.discoveries.get(row)
    return {
        "target": across.name_of(ranking),
        "positive": classes[1] if len(classes) == 2 else "",
        **name_cells(ranking, row),
        **count_cells(row),
        "metric": "" if one_metric else metric.heading,
        metric.heading if one_metric else "score": shown(metric, row.scores.value),
        "95% CI": Shown(None, interval_text(metric, row.scores.interval)),
        "p": probability(found.p if found else None),
        "q": probability(found.q if found else None),
        "p, shuffled": "" if row.p_permutation is None else probability(row.p_permutation),
        **addition_cells(ranking, row),
        "flags": flags(row),
    }


def _summary_table(across: AcrossTargets) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            summary.bags,
            fraction(summary.hamming_loss),
            fraction(summary.label_ranking_average_precision),
        ]
        for name, summary in across.summaries.items()
    ]
    note = (
        "The bags are those that have every target. Hamming loss is the share of labels that are wrong. "
        "Label-ranking average precision (LRAP) is 1 if each bag's true labels all outscore its others, "
        "and a bag with no true label counts as 1."
    )
    header = ["model", "bags", "Hamming loss", "LRAP"]
    return Table(f"{across.title}: the targets as labels of one bag", header, rows, [note])

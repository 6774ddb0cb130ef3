"""Models compared across data sets."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from milrun.evaluation.significance import LEVEL, Ranks, rank_test
from milrun.report.comparison.contests import BASELINE, Contest, Entrant
from milrun.report.comparison.ranking import percent
from milrun.report.render.formats import Cell, Shown, Table
from milrun.report.wording import OPTIMISTIC, listed, p_clause, splits_text

_FEW_DATA_SETS = 6  # With fewer, a model that wins on all of them still has p > 0.05 against a rival.


@dataclass(frozen=True)
class Overall:
    contests: list[Contest]  # The first of each data set: its other splits are no new evidence.
    entrants: dict[str, list[Entrant | None]]  # Each model's best run on each data set.
    mean_ranks: dict[str, float]  # Of the models that ran on all of them, best first.
    ranks: Ranks | None  # None with fewer than two such models.


def overall_of(contests: list[Contest]) -> Overall | None:
    first: dict[str, Contest] = {}
    for contest in contests:
        first.setdefault(contest.data.name, contest)
    if len(first) < 2:
        return None
    entrants: dict[str, list[Entrant | None]] = {}
    for column, contest in enumerate(first.values()):
        for entrant in contest.ranked:
            name = entrant.model + " (tuned)" * bool(entrant.run and entrant.run.tuned)
            row = entrants.setdefault(name, [None] * len(first))
            row[column] = row[column] or entrant
    if len(entrants) < 2:
        return None
    complete = {name: [e.scores.accuracy for e in row if e] for name, row in entrants.items() if all(row)}
    ranks = rank_test(np.array(list(complete.values())).T) if len(complete) > 1 else None
    means = sorted(zip(complete, ranks.means, strict=True), key=lambda pair: pair[1]) if ranks else []
    return Overall(list(first.values()), entrants, dict(means), ranks)


def overall_table(overall: Overall) -> Table:
    def row_of(name: str, entrants: list[Entrant | None]) -> list[Cell]:
        mean = fmean(e.scores.accuracy for e in entrants if e) if all(entrants) else None
        rank = overall.mean_ranks.get(name)
        return [name, *map(_cell, entrants), percent(mean), Shown(rank, f"{rank:.2f}" if rank else "-")]

    names = dict.fromkeys([*overall.mean_ranks, *overall.entrants])
    rows = [row_of(name, overall.entrants[name]) for name in names]
    rows.append(row_of(BASELINE, [contest.baseline for contest in overall.contests]))
    shown = [entrant for row in overall.entrants.values() for entrant in row if entrant]
    splits = {splits_text(contest.validation) for contest in overall.contests}
    each = splits if len(splits) == 1 else [contest.title for contest in overall.contests]
    notes = [f"Splits: {'; '.join(each)}."]
    notes += [f"† {OPTIMISTIC}"] * any(entrant.optimistic for entrant in shown)
    if not all(map(all, overall.entrants.values())):
        notes.append("A model that did not run on every data set is not ranked.")
    leaks = dict.fromkeys(leak for entrant in shown for leak in entrant.leaks)
    header = ["model", *(contest.data.name for contest in overall.contests), "mean", "mean rank"]
    return Table("Accuracy in % across data sets", header, rows, notes, [f"‡ {leak}" for leak in leaks])


def _cell(entrant: Entrant | None) -> Shown:
    if entrant is None:
        return percent(None)
    marks = "†" * entrant.optimistic + "‡" * bool(entrant.leaks)
    cell = percent(entrant.scores.accuracy)
    return Shown(cell.value, marks + cell.text)


def overall_verdict(overall: Overall) -> list[str]:
    ranks, n_sets = overall.ranks, len(overall.contests)
    if ranks is None:
        return ["No two models ran on every data set, so there is nothing to rank."]
    best = min(ranks.means)
    leaders = [name for name, rank in overall.mean_ranks.items() if rank == best]
    sentences = [f"{listed(leaders)} {'share' if leaders[1:] else 'has'} the best mean rank, {best:.2f}."]
    test = f"{ranks.test}, {p_clause(ranks.p)}"
    beaten = [name for name, rank in overall.mean_ranks.items() if rank - best > ranks.critical_difference]
    critical = f"Nemenyi's critical difference of {ranks.critical_difference:.2f}"
    if ranks.p >= LEVEL:
        sentences.append(f"The differences over these {n_sets} data sets could be noise ({test}).")
    elif len(ranks.means) == 2:
        sentences.append(f"The two models differ over these {n_sets} data sets by more than noise ({test}).")
    elif beaten:
        sentences.append(
            f"The models differ ({test}): the best leads {listed(beaten)} by more than {critical}."
        )
    else:
        sentences.append(f"The models differ ({test}), but no two are further apart than {critical}.")
    if n_sets < _FEW_DATA_SETS:
        sentences.append("So few data sets can show little, and make this test rough.")
    if any(entrant and entrant.optimistic for name in leaders for entrant in overall.entrants[name]):
        sentences.append("That rank rests on the best cells of untuned grids, which are optimistic.")
    return sentences

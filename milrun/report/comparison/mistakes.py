"""The bags that the models get most wrong, which are the first to check for a wrong label."""

import numpy as np

from milrun.core.arrays import Ints
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.render.table import HeadedRow, Shown, Table, filled_table
from milrun.report.scales import quantity
from milrun.report.wording import counted
from milrun.store.records import DataInfo

_BAGS_SHOWN = 15


def mistakes_table(ranking: Ranking) -> list[Table]:
    """List the bags with the worst predictions. There is no table if no single one can be called wrong."""
    if "label" not in ranking.target.roles:
        return []
    return [_misclassified(ranking) if ranking.data.classes else _largest_errors(ranking)]


def error_counts(ranking: Ranking) -> tuple[Ints, Ints]:
    """Count each bag's wrong predictions of a class, and all its predictions."""
    votes = _votes(ranking)
    tested = votes.sum(axis=1)
    return tested - votes[np.arange(len(votes)), ranking.data.labels], tested


def _voters(ranking: Ranking) -> tuple[list[ScoredRun], str]:
    """Pick the rows that judge a bag, and name them. Each entrant has one, so no grid outvotes the rest."""
    if len(ranking.best_of_each_entrant) > 1:
        return ranking.best_of_each_entrant, "Over each model's best run"
    return ranking.ranked, "Over all settings"


def _votes(ranking: Ranking) -> Ints:
    """Count how often each bag was called each class, in shape (bags, classes)."""
    votes = np.zeros((len(ranking.data.ids), len(ranking.data.classes)), dtype=np.intp)
    for row in _voters(ranking)[0]:
        np.add.at(votes, (row.predictions.bags, row.predictions.predicted), 1)
    return votes


def _identity(data: DataInfo, bag: int) -> HeadedRow:
    cells: HeadedRow = {"bag": data.ids[bag]}
    if data.groups:
        cells["group"] = data.groups[bag]
    return cells


def _misclassified(ranking: Ranking) -> Table:
    data, votes, over = ranking.data, _votes(ranking), _voters(ranking)[1]
    wrong, tested = error_counts(ranking)
    votes[np.arange(len(votes)), data.labels] = 0
    worst = [bag for bag in np.argsort(-wrong / tested.clip(1), kind="stable").tolist() if wrong[bag]]
    rows = [
        _identity(data, bag)
        | {
            "label": data.classes[data.labels[bag]],
            "mistaken for": data.classes[votes[bag].argmax()],
            "instances": data.sizes[bag],
            "wrong": Shown(int(wrong[bag]), f"{wrong[bag]}/{tested[bag]}"),
        }
        for bag in worst[:_BAGS_SHOWN]
    ]
    always = int(((wrong == tested) & (tested > 0)).sum())
    note = f"{over}, {counted(len(worst), 'bag')} went wrong at least once, and {always} every time."
    return filled_table(
        f"The bags most often misclassified for {ranking.target_name}",
        rows,
        [note if rows else f"{over}, no bag was misclassified."],
    )


def _largest_errors(ranking: Ranking) -> Table:
    data, (voters, over) = ranking.data, _voters(ranking)
    bags, place = np.unique(voters[0].predictions.bags, return_inverse=True)
    medians = np.median([row.predictions.predicted for row in voters], axis=0)
    predicted, truth = np.bincount(place, medians) / np.bincount(place), np.array(data.values)[bags]
    rows = [
        _identity(data, bags[at])
        | {
            "label": quantity(truth[at]),
            "predicted": quantity(predicted[at]),
            "instances": data.sizes[bags[at]],
        }
        for at in np.argsort(-abs(predicted - truth), kind="stable")[:_BAGS_SHOWN]
    ]
    return filled_table(
        f"The bags with the largest errors in {ranking.target_name}",
        rows,
        [f"{over}, the median prediction is shown."],
    )

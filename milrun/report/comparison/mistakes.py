"""The bags that are misclassified most often."""

import numpy as np

from milrun.core.arrays import Ints
from milrun.report.comparison.contests import Contest, Entrant
from milrun.report.render.formats import Cell, Shown, Table
from milrun.report.wording import counted

_BAGS_SHOWN = 15


def _voters(contest: Contest) -> list[Entrant]:
    """Each model's best run, so that no large grid outvotes the rest; of a lone model, every run."""
    return contest.finalists if len(contest.finalists) > 1 else contest.ranked


def votes_on_bags(contest: Contest) -> Ints:
    """How often each bag was called each class: shape (bags, classes)."""
    votes = np.zeros((len(contest.data.ids), len(contest.data.classes)), dtype=np.intp)
    for entrant in _voters(contest):
        np.add.at(votes, (entrant.predictions.bags, entrant.predictions.predicted), 1)
    return votes


def error_counts(contest: Contest) -> tuple[Ints, Ints]:
    """For each bag, its wrong predictions and all its predictions."""
    votes = votes_on_bags(contest)
    tested = votes.sum(axis=1)
    return tested - votes[np.arange(len(votes)), contest.data.labels], tested


def mistakes_table(contest: Contest) -> Table:
    data, votes = contest.data, votes_on_bags(contest)
    wrong, tested = error_counts(contest)
    votes[np.arange(len(votes)), data.labels] = 0
    worst = [bag for bag in np.argsort(-wrong / tested.clip(1), kind="stable").tolist() if wrong[bag]]
    rows: list[list[Cell]] = [
        [
            data.ids[bag],
            *([data.groups[bag]] if data.groups else []),
            data.classes[data.labels[bag]],
            data.classes[votes[bag].argmax()],
            data.sizes[bag],
            Shown(int(wrong[bag]), f"{wrong[bag]}/{tested[bag]}"),
        ]
        for bag in worst[:_BAGS_SHOWN]
    ]
    title = "The bags most often misclassified"
    over = "Over each model's best run" if len(contest.finalists) > 1 else "Over all settings"
    if not rows:
        return Table(title, [], [], [f"{over}, no bag was misclassified."])
    header = ["bag", *["group"] * bool(data.groups), "label", "mistaken for", "instances", "wrong"]
    always = int(((wrong == tested) & (tested > 0)).sum())
    notes = [f"{over}, {counted(len(worst), 'bag')} went wrong at least once, and {always} every time."]
    return Table(title, header, rows, notes)

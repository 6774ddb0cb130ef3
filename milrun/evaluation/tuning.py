"""Choosing among settings with the training bags alone."""

from collections.abc import Sequence
from typing import NamedTuple

from milrun.distances.scaling import Scale
from milrun.errors import UserError
from milrun.methods.base import Method, Training
from milrun.methods.fitting import fit

INNER_FOLDS = 5


class Choice(NamedTuple):
    position: int
    accuracies: list[float | None]  # Each candidate's in the inner folds; None if it could not run there.


def choose(candidates: Sequence[tuple[Method, Scale]], training: Training) -> Choice:
    """The candidate with most bags right in inner cross-validation; the first on a tie.

    Inner folds keep the scale of all the training bags, so they share one matrix and no test bag gets in.
    """
    if len(candidates) == 1:
        return Choice(0, [])
    folds = [
        (training.subset(train), training.subset(held)) for train, held in training.inner_folds(INNER_FOLDS)
    ]
    if not folds:
        raise UserError("There are too few training bags or groups to tune on. Turn tuning off.")
    correct, refusals = {}, []
    for position, (method, scale) in enumerate(candidates):
        try:
            correct[position] = sum(
                int((fit(method, inner, scale).predict(held.view).predicted == held.labels).sum())
                for inner, held in folds
            )
        except UserError as refusal:  # Such as more neighbours than an inner fold has bags.
            refusals.append(refusal)
    if not correct:
        raise refusals[0]
    total = sum(len(held.labels) for _, held in folds)
    accuracies = [round(correct[k] / total, 4) if k in correct else None for k in range(len(candidates))]
    return Choice(max(correct, key=correct.__getitem__), accuracies)

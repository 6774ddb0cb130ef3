"""A quick version of `python -m benchmarks statistics`. The designs are pooled, to have enough tries."""

import numpy as np
import pytest

from benchmarks import statistics
from benchmarks.statistics import Cell, simulate
from milrun.core.tasks import METRIC_NAMES


def shares(answers, question):
    names = {answer.metric for answer in answers}
    return {
        name: np.mean([a.yes for a in answers if (a.metric, a.question) == (name, question)])
        for name in names
    }


@pytest.mark.parametrize("task", METRIC_NAMES)
@pytest.mark.parametrize("groups", [5, 30])
def test_intervals_cover_and_equal_models_are_seldom_called_different(task, groups):
    designs = ["test set"] if groups == 5 else ["test set", "5-fold"]
    answers = [
        answer for design in designs for answer in simulate(Cell(task, design, groups), 150, effect=1.2)
    ]
    for question in ("covers", "equal"):
        found = shares(answers, question)
        assert len(found) == len(METRIC_NAMES[task])
        assert not any(statistics.misses(question, share, groups) for share in found.values()), found
    if groups == 30:
        assert min(shares(answers, "power").values()) > 2 * max(shares(answers, "equal").values())


def test_cross_validated_fits_of_noise_are_seldom_called_better_than_a_constant():
    answers = simulate(Cell("classes", "5-fold", 30, fitted=True), 100, effect=0, prevalence=0.3)
    assert max(shares(answers, "chance").values()) <= statistics.MOST_FALSE_ALARMS

"""A quick version of `python -m benchmarks statistics`. The designs are pooled, to have enough tries."""

import numpy as np
import pytest

from benchmarks.statistics import Cell, simulate, too_many_alarms
from milrun.core.targets import KINDS


def shares(answers, question):
    asked = [answer for answer in answers if answer.question == question]
    return [np.mean([a.yes for a in asked if a.metric == name]) for name in {a.metric for a in asked}]


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_cover_and_equal_models_are_seldom_called_different(kind):
    cells = [Cell(kind, design, 30) for design in ("test set", "5-fold")]
    answers = [answer for cell in cells for answer in simulate(cell, 75, effect=1.2)]
    assert min(shares(answers, "covers")) > 0.9
    assert not too_many_alarms(max(shares(answers, "equal")), 150)
    assert min(shares(answers, "power")) > 2 * max(shares(answers, "equal"))


def test_cross_validated_fits_of_noise_are_seldom_called_better_than_each_other_or_a_constant():
    answers = simulate(Cell("classes", "5-fold", 30, fitted=True), 100, effect=0, prevalence=0.3)
    assert not too_many_alarms(max(shares(answers, "chance") + shares(answers, "equal")), 100)

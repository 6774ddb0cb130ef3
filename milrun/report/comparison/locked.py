"""What a saved model's fixed threshold and probabilities are worth on new bags of two classes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milrun.core.arrays import Bools, Floats
from milrun.evaluation.curves import CalibrationLine, brier, calibration_line
from milrun.evaluation.intervals import Estimate, rates
from milrun.evaluation.procedures import named_together
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.render.table import Cell, Shown, Table
from milrun.report.scales import fraction, percent, ratio, span_text
from milrun.report.wording import joined
from milrun.store.records import LockedModel

RATES = {"sensitivity": "sensitivity", "specificity": "specificity", "ppv": "PPV", "npv": "NPV"}


@dataclass(frozen=True, eq=False)
class LockedScores:
    """A saved model's rates at its threshold, and the calibration of its probabilities."""

    model: LockedModel
    rates: dict[str, Estimate]  # By the names in RATES. One that the bags do not define is absent.
    positive: Bools  # The truth of each tested bag.
    probabilities: Floats | None  # Each bag's calibrated chance of being positive, if the model has one.

    @property
    def brier(self) -> float | None:
        return None if self.probabilities is None else brier(self.positive, self.probabilities)

    @cached_property
    def line(self) -> CalibrationLine:
        found = None if self.probabilities is None else calibration_line(self.positive, self.probabilities)
        return found or CalibrationLine(None, None)


def score_locked(row: ScoredRun, bootstrap: bool) -> LockedScores | None:
    """Score a row of `milrun evaluate`. None for any other row, and for any target but two classes."""
    if row.run.locked is None or len(row.run.data.classes) != 2:
        return None
    (fold,), probabilities = row.run.folds, None
    if fold.probabilities:
        by_bag = dict(zip(fold.bags, fold.probabilities, strict=True))
        probabilities = np.array([by_bag[bag][1] for bag in row.predictions.bags.tolist()])
    positive = row.predictions.labels == 1
    return LockedScores(row.run.locked, rates(row.predictions, bootstrap), positive, probabilities)


def threshold_text(model: LockedModel) -> str:
    """Name the saved threshold, for use after "at"."""
    facts = (
        [] if model.threshold_probability is None else [f"a probability of {model.threshold_probability:.2f}"]
    )
    if model.sensitivity is not None:
        facts.append(f"chosen for a sensitivity of {100 * model.sensitivity:g}%")
    return f"its saved threshold ({', '.join(facts)})" if facts else "its saved threshold"


def locked_verdict(scores: LockedScores) -> str:
    """State the rates at the saved threshold, and how well the probabilities are calibrated."""
    found = [
        f"{RATES[name]} {percent(rate.value).text}% ({span_text(percent, rate.bounds)})"
        for name, rate in scores.rates.items()
    ]
    sentences = [f"At {threshold_text(scores.model)}, it has {joined(found)}."]
    if scores.brier is not None:
        figures = [f"a Brier score of {fraction(scores.brier).text}"]
        if scores.line.slope is not None:
            figures.append(f"a calibration slope of {ratio(scores.line.slope).text} (ideally 1)")
        if scores.line.intercept is not None:
            figures.append(f"a calibration intercept of {ratio(scores.line.intercept).text} (ideally 0)")
        sentences.append(f"Its probabilities have {joined(figures)}.")
    return " ".join(sentences)


def locked_table(row: ScoredRun, scores: LockedScores, title: str) -> Table:
    (true_negative, false_positive), (false_negative, true_positive) = row.scores.confusion
    counts = {
        "sensitivity": (true_positive, false_negative),
        "specificity": (true_negative, false_positive),
        "ppv": (true_positive, false_positive),
        "npv": (true_negative, false_negative),
    }
    rows: list[list[Cell]] = []
    for name, (right, wrong) in counts.items():
        rate = scores.rates.get(name)
        value, bounds = (rate.value, rate.bounds) if rate else (None, None)
        interval, bags = Shown(None, span_text(percent, bounds)), Shown(right, f"{right}/{right + wrong}")
        rows.append([f"{RATES[name]}, %", percent(value), interval, bags])
    methods = named_together(rate.procedure for rate in scores.rates.values())
    notes = [
        "PPV and NPV are the positive and negative predictive values, and hold at these bags' share of "
        f"positives, {percent(scores.positive.mean()).text}%. Intervals: {methods}."
    ]
    if scores.brier is not None:
        rows += [
            ["Brier score", fraction(scores.brier), "", ""],
            ["calibration slope", ratio(scores.line.slope), "", ""],
            ["calibration intercept", ratio(scores.line.intercept), "", ""],
        ]
        notes.append(
            "A slope below 1 means that the probabilities are too extreme, and an intercept below 0 that "
            "they are too high."
        )
    return Table(
        f"{title}: at {threshold_text(scores.model)}", ["measure", "value", "95% CI", "bags"], rows, notes
    )

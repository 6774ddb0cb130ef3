"""All that a trained model says of new bags, in plain arrays that reports can show without any method."""

from dataclasses import dataclass

from milrun.core.arrays import Bools, Floats
from milrun.core.findings import Finding
from milrun.core.outputs import Evidence, Output

COVERAGE = 0.9  # The share of new bags whose number lies in its interval.


@dataclass(frozen=True)
class Prediction:
    """An array is None if the model has not learnt it. The last four lists are empty unless asked for."""

    output: Output
    probabilities: Floats | None  # Calibrated, in shape (bags, classes).
    intervals: Floats | None  # Of a number, in shape (bags, 2).
    high_risk: Bools | None  # The risk is above the training bags' median.
    at: float | None  # A time that was asked for,
    survival: Floats | None  # and the chance of no event by then.
    unusual: Bools | None
    seen: Bools  # The bag, or another of its group, trained the model.
    findings: list[Finding]
    evidence: list[list[Evidence]]
    description: list[str]
    instance_scores: list[Floats]
    instance_scores_by_class: list[Floats]  # Also empty if an instance has only one score.

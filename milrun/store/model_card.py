"""What a saved model says about itself. Plain values, which reports can read without any method."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from milrun.core.state import saved
from milrun.core.tasks import Task


@saved
class HeldOutScore(NamedTuple):
    name: str  # As a column: auc, c_index, sensitivity.
    value: float
    low: float | None = None  # Of a 95% interval.
    high: float | None = None


@saved
class CalibrationBin(NamedTuple):
    probability: float  # The mean of those given to its bags.
    frequency: float  # The share of them that were positive.
    bags: int


@saved
@dataclass(frozen=True)
class ModelCard:
    model: str
    task: Task
    metric: str
    settings: dict[str, Any]
    versions: dict[str, str]
    created: str
    data: dict[str, Any] = field(default_factory=dict)  # Its name, fingerprint and counts.
    scores: list[HeldOutScore] = field(default_factory=list)
    calibration: list[CalibrationBin] = field(default_factory=list)
    threshold: float | None = None  # The score from which a bag is positive; None for the model's own rule.
    threshold_probability: float | None = None
    sensitivity: float | None = None  # That was asked for.
    holds_instances: bool = False  # Training instances are in the file.
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

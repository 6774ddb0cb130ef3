"""What a saved model says about itself. These are plain values, which reports can read without any method."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from milrun.core.findings import Finding, texts
from milrun.core.state import saved
from milrun.core.tasks import Task


@saved
class HeldOutScore(NamedTuple):
    """One score from cross-validation of the training bags."""

    name: str  # As a column: auc, c_index, sensitivity.
    value: float
    low: float | None = None  # Of a 95% interval.
    high: float | None = None


@saved
class CalibrationBin(NamedTuple):
    """Held-out bags that were given about the same probability."""

    probability: float  # The mean of those given to its bags.
    frequency: float  # The share of them that were positive.
    bags: int


@saved
@dataclass(frozen=True)
class ModelCard:
    """A model's settings, its training data's counts, its held-out scores and its findings."""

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
    error_margin: float | None = None  # Of a number: half the width of its interval.
    covariates: list[str] = field(default_factory=list)  # That it uses beside the instances.
    holds_instances: bool = False  # Training instances are in the file.
    findings: list[Finding] = field(default_factory=list)  # Of reading, the audit and the training.

    @property
    def notes(self) -> list[str]:
        return texts(self.findings, "note")

    @property
    def warnings(self) -> list[str]:
        return texts(self.findings, "warning")

    @property
    def trained_on(self) -> str:
        """The training data's name, with the conditions that chose its bags. It is empty if unknown."""
        name, conditions = self.data.get("name", ""), self.data.get("where")
        return f"{name}, where {' and '.join(conditions)}" if conditions else name

    def adding(self, *findings: Finding) -> ModelCard:
        return replace(self, findings=[*self.findings, *findings])

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"findings": [finding.to_json() for finding in self.findings]}

    @classmethod
    def from_state(cls, findings: list[dict[str, str]], **parts: Any) -> ModelCard:
        return cls(findings=[Finding.from_json(finding) for finding in findings], **parts)

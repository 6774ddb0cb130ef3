"""What a sweep stores. Plain Python values only: reading a result imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from milrun.core.findings import Finding, texts
from milrun.core.subset_counts import GroupCount
from milrun.core.validation import Validation

Inputs = Literal["instances", "covariates", "both"]  # What a run's model learns from.


@dataclass(frozen=True)
class DataInfo:
    """The bags and targets that a run used."""

    name: str  # Unique within a sweep.
    spec: dict[str, Any]  # The fields of the `DataSpec` that reads it again from the workspace's root.
    digest: str  # Of the instances, in their order.
    fingerprint: str  # Of the instances and targets, whatever the rows' order and the bags' names.
    ids: list[str]
    classes: list[str]  # Of two, the second is positive.
    labels: list[int]  # Positions in `classes`.
    sizes: list[int]
    features: int
    groups: list[str] | None
    plain_samples: bool
    values: list[float] | None = None  # Each bag's number or time. `classes` and `labels` are then empty.
    events: list[bool] | None = None  # Of survival: false where the time is censored.
    instance_labels: str | None = None  # Their digest, if the instances' truth is known.
    ordered: bool = False  # The classes are grades, from the lowest to the highest.


@dataclass(frozen=True)
class Setting:
    """A model's settings, with every default filled in."""

    distance: str | None  # None for a model that takes none.
    scaling: str
    fit_on: str  # "train", "all" or a data set's name.
    params: dict[str, Any]  # With `rank`, `impute` and `seed`, where they apply.


def in_use(values: Mapping[str, Any], switched_off: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the optional settings that are off, which would only crowd a footnote."""
    return {name: value for name, value in values.items() if (name, value) not in switched_off.items()}


@dataclass(frozen=True)
class InstanceScores:
    """The scores of a fold's test instances that have one true label."""

    count: int
    quantiles: list[float]  # Ascending and evenly spaced: all the scores, unless they are too many to store.


@dataclass(frozen=True)
class FoldResult:
    """What one fit said of its test bags."""

    repeat: int  # From 1.
    fold: int  # From 1.
    train_size: int
    bags: list[int]  # The test bags, as positions in `DataInfo.ids`.
    predicted: list[Any]  # Positions in `DataInfo.classes`, numbers, or risks.
    scores: list[list[float]]  # Per test bag: one for each class, or the number or risk alone.
    fit_seconds: float  # Matrices that settings share count for the first to need them.
    predict_seconds: float
    chosen: int | None = None  # If tuned: the position in `Run.settings` that the training bags chose.
    group_counts: list[GroupCount] = field(default_factory=list)
    inner_scores: list[float | None] = field(default_factory=list)  # If tuned: of each of `Run.settings`.
    median_risk: float | None = None  # Of survival: the training bags', which parts high risk from low.
    instances: list[InstanceScores] = field(default_factory=list)  # With instance labels: of 0, then of 1.
    decided_by_order: int = 0  # Predictions that came from how the file's order broke a tie of neighbours.
    probabilities: list[list[float]] | None = None  # Of a locked model: per test bag, one for each class.


@dataclass(frozen=True)
class LockedModel:
    """The saved model that `evaluate` scored."""

    file: str  # "" for a model that was only in memory.
    trained_on: str  # The training data's name.
    bags: int  # How many trained it.
    groups: int | None = None
    threshold: float | None = None  # The positive class's score at which the prediction changes.
    threshold_probability: float | None = None  # The calibrated probability at that score.
    sensitivity: float | None = None  # What the threshold was chosen to reach.


@dataclass(frozen=True)
class Run:
    """One model with one setting, or one tuned grid, on one data set's splits."""

    key: str
    data: DataInfo
    model: str  # A registry name, or a user's `module:Class`.
    settings: list[Setting]  # One, unless tuned.
    tuned: bool
    validation: Validation
    leaks: list[str]  # How test bags got in, a sentence each. Every report shows them.
    folds: list[FoldResult]
    versions: dict[str, str]
    created: str
    metric: str = "accuracy"  # What tuning and any threshold were chosen by.
    reconstruction: bool = False  # The model was built from a description of the original.
    switched_off: dict[str, Any] = field(default_factory=dict)  # The values at which `params` do nothing.
    inputs: Inputs = "instances"
    permuted: list[float | None] = field(default_factory=list)  # `metric` on each shuffle of the targets.
    locked: LockedModel | None = None


@dataclass(frozen=True)
class DataNotes:
    """What a sweep knows of one data set, beyond what its runs depend on."""

    findings: list[Finding] = field(default_factory=list)  # Of reading, the splits and the audit.
    columns: dict[str, list[str]] = field(default_factory=dict)  # A cell for each bag; "" is a gap.
    source: str = ""  # The data set's name without the target's, which tells several targets apart.
    same_bags_as: str = ""  # Of feature sets of the same bags: the name of the first, also on itself.
    target_name: str = ""
    group_column: str = ""
    pool_column: str = ""
    unpooled_bags: int | None = None  # How many bags there were before they were pooled.
    covariates: dict[str, list[Any]] = field(default_factory=dict)  # Numbers or text; None is a gap.
    left_out: dict[str, int] = field(default_factory=dict)  # How many bags were excluded, by reason.
    schema: dict[str, Any] | None = None  # What reading decided. Formats 1 and 2 did not store it.


@dataclass(frozen=True)
class Sweep:
    """A sweep as reports see it."""

    name: str
    config: str  # The text that runs it again.
    runs: list[Run]  # In the config's order.
    findings: list[Finding]  # On the whole sweep, such as failed runs and inputs that have changed since.
    about: dict[str, DataNotes] = field(default_factory=dict)  # By data set name.
    by_target: bool = False  # It has a study for each of several targets.

    @property
    def warnings(self) -> list[str]:
        """The texts of the warnings on the whole sweep."""
        return texts(self.findings, "warning")

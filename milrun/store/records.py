"""What a sweep stores. Plain Python values only: reading a result imports nothing heavy."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class DataInfo:
    name: str  # Unique within a sweep.
    spec: dict[str, Any]  # The fields of the `DataSpec` that reads it again from the workspace's root.
    digest: str  # `Bags.digest`: sees order.
    fingerprint: str  # Ignores row order and bag names.
    ids: list[str]
    classes: list[str]  # Of two, the second is positive.
    labels: list[int]  # Positions in `classes`.
    sizes: list[int]
    features: int
    groups: list[str] | None
    plain_samples: bool


@dataclass(frozen=True)
class Setting:
    """A model's settings, with every default filled in."""

    distance: str | None  # None for a model that takes none.
    scaling: str
    fit_on: str  # "train", "all" or a data set's name.
    params: dict[str, Any]  # With `rank`, `impute` and `seed`, where they apply.


@dataclass(frozen=True)
class Validation:
    kind: str  # "leave-one-out", "k-fold", "file" or "test-set".
    folds: int  # In each repeat.
    repeats: int
    seed: int | None
    grouped: bool
    digest: str  # Runs on one data set with equal digests had the same splits.


@dataclass(frozen=True)
class GroupCount:
    """Errors among subsets of one size, drawn from one class's test samples."""

    label: int
    size: int
    groups: int  # Subsets classified: all there are if `exact`, else a seeded sample.
    errors: int
    exact: bool


@dataclass(frozen=True)
class FoldResult:
    repeat: int  # From 1.
    fold: int  # From 1.
    train_size: int
    bags: list[int]  # The test bags, as positions in `DataInfo.ids`.
    predicted: list[int]
    scores: list[list[float]]  # Per test bag and class.
    fit_seconds: float  # Matrices that settings share count for the first to need them.
    predict_seconds: float
    chosen: int | None = None  # If tuned: the position in `Run.settings` that the training bags chose.
    group_counts: list[GroupCount] = field(default_factory=list)
    inner_accuracies: list[float | None] = field(default_factory=list)  # If tuned: of each of `Run.settings`.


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


@dataclass(frozen=True)
class Sweep:
    """A sweep as reports see it. `read_sweep` has checked every run that it holds."""

    name: str
    config: str  # The text that was run.
    runs: list[Run]  # In the config's order.
    warnings: list[str]  # Failed or unfinished settings, and inputs changed since. Every report shows them.

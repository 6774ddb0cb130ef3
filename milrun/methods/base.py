"""What every method takes and gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge, Gt, Lt

from milrun.bags import Bags, Floats, Ints
from milrun.distances.measures import Distance, DistanceName
from milrun.distances.scaling import Imputation, Scale, ScalingName
from milrun.distances.views import BagView
from milrun.errors import UserError
from milrun.splits import assign_folds

# Bounds on settings, checked for configs, the command line and the estimators alike.
Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
Fraction = Annotated[float, Gt(0), Lt(1)]


@dataclass(frozen=True, eq=False)
class Training:
    """Labelled bags. Of two classes, 1 is positive. A class may have no bag here, but two classes do."""

    view: BagView
    labels: Ints
    n_classes: int
    groups: Ints | None = None
    pool_labels: Ints | None = None  # Test bags' too: given only to a method whose `leaks()` says so.

    def under(self, scale: Scale) -> Training:
        return replace(self, view=self.view.under(scale))

    def subset(self, positions: Ints) -> Training:
        groups = None if self.groups is None else self.groups[positions]
        return replace(self, view=self.view.subset(positions), labels=self.labels[positions], groups=groups)

    def inner_folds(self, n_folds: int, repeats: int = 1, seed: int = 0) -> Iterator[tuple[Ints, Ints]]:
        """Stratified (train, validation) positions with groups kept whole.

        A split that would train on one class is left out, so tiny data can give none.
        """
        for repeat in range(repeats):
            folds = assign_folds(self.labels, n_folds, np.random.default_rng([seed, repeat]), self.groups)
            for fold in np.unique(folds):
                train = np.flatnonzero(folds != fold)
                if len(np.unique(self.labels[train])) > 1:
                    yield train, np.flatnonzero(folds == fold)


@dataclass(frozen=True, eq=False)
class Verdicts:
    predicted: Ints  # (queries,)
    scores: Floats  # (queries, classes): shares that sum to 1, largest for the predicted class.

    @classmethod
    def from_votes(cls, votes: Floats | Ints) -> Verdicts:
        """The largest vote wins, and the first class takes a tie."""
        totals = votes.sum(axis=1, keepdims=True)
        shares = np.divide(votes, totals, out=np.full(votes.shape, 1 / votes.shape[1]), where=totals > 0)
        return cls(votes.argmax(axis=1), shares)

    @classmethod
    def from_margins(cls, margins: Floats) -> Verdicts:
        """Two classes, positive above zero. The squashing is slow, so that large margins stay ordered."""
        positive = 0.5 + np.arctan(margins) / np.pi
        return cls((margins > 0).astype(np.intp), np.column_stack([1 - positive, positive]))


@dataclass(frozen=True)
class Evidence:
    """One reason for a prediction. The caller turns positions into ids, rows and class names."""

    role: str
    label: int | None = None
    query_instance: int | None = None  # Within the query bag.
    train_bag: int | None = None
    train_instance: int | None = None  # Within that training bag.
    values: Mapping[str, float | str] = field(default_factory=dict)


class Model(ABC):
    """What a method has learnt. Queries arrive under the training bags' scale."""

    @abstractmethod
    def predict(self, query: BagView) -> Verdicts: ...

    def explain(self, query: BagView) -> list[list[Evidence]]:
        """The reasons for each query bag's prediction."""
        return [[] for _ in range(len(query))]

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        """Lines that show what was learnt, in the data's own units. `features` names the original ones."""
        return []


@dataclass(kw_only=True, eq=False, repr=False)
class Method(ABC):
    """A classifier's settings. The fields are its config `params` and its estimator's arguments."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None

    revision: ClassVar[int] = 1  # Raise it when predictions change, so that stored runs are not reused.
    tuning_grid: ClassVar[Mapping[str, Sequence[Any]]] = {}  # What `tune: true` tries when given no grid.
    two_classes_only: ClassVar[bool] = False  # More classes are then learnt one against the rest.
    pairwise: ClassVar[bool] = False  # Compares all pairs of bags, at a cost quadratic in the instances.

    @abstractmethod
    def learn(self, training: Training) -> Model:
        """Learn from bags that are already scaled as `scaling` says."""

    @classmethod
    def reconcile(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Check and complete settings that depend on one another. `given` lacks those left at default."""
        return given

    def leaks(self) -> list[str]:
        """How these settings let test bags' labels in, a sentence each."""
        return []

    def workload(self, bags: Bags) -> float:
        """What a fit's time is roughly in proportion to, once any matrix is at hand."""
        return len(bags) if self.pairwise else len(bags.instances)

    def own_memory(self, bags: Bags) -> int:
        """Rough peak bytes of a fit, beyond the bags and the matrix of a pairwise method."""
        return 0


@dataclass(kw_only=True, eq=False, repr=False)
class DistanceMethod(Method):
    distance: DistanceName = "min-hausdorff"
    rank: Count | None = None  # Of ranked-hausdorff.

    pairwise = True

    @classmethod
    def reconcile(cls, given: dict[str, Any]) -> dict[str, Any]:
        ranked = given.get("distance", cls.distance) == "ranked-hausdorff"
        if ranked and given.get("rank") is None:
            raise UserError(
                "ranked-hausdorff needs a rank, as in {name: ranked-hausdorff, rank: 2} or rank=2."
            )
        return given if ranked else given | {"rank": None}

    @property
    def measure(self) -> Distance:
        return Distance(self.distance, self.rank if self.distance == "ranked-hausdorff" else None)

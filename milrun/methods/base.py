"""The interface of every learner: a `Method` holds settings, and learns a `Model` from a `Training`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge, Gt, Lt

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import BagSource
from milrun.core.errors import UserError
from milrun.core.folds import assign_folds
from milrun.core.metrics import Metric, metric_for
from milrun.core.outputs import Evidence, Output
from milrun.core.resources import Resources
from milrun.core.state import saved
from milrun.core.targets import Classes, Target
from milrun.distances.measures import Distance, DistanceName
from milrun.distances.scaling import Imputation, Scale, ScalingName
from milrun.distances.view import BagView

# Bounds on settings, checked for configs, the command line and the estimators alike.
Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
Fraction = Annotated[float, Gt(0), Lt(1)]


@saved
@dataclass(frozen=True, eq=False)
class Training:
    """Bags with their targets. Nothing of a test bag is here."""

    view: BagView
    target: Target
    groups: Ints | None = None  # Bags of one group stay together in any inner split.
    metric_name: str | None = None  # What the fit will be judged by; None for the task's default.

    @property
    def metric(self) -> Metric:
        return metric_for(self.target, self.metric_name)

    @property
    def resources(self) -> Resources:
        return self.view.resources

    @property
    def classes(self) -> Classes:
        """The target, for a method that knows it to be classes."""
        assert isinstance(self.target, Classes)
        return self.target

    @property
    def labels(self) -> Ints:
        return self.classes.codes

    @property
    def n_classes(self) -> int:
        return self.classes.n_classes

    def under(self, scale: Scale) -> Training:
        return replace(self, view=self.view.under(scale))

    def subset(self, positions: Ints) -> Training:
        groups = None if self.groups is None else self.groups[positions]
        return Training(self.view.subset(positions), self.target.subset(positions), groups, self.metric_name)

    def inner_folds(self, n_folds: int, repeats: int = 1, seed: int = 0) -> Iterator[tuple[Ints, Ints]]:
        """Yield stratified training and validation positions, with groups kept whole.

        A split that leaves nothing to learn, such as one class, is left out, so tiny data can give none.
        """
        strata = self.target.strata
        for repeat in range(repeats):
            folds = assign_folds(strata, n_folds, np.random.default_rng([seed, repeat]), self.groups)
            for fold in np.unique(folds):
                train = np.flatnonzero(folds != fold)
                if self.target.subset(train).defect is None:
                    yield train, np.flatnonzero(folds == fold)


class NoInstanceScoresError(UserError):
    def __init__(self, model: str = "This model") -> None:
        super().__init__(f"{model} gives no score for single instances. Try witness or auto.")


class Model(ABC):
    """What a method has learnt: a frozen dataclass marked `@saved`, with only what predicting needs.

    Queries arrive under the training bags' scale.
    """

    @abstractmethod
    def predict(self, query: BagView) -> Output: ...

    def score_instances(self, query: BagView) -> list[Floats]:
        """Score each bag's instances, comparably across bags, if the method says `scores_instances`.

        A score rises with the evidence for the positive class, the larger number or the earlier event;
        with more classes, for the bag's predicted one.
        """
        raise NoInstanceScoresError

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        """Score each bag's instances for every class, in shape (instances, classes).

        The one column of `score_instances` stands in for two classes, a number or survival, and for a model
        that can only score the class it predicts.
        """
        return [scores[:, None] for scores in self.score_instances(query)]

    def explain(self, query: BagView) -> list[list[Evidence]]:
        """Give the reasons for each bag's prediction: by default, the instance with the highest score."""
        try:
            by_bag = self.score_instances(query)
        except NoInstanceScoresError:
            return [[] for _ in range(len(query))]
        return [
            [Evidence("highest score", None, int(scores.argmax()), values={"score": float(scores.max())})]
            for scores in by_bag
        ]

    def decided_by_order(self, query: BagView) -> int:
        """Count the predictions that the training bags' order decided, which `share_ties` would change."""
        return 0

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        """Describe what was learnt, in the data's units. `features` names the original features."""
        return []


class ClasswiseModel(Model):
    """A model that scores instances for every class at once."""

    @abstractmethod
    def score_instances_by_class(self, query: BagView) -> list[Floats]: ...

    def score_instances(self, query: BagView) -> list[Floats]:
        by_bag = self.score_instances_by_class(query)
        many = by_bag[0].shape[1] > 1
        columns = self.predict(query).predicted.tolist() if many else [0] * len(by_bag)
        return [scores[:, column].copy() for scores, column in zip(by_bag, columns, strict=True)]


@dataclass(kw_only=True, eq=False, repr=False)
class Method(ABC):
    """A learner's settings. The fields are its config `params` and its estimator's arguments."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None

    revision: ClassVar[int] = 1  # Raise it when predictions change, so that stored runs are not reused.
    tuning_grid: ClassVar[Mapping[str, Sequence[Any]]] = {}  # What `tune: true` tries when given no grid.
    two_classes_only: ClassVar[bool] = False  # More classes are then learnt one against the rest.
    pairwise: ClassVar[bool] = False  # Compares all pairs of bags, at a cost quadratic in the instances.
    streams: ClassVar[bool] = False  # Never asks for `view.bags`, so a cohort can stay on disk.
    scores_instances: ClassVar[bool] = False
    uses_device: ClassVar[bool] = False  # Learns on a GPU if `resources.device` gives it one.
    keeps_instances: ClassVar[bool] = False  # Its models hold training instances, which may be private.
    # Optional settings, each with the value at which it does nothing. Reports leave those out.
    switched_off: ClassVar[Mapping[str, Any]] = {}

    @abstractmethod
    def learn(self, training: Training) -> Model:
        """Learn from bags that are already scaled as `scaling` says."""

    @classmethod
    def reconcile(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Check and complete settings that depend on one another. `given` lacks those left at default."""
        return given

    def require_libraries(self) -> None:  # noqa: B027
        """Raise UserError, before anything runs, if learning needs an extra that is not installed."""

    def leaks(self) -> list[str]:
        """Give a sentence for each way in which these settings let test bags' labels in."""
        return []

    def with_test_targets(self, all_targets: Target) -> Method:
        """Give the method every bag's target. Only settings that reproduce a published leak use them."""
        return self

    @property
    def reads_one_bag_at_a_time(self) -> bool:
        """Whether a fit streams. Values that fill empty cells are learnt from all the instances at once."""
        return self.streams and self.impute is None

    def workload(self, bags: BagSource) -> float:
        """Give a number that a fit's time is roughly in proportion to, once any matrix is at hand."""
        return len(bags) if self.pairwise else bags.n_instances

    def working_memory(self, bags: BagSource) -> int:
        """Estimate a fit's peak bytes, beyond the bags and the matrix of a pairwise method."""
        return 0


@dataclass(kw_only=True, eq=False, repr=False)
class DistanceMethod(Method):
    """A method that compares bags by one of the bag distances."""

    distance: DistanceName = "min-hausdorff"
    rank: Count | None = None  # Of ranked-hausdorff.

    pairwise = True

    @classmethod
    def reconcile(cls, given: dict[str, Any]) -> dict[str, Any]:
        measure = Distance.from_settings(given.get("distance", cls.distance), given.get("rank"))
        return given | {"rank": measure.rank}

    @property
    def measure(self) -> Distance:
        return Distance.from_settings(self.distance, self.rank)

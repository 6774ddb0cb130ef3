"""What is predicted of each bag: a class, a number, or the time to an event."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.state import saved
from milrun.core.tasks import Task

_NUMBER_STRATA = 5
_RARE = 0.4  # Of an equal share: with two classes, a fifth of the bags.


class Target(ABC):
    task: ClassVar[Task]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def subset(self, positions: Ints | Bools) -> Self: ...

    @abstractmethod
    def followed_by(self, other: Self) -> Self:
        """These bags' targets, then another set's."""

    @property
    @abstractmethod
    def strata(self) -> Ints:
        """Numbers from 0. Folds get equal shares of the bags with each."""

    @property
    @abstractmethod
    def defect(self) -> str | None:
        """Why nothing can be learnt, to follow "The bags"; or None."""

    @abstractmethod
    def as_y(self) -> NDArray[Any]:
        """An entry for each bag, as scikit-learn and scikit-survival take it."""


@saved
@dataclass(frozen=True, eq=False)
class Classes(Target):
    """Of two classes, 1 is positive. A class may have no bag here."""

    codes: Ints
    n_classes: int

    task = "classes"

    def __len__(self) -> int:
        return len(self.codes)

    def subset(self, positions: Ints | Bools) -> Classes:
        return Classes(self.codes[positions], self.n_classes)

    def followed_by(self, other: Classes) -> Classes:
        return Classes(np.concatenate([self.codes, other.codes]), max(self.n_classes, other.n_classes))

    @property
    def strata(self) -> Ints:
        return self.codes

    @property
    def defect(self) -> str | None:
        return None if np.count_nonzero(np.bincount(self.codes)) > 1 else "are all of one class"

    def as_y(self) -> Ints:
        return self.codes

    @property
    def rare_class(self) -> int | None:
        """The rarest class that has a bag, if accuracy would reward a model that never predicts it."""
        counts = np.bincount(self.codes)
        rarest = int(np.where(counts > 0, counts, len(self) + 1).argmin())
        return rarest if counts[rarest] <= _RARE * len(self) / np.count_nonzero(counts) else None

    @property
    def balancing_weights(self) -> Floats:
        """A weight per bag, 1 on average, that gives each class the same total."""
        counts = np.bincount(self.codes)
        return len(self) / (np.count_nonzero(counts) * counts[self.codes])


@saved
@dataclass(frozen=True, eq=False)
class Numbers(Target):
    values: Floats

    task = "number"

    def __len__(self) -> int:
        return len(self.values)

    def subset(self, positions: Ints | Bools) -> Numbers:
        return Numbers(self.values[positions])

    def followed_by(self, other: Numbers) -> Numbers:
        return Numbers(np.concatenate([self.values, other.values]))

    @property
    def strata(self) -> Ints:
        """Fifths of the sorted values."""
        return np.searchsorted(np.sort(self.values), self.values) * _NUMBER_STRATA // len(self)

    @property
    def defect(self) -> str | None:
        return None if len(self) and np.ptp(self.values) > 0 else "all have the same number"

    def as_y(self) -> Floats:
        return self.values


@saved
@dataclass(frozen=True, eq=False)
class Survival(Target):
    """Where `events` is false the bag is censored: its event had not come by that time."""

    times: Floats
    events: Bools

    task = "survival"

    def __len__(self) -> int:
        return len(self.times)

    def subset(self, positions: Ints | Bools) -> Survival:
        return Survival(self.times[positions], self.events[positions])

    def followed_by(self, other: Survival) -> Survival:
        return Survival(
            np.concatenate([self.times, other.times]), np.concatenate([self.events, other.events])
        )

    @property
    def strata(self) -> Ints:
        return self.events.astype(np.intp)

    @property
    def defect(self) -> str | None:
        if not self.events.any():
            return "have no event"
        first = self.times[self.events].min()
        outlived = (self.times > first) | ((self.times == first) & ~self.events)
        return None if outlived.any() else "have no event that another bag outlives"

    def as_y(self) -> NDArray[Any]:
        y = np.empty(len(self), dtype=[("event", bool), ("time", np.float64)])
        y["event"], y["time"] = self.events, self.times
        return y

"""What is predicted of each bag: a class, a grade, a number, or the time to an event.

A target holds no names. Methods that put it into words take `classes`, the name of each class code.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.errors import UserError
from milrun.core.outputs import Output
from milrun.core.state import saved
from milrun.core.tasks import TASK_NOUNS, TargetKind, Task

_NUMBER_STRATA = 5
_RARE = 0.4  # A class is rare below this part of an equal share: with two classes, a fifth of the bags.


class Baseline(NamedTuple):
    """The best constant prediction of some bags."""

    name: str  # Heads its row of a table: "majority class".
    answer: str  # Fits into a sentence: "always answering 'benign'".
    output: Output


class Target(ABC):
    """The true answers of some bags. Each kind parses, records and describes itself."""

    task: ClassVar[Task]
    kind: ClassVar[TargetKind]
    noun: ClassVar[str]  # Follows "This model predicts".
    roles: ClassVar[tuple[str, ...]] = ("label",)  # The roles of the columns that it is read from.
    unscorable: ClassVar[str]  # Says why some bags can have no score.

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def subset(self, positions: Ints | Bools) -> Self: ...

    @abstractmethod
    def followed_by(self, other: Self) -> Self:
        """Return these bags' targets, then another set's."""

    @property
    @abstractmethod
    def strata(self) -> Ints:
        """Each bag's stratum, from 0. Every fold gets an equal share of each stratum."""

    @property
    @abstractmethod
    def defect(self) -> str | None:
        """The reason that nothing can be learnt, worded to follow "The bags", or None."""

    @abstractmethod
    def as_y(self) -> NDArray[Any]:
        """Return an entry for each bag, as scikit-learn and scikit-survival take it."""

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """Return the fields in which a stored result holds this target, as plain values."""

    @staticmethod
    def from_record(record: Mapping[str, Any]) -> Target:
        """Make a target again from its `record` and the names in "classes". Other fields are ignored."""
        candidates = (kind._from_record(record) for kind in reversed(KINDS.values()))
        return next(target for target in candidates if target is not None)

    @classmethod
    @abstractmethod
    def _from_record(cls, record: Mapping[str, Any]) -> Self | None:
        """Return None for another kind's record. The later of `KINDS` are asked first."""

    @abstractmethod
    def columns(self, classes: Sequence[str] = ()) -> dict[str, list[Any]]:
        """Return a table's column for each of `roles`, with a cell for each bag."""

    @abstractmethod
    def summary(self, classes: Sequence[str] = ()) -> dict[str, Any]:
        """Return the counts or the spread, as plain values."""

    @abstractmethod
    def describe(self, classes: Sequence[str] = ()) -> str:
        """Put the counts or the range into a phrase."""

    @abstractmethod
    def rises_with(self, classes: Sequence[str] = ()) -> str:
        """Name what a higher `Output.score` is evidence of."""

    @abstractmethod
    def baseline(self, classes: Sequence[str] = (), *, median: bool = False) -> Baseline:
        """Return the best constant for these bags. Of numbers it is the mean, unless `median` is set."""


@saved
@dataclass(frozen=True, eq=False)
class Classes(Target):
    """Each bag's class, as a code from 0. Of two classes, 1 is positive. A class may have no bag here."""

    codes: Ints
    n_classes: int

    task = "classes"
    kind: ClassVar[TargetKind] = "classes"
    noun = TASK_NOUNS["classes"]
    unscorable = "the tested bags are of one class"
    ordered: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.codes)

    def subset(self, positions: Ints | Bools) -> Self:
        return type(self)(self.codes[positions], self.n_classes)

    def followed_by(self, other: Self) -> Self:
        codes = np.concatenate([self.codes, other.codes])
        return replace(self, codes=codes, n_classes=max(self.n_classes, other.n_classes))

    @property
    def strata(self) -> Ints:
        return self.codes

    @property
    def counts(self) -> Ints:
        """The number of bags in each class."""
        return np.bincount(self.codes, minlength=self.n_classes)

    @property
    def defect(self) -> str | None:
        return None if np.count_nonzero(self.counts) > 1 else "are all of one class"

    def as_y(self) -> Ints:
        return self.codes

    def record(self) -> dict[str, Any]:
        return {"labels": self.codes.tolist(), "ordered": self.ordered}

    @classmethod
    def _from_record(cls, record: Mapping[str, Any]) -> Self | None:
        if record["ordered"] != cls.ordered:
            return None
        return cls(np.array(record["labels"], dtype=np.intp), len(record["classes"]))

    def columns(self, classes: Sequence[str] = ()) -> dict[str, list[Any]]:
        names = self._names(classes)
        return {"label": [names[code] for code in self.codes.tolist()]}

    def summary(self, classes: Sequence[str] = ()) -> dict[str, Any]:
        names = self._names(classes)
        counts = dict(zip(names, self.counts.tolist(), strict=True))
        return {"classes": counts, "positive": names[1] if len(names) == 2 else None}

    def describe(self, classes: Sequence[str] = ()) -> str:
        *most, last = (f"{count:,} of '{name}'" for name, count in self.summary(classes)["classes"].items())
        return f"{', '.join(most)} and {last}" if most else last

    def rises_with(self, classes: Sequence[str] = ()) -> str:
        return f"the class '{self._names(classes)[1]}'" if self.n_classes == 2 else "the predicted class"

    def baseline(self, classes: Sequence[str] = (), *, median: bool = False) -> Baseline:
        commonest = int(self.counts.argmax())
        shares = np.full((len(self), self.n_classes), 1 / self.n_classes)
        answer = f"always answering '{self._names(classes)[commonest]}'"
        return Baseline("majority class", answer, Output(np.full(len(self), commonest), shares))

    def _names(self, classes: Sequence[str]) -> Sequence[str]:
        return classes or [str(code) for code in range(self.n_classes)]

    @property
    def rare_class(self) -> int | None:
        """The rarest class that has a bag, if accuracy would reward a model that never predicts it."""
        counts = self.counts
        rarest = int(np.where(counts > 0, counts, len(self) + 1).argmin())
        return rarest if counts[rarest] <= _RARE * len(self) / np.count_nonzero(counts) else None

    @property
    def balancing_weights(self) -> Floats:
        """A weight for each bag, 1 on average, that gives each class the same total."""
        counts = self.counts
        return len(self) / (np.count_nonzero(counts) * counts[self.codes])


@saved
@dataclass(frozen=True, eq=False)
class Grades(Classes):
    """Classes in an order: the higher the code, the higher the grade."""

    kind = "grades"
    noun = "ordered grades"
    ordered = True


@saved
@dataclass(frozen=True, eq=False)
class Numbers(Target):
    """A measured number for each bag."""

    values: Floats

    task = "number"
    kind = "number"
    noun = TASK_NOUNS["number"]
    unscorable = "the tested bags have the same number"

    @classmethod
    def from_y(cls, y: ArrayLike) -> Self:
        """Check and take a Python caller's numbers."""
        return cls(_finite(np.asarray(y), "y"))

    def __len__(self) -> int:
        return len(self.values)

    def subset(self, positions: Ints | Bools) -> Self:
        return type(self)(self.values[positions])

    def followed_by(self, other: Self) -> Self:
        return type(self)(np.concatenate([self.values, other.values]))

    @property
    def strata(self) -> Ints:
        """The fifth of the sorted values that each bag falls in."""
        return np.searchsorted(np.sort(self.values), self.values) * _NUMBER_STRATA // len(self)

    @property
    def defect(self) -> str | None:
        return None if len(self) and np.ptp(self.values) > 0 else "all have the same number"

    def as_y(self) -> Floats:
        return self.values

    def record(self) -> dict[str, Any]:
        return {"labels": [], "values": self.values.tolist()}

    @classmethod
    def _from_record(cls, record: Mapping[str, Any]) -> Self | None:
        return None if record.get("values") is None else cls(np.array(record["values"], dtype=np.float64))

    def columns(self, classes: Sequence[str] = ()) -> dict[str, list[Any]]:
        return {"label": self.values.tolist()}

    def summary(self, classes: Sequence[str] = ()) -> dict[str, Any]:
        return {"labels": spread_of(self.values)}

    def describe(self, classes: Sequence[str] = ()) -> str:
        return f"numbers {_range_of(self.values)}"

    def rises_with(self, classes: Sequence[str] = ()) -> str:
        return "the number"

    def baseline(self, classes: Sequence[str] = (), *, median: bool = False) -> Baseline:
        word, average = ("median", np.median) if median else ("mean", np.mean)
        constant = np.full(len(self), average(self.values) if len(self) else 0.0)
        return Baseline(f"always the {word}", f"always answering the {word}", Output.from_values(constant))


@saved
@dataclass(frozen=True, eq=False)
class Survival(Target):
    """The time to each bag's event. Where `events` is false, the event had not come by that time."""

    times: Floats
    events: Bools

    task = "survival"
    kind = "survival"
    noun = TASK_NOUNS["survival"]
    roles = ("time", "event")
    unscorable = "no test fold has an event that another of its bags outlives"

    @classmethod
    def from_y(cls, y: ArrayLike) -> Self:
        """Check and take a Python caller's structured array of events and times."""
        array = np.asarray(y)
        names = array.dtype.names or ()
        if len(names) != 2 or array.ndim != 1 or array.dtype[0].kind != "b":
            raise UserError(
                "For survival, y is a structured array with the event (true or false) and then the time, as "
                "from milrun.load(path, time=..., event=...).labels or scikit-survival's "
                "Surv.from_arrays(event, time)."
            )
        times = _finite(array[names[1]], "The time of y")
        if (times < 0).any():
            raise UserError(
                f"The time of y[{(times < 0).argmax()}] is negative. Count from each bag's own start."
            )
        return cls(times, array[names[0]].copy())

    def __len__(self) -> int:
        return len(self.times)

    def subset(self, positions: Ints | Bools) -> Self:
        return type(self)(self.times[positions], self.events[positions])

    def followed_by(self, other: Self) -> Self:
        return type(self)(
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

    def record(self) -> dict[str, Any]:
        return {"labels": [], "values": self.times.tolist(), "events": self.events.tolist()}

    @classmethod
    def _from_record(cls, record: Mapping[str, Any]) -> Self | None:
        if record.get("events") is None:
            return None
        return cls(np.array(record["values"], dtype=np.float64), np.array(record["events"], dtype=bool))

    def columns(self, classes: Sequence[str] = ()) -> dict[str, list[Any]]:
        return {"time": self.times.tolist(), "event": self.events.astype(int).tolist()}

    def summary(self, classes: Sequence[str] = ()) -> dict[str, Any]:
        events = int(self.events.sum())
        return {"times": spread_of(self.times), "events": events, "censored": len(self) - events}

    def describe(self, classes: Sequence[str] = ()) -> str:
        events = int(self.events.sum())
        return f"times {_range_of(self.times)}, with {events:,} event{'' if events == 1 else 's'}"

    def rises_with(self, classes: Sequence[str] = ()) -> str:
        return "the risk of an early event"

    def baseline(self, classes: Sequence[str] = (), *, median: bool = False) -> Baseline:
        return Baseline("equal risks", "chance", Output.from_values(np.zeros(len(self))))


KINDS: dict[TargetKind, type[Target]] = {cls.kind: cls for cls in (Classes, Grades, Numbers, Survival)}


def spread_of(values: NDArray[Any]) -> dict[str, float]:
    """Return the least, median, mean and greatest value, for JSON."""
    return {
        "min": values.min().item(),
        "median": float(np.median(values)),
        "mean": float(values.mean()),
        "max": values.max().item(),
    }


def _range_of(values: Floats) -> str:
    return f"from {values.min():g} to {values.max():g}"


def _finite(values: NDArray[Any], what: str) -> Floats:
    try:
        numbers = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"{what} must be numbers: {error}") from None
    if len(broken := np.flatnonzero(~np.isfinite(numbers))):
        raise UserError(f"{what}[{broken[0]}] is {numbers[broken[0]]}. Give a number, or leave the bag out.")
    return numbers

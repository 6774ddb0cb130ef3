"""A data set: bags with their names, targets and origin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints
from milrun.core.bags import Bags, BagSource
from milrun.core.class_order import as_number
from milrun.core.targets import Classes, Numbers, Survival, Target
from milrun.core.tasks import Task
from milrun.data.lazy_bags import LazyBags
from milrun.data.tables.instances import Columns

_MOST_BYTES_IN_A_LIST = 64 * 10**6
NUMBER_GUESSED = "The labels look measured, so a number is predicted (--task classes changes that)."


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Bags with their names and targets, as `load` gives them.

    Parameters
    ----------
    name : str
        The catalogue's name, or the file's or folder's.
    packed : bag source
        The instances: one array, or a file for each bag. `bags` is the simple way to them.
    ids : list of str
        The bags' names as the user wrote them, in order of first appearance.
    classes : tuple of str
        As the user wrote them; of two, the second is positive. Empty unless the target is a class.
    codes : ndarray of int
        Each bag's position in `classes`. Empty unless the target is a class.
    feature_names : tuple of str
    rows : ndarray of int or None
        Each instance's row in its file, as an editor numbers it.
        None for bags that stay on disk, unless `load` read them.
    groups : list of str, optional
        Such as each bag's patient. Bags of one group never straddle a split.
    plain_samples : bool, default=False
        There was no bag column, so each row is a bag of one.
    notes : tuple of str
        What the user should know of how it was read.
    format : str
        The kind of file, in words.
    columns : optional
        The columns of its file, if that was a table.
    named_features : bool, default=False
        Whether the file gave `feature_names`.
    measured : optional
        The target, if it is a number or survival. `labels` is the simple way to it.
    bag_columns : mapping of str to list of str
        Each column that has one value for each bag, such as the site, as text.
    skipped : tuple of str
        Sentences on the bags and rows that were left out. Every report repeats them.
    warnings : tuple of str
        Sentences on what changed the data or threatens a result.
    members : list of list of (str, int), optional
        If bags were pooled: the id and size of each original bag, in each new one.
    roles : mapping of str to str
        The header of the column that gave the "bag", "label", "group", "pool", "time", "event" or "censored".
    feature_columns : tuple of str
        What `drop` calls each feature: its column's header, or else its position from 1.
    unguessed : optional
        If the labels were taken for a number without `task`: what `as_classes` makes of them.

    Examples
    --------
    >>> import milrun
    >>> data = milrun.load("musk1")
    >>> data
    <Dataset musk1: 92 bags, 476 instances, 166 features>
    >>> data.bags[0].shape, int((data.labels == data.positive_label).sum())
    ((4, 166), 47)
    """

    name: str
    packed: BagSource
    ids: list[str]
    classes: tuple[str, ...]
    codes: Ints
    feature_names: tuple[str, ...]
    rows: Ints | None
    groups: list[str] | None = None
    plain_samples: bool = False
    notes: tuple[str, ...] = ()
    format: str = ""
    columns: Columns | None = None
    named_features: bool = False
    measured: Numbers | Survival | None = None
    bag_columns: Mapping[str, list[str]] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    members: list[list[tuple[str, int]]] | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    feature_columns: tuple[str, ...] = ()
    unguessed: tuple[tuple[str, ...], Ints] | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of version 0.1.0 lacks the later fields, and these have no default on the class."""
        vars(self).update({"bag_columns": {}, "roles": {}} | state)

    @property
    def task_guessed(self) -> bool:
        """Whether the labels are a number only because they look like one."""
        return self.unguessed is not None

    def as_classes(self) -> "Dataset":
        """For a model that takes only classes: labels that were guessed to be a number stay classes."""
        if self.unguessed is None:
            return self
        classes, codes = self.unguessed
        warning = (
            f"The labels look like a measured number, but are used as {len(classes):,} classes, since the "
            "model takes only classes. Choose a model that predicts numbers, or confirm with --task classes."
        )
        return replace(
            self,
            classes=classes,
            codes=codes,
            measured=None,
            unguessed=None,
            notes=tuple(note for note in self.notes if note != NUMBER_GUESSED),
            warnings=(*self.warnings, warning),
        )

    @property
    def source(self) -> BagSource:
        """`packed`, under a name that also suits bags on disk."""
        return self.packed

    @cached_property
    def bags(self) -> Sequence[Any]:
        """One array of instances by features per bag: a list, or for a large folder one read on demand."""
        if isinstance(self.source, Bags) or self.source.packed_bytes <= _MOST_BYTES_IN_A_LIST:
            return list(self.source.packed())
        return LazyBags(self.source)

    @property
    def task(self) -> Task:
        """What the target is: "classes", "number" or "survival"."""
        return self.target.task

    @cached_property
    def target(self) -> Target:
        """Of length 0 if the bags are unlabelled."""
        return Classes(self.codes, len(self.classes)) if self.measured is None else self.measured

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The `y` of an estimator. Classes are integers if each is a distinct whole number, else text."""
        return self._typed_classes[self.codes] if self.measured is None else self.measured.as_y()

    @property
    def positive(self) -> str | None:
        """The positive one of two classes, as text."""
        return self.classes[1] if len(self.classes) == 2 else None

    @property
    def positive_label(self) -> Any:
        """The positive one of two classes, in the type of `labels`."""
        return self._typed_classes[1].item() if len(self.classes) == 2 else None

    @cached_property
    def group_codes(self) -> Ints | None:
        return None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]

    def row_of(self, bag: int, instance: int) -> int:
        """An instance's row in its file, from 1."""
        return instance + 1 if self.rows is None else int(self.rows[self.source.starts[bag] + instance])

    @property
    def _typed_classes(self) -> NDArray[Any]:
        numbers = [as_number(name) for name in self.classes]
        whole = {int(n): None for n in numbers if n is not None and n.is_integer() and abs(n) < 2**53}
        return np.array(list(whole) if len(whole) == len(numbers) else self.classes)

    def __repr__(self) -> str:
        counts = (
            f"{len(self.ids)} bags, {self.source.n_instances} instances, {self.source.n_features} features"
        )
        return f"<Dataset {self.name}: {counts}>"

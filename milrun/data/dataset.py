"""A data set: bags with their names, labels and origin."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.bags import Bags, Floats, Ints
from milrun.data.table import Columns
from milrun.labels import as_number


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    name: str
    packed: Bags
    ids: list[str]  # As the user wrote them, in order of first appearance.
    classes: tuple[str, ...]  # As the user wrote them, ordered by `order_classes`. Empty if unlabelled.
    codes: Ints  # Each bag's position in `classes`. Empty if unlabelled.
    feature_names: tuple[str, ...]
    rows: Ints  # Each packed instance's row in its file, as an editor or spreadsheet numbers it.
    groups: list[str] | None = None  # Bags of one group never straddle a split.
    plain_samples: bool = False  # There was no bag column, so each row is a bag of one.
    notes: tuple[str, ...] = ()  # What the user should know of how it was read.
    format: str = ""  # The kind of file, in words.
    columns: Columns | None = None  # Those of its file, if it was a table.
    named_features: bool = False  # The file gave `feature_names`; otherwise milrun did.

    @cached_property
    def bags(self) -> list[Floats]:
        """One array of instances by features per bag."""
        return list(self.packed)

    @cached_property
    def labels(self) -> NDArray[Any]:
        """One label per bag: integers if every class is a distinct whole number, else text."""
        numbers = [as_number(name) for name in self.classes]
        whole = {int(n): None for n in numbers if n is not None and n.is_integer() and abs(n) < 2**53}
        return np.array(list(whole) if len(whole) == len(numbers) else self.classes)[self.codes]

    @property
    def positive(self) -> str | None:
        return self.classes[1] if len(self.classes) == 2 else None

    @cached_property
    def group_codes(self) -> Ints | None:
        return None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]

    def __repr__(self) -> str:
        instances, features = self.packed.instances.shape
        return f"<Dataset {self.name}: {len(self.ids)} bags, {instances} instances, {features} features>"

"""The conditions of --where that choose among a bag's instances.

Those that are `repeated` come from the training data's schema, and those that are `added` from the user.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.data.bag_table import selection
from milrun.data.bag_table.bag_table import PART, BagTable
from milrun.data.bag_table.label_tables import LabelTable
from milrun.data.cells import value_of_each
from milrun.data.conditions import ColumnCondition
from milrun.data.instance_rows import InstanceRows
from milrun.data.journal import Journal
from milrun.data.read.reading import listed, quoted
from milrun.data.spec import DataSpec

Conditions = Sequence[ColumnCondition]


def chooses_instances(condition: ColumnCondition, instances: InstanceRows, labels: LabelTable | None) -> bool:
    """Whether a condition's column is the data's own, and differs within a bag."""
    found = instances.headers.named(condition.column)
    if not found or (labels is not None and condition.column in labels.written):
        return False
    return value_of_each(instances.all_owners, _cells(condition, instances, found[0])) is None


def filter_instances(
    instances: InstanceRows, repeated: Conditions, added: Conditions, journal: Journal
) -> InstanceRows:
    """Mark the instances that meet every condition."""
    for condition in (*repeated, *added):
        if not (found := instances.headers.named(condition.column)):
            raise journal.error(
                f"the model was trained on the instances with {condition.text}, but there is no column "
                f"'{condition.column}' to choose these by. Add it."
            )
        cells = _cells(condition, instances, found[0])
        among = np.ones(len(cells), dtype=bool) if instances.kept is None else instances.kept
        met, unknown = selection.cells_meeting(condition, cells, among, "instance", journal)
        if unknown and condition in repeated:
            text = f"The model keeps the instances with {condition.text}. {unknown}"
            journal.warn("value-unknown", f"{text} Check the spelling.", condition.column)
        elif unknown:
            journal.note("value-unknown", unknown, condition.column)
        elif condition in added and condition.compares and met.all():
            text = f"--where {condition.text} keeps every instance."
            if cells.dtype.kind == "f":
                text += (
                    f" The values run from {cells.min():.4g} to {cells.max():.4g}, before any --transform."
                )
            journal.warn("filter-idle", text, condition.column)
        instances = replace(instances, kept=among & met)
    return instances


def keep_bags_with_instances(
    bags: BagTable,
    instances: InstanceRows,
    repeated: Conditions,
    added: Conditions,
    spec: DataSpec,
    journal: Journal,
) -> BagTable:
    """Say how many instances the conditions keep, and leave out the bags that have none left."""
    if instances.kept is None:
        return bags
    owners, parts = instances.all_owners, bags.cells(PART)
    kept, total = (np.bincount(owners, weights)[parts] for weights in (instances.kept, None))
    given = " ".join(f"--where {condition.text}" for condition in (*repeated, *added))
    text = f"{given} keeps {kept[bags.firsts].sum():,.0f} of {total[bags.firsts].sum():,} instances"
    if spec.transform and any(condition.compares for condition in (*repeated, *added)):
        text += ", by their values before --transform"
    journal.note(
        "filtered", f"{text}." + (" The model repeats its training's conditions." if repeated else "")
    )
    if repeated and not spec.skip_unmatched and not kept.all():
        names = listed(quoted(bags.ids[bag]) for bag in np.flatnonzero(kept[bags.firsts] == 0))
        text = f"These bags get no prediction, as none of their instances meets {given}: {names}."
        journal.warn("no-instances-left", text)
    return selection.leave_out(bags, kept == 0, "Bags with no instance that meets --where", journal)


def _cells(condition: ColumnCondition, instances: InstanceRows, position: int) -> NDArray[Any]:
    return instances.values(position) if condition.compares else instances.text(position)

"""Which table labels a folder of new bags: its own labels.csv, or the one that was given."""

from collections.abc import Sequence
from dataclasses import replace

from milrun.data.apply.gathering import UNRELATED
from milrun.data.apply.role_matching import find_bag_roles
from milrun.data.apply.target_values import target_headers
from milrun.data.bag_table.bag_table import MISMATCH, PART
from milrun.data.bag_table.joining import JoinRule
from milrun.data.bag_table.opening import cohort_table
from milrun.data.cells import label_key
from milrun.data.journal import Journal
from milrun.data.raw_data import RawData
from milrun.data.read.folders import Listing
from milrun.data.read.reading import listed
from milrun.data.read.table import RawTable
from milrun.data.schema import Columns, Schema
from milrun.data.spec import DataSpec


def with_fitting_table(schema: Schema, raw: RawData, spec: DataSpec, journal: Journal) -> RawData:
    """Keep the table that fits. The given one is often the training bags', whose names these may share."""
    if not isinstance(raw.content, Listing) or raw.content.is_list:
        return raw
    inner = [] if raw.inner_table is None else [raw.inner_table]
    inside, given = (
        _targets_by_file(schema, raw.content, tables, spec) for tables in (inner, raw.label_tables)
    )
    if given is None:
        if raw.label_tables and inside is None:
            journal.note("columns-unused", UNRELATED)
        return replace(raw, label_tables=(), inner_table=None if inside is None else raw.inner_table)
    if inside and any(inside.get(file, target) != target for file, target in given.items()):
        others = listed(table.source for table in raw.label_tables)
        text = f"The labels are taken from {inner[0].source}. Those in {others} differ, and are not used."
        journal.warn("columns-differ", text)
        return replace(raw, label_tables=())
    if inside and not given:  # The given table may still have the covariates or the pool.
        return raw if schema.covariates else replace(raw, label_tables=())
    return replace(raw, label_tables=()) if len(given) < len(inside or ()) else replace(raw, inner_table=None)


def _targets_by_file(
    schema: Schema, listing: Listing, tables: Sequence[RawTable], spec: DataSpec
) -> dict[int, list[float | str]] | None:
    """The targets that these tables give the files, or None if they have a row for none of them."""
    if not tables:
        return None
    discarded = Journal(spec.path)
    bags, labels = cohort_table(listing, tables, spec, JoinRule(None, lambda _: True), discarded)
    if (bags.cells(MISMATCH) != "").all():
        return None
    bags = find_bag_roles(schema, bags, labels, Columns(()), spec, discarded)
    rows = zip(bags.cells(PART), *map(bags.cells, target_headers(schema.task, bags).values()), strict=True)
    return {part: list(map(label_key, target)) for part, *target in rows if target and all(target)}

"""From raw tables to the instances and the table of bags: opening, joining and filtering."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from milrun.core.errors import UserError, suggest
from milrun.core.vocabulary import GAP
from milrun.data.apply.guards import check_reused_names
from milrun.data.bag_table.building import name_parts, table_of_rows, with_file_columns, with_name_columns
from milrun.data.bag_table.cohorts import cohort_table, open_files
from milrun.data.bag_table.joining import join_to_bags
from milrun.data.bag_table.keys import key_for_bags
from milrun.data.bag_table.label_tables import LabelTable, merge_label_tables
from milrun.data.bag_table.selection import (
    cells_in,
    checked,
    matched,
    meeting,
    mismatch_problem,
    with_targets,
    without,
)
from milrun.data.bag_table.table import PART, BagTable
from milrun.data.cells import value_of_each
from milrun.data.conditions import Condition
from milrun.data.headers import is_position, split_list
from milrun.data.instances import Instances
from milrun.data.journal import Journal
from milrun.data.raw_data import RawData
from milrun.data.read.cohorts import RawFiles
from milrun.data.read.folders import Listing
from milrun.data.read.reading import quoted
from milrun.data.read.table import RawTable
from milrun.data.schema import BAG_ROLES, Columns
from milrun.data.spec import Column, DataSpec, option


class UnrelatedTableError(UserError):
    """A label table has a row for none of a file's bags, so it may be meant for other data."""


@dataclass(frozen=True)
class Matching:
    """How bags and the rows of a label table must match."""

    target: Column | None  # The label table's column in which each bag needs a row. None if none needs one.
    needs_no_bag: Callable[[str], object]  # Tells the rows that are for other bags, by their key.


@dataclass(frozen=True, eq=False)
class Opened:
    """The data's columns, which roles can now be given to."""

    raw: RawData
    table: RawTable
    labels: LabelTable | None
    conditions: list[Condition]  # Those of --where that are still to be applied.
    cohort: tuple[BagTable, RawFiles] | None = None


@dataclass(frozen=True, eq=False)
class Gathered:
    instances: Instances
    bags: BagTable
    instance_filters: tuple[str, ...]  # The conditions that chose among instances.


def open_data(raw: RawData, spec: DataSpec, matching: Matching, journal: Journal) -> Opened:
    """Merge the label tables. Of a cohort, open the files that its tables and --where leave in use."""
    try:
        conditions = list(map(Condition.parse, spec.where))
    except UserError as error:
        raise journal.error(str(error), "--where") from error
    if not isinstance(raw.content, Listing):
        labels = merge_label_tables(raw.label_tables, spec, journal) if raw.label_tables else None
        return Opened(raw, raw.content, labels, conditions)
    journal.findings.extend(raw.content.findings)
    tables = [*filter(None, [raw.inner_table]), *raw.label_tables]
    bags, labels = cohort_table(raw.content, tables, spec, matching.target, matching.needs_no_bag, journal)
    early = [condition for condition in conditions if bags.find(condition.column)]
    bags = meeting(bags, early, journal)
    if matching.target is not None:
        bags = matched(bags, spec.skip_unmatched, journal)
    if labels is not None and matching.target is not None and spec.skip_unmatched and spec.time is None:
        for header in [labels.headers[position] for position in labels.written.find(matching.target)[:1]]:
            bags = (
                bags
                if spec.targets
                else with_targets(bags, {header: cells_in(bags, header, GAP)}, True, journal)
            )
    bags, files = open_files(bags, raw.content, raw.options, spec.skip_unmatched, journal)
    return Opened(raw, files.table, labels, [c for c in conditions if c not in early], (bags, files))


def gather(
    opened: Opened,
    columns: Columns,
    spec: DataSpec,
    matching: Matching,
    journal: Journal,
    *,
    one_bag: bool = False,
    trained_filters: Sequence[str] | None = None,
) -> Gathered:
    """Give each row its bag, make the table of bags, and apply --where to both.

    With `one_bag`, a file with no bags' column is one bag. New bags have `trained_filters`: the conditions
    that chose the training instances. For them, another condition whose column is absent is passed over.
    """
    raw, table = opened.raw, opened.table
    if opened.cohort is None:
        names, owners = (
            ([raw.name], np.zeros(len(table), np.intp))
            if one_bag
            else name_parts(table, columns.bag, journal)
        )
        instances = Instances(table, owners)
    else:
        instances = Instances.of_files(opened.cohort[1], raw.cache, raw.cores)
    filters = [*map(Condition.parse, trained_filters or ())]
    filters += [
        c for c in opened.conditions if c not in filters and _chooses_instances(c, instances, opened.labels)
    ]
    instances = _filtered(instances, filters, journal)
    conditions = [condition for condition in opened.conditions if condition not in filters]
    wanted = _wanted_columns(
        instances, columns, replace(spec, where=tuple(c.text for c in conditions)), opened
    )
    if opened.cohort is None:
        bags = table_of_rows(instances, names, columns, wanted)
        if columns.bag is not None:
            check_reused_names(instances, columns, names, journal)
        if columns.bag is not None or one_bag:
            bags = with_name_columns(
                replace(bags, id_column=bags.id_column or "bag"), spec.columns_of_bags, journal
            )
        if opened.labels is not None:
            bags = _joined(bags, opened.labels, columns, spec, matching, journal)
    else:
        _refuse_several_bags_in_a_file(instances, columns)
        bags = with_file_columns(opened.cohort[0], instances, columns, wanted, journal)
    bags = meeting(bags, _applicable(conditions, bags, trained_filters is not None, journal), journal)
    if instances.kept is not None:
        emptied = np.isin(
            bags.cells(PART), np.flatnonzero(np.bincount(instances.all_owners, instances.kept) == 0)
        )
        titles = [quoted(bags.ids[bag]) for bag in np.flatnonzero(emptied[bags.firsts])]
        bags = without(bags, emptied, "Bags with no instance that meets --where", titles, journal)
    if matching.target is not None:
        bags = matched(bags, spec.skip_unmatched, journal)
    return Gathered(instances, bags, tuple(condition.text for condition in filters))


def _chooses_instances(condition: Condition, instances: Instances, labels: LabelTable | None) -> bool:
    """Whether its column is the data's own, and differs within a bag."""
    found = instances.headers.named(condition.column)
    if not found or (labels is not None and condition.column in labels.written):
        return False
    return value_of_each(instances.all_owners, _cells(condition, instances, found[0])) is None


def _cells(condition: Condition, instances: Instances, position: int) -> np.ndarray:
    is_numeric = condition.compares and instances.table.columns[position].kind == "number"
    return instances.column(position) if is_numeric else instances.text(position)


def _filtered(instances: Instances, filters: Sequence[Condition], journal: Journal) -> Instances:
    for condition in filters:
        if not (found := instances.headers.named(condition.column)):
            raise journal.error(
                f"the model was trained on the instances with {condition.text}, but there is no column "
                f"'{condition.column}' to choose these by. Add it."
            )
        cells = _cells(condition, instances, found[0])
        among = np.ones(len(cells), dtype=bool) if instances.kept is None else instances.kept
        instances = instances.keeping(checked(condition, cells, among, journal))
    if instances.kept is not None:
        given = " ".join(f"--where {condition.text}" for condition in filters)
        journal.note(
            "filtered", f"{given} keeps {instances.kept.sum():,} of {len(instances.kept):,} instances."
        )
    return instances


def _wanted_columns(instances: Instances, columns: Columns, spec: DataSpec, opened: Opened) -> set[int]:
    """The data's columns that the options need in the table of bags."""
    numbered = [] if opened.labels or opened.cohort else split_list([*spec.targets, *spec.covariates])
    selection = instances.headers.select(
        [*(c for c in spec.columns_of_bags if not is_position(c)), *numbered]
    )
    described = [p for p in selection.matched if not instances.table.columns[p].matrix]
    borrowed = [p for p, name in enumerate(columns.names) if name and name in spec.covariates]
    return {
        *selection.named,
        *described,
        *borrowed,
        *(columns.roles[r] for r in BAG_ROLES if r in columns.roles),
    }


def _joined(
    bags: BagTable, labels: LabelTable, columns: Columns, spec: DataSpec, matching: Matching, journal: Journal
) -> BagTable:
    targets = [columns.header(p) for role, p in columns.roles.items() if role not in ("bag", "group", "pool")]
    key = key_for_bags(labels, bags, targets, spec)
    joined = join_to_bags(bags, labels, key, matching.target, matching.needs_no_bag, journal)
    if any(map(key.find, labels.rows[key.header])):
        return joined
    problem = mismatch_problem(joined)
    if bags.id_column is None:
        problem = (
            f"no column is headed 'bag', so nothing says which rows of {labels.title} are whose. "
            f"Name the bags' column with {option('bag', 'COLUMN')}."
        )
    raise UnrelatedTableError(f"{journal.source}: {problem}")


def _refuse_several_bags_in_a_file(instances: Instances, columns: Columns) -> None:
    if columns.bag is None or instances.on_disk or instances.files is None:
        return
    cells, owners = instances.text(columns.bag), instances.owners
    for row in np.flatnonzero((cells[1:] != cells[:-1]) & (np.diff(owners) == 0))[:1]:
        raise UserError(
            f"{instances.files.titles[owners[row]]}: it holds several bags. In a folder, each file is one "
            "bag."
        )


def _applicable(
    conditions: list[Condition], bags: BagTable, lenient: bool, journal: Journal
) -> list[Condition]:
    for condition in (condition for condition in conditions if not bags.find(condition.column)):
        if not lenient:
            columns = bags.bag_columns()
            hint = (
                suggest(condition.column, columns)
                if len(columns) > 1
                else "Give a table that has it with --labels."
            )
            raise journal.error(
                f"There is no column '{condition.column}'. {hint}", f"--where {condition.text}"
            )
        journal.note(
            "option-unused", f"There is no such column, so --where {condition.text} is not used here."
        )
    return [condition for condition in conditions if bags.find(condition.column)]

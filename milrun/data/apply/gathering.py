"""From raw tables to the instances and the table of bags: opening, joining and filtering."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from milrun.core.errors import UserError, suggest
from milrun.core.vocabulary import GAP
from milrun.data.apply.guards import check_reused_names, refuse_several_bags_in_a_file
from milrun.data.apply.instance_filters import chooses_instances, filter_instances, keep_bags_with_instances
from milrun.data.bag_table import selection
from milrun.data.bag_table.bag_table import BagTable
from milrun.data.bag_table.building import parts_of_rows, table_of_rows, with_file_columns, with_name_columns
from milrun.data.bag_table.joining import JoinRule, join_to_bags
from milrun.data.bag_table.keys import key_for_bags
from milrun.data.bag_table.label_tables import LabelTable, merge_label_tables
from milrun.data.bag_table.opening import cohort_table, open_files
from milrun.data.conditions import ColumnCondition
from milrun.data.headers import split_list
from milrun.data.instance_rows import InstanceRows
from milrun.data.journal import Journal
from milrun.data.raw_data import RawData
from milrun.data.read.cohorts import RawFiles
from milrun.data.read.folders import Listing
from milrun.data.read.table import RawTable
from milrun.data.schema import BAG_ROLES, Columns
from milrun.data.spec import DataSpec, is_position, option

UNRELATED = "--labels is not used, as it has a row for none of these bags."


class UnrelatedTableError(UserError):
    """A label table has a row for none of a file's bags, so it may be meant for other data."""


@dataclass(frozen=True, eq=False)
class Opened:
    """The data's columns, to which roles can now be given."""

    raw: RawData
    table: RawTable
    labels: LabelTable | None
    rule: JoinRule
    conditions: list[ColumnCondition]  # Those of --where that are still to be applied.
    cohort: tuple[BagTable, RawFiles] | None = None  # If each bag has a file of its own.


@dataclass(frozen=True, eq=False)
class Gathered:
    """The instances, each with its bag, and the table of those bags."""

    raw: RawData
    labels: LabelTable | None
    columns: Columns
    instances: InstanceRows
    bags: BagTable
    instance_filters: tuple[str, ...]  # The conditions that chose among instances.

    @property
    def table(self) -> RawTable:
        return self.instances.table

    @property
    def may_have_target(self) -> bool:
        """Whether a column is the target already, or a label table or a cohort's files may have one."""
        return bool(self.bags.roles.keys() & {"label", "time"} or self.labels or self.instances.files)


def open_data(raw: RawData, spec: DataSpec, rule: JoinRule, journal: Journal) -> Opened:
    """Merge the label tables. Of a cohort, open only the files that its tables and --where leave in use."""
    try:
        conditions = list(map(ColumnCondition.parse, spec.where))
    except UserError as error:
        raise journal.error(str(error), "--where") from error
    if not isinstance(raw.content, Listing):
        labels = merge_label_tables(raw.label_tables, spec, journal) if raw.label_tables else None
        return Opened(raw, raw.content, labels, rule, conditions)
    journal.findings.extend(raw.content.findings)
    tables = raw.label_tables if raw.inner_table is None else (raw.inner_table, *raw.label_tables)
    bags, labels = cohort_table(raw.content, tables, spec, rule, journal)
    early = [condition for condition in conditions if bags.find(condition.column)]
    bags = _keep_usable(selection.keep_meeting(bags, early, journal), labels, spec, rule, journal)
    bags, files = open_files(bags, raw.content, raw.options, spec.skip_unmatched, journal)
    later = [condition for condition in conditions if condition not in early]
    return Opened(raw, files.table, labels, rule, later, (bags, files))


def gather(
    opened: Opened,
    columns: Columns,
    spec: DataSpec,
    journal: Journal,
    *,
    one_bag: bool = False,
    trained_filters: Sequence[str] | None = None,
) -> Gathered:
    """Give each row its bag, make the table of bags, and apply --where to both.

    With `one_bag`, a file with no bags' column is one bag. New bags have `trained_filters`, the conditions
    that chose the training instances. For them, a condition or a table that does not fit is passed over.
    """
    raw, table, labels, is_new = opened.raw, opened.table, opened.labels, trained_filters is not None
    if opened.cohort is not None:
        instances = InstanceRows.of_files(opened.cohort[1], raw.cache, raw.cores)
    elif one_bag:
        instances = InstanceRows(table, np.zeros(len(table), np.intp), [raw.name])
    else:
        instances = InstanceRows(table, *parts_of_rows(table, columns.bag, journal))
    repeated = list(map(ColumnCondition.parse, trained_filters or ()))
    added = [c for c in opened.conditions if c not in repeated and chooses_instances(c, instances, labels)]
    filters = repeated + added
    instances = filter_instances(instances, repeated, added, journal)
    conditions = [condition for condition in opened.conditions if condition not in filters]
    of_bags = replace(spec, where=tuple(condition.text for condition in conditions))
    wanted = _wanted_columns(instances, columns, labels, of_bags)
    if opened.cohort is not None:
        refuse_several_bags_in_a_file(instances, columns)
        bags = with_file_columns(opened.cohort[0], instances, columns, wanted, journal)
    else:
        bags = table_of_rows(instances, columns, wanted)
        if columns.bag is not None or one_bag:
            check_reused_names(instances, columns, journal)
            bags = with_name_columns(replace(bags, id_column=bags.id_column or "bag"), spec, journal)
        bags, labels = _joined(bags, opened, columns, spec, is_new, journal)
    bags = selection.keep_meeting(bags, _applicable(conditions, bags, is_new, journal), journal)
    bags = _keep_usable(bags, labels, spec, opened.rule, journal)
    bags = keep_bags_with_instances(bags, instances, repeated, added, spec, journal)
    return Gathered(raw, labels, columns, instances, bags, tuple(condition.text for condition in filters))


def _keep_usable(
    bags: BagTable, labels: LabelTable | None, spec: DataSpec, rule: JoinRule, journal: Journal
) -> BagTable:
    """The bags that have a row. Those with a plainly empty label are skipped now, before files are opened."""
    if labels is None or rule.target is None:
        return bags
    bags = selection.keep_matched(bags, spec.skip_unmatched, journal)
    found = labels.written.find(rule.target)
    if not found or not spec.skip_unmatched or spec.time is not None or spec.targets:
        return bags
    header = labels.headers[found[0]]
    return selection.keep_labelled(bags, {header: bags.holding(header, GAP)}, True, journal)


def _wanted_columns(
    instances: InstanceRows, columns: Columns, labels: LabelTable | None, spec: DataSpec
) -> set[int]:
    """The data's columns that the options need in the table of bags."""
    by_name = [column for column in spec.columns_of_bags if not is_position(column)]
    numbered = [] if labels or instances.files else split_list([*spec.targets, *spec.covariates])
    (named, matched, _), offered = instances.headers.select([*by_name, *numbered]), instances.table.columns
    # The gene TP53 stays a feature when a label table has a target of that name.
    elsewhere = {
        p for p in named if offered[p].hint == "feature" and labels and offered[p].name in labels.written
    }
    # In a new file with no header, a covariate's column goes by the header that it had in training.
    renamed = (
        p for p, name in enumerate(columns.names) if name != offered[p].name and name in spec.covariates
    )
    return {
        *(position for position in named if position not in elsewhere),
        *(position for position in matched if not offered[position].matrix),
        *renamed,
        *(position for role, position in columns.roles.items() if role in BAG_ROLES),
    }


def _joined(
    bags: BagTable, opened: Opened, columns: Columns, spec: DataSpec, is_new: bool, journal: Journal
) -> tuple[BagTable, LabelTable | None]:
    """Join the label table to the bags of one file, and give it back unless it names none of them."""
    if (labels := opened.labels) is None:
        return bags, None
    targets = [columns.header(p) for role, p in columns.roles.items() if role not in ("bag", "group", "pool")]
    key = key_for_bags(labels, bags, targets, spec)
    if any(map(key.find, labels.rows[key.header])):
        return join_to_bags(bags, labels, key, opened.rule, journal), labels
    if is_new:
        journal.note("option-unused", UNRELATED)
        return bags, None
    problem = (
        f"no column is headed 'bag', so nothing says which rows of {labels.title} are whose. Name the bags' "
        f"column with {option('bag', 'COLUMN')}."
    )
    if bags.id_column is not None:
        problem = selection.mismatch_problem(join_to_bags(bags, labels, key, opened.rule, journal))
    raise UnrelatedTableError(f"{journal.source}: {problem}")


def _applicable(
    conditions: list[ColumnCondition], bags: BagTable, is_new: bool, journal: Journal
) -> list[ColumnCondition]:
    """The conditions whose column the bags have. For training data, any other is an error."""
    for condition in conditions:
        if bags.find(condition.column):
            continue
        if not is_new:
            columns = bags.bag_columns()
            hint = suggest(condition.column, columns) if len(columns) > 1 else "Give its table with --labels."
            raise journal.error(
                f"There is no column '{condition.column}'. {hint}", f"--where {condition.text}"
            )
        journal.note(
            "option-unused", f"There is no such column, so --where {condition.text} is not used here."
        )
    return [condition for condition in conditions if bags.find(condition.column)]

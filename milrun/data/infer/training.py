"""Inferring the schema of training data. The data set is then made by the same steps as new bags are."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from milrun.core.errors import UserError
from milrun.data.apply.assembly import assemble
from milrun.data.apply.feature_values import keep_nonempty, plain_columns
from milrun.data.apply.gathering import UNRELATED, Gathered, UnrelatedTableError, gather, open_data
from milrun.data.apply.value_scale import check_transform, value_scale
from milrun.data.bag_table.bag_table import BagTable
from milrun.data.bag_table.joining import JoinRule
from milrun.data.bag_table.selection import keep_labelled, names_in, pool_bags, require_names
from milrun.data.dataset import BagTargets, Dataset
from milrun.data.headers import Headers, split_list
from milrun.data.infer.bag_roles import infer_bag_roles
from milrun.data.infer.covariate_choice import infer_covariates, refuse_constant_covariates
from milrun.data.infer.feature_choice import infer_features
from milrun.data.infer.file_roles import infer_columns, refuse_single_bag, refuse_unclear_instance_labels
from milrun.data.infer.recording import note_unused, record_schema
from milrun.data.infer.several_targets import keep_with_any_target, named_targets, target_columns
from milrun.data.infer.suspects import note_suspects, refuse_hidden_labels
from milrun.data.infer.target_choice import check_target_options, infer_gaps, infer_target
from milrun.data.infer.uci import refuse_other_layouts
from milrun.data.journal import Journal
from milrun.data.raw_data import RawData, read_options
from milrun.data.read.names import Finder
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawTable
from milrun.data.schema import Schema
from milrun.data.spec import DataSpec

# The options that hold for new bags too. Label tables, conditions on bags and silences are this data's alone.
_REMEMBERED = (
    "bag", "label", "group", "drop", "pool", "coords", "instance_label", "time", "event", "censored",
    "keep_empty", "features", "classes", "transform", "neighbours",
)  # fmt: skip


@dataclass(frozen=True)
class Purpose:
    """What the caller can do without, or knows of other data."""

    needs_target: bool = True
    optional: Collection[str] = ()  # The options that may name a column which this data lacks.
    is_tested: Finder = lambda _: []  # Tells the rows of a label table that are a test set's.


def dataset_of(name: str, table: RawTable, spec: DataSpec) -> Dataset:
    """Make the labelled bags in one table."""
    return infer_dataset(RawData(name, table, read_options(spec)), spec, Purpose())


def infer_dataset(raw: RawData, spec: DataSpec, purpose: Purpose) -> Dataset:
    """Make every guess that the options leave open, and give the bags with the schema that records them."""
    try:
        return _infer(raw, spec, purpose, Journal(spec.path))
    except UnrelatedTableError:
        # One command's options serve all its data, so the table may be meant for another data set.
        journal = Journal(spec.path)
        journal.note("option-unused", UNRELATED)
        with suppress(UserError):
            return _infer(replace(raw, label_tables=()), spec.without(["labels"]), purpose, journal)
        raise


def _infer(raw: RawData, spec: DataSpec, purpose: Purpose, journal: Journal) -> Dataset:
    check_target_options(spec, journal)
    schema = Schema((), False, options={name: spec.given[name] for name in _REMEMBERED if name in spec.given})

    # Which column is what.
    data = _gathered(raw, spec, purpose, journal)
    data = replace(data, bags=infer_bag_roles(data, spec, purpose.needs_target, journal))
    targets = target_columns(data, spec)
    if targets:
        data = replace(data, bags=data.bags.without_role("label"))
    schema = replace(schema, covariates=infer_covariates(data, targets, spec, journal))
    targets = {header: is_named for header, is_named in targets.items() if header not in schema.covariates}
    features = infer_features(data, [*schema.covariates, *targets], spec, journal)
    note_suspects(data, features, spec, journal)
    scale = value_scale(data.table, plain_columns(features.picks), spec.transform)
    check_transform(scale, spec.transform, journal)
    if not purpose.needs_target:
        refuse_hidden_labels(data, features, spec, journal)

    # Which bags are used, and what is to be predicted of them.
    bags, values = data.bags, BagTargets()
    if targets:
        bags = keep_with_any_target(schema, bags, targets, spec, journal)
    elif purpose.needs_target:
        bags = keep_labelled(bags, infer_gaps(schema, bags, spec, journal), spec.skip_unmatched, journal)
    bags = keep_nonempty(bags, data.instances, features.picks, spec, journal)
    data = replace(data, bags=_pool_if_asked(bags, journal))
    if purpose.needs_target and not targets:
        schema, values = infer_target(schema, data.bags, spec, journal)

    # The record of it all, and the bags themselves.
    refuse_unclear_instance_labels(data, schema, spec, journal)
    schema = record_schema(replace(schema, value_scale=scale), data, features, targets, spec)
    note_unused(schema, data, features, journal)
    named = named_targets(schema, data.bags, targets, spec, journal)
    dataset = replace(assemble(data, schema, features.picks, values, spec, journal), named_targets=named)
    refuse_constant_covariates(dataset, journal)
    return dataset.for_target(list(targets)[-1]) if targets and spec.label is not None else dataset


def _gathered(raw: RawData, spec: DataSpec, purpose: Purpose, journal: Journal) -> Gathered:
    for table in (raw.inner_table, *raw.label_tables):
        if table is not None and not len(table):
            raise table.error("it has no rows of data.")
    target = next(iter(split_list([spec.time])), None) or spec.label or "label"
    opened = open_data(raw, spec, JoinRule(target, purpose.is_tested), journal)
    table, is_cohort = opened.table, opened.cohort is not None
    refuse_other_layouts(table, spec, purpose.needs_target)
    elsewhere = Headers(()) if opened.labels is None else opened.labels.written
    columns = infer_columns(table, spec, elsewhere, purpose.optional, journal, one_bag_each=is_cohort)
    one_bag = table.one_bag and columns.bag is None and not is_cohort
    if one_bag and purpose.needs_target:
        refuse_single_bag(table)
    data = gather(opened, columns, spec, journal, one_bag=one_bag)
    _warn_of_tested_names(data.bags, purpose.is_tested, journal)
    return data


def _warn_of_tested_names(bags: BagTable, is_tested: Finder, journal: Journal) -> None:
    if bags.key_column is None:
        return
    if both := [quoted(cell) for cell in dict.fromkeys(bags.cells(bags.key_column)) if is_tested(cell)]:
        journal.warn(
            "names-reused",
            f"Bags here and in the test set have the same names: {listed(both)}. Unless the test set has "
            f"labels of its own, one row of {bags.origins[bags.key_column].source} labels both.",
        )


def _pool_if_asked(bags: BagTable, journal: Journal) -> BagTable:
    for role in ("pool", "group"):
        if role in bags.roles:
            require_names(bags, role)
    return pool_bags(bags, names_in(bags, "pool", journal), journal) if "pool" in bags.roles else bags

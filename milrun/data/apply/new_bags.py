"""Reading new bags, or a test set, by a schema. This is the one path for the command line and for Python."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from milrun.core.class_order import find_class
from milrun.core.errors import UserError, suggest
from milrun.core.vocabulary import GAP, LIKELY_GAP
from milrun.data.apply.assembly import assemble
from milrun.data.apply.feature_matching import match_features
from milrun.data.apply.feature_values import keep_nonempty, plain_columns
from milrun.data.apply.gathering import gather, open_data
from milrun.data.apply.guards import refuse_unnamed_bags
from milrun.data.apply.label_choice import with_fitting_table
from milrun.data.apply.role_matching import find_bag_roles, find_columns, note_other_target
from milrun.data.apply.target_values import NO_NUMBER, bag_targets, target_gaps
from milrun.data.apply.value_scale import check_against_trained_scale, value_scale
from milrun.data.bag_table.bag_table import MISMATCH, TITLE, BagTable
from milrun.data.bag_table.joining import JoinRule
from milrun.data.bag_table.selection import keep_labelled, names_in, pool_bags, require_names
from milrun.data.dataset import BagTargets, Dataset
from milrun.data.headers import Headers
from milrun.data.journal import Journal
from milrun.data.raw_data import RawData
from milrun.data.read.declarations import check_against_training
from milrun.data.read.names import name_key
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawTable
from milrun.data.schema import BAG_ROLES, Columns, Schema
from milrun.data.spec import DataSpec, flag, is_position, option


def apply_schema(
    schema: Schema,
    raw: RawData,
    given: DataSpec,
    journal: Journal,
    *,
    labelled: bool = False,
    instance_columns: Sequence[str] = (),
) -> Dataset:
    """Read bags as the training data was read. `given` has the user's options, which add to the schema's.

    If they are `labelled`, each bag needs a target. Otherwise a fault in the targets only leaves them unused.
    """
    spec = schema.spec_for(given)
    _refuse_other_options(schema, given, journal)
    # A label table may well have the training bags' rows too, so no row needs a bag.
    rule = JoinRule((spec.time or spec.label or "label") if labelled else None, lambda _: True)
    opened = open_data(with_fitting_table(schema, raw, spec, journal), spec, rule, journal)
    table, is_cohort = opened.table, opened.cohort is not None
    check_against_training(schema.declared, table.declared, table.reading)
    _check_compensation(schema, table, journal)
    columns = find_columns(schema, table, spec, journal, one_bag_each=is_cohort)
    taken = Headers(columns.names, numbered=0).select([*spec.columns_of_bags, *schema.roles.values()]).named
    picks = match_features(schema, table, columns, taken, journal)
    check_against_trained_scale(value_scale(table, plain_columns(picks), spec.transform), schema, journal)
    one_bag = not is_cohort and columns.bag is None and _is_one_bag(schema, table, columns, given, journal)
    if not is_cohort and columns.bag is None and not table.one_bag:
        used = {*taken, *(pick.position for pick in picks)}
        refuse_unnamed_bags(table, columns, used, may_be_one_bag=not schema.plain_samples)
    data = gather(opened, columns, spec, journal, one_bag=one_bag, trained_filters=schema.instance_filters)
    bags = find_bag_roles(schema, data.bags, data.labels, columns, spec, journal)
    if labelled:
        bags = keep_labelled(bags, target_gaps(schema, bags, spec), spec.skip_unmatched, journal)
    bags = keep_nonempty(bags, data.instances, picks, spec, journal)
    bags = _pool_as_trained(schema, bags, spec, labelled, journal)
    targets = (bag_targets if labelled else _optional_targets)(schema, bags, spec, journal)
    if len(targets.codes) or targets.measured is not None:
        note_other_target(schema, bags, labelled, journal)
    if "group" in bags.roles and (bags.cells(bags.roles["group"]) == "").any():
        bags = bags.without_role("group")
    return assemble(replace(data, bags=bags), schema, picks, targets, spec, journal, instance_columns)


def _refuse_other_options(schema: Schema, given: DataSpec, journal: Journal) -> None:
    """Refuse an option that would make other features or classes than the model learnt."""
    for name in ("transform", "neighbours"):
        if (value := getattr(given, name)) not in (None, trained := schema.options.get(name)):
            had = f"with {flag(name)} {trained}, and repeats that" if trained else f"without {flag(name)}"
            raise journal.error(f"the model was trained {had}. Leave out {flag(name)} {value}.")
    if given.positive is not None and len(schema.classes) > 1:
        with suppress(UserError):
            if len(schema.classes) == 2 and find_class(given.positive, schema.classes) == schema.classes[1]:
                return
        raise journal.error(
            f"the model's classes are {listed(map(quoted, schema.classes))}, and training settled which is "
            f"positive. Leave out --positive {given.positive}, or train the model again with it."
        )


def _check_compensation(schema: Schema, table: RawTable, journal: Journal) -> None:
    """Warn if the training data was compensated and these are no .fcs files, whose reader alone can do it."""
    if schema.settings.get("compensate") and "compensate" not in table.settings:
        journal.warn(
            "not-compensated",
            "The model learnt from compensated values, but these bags have no spillover matrix and are read "
            "as they are. Unless they were exported with compensation, give their .fcs files.",
        )


def _is_one_bag(schema: Schema, table: RawTable, columns: Columns, given: DataSpec, journal: Journal) -> bool:
    """Whether a file with no bags' column is one bag. Otherwise each of its rows is."""
    is_slide = bool(table.columns[0].matrix) and columns.x is not None and not schema.plain_samples
    if not table.one_bag and not is_slide:
        is_needed = given.bag is not None and not is_position(given.bag) and not given.labels
        if is_needed and (schema.plain_samples or not journal.for_saved_model):
            hint = suggest(given.bag, filter(None, columns.names)) if columns.named else "It has no header."
            raise journal.error(f"there is no column '{given.bag}' for --bag. {hint}")
        # Rows with different labels or patients are no one bag.
        differ = any(len(set(table.text(p))) > 1 for role, p in columns.roles.items() if role in BAG_ROLES)
        if schema.plain_samples or differ:
            journal.note("plain-samples", "There is no bag column, so each row is a sample of its own.")
            return False
        if (
            not journal.for_saved_model
        ):  # Beside the training data, released programs rely on a bag for each row.
            journal.warn(
                "plain-samples",
                "There is no bag column, so each row is predicted alone, though the training data has bags. "
                "If the file is one bag, put it in a folder or give it a column headed bag.",
            )
            return False
    text = (
        "There is no bag column, so the file is one bag. If it holds several, name their column with --bag."
    )
    journal.note("one-bag", text)
    return True


def _pool_as_trained(
    schema: Schema, bags: BagTable, spec: DataSpec, labelled: bool, journal: Journal
) -> BagTable:
    """Pool the bags as in training. Those that cannot be are predicted alone, but refused in a test set."""
    if "pool" not in bags.roles or bags.holding(bags.roles["pool"], GAP).all():
        wanted = schema.pool or spec.pool
        if wanted is not None and name_key(str(wanted)) != name_key(bags.id_column or ""):
            problem = (
                f"no column '{wanted}' says which bags belong together, so they cannot be pooled as in "
                f"training. Give a table that has it with {option('labels', 'FILE')}."
            )
            if labelled:
                raise journal.error(problem)
            journal.warn("not-pooled", f"Each bag is predicted alone: {problem}")
        return bags.without_role("pool")
    if labelled:
        require_names(bags, "pool")
    pairs = list(zip(bags.ids, names_in(bags, "pool", journal), strict=True))
    if alone := [quoted(bag) for bag, pool in pairs if pool in LIKELY_GAP]:
        text = f"Not pooled, as column '{bags.roles['pool']}' has nothing for them: {listed(alone)}."
        journal.warn("not-pooled", text)
    return pool_bags(bags, [bag if pool in LIKELY_GAP else pool for bag, pool in pairs], journal)


def _optional_targets(schema: Schema, bags: BagTable, spec: DataSpec, journal: Journal) -> BagTargets:
    """The targets, if every bag has a sound one."""
    for header, gaps in target_gaps(schema, bags, spec).items():
        if len(lost := np.flatnonzero(gaps & (bags.cells(MISMATCH) != ""))):
            source, titles = bags.origins[header].source, listed(bags.cells(TITLE)[lost])
            journal.note("labels-unused", f"The labels are not used, as {source} has no row for {titles}.")
        elif gaps.any() and not gaps.all():
            place, cell = bags.locate(header, int(gaps.argmax())), bags.cells(header)[gaps.argmax()]
            held = "none" if cell in NO_NUMBER else f"{quoted(cell)}, which is none of the model's targets"
            journal.note("labels-unused", f"The labels are not used, as {place} has {held}.")
        if gaps.any():
            return BagTargets()
    try:
        return bag_targets(schema, bags, spec, journal)
    except UserError as error:
        journal.note("labels-unused", f"The labels are not used. {error}")
        return BagTargets()

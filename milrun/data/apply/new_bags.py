"""Reading new bags, or a test set, by a schema. This is the one path for the command line and for Python."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from milrun.core.class_order import find_class
from milrun.core.errors import UserError, suggest
from milrun.core.vocabulary import GAP, LIKELY_GAP
from milrun.data.apply.assembly import assemble, with_instances
from milrun.data.apply.features import Remedies, match_features
from milrun.data.apply.gathering import Matching, UnrelatedTableError, gather, open_data
from milrun.data.apply.guards import refuse_unnamed_bags
from milrun.data.apply.roles import BagRoles, find_bag_roles, find_columns, with_one_time_column
from milrun.data.apply.targets import bag_targets, target_gaps, target_headers
from milrun.data.bag_table.cohorts import cohort_table
from milrun.data.bag_table.selection import cells_in, names_in, pooled, require_names, with_targets
from milrun.data.bag_table.table import MISMATCH, PART, TITLE, BagTable
from milrun.data.cells import label_key
from milrun.data.dataset import BagTargets, Dataset
from milrun.data.headers import Headers, is_position
from milrun.data.journal import Journal
from milrun.data.raw_data import RawData
from milrun.data.read.declarations import check_against_training
from milrun.data.read.folders import Listing
from milrun.data.read.names import name_key
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawTable
from milrun.data.schema import BAG_ROLES, Columns, Schema
from milrun.data.spec import DataSpec, flag, option


def apply_schema(
    schema: Schema,
    raw: RawData,
    given: DataSpec,
    remedies: Remedies,
    *,
    labelled: bool = False,
    instance_columns: Sequence[str] = (),
) -> Dataset:
    """Read bags as the training data was read. `given` has the user's options, which add to the schema's.

    If they are `labelled`, each bag needs a target. Otherwise a fault in the targets only leaves them unused.
    """
    spec, journal = schema.spec_for(given), Journal(given.path)
    _refuse_other_options(schema, given, journal)
    raw = _with_fitting_table(schema, raw, spec, journal)
    try:
        return _apply(
            schema,
            raw,
            spec,
            given,
            remedies,
            labelled,
            instance_columns,
            replace(journal, findings=[*journal.findings]),
        )
    except UnrelatedTableError:
        journal.note("option-unused", "--labels is not used, as it has a row for none of these bags.")
        raw, spec = replace(raw, label_tables=()), spec.without(["labels"])
        return _apply(schema, raw, spec, given, remedies, labelled, instance_columns, journal)


def _apply(
    schema: Schema,
    raw: RawData,
    spec: DataSpec,
    given: DataSpec,
    remedies: Remedies,
    labelled: bool,
    instance_columns: Sequence[str],
    journal: Journal,
) -> Dataset:
    target = spec.time or spec.label or schema.roles.get("label", "label")
    # A label table may well have the training bags' rows too, so no row needs a bag.
    matching = Matching(target if labelled else None, lambda _: True)
    opened = open_data(raw, spec, matching, journal)
    table, is_cohort = opened.table, opened.cohort is not None
    _check_declarations(schema, table, journal)
    columns = find_columns(schema, table, spec, one_bag_each=is_cohort)
    taken = Headers(columns.names, numbered=0).select([*spec.columns_of_bags, *schema.roles.values()]).named
    picks = match_features(schema, table, columns, taken, remedies, journal)
    one_bag = False
    if not is_cohort and columns.bag is None:
        one_bag = _is_one_bag(schema, table, columns, given, remedies.saved, journal)
        if not table.one_bag:
            used = {*taken, *columns.roles.values(), *(pick.position for pick in picks)}
            refuse_unnamed_bags(table, columns, used, may_be_one_bag=not schema.plain_samples)
    elif not is_cohort:
        _note_other_bag_column(spec, table, columns, journal)
    gathered = gather(
        opened, columns, spec, matching, journal, one_bag=one_bag, trained_filters=schema.instance_filters
    )
    roles = find_bag_roles(
        schema, gathered.bags, opened.labels, None if is_cohort else columns, spec, journal
    )
    bags = with_one_time_column(gathered.bags, roles)
    if labelled:
        bags = with_targets(bags, target_gaps(schema, bags, roles, spec), spec.skip_unmatched, journal)
    bags = _pooled(
        schema, with_instances(bags, gathered.instances, picks, spec, journal), roles, spec, labelled, journal
    )
    targets = (
        bag_targets(schema, bags, roles, spec, journal)
        if labelled
        else _any_targets(schema, bags, roles, spec, journal)
    )
    if "group" in roles and (bags.cells(roles["group"]) == "").any():
        del roles["group"]
    if not bags.is_pooled:
        roles.pop("pool", None)
    return assemble(
        raw,
        schema,
        gathered.instances,
        columns,
        picks,
        bags,
        roles,
        targets,
        spec,
        journal,
        remedies,
        instance_columns,
    )


def _refuse_other_options(schema: Schema, given: DataSpec, journal: Journal) -> None:
    """An option that would make other features or classes than the model learnt cannot be obeyed."""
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


def _check_declarations(schema: Schema, table: RawTable, journal: Journal) -> None:
    check_against_training(schema.declared, table.declared, table.reading)
    # A tile has twice the pixels at twice the magnification, so sizes are compared in microns if they can be.
    both = (schema.declared, table.declared)
    if (
        all("patch_size" in declared for declared in both)
        and len({declared.get("units") for declared in both}) == 1
    ):
        in_microns = all("mpp" in declared for declared in both)
        trained, new = (declared["patch_size"] * (declared["mpp"] if in_microns else 1) for declared in both)
        if not np.isclose(trained, new, rtol=0.2) and "recipe" not in table.declared:
            unit = (
                "microns" if in_microns or table.declared.get("units") == "um" else "pixels of the full scan"
            )
            text = f"These files' tiles are {new:g} {unit} wide, and the training data's were {trained:g}."
            journal.warn("tile-size", f"{text} Check that both were cut at one size and magnification.")


def _with_fitting_table(schema: Schema, raw: RawData, spec: DataSpec, journal: Journal) -> RawData:
    """Choose between a folder's own table and the given ones, which are often the training bags'."""
    if not isinstance(raw.content, Listing) or raw.content.is_list:
        return raw
    inner = () if raw.inner_table is None else (raw.inner_table,)
    inside, outside = (
        _targets_by_file(schema, raw.content, tables, spec) for tables in (inner, raw.label_tables)
    )
    if inside is not None and outside is not None:
        if any(inside.get(file, target) != target for file, target in outside.items()):
            given = listed(table.source for table in raw.label_tables)
            text = f"The labels are taken from {inner[0].source}. Those in {given} differ, and are not used."
            journal.warn("columns-differ", text)
            outside = None
        elif len(outside) < len(inside):
            outside = None
    if outside is not None:
        return replace(raw, inner_table=None)
    return replace(raw, label_tables=(), inner_table=None if inside is None else raw.inner_table)


def _targets_by_file(
    schema: Schema, listing: Listing, tables: Sequence[RawTable], spec: DataSpec
) -> dict[int, list[float | str]] | None:
    """The targets that these tables give the files, or None if they have a row for none of them."""
    if not tables:
        return None
    journal = Journal(spec.path)
    bags, labels = cohort_table(listing, tables, spec, None, lambda _: True, journal)
    if (bags.cells(MISMATCH) != "").all():
        return None
    roles = find_bag_roles(schema, bags, labels, None, spec, journal)
    bags = with_one_time_column(bags, roles)
    rows = zip(bags.cells(PART), *map(bags.cells, target_headers(schema.task, roles).values()), strict=True)
    return {part: list(map(label_key, target)) for part, *target in rows if target and all(target)}


def _is_one_bag(
    schema: Schema, table: RawTable, columns: Columns, given: DataSpec, saved: bool, journal: Journal
) -> bool:
    """Whether a file with no bags' column is one bag. Otherwise each of its rows is."""
    headers = Headers.of(table)
    has_positions = table.columns[0].matrix and columns.x is not None
    if table.one_bag or (not schema.plain_samples and has_positions):
        is_one = True
    elif (
        given.bag is not None
        and not is_position(given.bag)
        and (schema.plain_samples or not saved)
        and not given.labels
    ):
        hint = suggest(given.bag, filter(None, headers.names)) if any(headers.names) else "It has no header."
        raise journal.error(f"there is no column '{given.bag}' for --bag. {hint}")
    # Rows with different labels or patients are no one bag.
    elif schema.plain_samples or any(
        len(set(table.text(p))) > 1 for r, p in columns.roles.items() if r in BAG_ROLES
    ):
        journal.note("plain-samples", "There is no bag column, so each row is a sample of its own.")
        is_one = False
    elif not (is_one := saved):  # Beside the training data, programs rely on a bag for each row.
        journal.warn(
            "plain-samples",
            "There is no bag column, so each row is predicted alone, though the training data has bags. "
            "If the file is one bag, put it in a folder or give it a column headed bag.",
        )
    if is_one:
        journal.note(
            "one-bag",
            "There is no bag column, so the file is one bag. If it holds several, name their column with "
            "--bag.",
        )
    return is_one


def _note_other_bag_column(spec: DataSpec, table: RawTable, columns: Columns, journal: Journal) -> None:
    found = "" if columns.bag is None else table.columns[columns.bag].name
    if (
        found
        and spec.bag is not None
        and not is_position(spec.bag)
        and name_key(str(spec.bag)) != name_key(found)
    ):
        journal.note(
            "column-chosen", f"There is no column '{spec.bag}', so the bags are named in '{found}'.", found
        )


def _pooled(
    schema: Schema, bags: BagTable, roles: BagRoles, spec: DataSpec, labelled: bool, journal: Journal
) -> BagTable:
    """Unless they are a test set, bags that cannot be pooled as in training are predicted alone."""
    header = roles.get("pool")
    if header is None or cells_in(bags, header, GAP).all():
        if (wanted := schema.pool or spec.pool) is None or name_key(str(wanted)) == name_key(
            bags.id_column or ""
        ):
            return bags
        problem = (
            f"no column '{wanted}' says which bags belong together, so they cannot be pooled as in training. "
            f"Give a table that has it with {option('labels', 'FILE')}."
        )
        if labelled:
            raise journal.error(problem)
        journal.warn("not-pooled", f"Each bag is predicted alone: {problem}")
        return bags
    if labelled:
        require_names(bags, header, "pool")
    names = names_in(bags, header, "pool", journal)
    if alone := [quoted(bag) for bag, name in zip(bags.ids, names, strict=True) if name in LIKELY_GAP]:
        journal.warn("not-pooled", f"Not pooled, as column '{header}' has nothing for them: {listed(alone)}.")
    return pooled(
        bags,
        header,
        [bag if name in LIKELY_GAP else name for bag, name in zip(bags.ids, names, strict=True)],
        journal,
    )


def _any_targets(
    schema: Schema, bags: BagTable, roles: BagRoles, spec: DataSpec, journal: Journal
) -> BagTargets:
    """The targets, if every bag has a sound one."""
    for header, gaps in target_gaps(schema, bags, roles, spec).items():
        if gaps.any():
            if len(lost := np.flatnonzero(gaps & (bags.cells(MISMATCH) != ""))):
                source, titles = bags.origins[header].source, listed(bags.cells(TITLE)[lost])
                journal.note(
                    "labels-unused", f"The labels are not used, as {source} has no row for {titles}."
                )
            elif not gaps.all():
                place = bags.locate(header, int(gaps.argmax()))
                journal.note("labels-unused", f"The labels are not used, as {place} has none.")
            return BagTargets()
    try:
        return bag_targets(schema, bags, roles, spec, journal)
    except UserError as error:
        journal.note("labels-unused", f"The labels are not used. {error}")
        return BagTargets()

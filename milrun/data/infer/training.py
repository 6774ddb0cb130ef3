"""Inferring the schema of training data. The data set is then made by the same steps as new bags are."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from milrun.core.errors import UserError
from milrun.core.findings import noted, unsilenced
from milrun.core.vocabulary import IMAGE, INSTANCE_NAME
from milrun.data.apply.annotations import telling_labels, unclear_labels
from milrun.data.apply.assembly import assemble, with_instances
from milrun.data.apply.features import Remedies
from milrun.data.apply.gathering import Gathered, Matching, Opened, UnrelatedTableError, gather, open_data
from milrun.data.apply.guards import refuse_unnamed_bags
from milrun.data.apply.roles import with_one_time_column
from milrun.data.bag_table.selection import NO_TARGET, names_in, pooled, require_names, with_targets, without
from milrun.data.bag_table.table import BAG, BagTable
from milrun.data.cells import value_of_each
from milrun.data.dataset import BagTargets, Dataset, NamedTarget
from milrun.data.headers import Headers, split_list
from milrun.data.infer.bag_roles import (
    check_rival_columns,
    covariate_kind,
    guess_label,
    infer_bag_roles,
    named_columns,
    no_label,
)
from milrun.data.infer.column_roles import column_roles, note_unused
from milrun.data.infer.columns import infer_columns
from milrun.data.infer.features import (
    TARGETS,
    FeatureChoice,
    infer_features,
    note_suspects,
    refuse_hidden_labels,
)
from milrun.data.infer.targets import check_target_options, infer_gaps, infer_target
from milrun.data.infer.uci import refuse_other_layouts
from milrun.data.instances import Instances
from milrun.data.journal import Journal
from milrun.data.raw_data import RawData, read_options
from milrun.data.read.folders import Listing
from milrun.data.read.names import Finder, name_key
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawTable
from milrun.data.schema import Columns, Schema
from milrun.data.spec import DataSpec, option
from milrun.data.transforms import parse_transform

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
    is_tested: Finder | None = None  # Tells the rows of a label table that are a test set's.


def dataset_of(name: str, table: RawTable, spec: DataSpec) -> Dataset:
    """Make the labelled bags in one table."""
    return infer_dataset(RawData(name, table, read_options(spec)), spec, Purpose())


def infer_dataset(raw: RawData, spec: DataSpec, purpose: Purpose) -> Dataset:
    """Make every guess that the options leave open, and give the bags with the schema that records them."""
    try:
        return _infer(raw, spec, purpose, Journal(spec.path))
    except UnrelatedTableError:
        # One command's options serve all its data, so the table may be meant for another data set.
        unused = noted("option-unused", "--labels is not used, as it has a row for none of these bags.")
        with suppress(UserError):
            alone = _infer(
                replace(raw, label_tables=()), spec.without(["labels"]), purpose, Journal(spec.path, [unused])
            )
            return replace(alone, spec=spec)
        raise


def _infer(raw: RawData, spec: DataSpec, purpose: Purpose, journal: Journal) -> Dataset:
    check_target_options(spec, journal)
    opened, columns, gathered = _gather(raw, spec, purpose, journal)
    instances, bags = gathered.instances, gathered.bags
    roles = _roles(opened, columns, bags, spec, purpose, journal)
    bags = with_one_time_column(bags, roles)
    targets = named_columns(
        split_list(spec.targets, bags.origins), "targets", bags, opened.labels, opened.table
    )
    if targets and "label" in roles:
        targets[roles.pop("label")] = True
    schema = Schema((), False, roles=roles, options={k: v for k, v in spec.given.items() if k in _REMEMBERED})
    schema = _with_covariates(schema, opened, bags, targets, spec, journal)
    targets = {h: named for h, named in targets.items() if named or h not in _in_use(schema, bags)}
    choice = _choose_features(schema, instances, columns, bags, targets, spec, purpose, journal)
    has_target = purpose.needs_target and not targets
    if has_target:
        bags = with_targets(bags, infer_gaps(schema, bags, spec, journal), spec.skip_unmatched, journal)
    elif purpose.needs_target:
        bags = _with_any_target(schema, bags, targets, spec, journal)
    schema, bags = _pooled(schema, with_instances(bags, instances, choice.picks, spec, journal), journal)
    values = BagTargets()
    if has_target:
        schema, values = infer_target(schema, bags, spec, journal)
    _check_instance_labels(schema, instances, columns, spec, journal)
    roles = dict(schema.roles)
    schema = _completed(schema, opened, gathered, columns, choice, bags, spec)
    schema = replace(
        schema, column_roles=column_roles(schema, instances, columns, choice, bags, targets, spec)
    )
    note_unused(schema, instances, columns, choice, bags, journal)
    named = _named_targets(schema, bags, targets, spec, journal) if purpose.needs_target else {}
    data = assemble(
        raw, schema, instances, columns, choice.picks, bags, roles, values, spec, journal, Remedies()
    )
    _refuse_constant_covariates(data, journal)
    # Reading the features can still decide the decimal mark.
    data = replace(data, schema=replace(schema, settings=dict(opened.table.settings)), named_targets=named)
    return (
        data.for_target(list(targets)[-1] if spec.label not in named else str(spec.label))
        if named and spec.label is not None
        else data
    )


def _gather(
    raw: RawData, spec: DataSpec, purpose: Purpose, journal: Journal
) -> tuple[Opened, Columns, Gathered]:
    for table in filter(
        lambda table: table is not None and not len(table), (raw.inner_table, *raw.label_tables)
    ):
        raise table.error("it has no rows of data.")  # type: ignore[union-attr]
    target = next(iter(split_list([spec.time])), None) or spec.label or "label"
    matching = Matching(target, purpose.is_tested or (lambda _: False))
    opened = open_data(raw, spec, matching, journal)
    table, is_cohort = opened.table, opened.cohort is not None
    refuse_other_layouts(table, spec, purpose.needs_target)
    elsewhere = opened.labels.written if opened.labels else Headers(())
    columns = infer_columns(table, spec, elsewhere, purpose.optional, journal, one_bag_each=is_cohort)
    one_bag = not is_cohort and columns.bag is None and table.one_bag
    if one_bag and purpose.needs_target and "bag" not in purpose.optional:
        raise table.error(_one_bag_problem(table))
    gathered = gather(opened, columns, spec, matching, journal, one_bag=one_bag)
    if purpose.is_tested is not None:
        _warn_of_tested_names(gathered.bags, purpose.is_tested, journal)
    return opened, columns, gathered


def _one_bag_problem(table: RawTable) -> str:
    if described := [quoted(c.name) for c in table.columns if c.hint == "aside" and c.kind != "number"]:
        return (
            f"it has no column 'bag', so it would be one bag. Name each instance's bag with "
            f"{option('bag', 'COLUMN')}. Its columns of text are {listed(described, 12)}."
        )
    return (
        "it holds one bag, and learning needs several. Give the folder that has a file for each bag, and a "
        f"table of their labels with {option('labels', 'FILE')}. If it holds several, name their column "
        "with --bag."
    )


def _warn_of_tested_names(bags: BagTable, is_tested: Finder, journal: Journal) -> None:
    key = bags.key_column
    if key and (both := [quoted(cell) for cell in dict.fromkeys(bags.cells(key)) if is_tested(cell)]):
        journal.warn(
            "names-reused",
            f"Bags here and in the test set have the same names: {listed(both)}. Unless the test set has "
            f"labels of its own, one row of {bags.origins[key].source} labels both.",
        )


def _roles(
    opened: Opened, columns: Columns, bags: BagTable, spec: DataSpec, purpose: Purpose, journal: Journal
) -> dict[str, str]:
    roles = infer_bag_roles(bags, opened.labels, opened.table, columns, spec, journal)
    if purpose.needs_target and not spec.targets and not {"label", "time"} & roles.keys():
        if header := guess_label(bags, opened.labels, roles, spec, journal):
            roles["label"] = header
        elif opened.labels is None and isinstance(listing := opened.raw.content, Listing):
            inner = sorted(path.name for path in listing.root.glob("[!.]*") if path.is_dir())
            hint = f" If the bags are in a subfolder ({listed(inner)}), give its path." if inner else ""
            raise journal.error(
                f"a folder of bags needs a table of their labels: give it with {option('labels', 'FILE')}, "
                "or save it there as labels.csv. It has a row per file, with the columns bag and "
                f"label.{hint}"
            )
        else:
            raise no_label(bags, opened.labels, opened.table, roles, spec)
    check_rival_columns(with_one_time_column(bags, roles), roles, columns, journal)
    return roles


def _in_use(schema: Schema, bags: BagTable) -> set[str]:
    """The headers of the table of bags that name the bags, or have a role, or are covariates."""
    times = split_list([schema.roles.get("time")])
    return {
        *filter(None, (bags.id_column, bags.key_column)),
        *schema.roles.values(),
        *times,
        *schema.covariates,
    }


def _with_covariates(
    schema: Schema,
    opened: Opened,
    bags: BagTable,
    targets: Mapping[str, bool],
    spec: DataSpec,
    journal: Journal,
) -> Schema:
    """A pattern passes over the columns that cannot be covariates. Naming one of them is an error."""
    found = named_columns(
        split_list(spec.covariates, bags.origins), "covariates", bags, opened.labels, opened.table
    )
    outcomes = [
        schema.roles.get(role)
        for role in (("time", "event", "censored") if spec.time is not None else ("label",))
    ]
    barred = dict.fromkeys(
        [*split_list(outcomes), *outcomes, *(h for h in targets if targets[h])],
        "is the target, which would give itself away",
    )
    barred |= dict.fromkeys([bags.id_column, bags.key_column, schema.roles.get("pool")], "names the bags")
    for header in (header for header, named in found.items() if named and header in barred):
        raise journal.error(
            f"column '{header}' {barred[header]}, so it cannot be a covariate. Leave it out of --covariates."
        )
    return replace(
        schema, covariates={header: covariate_kind(bags, header) for header in found if header not in barred}
    )


def _choose_features(
    schema: Schema,
    instances: Instances,
    columns: Columns,
    bags: BagTable,
    targets: Collection[str],
    spec: DataSpec,
    purpose: Purpose,
    journal: Journal,
) -> FeatureChoice:
    table, in_use = instances.table, {*_in_use(schema, bags), *targets}
    joined = {
        bags.origins[header].name
        for header in in_use
        if header in bags.origins and bags.origins[header].kind == "labels"
    }
    # A covariate or a target of the label table may have a copy in the data, which is no feature either.
    names = {name_key(bags.origins[header].name) for header in in_use if header in bags.origins}
    taken = {
        o.position for o in bags.origins.values() if o.position is not None and name_key(o.name) in names
    }
    choice = infer_features(instances, columns, taken, joined, spec, journal)
    if bags.id_column is None:
        outcomes = (position for position, why in choice.left_out.items() if why == TARGETS)
        used = {*taken, *columns.roles.values(), *outcomes, *(pick.position for pick in choice.picks)}
        refuse_unnamed_bags(table, columns, used)
        journal.note("plain-samples", "There is no bag column, so each row is a sample of its own.")
    if (
        not purpose.needs_target
        and instances.files is None
        and not ({"label", "time"} & schema.roles.keys() or spec.labels)
    ):
        refuse_hidden_labels(instances, columns, choice, spec, journal)
    note_suspects(instances, columns, choice, spec, journal)
    return choice


def _pooled(schema: Schema, bags: BagTable, journal: Journal) -> tuple[Schema, BagTable]:
    if (header := schema.roles.get("pool")) is not None:
        require_names(bags, header, "pool")
        bags = pooled(bags, header, names_in(bags, header, "pool", journal), journal)
    if "group" in schema.roles:
        require_names(bags, schema.roles["group"], "group")
    return replace(
        schema, roles={r: h for r, h in schema.roles.items() if r != "pool" or bags.is_pooled}
    ), bags


def _check_instance_labels(
    schema: Schema, instances: Instances, columns: Columns, spec: DataSpec, journal: Journal
) -> None:
    """Labels that only their header suggests may go unused, but not those that the user names."""
    if spec.instance_label is not None and (position := columns.instance_label) is not None:
        held = instances.files.distinct(position) if instances.files else set(instances.text(position))
        if telling_labels(held, schema.classes) is None:
            raise journal.error(unclear_labels(columns.header(position), held))


def _completed(
    schema: Schema,
    opened: Opened,
    gathered: Gathered,
    columns: Columns,
    choice: FeatureChoice,
    bags: BagTable,
    spec: DataSpec,
) -> Schema:
    """Add the features, the file's layout and what it declares to a schema that has the target."""
    instances, table, levels = gathered.instances, opened.table, choice.levels
    features = {pick.position for pick in choice.picks}
    named = any(table.columns[position].name for position in features if position is not None)
    headers = [
        columns.header(position or 0) + ("" if level is None else f"={level}")
        for position, level in choice.picks
    ]
    names = headers if named else [f"f{k + 1}" for k in range(len(headers))]
    if spec.transform is not None:
        parse_transform(spec.transform)
    roles = {
        role: columns.header(position)
        for role, position in columns.roles.items()
        if role in ("bag", "instance_label", "x", "y")
    }
    if opened.cohort is not None:
        roles.pop("bag", None)
    for role, words in (("instance_name", INSTANCE_NAME), ("image", IMAGE)):
        others = (
            c
            for c in table.columns
            if c.position not in features and c.position not in columns.roles.values()
        )
        for column in (c for c in others if c.hint != "feature" and c.name in words):
            if column.is_array if instances.on_disk else _varies(instances, column.position):
                roles.setdefault(role, column.name)
    layout = None
    if opened.cohort is None and not any(column.matrix for column in table.columns):
        unused = frozenset(range(len(table.columns))) - features - set(columns.roles.values())
        layout = replace(columns, dropped=unused, nominal=levels)
    positive = {"positive": spec.positive} if schema.task == "survival" and spec.positive is not None else {}
    return replace(
        schema.with_options(**positive),
        feature_names=(*names, *(f"{name} (neighbours)" for name in names if spec.neighbours)),
        named_features=named,
        roles=roles | dict(schema.roles),
        levels={columns.header(position): values for position, values in levels.items()},
        instance_filters=gathered.instance_filters,
        plain_samples=bags.id_column is None,
        columns=layout,
        settings=dict(table.settings),
        declared=dict(table.declared),
    )


def _varies(instances: Instances, position: int) -> bool:
    is_numeric = instances.table.columns[position].kind == "number"
    return (
        value_of_each(instances.owners, (instances.column if is_numeric else instances.text)(position))
        is None
    )


def _for_label(schema: Schema, header: str) -> Schema:
    return replace(schema, roles={**schema.roles, "label": header}).with_options(label=header)


def _with_any_target(
    schema: Schema, bags: BagTable, targets: Collection[str], spec: DataSpec, journal: Journal
) -> BagTable:
    quiet = Journal(journal.source)
    gaps = [infer_gaps(_for_label(schema, header), bags, spec, quiet)[header] for header in targets]
    lacking = ~bags.any_row(~np.logical_and.reduce(gaps))
    return without(
        bags,
        lacking,
        NO_TARGET,
        [quoted(bags.ids[bag]) for bag in np.flatnonzero(lacking[bags.firsts])],
        journal,
    )


def _named_targets(
    schema: Schema, bags: BagTable, targets: Mapping[str, bool], spec: DataSpec, journal: Journal
) -> dict[str, NamedTarget]:
    """Each of --targets, on the bags that have it. One that a pattern matched may be left out as unusable."""
    found = {}
    for header, is_named in targets.items():
        labelled, pages = _for_label(schema, header), Journal(journal.source)
        try:
            having = with_targets(bags, infer_gaps(labelled, bags, spec, pages), True, pages)
            labelled, values = infer_target(labelled, having, spec, pages)
        except UserError as error:
            if is_named or (header == list(targets)[-1] and not found):
                raise
            journal.warn("target-left-out", f"The target '{header}' is left out. {error}", header)
            continue
        positions = np.flatnonzero(np.isin(bags.cells(BAG)[bags.firsts], having.cells(BAG)))
        found[header] = NamedTarget(
            positions, values, labelled, tuple(unsilenced(pages.findings, spec.silence))
        )
    return found


def _refuse_constant_covariates(data: Dataset, journal: Journal) -> None:
    for name, values in data.source.bag_data.items():
        filled = values[~np.isnan(values)] if values.dtype.kind == "f" else values[values != ""]
        if len(set(filled.tolist())) < 2:
            what = (
                "is constant: it has the same value for every bag that has one"
                if len(filled)
                else "is missing for every bag"
            )
            raise journal.error(
                f"the covariate '{name}' {what}, so it can tell nothing. Leave it out of --covariates."
            )

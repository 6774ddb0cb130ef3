"""The record of what became of each column and why, and the notes on those that were not used."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from milrun.data.bag_table.table import BagTable
from milrun.data.infer.features import FeatureChoice
from milrun.data.instances import Instances
from milrun.data.journal import Journal
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawColumn
from milrun.data.schema import BAG_ROLES, ColumnRole, Columns, Schema
from milrun.data.spec import DataSpec, flag


def column_roles(
    schema: Schema,
    instances: Instances,
    columns: Columns,
    choice: FeatureChoice,
    bags: BagTable,
    targets: Collection[str],
    spec: DataSpec,
) -> tuple[ColumnRole, ...]:
    """An entry for each column of the data and of its label tables. The features of a matrix share one."""
    uses = dict(_uses_of_headers(schema, bags, targets, spec))
    in_data = {
        origin.position: uses[h]
        for h, origin in bags.origins.items()
        if h in uses and origin.position is not None
    }
    features, levels = {pick.position for pick in choice.picks}, choice.levels
    entries, filtered = [], {text.casefold() for text in spec.columns_of_bags}
    for column in instances.table.columns:
        position, name = column.position, columns.header(column.position)
        if position in features:
            how = "named by --features" if spec.features else column.reason or "it holds numbers"
            use = "feature", "its categories are one-hot encoded" if position in levels else how
            name = column.matrix or name
        else:
            use = in_data.get(position) or _use_in_data(column, schema, columns, choice, spec)
            name = column.matrix if column.is_array and column.matrix else name
        if use[0] == "ignored" and name.casefold() in filtered and spec.where:
            use = "filter", "named by --where"
        entries.append(ColumnRole(name, *use))
    entries += [
        ColumnRole(name, "ignored", "it has no value for each instance or bag")
        for name in instances.unfitting
    ]
    for header, origin in bags.origins.items():
        if origin.position is None and (header in uses or origin.kind in ("labels", "files")):
            unused = (
                ("filter", "named by --where")
                if header.casefold() in filtered
                else ("ignored", f"a column of {origin.source} with no role")
            )
            entries.append(ColumnRole(origin.name or header, *uses.get(header, unused)))
    return tuple(dict.fromkeys(entries))


def note_unused(
    schema: Schema,
    instances: Instances,
    columns: Columns,
    choice: FeatureChoice,
    bags: BagTable,
    journal: Journal,
) -> None:
    """List what is beside the features and has no use. The columns that were left out have their own note."""
    ignored = {entry.name for entry in schema.column_roles if entry.role == "ignored"}
    used = {*columns.dropped, *choice.left_out}
    aside = [
        c
        for c in instances.table.columns
        if c.position not in used and {c.name, c.matrix} & ignored and c.hint not in ("", "feature")
    ]
    constants = {
        origin.name for origin in bags.origins.values() if origin.kind == "files" and origin.position is None
    }
    arrays = [c.matrix or c.name for c in aside if c.is_array and c.name not in constants] + list(
        instances.unfitting
    )
    arrays = [name for name in dict.fromkeys(arrays) if name not in schema.options.get("drop", ())]
    if arrays:  # `milrun featurize` keeps the user's other columns so on purpose.
        code = "columns-unused" if "recipe" in schema.declared else "arrays-left-out"
        journal.note(code, f"Arrays that are not learnt from: {listed(map(quoted, arrays), 20)}.")
    by_reason = defaultdict(list)
    for column in aside:
        if not column.is_array:
            by_reason[column.reason].append(quoted(column.name))
    for reason, names in by_reason.items():
        journal.note("columns-unused", f"Not learnt from ({reason}): {listed(names, 12)}.")
    by_source = defaultdict(list)
    for origin in bags.origins.values():
        if origin.position is None and origin.kind in ("labels", "files") and origin.name in ignored:
            by_source[origin.source if origin.kind == "labels" else "the bags' files"].append(
                quoted(origin.name)
            )
    for source, names in by_source.items():
        journal.note("columns-unused", f"Not learnt from, in {source}: {listed(names, 12)}.")


def _uses_of_headers(
    schema: Schema, bags: BagTable, targets: Collection[str], spec: DataSpec
) -> Iterator[tuple[str, tuple[str, str]]]:
    """The role and reason of each column in use. A later entry replaces an earlier one."""
    if bags.key_column is not None:
        names_bags = bags.id_column == bags.key_column or bags.key_column not in schema.roles.values()
        yield bags.key_column, ("bag" if names_bags else "key", "the rows are matched to the bags by it")
    yield from ((header, ("covariate", "named by --covariates")) for header in schema.covariates)
    yield from ((header, ("label", "named by --targets")) for header in targets)
    for role in reversed(BAG_ROLES):
        if (header := schema.roles.get(role)) is None:
            continue
        if role == "label" and schema.task == "survival":
            use = "ignored", "survival is predicted instead"
        elif getattr(spec, role) is not None:
            use = role, f"named by {flag(role)}"
        elif role == "pool":
            use = role, "it names sets of the files"
        else:
            use = role, _why_label(header, bags)
        parts = (
            header.split(",")
            if role == "time" and all(p in bags.origins for p in header.split(","))
            else [header]
        )
        yield from ((part, use) for part in parts)


def _why_label(header: str, bags: BagTable) -> str:
    origin = bags.origins[header]
    if origin.name.casefold() in ("label", "labels"):
        return "its header"
    reasons = {"labels": "the table's only other column", "names": "the subfolders look like classes"}
    return reasons.get(origin.kind, "the format keeps the label there")


def _use_in_data(
    column: RawColumn, schema: Schema, columns: Columns, choice: FeatureChoice, spec: DataSpec
) -> tuple[str, str]:
    for role, position in columns.roles.items():
        if position == column.position and role in BAG_ROLES:
            return "ignored", "the label table's column is used instead"
        if position == column.position:
            key = "coords" if role in ("x", "y") else role
            return key, f"named by {flag(key)}" if getattr(
                spec, key
            ) else column.reason if column.hint == role else "its header"
    if column.position in columns.dropped:
        return "ignored", "named by --drop" if spec.drop else "the labels in the bags' files are not used"
    if column.hint == "instance_name" or (column.name and column.name == schema.roles.get("instance_name")):
        return "instance_name", column.reason or "its header"
    if column.name and column.name == schema.roles.get("image"):
        return "image", "it names several images within a bag"
    if why := choice.left_out.get(column.position):
        return "ignored", f"left out as {why}"
    return "ignored", "not named by --features" if spec.features else column.reason or "it has no role"

"""Writing into the schema what became of each column and why, and noting those that were not used."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from milrun.core.vocabulary import IMAGE, INSTANCE_NAME
from milrun.data.apply.gathering import Gathered
from milrun.data.cells import value_of_each
from milrun.data.conditions import ColumnCondition
from milrun.data.headers import split_list
from milrun.data.infer.feature_choice import FeatureChoice
from milrun.data.instance_rows import InstanceRows
from milrun.data.journal import Journal
from milrun.data.read.names import name_key
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawColumn
from milrun.data.schema import BAG_ROLES, ColumnRole, Columns, Schema, option_for
from milrun.data.spec import DataSpec, flag
from milrun.data.transforms import NeighbourMeans

Use = tuple[str, str]  # A role, and the reason for it.

_GUESSED_LABEL = {
    "labels": "the table's only other column",
    "names": "the subfolders look like classes",
    "data": "the format keeps the label there",
}


def record_schema(
    schema: Schema, data: Gathered, features: FeatureChoice, targets: Collection[str], spec: DataSpec
) -> Schema:
    """Add the features, the roles and the file's own layout and settings to a schema that has its target."""
    schema = _with_features(schema, data, features, spec)
    schema = replace(
        schema,
        roles=_roles_in_data(data, features) | dict(data.bags.roles),
        instance_filters=data.instance_filters,
        plain_samples=data.bags.id_column is None,
        columns=_layout(data, features),
        settings=data.table.settings,  # Reading the features' numbers can still add the decimal mark.
        declared=dict(data.table.declared),
    )
    return replace(schema, column_roles=_column_roles(schema, data, features, targets, spec))


def note_unused(schema: Schema, data: Gathered, features: FeatureChoice, journal: Journal) -> None:
    """List what is beside the features and has no use. Columns that were left out have their own note."""
    ignored = {entry.name for entry in schema.column_roles if entry.role == "ignored"}
    ignored -= set(split_list(schema.options.get("drop", ())))
    names, arrays = defaultdict[str, list[str]](list), list(data.instances.unfitting)
    for origin in data.bags.origins.values():
        if origin.position is None and origin.kind in ("labels", "files") and origin.name in ignored:
            where = origin.source if origin.kind == "labels" else "the bags' files"
            names[f"in {where}"].append(origin.name)
    for column in data.table.columns:
        is_aside = column.hint not in ("", "feature") and {column.name, column.matrix} & ignored
        if not is_aside or column.position in data.columns.dropped or column.position in features.left_out:
            continue
        if not column.is_array:
            names[f"as {column.reason}"].append(column.name)
        elif not data.bags.find(column.name, "files"):
            arrays.append(column.matrix or column.name)
    if arrays := [quoted(name) for name in dict.fromkeys(arrays) if name in ignored]:
        # `milrun featurize` keeps the user's other columns as arrays on purpose.
        code = "columns-unused" if "recipe" in schema.declared else "arrays-left-out"
        journal.note(code, f"Arrays that are not learnt from: {listed(arrays, 20)}.")
    for where, found in names.items():
        journal.note("columns-unused", f"Not learnt from, {where}: {listed(map(quoted, found), 12)}.")


def _with_features(schema: Schema, data: Gathered, choice: FeatureChoice, spec: DataSpec) -> Schema:
    """Record the features' names and categories. If the file gives no names, they are f1, f2 and so on."""
    header, named = data.columns.header, any(data.table.columns[position].name for position in choice.levels)
    names = [header(p or 0) + ("" if level is None else f"={level}") for p, level in choice.picks]
    if not named:
        names = [f"f{number}" for number in range(1, len(names) + 1)]
    if spec.neighbours:
        names = NeighbourMeans(spec.neighbours).feature_names(names)
    levels = {header(position): values for position, values in choice.levels.items() if values}
    return replace(schema, feature_names=tuple(names), named_features=named, levels=levels)


def _roles_in_data(data: Gathered, features: FeatureChoice) -> dict[str, str]:
    """By role, the headers of the columns that describe the instances or name their bags."""
    columns = data.columns
    roles = {role: columns.header(p) for role, p in columns.roles.items() if role not in BAG_ROLES}
    unused = _unused(data, features)
    spare = [
        column for column in data.table.columns if column.position in unused and column.hint != "feature"
    ]
    for role, words in (("instance_name", INSTANCE_NAME), ("image", IMAGE)):
        if name := next(
            (c.name for c in spare if c.name in words and _is_of_instances(c, data.instances)), ""
        ):
            roles[role] = name
    return roles


def _layout(data: Gathered, features: FeatureChoice) -> Columns | None:
    """Each column's part by its position, if the instances came from one table."""
    if data.instances.files is not None or any(column.matrix for column in data.table.columns):
        return None
    nominal = {position: levels for position, levels in features.levels.items() if levels}
    return replace(data.columns, dropped=_unused(data, features), nominal=nominal)


def _unused(data: Gathered, features: FeatureChoice) -> frozenset[int]:
    """The columns that are no features and have no role."""
    return frozenset(range(len(data.table.columns))).difference(features.levels, data.columns.roles.values())


def _is_of_instances(column: RawColumn, instances: InstanceRows) -> bool:
    """Whether a column differs within a bag. On disk this is assumed, as checking would read it all."""
    if instances.on_disk:
        return column.is_array
    return value_of_each(instances.owners, instances.values(column.position)) is None


def _column_roles(
    schema: Schema, data: Gathered, features: FeatureChoice, targets: Collection[str], spec: DataSpec
) -> tuple[ColumnRole, ...]:
    """An entry for each column of the data and of its label tables. The features of a matrix share one."""
    origins, uses = data.bags.origins, _uses_in_table_of_bags(schema, data, targets, spec)
    by_position = {origins[header].position: use for header, use in uses.items()}
    filters = {name_key(ColumnCondition.parse(text).column) for text in spec.where}
    entries: dict[tuple[str, str], ColumnRole] = {}

    def add(name: str, role: str, reason: str) -> None:
        if role == "ignored" and name_key(name) in filters:
            role, reason = "filter", "named by --where"
        entries.setdefault((name, role), ColumnRole(name, role, reason))

    for column in data.table.columns:
        position, name = column.position, data.columns.header(column.position)
        if position in features.levels:
            reason = "named by --features" if spec.features else column.reason or "it holds numbers"
            add(column.matrix or name, "feature", "one-hot encoded" if features.levels[position] else reason)
        else:
            use = by_position.get(position) or _use_in_data(column, schema, data, features, spec)
            add(column.matrix if column.is_array and column.matrix else name, *use)
    for name in data.instances.unfitting:
        add(name, "ignored", "it has no value for each instance or bag")
    for header, origin in origins.items():
        if origin.position is None and header in uses:
            add(origin.name or header, *uses[header])
        elif origin.position is None and origin.kind in ("labels", "files"):
            add(origin.name or header, "ignored", f"a column of {origin.source} with no role")
    return tuple(entries.values())


def _uses_in_table_of_bags(
    schema: Schema, data: Gathered, targets: Collection[str], spec: DataSpec
) -> dict[str, Use]:
    bags, uses = data.bags, {}
    if bags.key_column is not None:
        uses[bags.key_column] = "bag", "the table's rows are matched to the bags by it"
    uses |= dict.fromkeys(schema.covariates, ("covariate", "named by --covariates"))
    uses |= dict.fromkeys(targets, ("label", "named by --targets"))
    for role, header in reversed(list(bags.roles.items())):
        origin = bags.origins[header]
        if role == "label" and schema.task == "survival":
            uses.setdefault(header, ("ignored", "survival is predicted instead"))
        elif getattr(spec, role) is not None:
            uses |= dict.fromkeys(origin.combines or [header], (role, f"named by {flag(role)}"))
        elif role == "pool":
            uses[header] = role, "it names sets of the files"
        else:
            is_usual = name_key(origin.name) in ("label", "labels")
            uses[header] = role, "its header" if is_usual else _GUESSED_LABEL.get(origin.kind, "its header")
    return uses


def _use_in_data(
    column: RawColumn, schema: Schema, data: Gathered, features: FeatureChoice, spec: DataSpec
) -> Use:
    if role := next((role for role, p in data.columns.roles.items() if p == column.position), None):
        if role in BAG_ROLES:
            return "ignored", "the label table's column is used instead"
        key = option_for(role)
        usual = column.reason if column.hint == role else "its header"
        return key, f"named by {flag(key)}" if getattr(spec, key) else usual
    if column.position in data.columns.dropped:
        return "ignored", "named by --drop" if spec.drop else "the labels come from elsewhere"
    if column.hint == "instance_name" or column.name == schema.roles.get("instance_name"):
        return "instance_name", column.reason or "its header"
    if column.name == schema.roles.get("image"):
        return "image", "it names several images within a bag"
    if why := features.left_out.get(column.position):
        return "ignored", f"left out as {why}"
    return "ignored", "not named by --features" if spec.features else column.reason or "it has no role"

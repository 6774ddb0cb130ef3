"""Finding the schema's features among the columns of new bags."""

from collections.abc import Collection, Mapping

from milrun.core.vocabulary import ID, LABEL, METADATA
from milrun.data.apply.feature_values import Pick
from milrun.data.headers import Headers
from milrun.data.journal import Journal
from milrun.data.read.names import name_key
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawColumn, RawTable, match_columns
from milrun.data.schema import Columns, Schema
from milrun.data.spec import option


def may_be_feature(column: RawColumn) -> bool:
    """Whether the format leaves it open that a column is a measurement."""
    return column.hint in ("", "feature") and not column.is_array


def is_saved_index(column: RawColumn, among_names: bool) -> bool:
    """Whether a column is the first and alone in having no header, as pandas and R save the rows' names."""
    return among_names and not column.name and column.position == 0


def match_features(
    schema: Schema, table: RawTable, columns: Columns, taken: Collection[int], journal: Journal
) -> list[Pick]:
    """Find the training features by name, or by position if either side has no names.

    The columns in `taken` have other uses, so they are not listed among those that are left out.
    """
    used = {*columns.roles.values(), *columns.dropped}
    free = [column for column in table.columns if column.position not in used and may_be_feature(column)]
    names = {column.name for column in free} - {""}
    if names and (schema.named_features or names == set(schema.read_features)):
        picks = _by_name(schema, table, free, journal)
    else:
        picks = _by_position(schema, table, columns, [c for c in free if c.position not in taken], journal)
    used |= {*taken, *(pick.position for pick in picks if pick.position is not None)}
    if extra := [c.title for c in free if c.position not in used and (c.name or not names)]:
        text = f"Left out, as not among the features of {journal.trained_on}: {listed(extra)}."
        journal.note("columns-unused" if schema.named_features else "columns-left-out", text)
    return picks


def _by_name(schema: Schema, table: RawTable, free: list[RawColumn], journal: Journal) -> list[Pick]:
    encoded = {
        f"{header}={level}": (header, level) for header, levels in schema.levels.items() for level in levels
    }
    wanted = [encoded.get(name, (name, None)) for name in schema.read_features]
    headers = list(dict.fromkeys(header for header, _ in wanted))
    titled = [column if column.name else column._replace(name=column.title) for column in table.columns]
    found = dict(zip(headers, match_columns(headers, titled), strict=True))
    if lacking := [f"'{header}'" for header, position in found.items() if position is None]:
        how = "train the model again" if journal.for_saved_model else "leave them out of both"
        remedy = _featurizing_remedy(schema, table) or (
            f"Add them, or {how} with {option('drop', 'COLUMN')}. Its own are "
            f"{listed(c.name or c.title for c in free)}."
        )
        raise journal.error(f"it lacks features that {journal.trained_on} has: {listed(lacking)}. {remedy}")
    _warn_of_channels(found, table, journal)
    return [Pick(found[header], level) for header, level in wanted]


def _warn_of_channels(found: Mapping[str, int | None], table: RawTable, journal: Journal) -> None:
    """A cytometer's channel may measure another marker than in training. A gene's id is always that gene."""
    pairs = ((header, table.columns[position]) for header, position in found.items() if position is not None)
    others = [
        f"{header} is {quoted(column.name)} here"
        for header, column in pairs
        if not column.matrix
        and name_key(header) in {*map(name_key, column.aliases)} - {name_key(column.name)}
    ]
    if others:
        text = f"Features are matched by channel, not by marker: {listed(others)}."
        journal.warn(
            "features-by-channel", f"{text} Check that the panel is the training data's, or train again."
        )


def _by_position(
    schema: Schema, table: RawTable, columns: Columns, free: list[RawColumn], journal: Journal
) -> list[Pick]:
    width, has_names = len(schema.read_features), any(column.name for column in free)
    chosen = Headers.of(table).select(schema.options.get("features", ())).positions
    if schema.columns is None and chosen:  # The layout of a table has its unchosen columns as dropped.
        free = [column for column in free if column.position in chosen]
    picks = []
    for column in free:
        if levels := schema.levels.get(columns.header(column.position)):
            picks += [Pick(column.position, level) for level in levels]
        elif not _would_shift(column, has_names):
            picks.append(Pick(column.position))
    if table.open_ended:
        return [*picks, *[Pick(None)] * width][:width]
    if len(picks) != width:
        remedy = _featurizing_remedy(schema, table) or (
            f"Name the columns that are not features with --bag, --label or {option('drop', 'COLUMN')}."
        )
        raise journal.error(f"it has {len(picks)} features, but {journal.trained_on} has {width}. {remedy}")
    if schema.named_features or has_names:
        text = f"Features are matched to those of {journal.trained_on} by position, as only one has names."
        journal.note("features-by-position", text)
    return picks


def _featurizing_remedy(schema: Schema, table: RawTable) -> str:
    """The remedy if `milrun featurize` made the training features and not these, or else empty text."""
    if "recipe" not in schema.declared or "recipe" in table.declared:
        return ""
    kind = schema.declared["recipe"].get("kind", "KIND")
    return f"Make its features first, with `milrun featurize {kind} ... --like MODEL.milrun`."


def _would_shift(column: RawColumn, among_names: bool) -> bool:
    """Whether a column is plainly no measurement, and so must not move the others from their positions."""
    is_index = is_saved_index(column, among_names) and not column.matrix
    is_no_number = column.kind == "text" or column.name in ID | LABEL | METADATA
    return column.hint != "feature" and (is_index or is_no_number)

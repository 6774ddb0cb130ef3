"""Matching a file's columns to the schema's features, and making the bags' instances of them."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.bags import Bags, BagSource
from milrun.core.resources import require_memory
from milrun.core.vocabulary import ID, LABEL, METADATA
from milrun.data.apply.annotations import AnnotatedColumns
from milrun.data.broken_cells import first_broken_cell
from milrun.data.cells import encode
from milrun.data.headers import Headers
from milrun.data.instances import Instances
from milrun.data.journal import Journal
from milrun.data.read.numbers import MISSING
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawColumn, RawTable, match_columns
from milrun.data.schema import Columns, Schema
from milrun.data.spec import option

_SENTENCE = re.compile(r"[^\W\d]\S*( \S+){2,}")  # Some programs write one where a value is undefined.
_GAPS = {mark.lower() for mark in MISSING}
_MOST_COLUMNS_OFFERED = 50


class Pick(NamedTuple):
    """Where one feature comes from."""

    position: int | None  # None for one that a sparse format leaves out, as it is zero.
    level: str | None = None  # The value that makes it 1, if its column is one-hot encoded.


class Remedies(NamedTuple):
    """What the messages on features can offer. A saved model's training data is out of the user's reach."""

    trained_on: str = "the training data"
    saved: bool = False

    @property
    def leaving_out(self) -> str:
        return "train the model again" if self.saved else "leave the column out"


def may_be_feature(column: RawColumn) -> bool:
    """Whether the format leaves it open that a column is a measurement."""
    return column.hint in ("", "feature") and not column.is_array


def match_features(
    schema: Schema,
    table: RawTable,
    columns: Columns,
    taken: Collection[int],
    remedies: Remedies,
    journal: Journal,
) -> list[Pick]:
    """Find the training features by name, or by position if either side has no names.

    The columns in `taken` have other uses, so they are not listed among those that are left out.
    """
    used = {*columns.roles.values(), *columns.dropped, *taken}
    free = [column for column in table.columns if column.position not in used and may_be_feature(column)]
    names = {column.name for column in free} - {""}
    if names and (schema.named_features or names == set(schema.read_features)):
        picks = _by_name(schema, table, free, remedies, journal)
        picked = {pick.position for pick in picks}
        if extra := [column.title for column in free if column.name and column.position not in picked]:
            text = f"Left out, as not among the features of {remedies.trained_on}: {listed(extra)}."
            journal.note("columns-unused", text)
        return picks
    return _by_position(schema, table, columns, free, remedies, journal)


def part_source(
    instances: Instances,
    picks: Sequence[Pick],
    annotated: AnnotatedColumns,
    parts: Ints,
    keep_empty: bool,
    remedies: Remedies,
    journal: Journal,
) -> tuple[BagSource, Ints | None]:
    """These parts as bags with these features, and each instance's row in its file unless it stays there."""
    table, plain = (
        instances.table,
        [pick.position for pick in picks if pick.position is not None and pick.level is None],
    )
    if instances.files is not None:
        instances.files.require(
            list(dict.fromkeys(pick.position for pick in picks if pick.position is not None))
        )
    if instances.on_disk and len(plain) == len(picks):
        choices = {"keep_empty": keep_empty, "for_trained_model": remedies.saved}
        source: BagSource = instances.bag_files(parts, plain, **vars(annotated), **choices)
        file_rows = None
    else:
        rows, sizes = instances.rows_of(parts)
        annotations = annotated.read(instances, rows)
        _refuse_text(table, plain, rows, keep_empty, remedies, journal)
        if len(plain) == len(picks):
            source = table.bags(plain, rows, sizes, annotations)
        else:
            source = Bags.from_sizes(_encoded(instances, picks, parts, rows, journal), sizes, annotations)
        _refuse_broken_cells(source, table, picks, rows, keep_empty, remedies)
        file_rows = None if instances.on_disk else table.rows[rows]
    if keep_empty and (empty := count_empty_cells(source)):
        journal.note("empty-cells", f"Empty cells, to be filled from the training bags: {empty:,}.")
    return source, file_rows


def hollow_parts(instances: Instances, picks: Sequence[Pick], parts: Ints, keep_empty: bool) -> Bools:
    """Which parts have no value in any feature, as a table shows a bag with no instance."""
    table, plain = (
        instances.table,
        [pick.position for pick in picks if pick.position is not None and pick.level is None],
    )
    if len(plain) < len(picks) or (instances.on_disk and not keep_empty):  # There, the scan refuses any gap.
        return np.zeros(len(parts), dtype=bool)
    if instances.on_disk:
        bags = instances.bag_files(parts, plain, keep_empty=True)
        suspects = np.isnan(bags.summaries.lows).all(axis=1)
        return np.array([is_suspect and np.isnan(bags[k]).all() for k, is_suspect in enumerate(suspects)])
    blank = np.flatnonzero(np.isnan(instances.column(plain[0])))
    if len(blank) and not any(map(table.first_text, plain)):
        blank = blank[np.isnan(table.numbers(plain, blank)).all(axis=1)]
    else:
        blank = blank[:0]
    sizes = np.bincount(instances.owners)
    return (np.bincount(instances.owners[blank], minlength=len(sizes)) == sizes)[parts]


def count_empty_cells(source: BagSource) -> int:
    """Only the bags that have some are read."""
    if isinstance(source, Bags):
        return int(np.isnan(source.instances).sum())
    gappy = np.flatnonzero(np.isnan(source.summaries.lows).any(axis=1))
    return sum(int(np.isnan(source[position]).sum()) for position in gappy.tolist())


def _by_name(
    schema: Schema, table: RawTable, free: list[RawColumn], remedies: Remedies, journal: Journal
) -> list[Pick]:
    encoded = {
        f"{header}={level}": (header, level) for header, levels in schema.levels.items() for level in levels
    }
    wanted = [encoded.get(name, (name, None)) for name in schema.read_features]
    headers = list(dict.fromkeys(header for header, _ in wanted))
    titled = [column if column.name else column._replace(name=column.title) for column in table.columns]
    found = dict(zip(headers, match_columns(headers, titled), strict=True))
    if lacking := [f"'{header}'" for header, position in found.items() if position is None]:
        remedy = "train the model again" if remedies.saved else "leave them out of both"
        raise journal.error(
            f"it lacks features that {remedies.trained_on} has: {listed(lacking)}. Add them, or {remedy} "
            f"with {option('drop', 'COLUMN')}. Its own are "
            f"{listed(column.name or column.title for column in free)}."
        )
    return [Pick(found[header], level) for header, level in wanted]


def _by_position(
    schema: Schema,
    table: RawTable,
    columns: Columns,
    free: list[RawColumn],
    remedies: Remedies,
    journal: Journal,
) -> list[Pick]:
    width, trained_on = len(schema.read_features), remedies.trained_on
    if schema.columns is None and (
        chosen := Headers.of(table).select(schema.options.get("features", ())).positions
    ):
        free = [column for column in free if column.position in chosen]
    picks, left_out = [], []
    for column in free:
        if levels := schema.levels.get(columns.header(column.position)):
            picks += [Pick(column.position, level) for level in levels]
        elif _is_no_measurement(column, any(columns.names)):
            left_out.append(column.title)
        else:
            picks.append(Pick(column.position))
    if table.open_ended and len(picks) > width:
        left_out.append(f"{len(picks) - width:,} more columns")
    if left_out:
        journal.note(
            "columns-left-out", f"Left out, as not among the features of {trained_on}: {listed(left_out)}."
        )
    if table.open_ended:
        return [*picks, *[Pick(None)] * width][:width]
    if len(picks) != width:
        raise journal.error(
            f"it has {len(picks)} features, but {trained_on} has {width}. Name the columns that are not "
            f"features with --bag, --label or {option('drop', 'COLUMN')}."
        )
    if schema.named_features or any(column.name for column in free):
        text = f"Features are matched to those of {trained_on} by position, as only one has names."
        journal.note("features-by-position", text)
    return picks


def _is_no_measurement(column: RawColumn, among_names: bool) -> bool:
    """Where only positions can be matched, these columns must not shift them."""
    is_saved_index = among_names and not column.name and column.position == 0 and not column.matrix
    return column.hint != "feature" and (
        column.kind == "text" or is_saved_index or column.name in ID | LABEL | METADATA
    )


def _encoded(
    instances: Instances, picks: Sequence[Pick], parts: Ints, rows: Ints, journal: Journal
) -> Floats:
    """The features of these rows, where some are one-hot or left out as zeros."""
    require_memory(8 * len(rows) * len(picks), f"Holding {len(picks):,} features of {len(rows):,} instances")
    table, values = instances.table, np.zeros((len(rows), len(picks)))
    plain = {
        k: pick.position for k, pick in enumerate(picks) if pick.position is not None and pick.level is None
    }
    if plain and instances.on_disk:
        values[:, list(plain)] = (
            instances.bag_files(parts, list(plain.values()), keep_empty=True).packed().instances
        )
    elif plain:
        values[:, list(plain)] = table.numbers(list(plain.values()), rows)
    for position in {pick.position for pick in picks if pick.position is not None and pick.level is not None}:
        slots = {pick.level: k for k, pick in enumerate(picks) if pick.position == position}
        texts, codes = encode(instances.text(position)[rows])
        hot = np.array([slots.get(text, -1) for text in texts])[codes]
        values[np.flatnonzero(hot >= 0), hot[hot >= 0]] = 1
        gaps = np.array([text in MISSING and text not in slots for text in texts])[codes]
        values[np.ix_(gaps, list(slots.values()))] = np.nan
        if new := [quoted(text) for text in texts if text not in slots and text not in MISSING]:
            column = table.columns[position]
            text = (
                f"Values of {column.title} that the training data lacks are encoded as zeros: {listed(new)}."
            )
            journal.note("level-new", text, column.name)
    return values


def _refuse_text(
    table: RawTable, positions: list[int], rows: Ints, keep_empty: bool, remedies: Remedies, journal: Journal
) -> None:
    """Name the first cell of text among numbers, and every column that has one."""
    strays: dict[int, tuple[int, str]] = {}
    sentences = []
    for position in filter(table.first_text, positions):
        unread = np.sort(rows[np.isnan(table.numbers([position], rows)[:, 0])])
        texts, codes = encode(table.text(position)[unread])
        is_sentence = np.array([keep_empty and bool(_SENTENCE.fullmatch(text)) for text in texts], dtype=bool)
        is_stray = np.array([text.lower() not in _GAPS for text in texts], dtype=bool) & ~is_sentence
        if is_stray.any():
            first = int(is_stray[codes].argmax())
            strays[position] = int(unread[first]), texts[codes[first]]
        elif is_sentence.any():
            sentences.append(table.columns[position].title)
    if sentences:
        journal.warn(
            "text-as-empty", f"Sentences among numbers are read as empty cells, in {listed(sentences)}."
        )
    if not strays:
        return
    position = min(strays, key=strays.__getitem__)
    row, text = strays[position]
    names = [table.columns[p].name or str(p + 1) for p in strays]
    others = f" Text is in {len(names):,} columns of numbers: {listed(names, 12)}." if len(names) > 1 else ""
    mark = "comma" if "," in text else "point"
    if re.fullmatch(r"[-+]?[\d.,]*[.,]\d+", text):
        others += f" If the file's decimal mark is a {mark}, use --decimal {mark}."
    elif _SENTENCE.fullmatch(text) and not remedies.saved:
        others += " With --impute median, such sentences are read as empty cells, and filled."
    raise table.error(
        f"{quoted(text)} is not a number. Mend the cell, or {remedies.leaving_out} with "
        f"{option('drop', ','.join(names[:_MOST_COLUMNS_OFFERED]))}.{others}",
        table.place(row, position),
    )


def _refuse_broken_cells(
    source: BagSource,
    table: RawTable,
    picks: Sequence[Pick],
    rows: Ints,
    keep_empty: bool,
    remedies: Remedies,
) -> None:
    """Bags that are made dense one at a time are also checked so."""
    blocks = (
        [(0, source.instances)]
        if isinstance(source, Bags)
        else zip(source.starts.tolist(), source, strict=True)
    )
    for start, values in blocks:
        if broken := first_broken_cell(values, keep_empty, remedies.saved):
            instance, feature, problem = broken
            column, row = table.columns[picks[feature].position or 0], int(rows[start + instance])
            raise table.error(
                f"{problem}, or {remedies.leaving_out} with --drop {column.name or column.position + 1!r}.",
                table.place(row, column.position) if row < len(table) else column.title,
            )

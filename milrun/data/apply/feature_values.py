"""Making the bags' instances from the features' columns, and refusing the cells that no model can take."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints, Reals
from milrun.core.bags import Bags, BagSource
from milrun.core.resources import require_memory
from milrun.data.apply.annotations import AnnotatedColumns
from milrun.data.bag_table.bag_table import PART, BagTable
from milrun.data.bag_table.selection import SKIP, leave_out
from milrun.data.broken_cells import first_broken_cell
from milrun.data.cells import encode
from milrun.data.instance_rows import InstanceRows
from milrun.data.journal import Journal
from milrun.data.read.numbers import MISSING
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawTable
from milrun.data.spec import DataSpec, option

_SENTENCE = re.compile(r"[^\W\d]\S*( \S+){2,}")  # Some programs write one where a value is undefined.
_GAPS = {mark.lower() for mark in MISSING}
_MOST_COLUMNS_OFFERED = 50


class Pick(NamedTuple):
    """Where one feature comes from."""

    position: int | None  # None for one that a sparse format leaves out, as it is zero.
    level: str | None = None  # The value that makes it 1, if its column is one-hot encoded.


def plain_columns(picks: Sequence[Pick]) -> list[int]:
    """The positions of the columns whose numbers are features as they stand."""
    return [position for position, level in picks if position is not None and level is None]


def keep_nonempty(
    bags: BagTable, instances: InstanceRows, picks: Sequence[Pick], spec: DataSpec, journal: Journal
) -> BagTable:
    """Keep the bags that have a value in some feature. Others are an error, unless they may be skipped."""
    parts, plain = bags.cells(PART)[bags.firsts], plain_columns(picks)
    if bags.id_column is None or len(plain) < len(picks):
        return bags
    is_empty = _empty_parts(instances, plain, parts, spec.keep_empty)
    if is_empty.any() and not spec.skip_unmatched:
        bag = int(is_empty.argmax())
        first_row = int((instances.owners == parts[bag]).argmax())
        raise journal.error(
            f"bag {quoted(bags.ids[bag])} is empty: all its feature cells are. Fill them in, or skip it "
            f"with {SKIP}.",
            "" if instances.on_disk else instances.table.place(first_row),
        )
    return leave_out(bags, is_empty[bags.owners], "Empty bags", journal)


def bags_of_parts(
    instances: InstanceRows,
    picks: Sequence[Pick],
    annotated: AnnotatedColumns,
    parts: Ints,
    keep_empty: bool,
    journal: Journal,
) -> tuple[BagSource, Ints | None]:
    """These parts as bags with these features, and each instance's row in its file, as in `Dataset`."""
    table, plain, file_rows = instances.table, plain_columns(picks), None
    source: BagSource
    if instances.files is not None:
        instances.files.require([p for p in dict.fromkeys(pick.position for pick in picks) if p is not None])
    if instances.on_disk and len(plain) == len(picks):
        checks = {"keep_empty": keep_empty, "for_trained_model": journal.for_saved_model}
        source = instances.bag_files(parts, plain, **vars(annotated), **checks)
    else:
        rows, sizes = instances.rows_of(parts)
        annotations = annotated.read(instances, rows)
        _refuse_text(table, plain, rows, keep_empty, journal)
        if len(plain) == len(picks):
            source = table.bags(plain, rows, sizes, annotations)
        else:
            source = Bags.from_sizes(_encoded(instances, picks, parts, rows, journal), sizes, annotations)
        _refuse_broken_cells(source, table, picks, rows, keep_empty, journal)
        file_rows = None if instances.on_disk else table.rows[rows]
    if instances.on_disk and instances.kept is not None:
        file_rows = 1 + instances.places_of(parts, np.arange(len(parts)))
    if keep_empty and (empty := sum(int(np.isnan(bag).sum()) for bag in _bags_with_gaps(source))):
        journal.note("empty-cells", f"Empty cells, to be filled from the training bags: {empty:,}.")
    return source, file_rows


def _empty_parts(instances: InstanceRows, features: list[int], parts: Ints, keep_empty: bool) -> Bools:
    """Which parts have no value at all, which is how a table shows a bag with no instance."""
    if instances.on_disk and not keep_empty:  # The scan will refuse any gap, and nothing need be read now.
        return np.zeros(len(parts), dtype=bool)
    if instances.on_disk:
        bags = instances.bag_files(parts, features, keep_empty=True)
        suspects = np.flatnonzero(np.isnan(bags.summaries.lows).all(axis=1)).tolist()
        return np.isin(np.arange(len(bags)), [k for k in suspects if np.isnan(bags[k]).all()])
    table, blank = instances.table, np.isnan(instances.numbers(features[0]))
    if blank.any():
        blank[blank] = np.isnan(table.numbers(features, np.flatnonzero(blank))).all(axis=1)
        blank &= not any(map(table.first_text, features))
    return (np.bincount(instances.owners, ~blank) == 0)[parts]


def _bags_with_gaps(source: BagSource) -> Iterable[Reals]:
    if isinstance(source, Bags):
        return [source.instances]
    return (source[bag] for bag in np.flatnonzero(np.isnan(source.summaries.lows).any(axis=1)).tolist())


def _encoded(
    instances: InstanceRows, picks: Sequence[Pick], parts: Ints, rows: Ints, journal: Journal
) -> Floats:
    """The features of these rows, where some are one-hot or left out as zeros."""
    require_memory(8 * len(rows) * len(picks), f"Holding {len(picks):,} features of {len(rows):,} instances")
    table, values, plain = instances.table, np.zeros((len(rows), len(picks))), plain_columns(picks)
    slots = [k for k, pick in enumerate(picks) if pick.position is not None and pick.level is None]
    if plain and instances.on_disk:
        values[:, slots] = instances.bag_files(parts, plain, keep_empty=True).packed().instances
    elif plain:
        values[:, slots] = table.numbers(plain, rows)
    for position in sorted({p for p, level in picks if p is not None and level is not None}):
        slot_of = {pick.level: k for k, pick in enumerate(picks) if pick.position == position}
        texts, codes = encode(instances.text(position)[rows])
        hot = np.array([slot_of.get(text, -1) for text in texts])[codes]
        values[np.flatnonzero(hot >= 0), hot[hot >= 0]] = 1
        gaps = np.array([text in MISSING and text not in slot_of for text in texts])[codes]
        values[np.ix_(gaps, np.fromiter(slot_of.values(), np.intp))] = np.nan
        if new := [quoted(text) for text in texts if text not in slot_of and text not in MISSING]:
            column = table.columns[position]
            text = (
                f"Values of {column.title} that the training data lacks are encoded as zeros: {listed(new)}."
            )
            journal.note("level-new", text, column.name)
    return values


def _refuse_text(
    table: RawTable, positions: list[int], rows: Ints, keep_empty: bool, journal: Journal
) -> None:
    """Name the first cell of text among numbers, and every column that has one."""
    strays: dict[int, tuple[int, str]] = {}
    excused = []
    for position in filter(table.first_text, positions):
        unread = np.sort(rows[np.isnan(table.numbers([position], rows)[:, 0])])
        cells = zip(unread.tolist(), table.text(position)[unread], strict=True)
        texts = [(row, text) for row, text in cells if text.lower() not in _GAPS]
        if refused := [cell for cell in texts if not (keep_empty and _SENTENCE.fullmatch(cell[1]))]:
            strays[position] = refused[0]
        elif texts:
            excused.append(table.columns[position].title)
    if excused:
        journal.warn(
            "text-as-empty", f"Sentences among numbers are read as empty cells, in {listed(excused)}."
        )
    if not strays:
        return
    position = min(strays, key=strays.__getitem__)
    row, text = strays[position]
    names = [table.columns[p].name or str(p + 1) for p in strays]
    hints = f" Text is in {len(names):,} columns of numbers." if len(names) > 1 else ""
    if re.fullmatch(r"[-+]?[\d.,]*[.,]\d+", text):
        mark = "comma" if "," in text else "point"
        hints += f" If the file's decimal mark is a {mark}, use --decimal {mark}."
    elif _SENTENCE.fullmatch(text) and not journal.for_saved_model:
        hints += " With --impute median, such sentences are read as empty cells, and filled."
    remedy = f"{_leaving_out(journal)} with {option('drop', ','.join(names[:_MOST_COLUMNS_OFFERED]))}"
    raise table.error(
        f"{quoted(text)} is not a number. Mend the cell, or {remedy}.{hints}", table.place(row, position)
    )


def _refuse_broken_cells(
    source: BagSource, table: RawTable, picks: Sequence[Pick], rows: Ints, keep_empty: bool, journal: Journal
) -> None:
    """Name the first cell that is empty, infinite or huge. Sparse bags are checked one at a time."""
    blocks = [source.instances] if isinstance(source, Bags) else source
    for start, values in zip(source.starts.tolist(), blocks, strict=False):
        if broken := first_broken_cell(values, keep_empty, journal.for_saved_model):
            instance, feature, problem = broken
            column, row = table.columns[picks[feature].position or 0], int(rows[start + instance])
            raise table.error(
                f"{problem}, or {_leaving_out(journal)} with --drop {column.name or column.position + 1!r}.",
                table.place(row, column.position) if row < len(table) else column.title,
            )


def _leaving_out(journal: Journal) -> str:
    return "train the model again" if journal.for_saved_model else "leave the column out"

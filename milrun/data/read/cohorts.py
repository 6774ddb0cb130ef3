"""Reading a cohort's files, one for each bag. Files of arrays stay on disk, and tables are stacked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import COORDS, INSTANCE_LABELS
from milrun.core.cache import Cache
from milrun.core.findings import Finding
from milrun.core.progress import progress
from milrun.data.bag_files import BagFiles
from milrun.data.read.bag_arrays import BagHeader, read_header
from milrun.data.read.declarations import agreed
from milrun.data.read.formats import ending, note_unused_options, read_table, stays_on_disk
from milrun.data.read.limits import check_shape
from milrun.data.read.reading import NoInstancesError, Reading, ReadOptions, listed
from milrun.data.read.table import RawColumn, RawTable, match_columns

Places = Sequence[int | None]  # For each of a cohort's columns, its position in one file.


@dataclass(frozen=True, eq=False)
class RawFiles:
    """The files that hold instances. Their columns are matched by name, or by position if they have none."""

    reading: Reading
    empty: list[int]  # Which of the paths that were given hold no instance.
    titles: list[str]
    format: str  # The files' endings.
    sizes: Ints
    table: RawTable  # Every file's rows. For files that stay on disk, only the first file's.
    places: list[Places]
    declared_by_file: list[dict[str, Any]]
    headers: list[BagHeader] = field(default_factory=list)  # Of files that stay on disk.

    @property
    def on_disk(self) -> bool:
        return bool(self.headers)

    @property
    def findings(self) -> list[Finding]:
        return self.reading.findings

    @property
    def declared(self) -> dict[str, Any]:
        """What the files declare alike."""
        return self.table.declared

    @cached_property
    def constants(self) -> list[dict[str, str]]:
        """Each file's single values and attributes, such as its patient."""
        return [header.constants for header in self.headers] or [{} for _ in self.titles]

    def lacking(self, position: int) -> list[str]:
        """Name the files that lack a column."""
        return [
            title for title, places in zip(self.titles, self.places, strict=True) if places[position] is None
        ]

    def require(self, positions: Sequence[int]) -> None:
        """Refuse these columns as features unless every file has them."""
        distinct = {id(places): places for places in self.places}.values()
        if partial := [p for p in positions if any(places[p] is None for places in distinct)]:
            names = [self.table.columns[position].name or str(position + 1) for position in partial]
            lacking = [Path(title).name for title in self.lacking(partial[0])]
            raise self.reading.error(
                f"only some files have {listed(map(repr, names), 20)}. {names[0]!r} is not in "
                f"{listed(lacking, 3)}. Give every bag the same features, or leave these out with "
                f"--drop {','.join(names[:20])!r}."
            )

    def text(self, position: int, file: int) -> NDArray[Any]:
        """Read a column of one file that stays on disk. Its cells are gaps if the file lacks it."""
        place = self.places[file][position]
        return np.full(self.sizes[file], "", object) if place is None else self.headers[file].text(place)

    def distinct(self, position: int) -> set[str]:
        """Give the different cells of a column, over all the files that have it."""
        if not self.on_disk:
            return set(self.table.text(position))
        having = (file for file, places in enumerate(self.places) if places[position] is not None)
        return {cell for file in having for cell in self.text(position, file)}

    def bags(
        self,
        files: Sequence[int],
        features: Sequence[int],
        coords: Sequence[int] = (),
        truth: tuple[int, Mapping[str, int]] | None = None,
        texts: Mapping[str, int] | None = None,
        rows: Sequence[Ints] | None = None,
        *,
        keep_empty: bool = False,
        cache: Cache | None = None,
        cores: int = 1,
        for_trained_model: bool = False,
    ) -> BagFiles:
        """Make bags of files that stay on disk. No instance is read.

        `features` and `coords` are columns' positions. `truth` is the column of the instances' labels and
        what each of its texts means. `texts` gives the column of each further annotation. `rows` are those
        to keep of each of `files`.
        """
        chosen = []
        for k, file in enumerate(files):
            places = self.places[file]
            chosen.append(
                self.headers[file].bag_file(
                    [places[position] for position in features],
                    [places[position] for position in coords],
                    (places[truth[0]], truth[1]) if truth else (None, {}),
                    {name: places[position] for name, position in (texts or {}).items()},
                    None if rows is None else rows[k],
                )
            )
        has_coords = coords and all(self.places[file][p] is not None for file in files for p in coords)
        annotated = {*(texts or ()), *([COORDS] if has_coords else []), *([INSTANCE_LABELS] if truth else [])}
        return BagFiles(
            chosen, len(features), frozenset(annotated), keep_empty, cache, cores, for_trained_model
        )


def read_bag_files(
    paths: Sequence[Path], titles: Sequence[str], options: ReadOptions, source: str | None = None
) -> RawFiles:
    """Open these files. `titles` are what messages call them, and `source` what they call them all."""
    reading = Reading(source or str(Path(titles[0]).parent), options)
    on_disk = all(map(stays_on_disk, paths))
    opened: list[Any] = []
    empty, kept, n_rows = [], [], 0
    with progress(len(paths), "Opening", "bag") as advance:
        for k, (path, title) in enumerate(zip(paths, titles, strict=True)):
            try:
                if on_disk:
                    opened.append(read_header(path, replace(reading, source=title)))
                else:
                    opened.append(table := read_table(path, options, title))
                    n_rows += len(table)
                    check_shape(n_rows, len(table.columns), reading)
                kept.append(title)
            except NoInstancesError:
                empty.append(k)
            advance(1)
    if not opened:
        raise reading.no_instances(f"every file is empty: {listed(Path(title).name for title in titles)}.")
    columns, places = _aligned([file.columns for file in opened], kept)
    if on_disk:
        sizes, table = np.array([header.size for header in opened]), opened[0].sample(columns, reading)
        note_unused_options(reading)
    else:
        sizes, table = np.array([len(file) for file in opened]), _stacked(opened, columns, places, reading)
    declared = [file.declared for file in opened]
    table.declared = agreed(declared, [Path(title).name for title in kept], reading)
    endings = listed(dict.fromkeys(map(ending, paths)))
    return RawFiles(reading, empty, kept, endings, sizes, table, places, declared, opened if on_disk else [])


def _aligned(by_file: list[tuple[RawColumn, ...]], titles: list[str]) -> tuple[list[RawColumn], list[Places]]:
    """Give all the files' columns, the first file's first, and where each file has each of them."""
    columns = list(by_file[0])
    first_unnamed = _unnamed(columns)
    layouts: list[list[int | None]] = []  # Files that have the same columns as the one before share a list.
    places: list[Places] = []
    for k, present in enumerate(by_file):
        if k and present == by_file[k - 1]:
            places.append(places[-1])
            continue
        if len(unnamed := _unnamed(present)) != len(first_unnamed):
            raise Reading(titles[k]).error(
                f"it has {_width(present)} columns and {Path(titles[0]).name} has {_width(by_file[0])}. "
                "Give every bag the same features."
            )
        found = _matched(columns, present)
        for position, place in zip(first_unnamed, unnamed, strict=True):
            found[position] = place
        taken = set(found)
        for column in present:
            if column.position not in taken:
                found.append(column.position)
                columns.append(column._replace(position=len(columns)))
        layouts.append(found)
        places.append(found)
    for found in layouts:
        found += [None] * (len(columns) - len(found))
    return columns, places


def _matched(columns: list[RawColumn], present: tuple[RawColumn, ...]) -> list[int | None]:
    """Find each column in one file. A channel never stands in for its marker, which may have moved."""
    names = [column.name for column in columns]
    if names[: len(present)] == [column.name for column in present]:
        return [*range(len(present)), *[None] * (len(names) - len(present))]
    return match_columns(names, present, by_alias=False)


def _unnamed(columns: Sequence[RawColumn]) -> list[int]:
    return [column.position for column in columns if not column.name]


def _width(columns: Sequence[RawColumn]) -> int:
    return sum(not column.is_array for column in columns)


class _Part(NamedTuple):
    """One file's share of a stack of tables."""

    table: RawTable
    places: Places
    rows: slice


def _stacked(
    tables: list[RawTable], columns: list[RawColumn], places: list[Places], reading: Reading
) -> RawTable:
    """Put the files' rows one after another. A file has gaps in the columns that it lacks."""
    rows, ends = np.concatenate([table.rows for table in tables]), np.cumsum([len(table) for table in tables])
    check_shape(len(rows), len(columns), reading)
    parts = [
        _Part(table, found, slice(end - len(table), end))
        for table, found, end in zip(tables, places, ends.tolist(), strict=True)
    ]
    # Each file has its own decimal mark, so whatever may be numbers is converted before it is stacked.
    numeric = [position for position in range(len(columns)) if not _is_text_throughout(position, parts)]
    slots = {position: slot for slot, position in enumerate(numeric)}
    matrix, strays = _stacked_numbers(parts, numeric)
    for position in strays:
        is_all_text = np.isnan(matrix[:, slots[position]]).all()
        columns[position] = columns[position]._replace(kind="text" if is_all_text else "mixed")
    reading.findings.extend(dict.fromkeys(finding for table in tables for finding in table.findings))
    reading.settings.update(item for table in reversed(tables) for item in table.settings.items())

    def spelt(position: int) -> NDArray[Any]:
        cells = np.full(len(rows), "", object)
        for table, found, span in parts:
            if (place := found[position]) is not None:
                is_spelt = place in table.cells or table.reread
                cells[span] = table.text(place) if is_spelt else matrix[span, slots[position]]
        return cells

    def locate(row: int) -> str:
        return f"{Path(tables[np.searchsorted(ends, row, 'right')].source).name}, row {rows[row]}"

    texts = {position: spelt(position) for position in range(len(columns)) if position not in slots}
    return RawTable("", reading, tuple(columns), rows, matrix, slots, texts, spelt, strays, locate)


def _is_text_throughout(position: int, parts: list[_Part]) -> bool:
    present = ((part.table, place) for part in parts if (place := part.places[position]) is not None)
    return all(table.columns[place].kind == "text" for table, place in present)


def _stacked_numbers(parts: list[_Part], positions: list[int]) -> tuple[Floats, dict[int, tuple[int, str]]]:
    """Move these columns into one matrix, and give by position the first cell of text in each."""
    matrix = np.empty((parts[-1].rows.stop, len(positions)))
    strays: dict[int, tuple[int, str]] = {}
    for table, found, span in parts:
        present = {slot: place for slot, p in enumerate(positions) if (place := found[p]) is not None}
        if len(present) == len(positions):
            matrix[span] = table.numbers(list(present.values()))
        else:
            matrix[span] = np.nan
            matrix[span, list(present)] = table.numbers(list(present.values()))
        for slot, place in present.items():
            if stray := table.first_text(place):
                strays.setdefault(positions[slot], (span.start + stray[0], stray[1]))
        table.matrix = None  # So that the values are never all held twice.
    return matrix, strays

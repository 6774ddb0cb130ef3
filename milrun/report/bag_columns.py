"""The bag-level columns that a sweep stored as text, read as numbers or categories."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.errors import UserError
from milrun.core.validation import Validation
from milrun.core.vocabulary import GAP, POSSIBLE_GAP
from milrun.report.wording import joined
from milrun.store.records import DataNotes

_MOST_CATEGORIES = 10  # A column with more distinct numbers than this is a measurement.


def find_column(about: DataNotes, column: str) -> str:
    """Give the stored header of a bag-level column, which the user may have typed in another case."""
    for header in sorted(about.columns, key=lambda header: header != column):
        if header.casefold() == column.casefold():
            return header
    known = f"It has {joined(list(about.columns), 12)}." if about.columns else "It has none."
    raise UserError(
        f"The sweep stores no column '{column}' for {about.source or 'this data set'}. {known} A column is "
        "stored if it has one value for each bag. Add it to the data or its label table if need be, and run "
        "the sweep or the comparison again: finished runs are reused. Of several data sets, --dataset NAME "
        "keeps one."
    )


def column_cells(about: DataNotes, validation: Validation, column: str) -> list[str]:
    """Give a column's cell for each bag, with "" for a gap.

    A covariate or the column of `--folds-by` has the gaps and the values that the study saw in it. In any
    other, only gaps are recognised, since the case of a word may matter, as with Aa and aa.
    """
    header = find_column(about, column)
    cells = about.columns[header]
    if values := about.covariates.get(header):
        if any(isinstance(value, str) for value in values):
            return _spelt_alike(cells, values)
        return ["" if value is None else f"{value:.15g}" for value in values]
    if header == validation.column:
        return _spelt_alike(cells, [None if cell in GAP else cell.casefold() for cell in cells])
    words = {cell for cell in set(cells) if numbers_in([cell]) is None}
    # Among numbers, a word such as "unknown" can only be a gap. Among words, it may be a category.
    among_numbers = len(words) < len(set(cells) - {""}) and all(word in POSSIBLE_GAP for word in words)
    gaps = words if among_numbers else {word for word in words if word in GAP}
    return ["" if cell in gaps else cell for cell in cells]


def _spelt_alike(cells: list[str], values: Sequence[Hashable]) -> list[str]:
    """Write each value as its cells most often spell it. A value of None is a gap."""
    spellings: dict[Hashable, str] = {None: ""}
    for (value, cell), _ in Counter(zip(values, cells, strict=True)).most_common():
        spellings.setdefault(value, cell)
    return [spellings[value] for value in values]


def numbers_in(cells: Sequence[str]) -> Floats | None:
    """Read a column as numbers, with NaN for a gap. Return None if it holds any other text."""
    try:
        return np.array([float(cell) if cell else math.nan for cell in cells])
    except ValueError:
        return None


def is_measurement(cells: Sequence[str]) -> bool:
    """Say whether a column holds so many different numbers that they are no categories."""
    numbers = numbers_in(cells)
    return numbers is not None and len(np.unique(numbers[np.isfinite(numbers)])) > _MOST_CATEGORIES


def in_order(cells: Iterable[str]) -> list[str]:
    """Sort a column's distinct values, by number if they are all numbers, and leave out the gap."""
    values = sorted(set(cells) - {""})
    return sorted(values, key=str.casefold if numbers_in(values) is None else float)

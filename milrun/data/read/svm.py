"""Andrews et al.'s sparse text format: `instance:bag:label index:value ...`, a line per instance."""

from array import array
from dataclasses import replace
from pathlib import Path

import numpy as np

from milrun.data.read.arrays import from_arrays
from milrun.data.read.limits import check_shape
from milrun.data.read.reading import Reading, quoted
from milrun.data.read.table import RawTable
from milrun.data.read.text import checked_lines, open_text


def read_svm(path: Path, reading: Reading) -> RawTable:
    rows, bags, labels, sizes, indices, numbers = [], [], [], [], array("q"), array("d")
    with open_text(path, reading) as text:
        for row, line in enumerate(checked_lines(text, reading), 1):
            if not (tokens := line.partition("#")[0].split()):
                continue
            if len(parts := tokens[0].split(":")) != 3:
                raise reading.error(
                    f"a line starts with instance:bag:label, as in 0:0:1, but this with {quoted(tokens[0])}.",
                    f"row {row}",
                )
            cells = _cells(tokens[1:], row, reading)
            rows.append(row)
            bags.append(parts[1])
            labels.append(parts[2])
            sizes.append(len(cells))
            indices.extend(cells)
            numbers.extend(cells.values())
    if not indices:
        raise reading.error("it has no index:value pairs.")
    width = int(np.max(indices))
    check_shape(len(rows), width, reading)
    values = np.zeros((len(rows), width))
    values[np.repeat(np.arange(len(rows)), sizes), np.asarray(indices) - 1] = numbers
    arrays = {"features": values, "bag": np.array(bags, object), "label": np.array(labels, object)}
    return replace(from_arrays("sparse .svm", arrays, reading), rows=np.array(rows), open_ended=True)


def _cells(tokens: list[str], row: int, reading: Reading) -> dict[int, float]:
    cells: dict[int, float] = {}
    for token in tokens:
        index, _, value = token.partition(":")
        try:
            if not 0 < int(index) < 10**12 or int(index) in cells or "_" in token:
                raise ValueError
            cells[int(index)] = float(value)
        except ValueError:
            raise reading.error(
                f"{quoted(token)} is not index:value, with a number for the value and an index from 1 that "
                "the line has once.",
                f"row {row}",
            ) from None
    return cells

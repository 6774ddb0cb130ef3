"""Reading a large CSV file, against pandas."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.tables import Check, print_checks, times
from benchmarks.timing import Bench, best_of

ROWS, FEATURES, BAG_SIZE = 1_000_000, 100, 20
_DISTINCT_ROWS = 10_000
_MILRUN = "import milrun; milrun.load('bags.csv')"
_PANDAS = "import pandas; pandas.read_csv('bags.csv')"


def main(bench: Bench) -> None:
    folder = bench.empty_folder()
    data = folder / "bags.csv"
    _write_csv(data, BAG_SIZE * 2)
    for code in (_MILRUN, _PANDAS):  # Compiles the bytecode.
        bench.run([sys.executable, "-c", code], folder)
    _write_csv(data, ROWS)
    ours, theirs = best_of(
        2, *(lambda c=c: bench.run([sys.executable, "-c", c], folder).seconds for c in (_MILRUN, _PANDAS))
    )
    # Watching takes time of its own, so it has a run of its own.
    peak = bench.run([sys.executable, "-c", _MILRUN], folder, watch_memory=True).peak_bytes
    array = 8 * ROWS * FEATURES
    print(f"Whole processes on a file of {data.stat().st_size / 1e6:,.0f} MB, timed by {bench.clock_name}.\n")
    data.unlink()
    work = f"`milrun.load`: {ROWS:,} rows of {FEATURES} features"
    sizes = f"{peak / 1e6:,.0f} MB / {array / 1e6:,.0f} MB"
    print_checks(
        [
            Check(work, "times `pandas.read_csv`", ours / theirs, times(ours, theirs), at_most=3),
            Check(work, "peak memory over the array's size", peak / array, sizes, at_most=3),
        ]
    )


def _write_csv(path: Path, n_rows: int) -> None:
    """Formatting numbers is slower than reading them, so the same ones are used again."""
    values = np.random.default_rng(0).normal(size=(min(n_rows, _DISTINCT_ROWS), FEATURES))
    cells = [",".join(f"{value:.6f}" for value in row) for row in values.tolist()]
    with path.open("w") as file:
        print("bag", "label", *(f"x{k}" for k in range(FEATURES)), sep=",", file=file)
        for row in range(n_rows):
            bag = row // BAG_SIZE
            file.write(f"b{bag},{bag % 2},{cells[row % len(cells)]}\n")

"""Reading a large CSV file, against pandas, and wide sparse counts, against the memory budget."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.tables import Check, format_seconds, print_checks, times
from benchmarks.timing import MILRUN, Bench, best_of

ROWS, FEATURES, BAG_SIZE = 1_000_000, 100, 20
CELLS, GENES, DONORS, GENES_SEEN = 100_000, 20_000, 50, 1000
_BUDGET_GB = 4  # A quarter of what the counts would take as dense doubles.
_DISTINCT_ROWS = 10_000
_MILRUN = "import milrun; milrun.load('bags.csv')"
_PANDAS = "import pandas; pandas.read_csv('bags.csv')"


def main(bench: Bench) -> None:
    print_checks([*_csv_checks(bench), _sparse_check(bench)])


def _csv_checks(bench: Bench) -> list[Check]:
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
    return [
        Check(work, "times `pandas.read_csv`", ours / theirs, times(ours, theirs), at_most=3),
        Check(work, "peak memory over the array's size", peak / array, sizes, at_most=3),
    ]


def _sparse_check(bench: Bench) -> Check:
    work, figure = f"`describe`: {CELLS:,} cells of {GENES:,} genes", "peak memory over the budget"
    if find_spec("anndata") is None:
        return Check(work, figure, None, "anndata is not installed", at_most=1)
    folder = bench.empty_folder()
    _write_counts(folder / "cells.h5ad")
    with patch.dict(os.environ, MILRUN_MEMORY=f"{_BUDGET_GB}GB"):
        usage = bench.run([*MILRUN, "describe", "cells.h5ad"], folder, watch_memory=True)
    detail = f"{usage.peak_bytes / 1e9:.1f} GB / {_BUDGET_GB} GB, in {format_seconds(usage.seconds)}"
    return Check(work, figure, usage.peak_bytes / 1e9 / _BUDGET_GB, detail, at_most=1)


def _write_counts(path: Path) -> None:
    """Each cell has a count for one gene of every twenty."""
    import anndata
    import pandas as pd
    from scipy.sparse import csr_matrix

    rng, step = np.random.default_rng(0), GENES // GENES_SEEN
    genes = rng.integers(step, size=(CELLS, GENES_SEEN), dtype=np.int32)
    genes += np.arange(0, GENES, step, dtype=np.int32)
    counts = rng.integers(1, 6, genes.size, dtype=np.int8).astype(np.float32)
    matrix = csr_matrix((counts, genes.ravel(), np.arange(CELLS + 1) * GENES_SEEN), shape=(CELLS, GENES))
    donors = np.arange(CELLS) * DONORS // CELLS
    obs = pd.DataFrame({"bag": donors, "label": donors % 2}, index=[f"cell{k}" for k in range(CELLS)])
    anndata.AnnData(matrix, obs, pd.DataFrame(index=[f"gene{k}" for k in range(GENES)])).write_h5ad(path)


def _write_csv(path: Path, n_rows: int) -> None:
    """Formatting numbers is slower than reading them, so the same ones are used again."""
    values = np.random.default_rng(0).normal(size=(min(n_rows, _DISTINCT_ROWS), FEATURES))
    cells = [",".join(f"{value:.6f}" for value in row) for row in values.tolist()]
    with path.open("w") as file:
        print("bag", "label", *(f"x{k}" for k in range(FEATURES)), sep=",", file=file)
        for row in range(n_rows):
            bag = row // BAG_SIZE
            file.write(f"b{bag},{bag % 2},{cells[row % len(cells)]}\n")

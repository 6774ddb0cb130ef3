"""Time and memory of whole commands at a usual size and at ten times it."""

import shutil
from collections.abc import Sequence

from benchmarks.commands import TWO_CORES
from benchmarks.inputs import gaussian_bags, write_leave_one_out, write_npz
from benchmarks.tables import Check, format_seconds, print_checks, print_table
from benchmarks.timing import MILRUN, Bench, Usage


def main(bench: Bench) -> None:
    _leave_one_out(bench, 10, "range")  # Compiles the bytecode.
    wide = [_matrix(bench, [33] * n_bags, 166) for n_bags in (400, 4000)]
    huge = [_matrix(bench, [size, *[33] * 200], 166) for size in (10_000, 100_000)]
    folds = {
        s: [_leave_one_out(bench, n_bags, s) for n_bags in (1000, 10_000)] for s in ("range", "standard")
    }
    rows = {
        "`distances`: 400, then 4,000 bags of 33 x 166": wide,
        "`distances`: a bag of 10,000, then 100,000, among 200 of 33 x 166": huge,
        "Leave-one-out Citation-KNN: 1,000, then 10,000 bags of 4 x 9": folds["range"],
        "The same with `scaling: standard`": folds["standard"],
    }
    print(f"Whole commands on two cores, timed by {bench.clock_name}.\n")
    print_table(
        ["Work", "Time", "At ten times", "Peak memory", "At ten times"],
        [
            [
                work,
                format_seconds(usual.seconds),
                f"{format_seconds(large.seconds)} ({large.seconds / usual.seconds:.0f}x)",
                f"{usual.peak_bytes / 1e6:,.0f} MB",
                f"{large.peak_bytes / 1e6:,.0f} MB ({large.peak_bytes / usual.peak_bytes:.1f}x)",
            ]
            for work, (usual, large) in rows.items()
        ],
    )
    print()
    seconds = folds["range"][1].seconds
    print_checks(
        [
            Check(
                "132,000 instances of 166 features", "peak GB", wide[1].peak_bytes / 1e9, "row 1", at_most=1
            ),
            Check("A bag of 100,000 instances", "peak GB", huge[1].peak_bytes / 1e9, "row 2", at_most=1),
            Check("Leave-one-out over 10,000 bags", "minutes", seconds / 60, "row 3", at_most=5),
        ]
    )


def _matrix(bench: Bench, sizes: Sequence[int], n_features: int) -> Usage:
    folder = bench.empty_folder()
    data = write_npz(folder, gaussian_bags(sizes, n_features))
    command = [*MILRUN, "distances", data, "--distance", "max-hausdorff", "--out", "out.npy", *TWO_CORES]
    usage = bench.run(command, folder, watch_memory=True)
    shutil.rmtree(folder)
    return usage


def _leave_one_out(bench: Bench, n_bags: int, scaling: str) -> Usage:
    folder = bench.empty_folder()
    config = write_leave_one_out(folder, write_npz(folder, gaussian_bags([4] * n_bags, 9)), scaling)
    usage = bench.run([*MILRUN, "sweep", config, *TWO_CORES], folder, watch_memory=True)
    shutil.rmtree(folder)
    return usage

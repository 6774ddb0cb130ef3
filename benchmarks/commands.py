"""Commands as a user runs them, from the start of the process to its end."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.inputs import scaled_musk2, write_leave_one_out, write_musk1_arff
from benchmarks.matrices import maximal
from benchmarks.tables import Check, format_seconds, print_checks, times
from benchmarks.timing import MILRUN, Bench, Usage, best_of, seconds_of

TWO_CORES = ("--jobs", "2")


def main(bench: Bench) -> None:
    print(f"Timed by {bench.clock_name}. Sweeps start with no cache and no results.\n")
    print_checks([*_start_up(bench), _against_weka(bench), *_against_one_matrix(bench), *_long_runs(bench)])


def _start_up(bench: Bench) -> list[Check]:
    folder = bench.empty_folder()
    bench.run([*MILRUN, "sweep", "citation"], folder)
    commands = [
        [sys.executable, "-c", "import numpy"],
        [*MILRUN, "--help"],
        [*MILRUN, "report", "--table", "6"],
    ]
    numpy, usage, report = best_of(9, *(partial(_seconds, bench, command, folder) for command in commands))
    figure = "milrun / importing NumPy"
    return [
        Check("`milrun --help`", figure, usage / numpy, times(usage, numpy), at_most=1),
        Check("`milrun report --table 6`", figure, report / numpy, times(report, numpy), at_most=3),
    ]


def _against_weka(bench: Bench) -> Check:
    work, figure = "Leak-free leave-one-out Citation-KNN, Musk1", "Weka / milrun"
    jar = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
    if not (Path(jar).is_file() and shutil.which("java")):
        return Check(work, figure, None, "install Debian's `weka`, or set `WEKA_JAR`", at_least=12)
    folder = bench.empty_folder()
    options = ["-R", "2", "-C", "4", "-H", "1", "-x", "92", "-v", "-o", "-t", write_musk1_arff(folder)]
    weka = _seconds(bench, ["java", "-cp", jar, "weka.classifiers.mi.CitationKNN", *options])
    sweep = [*MILRUN, "sweep", write_leave_one_out(folder, "musk1")]
    milrun = min(_seconds(bench, sweep) for _ in range(5))
    return Check(work, figure, weka / milrun, times(weka, milrun), at_least=12)


def _against_one_matrix(bench: Bench) -> list[Check]:
    bags, config = scaled_musk2(), write_leave_one_out(bench.empty_folder(), "musk2")
    matrix, loop, leak_free, citation = best_of(
        3,
        partial(seconds_of, partial(maximal, bags)),
        partial(seconds_of, partial(peers.cdist_loop, bags)),
        partial(_seconds, bench, [*MILRUN, "sweep", config, "--jobs", "1"]),
        partial(_seconds, bench, [*MILRUN, "sweep", "citation", *TWO_CORES]),
    )
    figures = "milrun on one core / one matrix", "milrun / Musk2's `cdist` loop"
    return [
        Check("The same, Musk2", figures[0], leak_free / matrix, times(leak_free, matrix), at_most=15),
        Check("`milrun sweep citation`", figures[1], citation / loop, times(citation, loop), at_most=2),
    ]


def _long_runs(bench: Bench) -> list[Check]:
    folder = bench.empty_folder()
    baselines = bench.run([*MILRUN, "sweep", "baselines", *TWO_CORES], folder, watch_memory=True)
    shutil.rmtree(folder / ".milrun-cache")
    rest = bench.run([*MILRUN, "reproduce", *TWO_CORES], folder, watch_memory=True)
    compare = bench.run([*MILRUN, "compare", "musk1", *TWO_CORES])
    peak = max(baselines.peak_bytes, rest.peak_bytes)
    return [
        _minutes("`milrun reproduce`: Table 7's sweep", baselines, 5),
        _minutes("`milrun reproduce`: all the rest", rest, 1),
        Check("`milrun reproduce`", "peak GB", peak / 1e9, "workers included", at_most=1),
        _minutes("`milrun compare musk1`", compare, 1),
    ]


def _minutes(work: str, usage: Usage, most: float) -> Check:
    return Check(work, "minutes", usage.seconds / 60, format_seconds(usage.seconds), at_most=most)


def _seconds(bench: Bench, command: list[str], folder: Path | None = None) -> float:
    return bench.run(command, folder).seconds

"""A cohort of slides that stays on disk: the time of a first comparison, and memory against its size."""

import shutil
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.tables import Check, format_seconds, print_checks, times
from benchmarks.timing import MILRUN, Bench, Usage, seconds_of
from milrun.data.simulated import write_cohort

PATCHES, FEATURES = 10_000, 1024
SLIDE_BYTES = 2 * PATCHES * FEATURES
# The four summaries of a slide as doubles, and some eight copies of them in each of three processes.
SUMMARY_BYTES = 4 * 8 * FEATURES * 8 * 3
COMPARE = ("compare", "--group", "case_id", "--folds", "5")


def main(bench: Bench) -> None:
    """200 slides, which are 4 GB."""
    print(f"Timed by {bench.clock_name}. Slides are {PATCHES:,} by {FEATURES:,} half-precision features.\n")
    few, cohort = _few(bench), _written(bench, 200)
    plain = _plain_pass(bench, cohort)
    folder = bench.empty_folder()
    cold, again = _compare(bench, cohort, folder), _compare(bench, cohort, folder)
    auto = _compare(bench, cohort, models="auto")
    shutil.rmtree(cohort)
    print_checks(
        [
            *_against_targets("A first `compare`, 200 slides", cold, plain, 6),
            *_against_targets("A first `compare` of `auto`, 200 slides", auto, plain, 15),
            Check(
                "The same again",
                "plain passes",
                again.seconds / plain,
                times(again.seconds, plain),
                at_most=2,
            ),
            _growth(few, 20, cold, 200),
        ]
    )


def main_large(bench: Bench) -> None:
    """1,000 slides, which are 20 GB."""
    if shutil.disk_usage(bench.root).free < 1100 * SLIDE_BYTES:
        print(f"Not measured: {bench.root} has less than 23 GB free. Set TMPDIR.")
        return
    few, cohort = _few(bench), _written(bench, 1000)
    dry = _compare(bench, cohort, None, "--dry-run")
    plain = _plain_pass(bench, cohort)
    cold = _compare(bench, cohort)
    shutil.rmtree(cohort)
    print_checks(
        [
            Check(
                "`--dry-run`, 1,000 slides", "seconds", dry.seconds, format_seconds(dry.seconds), at_most=15
            ),
            *_against_targets("A first `compare`, 1,000 slides", cold, plain, 6),
            _growth(few, 20, cold, 1000),
        ]
    )


def _few(bench: Bench) -> Usage:
    """Of 20 slides. It comes first, and so also compiles the bytecode."""
    return _compare(bench, _written(bench, 20))


def _written(bench: Bench, slides: int) -> Path:
    folder = bench.empty_folder()
    write_cohort(folder, slides, PATCHES, FEATURES, seed=0)
    return folder


def _plain_pass(bench: Bench, cohort: Path) -> float:
    """Each file read as float32 and averaged, on one thread."""

    def means() -> None:
        for path in (cohort / "slides").iterdir():
            with np.load(path) as arrays:
                arrays["features"].astype(np.float32).mean(axis=0)

    timed = partial(seconds_of, means, time.process_time if bench.cpu_time else time.perf_counter)
    return min(timed(), timed())


def _compare(
    bench: Bench,
    cohort: Path,
    folder: Path | None = None,
    *flags: str,
    models: str = "mean-linear,bag-summary",
) -> Usage:
    data = [str(cohort / "slides"), "--labels", str(cohort / "clinical.csv"), "--models", models]
    return bench.run(
        [*MILRUN, *COMPARE, *data, "--repeats", "1", "--jobs", "2", *flags], folder, watch_memory=True
    )


def _against_targets(work: str, cold: Usage, plain: float, passes: int) -> list[Check]:
    return [
        Check(work, "plain passes", cold.seconds / plain, times(cold.seconds, plain), at_most=passes),
        Check(work, "peak GB", cold.peak_bytes / 1e9, "workers included", at_most=1.5),
    ]


def _growth(few: Usage, n_few: int, many: Usage, n_many: int) -> Check:
    each = (many.peak_bytes - few.peak_bytes) / (n_many - n_few) / 1e6
    detail = f"{few.peak_bytes / 1e6:,.0f} MB, then {many.peak_bytes / 1e6:,.0f} MB; a slide's file is 20 MB"
    work = f"From {n_few} to {n_many:,} slides"
    return Check(work, "MB for each slide", each, detail, at_most=round(SUMMARY_BYTES / 1e6, 1))

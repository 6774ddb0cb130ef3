"""The time of `milrun compare` with its default models: on a real cohort, and as the bags grow in number."""

from collections.abc import Sequence

import numpy as np

from benchmarks.release import DATA, NO_DATA, cohort_arguments, released_milrun
from benchmarks.tables import Check, print_checks, times
from benchmarks.timing import MILRUN, Bench

# Every fold costs about the same, and the models do not depend on the folds, so three stand for thirty.
FEW_FOLDS = ("--folds", "3", "--repeats", "1", "--jobs", "2")


def main(bench: Bench) -> None:
    _compile_bytecode(bench, MILRUN)
    print(f"Whole commands on two cores, with three folds, timed by {bench.clock_name}.\n")
    print_checks([_against_the_release(bench), _growth(bench)])


def _against_the_release(bench: Bench) -> Check:
    work, figure = "A default `compare` of `tcga_brca_subtype`", "share of 0.2.0's time"
    if not DATA.is_dir():
        return Check(work, figure, None, NO_DATA, at_most=0.25)
    _compile_bytecode(bench, earlier := released_milrun(bench))
    reading = cohort_arguments("tcga_brca_subtype")
    today, released = (
        _seconds(bench, milrun, [*reading, "--group", "patient", "--metric", "auc"])
        for milrun in (MILRUN, earlier)
    )
    return Check(work, figure, today / released, times(today, released), at_most=0.25)


def _growth(bench: Bench) -> Check:
    few, many = (_seconds(bench, MILRUN, [_write_bags(bench, n_bags)]) for n_bags in (500, 5000))
    work = "A default `compare` of 5,000 bags of 30 x 64"
    return Check(work, "times that of 500", many / few, times(many, few), at_most=15)


def _compile_bytecode(bench: Bench, milrun: Sequence[str]) -> None:
    """Run every default model once, so that no timed command pays for compiling a library."""
    _seconds(bench, milrun, ["musk1"])


def _seconds(bench: Bench, milrun: Sequence[str], arguments: Sequence[str]) -> float:
    return bench.run([*milrun, "compare", *arguments, *FEW_FOLDS]).seconds


def _write_bags(bench: Bench, n_bags: int, size: int = 30, n_features: int = 64) -> str:
    """Noise, in which three instances of each odd bag are shifted. Both sizes get the same default models."""
    bags = np.random.default_rng(0).normal(size=(n_bags, size, n_features))
    bags[1::2, :3, :8] += 1
    owners = np.repeat(np.arange(n_bags), size)
    path = bench.empty_folder() / "bags.npz"
    np.savez(path, features=bags.reshape(-1, n_features), bag_ids=owners, labels=owners % 2)
    return str(path)

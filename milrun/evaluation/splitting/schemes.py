"""The ways to ask for splits, and the one function that makes them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from milrun.core.arrays import Ints
from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec
from milrun.evaluation.splitting.drawn import k_fold, leave_one_out
from milrun.evaluation.splitting.held_apart import by_column, holding_out, with_test_set
from milrun.evaluation.splitting.splits import SplitData
from milrun.evaluation.splitting.supplied import supplied_splits


@dataclass(frozen=True)
class CrossValidation:
    """Leave-one-out, unless one of `folds`, `file`, `test`, `test_where` and `folds_by` is given."""

    folds: int | None = None
    repeats: int = 1
    seed: int = 0
    file: str | None = None  # A table of splits, or a folder of them.
    test: DataSpec | Dataset | None = None
    test_where: tuple[str, ...] = ()  # Conditions that the test bags all meet, such as "site=C".
    folds_by: str | None = None  # A column, each of whose values is held out in turn.


def split(
    data: Dataset,
    cv: CrossValidation,
    read_test_set: Callable[[DataSpec], Dataset],
    strata: Ints | None = None,
) -> SplitData:
    """Make the splits from the bags' names and targets, reading no instance of a cohort on disk.

    `strata` stands in for the target's own when folds are drawn.
    """
    if cv.test is not None:
        return with_test_set(data, cv.test if isinstance(cv.test, Dataset) else read_test_set(cv.test))
    if cv.test_where:
        return holding_out(data, cv.test_where)
    if cv.folds_by is not None:
        return by_column(data, cv.folds_by)
    if cv.file is not None:
        may_lack_bags = data.spec.skip_unmatched or bool(data.spec.where or data.spec.targets)
        return supplied_splits(Path(cv.file), data, may_lack_bags=may_lack_bags)
    if cv.folds is None:
        return SplitData(data, leave_one_out(data))
    return SplitData(data, k_fold(data, cv.folds, cv.repeats, cv.seed, strata))

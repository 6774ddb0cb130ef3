"""The ways to ask for splits, and the one function that makes them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec
from milrun.evaluation.splitting.drawn import k_fold, leave_one_out
from milrun.evaluation.splitting.splits import SplitData
from milrun.evaluation.splitting.supplied import supplied_splits
from milrun.evaluation.splitting.test_sets import holding_out, with_test_set


@dataclass(frozen=True)
class CrossValidation:
    """Leave-one-out, unless one of `folds`, `file`, `test` and `test_where` is given."""

    folds: int | None = None
    repeats: int = 1
    seed: int = 0
    file: str | None = None  # A table of splits, or a folder of them.
    test: DataSpec | None = None
    test_where: tuple[str, ...] = ()  # Conditions that the test bags all meet, such as "site=C".


def split(
    data: Dataset, spec: DataSpec, cv: CrossValidation, read_test_set: Callable[[DataSpec], Dataset]
) -> SplitData:
    """Needs the bags' names and targets alone, and reads no instance of a cohort on disk."""
    if cv.test is not None:
        return with_test_set(data, read_test_set(cv.test))
    if cv.test_where:
        return holding_out(data, cv.test_where)
    if cv.file is not None:
        return supplied_splits(Path(cv.file), data, may_lack_bags=spec.skip_unmatched or bool(spec.where))
    return SplitData(data, k_fold(data, cv.folds, cv.repeats, cv.seed) if cv.folds else leave_one_out(data))

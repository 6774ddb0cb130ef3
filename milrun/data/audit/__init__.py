"""Warnings of what would make a result look better than it is."""

from milrun.core.arrays import Ints
from milrun.core.duplicates import duplicate_sets
from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec


def audit(dataset: Dataset, spec: DataSpec, folds: Ints | None = None) -> list[str]:
    """A sentence for each threat. `folds` has each bag's fold in each repeat, or -1 if it is never tested."""
    if dataset.plain_samples or "duplicates" in getattr(spec, "silence", ()):
        return []
    sets = duplicate_sets(dataset.source)
    if folds is not None:
        sets = [same for same in sets if (folds[:, same] != folds[:, same[:1]]).any()]
    if not sets:
        return []
    return ["Some bags are identical, and a copy in training flatters a model. Remove it, or use --group."]

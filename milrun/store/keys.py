"""A run's key. Every field is named here, so that a new one elsewhere orphans no stored run.

A field that came after format 1 counts only where it is in use, so that the runs of format 1 are reused.
"""

from collections.abc import Sequence
from typing import Any

from milrun.core.validation import Validation
from milrun.store.envelope import digest_json
from milrun.store.records import DataInfo, Setting

_DATA = ("digest", "fingerprint", "ids", "classes", "labels", "sizes", "features", "groups", "plain_samples")
_LATER_DATA = ("values", "events", "instance_labels")
_VALIDATION = ("kind", "folds", "repeats", "seed", "grouped", "digest")
_SETTING = ("distance", "scaling", "fit_on", "params")


def problem_key(data: DataInfo, validation: Validation) -> str:
    """Of a data set with its splits. The name and path are blank, so a moved file keeps its runs."""
    later = {name: value for name, value in _fields(data, _LATER_DATA).items() if value is not None}
    return digest_json(
        [_fields(data, _DATA) | later | {"name": None, "spec": None}, _fields(validation, _VALIDATION)]
    )


def run_key(
    *,
    problem: str,
    model: str,
    revision: int | str,
    settings: Sequence[Setting],
    scales: Sequence[str | None],
    tuned: bool,
    subsets: tuple[Sequence[int], int] | None,
    metric: str,
) -> str:
    """`scales` names those that no fold learns; `subsets` the group sizes and the draws of each."""
    identity = {
        "problem": problem,
        "model": model,
        "revision": revision,
        "settings": [_fields(setting, _SETTING) for setting in settings],
        "scales": scales,
        "tuned": tuned,
        "groups": subsets,
    }
    return digest_json(identity if metric == "accuracy" else identity | {"metric": metric})[:32]


def _fields(record: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}

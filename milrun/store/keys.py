"""A run's key. Every field is named here, so that a new one elsewhere orphans no stored run.

A field that came after format 1 counts only where it is in use, so that the runs of format 1 are reused.
"""

from collections.abc import Sequence
from typing import Any

from milrun.core.validation import Validation
from milrun.store.envelope import digest_json
from milrun.store.records import DataInfo, Inputs, Setting

_DATA = ("digest", "fingerprint", "ids", "classes", "labels", "sizes", "features", "groups", "plain_samples")
_LATER_DATA = ("values", "events", "instance_labels", "ordered")
_VALIDATION = ("kind", "folds", "repeats", "seed", "grouped", "digest")
_LATER_VALIDATION = ("column", "values")
_SETTING = ("distance", "scaling", "fit_on", "params")


def problem_key(data: DataInfo, validation: Validation) -> str:
    """Key a data set with its splits. The name and path are blank, so a moved file keeps its runs."""
    return digest_json(
        [
            _fields(data, _DATA) | _unless_unset(_fields(data, _LATER_DATA)) | {"name": None, "spec": None},
            _fields(validation, _VALIDATION) | _unless_unset(_fields(validation, _LATER_VALIDATION)),
        ]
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
    covariates: tuple[Inputs, str, int] | None,
    permutations: int,
) -> str:
    """Key a run.

    `scales` names those that no fold learns, and `subsets` has the group sizes and the draws of each.
    `covariates` has the run's inputs, the covariates' digest and the revision of their regression.
    """
    identity = {
        "problem": problem,
        "model": model,
        "revision": revision,
        "settings": [_fields(setting, _SETTING) for setting in settings],
        "scales": scales,
        "tuned": tuned,
        "groups": subsets,
    }
    later = {
        "metric": metric != "accuracy" and metric,
        "covariates": covariates,
        "permutations": permutations,
    }
    return digest_json(identity | _unless_unset(later))[:32]


def _unless_unset(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _fields(record: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}

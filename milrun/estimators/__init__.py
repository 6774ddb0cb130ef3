"""scikit-learn's face of the methods."""

from typing import Any

from milrun.methods.registry import ESTIMATORS


def __getattr__(name: str) -> Any:
    if name not in ESTIMATORS:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from milrun.estimators.classes import estimator_class

    return estimator_class(name)

"""Learning from bags: sets of instances with one label.

>>> import milrun
>>> data = milrun.load("musk1")
>>> milrun.CitationKNN().fit(data.bags[1:], data.labels[1:]).predict(data.bags[:1]).tolist()
[1]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from milrun.data.dataset import Dataset
    from milrun.data.loading import load
    from milrun.distances.public import bag_distances
    from milrun.errors import UserError
    from milrun.estimators import (
        APR,
        KNN,
        MILES,
        Auto,
        BagSummary,
        BayesianKNN,
        CitationKNN,
        DiverseDensity,
        GroupClassifier,
        MiGraph,
        MInD,
        Multinst,
        NaiveBayes,
        NearestNeighbour,
        Relic,
        SetKernel,
        Tilde,
    )

__version__ = "0.1.0"
__all__ = [
    "APR",
    "KNN",
    "MILES",
    "Auto",
    "BagSummary",
    "BayesianKNN",
    "CitationKNN",
    "Dataset",
    "DiverseDensity",
    "GroupClassifier",
    "MInD",
    "MiGraph",
    "Multinst",
    "NaiveBayes",
    "NearestNeighbour",
    "Relic",
    "SetKernel",
    "Tilde",
    "UserError",
    "bag_distances",
    "load",
]

_HOMES = {
    "Dataset": "data.dataset",
    "UserError": "errors",
    "bag_distances": "distances.public",
    "load": "data.loading",
}


def __getattr__(name: str) -> Any:
    # On first use, so that the command line starts without NumPy and scikit-learn.
    if name not in __all__:
        raise AttributeError(f"module 'milrun' has no attribute '{name}'")
    return getattr(import_module(f"milrun.{_HOMES.get(name, 'estimators')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

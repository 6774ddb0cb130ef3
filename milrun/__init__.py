"""Learning from bags: sets of instances with one label.

>>> import milrun
>>> data = milrun.load("musk1")
>>> milrun.CitationKNN().fit(data.bags[1:], data.labels[1:]).predict(data.bags[:1]).tolist()
[1]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from milrun.compat import old_modules
from milrun.core.version import __version__ as __version__
from milrun.methods.registry import ESTIMATORS

if TYPE_CHECKING:
    from milrun.core.errors import DataWarning as DataWarning
    from milrun.core.errors import UserError as UserError
    from milrun.core.findings import Finding as Finding
    from milrun.core.metrics import Metric as Metric
    from milrun.core.metrics import register_metric as register_metric
    from milrun.data.dataset import Dataset as Dataset
    from milrun.data.loading import load as load
    from milrun.distances.public import bag_distances as bag_distances
    from milrun.estimators import *  # noqa: F403
    from milrun.estimators.files import load_model as load_model
    from milrun.estimators.files import save_model as save_model
    from milrun.workflows.compare import compare as compare
    from milrun.workflows.evaluate import evaluate as evaluate
    from milrun.workflows.predict import predict as predict
    from milrun.workflows.results import StudyResult as StudyResult
    from milrun.workflows.train import train as train

_HOMES = {
    "DataWarning": "core.errors",
    "Dataset": "data.dataset",
    "Finding": "core.findings",
    "Metric": "core.metrics",
    "StudyResult": "workflows.results",
    "UserError": "core.errors",
    "bag_distances": "distances.public",
    "compare": "workflows.compare",
    "evaluate": "workflows.evaluate",
    "load": "data.loading",
    "load_model": "estimators.files",
    "predict": "workflows.predict",
    "register_metric": "core.metrics",
    "save_model": "estimators.files",
    "train": "workflows.train",
}
__all__ = [*_HOMES, *ESTIMATORS]

old_modules.install()


def _on_first_use(name: str) -> Any:
    """Import a public name late, so that the command line starts without NumPy and scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module 'milrun' has no attribute '{name}'")
    return getattr(import_module(f"milrun.{_HOMES.get(name, 'estimators')}"), name)


if not TYPE_CHECKING:  # A type checker would take any misspelt name for one that this finds.
    __getattr__ = _on_first_use


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

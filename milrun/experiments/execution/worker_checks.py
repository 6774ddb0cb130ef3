"""Making sure that a Dask worker runs the same code as the command, whose keys its results get."""

import pickle
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from milrun.core.errors import UserError
from milrun.core.version import __version__
from milrun.methods.external import is_external, source_digest
from milrun.methods.registry import METHODS, method_class

# A worker keeps a module for as long as it lives, so the file may since have been edited.
_source_when_imported: dict[str, bytes] = {}
_digests: dict[str, str] = {}


@dataclass(frozen=True)
class WorkerCode:
    """The version of milrun and of each model that a worker must have."""

    version: str
    revisions: Mapping[str, int | str]  # By model: its revision, or the digest of a user's source.

    def require(self, worker: str = "A worker that joined later") -> None:
        if __version__ != self.version:
            raise UserError(
                f"{worker} has milrun version {__version__}, but this command is version "
                f"{self.version}. Install the same version on every worker."
            )
        for model, wanted in self.revisions.items():
            try:
                found = _revision(model)
            except UserError as error:
                raise UserError(f"{worker} cannot run {model}. {error}") from None
            if found != wanted:
                what = "another copy of the module of" if is_external(model) else "another revision of"
                raise UserError(
                    f"{worker} has {what} {model} than this command has, so its results would be stale. "
                    "Give every worker the same code, and restart it."
                )

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The last argument comes pickled, and is opened only once the code is known to match."""
        self.require()
        return function(*arguments[:-1], pickle.loads(arguments[-1]))


def _revision(model: str) -> int | str | None:
    if not is_external(model):
        if model not in METHODS:
            return None
        method_class(model)().require_libraries()
        return method_class(model).revision
    if model not in _digests:
        digest, module = source_digest(model), model.partition(":")[0]
        file = getattr(sys.modules[module], "__file__", None)
        source = Path(file).read_bytes() if file else b""
        _digests[model] = digest if _source_when_imported.setdefault(module, source) == source else ""
    return _digests[model]

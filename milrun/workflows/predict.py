"""What `milrun predict` does with a saved model. `evaluate` and `explain` open and read in the same way."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from milrun.core.bags import COORDS
from milrun.core.errors import UserError
from milrun.core.findings import unsilenced
from milrun.core.resources import Device, Resources, core_count
from milrun.core.workspace import Workspace
from milrun.data.dataset import Dataset
from milrun.data.loading import as_dataset
from milrun.data.schema import Schema
from milrun.data.spec import flag
from milrun.experiments.applying import apply_model, read_as_trained
from milrun.report.new_bags import predictions_table
from milrun.store.saved_model import SavedModel, read_model
from milrun.workflows.train import warn_of

if TYPE_CHECKING:
    import pandas as pd

    from milrun.estimators.base import BagEstimator
    from milrun.workflows.compare import Data


class OpenModel(NamedTuple):
    """A saved model, and the name of its file. That is empty if it was only in memory."""

    saved: SavedModel
    file: str

    def read(
        self,
        data: Any,
        workspace: Workspace | None,
        cores: int,
        reading: Mapping[str, Any],
        *,
        labelled: bool = False,
    ) -> Dataset:
        """Read new bags as the training data was read. `reading` holds the options that the user gave."""
        name = self.file or "the model"
        settled = _settled_options(self.saved.schema)
        for option in sorted(settled.keys() & reading.keys()):
            if _values(reading[option]) not in ([], _values(settled[option])):
                raise UserError(
                    f"{flag(option)} is for training, and {name} is trained already. Leave it out."
                )
        others = {option: value for option, value in reading.items() if option not in settled}
        return read_as_trained(
            self.saved, data, workspace, cores, labelled=labelled, trained_on=name, **others
        )


def open_model(model: BagEstimator | str | os.PathLike[str]) -> OpenModel:
    """Take a fitted estimator, or the path of a `.milrun` file."""
    if isinstance(model, str | os.PathLike):
        return OpenModel(read_model(Path(model)), Path(model).name)
    from milrun.estimators.files import saved_model_of

    return OpenModel(saved_model_of(model), "")


def predict(
    data: Data,
    model: BagEstimator | str | os.PathLike[str],
    *,
    at: float | None = None,
    jobs: int = 1,
    device: Device = "auto",
    **reading: Any,
) -> pd.DataFrame:
    """Predict new bags with a trained model, as `milrun predict` does. Nothing is written.

    Parameters
    ----------
    data : Dataset, path, DataFrame or AnnData
        The new bags. They are read as the training data was, and need no labels.
    model : fitted milrun estimator or path
        What `train` or `load_model` gives, or a `.milrun` file.
    at : float, optional
        For survival, the time by which the column `survival` gives the chance of no event.
    jobs : int, default=1
        Cores to use, or -1 for all.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where a network runs.
    **reading
        Any options of `load` that differ from the training data's, such as `labels`.

    Returns
    -------
    DataFrame
        A row for each bag, with the columns of the command's CSV.

    Examples
    --------
    >>> import milrun
    >>> model = milrun.train("musk1", model="mean-linear")
    >>> list(milrun.predict("musk2", model, silence="copies-of-training-bags,unusual-bags").columns)
    ['bag', 'predicted', 'score', 'probability', 'label', 'unusual']
    """
    opened, resources = open_model(model), Resources(core_count(jobs), device)
    new = opened.read(data, None, resources.cores, reading)
    prediction = apply_model(opened.saved, new, resources, at=at)
    warn_of([*new.findings, *prediction.findings], unless_known_to=data)
    return predictions_table(opened.saved.card, prediction, new).frame()


def read_beside(known: Dataset, path: str, workspace: Workspace, cores: int) -> Dataset:
    """Read new bags with the training data's options, except --where, which only chose training bags."""
    reading = known.spec.without(["where"]).given
    new = as_dataset(path, workspace, cores, like=known.schema, trained_on=known.name, saved=False, **reading)
    return new.with_findings(unsilenced(new.findings, new.spec.silence))


def require_positions(bags: Dataset, path: str) -> None:
    """Refuse, before any work, to draw heat maps of bags whose instances have no positions."""
    if COORDS in bags.source.annotation_names:
        return
    remedy = "Name their columns with --coords X,Y, or save an array named coords in each bag's file."
    if bags.declared.get("recipe", {}).get("per_folder"):
        remedy = "Its instances are whole images: `milrun explain --images` shows the most telling."
    raise UserError(
        f"{path} gives no positions for --heatmaps. {remedy} --instances writes the scores alone."
    )


def _settled_options(schema: Schema) -> dict[str, Any]:
    """List the reading options that say what a model learns. New bags may repeat but not change them."""
    return {
        "task": schema.task,
        "order": schema.classes if schema.ordered else None,
        "covariates": tuple(schema.covariates),
        "features": schema.options.get("features"),
        "targets": None,
    }


def _values(given: Any) -> list[str]:
    """Give an option's values as texts, whether it was given one, a list, or "A,B"."""
    several = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return [part.strip() for value in several for part in str(value).split(",")]

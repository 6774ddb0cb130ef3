"""A model with all that applying it elsewhere needs, and its way to and from a `.milrun` file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.outputs import Output
from milrun.core.state import Arrays, decode, encode, saved
from milrun.data.schema import Schema
from milrun.distances.view import BagView, Corpus
from milrun.methods.base import Model
from milrun.methods.registry import METHODS, method_class
from milrun.methods.scaled import Scaled
from milrun.store.archive import damaged, read_archive, write_archive
from milrun.store.model_card import ModelCard
from milrun.store.model_migrations import MODEL_FORMAT, migrated
from milrun.training.calibration import Calibration
from milrun.training.covariates import CovariateModel
from milrun.training.novelty import Novelty, TrainingRange
from milrun.training.stacking import Stack, WithCovariates
from milrun.training.thresholds import Decided, Rule
from milrun.training.uncertainty import SurvivalCurves

WHY_NOT_SAVED = (
    "A .milrun file holds only JSON and arrays, so that opening one runs no code, and your own class is code."
)


@saved
@dataclass(frozen=True, eq=False)
class SavedModel:
    """A trained model, with how to read new bags for it and how sure it is of them."""

    card: ModelCard
    schema: Schema  # By which new bags are read.
    scaled: Scaled
    labels: list[Any] = field(default_factory=list)  # The schema's classes, as Python callers give them.
    rule: Rule | None = None
    # How sure a prediction is. These come from held-out predictions of the training bags.
    calibration: Calibration | Stack | None = None  # Of two classes, or of more.
    survival_curves: SurvivalCurves | None = None
    # What new bags are set against.
    training_range: TrainingRange | None = None
    median_risk: float | None = None  # Of survival: the training bags'.
    training_marks: Ints | None = None  # Digests by which a copy of a training bag is known.
    id_marks: Ints | None = None  # Digests of the training bags' ids.
    group_marks: Ints | None = None  # Digests of their groups, and of their ids if they were pooled.
    source_marks: Ints | None = None  # Digests of names that look like groups but were not given as such.

    @property
    def model(self) -> Model:
        return self.scaled if self.rule is None else Decided(self.scaled, self.rule)

    @property
    def covariate_model(self) -> CovariateModel | None:
        both = self.scaled.model
        return both.regression if isinstance(both, WithCovariates) else None

    def probabilities(self, output: Output) -> Floats | None:
        """Give each class's calibrated chance, in shape (bags, classes), if the model has learnt them."""
        if isinstance(self.calibration, Calibration):
            positive = self.calibration(output.score)
            return np.column_stack([1 - positive, positive])
        return None if self.calibration is None else self.calibration([output]).scores

    def intervals(self, output: Output) -> Floats | None:
        """Give the ends of each number's interval, in shape (bags, 2), if the model has learnt its width."""
        margin = self.card.error_margin
        return None if margin is None else output.predicted[:, None] + np.array([-margin, margin])

    def novelty(self, query: BagView) -> Novelty | None:
        """Measure how far these bags lie from the training bags, if the model has learnt their range."""
        if self.training_range is None:
            return None
        return self.training_range.novelty(query.under(self.scaled.scale))

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"schema": self.schema.to_json()}

    @classmethod
    def from_state(cls, schema: dict[str, Any], **parts: Any) -> SavedModel:
        return cls(schema=Schema.from_json(schema), **parts)


def is_model_file(path: Path) -> bool:
    return path.suffix.lower() == ".milrun"


def require_savable(model: str) -> None:
    if model not in METHODS:
        raise UserError(
            f"{model} cannot be saved. {WHY_NOT_SAVED} Use a built-in model, or `milrun predict --train`."
        )


def pack_model(saved_model: SavedModel) -> tuple[dict[str, Any], Arrays, int]:
    """Turn the model into JSON and arrays, with their format's version, for a file or a pickle."""
    tree, arrays = encode(saved_model)
    return {"model": saved_model.card.model, "state": tree}, arrays, MODEL_FORMAT


def unpack_model(content: dict[str, Any], arrays: Arrays, version: int = 1) -> SavedModel:
    """Undo `pack_model`. Pickles of format 1 did not give their version."""
    # Importing these makes the classes in the state known. Nothing in the state chooses a module.
    method_class(content["model"])
    if content["model"] == "auto":  # It may have been trained by an earlier release.
        import_module("milrun.compat.old_auto")
        import_module("milrun.compat.auto_0_2")
    saved_model = decode(migrated(content["state"], version), arrays)
    if not isinstance(saved_model, SavedModel):
        raise ValueError("it holds no model")
    return saved_model


def write_model(saved_model: SavedModel, path: Path) -> None:
    write_archive(path, *pack_model(saved_model))


def read_model(path: Path) -> SavedModel:
    """Open a file, and try its model on a made-up bag, so that parts that do not fit are blamed at once."""
    content, arrays, version = read_archive(path, MODEL_FORMAT)
    with blaming(path), np.errstate(all="ignore"):
        if content["model"] not in METHODS:
            name = str(content["model"])[:40]
            raise UserError(f"{path} holds the unknown model {name!r}. It may need a newer milrun.")
        saved_model = unpack_model(content, arrays, version)
        _try_out(saved_model)
        return replace(saved_model, card=TypeAdapter(ModelCard).validate_python(asdict(saved_model.card)))


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn any unexpected error into one that blames this model's file, which a stranger may have made."""
    try:
        yield
    except (UserError, OSError, MemoryError):
        raise
    except Exception as error:  # The checksum matched, so the file was written by other means.
        raise damaged(path, f"its parts do not fit together ({type(error).__name__}: {error})") from error


def _try_out(saved_model: SavedModel) -> None:
    schema, covariates = saved_model.schema, saved_model.covariate_model
    gaps = {name: np.array([np.nan]) for name in (covariates.encodings if covariates else ())}
    probe = Corpus(Bags.singletons(np.zeros((1, len(schema.feature_names)))).with_bag_data(gaps)).view()
    output, n_classes = saved_model.model.predict(probe), len(schema.classes)
    if output.scores.shape != (1, n_classes or 1) or len(saved_model.labels) != n_classes:
        raise ValueError("its scores do not match its classes")
    saved_model.probabilities(output)
    saved_model.novelty(probe)

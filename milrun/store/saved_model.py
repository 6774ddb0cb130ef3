"""A model with all that applying it elsewhere needs, and its way to and from a `.milrun` file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from milrun.core.arrays import Ints
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.state import decode, encode, saved
from milrun.core.targets import Numbers, Survival
from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec
from milrun.data.tables.instances import Columns
from milrun.distances.pool import Pool
from milrun.distances.view import BagView
from milrun.methods.base import Model
from milrun.methods.registry import METHODS, method_class
from milrun.methods.scaled import Scaled
from milrun.store.archive import damaged, read_archive, write_archive
from milrun.store.model_card import ModelCard
from milrun.training.calibration import Calibration
from milrun.training.novelty import TrainingRange
from milrun.training.thresholds import Decided, Rule

WHY_NOT_SAVED = (
    "A .milrun file holds only JSON and arrays, so that opening one runs no code, and your own class is code."
)


@saved
@dataclass(frozen=True, eq=False)
class Schema:
    """The training data's features and classes, by which new bags are read and predictions named."""

    feature_names: tuple[str, ...]
    named_features: bool
    classes: tuple[str, ...] = ()  # In the order of their codes; of two, the second is positive.
    labels: list[Any] = field(default_factory=list)  # The same, in the type that Python callers use.
    columns: Columns | None = None
    reading: dict[str, Any] = field(default_factory=dict)  # The reading options that were given.
    ending: str = ""  # Of the training file.
    plain_samples: bool = False


@saved
@dataclass(frozen=True, eq=False)
class SavedModel:
    card: ModelCard
    schema: Schema
    scaled: Scaled
    rule: Rule | None = None
    calibration: Calibration | None = None
    training_range: TrainingRange | None = None
    median_risk: float | None = None  # Of survival: the training bags'.
    training_marks: Ints | None = None  # To know a training bag again.

    @property
    def model(self) -> Model:
        return self.scaled if self.rule is None else Decided(self.scaled, self.rule)

    def range_warnings(self, query: BagView, ids: list[str]) -> list[str]:
        """Whether these bags lie far outside the training data."""
        if self.training_range is None:
            return []
        return self.training_range.warnings(query.under(self.scaled.scale).summaries, ids)

    def template(self, name: str) -> Dataset:
        """The training data with no bags in it, for reading new bags in the same way."""
        schema, nothing = self.schema, np.empty(0, dtype=np.intp)
        measured = {
            "number": Numbers(np.empty(0)),
            "survival": Survival(np.empty(0), np.empty(0, dtype=bool)),
        }
        return Dataset(
            name=name,
            packed=Bags.from_sizes(np.empty((0, len(schema.feature_names))), nothing),
            ids=[],
            classes=schema.classes,
            codes=nothing,
            feature_names=schema.feature_names,
            rows=None,
            columns=schema.columns,
            plain_samples=schema.plain_samples,
            named_features=schema.named_features,
            measured=measured.get(self.card.task),  # type: ignore[arg-type]
        )


def is_model_file(path: Path) -> bool:
    return path.suffix.lower() == ".milrun"


def require_savable(model: str) -> None:
    if model not in METHODS:
        raise UserError(
            f"{model} cannot be saved. {WHY_NOT_SAVED} Use a built-in model, or `milrun predict --train`."
        )


def to_state(saved_model: SavedModel) -> tuple[dict[str, Any], dict[str, Any]]:
    """JSON and arrays, for a file or a pickle."""
    tree, arrays = encode(saved_model)
    return {"model": saved_model.card.model, "state": tree}, arrays


def from_state(content: dict[str, Any], arrays: dict[str, Any]) -> SavedModel:
    # Importing these makes the classes in the state known. Nothing in the state chooses a module.
    method_class(content["model"])
    import_module("milrun.training.fitting")
    if content["model"] == "auto":  # It may have come from a pickle of the first release.
        import_module("milrun.compat.old_auto")
    saved_model = decode(content["state"], arrays)
    if not isinstance(saved_model, SavedModel):
        raise ValueError("it holds no model")
    return saved_model


def write_model(saved_model: SavedModel, path: Path) -> None:
    write_archive(path, *to_state(saved_model))


def read_model(path: Path) -> SavedModel:
    content, arrays = read_archive(path)
    with blaming(path):
        if content["model"] not in METHODS:
            name = str(content["model"])[:40]
            raise UserError(f"{path} holds the unknown model {name!r}. It may need a newer milrun.")
        saved_model = from_state(content, arrays)
        schema = TypeAdapter(Schema).validate_python(asdict(saved_model.schema))
        TypeAdapter(DataSpec).validate_python({"path": "", **schema.reading})
        card = TypeAdapter(ModelCard).validate_python(asdict(saved_model.card))
        return replace(saved_model, card=card, schema=schema)


def read_working_model(path: Path) -> SavedModel:
    """Tries the model on one made-up bag, so that a file whose parts do not fit is blamed at once."""
    saved_model = read_model(path)
    with blaming(path), np.errstate(all="ignore"):
        schema = saved_model.schema
        probe = Pool(Bags.singletons(np.zeros((1, len(schema.feature_names))))).view()
        output = saved_model.model.predict(probe)
        if output.scores.shape != (1, len(schema.classes) or 1) or len(schema.labels) != len(schema.classes):
            raise ValueError("its scores do not match its classes")
        if saved_model.calibration is not None:
            saved_model.calibration(output.score)
        saved_model.range_warnings(probe, ["probe"])
    return saved_model


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """For work with a model from a file, whose parts a stranger may have put together."""
    try:
        yield
    except (UserError, OSError, MemoryError):
        raise
    except Exception as error:  # The checksum matched, so the file was written by other means.
        raise damaged(path, f"its parts do not fit together ({type(error).__name__}: {error})") from error

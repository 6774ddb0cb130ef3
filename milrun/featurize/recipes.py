"""How features were made. Each file records its recipe, and a model that is trained on it keeps that."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from milrun.core.errors import UserError
from milrun.data.spec import flag


class Recipe(BaseModel):
    """The settings that decide the features. Each but `kind` is named after its flag."""

    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True, allow_inf_nan=False)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """Check the settings. Those that are None take their defaults."""
        try:
            return cls.model_validate({key: value for key, value in settings.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise UserError(f"{flag(name)} cannot be {first['input']!r}. {first['msg']}.") from error

    @classmethod
    def recorded(cls, fields: Mapping[str, Any]) -> Self:
        """The recipe that a file or a model has recorded."""
        try:
            return cls.model_validate({key: value for key, value in fields.items() if key != "versions"})
        except ValidationError as error:
            name = error.errors()[0]["loc"][0]
            raise UserError(f"The recorded recipe's '{name}' is damaged, or needs a later milrun.") from error

    def settings(self) -> dict[str, Any]:
        """The settings that bear on the features, by the names of their flags."""
        return self.model_dump()

    def differences(self, recorded: Mapping[str, Any]) -> str:
        """Say where a recorded recipe differs from this one. The text is empty if they are alike."""
        return "; ".join(
            f"{key} is {recorded.get(key)!r}, not {value!r}"
            for key, value in self.settings().items()
            if recorded.get(key, value) != value
        )

    def to_text(self, *libraries: str) -> str:
        """The JSON that a file records. The libraries' versions are for the record, and are not compared."""
        versions = ", ".join(f"{name} {version(name)}" for name in libraries)
        return json.dumps(self.settings() | {"versions": versions})


class MoleculeRecipe(Recipe):
    kind: Literal["molecules"] = "molecules"
    instances: Literal["fragments", "atoms", "conformers", "whole"] = Field("fragments", alias="as")
    bits: int = Field(1024, ge=16, le=16384)
    radius: int = Field(2, ge=0, le=6)
    conformers: int = Field(5, ge=1, le=1000)
    seed: int = Field(0, ge=0, lt=2**31 - 1)

    def settings(self) -> dict[str, Any]:
        unused = {"bits", "radius"} if self.instances == "conformers" else {"conformers", "seed"}
        return self.model_dump(exclude=unused)


class ImageRecipe(Recipe):
    kind: Literal["images"] = "images"
    encoder: str = "facebook/dinov2-small"
    weights: str = ""  # A digest of the encoder's parameters, since what a name or a folder holds can change.
    tile: int = Field(256, ge=8, le=4096)
    mpp: float = Field(0.5, gt=0)
    tissue: float = Field(0.25, ge=0, le=1)
    per_folder: bool = False

    def settings(self) -> dict[str, Any]:
        return self.model_dump(exclude={"tile", "mpp", "tissue"} if self.per_folder else None)

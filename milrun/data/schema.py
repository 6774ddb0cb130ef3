"""What reading decided about the training data, as plain values that can be stored and applied again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from milrun.core.state import saved
from milrun.core.tasks import Task
from milrun.data.spec import OPTIONS, DataSpec, is_position, spec_from_json

# The parts that a column can play, besides being a feature. The first are facts about whole bags.
BAG_ROLES = ("label", "group", "pool", "time", "event", "censored")
ROLES = ("bag", *BAG_ROLES, "instance_label", "x", "y")

CovariateKind = Literal["number", "text"]
ValueScale = Literal["counts", "logarithms"] | None

_FILE_OPTIONS = ("encoding", "sheet", "decimal", "header")  # Format 1 kept these among the other options.


def option_for(role: str) -> str:
    """The reading option that names a role's column."""
    return "coords" if role in ("x", "y") else role


@saved
@dataclass(frozen=True)
class Columns:
    """A table's columns, and the part that each plays, by position from 0."""

    names: tuple[str, ...]  # Empty text where a column has no header.
    bag: int | None = None
    label: int | None = None
    group: int | None = None
    dropped: frozenset[int] = frozenset()
    nominal: Mapping[int, tuple[str, ...]] = field(default_factory=dict)  # The values to one-hot encode.
    pool: int | None = None
    time: int | None = None
    event: int | None = None
    censored: int | None = None
    instance_label: int | None = None
    x: int | None = None
    y: int | None = None

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"dropped": sorted(self.dropped)}

    @classmethod
    def from_state(cls, dropped: list[int], **parts: Any) -> Columns:
        return cls(dropped=frozenset(dropped), **parts)

    @property
    def named(self) -> bool:
        return any(self.names)

    @property
    def roles(self) -> dict[str, int]:
        return {role: position for role in ROLES if (position := getattr(self, role)) is not None}

    @property
    def features(self) -> list[int]:
        """The columns that have no role and were not dropped."""
        taken = self.dropped | set(self.roles.values())
        return [position for position in range(len(self.names)) if position not in taken]

    def header(self, position: int) -> str:
        return self.names[position] or self.title(position)

    def title(self, position: int) -> str:
        return f"column '{self.names[position]}'" if self.names[position] else f"column {position + 1}"


@dataclass(frozen=True)
class ColumnRole:
    """What became of one column or array, and why. `describe` shows these."""

    name: str
    role: str
    reason: str


@dataclass(frozen=True)
class Schema:
    """All that is needed to read new bags as the training data was read. Applying it guesses nothing."""

    feature_names: tuple[str, ...]  # As a model gets them: after one-hot encoding and --neighbours.
    named_features: bool  # Otherwise the names are made up, and features are matched by position.
    task: Task = "classes"
    classes: tuple[str, ...] = ()  # In the order of their codes; of two, the second is positive.
    ordered: bool = False  # The classes are grades.
    merged: tuple[str, ...] = ()  # The labels that make up the first class, if one is set against the rest.
    roles: Mapping[str, str] = field(default_factory=dict)  # The header of the column that had each role.
    covariates: Mapping[str, CovariateKind] = field(default_factory=dict)
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Of each one-hot encoded column.
    instance_filters: tuple[str, ...] = ()  # The conditions of --where that chose instances, not bags.
    plain_samples: bool = False  # There was no bag column, so each row was a bag of one.
    columns: Columns | None = None  # If the instances came from one table.
    options: Mapping[str, Any] = field(default_factory=dict)  # Those given that hold for new bags too.
    settings: Mapping[str, Any] = field(default_factory=dict)  # The reader's, such as the decimal mark.
    declared: Mapping[str, Any] = field(default_factory=dict)  # By the files, such as their encoder.
    value_scale: ValueScale = None  # What the features' values looked like, before any transform.
    column_roles: tuple[ColumnRole, ...] = ()

    @property
    def target_name(self) -> str:
        """The header of the label, or those of the time and the event. It is empty if there was none."""
        roles = ("time", "event", "censored") if self.task == "survival" else ("label",)
        return ", ".join(self.roles[role] for role in roles if role in self.roles)

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that the training bags had: the classes, with any merged one taken apart again."""
        return (*self.merged, self.classes[1]) if self.merged else self.classes

    @property
    def read_features(self) -> tuple[str, ...]:
        """The names of the features that come from the file, without those that --neighbours adds."""
        return self.feature_names[: len(self.feature_names) // (2 if self.options.get("neighbours") else 1)]

    @property
    def pool(self) -> str | None:
        """The column by which the bags were pooled, if they were."""
        return self.roles.get("pool")

    def with_options(self, **options: Any) -> Schema:
        """The same schema with more options for new bags, such as `keep_empty` for a model that imputes."""
        return replace(self, options={**self.options, **options})

    def spec_for(self, given: DataSpec) -> DataSpec:
        """How to read new bags: with the remembered options, except where others are given."""
        remembered = dict(self.options)
        if given.event is not None or given.censored is not None:  # Each replaces the other.
            remembered |= {"event": None, "censored": None}
        settled = {"covariates": list(self.covariates), "targets": (), "path": given.path}
        return spec_from_json(remembered | given.given | settled)

    def to_json(self) -> dict[str, Any]:
        """Plain dicts, lists, text and numbers."""
        return _plain(asdict(self))

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Schema:
        """The inverse of `to_json`. Values of the wrong form raise a ValueError."""
        from pydantic import TypeAdapter

        schema = TypeAdapter(cls).validate_python(values)
        if unknown := schema.options.keys() - OPTIONS.keys():
            raise ValueError(f"it has the unknown reading option {min(unknown)[:40]!r}")
        spec = TypeAdapter(DataSpec).validate_python({"path": "", **schema.options})
        return replace(schema, options={name: getattr(spec, name) for name in schema.options})

    @classmethod
    def from_format_1(
        cls,
        feature_names: tuple[str, ...],
        named_features: bool,
        task: Task,
        classes: tuple[str, ...] = (),
        columns: Columns | None = None,
        reading: Mapping[str, Any] | None = None,
        plain_samples: bool = False,
        roles: Mapping[str, str] | None = None,
    ) -> Schema:
        """Make the schema of a saved model of format 1, or of a Dataset that was built without one."""
        options = dict(reading or {})
        settings = {name: options.pop(name) for name in _FILE_OPTIONS if name in options}
        headers = {
            role: str(options[role]) for role in ROLES if role in options and not is_position(options[role])
        }
        levels = {}
        if columns is not None:
            settings.setdefault("header", columns.named)
            headers |= {role: columns.header(position) for role, position in columns.roles.items()}
            levels = {columns.header(position): values for position, values in columns.nominal.items()}
        return cls(
            tuple(feature_names),
            named_features,
            task,
            tuple(classes),
            roles=headers | dict(roles or {}),
            levels=levels,
            plain_samples=plain_samples,
            columns=columns,
            options=options,
            settings=settings,
        )


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, frozenset):
        return sorted(value)
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value

"""A data set: bags with their names, targets and origin."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints
from milrun.core.bags import Bags, BagSource, join
from milrun.core.class_order import as_number
from milrun.core.findings import Finding, texts, uncoded, warned
from milrun.core.targets import Classes, Grades, Numbers, Survival, Target
from milrun.core.tasks import Task
from milrun.data.bag_files import BagFiles
from milrun.data.lazy_bags import LazyBags
from milrun.data.schema import Columns, Schema
from milrun.data.spec import DataSpec

_MOST_BYTES_IN_A_LIST = 64 * 10**6
_SKIPPING = ("bags-left-out", "filtered")  # The codes of the findings that `skipped` repeats.


@dataclass(frozen=True, eq=False)
class BagTargets:
    """One target of some bags, as `Dataset` holds it. All is empty if they are unlabelled."""

    classes: tuple[str, ...] = ()
    codes: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    measured: Numbers | Survival | None = None
    unguessed: tuple[tuple[str, ...], Ints] | None = None

    def take(self, positions: Ints) -> BagTargets:
        return BagTargets(
            self.classes,
            self.codes[positions] if len(self.codes) else self.codes,
            self.measured and self.measured.subset(positions),
            self.unguessed and (self.unguessed[0], self.unguessed[1][positions]),
        )


@dataclass(frozen=True, eq=False)
class NamedTarget:
    """One of several targets: the bags that have it, their values, and what reading it decided."""

    positions: Ints
    targets: BagTargets
    schema: Schema
    findings: tuple[Finding, ...]

    def among(self, bags: Ints) -> NamedTarget:
        """The same target in a data set that has only these of the bags."""
        having = np.flatnonzero(np.isin(bags, self.positions))
        return replace(
            self, positions=having, targets=self.targets.take(np.searchsorted(self.positions, bags[having]))
        )


@dataclass(frozen=True, eq=False)
class Provenance:
    """How a data set was read: what is needed besides its spec to read it again, and what was said."""

    in_memory: Mapping[str, Any]  # The DataFrames or AnnData that names in the spec stand for.
    is_whole: bool = True  # Otherwise only some of the bags were taken.
    warned: tuple[str, ...] = ()  # The texts that `load` warned of, the audit's included.


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Bags with their names and targets, as `load` gives them.

    Parameters
    ----------
    name : str
        The catalogue's name, or the file's or folder's.
    packed : bag source
        The instances: one array, or a file for each bag. `bags` is the simple way to them.
    ids : list of str
        The bags' names as the user wrote them, in order of first appearance.
    classes : tuple of str
        As the user wrote them; of two, the second is positive. Empty unless the target is a class.
    codes : ndarray of int
        Each bag's position in `classes`. Empty unless the target is a class.
    feature_names : tuple of str
    rows : ndarray of int or None
        Each instance's row in its file, as an editor numbers it.
        It may be None for bags that stay on disk, unless `load` read them.
    groups : list of str, optional
        Such as each bag's patient. Bags of one group never straddle a split.
    plain_samples : bool, default=False
        There was no bag column, so each row is a bag of one.
    notes : tuple of str
        The texts of the findings that are notes, except those in `skipped`.
    format : str
        The kind of file, in words.
    columns : optional
        The columns of its file, if that was a table.
    named_features : bool, default=False
        Whether the file gave `feature_names`.
    measured : optional
        The target, if it is a number or survival. `labels` is the simple way to it.
    bag_columns : mapping of str to list of str
        Each column that has one value for each bag, such as the site, as text.
    skipped : tuple of str
        The texts of the findings on bags and rows that were left out.
    warnings : tuple of str
        The texts of the findings that are warnings.
    members : list of list of (str, int), optional
        If bags were pooled: the id and size of each original bag, in each new one.
    roles : mapping of str to str
        The header of the column that gave the "bag", "label", "group", "pool", "time", "event" or "censored".
    feature_columns : tuple of str
        What `drop` calls each feature: its column's header, or else its position from 1.
    unguessed : optional
        If the labels were taken for a number without `task`: what `as_classes` makes of them.
    findings : tuple of Finding
        All that reading decided or changed, each with a code.
    schema : Schema
        What was decided, in the form that reads new bags in the same way. A saved model keeps it.
    spec : DataSpec
        The path and the options that it was read with.
    left_out : mapping of str to int
        How many bags were left out, for each reason.
    declared_by_file : mapping of str to mapping
        What each bag's own file declares, such as its tiles' size, by the bag's id before any pooling.
    named_targets : mapping, optional
        The targets that `targets` named. `for_target` is the simple way to them.
    provenance : optional
        How to read it again with other options, as `compare` does when it is given some.
    places : ndarray of int, optional
        If `where` chose among the instances: `instance_numbers` of all the bags, one after another.

    Examples
    --------
    >>> import milrun
    >>> data = milrun.load("musk1")
    >>> data
    <Dataset musk1: 92 bags, 476 instances, 166 features>
    >>> data.bags[0].shape, int((data.labels == data.positive_label).sum())
    ((4, 166), 47)
    """

    name: str
    packed: BagSource
    ids: list[str]
    classes: tuple[str, ...]
    codes: Ints
    feature_names: tuple[str, ...]
    rows: Ints | None
    groups: list[str] | None = None
    plain_samples: bool = False
    notes: tuple[str, ...] = ()
    format: str = ""
    columns: Columns | None = None
    named_features: bool = False
    measured: Numbers | Survival | None = None
    bag_columns: Mapping[str, list[str]] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    members: list[list[tuple[str, int]]] | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    feature_columns: tuple[str, ...] = ()
    unguessed: tuple[tuple[str, ...], Ints] | None = None
    findings: tuple[Finding, ...] = ()
    schema: Schema = None  # type: ignore[assignment]
    spec: DataSpec = None  # type: ignore[assignment]
    left_out: Mapping[str, int] = field(default_factory=dict)
    declared_by_file: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    named_targets: Mapping[str, NamedTarget] = field(default_factory=dict)
    provenance: Provenance | None = None
    places: Ints | None = None

    def __post_init__(self) -> None:
        """A data set that was built by hand, or pickled by an earlier release, gets what it lacks."""
        if self.schema is not None:
            return
        task: Task = "classes" if self.measured is None else self.measured.task
        schema = Schema.from_format_1(
            self.feature_names,
            self.named_features,
            task,
            self.classes,
            self.columns,
            plain_samples=self.plain_samples,
            roles=self.roles,
        )
        findings = self.findings or tuple(uncoded((*self.notes, *self.skipped), self.warnings))
        vars(self).update(schema=schema, spec=self.spec or DataSpec(self.name), findings=findings)

    def __getstate__(self) -> dict[str, Any]:
        """The user's own DataFrame or AnnData is not pickled with the bags that were read from it."""
        return vars(self) | ({"provenance": None} if self.provenance and self.provenance.in_memory else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An earlier release's pickle lacks the later fields, and these have no default on the class."""
        later = ("bag_columns", "roles", "left_out", "declared_by_file", "named_targets")
        vars(self).update({name: {} for name in later} | state)
        self.__post_init__()

    def with_findings(self, findings: Iterable[Finding]) -> Dataset:
        """The same bags with these findings in place of their own."""
        findings = tuple(dict.fromkeys(findings))
        notes = [finding for finding in findings if finding.level == "note"]
        return replace(
            self,
            findings=findings,
            notes=tuple(note.text for note in notes if note.code not in _SKIPPING),
            skipped=tuple(note.text for note in notes if note.code in _SKIPPING),
            warnings=tuple(texts(findings, "warning")),
        )

    def was_warned_of(self, finding: Finding) -> bool:
        """Whether `load` raised this finding as a warning, perhaps after the name of its target."""
        return self.provenance is not None and any(t.endswith(finding.text) for t in self.provenance.warned)

    def take(self, positions: Ints) -> Dataset:
        """The bags at these positions. Those on disk stay there, and the others' files are never read."""

        def chosen(cells: list[Any]) -> list[Any]:
            return [cells[position] for position in positions.tolist()]

        def of_instances(values: Ints | None) -> Ints | None:
            return (
                None if values is None else np.concatenate(chosen(np.split(values, self.source.starts[1:])))
            )

        if np.array_equal(positions, np.arange(len(self.ids))):
            return self
        return replace(
            self,
            packed=_some_bags(self.source, positions),
            ids=chosen(self.ids),
            **vars(BagTargets(self.classes, self.codes, self.measured, self.unguessed).take(positions)),
            groups=self.groups and chosen(self.groups),
            members=self.members and chosen(self.members),
            bag_columns={name: chosen(cells) for name, cells in self.bag_columns.items()},
            rows=of_instances(self.rows),
            places=of_instances(self.places),
            named_targets={name: target.among(positions) for name, target in self.named_targets.items()},
            provenance=self.provenance and replace(self.provenance, is_whole=False),
        )

    def followed_by(self, other: Dataset) -> Dataset:
        """These bags and then another set's, which was read like them. The findings are this set's."""
        gaps = [""] * len(other.ids)
        columns = {
            name: cells + other.bag_columns.get(name, gaps) for name, cells in self.bag_columns.items()
        }
        return replace(
            self,
            packed=join(self.source, other.source),
            ids=self.ids + other.ids,
            codes=np.concatenate([self.codes, other.codes]),
            measured=self.measured and self.measured.followed_by(other.measured),  # type: ignore[arg-type]
            unguessed=None,
            groups=self.groups + other.groups if self.groups and other.groups else None,
            members=self.members + other.members if self.members and other.members else None,
            bag_columns=columns,
            rows=None,
            places=None,
            named_targets={},
            provenance=None,
        )

    @property
    def target_name(self) -> str:
        """The header of the label, or those of the time and event. Unlabelled bags give the schema's."""
        found = replace(self.schema, roles=self.roles).target_name if len(self.target) else ""
        return found or self.schema.target_name

    @property
    def target_names(self) -> tuple[str, ...]:
        """The columns that `targets` named. If there are any, the bags' targets come from `for_target`."""
        return tuple(self.named_targets)

    def for_target(self, name: str) -> Dataset:
        """The bags that have one of `target_names`, with that as their label."""
        target = self.named_targets[name]
        left_out, lacking = dict(self.left_out), len(self.ids) - len(target.positions)
        if lacking:
            left_out[f"bags with no '{name}'"] = lacking
        having = replace(self, named_targets={}).take(target.positions)
        if lacking and isinstance(self.source, BagFiles):  # All the targets then share one scan of the files.
            having = replace(having, packed=self.source.subset(target.positions))
        return replace(
            having,
            **vars(target.targets),
            schema=target.schema,
            roles={**self.roles, "label": name},
            spec=replace(self.spec, label=name),
            left_out=left_out,
            provenance=self.provenance,
        ).with_findings((*self.findings, *target.findings))

    @property
    def patients(self) -> list[str] | None:
        """Each bag's value of `group`, or else of `pool`. It is None if there is neither."""
        return self.groups or (self.ids if self.members else None)

    @property
    def declared(self) -> Mapping[str, Any]:
        """What the files declare, such as their encoder, recipe, tile size and units."""
        return self.schema.declared

    @property
    def task_guessed(self) -> bool:
        """Whether the labels are a number only because they look like one."""
        return self.unguessed is not None

    def as_classes(self) -> Dataset:
        """For a model that takes only classes: labels that were guessed to be a number stay classes."""
        if self.unguessed is None:
            return self
        classes, codes = self.unguessed
        warning = warned(
            "number-as-classes",
            f"The labels look like a measured number, but are used as {len(classes):,} classes, since the "
            "model takes only classes. Choose a model that predicts numbers, or confirm with --task classes.",
        )
        schema = replace(self.schema, task="classes", classes=classes)
        others = [finding for finding in self.findings if finding.code != "number-guessed"]
        data = replace(self, classes=classes, codes=codes, measured=None, unguessed=None, schema=schema)
        return data.with_findings([*others, warning])

    @property
    def source(self) -> BagSource:
        """`packed`, under a name that also suits bags on disk."""
        return self.packed

    @cached_property
    def bags(self) -> Sequence[Any]:
        """One array of instances by features per bag: a list, or for a large folder one read on demand."""
        if isinstance(self.source, Bags) or self.source.packed_bytes <= _MOST_BYTES_IN_A_LIST:
            return list(self.source.packed())
        return LazyBags(self.source)

    @property
    def task(self) -> Task:
        """What the target is: "classes", "number" or "survival"."""
        return self.target.task

    @cached_property
    def target(self) -> Target:
        """The bags' classes, numbers or survival. Its length is 0 if they are unlabelled."""
        kind = Grades if self.schema.ordered else Classes
        return kind(self.codes, len(self.classes)) if self.measured is None else self.measured

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The `y` of an estimator. Classes are integers if each is a distinct whole number, else text."""
        return self._typed_classes[self.codes] if self.measured is None else self.measured.as_y()

    @property
    def positive(self) -> str | None:
        """The positive one of two classes, as text."""
        return self.classes[1] if len(self.classes) == 2 else None

    @property
    def positive_label(self) -> Any:
        """The positive one of two classes, in the type of `labels`."""
        return self._typed_classes[1].item() if len(self.classes) == 2 else None

    @cached_property
    def group_codes(self) -> Ints | None:
        return None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]

    def instance_numbers(self, bag: int) -> Ints:
        """Number a bag's instances from 0, as they are in its file: those that `where` left out count too."""
        size = self.source.sizes[bag]
        return np.arange(size) if self.places is None else self.places[self.source.starts[bag] :][:size]

    def row_of(self, bag: int, instance: int) -> int:
        """An instance's row in its file, from 1."""
        return instance + 1 if self.rows is None else int(self.rows[self.source.starts[bag] + instance])

    @property
    def _typed_classes(self) -> NDArray[Any]:
        numbers = [as_number(name) for name in self.classes]
        whole = {int(n): None for n in numbers if n is not None and n.is_integer() and abs(n) < 2**53}
        return np.array(list(whole) if len(whole) == len(numbers) else self.classes)

    def __repr__(self) -> str:
        counts = (
            f"{len(self.ids)} bags, {self.source.n_instances} instances, {self.source.n_features} features"
        )
        return f"<Dataset {self.name}: {counts}>"


def _some_bags(source: BagSource, positions: Ints) -> BagSource:
    if isinstance(source, BagFiles) and not source.is_scanned:  # A subset would scan the other files too.
        files = [source.files[position] for position in positions.tolist()]
        return replace(source, files=files).with_bag_data(source.bag_data_at(positions))
    return source.take(positions) if isinstance(source, Bags) else source.subset(positions)

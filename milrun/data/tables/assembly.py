"""From instances and tables to a data set: the one place where any format's content is judged."""

from dataclasses import dataclass, replace

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.bags import Bags, BagSource
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.dataset import Dataset
from milrun.data.tables.annotations import annotations_of
from milrun.data.tables.features import check_cells, choose_features, feature_columns, feature_names
from milrun.data.tables.instances import InstanceTable, Request, quoted
from milrun.data.tables.joining import attach
from milrun.data.tables.keys import key_for_bags
from milrun.data.tables.label_table import LabelTable
from milrun.data.tables.prefixes import NO_PREFIX, prefix_roles
from milrun.data.tables.reused_names import check_reused_names
from milrun.data.tables.roster import Roster, role_cells, roster_of_file, with_name_prefixes
from milrun.data.tables.selection import SKIP, filled, groups_of, pooled, usable_bags, without
from milrun.data.tables.suspects import note_positions, note_suspects, refuse_hidden_labels
from milrun.data.tables.targets import Targets, read_targets


@dataclass(frozen=True, eq=False)
class Study:
    """All but the instances. The *parts* are the bags as they are kept, before any pooling."""

    parts: Roster
    bags: Roster
    pooling: Ints | None  # Each part's bag.
    targets: Targets
    groups: list[str] | None

    @classmethod
    def of(cls, parts: Roster, request: Request) -> "Study":
        bags, pooling = pooled(parts, request)
        targets = read_targets(bags, pooling is not None, request)
        return cls(parts, bags, pooling, targets, groups_of(bags, request))

    @property
    def members(self) -> list[Ints]:
        """Each bag's parts, if bags are pooled."""
        assert self.pooling is not None
        return np.split(np.argsort(self.pooling, kind="stable"), np.cumsum(np.bincount(self.pooling))[:-1])


def assemble(name: str, table: InstanceTable, request: Request, labels: LabelTable | None = None) -> Dataset:
    """The data set in one file of instances, with any label table beside it."""
    if len(table.values) == 0:
        raise request.error("it has no rows of data.")
    ids, owners = _bags(table, request)
    check_reused_names(table, ids, owners, request)
    roster = roster_of_file(table, ids, owners, request)
    if roster.id_column and request.spec.path not in CATALOGUE:
        roster = with_name_prefixes(roster, request)
    if labels is not None:
        roster = attach(roster, labels, key_for_bags(labels, roster, request), request, None)
        request = replace(request, joined=roster.used_headers)
    if not request.like and set(prefix_roles(request.spec)) - roster.roles.keys():
        raise request.error(NO_PREFIX)
    chosen = choose_features(table, owners, request)
    if labels is None and not {"label", "time"} & table.texts.keys() and not request.like:
        refuse_hidden_labels(table, chosen, owners, request)
    study = Study.of(_without_empty_bags(usable_bags(roster, request), table, owners, request), request)
    if "bag" not in table.texts:
        request.note("There is no bag column, so each row is a sample of its own.")
    return packed_dataset(name, study, table, chosen, owners, request)


def packed_dataset(
    name: str, study: Study, table: InstanceTable, chosen: list[int], owners: Ints, request: Request
) -> Dataset:
    """With the instances in one array. `owners` gives each row's part, by its origin."""
    part_of = np.full(owners.max() + 1, -1)
    part_of[study.parts.origins] = np.arange(len(study.parts.ids))
    parts = part_of[owners]
    bags = parts if study.pooling is None else study.pooling[parts]
    rows = np.lexsort((parts, bags))
    rows = rows[parts[rows] >= 0]
    values = table.values
    if chosen != list(range(values.shape[1])) or not np.array_equal(rows, np.arange(len(values))):
        values = values[rows[:, None], chosen]
    check_cells(values, rows, [table.features[k] for k in chosen], table, request)
    if not request.like:
        note_positions(table, chosen, request)
        if len(rows) == len(owners):
            note_suspects(table, chosen, bags, study.targets.codes, request)
    annotations = annotations_of(table, rows, study.targets.classes or _known_classes(request), request)
    source = Bags.from_sizes(values, np.bincount(bags[rows]), annotations)
    dataset = finished(name, study, source, np.bincount(parts[rows]), table, chosen, request)
    return replace(dataset, rows=table.rows[rows])


def finished(
    name: str,
    study: Study,
    source: BagSource,
    part_sizes: Ints,
    table: InstanceTable,
    chosen: list[int],
    request: Request,
) -> Dataset:
    """`table` gives only the format and the features, so for bags on disk it can be a sample."""
    like, bags, members = request.like, study.bags, None
    if study.pooling is not None:
        members = [[(study.parts.ids[k], int(part_sizes[k])) for k in own] for own in study.members]
    roles = {role: cells.header for role, cells in bags.roles.items()}
    return Dataset(
        name=name,
        packed=source,
        ids=bags.ids,
        feature_names=like.feature_names if like else feature_names(table, chosen),
        feature_columns=feature_columns(table, chosen),
        rows=None,
        groups=study.groups,
        plain_samples="bag" not in table.texts and study.pooling is None,
        notes=tuple(request.notes),
        format=table.format,
        columns=table.columns,
        named_features=like.named_features if like else any(table.features[k].name for k in chosen),
        bag_columns=bags.columns,
        skipped=tuple(request.skipped),
        warnings=tuple(request.warnings),
        members=members,
        roles=({"bag": bags.id_column} if bags.id_column else {}) | roles,
        **vars(study.targets),
    )


def _known_classes(request: Request) -> tuple[str, ...]:
    return request.like.classes if request.like else ()


def _bags(table: InstanceTable, request: Request) -> tuple[list[str], Ints]:
    each = np.arange(len(table.values))
    if "bag" not in table.texts:
        return [str(k + 1) for k in range(len(each))], each
    cells = role_cells(table, "bag", each, request)
    cells = filled(cells, "bag", [not text for text in cells.texts], request)
    return cells.texts, cells.codes


def is_about(labels: LabelTable, table: InstanceTable, request: Request) -> bool:
    """Whether the label table has a row for any bag of the file."""
    roster = roster_of_file(table, *_bags(table, request), request)
    key = key_for_bags(labels, roster, request)
    return any(map(key.find, labels.column(key.position)))


def _without_empty_bags(roster: Roster, table: InstanceTable, owners: Ints, request: Request) -> Roster:
    """A table shows a bag with no instance as a row with no feature."""
    if "bag" not in table.texts or any(feature.first_text for feature in table.features):
        return roster
    hollow = np.flatnonzero(np.isnan(table.values[:, :1]).all(axis=1))
    hollow = hollow[np.isnan(table.values[hollow]).all(axis=1)]
    sizes = np.bincount(owners)
    empty = (np.bincount(owners[hollow], minlength=len(sizes)) == sizes)[roster.origins]
    if empty.all():
        return roster
    names = [quoted(roster.ids[bag]) for bag in np.flatnonzero(empty)]
    if names and not request.spec.skip_unmatched:
        raise request.error(
            f"bag {names[0]} is empty: all its feature cells are. Fill them in, or skip it with {SKIP}.",
            table.place(int((owners == roster.origins[empty.argmax()]).argmax())),
        )
    return without(roster, empty, "Empty bags", names, request)

"""The bags of a study, and what is known of each, apart from their instances."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from milrun.core.arrays import Ints
from milrun.data.tables.cells import Cells, value_of_each
from milrun.data.tables.guards import needs_values
from milrun.data.tables.instances import InstanceTable, Request, as_texts, encode
from milrun.data.tables.names import name_key
from milrun.data.tables.prefixes import NAME_PREFIX, prefix_column, prefix_roles

BAG_ROLES = ("label", "group", "pool", "time", "event", "censored")
NO_INSTANCES = -1
_MOST_FEATURES_AS_COLUMNS = 30  # More are a fingerprint or an embedding, by which nobody sorts bags.


@dataclass(frozen=True, eq=False)
class Roster:
    ids: list[str]
    origins: Ints  # Each bag's position among the files, or the data file's bags; or NO_INSTANCES.
    roles: dict[str, Cells] = field(default_factory=dict)  # Of BAG_ROLES.
    columns: dict[str, list[str]] = field(default_factory=dict)  # Those with one value for each bag.
    # For a bag that only one side of a join has: the kind of mismatch, and what to call the bag.
    unmatched: dict[int, tuple[str, str]] = field(default_factory=dict)
    id_column: str | None = None  # The header of `ids`.
    join_hint: str = ""  # How the bags were matched to rows, for an error.
    key_column: str = ""  # The label table's column that they were matched by.

    @property
    def used_headers(self) -> frozenset[str]:
        """As `name_key`s."""
        return frozenset(
            map(name_key, [self.key_column, *(cells.header for cells in self.roles.values())])
        ) - {""}

    def take(self, positions: Ints) -> Roster:
        if np.array_equal(positions, np.arange(len(self.ids))):
            return self
        moved = np.full(len(self.ids), -1)
        moved[positions] = np.arange(len(positions))
        kept = positions.tolist()
        return replace(
            self,
            ids=[self.ids[k] for k in kept],
            origins=self.origins[positions],
            roles={role: cells.regrouped(moved) for role, cells in self.roles.items()},
            columns={name: [values[k] for k in kept] for name, values in self.columns.items()},
            unmatched={int(moved[k]): why for k, why in self.unmatched.items() if moved[k] >= 0},
        )


def roster_of_file(table: InstanceTable, ids: list[str], owners: Ints, request: Request) -> Roster:
    """What a file of instances itself says of its bags."""
    roles = {role: role_cells(table, role, owners, request) for role in BAG_ROLES if role in table.texts}
    id_column = table.header("bag") if "bag" in table.texts else None
    columns = {id_column: ids} if id_column else {}
    columns |= {cells.header: cells.of_bags() for cells in roles.values() if not len(cells.differing())}
    for name, column in table.others.items():
        if (values := value_of_each(owners, column)) is not None:
            columns[name] = as_texts(values)
    columns = columns | bag_level_features(table, owners, request) | columns
    return Roster(ids, np.arange(len(ids)), roles, columns, id_column=id_column)


def with_name_prefixes(roster: Roster, request: Request) -> Roster:
    """With the patients that the bags' names start with, if they do. A column of the file comes first."""
    column = prefix_column(roster.ids, request.spec)
    if not column:
        return roster
    cells = Cells(
        NAME_PREFIX,
        *encode(column[NAME_PREFIX]),
        np.arange(len(roster.ids)),
        lambda bag: (request.source, f"bag '{roster.ids[bag]}'"),
    )
    roles = dict.fromkeys(prefix_roles(request.spec), cells) | roster.roles
    return replace(roster, roles=roles, columns=roster.columns | column | roster.columns)


def role_cells(table: InstanceTable, role: str, owners: Ints, request: Request) -> Cells:
    return Cells(
        table.header(role),
        *encode(table.texts[role]),
        owners,
        lambda instance: (request.source, table.place(instance, role)),
        table.declared if role == "label" else (),
        of_instances=True,
    )


def bag_level_features(table: InstanceTable, owners: Ints, request: Request) -> dict[str, list[str]]:
    """A site may be coded as a number, and so be read with the features."""
    asked = {name_key(condition.partition("=")[0].rstrip("! ")) for condition in request.spec.where}
    asked |= request.elsewhere
    named = [k for k, f in enumerate(table.features) if f.name and not f.one_hot and not f.first_text]
    neighbours = np.flatnonzero(np.diff(owners) == 0)[:200]
    this, following = table.values[neighbours], table.values[neighbours + 1]
    steady = np.all((this == following) | np.isnan(this), axis=0)
    likely = [k for k in named if steady[k]] if "bag" in table.texts else []
    if len(likely) > _MOST_FEATURES_AS_COLUMNS:
        likely = []
    special = [k for k in named if needs_values(name := table.features[k].name) or name_key(name) in asked]
    columns = {}
    for k in sorted({*likely, *special}):
        if (values := value_of_each(owners, table.values[:, k])) is not None:
            columns[table.features[k].name] = as_texts(values)
    return columns

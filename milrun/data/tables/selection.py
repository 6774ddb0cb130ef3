"""Which bags are used: --where, --skip-unmatched and --pool."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from milrun.core.arrays import Bools, Ints
from milrun.core.errors import UserError
from milrun.data.spec import option
from milrun.data.tables.cells import Cells, likely_means_nothing, means_nothing, value_of_each
from milrun.data.tables.filters import bag_column, meeting, parse_condition, unknown_values
from milrun.data.tables.instances import Request, appearance, encode, listed, quoted
from milrun.data.tables.label_table import id_key
from milrun.data.tables.roster import NO_INSTANCES, Roster
from milrun.data.tables.targets import missing_targets

SKIP = option("skip_unmatched", True)
_MOST_LISTED = 100
_FEWEST_ONE_SIDED = 3


def usable_bags(roster: Roster, request: Request) -> Roster:
    """Those that meet the conditions, and have both instances and a target."""
    roster = _where(roster, request)
    if request.like and not request.labelled:
        return roster
    return _with_targets(_matched(roster, request), request)


def without(roster: Roster, unwanted: Bools, why: str, names: list[str], request: Request) -> Roster:
    """Leaves bags out, and says so. `why` begins a sentence: "Empty files"."""
    if not unwanted.any():
        return roster
    sentence = f"{why} ({len(names):,}): {listed(names, _MOST_LISTED)}."
    if unwanted.all():
        raise request.error(f"no bag is left. {sentence} {roster.join_hint}".strip())
    request.skipped.append(f"Left out: {sentence[0].lower()}{sentence[1:]}")
    request.cautions.append(request.skipped[-1])
    return roster.take(np.flatnonzero(~unwanted))


def _where(roster: Roster, request: Request) -> Roster:
    present = roster.origins != NO_INSTANCES
    kept, used = np.ones(len(roster.ids), dtype=bool), []
    for condition in request.spec.where:
        try:
            cells = bag_column(roster.columns, parse_condition(condition)[0])
        except UserError as error:
            if not request.like:
                raise request.error(str(error), f"--where {condition}") from error
            request.caution(f"There is no such column, so --where {condition} is not used here.")
            continue
        met, unknown = meeting(condition, cells), unknown_values(condition, cells)
        if not (kept & met & present).any():
            raise request.error(unknown or "No bag meets all the conditions.", f"--where {condition}")
        if unknown:
            request.caution(unknown)
        # Nothing says whether a bag with no row meets it, so that bag must still be accounted for.
        met[[bag for bag in roster.unmatched if present[bag] and not cells[bag]]] = True
        kept &= met
        used.append(f"--where {condition}")
    if not used:
        return roster
    request.skipped.append(f"{' '.join(used)} keeps {(kept & present).sum():,} of {present.sum():,} bags.")
    return roster.take(np.flatnonzero(kept))


def _matched(roster: Roster, request: Request) -> Roster:
    if not roster.unmatched:
        return roster
    kinds = defaultdict(list)
    for _, (kind, name) in sorted(roster.unmatched.items()):
        kinds[kind].append(name)
    if not request.spec.skip_unmatched or len(roster.unmatched) == len(roster.ids):
        sides = " ".join(f"{kind}: {listed(names, 10)}." for kind, names in kinds.items())
        some_match = len(roster.unmatched) < len(roster.ids)
        remedy = f" Add or remove them, or leave them out with {SKIP}." if some_match else ""
        raise request.error(f"the bags and the labels do not match. {sides}{remedy} {roster.join_hint}")
    for kind, names in kinds.items():
        unwanted = np.zeros(len(roster.ids), dtype=bool)
        unwanted[[bag for bag, (own, _) in roster.unmatched.items() if own == kind]] = True
        roster = without(roster, unwanted, kind, names, request)
    return roster


def _with_targets(roster: Roster, request: Request) -> Roster:
    """A bag with a target in some of its rows only is never skipped, as that looks like a slip."""
    lacking = np.zeros(len(roster.ids), dtype=bool)
    targets = missing_targets(roster, request)
    one_sided = _one_sided_times(targets)
    for role, (cells, missing) in targets.items():
        blank = missing[cells.codes]
        wholly = np.bincount(cells.owners[~blank], minlength=len(roster.ids)) == 0
        broken = blank & ~wholly[cells.owners] if request.spec.skip_unmatched else blank
        if broken.any():
            cell = int(broken.argmax())
            what = f"{quoted(cells.text(cell))}, which means missing" if cells.text(cell) else "empty"
            remedy = "Fill it in, as in the rest of its bag."
            if one_sided and role == "time":
                remedy = one_sided
            elif wholly[cells.owners[cell]]:
                remedy = f"Fill it in, or leave out such bags ({wholly.sum():,}) with {SKIP}."
            raise cells.error(f"the {role.replace('censored', 'event')} is {what}. {remedy}", cell)
        lacking |= wholly
    names = [quoted(roster.ids[bag]) for bag in np.flatnonzero(lacking)]
    if one_sided:
        request.warn(one_sided)
    return without(roster, lacking, "Bags whose target is missing", names, request)


def _one_sided_times(targets: dict[str, tuple[Cells, Bools]]) -> str | None:
    """A sentence, if the times are missing for one outcome, as when deaths and last visits are kept apart."""
    if "time" not in targets:
        return None
    (times, no_time), (events, no_event) = targets.values()
    lacking, outcomes = no_time[times.codes[times.firsts]], events.codes[events.firsts]
    for code in np.flatnonzero(~no_event):
        own, others = lacking[outcomes == code], lacking[(outcomes != code) & ~no_event[outcomes]]
        if own.sum() >= max(_FEWEST_ONE_SIDED, 0.8 * len(own)) and 2 * others.sum() < len(others):
            return (
                f"Column '{times.header}' has no time for {own.sum():,} of the {len(own):,} bags with "
                f"{quoted(events.texts[code])} in '{events.header}', and leaving them out biases survival. "
                "Make one column that has the time to the event, or else to the last visit, and give it to "
                "--time."
            )
    return None


def pooled(roster: Roster, request: Request) -> tuple[Roster, Ints | None]:
    """The bags after --pool, and which of them each bag has joined; None if nothing is pooled."""
    cells = roster.roles.get("pool")
    lacks = cells is None or all(map(means_nothing, cells.texts))
    if request.like and lacks and request.spec.pool is not None:
        problem = (
            f"no column '{request.spec.pool}' says which bags belong together, so they cannot be pooled "
            f"as in training. Give a table that has it with {option('labels', 'FILE')}."
        )
        if request.labelled:
            raise request.error(problem)
        request.warn(f"Each bag is predicted alone: {problem}")
    if cells is None or (request.like and lacks):
        return roster, None
    names = _pool_names(roster, cells, request)
    ids, owners = encode(names)
    if len(ids) == len(names) and request.spec.pool is None:  # A column that only renames the files' bags.
        roles = {role: own for role, own in roster.roles.items() if role != "pool"}
        return replace(roster, ids=ids, roles=roles, id_column=cells.header), None
    columns = {
        name: shared.tolist()
        for name, values in roster.columns.items()
        if (shared := value_of_each(owners, np.array(values, dtype=object))) is not None
    }
    roles = {role: own.regrouped(owners) for role, own in roster.roles.items()}
    request.note(f"{len(names):,} bags are pooled into {len(ids):,} by column '{cells.header}'.")
    return replace(
        roster, ids=ids, roles=roles, columns=columns, unmatched={}, id_column=cells.header
    ), owners


def _pool_names(roster: Roster, cells: Cells, request: Request) -> list[str]:
    blank = [likely_means_nothing(text) for text in cells.texts]
    if not request.like or request.labelled:
        return names_of_bags(roster, cells, "pool", blank, request)
    names = names_of_bags(roster, cells, "pool", [False] * len(blank), request)
    if alone := [bag for bag, name in enumerate(names) if likely_means_nothing(name)]:
        shown = listed(quoted(roster.ids[bag]) for bag in alone)
        request.warn(f"Not pooled, as column '{cells.header}' has nothing for them: {shown}.")
    return [own if likely_means_nothing(name) else name for own, name in zip(roster.ids, names, strict=True)]


def groups_of(roster: Roster, request: Request) -> list[str] | None:
    cells = roster.roles.get("group")
    if cells is None or (request.like and "" in cells.texts):
        return None
    return names_of_bags(roster, cells, "group", [not text for text in cells.texts], request)


def names_of_bags(roster: Roster, cells: Cells, role: str, blank: list[bool], request: Request) -> list[str]:
    """Each bag's one value of a column of names. `blank` says which of its texts will not do."""
    cells = filled(cells, role, blank, request)
    cells = cells.respelt(id_key(text) if text.isascii() else text for text in cells.texts)
    if len(odd := cells.differing()):
        remedy = f"A bag has one {role}: mend the rows, or give different bags different names."
        raise cells.conflict(int(odd[0]), roster.ids, role, remedy)
    return cells.of_bags()


def filled(cells: Cells, role: str, blank: list[bool], request: Request) -> Cells:
    """A column of names with none missing, in which names that look alike are one."""
    if any(blank):
        cell = cells.first_with(blank)
        what = f"{quoted(cells.text(cell))}, which means missing" if cells.text(cell) else "empty"
        noun = "name to pool by" if role == "pool" else role
        raise cells.error(
            f"the {noun} is {what}. Fill it in, or name another column with {option(role, 'COLUMN')}.",
            cell,
        )
    if all(map(str.isascii, cells.texts)):
        return cells
    first: dict[str, str] = {}
    merged = cells.respelt(first.setdefault(appearance(text), text) for text in cells.texts)
    if len(merged.texts) < len(cells.texts):
        request.caution(f"Names of {role}s that differ only in unseen characters are read as one.")
    return merged

"""Which bags are used, and which become one: --where, --skip-unmatched and --pool."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools
from milrun.core.errors import UserError
from milrun.core.shell import shell_word
from milrun.core.vocabulary import GAP, LIKELY_GAP, POSSIBLE_GAP
from milrun.data.bag_table.bag_table import (
    BAG,
    MISMATCH,
    NAME,
    NO_INSTANCES,
    PART,
    PART_NAME,
    TITLE,
    BagTable,
    first_rows,
)
from milrun.data.cells import encode
from milrun.data.conditions import ColumnCondition
from milrun.data.journal import Journal
from milrun.data.read.names import appearance, id_key
from milrun.data.read.reading import listed, quoted
from milrun.data.spec import option

SKIP = option("skip_unmatched", True)
NO_TARGET = "Bags whose target is missing"


def keep_meeting(bags: BagTable, conditions: Sequence[ColumnCondition], journal: Journal) -> BagTable:
    """Keep the rows that meet every condition. The table has each condition's column."""
    if not conditions:
        return bags
    present = bags.cells(PART) != NO_INSTANCES
    kept, meetings = np.ones(len(present), dtype=bool), {}
    for condition in conditions:
        cells = bags.cells(header := bags.usable(bags.find(condition.column)[0]))
        met, unknown = cells_meeting(condition, cells, kept & present, "bag", journal)
        if unknown:
            journal.note("value-unknown", unknown, condition.column)
        meetings[condition, header] = met
        # Nothing says whether a bag with no row meets it, so that bag must still be accounted for.
        kept &= met | (present & (bags.cells(MISMATCH) != "") & (cells == ""))
    for (condition, header), met in meetings.items():
        by_others = np.logical_and.reduce(
            [present, *(other for other in meetings.values() if other is not met)]
        )
        _report_blanks(bags, condition, header, by_others & (bags.cells(MISMATCH) == ""), met, journal)
    before, after = (len(np.unique(bags.owners[rows])) for rows in (present, present & kept))
    given = " ".join(f"--where {condition.text}" for condition in conditions)
    spare = int((~kept & bags.any_row(kept)).sum())
    rows = f", without {spare:,} of their rows" if spare else ""
    journal.note("filtered", f"{given} keeps {after:,} of {before:,} bags{rows}.")
    if after < before:
        journal.left_out[f"bags that fail {given}"] += before - after
    return bags.keep(kept)


def _report_blanks(
    bags: BagTable, condition: ColumnCondition, header: str, among: Bools, met: Bools, journal: Journal
) -> None:
    """Say what became of bags with no value: stage!=IV keeps them, and a comparison leaves them out."""
    blank = among & bags.holding(header, POSSIBLE_GAP if condition.compares else GAP)
    if condition.negated and (kept := len(np.unique(bags.owners[blank & met]))):
        others = f"{header}!={bags.cells(header)[(blank & met).argmax()]}"
        text = f"--where {condition.text} keeps the bags that have nothing in column '{header}' ({kept:,})."
        journal.warn("filter-blank", f"{text} To leave them out, add --where {shell_word(others)}.", header)
    elif condition.compares and (lost := len(np.unique(bags.owners[blank]))):
        text = (
            f"--where {condition.text} leaves out the bags that have nothing in column '{header}' ({lost:,})."
        )
        journal.note("filter-blank", text, header)


def cells_meeting(
    condition: ColumnCondition, cells: NDArray[Any], among: Bools, noun: str, journal: Journal
) -> tuple[Bools, str]:
    """Mark the cells that meet a condition, and give a sentence on any of its values that no cell has.

    It is an error if none of the rows that are `among` those still kept meets it. `noun` says what a row is.
    """
    try:
        met, unknown = condition.holds(cells), condition.unknown_values(cells, noun)
    except UserError as error:
        raise journal.error(str(error), f"--where {condition.text}") from error
    if not (met & among).any():
        raise journal.error(unknown or f"No {noun} meets all the conditions.", f"--where {condition.text}")
    return met, unknown


def leave_out(
    bags: BagTable, unwanted: Bools, why: str, journal: Journal, titles: Sequence[str] = ()
) -> BagTable:
    """Leave out the bags of these rows, and say so. `why` starts a sentence, as "Empty files" does."""
    if not unwanted.any():
        return bags
    titles = titles or [quoted(bags.ids[bag]) for bag in np.flatnonzero(unwanted[bags.firsts])]
    if unwanted.all():
        raise journal.error(
            f"no bag is left. {why} ({len(titles):,}): {listed(titles)}. {bags.join_hint}".strip()
        )
    journal.leave_out(why[0].lower() + why[1:], titles)
    return bags.keep(~unwanted)


def keep_matched(bags: BagTable, skip: bool, journal: Journal) -> BagTable:
    """Keep the bags that have both instances and a row. Others are an error, unless they may be skipped."""
    kinds = _mismatches(bags)
    if kinds and (not skip or sum(map(len, kinds.values())) == len(bags)):
        raise journal.error(mismatch_problem(bags))
    for kind, titles in kinds.items():
        bags = leave_out(bags, np.isin(bags.cells(BAG), list(titles)), kind, journal, list(titles.values()))
    return bags


def mismatch_problem(bags: BagTable) -> str:
    """List the bags that lack a row, and the rows that lack a bag."""
    kinds = _mismatches(bags)
    sides = " ".join(f"{kind}: {listed(titles.values(), 10)}." for kind, titles in kinds.items())
    some_match = sum(map(len, kinds.values())) < len(bags)
    remedy = f" Add or remove them, or leave them out with {SKIP}." if some_match else ""
    return f"the bags and the labels do not match. {sides}{remedy} {bags.join_hint}"


def _mismatches(bags: BagTable) -> dict[str, dict[int, str]]:
    """For each kind of mismatch, the titles of its bags by their numbers."""
    kinds: dict[str, dict[int, str]] = defaultdict(dict)
    odd = np.flatnonzero(bags.cells(MISMATCH) != "")
    for row in odd[first_rows(bags.cells(BAG)[odd])].tolist():
        kinds[bags.cells(MISMATCH)[row]][bags.cells(BAG)[row]] = bags.cells(TITLE)[row]
    return kinds


def keep_labelled(bags: BagTable, gaps: Mapping[str, Bools], skip: bool, journal: Journal) -> BagTable:
    """Keep the rows that have a target. `gaps` marks the rows with no label, or with no time and no event."""
    lacking = np.logical_or.reduce([np.zeros(bags.n_rows, dtype=bool), *gaps.values()])
    wholly = ~bags.any_row(~lacking)
    for noun, header in zip(("time", "event") if len(gaps) > 1 else ("label",), gaps, strict=False):
        gap = gaps[header]
        # A bag with a target in only some of its instances looks like a slip, and is never skipped.
        if bags.origins[header].kind == "data" and (slips := gap & bags.any_row(~gap)).any():
            raise _no_target(bags, header, slips, noun, ", as in the rest of its bag.")
        if gap.any() and not skip:
            such = f"such bags ({wholly[bags.firsts].sum():,})" if wholly[gap.argmax()] else "such rows"
            causes = journal.texts_of("times-one-sided", "value-unknown")
            raise _no_target(bags, header, gap, noun, f", or leave out {such} with {SKIP}.{causes}")
    if spare := int((lacking & ~wholly).sum()):
        text = f"Rows with no target are not used, as their bags have others: {spare:,}."
        journal.note("rows-left-out", text)
    return leave_out(bags, wholly, NO_TARGET, journal).keep(~lacking[~wholly])


def _no_target(bags: BagTable, header: str, rows: Bools, noun: str, remedy: str) -> UserError:
    cell = bags.cells(header)[rows.argmax()]
    if cell in POSSIBLE_GAP or cell == "None":
        problem = "is {cell}, which means missing. Fill it in" if cell else "is empty. Fill it in"
    else:
        problem = "{cell} is not among the listed classes, so it counts as missing. Mend it"
    return bags.error(header, rows, f"the {noun} {problem}{remedy}")


def pool_bags(bags: BagTable, names: Sequence[str], journal: Journal) -> BagTable:
    """Make one bag of those that share a name. `names` has one for each bag."""
    (ids, pools), header = encode(names), bags.roles["pool"]
    columns = {BAG: pools[bags.owners], NAME: np.array(names, dtype=object)[bags.owners]}
    if len(ids) == len(names) and header == bags.set_column:  # The column only renames the files.
        bags = bags.without_role("pool")
    else:
        columns[PART_NAME] = bags.cells(NAME)
        journal.note(
            "pooled", f"{len(names):,} bags are pooled into {len(ids):,} by column '{header}'.", header
        )
    return replace(bags.with_columns(columns), id_column=header)


def names_in(bags: BagTable, role: str, journal: Journal) -> list[str]:
    """Each bag's one group or pool. As such a name, 100.0 is 100."""
    texts, codes = encode(bags.cells(bags.roles[role]))
    names = [id_key(text) if text.isascii() else text for text in one_spelling(texts, role, journal)]
    remedy = f"A bag has one {role}: mend the rows, or give different bags different names."
    return bags.one_each(bags.roles[role], np.array(names, dtype=object)[codes], role, remedy).tolist()


def require_names(bags: BagTable, role: str) -> None:
    """Refuse an empty group or pool, and a pool called NA, which would make one bag of unrelated ones."""
    header = bags.roles[role]
    if (blank := bags.holding(header, LIKELY_GAP) if role == "pool" else bags.cells(header) == "").any():
        what = "{cell}, which means missing" if bags.cells(header)[blank.argmax()] else "empty"
        noun = "name to pool by" if role == "pool" else role
        remedy = f"Fill it in, or name another column with {option(role, 'COLUMN')}."
        raise bags.error(header, blank, f"the {noun} is {what}. {remedy}")


def one_spelling(names: list[str], role: str, journal: Journal) -> list[str]:
    """Spell the names that look alike as the first of them."""
    if all(map(str.isascii, names)):
        return names
    first: dict[str, str] = {}
    merged = [first.setdefault(appearance(name), name) for name in names]
    if merged != names:
        journal.note(
            "names-merged", f"Names of {role}s that differ only in unseen characters are read as one."
        )
    return merged

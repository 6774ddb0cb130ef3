"""An unused column that ties bags together, as a patient's id does. A model can then recognise the patient.

Such a column cuts the bags into many small sets, where a site or a sex makes a few large ones. An age makes
many small ones too, so its header, its values or the likeness of the bags in a set must also tell.
"""

import re
from collections import defaultdict

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.findings import Finding, warned
from milrun.core.vocabulary import ATTRIBUTE, OTHER_OUTCOME, POSSIBLE_SOURCE, SOURCE, SOURCE_IN_A_NAME
from milrun.data.audit.audited import Audited, BagColumn, caseless
from milrun.data.audit.chance import correlations, explains_beyond_chance, share_explained
from milrun.data.name_columns import is_name_column
from milrun.data.read.reading import listed, quoted

_SERIAL = re.compile(r"\D*[^\W\d_][\W_]?\d+|(?=.*[^\W\d_])(\D*\d){3}.*|\d{5,}")  # P7, TCGA-A1-0042, 104233.
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|(19|20)\d\d[01]\d[0-3]\d|\d\d?[ -]\w{3,9}[ -]\d{2,4}")

RISK = (
    "A model that is trained and tested on bags from one source, such as a person or a chemical series, can "
    "score well by recognising the source."
)

_FEWEST_SETS = 5
_SMALL_SET = 5  # Bags, on average.
_ALIKE = 0.5  # The share of the variance that the sets explain.
_THE_SAME = 0.999
_FEATURES_SEEN = 16


def tying_columns(audited: Audited) -> list[BagColumn]:
    """Find the columns that tie bags together, the likeliest id first.

    A patient's other columns, such as the age, may follow it.
    Bags of one group are kept together already, so only what a column ties across groups counts.
    """
    across = {column: column.across(audited.dataset.group_codes) for column in audited.columns}
    shared = [c for c in audited.columns if len(c.values) > 1 and _set_sizes(across[c]).max() > 1]
    finer = [column for column in shared if len(column.values) > len(audited.dataset.classes)]
    group = audited.dataset.roles.get("group", "")
    # Once the patient is known, a column that ties different patients is a trait, such as a subtype.
    knows_patients = _has_groups(audited) and (is_name_column(group) or group in POSSIBLE_SOURCE)
    fine = [] if knows_patients else [column for column in finer if _makes_small_sets(column)]
    named = [column for column in shared if _is_named_so(column)]
    serial = [column for column in fine if _holds_serials(audited, column)]
    prefixes = [column for column in shared if _holds_patients_prefixes(column)]
    sure = list(dict.fromkeys(named + serial + prefixes))
    others = [column for column in fine if not any(_follows_from(column, known) for known in sure)]
    alike = [
        column for column in others if _ties_alike_bags(audited, column, across[column], 2 * len(others))
    ]
    return sure + sorted(alike, key=lambda column: (column.numbers is not None, -len(column.values)))


def check(audited: Audited, ties: list[BagColumn]) -> list[Finding]:
    """Warn of each of `tying_columns` that a split could part, and of groups that are spelt in two ways."""
    findings = _misspelt_groups(audited)
    for position, column in enumerate(ties):
        if audited.can_part(column.codes) and not any(_nested(column, known) for known in ties[:position]):
            findings.append(warned("groups", _text(audited, column), column.name))
    return findings


def _text(audited: Audited, column: BagColumn) -> str:
    dataset, sizes = audited.dataset, _set_sizes(column)
    share = f"{sizes[sizes > 1].sum():,} of {len(column.codes):,} bags"
    if is_name_column(column.name):
        first, second = np.flatnonzero(column.codes == sizes.argmax())[:2]
        found = (
            f"The bags' names seem to hold the id of their source: {share} share a part of their name, as do "
            f"{quoted(dataset.ids[first])} and {quoted(dataset.ids[second])}."
        )
    else:
        found = (
            f"Column {quoted(column.name)} ties bags together, as the id of their source would: {share} "
            "share its value with another."
        )
    if dataset.groups is not None:
        found += f" Grouping by {quoted(dataset.roles.get('group', 'group'))} does not keep them together."
    return f"{found} {RISK} Keep them on one side of each split with --group {column.flag_value}."


def _has_groups(audited: Audited) -> bool:
    groups = audited.dataset.groups
    return groups is not None and len(set(groups)) < len(groups)


def _set_sizes(column: BagColumn) -> Ints:
    return np.bincount(column.codes)


def _is_named_so(column: BagColumn) -> bool:
    """Whether its header and its sets both suit an id. A `case` of yes and no is none, nor a `stage_pt`."""
    if column.name not in POSSIBLE_SOURCE or _holds_fractions(column):
        return False
    return (column.name in SOURCE and len(column.values) > 3) or _set_sizes(column).mean() <= _SMALL_SET


def _holds_patients_prefixes(column: BagColumn) -> bool:
    """The names p4_s2 and TCGA-A1-0042-01Z say whose they are. b3_1 may only count: its bags must tell."""
    if not is_name_column(column.name):
        return False
    return 2 * sum(value in SOURCE_IN_A_NAME for value in column.values) > len(column.values)


def _makes_small_sets(column: BagColumn) -> bool:
    sizes, count = _set_sizes(column), len(column.values)
    many = count >= _FEWEST_SETS and sizes.mean() <= max(_SMALL_SET, count) and 4 * sizes.max() <= sizes.sum()
    return many and not (_holds_fractions(column) and column.is_feature)


def _holds_fractions(column: BagColumn) -> bool:
    return column.numbers is not None and bool((column.numbers % 1).any())


def _holds_serials(audited: Audited, column: BagColumn) -> bool:
    """Whether its values are written as ids are, and have a few bags each or one label each."""
    if column.name in ATTRIBUTE or column.is_feature or is_name_column(column.name):
        return False
    if not all(_SERIAL.fullmatch(value) and not _DATE.fullmatch(value) for value in column.values[:200]):
        return False
    few_each = len(column.values) >= 2 * _FEWEST_SETS and _set_sizes(column).mean() <= _SMALL_SET - 1
    if _has_groups(audited):  # They may be why its sets have one label.
        return few_each
    return few_each or share_explained(column.codes, audited.scores) >= _THE_SAME


def _ties_alike_bags(audited: Audited, column: BagColumn, across: BagColumn, tries: int) -> bool:
    """Whether its sets are alike in target or features. A site shifts features too, but in larger sets."""
    if column.name in ATTRIBUTE | OTHER_OUTCOME:
        return False
    share = _THE_SAME if column.is_feature or _rises_with_target(audited, column) else _ALIKE
    if not _holds_fractions(column) and _are_alike(across, audited.scores, share, tries):
        return True
    small = _set_sizes(column).mean() <= _SMALL_SET
    if not small or column.is_feature:
        return False
    return _are_alike(
        across, audited.standard_means(np.arange(len(across.codes)), _FEATURES_SEEN), _ALIKE, tries
    )


def _rises_with_target(audited: Audited, column: BagColumn) -> bool:
    """Bags with one value of a telling measurement are alike too, but so are those with nearby values."""
    if column.numbers is None:
        return False
    known = column.codes < len(column.values)
    strengths = correlations(audited.scores[known], column.numbers[column.codes[known]])
    return bool((np.abs(strengths) >= _ALIKE).any())


def _are_alike(column: BagColumn, scores: Floats, share: float, tries: int) -> bool:
    strong = share_explained(column.codes, scores) >= share
    return strong and explains_beyond_chance(column.codes, scores, tries)


def _follows_from(column: BagColumn, finer: BagColumn) -> bool:
    """Whether bags that share the finer column's value share this one's, if it is not blank."""
    sizes = _set_sizes(column)
    known = sizes[column.codes] > 1 if len(sizes) > len(column.values) else slice(None)
    pairs = np.unique(finer.codes[known] * len(sizes) + column.codes[known])
    return len(pairs) == len(np.unique(finer.codes[known]))


def _nested(first: BagColumn, second: BagColumn) -> bool:
    return _follows_from(first, second) or _follows_from(second, first)


def _misspelt_groups(audited: Audited) -> list[Finding]:
    """Find groups whose names differ only in case, as P1 and p1 do, so that one is taken for two."""
    dataset, findings = audited.dataset, []
    for role, cells in (("group", dataset.groups), ("pool", dataset.ids if dataset.members else None)):
        header = dataset.roles.get(role, "")
        if cells is None or len(set(keys := caseless(header, cells))) == len(set(cells)):
            continue
        if audited.can_part(np.unique(keys, return_inverse=True)[1]):
            spellings = defaultdict(set)
            for key, cell in zip(keys, cells, strict=True):
                spellings[key].add(cell)
            twins = (" and ".join(map(quoted, sorted(ways))) for ways in spellings.values() if len(ways) > 1)
            text = (
                f"Some values for --{role} differ only in case, and count as different: {listed(twins, 3)}. "
                "If they mean the same, its bags can be on both sides of a split. Spell them alike."
            )
            findings.append(warned("groups", text, header))
    return findings

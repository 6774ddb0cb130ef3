"""An unused column that ties bags together, as a patient's id does. A model can then recognise the patient.

Such a column cuts the bags into many small sets, where a site or a sex makes a few large ones. An age makes
many small ones too, so its header, its values or the likeness of the bags in a set must also tell.
"""

import re

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.data.audit.chance import explains_beyond_chance, share_explained
from milrun.data.audit.sorting import correlations, spread_over
from milrun.data.audit.study import BagColumn, Finding, Study
from milrun.data.tables.instances import quoted
from milrun.data.tables.names import is_label_name, name_key
from milrun.data.tables.prefixes import NAME_PREFIX

_PATIENT = re.compile(
    r"(.* )?(patient|pat|pt|case|subject|subj|donor|participant|individual|person|animal|mouse|family"
    r"|submitter|scaffold)s?[ -]?(id|name|number|no|nr|num|code|barcode|uuid)?|pid|mrn|eid|usubjid"
)
_ATTRIBUTE = re.compile(
    r"(.* )?(site|cent(re|er)|hospital|lab|scanner|batch|cohort|stage|grade|tnm|icd|type|date|year|age"
    r"|split|fold)([ -].*|id|\d+)?"
)
_SERIAL = re.compile(r"\D*[^\W\d_][\W_]?\d+|(?=.*[^\W\d_])(\D*\d){3}.*|\d{5,}")  # P7, TCGA-A1-0042, 104233.
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|(19|20)\d\d[01]\d[0-3]\d|\d\d?[ -]\w{3,9}[ -]\d{2,4}")

_PATIENTS_PREFIX = re.compile(
    r"(.*[\W_])?(p|pt|pat|patient|case|sub|subj|subject|donor|participant|animal|mouse)[\W_]?\d+"
    r"|tcga-\w\w-\w{4}"
)

_FEWEST_SETS = 5
_SMALL_SET = 5  # Bags, on average.
_ALIKE = 0.5  # The share of the variance that the sets explain.
_THE_SAME = 0.999
_FEATURES_SEEN = 16


def tying_columns(study: Study) -> list[BagColumn]:
    """The likeliest id first. A patient's other columns, such as the age, may follow it.

    Bags of one group are kept together already, so only what a column ties across groups counts.
    """
    across = {column: column.across(study.dataset.group_codes) for column in study.columns}
    shared = [c for c in study.columns if len(c.values) > 1 and _set_sizes(across[c]).max() > 1]
    finer = [column for column in shared if len(column.values) > len(study.dataset.classes)]
    group = study.dataset.roles.get("group", "")
    # Once the patient is known, a column that ties different patients is a trait, such as a subtype.
    knows_patients = _has_groups(study) and (group == NAME_PREFIX or _PATIENT.fullmatch(name_key(group)))
    fine = [] if knows_patients else [column for column in finer if _makes_small_sets(column)]
    named = [column for column in shared if _is_named_so(column)]
    serial = [column for column in fine if _holds_serials(study, column)]
    prefixes = [column for column in shared if _holds_patients_prefixes(column)]
    sure = list(dict.fromkeys(named + serial + prefixes))
    others = [column for column in fine if not any(_follows_from(column, known) for known in sure)]
    alike = [column for column in others if _ties_alike_bags(study, column, across[column], 2 * len(others))]
    return sure + sorted(alike, key=lambda column: (column.numbers is not None, -len(column.values)))


def check(study: Study, ties: list[BagColumn]) -> list[Finding]:
    findings = []
    for position, column in enumerate(ties):
        if study.parts(column.codes) and not any(_nested(column, known) for known in ties[:position]):
            findings.append(Finding("groups", column.name, _text(study, column)))
    return findings


def _text(study: Study, column: BagColumn) -> str:
    dataset, sizes = study.dataset, _set_sizes(column)
    share = f"{sizes[sizes > 1].sum():,} of {len(column.codes):,} bags"
    if column.name == NAME_PREFIX:
        first, second = np.flatnonzero(column.codes == sizes.argmax())[:2]
        found = (
            f"The bags' names seem to hold a patient's id: {share} begin as another does, such as "
            f"{quoted(dataset.ids[first])} and {quoted(dataset.ids[second])}."
        )
    else:
        found = (
            f"Column {quoted(column.name)} ties bags together, as a patient's id would: {share} share its "
            "value with another."
        )
    if dataset.groups is not None:
        found += f" Grouping by {quoted(dataset.roles.get('group', 'group'))} does not keep them together."
    return (
        f"{found} A model that is trained and tested on one patient's bags can score well by recognising "
        f"the patient. Keep them on one side of each split with --group {column.flag_value}."
    )


def _has_groups(study: Study) -> bool:
    groups = study.dataset.groups
    return groups is not None and len(set(groups)) < len(groups)


def _set_sizes(column: BagColumn) -> Ints:
    return np.bincount(column.codes)


def _is_named_so(column: BagColumn) -> bool:
    """A column `case` of yes and no is no id."""
    few = len(column.values) <= 3 and _set_sizes(column).mean() > _SMALL_SET
    return bool(_PATIENT.fullmatch(name_key(column.name))) and not few and not _holds_fractions(column)


def _holds_patients_prefixes(column: BagColumn) -> bool:
    """The names p4_s2 and TCGA-A1-0042-01Z say whose they are. b3_1 may only count: its bags must tell."""
    if column.name != NAME_PREFIX:
        return False
    return 2 * sum(bool(_PATIENTS_PREFIX.fullmatch(value)) for value in column.values) > len(column.values)


def _makes_small_sets(column: BagColumn) -> bool:
    sizes, count = _set_sizes(column), len(column.values)
    many = count >= _FEWEST_SETS and sizes.mean() <= max(_SMALL_SET, count) and 4 * sizes.max() <= sizes.sum()
    return many and not (_holds_fractions(column) and column.is_feature)


def _holds_fractions(column: BagColumn) -> bool:
    return column.numbers is not None and bool((column.numbers % 1).any())


def _holds_serials(study: Study, column: BagColumn) -> bool:
    """Values that are written as ids are, and have a few bags each or one label each."""
    if _ATTRIBUTE.fullmatch(name_key(column.name)) or column.is_feature or column.name == NAME_PREFIX:
        return False
    if not all(_SERIAL.fullmatch(value) and not _DATE.fullmatch(value) for value in column.values[:200]):
        return False
    few_each = len(column.values) >= 2 * _FEWEST_SETS and _set_sizes(column).mean() <= _SMALL_SET - 1
    if _has_groups(study):  # They may be why its sets have one label.
        return few_each
    return few_each or share_explained(column.codes, study.scores) >= _THE_SAME


def _ties_alike_bags(study: Study, column: BagColumn, across: BagColumn, tries: int) -> bool:
    """In their targets, or in their features. A site shifts features too, but its sets are larger."""
    if _ATTRIBUTE.fullmatch(name_key(column.name)) or is_label_name(column.name):
        return False
    share = _THE_SAME if column.is_feature or _rises_with_target(study, column) else _ALIKE
    if not _holds_fractions(column) and _are_alike(across, study.scores, share, tries):
        return True
    small = _set_sizes(column).mean() <= _SMALL_SET
    return small and not column.is_feature and _are_alike(across, _standard_means(study), _ALIKE, tries)


def _rises_with_target(study: Study, column: BagColumn) -> bool:
    """Bags with one value of a telling measurement are alike too, but so are those with nearby values."""
    if column.numbers is None:
        return False
    known = column.codes < len(column.values)
    strengths = correlations(study.scores[known], column.numbers[column.codes[known]])
    return bool((np.abs(strengths) >= _ALIKE).any())


def _are_alike(column: BagColumn, scores: Floats, share: float, tries: int) -> bool:
    strong = share_explained(column.codes, scores) >= share
    return strong and explains_beyond_chance(column.codes, scores, tries)


@np.errstate(all="ignore")
def _standard_means(study: Study) -> Floats:
    means = study.dataset.source.summaries.means
    means = means[:, spread_over(np.arange(means.shape[1]), _FEATURES_SEEN)]
    standard = (means - means.mean(axis=0)) / means.std(axis=0)
    return standard[:, np.isfinite(standard).all(axis=0)]


def _follows_from(column: BagColumn, finer: BagColumn) -> bool:
    """Whether bags that share the finer column's value share this one's, if it is not blank."""
    sizes = _set_sizes(column)
    known = sizes[column.codes] > 1 if len(sizes) > len(column.values) else slice(None)
    pairs = np.unique(finer.codes[known] * len(sizes) + column.codes[known])
    return len(pairs) == len(np.unique(finer.codes[known]))


def _nested(first: BagColumn, second: BagColumn) -> bool:
    return _follows_from(first, second) or _follows_from(second, first)

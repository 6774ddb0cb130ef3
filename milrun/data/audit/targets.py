"""The target itself: a column that contradicts it, a covariate that copies it, or a scale that skews it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats
from milrun.core.class_order import as_number
from milrun.core.findings import Finding, noted, warned
from milrun.core.targets import Numbers, Survival, Target
from milrun.core.vocabulary import HAPPENED, MARKS_EVENT, MARKS_NO_EVENT, NO, NOT_HAPPENED, UNREMARKABLE, YES
from milrun.data.audit.audited import Audited, BagColumn
from milrun.data.audit.chance import correlations, explains_beyond_chance, mean_recalls, share_explained
from milrun.data.read.reading import quoted

_AGAINST = 0.9  # The share of bags in which another column must say the opposite.
_FEWEST_BAGS = 8
_SKEWED = 50  # The largest number over the median.
_COPY = 0.95  # A rank correlation, a mean recall, or a share of the variance.


def check(audited: Audited) -> list[Finding]:
    """Warn of a target that seems to point the wrong way, and of covariates that are the target again."""
    copies = [
        warned(
            "covariate-is-target",
            f"The covariate {quoted(name)} seems to be {noun} in another form, since it alone gives {noun} "
            "of nearly every bag. Unless it is known beforehand, leave it out of --covariates.",
            name,
        )
        for name, values in audited.dataset.source.bag_data.items()
        if (noun := _copied_part(audited, values))
    ]
    return _contradictions(audited) + copies + _skew(audited.dataset.target)


def _skew(target: Target) -> list[Finding]:
    """Note a number, such as a concentration, whose few largest values would decide every score."""
    if not isinstance(target, Numbers) or target.values.min() <= 0:
        return []
    low, median, high = np.quantile(target.values, [0, 0.5, 1])
    if high < _SKEWED * median:
        return []
    text = (
        f"The target runs from {low:.3g} to {high:.3g}, with a median of {median:.3g}, so its few largest "
        "values decide the error. Its logarithm is usually the better target."
    )
    return [noted("skewed-target", text)]


def _contradictions(audited: Audited) -> list[Finding]:
    dataset, target = audited.dataset, audited.dataset.target
    if isinstance(target, Survival):
        positive, meaning, read_words = target.events, "the event", _says_event
        remedy = "If the event is coded the other way round, swap --event and --censored"
    elif len(dataset.classes) == 2 and None not in map(as_number, dataset.classes):
        positive, meaning = dataset.codes == 1, f"the positive class, {quoted(dataset.classes[1])},"
        read_words = _says_ill
        remedy = f"If the other class is the one to find, give --positive {dataset.classes[0]}"
    else:
        return []
    for column in audited.columns:
        says = np.array(read_words(column), dtype=float)
        by_bag = says[np.minimum(column.codes, len(column.values))]
        known = ~np.isnan(by_bag)
        against = by_bag[known] != positive[known]
        if known.sum() >= _FEWEST_BAGS and len(set(by_bag[known])) == 2 and against.mean() >= _AGAINST:
            shown = [*map(quoted, column.values), "empty"][int(np.nanargmin(says))]
            text = (
                f"Column {quoted(column.name)} contradicts the target in {against.sum():,} of "
                f"{known.sum():,} bags: those with {meaning} are {shown} there. {remedy}."
            )
            return [warned("contradiction", text, column.name)]
    return []


def _says_event(column: BagColumn) -> list[bool | None]:
    """For each of the column's values and then for a blank, say whether the event happened, if that shows."""
    names_event = column.name in MARKS_EVENT and column.name not in MARKS_NO_EVENT

    def meaning(value: str) -> bool | None:
        if value.partition(" ")[0] in HAPPENED or (names_event and (value in YES or value == "1")):
            return value not in NOT_HAPPENED
        return False if value in NOT_HAPPENED or (names_event and (value in NO or value == "0")) else None

    meanings = [meaning(value) for value in column.values]
    if names_event and 2 * meanings.count(None) > len(meanings):  # As a date, which only the dead have.
        return [*(True for _ in meanings), False]
    return [*meanings, None]


def _says_ill(column: BagColumn) -> list[bool | None]:
    """For each of the column's values and then for a blank, say whether it is no word for healthy."""
    is_telling = len(column.values) == 2 and column.numbers is None
    return [*(value not in UNREMARKABLE if is_telling else None for value in column.values), None]


def _copied_part(audited: Audited, values: NDArray[Any]) -> str | None:
    """Name the part of the target that this covariate gives away, if there is one."""
    target = audited.dataset.target
    is_number = values.dtype.kind == "f"
    known: Bools = ~np.isnan(values) if is_number else values != ""
    if known.sum() < _FEWEST_BAGS:
        return None
    values, parts = values[known], {"the label": target.as_y()}
    if isinstance(target, Survival):
        parts = {"the event": target.events.astype(np.intp), "the time": target.times}
    for noun, part in parts.items():
        part = part[known]
        if part.dtype.kind == "f":
            if is_number and abs(correlations(values[:, None], part)[0]) >= _COPY:
                return noun
        elif _gives_classes(values, np.unique(part, return_inverse=True)[1]):
            return noun
    return None


def _gives_classes(values: NDArray[Any], classes: NDArray[np.intp]) -> bool:
    if not classes.any():
        return False
    memberships: Floats = np.eye(classes.max() + 1)[classes]
    can_sort = values.dtype.kind == "f" and len(values) >= 3 * _FEWEST_BAGS
    if can_sort and mean_recalls(values[:, None], classes)[0] >= _COPY:
        return True
    codes = BagColumn.of("", list(map(str, values)), is_feature=False).codes
    return share_explained(codes, memberships) >= _AGAINST and explains_beyond_chance(codes, memberships, 1)

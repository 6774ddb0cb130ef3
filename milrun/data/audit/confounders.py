"""A column, such as the site, that predicts the target and that the features give away.

A model can then score well by recognising the site. Values cannot tell a site from the stage of a disease,
which does both by its nature, so the usual clinical variables and the covariates get only a note.
"""

from functools import cached_property

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.findings import Finding, noted, warned
from milrun.core.targets import Numbers
from milrun.core.vocabulary import CLINICAL, ORIGIN, OTHER_OUTCOME, STRUCTURE, TRAIT_VALUE
from milrun.data.audit.audited import Audited, BagColumn
from milrun.data.audit.chance import explains_beyond_chance, share_explained
from milrun.data.name_columns import is_name_column
from milrun.data.read.reading import listed, quoted

# Shares of the target's variance. With two equal classes and two sites, 66%, 82%, 89% and 97% of bags
# are as their site says.
_PREDICTS, _NEARLY, _MOSTLY, _ALL_BUT = 0.1, 0.4, 0.6, 0.9
_VISIBLE = 0.3  # The share of the variance along some direction of the features that the column explains.
_MOST_CODES = 10  # A column with more distinct numbers is a measurement, unless its header says otherwise.
_MOST_SETTINGS = 4
_MOST_AXES = 16
_MOST_BAGS = 1000


def check(audited: Audited, explained: set[str]) -> list[Finding]:
    """Warn of each confounder, but for the columns that another check has `explained`."""
    columns = [c for c in audited.columns if c.name not in explained and _may_confound(audited, c)]
    columns = [column for column in columns if column.is_feature or audited.can_part(column.codes)]
    bags = audited.independent
    features, whole_features = (
        _FeatureAxes(audited, audited.scores),
        _FeatureAxes(audited, audited.scores[:, :0]),
    )
    shares = {
        c: min(share_explained(c.codes, audited.scores), share_explained(c.codes[bags], audited.scores[bags]))
        for c in columns
    }
    if max(shares.values(), default=0) < _PREDICTS:
        return []
    # Only a column that could be reported counts as a try, whatever its link with the target turns out to be.
    visible = [c for c in columns if not c.is_feature and features.share_explained(c.codes) >= _VISIBLE]
    findings, noted_columns = [], []
    for column, share in shares.items():
        is_origin = _names_an_origin(column)
        is_strong = share >= (_ALL_BUT if column.is_feature and not is_origin else _NEARLY)
        is_visible = (
            column in visible and share >= _PREDICTS and features.give_away(column.codes, len(columns))
        )
        tries = len(visible) if is_visible else len(columns)
        if not (is_strong or is_visible) or not explains_beyond_chance(
            column.codes[bags], audited.scores[bags], tries
        ):
            continue
        # A column that is nearly the target leaves nothing to see once the target's effect is taken out.
        is_visible = is_visible or (share >= _MOSTLY and whole_features.give_away(column.codes, len(columns)))
        if (is_origin or is_visible or column.is_feature) and not _is_a_trait(audited, column):
            findings.append(warned("column", _text(audited, column, is_visible), column.name))
        elif share < _ALL_BUT or not _is_a_trait(audited, column):  # Else it is the target in other words.
            noted_columns.append(quoted(column.name))
    if noted_columns:
        text = (
            f"These columns predict {audited.noun} too: {listed(noted_columns)}. If they are known "
            "beforehand, --covariates shows what the instances add to them. If one is where or how the bags "
            "were made, hold out its values with --folds-by."
        )
        findings.append(noted("column", text))
    return findings


class _FeatureAxes:
    """A few directions in which the bags' mean features vary, once the effect of `taken_out` is removed.

    If the target's effect stays in, features that predict it seem to give away all that goes with it.
    """

    def __init__(self, audited: Audited, taken_out: Floats) -> None:
        self._audited, self._taken_out, self._bags = audited, taken_out, audited.independent[:_MOST_BAGS]

    @cached_property
    def _residuals(self) -> Floats:
        means = self._audited.standard_means(self._bags)
        design = np.column_stack([np.ones(len(means)), self._taken_out[self._bags]])
        residuals = means - design @ np.linalg.lstsq(design, means, rcond=None)[0]
        deviations = residuals.std(axis=0)
        return residuals[:, deviations > 1e-6] / deviations[deviations > 1e-6]

    @cached_property
    def _principal(self) -> Floats:
        """The bags' places along the main axes, each with the same variance."""
        places, lengths, _ = np.linalg.svd(self._residuals, full_matrices=False)
        return places[:, lengths > 1e-6][:, : max(1, min(_MOST_AXES, len(places) // 5))]

    def _best_axes(self, codes: Ints) -> tuple[Floats, int]:
        """The main axes, or the one feature that shows the codes better; and how many were chosen from."""
        _, sets, counts = np.unique(codes[self._bags], return_inverse=True, return_counts=True)
        sums = np.add.reduceat(self._residuals[np.argsort(sets)], np.cumsum(counts) - counts)
        best = self._residuals[:, [(sums**2 / counts[:, None]).sum(axis=0).argmax()]]
        if self._trace(codes, self._principal) >= min(_VISIBLE, self._trace(codes, best)):
            return self._principal, 1
        return best, self._residuals.shape[1]

    def _trace(self, codes: Ints, axes: Floats) -> float:
        """Pillai's trace: the shares that the codes explain along uncorrelated axes, summed."""
        return share_explained(codes[self._bags], axes) * axes.shape[1]

    def share_explained(self, codes: Ints) -> float:
        """How well the features show these codes: about 0 by chance, and 1 or more if they fix them."""
        return self._trace(codes, self._best_axes(codes)[0]) if self._residuals.size else 0.0

    def give_away(self, codes: Ints, tries: int) -> bool:
        """Whether the features show these codes well, and beyond chance."""
        if self.share_explained(codes) < _VISIBLE:
            return False
        axes, choices = self._best_axes(codes)
        return explains_beyond_chance(codes[self._bags], axes, tries * choices)


def _names_an_origin(column: BagColumn) -> bool:
    """Whether its header, or its values as in site_A, say that it is where or how the bags were made."""
    texts = [column.name, *column.values[:_MOST_CODES]]
    return column.name not in CLINICAL and any(text in ORIGIN for text in texts)


def _is_a_trait(audited: Audited, column: BagColumn) -> bool:
    """Whether it describes the subject, as a stage or a mutation does, and not how its bag was made."""
    if column.name in audited.dataset.source.bag_data:
        return True
    by_values = not column.is_feature and all(value in TRAIT_VALUE for value in column.values)
    return not _names_an_origin(column) and (column.name in CLINICAL | STRUCTURE or by_values)


def _may_confound(audited: Audited, column: BagColumn) -> bool:
    """Another outcome follows the target by its nature, and so may a measurement. Neither is a confounder."""
    if _names_an_origin(column):
        return True
    if column.name in OTHER_OUTCOME:
        return False
    if column.name in audited.dataset.target_names or _recodes_label(audited, column):
        return False
    if column.numbers is None or is_name_column(column.name):
        return True
    is_a_setting = len(column.values) <= _MOST_SETTINGS  # Such as two scanners' resolutions.
    return is_a_setting or (len(column.values) <= _MOST_CODES and not (column.numbers % 1).any())


def _recodes_label(audited: Audited, column: BagColumn) -> bool:
    """Whether it has one value for each class, as a folder for each class has, or for event and no event."""
    target, known = audited.dataset.target, column.codes < len(column.values)
    if isinstance(target, Numbers) or column.is_feature:
        return False
    pairs = np.unique(np.column_stack([column.codes, target.strata])[known], axis=0)
    return len(pairs) == len(column.values) == len(set(pairs[:, 1])) == len(set(target.strata))


def _text(audited: Audited, column: BagColumn, is_visible: bool) -> str:
    flag = column.flag_value
    share = share_explained(column.codes, audited.scores)
    subject = f"Column {quoted(column.name)}"
    if is_name_column(column.name):
        subject = f"A part of the bags' names, {quoted(column.name)} ({listed(column.values, 3)}),"
    seen = " The features show which of its values a bag has." if is_visible else ""
    drop = f"Leave it out of the features with --drop {flag}. " if column.is_feature else ""
    return (
        f"{subject} predicts {audited.noun}, and explains {share:.0%} of its variance.{seen} If the column "
        f"says where or how the bags were made, a model can score well by recognising that. {drop}Test "
        f"on values that training never saw, with --folds-by {flag} or --test-where {flag}=VALUE."
    )

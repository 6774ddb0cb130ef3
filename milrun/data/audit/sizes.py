"""Bags whose number of instances predicts the target. Most models sense it, through a maximum or a sum."""

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import BagSource
from milrun.core.findings import Finding, warned
from milrun.core.metrics import area_under_roc, concordance
from milrun.core.pairs import mean_ranks
from milrun.core.targets import Numbers, Survival
from milrun.data.audit.audited import Audited
from milrun.data.audit.chance import ranks_beyond_chance
from milrun.data.read.reading import quoted

_STRONG_AUC = 0.8
_STRONG_CORRELATION = 0.5
_STRONG_C_INDEX = 0.68
_PROBED = 3  # Bags that are read to see whether there is padding.


def check(audited: Audited) -> list[Finding]:
    """Warn if the bags' sizes predict the target, also where padding hides them."""
    source = audited.dataset.source
    is_one_size = not np.ptp(source.sizes)
    sizes = source.sizes.astype(np.float64)
    if is_one_size:
        sizes = source.remembered("unpadded sizes", lambda: _unpadded_sizes(source))
    if not np.ptp(sizes):
        return []
    scores = audited.contrasts
    for score in scores.T:
        if (strength := _strength(audited, sizes, score)) and ranks_beyond_chance(
            sizes, score, audited.independent, len(scores.T)
        ):
            padded = (
                f"The bags are padded with rows of zeros, and the number of other rows alone predicts "
                f"{audited.noun}: {strength}. A model can score that well by seeing how much is padding. "
                "Save the bags without it, or with a `mask` that is true for the real rows."
            )
            text = (
                f"The bag's size alone predicts {audited.noun}: {strength}. A model can score that well by "
                "counting instances. Judge the others against that figure and against --models mean-linear, "
                "which sees only each bag's mean, or give every bag equally many instances."
            )
            return [warned("size", padded if is_one_size else text)]
    return []


@np.errstate(over="ignore", invalid="ignore")
def _unpadded_sizes(source: BagSource) -> Floats:
    """Count each bag's rows up to its last that is not all zeros. A few bags are read first."""
    summaries, sizes = source.summaries, source.sizes.astype(np.float64)
    if sizes[0] == 1:
        return sizes
    suspects = np.flatnonzero(((summaries.lows <= 0) & (summaries.highs >= 0)).all(axis=1))
    squares = (summaries.variances[suspects] + summaries.means[suspects] ** 2).sum(axis=1)
    if not all(source[bag][-1].any() for bag in suspects[np.argsort(squares)[:_PROBED]]):
        for bag in suspects.tolist():
            sizes[bag] = 1 + np.flatnonzero(source[bag].any(axis=1)).max(initial=-1)
    return sizes


def _strength(audited: Audited, sizes: Floats, score: Floats) -> str | None:
    """Say how well the sizes predict, or give None if that is too weak to report."""
    dataset, target = audited.dataset, audited.dataset.target
    if isinstance(target, Survival):
        right, pairs = concordance(target, sizes)
        index = max(right, pairs - right) / max(pairs, 1)
        return f"its C-index is {index:.2f}" if index >= _STRONG_C_INDEX else None
    if isinstance(target, Numbers):
        correlation = np.corrcoef(mean_ranks(sizes), score)[0, 1]
        return (
            f"Spearman's correlation is {correlation:.2f}"
            if abs(correlation) >= _STRONG_CORRELATION
            else None
        )
    if not score.any():
        return None
    area = area_under_roc(score == 1, sizes)
    name = dataset.positive or dataset.classes[dataset.codes[score.argmax()]]
    is_named = dataset.classes[dataset.codes[score.argmax()]] == name
    trend = "larger" if (area > 0.5) == is_named else "smaller"
    area = max(area, 1 - area)
    return (
        f"bags of class {quoted(name)} are {trend}, with an AUC of {area:.2f}"
        if area >= _STRONG_AUC
        else None
    )

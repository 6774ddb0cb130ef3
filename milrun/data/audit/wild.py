"""A few bags with values far outside the range of the rest. One is enough to ruin a scale or a linear fit."""

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.findings import Finding, warned
from milrun.core.outliers import beyond, placeholders, usual_range, wild_cells
from milrun.core.summaries import Summaries
from milrun.core.targets import Numbers, Survival
from milrun.data.audit.audited import Audited
from milrun.data.read.reading import listed, quoted

_WILD_ENTRY = 3  # Widths of the usual range.


def check(audited: Audited) -> list[Finding]:
    """Warn of wild features, and of wild values of a covariate or of the target."""
    dataset, target = audited.dataset, audited.dataset.target
    numbers = {(f"The covariate {quoted(name)}", name): v for name, v in dataset.source.bag_data.items()}
    if isinstance(target, Numbers | Survival) and len(target):
        numbers["The target", ""] = target.values if isinstance(target, Numbers) else target.times
    findings = _in_features(audited)
    for (subject, column), values in numbers.items():
        if values.dtype.kind == "f" and len(bags := _wild_entries(values)):
            cases = listed((f"{values[bag]:g} in {quoted(dataset.ids[bag])}" for bag in bags), 4)
            text = (
                f"{subject} has values far outside the range of the others: {cases}. If they stand for a "
                "missing value, leave those cells empty."
            )
            findings.append(warned("wild", text, column))
    return findings


def _wild_entries(values: Floats) -> Ints:
    """Find numbers such as an age of 999, in a column with one for each bag."""
    bags = np.flatnonzero(np.isfinite(values))
    if not len(bags):
        return bags
    plain = Summaries.of_stack(values[bags, None, None])
    wild = placeholders(plain, usual_range(plain))
    if typical := np.median(np.abs(values[bags])):
        # On a scale that is logarithmic for large values, the tail of a skewed measurement is not far out.
        tamed = Summaries.of_stack(np.arcsinh(values[bags, None, None] / typical))
        wild |= beyond(tamed, usual_range(tamed), _WILD_ENTRY)
    return bags[wild[:, 0]]


def _in_features(audited: Audited) -> list[Finding]:
    """Name the wild bags, and the features in which they are wild."""
    dataset, summaries = audited.dataset, audited.filled.summaries
    cells = wild_cells(summaries)
    bags, features = np.flatnonzero(cells.any(axis=1)), np.flatnonzero(cells.any(axis=0))
    if not len(bags):
        return []
    magnitudes = np.where(cells[bags], np.fmax(summaries.highs[bags], -summaries.lows[bags]), -np.inf)
    row, feature = np.unravel_index(magnitudes.argmax(), magnitudes.shape)
    value = max(summaries.lows[bags[row], feature], summaries.highs[bags[row], feature], key=abs)
    others = ~cells.any(axis=1)
    low, high = np.nanmin(summaries.lows[others, feature]), np.nanmax(summaries.highs[others, feature])
    names = [dataset.feature_names[k] for k in features]
    remedy = "Check how they were measured, and mend them or leave them out"
    if 2 * len(features) <= cells.shape[1]:
        remedy += f"; or leave out such a feature, as with --drop {audited.drop_value(int(feature))}"
    text = (
        f"{len(bags):,} of {len(cells):,} bags {'lies' if len(bags) == 1 else 'lie'} far outside the range "
        f"of the others: {listed(quoted(dataset.ids[k]) for k in bags)}, in {listed(map(quoted, names), 3)}. "
        f"Bag {quoted(dataset.ids[bags[row]])} has {value:.3g} in {quoted(dataset.feature_names[feature])}, "
        f"where the others run from {low:.3g} to {high:.3g}. Such values can ruin a model. {remedy}."
    )
    return [warned("wild", text, names[0] if len(names) == 1 else "")]

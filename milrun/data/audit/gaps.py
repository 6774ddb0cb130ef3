"""A feature whose empty cells give the target away, as a potency that only the active molecules have does.

Filling the cells hides nothing: a model can tell the value that they were filled with from the others.
"""

import numpy as np

from milrun.core.arrays import Bools, Floats
from milrun.core.targets import Survival
from milrun.data.audit.chance import explains_beyond_chance, share_explained
from milrun.data.audit.study import Finding, Study
from milrun.data.tables.instances import quoted

_NEARLY = 0.4  # Of the target's variance.
_ONE_CLASS = 0.98  # The share of the marked bags that are of one class.
_MUCH_OF_A_CLASS = 0.25  # The share of that class that is marked.


def check(study: Study) -> list[Finding]:
    dataset, filled, bags = study.dataset, study.filled, study.independent
    scores, noun = study.scores, "the label"
    if isinstance(dataset.target, Survival):
        scores, noun = np.eye(2)[dataset.target.events.astype(np.intp)], "the event"
    verdicts: dict[bytes, bool] = {}  # Features are often empty together.

    def tells(marked: Bools) -> bool:
        if (key := marked.tobytes()) not in verdicts:
            verdicts[key] = _is_strong(marked, scores, dataset.task != "number") and explains_beyond_chance(
                marked[bags].astype(np.intp), scores[bags], 2 * len(filled.features)
            )
        return verdicts[key]

    findings = []
    for feature, counts in zip(filled.features.tolist(), filled.counts.T, strict=True):
        ways = {"a value": counts > 0, "no empty cell": counts == dataset.source.sizes}
        if way := next((way for way, marked in ways.items() if tells(marked)), None):
            name = dataset.feature_names[feature]
            text = (
                f"Feature {quoted(name)} gives {noun} away by where it is empty: the {ways[way].sum():,} of "
                f"{len(counts):,} bags that have {way} in it differ in {noun} from the rest. A model can "
                f"tell which cells were filled in. Leave it out with --drop {study.drop_value(feature)}."
            )
            findings.append(Finding("feature", name, text))
    return findings


def _is_strong(marked: Bools, scores: Floats, of_classes: bool) -> bool:
    if marked.all() or not marked.any():
        return False
    if of_classes and (_is_one_class(marked, scores) or _is_one_class(~marked, scores)):
        return True
    return share_explained(marked.astype(np.intp), scores) >= _NEARLY


def _is_one_class(marked: Bools, memberships: Floats) -> bool:
    own, totals = memberships[marked].sum(axis=0), memberships.sum(axis=0)
    return bool(((own >= _ONE_CLASS * marked.sum()) & (own >= _MUCH_OF_A_CLASS * totals)).any())

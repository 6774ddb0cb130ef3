"""One feature that gives the target away, as a copy of the label or of the instances' labels does.

It must sort the bags almost perfectly by its mean, its largest or its smallest value. An honest feature can
do that too, so it must also look like a label, in one of the ways of `label_looks`.
"""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.targets import Numbers, Survival
from milrun.data.audit import label_looks
from milrun.data.audit.chance import FALSE_ALARMS
from milrun.data.audit.sorting import (
    chance_of_classes,
    chance_of_order,
    correlations,
    mean_recalls,
    sorted_classes,
    spread_over,
)
from milrun.data.audit.study import Finding, Study
from milrun.data.tables.instances import quoted

# A feature's strength is the share of each class that it sorts rightly, or its rank correlation.
_PROMISING = 0.75  # On a few bags, which every feature is tried on first to save time.
_TELLING = 0.9  # Enough for a code.
_PERFECT = 0.98  # Enough for a feature that looks like a label in another way.
_EXACT = 0.9999  # A rank correlation that only a copy has.
_SCREENED_BAGS = 60
_MOST_TELLING = 3  # With more such features the task is easy, and no one of them is at fault.

_MEAN = "mean"


class _Lead(NamedTuple):
    """A telling feature, and the summary of it that tells."""

    strength: float
    feature: int
    summary: str
    values: Floats


def check(study: Study) -> list[Finding]:
    target = study.dataset.target
    if isinstance(target, Numbers):
        findings = [*_of_numbers(study, target.values, "the label")]
    elif isinstance(target, Survival):
        findings = [*_of_numbers(study, target.times, "the time"), *_of_classes(study, target.strata)]
    else:
        findings = [*_of_classes(study, study.dataset.codes)]
    firsts: dict[str, Finding] = {}
    for finding in findings:
        firsts.setdefault(finding.column, finding)
    return list(firsts.values())[:_MOST_TELLING]


def _of_classes(study: Study, codes: Ints) -> Iterator[Finding]:
    dataset, (present, dense) = study.dataset, np.unique(codes, return_inverse=True)
    if len(present) < 2 or 2 * len(present) > len(codes):
        return
    coded = label_looks.have_few_values(dataset.source.summaries, len(present))
    noun = "the event" if dataset.task == "survival" else "the label"
    yield from _sorting(study, dense, noun, coded, np.ones_like(coded))
    for code in np.intersect1d(study.commonest_classes, present) if len(present) > 2 else ():
        own, noun = (codes == code).astype(np.intp), f"class {quoted(dataset.classes[code])}"
        yield from _sorting(study, own, noun, coded, coded, len(present))


def _sorting(
    study: Study, codes: Ints, noun: str, coded: Bools, tried: Bools, rounds: int = 1
) -> Iterator[Finding]:
    summaries, bags = study.dataset.source.summaries, study.independent
    leads = _leads_to_classes(study, codes, tried)
    alone = _stand_alone([lead for lead in leads if not coded[lead.feature]], len(tried))
    for lead in leads:
        # The mean of a feature of zeros and ones is a measurement.
        is_code = coded[lead.feature] and lead.summary != _MEAN
        apart = label_looks.parts_instances(summaries, lead.feature, codes) or (
            lead.summary != _MEAN and label_looks.leaves_a_gap(lead.values, codes)
        )
        is_marked = label_looks.is_a_marker(lead.values, codes) or (alone and apart)
        if not (is_code or (is_marked and lead.strength >= _PERFECT)):
            continue
        guesses = sorted_classes(lead.values[:, None], codes)[:, 0]
        tries = rounds * (coded.sum() if is_code else len(tried) * len(_summaries(study)))
        if tries * chance_of_classes(guesses[bags], codes[bags]) <= FALSE_ALARMS:
            evidence = f"sorts {(guesses == codes).sum():,} of {len(codes):,} bags rightly"
            yield _finding(study, lead, noun, evidence, is_code)


def _leads_to_classes(study: Study, codes: Ints, tried: Bools) -> list[_Lead]:
    classes, leads = range(codes.max() + 1), []
    each = max(4, _SCREENED_BAGS // len(classes))
    some = np.concatenate([spread_over(np.flatnonzero(codes == code), each) for code in classes])
    for summary, values in _summaries(study).items():
        likely = np.flatnonzero(tried & np.isfinite(values).all(axis=0) & (values != values[0]).any(axis=0))
        likely = likely[mean_recalls(values[np.ix_(some, likely)], codes[some]) >= _PROMISING]
        leads += _leads(likely, mean_recalls(values[:, likely], codes), summary, values)
    return sorted(leads, key=lambda lead: -lead.strength)


def _of_numbers(study: Study, numbers: Floats, noun: str) -> Iterator[Finding]:
    summaries, bags = study.dataset.source.summaries, study.independent
    some, width, leads = spread_over(np.argsort(numbers), _SCREENED_BAGS), summaries.means.shape[1], []
    for summary, values in _summaries(study).items():
        likely = np.flatnonzero(np.abs(correlations(values[some], numbers[some])) >= _PROMISING)
        leads += _leads(likely, np.abs(correlations(values[:, likely], numbers)), summary, values)
    alone = _stand_alone(leads, width)
    for lead in sorted(leads, key=lambda lead: -lead.strength):
        is_marked = alone and label_looks.is_steady(summaries, lead.feature)
        if lead.strength < (_PERFECT if is_marked else _EXACT):
            continue
        if width * len(_summaries(study)) * chance_of_order(lead.values[bags], numbers[bags]) <= FALSE_ALARMS:
            yield _finding(study, lead, noun, f"has a rank correlation of {lead.strength:.3f} with it")


def _summaries(study: Study) -> dict[str, Floats]:
    own = study.dataset.source.summaries
    if own.sizes.max() == 1:
        return {"value": own.highs}
    return {"largest value": own.highs, "smallest value": own.lows, _MEAN: own.means}


def _leads(features: Ints, strengths: Floats, summary: str, values: Floats) -> list[_Lead]:
    pairs = zip(strengths.tolist(), features.tolist(), strict=True)
    return [_Lead(own, feature, summary, values[:, feature]) for own, feature in pairs if own >= _TELLING]


def _stand_alone(leads: list[_Lead], n_features: int) -> bool:
    return len({lead.feature for lead in leads}) <= min(_MOST_TELLING, n_features - 1)


def _finding(study: Study, lead: _Lead, noun: str, evidence: str, is_code: bool = False) -> Finding:
    dataset = study.dataset
    name = dataset.feature_names[lead.feature]
    column = shlex.quote(dataset.feature_columns[lead.feature] if dataset.feature_columns else name)
    varies = dataset.source.summaries.variances[:, lead.feature].any()
    text = (
        f"Feature {quoted(name)} gives {noun} away: {f'its {lead.summary}' if varies else 'it'} alone "
        f"{evidence}. Unless it is known before {noun} is, leave it out with --drop {column}."
    )
    if is_code and varies and dataset.columns is not None:
        text += f" If it holds the instances' labels, use --instance-label {column}."
    return Finding("feature", name, text)

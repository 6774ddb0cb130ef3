"""One feature that gives the target away, as a copy of the label or of the instances' labels does.

It must sort the bags almost perfectly by its mean, its largest or its smallest value. An honest feature can
do that too, so it must also look like a label, in one of the ways of `label_looks`.
"""

from collections.abc import Iterator

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.targets import Numbers, Survival
from milrun.data.audit import gaps, label_looks, leads
from milrun.data.audit.chance import FALSE_ALARMS
from milrun.data.audit.leads import MEAN, Lead
from milrun.data.audit.sorting import chance_of_classes, chance_of_order, sorted_classes
from milrun.data.audit.study import Finding, Study
from milrun.data.tables.instances import quoted

# Any lead is strong enough if its feature is a code.
_PERFECT = 0.98  # Enough for a feature that looks like a label in another way.
_EXACT = 0.9999  # A rank correlation that only a copy has.


def check(study: Study) -> list[Finding]:
    target = study.dataset.target
    if isinstance(target, Numbers):
        findings = [*_of_numbers(study, target.values, "the label")]
    elif isinstance(target, Survival):
        findings = [*_of_numbers(study, target.times, "the time"), *_of_classes(study, target.strata)]
    else:
        findings = [*_of_classes(study, study.dataset.codes)]
    firsts: dict[str, Finding] = {}
    for finding in findings + gaps.check(study):
        firsts.setdefault(finding.column, finding)
    return list(firsts.values())


def _of_classes(study: Study, codes: Ints) -> Iterator[Finding]:
    dataset, (present, dense) = study.dataset, np.unique(codes, return_inverse=True)
    if len(present) < 2 or 2 * len(present) > len(codes):
        return
    coded = label_looks.have_few_values(study.filled.summaries, len(present))
    noun = "the event" if dataset.task == "survival" else "the label"
    yield from _sorting(study, dense, noun, coded, np.ones_like(coded))
    for code in np.intersect1d(study.commonest_classes, present) if len(present) > 2 else ():
        own, noun = (codes == code).astype(np.intp), f"class {quoted(dataset.classes[code])}"
        yield from _sorting(study, own, noun, coded, coded, len(present))


def _sorting(
    study: Study, all_codes: Ints, noun: str, coded: Bools, tried: Bools, rounds: int = 1
) -> Iterator[Finding]:
    summaries = study.filled.summaries
    found = leads.to_classes(summaries, all_codes, tried)
    stands_out = leads.standing_out([lead for lead in found if not coded[lead.feature]], summaries)
    for lead in found:
        values, codes = lead.values[lead.known], all_codes[lead.known]
        # The mean of a feature of zeros and ones is a measurement.
        is_code = coded[lead.feature] and lead.summary != MEAN
        is_marked = label_looks.is_a_marker(values, codes) or (
            stands_out[lead.feature]
            and (
                label_looks.parts_instances(lead.alone_in(summaries), codes)
                or (lead.summary != MEAN and label_looks.leaves_a_gap(values, codes))
            )
        )
        if not (is_code or (is_marked and lead.strength >= _PERFECT)):
            continue
        guesses, bags = sorted_classes(values[:, None], codes)[:, 0], _evidence(study, lead)
        tries = rounds * (coded.sum() if is_code else _tries(study))
        if tries * chance_of_classes(guesses[bags], codes[bags]) <= FALSE_ALARMS:
            evidence = f"sorts {(guesses == codes).sum():,} of {len(codes):,} bags rightly"
            yield _finding(study, lead, noun, evidence, is_code)


def _of_numbers(study: Study, numbers: Floats, noun: str) -> Iterator[Finding]:
    summaries = study.filled.summaries
    found = leads.to_numbers(summaries, numbers)
    stands_out = leads.standing_out(found, summaries)
    for lead in found:
        is_marked = stands_out[lead.feature] and label_looks.is_steady(lead.alone_in(summaries))
        bags = np.flatnonzero(lead.known)[_evidence(study, lead)]
        if lead.strength < (_PERFECT if is_marked else _EXACT) or len(bags) < 2:
            continue
        if _tries(study) * chance_of_order(lead.values[bags], numbers[bags]) <= FALSE_ALARMS:
            yield _finding(study, lead, noun, f"has a rank correlation of {lead.strength:.3f} with it")


def _evidence(study: Study, lead: Lead) -> Bools:
    """Which of the bags that have the feature are independent."""
    return np.isin(np.flatnonzero(lead.known), study.independent)


def _tries(study: Study) -> int:
    return study.dataset.source.n_features * len(leads.summaries_by_name(study.filled.summaries))


def _finding(study: Study, lead: Lead, noun: str, evidence: str, is_code: bool = False) -> Finding:
    dataset = study.dataset
    name, column = dataset.feature_names[lead.feature], study.drop_value(lead.feature)
    varies = lead.alone_in(study.filled.summaries).variances.any()
    text = (
        f"Feature {quoted(name)} gives {noun} away: {f'its {lead.summary}' if varies else 'it'} alone "
        f"{evidence}. Unless it is known before {noun} is, leave it out with --drop {column}."
    )
    if is_code and varies and dataset.columns is not None:
        text += f" If it holds the instances' labels, use --instance-label {column}."
    return Finding("feature", name, text)

"""One feature that gives the target away, as a copy of the label or of the instances' labels does.

It must sort the bags almost perfectly by its mean, its largest or its smallest value. An honest feature can
do that too, so it must also look like a label: by having few values, say, or by hardly varying within a bag.
"""

from collections.abc import Iterator

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.findings import Finding, warned
from milrun.core.summaries import Summaries
from milrun.core.targets import Numbers, Survival
from milrun.data.audit import leads
from milrun.data.audit.audited import Audited
from milrun.data.audit.chance import (
    FALSE_ALARMS,
    chance_of_classes,
    chance_of_order,
    explains_beyond_chance,
    share_explained,
    sorted_classes,
    spread_over,
)
from milrun.data.audit.leads import MEAN, Lead
from milrun.data.read.reading import quoted

# Any lead is strong enough if its feature is a code.
_PERFECT = 0.98  # Enough for a feature that looks like a label in another way.
_EXACT = 0.9999  # A rank correlation that only a copy has.
_MOST_CODES = 5
_DEVIATIONS = 3  # So far apart, 93% of single instances are nearer to their own class's mean.

# For a feature that is empty in some bags.
_NEARLY = 0.4  # Of the target's variance.
_ONE_CLASS = 0.98  # The share of the marked bags that are of one class.
_MUCH_OF_A_CLASS = 0.25  # The share of that class that is marked.


def check(audited: Audited) -> list[Finding]:
    """Warn once of each feature that gives the target away."""
    target = audited.dataset.target
    if isinstance(target, Numbers):
        findings = [*_of_numbers(audited, target.values, "the label")]
    elif isinstance(target, Survival):
        findings = [*_of_numbers(audited, target.times, "the time"), *_of_classes(audited, target.strata)]
    else:
        findings = [*_of_classes(audited, audited.dataset.codes)]
    firsts: dict[str, Finding] = {}
    for finding in findings + _by_empty_cells(audited):
        firsts.setdefault(finding.column, finding)
    return list(firsts.values())


def _of_classes(audited: Audited, codes: Ints) -> Iterator[Finding]:
    dataset, (present, dense) = audited.dataset, np.unique(codes, return_inverse=True)
    if len(present) < 2 or 2 * len(present) > len(codes):
        return
    coded = _have_few_values(audited.filled.summaries, len(present))
    noun = "the event" if dataset.task == "survival" else "the label"
    yield from _sorting(audited, dense, noun, coded, np.ones_like(coded))
    for code in np.intersect1d(audited.commonest_classes, present) if len(present) > 2 else ():
        in_class, noun = (codes == code).astype(np.intp), f"class {quoted(dataset.classes[code])}"
        yield from _sorting(audited, in_class, noun, coded, coded, len(present))


def _sorting(
    audited: Audited, all_codes: Ints, noun: str, coded: Bools, tried: Bools, rounds: int = 1
) -> Iterator[Finding]:
    summaries = audited.filled.summaries
    found = leads.to_classes(summaries, all_codes, tried)
    is_suspicious = leads.suspicious_features([lead for lead in found if not coded[lead.feature]], summaries)
    for lead in found:
        values, codes = lead.values[lead.known], all_codes[lead.known]
        # The mean of a feature of zeros and ones is a measurement.
        is_code = coded[lead.feature] and lead.summary != MEAN
        is_marked = _is_a_marker(values, codes) or (
            is_suspicious[lead.feature]
            and (
                _parts_instances(lead.alone_in(summaries), codes)
                or (lead.summary != MEAN and _leaves_a_gap(values, codes))
            )
        )
        if not (is_code or (is_marked and lead.strength >= _PERFECT)):
            continue
        guesses, bags = sorted_classes(values[:, None], codes)[:, 0], _evidence(audited, lead)
        tries = rounds * (coded.sum() if is_code else _tries(audited))
        if tries * chance_of_classes(guesses[bags], codes[bags]) <= FALSE_ALARMS:
            evidence = f"sorts {(guesses == codes).sum():,} of {len(codes):,} bags rightly"
            yield _finding(audited, lead, noun, evidence, is_code)


def _of_numbers(audited: Audited, numbers: Floats, noun: str) -> Iterator[Finding]:
    summaries = audited.filled.summaries
    found = leads.to_numbers(summaries, numbers)
    is_suspicious = leads.suspicious_features(found, summaries)
    for lead in found:
        is_marked = is_suspicious[lead.feature] and _is_steady(lead.alone_in(summaries))
        bags = np.flatnonzero(lead.known)[_evidence(audited, lead)]
        if lead.strength < (_PERFECT if is_marked else _EXACT) or len(bags) < 2:
            continue
        if _tries(audited) * chance_of_order(lead.values[bags], numbers[bags]) <= FALSE_ALARMS:
            yield _finding(audited, lead, noun, f"has a rank correlation of {lead.strength:.3f} with it")


def _evidence(audited: Audited, lead: Lead) -> Bools:
    """Which of the bags that have the feature are independent."""
    return np.isin(np.flatnonzero(lead.known), audited.independent)


def _tries(audited: Audited) -> int:
    return audited.dataset.source.n_features * len(leads.summaries_by_name(audited.filled.summaries))


def _finding(audited: Audited, lead: Lead, noun: str, evidence: str, is_code: bool = False) -> Finding:
    dataset = audited.dataset
    name, column = dataset.feature_names[lead.feature], audited.drop_value(lead.feature)
    varies = lead.alone_in(audited.filled.summaries).variances.any()
    text = (
        f"Feature {quoted(name)} gives {noun} away: {f'its {lead.summary}' if varies else 'it'} alone "
        f"{evidence}. Unless it is known before {noun} is, leave it out with --drop {column}."
    )
    if is_code and varies and dataset.columns is not None:
        text += f" If it holds the instances' labels, use --instance-label {column}."
    return warned("feature", text, name)


def _have_few_values(summaries: Summaries, n_classes: int) -> Bools:
    """Mark the features that are codes. A few bags rule out most features cheaply."""
    few = np.ones(summaries.lows.shape[1], bool)
    for bags in (spread_over(np.arange(len(summaries.sizes)), 60), slice(None)):
        extremes = np.sort(np.vstack([summaries.lows[bags][:, few], summaries.highs[bags][:, few]]), axis=0)
        counts = 1 + (extremes[1:] > extremes[:-1]).sum(axis=0)  # NaN is not counted.
        few[few] = counts <= max(_MOST_CODES, n_classes + 1)
    return few


def _is_a_marker(values: Floats, codes: Ints) -> bool:
    """Whether it has one value in a whole class, as a share of tumour is 0 in every normal slide."""
    return codes.max() == 1 and any(np.ptp(values[codes == code]) == 0 for code in (0, 1))


def _leaves_a_gap(values: Floats, codes: Ints) -> bool:
    """Whether the gap between classes is twice any class's range, as for a label with a little noise."""
    classes = [values[codes == code] for code in range(codes.max() + 1)]
    lows, highs = np.array(sorted((part.min(), part.max()) for part in classes)).T
    return bool((lows[1:] - highs[:-1]).min() > 2 * (highs - lows).max())


def _parts_instances(feature: Summaries, codes: Ints) -> bool:
    """Whether nearly any single instance tells its bag's class."""
    centres = np.sort(np.bincount(codes, feature.means[:, 0]) / np.bincount(codes))
    return bool(np.diff(centres).min() >= _DEVIATIONS * _deviation_within_bags(feature))


def _is_steady(feature: Summaries) -> bool:
    """Whether it varies far less within a bag than between bags."""
    return bool(feature.means.std() >= _DEVIATIONS * _deviation_within_bags(feature))


def _deviation_within_bags(feature: Summaries) -> float:
    sizes = feature.sizes
    return float(np.sqrt(sizes @ feature.variances[:, 0] / max(sizes.sum() - len(sizes), 1)))


def _by_empty_cells(audited: Audited) -> list[Finding]:
    """Find features whose empty cells tell, as those of a potency that only active molecules have do."""
    dataset, filled, bags = audited.dataset, audited.filled, audited.independent
    scores, noun = audited.scores, "the label"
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
                f"tell which cells were filled in. Leave it out with --drop {audited.drop_value(feature)}."
            )
            findings.append(warned("feature", text, name))
    return findings


def _is_strong(marked: Bools, scores: Floats, of_classes: bool) -> bool:
    if marked.all() or not marked.any():
        return False
    if of_classes and (_is_one_class(marked, scores) or _is_one_class(~marked, scores)):
        return True
    return share_explained(marked.astype(np.intp), scores) >= _NEARLY


def _is_one_class(marked: Bools, memberships: Floats) -> bool:
    found, totals = memberships[marked].sum(axis=0), memberships.sum(axis=0)
    return bool(((found >= _ONE_CLASS * marked.sum()) & (found >= _MUCH_OF_A_CLASS * totals)).any())

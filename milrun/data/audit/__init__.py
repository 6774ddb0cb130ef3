"""The audit: findings of what would make a result look better than it is, or spoil a model unseen.

A check warns only if what it finds is both strong and unlikely to be chance, so that clean data stays quiet.
"""

from dataclasses import replace

from milrun.core.arrays import Ints
from milrun.core.findings import Finding, unsilenced, warned
from milrun.core.shell import shell_word
from milrun.data.audit import (
    bookkeeping,
    confounders,
    duplicates,
    giveaways,
    look_alikes,
    patients,
    sizes,
    targets,
    wild,
)
from milrun.data.audit.audited import Audited
from milrun.data.dataset import Dataset
from milrun.data.read.reading import listed, quoted

_MOST_OF_ONE_KIND = 5
_SUMMARIES = {
    "feature": "more features give the target away too",
    "bookkeeping": "more features look like records too",
    "column": "more columns predict the target and show in the features too",
}


def findings_of(dataset: Dataset, folds: Ints | None = None) -> list[Finding]:
    """Audit the data, and give the findings that its `silence` option does not name.

    `folds` has each bag's fold in each repeat, or -1 if it is never tested. Without it, any two bags of
    different groups may be parted. Bags on disk are read only for what their summaries cannot tell.
    """
    return _worded(_run_checks(Audited(dataset, folds, dataset.group_codes)), dataset)


def findings_of_new(dataset: Dataset) -> list[Finding]:
    """Audit labelled bags that a saved model is scored on. Nothing is learnt, so only targets matter."""
    return _worded(targets.check(Audited(dataset, None, dataset.group_codes)), dataset)


def _worded(found: list[Finding], dataset: Dataset) -> list[Finding]:
    shown = _shortened(unsilenced(found, dataset.spec.silence if dataset.spec else ()))
    return [_with_silencer(finding) if finding.level == "warning" else finding for finding in shown]


def _run_checks(audited: Audited) -> list[Finding]:
    ties = patients.tying_columns(audited)
    findings = wild.check(audited) + patients.check(audited, ties)
    if ties:  # Bags that seem to be one patient's are no independent evidence for the other checks.
        audited = min(audited.grouped_by(ties[0].codes), audited, key=lambda way: len(way.independent))
    if len(audited.dataset.target) and not audited.dataset.target.defect:
        findings += [] if ties else look_alikes.check(audited)
        findings += targets.check(audited) + giveaways.check(audited) + sizes.check(audited)
        findings += confounders.check(audited, {f.column for f in findings} | {tie.name for tie in ties})
    findings += bookkeeping.check(audited, {finding.column for finding in findings})
    return findings + duplicates.check(audited)


def _shortened(findings: list[Finding]) -> list[Finding]:
    """Let the warnings past the first few of one kind share a sentence."""
    for code, summary in _SUMMARIES.items():
        rest = [f for f in findings if (f.code, f.level) == (code, "warning")][_MOST_OF_ONE_KIND - 1 :]
        if len(rest) > 1:
            names = listed((quoted(finding.column) for finding in rest), 20)
            shared, dropped = warned(code, f"{len(rest):,} {summary}: {names}."), set(rest[1:])
            findings = [shared if f == rest[0] else f for f in findings if f not in dropped]
    return findings


def _with_silencer(finding: Finding) -> Finding:
    key = f"{finding.code}:{finding.column}" if finding.column else finding.code
    return replace(finding, text=f"{finding.text} To hide this warning: --silence {shell_word(key)}.")

"""How often the audit warns of a study that has no leak."""

from collections import Counter

from benchmarks.clean_studies import clean_cohort, clean_study, clean_trial
from benchmarks.tables import Check, print_checks
from benchmarks.timing import Bench
from milrun.data.audit import findings_of

_SEEDS = range(1000, 2000)  # The tests use the first seeds.
_KINDS = {
    "Noise": clean_study,
    "Noise with groups, empty cells and two precisions": clean_cohort,
    "A true signal, with sites and stages": clean_trial,
}


def main(_: Bench) -> None:
    checks = []
    for kind, make in _KINDS.items():
        codes = [{f.code for f in findings_of(make(seed)) if f.level == "warning"} for seed in _SEEDS]
        counts = Counter(code for found in codes for code in found)
        detail = ", ".join(f"{code} {count}" for code, count in counts.most_common())
        percentage = 100 * sum(map(bool, codes)) / len(codes)
        checks.append(Check(kind, "% of studies with a warning", percentage, detail, at_most=5))
    print_checks(checks)

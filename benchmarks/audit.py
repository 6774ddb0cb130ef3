"""How often the audit warns of a study that has no leak, and what `describe` costs beside 0.2.0's."""

from collections import Counter
from functools import partial

from benchmarks.clean_studies import clean_cohort, clean_study, clean_trial
from benchmarks.release import DATA, cohort_arguments, released_milrun
from benchmarks.tables import Check, print_checks, times
from benchmarks.timing import MILRUN, Bench, best_of
from milrun.data.audit import findings_of
from milrun.data.simulated import write_cohort

_SEEDS = range(1000, 2000)  # The tests use the first seeds.
_KINDS = {
    "Noise": clean_study,
    "Noise with groups, empty cells and two precisions": clean_cohort,
    "A true signal, with sites and stages": clean_trial,
}


def main(bench: Bench) -> None:
    checks = []
    for kind, make in _KINDS.items():
        codes = [{f.code for f in findings_of(make(seed)) if f.level == "warning"} for seed in _SEEDS]
        counts = Counter(code for found in codes for code in found)
        detail = ", ".join(f"{code} {count}" for code, count in counts.most_common())
        percentage = 100 * sum(map(bool, codes)) / len(codes)
        checks.append(Check(kind, "% of studies with a warning", percentage, detail, at_most=5))
    print_checks(checks + _describing(bench))


def _describing(bench: Bench) -> list[Check]:
    cohort = bench.empty_folder()
    write_cohort(cohort, 2000, 100, 64, seed=0)
    sets = {"2,000 simulated slides": [str(cohort / "slides"), "--labels", str(cohort / "clinical.csv")]}
    if DATA.is_dir():
        sets |= {f"`{name}`": cohort_arguments(name) for name in ("tcga_brca_subtype", "tnbc_mibi")}
    versions, checks = (MILRUN, released_milrun(bench)), []
    for name, arguments in sets.items():
        runs = (partial(bench.run, [*milrun, "describe", *arguments]) for milrun in versions)
        today, before = best_of(3, *(lambda run=run: run().seconds for run in runs))
        checks.append(
            Check(f"`describe` of {name}", "over 0.2.0's", today / before, times(today, before), at_most=2)
        )
    return checks

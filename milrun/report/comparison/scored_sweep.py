"""A sweep with all that its reports show. Each part is computed once, when a report first asks for it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from milrun.core.findings import Finding, unsilenced
from milrun.report.comparison.across_data import AcrossData, across_data, across_verdict
from milrun.report.comparison.across_targets import AcrossTargets, targets_verdict
from milrun.report.comparison.cautions import score_findings
from milrun.report.comparison.ranking import Ranking, rankings_of
from milrun.report.comparison.subgroups import Subgroups, held_out_subgroups, subgroups_of
from milrun.report.comparison.verdicts import verdict
from milrun.report.options import AS_STORED, Options
from milrun.report.wording import joined, notes_on
from milrun.store.records import Sweep


@dataclass(frozen=True, eq=False)
class ScoredSweep:
    """A sweep, as a reader with these options sees it."""

    sweep: Sweep
    options: Options = AS_STORED

    @cached_property
    def rankings(self) -> list[Ranking]:
        return rankings_of(self.sweep, self.options)

    @cached_property
    def across_data(self) -> AcrossData | None:
        """The models' ranks over several data sets. Targets of the same bags are not independent ones."""
        return None if self.across_targets else across_data(self.rankings)

    @cached_property
    def across_targets(self) -> AcrossTargets | None:
        """The table of many targets: those of `--targets`, or those that a config gives to the same data."""
        paths = {ranking.data.spec.get("path") for ranking in self.rankings}
        several = len(paths) == 1 and len({ranking.target_name for ranking in self.rankings}) > 1
        return AcrossTargets(self.rankings) if self.sweep.by_target or several else None

    @cached_property
    def held_out(self) -> dict[Ranking, Subgroups]:
        """The scores of each value that `--folds-by` held out, for the rankings that have them."""
        return {
            ranking: held_out_subgroups(ranking) for ranking in self.rankings if ranking.validation.column
        }

    @cached_property
    def subgroups(self) -> dict[Ranking, Subgroups]:
        """The subgroups that `--by` asks for, or without it the values that were held out."""
        if not self.options.by:
            return self.held_out
        return {ranking: subgroups_of(ranking, self.options.by) for ranking in self.rankings}

    def verdict(self, ranking: Ranking) -> str:
        return verdict(ranking, self.held_out.get(ranking))

    @cached_property
    def verdicts(self) -> list[str]:
        """One verdict on many targets; or one for each ranking, and then one across them."""
        if self.across_targets:
            return [targets_verdict(self.across_targets)]
        if len(self.rankings) == 1:
            return [self.verdict(self.rankings[0])]
        verdicts = [f"{ranking.title}: {self.verdict(ranking)}" for ranking in self.rankings]
        if self.across_data:
            verdicts.append(f"Across data sets: {across_verdict(self.across_data)}")
        return verdicts

    @cached_property
    def findings(self) -> list[Finding]:
        """The findings on the sweep, its data and its scores, each once.

        One that holds for only some of the data sets or targets begins with their names.
        """
        all_data = {run.data.name: run.data for run in self.sweep.runs}
        found_in: dict[Finding, dict[str, None]] = defaultdict(dict)
        for name, data in all_data.items():
            for finding in notes_on(self.sweep, data).findings:
                found_in[finding][name] = None
        for ranking in self.rankings:
            for finding in score_findings(ranking, self.held_out.get(ranking)):
                found_in[finding] |= dict.fromkeys(ranking.sources)
        targets = self.across_targets
        called = (
            {r.data.name: targets.name_of(r) for r in self.rankings if len(r.sources) == 1} if targets else {}
        )
        named = [
            finding
            if len(names) == len(all_data)
            else _attributed(finding, [called.get(name, name) for name in names])
            for finding, names in found_in.items()
        ]
        return unsilenced([*self.sweep.findings, *named], self.options.silence)


def _attributed(finding: Finding, names: list[str]) -> Finding:
    if len(names) == 1 and finding.text.startswith(names[0]):
        return finding
    return replace(finding, text=f"{joined(names, 4)}: {finding.text}")

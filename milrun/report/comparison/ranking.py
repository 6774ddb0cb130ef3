"""A sweep's runs, ranked among those that had the same bags, target, splits and metric."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from milrun.core.metrics import Metric, auc_at
from milrun.core.targets import Survival, Target
from milrun.core.validation import Validation
from milrun.evaluation.chance import spoilt_by_leaving_out
from milrun.evaluation.hazards import HazardRatio, hazard_ratio
from milrun.evaluation.intervals import Estimate, estimate
from milrun.evaluation.limits import LEVEL, Interval
from milrun.evaluation.procedures import Procedure
from milrun.evaluation.significance import Paired, holm, paired_test
from milrun.report.comparison.locked import LockedScores, score_locked
from milrun.report.comparison.scored_run import Scored, ScoredRun, score_baseline, score_entrant
from milrun.report.options import AS_STORED, Options
from milrun.report.wording import joined, notes_on, splits_text, target_name
from milrun.store.records import DataInfo, DataNotes, Inputs, Run, Sweep

_MOST_FOR_ALL_PAIRS = 40


@dataclass(frozen=True)
class Contrast:
    """A paired test of one row against another, which is one of a family of such tests."""

    paired: Paired
    adjusted: float  # Its p, after Holm's correction for the family.

    @property
    def is_better(self) -> bool:
        """Whether the first row is better than the second by more than noise explains."""
        return self.paired.lead > 0 and self.adjusted < LEVEL

    @property
    def value(self) -> float:
        """The first row's score less the second's."""
        return self.paired.difference

    @property
    def bounds(self) -> Interval | None:
        """The 95% interval of the difference, which is not corrected for the family."""
        low, high = self.paired.low, self.paired.high
        return None if low is None or high is None else (low, high)

    def reversed(self) -> "Contrast":
        """Give the same test, of the second row against the first."""
        # Subtracting from 0 keeps a zero from turning into -0.0.
        low, high = (0 - end for end in self.bounds[::-1]) if self.bounds else (None, None)
        paired = replace(self.paired, difference=0 - self.value, low=low, high=high, lead=-self.paired.lead)
        return Contrast(paired, self.adjusted)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Runs that can be compared pair by pair, and all that follows from their predictions."""

    metric: Metric
    rows: list[ScoredRun]  # In the config's order.
    baseline: Scored
    sources: dict[str, str]  # Each data set's plain name, by its name in the sweep. Several are feature sets.
    about: DataNotes  # Of the first data set.
    options: Options
    subgroup: str | None = None  # With `--by`, the value or range that its bags have.

    @property
    def runs(self) -> list[Run]:
        return [row.run for row in self.rows]

    @property
    def data(self) -> DataInfo:
        return self.rows[0].run.data

    @property
    def validation(self) -> Validation:
        return self.rows[0].run.validation

    @property
    def target(self) -> Target:
        """The targets of the tested bags, once for each repeat."""
        return self.baseline.predictions.target

    @property
    def target_name(self) -> str:
        return target_name(self.data, self.about)

    @property
    def target_text(self) -> str:
        """The target's name for a sentence. A target of several columns is also called by its kind."""
        return f"{self.target.noun} ({self.target_name})" if self.target.roles[1:] else self.target_name

    @property
    def source(self) -> str:
        """The name of the data set, or of all the feature sets."""
        return joined(list(self.sources.values()), 3)

    @property
    def title(self) -> str:
        title = f"{self.source}, target {self.target_text}, {splits_text(self.validation)}"
        return title if self.subgroup is None else f"{title}, {self.subgroup or 'blank'}"

    @cached_property
    def ranked(self) -> list[ScoredRun]:
        """The rows, best first."""
        return sorted(self.rows, key=lambda row: -row.scores.merit)

    @property
    def leader(self) -> ScoredRun:
        return self.ranked[0]

    @cached_property
    def places(self) -> dict[ScoredRun, int]:
        """Each row's place, from 1. Equal scores share a place, and a row with no score has none."""
        first: dict[float, int] = {}
        return {
            row: first.setdefault(row.scores.merit, place)
            for place, row in enumerate(self.ranked, 1)
            if row.scores.value is not None
        }

    @cached_property
    def best_of_each_entrant(self) -> list[ScoredRun]:
        """Each entrant's best row, best first."""
        best: dict[str, ScoredRun] = {}
        for row in self.ranked:
            best.setdefault(row.entrant, row)
        return list(best.values())

    def best_with(self, inputs: Inputs) -> ScoredRun | None:
        """Find the best row that learnt from these inputs and has a score."""
        return next((row for row in self.places if row.run.inputs == inputs), None)

    @property
    def leaves_one_out(self) -> bool:
        return self.baseline.predictions.leaves_one_out

    @cached_property
    def shows_artefact(self) -> bool:
        """Whether leave-one-out itself may have made these scores."""
        return spoilt_by_leaving_out((row.predictions for row in self.ranked), self.metric)

    @property
    def can_be_judged(self) -> bool:
        return self.leader.scores.value is not None and not self.shows_artefact

    @property
    def n_pairs(self) -> int:
        """The number of pairs among the rows and the baseline."""
        return len(self.rows) * (len(self.rows) + 1) // 2

    @cached_property
    def tests(self) -> dict[Scored, Contrast]:
        """The leader against each other row and the baseline.

        The leader was picked by its score, so the correction covers every pair of rows.
        """
        if self.subgroup is not None or not self.can_be_judged:
            return {}
        rows: list[Scored] = [*self.places, self.baseline]
        leader, *others = rows
        pairs = combinations(rows, 2) if len(rows) <= _MOST_FOR_ALL_PAIRS else ((leader, o) for o in others)
        # The leader's pairs come first, and the rest serve only the correction.
        return dict(zip(others, self._contrasts(list(pairs), self.n_pairs), strict=False))

    @property
    def test_procedures(self) -> tuple[list[Procedure], Procedure]:
        """The methods of `tests`: those against the other rows, and the one against the baseline."""
        *rivals, constant = (test.paired.procedure for test in self.tests.values())
        return rivals, constant

    @cached_property
    def additions(self) -> dict[ScoredRun, Contrast]:
        """Each row that has both inputs, against the covariates alone. The best row comes first."""
        alone = self.best_with("covariates")
        if alone is None or not self.can_be_judged:
            return {}
        rows = [row for row in self.places if row.run.inputs == "both"]
        return dict(zip(rows, self._contrasts([(row, alone) for row in rows], len(rows)), strict=True))

    def is_adjusted(self, row: ScoredRun) -> bool:
        """Say whether a row's hazard ratio is adjusted for the covariates.

        Their own row's is not. Nor is that of a saved model which holds them, as it is judged as a whole.
        """
        holds_them = row.run.inputs == "covariates" or (
            row.run.inputs == "both" and row.run.locked is not None
        )
        return bool(self.about.covariates) and not holds_them

    @cached_property
    def hazard_ratios(self) -> dict[ScoredRun, HazardRatio]:
        """For survival, each row's hazard ratio. A row whose risk has no finite one is absent."""
        if not isinstance(self.target, Survival):
            return {}
        covariates = {name: _with_gaps(cells) for name, cells in self.about.covariates.items()}
        ratios = {
            row: hazard_ratio(row.predictions, covariates if self.is_adjusted(row) else {})
            for row in self.rows
        }
        return {row: found for row, found in ratios.items() if found}

    @cached_property
    def timed_aucs(self) -> dict[ScoredRun, Estimate | None]:
        """For survival, each row's AUC at the time of `--at`."""
        if self.options.at is None or not isinstance(self.target, Survival):
            return {}
        metric = auc_at(self.options.at)
        return {row: estimate(row.predictions, metric, self.options.bootstrap) for row in self.rows}

    @cached_property
    def locked_scores(self) -> LockedScores | None:
        """For a saved model of two classes, which is its ranking's only row: its rates and calibration."""
        return score_locked(self.leader, self.options.bootstrap)

    def _contrasts(self, pairs: list[tuple[Scored, Scored]], family: int) -> list[Contrast]:
        tests = [
            paired_test(first.predictions, second.predictions, self.metric, self.options.bootstrap)
            for first, second in pairs
        ]
        return list(map(Contrast, tests, holm([test.p for test in tests], family)))


def rankings_of(sweep: Sweep, options: Options = AS_STORED) -> list[Ranking]:
    """Group a sweep's runs into rankings. Feature sets on the same bags and splits share one."""
    comparable = defaultdict(list)
    for run in sweep.runs:
        bags = notes_on(sweep, run.data).same_bags_as or (run.data.name, run.data.digest)
        comparable[bags, run.validation.digest, options.metric_of(run)].append(run)
    return [_rank(sweep, runs, metric, options) for (_, _, metric), runs in comparable.items()]


def _rank(sweep: Sweep, runs: list[Run], metric: Metric, options: Options) -> Ranking:
    sources = {run.data.name: notes_on(sweep, run.data).source or run.data.name for run in runs}
    by_entrant = defaultdict(list)
    for run in runs:
        features = sources[run.data.name] if len(sources) > 1 else ""
        by_entrant[_entrant(options.name_of(run), features, run.inputs)].append(run)
    rows = {
        id(row.run): row
        for entrant, its_runs in by_entrant.items()
        for row in score_entrant(its_runs, options.name_of(its_runs[0]), entrant, metric, options.bootstrap)
    }
    in_order = [rows[id(run)] for run in runs]
    baseline = score_baseline(in_order[0].predictions, metric, options.bootstrap)
    return Ranking(metric, in_order, baseline, sources, notes_on(sweep, runs[0].data), options)


def _entrant(model: str, features: str, inputs: Inputs) -> str:
    name = f"{model} on {features}" if features and inputs != "covariates" else model
    return f"{name} + covariates" if inputs == "both" else name


def _with_gaps(cells: list[float | str | None]) -> np.ndarray:
    """Turn a stored covariate into text with "" for a gap, or into numbers with NaN."""
    if any(isinstance(cell, str) for cell in cells):
        return np.array([cell or "" for cell in cells])
    return np.array(cells, dtype=float)

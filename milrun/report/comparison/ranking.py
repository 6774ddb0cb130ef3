"""A sweep's runs, ranked among those that had the same data, splits and metric."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from milrun.core.metrics import METRICS, Metric
from milrun.core.validation import Validation
from milrun.evaluation.chance import spoilt_by_leaving_out
from milrun.evaluation.predictions import Predictions
from milrun.evaluation.significance import LEVEL, holm, paired_test
from milrun.report.comparison.scored_run import ScoredRun, score_baseline, score_model
from milrun.report.options import AS_STORED, Options
from milrun.report.wording import splits_text
from milrun.store.arrays import predictions_of
from milrun.store.records import DataInfo, Run, Sweep

_MOST_FOR_ALL_PAIRS = 40


@dataclass(frozen=True)
class LeaderTest:
    """The paired test of the leader against another row."""

    test: str
    p: float
    adjusted: float  # By Holm's method.
    significant: bool  # The leader is better, beyond noise.


@dataclass(frozen=True, eq=False)
class Ranking:
    title: str
    metric: Metric
    runs: list[Run]  # In the config's order.
    scored: dict[str, ScoredRun]  # By run key, in the same order.
    baseline: ScoredRun
    subgroup: str | None = None  # With `--by`: the value that its bags have.

    @property
    def data(self) -> DataInfo:
        return self.runs[0].data

    @property
    def validation(self) -> Validation:
        return self.runs[0].validation

    @cached_property
    def ranked(self) -> list[ScoredRun]:
        """Best first, without the baseline."""
        return sorted(self.scored.values(), key=lambda row: -row.scores.merit)

    @property
    def leader(self) -> ScoredRun:
        return self.ranked[0]

    @cached_property
    def places(self) -> dict[ScoredRun, int]:
        """From 1. Equal scores share a place, and a run with no score has none."""
        first: dict[float, int] = {}
        return {
            row: first.setdefault(row.scores.merit, place)
            for place, row in enumerate(self.ranked, 1)
            if row.scores.value is not None
        }

    @cached_property
    def best_of_each_model(self) -> list[ScoredRun]:
        """Best first."""
        best: dict[str, ScoredRun] = {}
        for row in self.ranked:
            best.setdefault(row.model, row)
        return list(best.values())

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
        return len(self.scored) * (len(self.scored) + 1) // 2

    @cached_property
    def tests(self) -> dict[ScoredRun, LeaderTest]:
        """The leader was picked by its score, so the correction covers every pair of rows."""
        if self.subgroup is not None or not self.can_be_judged:
            return {}
        leader, *others = rows = [*self.places, self.baseline]
        pairs = combinations(rows, 2) if len(rows) <= _MOST_FOR_ALL_PAIRS else ((leader, o) for o in others)
        # The leader's pairs come first.
        tests = [paired_test(first.predictions, second.predictions, self.metric) for first, second in pairs]
        adjusted = holm([test.p for test in tests], self.n_pairs)
        return {
            other: LeaderTest(
                test.test, test.p, p, leader.scores.merit > other.scores.merit and test.lead > 0 and p < LEVEL
            )
            for other, test, p in zip(others, tests, adjusted, strict=False)
        }


def rankings_of(sweep: Sweep, options: Options = AS_STORED) -> list[Ranking]:
    comparable = defaultdict(list)
    for run in sweep.runs:
        comparable[run.data.name, run.data.digest, run.validation.digest, options.metric_of(run)].append(run)
    rankings = []
    for (name, _, _, metric), runs in comparable.items():
        title = f"{name}, {splits_text(runs[0].validation)}"
        predictions = {run.key: predictions_of(run) for run in runs}
        rankings.append(_rank(title, runs, predictions, METRICS[metric], options))
    return rankings


def _rank(
    title: str, runs: list[Run], predictions: dict[str, Predictions], metric: Metric, options: Options
) -> Ranking:
    by_model = defaultdict(list)
    for run in runs:
        by_model[run.model].append(run)
    scored: dict[str, ScoredRun] = {}
    for own in by_model.values():
        rows = score_model(own, [predictions[run.key] for run in own], metric, options.name_of(own[0]))
        scored |= {run.key: row for run, row in zip(own, rows, strict=True)}
    in_order = {run.key: scored[run.key] for run in runs}
    return Ranking(title, metric, runs, in_order, score_baseline(predictions[runs[0].key], metric))

"""A sweep's runs, scored, and ranked among those that had the same data and splits."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

from milrun.core.validation import Validation
from milrun.evaluation.metrics import Scores, score
from milrun.evaluation.predictions import Predictions
from milrun.evaluation.significance import LEVEL, Paired, holm, paired_test
from milrun.report.wording import differing, model_name, run_values, settings_text, splits_text
from milrun.store.arrays import predictions_of
from milrun.store.records import DataInfo, Run, Sweep

BASELINE = "majority class"
_MOST_FOR_ALL_PAIRS = 40


@dataclass(frozen=True, eq=False)
class Entrant:
    run: Run | None  # None for the baseline.
    predictions: Predictions
    scores: Scores
    model: str = BASELINE
    setting: str = ""  # What sets it apart from its model's other runs.
    optimistic: bool = False

    @property
    def name(self) -> str:
        return f"{self.model} ({self.setting})" if self.setting else self.model

    @property
    def leaks(self) -> list[str]:
        return self.run.leaks if self.run else []


@dataclass(frozen=True)
class Duel:
    """The leader against one rival."""

    test: str
    p: float
    adjusted: float
    won: bool  # The leader is better, beyond noise.


@dataclass(frozen=True, eq=False)
class Contest:
    data: DataInfo
    validation: Validation
    entrants: dict[str, Entrant]  # By run key, in the config's order.
    runs: list[Run]
    baseline: Entrant

    @property
    def title(self) -> str:
        return f"{self.data.name}, {splits_text(self.validation)}"

    @cached_property
    def ranked(self) -> list[Entrant]:
        """Best first, without the baseline."""
        return sorted(self.entrants.values(), key=lambda entrant: -entrant.scores.correct)

    @property
    def leader(self) -> Entrant:
        return self.ranked[0]

    @cached_property
    def places(self) -> dict[Entrant, int]:
        """From 1. Equal scores share a place."""
        first: dict[int, int] = {}
        return {e: first.setdefault(e.scores.correct, place) for place, e in enumerate(self.ranked, 1)}

    @cached_property
    def finalists(self) -> list[Entrant]:
        """Each model's best run, best first."""
        best: dict[str, Entrant] = {}
        for entrant in self.ranked:
            best.setdefault(entrant.model, entrant)
        return list(best.values())

    @property
    def n_pairs(self) -> int:
        return len(self.entrants) * (len(self.entrants) + 1) // 2

    @cached_property
    def duels(self) -> dict[Entrant, Duel]:
        """The leader was picked by its score, so the correction covers every pair of entrants."""
        field = [*self.ranked, self.baseline]
        rivals = field[1:]
        pairs = (
            combinations(field, 2) if len(field) <= _MOST_FOR_ALL_PAIRS else ((field[0], r) for r in rivals)
        )
        tests: list[Paired] = [paired_test(first.predictions, second.predictions) for first, second in pairs]
        adjusted = holm([test.p for test in tests], self.n_pairs)
        ahead = [self.leader.scores.correct > rival.scores.correct for rival in rivals]
        return {
            rival: Duel(test.test, test.p, p, leads and test.lead > 0 and p < LEVEL)
            for rival, leads, test, p in zip(rivals, ahead, tests, adjusted, strict=False)
        }


def contests_of(sweep: Sweep) -> list[Contest]:
    grouped = defaultdict(list)
    for run in sweep.runs:
        grouped[run.data.name, run.data.digest, run.validation.digest].append(run)
    return [_contest(runs) for runs in grouped.values()]


def _contest(runs: list[Run]) -> Contest:
    by_model = defaultdict(list)
    for run in runs:
        by_model[run.model].append(run)
    found = {key: entrant for family in by_model.values() for key, entrant in _entrants(family).items()}
    majority = found[runs[0].key].predictions.of_majority()
    entrants = {run.key: found[run.key] for run in runs}
    return Contest(runs[0].data, runs[0].validation, entrants, runs, Entrant(None, majority, score(majority)))


def _entrants(runs: list[Run]) -> dict[str, Entrant]:
    """Of one model."""
    predictions = {run.key: predictions_of(run) for run in runs}
    scores = {key: score(made) for key, made in predictions.items()}
    grid = [scores[run.key].correct for run in runs if not run.tuned]
    best = max(grid) if len(grid) > 1 else None
    return {
        run.key: Entrant(
            run,
            predictions[run.key],
            scores[run.key],
            model_name(run),
            setting,
            optimistic=not run.tuned and scores[run.key].correct == best,
        )
        for run, setting in zip(runs, _distinctions(runs), strict=True)
    }


def varied_settings(points: list[dict[str, Any]]) -> list[str]:
    """Those that differ, less `citers` where it only follows from two others."""
    derived = all("extra_citers" in point for point in points)
    return [name for name in differing(points) if not (derived and name == "citers")]


def _distinctions(runs: list[Run]) -> list[str]:
    varied = {
        tuned: varied_settings([run_values(r) for r in runs if r.tuned == tuned]) for tuned in (False, True)
    }
    words, seen = [], Counter[str]()
    for run in runs:
        parts = ["tuned" * run.tuned, settings_text(run_values(run), varied[run.tuned])]
        text = ", ".join(filter(None, parts))
        seen[text] += 1
        words.append(text if seen[text] == 1 else f"{text} #{seen[text]}".strip())
    return words

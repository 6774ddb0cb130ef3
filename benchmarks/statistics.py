"""How often intervals cover the truth, and how often tests find a difference, in simulated studies."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri

from benchmarks.simulated_studies import DESIGNS, Study, fitted_models, fixed_models, true_scores
from benchmarks.tables import print_table
from benchmarks.timing import Bench
from milrun.core.targets import KINDS
from milrun.core.tasks import TargetKind
from milrun.evaluation.curves import risk_groups, roc
from milrun.evaluation.hazards import hazard_ratio
from milrun.evaluation.intervals import estimate
from milrun.evaluation.limits import LEVEL
from milrun.evaluation.scores import score
from milrun.evaluation.significance import paired_test

MOST_FALSE_ALARMS = 0.07  # The only aim. Coverage and power are reported as they fall.
_MANY_GROUPS = 30
_TRIES = 600
_WEAKER = 0.5  # The strength of the model that a test should tell from the others.


@dataclass(frozen=True)
class Cell:
    """A line of the results. Each try draws its own study of this size and design."""

    kind: TargetKind
    design: str
    groups: int
    fitted: bool = False  # The models are really cross-validated, where otherwise their errors are drawn.

    @property
    def size(self) -> str:
        return f"{self.groups}, fitted" if self.fitted else str(self.groups)


@dataclass(frozen=True)
class Answer:
    cell: Cell
    study: Study
    metric: str
    question: str  # A key of `QUESTIONS`.
    yes: bool


QUESTIONS = {
    "covers": "The 95% interval holds the true score",
    "equal": "Two equal models are called different",
    "chance": "A model with no signal is called better than a constant",
    "power": "A model is called better than one with half its signal",
}


def random_study(rng, kind, groups, **fixed) -> Study:
    """Draw anything from no signal to a nearly perfect model, and from balanced classes to one in ten."""
    sizes = str(rng.choice(["single", "equal", "uneven"]))
    study = Study(
        kind,
        groups,
        sizes,
        correlation=0.0 if sizes == "single" else rng.choice([0, 0.3, 0.8]),
        shared=sizes == "single" or rng.random() < 0.5,
        prevalence={"classes": rng.choice([0.5, 0.3, 0.1]), "survival": rng.choice([0.7, 0.3])}.get(
            kind, 0.5
        ),
        effect=rng.choice([0, 0.6, 1.2, 2.5]),
        heavy_tails=kind == "number" and rng.random() < 0.3,
    )
    return replace(study, **fixed)


def one_try(rng, cell: Cell, **fixed) -> Iterator[Answer]:
    """Draw one study, and ask each question of each metric that it defines."""
    study = random_study(rng, cell.kind, cell.groups, **fixed)
    if cell.fitted:
        study = replace(study, shared=True)
        (first, equal), truth = fitted_models(rng, study, cell.design, int(rng.choice([3, 10])))
        weaker = None
    else:
        first, equal, weaker = fixed_models(rng, study, cell.design, [1, 1, _WEAKER])
        truth = true_scores(study)
    for metric in study.metrics:
        if (found := estimate(first, metric)) is None:
            continue
        name = metric.name
        yield Answer(cell, study, name, "covers", found.low <= truth[name] <= found.high)
        yield Answer(cell, study, name, "equal", paired_test(first, equal, metric).p < LEVEL)
        question, rival = ("power", weaker) if study.effect else ("chance", first.baseline(metric))
        if rival:
            result = paired_test(first, rival, metric)
            yield Answer(cell, study, name, question, result.p < LEVEL and result.lead > 0)


def simulate(cell: Cell, tries: int, **fixed) -> list[Answer]:
    """Try a cell many times. `fixed` sets fields of every study, which are otherwise drawn."""
    rng = np.random.default_rng([cell.groups, list(DESIGNS).index(cell.design), cell.fitted])
    return [answer for _ in range(tries) for answer in one_try(rng, cell, **fixed)]


def cells() -> Iterator[Cell]:
    for kind, design in product(KINDS, DESIGNS):
        if (kind, design) == ("survival", "leave-one-out"):
            continue  # No fold holds two patients to compare.
        fewest = 30 if "sites" in design else 10 if "fold" in design else 5
        yield from (Cell(kind, design, n) for n in (5, 10, 30, 100) if n >= fewest)
        if design != "test set":
            yield from (Cell(kind, design, n, fitted=True) for n in (30, 100))


def too_many_alarms(share: float, tries: int) -> bool:
    """Say whether a share of false alarms is above the aim by more than two of its standard errors."""
    return share > MOST_FALSE_ALARMS + 2 * np.sqrt(MOST_FALSE_ALARMS * (1 - MOST_FALSE_ALARMS) / tries)


def print_shares(
    answers: Sequence[Answer], row: Callable[[Answer], str], column: Callable[[Answer], str]
) -> None:
    grouped = defaultdict(list)
    for answer in answers:
        grouped[row(answer), column(answer)].append(answer)
    shown = {}
    for place, alike in grouped.items():
        share = float(np.mean([answer.yes for answer in alike]))
        missed = alike[0].question in ("equal", "chance") and too_many_alarms(share, len(alike))
        shown[place] = f"**{100 * share:.1f}**" if missed else f"{100 * share:.1f}"
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*grouped, strict=True))
    print_table(["", *columns], [[r, *(shown.get((r, c), "") for c in columns)] for r in sorted(rows)])


def band_coverage(groups: int, tries: int) -> float:
    """Return the ROC band's coverage on a test set, at false positive rates of 0.1, 0.3 and 0.5."""
    rng, places, covered = np.random.default_rng(groups), [10, 30, 50], []
    for _ in range(tries):
        study = random_study(rng, "classes", groups)
        curve = roc(*fixed_models(rng, study, "test set", [1]))
        truth = ndtr(study.effect + ndtri(curve.band_rates[places]))
        covered.append((curve.low[places] <= truth) & (truth <= curve.high[places]))
    return float(np.mean(covered))


def survival_alarms(tries: int) -> np.ndarray:
    """Return how often cross-validated risks of noise seem to matter.

    The shares are those of the plain log-rank test, the corrected one, and the hazard ratio.
    """
    rng, found = np.random.default_rng(0), []
    for _ in range(tries):
        (made, _), _ = fitted_models(rng, Study("survival", 100, prevalence=0.7, effect=0), "5-fold", 10)
        halves = risk_groups(made, np.array([np.median(made.predicted[fold]) for fold in made.folds]))
        results = replace(halves, variance_factor=1).test, halves.test, hazard_ratio(made)
        found.append([result.p < LEVEL for result in results])
    return np.mean(found, axis=0)


def scoring_seconds(n_bags: int) -> float:
    """Return the CPU time that a survival test set's C-index and its interval take."""
    [made] = fixed_models(np.random.default_rng(0), Study("survival", n_bags), "test set", [1])
    start = time.process_time()
    score(made)
    return time.process_time() - start


def main(_: Bench) -> None:
    answers = [answer for cell in cells() for answer in simulate(cell, _TRIES)]
    print(
        f"Percentages of up to {_TRIES} studies, by the number of groups. Bold marks too many false alarms."
    )
    for question, title in QUESTIONS.items():
        asked = [answer for answer in answers if answer.question == question]
        print(f"\n{title}:\n")
        if question == "chance":  # A quarter of the studies have no signal, so the designs are pooled.
            print_shares(asked, lambda a: a.metric, lambda a: a.cell.size)
        else:
            print_shares(asked, lambda a: f"{a.metric}, {a.cell.design}", lambda a: a.cell.size)
    large = [a for a in answers if a.question == "covers" and a.cell.groups >= _MANY_GROUPS]
    for field in ("effect", "prevalence", "sizes", "correlation"):
        print(f"\nCoverage from {_MANY_GROUPS} groups up, by {field}:\n")
        print_shares(
            sorted(large, key=lambda a, field=field: (a.cell.fitted, getattr(a.study, field))),
            lambda a: a.metric,
            lambda a, field=field: f"{getattr(a.study, field)}{', fitted' if a.cell.fitted else ''}",
        )
    bands = ", ".join(f"{band_coverage(n, _TRIES // 2):.1%} with {n} groups" for n in (5, 10, 30, 100))
    plain, corrected, by_cox = survival_alarms(_TRIES)
    print(f"\nThe ROC curve's band covers {bands}.")
    print(f"Risk groups of noise differ in {plain:.1%} by the log-rank test, and {corrected:.1%} corrected.")
    print(f"The hazard ratio of noise differs from 1 in {by_cox:.1%}.")
    few, many = scoring_seconds(5_000), scoring_seconds(50_000)
    print(f"Scoring 50,000 survival bags takes {many:.2f} s: {many / few:.0f} times as long as 5,000.")

"""How often intervals cover the truth, and how often tests find a difference, in simulated studies."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri

from benchmarks.simulated_studies import DESIGNS, Study, fitted_models, fixed_models, true_scores
from benchmarks.tables import print_table
from benchmarks.timing import Bench
from milrun.core.metrics import METRICS
from milrun.core.tasks import METRIC_NAMES, Task
from milrun.evaluation.curves import risk_groups, roc
from milrun.evaluation.intervals import interval
from milrun.evaluation.significance import LEVEL, paired_test

LEAST_COVERAGE, MOST_COVERAGE, MOST_FALSE_ALARMS = 0.92, 0.99, 0.07
MANY_GROUPS = 30  # From here on an interval may not be too wide either.
_TRIES = 300
_WEAKER = 0.5  # The strength of the model that a test should tell from the others.


@dataclass(frozen=True)
class Cell:
    """A line of the results. Each try draws its own study of this size and design."""

    task: Task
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


def random_study(rng, task, groups, **fixed) -> Study:
    """Anything from no signal to a nearly perfect model, and from balanced classes to one in ten."""
    sizes = str(rng.choice(["single", "equal", "uneven"]))
    study = Study(
        task,
        groups,
        sizes,
        correlation=0.0 if sizes == "single" else rng.choice([0, 0.3, 0.8]),
        shared=sizes == "single" or rng.random() < 0.5,
        prevalence={"classes": rng.choice([0.5, 0.3, 0.1]), "survival": rng.choice([0.7, 0.3])}.get(
            task, 0.5
        ),
        effect=rng.choice([0, 0.6, 1.2, 2.5]),
        heavy_tails=task == "number" and rng.random() < 0.3,
    )
    return replace(study, **fixed)


def one_try(rng, cell: Cell, **fixed) -> Iterator[Answer]:
    """Nothing is asked of a metric that is undefined."""
    study = random_study(rng, cell.task, cell.groups, **fixed)
    if cell.fitted:
        study = replace(study, shared=True)
        (first, equal), truth = fitted_models(rng, study, cell.design, int(rng.choice([3, 10])))
        weaker = None
    else:
        first, equal, weaker = fixed_models(rng, study, cell.design, [1, 1, _WEAKER])
        truth = true_scores(study)
    for name in METRIC_NAMES[cell.task]:
        metric = METRICS[name]
        if (bounds := interval(first, metric)) is None:
            continue
        yield Answer(cell, study, name, "covers", bounds[0] <= truth[name] <= bounds[1])
        yield Answer(cell, study, name, "equal", paired_test(first, equal, metric).p < LEVEL)
        question, rival = ("power", weaker) if study.effect else ("chance", first.baseline(metric))
        if rival:
            result = paired_test(first, rival, metric)
            yield Answer(cell, study, name, question, result.p < LEVEL and result.lead > 0)


def simulate(cell: Cell, tries: int, **fixed) -> list[Answer]:
    """`fixed` sets fields of every study, which are otherwise drawn."""
    rng = np.random.default_rng([cell.groups, list(DESIGNS).index(cell.design), cell.fitted])
    return [answer for _ in range(tries) for answer in one_try(rng, cell, **fixed)]


def cells() -> Iterator[Cell]:
    for task, design in product(METRIC_NAMES, DESIGNS):
        if (task, design) == ("survival", "leave-one-out"):
            continue  # No fold holds two patients to compare.
        # Five folds of five groups leave one out.
        yield from (Cell(task, design, n) for n in (5, 10, 30, 100) if n > 5 or "fold" not in design)
        if design != "test set":
            yield from (Cell(task, design, n, fitted=True) for n in (30, 100))


def misses(question: str, share: float, groups: int) -> bool:
    if question == "covers":
        return share < LEAST_COVERAGE or (groups >= MANY_GROUPS and share > MOST_COVERAGE)
    return question != "power" and share > MOST_FALSE_ALARMS


def print_shares(
    answers: Sequence[Answer], row: Callable[[Answer], str], column: Callable[[Answer], str]
) -> None:
    grouped = defaultdict(list)
    for answer in answers:
        grouped[row(answer), column(answer)].append(answer)
    shown = {}
    for place, own in grouped.items():
        share = float(np.mean([answer.yes for answer in own]))
        missed = misses(own[0].question, share, own[0].cell.groups)
        shown[place] = f"**{100 * share:.1f}**" if missed else f"{100 * share:.1f}"
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*grouped, strict=True))
    print_table(["", *columns], [[r, *(shown.get((r, c), "") for c in columns)] for r in sorted(rows)])


def band_coverage(groups: int, tries: int) -> float:
    """Of the ROC curve's band on a test set, at false positive rates of 0.1, 0.3 and 0.5."""
    rng, places, covered = np.random.default_rng(groups), [10, 30, 50], []
    for _ in range(tries):
        study = random_study(rng, "classes", groups)
        curve = roc(*fixed_models(rng, study, "test set", [1]))
        truth = ndtr(study.effect + ndtri(curve.band_rates[places]))
        covered.append((curve.low[places] <= truth) & (truth <= curve.high[places]))
    return float(np.mean(covered))


def log_rank_alarms(tries: int) -> tuple[float, float]:
    """How often the cross-validated risk groups of noise differ: by the plain test, and by the corrected."""
    rng, found = np.random.default_rng(0), []
    for _ in range(tries):
        (made, _), _ = fitted_models(rng, Study("survival", 100, prevalence=0.7, effect=0), "5-fold", 10)
        halves = risk_groups(made, np.array([np.median(made.predicted[fold]) for fold in made.folds]))
        found.append([replace(halves, cross_validated=flag).test.p < LEVEL for flag in (False, True)])
    return tuple(np.mean(found, axis=0))


def mcnemar_alarms(tries: int) -> float:
    """How often two fits of noise differ in accuracy, under leave-one-out on bags with no groups."""
    study = Study("classes", 60, effect=0)
    rng = np.random.default_rng(0)
    pairs = (fitted_models(rng, study, "leave-one-out", 10)[0] for _ in range(tries))
    return float(np.mean([paired_test(*pair).p < LEVEL for pair in pairs]))


def main(_: Bench) -> None:
    answers = [answer for cell in cells() for answer in simulate(cell, _TRIES)]
    print(f"Percentages of up to {_TRIES} studies, by the number of groups. One in bold misses its bound.")
    for question, title in QUESTIONS.items():
        own = [answer for answer in answers if answer.question == question]
        print(f"\n{title}:\n")
        if question == "chance":  # A quarter of the studies have no signal, so the designs are pooled.
            print_shares(own, lambda a: a.metric, lambda a: a.cell.size)
        else:
            print_shares(own, lambda a: f"{a.metric}, {a.cell.design}", lambda a: a.cell.size)
    large = [a for a in answers if a.question == "covers" and a.cell.groups >= MANY_GROUPS]
    for field in ("effect", "prevalence", "sizes", "correlation"):
        print(f"\nCoverage from {MANY_GROUPS} groups up, by {field}:\n")
        print_shares(
            sorted(large, key=lambda a, field=field: (a.cell.fitted, getattr(a.study, field))),
            lambda a: a.metric,
            lambda a, field=field: f"{getattr(a.study, field)}{', fitted' if a.cell.fitted else ''}",
        )
    bands = ", ".join(f"{band_coverage(n, _TRIES):.1%} with {n} groups" for n in (5, 10, 30, 100))
    plain, corrected = log_rank_alarms(2 * _TRIES)
    print(f"\nThe ROC curve's band covers {bands}.")
    print(f"Risk groups of noise differ in {plain:.1%} by the log-rank test, and {corrected:.1%} corrected.")
    print(
        f"Under leave-one-out, McNemar's test tells two fits of noise apart in {mcnemar_alarms(_TRIES):.1%}."
    )

"""Whether a kept model's probabilities, intervals, survival and `unusual` flag hold on new bags."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import milrun
from benchmarks.tables import print_table
from benchmarks.timing import Bench
from milrun.core.arrays import Floats
from milrun.core.bags import Bags
from milrun.distances.view import Corpus
from milrun.training.novelty import TrainingRange

_STUDIES, _NEW_BAGS, _INSTANCES, _FEATURES = 8, 1000, 8, 6
_SIZES = (60, 240)
_MODELS = ("MeanLinear", "Auto")
_TIME = 1.0  # About half the bags have had their event by then.

Check = Callable[[str, np.random.Generator, int], float]


def main(_: Bench) -> None:
    print(f"Means over {_STUDIES} simulated studies, each checked on {_NEW_BAGS:,} new bags.\n")
    checks: list[tuple[str, str, Check]] = [
        ("Numbers inside their 90% interval", "90%", _coverage),
        ("Calibration error, two classes", "0%", lambda *study: _calibration_error(*study, n_classes=2)),
        ("Calibration error, four classes", "0%", lambda *study: _calibration_error(*study, n_classes=4)),
        ("Calibration error, three grades", "0%", _grades_error),
        ("Calibration error of survival", "0%", _survival_error),
    ]
    with warnings.catch_warnings(action="ignore", category=milrun.DataWarning):
        rows = [
            [title, model, ideal, *(_mean(check, model, size) for size in _SIZES)]
            for title, ideal, check in checks
            for model in _MODELS
        ]
    for title, ideal, check in [("usual", "0%", _flagged(0)), ("shifted", "100%", _flagged(3))]:
        rows.append(
            [f"Flagged `unusual`, of {title} bags", "any", ideal, *(_mean(check, "", n) for n in _SIZES)]
        )
    print_table(["Check", "Model", "Ideal", *(f"{size} training bags" for size in _SIZES)], rows)


def _mean(check: Check, model: str, size: int) -> str:
    return f"{np.mean([check(model, np.random.default_rng(seed), size) for seed in range(_STUDIES)]):.1%}"


def _bags(rng: np.random.Generator, n_training: int) -> tuple[Floats, Floats]:
    """Training bags and then new ones, with the two hidden causes that shift their instances."""
    causes = rng.normal(size=(n_training + _NEW_BAGS, 2))
    bags = rng.normal(size=(len(causes), _INSTANCES, _FEATURES))
    bags[:, :, :2] += causes[:, None]
    return bags, causes


def _fitted(name: str, bags: Floats, y: Any, n_training: int, **arguments: Any) -> Any:
    return getattr(milrun, name)(**arguments).fit_calibrated(bags[:n_training], y[:n_training])


def _coverage(model: str, rng: np.random.Generator, size: int) -> float:
    bags, causes = _bags(rng, size)
    numbers = causes[:, 0] + rng.lognormal(-1, 1, len(bags))  # The errors are skewed.
    low, high = _fitted(f"{model}Regressor", bags, numbers, size).predict_interval(bags[size:]).T
    return float(np.mean((low <= numbers[size:]) & (numbers[size:] <= high)))


def _calibration_error(model: str, rng: np.random.Generator, size: int, n_classes: int) -> float:
    bags, causes = _bags(rng, size)
    labels = (causes + rng.normal(0, 0.5, causes.shape) > 0.3) @ [1, 2] % n_classes
    chances = _fitted(model, bags, labels, size).predict_calibrated(bags[size:])
    if n_classes == 2:
        return _gap(chances, labels[size:] == 1)
    return float(np.mean([_gap(chances[:, code], labels[size:] == code) for code in range(n_classes)]))


def _grades_error(model: str, rng: np.random.Generator, size: int) -> float:
    bags, causes = _bags(rng, size)
    grades = np.digitize(causes[:, 0] + rng.normal(0, 0.5, len(bags)), [0, 1])
    chances = _fitted(model, bags, grades, size, order=[0, 1, 2]).predict_calibrated(bags[size:])
    return float(np.mean([_gap(chances[:, grade], grades[size:] == grade) for grade in range(3)]))


def _survival_error(model: str, rng: np.random.Generator, size: int) -> float:
    bags, causes = _bags(rng, size)
    times, ends = rng.exponential(1.4 * np.exp(-causes[:, 0])), rng.exponential(4, len(bags))
    y = np.array(list(zip(times <= ends, np.minimum(times, ends), strict=True)), dtype="?,f8")
    chances = _fitted(f"{model}Survival", bags, y, size).predict_survival(bags[size:], _TIME)
    return _gap(chances, times[size:] > _TIME)


def _gap(chances: Floats, happened: Any) -> float:
    """The mean difference between chance and frequency, over five equal bins of the chance."""
    bins = np.array_split(np.argsort(chances), 5)
    return float(np.mean([abs(chances[some].mean() - happened[some].mean()) for some in bins]))


def _flagged(shift: float) -> Check:
    def share(_model: str, rng: np.random.Generator, size: int) -> float:
        bags = _bags(rng, size)[0]
        known = TrainingRange.learn(Corpus(Bags.pack(bags[:size])).view(), None)
        assert known is not None
        return float(known.novelty(Corpus(Bags.pack(bags[size:] + shift)).view()).unusual.mean())

    return share

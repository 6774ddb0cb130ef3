"""The metrics: each one's value, and the facts by which it is ranked, tested and shown.

They are written on NumPy, because importing scikit-learn takes longer than a whole sweep of Musk.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.errors import UserError, suggest
from milrun.core.outputs import Output
from milrun.core.pairs import count_beaten, mean_ranks, pairs_as_earlier
from milrun.core.targets import KINDS, Baseline, Classes, Numbers, Survival, Target
from milrun.core.tasks import TargetKind, Task

Unit = Literal["plain", "percent", "target"]
Inference = Literal["bootstrap", "jackknife", "delong", "proportion", "class-proportions"]


@dataclass(frozen=True)
class Metric:
    """A score of predictions, with all that milrun needs to rank, test and show it.

    Parameters
    ----------
    name : str
        What `metric=` calls it, in lower case with hyphens.
    title : str
        What sentences and axes call it.
    compute : callable
        Takes the target and the output, and returns the score, or NaN if these bags have none. The target
        has `codes`, `values`, or `times` and `events`. The output has `predicted` and `scores`.
    task : {"classes", "number", "survival"}
        The targets that it scores.
    greater_is_better : bool
        False for an error.
    unit : {"plain", "percent", "target"}
        Whether it is shown as it is, as a percentage, or in the target's units.
    bounds : (float, float)
        The least and the greatest value that it can take.
    chance : float or None
        What every constant prediction scores. With None, the best constant is scored on the tested bags.
    by_order : bool
        Whether only the order of the scores matters, and no threshold.
    within_folds : bool
        Whether outputs of different fits must not be compared. `compute` then also takes each bag's fold.
    needs_order : bool
        Whether it scores only ordered grades.
    median_baseline : bool
        Whether the best constant number is the median, and not the mean.
    inference : {"bootstrap", "jackknife", "delong", "proportion", "class-proportions"}
        The source of its interval and its paired test. The bootstrap suits any metric, and the jackknife a
        smooth one. The others are those of the AUC, accuracy and balanced accuracy.
    short_title : str
        Heads a narrow column, if the title is too long.

    Examples
    --------
    >>> import milrun
    >>> import numpy as np
    >>> def median_error(target, output):
    ...     return np.median(np.abs(target.values - output.predicted))
    >>> milrun.Metric("median-error", "median error", median_error, "number", greater_is_better=False).column
    'median_error'
    """

    name: str
    title: str
    compute: Callable[..., float]
    task: Task = "classes"
    _: KW_ONLY
    greater_is_better: bool = True
    unit: Unit = "plain"
    bounds: tuple[float, float] = (-math.inf, math.inf)
    chance: float | None = None
    by_order: bool = False
    within_folds: bool = False
    needs_order: bool = False
    median_baseline: bool = False
    inference: Inference = "bootstrap"
    short_title: str = ""

    @property
    def column(self) -> str:
        """Its name as a column of CSV or JSON."""
        return self.name.replace("-", "_")

    @property
    def heading(self) -> str:
        """Its name at the head of a table's column."""
        return self.short_title or self.title

    @property
    def summary(self) -> str:
        """A line for `milrun list`: its title and the targets that it scores."""
        noun = KINDS["grades" if self.needs_order else self.task].noun
        direction = "" if self.greater_is_better else "; lower is better"
        return f"{self.title[:1].upper()}{self.title[1:]}, for {noun}{direction}"

    def value(self, target: Target, output: Output, folds: Ints | None = None) -> float:
        """Score these bags together, or return NaN. `folds` says which fit predicted each bag."""
        if not len(target):
            return np.nan
        if not self.within_folds:
            return float(self.compute(target, output))
        folds = np.zeros(len(target), dtype=np.intp) if folds is None else folds
        return float(self.compute(target, output, folds))

    def merit(self, value: Any) -> Any:
        """Sign the value so that larger is better."""
        return value if self.greater_is_better else -value

    def baseline(self, target: Target, classes: Sequence[str] = ()) -> Baseline:
        """Return the constant prediction that a model must beat on these bags."""
        return target.baseline(classes, median=self.median_baseline)

    def guess(self, target: Target, classes: Sequence[str] = ()) -> str:
        """Name the baseline for a sentence. Where every constant scores the same, it is "chance"."""
        return "chance" if self.by_order or self.chance is not None else self.baseline(target, classes).answer


def scored_classes(n_classes: int) -> range:
    """Return the classes that are scored against the rest: the positive one of two, or else each."""
    return range(1, 2) if n_classes == 2 else range(n_classes)


def area_under_roc(positive: Bools, scores: Floats) -> float:
    """Return the chance that a positive outscores a negative, with a tie as half (Mann and Whitney)."""
    count = int(positive.sum())
    return float((mean_ranks(scores)[positive].mean() - (count + 1) / 2) / (len(scores) - count))


def area_under_precision(positive: Bools, scores: Floats) -> float:
    """Return the mean, over the positives, of the precision at a threshold that just takes each one in."""
    thresholds = np.sort(scores[positive])
    found = len(thresholds) - np.searchsorted(thresholds, thresholds)
    called = len(scores) - np.searchsorted(np.sort(scores), thresholds)
    return float(np.mean(found / called))


def concordance(target: Survival, risks: Floats, folds: Ints | None = None) -> tuple[float, int]:
    """Return the credit of Harrell's comparable pairs within each fold, and their number."""
    credit, pairs = pairs_as_earlier(
        target, risks, np.zeros(len(target), np.intp) if folds is None else folds
    )
    return float(credit.sum()), int(pairs.sum())


def _against_the_rest(area: Callable[[Bools, Floats], float], target: Classes, output: Output) -> float:
    counts = target.counts
    present = [code for code in scored_classes(target.n_classes) if 0 < counts[code] < len(target)]
    areas = [area(target.codes == code, output.scores[:, code]) for code in present]
    return float(np.mean(areas)) if areas else np.nan


def _accuracy(target: Classes, output: Output) -> float:
    return float(np.mean(target.codes == output.predicted))


def _balanced_accuracy(target: Classes, output: Output) -> float:
    counts, hits = np.bincount(target.codes), np.bincount(target.codes, target.codes == output.predicted)
    return float(np.mean(hits[counts > 0] / counts[counts > 0]))


def _kappa(target: Classes, output: Output) -> float:
    """Return Cohen's kappa with quadratic weights.

    The disagreement expected by chance follows from the means and variances.
    """
    if target.defect:
        return np.nan
    true, predicted = target.codes, output.predicted
    by_chance = true.var() + predicted.var() + (true.mean() - predicted.mean()) ** 2
    return float(2 * np.mean((true - true.mean()) * (predicted - predicted.mean())) / by_chance)


def _rmse(target: Numbers, output: Output) -> float:
    return float(np.sqrt(np.mean((target.values - output.predicted) ** 2)))


def _mae(target: Numbers, output: Output) -> float:
    return float(np.mean(np.abs(target.values - output.predicted)))


def _r2(target: Numbers, output: Output) -> float:
    return np.nan if target.defect else 1 - _rmse(target, output) ** 2 / float(target.values.var())


def _spearman(target: Numbers, output: Output) -> float:
    """Return the correlation of ranks. A constant prediction orders nothing, and gets 0."""
    if target.defect:
        return np.nan
    if not np.ptp(output.predicted):
        return 0.0
    return float(np.corrcoef(mean_ranks(target.values), mean_ranks(output.predicted))[0, 1])


def _c_index(target: Survival, output: Output, folds: Ints) -> float:
    credit, pairs = concordance(target, output.predicted, folds)
    return credit / pairs if pairs else np.nan


def _auc_at(time: float, target: Survival, output: Output, folds: Ints) -> float:
    cases, controls = target.events & (target.times <= time), target.times > time
    if not (cases.any() and controls.any()):
        return np.nan
    weights = 1 / _still_followed(target, target.times[cases])
    # Ranks are set apart by fold, so a case beats every control of an earlier fold and none of a later one.
    ranks = folds * (len(target) + 1) + mean_ranks(output.predicted)
    first, last = (
        np.searchsorted(np.sort(folds[controls]), folds[cases], side) for side in ("left", "right")
    )
    pairs = weights @ (last - first)
    return float(weights @ (count_beaten(ranks[cases], ranks[controls]) - first) / pairs) if pairs else np.nan


def _still_followed(target: Survival, times: Floats) -> Floats:
    """Return Kaplan and Meier's estimate of the chance that a bag is not censored by each time."""
    exits, censored = np.unique(target.times[~target.events], return_counts=True)
    later = len(target) - np.searchsorted(np.sort(target.times), exits, side="right")
    return np.append(1, np.cumprod(later / (later + censored)))[np.searchsorted(exits, times, side="right")]


def auc_at(time: float) -> Metric:
    """Return Uno's time-dependent AUC, which compares events up to `time` with the bags that outlive it."""
    return Metric(
        "auc-at", f"AUC at time {time:g}", partial(_auc_at, time), "survival",
        bounds=(0, 1), chance=0.5, by_order=True, within_folds=True, inference="jackknife",
    )  # fmt: skip


# A target's default is the first of these that suits it.
_BUILT_IN = (
    Metric(
        "kappa", "weighted kappa", _kappa, "classes",
        bounds=(-1, 1), chance=0.0, needs_order=True, inference="jackknife", short_title="kappa",
    ),
    Metric(
        "accuracy", "accuracy", _accuracy, "classes",
        unit="percent", bounds=(0, 1), inference="proportion",
    ),
    Metric(
        "balanced-accuracy", "balanced accuracy", _balanced_accuracy, "classes",
        unit="percent", bounds=(0, 1), inference="class-proportions", short_title="balanced",
    ),
    Metric(
        "auc", "AUC", partial(_against_the_rest, area_under_roc), "classes",
        bounds=(0, 1), chance=0.5, by_order=True, inference="delong",
    ),
    Metric(
        "average-precision", "average precision", partial(_against_the_rest, area_under_precision), "classes",
        bounds=(0, 1), by_order=True, inference="jackknife", short_title="AP",
    ),
    Metric(
        "rmse", "RMSE", _rmse, "number",
        greater_is_better=False, unit="target", bounds=(0, math.inf), inference="jackknife",
    ),
    Metric(
        "mae", "MAE", _mae, "number",
        greater_is_better=False, unit="target", bounds=(0, math.inf), median_baseline=True,
        inference="jackknife",
    ),
    Metric(
        "r2", "R²", _r2, "number",
        bounds=(-math.inf, 1), inference="jackknife",
    ),
    Metric(
        "spearman", "Spearman's correlation", _spearman, "number",
        bounds=(-1, 1), chance=0.0, by_order=True, inference="jackknife", short_title="Spearman",
    ),
    Metric(
        "c-index", "C-index", _c_index, "survival",
        bounds=(0, 1), chance=0.5, by_order=True, within_folds=True, inference="jackknife",
    ),
)  # fmt: skip
METRICS = {metric.name: metric for metric in _BUILT_IN}


def register_metric(metric: Metric) -> Metric:
    """Let `metric=` name your metric, and give it a column in every report of its task.

    It lasts as long as this Python process. Registering a name again replaces your earlier metric.

    Parameters
    ----------
    metric : Metric
        The metric, under a name that no built-in one has.

    Returns
    -------
    Metric
        The same metric.

    Examples
    --------
    >>> import milrun
    >>> def worst_error(target, output):
    ...     return abs(target.values - output.predicted).max()
    >>> worst = milrun.Metric("worst-error", "worst error", worst_error, "number", greater_is_better=False)
    >>> milrun.register_metric(worst)  # doctest: +SKIP
    """
    if not re.fullmatch(r"[a-z][a-z0-9-]*", metric.name):
        raise UserError(f"A metric's name is in lower case, with hyphens between words: not '{metric.name}'.")
    if is_built_in(metric.name):
        raise UserError(f"The metric '{metric.name}' is built in. Give yours another name.")
    for field, choices in (("task", Task), ("unit", Unit), ("inference", Inference)):
        if (value := getattr(metric, field)) not in get_args(choices):
            raise UserError(f"A metric's {field} cannot be '{value}'. {suggest(value, get_args(choices))}")
    METRICS[metric.name] = metric
    return metric


def is_built_in(name: str) -> bool:
    """Say whether every process knows this metric, and not only the one that registered it."""
    return any(metric.name == name for metric in _BUILT_IN)


def metrics_of(target: Target | TargetKind) -> list[Metric]:
    """Return the metrics that suit a target, with its default first."""
    kind = _class_of(target)
    ordered = issubclass(kind, Classes) and kind.ordered
    return [each for each in METRICS.values() if each.task == kind.task and (ordered or not each.needs_order)]


def metric_named(name: str, among: Sequence[Metric] = ()) -> Metric:
    """Find a metric in any case, with hyphens or underscores. An error suggests one of `among`."""
    spelt = name.strip().lower().replace("_", "-")
    if spelt not in METRICS:
        names = [metric.name for metric in among or METRICS.values()]
        raise UserError(f"There is no metric '{spelt}'. {suggest(spelt, names)}")
    return METRICS[spelt]


def metric_for(target: Target | TargetKind, name: str | None = None) -> Metric:
    """Return the named metric if it suits the target, or with no name the target's default."""
    suitable, kind = metrics_of(target), _class_of(target)
    metric = suitable[0] if name is None else metric_named(name, suitable)
    if metric in suitable:
        return metric
    if metric.task == kind.task:
        raise UserError(
            f"The metric {metric.name} scores ordered grades. Give the classes from lowest to highest with "
            "--order, such as --order low,mid,high."
        )
    raise UserError(
        f"The metric {metric.name} does not score {kind.noun}, which is this data's target. "
        f"Choose from: {', '.join(each.name for each in suitable)}."
    )


def ordering_metric(target: Target | TargetKind) -> Metric:
    """Return the metric that says how well scores order the bags, whatever the threshold."""
    return next(metric for metric in metrics_of(target) if metric.by_order)


def _class_of(target: Target | TargetKind) -> type[Target]:
    return KINDS[target] if isinstance(target, str) else type(target)

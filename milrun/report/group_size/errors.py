"""Error against group size, from the counts that a sweep stored."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean, variance

from milrun.core.subset_counts import GroupCount
from milrun.evaluation.proportions import wilson_interval
from milrun.store.records import FoldResult, Run, Sweep

BASELINES = {"naive-bayes": "Naive Bayes", "nearest-neighbour": "1-NN"}
PAPERS_OWN = ("gbc", *BASELINES)


@dataclass(frozen=True)
class GroupError:
    """A method's error on groups of one size."""

    error: float  # The mean over folds.
    standard_error: float | None  # None if there is one fold.
    groups: int
    errors: int
    interval: tuple[float, float] | None  # If sampled: where the exact error lies, with 95% confidence.
    complete: bool  # Whether each class in each test fold had enough samples for this size.

    @property
    def exact(self) -> bool:
        return self.interval is None


@dataclass(frozen=True)
class Curve:
    """A method's errors on groups of each size."""

    method: str  # Unique within a data set.
    title: str
    points: dict[int, GroupError]  # By group size, ascending.
    run: Run


def group_datasets(sweep: Sweep) -> list[str]:
    """Name the sweep's data sets that have errors by group size."""
    return list(dict.fromkeys(run.data.name for run in sweep.runs if _has_counts(run)))


def curves_of(sweep: Sweep, dataset: str) -> dict[str, Curve]:
    """Return the curves by method, the paper's first. A baseline has one for samples and one for groups."""
    runs = [run for run in sweep.runs if run.data.name == dataset and _has_counts(run)]
    splits = list(dict.fromkeys(run.validation for run in runs))
    curves = {}
    for run in runs:
        sizes = sorted({count.size for fold in run.folds for count in fold.group_counts})
        points = {size: _point(run, size) for size in sizes}
        traits = _traits(run)
        if position := splits.index(run.validation):
            traits.append(f"splits {position + 1}")
        kinds = [(traits, points)]
        if run.model in BASELINES:
            kinds = [(traits, {1: points.get(1) or _single_samples(run)})]
            kinds += [(["pooled", *traits], points)] if sizes != [1] else []
        for words, by_size in kinds:
            method = first = "-".join([run.model, *words]).replace(" ", "-")
            title = ", ".join([BASELINES.get(run.model, "GBC"), *words])
            number = 1
            while method in curves:
                method = f"{first}-{(number := number + 1)}"
            curves[method] = Curve(method, title if number == 1 else f"{title} ({number})", by_size, run)
    return {method: curves[method] for method in PAPERS_OWN if method in curves} | curves


def error_text(error: float) -> str:
    """Write an error as a percentage, to two significant digits, as errors span many powers of ten."""
    if error == 0 or error >= 0.1:
        return f"{100 * error:.0f}%"
    if error < 1e-6:
        return f"{100 * error:.1e}%".replace("e-0", "e-")
    return f"{100 * error:.{-1 - math.floor(math.log10(float(f'{error:.1e}')))}f}%"


def _has_counts(run: Run) -> bool:
    return any(fold.group_counts for fold in run.folds)


def _traits(run: Run) -> list[str]:
    """List what sets the run apart from the paper's settings."""
    if run.tuned:
        return ["tuned"]
    setting = run.settings[0]
    traits = {
        "mean": setting.params.get("statistic") == "mean",
        "whitened": setting.params.get("whiten"),
        "two-sided": setting.params.get("tail") == "two-sided",
        f"{setting.scaling} scaling": setting.scaling != "none",
        f"fitted on {setting.fit_on}": setting.fit_on != "train",
        f"{setting.params.get('impute')} imputed": setting.params.get("impute"),
    }
    return [trait for trait, applies in traits.items() if applies]


def _point(run: Run, size: int) -> GroupError:
    return _summarise(
        run, [[count for count in fold.group_counts if count.size == size] for fold in run.folds]
    )


def _single_samples(run: Run) -> GroupError:
    def counts(fold: FoldResult) -> list[GroupCount]:
        labels = [run.data.labels[bag] for bag in fold.bags]
        wrong = Counter(label for label, given in zip(labels, fold.predicted, strict=True) if label != given)
        return [GroupCount(label, 1, n, wrong[label], True) for label, n in Counter(labels).items()]

    return _summarise(run, [counts(fold) for fold in run.folds])


def _summarise(run: Run, counts_by_fold: list[list[GroupCount]]) -> GroupError:
    """Average the folds' errors.

    A class weighs as its share of the fold's samples. Its share of the subsets would drown a rarer class.
    """
    repeats, weighted, complete = defaultdict(list), [], True
    for fold, counts in zip(run.folds, counts_by_fold, strict=True):
        tested = Counter(run.data.labels[bag] for bag in fold.bags)
        complete &= len(counts) == len(tested)
        if counts:
            total = sum(tested[count.label] for count in counts)
            of_fold = [(tested[count.label] / total, count) for count in counts]
            repeats[fold.repeat].append(_weighted_error(of_fold))
            weighted += of_fold
    errors = [error for folds in repeats.values() for error in folds]
    # Repeats reuse the same samples, so they steady the standard error but do not shrink it.
    spreads = [variance(folds) / len(folds) for folds in repeats.values() if len(folds) > 1]
    sampled = [(weight / len(errors), count) for weight, count in weighted if not count.exact]
    return GroupError(
        error=fmean(errors),
        standard_error=math.sqrt(fmean(spreads)) if spreads else None,
        groups=sum(count.groups for _, count in weighted),
        errors=sum(count.errors for _, count in weighted),
        interval=_sampling_interval(fmean(errors), sampled) if sampled else None,
        complete=complete,
    )


def _weighted_error(counts: list[tuple[float, GroupCount]]) -> float:
    return math.fsum(weight * (count.errors / count.groups) for weight, count in counts)


def _sampling_interval(error: float, sampled: list[tuple[float, GroupCount]]) -> tuple[float, float]:
    """Give Wilson's interval for the sampled part, at the effective size of its weighted draws."""
    share = sum(weight for weight, _ in sampled)
    rate = min(_weighted_error(sampled) / share, 1)
    low, high = wilson_interval(rate, share**2 / sum(weight**2 / count.groups for weight, count in sampled))
    counted = max(error - share * rate, 0)
    return counted + share * low if rate else error, min(counted + share * high, 1)

"""How each metric is written: accuracies are percentages, and the rest are as they are computed."""

import math

from milrun.core.metrics import Metric
from milrun.report.render.table import Shown

_PERCENTAGES = ("accuracy", "balanced-accuracy")
_IN_THE_TARGETS_UNITS = ("rmse", "mae")
_HEADINGS = {"balanced-accuracy": "balanced", "average-precision": "AP", "spearman": "Spearman"}


def is_percentage(metric: Metric) -> bool:
    return metric.name in _PERCENTAGES


def has_units(metric: Metric) -> bool:
    return metric.name in _IN_THE_TARGETS_UNITS


def column_name(metric: Metric) -> str:
    return metric.name.replace("-", "_")


def heading(metric: Metric) -> str:
    return _HEADINGS.get(metric.name, metric.title)


def axis_label(metric: Metric) -> str:
    if is_percentage(metric):
        return f"{metric.title}, %"
    return metric.title if metric.greater_is_better else f"{metric.title} (lower is better)"


def scaled(metric: Metric, value: float) -> float:
    return 100 * value if is_percentage(metric) else value


def percent(share: float | None) -> Shown:
    return Shown(None, "-") if share is None else Shown(100 * share, f"{100 * share:.1f}")


def fraction(value: float | None) -> Shown:
    if value is None:
        return Shown(None, "-")
    # R² has no lower bound, and rounding error below zero should not read as "-0.000".
    return Shown(value, f"{value:z.3f}") if abs(value) < 100 else quantity(value)


def quantity(value: float | None) -> Shown:
    """To three significant digits, for a number in the user's own units."""
    if value is None:
        return Shown(None, "-")
    if not 1e-4 <= abs(value) < 1e7:
        return Shown(value, f"{value:.3g}")
    return Shown(value, f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}")


def shown(metric: Metric, value: float | None) -> Shown:
    if is_percentage(metric):
        return percent(value)
    return quantity(value) if has_units(metric) else fraction(value)


def in_words(metric: Metric, value: float | None) -> str:
    """For a sentence, where a percentage needs its sign."""
    text = shown(metric, value).text
    return f"{text}%" if is_percentage(metric) and value is not None else text


def interval_text(metric: Metric, interval: tuple[float, float] | None) -> str:
    if interval is None:
        return "-"
    low, high = (shown(metric, end).text for end in interval)
    return f"{low} to {high}" if "-" in low + high else f"{low}-{high}"


def gap_text(metric: Metric, gap: float) -> str:
    """The size of a difference between two scores, which never rounds to nothing."""
    size = scaled(metric, abs(gap))
    if is_percentage(metric):
        return f"{size:.{1 if size >= 0.05 else 2}f} points"
    return shown(metric, size).text if size >= 0.0005 else f"{size:.2g}"

"""How scores are written. A metric's unit says whether it is a percentage, a plain number or a quantity."""

import math
from collections.abc import Callable

from milrun.core.metrics import Metric
from milrun.evaluation.limits import LEVEL, Interval
from milrun.report.render.table import Shown

MISSING = Shown(None, "-")
_LEAST_P_SHOWN = 0.001


def percent(share: float | None) -> Shown:
    return MISSING if share is None else Shown(100 * share, f"{100 * share:z.1f}")


def fraction(value: float | None) -> Shown:
    """Show a number that is seldom far from 0 and 1, to three decimals."""
    if value is None:
        return MISSING
    # R² has no lower bound, and rounding error below zero should not read as "-0.000".
    return Shown(value, f"{value:z.3f}") if abs(value) < 100 else quantity(value)


def quantity(value: float | None) -> Shown:
    """Show a number in the user's own units, to three significant digits."""
    if value is None:
        return MISSING
    if not 1e-4 <= abs(value) < 1e7:
        return Shown(value, f"{value:.3g}")
    return Shown(value, f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}")


def ratio(value: float | None) -> Shown:
    """Show a hazard ratio or a slope, to two decimals."""
    return Shown(value, f"{value:z.2f}") if value is not None and abs(value) < 100 else quantity(value)


def probability(p: float | None) -> Shown:
    """Show a p-value or a q-value to two or three decimals. One below 0.05 is never rounded up to it."""
    if p is None:
        return MISSING
    if p < _LEAST_P_SHOWN:
        return Shown(p, f"<{_LEAST_P_SHOWN}")
    if p < LEVEL <= round(p, 3):
        return Shown(p, f"{min(p, LEVEL - 0.0001):.4f}")
    return Shown(p, f"{p:.3f}" if p < 0.1 else f"{p:.2f}")


def p_clause(p: float, letter: str = "p") -> str:
    """Write a p-value for a sentence, as in "p = 0.03"."""
    return f"{letter} < {_LEAST_P_SHOWN}" if p < _LEAST_P_SHOWN else f"{letter} = {probability(p).text}"


def shown(metric: Metric, value: float | None) -> Shown:
    """Show a metric's value in its unit."""
    return {"percent": percent, "target": quantity, "plain": fraction}[metric.unit](value)


def scaled(metric: Metric, value: float) -> float:
    """Give a metric's value as it is shown, for an axis."""
    return 100 * value if metric.unit == "percent" else value


def axis_label(metric: Metric) -> str:
    title = f"{metric.title}, %" if metric.unit == "percent" else metric.title
    return title if metric.greater_is_better else f"{title} (lower is better)"


def in_words(metric: Metric, value: float | None) -> str:
    """Write a metric's value for a sentence, where a percentage needs its sign."""
    text = shown(metric, value).text
    return f"{text}%" if metric.unit == "percent" and value is not None else text


def span_text(show: Callable[[float], Shown], bounds: Interval | None) -> str:
    """Write an interval whose ends are shown by `show`."""
    if bounds is None:
        return "-"
    low, high = (show(end).text for end in bounds)
    return f"{low} to {high}" if "-" in low + high else f"{low}-{high}"


def interval_text(metric: Metric, bounds: Interval | None) -> str:
    return span_text(lambda end: shown(metric, end), bounds)


def gap_text(metric: Metric, gap: float) -> str:
    """Write the size of a difference between two scores, so that it never rounds to nothing."""
    size = scaled(metric, abs(gap))
    if metric.unit == "percent":
        return f"{size:.{1 if size >= 0.05 else 2}f} points"
    return shown(metric, size).text if size >= 0.0005 else f"{size:.2g}"

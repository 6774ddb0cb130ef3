"""Samsudin & Bradley print no numbers, only claims. Each gets a verdict from a run, by a stated rule."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from milrun.papers.samsudin_bradley.figures import FIGURES, SUBJECTS, SWEEP
from milrun.report.group_size.errors import BASELINES, Curve, Point, curves_of, percent
from milrun.report.render.formats import Cell, Shown, Table
from milrun.store.records import Sweep

HOLDS, FAILS, UNDECIDED, NOT_RUN = "holds", "does not hold", "undecided", "not run"
NEAR_ZERO = 1e-4
_CASES, _IRIS = (1, 2, 3), 4
_SIZES = (1, 2, 3, 4, 5, 6)

Finding = tuple[str, str]  # A verdict and its evidence.
Curves = dict[str, Curve]

_NOTES = [
    f"Near zero means under {percent(NEAR_ZERO)}. Level means within two standard errors of the gap. "
    "The other rules compare mean errors, and are not tests of significance.",
    "Undecided means that the errors compared are equal, as when neither method makes any.",
    "The paper's baselines see one sample where its classifier sees the group. The rows marked 'not claimed' "
    "give the baselines the group too.",
]


def claims_table(sweep: Sweep) -> Table:
    rows: list[list[Cell]] = []
    for section, claim, data, judge in _claims({n: curves_of(sweep, name) for n, name in FIGURES.items()}):
        try:
            verdict, evidence = judge()
        except KeyError:  # An edited config may lack a method, a size or a data set.
            verdict, evidence = NOT_RUN, f"The shipped config '{SWEEP}' has the runs that this needs."
        rows.append(
            [section, claim, data, verdict if verdict == HOLDS else Shown(verdict, verdict, True), evidence]
        )
    header = ["section", "claim", "data", "verdict", "evidence"]
    leaks = dict.fromkeys(leak for run in sweep.runs for leak in run.leaks)
    return Table("Samsudin & Bradley's claims", header, rows, _NOTES, [*sweep.warnings, *leaks])


def _claims(figures: dict[int, Curves]) -> Iterator[tuple[str, str, str, Callable[[], Finding]]]:
    iris = figures[_IRIS]
    rules: dict[str, Callable[[Curves], Finding]] = {
        "The error nears zero by size 6": _nears_zero,
        "GBC beats both baselines from size 2": partial(_beats_baselines, sizes=_SIZES[1:]),
        "Zero error is reached": _reaches_zero,
    }
    for claim, rule in rules.items():
        for case in _CASES:
            yield "4.1", claim, SUBJECTS[case], partial(rule, figures[case])
    yield "4.1", "Correlated features are hardest", "Cases 1 to 3", partial(_third_is_worst, figures)
    yield "4.1", "Whitening would help", SUBJECTS[3], partial(_whitening_helps, figures[3])
    yield "4.2", "GBC is level with naive Bayes at size 4", "Iris", partial(_level_with_bayes, iris)
    yield "4.2", "GBC beats both baselines at size 5", "Iris", partial(_beats_baselines, iris, (5,))
    yield "4.2", "Larger groups do better", "Iris", partial(_improves, iris)
    for number, curves in figures.items():
        yield (
            "not claimed",
            "GBC beats pooled baselines at size 2",
            SUBJECTS[number],
            partial(_beats_pooled, curves),
        )


def _lower(ours: float, theirs: float) -> str:
    return UNDECIDED if math.isclose(ours, theirs) else HOLDS if ours < theirs else FAILS


def _words(point: Point) -> str:
    return percent(point.error) + ("" if point.exact else " (sampled)")


def _against(ours: Point, size: int, rivals: dict[str, Point]) -> Finding:
    others = ", ".join(f"{name} {_words(point)}" for name, point in rivals.items())
    return _lower(
        ours.error, min(p.error for p in rivals.values())
    ), f"GBC {_words(ours)} at size {size}; {others}"


def _nears_zero(curves: Curves) -> Finding:
    first, last = curves["gbc"].points[1], curves["gbc"].points[6]
    verdict = HOLDS if last.error < NEAR_ZERO and last.error <= first.error else FAILS
    return verdict, f"{_words(first)} at size 1, {_words(last)} at size 6"


def _beats_baselines(curves: Curves, sizes: tuple[int, ...]) -> Finding:
    points = curves["gbc"].points
    worst = max(sizes, key=lambda size: points[size].error)
    return _against(
        points[worst], worst, {name: curves[method].points[1] for method, name in BASELINES.items()}
    )


def _beats_pooled(curves: Curves) -> Finding:
    rivals = {name: curves[f"{method}-pooled"].points[2] for method, name in BASELINES.items()}
    return _against(curves["gbc"].points[2], 2, rivals)


def _reaches_zero(curves: Curves) -> Finding:
    points = curves["gbc"].points
    size = next((size for size in _SIZES if points[size].errors == 0 and points[size].exact), _SIZES[-1])
    point = points[size]
    verdict = FAILS if point.errors else HOLDS if point.exact else UNDECIDED
    return (
        verdict,
        f"{point.errors:,} wrong of {point.groups:,}{'' if point.exact else ' sampled'} at size {size}",
    )


def _mean_error(curve: Curve) -> float:
    return sum(curve.points[size].error for size in _SIZES) / len(_SIZES)


def _third_is_worst(figures: dict[int, Curves]) -> Finding:
    means = [_mean_error(figures[case]["gbc"]) for case in _CASES]
    return _lower(max(means[:2]), means[2]), f"Mean over sizes: {', '.join(map(percent, means))}"


def _whitening_helps(curves: Curves) -> Finding:
    plain, whitened = _mean_error(curves["gbc"]), _mean_error(curves["gbc-whitened"])
    return _lower(whitened, plain), f"Mean over sizes: {percent(whitened)} whitened, {percent(plain)} plain"


def _level_with_bayes(curves: Curves) -> Finding:
    points, bayes = curves["gbc"].points, curves["naive-bayes"].points[1]
    noise = 2 * math.hypot(points[4].standard_error or 0, bayes.standard_error or 0)
    _, evidence = _against(points[4], 4, {BASELINES["naive-bayes"]: bayes})
    behind = [size for size, point in points.items() if point.error >= bayes.error]
    if ahead := [size for size in points if size > max(behind, default=0)]:
        evidence += f"; GBC is ahead from size {ahead[0]}"
    return HOLDS if abs(points[4].error - bayes.error) <= noise else FAILS, evidence


def _improves(curves: Curves) -> Finding:
    first, last = curves["gbc"].points[1], curves["gbc"].points[5]
    return _lower(last.error, first.error), f"{_words(first)} at size 1, {_words(last)} at size 5"

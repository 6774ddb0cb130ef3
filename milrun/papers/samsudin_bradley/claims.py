"""Samsudin & Bradley print no numbers, only claims. Each gets a verdict from a run, by a stated rule."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from milrun.papers.samsudin_bradley.figures import FIGURES, SUBJECTS, SWEEP
from milrun.report.group_size.errors import BASELINES, Curve, GroupError, curves_of, error_text
from milrun.report.render.table import Cell, Shown, Table
from milrun.report.wording import leaks_of
from milrun.store.records import Sweep

HOLDS, FAILS, UNDECIDED, NOT_RUN = "holds", "does not hold", "undecided", "not run"
NEAR_ZERO = 1e-4
_CASES, _IRIS = (1, 2, 3), 4
_SIZES = (1, 2, 3, 4, 5, 6)

Judgement = tuple[str, str]  # A verdict and its evidence.
Curves = dict[str, Curve]

_NOTES = [
    f"Near zero means under {error_text(NEAR_ZERO)}. Level means within two standard errors of the gap. "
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
    return Table(
        "Samsudin & Bradley's claims", header, rows, _NOTES, [*sweep.warnings, *leaks_of(sweep.runs)]
    )


def _claims(figures: dict[int, Curves]) -> Iterator[tuple[str, str, str, Callable[[], Judgement]]]:
    """Yield each claim's section of the paper, its words, its data, and the function that judges it."""
    iris = figures[_IRIS]
    rules: dict[str, Callable[[Curves], Judgement]] = {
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


def _is_lower(ours: float, theirs: float) -> str:
    """Judge the claim that our error is the lower."""
    return UNDECIDED if math.isclose(ours, theirs) else HOLDS if ours < theirs else FAILS


def _words(point: GroupError) -> str:
    return error_text(point.error) + ("" if point.exact else " (sampled)")


def _against(ours: GroupError, size: int, rivals: dict[str, GroupError]) -> Judgement:
    others = ", ".join(f"{name} {_words(point)}" for name, point in rivals.items())
    least = min(point.error for point in rivals.values())
    return _is_lower(ours.error, least), f"GBC {_words(ours)} at size {size}; {others}"


def _nears_zero(curves: Curves) -> Judgement:
    first, last = curves["gbc"].points[1], curves["gbc"].points[6]
    verdict = HOLDS if last.error < NEAR_ZERO and last.error <= first.error else FAILS
    return verdict, f"{_words(first)} at size 1, {_words(last)} at size 6"


def _beats_baselines(curves: Curves, sizes: tuple[int, ...]) -> Judgement:
    points = curves["gbc"].points
    worst = max(sizes, key=lambda size: points[size].error)
    return _against(
        points[worst], worst, {name: curves[method].points[1] for method, name in BASELINES.items()}
    )


def _beats_pooled(curves: Curves) -> Judgement:
    rivals = {name: curves[f"{method}-pooled"].points[2] for method, name in BASELINES.items()}
    return _against(curves["gbc"].points[2], 2, rivals)


def _reaches_zero(curves: Curves) -> Judgement:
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


def _third_is_worst(figures: dict[int, Curves]) -> Judgement:
    means = [_mean_error(figures[case]["gbc"]) for case in _CASES]
    return _is_lower(max(means[:2]), means[2]), f"Mean over sizes: {', '.join(map(error_text, means))}"


def _whitening_helps(curves: Curves) -> Judgement:
    plain, whitened = _mean_error(curves["gbc"]), _mean_error(curves["gbc-whitened"])
    evidence = f"Mean over sizes: {error_text(whitened)} whitened, {error_text(plain)} plain"
    return _is_lower(whitened, plain), evidence


def _level_with_bayes(curves: Curves) -> Judgement:
    points, bayes = curves["gbc"].points, curves["naive-bayes"].points[1]
    noise = 2 * math.hypot(points[4].standard_error or 0, bayes.standard_error or 0)
    _, evidence = _against(points[4], 4, {BASELINES["naive-bayes"]: bayes})
    behind = [size for size, point in points.items() if point.error >= bayes.error]
    if ahead := [size for size in points if size > max(behind, default=0)]:
        evidence += f"; GBC is ahead from size {ahead[0]}"
    return HOLDS if abs(points[4].error - bayes.error) <= noise else FAILS, evidence


def _improves(curves: Curves) -> Judgement:
    first, last = curves["gbc"].points[1], curves["gbc"].points[5]
    return _is_lower(last.error, first.error), f"{_words(first)} at size 1, {_words(last)} at size 5"

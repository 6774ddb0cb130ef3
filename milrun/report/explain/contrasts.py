"""Which populations to look for, and which bags to compare for each. Labels decide, or else predictions."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.errors import UserError, suggest
from milrun.core.outputs import Output
from milrun.core.targets import Survival
from milrun.data.dataset import Dataset
from milrun.report.explain.population import Population, Side


def populations_of(
    data: Dataset, output: Output, scores: Sequence[Floats], towards: str | None
) -> list[Population]:
    """Find the population of the chosen or the positive class, or else each class's, the clearest first.

    `scores` has for each bag a column for each of several classes, or else a single column.
    """
    schema = data.schema
    has_ends = not schema.classes or (schema.ordered and len(schema.classes) > 2)
    names = ("low", "high") if has_ends else schema.classes
    if towards is not None and towards not in names:
        raise UserError(f"--for {towards} is nothing that the model predicts. {suggest(towards, names)}")
    if len(names) == 2:
        is_high = towards != names[0]
        rising = [table[:, 0] if is_high else -table[:, 0] for table in scores]
        low, high = _ends(data, output)
        cases, controls = (high, low) if is_high else (low, high)
        name = names[is_high]
        aim = f"'{name}'" if not has_ends else f"a {name} {_quantity(data)}"
        return [Population(name, aim, rising, cases, controls)]
    if scores[0].shape[1] == 1:
        raise UserError("This model has no instance scores for each class. Train it again.")
    sides = _class_sides(data, output)
    found = [
        _against_best_control(name, [table[:, code] for table in scores], sides[code], sides)
        for code, name in enumerate(names)
        if towards in (None, name)
    ]
    return sorted(found, key=attrgetter("clarity"), reverse=True)


def target_words(data: Dataset) -> str:
    """The target's name, for use in a sentence."""
    return f"'{data.schema.target_name}'" if data.schema.target_name else "the target"


def _quantity(data: Dataset) -> str:
    return "risk" if data.schema.task == "survival" else f"value of {target_words(data)}"


def _against_best_control(name: str, scores: list[Floats], cases: Side, sides: list[Side]) -> Population:
    """Two classes can share a population, so the control is the one other class that has least of it."""
    others = [side for side in sides if side is not cases]
    controls = [side for side in others if side.count] or others
    candidates = [Population(name, f"'{name}'", scores, cases, side) for side in controls]
    return max(candidates, key=attrgetter("clarity"))


def _class_sides(data: Dataset, output: Output) -> list[Side]:
    codes: Ints = data.codes if len(data.target) else output.predicted
    verb = "labelled" if len(data.target) else "predicted"
    return [Side(f"{verb} '{name}'", codes == code) for code, name in enumerate(data.schema.classes)]


def _ends(data: Dataset, output: Output) -> tuple[Side, Side]:
    """The bags at the target's low end, and those at its high end."""
    if data.schema.classes:
        sides = _class_sides(data, output)
        present = [side for side in sides if side.count]
        if len(present) > 1:
            return present[0], present[-1]
        # Bags of one class stay at the low end only if it is the lowest. The other end is then empty.
        return sides[0], (sides[-1] if sides[0].count or not present else present[0])
    target = data.target
    if isinstance(target, Survival):
        return _survival_ends(target) if target.events.any() else _outer_thirds(output.predicted, "a risk")
    if len(target):
        return _outer_thirds(data.labels, target_words(data))
    return _outer_thirds(output.predicted, "a prediction")


def _survival_ends(target: Survival) -> tuple[Side, Side]:
    early = np.median(target.times[target.events])
    late = max(early, np.quantile(target.times, 2 / 3))
    return (
        Side(f"with no event by time {late:.4g}", target.times > late),
        Side(f"with an event by time {early:.4g}", target.events & (target.times <= early)),
    )


def _outer_thirds(values: Floats, name: str) -> tuple[Side, Side]:
    bottom, top = np.quantile(values, [1 / 3, 2 / 3])
    if bottom == top and top < values.max():  # Many bags have one value, such as a limit of detection.
        top = values[values > top].min()
    low = Side(f"with {name} of {bottom:.4g} or less", values <= bottom)
    if bottom == top:
        low = Side(f"with {name} below {top:.4g}", values < top)
    return low, Side(f"with {name} of {top:.4g} or more", values >= top)

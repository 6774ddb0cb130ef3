"""Settings, splits and lists in words. Imports nothing heavy."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from milrun.core.validation import Validation
from milrun.store.records import Run, Setting

TUNED = "tuned"
OPTIMISTIC = (
    "The best cell of an untuned grid is optimistic, because the test bags helped to pick it. "
    "`tune: true` scores that choice fairly."
)


def model_name(run: Run) -> str:
    """As a user types it, with "-style" after a reconstruction."""
    return f"{run.model}-style" if run.reconstruction else run.model


def values_of(setting: Setting) -> dict[str, Any]:
    """One flat mapping. A user's own model may have a parameter with a name that milrun uses."""
    own = {"distance": setting.distance, "scaling": setting.scaling, "fit_on": setting.fit_on}
    own = {name: value for name, value in own.items() if value is not None}
    return own | {f"param_{name}" if name in own else name: value for name, value in setting.params.items()}


def differing(points: Sequence[Mapping[str, Any]]) -> list[str]:
    """The names whose values are not the same in all."""
    names = dict.fromkeys(name for point in points for name in point)
    return [name for name in names if any(point.get(name) != points[0].get(name) for point in points)]


def varied_settings(points: Sequence[Mapping[str, Any]]) -> list[str]:
    """Those that differ, less `citers` where it only follows from two others."""
    derived = all("extra_citers" in point for point in points)
    return [name for name in differing(points) if not (derived and name == "citers")]


def was_tuned(run: Run) -> bool:
    """Tuning a model that has no grid chooses nothing, and is not called tuning."""
    return run.tuned and len(run.settings) > 1


def run_values(run: Run) -> dict[str, Any]:
    """A run's settings, with TUNED for those that each fold chose."""
    points = [values_of(setting) for setting in run.settings]
    return points[0] | dict.fromkeys(differing(points), TUNED)


def spelt(value: Any) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def settings_text(values: Mapping[str, Any], names: Iterable[str] | None = None) -> str:
    """A distance's name speaks for itself; the rest are `name=value`."""

    def words(name: str, value: Any) -> str:
        names_a_distance = name == "distance" and isinstance(value, str) and value != TUNED
        return value if names_a_distance else f"{name}={spelt(value)}"

    return ", ".join(
        words(name, values[name]) for name in (values if names is None else names) if name in values
    )


def choices(run: Run) -> list[str]:
    """What tuning could vary, in words, for each of the run's candidates."""
    points = [values_of(setting) for setting in run.settings]
    varied = differing(points)
    return [settings_text(point, varied) or "its one setting" for point in points]


def choice_counts(run: Run) -> list[tuple[str, int]]:
    """Each chosen setting with the number of folds that chose it, commonest first."""
    words = choices(run)
    return Counter(words[fold.chosen] for fold in run.folds if fold.chosen is not None).most_common()


def splits_text(validation: Validation, *, seed: bool = True) -> str:
    if validation.kind == "leave-one-out":
        return "leave-one-group-out" if validation.grouped else "leave-one-out"
    if validation.kind == "test-set":
        return "a fixed test set"
    words = f"{validation.folds}-fold"
    if validation.repeats > 1:
        words = f"{validation.repeats} x {words}"
    if validation.grouped:
        words += " by group"
    if validation.kind == "file":
        return f"{words} from a file"
    return f"{words}, seed {validation.seed}" if seed else words


def leaks_of(runs: Iterable[Run]) -> list[str]:
    return list(dict.fromkeys(leak for run in runs for leak in run.leaks))


def listed(items: Sequence[str], most: int = 6) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves "AUC" as it is."""
    return text[:1].upper() + text[1:]


def p_text(p: float) -> str:
    """Two significant digits, and more where rounding would put p on the wrong side of 0.05."""
    if p < 0.001:
        return "<0.001"
    return f"{p:.4f}" if 0.0495 <= p < 0.05 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_clause(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_text(p)}"

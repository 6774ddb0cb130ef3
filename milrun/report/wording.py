"""Data, settings, splits and lists in words. This module imports nothing heavy."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from milrun.core.validation import Validation
from milrun.store.records import DataInfo, DataNotes, Run, Setting, Sweep

TUNED = "tuned"
UNNAMED_TARGET = "label"
WHY_OPTIMISTIC = "The best cell of an untuned grid is optimistic, because the test bags helped to pick it."
OPTIMISTIC = f"{WHY_OPTIMISTIC} `tune: true` scores that choice fairly."


def notes_on(sweep: Sweep, data: DataInfo) -> DataNotes:
    return sweep.about.get(data.name, DataNotes())


def target_name(data: DataInfo, about: DataNotes) -> str:
    """Name the target. A sweep of an earlier release knows its column only if the user named it."""
    return about.target_name or column_named(data, "time") or column_named(data, "label") or UNNAMED_TARGET


def column_named(data: DataInfo, role: str) -> str:
    """Give the header by which the user named the column with this role, or "" if they did not."""
    header = data.spec.get(role)
    return header if isinstance(header, str) and not header.lstrip("-").isdigit() else ""


def bags_text(data: DataInfo, about: DataNotes, bags: int, groups: int) -> str:
    """Count bags, and the groups that they come from or stand for, such as patients."""
    text = counted(bags, "sample" if data.plain_samples else "bag")
    if about.pool_column:
        text += f" (one for each {about.pool_column})"
    if data.groups:
        text += f" in {counted(groups, 'group')}" + (
            f" by {about.group_column}" if about.group_column else ""
        )
    return text


def model_name(run: Run) -> str:
    """Name a model as a user types it, with "-style" after a reconstruction."""
    return f"{run.model}-style" if run.reconstruction else run.model


def values_of(setting: Setting) -> dict[str, Any]:
    """Flatten a setting. A parameter of a user's model gets a prefix if milrun uses its name."""
    common = {"distance": setting.distance, "scaling": setting.scaling, "fit_on": setting.fit_on}
    common = {name: value for name, value in common.items() if value is not None}
    params = {f"param_{name}" if name in common else name: value for name, value in setting.params.items()}
    return common | params


def differing(points: Sequence[Mapping[str, Any]]) -> list[str]:
    """List the names whose values are not the same in every mapping."""
    names = dict.fromkeys(name for point in points for name in point)
    return [name for name in names if any(point.get(name) != points[0].get(name) for point in points)]


def varied_settings(points: Sequence[Mapping[str, Any]]) -> list[str]:
    """List the settings that differ, without `citers` where it only follows from two others."""
    derived = all("extra_citers" in point for point in points)
    return [name for name in differing(points) if not (derived and name == "citers")]


def was_tuned(run: Run) -> bool:
    """Say whether tuning had a choice to make, which it has not for a model with no grid."""
    return run.tuned and len(run.settings) > 1


def run_values(run: Run) -> dict[str, Any]:
    """Give a run's settings, with TUNED for those that each fold chose."""
    points = [values_of(setting) for setting in run.settings]
    return points[0] | dict.fromkeys(differing(points), TUNED)


def spelt(value: Any) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def settings_text(values: Mapping[str, Any], names: Iterable[str] | None = None) -> str:
    """Write settings as `name=value`, but a distance by its name alone."""

    def words(name: str, value: Any) -> str:
        names_a_distance = name == "distance" and isinstance(value, str) and value != TUNED
        return value if names_a_distance else f"{name}={spelt(value)}"

    return ", ".join(
        words(name, values[name]) for name in (values if names is None else names) if name in values
    )


def choices(run: Run) -> list[str]:
    """Describe each of a run's candidate settings by what tells it from the others."""
    points = [values_of(setting) for setting in run.settings]
    varied = differing(points)
    return [settings_text(point, varied) or "its one setting" for point in points]


def choice_counts(run: Run) -> list[tuple[str, int]]:
    """Count the folds that chose each setting, commonest first."""
    words = choices(run)
    return Counter(words[fold.chosen] for fold in run.folds if fold.chosen is not None).most_common()


def splits_text(validation: Validation, *, seed: bool = True) -> str:
    if validation.kind == "leave-one-out":
        return "leave-one-group-out" if validation.grouped else "leave-one-out"
    if validation.kind == "test-set":
        return "a fixed test set"
    if validation.kind == "locked":
        return "a saved model"
    if validation.kind == "by-column":
        return f"each {validation.column} held out"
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


def versions_of(runs: Iterable[Run]) -> list[str]:
    """List the libraries that computed these runs, each with its version."""
    return list(dict.fromkeys(f"{name} {number}" for run in runs for name, number in run.versions.items()))


def joined(items: Sequence[str], most: int | None = 6) -> str:
    """Join items for a sentence, as in "a, b and c". Of more than `most`, the last ones are only counted."""
    if most is not None and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def capitalised(text: str) -> str:
    """Capitalise the first letter. Unlike `str.capitalize`, this leaves "AUC" as it is."""
    return text[:1].upper() + text[1:]

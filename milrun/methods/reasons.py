"""Explanations shared by the models that score a bag as a whole."""

from collections.abc import Sequence

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.outputs import Evidence
from milrun.core.targets import Classes, Numbers

SHOWN = 3


def strongest(pulls: Floats) -> list[int]:
    """Give the positions of the few largest values above zero, largest first."""
    return [
        position for position in np.argsort(-pulls, kind="stable")[:SHOWN].tolist() if pulls[position] > 0
    ]


def sides(classes: Sequence[str]) -> tuple[str, str]:
    """Name what a low margin and a high one speak for. A model of a number has no classes."""
    return (classes[0], classes[1]) if classes else ("a smaller number", "a larger number")


def key_instance(pulls: Floats, predicted: int | None) -> Evidence:
    """Cite the query's instance that pulls hardest towards the prediction."""
    instance = int(pulls.argmax())
    return Evidence("key instance", predicted, instance, values={"pull": float(pulls[instance])})


def about_training_bag(
    role: str,
    target: Classes | Numbers,
    bag: int,
    values: dict[str, float],
    instances: tuple[int, int] | tuple[None, None] = (None, None),
) -> Evidence:
    """Cite a training bag with its target. `instances` has one of the query's, then one of that bag's."""
    if isinstance(target, Classes):
        return Evidence(role, int(target.codes[bag]), instances[0], bag, instances[1], values)
    return Evidence(
        role, None, instances[0], bag, instances[1], values | {"number": float(target.values[bag])}
    )


def similar_bags(pulls: Floats, target: Classes | Numbers, measure: str, values: Floats) -> list[Evidence]:
    """Cite the training bags that pull hardest towards the prediction."""
    return [
        about_training_bag(
            "training bag", target, bag, {measure: float(values[bag]), "pull": float(pulls[bag])}
        )
        for bag in strongest(pulls)
    ]

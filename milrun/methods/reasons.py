"""Explanations shared by the models that score a bag as a whole."""

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.outputs import Evidence

SHOWN = 3


def strongest(pulls: Floats) -> list[int]:
    """The positions of the few largest values above zero, largest first."""
    return [
        position for position in np.argsort(-pulls, kind="stable")[:SHOWN].tolist() if pulls[position] > 0
    ]


def key_instance(pulls: Floats, predicted: int) -> Evidence:
    """The query's instance that pulls hardest towards the predicted class."""
    instance = int(pulls.argmax())
    return Evidence("key instance", predicted, instance, values={"pull": float(pulls[instance])})


def similar_bags(pulls: Floats, labels: Ints, measure: str, values: Floats) -> list[Evidence]:
    """The training bags that pull hardest towards the predicted class."""
    return [
        Evidence(
            "training bag",
            int(labels[bag]),
            train_bag=bag,
            values={measure: float(values[bag]), "pull": float(pulls[bag])},
        )
        for bag in strongest(pulls)
    ]

"""The former home of `scores`, `intervals` and `curves`."""

from milrun.core.arrays import Floats
from milrun.evaluation.curves import roc
from milrun.evaluation.intervals import wilson_interval
from milrun.evaluation.predictions import Predictions
from milrun.evaluation.scores import Scores, score

__all__ = ["Scores", "roc_curve", "score", "wilson_interval"]


def roc_curve(predictions: Predictions) -> tuple[Floats, Floats] | None:
    curve = roc(predictions)
    return None if curve is None else (curve.false_rates, curve.true_rates)

"""The outer splits of an experiment, which every model shares: drawn at random, or supplied by the user."""

from milrun.evaluation.splitting.drawn import k_fold, leave_one_out
from milrun.evaluation.splitting.schemes import CrossValidation, split
from milrun.evaluation.splitting.splits import NEVER_TESTED, SplitData, Splits

__all__ = ["NEVER_TESTED", "CrossValidation", "SplitData", "Splits", "k_fold", "leave_one_out", "split"]

"""The numbers behind the plots. Each function gives None where its curve is undefined."""

from milrun.evaluation.curves.calibration import (
    CalibrationCurve,
    CalibrationLine,
    DecisionCurve,
    brier,
    calibration,
    calibration_line,
    decision_curve,
)
from milrun.evaluation.curves.discrimination import PrecisionRecall, Roc, precision_recall, roc
from milrun.evaluation.curves.survival import (
    KaplanMeier,
    LogRank,
    RiskGroups,
    at_risk,
    kaplan_meier,
    log_rank,
    risk_groups,
)

__all__ = [
    "CalibrationCurve",
    "CalibrationLine",
    "DecisionCurve",
    "KaplanMeier",
    "LogRank",
    "PrecisionRecall",
    "RiskGroups",
    "Roc",
    "at_risk",
    "brier",
    "calibration",
    "calibration_line",
    "decision_curve",
    "kaplan_meier",
    "log_rank",
    "precision_recall",
    "risk_groups",
    "roc",
]

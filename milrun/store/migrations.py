"""From each earlier result format to the next. Files are converted as they are read, and never rewritten."""

from collections.abc import Callable
from typing import Any

from milrun.core.findings import uncoded

Content = dict[str, Any]


def _from_format_1(content: Content) -> Content:
    """Format 1 knew only classes and accuracy, and left it to reports to know the models."""
    if "folds" not in content:  # A sweep's list of runs, whose new fields all have defaults.
        return content
    folds = [
        {"inner_scores" if name == "inner_accuracies" else name: value for name, value in fold.items()}
        for fold in content["folds"]
    ]
    lazy = content["model"] in ("knn", "bayesian-knn", "citation-knn")
    return content | {
        "folds": folds,
        "metric": "accuracy",
        "reconstruction": content["model"] in ("multinst", "relic", "tilde"),
        "switched_off": {"weigh_features": False, "keep_features": 1, "prune": False} if lazy else {},
    }


def _from_format_2(content: Content) -> Content:
    """Format 2 kept notes and warnings as bare sentences. A run's new fields all have defaults."""
    if "about" not in content:
        return content
    about = {
        name: {
            "findings": [finding.to_json() for finding in uncoded(known["notes"], known["warnings"])],
            "columns": known["columns"],
        }
        for name, known in content["about"].items()
    }
    return content | {"about": about}


MIGRATIONS: dict[int, Callable[[Content], Content]] = {1: _from_format_1, 2: _from_format_2}
FORMAT = max(MIGRATIONS) + 1


def migrated(content: Content, version: int) -> Content:
    for step in range(version, FORMAT):
        content = MIGRATIONS[step](content)
    return content

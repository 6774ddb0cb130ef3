"""What `milrun explain` does."""

from pathlib import Path

from milrun.core.findings import Finding, unsilenced
from milrun.core.resources import Resources
from milrun.core.workspace import Workspace
from milrun.data.spec import DataSpec
from milrun.experiments.applying import apply_model
from milrun.report.explain.contrasts import populations_of
from milrun.report.explain.explanation import Explanation
from milrun.store.saved_model import blaming
from milrun.workflows.predict import open_model

# The explanation says these itself, in words that suit it.
_SUPERSEDED = ("copies-of-training-bags", "seen-in-training", "labels-unused")


def explain(
    spec: DataSpec, model: Path, resources: Resources, *, towards: str | None = None, by: str | None = None
) -> tuple[Explanation, list[Finding]]:
    """Score the instances of some bags with a saved model. The bags' targets are used if they have any."""
    opened = open_model(model)
    reading = spec.given | ({} if by is None else {"instance_columns": (by,)})
    saved = opened.saved
    data = opened.read(spec.path, Workspace(), resources.cores, reading, labelled=spec.skip_unmatched)
    with blaming(model):
        prediction = apply_model(saved, data, resources, instances=True)
    scores = prediction.instance_scores_by_class or [bag[:, None] for bag in prediction.instance_scores]
    title = f"{model.name} ({saved.card.model})"
    populations = populations_of(data, prediction.output, scores, towards)
    explanation = Explanation(
        data, title, prediction.output, populations, prediction.seen, saved.group_marks is not None, by
    )
    others = [
        finding for finding in (*data.findings, *prediction.findings) if finding.code not in _SUPERSEDED
    ]
    return explanation, unsilenced([*explanation.findings(), *others], spec.silence)

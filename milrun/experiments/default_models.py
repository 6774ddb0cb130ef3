"""The models that `compare` tries when none is named."""

from milrun.core.errors import UserError
from milrun.core.resources import format_bytes, memory_budget
from milrun.core.tasks import TASK_NOUNS
from milrun.evaluation.splitting import SplitData
from milrun.experiments.config.grid import tuning_candidates
from milrun.experiments.estimates import format_duration, matrix_seconds, memory_needed
from milrun.methods.registry import takes

BAG_MODELS = (
    "citation-knn", "mind", "set-kernel", "migraph", "bag-summary", "mean-linear", "witness", "auto",
)  # fmt: skip
SAMPLE_MODELS = ("gbc", "naive-bayes", "nearest-neighbour")
MOST_MATRIX_SECONDS = 1200  # Of one model on one core, so that the choice does not depend on --jobs.


def default_models(parts: SplitData, impute: str | None) -> tuple[list[str], list[str]]:
    """Those that suit the task and the data's size, and a sentence for each reason to leave others out."""
    data, chosen = parts.data, []
    unable, too_large, too_slow = [], [], []
    for model in SAMPLE_MODELS if data.plain_samples and data.task == "classes" else BAG_MODELS:
        methods = [candidate.method for candidate in tuning_candidates(model, {"impute": impute})]
        if not takes(model, data.task):
            unable.append(model)
        elif (memory := memory_needed(data.source, methods)) > memory_budget():
            too_large.append(f"{model} ({format_bytes(memory)})")
        elif (seconds := matrix_seconds(data.source, parts.splits, methods)) > MOST_MATRIX_SECONDS:
            too_slow.append(f"{model} (about {format_duration(seconds)})")
        else:
            chosen.append(model)
    reasons = {
        f"they do not predict {TASK_NOUNS[data.task]}": unable,
        f"they need more than the memory budget of {format_bytes(memory_budget())}": too_large,
        "comparing all pairs of instances takes long on one core; --models asks for them anyway": too_slow,
    }
    notes = [f"Models left out: {', '.join(models)}, as {why}." for why, models in reasons.items() if models]
    if not chosen:
        raise UserError(f"No default model suits {data.name}. {' '.join(notes)} See MILRUN_MEMORY.")
    return chosen, notes

"""The models that `compare` tries when none is named. They follow from the task and the sizes alone."""

from milrun.core.bags import BagSource
from milrun.core.errors import UserError
from milrun.core.findings import Finding, noted
from milrun.core.resources import format_bytes, memory_budget
from milrun.data.dataset import Dataset
from milrun.experiments.config.grid import tuning_candidates
from milrun.experiments.estimates import memory_needed
from milrun.methods.registry import takes

BAG_MODELS = (
    "citation-knn", "mind", "set-kernel", "migraph", "bag-summary", "mean-linear", "witness", "auto",
)  # fmt: skip
SAMPLE_MODELS = ("gbc", "naive-bayes", "nearest-neighbour")
# Their time grows in step with the data's size. `auto` holds instance scorers like those of `witness`.
MODELS_FOR_LARGE_DATA = ("bag-summary", "mean-linear", "auto", "gbc", "naive-bayes")

MOST_BAGS_OF_SMALL_DATA = 1000
MOST_PRODUCTS_OF_SMALL_DATA = 10**10  # Instances squared, times features: the work of one matrix.


def default_models(data: Dataset, impute: str | None) -> tuple[list[str], list[Finding]]:
    """Choose the models that suit the data, with a note for each reason to leave others out."""
    bags = data.source
    targets = [data.for_target(name).target for name in data.target_names] or [data.target]
    are_samples = data.plain_samples and all(target.task == "classes" for target in targets)
    chosen: list[str] = []
    left_out: dict[str, list[str]] = {}
    for model in SAMPLE_MODELS if are_samples else BAG_MODELS:
        methods = [candidate.method for candidate in tuning_candidates(model, {"impute": impute})]
        if untaken := [target for target in targets if not takes(model, target.task)]:
            left_out.setdefault(f"they do not predict {untaken[0].noun}", []).append(model)
        elif model not in MODELS_FOR_LARGE_DATA and not _is_small(bags):
            sizes = f"{len(bags):,} bags with {bags.n_instances:,} instances of {bags.n_features:,} features"
            left_out.setdefault(f"they are slow on {sizes}; --models runs them anyway", []).append(model)
        elif (memory := memory_needed(bags, methods)) > memory_budget():
            reason = f"they need more than the memory budget of {format_bytes(memory_budget())}"
            left_out.setdefault(reason, []).append(f"{model} ({format_bytes(memory)})")
        else:
            chosen.append(model)
    notes = [f"Models left out: {', '.join(models)}, as {why}." for why, models in left_out.items()]
    if not chosen:
        raise UserError(f"No default model suits {data.name}. {' '.join(notes)} See MILRUN_MEMORY.")
    return chosen, [noted("models-left-out", text) for text in notes]


def _is_small(bags: BagSource) -> bool:
    products = bags.n_instances**2 * bags.n_features
    return len(bags) <= MOST_BAGS_OF_SMALL_DATA and products <= MOST_PRODUCTS_OF_SMALL_DATA

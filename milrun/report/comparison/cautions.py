"""What a reader must know before trusting a score. Every report shows these, in every format."""

from collections import defaultdict
from collections.abc import Iterable

from milrun.core.targets import Classes
from milrun.core.tasks import Task
from milrun.report.comparison.ranking import Ranking
from milrun.report.wording import counted, leaks_of, listed
from milrun.store.records import Sweep

_LEFT_OUT: dict[Task, str] = {
    "classes": "the held-out class is always short in training, and of balanced classes it is always the "
    "training minority. A model that follows class sizes can then score anything from 0% to 100% on noise, "
    "and a pooled AUC runs low",
    "number": "the training mean always moves away from the held-out number. A weak model then gets a "
    "correlation far below 0, and R² runs low",
    "survival": "each risk comes from a fit of its own, and the C-index compares only the risks of one fit",
}


def data_notes(sweep: Sweep) -> list[str]:
    """Such as the bags that were left out."""
    return _by_data_set(sweep, {name: about.notes for name, about in sweep.about.items()})


def audit_warnings(sweep: Sweep) -> list[str]:
    return _by_data_set(sweep, {name: about.warnings for name, about in sweep.about.items()})


def _by_data_set(sweep: Sweep, sentences: dict[str, list[str]]) -> list[str]:
    names = list(dict.fromkeys(run.data.name for run in sweep.runs))
    return [
        f"{name}: {sentence}" if len(names) > 1 and not sentence.startswith(name) else sentence
        for name in names
        for sentence in sentences.get(name, [])
    ]


def all_warnings(sweep: Sweep, rankings: Iterable[Ranking]) -> list[str]:
    """For a report that has no ranked table to put them under."""
    of_scores = dict.fromkeys(warning for ranking in rankings for warning in score_warnings(ranking))
    return [*sweep.warnings, *leaks_of(sweep.runs), *audit_warnings(sweep), *of_scores]


def score_warnings(ranking: Ranking) -> list[str]:
    checks = (_leave_one_out, _below_chance, _constant, _rare_class, _tuned_for_another_metric)
    return [warning for check in checks for warning in check(ranking)]


def _leave_one_out(ranking: Ranking) -> Iterable[str]:
    if ranking.leaves_one_out:
        unit = " of groups" if ranking.validation.grouped else ""
        yield (
            f"Under leave-one-out{unit}, {_LEFT_OUT[ranking.data.task]}. Stratified folds avoid this: "
            "use `--folds 5`, or `cv: {folds: 5}` in a config."
        )


def _below_chance(ranking: Ranking) -> Iterable[str]:
    if names := [row.short_name for row in ranking.ranked if row.below_chance]:
        cause = (
            "That is an artefact of leave-one-out"
            if ranking.leaves_one_out
            else "That points to the splits or the labels, such as a coding that differs between sites"
        )
        yield (
            f"On {ranking.data.name}, {listed(names)} scored far below chance. {cause}, and no verdict is "
            "based on it."
        )


def _constant(ranking: Ranking) -> Iterable[str]:
    names = defaultdict(list)
    for row in ranking.ranked:
        if row.scores.only_class is not None:
            names[f"one class only: '{ranking.data.classes[row.scores.only_class]}'"].append(row.short_name)
        elif row.scores.constant:
            names["the same for every bag"].append(row.short_name)
    return [f"On {ranking.data.name}, {listed(who)} predicted {what}." for what, who in names.items()]


def _rare_class(ranking: Ranking) -> Iterable[str]:
    if ranking.metric.name != "accuracy":
        return
    predictions = ranking.baseline.predictions
    tested = Classes(predictions.labels[predictions.each_bag_once], len(ranking.data.classes))
    if (rare := tested.rare_class) is not None:
        name, count = ranking.data.classes[rare], int((tested.codes == rare).sum())
        yield (
            f"On {ranking.data.name}, '{name}' is rare ({count:,} of {counted(len(tested), 'bag')}"
            "), so accuracy rewards a model that never predicts it. Run the comparison with `--metric auc` "
            "to judge how bags are ordered, or with `--metric balanced-accuracy` to learn a threshold too."
        )


def _tuned_for_another_metric(ranking: Ranking) -> Iterable[str]:
    """Where the run's own metric chose its setting, or could have set its threshold."""
    thresholded = "balanced-accuracy"
    others = {
        run.metric
        for run in ranking.runs
        if run.metric != ranking.metric.name
        and (len(run.settings) > 1 or thresholded in (run.metric, ranking.metric.name))
    }
    if others:
        yield (
            f"On {ranking.data.name}, settings and thresholds were chosen for {listed(sorted(others))}, and "
            f"only the scoring is by {ranking.metric.name}. To choose them for it too, run the comparison "
            f"with `--metric {ranking.metric.name}`."
        )

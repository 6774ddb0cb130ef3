"""The findings about a ranking's scores: what a reader must know before trusting them."""

from collections import defaultdict
from collections.abc import Iterator

from milrun.core.findings import Finding, noted, unsilenced, warned
from milrun.core.targets import Classes, Survival
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.subgroups import Subgroups
from milrun.report.wording import (
    counted,
    differing,
    joined,
    leaks_of,
    run_values,
    settings_text,
    varied_settings,
)

_FEW_BAGS = 10
_FEW_GROUPS = 10


def score_findings(ranking: Ranking, held_out: Subgroups | None) -> list[Finding]:
    """Check a ranking's scores. `held_out` has the score of each value that `--folds-by` held out."""
    checks = (
        _leaks,
        _leave_one_out,
        _spoilt_by_pooling,
        _below_chance,
        _constant,
        _rare_class,
        _other_metric,
        _no_timed_auc,
    )
    findings = [finding for check in checks for finding in check(ranking)]
    findings += [*_unscored_folds(held_out), *_small_folds(held_out)] if held_out else []
    return unsilenced(findings, ranking.data.spec.get("silence") or ())


def _leaks(ranking: Ranking) -> Iterator[Finding]:
    """Name the entrants that have each leak, with the settings that bring it if not all their runs do."""
    for leak in leaks_of(ranking.runs):
        names = []
        for entrant in dict.fromkeys(row.entrant for row in ranking.rows if leak in row.run.leaks):
            runs = [row.run for row in ranking.rows if row.entrant == entrant]
            leaky = [run_values(run) for run in runs if leak in run.leaks]
            telling = [
                name for name in varied_settings(list(map(run_values, runs))) if name not in differing(leaky)
            ]
            names.append(f"{entrant} ({settings_text(leaky[0], telling)})" if telling else entrant)
        yield warned("leaky-setting", f"{joined(names, 4)}: {leak}")


def _leave_one_out(ranking: Ranking) -> Iterator[Finding]:
    if not ranking.leaves_one_out:
        return
    harm = (
        "the training bags lean away from each held-out target: of balanced classes, the held-out one is "
        "always the training minority, and the training mean always moves away from a held-out number. A "
        "weak model can then score far from chance on noise, and pooled scores run low"
    )
    if ranking.metric.within_folds:
        harm = f"each bag has a fit of its own, and the {ranking.metric.title} compares only within a fit"
    remedy = "Stratified folds avoid this: use `--folds 5`, or `cv: {folds: 5}` in a config."
    if ranking.validation.grouped and ranking.validation.folds <= _FEW_GROUPS:
        column = ranking.about.group_column or "COLUMN"
        remedy = f"To hold out each of a few large groups, use `--folds-by {column}` in place of --group."
    if ranking.validation.kind == "leave-one-out":
        opening = f"Under leave-one-out{' of groups' if ranking.validation.grouped else ''},"
    else:
        opening = f"Each fold holds one {'group' if ranking.validation.grouped else 'bag'}, so"
    yield warned("leave-one-out", f"{opening} {harm}. {remedy}")


def _spoilt_by_pooling(ranking: Ranking) -> Iterator[Finding]:
    """Note supplied folds that all score above their pooled score, as those of different sources can."""
    made, metric, pooled = ranking.leader.predictions, ranking.metric, ranking.leader.scores.value
    if ranking.validation.kind != "file" or not metric.by_order or pooled is None or len(made.folds) < 2:
        return
    if all(metric.merit(made.subset(fold).value(metric) - pooled) > 0 for fold in made.folds):
        yield noted(
            "pooled-below-folds",
            f"The pooled {metric.title} of {ranking.leader.name} is worse than that of every fold, because "
            "the folds' scores are on different scales. `--folds-by COLUMN` scores each fold apart.",
        )


def _below_chance(ranking: Ranking) -> Iterator[Finding]:
    if names := [row.name for row in ranking.ranked if row.below_chance]:
        cause = "That points to the splits or the targets, such as a coding that differs between sources"
        if ranking.leaves_one_out:
            cause = "That is an artefact of leave-one-out"
        elif ranking.baseline.predictions.cross_validated:
            cause += ", or to features with no signal, on which a few bags' folds can mislead each other"
        text = f"{joined(names)} scored far below chance. {cause}. No verdict is based on it."
        yield warned("below-chance", text)


def _constant(ranking: Ranking) -> Iterator[Finding]:
    names = defaultdict(list)
    for row in ranking.ranked:
        if row.scores.only_class is not None:
            names[f"one class only: '{ranking.data.classes[row.scores.only_class]}'"].append(row.name)
        elif row.scores.constant:
            names["the same for every bag"].append(row.name)
    for what, who in names.items():
        yield warned("constant-prediction", f"{joined(who)} predicted {what}.")


def _rare_class(ranking: Ranking) -> Iterator[Finding]:
    tested = ranking.target.subset(ranking.baseline.predictions.each_bag_once)
    if ranking.metric.name != "accuracy" or not isinstance(tested, Classes):
        return
    if (rare := tested.rare_class) is not None:
        name, count = ranking.data.classes[rare], int((tested.codes == rare).sum())
        yield warned(
            "rare-class-accuracy",
            f"'{name}' is rare ({count:,} of {counted(len(tested), 'bag')}), so accuracy rewards a model "
            "that never predicts it. Run the comparison with `--metric auc` to judge how bags are ordered, "
            "or with `--metric balanced-accuracy` to learn a threshold too.",
        )


def _other_metric(ranking: Ranking) -> Iterator[Finding]:
    """Warn where a run's own metric chose its setting, or where either metric would learn a threshold."""
    name = ranking.metric.name
    others = {
        run.metric
        for run in ranking.runs
        if run.metric != name
        and not run.locked
        and (len(run.settings) > 1 or {"balanced-accuracy", "kappa"} & {run.metric, name})
    }
    if others:
        yield warned(
            "other-metric",
            f"Settings and thresholds were chosen for {joined(sorted(others))}, and only the scoring is by "
            f"{name}. To choose them for it too, run the comparison with `--metric {name}`.",
        )


def _no_timed_auc(ranking: Ranking) -> Iterator[Finding]:
    target = ranking.target
    if isinstance(target, Survival) and ranking.timed_aucs and not any(ranking.timed_aucs.values()):
        first, last = target.times[target.events].min(initial=target.times.max()), target.times.max()
        yield warned(
            "no-auc-at",
            f"There is no AUC at {ranking.options.at:g}, which needs a fold with an event by then and a bag "
            f"that is followed for longer. Give `--at` a time well between {first:g} and {last:g}.",
        )


def _unscored_folds(held_out: Subgroups) -> Iterator[Finding]:
    unscored = [part.subgroup or "blank" for part in held_out.parts if part.leader.scores.value is None]
    if unscored and len(unscored) < len(held_out.parts):
        yield noted(
            "unscored-folds",
            f"The mean leaves out {len(unscored)} of the {len(held_out.parts)} values of {held_out.column}, "
            f"whose bags define no {held_out.whole.metric.title}: {joined(unscored)}.",
        )


def _small_folds(held_out: Subgroups) -> Iterator[Finding]:
    sizes = {part: part.leader.scores.bags for part in held_out.parts if part.leader.scores.value is not None}
    small = [
        f"{part.subgroup or 'blank'} ({counted(n, 'bag')})" for part, n in sizes.items() if n < _FEW_BAGS
    ]
    if small and len(small) < len(sizes):
        yield warned(
            "small-folds",
            f"Each value of {held_out.column} counts equally in the mean, which is less sure for the small "
            f"ones: {joined(small)}. Merge them in your table, or leave them out with --where.",
        )

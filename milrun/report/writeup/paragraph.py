"""A paragraph of methods that says what a sweep really did, with the references that it cites."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from milrun.core.metrics import METRICS
from milrun.evaluation import procedures
from milrun.evaluation.procedures import Procedure, Reference, named_together
from milrun.methods.registry import METHODS
from milrun.report.comparison.across_targets import AcrossTargets
from milrun.report.comparison.locked import threshold_text
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_sweep import ScoredSweep
from milrun.report.wording import (
    WHY_OPTIMISTIC,
    bags_text,
    counted,
    differing,
    joined,
    leaks_of,
    values_of,
    versions_of,
    was_tuned,
)
from milrun.report.writeup.cohort import describe_targets, exclusions_text

_PREPARATIONS = {
    "where": "Only bags or instances with {} were kept.",
    "matrix": "The features were read from the matrix {}.",
    "compensate": "Channels were compensated for spillover.",
    "transform": "Features were transformed by {}.",
    "neighbours": "Each instance was also given the mean features of its {} nearest neighbours in space.",
}


class MethodsText(NamedTuple):
    text: str  # A line for each paragraph.
    references: list[str]


class _Citations:
    """The sources that a text has cited so far."""

    def __init__(self) -> None:
        self._sources: dict[str, list[Reference]] = {}  # By the words that cite them.

    def __call__(self, used: Procedure | Iterable[Procedure]) -> str:
        """Name one procedure or several, followed by their sources."""
        each = [used] if isinstance(used, Procedure) else list(used)
        names = named_together(each)
        sources = list(dict.fromkeys(source for procedure in each for source in procedure.references))
        if not sources:
            return names
        citation = f" ({'; '.join(source.short for source in sources)})"
        self._sources[citation] = sources
        return names + citation

    def finish(self, text: str) -> MethodsText:
        """Keep each citation at its first mention only, and list the references of those in the text."""
        cited = [citation for citation in self._sources if citation in text]
        for citation in cited:
            before, first, after = text.partition(citation)
            text = before + first + after.replace(citation, "")
        return MethodsText(
            text, sorted({source.full for citation in cited for source in self._sources[citation]})
        )


def describe_methods(scored: ScoredSweep) -> MethodsText:
    """Describe a sweep in a paragraph. Several studies each get one, and a last one says what they share."""
    cite, targets = _Citations(), scored.across_targets
    studies = [
        list(dict.fromkeys(_study(ranking, cite, among_targets=bool(targets)))) for ranking in scored.rankings
    ]
    shared = [sentence for sentence in studies[0] if all(sentence in study for study in studies)]
    ending = list(_whole_sweep(scored, cite))
    if targets:
        paragraphs = [[*_targets(targets), *_merged(targets, studies), *ending]]
    elif len(studies) == 1:
        paragraphs = [[*_data(scored.rankings[0]), *shared, *ending]]
    else:
        paragraphs = [
            [*_data(ranking), *(sentence for sentence in study if sentence not in shared)]
            for ranking, study in zip(scored.rankings, studies, strict=True)
        ]
        paragraphs.append(["What follows holds for all these studies.", *shared, *ending])
    return cite.finish("\n".join(" ".join(sentences) for sentences in paragraphs))


def _merged(targets: AcrossTargets, studies: list[list[str]]) -> Iterator[str]:
    """Yield each sentence of the targets' studies once. One that holds for only some targets names them."""
    names = [targets.name_of(ranking) for ranking in targets.rankings]
    in_turn = (sentence for sentences in zip_longest(*studies) for sentence in sentences if sentence)
    for sentence in dict.fromkeys(in_turn):
        holders = [name for name, study in zip(names, studies, strict=True) if sentence in study]
        others = [name for name in names if name not in holders]
        if not others:
            yield sentence
        elif len(holders) <= len(others):
            yield f"{sentence.removesuffix('.')}, for {joined(holders, None)} only."
        else:
            yield f"{sentence.removesuffix('.')}, except for {joined(others, None)}."


def _study(ranking: Ranking, cite: _Citations, *, among_targets: bool) -> Iterator[str]:
    """Yield the sentences on what was done with one ranking's data."""
    yield from _preparation(ranking)
    yield from _models(ranking, cite)
    yield from _covariates(ranking, cite)
    yield from _splits(ranking)
    yield from _scoring(ranking, cite)
    if ranking.tests and (ranking.n_pairs > 1 or not among_targets):  # Targets share a sentence on chance.
        yield from _against_the_best(ranking, cite)
    for topic in (_further_tests, _survival, _locked):
        yield from topic(ranking, cite)


def _data(ranking: Ranking) -> Iterator[str]:
    data, about = ranking.data, ranking.about
    bags = bags_text(data, about, len(data.ids), len(set(data.groups or ())))
    counting = f", counted by {about.group_column or 'group'}" if data.groups else ""
    positive = f", and '{data.classes[1]}' was the positive class" if len(data.classes) == 2 else ""
    target = f"{ranking.target_text}: {describe_targets(ranking)}{counting}{positive}"
    yield f"The data ({ranking.source}) had {bags}. The target was {target}."
    if data.ordered:
        yield f"Its classes were learnt as grades, in the order {', '.join(data.classes)}."
    if exclusions := exclusions_text(about.left_out):
        yield f"These were left out: {exclusions}."
    if about.pool_column and about.unpooled_bags:
        yield f"The instances of {about.unpooled_bags:,} bags were pooled by {about.pool_column}."
    for name, features in {run.data.name: run.data for run in ranking.runs}.items():
        holder = f"In {ranking.sources[name]}, the bags" if len(ranking.sources) > 1 else "The bags"
        instances = counted(sum(features.sizes), "instance")
        yield f"{holder} held {instances} of {counted(features.features, 'feature')}."


def _targets(targets: AcrossTargets) -> Iterator[str]:
    first, rankings = targets.rankings[0], targets.rankings
    bags = {bag for ranking in rankings for bag in ranking.data.ids}
    groups = {group for ranking in rankings for group in ranking.data.groups or ()}
    described = dict.fromkeys(f"{ranking.target_name} ({describe_targets(ranking)})" for ranking in rankings)
    yield f"The data ({first.source}) had {bags_text(first.data, first.about, len(bags), len(groups))}."
    yield f"The targets were {joined(list(described), None)}, each studied on the bags that had it."


def _preparation(ranking: Ranking) -> Iterator[str]:
    for option, sentence in _PREPARATIONS.items():
        if value := ranking.data.spec.get(option):
            yield sentence.format(joined(value, None) if isinstance(value, list) else value)
    for run in ranking.runs:
        if filling := run.settings[0].params.get("impute"):
            yield f"A feature's missing values were filled with its {filling} in the training bags."


def _models(ranking: Ranking, cite: _Citations) -> Iterator[str]:
    rows = [row for row in ranking.rows if row.run.inputs != "covariates"]
    names = {row.run.model: row.model for row in rows}
    described = [
        f"{name}, {cite(_model_source(model))}" if model in METHODS else name for model, name in names.items()
    ]
    if described:
        yield f"The {'models were' if described[1:] else 'model was'} {'; '.join(described)}."
    for row in rows:
        if was_tuned(row.run):
            varied = joined(differing([values_of(setting) for setting in row.run.settings]), None)
            metric = METRICS[row.run.metric].title if row.run.metric in METRICS else row.run.metric
            yield (
                f"For {row.model}, {varied} {'were' if ' and ' in varied else 'was'} chosen among "
                f"{len(row.run.settings)} settings by the {metric}, in a cross-validation within each "
                "training set."
            )
    if leaks := leaks_of(ranking.runs):
        yield from leaks
    elif not ranking.leader.run.locked:
        yield "All that was learnt, including any scaling and threshold, came from the training bags alone."
    if any(row.optimistic for row in rows):
        yield WHY_OPTIMISTIC


def _model_source(model: str) -> Procedure:
    entry = METHODS[model]
    references = (Reference(*entry.source),) if entry.source else ()
    return Procedure(entry.summary[0].lower() + entry.summary[1:], references)


def _covariates(ranking: Ranking, cite: _Citations) -> Iterator[str]:
    if not ranking.about.covariates:
        return
    yield (
        f"The covariates were {joined(list(ranking.about.covariates), None)}. Within each training set, "
        "their numbers were standardised, with a gap filled by the mean and marked, their categories were "
        "one-hot encoded, and a ridge-penalised regression was fitted to them."
    )
    if any(run.inputs == "both" for run in ranking.runs):
        yield (
            "That regression was combined with each model's inner cross-validated scores by "
            f"{cite(procedures.STACKING)}."
        )


def _splits(ranking: Ranking) -> Iterator[str]:
    validation, about, tested = ranking.validation, ranking.about, ranking.baseline.scores
    repeated = f", repeated {validation.repeats} times" if validation.repeats > 1 else ""
    test_set = bags_text(ranking.data, about, tested.bags, tested.units)
    if locked := ranking.leader.run.locked:
        groups = f" in {counted(locked.groups, 'group')}" if locked.groups else ""
        source = f" (the data set {locked.trained_on})" if locked.trained_on else ""
        yield (
            f"The model had been trained on {counted(locked.bags, 'bag')}{groups}{source}, and was "
            "applied unchanged."
        )
        return
    yield {
        "k-fold": (
            f"Models were assessed by stratified {validation.folds}-fold cross-validation{repeated}, "
            f"with seed {validation.seed}."
        ),
        "file": f"Models were assessed on {counted(validation.folds, 'supplied fold')}{repeated}.",
        "leave-one-out": (
            f"Models were assessed by leaving out one {'group' if validation.grouped else 'bag'} at a time."
        ),
        "by-column": f"Each of the {validation.folds} values of {validation.column} was held out in turn.",
        "test-set": f"Models were assessed on a fixed test set of {test_set}, and trained on the others.",
    }[validation.kind]
    if ranking.data.groups:
        yield (
            f"The bags of one {about.group_column or 'group'} were never in both a training and a test set."
        )
    if len(ranking.sources) > 1:
        yield "The feature sets had the same bags and splits, and were compared pair by pair."


def _scoring(ranking: Ranking, cite: _Citations) -> Iterator[str]:
    metric, validation = ranking.metric, ranking.validation
    name = cite(procedures.METRIC_SOURCES.get(metric.name, Procedure(f"the {metric.title}")))
    if validation.column:
        name += f", as the mean over the values of {validation.column} that had one"
    elif ranking.baseline.predictions.cross_validated:
        name += (
            ", on pairs within a fold" if metric.within_folds else ", pooled over the held-out predictions"
        )
        name += ", and averaged over the repeats" if validation.repeats > 1 else ""
    yield f"The main score was {name}."
    if estimates := [row.scores.estimate for row in ranking.rows if row.scores.estimate]:
        unit = (
            f", with each {ranking.about.group_column or 'group'} as one unit" if ranking.data.groups else ""
        )
        yield (
            f"The 95% interval of the {metric.title} was "
            f"{cite(found.procedure for found in estimates)}{unit}."
        )


def _against_the_best(ranking: Ranking, cite: _Citations) -> Iterator[str]:
    rivals, constant = ranking.test_procedures
    if not rivals:
        yield f"The model was compared with a constant answer by {cite(constant)}, two-sided at the 5% level."
        return
    if set(rivals) == {constant}:
        yield f"The best model was compared with every other and with a constant answer by {cite(constant)}."
    else:
        yield f"The best model was compared with every other by {cite(rivals)}."
        yield f"It was compared with a constant answer by {cite(constant)}."
    pairs = f"all {ranking.n_pairs:,} pairs"
    yield f"These tests were two-sided at the 5% level, after {cite(procedures.HOLM)} for {pairs}."


def _further_tests(ranking: Ranking, cite: _Citations) -> Iterator[str]:
    if ranking.additions:
        tests = cite(test.paired.procedure for test in ranking.additions.values())
        holm = f", and {cite(procedures.HOLM)} for the {len(ranking.additions)} combinations"
        yield (
            "What the instances add was the score of the combination less that of the covariates alone, "
            f"tested by {tests}{holm if len(ranking.additions) > 1 else ''}."
        )
    if shuffles := max(len(run.permuted) for run in ranking.runs):
        between = f" between groups ({ranking.about.group_column})" if ranking.data.groups else ""
        yield (
            f"For a {cite(procedures.PERMUTATION)}, the whole procedure was repeated {shuffles:,} "
            f"times on targets shuffled{between}."
        )


def _survival(ranking: Ranking, cite: _Citations) -> Iterator[str]:
    if ranking.hazard_ratios:
        regression = cite(found.procedure for found in ranking.hazard_ratios.values())
        adjusted = ", adjusted for the covariates," if any(map(ranking.is_adjusted, ranking.rows)) else ""
        yield (
            f"Hazard ratios for one standard deviation of the held-out risk{adjusted} came from {regression}."
        )
        log_rank = ranking.leader.predictions.corrected(procedures.LOG_RANK_TEST)
        yield (
            "Risk groups were cut at the median risk of the training bags, drawn by "
            f"{cite(procedures.KAPLAN_MEIER)} and compared by the {cite(log_rank)}."
        )
    if any(ranking.timed_aucs.values()):
        yield f"The AUC at time {ranking.options.at:g} was {cite(procedures.METRIC_SOURCES['auc-at'])}."


def _locked(ranking: Ranking, cite: _Citations) -> Iterator[str]:
    if (locked := ranking.locked_scores) is None:
        return
    yield (
        f"Sensitivity, specificity and predictive values were taken at {threshold_text(locked.model)}, "
        f"each with {cite(rate.procedure for rate in locked.rates.values())}."
    )
    if locked.probabilities is not None:
        used = (procedures.BRIER, procedures.CALIBRATION_LINE, procedures.DECISION_CURVE)
        yield f"Probabilities were assessed by {joined([cite(procedure) for procedure in used])}."


def _whole_sweep(scored: ScoredSweep, cite: _Citations) -> Iterator[str]:
    if targets := scored.across_targets:
        tests = cite(found.procedure for found in targets.discoveries.values())
        yield (
            f"Each result was compared with chance by {tests}, and the {len(targets.discoveries):,} "
            f"p-values were adjusted for {cite(procedures.BENJAMINI_HOCHBERG)}."
        )
        if targets.summaries:
            yield (
                f"Taken as labels of one bag, the targets were scored by {cite(procedures.LABEL_RANKING)}."
            )
    if scored.across_data and (ranks := scored.across_data.ranks):
        yield f"Across the data sets, the models' ranks were compared by {cite(ranks.procedure)}."
    yield f"The analysis used {joined(versions_of(scored.sweep.runs), None)}."

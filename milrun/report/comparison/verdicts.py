"""What a ranking shows, in plain words."""

from milrun.evaluation.limits import LEVEL
from milrun.report.comparison.locked import locked_verdict
from milrun.report.comparison.ranking import Contrast, Ranking
from milrun.report.comparison.scored_run import Scored, ScoredRun
from milrun.report.comparison.subgroups import Subgroups
from milrun.report.scales import gap_text, in_words, interval_text, p_clause, ratio, shown, span_text
from milrun.report.wording import UNNAMED_TARGET, counted, joined

_MOST_NAMED = 6  # Among more rows, only each entrant's best is named.


def verdict(ranking: Ranking, held_out: Subgroups | None) -> str:
    """Answer the study's questions. `held_out` has the score of each value that `--folds-by` held out."""
    leader = ranking.leader
    if leader.scores.value is None:
        remedy = (
            "Use fewer, larger folds" if ranking.metric.within_folds else "Choose another with `--metric`"
        )
        return (
            f"There is no verdict, as there is no {ranking.metric.title}: "
            f"{ranking.target.unscorable}. {remedy}."
        )
    if ranking.shows_artefact:
        return (
            "There is no verdict. These scores cannot be told from an artefact of leave-one-out, which takes "
            "the training bags away from each held-out label. Use stratified folds: `--folds 5`."
        )
    if leader.below_chance:
        return f"{_headline(ranking)} That is far below chance, so there is no verdict."
    sentences = _what_instances_add(ranking) if ranking.additions else _who_leads(ranking)
    sentences += _shuffles(ranking) + _hazard(ranking)
    if held_out:
        sentences += _spread(held_out)
    if locked := ranking.locked_scores:
        sentences.append(locked_verdict(locked))
    if leader.optimistic:
        sentences.append("The best score is optimistic, as the best cell of an untuned grid.")
    if leader.run.leaks:
        sentences.append("The best run's settings let test bags in, so its score is no fair estimate.")
    return " ".join(sentences)


def _for_target(ranking: Ranking) -> str:
    return "" if ranking.target_name == UNNAMED_TARGET else f" for {ranking.target_text}"


def _score_text(ranking: Ranking, row: Scored) -> str:
    text = in_words(ranking.metric, row.scores.value)
    return (
        f"{text} (95% CI {interval_text(ranking.metric, row.scores.interval)})"
        if row.scores.interval
        else text
    )


def _level_with_leader(ranking: Ranking) -> list[ScoredRun]:
    return [row for row, place in ranking.places.items() if place == 1 and row is not ranking.leader]


def _headline(ranking: Ranking) -> str:
    leader, metric, level = ranking.leader, ranking.metric, _level_with_leader(ranking)
    score = _score_text(ranking, leader)
    if len(ranking.rows) == 1:
        name = leader.name
        if locked := leader.run.locked:
            name = f"the saved {name}" + (f" ({locked.file})" if locked.file else "")
        return f"The {metric.title} of {name}{_for_target(ranking)} is {score}."
    best = (
        f"the {'highest' if metric.greater_is_better else 'lowest'} "
        f"{metric.title}{_for_target(ranking)}, {score}"
    )
    if not level:
        return f"{leader.name} has {best}."
    others = joined([row.name for row in level], 3)
    if all((row.predictions.predicted == leader.predictions.predicted).all() for row in level):
        others += "; they predict alike"
    return f"{leader.name} shares {best}, with {others}."


def _who_leads(ranking: Ranking) -> list[str]:
    behind = [row for row, place in ranking.places.items() if place > 1 and not row.below_chance]
    tilted = [
        row for row in behind if ranking.leaves_one_out and row.scores.merit < ranking.baseline.scores.merit
    ]
    sentences = [_headline(ranking), *_leads(ranking, [row for row in behind if row not in tilted])]
    sentences.append(_against_baseline(ranking))
    if tilted:
        names = joined([row.name for row in tilted], 3)
        sentences.append(
            f"It is not judged against {names}: leave-one-out alone can put a score below a constant's."
        )
    return sentences


def _leads(ranking: Ranking, behind: list[ScoredRun]) -> list[str]:
    named = behind
    if len(ranking.rows) > _MOST_NAMED:
        named = [row for row in behind if row in ranking.best_of_each_entrant]
    sentences = []
    if beaten := [row for row in named if ranking.tests[row].is_better]:
        sentences.append(f"It is better than {_margins(ranking, beaten)}: more than noise explains.")
    if close := [row for row in named if not ranking.tests[row].is_better]:
        sentences.append(f"Its lead over {_margins(ranking, close)} could be noise.")
    if unnamed := [row for row in behind if row not in named]:
        n_beaten = sum(ranking.tests[row].is_better for row in unnamed)
        others = counted(len(unnamed), "other setting")
        sentences.append(f"Of {others}, it beats {n_beaten or 'none'} by more than noise.")
    return sentences


def _margins(ranking: Ranking, rows: list[ScoredRun]) -> str:
    return joined([f"{row.name} ({_margin(ranking, row)})" for row in rows], _MOST_NAMED)


def _margin(ranking: Ranking, row: Scored) -> str:
    gap = gap_text(ranking.metric, ranking.leader.scores.merit - row.scores.merit)
    return f"by {gap}, {_corrected_p(ranking.tests[row])}"


def _corrected_p(test: Contrast) -> str:
    """Give the corrected p, and say so if the correction is why it disagrees with the interval."""
    decisive = test.paired.p < LEVEL <= test.adjusted
    return p_clause(test.adjusted) + (" after Holm's correction" if decisive else "")


def _against_baseline(ranking: Ranking) -> str:
    baseline, metric = ranking.baseline, ranking.metric
    guess = (
        f"the {in_words(metric, baseline.scores.value)} of "
        f"{metric.guess(ranking.target, ranking.data.classes)}"
    )
    if ranking.leader.scores.merit <= baseline.scores.merit:
        return f"It does no better than {guess}."
    if ranking.tests[baseline].is_better:
        return f"It beats {guess} ({_margin(ranking, baseline)})."
    return f"Its lead over {guess} could be noise ({_margin(ranking, baseline)})."


def _what_instances_add(ranking: Ranking) -> list[str]:
    """Judge by the best model that beats the covariates, or if none does by the best of all."""
    tests, metric = ranking.additions, ranking.metric
    row, test = next(
        ((row, test) for row, test in tests.items() if test.is_better), next(iter(tests.items()))
    )
    covariates = joined(list(ranking.about.covariates))
    if test.is_better:
        answer = f"The instances add to the covariates ({covariates})"
    elif test.adjusted < LEVEL:
        answer = f"The instances do not add to the covariates ({covariates}), and lower their score"
    else:
        answer = f"There is no evidence that the instances add to the covariates ({covariates})"
    change = shown(metric, test.value).text + (" points" if metric.unit == "percent" else "")
    interval = f"95% CI {interval_text(metric, test.bounds)}, " if test.bounds else ""
    alone = ranking.best_with("covariates")
    assert alone is not None
    sentences = [
        f"{answer}.",
        f"The {metric.title}{_for_target(ranking)} is {_score_text(ranking, alone)} with the covariates "
        f"alone, and {in_words(metric, row.scores.value)} with {row.name}: a change of {change} "
        f"({interval}{_corrected_p(test)}).",
    ]
    if instances := ranking.best_with("instances"):
        sentences.append(f"On the instances alone, {instances.name} has {_score_text(ranking, instances)}.")
    rivals = [row for row in tests if ranking.places[row] > 1]
    if rivals and ranking.leader in tests:
        sentences += [f"The best combination is {ranking.leader.name}.", *_leads(ranking, rivals)]
    return sentences


def _hazard(ranking: Ranking) -> list[str]:
    """Give the hazard ratio of the best risk from the instances alone, or else from both inputs."""
    row = ranking.best_with("instances") or ranking.best_with("both")
    if row is None or (found := ranking.hazard_ratios.get(row)) is None:
        return []
    adjusted = f", adjusted for {joined(list(ranking.about.covariates))}" if ranking.is_adjusted(row) else ""
    return [
        f"One standard deviation of the held-out risk from {row.name} has a hazard ratio of "
        f"{ratio(found.value).text} (95% CI {span_text(ratio, found.bounds)}, "
        f"{p_clause(found.p)}){adjusted}."
    ]


def _shuffles(ranking: Ranking) -> list[str]:
    row = next((row for row in ranking.places if row.run.inputs != "covariates"), ranking.leader)
    if (p := row.p_permutation) is None:
        return []
    refits = f"{counted(len(row.run.permuted), 'refit')} on shuffled targets"
    if p < LEVEL:
        return [f"{row.name} does better than {refits} ({p_clause(p)})."]
    too_few = (
        f", which are too few to give a p below {LEVEL}" if (len(row.run.permuted) + 1) * LEVEL <= 1 else ""
    )
    return [f"The score of {row.name} cannot be told from those of {refits}{too_few} ({p_clause(p)})."]


def _spread(held_out: Subgroups) -> list[str]:
    """Give the range of the leader's scores over the values that were held out."""
    whole = held_out.whole
    position = whole.rows.index(whole.leader)
    values = {part.subgroup or "blank": part.rows[position].scores.value for part in held_out.parts}
    known = sorted((value, name) for name, value in values.items() if value is not None)
    if len(known) < 2:
        return []
    low, high = (f"{in_words(whole.metric, value)} ({name})" for value, name in (known[0], known[-1]))
    return [
        f"Scores are means over {len(known)} values of {held_out.column}, each held out in turn; those of "
        f"{whole.leader.name} run from {low} to {high}."
    ]

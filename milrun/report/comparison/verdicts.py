"""What a ranking shows, in plain words."""

from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.scales import gap_text, in_words, interval_text
from milrun.report.wording import counted, listed, p_clause

_MOST_NAMED = 6  # Among more rows, only each model's best run is named.
_ORDER_ONLY = ("auc", "average-precision", "spearman", "c-index")  # Every constant scores the same by these.


def verdict(ranking: Ranking) -> str:
    leader = ranking.leader
    if leader.scores.value is None:
        return f"There is no verdict: {_why_no_score(ranking)}"
    if ranking.shows_artefact:
        return (
            "There is no verdict. These scores cannot be told from an artefact of leave-one-out, which takes "
            "the training bags away from each held-out label. Use stratified folds: `--folds 5`."
        )
    others = [row for row in ranking.places if row is not leader]
    level = [row for row in others if row.scores.merit == leader.scores.merit]
    sentences = [_headline(ranking, level)]
    if leader.below_chance:
        return f"{sentences[0]} That is far below chance, so there is no verdict."
    behind = [row for row in others if row not in level and not row.below_chance]
    tilted = [
        row for row in behind if ranking.leaves_one_out and row.scores.merit < ranking.baseline.scores.merit
    ]
    sentences += _leads(ranking, [row for row in behind if row not in tilted])
    sentences.append(_against_baseline(ranking))
    if tilted:
        names = listed([row.short_name for row in tilted], 3)
        sentences.append(
            f"It is not judged against {names}: leave-one-out alone can put a score below a constant's."
        )
    if leader.optimistic:
        sentences.append("Its score is optimistic, as the best cell of an untuned grid.")
    if leader.leaks:
        sentences.append("Its settings let test bags in, so its score is no fair estimate.")
    return " ".join(sentences)


def _why_no_score(ranking: Ranking) -> str:
    if ranking.data.task == "survival":
        return "no test fold has an event that another of its bags outlives. Use fewer, larger folds."
    alike = "are of one class" if ranking.data.classes else "have the same number"
    return f"the tested bags {alike}, so they have no {ranking.metric.title}. Choose another with `--metric`."


def _headline(ranking: Ranking, level: list[ScoredRun]) -> str:
    leader, metric = ranking.leader, ranking.metric
    score = in_words(metric, leader.scores.value)
    if metric.name != "accuracy" and leader.scores.interval:
        score += f" (95% CI {interval_text(metric, leader.scores.interval)})"
    if len(ranking.ranked) == 1:
        if metric.name == "accuracy":
            return f"{leader.short_name} scores {score}."
        return f"The {metric.title} of {leader.short_name} is {score}."
    best = f"the {'highest' if metric.greater_is_better else 'lowest'} {metric.title}, {score}"
    if not level:
        return f"{leader.short_name} has {best}."
    others = listed([row.short_name for row in level], 3)
    if all((row.predictions.predicted == leader.predictions.predicted).all() for row in level):
        others += "; they predict alike"
    return f"{leader.short_name} shares {best}, with {others}."


def _leads(ranking: Ranking, behind: list[ScoredRun]) -> list[str]:
    named = behind
    if len(ranking.ranked) > _MOST_NAMED:
        named = [row for row in behind if row in ranking.best_of_each_model]
    sentences = []
    if beaten := [row for row in named if ranking.tests[row].significant]:
        sentences.append(f"It is better than {_margins(ranking, beaten)}: more than noise explains.")
    if close := [row for row in named if not ranking.tests[row].significant]:
        sentences.append(f"Its lead over {_margins(ranking, close)} could be noise.")
    if unnamed := [row for row in behind if row not in named]:
        n_beaten = sum(ranking.tests[row].significant for row in unnamed)
        others = counted(len(unnamed), "other setting")
        sentences.append(f"Of {others}, it beats {n_beaten or 'none'} by more than noise.")
    return sentences


def _margins(ranking: Ranking, rows: list[ScoredRun]) -> str:
    return listed([f"{row.short_name} ({_margin(ranking, row)})" for row in rows], _MOST_NAMED)


def _margin(ranking: Ranking, row: ScoredRun) -> str:
    gap = gap_text(ranking.metric, ranking.leader.scores.merit - row.scores.merit)
    return f"by {gap}, {p_clause(ranking.tests[row].adjusted)}"


def _against_baseline(ranking: Ranking) -> str:
    baseline, metric = ranking.baseline, ranking.metric
    if metric.name in _ORDER_ONLY:
        source = "chance"
    elif ranking.data.classes:
        source = f"always answering '{ranking.data.classes[baseline.predictions.predicted[0]]}'"
    else:
        source = f"always answering the {'median' if metric.name == 'mae' else 'mean'}"
    guess = f"the {in_words(metric, baseline.scores.value)} of {source}"
    if ranking.leader.scores.merit <= baseline.scores.merit:
        return f"It does no better than {guess}."
    if ranking.tests[baseline].significant:
        return f"It beats {guess} ({_margin(ranking, baseline)})."
    return f"Its lead over {guess} could be noise ({_margin(ranking, baseline)})."

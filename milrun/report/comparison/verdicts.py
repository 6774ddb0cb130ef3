"""What a contest shows, in plain words."""

from milrun.report.comparison.contests import Contest, Entrant
from milrun.report.wording import TUNED, counted, listed, p_clause

_MOST_NAMED = 6  # In a larger field, only each model's best run is named.


def verdict(contest: Contest) -> list[str]:
    leader = contest.leader
    rivals = (contest.ranked if len(contest.ranked) <= _MOST_NAMED else contest.finalists)[1:]
    level = [rival for rival in contest.ranked[1:] if rival.scores.correct == leader.scores.correct]
    behind = [rival for rival in rivals if rival not in level]
    sentences = [_headline(contest, level)]
    if beaten := [rival for rival in behind if contest.duels[rival].won]:
        sentences.append(f"It is better than {_margins(contest, beaten)}: more than noise explains.")
    if close := [rival for rival in behind if not contest.duels[rival].won]:
        sentences.append(f"Its lead over {_margins(contest, close)} could be noise.")
    if unnamed := [rival for rival in contest.ranked[1:] if rival not in behind and rival not in level]:
        won = sum(contest.duels[rival].won for rival in unnamed)
        others = counted(len(unnamed), "other setting")
        sentences.append(f"Of {others}, it beats {won or 'none'} by more than noise.")
    sentences.append(_against_baseline(contest))
    if leader.optimistic:
        sentences.append("Its score is optimistic, as the best cell of an untuned grid.")
    if leader.leaks:
        sentences.append("Its settings let test bags in, so its score is no fair estimate.")
    return sentences


def _headline(contest: Contest, level: list[Entrant]) -> str:
    leader = contest.leader
    name, accuracy = _name(contest, leader), f"{100 * leader.scores.accuracy:.1f}%"
    if len(contest.ranked) == 1:
        return f"{name} scores {accuracy}."
    if not level:
        return f"{name} has the highest accuracy, {accuracy}."
    same = all((rival.predictions.predicted == leader.predictions.predicted).all() for rival in level)
    others = listed([_name(contest, rival) for rival in level], 3)
    return f"{name} shares the highest accuracy, {accuracy}, with {others}{'; they predict alike' * same}."


def _name(contest: Contest, entrant: Entrant) -> str:
    alone = sum(other.model == entrant.model for other in contest.ranked) == 1
    return entrant.model if alone and entrant.setting == TUNED else entrant.name


def _margins(contest: Contest, rivals: list[Entrant]) -> str:
    return listed([f"{_name(contest, rival)} ({_gap(contest, rival)})" for rival in rivals], _MOST_NAMED)


def _gap(contest: Contest, rival: Entrant) -> str:
    points = 100 * (contest.leader.scores.accuracy - rival.scores.accuracy)
    return f"by {points:.{1 if points >= 0.05 else 2}f} points, {p_clause(contest.duels[rival].adjusted)}"


def _against_baseline(contest: Contest) -> str:
    baseline = contest.baseline
    label = contest.data.classes[baseline.predictions.predicted[0]]
    guess = f"the {100 * baseline.scores.accuracy:.1f}% of always answering '{label}'"
    if contest.leader.scores.correct <= baseline.scores.correct:
        return f"It does no better than {guess}."
    if contest.duels[baseline].won:
        return f"It beats {guess} ({_gap(contest, baseline)})."
    return f"Its lead over {guess} could be noise ({_gap(contest, baseline)})."

"""What a contest shows, in plain words."""

from milrun.report.contests import Contest, Entrant
from milrun.report.wording import listed, p_clause


def verdict(contest: Contest) -> list[str]:
    leader, rivals = contest.leader, contest.ranked[1:]
    level = [rival for rival in rivals if rival.scores.correct == leader.scores.correct]
    behind = rivals[len(level) :]
    accuracy = f"{100 * leader.scores.accuracy:.1f}%"
    if not rivals:
        sentences = [f"{leader.name} scores {accuracy}."]
    elif level:
        names = listed([entrant.name for entrant in [leader, *level]], 4)
        sentences = [f"{names} tie for the highest accuracy, {accuracy}."]
        if all((rival.predictions.predicted == leader.predictions.predicted).all() for rival in level):
            sentences[0] += " Their predictions are identical."
    else:
        sentences = [f"{leader.name} has the highest accuracy, {accuracy}."]
    subject = leader.name if level else "It"
    if beaten := [rival for rival in behind if contest.duels[rival].won]:
        sentences.append(f"{subject} is better than {_margins(contest, beaten)}: more than noise explains.")
    if close := [rival for rival in behind if not contest.duels[rival].won]:
        owner = f"The lead of {leader.name}" if level else "Its lead"
        sentences.append(f"{owner} over {_margins(contest, close)} could be noise.")
    sentences.append(_against_baseline(contest))
    if leader.optimistic:
        sentences.append(f"The {accuracy} is optimistic: it is the best cell of an untuned grid.")
    if leader.leaks:
        sentences.append(f"Test bags leaked into {leader.name}, so its score is no fair estimate.")
    return sentences


def _margins(contest: Contest, rivals: list[Entrant]) -> str:
    def margin(rival: Entrant) -> str:
        setting = f" with {rival.setting}" if rival.setting not in ("", "tuned") else ""
        both = rival.setting == "tuned" and sum(e.model == rival.model for e in contest.ranked) > 1
        return f"{'tuned ' * both}{rival.model}{setting} ({_gap(contest, rival)})"

    return listed([margin(rival) for rival in rivals], 5)


def _gap(contest: Contest, rival: Entrant) -> str:
    points = 100 * (contest.leader.scores.accuracy - rival.scores.accuracy)
    return f"{points:.{1 if points >= 0.05 else 2}f} points, {p_clause(contest.duels[rival].adjusted)}"


def _against_baseline(contest: Contest) -> str:
    baseline = contest.baseline
    label = contest.data.classes[baseline.predictions.predicted[0]]
    guess = f"always answering '{label}', which scores {100 * baseline.scores.accuracy:.1f}%"
    if contest.leader.scores.correct <= baseline.scores.correct:
        return f"No model does better than {guess}."
    if contest.duels[baseline].won:
        return f"It beats {guess} ({_gap(contest, baseline)})."
    return f"No model is clearly better than {guess} ({_gap(contest, baseline)})."

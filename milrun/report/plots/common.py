"""What the plots of a ranking share: which runs they draw, in what colour, and with what caveats."""

from collections.abc import Collection, Sequence
from typing import Any

from matplotlib.figure import Figure

from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.plots.style import COLOURS, paragraph, retitle
from milrun.report.wording import WHY_OPTIMISTIC, leaks_of

_DASHES = ("-", "--", "-.")


def best_runs(ranking: Ranking, models: Collection[str]) -> list[ScoredRun]:
    """Pick each entrant's best row, best first: of these models, or of all if none is named."""
    return [row for row in ranking.best_of_each_entrant if not models or row.run.model in models]


def drawn_runs(ranking: Ranking, models: Collection[str]) -> list[ScoredRun]:
    """Pick the rows that get a curve or a panel. With covariates, that is the best for each of the inputs."""
    rows = best_runs(ranking, models)
    if models or not ranking.about.covariates:
        return rows
    return [row for row in rows if row is ranking.best_with(row.run.inputs)]


def line_style(ranking: Ranking, row: ScoredRun) -> dict[str, Any]:
    """Give an entrant's colour and dashes. They follow the config's order, so they are alike in all plots."""
    entrants = list(dict.fromkeys(other.entrant for other in ranking.rows))
    turn, colour = divmod(entrants.index(row.entrant), len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[turn % len(_DASHES)]}


def footnote(
    figure: Figure, rankings: Sequence[Ranking], rows: Sequence[ScoredRun], explanation: str = ""
) -> None:
    """Write the figure's caveats under it, as it may be printed apart from its report."""
    sentences = [explanation, *leaks_of(row.run for row in rows)]
    if any(row.optimistic for row in rows):
        sentences.append(WHY_OPTIMISTIC)
    if any(ranking.shows_artefact for ranking in rankings):
        sentences.append("These scores cannot be told from an artefact of leave-one-out.")
    if text := paragraph(" ".join(filter(None, sentences)), int(16 * figure.get_figwidth())):
        figure.supxlabel(text, size=7.5, color="#555", x=0.01, ha="left")
        figure.set_figheight(figure.get_figheight() + 0.13 * len(text.splitlines()))


def positive_note(rankings: Sequence[Ranking]) -> str:
    """Say which class the scores of two-class targets rise with, if they all agree on it."""
    classes = {tuple(ranking.data.classes[1:]) for ranking in rankings}
    if len(classes) > 1 or len(rankings[0].data.classes) != 2:
        return ""
    return f"The positive class is '{rankings[0].data.classes[1]}'."


def head_panels(figure: Figure, drawn: Sequence[tuple[Ranking, ScoredRun]]) -> list[str]:
    """Give the titles of a panel for each row. If all are of one ranking, its title heads the figure."""
    if len({ranking for ranking, _ in drawn}) > 1:
        return [f"{row.name} on {ranking.title}" for ranking, row in drawn]
    retitle(figure, drawn[0][0].title)
    return [row.name for _, row in drawn]

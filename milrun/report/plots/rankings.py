"""What the plots of a ranking share: which runs they draw, in what colour, and with what caveats."""

from collections.abc import Collection, Sequence
from typing import Any

from matplotlib.figure import Figure

from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.plots.style import COLOURS, paragraph, retitle
from milrun.report.wording import OPTIMISTIC, leaks_of

_DASHES = ("-", "--", "-.")


def drawn_runs(ranking: Ranking, models: Collection[str]) -> list[ScoredRun]:
    """The best run of each of these models, or of every model if none is named. Best first."""
    return [row for row in ranking.best_of_each_model if row.run and (not models or row.run.model in models)]


def line_style(ranking: Ranking, row: ScoredRun) -> dict[str, Any]:
    """By the config's order, so that a model looks the same in every plot."""
    models = list(dict.fromkeys(other.model for other in ranking.scored.values()))
    turn, colour = divmod(models.index(row.model), len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[turn % len(_DASHES)]}


def column_title(ranking: Ranking, role: str, otherwise: str) -> str:
    """The heading of the user's column with this role, if they named it."""
    heading = ranking.data.spec.get(role)
    return heading if isinstance(heading, str) and not heading.lstrip("-").isdigit() else otherwise


def footnote(
    figure: Figure, rankings: Sequence[Ranking], rows: Sequence[ScoredRun], explanation: str = ""
) -> None:
    """A figure may be printed apart from its report, so it carries its own flags."""
    sentences = [explanation, *leaks_of(row.run for row in rows if row.run)]
    if any(row.optimistic for row in rows):
        sentences.append(OPTIMISTIC.partition(". ")[0] + ".")
    if any(ranking.shows_artefact for ranking in rankings):
        sentences.append("These scores cannot be told from an artefact of leave-one-out.")
    if text := paragraph(" ".join(filter(None, sentences)), int(16 * figure.get_figwidth())):
        figure.supxlabel(text, size=7.5, color="#555", x=0.01, ha="left")
        figure.set_figheight(figure.get_figheight() + 0.13 * len(text.splitlines()))


def head_panels(figure: Figure, drawn: Sequence[tuple[Ranking, ScoredRun]]) -> list[str]:
    """Titles for a panel per model. If all are of one ranking, its title heads the figure instead."""
    if len({ranking for ranking, _ in drawn}) > 1:
        return [f"{row.short_name} on {ranking.title}" for ranking, row in drawn]
    retitle(figure, drawn[0][0].title)
    return [row.short_name for _, row in drawn]

"""Everything about one sweep, on one page: each verdict and its figure first, and the details folded away."""

from dataclasses import replace
from itertools import chain

from matplotlib.figure import Figure

from milrun.core.errors import UserError
from milrun.core.findings import texts
from milrun.core.shell import shell_word
from milrun.report.comparison.across_data import AcrossData, across_table, across_verdict
from milrun.report.comparison.across_targets import AcrossTargets, targets_tables
from milrun.report.comparison.details import choices_table, detail_tables
from milrun.report.comparison.mistakes import mistakes_table
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_sweep import ScoredSweep
from milrun.report.comparison.tables import subgroup_table
from milrun.report.document import ranking_tables
from milrun.report.group_size.errors import group_datasets
from milrun.report.group_size.table import draw_groups, group_table
from milrun.report.plots.bag_map import DistanceSource, map_plot
from milrun.report.plots.by_name import PREDICTION_PLOTS
from milrun.report.plots.critical_difference import rank_plot
from milrun.report.plots.parameters import parameter_plot
from milrun.report.plots.scores import scores_plot, subgroups_plot, targets_plot
from milrun.report.provenance import provenance
from milrun.report.render.page import Element, Folded, Picture, Section, Text, render_page
from milrun.store.records import Sweep

_MOST_DRAWN_WHOLE = 2  # Data sets on a quick page.
_SCORES = (
    "The dotted line is what a constant answer scores. The verdict rests on paired tests, and not on "
    "whether intervals overlap."
)
_MAP = (
    "Bags that are near by this distance lie near here, as far as two axes allow (classical scaling). It is "
    "drawn from all bags, and no model sees it."
)


def lay_out_page(scored: ScoredSweep, distances_for: DistanceSource | None, *, quick: bool) -> str:
    """Write the page. The findings follow the first verdict, so that none is read without them."""
    sweep = scored.sweep
    if scored.across_targets:
        sections = [_targets_section(scored, scored.across_targets)]
    else:
        whole = not quick or len(scored.rankings) <= _MOST_DRAWN_WHOLE
        sections = [_across_section(scored.across_data)] if scored.across_data else []
        sections += [_ranking_section(scored, ranking, distances_for, whole) for ranking in scored.rankings]
    lead, *rest = sections[0].elements
    warnings = [Text(f"Warning: {text}", "warning") for text in texts(scored.findings, "warning")]
    sections[0] = Section(sections[0].title, [lead, *warnings, *rest])
    if datasets := group_datasets(sweep):
        sections.append(
            Section("Group size", [element for name in datasets for element in _group_elements(sweep, name)])
        )
    if notes := [Text(text, "note") for text in texts(scored.findings, "note")]:
        sections.append(Section("About the data", notes))
    return render_page(scored.options.title or f"milrun: {sweep.name}", [], [*sections, provenance([sweep])])


def _picture(title: str, figure: Figure | None, caption: str = "") -> list[Element]:
    """Give an element for the figure, or none if it could not be drawn."""
    return [[Picture.of(title, figure, caption)]] if figure else []


def _across_section(across: AcrossData) -> Section:
    diagram = _picture("Critical-difference diagram", rank_plot(across), "Better models are to the left.")
    return Section("Across data sets", [Text(across_verdict(across), "lead"), *diagram, across_table(across)])


def _targets_section(scored: ScoredSweep, across: AcrossTargets) -> Section:
    figure = _picture("Scores of each target", targets_plot(across))
    elements: list[Element] = [Text(scored.verdicts[0], "lead"), *figure, *targets_tables(across)]
    for ranking in across.rankings:
        tables = ranking_tables(ranking)
        tables += [subgroup_table(scored.subgroups[ranking])] if ranking in scored.subgroups else []
        elements.append(Folded(f"More on {across.name_of(ranking)}", [*tables, *detail_tables(ranking)]))
    return Section(across.title, elements)


def _ranking_section(
    scored: ScoredSweep, ranking: Ranking, distances_for: DistanceSource | None, whole: bool
) -> Section:
    """Lay out the verdict, the figure that shows it, the tables, and then any other figures."""
    curves = [
        Picture.of(plot.title, figure, plot.caption)
        for plot in PREDICTION_PLOTS.values()
        if (figure := plot.draw([ranking], ()))
    ]
    figures: list[list[Element]] = [[curves]] if curves else []
    if subgroups := scored.subgroups.get(ranking):
        table, name = subgroup_table(subgroups), f"Scores by {subgroups.column}"
        beside = table if scored.options.by else Folded(f"{name}, as a table", [table])
        figures.insert(0, [*_picture(name, subgroups_plot([subgroups])), beside])
    # Those figures say more than a plot of a lone score, which is then left out.
    if len(ranking.rows) > 1 or not (figures and (subgroups or ranking.leader.run.locked)):
        figures.insert(0, _picture("Scores", scores_plot([ranking]), _SCORES))
    elements = [
        Text(scored.verdict(ranking), "lead"),
        *figures[0],
        *ranking_tables(ranking),
        *chain(*figures[1:]),
    ]
    return Section(ranking.title, [*elements, *_folded_details(scored.sweep, ranking, distances_for, whole)])


def _folded_details(
    sweep: Sweep, ranking: Ranking, distances_for: DistanceSource | None, whole: bool
) -> list[Element]:
    hard_bags: list[Element] = [*mistakes_table(ranking)]
    tuning: list[Element] = [*choices_table(ranking, every=True)]
    if whole:
        hard_bags += _map(ranking, distances_for) if distances_for and not ranking.leader.run.locked else []
        tuning += _picture("The score against each swept parameter", parameter_plot([ranking]))
    else:
        command = f"milrun report --sweep {shell_word(sweep.name)} --out page.html"
        hard_bags.append(Text(f"`{command}` adds the map of the bags and the parameters' plots.", "note"))
    folded: dict[str, list[Element]] = {
        "A closer look at the bags": hard_bags,
        "Tuning, and the score against each parameter": tuning,
        "Further details, times and all settings": [*detail_tables(ranking)],
    }
    return [Folded(name, elements) for name, elements in folded.items() if elements]


def _map(ranking: Ranking, distances_for: DistanceSource) -> list[Element]:
    try:
        return _picture("Map of the bags", map_plot([ranking], distances_for), _MAP)
    except UserError as reason:
        return [Text(str(reason), "note")]


def _group_elements(sweep: Sweep, dataset: str) -> list[Element]:
    table = group_table(sweep, dataset)
    picture = Picture.of(table.title, draw_groups(sweep, dataset), " ".join(table.notes))
    return [[picture], Folded(f"The plotted numbers for {dataset}", [replace(table, warnings=[])])]

"""Everything about one sweep, on one page: each verdict and its plot first, and the details folded away."""

import shlex

from matplotlib.figure import Figure

from milrun.core.errors import UserError
from milrun.report.comparison.across_data import AcrossData, across_data, across_table, across_verdict
from milrun.report.comparison.details import choices_table, detail_tables
from milrun.report.comparison.mistakes import mistakes_table
from milrun.report.comparison.ranking import Ranking, rankings_of
from milrun.report.comparison.subgroups import subgroup_table, subgroups_of
from milrun.report.comparison.tables import ranked_table
from milrun.report.comparison.verdicts import verdict
from milrun.report.group_size.errors import group_datasets
from milrun.report.group_size.table import draw_groups, group_table
from milrun.report.options import Options
from milrun.report.plots.bag_map import DistanceSource, map_plot
from milrun.report.plots.curves import precision_recall_plot, roc_plot
from milrun.report.plots.parameters import parameter_plot
from milrun.report.plots.predicted import predicted_plot
from milrun.report.plots.ranks import rank_plot
from milrun.report.plots.scores import scores_plot
from milrun.report.plots.style import retitle
from milrun.report.plots.survival import survival_plot
from milrun.report.provenance import provenance
from milrun.report.render.page import Block, Folded, Picture, Section, Text, render_page
from milrun.store.records import Sweep

_MOST_DRAWN_WHOLE = 2
_CAPTIONS = {
    "Scores": "The dotted line is what a constant answer scores. The verdict rests on paired tests, "
    "corrected for all pairs, and not on whether intervals overlap.",
    "ROC curves": "Each model's best run, pooled over folds and averaged over any repeats.",
    "Precision-recall curves": "AP is the average precision.",
    "Predicted against true": "On the dotted line, a prediction is exact.",
    "Kaplan-Meier curves by predicted risk": "Each model's best run.",
    "Map of the bags": "Bags that are near by this distance lie near here, as far as two axes allow "
    "(classical scaling). It is drawn from all bags, and no model sees it.",
    "Critical-difference diagram": "Better models are to the left.",
}


def sweep_page(
    sweep: Sweep, options: Options, distances_for: DistanceSource | None, *, quick: bool = False
) -> str:
    """A `quick` page of many data sets leaves out the maps and the parameters' plots, which take longest."""
    rankings = rankings_of(sweep, options)
    across = across_data(rankings)
    whole = not quick or len(rankings) <= _MOST_DRAWN_WHOLE
    sections = [_across_section(across)] if across else []
    for ranking in rankings:
        blocks = [*_findings(sweep, ranking, options), *mistakes_table(ranking)]
        if whole:
            blocks += _map(ranking, distances_for) if distances_for else []
        else:
            command = f"milrun report --sweep {shlex.quote(sweep.name)} --out page.html"
            blocks.append(Text(f"`{command}` adds the map of the bags and the parameters' plots.", "note"))
        sections.append(Section(ranking.title, [*blocks, *_folded_details(ranking, whole)]))
    if datasets := group_datasets(sweep):
        sections.append(
            Section("Group size", [block for name in datasets for block in _group_blocks(sweep, name)])
        )
    warnings = [Text(f"Warning: {warning}", "warning") for warning in sweep.warnings]
    return render_page(options.title or f"milrun: {sweep.name}", warnings, [*sections, provenance([sweep])])


def _pictures(figures: dict[str, Figure | None]) -> list[Block]:
    """Side by side, those that could be drawn."""
    drawn = [
        Picture.of(title, figure, _CAPTIONS.get(title, "")) for title, figure in figures.items() if figure
    ]
    return [drawn] if drawn else []


def _untitled(figure: Figure | None) -> Figure | None:
    """The section's heading has said what the plot's title would."""
    if figure is not None:
        retitle(figure, "")
    return figure


def _across_section(across: AcrossData) -> Section:
    diagram = _pictures({"Critical-difference diagram": rank_plot(across)})
    return Section("Across data sets", [Text(across_verdict(across), "lead"), *diagram, across_table(across)])


def _findings(sweep: Sweep, ranking: Ranking, options: Options) -> list[Block]:
    blocks: list[Block] = [Text(verdict(ranking), "lead")]
    about = sweep.about.get(ranking.data.name)
    if about:
        blocks += [Text(f"Warning: {warning}", "warning") for warning in about.warnings]
    blocks += [*_pictures({"Scores": _untitled(scores_plot([ranking]))}), ranked_table(ranking)]
    if about:
        blocks += [Text(note, "note") for note in about.notes]
    if options.by:
        subgroups = subgroups_of(sweep, ranking, options.by)
        blocks.append(subgroup_table(ranking, subgroups, options.by))
        blocks += _pictures({f"Scores by {options.by}": scores_plot(subgroups)})
    return blocks + _pictures(
        {
            "ROC curves": _untitled(roc_plot([ranking])),
            "Precision-recall curves": _untitled(precision_recall_plot([ranking])),
            "Predicted against true": _untitled(predicted_plot([ranking])),
            "Kaplan-Meier curves by predicted risk": _untitled(survival_plot([ranking])),
        }
    )


def _map(ranking: Ranking, distances_for: DistanceSource) -> list[Block]:
    try:
        return _pictures({"Map of the bags": _untitled(map_plot([ranking], distances_for))})
    except UserError as reason:
        return [Text(str(reason), "note")]


def _folded_details(ranking: Ranking, with_plots: bool) -> list[Block]:
    tuning: list[Block] = [*choices_table(ranking, every=True)]
    if with_plots:
        tuning += _pictures({"The score against each swept parameter": parameter_plot([ranking])})
    blocks = [Folded("Tuning, and the score against each parameter", tuning)] if tuning else []
    subject = "Confusion matrices, times" if ranking.data.classes else "Times"
    return [*blocks, Folded(f"{subject} and all settings", detail_tables(ranking))]


def _group_blocks(sweep: Sweep, dataset: str) -> list[Block]:
    table = group_table(sweep, dataset)
    picture = Picture.of(table.title, draw_groups(sweep, dataset), " ".join(table.notes))
    return [[picture], Folded(f"The plotted numbers for {dataset}", [table])]

"""Everything about one sweep, on one page."""

from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.report.comparison.contests import Contest, contests_of
from milrun.report.comparison.group_errors import group_datasets
from milrun.report.comparison.group_table import draw_groups, group_table
from milrun.report.comparison.mistakes import mistakes_table
from milrun.report.comparison.overall import Overall, overall_of, overall_table, overall_verdict
from milrun.report.comparison.provenance import provenance
from milrun.report.comparison.ranking import choices_table, detail_tables, ranked_table
from milrun.report.comparison.rows import sweep_warnings
from milrun.report.comparison.verdicts import verdict
from milrun.report.plots.bag_map import map_plot
from milrun.report.plots.parameter_plot import parameter_plot
from milrun.report.plots.scores import rank_plot, roc_plot
from milrun.report.render.page import Block, Folded, Picture, Section, Text, render_page
from milrun.store.records import Sweep

_MAP_CAPTION = (
    "Bags that are near by this distance lie near here, as far as two axes allow (classical scaling). "
    "It is drawn from all bags, and no model sees it."
)


def sweep_page(sweep: Sweep, workspace: Workspace) -> str:
    contests = contests_of(sweep)
    overall = overall_of(contests)
    sections = [_overall_section(overall)] if overall else []
    sections += [_contest_section(contest, workspace) for contest in contests]
    if datasets := group_datasets(sweep):
        sections.append(
            Section("Group size", [block for name in datasets for block in _group_blocks(sweep, name)])
        )
    warnings = [Text(f"Warning: {warning}", "warning") for warning in sweep_warnings(sweep)]
    return render_page(f"milrun: {sweep.name}", warnings, [*sections, provenance([sweep])])


def _overall_section(overall: Overall) -> Section:
    blocks: list[Block] = [Text(" ".join(overall_verdict(overall)), "lead"), overall_table(overall)]
    if figure := rank_plot(overall):
        blocks.append([Picture.of("Critical-difference diagram", figure, "Better models are to the left.")])
    return Section("Across data sets", blocks)


def _contest_section(contest: Contest, workspace: Workspace) -> Section:
    blocks: list[Block] = [
        Text(" ".join(verdict(contest)), "lead"),
        ranked_table(contest),
        *choices_table(contest),
    ]
    details = [*detail_tables(contest), *choices_table(contest, every=True)]
    blocks.append(Folded("Confusion matrices, times and all settings", details))
    if figure := parameter_plot([contest]):
        blocks.append([Picture.of("Accuracy against each swept parameter", figure)])
    pictures: list[Picture] = []
    blocks.append(pictures)
    if figure := roc_plot([contest]):
        means = ["repeats"] * (contest.validation.repeats > 1) + ["classes"] * (len(contest.data.classes) > 2)
        caption = (
            "Each model's best run, pooled over folds"
            + f" and averaged over {' and '.join(means)}" * bool(means)
        )
        pictures.append(Picture.of("ROC curves", figure, f"{caption}."))
    try:
        pictures.append(Picture.of("Map of the bags", map_plot([contest], workspace), _MAP_CAPTION))
    except UserError as reason:
        blocks.append(Text(str(reason), "note"))
    return Section(contest.title, [*blocks, mistakes_table(contest)])


def _group_blocks(sweep: Sweep, dataset: str) -> list[Block]:
    table = group_table(sweep, dataset)
    picture = Picture.of(table.title, draw_groups(sweep, dataset), " ".join(table.notes))
    return [[picture], Folded(f"The plotted numbers for {dataset}", [table])]

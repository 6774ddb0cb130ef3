"""An explanation as one HTML page, or as text."""

from pathlib import Path

import numpy as np

from milrun.core.bags import COORDS
from milrun.core.findings import Finding, texts
from milrun.featurize.extras import require
from milrun.featurize.recipes import MoleculeRecipe
from milrun.report.explain import figures
from milrun.report.explain.explanation import Explanation
from milrun.report.explain.population import Population
from milrun.report.explain.tiles import tile_pictures
from milrun.report.placement import ImageFolder, scenes_of
from milrun.report.render.formats import render, render_all, to_json
from milrun.report.render.page import Block, Folded, Picture, Section, Text, render_page
from milrun.report.render.table import Table
from milrun.report.wording import counted

_FEATURES_IN_TEXT = 5
_FEATURES_ON_PAGE = 50
_PLACES = 3  # Images of the cases. One of a control follows them.


def explanation_text(explanation: Explanation, fmt: str, findings: list[Finding]) -> str:
    """JSON has all the figures, CSV the first population's shares, and the other formats a summary."""
    if fmt == "json":
        return to_json(explanation.to_json() | {"findings": [finding.to_json() for finding in findings]})
    if fmt == "csv":
        return render(explanation.share_table(explanation.populations[0]), fmt)
    tables = []
    for population in explanation.populations:
        tables.append(Table(explanation.summary(population), [], [], [explanation.rule(population)]))
        if population.count:
            tables.append(explanation.feature_table(population, _FEATURES_IN_TEXT))
            tables += [explanation.by_table(population, 10)] if explanation.by else []
    return render_all(tables, fmt)


def explanation_page(explanation: Explanation, images: ImageFolder, findings: list[Finding]) -> str:
    data, populations = explanation.data, explanation.populations
    sections = [
        Section(f"What points to {population.aim}", _blocks(explanation, population, images))
        for population in populations
    ]
    bags = f"{counted(len(data.ids), explanation.bag_noun)} of {Path(data.spec.path).name or data.name}"
    unseen = "" if explanation.trained_on.any() else " It recognises none of them from its training."
    opening: list[Block] = [
        Text(f"{explanation.model} predicts {explanation.target_name}. It is applied to the {bags}.{unseen}"),
        *(Text(text, "warning") for text in texts([*findings, *images.findings()], "warning")),
    ]
    if notes := texts(findings, "note"):
        opening.append(Folded("How the data was read", [Text(text, "note") for text in notes]))
    return render_page("What the model found", opening, sections)


def _blocks(explanation: Explanation, population: Population, images: ImageFolder) -> list[Block]:
    blocks: list[Block] = [Text(explanation.summary(population), "lead")]
    scores = Picture.of("The instances' scores", figures.score_plot(population))
    rule: list[Block] = [
        Text(explanation.rule(population), "note"),
        Folded("The scores and the cut-off", [[scores]]),
    ]
    if not population.count:
        return blocks + rule
    names, examples = _examples(explanation, population, images)
    profile = explanation.profile(population)
    medians = " A line marks each median." if explanation.data.schema.classes else ""
    bits = "A bit is shown with the commonest substructure that sets it." * (
        names != list(explanation.data.feature_names)
    )
    shares = Picture.of(
        f"Their share in each {explanation.bag_noun}",
        figures.share_plot(explanation, population),
        f"Each point is a {explanation.bag_noun}.{medians}",
    )
    effects = Picture.of("How they differ", figures.effect_plot(names, profile.effects, profile.order), bits)
    blocks += [[shares, effects], *examples]
    blocks += [explanation.by_table(population)] if explanation.by else []
    return [
        *blocks,
        *rule,
        Folded("The features", [explanation.feature_table(population, _FEATURES_ON_PAGE)]),
        Folded("The bags", [explanation.share_table(population)]),
    ]


def _examples(
    explanation: Explanation, population: Population, images: ImageFolder
) -> tuple[list[str], list[Block]]:
    """The features' names as the page gives them, and the best instances in the form that suits the data."""
    data = explanation.data
    if explanation.recipe.get("kind") == "molecules":
        require("Drawing molecules", "rdkit")
        from milrun.report.explain.molecules import bit_names, molecule_blocks

        recipe = MoleculeRecipe.recorded(explanation.recipe)
        return bit_names(explanation, population, recipe), molecule_blocks(explanation, population, recipe)
    pictures = [] if images.folder is None else tile_pictures(data, population, images)
    if not pictures and len(data.feature_names) > 1:
        caption = "These two features differ most. A large bag gives a random sample of its instances."
        pictures.append(Picture.of("The instances", figures.marker_plot(explanation, population), caption))
    if COORDS in data.source.annotation_names:
        pictures += _places(explanation, population)
    return list(data.feature_names), [[picture] for picture in pictures]


def _places(explanation: Explanation, population: Population) -> list[Picture]:
    by_share = np.argsort(-population.shares, kind="stable")
    cases, controls = (
        by_share[side.mask[by_share]].tolist() for side in (population.cases, population.controls)
    )
    scenes = []
    for bag in cases[:_PLACES] + controls[len(controls) // 2 :][:1]:
        scene = max(scenes_of(explanation.data, bag), key=lambda scene: len(scene.rows))
        scenes += [(scene, population.telling[bag][scene.rows])] * (len(scene.rows) > 0)
    caption = (
        f"Telling instances are orange. Shown are the bags {population.cases.words} with the largest shares."
    )
    caption += f" The last is a typical bag {population.controls.words}." * bool(controls)
    return [Picture.of("Where they lie", figures.place_plot(scenes), caption)] if scenes else []

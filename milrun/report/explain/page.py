"""An explanation as one HTML page."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from milrun.core.bags import COORDS, INSTANCE_NAMES
from milrun.core.errors import UserError
from milrun.core.extras import import_extra
from milrun.core.findings import Finding, texts, unsilenced
from milrun.featurize.recipes import MoleculeRecipe
from milrun.report.explain import figures
from milrun.report.explain.contrasts import target_words
from milrun.report.explain.explanation import Explanation, rule_of
from milrun.report.explain.population import Population
from milrun.report.explain.tables import by_table, feature_table, share_table
from milrun.report.explain.tiles import tile_pictures
from milrun.report.placement import ImageFolder, scenes_of
from milrun.report.render.page import Element, Folded, Picture, Section, Text, render_page
from milrun.report.wording import counted

_ROWS = 25  # Of the features, and of the values of --by.
_PLACES = 3  # Images of the cases. One of a control follows them.


def explanation_page(explanation: Explanation, images: ImageFolder, findings: list[Finding]) -> str:
    data = explanation.data
    if images.folder is not None and not {COORDS, INSTANCE_NAMES} & data.source.annotation_names:
        raise UserError(
            f"{data.spec.path} gives no positions for --images. Name their columns with --coords X,Y."
        )
    sections = [
        Section(f"What points to {population.aim}", _elements(explanation, population, images))
        for population in explanation.populations
    ]
    bags = f"{counted(len(data.ids), explanation.bag_noun)} in '{Path(data.spec.path).name or data.name}'"
    unseen = "" if explanation.trained_on.any() else " It recognises none of them from its training."
    warnings = texts(unsilenced([*findings, *images.findings()], data.spec.silence), "warning")
    opening: list[Element] = [
        Text(f"{explanation.model} predicts {target_words(data)}. It is applied to {bags}.{unseen}"),
        *(Text(text, "warning") for text in warnings),
    ]
    if notes := texts(findings, "note"):
        opening.append(Folded("How the data was read", [Text(text, "note") for text in notes]))
    return render_page("What the model found", opening, sections)


def _elements(explanation: Explanation, population: Population, images: ImageFolder) -> list[Element]:
    summary = Text(explanation.summary(population), "lead")
    scores = Picture.of("The instances' scores", figures.score_plot(population))
    rule: list[Element] = [
        Text(rule_of(population), "note"),
        Folded("The scores and the cut-off", [[scores]]),
    ]
    if not population.count:
        return [summary, *rule]
    names = list(explanation.data.feature_names)
    if explanation.recipe.get("kind") == "molecules":
        import_extra("rdkit", "molecules", "Drawing molecules")
        from milrun.report.explain.molecules import bit_names, molecule_elements

        recipe = MoleculeRecipe.recorded(explanation.recipe)
        examples = molecule_elements(explanation, population, recipe)
        if recipe.instances == "whole":
            names = bit_names(explanation, population, recipe)
    else:
        examples = _examples(explanation, population, images)
    return [
        summary,
        _shares_and_effects(explanation, population, names),
        *examples,
        *([by_table(explanation, population, _ROWS)] if explanation.by else []),
        *rule,
        Folded("The features", [feature_table(explanation, population, _ROWS)]),
        Folded(f"The {explanation.bag_noun}s", [share_table(explanation, population)]),
    ]


def _shares_and_effects(
    explanation: Explanation, population: Population, names: Sequence[str]
) -> list[Picture]:
    noun, profile = explanation.bag_noun, explanation.profiles[population]
    lines = ", and a line a median" if explanation.data.schema.classes else ""
    shares = figures.share_plot(explanation, population)
    pictures = [Picture.of(f"Their share in each {noun}", shares, f"Each point is a {noun}{lines}.")]
    if explanation.has_readable_features:
        caption = "These features differ most."
        if tuple(names) != tuple(explanation.data.feature_names):
            caption = "Each bit is shown with the commonest substructure that sets it."
        effects = figures.effect_plot(names, profile.effects, profile.order)
        pictures.append(Picture.of("How they differ", effects, caption))
    return pictures


def _examples(explanation: Explanation, population: Population, images: ImageFolder) -> list[Element]:
    """Tiles if there are any, or else a scatter of two features, and where the instances lie."""
    data = explanation.data
    pictures = [] if images.folder is None else tile_pictures(data, population, images)
    hints: list[Element] = []
    if not pictures and not explanation.has_readable_features:
        hints.append(Text("To see the telling instances, give their pictures with --images.", "note"))
    elif not pictures and len(data.feature_names) > 1:
        caption = "Together, these two features set them apart best. A large bag gives a random sample."
        scatter = figures.marker_plot(explanation, population)
        pictures.append(Picture.of(f"The {explanation.instance_noun}s", scatter, caption))
    if COORDS in data.source.annotation_names:
        pictures += _places(explanation, population, images)
    return [*hints, *([picture] for picture in pictures)]


def _places(explanation: Explanation, population: Population, images: ImageFolder) -> list[Picture]:
    by_share = np.argsort(-population.shares, kind="stable")
    cases, controls = (
        by_share[side.mask[by_share]].tolist() for side in (population.cases, population.controls)
    )
    bags = cases[:_PLACES]
    caption = f"Telling instances are orange. Of the bags {population.cases.words}, these have most."
    if controls:
        bags.append(controls[len(controls) // 2])
        caption += f" The last is a typical bag {population.controls.words}."
    largest = {bag: max(scenes_of(explanation.data, bag), key=lambda scene: len(scene.rows)) for bag in bags}
    scenes = [
        (scene, images.place(scene), population.telling[bag][scene.rows])
        for bag, scene in largest.items()
        if len(scene.rows)
    ]
    return [Picture.of("Where they lie", figures.place_plot(scenes), caption)] if scenes else []

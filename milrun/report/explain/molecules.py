"""Drawings of a population's fragments, and of molecules with their telling atoms marked."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase
from rdkit.Chem import rdDepictor, rdFingerprintGenerator
from rdkit.Chem.Draw import rdMolDraw2D

from milrun.core.bags import INSTANCE_NAMES
from milrun.featurize.molecules import PARTS, environment, feature_names, morgan_generator, parse
from milrun.featurize.recipes import MoleculeRecipe
from milrun.report.explain.explanation import Explanation
from milrun.report.explain.population import Population
from milrun.report.render.escaping import one_line
from milrun.report.render.page import Element, Folded, Picture
from milrun.report.render.table import Table
from milrun.report.wording import counted

_ACROSS = 4
_NAMED_PARTS = ("fragments", "atoms")
_FRAGMENTS_DRAWN = 12
_FRAGMENTS_LISTED = 50
_MOLECULES = 8
_BITS = 12
_MOLECULES_SEARCHED = 1000  # For what a bit of the fingerprint stands for.
_MARK = (1.0, 0.72, 0.45)


def molecule_elements(
    explanation: Explanation, population: Population, recipe: MoleculeRecipe
) -> list[Element]:
    """The drawings that suit the recipe. Pooled bags have no one molecule, so only fragments are drawn."""
    with rdBase.BlockLogs():
        elements = _fragments(explanation, population) if recipe.instances in _NAMED_PARTS else []
        if "smiles" in explanation.data.bag_columns:
            elements.append([_molecules(explanation, population, recipe)])
    return elements


def bit_names(explanation: Explanation, population: Population, recipe: MoleculeRecipe) -> list[str]:
    """The features' names. Each leading bit gets the commonest of the substructures that set it."""
    data = explanation.data
    names, bits = list(data.feature_names), {name: bit for bit, name in enumerate(feature_names(recipe))}
    if recipe.instances == "conformers" or "smiles" not in data.bag_columns:
        return names
    leading = {bits[names[k]]: k for k in explanation.profiles[population].order[:_BITS] if names[k] in bits}
    seen: dict[int, Counter[str]] = defaultdict(Counter)
    generator = morgan_generator(recipe)
    for bag in np.random.default_rng(0).permutation(len(data.ids))[:_MOLECULES_SEARCHED].tolist():
        molecule = parse(data.bag_columns["smiles"][bag])
        details: Any = rdFingerprintGenerator.AdditionalOutput()
        details.AllocateBitInfoMap()
        generator.GetFingerprint(molecule, additionalOutput=details)
        for bit, centres in details.GetBitInfoMap().items():
            if bit in leading:
                seen[bit].update(environment(molecule, atom, radius) for atom, radius in centres)
    for bit, substructures in seen.items():
        names[leading[bit]] = f"{bit}: {substructures.most_common(1)[0][0]}"
    return names


def _fragments(explanation: Explanation, population: Population) -> list[Element]:
    """Draw and list the fragments that are often telling, and seldom anything else."""
    source, noun = explanation.data.source, explanation.instance_noun
    names = np.concatenate([source.annotation(INSTANCE_NAMES, bag) for bag in range(len(source))])
    is_telling = pd.Series(np.concatenate(population.telling)).groupby([names, source.owners]).any()
    counts = is_telling.groupby(level=0).agg(telling="sum", held="size").query("telling > 0")
    leading = counts.loc[(counts["telling"] ** 2 / counts["held"]).nlargest(_FRAGMENTS_LISTED).index]
    rows: list[list[Any]] = [
        [name, telling, held, _target_of(explanation, is_telling[name].index)]
        for name, telling, held in leading.itertuples()
    ]
    drawn = rows[:_FRAGMENTS_DRAWN]
    legends = [
        f"telling in {telling:,} of {counted(held, 'molecule')}\n{target}".strip()
        for _, telling, held, target in drawn
    ]
    grid = _grid(
        [Chem.MolFromSmiles(row[0], sanitize=False) for row in drawn], legends, [[]] * len(drawn), 190
    )
    caption = "A score depends on the neighbouring atoms too, so it can differ between molecules."
    if overall := _target_of(explanation, range(len(source))):
        caption += f" All {counted(len(source), 'molecule')}: {overall}."
    table = Table(f"The telling {noun}s", ["SMILES", "telling in", "molecules", "their target"], rows)
    return [[Picture(table.title, grid, caption)], Folded(f"The {noun}s as SMILES", [table])]


def _molecules(explanation: Explanation, population: Population, recipe: MoleculeRecipe) -> Picture:
    """The molecules with the highest scores. Scaffolds take turns, or near copies would fill the grid."""
    data = explanation.data
    scaffolds = data.bag_columns.get("scaffold", data.ids)
    best = [bag for bag, _ in population.best(len(data.ids), 1)]
    firsts = set({scaffolds[bag]: bag for bag in reversed(best)}.values())
    bags = sorted(best, key=lambda bag: bag not in firsts)[:_MOLECULES]
    molecules = [parse(data.bag_columns["smiles"][bag]) for bag in bags]
    marks = []
    for bag, molecule in zip(bags, molecules, strict=True):
        parts = PARTS[recipe.instances](molecule)[1] if recipe.instances in _NAMED_PARTS else []
        is_whole = len(parts) == len(population.telling[bag])  # Unless --where has left some out.
        marks.append(
            [atom for row in np.flatnonzero(population.telling[bag]) if is_whole for atom in parts[row]]
        )
    legends = [f"{one_line(data.ids[bag])[:20]}   {_target_of(explanation, [bag])}" for bag in bags]
    caption = "Those of different scaffolds come first."
    if any(marks):
        caption += " Their telling atoms are marked."
    return Picture("The molecules with the highest scores", _grid(molecules, legends, marks, 240), caption)


def _target_of(explanation: Explanation, bags: Sequence[int]) -> str:
    """A few words on these bags' target, if it is known."""
    data = explanation.data
    if not explanation.is_labelled or data.task == "survival":
        return ""
    labels, name = data.labels[list(bags)], one_line(data.schema.target_name)[:24]
    if len(bags) == 1:
        return (
            f"{name} {labels[0]:.3g}" if data.task == "number" else f"{name} {one_line(str(labels[0]))[:24]}"
        )
    if data.task == "number":
        return f"mean {name} {labels.mean():.3g}"
    counts = pd.Series(labels).value_counts()
    return f"{counts.iloc[0]:,} with {name} {one_line(str(counts.index[0]))[:24]}"


def _grid(
    molecules: Sequence[Any], legends: Sequence[str], marks: Sequence[Sequence[int]], height: int
) -> bytes:
    """An SVG. RDKit draws letters as shapes, so no text of the user's becomes markup."""
    width, rows = 255, math.ceil(len(molecules) / _ACROSS)
    drawer = rdMolDraw2D.MolDraw2DSVG(width * _ACROSS, height * rows, width, height)
    options: Any = drawer.drawOptions()
    options.dummiesAreAttachments, options.drawMolsSameScale = True, False
    options.legendFontSize, options.legendFraction, options.fixedBondLength = 14, 0.2, 28
    options.prepareMolsBeforeDrawing = False
    options.highlightBondWidthMultiplier, options.highlightRadius = 14, 0.4
    options.setHighlightColour(_MARK)
    for molecule in molecules:
        molecule.UpdatePropertyCache(strict=False)
        rdDepictor.Compute2DCoords(molecule, useRingTemplates=True)
    prepared = [rdMolDraw2D.PrepareMolForDrawing(molecule) for molecule in molecules]
    drawer.DrawMolecules(prepared, highlightAtoms=[list(atoms) for atoms in marks], legends=list(legends))
    drawer.FinishDrawing()
    return drawer.GetDrawingText().encode()

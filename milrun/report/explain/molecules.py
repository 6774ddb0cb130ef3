"""Drawings of a population's fragments, and of molecules with their telling atoms marked."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdDepictor, rdFingerprintGenerator
from rdkit.Chem.Draw import rdMolDraw2D

from milrun.featurize.molecules import PARTS, environment, feature_names, morgan_generator, parse
from milrun.featurize.recipes import MoleculeRecipe
from milrun.report.explain.explanation import Explanation
from milrun.report.explain.population import Population
from milrun.report.explain.tables import part_table, target_summary
from milrun.report.render.escaping import one_line
from milrun.report.render.page import Element, Folded, Picture
from milrun.report.wording import counted

_ACROSS = 4
_FRAGMENTS_DRAWN = 12
_FRAGMENTS_LISTED = 50
_MOLECULES = 8
_MOST_MARKED = 0.25  # Of a molecule's parts. Marks on most of it would single out nothing.
_BITS = 12
_MOLECULES_SEARCHED = 1000  # For what a bit of the fingerprint stands for.
_MARK = (1.0, 0.72, 0.45)


def molecule_elements(
    explanation: Explanation, population: Population, recipe: MoleculeRecipe
) -> list[Element]:
    """The drawings that suit the recipe. Pooled bags have no one molecule, so only fragments are drawn."""
    with rdBase.BlockLogs():
        elements = _fragments(explanation, population) if explanation.names_parts else []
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
                seen[bit].update(_substructure(molecule, atom, radius) for atom, radius in centres)
    for bit, substructures in seen.items():
        names[leading[bit]] = f"{bit}: {substructures.most_common(1)[0][0]}"
    return names


def _substructure(molecule: Chem.Mol, centre: int, radius: int) -> str:
    """What a bit stands for. At radius 0 it is one atom, told by its hydrogens and its other neighbours."""
    if radius:
        return environment(molecule, centre, radius)
    atom = molecule.GetAtomWithIdx(centre)
    symbol = atom.GetSymbol().lower() if atom.GetIsAromatic() else atom.GetSymbol()
    return f"[{symbol};H{atom.GetTotalNumHs()};D{atom.GetDegree()}]"


def _fragments(explanation: Explanation, population: Population) -> list[Element]:
    table = part_table(explanation, population, _FRAGMENTS_LISTED)
    drawn: list[Any] = list(table.rows[:_FRAGMENTS_DRAWN])
    if not drawn:
        return []
    legends = [
        f"telling in {telling:,} of {counted(held, 'molecule')}\n{target}".strip()
        for _, telling, held, target in drawn
    ]
    fragments = [Chem.MolFromSmiles(row[0], sanitize=False) for row in drawn]
    picture = Picture(table.title, _grid(fragments, legends, [[]] * len(drawn), 190), " ".join(table.notes))
    return [[picture], Folded(f"The {explanation.instance_noun}s as SMILES", [table])]


def _molecules(explanation: Explanation, population: Population, recipe: MoleculeRecipe) -> Picture:
    """The molecules with the highest scores. Scaffolds take turns, or near copies would fill the grid."""
    data = explanation.data
    scaffolds = data.bag_columns.get("scaffold", data.ids)
    best = [bag for bag, _ in population.best(len(data.ids), 1)]
    firsts = set({scaffolds[bag]: bag for bag in reversed(best)}.values())
    bags = sorted(best, key=lambda bag: bag not in firsts)[:_MOLECULES]
    molecules = [parse(data.bag_columns["smiles"][bag]) for bag in bags]
    marks = [
        _marked_atoms(population, bag, PARTS[recipe.instances](molecule)[1])
        if explanation.names_parts
        else []
        for bag, molecule in zip(bags, molecules, strict=True)
    ]
    legends = [f"{one_line(data.ids[bag])[:20]}   {target_summary(explanation, [bag])}" for bag in bags]
    caption = "Those of different scaffolds come first."
    if any(marks):
        caption += " The part with the highest scores is marked."
    return Picture("The molecules with the highest scores", _grid(molecules, legends, marks, 240), caption)


def _marked_atoms(population: Population, bag: int, parts: Sequence[Sequence[int]]) -> list[int]:
    """The atoms of a molecule's most telling parts. None is marked if --where has left parts out."""
    scores = population.scores[bag]
    if len(parts) != len(scores):
        return []
    best = np.argsort(-scores, kind="stable")[: max(1, int(_MOST_MARKED * len(parts)))]
    return [atom for row in best[population.telling[bag][best]] for atom in parts[row]]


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

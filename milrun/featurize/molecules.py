"""Turning one molecule into a bag, with RDKit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem, rdBase
from rdkit.Chem import rdDistGeom, rdFingerprintGenerator, rdMolDescriptors
from rdkit.Chem.MolStandardize import rdMolStandardize
from rdkit.Chem.SaltRemover import SaltRemover

from milrun.data.read.reading import first_line
from milrun.featurize.recipes import MoleculeRecipe

ACYCLIC = "(acyclic)"  # The scaffold of all molecules without a ring.

_SHAPES = (
    "PMI1", "PMI2", "PMI3", "NPR1", "NPR2", "RadiusOfGyration", "InertialShapeFactor", "Eccentricity",
    "Asphericity", "SpherocityIndex", "PBF",
)  # fmt: skip
_USRCAT_ATOMS = ("all", "hydrophobic", "aromatic", "acceptor", "donor")
_USRCAT_MOMENTS = 12  # For each kind of atom.


class MoleculeError(Exception):
    """One molecule cannot be made into a bag. The message says why."""


@dataclass(frozen=True)
class MoleculeBag:
    smiles: str  # Canonical, and of the standardised molecule.
    scaffold: str
    was_mixture: bool  # Whether a counter-ion, a solvent or another component was removed.
    features: NDArray[Any]
    names: list[str]


def feature_names(recipe: MoleculeRecipe) -> list[str]:
    """The names of the columns that this recipe gives."""
    if recipe.instances != "conformers":
        return [f"morgan_{bit}" for bit in range(recipe.bits)]
    moments = [f"usrcat_{atoms}_{k}" for atoms in _USRCAT_ATOMS for k in range(_USRCAT_MOMENTS)]
    return [*moments, *_SHAPES]


def make_bags(smiles: Sequence[str], recipe: MoleculeRecipe) -> list[MoleculeBag | MoleculeError]:
    """Give each molecule's bag, or the reason why it has none."""
    outcomes: list[MoleculeBag | MoleculeError] = []
    with rdBase.BlockLogs():
        maker = _BagMaker(recipe)
        for text in smiles:
            try:
                outcomes.append(maker.bag_of(text))
            except (MoleculeError, ValueError, RuntimeError) as error:  # RDKit raises the last two.
                outcomes.append(MoleculeError(first_line(error)))
    return outcomes


def parse(smiles: str) -> Chem.Mol:
    """Read a SMILES. Text after a space is refused, where RDKit would take it for a name and drop it."""
    if not smiles:
        raise MoleculeError("it has no readable structure")
    settings = Chem.SmilesParserParams()
    settings.parseName = False  # type: ignore[assignment]
    # RDKit ignores other characters at either end, such as a dash that a word processor has changed.
    if smiles.isascii() and (molecule := Chem.MolFromSmiles(smiles, settings)) is not None:
        return molecule
    settings.sanitize = settings.removeHs = False  # type: ignore[assignment]
    unchecked = Chem.MolFromSmiles(smiles, settings)
    problems = () if unchecked is None else Chem.DetectChemistryProblems(unchecked)
    raise MoleculeError(problems[0].Message().strip() if problems else "it is not valid SMILES")


def morgan_generator(recipe: MoleculeRecipe) -> Any:
    """RDKit's maker of the Morgan fingerprints that this recipe asks for."""
    return rdFingerprintGenerator.GetMorganGenerator(radius=recipe.radius, fpSize=recipe.bits)


class _BagMaker:
    """Holds RDKit's tools, which are slow to set up and quick to apply."""

    def __init__(self, recipe: MoleculeRecipe) -> None:
        self.recipe = recipe
        self.generator = morgan_generator(recipe)
        self.metals = rdMolStandardize.MetalDisconnector()
        self.salts = SaltRemover()
        self.largest = rdMolStandardize.LargestFragmentChooser(preferOrganic=True)
        self.normalizer = rdMolStandardize.Normalizer()
        self.uncharger = rdMolStandardize.Uncharger()
        self.carbon = Chem.MolFromSmarts("[#6]")
        self.ion = Chem.MolFromSmarts("[!+0]")

    def bag_of(self, typed: str) -> MoleculeBag:
        molecule, was_mixture = self.standardised(parse(typed))
        smiles = Chem.MolToSmiles(molecule)
        if smiles != typed:  # Canonical atom order makes the bag the same however the molecule was written.
            molecule = parse(smiles)
        if self.recipe.instances == "conformers":
            features = _conformer_features(molecule, self.recipe)
            names = [f"conformer {k + 1}" for k in range(len(features))]
        else:
            names, atoms = PARTS[self.recipe.instances](molecule)
            features = np.zeros((len(atoms), self.recipe.bits), np.uint8)
            details = rdFingerprintGenerator.AdditionalOutput()
            details.AllocateAtomToBits()
            self.generator.GetFingerprint(molecule, additionalOutput=details)
            bits: Any = details.GetAtomToBits()
            for row, members in zip(features, atoms, strict=True):
                row[[bit for atom in members for bit in bits[atom]]] = 1
        return MoleculeBag(smiles, _scaffold(molecule), was_mixture, features, names)

    def standardised(self, molecule: Chem.Mol) -> tuple[Chem.Mol, bool]:
        """The neutral parent, and whether other components were removed. Inorganic compounds stay whole."""
        if not molecule.HasSubstructMatch(self.carbon):
            return molecule, False
        self.metals.DisconnectInPlace(molecule)
        if is_mixture := len(Chem.GetMolFrags(molecule)) > 1:
            # Known salts go first, since a tosylate can be larger than the drug beside it.
            stripped = self.salts.StripMol(molecule, dontRemoveEverything=True)
            molecule = self.largest.choose(stripped if stripped.HasSubstructMatch(self.carbon) else molecule)
        self.normalizer.normalizeInPlace(molecule)
        if molecule.HasSubstructMatch(self.ion):
            self.uncharger.unchargeInPlace(molecule)
        return molecule, is_mixture


def _fragments(molecule: Chem.Mol) -> tuple[list[str], list[Sequence[int]]]:
    """Cut the BRICS bonds (Degen et al. 2008). In a fragment's name, * marks each cut."""
    cut, size = Chem.FragmentOnBRICSBonds(molecule), molecule.GetNumAtoms()
    members: list[Sequence[int]] = []
    pieces = Chem.GetMolFrags(cut, asMols=True, sanitizeFrags=False, fragsMolAtomMapping=members)
    names = [Chem.MolToSmiles(piece, isomericSmiles=False) for piece in pieces]
    return names, [[atom for atom in piece if atom < size] for piece in members]


def _atoms(molecule: Chem.Mol) -> tuple[list[str], list[Sequence[int]]]:
    """An atom's name is the SMILES that starts at it and takes in its neighbours."""
    names = [environment(molecule, atom, 1) for atom in range(molecule.GetNumAtoms())]
    return names, [[atom] for atom in range(len(names))]


def _whole(molecule: Chem.Mol) -> tuple[list[str], list[Sequence[int]]]:
    return [Chem.MolToSmiles(molecule)], [range(molecule.GetNumAtoms())]


# Each gives the names of a molecule's instances, and the atoms of each.
PARTS = {"fragments": _fragments, "atoms": _atoms, "whole": _whole}


def environment(molecule: Chem.Mol, atom: int, radius: int) -> str:
    """The SMILES of all that lies within `radius` bonds of an atom, starting at that atom."""
    bonds = list(Chem.FindAtomEnvironmentOfRadiusN(molecule, radius, atom, enforceSize=False))
    if not bonds:
        return molecule.GetAtomWithIdx(atom).GetSmarts()
    moved: dict[int, int] = {}
    part = Chem.PathToSubmol(molecule, bonds, atomMap=moved)
    return Chem.MolToSmiles(part, rootedAtAtom=moved[atom], isomericSmiles=False)


def _conformer_features(molecule: Chem.Mol, recipe: MoleculeRecipe) -> NDArray[np.float32]:
    """Embed by ETKDG (Riniker and Landrum 2015), and describe by USRCAT (Schreyer and Blundell 2012)."""
    molecule = Chem.AddHs(molecule)
    settings: Any = rdDistGeom.ETKDGv3()
    settings.randomSeed = recipe.seed + 1  # With a seed of 0, RDKit makes one conformer over and over.
    made = list(rdDistGeom.EmbedMultipleConfs(molecule, recipe.conformers, settings))
    if not made:
        settings.useRandomCoords = True  # RDKit's advice for large and flexible molecules.
        made = list(rdDistGeom.EmbedMultipleConfs(molecule, recipe.conformers, settings))
    if not made:
        raise MoleculeError("RDKit finds no conformer for it")
    shapes = [getattr(rdMolDescriptors, f"Calc{name}") for name in _SHAPES]
    rows = [
        [*rdMolDescriptors.GetUSRCAT(molecule, confId=k), *(shape(molecule, confId=k) for shape in shapes)]
        for k in made
    ]
    return np.array(rows, np.float32)


def _scaffold(molecule: Chem.Mol) -> str:
    """Bemis and Murcko's framework, without stereochemistry, so that stereoisomers share a fold."""
    core = Chem.MurckoDecompose(molecule)
    core.UpdatePropertyCache(strict=False)
    return Chem.MolToSmiles(core, isomericSmiles=False) or ACYCLIC

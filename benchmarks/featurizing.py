"""Making bags from molecules and slides, against the libraries alone. It downloads the default encoder."""

from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.slide_files import BLOCK, write_slide, write_tiny_encoder
from benchmarks.tables import Check, print_checks, times
from benchmarks.timing import MILRUN, Bench, best_of, seconds_of
from milrun.data.spec import DataSpec
from milrun.featurize.recipes import ImageRecipe
from milrun.workflows.featurize import featurize_molecules

_CHAIN_PARTS = ("C(=O)N", "c1ccc(cc1)", "N1CCN(CC1)", "c1ncc(cn1)", "C(C)O", "S(=O)(=O)N")
_SLIDE_BLOCKS = 8  # Along each side.


def main(bench: Bench) -> None:
    print("One core, and CPU time without that of starting Python and loading the encoder.\n")
    print_checks([_molecules(bench.empty_folder()), _tiles(bench.empty_folder()), _memory(bench)])


def _molecules(folder: Path) -> Check:
    smiles = [f"CC{''.join(parts)}c1ccccc1F" for parts in product(_CHAIN_PARTS, repeat=4)]
    (folder / "in.csv").write_text("\n".join(["smiles", *smiles]))
    spec = DataSpec(str(folder / "in.csv"))
    ours, bare = best_of(
        3,
        lambda: seconds_of(lambda: featurize_molecules(spec, folder / "out.npz", {})),
        lambda: seconds_of(lambda: _bare_loop(smiles)),
    )
    work = f"`featurize molecules`: {len(smiles):,} molecules"
    return Check(work, "times a bare RDKit loop", ours / bare, times(ours, bare), at_most=2)


def _bare_loop(smiles: list[str]) -> None:
    """Parse, cut and fingerprint. This neither standardises, nor finds names or scaffolds, nor writes."""
    from rdkit import Chem
    from rdkit.Chem import BRICS, rdFingerprintGenerator

    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=1024)
    for text in smiles:
        molecule = Chem.MolFromSmiles(text)
        for atoms in Chem.GetMolFrags(BRICS.BreakBRICSBonds(molecule)):
            real = [atom for atom in atoms if atom < molecule.GetNumAtoms()]
            generator.GetFingerprintAsNumPy(molecule, fromAtoms=real)


def _tiles(folder: Path) -> Check:
    from PIL import Image

    from milrun.featurize.encoder import Encoder
    from milrun.featurize.images import encode_bags, find_bags

    write_slide(folder / "slides" / "a.svs", [_tissue(2 * _SLIDE_BLOCKS)], mpp=0.25)
    recipe, out = ImageRecipe(), folder / "features"
    encoder = Encoder(recipe.encoder, "cpu", 1)
    bags, _ = find_bags(folder / "slides", out, False, None)
    pixels = encoder.prepare([Image.fromarray(_tissue(1))] * encoder.batch_size)
    count = _SLIDE_BLOCKS**2
    ours, bare = best_of(
        2,
        lambda: seconds_of(lambda: list(encode_bags(bags, out, recipe, encoder, 1))),
        lambda: seconds_of(lambda: [encoder.encode(pixels) for _ in range(count // encoder.batch_size)]),
    )
    work = f"`featurize images`: {count} tiles of a 40x slide, `{recipe.encoder}`"
    return Check(work, "times the bare forward passes", ours / bare, times(ours, bare), at_most=1.3)


def _memory(bench: Bench) -> Check:
    """The slides have one level, which is the worst case for finding their tissue."""
    folder, peaks = bench.empty_folder(), []
    encoder = write_tiny_encoder(folder / "encoder")
    for repeats in (2, 12):
        slide = write_slide(folder / f"{repeats}.svs", [_tissue(_SLIDE_BLOCKS)], 0.5, repeats)
        command = [
            *MILRUN,
            "featurize",
            "images",
            str(slide),
            "--encoder",
            str(encoder),
            "--out",
            "f",
            "-j",
            "1",
        ]
        peaks.append(bench.run(command, watch_memory=True).peak_bytes)
    work = f"`featurize images`: a slide of {(12 * _SLIDE_BLOCKS) ** 2:,} tiles, with a tiny encoder"
    sizes = f"{peaks[1] / 1e6:,.0f} MB / {peaks[0] / 1e6:,.0f} MB"
    return Check(
        work, "peak memory over that for a 36th of the area", peaks[1] / peaks[0], sizes, at_most=1.2
    )


def _tissue(blocks: int) -> np.ndarray:
    noise = np.random.default_rng(0).integers(-20, 20, (blocks * BLOCK, blocks * BLOCK, 1), np.int16)
    return (np.array([220, 150, 190], np.int16) + noise).astype(np.uint8)

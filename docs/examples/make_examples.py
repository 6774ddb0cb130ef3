"""Write the made-up inputs of the guides to molecules, slides and cells. Run it in this folder.

The features are then made from the scans, as the guide to slides shows:

    milrun featurize images scans --tile 128 --out features
    milrun featurize images new-scans --tile 128 --out new-features
"""

from itertools import product
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter
from scipy.ndimage import gaussian_filter

# Each part of a molecule, with what it adds to the potency.
CORES = {"c1ccc({})cc1": 0.0, "c1ccc({})nc1": 0.2, "c1cnc({})nc1": 0.3, "c1ccc({})s1": -0.2}
ACIDS = {
    "C": 0.0,
    "C2CC2": 0.1,
    "c2ccccc2": 0.2,
    "c2ccc(Cl)cc2": 0.3,
    "c2cc3ccccc3[nH]2": 1.4,
    "c2ccco2": -0.1,
}
TAILS = {"OC": 0.0, "N2CCOCC2": 0.1, "N2CCN(C)CC2": -0.3, "C(F)(F)F": 0.2, "S(N)(=O)=O": 1.1}
MARKERS = ("CD3", "CD4", "CD8", "CD19", "CD38", "HLA-DR")


def molecules(random):
    rows = []
    for acid, core, tail in product(ACIDS, CORES, TAILS):
        potency = 5.5 + ACIDS[acid] + CORES[core] + TAILS[tail] + random.normal(0, 0.2)
        rows.append((f"O=C({acid})N{core.format(tail)}", round(potency, 2)))
    table = pd.DataFrame(rows, columns=["smiles", "pKi"]).sample(frac=1, random_state=0)
    table.insert(0, "compound", [f"EX-{k + 1:03}" for k in range(len(table))])
    table[4:].to_csv("assay.csv", index=False)
    table[:4].drop(columns="pKi").to_csv("candidates.csv", index=False)


def scan(path, has_tumour, random):
    """Pink tissue with scattered nuclei. A tumour is a patch of large, crowded ones."""
    width, height = 640, 512
    y, x = np.mgrid[:height, :width]
    outline = np.hypot(x / width - 0.5, y / height - 0.5) + 5 * gaussian_filter(
        random.normal(size=x.shape), 35
    )
    grain = 90 * gaussian_filter(random.normal(size=x.shape), 3)[..., None]
    pixels = np.where((outline < 0.45)[..., None], np.array([232, 168, 200]) + grain, 246)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    nuclei = [(random.uniform(0, [width, height]), 3) for _ in range(700)]
    if has_tumour:
        centre = random.uniform([200, 170], [440, 340])
        nuclei += [(centre + random.normal(0, 42, 2), 6) for _ in range(170)]
    pen = ImageDraw.Draw(image)
    for (across, down), size in nuclei:
        if 0 <= across < width and 0 <= down < height and outline[int(down), int(across)] < 0.44:
            wide, high = size * random.uniform(0.7, 1.3, 2)
            colour = tuple(int(c) for c in np.array([88, 48, 132]) + random.normal(0, 9))
            pen.ellipse((across - wide, down - high, across + wide, down + high), colour)
    path.parent.mkdir(exist_ok=True)
    image.filter(ImageFilter.GaussianBlur(0.8)).save(path, quality=55)


def scans(random):
    labels = {f"S{k + 1:02}": "tumour" if k % 2 else "normal" for k in range(16)}
    for name, label in labels.items():
        scan(Path(f"scans/{name}.jpg"), label == "tumour", random)
    pd.DataFrame(labels.items(), columns=["slide", "diagnosis"]).to_csv("scans.csv", index=False)
    for name, has_tumour in (("N1", False), ("N2", True)):
        scan(Path(f"new-scans/{name}.jpg"), has_tumour, random)


def tube(path, is_infected, random):
    """Helper, killer and B cells. The infected also have activated killer cells."""
    positive = np.array([[1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1], [1, 0, 1, 0, 1, 1]])
    shares = np.array([*random.dirichlet([20, 12, 8]), random.uniform(0.03, 0.08) * is_infected])
    kinds = random.choice(4, 300, p=shares / shares.sum())
    light = positive[kinds] * random.lognormal(8, 0.4, (300, 6)) + random.normal(40, 80, (300, 6))
    spillover = np.eye(6) + 0.2 * np.eye(6, k=1)
    channels = [f"FL{k + 1}-A" for k in range(6)]
    matrix = ",".join(["6", *channels, *(f"{value:g}" for value in spillover.ravel())])
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        flowio.create_fcs(file, (light @ spillover).ravel(), channels, list(MARKERS), {"spillover": matrix})


def tubes(random):
    labels = {f"D{k + 1:02}": "infected" if k % 2 else "healthy" for k in range(20)}
    for name, label in labels.items():
        tube(Path(f"tubes/{name}.fcs"), label == "infected", random)
    pd.DataFrame(labels.items(), columns=["donor", "status"]).to_csv("tubes.csv", index=False)
    for name, is_infected in (("N1", False), ("N2", True)):
        tube(Path(f"new-tubes/{name}.fcs"), is_infected, random)


if __name__ == "__main__":
    for make in (molecules, scans, tubes):
        make(np.random.default_rng(0))

"""A small seeded cohort of slides, with a table that has a column for every question of a study."""

from pathlib import Path

import numpy as np
import pandas as pd

SLIDES, PATCHES = 36, 6


def clinical_table(seed=0):
    """Two slides for each patient, and six patients at each site."""
    rng, patient = np.random.default_rng(seed), np.arange(SLIDES) // 2

    def by_patient(values):
        return np.asarray(values)[patient]

    n = SLIDES // 2
    return pd.DataFrame(
        {
            "bag": [f"s{k:02}" for k in range(SLIDES)],
            "patient": [f"p{k}" for k in patient],
            "site": by_patient(np.repeat(list("ABC"), n // 3)),
            "label": patient % 2,
            "kras_mut": by_patient(rng.permutation(np.arange(n) % 2)),
            "braf_mut": by_patient(rng.permutation(np.arange(n) % 3 == 0)).astype(int),
            "grade": by_patient(np.array(["low", "mid", "high"])[np.arange(n) % 3]),
            "level": by_patient(np.arange(n) % 3),
            "age": by_patient(rng.uniform(40, 80, n).round(1)),
            "sex": by_patient(rng.permutation(["F", "M"] * (n // 2))),
            "months": by_patient(rng.uniform(1, 60, n).round(1)),
            "dead": by_patient(np.arange(n) % 3 > 0).astype(int),
            "relapsed": by_patient(np.arange(n) % 4 > 0).astype(int),
        }
    )


def instance_table(table, seed=0, width=3):
    """A row for each patch. The first feature rises with the label."""
    bags = table.loc[table.index.repeat(PATCHES)]
    features = np.random.default_rng(seed).uniform(0, 2, (len(bags), width)).round(3)
    features[:, 0] += bags["label"].to_numpy()
    return pd.DataFrame({"bag": bags["bag"].to_numpy()} | {f"f{k + 1}": features[:, k] for k in range(width)})


def write_clinic(folder=Path()):
    """Write clinical.csv, patches.csv, and the same patches as slides/BAG.npz with more arrays."""
    table, rng = clinical_table(), np.random.default_rng(1)
    patches = instance_table(table)
    table.to_csv(folder / "clinical.csv", index=False)
    patches.to_csv(folder / "patches.csv", index=False)
    (folder / "slides").mkdir()
    for bag, rows in patches.groupby("bag"):
        truths = {name: rng.permutation(PATCHES) % 2 for name in ("expert", "junk")}
        places = {name: rng.uniform(0, 99, (PATCHES, 2)) for name in ("coords", "moved")}
        np.savez(folder / "slides" / f"{bag}.npz", features=rows.iloc[:, 1:].to_numpy(), **truths, **places)
    return table

"""A made-up cohort of slides whose truth is known, for trying milrun and for its benchmarks.

A slide is an oval of patches in regions of a few tissues. Two in five patients have a tumour, of one of
two kinds, in a disc that covers 1% to 15% of each of their slides. Patients and sites shift all features.
"""

import csv
import io
from pathlib import Path
from typing import Any, Literal

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.errors import UserError
from milrun.core.progress import progress
from milrun.core.workspace import atomic_path, write_atomically

PATCH_SIDE = 224
_TRAITS = 16  # The features are noisy mixtures of this many hidden traits.
_TISSUES, _REGIONS, _SITES = 5, 12, ("A", "B", "C")
_TUMOUR_DISTANCE = 5.0  # From the tissue that it grows in, in a patch's own standard deviations.

Ending = Literal["npz", "h5"]


def write_cohort(
    folder: Path,
    slides: int = 120,
    patches: int = 400,
    features: int = 32,
    seed: int = 0,
    ending: Ending = "npz",
) -> None:
    """Write `slides/` and `clinical.csv`. Cohorts of one width share their tissues, whatever their seeds."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not an empty folder. Choose a new one, so that nothing is overwritten.")
    biology, rng = _Biology(features), np.random.default_rng(seed)
    rows: list[dict[str, Any]] = []
    with progress(slides, "Writing", "slide") as advance:
        for number in range(1, slides + 1):
            if len(rows) == slides:
                break
            patient = _patient(f"P{seed}-{number:03}", rng)
            patient |= _clinical_variables(patient["burden"], np.random.default_rng([seed, number]))
            shift = biology.sites[_SITES.index(patient["site"])] + rng.normal(0, 0.2, _TRAITS)
            kind = int(rng.integers(len(biology.tumours)))
            for letter in "ab"[: min(int(rng.integers(1, 3)), slides - len(rows))]:
                rows.append({"slide_id": f"{patient['case_id']}{letter}", **patient})
                arrays = biology.slide(patches, patient["burden"] / 100, kind, shift, rng)
                _write_slide(folder / "slides" / f"{rows[-1]['slide_id']}.{ending}", arrays)
                advance(1)
    table = io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(folder / "clinical.csv", table.getvalue())


def _patient(case: str, rng: np.random.Generator) -> dict[str, Any]:
    burden = round(float(15 ** rng.random()), 1) if rng.random() < 0.4 else 0.0  # Per cent of each slide.
    death, last_visit = rng.exponential(120 / (1 + burden)), rng.uniform(24, 96)
    return {
        "case_id": case,
        "label": "tumour" if burden else "normal",
        "site": _SITES[rng.integers(len(_SITES))],
        "burden": burden,
        "months": round(min(death, last_visit) + 0.1, 1),
        "event": int(death < last_visit),
    }


def _clinical_variables(burden: float, rng: np.random.Generator) -> dict[str, Any]:
    """The age tells nothing, and the stage is a noisy sign of the tumour's burden."""
    age = round(rng.normal(62, 10))
    stage = np.digitize(np.log1p(burden) + rng.normal(0, 0.8), [0.5, 1.5])
    return {"age": age, "stage": ("I", "II", "III")[int(stage)]}


class _Biology:
    def __init__(self, features: int) -> None:
        rng = np.random.default_rng(features)
        self.mixing = (rng.normal(size=(_TRAITS, features)) / np.sqrt(_TRAITS)).astype(np.float32)
        self.tissues, self.sites = rng.normal(size=(_TISSUES, _TRAITS)), rng.normal(0, 0.2, (3, _TRAITS))
        ways = rng.normal(size=_TRAITS) + 0.6 * rng.normal(size=(2, _TRAITS))
        self.tumours = self.tissues[0] + _TUMOUR_DISTANCE * ways / np.linalg.norm(ways, axis=1, keepdims=True)

    def slide(
        self, patches: int, share: float, kind: int, shift: Floats, rng: np.random.Generator
    ) -> dict[str, Any]:
        places = _oval(max(1, round(patches * rng.uniform(0.7, 1.3))), rng.uniform(1, 1.8))
        centres = places[rng.integers(len(places), size=_REGIONS + 1)]
        distances = np.linalg.norm(places[:, None] - centres, axis=2)
        traits = self.tissues[rng.integers(_TISSUES, size=_REGIONS)[distances[:, 1:].argmin(axis=1)]]
        tumour = np.zeros(len(places), dtype=bool)
        tumour[np.argsort(distances[:, 0])[: int(np.ceil(share * len(places)))]] = True
        traits[tumour] = self.tumours[kind]
        values = (traits + shift + rng.normal(size=traits.shape)).astype(np.float32) @ self.mixing
        values += 0.3 * rng.standard_normal(values.shape, dtype=np.float32)
        return {
            "features": values.astype(np.float16),
            "coords": PATCH_SIDE * places,
            "instance_labels": tumour.astype(np.int8),
        }


def _oval(size: int, aspect: float) -> Ints:
    """Give the (x, y) of the `size` cells of a grid that fill an oval, row by row."""
    reach = int(np.sqrt(size)) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    inside = np.sort(np.argsort(np.hypot(x / aspect, y), kind="stable")[:size])
    places = np.column_stack([x[inside], y[inside]])
    return places - places.min(axis=0)


def _write_slide(path: Path, arrays: dict[str, Any]) -> None:
    with atomic_path(path) as partial, partial.open("w+b") as file:
        if path.suffix == ".npz":
            np.savez(file, **arrays)
            return
        import h5py

        with h5py.File(file, "w") as slide:
            slide.update(arrays)

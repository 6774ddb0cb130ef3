"""The bags that the benchmarks work on."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import milrun
from milrun.core.bags import Bags
from milrun.distances.scaling import fit_scale


def gaussian_bags(sizes: Sequence[int], n_features: int) -> Bags:
    return Bags.from_sizes(np.random.default_rng(0).normal(size=(sum(sizes), n_features)), sizes)


def scaled_musk2() -> Bags:
    bags = milrun.load("musk2").packed
    return fit_scale(bags, "range").apply(bags)


def write_npz(folder: Path, bags: Bags) -> str:
    np.savez(folder / "bags.npz", features=bags.instances, bag_ids=bags.owners, labels=bags.owners % 2)
    return "bags.npz"


def write_leave_one_out(folder: Path, dataset: str, scaling: str = "range") -> str:
    """A config for leak-free Citation-KNN with 2 references and 4 citers."""
    config = {"dataset": dataset, "model": "citation-knn", "cv": "leave-one-out", "scaling": scaling}
    path = folder / "leave-one-out.yaml"
    path.write_text(json.dumps(config))  # JSON is YAML too.
    return str(path)


def write_musk1_arff(folder: Path) -> str:
    data = milrun.load("musk1")
    lines = ["@relation musk1", f"@attribute id {{{','.join(f'b{i}' for i in range(len(data.bags)))}}}"]
    lines += [
        "@attribute bag relational",
        *(f"@attribute f{k} numeric" for k in range(data.packed.n_features)),
    ]
    lines += ["@end bag", "@attribute class {0,1}", "@data"]
    for position, (bag, code) in enumerate(zip(data.bags, data.codes, strict=True)):
        rows = r"\n".join(",".join(f"{value:g}" for value in row) for row in bag)
        lines.append(f'b{position},"{rows}",{code}')
    path = folder / "musk1.arff"
    path.write_text("\n".join(lines) + "\n")
    return str(path)

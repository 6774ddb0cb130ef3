"""The data sets that milrun knows by name."""

from dataclasses import dataclass
from typing import Literal

_UCI = "https://archive.ics.uci.edu/static/public"
_ANDREWS = "https://raw.githubusercontent.com/aaasss0636/em-dd/80a588490ebe8ca6af2437c46cf6bab232947fe1/training-data"


@dataclass(frozen=True)
class Entry:
    summary: str
    origin: Literal["shipped", "generated", "download"]
    classes: tuple[str, ...]
    fingerprint: str
    url: str | None = None
    member: str | None = None  # The data file within the archive at `url`.
    order: str | None = None  # Of a download: how `Bags.digest`, which sees order, starts for the original.


CATALOGUE = {
    "musk1": Entry(
        "92 molecules in 476 conformations, 166 features (Dietterich et al.)",
        "shipped", ("0", "1"),
        "a09696d8c7f6a999e3df019f843144477f21ceb59ecc855deb631dd1cc9e632e",
        f"{_UCI}/74/musk+version+1.zip", "clean1.data.Z",
    ),
    "musk2": Entry(
        "102 molecules in 6,598 conformations, 166 features (Dietterich et al.)",
        "shipped", ("0", "1"),
        "0e84988cfd7749d86db8120ce073a1b1ee7ea00b56c36cb33c927725fea22ee3",
        f"{_UCI}/75/musk+version+2.zip", "clean2.data.Z",
    ),
    "iris": Entry(
        "150 plain samples of 3 species, 4 features (Fisher)",
        "shipped", ("setosa", "versicolor", "virginica"),
        "56bd4da8b22465168d326f7ebfd3f1d6ec4a356007c63b4c8834867339130226",
        f"{_UCI}/53/iris.zip", "bezdekIris.data",
    ),
    "gaussian-1": Entry(
        "2,000 plain samples of 2 classes with equal covariances (Samsudin & Bradley)",
        "generated", ("1", "2"),
        "535cbbfdc1b0ac081074af5ec01908f38bb3ae8d68d1b965807965816105e7bb",
    ),
    "gaussian-2": Entry(
        "2,000 plain samples of 2 classes with unequal covariances (Samsudin & Bradley)",
        "generated", ("1", "2"),
        "55d618dd4cda7dee474615d71a7f1d8fc6d05fb9c23dd37b461fa4662b090a8b",
    ),
    "gaussian-3": Entry(
        "2,000 plain samples of 2 classes, one with correlated features (Samsudin & Bradley)",
        "generated", ("1", "2"),
        "bd6b50bbc1578ee6b34e1233ef838f00459153a447defbf74ecc75e0b0a03c2f",
    ),
    "elephant": Entry(
        "200 images in 1,391 regions, 230 features (Andrews et al.); by download",
        "download", ("-1", "1"),
        "0a1c6c2920f5a8fad15b74689310f19fdaa027063220e479f77a1a86f27d5680",
        f"{_ANDREWS}/elephant_100x100_matlab.mat", order="ae01be1d52307bad",
    ),
    "fox": Entry(
        "200 images in 1,320 regions, 230 features (Andrews et al.); by download",
        "download", ("-1", "1"),
        "dad9d1fb21f2eb32809bc28d646433cd6ecb60eef517003059b74ab6b385ce5b",
        f"{_ANDREWS}/fox_100x100_matlab.mat", order="1ac286468f8cfd7d",
    ),
    "tiger": Entry(
        "200 images in 1,220 regions, 230 features (Andrews et al.); by download",
        "download", ("-1", "1"),
        "a9c6a46e9451e9e25b554553c4e2c4b2b699ebb0d865452d91033db72ad28cd3",
        f"{_ANDREWS}/tiger_100x100_matlab.mat", order="59be1a4e4ff724d1",
    ),
}  # fmt: skip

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


CATALOGUE = {
    "musk1": Entry(
        "92 molecules in 476 conformations, 166 features (Dietterich et al.)",
        "shipped", ("0", "1"),
        "26c638d273ef9ef6289213bd3d954e70a4e40f5417a3f94ee89c9751be6bc799",
        f"{_UCI}/74/musk+version+1.zip", "clean1.data.Z",
    ),
    "musk2": Entry(
        "102 molecules in 6,598 conformations, 166 features (Dietterich et al.)",
        "shipped", ("0", "1"),
        "2fb821df522da2ab6f5bb59d66b9e74e8e7f5a28b9f4477334959a9bc48e916f",
        f"{_UCI}/75/musk+version+2.zip", "clean2.data.Z",
    ),
    "iris": Entry(
        "150 plain samples of 3 species, 4 features (Fisher)",
        "shipped", ("setosa", "versicolor", "virginica"),
        "d579b0d227a007ae23dcbd016fb9a4b1094aabd5f517824ede80d6066fe41772",
        f"{_UCI}/53/iris.zip", "bezdekIris.data",
    ),
    "gaussian-1": Entry(
        "2,000 plain samples of 2 classes with equal covariances (Samsudin & Bradley)",
        "generated", ("1", "2"),
        "8cdcd2e74955d470c3ca9c500b2ccb948d76f6f5aea0c64cc8421fee178f013c",
    ),
    "gaussian-2": Entry(
        "2,000 plain samples of 2 classes with unequal covariances (Samsudin & Bradley)",
        "generated", ("1", "2"),
        "14dfad737932933aca7df1106a77875c8bfdb2dbeed7fc0bef978e8896de591d",
    ),
    "gaussian-3": Entry(
        "2,000 plain samples of 2 classes, one with correlated features (Samsudin & Bradley)",
        "generated", ("1", "2"),
        "59a975ef20606342e7dc13f02ae7491476dbd53c58c0045ccfffd362ab0fd7dd",
    ),
    "elephant": Entry(
        "200 images in 1,391 regions, 230 features (Andrews et al.); by download",
        "download", ("-1", "1"),
        "d7bc5924c5701df56035da5edd25c3e3b88cdde95db3606bf0787cf3e3838a35",
        f"{_ANDREWS}/elephant_100x100_matlab.mat",
    ),
    "fox": Entry(
        "200 images in 1,320 regions, 230 features (Andrews et al.); by download",
        "download", ("-1", "1"),
        "23a5b94060d8d936da1338a21db406fd7ee75afb0dac3e969951218a3e26e4c8",
        f"{_ANDREWS}/fox_100x100_matlab.mat",
    ),
    "tiger": Entry(
        "200 images in 1,220 regions, 230 features (Andrews et al.); by download",
        "download", ("-1", "1"),
        "a1b75ca9cbc831d36483d4056a7d8b9f3d10815ff3d9edf84ca1b8cf80782e69",
        f"{_ANDREWS}/tiger_100x100_matlab.mat",
    ),
}  # fmt: skip

"""What a file declares about how its features were made, and whether two files' declarations agree.

The declarations are plain JSON, under these keys:

- `encoder`: the network that made the features.
- `recipe`: the options of `milrun featurize`.
- `patch_size`, `units` and `mpp`: a tile's side in its positions' unit, that unit, and microns per pixel.
- `image_size`: the width and height in pixels of the picture that the tiles were cut from.
- `tiling`: how much tissue a tile shows, such as "256 px at 20x", whatever the scanner's own resolution.
- `compensation`: of cytometry, "applied", "unapplied" or "none", if the file has no spillover to undo.
- `pulses`: by marker, whether its channel is the area, the height or the width of the pulse.
- `counts` and `intensities`: true if the values are raw counts, or a cytometer's raw intensities.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from milrun.data.read.numbers import as_text
from milrun.data.read.reading import Reading, listed, quoted

Declared = Mapping[str, Any]

# The attributes that TRIDENT, STAMP, CLAM and `milrun featurize` write. None of them describes the bag.
DECLARING = frozenset(
    {"recipe", "source", "encoder", "extractor", "unit", "tile_size_um", "tile_size_px", "tile_size"}
    | {"feat_type", "stamp_version", "code_hash", "precision", "findings"}
)
_COMPARED = {
    "encoder": "Features of different encoders cannot be compared: encode all the images with one.",
    "tiling": "Such tiles show the tissue at different scales: cut all the slides alike.",
    "units": "Give all the positions in one unit.",
    "compensation": "That alone can tell samples apart: export them all alike, or use --compensate.",
}
_OTHER_PIXELS = "That is right only if the scans' resolutions differ by as much."
_OTHER_PULSES = "These are different measurements: export the same one from every file, or use --drop."


def declared_in(of_file: Declared, of_features: Declared, of_coords: Declared) -> dict[str, Any]:
    """Collect the declarations from the attributes of a file of arrays, of its features and of its coords."""
    at_level_0 = of_coords.get("patch_size") if of_coords.get("patch_level") == 0 else None  # As CLAM has it.
    units = as_text(of_file.get("unit"))
    size = [_positive(of_coords.get(f"level0_{side}")) for side in ("width", "height")]
    found = {
        "encoder": as_text(of_features.get("encoder") or of_file.get("extractor") or of_file.get("encoder")),
        "recipe": _recipe(as_text(of_file.get("recipe"))),
        "tiling": _tiling(of_file, of_coords),
        "units": units,
        "patch_size": _positive(
            of_file.get("tile_size_um") if units == "um" else of_coords.get("patch_size_level0", at_level_0)
        ),
        "mpp": _positive(of_coords.get("mpp")),
        "image_size": all(size) and size,
    }
    return {key: value for key, value in found.items() if value}


def agreed(by_file: Sequence[Declared], titles: Sequence[str], reading: Reading) -> dict[str, Any]:
    """Give what a cohort's files declare alike, and warn of what they should and do not."""
    common = {}
    for key in dict.fromkeys(key for declared in by_file for key in declared):
        holders = [
            (declared[key], title) for declared, title in zip(by_file, titles, strict=True) if key in declared
        ]
        first, first_title = holders[0]
        odd = [(value, title) for value, title in holders if not _agree(key, first, value)]
        if not odd:
            common[key] = first
        elif key == "recipe":
            raise reading.error(
                f"{first_title} and {odd[0][1]} were made by different recipes: "
                f"{_differences(first, odd[0][0], 'the second')}. Featurize all the files alike."
            )
        elif key == "patch_size" and not _have_scale(by_file):
            sizes = f"{first:g} pixels wide in {first_title}, but {odd[0][0]:g} in {odd[0][1]}"
            reading.note("tile-size", f"The tiles are {sizes}. {_OTHER_PIXELS}")
        elif key == "pulses" and (
            found := [(t, d) for value, t in odd if (d := _other_pulses(first, value))]
        ):
            title, differences = found[0]
            reading.warn("mixed-pulses", f"{first_title} and {title} differ: {differences}. {_OTHER_PULSES}")
        elif key in _COMPARED:
            others = listed((title for value, title in odd if value == odd[0][0]), 3)
            reading.warn(
                f"mixed-{key}",
                f"The files differ in their {key}: {quoted(first)} in {first_title}, but "
                f"{quoted(odd[0][0])} in {others}. {_COMPARED[key]}",
            )
    return common


def check_against_training(trained: Declared, new: Declared, reading: Reading) -> None:
    """Refuse new bags of another recipe than the training data's, and warn of other differences."""
    if recipe := trained.get("recipe"):
        remedy = f"Make them with `milrun featurize {recipe.get('kind', 'KIND')} ... --like MODEL.milrun`."
        if "recipe" not in new:
            reading.warn(
                "no-recipe",
                f"The training data came from `milrun featurize`, and these bags did not. {remedy}",
            )
        elif differences := _differences(new["recipe"], recipe, "the training data"):
            raise reading.error(f"its features have another recipe: {differences}. {remedy}")
    sizes = trained.get("patch_size"), new.get("patch_size")
    if all(sizes) and sizes[0] != sizes[1] and not _have_scale([trained, new]):
        text = f"These tiles are {sizes[1]:g} pixels wide, and the training data's were {sizes[0]:g}."
        reading.warn("tile-size", f"{text} {_OTHER_PIXELS}")
    if differences := _other_pulses(trained.get("pulses", {}), new.get("pulses", {})):
        reading.warn(
            "mixed-pulses", f"The training data and these bags differ: {differences}. {_OTHER_PULSES}"
        )
    for key, remedy in _COMPARED.items():
        if key in trained and key in new and trained[key] != new[key]:
            reading.warn(
                f"mixed-{key}",
                f"These bags declare the {key} {quoted(new[key])}, and the training data "
                f"{quoted(trained[key])}. {remedy}",
            )


def _have_scale(declarations: Sequence[Declared]) -> bool:
    """Whether some files say how much tissue a tile shows, which their tiles' pixels alone do not."""
    return any("tiling" in declared or "recipe" in declared for declared in declarations)


def _other_pulses(first: Declared, second: Declared) -> str:
    """List the markers that two files take from different measures of the pulse."""
    differing = (marker for marker in first if second.get(marker, first[marker]) != first[marker])
    return listed(
        f"{marker} is the pulse's {first[marker]} against its {second[marker]}" for marker in differing
    )


def _agree(key: str, first: Any, second: Any) -> bool:
    return not _differences(first, second, "") if key == "recipe" else bool(first == second)


def _differences(recipe: Declared, other: Declared, others_owner: str) -> str:
    """Say how a recipe differs from another. The libraries' versions do not count."""
    names = [
        name for name in {**recipe, **other} if name != "versions" and recipe.get(name) != other.get(name)
    ]
    return listed(
        f"{name} is {recipe.get(name)!r} where {others_owner} has {other.get(name)!r}" for name in names
    )


def _tiling(of_file: Declared, of_coords: Declared) -> str:
    """STAMP gives a tile's side in microns, and TRIDENT in pixels at a magnification."""
    if microns := _positive(of_file.get("tile_size_um")):
        return f"{microns:g} um"
    pixels, power = _positive(of_coords.get("patch_size")), _positive(of_coords.get("target_magnification"))
    return f"{pixels:g} px at {power:g}x" if pixels and power else ""


def _recipe(text: str) -> dict[str, Any] | None:
    """Another program's `recipe`, which is no JSON object, declares nothing."""
    try:
        recipe = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return recipe if isinstance(recipe, dict) else None


def _positive(value: Any) -> float | None:
    return value if isinstance(value, int | float) and 0 < value < float("inf") else None

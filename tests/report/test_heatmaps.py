import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import colormaps
from matplotlib.image import imread
from PIL import Image

from milrun.report.heatmaps import HeatMap, MapFolder, _painted
from milrun.report.placement import Overlay, Scene, Squares


def grid(columns, rows, step=256):
    return step * np.array([(x, y) for y in range(rows) for x in range(columns)])


def write_heatmaps(folder, name, positions, scores, score_range):
    maps = MapFolder(folder)
    maps.write(HeatMap(name, Overlay(Squares.at(positions.astype(float))), scores, score_range), {})
    return maps.paths_of(name)


def boxes_of(path):
    features = json.loads(Path(path).read_text())["features"]
    return np.array([feature["geometry"]["coordinates"][0] for feature in features])[:, [0, 2]].reshape(-1, 4)


def pixels_of(path, share):
    """The rows and columns of the map's pixels that have this colour of the scale."""
    image = imread(path)
    image = image[:, : int(0.84 * image.shape[1]), :3]
    return np.nonzero((np.abs(image - colormaps["viridis"](share)[:3]) < 0.01).all(axis=2))


def test_each_instance_is_a_square_in_the_files_own_coordinates(tmp_path):
    coords = (grid(4, 3, 224) + 2**31 - 700).astype(np.int32)  # The far corners overflow int32.
    scores = np.random.default_rng(0).normal(size=12)
    paths = write_heatmaps(tmp_path / "maps", "TCGA-01.a", coords, scores, (-3, 3))
    assert [path.name for path in paths] == ["TCGA-01.a.png", "TCGA-01.a.geojson"]
    assert sorted((tmp_path / "maps").iterdir()) == sorted(paths)
    collection = json.loads(paths[1].read_text())
    assert collection["type"] == "FeatureCollection"
    for feature, (x, y), score in zip(collection["features"], coords.tolist(), scores, strict=True):
        ring = [[x, y], [x + 224, y], [x + 224, y + 224], [x, y + 224], [x, y]]
        assert feature["geometry"] == {"type": "Polygon", "coordinates": [ring]}
        assert feature["properties"]["objectType"] == "detection"
        assert feature["properties"]["measurements"] == {"score": score}


def test_the_picture_has_y_downwards_and_the_colours_of_the_given_range(tmp_path):
    scores = np.zeros(16)
    scores[3] = 1  # The largest x and the smallest y.
    picture, _ = write_heatmaps(tmp_path, r"$\oops$", grid(4, 4), scores, (0, 2))
    (rows, columns), (other_rows, other_columns) = pixels_of(picture, 0.5), pixels_of(picture, 0.0)
    assert rows.mean() < other_rows.mean() and columns.mean() > other_columns.mean()
    assert len(other_rows) / len(rows) == pytest.approx(15, rel=0.05)


def test_a_lone_instance_gets_the_usual_patch():
    squares = Squares.at(np.array([[10.5, 20]]))
    assert (squares.corners.tolist(), squares.side) == ([[10.5, 20]], 256)


@pytest.mark.parametrize(
    ("positions", "side"),
    [
        (grid(5, 1), 256),
        (np.vstack([grid(6, 6), grid(6, 6)]), 256),
        (np.vstack([grid(9, 9), grid(9, 9) + np.array([2100, 37])]), 256),
        (grid(60, 60)[np.random.default_rng(0).random(3600) < 0.05], 256),
        (np.rint(grid(9, 9, 450.4)), 450),
        (grid(5, 5, 0.1), 0.1),
        (grid(300, 200, 512)[np.random.default_rng(0).choice(60_000, 200, replace=False)], 512),
    ],
)
def test_a_grids_step_is_the_side(positions, side):
    squares = Squares.at(positions.astype(float))
    assert squares.side == pytest.approx(side)
    np.testing.assert_array_equal(squares.corners, positions)


def test_scattered_positions_are_centres():
    cells = np.random.default_rng(0).integers(1000, size=(400, 2)).astype(float)
    squares = Squares.at(cells)
    assert 10 < squares.side < 50
    np.testing.assert_allclose(squares.corners + squares.side / 2, cells)


def test_a_high_score_shows_among_more_instances_than_pixels():
    scores = np.zeros(5000)
    scores[1234] = 1
    image, _ = _painted(Squares.at(grid(5000, 1).astype(float)), scores)
    assert image.shape[1] < 1000 and np.nanmax(image) == 1


def test_no_id_leaves_the_folder_or_shares_a_file(tmp_path):
    ids = ["../up", "/up", "a/b", "a_b", "a\\b", "A_B", "..", ".", "", "nul", "a\0", "a\n", "a ", "\udc80"]
    ids += ["é", "e\u0301", "片" * 200, "片" * 201, MapFolder(tmp_path).paths_of("a/b")[0].stem]
    maps = MapFolder(tmp_path)
    pictures = [maps.paths_of(bag_id)[0] for bag_id in ids]
    for picture in pictures:
        picture.touch()
    assert len(list(tmp_path.iterdir())) == len({picture.stem.casefold() for picture in pictures}) == len(ids)
    assert [picture.stem for picture in pictures if "~" not in picture.name] == ["a_b", "é"]
    assert [MapFolder(tmp_path).paths_of(bag_id)[0] for bag_id in ids[::-1]] == pictures[::-1]


@pytest.mark.parametrize(
    ("microns", "text", "length"), [(0.5, "200 µm", 400), (8, "2 mm", 250), (None, "500 pixels", 500)]
)
def test_the_scale_bar_is_as_long_as_it_says(microns, text, length):
    overlay = Overlay(Squares(grid(2, 2), 256), microns, size=(2048, 1024), overview=Image.new("RGB", (8, 4)))
    (bar,) = HeatMap("a", overlay, np.arange(4.0), (0, 3)).figure().axes[0].artists
    assert (bar.txt_label.get_text(), bar.size_bar.get_children()[0].get_width()) == (text, length)


def test_a_map_names_its_prediction_and_its_axes():
    overlay = Overlay(Squares(grid(2, 2), 256), 1.0, is_in_microns=True)
    figure = HeatMap("a", overlay, np.arange(4.0), (0, 3), prediction="predicted 'ill'").figure()
    assert (figure.get_suptitle(), figure.axes[0].get_xlabel()) == ("a: predicted 'ill'", "x (µm)")


def test_a_declared_size_and_unit_decide_the_squares():
    overlapping = Scene("a", np.arange(4), grid(2, 2, 512.0), {"patch_size": 1024})
    assert overlapping.placed(None).squares.side == 1024
    in_microns = Scene("a", np.arange(4), grid(2, 2, 256.0), {"patch_size": 256, "units": "um"})
    assert in_microns.placed(None).is_in_microns
    squares = in_microns.placed(0.25).squares
    assert (squares.corners.tolist(), squares.side) == (grid(2, 2, 1024).tolist(), 1024)


def cohort(positions, coords_attributes=(), file_attributes=(), n_classes=2):
    """Write twelve slides, in which the sixth patch gives the class away, and train on them."""
    h5py = pytest.importorskip("h5py")
    random = np.random.default_rng(0)
    Path("slides").mkdir()
    for k in range(12):
        with h5py.File(f"slides/s{k}.h5", "w") as file:
            file["features"] = random.normal(size=(len(positions), 3)) * 0.1
            file["features"][5, k % n_classes] = 9
            file["coords"], file["instance_names"] = (
                positions,
                [f"=patch {row}" for row in range(len(positions))],
            )
            file["coords"].attrs.update(coords_attributes)
            file.attrs.update(file_attributes)
    Path("labels.csv").write_text("bag,label\n" + "".join(f"s{k},c{k % n_classes}\n" for k in range(12)))
    Path("new").mkdir()
    Path("new/s1.h5").write_bytes(Path("slides/s1.h5").read_bytes())
    return "predict", "new", "--train", "slides", "--labels", "labels.csv", "--model", "mean-linear", "-j", 1


def test_a_map_lies_on_its_tissue(cli):
    predict = cohort(grid(4, 2, 100) + np.array([400, 100]), {"patch_size_level0": 100})
    pixels = np.full((400, 1000, 3), 255, np.uint8)
    pixels[200:300, 500:600] = 255, 0, 0  # Under the sixth patch.
    Path("scans").mkdir()
    Image.fromarray(pixels).save("scans/s1.png")
    cli(*predict, "--heatmaps", "maps", "--images", "scans")
    red, green, blue = imread("maps/s1.png")[..., :3].transpose(2, 0, 1)
    is_left, is_right = np.arange(red.shape[1]) < 990, np.arange(red.shape[1]) < 2010  # The panels' ends.
    stained = np.argwhere((red > 0.95) & (green < 0.05) & is_left)
    hottest = np.argwhere((red > 0.5) & (green < 0.15) & (blue < 0.3) & ~is_left & is_right)
    for corner in (np.min, np.max):
        np.testing.assert_allclose(
            corner(hottest, axis=0), corner(stained, axis=0) + np.array([0, 990]), atol=4
        )
    with pytest.importorskip("h5py").File("new/s1.h5", "a") as file:
        file["coords"].attrs.update(level0_width=1000, level0_height=400)
    Image.fromarray(pixels.repeat(2, axis=0)).save("scans/s1.png")
    assert "1,000 by 400" in cli(*predict, "--heatmaps", "maps", "--images", "scans").stderr
    Path("new/s1.h5").write_bytes(Path("slides/s1.h5").read_bytes())
    Image.fromarray(pixels[:50]).save("scans/s1.png")
    assert "too small" in cli(*predict, "--heatmaps", "maps", "--images", "scans").stderr
    assert "Choose another" in cli(*predict, "--heatmaps", "scans", "--images", "scans", fails=True).stderr


def test_positions_in_micrometres_are_converted_or_warned_of(cli):
    predict = cohort(grid(4, 2, 256.0) + 1024, file_attributes={"unit": "um", "tile_size_um": 256.0})
    assert "--slide-mpp" in cli(*predict, "--heatmaps", "maps").stderr
    assert "--slide-mpp" not in cli(*predict, "--heatmaps", "maps", "--slide-mpp", 0.25).stderr
    assert boxes_of("maps/s1.geojson")[0].tolist() == [4096, 4096, 5120, 5120]


def test_a_bag_with_no_positions_is_named_and_loses_its_old_map(cli):
    predict = cohort(grid(4, 2, 512.0), {"patch_size_level0": 1024})
    cli(*predict, "--heatmaps", "maps")
    assert boxes_of("maps/s1.geojson")[1].tolist() == [512, 0, 1536, 1024]
    with pytest.importorskip("h5py").File("new/s1.h5", "a") as file:
        file["coords"][:] = np.nan
    messages = cli(*predict, "--heatmaps", "maps").stderr
    assert "Wrote 0 heat maps" in messages and "no heat map: s1" in messages
    assert not list(Path("maps").iterdir())


def test_each_image_of_a_bag_gets_its_own_map(cli):
    bags, images = np.repeat(np.arange(6), 8), np.tile(np.repeat(["a", "b"], 4), 6)
    features = np.random.default_rng(0).normal(size=(48, 2)) + bags[:, None] % 2
    arrays = {
        "bag_ids": bags,
        "labels": bags % 2,
        "image_ids": images,
        "coords": np.tile(grid(2, 2), (12, 1)),
    }
    np.savez("cells.npz", features=features, **arrays)
    np.savez("new.npz", features=features[:8], **{name: array[:8] for name, array in arrays.items()})
    cli("predict", "new.npz", "--train", "cells.npz", "--model", "mean-linear", "--heatmaps", "maps", "-j", 1)
    assert {path.stem: len(boxes_of(path)) for path in Path("maps").glob("*.geojson")} == {"0_a": 4, "0_b": 4}


def test_the_table_keeps_the_numbers_that_instances_have_in_their_file(cli):
    rows = [f"b{bag},{bag % 2},{bag % 2 + row / 9},{row}" for bag in range(6) for row in range(5)]
    Path("cells.csv").write_text("\n".join(["bag,label,CD3,size", *rows]))
    cli("train", "cells.csv", "--where", "size>1", "--model", "mean-linear", "--out", "m.milrun", "-j", 1)
    cli("predict", "cells.csv", "--model", "m.milrun", "--instances", "scores.csv")
    assert pd.read_csv("scores.csv")["instance"].tolist() == [2, 3, 4] * 6


def test_the_table_names_instances_and_scores_each_class(cli):
    cli(*cohort(grid(4, 2), n_classes=3), "--instances", "patches.csv", "--heatmaps", "maps")
    table = pd.read_csv("patches.csv")
    assert list(table) == ["bag", "instance", "score", "x", "y", "name", "score_c0", "score_c1", "score_c2"]
    assert table["name"][table["score_c1"].idxmax()] == "'=patch 5"
    assert table["score"].equals(table["score_c1"]) and table["score_c2"][5] < table["score_c1"][5]
    measured = json.loads(Path("maps/s1.geojson").read_text())["features"][5]["properties"]["measurements"]
    assert measured["score_c2"] == pytest.approx(table["score_c2"][5])

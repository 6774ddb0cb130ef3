import json

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.image import imread

from milrun.report.heatmaps import _file_stem, _painted, write_heatmaps
from milrun.report.placement import Squares


def grid(columns, rows, step=256):
    return step * np.array([(x, y) for y in range(rows) for x in range(columns)])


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


def test_one_instance_and_unknown_positions(tmp_path):
    coords = np.array([[np.nan, 3], [10.5, 20]])
    _, shapes = write_heatmaps(tmp_path, "one", coords, np.array([1.0, 1.0]), (1, 1))
    (feature,) = json.loads(shapes.read_text())["features"]
    assert feature["geometry"]["coordinates"][0][0] == [10.5, 20]
    assert write_heatmaps(tmp_path, "none", coords[:1], np.ones(1), (0, 1)) == []


@pytest.mark.parametrize(
    ("positions", "side"),
    [
        (grid(5, 1), 256),
        (np.vstack([grid(6, 6), grid(6, 6)]), 256),
        (np.vstack([grid(9, 9), grid(9, 9) + np.array([2100, 37])]), 256),
        (grid(60, 60)[np.random.default_rng(0).random(3600) < 0.05], 256),
        (np.rint(grid(9, 9, 450.4)), 450),
        (grid(5, 5, 0.1), 0.1),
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
    ids += ["é", "e\u0301", "片" * 200, "片" * 201, _file_stem(tmp_path, "a/b")]
    stems = []
    for bag_id in ids:
        stems.append(_file_stem(tmp_path, bag_id))
        (tmp_path / f"{stems[-1]}.png").touch()
    assert len(list(tmp_path.iterdir())) == len({stem.casefold() for stem in stems}) == len(ids)
    assert [stem for stem in stems if "~" not in stem] == ["a_b", "é"]
    assert [_file_stem(tmp_path, bag_id) for bag_id in ids] == stems

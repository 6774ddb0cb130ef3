"""The transforms of cells equal their definitions, in memory and on disk alike."""

import numpy as np
import pytest

from milrun.core.bags import COORDS, IMAGE_IDS, BagList, Bags
from milrun.core.cache import Cache
from milrun.core.errors import UserError
from milrun.data.transforms import apply_transforms

COUNTS = [np.random.default_rng(size).poisson(1, (size, 3)) / 2 for size in (1, 4, 9)]
NAMES = ["CD3", "CD4", "CD8"]


@pytest.mark.parametrize("source", [Bags.pack, BagList])
@pytest.mark.parametrize(
    ("name", "definition"),
    [
        ("arcsinh:2.5", lambda x: np.log(x / 2.5 + np.sqrt((x / 2.5) ** 2 + 1))),
        ("log1p", lambda x: np.log(1 + x)),
        ("lognorm", lambda x: np.log(1 + 1e4 * x / x.sum(axis=1, keepdims=True).clip(1e-9))),
    ],
)
def test_a_transform_is_its_definition(source, name, definition):
    bags, names = apply_transforms(source(COUNTS).with_bag_data({"age": np.arange(3.0)}), NAMES, name, None)
    assert np.vstack(list(bags)) == pytest.approx(definition(np.vstack(COUNTS)))
    assert (names, bags.subset([2]).bag_data["age"].tolist()) == (NAMES, [2])


def test_cached_summaries_belong_to_their_transform(tmp_path):
    for cofactor in (5, 150, 5):
        bags, _ = apply_transforms(BagList(COUNTS), NAMES, f"arcsinh:{cofactor}", None, Cache(tmp_path))
        expected = [np.arcsinh(bag / cofactor).mean(axis=0) for bag in COUNTS]
        assert bags.summaries.means == pytest.approx(np.array(expected))


def test_neighbours_are_the_nearest_others_in_the_same_image():
    random = np.random.default_rng(0)
    values, places = random.normal(size=(14, 3)), random.random((14, 2))
    places[5], images = places[4], np.array([*"a" * 11, "b", "b", "c"])
    values[5] = values[4]  # So that it does not matter which of the two a third cell takes.
    bags = Bags.from_sizes(values, [14], {COORDS: places, IMAGE_IDS: images})
    found, names = apply_transforms(bags, NAMES, None, 3)
    for cell, row in enumerate(found[0]):
        others = [k for k in range(14) if k != cell and images[k] == images[cell]] or [cell]
        nearest = sorted(others, key=lambda k: np.hypot(*(places[k] - places[cell])))[:3]
        assert row == pytest.approx([*values[cell], *values[nearest].mean(axis=0)])
    assert names[3] == "CD3 (neighbours)"


@pytest.mark.parametrize(
    ("transform", "neighbours", "words"),
    [
        ("arcsinh", None, "cofactor"),
        ("log1p:2", None, "no setting"),
        ("sqrt", None, "Choose from"),
        ("log1p", None, "is for counts"),
        (None, 3, "--coords"),
    ],
)
def test_a_mistake_gets_its_remedy(transform, neighbours, words):
    with pytest.raises(UserError, match=words):
        apply_transforms(Bags.pack([-bag for bag in COUNTS]), NAMES, transform, neighbours)

import base64
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from milrun.core.bags import BagList
from milrun.report.explain.population import Population, Profile, Side

MARKERS = ["CD3", "<b>CD4", "CD8", "$CD19$"]


def estimated(shares, distance, size=2000):
    """Estimate these shares of a population whose scores lie this far above the rest's."""
    random, is_case = np.random.default_rng(0), shares > np.median(shares)
    scores = [random.normal(size=size) + distance * (np.arange(size) < size * share) for share in shares]
    return Population("ill", "'ill'", scores, Side("", is_case), Side("", ~is_case)).shares


@pytest.mark.parametrize("distance", [3, 4, 8])
@pytest.mark.parametrize("most", [0.02, 0.2])
def test_shares_are_the_true_sizes_although_the_scores_overlap(distance, most):
    shares = np.concatenate([np.zeros(12), np.linspace(most / 2, most, 12)])
    found = estimated(shares, distance)
    assert found[12:].mean() == pytest.approx(shares[12:].mean(), rel=0.2)
    assert found[:12].max() < 0.01 and np.abs(found - shares).max() < 0.005 + most / 10


@pytest.mark.parametrize("shares", [np.repeat([0.3, 0.7], 6), np.repeat([0.02, 0.1], 6), np.arange(12) / 50])
def test_a_population_that_controls_have_too_keeps_its_size_in_them(shares):
    np.testing.assert_allclose(estimated(shares, 6), shares, atol=0.02)


def test_bags_of_one_instance_are_cut_between_the_two_kinds():
    is_case = np.arange(40) >= 20
    found = Population("", "", list(np.arange(40.0)[:, None]), Side("", is_case), Side("", ~is_case))
    np.testing.assert_array_equal(found.shares, is_case)


def test_scores_that_are_all_alike_have_no_population():
    sides = Side("", np.array([True, False])), Side("", np.array([False, True]))
    assert Population("", "", [np.ones(3), np.ones(5)], *sides).count == 0


def test_effects_are_standardised_differences_that_pass_over_gaps():
    random = np.random.default_rng(0)
    values, telling = random.normal(1e6, 1, (60, 3)), random.random(60) < 0.3
    values[::7, 0], values[:, 2] = np.nan, 0.1
    profile = Profile.of(BagList(np.split(values, [10, 45])), np.split(telling, [10, 45]))
    difference = np.nanmean(values[telling], axis=0) - np.nanmean(values[~telling], axis=0)
    np.testing.assert_allclose(
        profile.effects, [*(difference[:2] / np.nanstd(values[:, :2], axis=0)), 0], atol=1e-6
    )


def write_cells(path, shares, seed=0, **targets):
    """Each bag has this share of cells that are high in CD8 and low in CD3."""
    random, frames = np.random.default_rng(seed), []
    for bag, share in enumerate(shares):
        is_planted = np.arange(100) < round(100 * share)
        values = random.normal(size=(100, 4)) + np.outer(is_planted, [-4, 0, 6, 0])
        columns = {name: column[bag] for name, column in targets.items()}
        kinds = np.where(is_planted, "killer", "other")
        frames.append(
            pd.DataFrame(values, columns=MARKERS).assign(bag=f"{seed}-{bag}", kind=kinds, **columns)
        )
    pd.concat(frames).to_csv(path, index=False)


def trained(cli, *flags, model="mean-linear"):
    cli("train", "cells.csv", "--drop", "kind", "--model", model, "--out", "m.milrun", "-j", 1, *flags)

    def explain(data, *flags):
        return json.loads(cli("explain", data, "--model", "m.milrun", "--format", "json", *flags).stdout)

    return explain


def codes(document):
    return {finding["code"] for finding in document["findings"]}


def drawings(path):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', Path(path).read_text(encoding="utf-8"))
    return [base64.b64decode(drawing).decode() for drawing in found]


def test_shares_follow_the_planted_population(cli):
    shares = np.array([0, 0.1, 0, 0.2, 0, 0.35] * 3)
    write_cells("cells.csv", shares, label=np.where(shares > 0, "ill", "healthy"))
    explain = trained(cli, model="witness")
    seen = explain("cells.csv", "--by", "kind", "--out", "why.html")
    np.testing.assert_allclose(list(seen["shares"].values()), shares, atol=0.021)
    assert [(f["name"], f["effect"] > 0) for f in seen["features"][:2]] == [("CD8", True), ("CD3", False)]
    assert seen["by"][0]["value"] == "killer" and seen["by"][0]["share"] > 0.95
    page = Path("why.html").read_text(encoding="utf-8")
    assert "These bags trained the model" in page and "<b>CD4" not in page and len(drawings("why.html")) == 4

    write_cells("new.csv", shares, seed=1)
    unseen = explain("new.csv")
    np.testing.assert_allclose(list(unseen["shares"].values()), shares, atol=0.021)
    assert "explained-training-bags" in codes(seen) - codes(unseen)

    for alike in ([0, 0], [0.2, 0.25]):  # There is nothing to compare these with.
        write_cells("alike.csv", alike, seed=2)
        alone = explain("alike.csv")
        np.testing.assert_allclose(list(alone["shares"].values()), alike, atol=0.021)
        assert "no-comparison-bags" in codes(alone)
    table = pd.read_csv("cells.csv")
    table.assign(label=table["label"].mask(table["bag"] == "0-0")).to_csv("gap.csv", index=False)
    assert "explained-by-predictions" in codes(explain("gap.csv"))
    skipped = explain("gap.csv", "--skip-unmatched")
    assert "0-0" not in skipped["shares"] and "labelled 'ill'" in skipped["rule"]
    assert "'ill'" in cli("explain", "new.csv", "--model", "m.milrun", "--for", "il", fails=True).stderr


SHARES = np.repeat([0, 0.1, 0.3], 6)


@pytest.mark.parametrize(
    ("targets", "flags", "towards"),
    [
        ({"label": SHARES * 10 + np.arange(18) / 97}, [], "high"),
        (
            {"time": 50 - 100 * SHARES + np.arange(18) / 9, "event": SHARES > 0},
            ["--time", "time", "--event", "event"],
            "high",
        ),
        ({"label": np.repeat(["a", "b", "c"], 6)}, ["--order", "a,b,c"], "high"),
        ({"label": np.repeat(["a", "b", "c"], 6)}, [], "c"),
    ],
    ids=["number", "survival", "grades", "classes"],
)
def test_every_kind_of_target_is_explained(cli, targets, flags, towards):
    write_cells("cells.csv", SHARES, **targets)
    page = ["--out", "why.html"] if "time" in targets else []  # Other tests draw the other targets' pages.
    found = trained(cli, *flags)("cells.csv", "--for", towards, *page)
    np.testing.assert_allclose(list(found["shares"].values()), SHARES, atol=0.031)
    assert found["features"][0]["name"] == "CD8"


def test_the_page_shows_the_tiles_that_scored_highest(cli):
    Path("features").mkdir(), Path("scans").mkdir()
    corners = np.array([(0, 0), (40, 0), (0, 40), (40, 40)])
    for k in range(8):
        is_red = (np.arange(4) == k // 2) & bool(k % 2)
        features = np.random.default_rng(k).normal(size=(4, 2)) * 0.1 + is_red[:, None] * 5
        np.savez(f"features/s{k}.npz", features=features, coords=corners, label=k % 2)
        colours = np.where(is_red[:, None], [255, 0, 0], [0, 0, 255]).astype(np.uint8).reshape(2, 2, 3)
        Image.fromarray(colours.repeat(40, 0).repeat(40, 1)).save(f"scans/s{k}.png")
    cli("train", "features", "--model", "mean-linear", "--out", "m.milrun", "-j", 1)
    cli("explain", "features", "--model", "m.milrun", "--images", "scans", "--out", "why.html")
    best, typical = drawings("why.html")[2:4]
    for sheet, colour in ((best, (255, 0, 0)), (typical, (0, 0, 255))):
        tiles = re.findall(r'data:image/png;base64,([^"]*)"', sheet)
        assert len(tiles) >= 4
        for tile in tiles[:4]:
            Path("tile.png").write_bytes(base64.b64decode(tile))
            assert Image.open("tile.png").convert("RGB").getcolors()[0][1] == colour


def test_molecules_go_from_smiles_to_their_telling_fragment(cli):
    pytest.importorskip("rdkit")
    assay = Path(__file__).parents[2] / "docs" / "examples" / "assay.csv"
    cli("featurize", "molecules", assay, "--bits", 256, "--out", "assay.npz")
    cli("train", "assay.npz", "--label", "pKi", "--model", "mean-linear", "--out", "m.milrun", "-j", 1)
    assert (
        "*c1cc2ccccc2[nH]1" in cli("explain", "assay.npz", "--model", "m.milrun", "--out", "why.html").stdout
    )
    page = Path("why.html").read_text(encoding="utf-8")
    assert "*c1cc2ccccc2[nH]1" in page and sum("rdkit" in drawing for drawing in drawings("why.html")) == 2

    means = [float(mean) for mean in re.findall(r"mean pKi (\d\.?\d*)", page)]
    assert min(means) == pytest.approx(pd.read_csv(assay)["pKi"].mean(), abs=0.01)  # That of all molecules.

    new = ("featurize", "molecules", assay.with_name("candidates.csv"), "--out", "new.npz")
    cli(*new, "--like", "m.milrun")
    assert len(cli("predict", "new.npz", "--model", "m.milrun", "--format", "csv").stdout.splitlines()) == 5
    cli(*new, "--bits", 256, "--radius", 1)
    assert "radius" in cli("predict", "new.npz", "--model", "m.milrun", fails=True).stderr

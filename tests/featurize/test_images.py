import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("transformers")
pytest.importorskip("openslide")
h5py = pytest.importorskip("h5py")

from benchmarks.slide_files import write_slide, write_tiny_encoder  # noqa: E402
from milrun.data.loading import read_unlabelled  # noqa: E402
from milrun.data.spec import DataSpec  # noqa: E402
from milrun.featurize.encoder import Encoder  # noqa: E402
from milrun.featurize.slides import ImageError, open_slide, read_image  # noqa: E402
from milrun.featurize.tiles import tissue_mask, tissue_shares  # noqa: E402

PINK, PURPLE = (230, 160, 200), (90, 50, 130)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def featurize(cli, encoder):
    def run(*flags, folder="scans", out="features", fails=False):
        return cli(
            "featurize", "images", folder, "--encoder", encoder, "--out", out, "-j", 1, *flags, fails=fails
        )

    return run


def section(scale=1):
    """Glass, with a pink square at (256, 0) and a purple one at (512, 256), before scaling."""
    pixels = np.full((512, 1024, 3), 245, np.uint8)
    pixels[:256, 256:512], pixels[256:, 512:768] = PINK, PURPLE
    return pixels.repeat(scale, axis=0).repeat(scale, axis=1)


def save(pixels, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def read(path):
    with h5py.File(path) as file:
        return {name: file[name][()] for name in file} | dict(
            file["coords"].attrs if "coords" in file else {}
        )


def test_slides_of_any_resolution_and_plain_images_give_the_same_tiles(featurize):
    write_slide(Path("scans/20x.svs"), [section()], 0.5)
    write_slide(Path("scans/deep/40x.svs"), [section(2), section()], 0.25)
    write_slide(Path("scans/undeclared.tif"), [section(2)], None)
    save(section(), "scans/plain.png")
    featurize("--slide-mpp", 0.25)
    first = read("features/20x.h5")
    for name, scale in (("20x", 1), ("40x", 2), ("undeclared", 2), ("plain", 1)):
        bag = read(f"features/{name}.h5")
        assert bag["coords"].tolist() == [[256 * scale, 0], [512 * scale, 256 * scale]]
        assert (bag["patch_size"], bag["patch_size_level0"], bag["level0_width"]) == (
            256,
            256 * scale,
            1024 * scale,
        )
        np.testing.assert_allclose(bag["features"], first["features"], atol=1e-5)
        assert Path(f"features/thumbnails/{name}.jpg").exists()


def test_features_are_the_encoders_class_tokens(featurize, encoder):
    from transformers import AutoImageProcessor, AutoModel

    pixels = np.random.default_rng(0).integers(256, size=(96, 128, 3), dtype=np.uint8)
    save(pixels, "scans/a.png")
    featurize("--tile", 32, "--tissue", 0)
    bag = read("features/a.h5")
    tiles = [Image.fromarray(pixels[y : y + 32, x : x + 32]) for x, y in bag["coords"]]
    inputs = AutoImageProcessor.from_pretrained(encoder)(tiles, return_tensors="pt")
    expected = AutoModel.from_pretrained(encoder)(**inputs).last_hidden_state[:, 0].detach()
    assert len(tiles) == 12
    np.testing.assert_allclose(bag["features"], expected, atol=1e-4)


def test_a_convolutional_encoder_gives_its_last_layers_mean(encoder):
    from transformers import ResNetConfig, ResNetModel

    network = ResNetModel(
        ResNetConfig(embedding_size=4, hidden_sizes=[6], depths=[1], layer_type="basic")
    ).eval()
    network.save_pretrained("resnet")
    shutil.copy(encoder / "preprocessor_config.json", "resnet")
    loaded = Encoder("resnet", "cpu", 1)
    pixels = loaded.prepare([Image.fromarray(section())])
    np.testing.assert_allclose(
        loaded.encode(pixels), network(pixels).pooler_output.detach()[:, :, 0, 0], atol=1e-5
    )


def test_tissue_that_no_tile_holds_is_warned_of(featurize):
    for name, side in (("clipped", 63), ("whole", 66), ("small", 20)):
        save(np.full((side, side, 3), PINK, np.uint8), f"scans/{name}.png")
    assert "in no tile in 'clipped'. " in featurize("--tile", 32).stderr


def test_bad_slides_are_named_and_the_others_are_written(featurize):
    write_slide(Path("scans/a_undeclared.svs"), [section()], None)
    Path("scans/b_junk.svs").write_bytes(b"not a slide")
    damaged = write_slide(Path("scans/c_damaged.svs"), [section()], 0.5)
    damaged.write_bytes(damaged.read_bytes()[:8] + b"\xff" * 500 + damaged.read_bytes()[508:])
    save(section()[:256, :256], "scans/d_blank.png")
    save(section(), "scans/e_good.png")
    error = featurize(fails=True).stderr.partition("Error:")[2]
    assert all(name in error for name in ("a_undeclared", "b_junk", "c_damaged", "d_blank", "--slide-mpp"))
    assert sorted(path.name for path in Path("features").iterdir()) == ["e_good.h5", "thumbnails"]


def test_a_second_run_does_only_what_is_missing_or_changed(featurize, monkeypatch):
    for name in "abc":
        save(section(), f"scans/{name}.png")
    encode, calls = Encoder.encode, []

    def interrupted(self, pixels):
        calls.append(len(pixels))
        if len(calls) == 4:  # After the encoder's trial and two bags.
            raise KeyboardInterrupt
        return encode(self, pixels)

    monkeypatch.setattr(Encoder, "encode", interrupted)
    featurize(fails=True)
    assert sorted(path.name for path in Path("features").iterdir()) == ["a.h5", "b.h5", "thumbnails"]
    Path("features/.c.h5.0123456789ab.partial").touch()
    save(section()[:256], "scans/b.png")
    finished = Path("features/a.h5").stat().st_mtime_ns
    featurize()
    assert Path("features/a.h5").stat().st_mtime_ns == finished and not list(Path("features").glob(".*"))
    assert [len(read(f"features/{name}.h5")["coords"]) for name in "abc"] == [2, 1, 2]
    assert "tile is 256, not 128" in featurize("--tile", 128, fails=True).stderr


def test_no_file_that_is_out_of_date_stays_in_the_cohort_unnamed(featurize):
    for name in "abc":
        save(section(), f"scans/{name}.png")
    featurize()
    Path("scans/a.png").unlink()
    Path("scans/b.png").write_bytes(b"junk")
    messages = featurize(fails=True).stderr
    assert "also holds a.h5" in messages and "b.h5.outdated" in messages
    assert read_unlabelled(DataSpec("features"), None).ids == ["a", "c"]
    save(section(), "scans/b.png")
    featurize()
    assert sorted(path.name for path in Path("features").glob("b*")) == ["b.h5"]


def test_per_folder_makes_a_named_instance_of_each_image(featurize):
    for patient in ("p1", "p2"):
        for name, colour in (("1.png", PINK), ("more/2.png", PURPLE)):
            save(np.full((40, 50, 3), colour, np.uint8), f"scans/{patient}/{name}")
    assert "--per-folder" in featurize(fails=True).stderr
    Path("scans/p2/3.png").write_bytes(b"junk")
    assert "3.png" in featurize("--per-folder", fails=True).stderr
    bag = read("features/p1.h5")
    assert bag["instance_names"].tolist() == [b"1.png", b"more/2.png"] and bag["features"].shape == (2, 16)
    assert not Path("features/p2.h5").exists()
    assert "p2/3.png" in featurize("--per-folder", "--skip-unmatched").stderr
    data = read_unlabelled(DataSpec("features"), None)
    assert data.source.sizes.tolist() == [2, 2] and "images-skipped" in {f.code for f in data.findings}


def test_an_encoders_own_code_is_never_run(cli):
    Path("custom").mkdir()
    Path("custom/code.py").write_text("open('ran', 'w').close()")
    classes = {"AutoConfig": "code.Config", "AutoModel": "code.Model"}
    Path("custom/config.json").write_text(json.dumps({"model_type": "custom", "auto_map": classes}))
    save(section(), "scans/a.png")
    result = cli("featurize", "images", "scans", "--encoder", "custom", "--out", "features", fails=True)
    assert "its own code" in result.stderr and not Path("ran").exists()


def test_like_repeats_the_recipe_and_knows_the_encoder_by_its_weights(cli, featurize, encoder):
    for k in range(6):
        noise = np.random.default_rng(k).integers(20, size=(128, 128, 3), dtype=np.uint8)
        save(noise + np.array(PURPLE if k % 2 else PINK, np.uint8), f"scans/s{k}.png")
    Path("labels.csv").write_text("bag,label\n" + "".join(f"s{k},{k % 2}\n" for k in range(6)))
    featurize("--tile", 64)
    cli("train", "features", "--labels", "labels.csv", "--model", "mean-linear", "--out", "m.milrun", "-j", 1)
    like = ("featurize", "images", "scans/s1.png", "--like", "m.milrun", "--out", "new")
    other = write_tiny_encoder(Path("other"), seed=1)
    assert "other weights" in cli(*like, "--encoder", other, fails=True).stderr
    assert "--tile 64" in cli(*like, "--tile", 32, fails=True).stderr
    cli(*like, "--encoder", shutil.copytree(encoder, "moved"))
    np.testing.assert_allclose(read("new/s1.h5")["features"], read("features/s1.h5")["features"], atol=1e-5)
    cli("predict", "new", "--model", "m.milrun")
    featurize("--tile", 32, out="unlike")
    assert "--like" in cli("predict", "unlike", "--model", "m.milrun", fails=True).stderr


def test_an_overview_is_read_in_blocks_that_fit_together():
    with open_slide(write_slide(Path("a.svs"), [section()], 0.5, repeats=3)) as slide:
        overview = np.asarray(slide.overview(300)).astype(int)
    expected = Image.fromarray(np.tile(section(), (3, 3, 1))).resize((300, 150), Image.Resampling.BOX)
    assert np.abs(overview - expected).mean() < 1.5


def test_tissue_is_what_has_colour_or_in_a_grey_picture_what_is_neither_black_nor_white():
    colours = (
        np.array([[PINK, (245, 243, 246), (0, 0, 0), (190, 190, 190)]], np.uint8).repeat(9, 0).repeat(9, 1)
    )
    assert tissue_mask(Image.fromarray(colours))[4, 4::9].tolist() == [True, False, False, False]
    grey = Image.fromarray(colours).convert("L").convert("RGB")
    assert tissue_mask(grey)[4, 4::9].tolist() == [True, False, False, True]
    mask = np.random.default_rng(0).random((10, 13)) < 0.5
    expected = mask[:8, :12].reshape(2, 4, 3, 4).mean(axis=(1, 3))
    np.testing.assert_allclose(tissue_shares(mask, (130, 100), 40), expected)


def test_plain_images_are_read_as_a_viewer_shows_them():
    Image.fromarray(np.full((4, 4), 128 * 256, np.uint16)).save("deep.png")
    assert read_image(Path("deep.png")).getpixel((0, 0)) == (128, 128, 128)
    Image.fromarray(np.full((4, 4), 4080, np.uint16)).save("dim.png")
    with pytest.raises(ImageError, match="12-bit"):
        read_image(Path("dim.png"))
    Image.new("RGBA", (4, 4)).save("clear.png")
    assert read_image(Path("clear.png")).getpixel((0, 0)) == (255, 255, 255)
    Image.new("L", (4, 4)).save("stack.tif", save_all=True, append_images=[Image.new("L", (4, 4))])
    with pytest.raises(ImageError, match="stack of channels"):
        open_slide(Path("stack.tif"))

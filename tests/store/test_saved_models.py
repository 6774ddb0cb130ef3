import hashlib
import io
import json
import pickle
import pickletools
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from synthetic_bags import planted_bags, write_csv

import milrun
from milrun.cli import main
from milrun.methods.registry import ESTIMATORS
from milrun.store.envelope import digest_json

BAGS, LABELS, _ = planted_bags(0, 24)
NEW = planted_bags(1, 6)[0]
SURVIVAL = np.array([(k % 4 > 0, 9.5 - 5 * LABELS[k] + k / 10) for k in range(24)], dtype="?,f8")
TARGETS = {
    "classes": np.where(LABELS, "active", "idle"),
    "number": LABELS + np.arange(24) / 50,
    "survival": SURVIVAL,
}


def answers(estimator):
    scores = getattr(estimator, "predict_proba", estimator.predict)(NEW)
    return estimator.predict(NEW).tolist(), scores.tolist(), estimator.explain(NEW[:2])


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_file_and_a_pickle_give_the_fits_answers_and_name_no_inner_module(name):
    fitted = getattr(milrun, name)().fit(BAGS, TARGETS[ESTIMATORS[name][1]])
    milrun.save_model(fitted, "kept.milrun")
    loaded, pickled = milrun.load_model("kept.milrun"), pickle.dumps(fitted)
    assert type(loaded) is type(fitted)
    assert answers(loaded) == answers(pickle.loads(pickled)) == answers(fitted)
    texts = {argument for _, argument, _ in pickletools.genops(pickled) if isinstance(argument, str)}
    assert {text for text in texts if text.startswith(("milrun.", "sklearn", "torch."))} == {
        "milrun.estimators"
    }
    with zipfile.ZipFile("kept.milrun") as archive:
        assert {Path(member).suffix for member in archive.namelist()} == {".json", ".npy"}


def test_settings_labels_and_the_positive_class_come_back():
    fitted = milrun.CitationKNN(references=1, extra_citers=1, positive=3).fit(BAGS, np.where(LABELS, 3, 10))
    milrun.save_model(fitted, "kept.milrun")
    loaded = milrun.load_model("kept.milrun")
    assert (loaded.classes_.tolist(), loaded.positive_, loaded.references) == ([3, 10], 3, 1)
    assert answers(loaded) == answers(fitted) == answers(loaded.fit(BAGS, np.where(LABELS, 3, 10)))


def test_a_users_own_class_is_refused_with_the_reason():
    class Mine(milrun.KNN):
        pass

    for own in (Mine(), make_pipeline(milrun.KNN())):
        with pytest.raises(milrun.UserError, match="runs no code"):
            milrun.save_model(own.fit(BAGS, LABELS), "kept.milrun")
    assert not list(Path().iterdir())


@pytest.fixture(scope="module", params=["BagSummary", "CitationKNN"])
def original(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "kept.milrun"
    estimator = milrun.BagSummary(trees=3) if request.param == "BagSummary" else milrun.CitationKNN()
    with pytest.warns(UserWarning, match="too few"):
        milrun.save_model(estimator.fit_calibrated(BAGS, LABELS, sensitivity=0.8), path)
    return path


def rewrite(original, change, *, checksum=True):
    """A copy whose index and members `change` has edited, with checksums that hide it."""
    with zipfile.ZipFile(original) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members.pop("model.json"))
    change(index, members)
    if checksum:
        index["content"]["arrays"] = {Path(k).stem: hashlib.sha256(v).hexdigest() for k, v in members.items()}
        index["checksum"] = digest_json(index["content"])
    with zipfile.ZipFile("changed.milrun", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in (members | {"model.json": json.dumps(index)}).items():
            archive.writestr(name, content)
    return "changed.milrun"


@settings(max_examples=120)
@given(place=st.integers(0, 10**6), flip=st.integers(1, 255), cut=st.booleans())
def test_changed_bytes_give_a_clear_error_or_the_same_answers(original, place, flip, cut):
    content = bytearray(original.read_bytes())
    content[place % len(content)] ^= flip
    Path("changed.milrun").write_bytes(content[: place % len(content)] if cut else content)
    try:
        loaded = milrun.load_model("changed.milrun")
    except milrun.UserError as error:
        assert "changed.milrun" in str(error)
    else:
        assert answers(loaded) == answers(milrun.load_model(original))


def places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


@settings(max_examples=60)
@given(
    place=st.integers(0, 10**6), value=st.sampled_from([None, -1, 1e300, "os.system", [], {}, {"array": "0"}])
)
def test_a_forged_state_never_gives_a_traceback(original, place, value):
    def change(index, _members):
        spots = list(places(index["content"]["state"]))
        tree, key = spots[place % len(spots)]
        tree[key] = value

    forged = rewrite(original, change)
    np.save("new.npy", np.array(NEW))
    for command in (["describe", forged], ["predict", "new.npy", "--model", forged, "-j", "1"]):
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == 0 or "Error: " in result.stderr


def test_newer_edited_pickled_and_oversized_files_are_named(original, monkeypatch):
    def pickled(_index, members):
        np.save(stream := io.BytesIO(), np.array([print], dtype=object))
        members["arrays/0.npy"] = stream.getvalue()

    def huge_header(_index, members):
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
        members["arrays/0.npy"] = stream.getvalue()

    for change, checksum, message in [
        (lambda index, _: index.update(format=3), True, "newer milrun"),
        (lambda index, _: index["content"].update(model="knn"), False, "checksum"),
        (lambda index, _: index["content"].update(model="os:system"), True, "unknown model 'os:system'"),
        (lambda _, members: members.update({"arrays/0.npy": bytes(70 * 10**6)}), False, "too large"),
        (pickled, True, "size or kind"),
        (huge_header, True, "size or kind"),
    ]:
        with pytest.raises(milrun.UserError, match=message):
            milrun.load_model(rewrite(original, change, checksum=checksum))
    monkeypatch.setenv("MILRUN_MEMORY", "1KB")
    with pytest.raises(milrun.UserError, match="too large"):
        milrun.load_model(original)


def test_new_files_are_matched_to_a_loaded_model_by_name():
    data = milrun.load(write_csv(Path("train.csv"), BAGS, LABELS))
    fitted = milrun.MeanLinear().fit(data.bags, data.labels)
    milrun.save_model(fitted, "kept.milrun", data=data)
    loaded = milrun.load_model("kept.milrun")
    Path("new.csv").write_text("f4,f3,bag,f2,f1\n0.4,0.3,a,3.2,3.1\n")
    assert loaded.get_params() == fitted.get_params()
    assert milrun.load("new.csv", like=loaded).bags[0].tolist() == [[3.1, 3.2, 0.3, 0.4]]

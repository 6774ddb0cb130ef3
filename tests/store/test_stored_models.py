"""Models as each format saved them must open, and answer alike, in every later release."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from record_saved_models import answers

from milrun.store.model_migrations import MODEL_FORMAT

pytestmark = pytest.mark.filterwarnings("ignore::milrun.DataWarning")


@pytest.mark.parametrize("version", range(1, MODEL_FORMAT + 1))
def test_stored_models_give_their_recorded_answers(cli, version):
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored" / f"models-{version}.zip") as archive:
        archive.extractall()
    recorded = json.loads(Path("answers.json").read_text())
    assert len(recorded) >= 30
    for name, expected in recorded.items():
        found = answers(name, "new.npy")
        # Some models compute in single precision, whose last digits differ between processors.
        assert found["instances"] == pytest.approx(expected["instances"], rel=1e-3, abs=1e-3), name
        for row, known in zip(found["rows"], expected["rows"], strict=True):
            for column, value in known.items():
                close = pytest.approx(value, rel=1e-3, abs=1e-3) if isinstance(value, float) else value
                assert row[column] == close, (name, column)
        assert json.loads(cli("describe", name, "--format", "json").stdout)["bags"] == 14

    unpickled = pickle.loads(Path("sensitive.pickle").read_bytes())
    chances = [row["probability"] for row in recorded["sensitive.milrun"]["rows"]]
    assert unpickled.predict_calibrated(np.load("new.npy")) == pytest.approx(chances)

"""The catalogue, and fetching from files and from a server on the loopback address."""

import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import ncompress
import numpy as np
import pytest
from data_files import CLEAN, codes_of, notes_of, refusal, saved

from milrun.data.catalogue import download
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.catalogue.gaussians import FIRST_CLASS_COVARIANCES
from milrun.data.fingerprint import fingerprint
from milrun.data.loading import load

BUILT_IN = [name for name, entry in CATALOGUE.items() if entry.origin != "download"]


def as_uci(name, labels=("0.", "1."), shuffled=False):
    data = load(name)
    lines = [
        ("" if data.plain_samples else f"MOL-{bag},{bag}_{k}+1,")
        + ",".join(f"{value:g}" for value in row)
        + f",{labels[data.codes[bag]]}\n"
        for k, (bag, row) in enumerate(zip(data.packed.owners, data.packed.instances, strict=True))
    ]
    return "".join(np.random.default_rng(0).permutation(lines) if shuffled else lines).encode()


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


@pytest.fixture
def serve(monkeypatch):
    """Gives a function that makes a data set's upstream a local server with this answer."""
    answer = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer["busy"] -= 1
            self.send_response(503 if answer["busy"] >= 0 else answer["status"])
            self.send_header("Content-Length", str(len(answer["body"]) + answer["withheld"]))
            self.end_headers()
            self.wfile.write(answer["body"])

        def log_message(self, *_):
            pass

    def set_answer(name, path, body, status=200, withheld=0, busy=0):
        answer.update(body=body, status=status, withheld=withheld, busy=busy)
        url = f"http://127.0.0.1:{server.server_port}/{path}"
        monkeypatch.setitem(CATALOGUE, name, replace(CATALOGUE[name], url=url))
        return url

    monkeypatch.setattr(download, "_WAITS_SECONDS", [0 for _ in download._WAITS_SECONDS])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield set_answer
        server.shutdown()


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_data_has_its_fingerprint_and_loads_without_writing(name):
    data = load(name)
    assert (fingerprint(data), data.classes) == (CATALOGUE[name].fingerprint, CATALOGUE[name].classes)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("name", "counts"), [("musk1", (92, 47, 476, -4181318)), ("musk2", (102, 39, 6598, -50390474))]
)
def test_musk_has_its_known_counts(name, counts):
    data = load(name)
    assert (len(data.bags), data.labels.sum(), len(data.rows), data.packed.instances.sum()) == counts


def test_iris_equals_scikit_learns():
    from sklearn.datasets import load_iris

    samples, species = load_iris(return_X_y=True)
    np.testing.assert_array_equal(load("iris").packed.instances, samples)
    np.testing.assert_array_equal(load("iris").codes, species)


@pytest.mark.parametrize("case", [1, 2, 3])
def test_gaussian_cases_have_the_papers_moments(case):
    first, second = load(f"gaussian-{case}").packed.instances.reshape(2, 1000, 2)
    np.testing.assert_allclose([first.mean(axis=0), second.mean(axis=0)], [[5.5] * 2, [2.5] * 2], atol=0.12)
    np.testing.assert_allclose(np.cov(first.T), FIRST_CLASS_COVARIANCES[case], atol=0.15)
    np.testing.assert_allclose(np.cov(second.T), np.eye(2) / 2, atol=0.08)


def test_the_fingerprint_sees_values_bags_and_labels_only():
    def of(text):
        return fingerprint(load(saved(text)))

    header, *rows = CLEAN.replace("007", "other").replace("yes", "1").replace("no", "0").splitlines()
    assert of("\n".join([header, *reversed(rows)])) == of(CLEAN)
    edits = [("1.5", "1.5000001"), ("7,no", "7,yes"), ("007,yes,0.25", "Müller,yes,0.25"), ("3,4", "4,3")]
    assert len({of(CLEAN), *(of(CLEAN.replace(old, new)) for old, new in edits)}) == len(edits) + 1


def test_upstream_reads_ucis_zip(cli, serve):
    members = {"clean1.names": b"0,1.", "clean1.data.Z": ncompress.compress(as_uci("musk1"))}
    serve("musk1", "musk+version+1.zip", zipped(members))
    cli("fetch", "musk1", "--upstream")
    assert [path.name for path in Path("data").iterdir()] == ["musk1.npz"]


@pytest.mark.parametrize("name", ["iris.data", "iris.data.Z", "download?id=53"])
def test_from_takes_an_address(cli, serve, name):
    content = as_uci("iris", ("Iris-setosa", "Iris-versicolor", "Iris-virginica"))
    cli(
        "fetch",
        "iris",
        "--from",
        serve("iris", name, content if name == "iris.data" else ncompress.compress(content)),
    )
    assert Path("data/iris.npz").exists()


def test_a_copy_in_another_order_passes_and_gives_the_published_order(cli):
    published = load("musk1").packed.digest
    cli("fetch", "musk1", "--from", saved(as_uci("musk1", ("non-musk", "musk"), shuffled=True), "copy.csv"))
    assert load("data/musk1.npz").packed.digest == published


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"body": b"Bad gateway", "status": 502}, "502"),
        ({"body": b"\n<!DOCTYPE html><p>Sign in"}, "HTML page"),
        ({"body": zipped({"clean1.data": CLEAN})[:60], "withheld": 500}, "cut off"),
        ({"body": zipped({"clean1.data": CLEAN})[:60]}, "cannot be read as a zip"),
        ({"body": zipped({"a": "", "b": ""})}, "no clean1.data.Z"),
        ({"body": zipped({"clean1.data.Z": "junk"})}, "cannot be read as a .Z"),
        ({"body": zipped({"clean1.data": CLEAN})}, "fails verification"),
        ({"body": bytes(20_000)}, "the limit"),
        ({"body": zipped({"clean1.data": bytes(20_000)})}, "the limit"),
        ({"body": zipped({"clean1.data.Z": ncompress.compress(bytes(20_000))})}, "the limit"),
    ],
)
def test_a_bad_download_is_a_clear_error_and_leaves_nothing(cli, serve, monkeypatch, answer, expected):
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    monkeypatch.setattr(download, "MAX_DOWNLOAD", 10_000)
    url = serve("musk1", "musk.zip", **answer)
    message = cli("fetch", "musk1", "--upstream", fails=True).stderr
    assert url in message
    assert expected in message
    assert list(Path().iterdir()) == []


def test_a_busy_server_is_tried_a_few_times(serve):
    assert download.download(serve("musk1", "a.csv", b"1,2", busy=3), Path(), "").read_bytes() == b"1,2"
    with pytest.raises(ValueError, match="503"):
        download.download(serve("musk1", "a.csv", b"1,2", busy=4), Path(), "")


def test_an_edited_source_fails(cli):
    edited = saved(as_uci("iris", "abc").replace(b"5.1", b"5.2", 1), "iris.data")
    assert "fails verification" in cli("fetch", "iris", "--from", edited, fails=True).stderr
    assert not Path("data").exists()


def test_an_edited_copy_is_noticed_and_never_destroyed(cli):
    cli("describe", "iris")
    arrays = dict(np.load("data/iris.npz"))
    np.savez("data/iris.npz", **arrays)
    assert len(load("iris").bags) == 150
    arrays["features"][0, 0] += 1
    np.savez("data/iris.npz", **arrays)
    edited = Path("data/iris.npz").read_bytes()
    assert "milrun fetch iris" in refusal("iris")
    cli("fetch", "iris")
    assert Path("data/iris.unverified-1.npz").read_bytes() == edited
    assert load("iris").bags[0][0, 0] == 5.1


def test_a_downloaded_set_is_stored_and_checked(cli, serve, monkeypatch):
    stand_in = load(saved(CLEAN))
    entry = replace(CATALOGUE["fox"], fingerprint=fingerprint(stand_in), order=stand_in.packed.digest[:16])
    monkeypatch.setitem(CATALOGUE, "fox", entry)
    serve("fox", "fox.csv", CLEAN.encode())
    assert "milrun fetch fox" in refusal("fox")
    cli("fetch", "fox")
    assert load("fox").labels.tolist() == [1, -1, -1, 1]
    assert "copy-reordered" not in codes_of(load("fox"))
    header, *rows = CLEAN.splitlines()
    cli("fetch", "fox", "--from", saved("\n".join([header, *reversed(rows)])))
    assert "copy-reordered" in codes_of(load("fox"))
    np.savez("data/fox.npz", **dict(np.load("data/fox.npz")) | {"labels": [1, 1, -1, 1, 1]})
    assert "edited or damaged" in refusal("fox")


def test_flags_for_a_users_file_leave_a_catalogue_set_whole():
    data = load("iris", bag="slide", drop=[1, "note", "petal_width"])
    assert data.feature_names == ("sepal_length", "sepal_width", "petal_length")
    assert all(flag in notes_of(data) for flag in ("--bag", "--drop 1", "note"))


def test_mistaken_requests(cli):
    assert "Did you mean 'musk2'?" in cli("fetch", "iris", "musk-2", fails=True).stderr
    assert "generated" in cli("fetch", "gaussian-1", "--upstream", fails=True).stderr
    assert "no such file" in cli("fetch", "iris", "--from", "iris.zip", fails=True).stderr
    assert list(Path().iterdir()) == []

"""Any bags survive being written and read, and any damage gives sound bags or a message."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from data_files import content_of, saved
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from milrun.core.errors import UserError
from milrun.data.loading import load

NUMBERS = st.floats(-1e100, 1e100) | st.integers(-2000, 2000).map(float)
ANY_ID = st.text("ab07NA-_.,;'\"%{}\\ é分", min_size=1, max_size=5).filter(lambda text: text == text.strip())
PLAIN_ID = st.text("ab07NA-_", min_size=1, max_size=4)


@st.composite
def contents(draw, ids=ANY_ID):
    width = draw(st.integers(1, 4))
    bag = st.lists(st.lists(NUMBERS, min_size=width, max_size=width), min_size=1, max_size=3)
    names = draw(st.lists(ids, min_size=2, max_size=5, unique=True))
    labels = draw(st.sampled_from([("0", "1"), ("-1", "+1"), ("no", "yes"), ("a", "b", "c")]))
    return {name: (labels[k % len(labels)], draw(bag)) for k, name in enumerate(names)}


def instances(content):
    return [(name, label, row) for name, (label, bag) in content.items() for row in bag]


def headers(content):
    return ["bag", "label", *(f"x{k}" for k in range(len(instances(content)[0][2])))]


def as_csv(content, separator=",", mark=".", line_end="\n"):
    text = io.StringIO()
    rows = (
        [name, label, *(repr(v).replace(".", mark) for v in row)] for name, label, row in instances(content)
    )
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows([headers(content), *rows])
    return text.getvalue().encode()


def as_uci(content):
    return "".join(f"m{name},{str(row)[1:-1]},{label}.\n" for name, label, row in instances(content)).encode()


def arff_quoted(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"


def as_arff(content, relational=True, sparse=False):
    def record(cells):
        kept = (f"{k} {cell}" for k, cell in enumerate(cells) if cell != "0.0")
        return "{" + ", ".join(kept) + "}" if sparse else ",".join(cells)

    features = [f"@attribute {name} numeric" for name in headers(content)[2:]]
    if relational:
        head = ["@attribute id string", "@attribute bag relational", *features, "@end bag"]
        bags = {name: "\n".join(record(list(map(repr, row))) for row in content[name][1]) for name in content}
        body = [f"{arff_quoted(name)},{arff_quoted(bags[name])},{content[name][0]}" for name in content]
    else:
        head = ["@attribute bag string", *features]
        body = [
            record([arff_quoted(name), *map(repr, row), label]) for name, label, row in instances(content)
        ]
    classes = ",".join({label: None for label, _ in content.values()})
    return "\n".join(["@relation r", *head, f"@attribute class {{{classes}}}", "@data", *body]).encode()


def as_svm(content):
    return "".join(
        f"{k}:{name}:{label} "
        + " ".join(f"{j}:{v!r}" for j, v in enumerate(row, 1) if v or j == len(row))
        + "\n"
        for k, (name, label, row) in enumerate(instances(content))
    ).encode()


def as_frame(content):
    return pd.DataFrame(
        [[name, label, *row] for name, label, row in instances(content)], columns=headers(content)
    )


def as_workbook(content):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(headers(content))
    for name, label, row in instances(content):
        # openpyxl writes 16 digits of a number, and all of a text.
        book.active.append([name, label, *(v if float(f"{v:.16g}") == v else repr(v) for v in row)])
    book.save(file)
    return file.getvalue()


def as_arrays(content, save):
    names, labels, rows = zip(*instances(content), strict=True)
    file = io.BytesIO()
    save(file, {"features": np.array(rows), "bag_ids": np.array(names), "labels": np.array(labels)})
    return file.getvalue()


WRITERS = {
    "a.csv": (as_csv, ANY_ID),
    "european.csv": (lambda content: as_csv(content, ";", ",", "\r\n"), ANY_ID),
    "a.tsv": (lambda content: as_csv(content, "\t"), ANY_ID),
    "relational.arff": (as_arff, ANY_ID),
    "sparse-relational.arff": (lambda content: as_arff(content, sparse=True), ANY_ID),
    "flat.arff": (lambda content: as_arff(content, relational=False), ANY_ID),
    "sparse-flat.arff": (lambda content: as_arff(content, relational=False, sparse=True), ANY_ID),
    "a.svm": (as_svm, PLAIN_ID),
    "a.data": (
        lambda content: as_uci({name[1:]: bag for name, bag in content.items()}),
        PLAIN_ID.map("m{}".format),
    ),
    "a.xlsx": (as_workbook, ANY_ID),
    "a.parquet": (lambda content: as_frame(content).to_parquet(), ANY_ID),
    "a.npz": (lambda content: as_arrays(content, lambda file, arrays: np.savez(file, **arrays)), ANY_ID),
    "a.mat": (lambda content: as_arrays(content, savemat), PLAIN_ID),
}
TEXT_FORMATS = [name for name in WRITERS if not name.endswith(("xlsx", "parquet", "npz", "mat"))]


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(data=st.data())
def test_bags_come_back_exactly(name, data):
    write, ids = WRITERS[name]
    content = data.draw(contents(ids))
    read = load(saved(write(content), name), decimal="comma" if name == "european.csv" else None)
    assert list(content_of(read).items()) == list(content.items())


EXAMPLE = {f"m{k}": ("01"[k % 2], [[k + 0.5, -j, 0.0] for j in range(1 + k % 3)]) for k in range(6)}
PIECES = [b"", *(bytes([byte]) for byte in b",;\t \n\r\"'{}%@?:#\\-.e9\0\xff"), b"1e999", b"nan", b"9" * 30]


def mutated(content, random, pieces=PIECES):
    for _ in range(random.integers(1, 4)):
        start = random.integers(len(content) + 1)
        removed = random.choice([0, 1, 1, 2, 20, len(content)])
        content = content[:start] + pieces[random.integers(len(pieces))] + content[start + removed :]
    return content


@pytest.mark.parametrize("name", [*TEXT_FORMATS, "a.xlsx", "a.parquet", "a.npz"])
def test_a_damaged_file_gives_sound_bags_or_a_message(name, rounds=60):
    random, intact, refused = np.random.default_rng(0), WRITERS[name][0](EXAMPLE), 0
    for _ in range(rounds):
        try:
            data = load(saved(mutated(intact, random), name))
        except UserError as error:
            assert str(error).startswith(name)
            refused += 1
        else:
            assert np.isfinite(data.packed.instances).all()
            assert len(set(data.ids)) == len(data.codes) == len(data.packed) >= 2
            assert data.packed.sizes.min() >= 1
    assert refused


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_a_mistyped_number_is_never_read(name):
    intact = WRITERS[name][0](EXAMPLE)
    for k in range(len(EXAMPLE)):
        number = f"{k}{',' if name == 'european.csv' else '.'}5".encode()
        for slip in (number + b"x", b"1_" + number, b"--" + number, number + b".1"):
            with pytest.raises(UserError, match=r"row \d"):
                load(saved(intact.replace(number, slip, 1), name))

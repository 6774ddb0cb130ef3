"""FCS files against their standard, channels matched by marker, and compensation."""

from pathlib import Path

import numpy as np
import pytest
from data_files import codes_of, saved

from milrun.core.errors import UserError
from milrun.data.loading import load
from milrun.data.read.cohorts import read_bag_files
from milrun.data.read.formats import read_table
from milrun.data.read.reading import ReadOptions
from milrun.data.read.table import match_columns

flowio = pytest.importorskip("flowio")

TWO = {"FITC-A": "CD3", "PE-A": "CD4"}
VALUES = np.array([[700.5, 2], [3, 900.25], [1, 5000]])
SPILLOVER = np.array([[1, 0.3], [0.05, 1]])


def tube(name="a.fcs", channels=TWO, events=VALUES, *, packed=None, overshoot=0, **keywords):
    """Writes a file from the channels' names and markers. A keyword that is None is left out."""
    packed = events.astype("<f4").tobytes() if packed is None else packed
    start, end = 2000, 2000 + len(packed) - 1 + overshoot
    words = {"MODE": "L", "DATATYPE": "F", "BYTEORD": "1,2,3,4", "PAR": len(channels), "TOT": len(events)}
    for n, (channel, marker) in enumerate(channels.items(), 1):
        words |= {f"P{n}N": channel, f"P{n}S": marker or None, f"P{n}B": 32, f"P{n}R": 1024, f"P{n}E": "0,0"}
    words |= {"BEGINDATA": start, "ENDDATA": end} | keywords
    text = "/" + "".join(f"${key}/{value}/" for key, value in words.items() if value is not None)
    header = "FCS3.1    " + "".join(str(n).rjust(8) for n in (58, 57 + len(text), start, end, 0, 0))
    Path(name).write_bytes((header + text).ljust(start).encode() + packed + b"\0" * overshoot)
    return Path(name)


def values_of(table):
    return table.numbers(range(len(table.columns)))


def cohort(*paths, **options):
    return read_bag_files(paths, [path.name for path in paths], ReadOptions(**options))


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("widths", [(1, 2), (3, 3), (2, 4), (8, 3)])
def test_integers_of_any_width_lose_the_bits_beyond_their_range(order, widths):
    events = np.array([[200, 1000], [7, 513]])
    packed = b"".join(
        (value + 4096 * (width > 1)).to_bytes(width, order)
        for event in events.tolist()
        for value, width in zip(event, widths, strict=True)
    )
    keywords = {"DATATYPE": "I", "P1B": 8 * widths[0], "P2B": 8 * widths[1], "P2E": "4,0", "P1G": 2.5}
    path = tube(events=events, packed=packed, BYTEORD="1,2,3,4" if order == "little" else "2,1", **keywords)
    expected = [[first / 2.5, 10 ** (4 * second / 1024)] for first, second in events]
    np.testing.assert_allclose(values_of(read_table(path)), expected, rtol=1e-14)


def test_a_channel_may_have_its_own_type_and_the_file_no_mode():
    packed = np.array([(1.5, 1023)], "<f4,<u4").tobytes()
    table = read_table(tube(events=VALUES[:1], packed=packed, P2DATATYPE="I", MODE=None))
    assert values_of(table).tolist() == [[1.5, 1023]]


def test_floats_are_linear_whatever_their_scale_says():
    table = read_table(tube(P2E="4,1"))
    assert (values_of(table).tolist(), codes_of(table)) == (VALUES.tolist(), {"fcs-log-scale"})


def test_an_end_that_is_one_byte_too_far_is_harmless():
    assert values_of(read_table(tube(overshoot=1))).tolist() == VALUES.tolist()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"BYTEORD": "3,4,1,2"}, "BYTEORD"),
        ({"DATATYPE": "A"}, "DATATYPE"),
        ({"DATATYPE": "I", "P1B": 10}, "10 bits"),
        ({"MODE": "C"}, "histograms"),
        ({"NEXTDATA": 4000}, "several samples"),
        ({"TOT": 2}, "TOT"),
        ({"TOT": 10**12}, "over the limit"),
        ({"BEGINDATA": 1996, "ENDDATA": 2019}, "disagree"),
    ],
)
def test_what_is_not_read_is_refused_with_its_cause(keywords, cause):
    with pytest.raises(UserError, match=rf"a\.fcs: .*{cause}"):
        read_table(tube(**keywords))


def test_clocks_are_set_aside_under_either_name():
    channels = {"Time": "", "T0": "TLSW", "TIME_MSW": "", "FL1": "Tim-3"}
    table = read_table(tube(channels=channels, events=np.ones((2, 4))))
    assert [column.hint for column in table.columns] == ["aside", "aside", "aside", "feature"]


def test_markers_that_changed_channels_are_followed_though_area_and_height_share_them():
    def panel(first, second):
        return {"FITC-A": first, "FITC-H": first, "PE-A": second, "PE-H": second}

    files = cohort(
        tube("a.fcs", panel("CD4", "CD8"), np.array([[1, 2, 3, 4]])),
        swapped := tube("b.fcs", panel("CD8", "CD4"), np.array([[3, 4, 1, 2]])),
    )
    names = [column.name for column in files.table.columns]
    assert names == ["CD4-A", "CD4-H", "CD8-A", "CD8-H"]
    assert values_of(files.table).tolist() == [[1, 2, 3, 4]] * 2
    assert match_columns(names, read_table(swapped).columns) == [2, 3, 0, 1]
    # A model of release 0.2 knows such columns by their channels.
    assert match_columns(["PE-H", "FITC-A"], read_table(swapped).columns) == [3, 0]


def test_another_spelling_matches_and_another_marker_does_not():
    first = tube("a.fcs", {"FL1": "HLA-DR", "FL2": "CD4"})
    files = cohort(first, tube("b.fcs", {"FL1": "HLADR", "FL2": "CD8"}))
    assert [column.name for column in files.table.columns] == ["HLA-DR", "CD4", "CD8"]
    files.require([0])
    with pytest.raises(UserError, match=r"'CD4' is not in b\.fcs.*--drop 'CD4,CD8'"):
        files.require([0, 1, 2])


@pytest.mark.parametrize("keyword", ["SPILLOVER", "SPILL"])
def test_compensation_undoes_the_spillover(keyword):
    # The matrix lists the channels in another order than the file does.
    path = tube(events=VALUES @ SPILLOVER, **{keyword: "2,PE-A,FITC-A,1,0.05,0.3,1"})
    assert codes_of(read_table(path)) == {"spillover"}
    table = read_table(path, ReadOptions(compensate=True))
    np.testing.assert_allclose(values_of(table), VALUES, rtol=1e-4)
    assert codes_of(table) == {"compensated"}
    repeated = read_table(path, ReadOptions(trained=table.settings))
    assert values_of(repeated).tolist() == values_of(table).tolist()


def test_raw_and_compensated_files_are_told_apart_and_none_is_compensated_twice():
    matrix = {"SPILLOVER": "2,FITC-A,PE-A,1,0.3,0.05,1"}
    raw = tube("a.fcs", events=VALUES @ SPILLOVER, **matrix)
    exported = tube("b.fcs", {f"Comp-{channel}": marker for channel, marker in TWO.items()}, **matrix)
    assert "mixed-compensation" in codes_of(cohort(raw, exported))
    files = cohort(raw, exported, compensate=True)
    np.testing.assert_allclose(values_of(files.table), np.vstack([VALUES, VALUES]), rtol=1e-4)
    assert codes_of(files) == {"compensated"}
    assert "no-spillover" in codes_of(read_table(tube("c.fcs"), ReadOptions(compensate=True)))


def test_new_tubes_are_compensated_and_matched_as_the_training_ones_were():
    for name, panel in (("old/a", TWO), ("old/b", TWO), ("new/c", {"FITC-A": "CD4", "PE-A": "CD3"})):
        Path(name).parent.mkdir(exist_ok=True)
        true = VALUES if panel is TWO else VALUES[:, ::-1]
        tube(f"{name}.fcs", panel, true @ SPILLOVER, SPILLOVER="2,FITC-A,PE-A,1,0.3,0.05,1")
    trained = load("old", labels=saved("bag,label\na,0\nb,1\n"), compensate=True)
    np.testing.assert_allclose(load("new", like=trained).bags[0], VALUES, rtol=1e-3)
    assert {"untransformed", "compensated"} <= codes_of(trained)
    assert "not-compensated" not in codes_of(load("new", like=trained))
    assert "not-compensated" in codes_of(load(saved("CD3,CD4\n1,2\n", "tube.csv"), like=trained), "warning")
    with pytest.raises(UserError, match="The model learnt from compensated values"):
        load(tube(SPILLOVER="2,FITC-A,PE-A,1"), like=trained)
    assert load("old", labels="data.csv", drop="FITC-A").feature_names == ("CD4",)


@pytest.mark.parametrize("matrix", ["2,FITC-A,APC-A,1,0,0,1", "2,FITC-A,PE-A,1,1,1,1", "2,FITC-A,PE-A,1"])
def test_a_broken_matrix_matters_only_if_it_is_asked_for(matrix):
    path = tube(SPILLOVER=matrix)
    assert values_of(read_table(path)).tolist() == VALUES.tolist()
    with pytest.raises(UserError, match="spillover matrix cannot be applied"):
        read_table(path, ReadOptions(compensate=True))


@pytest.mark.filterwarnings("ignore:FCS file")
def test_real_instruments_agree_with_flowio_where_it_can_read_them(samples):
    paths = sorted((samples / "raw" / "instruments").glob("*.fcs"))
    assert len(paths) == 6
    for path in paths:
        table = read_table(path)
        kept = [column.position for column in table.columns if column.hint == "feature"]
        if path.name.startswith("Cytek"):  # Its integers have 24 bits, and it has 4 decades from 1.
            assert 1 <= table.numbers(kept[2:]).min() < table.numbers(kept[2:]).max() < 10**4
        else:
            theirs = flowio.FlowData(str(path), ignore_offset_error=True)
            theirs.text.pop("timestep", None)  # One file's is no number.
            assert np.array_equal(table.numbers(kept), theirs.as_array()[:, kept])


def test_describe_shows_every_channel_and_the_compensation(cli):
    Path("tubes").mkdir()
    panel = {f"FL{k}-A": f"CD{k}" for k in range(9)}
    for k in range(2):
        tube(f"tubes/{k}.fcs", panel, np.eye(9) + k, SPILLOVER="2,FL0-A,FL1-A,1,0.3,0.05,1")
    for unlabelled in ("tubes", "tubes/0.fcs"):
        result = cli("describe", unlabelled, fails=True)
        assert ("CD8" in result.stdout, "--labels" in result.stderr) == (True, True)
    shown = cli("describe", "tubes", "--labels", saved("bag,label\n0,0\n1,1\n"), "--compensate").stdout
    assert ("CD8" in shown, "compensation" in shown) == (True, True)


def test_a_marker_that_is_an_area_here_and_a_height_there_is_warned_of():
    area, height = tube("a.fcs"), tube("b.fcs", {"FITC-A": "CD3", "PE-H": "CD4"})
    assert "mixed-pulses" in codes_of(cohort(area, height), "warning")
    assert not cohort(area, tube("c.fcs", {"PE-A": "CD3", "APC-A": "CD4"})).findings
    trained = load(saved("bag,label\na.fcs,0\nc.fcs,1\n"))
    assert "mixed-pulses" in codes_of(load(height, like=trained), "warning")

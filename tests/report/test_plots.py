from dataclasses import replace

import numpy as np
import pytest
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

from milrun.core.errors import UserError
from milrun.report.comparison.scored_sweep import ScoredSweep
from milrun.report.options import Options
from milrun.report.plots.by_name import draw_plot
from milrun.report.plots.calibration import calibration_plot
from milrun.report.plots.style import relabel
from milrun.report.render.images import image_bytes
from milrun.store.records import Sweep


def draw(sweep, name, **options):
    return draw_plot(ScoredSweep(sweep, Options(**options)), name, None)


def words(figure):
    return [text.get_text() for text in figure.findobj(Text)]


@pytest.mark.parametrize("name", ["scores", "roc", "precision-recall", "predicted", "kaplan-meier", "ranks"])
def test_a_plot_takes_a_title_and_names_and_its_legends_cover_nothing(study, name):
    figure = draw(study, name, names={"good": "Ours"})
    assert any("outcome" in text for text in words(figure))
    relabel(figure, "Cost in $ and $", "Across", "Up")
    figure.draw_without_rendering()
    assert {r"Cost in \$ and \$", "Across", "Up"} <= set(words(figure))
    assert any("Ours" in text for text in words(figure))
    assert not any("good" in text for text in words(figure))
    legends = [panel.get_legend().get_window_extent() for panel in figure.axes if panel.get_legend()]
    assert not any(legend.overlaps(panel.bbox) for legend in legends for panel in figure.axes)


def test_risk_is_cut_at_each_folds_own_training_median(make_valued_run):
    folds, times = np.arange(40) % 2, np.arange(1, 41)
    run = make_valued_run(times, 100 * folds - times, folds, events=[True] * 40)
    run = replace(run, folds=[replace(fold, median_risk=100 * (fold.fold - 1) - 10.5) for fold in run.folds])
    (panel,) = draw(Sweep("toy", "", [run], []), "kaplan-meier").axes
    table = [text.get_text() for text in panel.texts]
    assert (table[table.index("high risk") + 1], table[table.index("low risk") + 1]) == ("10", "30")
    assert panel.get_title() == "knn\nlog-rank p < 0.001"


def test_predicted_against_true_shows_each_bag_once(study):
    (panel,) = draw(study, "predicted", models=("good",)).axes
    true, _ = panel.collections[0].get_offsets().T
    assert sorted(true) == sorted(study.runs[1].data.values)


def test_subgroups_share_one_panel(study):
    (panel,) = draw(replace(study, runs=study.runs[:1]), "scores", by="site").axes
    assert [text.get_text() for text in panel.get_yticklabels()] == ["north (40)", "south (80)", "all (120)"]


def test_a_plot_of_another_task_says_what_it_needs(study):
    with pytest.raises(UserError, match="needs survival"):
        draw(replace(study, runs=study.runs[:1]), "kaplan-meier")


def test_the_calibration_plot_has_a_point_for_each_bin():
    (panel,) = calibration_plot([0.1, 0.8], [0.0, 1.0], [12, 8]).axes
    assert panel.containers[0].lines[0].get_xydata().tolist() == [[0.1, 0], [0.8, 1]]


@pytest.mark.filterwarnings("error")
def test_letters_come_from_another_font_or_get_one_note(monkeypatch, capsys):
    monkeypatch.setattr(fontManager, "ttflist", [f for f in fontManager.ttflist if "mpl-data" in f.fname])
    image_bytes(
        calibration_plot([0.5], [0.5], [9], "\N{SCRIPT CAPITAL B}\N{MATHEMATICAL BOLD CAPITAL A}"), "pdf"
    )
    assert capsys.readouterr().err == ""
    figure = calibration_plot([0.5], [0.5], [9], "肿瘤")
    assert "肿瘤</text>" in image_bytes(figure, "svg").decode()
    image_bytes(figure, "png")
    assert capsys.readouterr().err.count("\n") == 1

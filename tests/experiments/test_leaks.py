"""Nothing learnt sees a test bag, unless the config asks and the run says so."""

from pathlib import Path

import numpy as np
import pytest
from sweeping import accuracy, predictions, sweep
from synthetic_bags import write_csv

from milrun.methods.registry import METHODS


def noise_bags(seed, n_bags, n_features=3):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(3, n_features)) for _ in range(n_bags)], rng.permutation(np.arange(n_bags) % 2)


def hold_out(n_bags, n_tested):
    Path("folds.csv").write_text(
        "bag,fold\n" + "".join(f"b{i},{1 if i < n_tested else 'train'}\n" for i in range(n_bags))
    )


@pytest.mark.parametrize(
    ("model", "tune"), [*((model, False) for model in METHODS), ("citation-knn", True), ("mind", True)]
)
def test_test_labels_and_other_test_bags_change_no_prediction(cli, model, tune):
    bags, labels = noise_bags(1, 28)
    hold_out(28, 8)
    config = f"{{dataset: bags.csv, model: {model}, tune: {tune}, cv: {{file: folds.csv}}}}"
    write_csv(Path("bags.csv"), bags, labels)
    (before,) = sweep(cli, config)
    labels[:8] = 1 - labels[:8]
    bags[7] = bags[7] * 50  # Would stretch any scaling that saw it.
    write_csv(Path("bags.csv"), bags, labels)
    (after,) = sweep(cli, config)
    assert after.key != before.key
    assert after.leaks == []
    for bag in range(7):
        (predicted, scores), (again, scores_again) = predictions(before)[1, bag], predictions(after)[1, bag]
        assert (again, scores_again) == (predicted, pytest.approx(scores, abs=1e-6))


@pytest.mark.parametrize(
    ("model", "setting"),
    [("bayesian-knn", "params: {neighbours_from: all}"), ("knn", "scaling: {method: range, fit_on: all}")],
)
def test_a_setting_that_lets_test_bags_in_does_so_and_is_flagged(cli, model, setting):
    bags, labels = noise_bags(1, 28)
    hold_out(28, 8)
    config = f"{{dataset: bags.csv, model: {model}, {setting}, cv: {{file: folds.csv}}}}"
    write_csv(Path("bags.csv"), bags, labels)
    (before,) = sweep(cli, config)
    labels[:8] = 1 - labels[:8]
    bags[7] = bags[7] * [50, 1, 1]
    write_csv(Path("bags.csv"), bags, labels)
    (after,) = sweep(cli, config)
    assert any(predictions(before)[1, bag] != predictions(after)[1, bag] for bag in range(7))
    assert "test bags" in before.leaks[0].lower()


def test_on_random_labels_tuning_scores_at_chance_and_the_best_untuned_cell_does_not(cli):
    n_sets, n_bags = 10, 30
    for seed in range(n_sets):
        write_csv(Path(f"noise{seed}.csv"), *noise_bags(seed, n_bags))
    runs = sweep(
        cli,
        f"""
        dataset: {[f"noise{seed}.csv" for seed in range(n_sets)]}
        model: citation-knn
        cv: {{folds: 3}}
        distance: [min-hausdorff, max-hausdorff, directed-hausdorff, mean-min]
        params: {{references: [0, 1, 3, 7], citers: [1, 3, 7]}}
        experiments: [{{tune: true}}, {{tune: false}}]
        """,
    )
    tuned = np.mean([accuracy(run) for run in runs if run.tuned])
    best = np.reshape([accuracy(run) for run in runs if not run.tuned], (n_sets, -1)).max(axis=1).mean()
    chance = 2.5 * 0.5 / np.sqrt(n_sets * n_bags)  # Standard errors of as many coin tosses.
    assert abs(tuned - 0.5) < chance < best - 0.5


def test_tuning_finds_the_setting_that_works_and_stores_its_choice(cli):
    bags, labels = noise_bags(2, 40, n_features=2)
    bags = [bag * [1000, 1] + [0, 12 * label] for bag, label in zip(bags, labels, strict=True)]
    write_csv(Path("bags.csv"), bags, labels)
    (run,) = sweep(cli, "{dataset: bags.csv, model: knn, scaling: [none, range], tune: true, cv: {folds: 4}}")
    assert [run.settings[fold.chosen].scaling for fold in run.folds] == ["range"] * 4
    assert all(fold.inner_scores[0] < fold.inner_scores[1] == 1 for fold in run.folds)
    cli("report", "--sweep", "study", "--plot", "parameters", "--out", "plot.svg")
    assert "in the inner folds of tuning" in Path("plot.svg").read_text(encoding="utf-8")
    assert accuracy(run) == 1


def test_empty_cells_are_filled_from_the_training_bags(cli):
    Path("bags.csv").write_text(
        "bag,label,x,y\nb0,1,,1\nb1,0,900,1\nb2,0,900,1\nb3,0,0,1\nb4,1,4,1\nb5,0,11,1\n"
    )
    hold_out(6, 3)
    config = "{dataset: bags.csv, model: knn, params: {k: 1}, impute: mean, cv: {file: folds.csv}}"
    assert predictions(sweep(cli, config)[0])[1, 0][0] == 1  # The mean is 5, beside b4; over all bags, 363.

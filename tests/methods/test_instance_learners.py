"""What `witness` and `auto` both promise."""

import json

import numpy as np
import pytest
from synthetic_bags import fit_on, planted_bags, view_of

from milrun.core.bags import BagList
from milrun.core.metrics import area_under_roc, concordance
from milrun.core.resources import Resources
from milrun.core.state import decode, encode
from milrun.core.targets import Classes, Numbers, Survival
from milrun.distances.view import Corpus
from milrun.methods.auto.method import Auto
from milrun.methods.base import Training
from milrun.methods.losses import Link
from milrun.methods.witness import learning
from milrun.methods.witness.method import Witness
from milrun.methods.witness.responses import estimates_from, output_from
from milrun.training.fitting import fit

both = pytest.mark.parametrize("method", [Witness(), Auto()], ids=["witness", "auto"])


def bags_with(counts, kinds, size, seed):
    """Bag i is noise, but its first `counts[i]` instances lie about the point `kinds[i]`."""
    rng = np.random.default_rng(seed)
    bags = [rng.normal(size=(size, len(kinds[0]))) for _ in counts]
    for bag, count, kind in zip(bags, counts, kinds, strict=True):
        bag[:count] = kind + 0.5 * bag[:count]
    return bags


class NeverPacked(BagList):
    def packed(self):
        raise AssertionError("All the instances were asked for at once.")


@both
def test_one_instance_of_either_of_two_opposite_kinds_is_found_in_a_bag_too_large_to_hold(
    method, monkeypatch
):
    monkeypatch.setattr(learning, "WORKING_INSTANCES", 100)
    labels, kinds = np.arange(80) % 2, np.where(np.arange(80) % 4 < 2, 3, -3)[:, None] * np.ones(6)
    bags = [bag.astype(np.float16) for bag in bags_with(labels, kinds, 400, 0)]
    target, narrow = Classes(labels[:60], 2), Corpus(NeverPacked(bags), Resources(cores=2))
    model, new = fit(method, Training(narrow.view(np.arange(60)), target)), narrow.view(np.arange(60, 80))
    output, scores = model.predict(new), np.array(model.score_instances(new))
    assert output.predicted.tolist() == labels[60:].tolist()
    assert scores[1::2, 0].min() > max(scores[:, 1:].max(), scores[::2].max())

    in_memory = fit(method, Training(view_of(bags[:60]), target))
    np.testing.assert_array_equal(in_memory.predict(view_of(bags[60:])).scores, output.scores)


@both
def test_three_classes_survive_saving_and_each_bag_is_judged_alone(method):
    labels = np.arange(60) % 3
    bags = bags_with(np.sign(labels), 7 * np.eye(3)[labels], 8, 0)
    model, new = fit_on(method, bags[:45], labels[:45]), view_of(bags[45:])
    output, scores = model.predict(new), model.score_instances(new)
    assert output.predicted.tolist() == labels[45:].tolist()
    assert all(of_bag.argmax() == 0 for of_bag, label in zip(scores, labels[45:], strict=True) if label)

    tree, arrays = encode(model)
    opened = decode(json.loads(json.dumps(tree)), {name: array.copy() for name, array in arrays.items()})
    np.testing.assert_array_equal(opened.predict(new).scores, output.scores)
    np.testing.assert_array_equal(model.predict(view_of(bags[50:51])).scores[0], output.scores[5])


@both
@pytest.mark.parametrize("task", ["number", "survival"])
def test_the_share_of_witnesses_gives_a_number_or_a_risk(method, task):
    rng = np.random.default_rng(0)
    counts = rng.choice([0, 0, 1, 3, 9], 80)
    bags, burden = bags_with(counts, np.full((80, 4), 3), 20, 1), np.log1p(counts)
    death, leaving = rng.exponential(np.exp(-2 * burden)), rng.uniform(0, 2, 80)
    survival = Survival(np.minimum(death, leaving), death < leaving)
    target = Numbers(1e6 - 50 * burden) if task == "number" else survival
    model, new = fit(method, Training(view_of(bags[:60]), target.subset(np.arange(60)))), view_of(bags[60:])
    predicted, scores = model.predict(new).predicted, np.concatenate(model.score_instances(new))
    witnesses = (np.arange(20) < counts[60:, None]).ravel()
    if task == "number":
        assert np.abs(predicted - target.values[60:]).mean() < 0.25 * target.values.std()
        assert area_under_roc(witnesses, -scores) > 0.98
    else:
        assert np.corrcoef(predicted, burden[60:])[0, 1] > 0.85
        assert area_under_roc(witnesses, scores) > 0.98


def test_bags_that_are_censored_early_do_not_hide_a_plain_trend():
    rng = np.random.default_rng(0)
    times = rng.uniform(0, 10, 70)
    target, bags = Survival(times, times > 2), [rng.normal(time, 1, (6, 2)) for time in times]
    model = fit(Witness(), Training(view_of(bags[:40]), target.subset(np.arange(40))))
    right, pairs = concordance(target.subset(np.arange(40, 70)), model.predict(view_of(bags[40:])).score)
    assert right / pairs > 0.85


def test_the_surest_bags_keep_their_order():
    margins = np.array([-300.0, -200.0, 0.0, 200.0, 300.0])[:, None]
    output = output_from(Link("classes"), estimates_from(Link("classes"), margins))
    assert (np.diff(output.score) > 1e-6).all()


def test_a_document_on_a_topic_is_found_in_wide_sparse_counts():
    rng, labels = np.random.default_rng(0), np.arange(70) % 2
    bags = [rng.poisson(0.02, (6, 600)) * 1.0 for _ in labels]
    for bag in bags[1::2]:
        bag[0, :30] += rng.poisson(0.5, 30)
    model = fit_on(Auto(), bags[:50], labels[:50])
    assert "square roots" in "".join(model.describe([], []))
    assert area_under_roc(labels[50:] == 1, model.predict(view_of(bags[50:])).score) > 0.95


@both
def test_near_copies_within_a_group_earn_no_confidence(method):
    """The labels are noise, but a bag's group gives its label away."""
    rng, groups = np.random.default_rng(0), np.arange(90) // 3
    centres = rng.normal(size=(50, 1, 12))
    bags = [centres[group] + 0.05 * rng.normal(size=(3, 12)) for group in groups]
    spreads = []
    for known in (None, groups):
        model = fit(method, Training(view_of(bags), Classes(groups % 2, 2), known))
        spreads.append(model.predict(view_of(bags)).score.std())
    assert spreads[1] < 0.8 * spreads[0]


@both
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", ["two bags", "identical bags", "one group", "absent class", "huge", "wild"])
def test_awkward_data_gives_finite_scores(method, case):
    bags, labels, _ = planted_bags(0, 2 if case == "two bags" else 8, size=2)
    if case == "identical bags":
        bags = [bags[0]] * 8
    if case == "huge":
        bags = [1e150 * bag for bag in bags]
    target = Classes(2 * labels, 3) if case == "absent class" else Classes(labels, 2)
    model = fit(method, Training(view_of(bags), target, np.zeros(8, int) if case == "one group" else None))
    new = view_of([1e100 * bag for bag in bags] if case == "wild" else bags)
    assert np.isfinite(model.predict(new).scores).all()
    assert np.isfinite(model.score_instances(new)).all()
    if case in ("two bags", "one group", "absent class", "huge"):
        assert model.predict(new).predicted.tolist() == target.codes.tolist()

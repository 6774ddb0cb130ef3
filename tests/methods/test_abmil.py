import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.special import expit, softmax

from milrun.core.bags import BagList
from milrun.core.errors import UserError
from milrun.core.metrics import area_under_roc, metric_for
from milrun.core.resources import Resources
from milrun.core.state import decode, encode
from milrun.core.targets import Classes, Numbers, Survival
from milrun.distances.view import Corpus
from milrun.methods.base import Training
from milrun.methods.neural.abmil import ABMIL
from milrun.methods.neural.devices import torch_device
from milrun.methods.neural.network import forward, initial_weights, pool
from milrun.training.fitting import fit

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
SMALL = {"hidden": 16, "attention": 8, "learning_rate": 0.02, "instances": 16, "epochs": 12}


class NeverPacked(BagList):
    def packed(self):
        raise AssertionError("The bags were packed.")


def planted(seed, n_bags=48, size=40, kinds=2):
    """A bag of kind k > 0 has its first two instances far along feature k."""
    rng = np.random.default_rng(seed)
    bags = [rng.normal(size=(size + rng.integers(9), 4)).astype(np.float32) for _ in range(n_bags)]
    codes = np.arange(n_bags) % kinds
    for bag, code in zip(bags, codes, strict=True):
        bag[:2, code] += 7 if code else 0
    return bags, codes


def view(bags, **resources):
    return Corpus(NeverPacked(bags), Resources(**resources)).view()


def fitted(bags, target, cores=1, device="cpu", **settings):
    return fit(ABMIL(**SMALL | settings), Training(view(bags, cores=cores, device=device), target))


def test_the_arithmetic_is_that_of_the_paper():
    rng = np.random.default_rng(0)
    start = initial_weights(ABMIL(hidden=6, attention=3).layer_shapes(4, 2), rng)
    w, bag = {name: rng.normal(size=array.shape) for name, array in start.items()}, rng.normal(size=(9, 4))
    hidden = np.maximum(bag @ w["hidden"] + w["hidden_bias"], 0)
    gated = np.tanh(hidden @ w["content"] + w["content_bias"]) * expit(hidden @ w["gate"] + w["gate_bias"])
    expected = softmax(gated @ w["attention"][:, 0]) @ hidden @ w["classifier"] + w["classifier_bias"]
    np.testing.assert_allclose(pool(np, "attention", *forward(np, w, bag)), expected)


def test_a_sample_keeps_what_mattered_and_stands_for_the_whole_bag():
    rng, sampler, values = (
        np.random.default_rng(0),
        pytest.importorskip("milrun.methods.neural.trainer", exc_type=ImportError).Sampler(
            np.array([200]), 20
        ),
        np.arange(200.0),
    )
    means = []
    for _ in range(400):
        rows, counts = sampler.draw(0, rng)
        assert len(set(rows)) == 20
        sampler.keep_best(0, rows, values[rows])
        means.append(counts @ values[rows] / 200)
    assert set(rows) >= set(range(195, 200))
    assert np.mean(means) == pytest.approx(values.mean(), abs=2.5)


def test_stopping_holds_out_whole_groups():
    bags, codes = planted(0)
    groups = np.arange(48) // 4
    splits = ABMIL(networks=3)._splits(Training(view(bags), Classes(codes, 2), groups))
    assert len({tuple(held) for _, held in splits}) == 3
    assert not any(set(groups[learnt]) & set(groups[held]) for learnt, held in splits)


@needs_torch
@pytest.mark.parametrize(("pooling", "kinds"), [("attention", 2), ("max", 2), ("attention", 3)])
def test_it_finds_the_planted_instances_in_new_bags(pooling, kinds):
    (bags, codes), (new, truth) = planted(0, kinds=kinds), planted(1, kinds=kinds)
    model = fitted(bags, Classes(codes, kinds), pooling=pooling)
    assert np.mean(model.predict(view(new)).predicted == truth) > 0.9
    scored = [(scores, code) for scores, code in zip(model.score_instances(view(new)), truth, strict=True)]
    scored = [(scores, code) for scores, code in scored if code or kinds == 2]
    telling = np.concatenate([(np.arange(len(scores)) < 2) & (code > 0) for scores, code in scored])
    assert area_under_roc(telling, np.concatenate([scores for scores, _ in scored])) > 0.97


@needs_torch
@pytest.mark.parametrize(("metric", "least"), [("r2", 0.8), ("c-index", 0.7)])
def test_numbers_and_survival(metric, least):
    def target(codes):
        if metric == "r2":
            return Numbers(1000 + 50.0 * codes)
        return Survival(10.0 - 8 * codes + np.arange(48) / 48, np.arange(48) % 5 > 0)

    (bags, codes), (new, truth) = planted(0), planted(1)
    model = fitted(bags, target(codes))
    assert metric_for(target(truth).task, metric).value(target(truth), model.predict(view(new))) > least
    assert model.score_instances(view(new))[1].argmax() < 2


@needs_torch
def test_the_seed_alone_decides_and_pytorch_is_left_as_it_was():
    import torch

    bags, codes = planted(0, n_bags=20, size=300)
    before = torch.get_rng_state(), torch.get_num_threads()
    scores = [
        fitted(bags, Classes(codes, 2), cores, seed=seed, instances=256, epochs=2).predict(view(bags)).scores
        for cores, seed in [(1, 0), (3, 0), (1, 1)]
    ]
    np.testing.assert_array_equal(scores[0], scores[1])
    assert not np.array_equal(scores[0], scores[2])
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == torch.get_num_threads()


@needs_torch
def test_it_stops_early_on_noise_and_keeps_the_best_epoch():
    bags, _ = planted(0, n_bags=30, size=1, kinds=1)
    target = Classes(np.arange(30) % 2, 2)
    stopped = fitted(bags, target, epochs=10**6, patience=3)
    cut = fitted(bags, target, epochs=stopped.model.networks[0].epoch)
    np.testing.assert_array_equal(stopped.predict(view(bags)).scores, cut.predict(view(bags)).scores)


@needs_torch
def test_an_instances_score_ignores_its_bag_and_a_saved_model_needs_no_pytorch(monkeypatch):
    bags, codes = planted(0, n_bags=2)
    model = fitted(bags, Classes(codes, 2), networks=2, epochs=2)
    tree, arrays = encode(model)
    monkeypatch.setitem(sys.modules, "torch", None)
    loaded = decode(json.loads(json.dumps(tree)), arrays)
    np.testing.assert_array_equal(loaded.predict(view(bags)).scores, model.predict(view(bags)).scores)
    alone, amid = loaded.score_instances(view([bags[1], np.vstack([*[bags[0]] * 30, bags[1]])]))
    np.testing.assert_allclose(alone, amid[-len(alone) :], atol=1e-5)


@needs_torch
def test_cuda_without_a_gpu_is_refused(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    bags, codes = planted(0, n_bags=4)
    with pytest.raises(UserError, match="--device cpu"):
        fitted(bags, Classes(codes, 2), device="cuda")


@needs_torch
def test_a_gpu_is_named_by_its_number(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.current_device", lambda: 3)
    assert (torch_device("auto"), torch_device("cpu")) == ("cuda:3", "cpu")


@needs_torch
def test_a_full_gpu_gives_a_remedy(monkeypatch):
    def exhausted(*arguments):
        raise sys.modules["torch"].cuda.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr("milrun.methods.neural.trainer.forward", exhausted)
    bags, codes = planted(0, n_bags=4)
    with pytest.raises(UserError, match="batch_size"):
        fitted(bags, Classes(codes, 2))


def test_without_pytorch_only_fitting_fails(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")
    script = (
        "import sys, milrun; model = milrun.ABMIL(); assert 'torch' not in sys.modules; "
        f"sys.path.insert(0, {str(tmp_path)!r}); model.fit([[[0.0]], [[1.0]]], [0, 1])"
    )
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "[neural]" in error.splitlines()[-2] and "whl/cpu" in error.splitlines()[-1]

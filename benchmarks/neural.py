"""abmil's accuracy and time beside torchmil's ABMIL, on the same folds.

torchmil leaves training to its user. Here it gets abmil's layers, standardised features, optimiser, batches,
class weights and rule for stopping, and sees whole bags, padded and masked as its loaders do.
"""

import copy
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import milrun
from benchmarks.tables import format_seconds, print_table
from benchmarks.timing import Bench
from milrun.core.arrays import Floats, Ints
from milrun.core.folds import assign_folds
from milrun.data.simulated import write_cohort
from milrun.methods.neural.abmil import ABMIL

_FOLDS, _SLIDES, _PATCHES, _FEATURES = 5, 100, 300, 32
# From training bags, their classes and groups, and test bags: scores that are positive for class 1.
Learner = Callable[[list[Floats], Ints, Ints, list[Floats]], Floats]


def main(bench: Bench) -> None:
    if not find_spec("torch"):
        print("PyTorch is not installed.")
        return
    prepare_torch()
    learners: dict[str, Learner] = {"`abmil`": _ours}
    if find_spec("torchmil"):
        learners["torchmil"] = torchmil_margins
    folder = bench.empty_folder()
    write_cohort(folder, _SLIDES, _PATCHES, _FEATURES, seed=0)
    cohort = milrun.load(folder / "slides", labels=folder / "clinical.csv", label="label", group="case_id")
    rows = [
        [title, name, *_cross_validate(data, learner)]
        for title, data in {"Musk1": milrun.load("musk1"), f"{_SLIDES} slides of {_PATCHES}": cohort}.items()
        for name, learner in learners.items()
    ]
    print(
        f"{_FOLDS} folds, with patients whole. The AUC is their mean; CPU time is their sum, on one thread."
    )
    print("" if "torchmil" in learners else "torchmil is not installed.\n")
    print_table(["Bags", "Model", "AUC", "Accuracy", "Time"], rows)


def prepare_torch() -> None:
    import torch

    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1)])  # The first optimiser imports for seconds.


def _cross_validate(data: Any, learner: Learner) -> list[str]:
    bags, codes = list(data.bags), data.codes
    groups = np.arange(len(bags)) if data.groups is None else np.unique(data.groups, return_inverse=True)[1]
    folds = assign_folds(codes, _FOLDS, np.random.default_rng(0), groups)
    scores, areas, started = np.empty(len(bags)), [], time.process_time()
    for fold in range(_FOLDS):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        scores[test] = learner([bags[k] for k in train], codes[train], groups[train], [bags[k] for k in test])
        areas.append(roc_auc_score(codes[test], scores[test]))
    seconds = time.process_time() - started
    return [f"{np.mean(areas):.3f}", f"{100 * np.mean((scores > 0) == codes):.1f}", format_seconds(seconds)]


def _ours(bags: list[Floats], codes: Ints, groups: Ints, test: list[Floats]) -> Floats:
    return milrun.ABMIL(device="cpu").fit(bags, codes, groups).predict_proba(test)[:, 1] - 0.5


def torchmil_margins(bags: list[Floats], codes: Ints, groups: Ints, test: list[Floats]) -> Floats:
    import torch
    from torch import nn
    from torchmil.models import ABMIL as Peer

    usual, rng, instances = ABMIL(), np.random.default_rng(0), np.concatenate(bags)
    centre, spread = instances.mean(axis=0), instances.std(axis=0)
    tensors = [torch.tensor((bag - centre) / spread, dtype=torch.float32) for bag in [*bags, *test]]
    labels = torch.tensor(codes, dtype=torch.float32)
    weights = torch.tensor(len(codes) / (2 * np.bincount(codes)[codes]), dtype=torch.float32)
    torch.manual_seed(0)
    hidden = nn.Sequential(nn.Linear(len(centre), usual.hidden), nn.ReLU(), nn.Dropout(usual.dropout))
    model = Peer((len(centre),), att_dim=usual.attention, gated=True, feat_ext=hidden)
    optimiser = torch.optim.Adam(
        model.parameters(), usual.learning_rate, weight_decay=usual.weight_decay, fused=True
    )

    def loss(margins: Any, positions: Ints) -> Any:
        return nn.functional.binary_cross_entropy_with_logits(margins, labels[positions], weights[positions])

    @torch.no_grad()
    def predict(positions: Any) -> Any:
        return torch.cat([model.eval()(tensors[k][None]) for k in positions])

    inner = assign_folds(codes, _FOLDS, np.random.default_rng([0, 0]), groups)  # As abmil's are drawn.
    learnt, held = np.flatnonzero(inner != 0), np.flatnonzero(inner == 0)
    best, least, last_gain = None, np.inf, 0
    for epoch in range(1, usual.epochs + 1):
        for batch in np.split(
            rng.permutation(learnt), range(usual.batch_size, len(learnt), usual.batch_size)
        ):
            padded = nn.utils.rnn.pad_sequence([tensors[k] for k in batch], batch_first=True)
            mask = torch.arange(padded.shape[1]) < torch.tensor([[len(tensors[k])] for k in batch])
            optimiser.zero_grad()
            loss(model.train()(padded, mask), batch).backward()
            optimiser.step()
        value = float(loss(predict(held), held))
        last_gain = epoch if value < least - 1e-3 else last_gain
        if value < least:
            best, least = copy.deepcopy(model.state_dict()), value
        if epoch - last_gain >= usual.patience:
            break
    model.load_state_dict(best)
    return predict(range(len(bags), len(tensors))).numpy()

"""Seeded studies with no leak, in which the audit should find nothing. The tests use them too."""

from dataclasses import replace

import numpy as np

from milrun.core.bags import Bags
from milrun.core.targets import Numbers, Survival
from milrun.data.dataset import Dataset

TASKS = ["classes", "number", "survival"]


def study(outcome, task="classes", sizes=4, columns=None, extra=None, seed=0, width=4, **fields):
    """Bags of noise. `outcome` is high for class 1, a large number or an early event."""
    random, outcome = np.random.default_rng(seed), np.asarray(outcome)
    sizes = np.broadcast_to(sizes, len(outcome))
    values = random.normal(size=(sizes.sum(), width))
    if extra is not None:
        values[:, -1] = extra(np.repeat(outcome, sizes), values[:, -1])
    codes = (outcome > 0).astype(int) if outcome.dtype.kind == "f" else outcome
    measured = {
        "classes": None,
        "number": Numbers(outcome),
        "survival": Survival(np.exp(-outcome.clip(-99)), random.random(len(outcome)) < 0.8),
    }[task]
    return Dataset(
        "study",
        Bags.from_sizes(values, sizes),
        [f"b{k}" for k in range(len(outcome))],
        () if measured else tuple(map(str, range(codes.max() + 1))),
        np.zeros(0, int) if measured else codes,
        (*(f"x{k}" for k in range(width - 1)), "last"),
        None,
        named_features=True,
        measured=measured,
        bag_columns={name: [*map(str, cells)] for name, cells in (columns or {}).items()},
        **fields,
    )


def clean_study(seed):
    random = np.random.default_rng([seed, 1])
    count, task = random.choice([6, 8, 10, 12, 16, 24, 40, 100]), TASKS[seed % 3]
    outcome = random.normal(size=count)
    if task == "classes":
        outcome = random.permutation(np.arange(count) % [2, 2, 3, 5][seed % 4] % [2, 2, 3, 2][seed % 4])
    columns = {
        "v1": random.choice(["F", "M"], count),
        "v2": random.choice(["site1", "site2", "site3", "site4"], count),
        "v3": random.integers(50, 70, count),
        "v4": random.choice(["I", "II", "IIIa", "IIIb", "IV", "NA"], count),
        "v5": [f"2021-03-{day:02}" for day in random.integers(1, 29, count)],
    }
    sizes, width = random.integers(1, 8, count), random.choice([2, 5, 100])
    data = study(outcome, task, sizes, columns, seed=seed, width=width)
    if seed % 5 == 0:
        data.source.instances[:] = data.source.instances > 0.5
    return data


def clean_cohort(seed):
    """Also with patients for groups or names that only count, with empty cells, and in two precisions."""
    data, random = clean_study(seed), np.random.default_rng([seed, 2])
    values, counter = data.source.instances, np.arange(len(data.ids))
    values[random.random(values.shape) < 0.05] = np.nan
    values[np.repeat(random.random(len(counter)) < 0.4, data.source.sizes), 0] = np.nan
    values[: len(values) // 2] = values[: len(values) // 2].astype(np.float16)
    columns = {**data.bag_columns, "name_prefix": [f"b{k // 3}" for k in counter]}
    if seed % 2:
        return replace(data, bag_columns=columns)
    bags = np.repeat(counter, 2)  # Each patient has two like bags.
    twice = data.source.take(bags)
    twice.instances[:] += 0.1 * random.normal(size=twice.instances.shape)
    return replace(
        data,
        packed=twice,
        ids=[f"s{k}" for k in range(len(bags))],
        codes=data.codes[bags] if data.classes else data.codes,
        measured=data.measured and data.measured.subset(bags),
        groups=[*map(str, bags)],
        bag_columns={name: [cells[k] for k in bags] for name, cells in columns.items()},
    )


def clean_trial(seed):
    """With a true signal, sites that shift the features but not the target, and outcomes that follow it."""
    random = np.random.default_rng([seed, 3])
    count, width = random.choice([20, 40, 100, 300]), random.choice([3, 10, 100])
    outcome, sites = random.normal(size=count), random.integers(random.integers(2, 12), size=count)
    columns = {
        "site": sites,
        "v1": random.choice([*"ABC"], count),
        "v2": np.array([*"KLM"])[np.digitize(outcome + random.normal(size=count), [-1, 1])],
        "stage": np.digitize(outcome + random.normal(size=count), [-1, 0, 1]),
        "age": random.integers(40, 80, count),
    }
    data = study(outcome, TASKS[seed % 3], random.integers(5, 30, count), columns, seed=seed, width=width)
    seen = data.codes if data.classes else outcome
    effects = np.outer(seen, random.normal(0, 0.3, width)) + random.normal(0, 0.5, (12, width))[sites]
    data.source.instances[:] += (effects + random.normal(0, 0.3, (count, width)))[data.source.owners]
    if seed % 4 == 0:
        np.exp(data.source.instances, out=data.source.instances)
    return data

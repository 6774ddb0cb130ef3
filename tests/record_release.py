"""Records what a release must go on opening and answering. `test_released.py` holds today's code to it.

PYTHONPATH=CHECKOUT_OF_THE_RELEASE python -P tests/record_release.py tests/stored/release-VERSION.zip
"""

import inspect
import io
import json
import os
import pickle
import sys
import tempfile
import zipfile
from dataclasses import fields
from pathlib import Path

import click
import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import milrun
from milrun.cli import main

FEATURES = ["mass", "charge", "length"]
SMALL = {
    "BagSummary": {"trees": 4},
    "DiverseDensity": {"n_starts": 2, "max_iterations": 8},
    "ABMIL": {"hidden": 8, "attention": 4},
}
VARIANTS = [
    ("KNN", {"weigh_features": True, "keep_features": 0.6, "prune": True}),
    ("KNN", {"distance": "ranked-hausdorff", "rank": 2, "k": 4, "scaling": "standard", "positive": "no"}),
    ("CitationKNN", {"distance": "directed-hausdorff", "extra_citers": 1, "prune": True, "n_jobs": 2}),
    ("CitationKNN", {"references": 0, "distance": "max-hausdorff", "scaling": "padded-range"}),
    ("BayesianKNN", {"tie": "positive", "neighbours_from": "all", "weigh_features": True}),
    ("GroupClassifier", {"statistic": "mean"}),
    ("GroupClassifier", {"whiten": True, "tail": "two-sided"}),
    ("Relic", {"mode": "vote"}),
    ("MInD", {"distance": "min-hausdorff"}),
    ("BagSummary", {"trees": 4, "min_leaf": 2}),
]
STUDY = """\
dataset: {path: bags.csv, group: patient}
cv: {folds: 2}
experiments:
  - model: [knn, bayesian-knn, citation-knn, gbc, naive-bayes, nearest-neighbour, apr, multinst]
  - model: [relic, tilde, mind, set-kernel, migraph, miles, auto]
  - {model: bag-summary, params: {trees: 4}}
  - {model: diverse-density, params: {n_starts: 2, max_iterations: 8}}
  - {model: [citation-knn, mind], tune: true, cv: {folds: 2, repeats: 2, seed: 3}}
  - {model: knn, cv: {test: test.csv}, params: {prune: true, weigh_features: true}}
  - {model: knn, cv: {file: folds.csv}, impute: median}
  - {model: knn, dataset: folder}
  - model: bayesian-knn
    cv: leave-one-out
    distance: directed-hausdorff
    scaling: {method: padded-range, fit_on: all}
    params: {neighbours_from: all, tie: positive}
  - {model: [gbc, naive-bayes, nearest-neighbour], dataset: samples.csv, group_sizes: [1, 2, 3]}
  - {model: [mean-linear, witness], metric: auc, tune: true}
  - {model: mean-linear, dataset: {path: patients.csv, pool: patient, where: site!=C}}
  - {model: [mean-linear, knn], dataset: {path: outcomes.csv, label: dose, drop: [months, dead]}}
  - {model: mean-linear, dataset: {path: outcomes.csv, time: months, event: dead, drop: dose}}
"""


def made_up_bags(seed, n_bags):
    """On a lattice, so that distances tie. Bags of the classes 1 and 2 have one instance that stands out."""
    rng = np.random.default_rng(seed)
    bags = [rng.integers(0, 9, (rng.integers(2, 5), 3)) / 8 for _ in range(n_bags)]
    for position, bag in enumerate(bags):
        if position % 3:
            bag[-1, position % 3] += 0.75
    return [bag.tolist() for bag in bags]


def in_form(bags, form):
    """As "two" or "three" classes take them; for "frames", named and with an empty cell in each."""
    arrays = [np.array(bag) for bag in bags]
    if form != "frames":
        return arrays
    for position, bag in enumerate(arrays):
        bag[0, position % 3] = np.nan
    return [pd.DataFrame(bag, columns=FEATURES) for bag in arrays]


def labels_for(n_bags, form):
    if form == "number":
        return np.arange(n_bags) % 3 + np.arange(n_bags) / 40
    if form == "survival":
        pairs = zip(np.arange(n_bags) % 4 > 0, 1 + labels_for(n_bags, "number"), strict=True)
        return np.array(list(pairs), dtype=[("event", bool), ("time", float)])
    return np.array(([7, 3, 5] if form == "three" else ["no", "yes", "no"]) * (n_bags // 3))


def answers(estimator, bags):
    found = {"predict": estimator.predict(bags).tolist()}
    if hasattr(estimator, "predict_proba"):
        found["proba"] = estimator.predict_proba(bags).tolist()
    if not hasattr(estimator, "explain"):
        return found
    return found | {"explain": estimator.explain(bags), "describe": estimator.describe()}


def interface():
    """Every flag of every command, and every public name with its arguments and members."""

    def flags(command):
        described = {}
        for option in command.params:
            kind = {"flag": getattr(option, "is_flag", False), "choices": getattr(option.type, "choices", [])}
            for name in [*option.opts, *option.secondary_opts]:
                described[name] = kind | {"required": option.required, "multiple": option.multiple}
        return described

    def arguments(function):
        parameters = inspect.signature(function).parameters.values()
        return [
            [p.name, p.kind.name, "needed" if p.default is p.empty else repr(p.default)] for p in parameters
        ]

    context = click.Context(main)
    commands = {name: flags(main.get_command(context, name)) for name in main.list_commands(context)}
    signatures, members = {}, {}
    for name in milrun.__all__:
        value = getattr(milrun, name)
        if not (inspect.isclass(value) and issubclass(value, Exception)):
            signatures[name] = arguments(value)
        if inspect.isclass(value):
            members[name] = [member for member in dir(value) if not member.startswith("_")]
        if hasattr(value, "fit"):
            for method in ("fit", "predict", "predict_proba", "decision_function", "explain", "describe"):
                if hasattr(value, method):
                    signatures[f"{name}.{method}"] = arguments(getattr(value, method))
    members["Dataset"] += [field.name for field in fields(milrun.Dataset)]
    return {"commands": commands | {"": flags(main)}, "signatures": signatures, "members": members}


def forms_of(name):
    if name.endswith("Regressor"):
        return ["number"]
    return ["survival"] if name.endswith("Survival") else ["two", "three", "frames"]


def record_estimators(files):
    train, query = made_up_bags(0, 18), made_up_bags(1, 6)
    names = [name for name in milrun.__all__ if hasattr(getattr(milrun, name), "fit")]
    small = {name: SMALL.get(name.removesuffix("Regressor").removesuffix("Survival"), {}) for name in names}
    cases = [(name, small[name], form) for name in names for form in forms_of(name)]
    cases += [(name, settings, "two") for name, settings in VARIANTS]
    recorded = {}
    for number, (name, settings, form) in enumerate(cases):
        settings = settings | {"impute": "median"} if form == "frames" else settings
        estimator = getattr(milrun, name)(**settings).fit(in_form(train, form), labels_for(18, form))
        case = f"{name}-{form}-{number}"
        recorded[case] = {"name": name, "settings": settings, "form": form}
        recorded[case]["answers"] = answers(estimator, in_form(query, form))
        files[f"pickles/{case}"] = pickle.dumps(estimator, protocol=(4, 5, 2, 3)[number % 4])

    bags, labels = in_form(train, "two"), labels_for(18, "two")
    wrapped = {
        "pipeline": make_pipeline(FunctionTransformer(list), milrun.SetKernel()).fit(bags, labels),
        "search": GridSearchCV(milrun.CitationKNN(), {"references": [1, 2]}, cv=2).fit(bags, labels),
        "auto": milrun.Auto().fit(bags, labels),
        "forest": milrun.BagSummary(trees=4).fit(bags, labels),
        "calibrated": milrun.MeanLinear().fit_calibrated(bags, labels, sensitivity=0.8),
    }
    joblib.dump(wrapped, buffer := io.BytesIO())
    files["wrapped.joblib"] = buffer.getvalue()
    files["unfitted.pickle"] = pickle.dumps({name: clone(getattr(milrun, name)()) for name in names})
    inside = {name: answers(estimator, in_form(query, "two")) for name, estimator in wrapped.items()}
    files["answers.json"] = json.dumps({"train": train, "query": query, "cases": recorded, "wrapped": inside})


def record_study(files):
    def table(bags, prefix):
        rows = [
            [f"{prefix}{i}", label, f"{prefix}p{i // 2}", *row]
            for i, (bag, label) in enumerate(zip(bags, labels_for(len(bags), "two"), strict=True))
            for row in bag
        ]
        return pd.DataFrame(rows, columns=["bag", "label", "patient", *FEATURES])

    bags = made_up_bags(2, 36)
    table(bags, "b").to_csv("bags.csv", index=False)
    number = table(bags, "b").bag.str[1:].astype(int)
    outcomes = {
        "dose": number % 3 + number / 50,
        "months": 9 - number % 3 + number / 7,
        "dead": number % 4 > 0,
    }
    table(bags, "b").drop(columns=["label", "patient"]).assign(**outcomes).to_csv("outcomes.csv", index=False)
    by_patient = {"label": number // 2 % 2, "site": (number // 2 % 5).map("AABBC".__getitem__)}
    table(bags, "b").assign(**by_patient).to_csv("patients.csv", index=False)
    table(made_up_bags(3, 6), "t").to_csv("test.csv", index=False)
    table(bags[:12], "b").drop(columns=["bag", "patient"]).to_csv("samples.csv", index=False)
    folds = pd.DataFrame({"bag": [f"b{i}" for i in range(36)], "fold": np.arange(36) // 12 + 1})
    folds.to_csv("folds.csv", index=False)
    Path("folder").mkdir()
    for position, bag in enumerate(bags[:12]):
        np.save(f"folder/b{position}.npy", bag)
    folds[:12].assign(label=labels_for(12, "two")).to_csv(
        "folder/labels.csv", columns=["bag", "label"], index=False
    )
    Path("study.yaml").write_text(STUDY)
    main(["sweep", "study.yaml", "--jobs", "1"], standalone_mode=False)
    for name, options in (("scores.csv", []), ("predictions.csv", ["--predictions"])):
        main(["report", "--sweep", "study", *options, "--out", f"reported-{name}"], standalone_mode=False)
    data = milrun.load("bags.csv", group="patient")
    assert len(data.bags) == len(data.labels)  # A pickle holds these too, once they have been asked for.
    files["dataset.pickle"] = pickle.dumps(data)
    for path in sorted(Path().rglob("*")):
        if path.is_file() and not any(part.startswith(".") for part in path.parts):
            files[f"study/{path.as_posix()}"] = path.read_bytes()


if __name__ == "__main__":
    destination, contents = Path(sys.argv[1]).resolve(), {"interface.json": json.dumps(interface())}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        record_study(contents)
        record_estimators(contents)
    with zipfile.ZipFile(destination, "x", zipfile.ZIP_LZMA) as archive:
        for member, content in contents.items():
            archive.writestr(member, content)

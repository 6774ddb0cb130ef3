"""auto's time and score on real data, beside those of 0.2.0's auto and of torchmil's ABMIL."""

import json
import os
import pickle
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import held_out
from benchmarks.accuracy import cohort_study, estimator_name, molecules_study
from benchmarks.held_out import SECONDS, Study
from benchmarks.neural import prepare_torch, torchmil_margins
from benchmarks.release import DATA, NO_DATA, REPOSITORY, released_code
from benchmarks.tables import Check, format_seconds, print_checks, print_table, times
from benchmarks.timing import Bench

_COHORTS = ("tcga_brca_subtype", "tcga_kidney_subtype", "tcga_kirc_survival")
_SPLITS = 2  # Of each cohort.


def main(bench: Bench) -> None:
    if not DATA.is_dir():
        print(f"Not measured: it {NO_DATA}.")
        return
    released, checks, rows = released_code(bench), [], []
    studies = [cohort_study(DATA / "cohorts" / name) for name in _COHORTS]
    studies += [molecules_study(DATA / "raw" / "molecules" / "CHEMBL2047_EC50.csv")]
    for study in studies:
        study["splits"] = study["splits"][:_SPLITS]
        figures = {"`auto`": _auto(bench, study, REPOSITORY), "0.2.0's `auto`": _auto(bench, study, released)}
        today, before = (found[SECONDS] for found in figures.values())
        work = f"`auto` on `{study['name']}`"
        checks.append(
            Check(work, "share of 0.2.0's time", today / before, times(today, before), at_most=0.33)
        )
        if study["name"] == _COHORTS[0] and find_spec("torchmil"):
            figures["torchmil's ABMIL"] = _torchmil(study)
        for model, found in figures.items():
            score, value = next(iter(found.items()))
            rows.append([study["name"], model, f"{score} {value:.3f}", format_seconds(found[SECONDS])])
    print(f"Means over at most {_SPLITS} of the published splits. CPU time is of one fit and prediction.\n")
    print_table(["Bags", "Model", "Score", "Time"], rows)
    print()
    print_checks(checks)


def _auto(bench: Bench, study: Study, code: Path) -> dict[str, float]:
    """Measure in a process of its own, which imports milrun from `code`."""
    file = bench.empty_folder() / "study.pickle"
    file.write_bytes(pickle.dumps((estimator_name("auto", study), study)))
    # With -P, the modules beside the script do not hide Python's own.
    command = [sys.executable, "-P", held_out.__file__, str(file)]
    environment = os.environ | {"PYTHONPATH": str(code)}
    return json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)


def _torchmil(study: Study) -> dict[str, float]:
    prepare_torch()
    bags, y, areas, started = study["bags"], study["y"], [], time.process_time()
    for train, test in study["splits"]:
        known, new = [bags[k] for k in train], [bags[k] for k in test]
        areas.append(roc_auc_score(y[test], torchmil_margins(known, y[train], study["groups"][train], new)))
    return {"AUC": float(np.mean(areas)), SECONDS: (time.process_time() - started) / len(areas)}

"""A pickle names the module of each class, so the modules of earlier releases must still import.

`import milrun` runs this file, so it imports nothing heavy.
"""

import sys
from collections.abc import Collection
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The classes that a pickle of 0.1.0 can name, by the module that they had.
OLD_CLASSES = {
    "milrun.bags": ["Bags"],
    "milrun.data.table": ["Columns"],
    "milrun.distances.views": ["Pool", "BagView"],
    "milrun.errors": ["UserError"],
    "milrun.methods.auto": ["_Union"],  # A package today, whose `__getattr__` comes here.
    "milrun.methods.bag_summary": ["_Summaries"],
    "milrun.methods.bayesian_knn": ["BayesianKNN", "_Patterns"],
    "milrun.methods.box": ["Box"],
    "milrun.methods.citation_knn": ["CitationKNN", "_Citations"],
    "milrun.methods.diverse_density": ["Concept"],
    "milrun.methods.ensemble": [],
    "milrun.methods.ensemble.profiles": ["Profiler"],
    "milrun.methods.ensemble.ridge": ["Ridges"],
    "milrun.methods.ensemble.similarities": ["Embedding", "Landmarks"],
    "milrun.methods.ensemble.spaces": ["Ranks"],
    "milrun.methods.fitting": ["Fitted", "OneAgainstRest"],
    "milrun.methods.forest": ["Forest"],
    "milrun.methods.gbc": ["_VarianceTest", "_MeanTest"],
    "milrun.methods.knn": ["KNN", "_Neighbours"],
    "milrun.methods.miles": ["_Prototypes"],
    "milrun.methods.mind": ["_Dissimilarities"],
    "milrun.methods.naive_bayes": ["_Gaussians"],
    "milrun.methods.nearest_neighbour": ["_Samples"],
    "milrun.methods.pruning": ["_Pruned"],
    "milrun.methods.relevance": ["WithFeatures"],
    "milrun.methods.relic": ["InstanceVote"],
    "milrun.methods.set_kernel": ["_SupportBags"],
    "milrun.methods.svm": ["Machine"],
    "milrun.methods.tree": ["Condition", "Node", "Tree"],
}


# The classes of 0.2.0 that have only moved or been renamed: by their old module, each one's place today.
MOVED_CLASSES: dict[str, dict[str, str]] = {
    "milrun.data.readers": {},
    "milrun.data.readers.bag_arrays": {"ArrayReader": "data.read.bag_arrays:ArrayReader"},
    "milrun.data.tables": {},
    "milrun.data.tables.instances": {"Columns": "data.schema:Columns"},
    "milrun.distances.pool": {"Pool": "distances.view:Corpus"},
    "milrun.methods.auto.landmarks": {
        "Graphs": "compat.auto_0_2:Graphs",
        "LandmarkBags": "compat.auto_0_2:LandmarkBags",
    },
    "milrun.methods.auto.members": {
        "_SimilarityVoter": "compat.auto_0_2:SimilarityVoter",
        "_MeanVoter": "methods.auto.voters:MeanVoter",
        "_ForestVoter": "methods.auto.voters:ForestVoter",
    },
    "milrun.methods.auto.similarities": {"BagComparer": "compat.auto_0_2:BagComparer"},
    "milrun.methods.linear.witness": {},
    "milrun.methods.linear.witness.features": {
        "KernelFeatures": "methods.witness.features:KernelFeatures",
        "LinearFeatures": "methods.witness.features:LinearFeatures",
    },
    "milrun.methods.linear.witness.method": {
        "Witness": "methods.witness.method:Witness",
        "Witnesses": "methods.witness.method:Witnesses",
    },
    "milrun.methods.linear.witness.mixture": {"Mixture": "methods.witness.features:Mixture"},
    "milrun.methods.linear.witness.scorers": {"Scorers": "methods.witness.scorers:Scorers"},
    "milrun.methods.linear.witness.spaces": {
        "QuantileRanks": "methods.witness.spaces:QuantileRanks",
        "Space": "methods.witness.spaces:Space",
    },
    "milrun.methods.neural.fitted": {
        "Fitted": "methods.neural.network:AttentionModel",
        "Network": "methods.neural.network:Network",
    },
}
_OLD_MODULES: dict[str, Collection[str]] = {**OLD_CLASSES, **MOVED_CLASSES}


def old_class(module: str, name: str) -> Any:
    """Give the class that reads what was pickled under this module and name."""
    if name in MOVED_CLASSES.get(module, {}):
        home, today = MOVED_CLASSES[module][name].split(":")
        return getattr(import_module(f"milrun.{home}"), today)
    if name not in _OLD_MODULES[module]:
        raise AttributeError(f"module '{module}' has no attribute '{name}'")
    if name == "UserError":
        return import_module("milrun.core.errors").UserError
    return import_module("milrun.compat.stand_ins").stand_in(name)


class OldModules:
    """A finder and loader of modules. Python asks it last, so a real file of the same name comes first."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _OLD_MODULES:
            return None
        return ModuleSpec(name, self, is_package=not _OLD_MODULES[name])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(
            {name: old_class(module.__name__, name) for name in _OLD_MODULES[module.__name__]}
        )


def install() -> None:
    if not any(isinstance(finder, OldModules) for finder in sys.meta_path):
        sys.meta_path.append(OldModules())

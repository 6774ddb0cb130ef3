"""Making a problem for each data set, target and kind of split that a config names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from milrun.core.arrays import Ints
from milrun.core.bags import BagSource
from milrun.core.findings import Finding, noted
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec
from milrun.evaluation.splitting import CrossValidation, SplitData
from milrun.evaluation.splitting.drawn import joint_strata
from milrun.experiments.feature_sets import FeatureSets
from milrun.experiments.problems import Problem
from milrun.experiments.sources import DataOrigin, Sources
from milrun.training.covariates import categories_new_in_tests

_SHARED_FOLDS = noted(
    "shared-folds",
    "Targets that the same bags have share their folds, which are stratified by all of them. So a target's "
    "score can differ a little with the other targets that are listed, and from its score under --label.",
)


class ProblemMaker:
    """Makes one problem for each data set, target and splits, so that all the runs on it share work."""

    def __init__(self, sources: Sources, findings: Mapping[DataOrigin, Sequence[Finding]]) -> None:
        """Each data set's `findings` are added to those of reading and splitting it."""
        self._sources, self._findings = sources, findings
        self._feature_sets = FeatureSets()
        self._names: dict[object, str] = {}
        self._families: dict[Problem, object] = {}  # Equal for problems with the same bags and targets.
        self._bags: dict[object, BagSource] = {}
        self.by_target = cache(_by_target)
        self.as_classes = cache(_as_classes)
        self.problem = cache(self._problem)

    def family_of(self, problem: Problem) -> object:
        """A value that is equal for feature sets of the same bags."""
        return self._families[problem]

    def same_bags_as(self) -> dict[str, str]:
        """For each feature set's name, that of the first with its bags."""
        names: dict[object, dict[str, None]] = defaultdict(dict)
        for problem, family in self._families.items():
            names[family][problem.name] = None
        return {name: next(iter(family)) for family in names.values() if len(family) > 1 for name in family}

    def _problem(self, origin: DataOrigin, data: Dataset, cv: CrossValidation) -> Problem:
        """Split `data`, which is the origin's data set for one of its targets."""
        whole, aligned = self._sources.dataset(origin, cv.test), self._feature_sets.aligned(data)
        strata = self._shared_strata(whole, aligned.data) if cv.folds else None
        parts = self._sources.split(aligned.data, cv, strata)
        findings = [*_of_reading(data), *aligned.findings, *parts.findings, *self._findings.get(origin, ())]
        if strata is not None:
            findings.append(_SHARED_FOLDS)
        if covariates := parts.data.source.bag_data:
            sides = [parts.splits.train_and_test(*fold) for fold in parts.splits.folds]
            findings += categories_new_in_tests(covariates, sides)
        data_name = self._unique_name(origin, data, cv)
        problem = Problem(
            name=f"{data_name}: {data.target_name}" if whole.target_names else data_name,
            data_name=data_name,
            data=self._sharing_bags(whole, cv, parts) if whole.target_names else parts.data,
            splits=parts.splits,
            findings=tuple(findings),
            unused=parts.unused,
            has_test_set=cv.test is not None,
        )
        # A split can add bags or leave some out, so feature sets must still agree after it.
        self._families[problem] = aligned.first, tuple(parts.data.ids), parts.data.target.as_y().tobytes()
        return problem

    def _shared_strata(self, whole: Dataset, data: Dataset) -> Ints | None:
        """Stratify by all the targets that the same bags have, if there are several, so they share folds."""
        if not whole.target_names:
            return None
        studies = (self._feature_sets.aligned(other).data for other in self.by_target(whole).values())
        targets = [study.target for study in studies if study.ids == data.ids]
        return joint_strata(targets) if len(targets) > 1 else None

    def _sharing_bags(self, whole: Dataset, cv: CrossValidation, parts: SplitData) -> Dataset:
        """Give targets of the same bags and splits one source, so they share its summaries and matrices."""
        key = (whole, cv, tuple(parts.data.ids), parts.splits.validation.digest)
        return replace(parts.data, packed=self._bags.setdefault(key, parts.data.source))

    def _unique_name(self, origin: DataOrigin, data: Dataset, cv: CrossValidation) -> str:
        read = origin.without(["keep_empty"]) if isinstance(origin, DataSpec) else origin
        # Covariates are stored under the name, and other splits may use other bags.
        identity = (read, data.spec.task, cv if data.spec.covariates else None)
        if identity not in self._names:
            numbered = (data.name if n == 1 else f"{data.name} ({n})" for n in range(1, len(self._names) + 2))
            self._names[identity] = next(name for name in numbered if name not in self._names.values())
        return self._names[identity]


def _by_target(whole: Dataset) -> dict[str, Dataset]:
    """The data set for each target that `targets` named; or, under the name "", for its only one."""
    return {name: whole.for_target(name) for name in whole.target_names} or {"": whole}


def _as_classes(data: Dataset) -> Dataset:
    """Labels that only look like a number stay classes for a model that takes no other target."""
    return replace(data.as_classes(), spec=replace(data.spec, task="classes"))


def _of_reading(data: Dataset) -> list[Finding]:
    """The notes on a catalogue's data set are dropped, unless its user's options changed how it is read."""
    is_as_shipped = data.spec.path in CATALOGUE and not data.spec.without(["keep_empty"]).given
    return [finding for finding in data.findings if finding.level == "warning" or not is_as_shipped]

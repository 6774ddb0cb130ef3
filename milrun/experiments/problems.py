"""A data set with its splits. What needs the instances is left until it is asked for."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from milrun.core.arrays import digest_arrays
from milrun.core.bags import INSTANCE_LABELS, BagSource
from milrun.core.duplicates import copied_bags
from milrun.core.version import __version__
from milrun.data.audit import audit
from milrun.data.bag_files import BagFiles
from milrun.data.dataset import Dataset
from milrun.data.fingerprint import fingerprint
from milrun.data.spec import DataSpec
from milrun.evaluation.splitting import NEVER_TESTED, CrossValidation, Splits
from milrun.store.arrays import target_fields
from milrun.store.keys import problem_key
from milrun.store.records import DataInfo


@dataclass(frozen=True, eq=False)
class Problem:
    name: str  # Unique to its data set within a sweep.
    spec: DataSpec
    cv: CrossValidation
    data: Dataset
    splits: Splits
    notes: tuple[str, ...]  # On the bags that were left out, and on the splits.

    @property
    def bags(self) -> BagSource:
        return self.data.source

    @property
    def on_disk(self) -> list[BagFiles]:
        return [root for root in self.bags.roots() if isinstance(root, BagFiles)]

    @property
    def is_scanned(self) -> bool:
        """Whether `info`, `key` and the audit can be had without a pass over a cohort on disk."""
        return all(root.is_scanned for root in self.on_disk)

    @cached_property
    def info(self) -> DataInfo:
        data = self.data
        return DataInfo(
            name=self.name,
            spec=asdict(self.spec),
            digest=self.bags.digest,
            fingerprint=self._recalled("fingerprint", lambda: fingerprint(data)),
            ids=data.ids,
            classes=list(data.classes),
            sizes=self.bags.sizes.tolist(),
            features=self.bags.n_features,
            groups=data.groups,
            plain_samples=data.plain_samples,
            instance_labels=self._recalled("instance labels", self._instance_labels_digest) or None,
            **target_fields(data.target),
        )

    @cached_property
    def key(self) -> str:
        return problem_key(self.info, self.splits.validation)

    @cached_property
    def key_without_instance_labels(self) -> str:
        return problem_key(replace(self.info, instance_labels=None), self.splits.validation)

    @cached_property
    def leaks(self) -> list[str]:
        if self.cv.test is None:
            return []
        trained = self.splits.assignment[0] == NEVER_TESTED
        test, train = (self.bags.subset(np.flatnonzero(own)) for own in (~trained, trained))
        copies = len(copied_bags(test, train))
        return [f"{copies} of the test bags are copies of training bags."] if copies else []

    @cached_property
    def warnings(self) -> list[str]:
        """Those of reading, then the audit's."""
        return [*self.data.warnings, *audit(self.data, self.spec, self.splits.assignment)]

    def _instance_labels_digest(self) -> str:
        if INSTANCE_LABELS not in self.bags.annotation_names:
            return ""
        return digest_arrays(*(self.bags.annotation(INSTANCE_LABELS, bag) for bag in range(len(self.bags))))

    def _recalled(self, what: str, find: Callable[[], str]) -> str:
        """From the cache, for a cohort whose files are as they were, so that none is opened for it."""
        roots = self.on_disk
        files = [file for root in roots for file in root.files]
        cache = roots[0].cache if len(roots) == len(self.bags.roots()) else None
        if cache is None or not all(file.stamp.settled for file in files):
            return find()
        key = f"{what} {__version__} {self.bags.digest} {digest_arrays(self.data.target.as_y())} {files}"
        if (known := cache.get(key)) is None:
            cache.put(key, known := np.array(find()))
        return str(known)

"""A data set with its splits. What needs the instances is left until it is asked for."""

import uuid
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np

from milrun.core.arrays import digest_arrays
from milrun.core.bags import INSTANCE_LABELS, BagSource
from milrun.core.cache import cache_key
from milrun.core.duplicates import copied_bags
from milrun.core.findings import Finding
from milrun.core.version import __version__
from milrun.data.bag_files import BagFiles
from milrun.data.dataset import Dataset
from milrun.data.fingerprint import fingerprint
from milrun.evaluation.splitting import NEVER_TESTED, Splits
from milrun.store.envelope import digest_json
from milrun.store.keys import problem_key
from milrun.store.records import DataInfo


@dataclass(frozen=True, eq=False)
class Problem:
    """Bags, one target for each, and the splits that every model of them is scored on."""

    name: str  # Unique to its data set and target within a sweep.
    data_name: str  # That name without the target's.
    data: Dataset
    splits: Splits
    findings: tuple[Finding, ...] = ()  # Of reading, splitting and planning; not the audit's.
    unused: int = 0  # How many bags were read, but are in no split.
    has_test_set: bool = False  # The test bags came from another file.
    token: str = field(default_factory=lambda: uuid.uuid4().hex)  # No other plan's problem has it.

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
            spec=asdict(data.spec),
            digest=self.bags.digest,
            fingerprint=self._fingerprint(),
            ids=data.ids,
            classes=list(data.classes),
            sizes=self.bags.sizes.tolist(),
            features=self.bags.n_features,
            groups=data.groups,
            plain_samples=data.plain_samples,
            instance_labels=self._instance_labels_digest(),
            **data.target.record(),
        )

    @cached_property
    def key(self) -> str:
        return problem_key(self.info, self.splits.validation)

    @cached_property
    def key_without_instance_labels(self) -> str:
        return problem_key(replace(self.info, instance_labels=None), self.splits.validation)

    @cached_property
    def covariates_digest(self) -> str:
        return digest_json([[name, values.tolist()] for name, values in self.bags.bag_data.items()])

    @cached_property
    def leaks(self) -> list[str]:
        """A sentence, if a test set from another file has copies of training bags."""
        if not self.has_test_set:
            return []
        trained = self.splits.assignment[0] == NEVER_TESTED
        test, train = (self.bags.subset(np.flatnonzero(side)) for side in (~trained, trained))
        copies = len(copied_bags(test, train))
        return [f"{copies} of the test bags are copies of training bags."] if copies else []

    @cached_property
    def audit(self) -> list[Finding]:
        from milrun.data.audit import findings_of  # The shipped configs start sooner without it.

        return findings_of(self.data, self.splits.assignment)

    def _instance_labels_digest(self) -> str | None:
        if INSTANCE_LABELS not in self.bags.annotation_names:
            return None
        return digest_arrays(*(self.bags.annotation(INSTANCE_LABELS, bag) for bag in range(len(self.bags))))

    def _fingerprint(self) -> str:
        """For a cohort on disk it is cached by content, so that no file is opened for it twice."""
        roots = self.on_disk
        if len(roots) < len(self.bags.roots()) or (cache := roots[0].cache) is None:
            return fingerprint(self.data)
        key = cache_key("fingerprint", __version__, self.bags.digest, self.data.target.as_y())
        if (known := cache.get(key)) is None:
            cache.put(key, known := np.array(fingerprint(self.data)))
        return str(known)

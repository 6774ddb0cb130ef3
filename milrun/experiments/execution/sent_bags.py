"""A cohort's bags, in their own precision, for workers that cannot see its files."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from milrun.core.bags import INSTANCE_LABELS, BagList, BagSource
from milrun.core.errors import UserError
from milrun.core.resources import format_bytes
from milrun.core.summaries import Summaries

_COPIES = 3  # The bags, their pickle and the message, in the command as on a worker.


@dataclass(frozen=True, eq=False)
class SentBags(BagList):
    scanned: Summaries  # The command's own, so that no worker works them out again.
    instance_labels: list[NDArray[Any]] | None

    @classmethod
    def of(cls, bags: BagSource, most_bytes: int) -> "SentBags":
        needed = _COPIES * bags.n_instances * bags.n_features * bags[0].itemsize
        if needed > most_bytes:
            raise UserError(
                f"The workers cannot see the bags' files, and sending the bags takes about "
                f"{format_bytes(needed)} of memory here and on each worker, of {format_bytes(most_bytes)} "
                "allowed. Give every worker the files at the same path, or run without --scheduler."
            )
        labelled = INSTANCE_LABELS in bags.annotation_names
        labels = [bags.annotation(INSTANCE_LABELS, bag) for bag in range(len(bags))] if labelled else None
        return cls(list(bags), bags.summaries, labels).with_bag_data(bags.bag_data)

    @property
    def summaries(self) -> Summaries:  # type: ignore[override]
        return self.scanned

    @property
    def annotation_names(self) -> frozenset[str]:
        return frozenset() if self.instance_labels is None else frozenset({INSTANCE_LABELS})

    def annotation(self, name: str, position: int) -> NDArray[Any]:
        if name != INSTANCE_LABELS or self.instance_labels is None:
            raise KeyError(name)
        return self.instance_labels[position]

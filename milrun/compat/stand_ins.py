"""What the classes of 0.1.0 become while a pickle is being read."""

from functools import cache
from typing import Any

from milrun.core.bags import Bags
from milrun.data.schema import Columns
from milrun.distances.view import BagView, Corpus
from milrun.methods.trees.tree import Condition


class OldObject:
    """An object that only holds its pickled attributes, until `pickles.upgraded` reads them."""


class _OldBags(Bags):
    """A `Dataset` has no moment at which to upgrade its parts, so its bags turn into today's at once."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Bags(state["instances"], state["offsets"])))
        object.__setattr__(self, "__class__", Bags)


class _OldColumns(Columns):
    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Columns(**state)))
        object.__setattr__(self, "__class__", Columns)


def _corpus(bags: Bags, n_jobs: int) -> Corpus:
    return Corpus(bags)


_AT_ONCE = {
    "Bags": _OldBags,
    "Columns": _OldColumns,
    "Pool": _corpus,
    "BagView": BagView,
    "Condition": Condition,
}


@cache
def stand_in(name: str) -> Any:
    return _AT_ONCE.get(name) or type(name, (OldObject,), {})

"""Whether the features' values are counts or logarithms, which a transform or a model must not confuse."""

from collections.abc import Sequence

import numpy as np

from milrun.data.journal import Journal
from milrun.data.read.table import RawTable
from milrun.data.schema import Schema, ValueScale
from milrun.data.transforms import Log1p, parse_transform

_VALUES_SEEN = 200_000
_FEWEST_ROWS_SEEN = 20
_FEWEST_VALUES = 30  # Fewer values can all be whole, or all be small, by chance.
_LARGEST_LOGARITHM = 20  # That of a million to base 2.

_IN_WORDS = {"counts": "counts (whole numbers)", "logarithms": "logarithms (small numbers, and not whole)"}


def value_scale(table: RawTable, positions: Sequence[int], transform: str | None) -> ValueScale:
    """Tell from a sample of these columns what they look like, or give None if that is neither.

    Features with no names and no transform are usually an embedding on disk, which is not read for this.
    """
    if not positions or not (transform or table.columns[positions[0]].name):
        return None
    step = 1 + len(table) // max(_FEWEST_ROWS_SEEN, _VALUES_SEEN // len(positions))
    values = table.numbers(positions, np.arange(0, len(table), step))
    values = values[np.isfinite(values) & (values != 0)]
    if len(values) < _FEWEST_VALUES or values.min() < 0:
        return None
    fractional = np.mean(values % 1 > 0)
    if not fractional and values.max() > 1:
        return "counts"
    return "logarithms" if fractional > 0.5 and values.max() < _LARGEST_LOGARITHM else None


def check_transform(scale: ValueScale, transform: str | None, journal: Journal) -> None:
    """Warn if the training data seems to be transformed already."""
    if scale == "logarithms" and _takes_counts(transform):
        journal.warn(
            "not-counts",
            f"--transform {transform} is for counts, but the values look like {_IN_WORDS[scale]}. If they "
            "are transformed already, leave the option out, or choose an AnnData's counts with --matrix.",
        )


def check_against_trained_scale(scale: ValueScale, schema: Schema, journal: Journal) -> None:
    """Warn if new bags hold logarithms where the training data held counts, or the reverse."""
    transform = schema.options.get("transform")
    trained = schema.value_scale or ("counts" if _takes_counts(transform) else None)
    if scale and trained and scale != trained:
        again = f" The model applies --transform {transform} to them itself." if transform else ""
        journal.warn(
            "scale-differs",
            f"These values look like {_IN_WORDS[scale]}, but {journal.trained_on} had {trained}, so the "
            f"predictions may be wrong.{again} Give values on the training data's scale; of an AnnData, "
            "--matrix chooses them.",
        )


def _takes_counts(transform: str | None) -> bool:
    return transform is not None and isinstance(parse_transform(transform), Log1p)

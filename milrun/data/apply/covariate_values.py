"""Each bag's covariates, as a model gets them: numbers with NaN for a gap, or text with "" for one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.vocabulary import LIKELY_GAP
from milrun.data.apply.target_values import NO_NUMBER
from milrun.data.bag_table.bag_table import BagTable
from milrun.data.broken_cells import LARGEST
from milrun.data.journal import Journal
from milrun.data.read.names import id_key
from milrun.data.read.reading import listed, quoted
from milrun.data.schema import Schema
from milrun.data.spec import DataSpec, option


def bag_covariates(
    schema: Schema, bags: BagTable, spec: DataSpec, journal: Journal
) -> dict[str, NDArray[Any]]:
    """Read the schema's covariates from the bags' own columns or from a label table."""
    if lacking := [name for name in schema.covariates if not bags.find(name)]:
        raise journal.error(
            f"the model needs covariates that these bags lack: {listed(map(quoted, lacking))}. Add those "
            f"columns, or give a table that has them with {option('labels', 'FILE')}."
        )
    return {
        name: _covariate(bags, bags.usable(bags.find(name)[0]), kind, spec, journal)
        for name, kind in schema.covariates.items()
    }


def _covariate(bags: BagTable, header: str, kind: str, spec: DataSpec, journal: Journal) -> NDArray[Any]:
    gaps = bags.holding(header, NO_NUMBER if kind == "number" else LIKELY_GAP)
    if kind == "number":
        values = bags.numbers(header, spec.decimal)
        if (odd := ~gaps & ~(np.abs(values) <= LARGEST)).any():
            problem = (
                "the covariate {cell} is not a number that can be used. Mend the cell, or leave it empty."
            )
            raise bags.error(header, odd, problem)
        of_bags = np.full(len(bags), np.nan)
    else:
        values = np.array([id_key(cell) for cell in bags.cells(header)])
        of_bags = np.full(len(bags), "", dtype=values.dtype)
    if not gaps.all():  # A bag's rows with a gap give way to those with a value.
        filled = bags.keep(~gaps)
        remedy = (
            "A covariate has one value for each bag: mend the rows, or leave the column out of --covariates."
        )
        of_bags[bags.owners[~gaps][filled.firsts]] = filled.one_each(
            header, values[~gaps], "covariate", remedy
        )
    if lacking := len(bags) - len(np.unique(bags.owners[~gaps])):
        report = journal.warn if 2 * lacking > len(bags) else journal.note
        text = f"The covariate '{header}' has no value for {lacking:,} of {len(bags):,} bags."
        report("covariate-gaps", f"{text} Gaps are filled from the training bags.", header)
    return of_bags

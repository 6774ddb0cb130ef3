"""Which columns --covariates means, and whether each holds numbers or categories."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from milrun.data.apply.gathering import Gathered
from milrun.data.apply.target_values import NO_NUMBER, target_headers
from milrun.data.dataset import Dataset
from milrun.data.headers import split_list
from milrun.data.infer.bag_roles import columns_picked_by
from milrun.data.journal import Journal
from milrun.data.read.names import appearance
from milrun.data.read.numbers import is_number
from milrun.data.read.reading import listed, quoted
from milrun.data.schema import CovariateKind
from milrun.data.spec import DataSpec

_MOST_CATEGORIES = 10  # A column with more different numbers is measured, whatever else it holds.


def infer_covariates(
    data: Gathered, targets: Mapping[str, bool], spec: DataSpec, journal: Journal
) -> dict[str, CovariateKind]:
    """Give each covariate's kind. A pattern passes over the target and ids, but naming one is an error."""
    bags, found = data.bags, columns_picked_by(spec.covariates, "covariates", data)
    outcomes = list(target_headers("classes" if spec.time is None else "survival", bags).values())
    outcomes += [*split_list(outcomes), *(header for header, is_named in targets.items() if is_named)]
    barred = dict.fromkeys([bags.id_column, bags.key_column, bags.roles.get("pool")], "names the bags")
    barred |= dict.fromkeys(outcomes, "is the target, which would give itself away")
    for header, is_named in found.items():
        if is_named and header in barred:
            raise journal.error(f"column '{header}' {barred[header]}. Leave it out of --covariates.")
    kinds = {header: _kind(set(bags.cells(header))) for header in found if header not in barred}
    for header in (header for header, kind in kinds.items() if kind == "text"):
        _warn_of_spellings(header, sorted(set(bags.cells(header))), journal)
    return kinds


def refuse_constant_covariates(dataset: Dataset, journal: Journal) -> None:
    for name, values in dataset.source.bag_data.items():
        filled = values[~np.isnan(values)] if values.dtype.kind == "f" else values[values != ""]
        if len(np.unique(filled)) < 2:
            what = "is constant, with one value for all bags" if len(filled) else "is missing for every bag"
            raise journal.error(
                f"the covariate '{name}' {what}, so it tells nothing. Leave it out of --covariates."
            )


def _warn_of_spellings(header: str, texts: list[str], journal: Journal) -> None:
    """Warn of categories that differ only in case. They are not merged, as the genotype Aa is not aa."""
    counts = Counter(appearance(text).casefold() for text in texts if text not in NO_NUMBER)
    if alike := [quoted(text) for text in texts if counts[appearance(text).casefold()] > 1]:
        text = f"These values of the covariate '{header}' count as different categories: {listed(alike)}."
        journal.warn("covariate-spellings", f"{text} If some mean the same, spell them alike.", header)


def _kind(texts: set[str]) -> CovariateKind:
    """Whether a column holds numbers or categories. A few texts among many numbers are slips to be mended."""
    filled = [text for text in texts if text not in NO_NUMBER]
    numbers = sum(map(is_number, filled))
    return "number" if numbers == len(filled) or numbers > max(_MOST_CATEGORIES, len(filled) / 2) else "text"

"""A regression on what is known of each bag besides its instances, such as age and stage."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.errors import UserError
from milrun.core.findings import Finding, noted, warned
from milrun.core.outputs import Output
from milrun.core.state import saved
from milrun.data.read.reading import listed, quoted
from milrun.distances.scaling import ScalingName
from milrun.distances.view import BagView
from milrun.methods.base import Method, Model, Training
from milrun.methods.linear.mean_linear import fit_linear
from milrun.methods.losses import Link

Covariates = Mapping[str, NDArray[Any]]  # By name: floats with NaN for a gap, or text with "".

_RIDGE_PENALTY = 1.0  # As in scikit-learn: enough to keep a rare category's weight finite.
_UNUSUAL = 0.25  # Widths of the training bags' span by which a number must lie outside it to be flagged,
_FAR = 3  # and by which a single one is worth a warning.


@dataclass(kw_only=True, eq=False, repr=False)
class CovariateRegression(Method):
    """Logistic, linear or Cox regression on the bags' covariates alone. It never looks at an instance."""

    scaling: ScalingName = "none"

    streams = True

    def learn(self, training: Training) -> CovariateModel:
        covariates, link = training.view.source.bag_data, Link.of(training.target)
        encodings = {name: Encoding.learn(values) for name, values in covariates.items()}
        loss = link.loss(training.target, balanced=False)
        weights, intercepts = fit_linear(_table(encodings, covariates), loss, link.width, _RIDGE_PENALTY)
        return CovariateModel(link, encodings, weights, intercepts)


@saved
@dataclass(frozen=True, eq=False)
class Encoding:
    """Turns one covariate into centred columns, as learnt from the training bags.

    A number is standardised, and a category gets a column of its own. A gap has a column too, since being
    unknown can be telling. A gap in a number, or a category that no training bag had, counts as average.
    """

    categories: list[str] | None  # None for a number.
    centre: Floats  # Of each column.
    unit: float = 1.0  # A number's standard deviation. It is infinite for a constant, which then drops out.
    span: tuple[float, float] | None = None  # Its least and greatest value, unless it was constant.

    @classmethod
    def learn(cls, values: NDArray[Any]) -> Encoding:
        if values.dtype.kind != "f":
            categories, counts = np.unique(values.astype(str), return_counts=True)
            return cls(categories.tolist(), counts / len(values))
        known = values[~np.isnan(values)]
        if not len(known) or not np.ptp(known):
            return cls(None, np.array([0, np.isnan(values).mean()]), np.inf)
        span = float(known.min()), float(known.max())
        return cls(None, np.array([known.mean(), np.isnan(values).mean()]), float(known.std()), span)

    def columns(self, values: NDArray[Any]) -> Floats:
        if self.categories is None:
            standardised = np.nan_to_num((values - self.centre[0]) / self.unit)
            return np.column_stack([standardised, np.isnan(values) - self.centre[1]])
        matches = values.astype(str)[:, None] == np.array(self.categories)
        return (matches - self.centre) * matches.any(axis=1, keepdims=True)

    def excess(self, values: NDArray[Any]) -> Floats:
        """Measure how far each number lies outside the training bags' span, in widths of that span."""
        if self.span is None:
            return np.zeros(len(values))
        low, high = self.span
        return np.nan_to_num(np.maximum(low - values, values - high).clip(0) / (high - low))

    def column_names(self, name: str) -> list[str]:
        if self.categories is None:
            return [f"{name}, for each {self.unit:.3g}", f"{name} unknown"]
        return [f"{name} = {category}" if category else f"{name} unknown" for category in self.categories]


@saved
@dataclass(frozen=True, eq=False)
class CovariateModel(Model):
    """A linear model of the encoded covariates."""

    link: Link
    encodings: dict[str, Encoding]
    weights: Floats  # (columns, margins)
    intercepts: Floats

    def predict(self, query: BagView) -> Output:
        table = _table(self.encodings, query.source.bag_data)
        return likelihood_output(self.link, table @ self.weights + self.intercepts)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        names = [
            column for name, encoding in self.encodings.items() for column in encoding.column_names(name)
        ]
        lines = [f"The covariates' weights{', for ' + ', '.join(classes) if self.link.width > 1 else ''}:"]
        for name, weights in zip(names, self.weights, strict=True):
            if np.abs(weights).max() > 1e-9:
                lines.append(f"  {' '.join(f'{weight:+8.3f}' for weight in weights)}  {name}")
        return lines

    def unusual(self, covariates: Covariates) -> Bools:
        """Mark the bags with a number that lies well outside the training bags' span."""
        excesses = [encoding.excess(covariates[name]) for name, encoding in self.encodings.items()]
        return np.asarray(np.max(excesses, axis=0) > _UNUSUAL)

    def findings(self, covariates: Covariates) -> list[Finding]:
        """Tell of new bags' categories that no training bag had, and of their unusual numbers."""
        _require(self.encodings, covariates)
        findings = []
        for name, encoding in self.encodings.items():
            values, categories = covariates[name], encoding.categories
            if categories is not None and (unseen := set(values.astype(str).tolist()) - set(categories)):
                findings.append(_new_categories(name, unseen, "the training bags"))
            if encoding.span is not None and (excess := encoding.excess(values)).max() > _UNUSUAL:
                findings.append(_out_of_span(name, values, excess, encoding.span))
        return findings


def likelihood_output(link: Link, margins: Floats) -> Output:
    """Predict from these margins, with the probabilities that they imply as the classes' scores."""
    from scipy.special import softmax

    if link.task == "classes" and link.width == 1:
        return Output.from_votes(softmax(np.column_stack([np.zeros(len(margins)), margins]), axis=1))
    return link.output(margins)


def categories_new_in_tests(covariates: Covariates, splits: Iterable[tuple[Ints, Ints]]) -> list[Finding]:
    """Warn of each category that a test bag has and its training bags lack. A split is (train, test)."""
    texts = {name: values for name, values in covariates.items() if values.dtype.kind != "f"}
    unseen: dict[str, set[str]] = {name: set() for name in texts}
    for train, test in splits if texts else ():
        for name, values in texts.items():
            unseen[name] |= set(values[test].tolist()) - set(values[train].tolist())
    return [_new_categories(name, values, "their training bags") for name, values in unseen.items() if values]


def _new_categories(name: str, categories: set[str], where: str) -> Finding:
    named = listed(quoted(category) if category else "a gap" for category in sorted(categories))
    return warned(
        "covariate-new-category",
        f"Some bags have a value of the covariate '{name}' that none of {where} has: {named}. It counts as "
        "average for them. Check its spelling, or merge rare values.",
        name,
    )


def _out_of_span(name: str, values: Floats, excess: Floats, span: tuple[float, float]) -> Finding:
    """Report numbers outside the training span. A few mild cases are to be expected, so they get a note."""
    is_serious = excess.max() > _FAR or np.median(excess) > _UNUSUAL
    return (warned if is_serious else noted)(
        "covariate-out-of-range",
        f"The covariate '{name}' ran from {span[0]:g} to {span[1]:g} in training, but reaches "
        f"{values[excess.argmax()]:g} here. It is well outside that in {(excess > _UNUSUAL).sum():,} of "
        "these bags. Is it in another unit?",
        name,
    )


def _table(encodings: Mapping[str, Encoding], covariates: Covariates) -> Floats:
    _require(encodings, covariates)
    return np.hstack([encoding.columns(covariates[name]) for name, encoding in encodings.items()])


def _require(encodings: Mapping[str, Encoding], covariates: Covariates) -> None:
    for name, encoding in encodings.items():
        if name not in covariates:
            raise UserError(
                f"The model needs the covariate '{name}', which these bags lack. Give it as a column of "
                "the data or of a --labels table. In Python, pass what milrun.load(..., like=model) returns."
            )
        if encoding.categories is None and covariates[name].dtype.kind != "f":
            raise UserError(f"The covariate '{name}' was a number in training, but is text here.")

"""The populations that a model found in some bags, and their figures as tables and JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from milrun.core.arrays import Bools, Floats
from milrun.core.bags import instance_column
from milrun.core.errors import UserError, suggest
from milrun.core.findings import Finding, warned
from milrun.core.outputs import Output
from milrun.core.targets import Survival
from milrun.data.dataset import Dataset
from milrun.report.explain.population import ENRICHMENT, OUTLYING, Population, Profile, Side
from milrun.report.render.table import Cell, Shown, Table
from milrun.report.wording import counted

_MOST_VALUES_LISTED = 40
_MOLECULE_PARTS = {"fragments": "fragment", "atoms": "atom", "conformers": "conformer"}


@dataclass(frozen=True, eq=False)
class Explanation:
    """What one model found in some bags."""

    data: Dataset
    model: str  # Such as "kept.milrun (auto)".
    output: Output  # The model's predictions of the bags.
    scores: Sequence[Floats]  # For each bag, instances by classes, or with one column.
    trained_on: Bools  # The bags that the model was trained on.
    towards: str | None = None  # The class, or "high" or "low", if the user chose one.
    by: str | None = None  # The column by which to sum up.
    _profiles: dict[str, Profile] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_labelled(self) -> bool:
        return len(self.data.target) > 0

    @property
    def recipe(self) -> Mapping[str, Any]:
        return self.data.declared.get("recipe") or {}

    @property
    def instance_noun(self) -> str:
        """What the user calls an instance, as far as the recipe tells."""
        if self.recipe.get("kind") == "images":
            return "image" if self.recipe.get("per_folder") else "tile"
        return _MOLECULE_PARTS.get(self.recipe.get("as", ""), "instance")

    @property
    def bag_noun(self) -> str:
        return "molecule" if self.recipe.get("kind") == "molecules" and not self.data.members else "bag"

    @property
    def target_name(self) -> str:
        return f"'{name}'" if (name := self.data.schema.target_name) else "the target"

    @cached_property
    def populations(self) -> list[Population]:
        """One for the chosen or the positive class, or else one for each class with the clearest first."""
        schema = self.data.schema
        is_graded = schema.task != "classes" or (schema.ordered and len(schema.classes) > 2)
        names = ("low", "high") if is_graded else schema.classes
        if self.towards is not None and self.towards not in names:
            raise UserError(
                f"--for {self.towards} is nothing that the model predicts. {suggest(self.towards, names)}"
            )
        if is_graded:
            return [self._of_end(self.towards or "high")]
        if len(names) > 2 and self.scores[0].shape[1] == 1:
            raise UserError(f"{self.model} has no instance scores for each class. Train it again.")
        chosen = [self.towards] if self.towards else names[1:] if len(names) == 2 else names
        return sorted(map(self._of_class, chosen), key=lambda population: -population.excess)

    def profile(self, population: Population) -> Profile:
        if population.name not in self._profiles:
            self._profiles[population.name] = Profile.of(self.data.source, population.telling)
        return self._profiles[population.name]

    @cached_property
    def findings(self) -> list[Finding]:
        findings, first = [], self.populations[0]
        if seen := int(self.trained_on.sum()):
            these = (
                "These bags" if self.trained_on.all() else f"{seen:,} of these {len(self.trained_on):,} bags"
            )
            text = (
                f"{these} trained the model. The page shows what it learnt, and is no test that the finding "
                "holds in others."
            )
            findings.append(warned("explained-training-bags", text))
        if not first.is_compared:
            lacking = first.controls if first.cases.count else first.cases
            text = f"There are no bags {lacking.words} to compare with. Explain bags of both kinds together."
            findings.append(warned("no-comparison-bags", text))
        elif first.could_be_chance:
            text = (
                f"Telling instances are no commoner in bags {first.cases.words} than chance could make them. "
                "There may be too few bags, or a signal that lies in no distinct population."
            )
            findings.append(warned("no-telling-instances", text))
        return findings

    def summary(self, population: Population) -> str:
        """The finding, in a sentence or two."""
        if not population.count:
            return f"No {self.instance_noun}s stand out as pointing to {population.aim}."
        shares = [
            f"{percent(population.mean_share(side))} of the {counted(side.count, self.bag_noun)} {side.words}"
            for side in (population.cases, population.controls)
            if side.count
        ]
        total = self.data.source.n_instances
        return (
            f"{population.count:,} of {total:,} {self.instance_noun}s point to {population.aim}. "
            f"On average they make up {', and '.join(shares)}."
        )

    def rule(self, population: Population) -> str:
        """How the telling instances were selected."""
        limit = f" That is a score of {population.cut_off:.4g} or more." if population.count else ""
        if population.is_compared:
            return (
                "An instance is telling if its score reaches a cut-off. The cut-off is lowered for as long "
                f"as the scores that it takes in are over {ENRICHMENT} times as common in bags "
                f"{population.cases.words} as in bags {population.controls.words}.{limit} It is chosen on "
                "these bags, so the gap between their shares describes the finding and does not test it."
            )
        if population.cases.count:
            return (
                f"With no bags to compare, an instance is telling if its score is over {OUTLYING} robust "
                f"standard deviations above the median.{limit} That finds only a minority population."
            )
        return f"No instance counts as telling, since there are no bags {population.cases.words}."

    def feature_table(self, population: Population, most: int) -> Table:
        profile, names = self.profile(population), self.data.feature_names
        rows: list[list[Cell]] = [
            [
                names[k],
                _shown(profile.effects[k], "+.2f"),
                _shown(profile.telling[k]),
                _shown(profile.rest[k]),
            ]
            for k in profile.order[: most if population.count else 0]
        ]
        note = "An effect is the difference of the means, in standard deviations of all the instances."
        header = ["feature", "effect", "mean if telling", "mean of the rest"]
        return Table(f"Features of the instances that point to {population.aim}", header, rows, [note])

    def share_table(self, population: Population) -> Table:
        data, classes = self.data, self.data.schema.classes
        predicted = self.output.predicted.tolist()
        columns: dict[str, Sequence[Any]] = {"bag": data.ids}
        if self.is_labelled:
            columns |= data.target.columns(data.classes)
        columns["predicted"] = [classes[code] if classes else _shown(code) for code in predicted]
        columns["instances"] = data.source.sizes.tolist()
        columns["telling"] = [int(marks.sum()) for marks in population.telling]
        columns["share"] = [Shown(share, percent(share)) for share in population.shares.tolist()]
        columns["trained_on"] = self.trained_on.tolist()
        rows = sorted(zip(*columns.values(), strict=True), key=lambda row: -row[-2].value)
        return Table(f"Each bag's share of the instances that point to {population.aim}", list(columns), rows)

    def by_counts(self, population: Population) -> pd.DataFrame:
        """For each value of --by, its instances and telling instances, with the most telling first."""
        source, name = self.data.source, instance_column(self.by or "")
        parts = []
        for bag, marks in enumerate(population.telling):
            values, codes = np.unique(source.annotation(name, bag), return_inverse=True)
            counts = {"instances": np.bincount(codes), "telling": np.bincount(codes, marks).astype(int)}
            parts.append(pd.DataFrame(counts, [str(value) or "(empty)" for value in values.tolist()]))
        totals = pd.concat(parts).groupby(level=0).sum()
        return totals.sort_values(["telling", "instances"], ascending=False, kind="stable")

    def by_table(self, population: Population, most: int | None = _MOST_VALUES_LISTED) -> Table:
        counts, total = self.by_counts(population), self.data.source.n_instances
        rows: list[list[Cell]] = []
        for value, instances, telling in counts[:most].itertuples():
            shares = telling / instances, telling / max(1, population.count), instances / total
            rows.append([value, instances, telling, *(Shown(share, percent(share)) for share in shares)])
        header = ["value", "instances", "telling", "share", "of_telling", "of_all"]
        notes = [
            "'share' is the part of a value's instances that are telling. 'of_telling' is the value's part "
            "of the telling instances, and 'of_all' its part of all.",
            *[f"{len(counts) - len(rows):,} more values are left out."] * (len(counts) > len(rows)),
        ]
        return Table(f"The instances that point to {population.aim}, by {self.by}", header, rows, notes)

    def to_json(self) -> dict[str, Any]:
        """The first population's figures, and those of each if there are several."""
        each = [self._population_json(population) for population in self.populations]
        document = each[0] | {
            "target": self.data.schema.target_name,
            "training_bags": int(self.trained_on.sum()),
        }
        return document | ({"populations": each} if len(each) > 1 else {})

    def _population_json(self, population: Population) -> dict[str, Any]:
        profile, names = self.profile(population), self.data.feature_names
        return {
            "for": population.name,
            "rule": self.rule(population),
            "cut_off": population.cut_off if population.count else None,
            "features": [{"name": names[k], "effect": float(profile.effects[k])} for k in profile.order],
            "shares": dict(zip(self.data.ids, population.shares.tolist(), strict=True)),
            **({"by": self.by_table(population, None).records()} if self.by else {}),
        }

    def _of_class(self, name: str) -> Population:
        """Of several other classes, the one that most lacks the population serves as the control."""
        classes = self.data.schema.classes
        code = classes.index(name)
        if len(classes) == 2:
            scores = [table[:, 0] if code else -table[:, 0] for table in self.scores]
        else:
            scores = [table[:, code] for table in self.scores]
        verb, codes = (
            ("labelled", self.data.codes) if self.is_labelled else ("predicted", self.output.predicted)
        )
        sides = [Side(f"{verb} '{other}'", codes == k) for k, other in enumerate(classes)]
        cases = sides.pop(code)
        controls = [side for side in sides if side.count] or sides
        candidates = [Population(name, f"'{name}'", scores, cases, side) for side in controls]
        return max(candidates, key=lambda population: population.excess)

    def _of_end(self, end: str) -> Population:
        high, low = self._ends()
        scores = [table[:, 0] if end == "high" else -table[:, 0] for table in self.scores]
        aim = (
            f"a {end} risk" if self.data.schema.task == "survival" else f"a {end} value of {self.target_name}"
        )
        return Population(end, aim, scores, *((high, low) if end == "high" else (low, high)))

    def _ends(self) -> tuple[Side, Side]:
        """The bags at the target's high and low end: the extreme grades, or else the outer thirds."""
        data, target, classes = self.data, self.data.target, self.data.schema.classes
        if self.is_labelled and isinstance(target, Survival) and target.events.any():
            early = np.median(target.times[target.events])
            late = max(early, np.quantile(target.times, 2 / 3))
            return (
                Side(f"with an event by time {early:.4g}", target.events & (target.times <= early)),
                Side(f"with none by time {late:.4g}", target.times > late),
            )
        is_known = self.is_labelled and not isinstance(target, Survival)
        values = (data.codes if classes else data.labels) if is_known else self.output.predicted
        if classes:
            verb = "labelled" if is_known else "predicted"
            top, bottom = int(values.max()), int(values.min())
            if top == bottom:
                top, bottom = (top, 0) if top else (len(classes) - 1, 0)
            return Side(f"{verb} '{classes[top]}'", values == top), Side(
                f"{verb} '{classes[bottom]}'", values == bottom
            )
        name = self.target_name if is_known else "a prediction"
        bottom, top = np.quantile(values, [1 / 3, 2 / 3])
        if bottom == top and top < values.max():  # Most bags have one value, such as a limit of detection.
            top = values[values > top].min()
        elif bottom == top:
            bottom = values[values < top].max(initial=-np.inf)
        lower = f"of {bottom:.3g} or less" if bottom > -np.inf else f"below {top:.3g}"
        return Side(f"with {name} of {top:.3g} or more", values >= top), Side(
            f"with {name} {lower}", values <= bottom
        )


def percent(share: float) -> str:
    """A percentage with enough digits for a rare population."""
    return f"{100 * share:.2g}%" if share < 0.01 else f"{share:.1%}"


def _shown(value: float, style: str = ".3g") -> Cell:
    return Shown(float(value), format(value, style)) if np.isfinite(value) else None

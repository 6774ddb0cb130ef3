"""What one model found in some bags, and the sentences that say so."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from milrun.core.arrays import Bools
from milrun.core.findings import Finding, warned
from milrun.core.outputs import Output
from milrun.data.dataset import Dataset
from milrun.report.explain.population import Population, Profile
from milrun.report.wording import counted

_MOLECULE_PARTS = {"fragments": "fragment", "atoms": "atom", "conformers": "conformer", "whole": "molecule"}


@dataclass(frozen=True, eq=False)
class Explanation:
    data: Dataset
    model: str  # Such as "kept.milrun (auto)".
    output: Output  # The model's predictions of the bags.
    populations: Sequence[Population]  # The clearest comes first.
    trained_on: Bools  # The bags that trained the model, or whose groups did.
    knows_groups: bool = False  # Whether the model recognises bags by their groups too.
    by: str | None = None  # The column by which to sum up.

    @cached_property
    def profiles(self) -> dict[Population, Profile]:
        return {
            population: Profile.of(self.data.source, population.telling) for population in self.populations
        }

    @property
    def is_labelled(self) -> bool:
        return len(self.data.target) > 0

    @property
    def recipe(self) -> Mapping[str, Any]:
        return self.data.declared.get("recipe") or {}

    @property
    def instance_noun(self) -> str:
        """What the user calls an instance, as far as the recipe or the file's format tells."""
        if re.search("fcs|h5ad|anndata", self.data.format, re.IGNORECASE):
            return "cell"
        if self.recipe.get("kind") == "images":
            return "image" if self.recipe.get("per_folder") else "tile"
        return _MOLECULE_PARTS.get(self.recipe.get("as", ""), "instance")

    @property
    def bag_noun(self) -> str:
        return "molecule" if self.recipe.get("kind") == "molecules" and not self.data.members else "bag"

    @property
    def names_parts(self) -> bool:
        """Whether the instances are parts of molecules, whose names are their SMILES."""
        return self.recipe.get("as") in ("fragments", "atoms")

    @property
    def has_readable_features(self) -> bool:
        """An encoder's features mean nothing to a reader, and a fragment says more than its bits."""
        return "encoder" not in self.data.declared and not self.names_parts

    def findings(self) -> list[Finding]:
        """The reasons to doubt the explanation."""
        findings, first = [], self.populations[0]
        if seen := int(self.trained_on.sum()):
            these = (
                "These bags" if self.trained_on.all() else f"{seen:,} of these {len(self.trained_on):,} bags"
            )
            kin = ", or share a group with bags that did" if self.knows_groups else ""
            text = (
                f"{these} trained the model{kin}. The explanation shows what it learnt, and is no test that "
                "the finding holds in others."
            )
            findings.append(warned("explained-training-bags", text))
        if unused := next((found for found in self.data.findings if found.code == "labels-unused"), None):
            text = (
                f"{unused.text} The bags are compared by their predictions, which rest on the same scores. "
                "To use the bags that have a label, add --skip-unmatched."
            )
            findings.append(warned("explained-by-predictions", text))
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
            f"{percent(population.mean_share(side))} in the {counted(side.count, self.bag_noun)} {side.words}"
            for side in (population.cases, population.controls)
            if side.count
        ]
        total = counted(self.data.source.n_instances, self.instance_noun)
        means = ", and ".join(shares)
        return f"{population.count:,} of {total} point to {population.aim}. Their mean share is {means}."


def rule_of(population: Population) -> str:
    """Say how the telling instances were selected."""
    gate = population.gate
    if not population.count and population.is_compared:
        return f"No high scores are commoner in bags {population.cases.words} than in the others."
    if population.is_compared:
        return (
            f"An instance is telling if its score is {gate.cut_off:.4g} or more. That cut-off follows from "
            f"comparing the scores in bags {population.cases.words} with those in bags "
            f"{population.controls.words}. Of the instances that set the two apart, an estimated "
            f"{percent(gate.true_rate)} reach it, as do {percent(gate.false_rate)} of the rest, and each "
            "share is corrected for both. All this is fitted to these bags, so the gap between their shares "
            "describes the finding and is no test."
        )
    if population.cases.count:
        return (
            "With no bags to compare, a mixture of two normal distributions is fitted to the scores, and an "
            "instance is telling if it falls in the upper one. This splits any scores in two, so look at "
            "their plot."
        )
    return f"No instance counts as telling, since there are no bags {population.cases.words}."


def percent(share: float) -> str:
    """A percentage with enough digits for a rare population."""
    return f"{round(100 * share, 4):.2g}%" if share < 0.00995 else f"{share:.1%}"

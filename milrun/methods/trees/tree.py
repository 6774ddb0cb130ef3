"""Two-class decision trees over bags, after C4.5, for RELIC and TILDE.

Every question has one form: does some instance of the bag meet all of these conditions?
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.distances.scaling import Scale
from milrun.distances.view import BagView
from milrun.methods.base import Model
from milrun.methods.units import Wording


@saved_as("TreeCondition")
class Condition(NamedTuple):
    """A feature is above a cut, or else at most the cut, which is midway between two training values."""

    feature: int
    above: bool
    lower: float
    upper: float

    def holds(self, values: Floats) -> Bools:
        return (values > cut_between(self.lower, self.upper)) == self.above

    def text(self, wording: Wording) -> str:
        cut = wording.value(self.feature, (self.lower + self.upper) / 2, (self.upper - self.lower) / 2)
        return f"{wording.name(self.feature)} {'>' if self.above else '<='} {cut}"


Question = tuple[Condition, ...]
# From the bags at a node, and the questions that they answered yes to on the way, the next question if any.
Chooser = Callable[[Ints, tuple[Question, ...]], Question | None]


def cut_between(lower: Floats | float, upper: Floats | float) -> Floats:
    """Cut a hair over the midpoint, so that a value exactly midway falls on the same side in any units."""
    cut = lower + (upper - lower) * 0.500001
    return np.where(cut < upper, cut, lower)


def meeting(question: Question, bags: Bags, positions: Ints) -> Ints:
    """Give the rows of `bags.instances`, within the given bags, that meet every condition."""
    rows = bags.rows(positions)
    for condition in question:
        rows = rows[condition.holds(bags.instances[rows, condition.feature])]
    return rows


def _divide(question: Question, bags: Bags, positions: Ints) -> tuple[Ints, Ints]:
    """Give the bags that answer yes, and those that answer no."""
    yes = np.isin(positions, bags.owners[meeting(question, bags, positions)])
    return positions[yes], positions[~yes]


@saved_as("TreeNode")
@dataclass
class Node:
    weights: Floats  # Of the negative and the positive training cases that reach it.
    question: Question | None = None
    yes: int = 0  # Positions in the list of nodes, which unlike nested objects has no limit on depth.
    no: int = 0

    @property
    def label(self) -> int:
        return int(self.weights.argmax())


def grow(bags: Bags, weights: Floats, choose: Chooser) -> list[Node]:
    """Split until nodes are pure or have no question. `weights` is (bags, 2). Parents precede children."""
    nodes = [Node(weights.sum(axis=0))]
    waiting: list[tuple[Node, Ints, tuple[Question, ...]]] = [(nodes[0], np.arange(len(bags)), ())]
    while waiting:
        node, cases, passed = waiting.pop()
        node.question = choose(cases, passed) if node.weights.all() else None
        if node.question is not None:
            yes, no = _divide(node.question, bags, cases)
            node.yes, node.no = len(nodes), len(nodes) + 1
            nodes += [Node(weights[yes].sum(axis=0)), Node(weights[no].sum(axis=0))]
            waiting += [(nodes[node.no], no, passed), (nodes[node.yes], yes, (*passed, node.question))]
    return nodes


def prune(nodes: list[Node], confidence: float) -> list[Node]:
    """Collapse subtrees whose pessimistic error is no better than a leaf's. Renumbers in reading order."""
    from scipy.special import betaincinv

    fewer, more = np.sort([node.weights for node in nodes], axis=1).T
    # C4.5's pessimistic count: the node's cases times an upper confidence limit on its rate of errors.
    errors = (fewer + more) * betaincinv(fewer + 1, more, 1 - confidence)
    splits = set()
    for position, node in reversed(list(enumerate(nodes))):
        if node.question is not None and errors[position] > errors[node.yes] + errors[node.no] + 0.1:
            errors[position] = errors[node.yes] + errors[node.no]
            splits.add(position)
    renumbered: dict[int, int] = {}
    waiting = [0]
    while waiting:
        position = waiting.pop()
        renumbered[position] = len(renumbered)
        if position in splits:
            waiting += [nodes[position].no, nodes[position].yes]
    pruned = [Node(nodes[position].weights) for position in renumbered]
    for position in splits & renumbered.keys():
        node = nodes[position]
        pruned[renumbered[position]] = replace(node, yes=renumbered[node.yes], no=renumbered[node.no])
    return pruned


@saved_as("BagTree")
@dataclass(frozen=True, eq=False)
class Tree(Model):
    """Sends whole bags down. Nodes are in reading order, and are shown numbered from 1."""

    scale: Scale
    nodes: list[Node]

    def __post_init__(self) -> None:
        # A loop in a damaged file would never end.
        for position, node in enumerate(self.nodes):
            if node.question is not None and not position < node.yes < node.no < len(self.nodes):
                raise ValueError("a tree's nodes are out of order")

    def visits(self, bags: Bags) -> Iterator[tuple[int, Ints]]:
        """Yield each node that some bags reach, with those bags, parents first."""
        waiting = [(0, np.arange(len(bags)))]
        while waiting:
            position, reached = waiting.pop()
            node = self.nodes[position]
            yield position, reached
            if node.question is not None:
                branches = zip((node.yes, node.no), _divide(node.question, bags, reached), strict=True)
                waiting += [(child, part) for child, part in branches if len(part)]

    def leaves(self, bags: Bags) -> Ints:
        leaves = np.zeros(len(bags), dtype=np.intp)
        for position, reached in self.visits(bags):
            leaves[reached] = position
        return leaves

    def predict(self, query: BagView) -> Output:
        # One more case of each class (Laplace's correction) ranks a large pure leaf above a small one.
        return Output.from_votes(np.array([node.weights for node in self.nodes])[self.leaves(query.bags)] + 1)

    @property
    def positive_shares(self) -> Floats:
        """Each node's share of positive cases, with Laplace's correction."""
        weights = np.array([node.weights for node in self.nodes]) + 1
        return weights[:, 1] / weights.sum(axis=1)

    def score_instances(self, query: BagView) -> list[Floats]:
        """Credit an instance with each step of its bag's path that it would have taken alone.

        Its score is the root's positive share, plus the rise in that share at each of those steps.
        """
        bags, shares = query.bags, self.positive_shares
        scores = np.full(len(bags.instances), shares[0])
        for position, reached in self.visits(bags):
            node = self.nodes[position]
            if node.question is not None:
                yes, no = _divide(node.question, bags, reached)
                scores[meeting(node.question, bags, yes)] += shares[node.yes] - shares[position]
                scores[bags.rows(no)] += shares[node.no] - shares[position]
        return bags.split(scores)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        bags = query.bags
        paths: list[list[Evidence]] = [[] for _ in range(len(bags))]
        for position, reached in self.visits(bags):
            for bag in reached.tolist():
                paths[bag].append(self._step(position, bags, bag))
        return paths

    def _step(self, position: int, bags: Bags, bag: int) -> Evidence:
        node, values = self.nodes[position], {"node": position + 1}
        if node.question is None:
            return Evidence("leaf", node.label, values=values)
        rows = meeting(node.question, bags, np.array([bag]))
        if not len(rows):
            return Evidence("answers no", values=values)
        return Evidence("answers yes", query_instance=int(rows[0] - bags.offsets[bag]), values=values)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return self.outline(features, classes, "some instance has ")

    def outline(self, features: Sequence[str], classes: Sequence[str], subject: str) -> list[str]:
        wording = Wording(self.scale, features)
        places = {0: (0, "")}
        lines = []
        for position, node in enumerate(self.nodes):
            depth, answer = places[position]
            if node.question is None:
                agreeing, total = round(node.weights.max(), 1), round(node.weights.sum(), 1)
                text = f"{classes[node.label]} ({agreeing:.15g} of {total:.15g} training bags)"
            else:
                text = f"{subject}{' and '.join(condition.text(wording) for condition in node.question)}?"
                places |= {node.yes: (depth + 1, "yes: "), node.no: (depth + 1, "no: ")}
            lines.append(f"{'  ' * depth}{answer}[{position + 1}] {text}")
        return lines

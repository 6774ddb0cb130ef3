"""What the classifiers of groups share: a verdict depends only on sums over the group's samples."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.distances.scaling import ScalingName
from milrun.distances.view import BagView
from milrun.methods.base import ClasswiseModel, Method, Training
from milrun.methods.instance_scores import by_instance, without_negative_class

ROUNDING = 1e-9  # Relative slack in a bound, far above what its sums can lose.


@dataclass(kw_only=True, eq=False, repr=False)
class PooledMethod(Method):
    """Learns from instances, each with its bag's label, and takes a bag as samples of one class."""

    scaling: ScalingName = "none"

    scores_instances = True


@dataclass(frozen=True, eq=False)
class PooledModel(ClasswiseModel):
    classes: Ints  # Those that have training samples, ascending. Per-class arrays follow this order.
    n_classes: int

    @abstractmethod
    def summands(self, samples: Floats) -> Floats:
        """Give what each sample adds to its group's sums, in shape (samples, sums)."""

    @abstractmethod
    def decide(self, sums: Floats, sizes: Ints) -> Output: ...

    @abstractmethod
    def support(self, samples: Floats) -> Floats:
        """Score how well each sample alone fits each class, in shape (samples, classes), up to a constant."""

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        """Give an instance's support for the class, less that for the best of the others."""

        def advantages(alone: Bags) -> Floats:
            support = self.support(alone.instances)
            second, best = np.hsplit(np.sort(support, axis=1)[:, -2:], 2)
            table = np.zeros((len(alone), self.n_classes))
            table[:, self.classes] = support - np.where(support == best, second, best)
            return without_negative_class(table)

        width = query.n_features + self.n_classes
        return by_instance(query.bags, width, advantages)

    def choose(self, sums: Floats, sizes: Ints) -> Ints:
        """Give the predictions of `decide`, without the cost of its scores."""
        return self.decide(sums, sizes).predicted

    def leads(self, summands: Floats, size: int, label: int, rival: int) -> Floats | None:
        """Give the least that each sample puts `label` ahead of `rival`, or None if the model cannot tell.

        A group of `size` whose leads sum above 0 is never given to `rival`. So counting the errors among
        billions of groups need only classify the few whose leads do not.
        """
        return None

    def group_sums(self, query: BagView) -> tuple[Floats, Ints]:
        """Give each bag's sums, and its size."""
        bags = query.bags
        rows = np.arange(len(bags.instances))
        return sum_groups(self.summands(bags.instances), rows, bags.offsets), bags.sizes

    def predict(self, query: BagView) -> Output:
        return self.decide(*self.group_sums(query))

    def column(self, label: int) -> int:
        return int(np.searchsorted(self.classes, label))

    def verdicts(self, predicted: Ints, scores: Floats) -> Output:
        """Make the output, with a score of 0 for the classes that had no training sample."""
        widened = np.zeros((len(scores), self.n_classes))
        widened[:, self.classes] = scores
        return Output(predicted, widened)

    def per_class(self, role: str, values: dict[str, Floats]) -> list[list[Evidence]]:
        """Give a reason for each group and class, from named arrays of shape (groups, classes)."""
        return [
            [
                Evidence(role, label, values=dict(zip(values, numbers, strict=True)))
                for label, numbers in zip(self.classes.tolist(), group, strict=True)
            ]
            for group in np.stack(list(values.values()), axis=2).tolist()
        ]


def sum_groups(summands: Floats, rows: Ints, offsets: Ints) -> Floats:
    """Sum each group's summands in order. Group i is `rows[offsets[i]:offsets[i + 1]]`."""
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(rows)), rows, offsets), shape=(len(offsets) - 1, len(summands)))
    return members @ summands


def labelled_samples(training: Training) -> tuple[Floats, Ints, Ints]:
    """Give the instances, the classes that have any, and each instance's position among those classes."""
    classes, columns = np.unique(training.labels, return_inverse=True)
    bags = training.view.bags
    return bags.instances, classes, columns[bags.owners]

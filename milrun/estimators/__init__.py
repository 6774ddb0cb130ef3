"""scikit-learn's estimators: one for each model and task, with the method's settings as its arguments.

The fields are written out so that editors and type checkers see them, and a test keeps them equal to the
methods'. `estimator` adds each argument's meaning to the docstring. Pickles look for the classes here.
"""

from collections.abc import Sequence
from typing import Literal

from milrun.core.resources import Device
from milrun.distances.measures import DistanceName
from milrun.distances.scaling import Imputation, ScalingName
from milrun.estimators.declaration import estimator
from milrun.estimators.tasks import BagClassifier, BagRegressor, BagSurvival, Label


@estimator("knn")
class KNN(BagClassifier):
    """The majority, or the mean, of the k nearest bags."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    distance: DistanceName = "min-hausdorff"
    rank: int | None = None
    weigh_features: bool = False
    keep_features: float = 1.0
    prune: bool = False
    share_ties: bool | None = None
    k: int = 3
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("knn")
class KNNRegressor(BagRegressor):
    """The majority, or the mean, of the k nearest bags."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    distance: DistanceName = "min-hausdorff"
    rank: int | None = None
    weigh_features: bool = False
    keep_features: float = 1.0
    prune: bool = False
    share_ties: bool | None = None
    k: int = 3
    metric: str | None = None
    n_jobs: int | None = None


@estimator("bayesian-knn")
class BayesianKNN(BagClassifier):
    """The commonest class for a pattern of neighbours."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    distance: DistanceName = "min-hausdorff"
    rank: int | None = None
    weigh_features: bool = False
    keep_features: float = 1.0
    prune: bool = False
    share_ties: bool | None = None
    k: int = 2
    tie: Literal["vote", "positive", "negative"] = "vote"
    neighbours_from: Literal["train", "all"] = "train"
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("citation-knn")
class CitationKNN(BagClassifier):
    """A vote of references and citers."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    distance: DistanceName = "min-hausdorff"
    rank: int | None = None
    weigh_features: bool = False
    keep_features: float = 1.0
    prune: bool = False
    share_ties: bool | None = None
    references: int = 2
    citers: int = 4
    extra_citers: int | None = None
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("citation-knn")
class CitationKNNRegressor(BagRegressor):
    """A vote of references and citers."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    distance: DistanceName = "min-hausdorff"
    rank: int | None = None
    weigh_features: bool = False
    keep_features: float = 1.0
    prune: bool = False
    share_ties: bool | None = None
    references: int = 2
    citers: int = 4
    extra_citers: int | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("gbc")
class GroupClassifier(BagClassifier):
    """A hypothesis test of the group against each class."""

    scaling: ScalingName = "none"
    impute: Imputation | None = None
    statistic: Literal["variance", "mean"] = "variance"
    tail: Literal["upper", "two-sided"] = "upper"
    whiten: bool = False
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("naive-bayes")
class NaiveBayes(BagClassifier):
    """Gaussian log-likelihoods summed over the group."""

    scaling: ScalingName = "none"
    impute: Imputation | None = None
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("nearest-neighbour")
class NearestNeighbour(BagClassifier):
    """A vote of each sample's nearest training sample."""

    scaling: ScalingName = "none"
    impute: Imputation | None = None
    share_ties: bool | None = None
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("apr")
class APR(BagClassifier):
    """A small box that touches every positive bag."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    margin: float = 1.0
    tau: float = 0.999
    epsilon: float = 0.01
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("diverse-density")
class DiverseDensity(BagClassifier):
    """A point near all positive bags and no negative one."""

    scaling: ScalingName = "standard"
    impute: Imputation | None = None
    n_starts: int = 10
    max_iterations: int = 100
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("multinst")
class Multinst(BagClassifier):
    """A box placed from simple statistics."""

    scaling: ScalingName = "none"
    impute: Imputation | None = None
    n_thresholds: int = 32
    caution: float = 1.0
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("relic")
class Relic(BagClassifier):
    """A decision tree on 'some instance has...' tests."""

    scaling: ScalingName = "none"
    impute: Imputation | None = None
    criterion: Literal["gain-ratio", "gain"] = "gain-ratio"
    min_cases: int = 2
    confidence: float = 0.25
    mode: Literal["bag", "vote"] = "bag"
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("tilde")
class Tilde(BagClassifier):
    """A decision tree whose tests can share an instance."""

    scaling: ScalingName = "none"
    impute: Imputation | None = None
    criterion: Literal["gain-ratio", "gain"] = "gain-ratio"
    min_cases: int = 2
    confidence: float = 0.25
    n_thresholds: int = 4
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("mind")
class MInD(BagClassifier):
    """Distances to the training bags as features."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    distance: DistanceName = "mean-min"
    rank: int | None = None
    C: float = 10.0
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("mind")
class MInDRegressor(BagRegressor):
    """Distances to the training bags as features."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    distance: DistanceName = "mean-min"
    rank: int | None = None
    C: float = 10.0
    metric: str | None = None
    n_jobs: int | None = None


@estimator("set-kernel")
class SetKernel(BagClassifier):
    """An SVM on summed RBF kernels between instances."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    gamma: float = 2.0
    C: float = 10.0
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("set-kernel")
class SetKernelRegressor(BagRegressor):
    """An SVM on summed RBF kernels between instances."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    gamma: float = 2.0
    C: float = 10.0
    metric: str | None = None
    n_jobs: int | None = None


@estimator("migraph")
class MiGraph(BagClassifier):
    """The set kernel with crowded instances weighted down."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    gamma: float = 2.0
    C: float = 10.0
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("migraph")
class MiGraphRegressor(BagRegressor):
    """The set kernel with crowded instances weighted down."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    gamma: float = 2.0
    C: float = 10.0
    metric: str | None = None
    n_jobs: int | None = None


@estimator("miles")
class MILES(BagClassifier):
    """A sparse linear model on similarity to each training instance."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    gamma: float = 2.0
    C: float = 1.0
    max_prototypes: int = 2000
    seed: int = 0
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("miles")
class MILESRegressor(BagRegressor):
    """A sparse linear model on similarity to each training instance."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    gamma: float = 2.0
    C: float = 1.0
    max_prototypes: int = 2000
    seed: int = 0
    metric: str | None = None
    n_jobs: int | None = None


@estimator("bag-summary")
class BagSummary(BagClassifier):
    """Extra-trees on each feature's minimum, maximum and mean."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    trees: int = 200
    min_leaf: int = 1
    seed: int = 0
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("bag-summary")
class BagSummaryRegressor(BagRegressor):
    """Extra-trees on each feature's minimum, maximum and mean."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    trees: int = 200
    min_leaf: int = 1
    seed: int = 0
    metric: str | None = None
    n_jobs: int | None = None


@estimator("mean-linear")
class MeanLinear(BagClassifier):
    """A regularised linear model on each bag's mean."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    C: float = 10.0
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("mean-linear")
class MeanLinearRegressor(BagRegressor):
    """A regularised linear model on each bag's mean."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    C: float = 10.0
    metric: str | None = None
    n_jobs: int | None = None


@estimator("mean-linear")
class MeanLinearSurvival(BagSurvival):
    """A regularised linear model on each bag's mean."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    C: float = 10.0
    metric: str | None = None
    n_jobs: int | None = None


@estimator("witness")
class Witness(BagClassifier):
    """An instance scorer learnt from bag labels, so that a few can decide."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    seed: int = 0
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("witness")
class WitnessRegressor(BagRegressor):
    """An instance scorer learnt from bag labels, so that a few can decide."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    seed: int = 0
    metric: str | None = None
    n_jobs: int | None = None


@estimator("witness")
class WitnessSurvival(BagSurvival):
    """An instance scorer learnt from bag labels, so that a few can decide."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    seed: int = 0
    metric: str | None = None
    n_jobs: int | None = None


@estimator("abmil")
class ABMIL(BagClassifier):
    """A gated attention network on PyTorch."""

    scaling: ScalingName = "standard"
    impute: Imputation | None = None
    pooling: Literal["attention", "max", "mean"] = "attention"
    hidden: int = 512
    attention: int = 256
    dropout: float = 0.25
    learning_rate: float = 0.001
    weight_decay: float = 0.0001
    batch_size: int = 8
    instances: int = 128
    epochs: int = 100
    patience: int = 10
    networks: int = 1
    seed: int = 0
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None
    device: Device = "auto"


@estimator("abmil")
class ABMILRegressor(BagRegressor):
    """A gated attention network on PyTorch."""

    scaling: ScalingName = "standard"
    impute: Imputation | None = None
    pooling: Literal["attention", "max", "mean"] = "attention"
    hidden: int = 512
    attention: int = 256
    dropout: float = 0.25
    learning_rate: float = 0.001
    weight_decay: float = 0.0001
    batch_size: int = 8
    instances: int = 128
    epochs: int = 100
    patience: int = 10
    networks: int = 1
    seed: int = 0
    metric: str | None = None
    n_jobs: int | None = None
    device: Device = "auto"


@estimator("abmil")
class ABMILSurvival(BagSurvival):
    """A gated attention network on PyTorch."""

    scaling: ScalingName = "standard"
    impute: Imputation | None = None
    pooling: Literal["attention", "max", "mean"] = "attention"
    hidden: int = 512
    attention: int = 256
    dropout: float = 0.25
    learning_rate: float = 0.001
    weight_decay: float = 0.0001
    batch_size: int = 8
    instances: int = 128
    epochs: int = 100
    patience: int = 10
    networks: int = 1
    seed: int = 0
    metric: str | None = None
    n_jobs: int | None = None
    device: Device = "auto"


@estimator("auto")
class Auto(BagClassifier):
    """Instance scorers and bag learners, combined on the training bags."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    seed: int = 0
    positive: Label | None = None
    order: Sequence[Label] | None = None
    metric: str | None = None
    n_jobs: int | None = None


@estimator("auto")
class AutoRegressor(BagRegressor):
    """Instance scorers and bag learners, combined on the training bags."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    seed: int = 0
    metric: str | None = None
    n_jobs: int | None = None


@estimator("auto")
class AutoSurvival(BagSurvival):
    """Instance scorers and bag learners, combined on the training bags."""

    scaling: ScalingName = "range"
    impute: Imputation | None = None
    seed: int = 0
    metric: str | None = None
    n_jobs: int | None = None

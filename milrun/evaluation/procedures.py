"""The published methods that milrun uses, each with its name and its sources."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Reference(NamedTuple):
    short: str  # As a sentence cites it.
    full: str


@dataclass(frozen=True)
class Procedure:
    """A statistical method. Every interval and test carries the one that gave it."""

    method: str
    references: tuple[Reference, ...] = ()
    corrections: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The method with its corrections: "DeLong's test, with Nadeau & Bengio's factor"."""
        return named_together([self])

    def with_correction(self, correction: Procedure) -> Procedure:
        references = dict.fromkeys(self.references + correction.references)
        return Procedure(self.method, tuple(references), (*self.corrections, correction.method))


def named_together(procedures: Iterable[Procedure]) -> str:
    """Join the names of procedures with "or". Corrections that several of them share are named once."""
    methods = defaultdict(list)
    for procedure in dict.fromkeys(procedures):
        methods[procedure.corrections].append(procedure.method)
    return "; or ".join(
        " or ".join(names) + (f", with {' and '.join(corrections)}" if corrections else "")
        for corrections, names in methods.items()
    )


def _cite(authors: str, year: int, source: str) -> Reference:
    """Make a reference from authors written as "Wilson EB, Smith J"."""
    surnames = [author.rsplit(" ", 1)[0] for author in authors.split(", ")]
    cited = " & ".join(surnames) if len(surnames) <= 2 else f"{surnames[0]} et al."
    return Reference(f"{cited} {year}", f"{authors} ({year}). {source}.")


# fmt: off
_BENJAMINI = _cite("Benjamini Y, Hochberg Y", 1995,
    "Controlling the false discovery rate: a practical and powerful approach to multiple testing. Journal "
    "of the Royal Statistical Society B 57, 289-300")
_BRIER = _cite("Brier GW", 1950,
    "Verification of forecasts expressed in terms of probability. Monthly Weather Review 78, 1-3")
_COHEN = _cite("Cohen J", 1968,
    "Weighted kappa: nominal scale agreement with provision for scaled disagreement or partial credit. "
    "Psychological Bulletin 70, 213-220")
_COX_1958 = _cite("Cox DR", 1958,
    "Two further applications of a model for binary regression. Biometrika 45, 562-565")
_COX_1972 = _cite("Cox DR", 1972,
    "Regression models and life-tables. Journal of the Royal Statistical Society B 34, 187-220")
_DELONG = _cite("DeLong ER, DeLong DM, Clarke-Pearson DL", 1988,
    "Comparing the areas under two or more correlated receiver operating characteristic curves: a "
    "nonparametric approach. Biometrics 44, 837-845")
_DEMSAR = _cite("Demšar J", 2006,
    "Statistical comparisons of classifiers over multiple data sets. Journal of Machine Learning Research "
    "7, 1-30")
_EFRON = _cite("Efron B", 1977,
    "The efficiency of Cox's likelihood function for censored data. Journal of the American Statistical "
    "Association 72, 557-565")
_EFRON_TIBSHIRANI = _cite("Efron B, Tibshirani RJ", 1993,
    "An Introduction to the Bootstrap. Chapman & Hall")
_FRIEDMAN = _cite("Friedman M", 1937,
    "The use of ranks to avoid the assumption of normality implicit in the analysis of variance. Journal "
    "of the American Statistical Association 32, 675-701")
_HARRELL = _cite("Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA", 1982,
    "Evaluating the yield of medical tests. JAMA 247, 2543-2546")
_HOLM = _cite("Holm S", 1979,
    "A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics 6, 65-70")
_KAPLAN = _cite("Kaplan EL, Meier P", 1958,
    "Nonparametric estimation from incomplete observations. Journal of the American Statistical "
    "Association 53, 457-481")
_KORN = _cite("Korn EL, Graubard BI", 1998,
    "Confidence intervals for proportions with small expected number of positive counts estimated from "
    "survey data. Survey Methodology 24, 193-201")
_LIN = _cite("Lin DY, Wei LJ", 1989,
    "The robust inference for the Cox proportional hazards model. Journal of the American Statistical "
    "Association 84, 1074-1078")
_MANTEL = _cite("Mantel N", 1966,
    "Evaluation of survival data and two new rank order statistics arising in its consideration. Cancer "
    "Chemotherapy Reports 50, 163-170")
_MILLER = _cite("Miller RG", 1974,
    "The jackknife: a review. Biometrika 61, 1-15")
_NADEAU = _cite("Nadeau C, Bengio Y", 2003,
    "Inference for the generalization error. Machine Learning 52, 239-281")
_NEWCOMBE = _cite("Newcombe RG", 2006,
    "Confidence intervals for an effect size measure based on the Mann-Whitney statistic. Part 2: "
    "asymptotic methods and evaluation. Statistics in Medicine 25, 559-573")
_OJALA = _cite("Ojala M, Garriga GC", 2010,
    "Permutation tests for studying classifier performance. Journal of Machine Learning Research 11, "
    "1833-1863")
_RAO = _cite("Rao JNK, Scott AJ", 1992,
    "A simple method for the analysis of clustered binary data. Biometrics 48, 577-585")
_SCHAPIRE = _cite("Schapire RE, Singer Y", 2000,
    "BoosTexter: a boosting-based system for text categorization. Machine Learning 39, 135-168")
_TANGO = _cite("Tango T", 1998,
    "Equivalence test and confidence interval for the difference in proportions for the paired-sample "
    "design. Statistics in Medicine 17, 891-908")
_TUKEY = _cite("Tukey JW", 1958,
    "Bias and confidence in not-quite large samples. Annals of Mathematical Statistics 29, 614")
_UNO = _cite("Uno H, Cai T, Tian L, Wei LJ", 2007,
    "Evaluating prediction rules for t-year survivors with censored regression models. Journal of the "
    "American Statistical Association 102, 527-537")
_VICKERS = _cite("Vickers AJ, Elkin EB", 2006,
    "Decision curve analysis: a novel method for evaluating prediction models. Medical Decision Making 26, "
    "565-574")
_WILCOXON = _cite("Wilcoxon F", 1945,
    "Individual comparisons by ranking methods. Biometrics Bulletin 1, 80-83")
_WILSON = _cite("Wilson EB", 1927,
    "Probable inference, the law of succession, and statistical inference. Journal of the American "
    "Statistical Association 22, 209-212")
_WOLPERT = _cite("Wolpert DH", 1992,
    "Stacked generalization. Neural Networks 5, 241-259")
_ZOU = _cite("Zou GY, Donner A", 2008,
    "Construction of confidence limits about effect measures: a general approach. Statistics in Medicine "
    "27, 1693-1702")
# fmt: on

# Intervals, and the tests that agree with them.
WILSON_INTERVAL = Procedure("Wilson's interval", (_WILSON,))
WILSON_TEST = Procedure("Wilson's score test", (_WILSON,))
TANGO_TEST = Procedure("Tango's score test", (_TANGO,))
DELONG_INTERVAL = Procedure("DeLong's interval", (_DELONG,))
DELONG_TEST = Procedure("DeLong's test", (_DELONG,))
NEWCOMBE_INTERVAL = Procedure("Newcombe's score interval", (_NEWCOMBE,))
NEWCOMBE_TEST = Procedure("Newcombe's score test", (_NEWCOMBE,))
MOVER_INTERVAL = Procedure("Zou & Donner's MOVER of Wilson's intervals", (_ZOU, _WILSON))
MOVER_TEST = Procedure("Zou & Donner's MOVER test", (_ZOU,))
BOOTSTRAP_INTERVAL = Procedure("percentile bootstrap interval", (_EFRON_TIBSHIRANI,))
BOOTSTRAP_TEST = Procedure("percentile bootstrap test", (_EFRON_TIBSHIRANI,))


def jackknife_interval(grouped: bool, scale: str = "") -> Procedure:
    return _jackknife("interval", grouped, scale)


def jackknife_test(grouped: bool, scale: str = "") -> Procedure:
    return _jackknife("test", grouped, scale)


def _jackknife(what: str, grouped: bool, scale: str) -> Procedure:
    name = f"Tukey's {'cluster ' if grouped else ''}jackknife {what}"
    return Procedure(f"{name} on the {scale} scale" if scale else name, (_TUKEY, _MILLER))


# Corrections.
NADEAU_BENGIO = Procedure("Nadeau & Bengio's factor", (_NADEAU,))
KORN_GRAUBARD = Procedure("Korn & Graubard's effective sample size", (_KORN,))
RAO_SCOTT = Procedure("Rao & Scott's design effect", (_RAO,))
LIN_WEI = Procedure("Lin & Wei's robust variance", (_LIN,))
HOLM = Procedure("Holm's correction", (_HOLM,))
BENJAMINI_HOCHBERG = Procedure("Benjamini & Hochberg's false discovery rate", (_BENJAMINI,))

# Other tests, curves and scores.
PERMUTATION = Procedure("permutation test", (_OJALA,))
FRIEDMAN_TEST = Procedure("Friedman's test", (_FRIEDMAN, _DEMSAR))
WILCOXON_TEST = Procedure("Wilcoxon's signed-rank test", (_WILCOXON, _DEMSAR))
COX_REGRESSION = Procedure("Cox's regression", (_COX_1972, _EFRON))
LOG_RANK_TEST = Procedure("log-rank test", (_MANTEL,))
KAPLAN_MEIER = Procedure("Kaplan & Meier's estimate", (_KAPLAN,))
BRIER = Procedure("Brier's score", (_BRIER,))
CALIBRATION_LINE = Procedure("Cox's calibration slope and intercept", (_COX_1958,))
DECISION_CURVE = Procedure("Vickers & Elkin's decision curve", (_VICKERS,))
LABEL_RANKING = Procedure("Hamming loss and label-ranking average precision", (_SCHAPIRE,))
STACKING = Procedure("stacking", (_WOLPERT,))
METRIC_SOURCES = {
    "kappa": Procedure("Cohen's kappa with quadratic weights", (_COHEN,)),
    "c-index": Procedure("Harrell's C-index", (_HARRELL,)),
    "auc-at": Procedure("Uno's time-dependent AUC", (_UNO,)),
}

"""What a study gives to a Python caller."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from milrun.core.findings import Finding
from milrun.report import views
from milrun.store.records import Sweep

if TYPE_CHECKING:
    import pandas as pd


class StudyResult:
    """The scores and predictions of a study. It prints as its ranking, and a notebook shows it as its page.

    Parameters
    ----------
    sweep : Sweep
        The study's runs. `compare` and `evaluate` make the result for you.

    Attributes
    ----------
    name : str
        What `milrun report --sweep` calls the study, if it was stored.
    scores : DataFrame
        A row for each model, with the columns of `milrun report --sweep NAME --format csv`.
    predictions : DataFrame
        A row for each prediction of a test bag, as that command gives with `--predictions`.
    findings : list of Finding
        The notes and warnings on the data, the splits and the scores.

    Examples
    --------
    >>> import milrun
    >>> result = milrun.compare("musk1", models=["mean-linear"], folds=3, repeats=1)
    >>> len(result.scores), len(result.predictions)
    (1, 92)
    """

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep

    @property
    def name(self) -> str:
        return self._sweep.name

    @cached_property
    def scores(self) -> pd.DataFrame:
        return views.score_table(self._sweep).frame()

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return views.prediction_table(self._sweep).frame()

    @cached_property
    def findings(self) -> list[Finding]:
        return views.sweep_findings(self._sweep)

    def __repr__(self) -> str:
        return views.sweep_document(self._sweep, "text")

    def _repr_html_(self) -> str:
        return views.sweep_page(self._sweep, quick=True)

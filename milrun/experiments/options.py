"""The options of a study. Each is declared here once, and its flag, config key and help follow from it."""

from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, NamedTuple

from milrun.core.errors import UserError
from milrun.data.spec import flag

DRAWN_BY_DEFAULT = {"folds": 10, "repeats": 3, "seed": 0}
FIXED_SPLITS = ("leave_one_out", "folds_from", "folds_by", "test", "test_where")
IMPUTATIONS = ("mean", "median")


def _option(metavar: str, text: str, default: Any = None, **more: Any) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": text, **more})


@dataclass(frozen=True)
class StudyOptions:
    """What `compare` is asked to do with its data. An option that is None was not given."""

    models: tuple[str, ...] = _option(
        "A,B",
        "Names from `milrun list`, or package.module:Class. By default, those that suit the task and the "
        "data's size.",
        (),
    )
    metric: str | None = _option(
        "NAME",
        "What to tune, rank and test by: one of `milrun list metrics`, such as auc. By default accuracy, "
        "kappa, rmse or c-index, as suits the target.",
    )
    folds: int | None = _option("N", "The number of stratified folds in each repeat.", bounds=(2, None))
    repeats: int | None = _option("N", "How many times the folds are drawn.", bounds=(1, 1000))
    seed: int | None = _option("N", "The seed from which the folds are drawn.", bounds=(0, None))
    leave_one_out: bool = _option("", "Test one bag, or one group, at a time.", False)
    folds_from: str | None = _option(
        "PATH", "A table of folds, or of train, val and test bags; or a folder of such tables."
    )
    folds_by: str | None = _option("COLUMN", "Hold out each value of this column, such as the site, in turn.")
    test: str | None = _option("DATA", "Train on all of the data, and test on these labelled bags.")
    test_where: tuple[str, ...] = _option(
        "CONDITION", "Test on the bags that meet it, such as site=C, and train on the rest.", ()
    )
    permutations: int | None = _option(
        "N",
        "Also run the study N times on targets shuffled between groups, for a permutation test.",
        bounds=(0, 100_000),
    )
    impute: str | None = _option(
        "", "Fill empty cells with the mean or median of the training bags.", choices=IMPUTATIONS
    )
    name: str | None = _option("NAME", "What to store the sweep as.")

    def __post_init__(self) -> None:
        for option in STUDY_OPTIONS.values():
            if (value := getattr(self, option.name)) is not None:
                try:
                    option.check(value)
                except UserError as error:
                    raise UserError(f"{option.name}: {error}") from None
        fixed = [name for name in FIXED_SPLITS if getattr(self, name)]
        given = fixed + [name for name in DRAWN_BY_DEFAULT if getattr(self, name) is not None]
        if fixed and len(given) > 1:
            raise UserError(
                f"{flag(given[0])} and {flag(given[1])} ask for different splits. Give one of them."
            )


class StudyOption(NamedTuple):
    """One option of a study, as flags, config keys and the manual need it."""

    name: str
    default: Any
    metavar: str
    help: str
    bounds: tuple[int, int | None] | None = None  # The least and the most, of a whole number.
    choices: tuple[str, ...] = ()

    def check(self, value: Any) -> Any:
        """Return the value, or raise UserError if it is empty, or outside the bounds or choices."""
        if value == "":  # As from a shell's variable that is not set.
            raise UserError("the value is empty. Give one, or leave the option out.")
        if self.choices and value not in self.choices:
            raise UserError(f"expected {' or '.join(self.choices)}; got '{value}'.")
        if self.bounds:
            least, most = self.bounds
            is_whole = isinstance(value, Integral) and not isinstance(value, bool)
            if not is_whole or value < least or (most is not None and value > most):
                span = f"from {least}" if most is None else f"from {least} to {most:,}"
                raise UserError(f"expected a whole number {span}; got '{str(value)[:60]}'.")
        return value


STUDY_OPTIONS = {
    declared.name: StudyOption(declared.name, declared.default, **declared.metadata)
    for declared in fields(StudyOptions)
}

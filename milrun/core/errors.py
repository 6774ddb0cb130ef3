"""Mistakes that a user can mend, as opposed to bugs."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in the input. The command line prints it without a traceback.

    Parameters
    ----------
    message : str
        Names the file, the place and the remedy.

    Examples
    --------
    >>> import milrun
    >>> try:
    ...     milrun.KNN(distance="min-hausdorf").fit([[[0.0]], [[1.0]]], [0, 1])
    ... except milrun.UserError as error:
    ...     print(error)
    distance: 'min-hausdorf' is not known. Did you mean 'min-hausdorff'?
    """


class DataWarning(UserWarning):
    """Reading changed the data, or something in it threatens a result.

    Parameters
    ----------
    message : str
        Names the file, the column or bags, and the option that mends it.

    Examples
    --------
    >>> import milrun, warnings
    >>> with warnings.catch_warnings(action="error", category=milrun.DataWarning):
    ...     data = milrun.load("musk1")
    """


def suggest(word: object, valid: Iterable[str]) -> str:
    """A sentence offering the valid name nearest to `word`, or else the first few valid names."""
    names = {name.lower(): name for name in valid}
    if nearest := get_close_matches(str(word).lower(), names, n=1):
        return f"Did you mean '{names[nearest[0]]}'?"
    shown = list(names.values())
    return f"Choose from: {', '.join(shown[:20])}{', ...' if len(shown) > 20 else ''}."

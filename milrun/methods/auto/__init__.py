"""The parts of `auto`. Start at `method.py`."""

from importlib import import_module


def __getattr__(name: str) -> object:
    """Pickles of 0.1.0 look here for their model's class."""
    return import_module("milrun.compat.old_modules").old_class(__name__, name)

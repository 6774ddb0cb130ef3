"""The parts of `auto`. Start at `method.py`."""

from importlib import import_module


def __getattr__(name: str) -> object:
    """Give pickles of 0.1.0 their model's class, which they look for in this package."""
    return import_module("milrun.compat.old_modules").old_class(__name__, name)

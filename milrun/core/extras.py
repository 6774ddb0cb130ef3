"""Importing the libraries of milrun's optional extras."""

from importlib import import_module
from typing import Any

from milrun.core.errors import UserError

_SMALL_TORCH = (
    "On Linux that brings PyTorch's build for GPUs, of about 5 GB. For the small CPU build, first run: "
    "pip install torch --index-url https://download.pytorch.org/whl/cpu"
)


def import_extra(module: str, extra: str, work: str) -> Any:
    """Import a module, or say how to install its extra. `work` begins the sentence: "Reading slides"."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(
            f"{work} needs {module.partition('.')[0]}, which is in milrun's `{extra}` extra. In milrun's "
            f'folder, run: pip install ".[{extra}]"' + (f"\n{_SMALL_TORCH}" if module == "torch" else "")
        ) from error

"""Calling other people's parsers."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any

from milrun.core.errors import UserError
from milrun.data.tables.instances import Request

_EXTRA_OF = {"torch": "neural", "flowio": "cells", "anndata": "cells"}


def import_extra(module: str, request: Request) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        library = module.partition(".")[0]
        extra = _EXTRA_OF.get(library, "formats")
        raise request.error(
            f"reading this format needs {library}, which is in milrun's `{extra}` extra. "
            f'In milrun\'s folder, run: pip install ".[{extra}]"'
        ) from error


@contextmanager
def parsing(kind: str, request: Request) -> Iterator[None]:
    """Libraries meet a damaged file with almost any exception, so each becomes one message."""
    # Bags are read in threads, and the warning filters belong to the whole process.
    alone = threading.current_thread() is threading.main_thread()
    try:
        with warnings.catch_warnings(action="ignore") if alone else nullcontext():
            yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise request.error(
            f"it cannot be read as {kind} ({reason}). It is damaged, cut short or of another kind: "
            "copy or save it again."
        ) from error

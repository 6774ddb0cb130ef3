"""Where work runs, kept apart from what it computes."""

import os
import signal
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from milrun.core.errors import UserError
from milrun.core.progress import hide_bars

Result = TypeVar("Result")
# Each call's arguments: large ones that calls share, then a small one of its own.
Calls = Sequence[tuple[Any, ...]]

_MAPPED_FROM = "200K"  # A larger array goes to a file once, and the workers share its pages.


class Executor(Protocol):
    def map(self, function: Callable[..., Result], calls: Calls) -> Iterator[tuple[int, Result]]:
        """Yield each call's position and result as it finishes."""


class InProcess:
    """Makes the calls here, one after another."""

    def map(self, function: Callable[..., Result], calls: Calls) -> Iterator[tuple[int, Result]]:
        return ((position, function(*call)) for position, call in enumerate(calls))


class Processes:
    """Makes the calls in new processes on this machine."""

    def __init__(self, workers: int) -> None:
        self.workers = workers

    def map(self, function: Callable[..., Result], calls: Calls) -> Iterator[tuple[int, Result]]:
        from joblib import Parallel, delayed, parallel_config

        # The new token keeps joblib from reusing workers, whose folder and user's modules may be outdated.
        start = {"initializer": _serve_parent, "initargs": (os.getpid(), uuid.uuid4().hex)}
        mapped = {"max_nbytes": _MAPPED_FROM, "mmap_mode": "c"}  # A library may want to write to an array.
        with parallel_config("loky", inner_max_num_threads=1, **mapped), warnings.catch_warnings():
            # joblib warns of workers that it renews, and of results that an error leaves unused.
            warnings.filterwarnings("ignore", module="joblib")
            parallel = Parallel(self.workers, return_as="generator_unordered", batch_size=1, **start)
            try:
                yield from parallel(delayed(_numbered)(k, function, call) for k, call in enumerate(calls))
            except BrokenExecutor as error:
                raise UserError(
                    "A worker process died, most often for lack of memory. Finished work is kept: "
                    "run the command again, perhaps with --jobs 1."
                ) from error


def _numbered(position: int, function: Callable[..., Result], call: tuple[Any, ...]) -> tuple[int, Result]:
    return position, function(*call)


def _serve_parent(parent_id: int, _token: str) -> None:
    """Leave Ctrl-C and the terminal to the parent, and do not outlive it."""
    import psutil

    def exit_with_parent() -> None:
        with suppress(psutil.Error):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr
    hide_bars()
    threading.Thread(target=exit_with_parent, daemon=True).start()

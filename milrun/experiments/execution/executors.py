"""Where work runs, kept apart from what it computes."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

from milrun.core.errors import UserError

Result = TypeVar("Result")
# Each call's arguments: large ones that calls share, then a small one of its own.
Calls = Sequence[tuple[Any, ...]]


class Executor(Protocol):
    def map(self, function: Callable[..., Result], calls: Calls) -> Iterator[tuple[int, Result]]:
        """Each call's position and result, as they finish."""


class InProcess:
    def map(self, function: Callable[..., Result], calls: Calls) -> Iterator[tuple[int, Result]]:
        return ((position, function(*call)) for position, call in enumerate(calls))


class Processes:
    def __init__(self, workers: int) -> None:
        self.workers = workers

    def map(self, function: Callable[..., Result], calls: Calls) -> Iterator[tuple[int, Result]]:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor, as_completed
        from concurrent.futures.process import BrokenProcessPool

        others = set(multiprocessing.active_children())
        # Forking a process whose BLAS has started threads can deadlock.
        pool = ProcessPoolExecutor(self.workers, multiprocessing.get_context("spawn"), _serve_parent)
        try:
            futures = {pool.submit(function, *call): position for position, call in enumerate(calls)}
            for future in as_completed(futures):
                yield futures.pop(future), future.result()
        except BrokenProcessPool as error:
            raise UserError(
                "A worker process died, most often for lack of memory. Finished work is kept: "
                "run the command again, perhaps with --jobs 1."
            ) from error
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()  # Ctrl-C must not wait for the jobs under way.
            pool.shutdown(cancel_futures=True)


def _serve_parent() -> None:
    """Leave Ctrl-C and the terminal to the parent, and do not outlive it."""
    import multiprocessing

    from milrun.core import progress

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr
    progress.hide_bars()
    # For libraries yet to load; those loaded are held to one thread by each job.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threading.Thread(target=exit_with_parent, daemon=True).start()

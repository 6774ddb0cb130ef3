"""Spreading independent tasks over threads, with BLAS held to one thread in each."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from milrun.core.resources import core_count

Task = TypeVar("Task")
Result = TypeVar("Result")

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


def run_tasks(work: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int) -> list[Result]:
    """Do each task, and give the results in the tasks' order."""
    threads = min(core_count(n_jobs), len(tasks))
    with one_blas_thread():
        if threads <= 1:
            return [work(task) for task in tasks]
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(threads) as executor:
            # On an error or Ctrl-C, map cancels the tasks that have not begun.
            return list(executor.map(work, tasks))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. Of overlapping callers, the first sets the limit and the last lifts it."""
    global _holders
    with _lock:
        if _holders == 0:
            _limit.enter_context(_blas().limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
